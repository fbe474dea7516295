import csv
import io
import runpy
import shutil
import subprocess

import libsbml
import numpy as np
import pytest
import roadrunner
from runs import PLAIN, awkward_run, decay_data, decay_run

from scipm_asp import InputError, Structure, parse_library, solve
from scipm_asp.learning.rankings import read_rankings
from scipm_asp.space import Space


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return awkward_run(tmp_path_factory.mktemp("awkward"))


@pytest.fixture(scope="module")
def decay(tmp_path_factory):
    return decay_run(tmp_path_factory.mktemp("decay"))


def run_script(source, path, capsys, **options):
    runpy.run_path(str(source.export(path, **options)), run_name="__main__")
    return {
        name: float(value) for name, value in (line.rsplit(" ", 1) for line in capsys.readouterr().out.splitlines())
    }


def run_sbml(text, experiment):
    """Each quantity by name at the experiment's rows, from libRoadRunner."""
    document = libsbml.readSBMLFromString(text)
    document.setConsistencyChecks(libsbml.LIBSBML_CAT_UNITS_CONSISTENCY, False)  # units are only labels
    document.setConsistencyChecks(libsbml.LIBSBML_CAT_MODELING_PRACTICE, False)
    document.checkConsistency()
    assert document.getErrorLog().toString() == ""
    parts = [*document.getModel().getListOfSpecies(), *document.getModel().getListOfParameters()]
    runner = roadrunner.RoadRunner(text)
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-9, 1e-11
    times, rows = np.unique(np.append(0, experiment.time - experiment.start), return_inverse=True)
    values = np.array(runner.simulate(times=times.tolist(), selections=[part.getId() for part in parts]))[rows[1:]]
    return {part.getName(): column for part, column in zip(parts, values.T, strict=True)}


def gaussian_error(run, simulated):
    logs, counts = [], []
    for name in run.data.columns:
        seen = np.concatenate([experiment.observed[name] for experiment in run.data.experiments])
        logs.append(
            np.log(np.nanmean((np.concatenate([own[name] for own in simulated]) - seen) ** 2) / np.nanvar(seen))
        )
        counts.append(np.isfinite(seen).sum())
    return np.exp(np.average(logs, weights=counts))


def test_script_gives_the_reported_error_of_an_awkward_model(awkward, tmp_path, capsys):
    assert (awkward.best.simulate()["NO.c"] < 2.5).any()  # so that bases are negative
    assert run_script(awkward, tmp_path / "model.py", capsys) == {"error": pytest.approx(awkward.best.error, rel=1e-5)}


@pytest.mark.parametrize("loss", ["gaussian", "nmse", "sse", "log"])
@pytest.mark.parametrize("held_out", [{"holdout": 0.3}, {"test": decay_data(7, 2, seed=5)}])
def test_script_gives_the_error_and_test_error_under_each_loss(loss, held_out, tmp_path, capsys):
    model = decay_run(tmp_path / "run", loss=loss, only=PLAIN, **held_out).best
    expected = {"error": model.error, "test error": model.test_error}
    assert run_script(model, tmp_path / "model.py", capsys) == pytest.approx(expected, rel=1e-6)


def test_sbml_gives_the_reported_error_in_roadrunner(awkward):
    experiments = awkward.data.experiments
    simulated = [run_sbml(awkward.export(format="sbml", experiment=e.name), e) for e in experiments]
    assert gaussian_error(awkward, simulated) == pytest.approx(awkward.best.error, rel=1e-4)
    assert simulated[0]["t"] == pytest.approx(experiments[0].time)


def test_exports_feel_a_brief_pulse_in_a_system_at_rest(tmp_path, capsys):
    library = parse_library("""
        entity_types: {pool: {variables: [c, rain]}}
        processes: {fill: {relates: {X: pool}, equations: ["d[X.c] = X.rain"]}}
        entities: {lake: {type: pool, variables: {c: {observed: c, initial: 0}, rain: {input: rain}}}}
    """)
    nan = np.nan
    data = {"time": [0, 40, 40.005, 40.01, 100], "c": [0, nan, nan, nan, 1.5], "rain": [0, 0, 200, 0, 0]}
    model = solve(library, data, only="fill(lake)", loss="sse", out=tmp_path / "run", jobs=1).best
    assert run_script(model, tmp_path / "model.py", capsys)["error"] == pytest.approx(0.25)
    assert roadrunner.RoadRunner(model.export(format="sbml")).simulate(0, 100, 2)[-1, 1] == pytest.approx(1, rel=1e-4)


def test_a_state_that_blows_up_unseen_does_not_spoil_the_export(tmp_path, capsys, caplog):
    library = parse_library("""
        entity_types: {pool: {variables: [c]}}
        processes:
          decay: {relates: {X: pool}, parameters: {k: [0, 5]}, equations: ["d[X.c] = -k * X.c"]}
          boom: {relates: {X: pool}, equations: ["d[X.c] = X.c^2"]}
        entities:
          tank: {type: pool, variables: {c: {observed: c}}}
          ghost: {type: pool, variables: {c: {initial: 1}}}
    """)
    run = solve(library, decay_data(flow=0), only="decay(tank); boom(ghost)", out=tmp_path / "run", jobs=1)
    assert run_script(run, tmp_path / "model.py", capsys)["error"] == pytest.approx(run.best.error)
    assert "ghost.c" in caplog.text
    simulation = run.simulate("data")
    assert np.isfinite(simulation["tank.c"]).all() and np.isnan(simulation["ghost.c"][-1])
    assert "end early" in run.report().read_text("utf-8")


def test_latex_has_the_equation_and_the_values(decay):
    model = decay.model(PLAIN.id)
    text = model.export(format="latex")
    assert r"\frac{\mathrm{d}\,\textit{tank}}{\mathrm{d}t} &= \frac{\textit{pump}}{2} - k \cdot \textit{tank}" in text
    assert f"$k$ & ${model.parameters['decay(tank).k']:.6g}$" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_names(awkward, tmp_path):
    awkward.export(tmp_path / "model.tex")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "model.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout


def test_learn_reads_the_ranking(decay, tmp_path):
    path = decay.export(tmp_path / "ranking.csv")
    rows = list(csv.DictReader(io.StringIO(path.read_text("utf-8"))))
    assert [(Structure.parse(row["processes"]), float(row["score"])) for row in rows] == decay.scores()
    read = read_rankings(path, Space(decay.library), None)
    assert list(zip(read.structures, read.scores, strict=True)) == decay.scores()


def test_a_file_is_replaced_only_by_force(decay, tmp_path):
    path = tmp_path / "model.py"
    path.write_text("# mine")
    with pytest.raises(InputError, match="--force"):
        decay.export(path)
    assert path.read_text() == "# mine"
    decay.export(path, force=True)
    assert decay.export(path).read_text("utf-8") == decay.export(format="python")


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, r"sbml \(.xml\)"),
        ({"format": "smbl"}, "Did you mean 'sbml'"),
        ({"format": "sbml", "experiment": 0}, "from 1 to 2"),
        ({"format": "csv"}, "whole run"),
    ],
)
def test_bad_choices_are_explained(decay, options, message):
    with pytest.raises(InputError, match=message):
        decay.best.export(**options)
