"""The run folder stands alone, is never reused for other inputs, and keeps opening."""

import errno
import gc
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from systems import DECAY, decay_data, library, library_text, process, seen, write_table

from scipm_asp import InputError, locking, open_run, solve
from scipm_asp.data.types import Dataset

KNOWN = library({"y": seen("y")}, {"decay": DECAY})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def execute(folder, script):
    with closing(sqlite3.connect(folder / "run.sqlite")) as database:
        database.executescript(script)


@pytest.fixture
def run(solved):
    return solved(KNOWN, decay_data())


def test_the_same_call_fits_nothing_again(solved, run, monkeypatch):
    monkeypatch.setattr("scipm_asp.search.workers.fit_batch", lambda *arguments: pytest.fail("fitted again"))
    assert solved(KNOWN, decay_data(), out=run.folder).to_dict()["models"] == run.to_dict()["models"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"library": library({"y": seen("y")}, {"decay": process("d[y] = -k * y", k=[0, 4])})}, "library"),
        ({"library": library({"y": seen("y")}, {"decay": DECAY}, rules=":- not uses(decay).")}, "library"),
        ({"data": decay_data() | {"y": np.nextafter(decay_data()["y"], 99)}}, "data"),
        ({"test": decay_data(seed=1)}, "held_out"),
        *(({option: value}, "settings") for option, value in {"loss": "sse", "seed": 1, "effort": 0.5}.items()),
        *(({option: value}, "settings") for option, value in {"holdout": 0.2, "only": "decay(x)"}.items()),
    ],
)
def test_changed_inputs_neither_reuse_nor_overwrite(run, tmp_path, monkeypatch, change, named):
    before, usual = contents(run.folder), {"library": KNOWN, "data": decay_data(), "jobs": 1}
    with pytest.raises(InputError, match=f"different .*{named}"):
        solve(**usual | change, out=run.folder)
    assert contents(run.folder) == before
    monkeypatch.chdir(tmp_path)
    assert solve(**usual).folder == solve(**usual).folder != solve(**usual | change).folder


def test_a_folder_or_file_of_the_users_is_left_alone(solved, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    for out in tmp_path, tmp_path / "thesis.txt":
        with pytest.raises(InputError, match="another --out"):
            solved(KNOWN, decay_data(), out=out)
    assert contents(tmp_path) == {tmp_path / "thesis.txt": b"mine"}


def test_a_moved_run_needs_none_of_its_sources(solved, tmp_path):
    sources = tmp_path / "sources"
    sources.mkdir()
    (sources / "base.yaml").write_text(library_text({"y": seen("y")}, {"decay": DECAY}))
    (sources / "mine.yaml").write_text("include: [base.yaml]")
    run = solved(sources / "mine.yaml", write_table(sources / "data.csv", decay_data()))
    printed, moved = str(run), tmp_path / "ailleurs #1 100% é"
    shutil.copytree(run.folder, moved)
    shutil.rmtree(sources)
    assert str(open_run(moved)) == printed
    assert [model.processes for model in open_run(moved).select(["decay"])] == [["decay(x)"]]


def test_a_project_that_is_moved_whole_resumes(tmp_path, monkeypatch):
    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir()
    (here / "mine.yaml").write_text(library_text({"y": seen("y")}, {"decay": DECAY}))
    solve(here / "mine.yaml", write_table(here / "data.csv", decay_data()), out=here / "run", time_limit=1e-9)
    shutil.copytree(here, there)
    monkeypatch.chdir(there)
    assert solve("mine.yaml", "data.csv", out="run").complete


def test_reading_a_run_writes_nothing_so_it_may_be_read_only(run):
    paths = [run.folder, *run.folder.rglob("*")]
    for path in paths:
        os.utime(path, (0, 0))
        path.chmod(0o555)
    try:
        assert str(open_run(run.folder)) == str(run) and len(open_run(run.folder).select(["decay"])) == 1
        assert {path.stat().st_mtime for path in paths} == {0}
    finally:
        for path in paths:
            path.chmod(0o755)


def test_without_file_locks_a_folder_is_the_lock_and_outlives_no_killed_run(solved, run, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "lockf", no_locks)
    monkeypatch.setattr(locking, "_STALE_SECONDS", 0.05)
    path = run.folder / "run.sqlite"
    with closing(sqlite3.connect(locking.sqlite_uri(path), uri=True)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert (run.folder / "run.sqlite.lock").is_dir()
    (run.folder / "run.sqlite.lock").mkdir()
    assert str(solved(KNOWN, decay_data(), out=run.folder)) == str(solved(KNOWN, decay_data())) == str(run)
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert str(open_run(run.folder)) == str(run)


@pytest.mark.parametrize("threads", [0, 2])
def test_no_data_stay_in_memory_after_a_run(solved, threads):
    def datasets():
        gc.collect()
        return sum(isinstance(thing, Dataset) for thing in gc.get_objects())

    before = datasets()
    with ThreadPoolExecutor(threads) if threads else nullcontext() as executor:
        assert str(solved(KNOWN, decay_data(seed=7 + threads), executor=executor))
    assert datasets() <= before


def test_a_newer_format_is_refused_untouched(solved, run):
    execute(run.folder, "PRAGMA user_version = 99")
    before = contents(run.folder)
    for use in open_run, lambda folder: solved(KNOWN, decay_data(), out=folder):
        with pytest.raises(InputError, match="format 99"):
            use(run.folder)
    assert contents(run.folder) == before


@pytest.mark.parametrize("damage", [lambda b: b[:5000], lambda b: b"not a database" * 99, lambda b: b""])
def test_a_damaged_file_is_named(run, damage):
    path = run.folder / "run.sqlite"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="run.sqlite") as refusal:
        open_run(run.folder)
    assert "are safe" not in str(refusal.value)


def test_a_folder_without_a_run_is_named(tmp_path):
    with pytest.raises(InputError, match="not a run folder"):
        open_run(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_run_of_format_1_resumes_under_its_own_loss(tmp_path):
    execute(tmp_path, Path(__file__).with_name("run_format_1.sql").read_text(encoding="utf-8"))
    execute(tmp_path, "DELETE FROM attempts WHERE structure = ''")
    old = open_run(tmp_path)
    early, late = old.data.experiments[0], old.problem.held_out.experiments[0]
    data = {"time": [*early.time, *late.time], "y": [*early.observed["x.y"], *late.observed["x.y"]]}
    options = {"holdout": 0.25, "search": "exhaustive", "out": tmp_path, "jobs": 1}
    error, known = old.best.error, replace(old.library, encodings=None)
    with pytest.raises(InputError) as refusal:
        solve(known, data, **options)
    assert "--loss sse" in str(refusal.value)
    run = solve(known, data, loss="sse", **options)
    assert run.complete and run.best.error == pytest.approx(error)
    for model in run.models:  # old and new fits count the level of noise alike
        assert model.aicc - model.aic == pytest.approx(24 * (model.k + 1) / (10 - model.k) - 2 * model.k)


def test_a_run_of_format_1_keeps_opening(tmp_path):
    """Never write this dump anew: it stands for the runs that users have kept."""
    execute(tmp_path, Path(__file__).with_name("run_format_1.sql").read_text(encoding="utf-8"))
    run = open_run(tmp_path)
    assert (run.structures, run.fitted, run.failed, run.complete, run.observations) == (4, 4, 2, True, 12)
    assert [model.processes for model in run.models] == [["decay(x)"], []]
    [experiment], rate, start = run.data.experiments, run.best.parameters["decay(x).k"], run.best.initial[0]["x.y"]
    exact = start * np.exp(-rate * experiment.time)
    assert run.best.error == pytest.approx(np.sum((exact - experiment.observed["x.y"]) ** 2))
    assert list(run.simulate(experiment.time)["x.y"]) == pytest.approx(exact)
    script = {}
    exec(run.export(format="python"), script)
    assert (script["error"](), script["nll"]()) == pytest.approx((run.best.error, run.best.nll), rel=1e-5)
    assert 0 < run.best.test_error < 1 and "d[x] = -k * x" in str(run)
