"""However a search is shared out, interrupted or killed, it ends with the same models."""

import json
import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from systems import decay_data, library_text, process, seen, write_table

from scipm_asp import InputError, open_run, solve
from scipm_asp.search import workers

PACKAGE = Path(workers.__file__).parents[1]
POWERS = {f"power{n}": process(f"d[y] = -q * y^{n / 2}", q=[0, 3]) for n in range(16)}
OPTIONS = {"loss": "sse", "holdout": 0.2, "seed": 5, "effort": 0.5, "max_fits": 48}  # guided, and none the default
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
ENDLESS = ["--search=exhaustive"]
# Workers start only when there is enough to do, which these searches are too small for.
COMMAND = "from scipm_asp.search import workers; workers._WORTH_PROCESSES = -1; from scipm_asp.cli import main; main()"
# This keeps a search from ending before the test has killed it.
DAWDLING = (
    "import time, scipm_asp.cli.progress as p; "
    "p._ProgressText.__call__ = lambda _, now: time.sleep(99 * (now.tried > 20)); "
)
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def models(run):
    return [model.to_dict() for model in run.models]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "powers.yaml").write_text(library_text({"y": seen("y")}, POWERS))
    return folder / "powers.yaml", write_table(folder / "data.csv", decay_data())


@pytest.fixture(scope="module")
def unbroken(inputs):
    return models(solve(*inputs, **OPTIONS, jobs=1, out=inputs[0].parent / "run"))


@pytest.fixture
def start(inputs, tmp_path):
    """Starts the command in a process group of its own, as a shell does, and ends what is left of it afterwards."""
    started = []

    def begin(*options, before=""):
        arguments = [sys.executable, "-c", before + COMMAND, "solve", *inputs, "--out", tmp_path / "run", "--no-report"]
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        started.append(psutil.Popen([*arguments, *options], **pipes, text=True, start_new_session=True))
        return started[-1]

    yield begin
    for child in started:
        with child, suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def saved(folder):
    try:
        return open_run(folder).fitted
    except InputError:
        return 0


def running(processes):
    alive = []
    for one in processes:
        with suppress(psutil.NoSuchProcess):
            alive += [one] if one.status() != psutil.STATUS_ZOMBIE else []
    return alive


def once(action, after=5):
    """A callback that acts when it has been called so many times."""
    calls = iter([None] * after + [action])
    return lambda model: (act := next(calls, None)) and act() and None


def local_workers():
    return running(
        child for child in running(psutil.Process().children()) if "LokyProcess" in " ".join(child.cmdline())
    )


def test_two_jobs_one_of_them_killed(solved, inputs, unbroken, monkeypatch, caplog):
    monkeypatch.setattr(workers, "_WORTH_PROCESSES", -1)
    run = solved(*inputs, **OPTIONS, jobs=2, on_model=once(lambda: local_workers()[0].kill(), after=1))
    assert models(run) == unbroken
    assert "A worker died" in caplog.text and local_workers() == []


def test_threads(solved, inputs, unbroken):
    with ThreadPoolExecutor(3) as executor:
        assert models(solved(*inputs, **OPTIONS, executor=executor)) == unbroken


def test_a_users_own_pool_and_its_death(solved, inputs, unbroken, tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        kill = once(lambda: next(iter(executor._processes.values())).kill(), after=20)
        with pytest.raises(InputError, match="same command resumes"):
            solved(*inputs, **OPTIONS, executor=executor, on_model=kill, out=tmp_path / "run")
    assert saved(tmp_path / "run") > 20
    assert models(solved(*inputs, **OPTIONS, out=tmp_path / "run")) == unbroken


@pytest.fixture
def dask(tmp_path):
    """Gives a scheduler's address on loopback, its process, and a function that starts a worker.

    The scheduler cannot import scipm_asp. A worker finds it first in the folder `path`.
    """
    pytest.importorskip("distributed")
    notice, started = tmp_path / "scheduler.json", []
    (tmp_path / "absent").mkdir()
    (tmp_path / "absent" / "scipm_asp.py").write_text("raise ModuleNotFoundError(\"No module named 'scipm_asp'\")")

    def start(role, path, *options):
        common = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={notice}"
        arguments = [sys.executable, "-m", f"distributed.cli.dask_{role}", *common, *options]
        environment = os.environ | {"PYTHONPATH": str(tmp_path / path)}
        started.append(subprocess.Popen(arguments, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL))
        return started[-1]

    def worker(path=PACKAGE.parent):
        return start("worker", path, "--no-nanny", "--nthreads=1", f"--local-directory={tmp_path}")

    try:
        scheduler = start("scheduler", "absent", "--port=0")
        until(lambda: notice.exists() and notice.read_text().endswith("}"))
        yield json.loads(notice.read_text())["address"], scheduler, worker
    finally:
        for child in started:
            child.kill()
            child.wait()


def test_a_dask_worker_with_an_unfit_installation_is_refused(solved, inputs, dask, tmp_path):
    address, _, start_worker = dask
    edited, old = (Path(shutil.copytree(PACKAGE, tmp_path / name / "scipm_asp")) for name in ("edited", "old"))
    (edited / "__main__.py").write_text("")
    (old / "search" / "remote.py").unlink()
    for path, message in ("absent", "cannot load"), ("edited", "another version"), ("old", "another version"):
        worker = start_worker(path)
        with pytest.raises(InputError, match=message):
            solved(*inputs, **OPTIONS, jobs=None, scheduler=address, out=tmp_path / "run")
        worker.kill()
    assert saved(tmp_path / "run") == 0


def test_dask_with_a_worker_killed_and_then_the_scheduler(solved, inputs, unbroken, dask):
    address, scheduler, start_worker = dask
    worker, _ = start_worker(), start_worker()
    run = solved(*inputs, **OPTIONS, jobs=None, scheduler=address, on_model=once(worker.kill))
    assert models(run) == unbroken and worker.poll() is not None
    with pytest.raises(InputError, match="same command resumes"):
        solved(*inputs, **OPTIONS, jobs=None, scheduler=address, on_model=once(scheduler.kill))


def test_a_users_own_dask_client_that_has_just_lost_its_scheduler(solved, inputs, dask):
    address, scheduler, _ = dask
    with pytest.importorskip("distributed").Client(address, set_as_default=False) as client:
        scheduler.kill()
        until(lambda: client.status != "running")
        with pytest.raises(InputError, match="scheduler has gone"):
            solved(*inputs, **OPTIONS, executor=client.get_executor())


def test_a_scheduler_that_does_not_answer(solved, inputs):
    dask = pytest.importorskip("dask")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            solved(*inputs, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


@posix
def test_kill_9_leaves_no_worker_and_the_same_command_resumes(start, unbroken, tmp_path):
    child = start(*FLAGS, "--jobs=2", before=DAWDLING)
    until(lambda: saved(tmp_path / "run") > 20)
    family = child.children(recursive=True)
    child.kill()
    assert len(family) >= 2
    until(lambda: not running(family), seconds=15)
    assert open_run(tmp_path / "run").ending == "unfinished"
    printed, messages = start(*FLAGS, "--jobs=1").communicate()
    assert "Resuming" in messages and printed == f"{open_run(tmp_path / 'run')}\n"
    assert models(open_run(tmp_path / "run")) == unbroken


@posix
@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_stops_quietly_with_the_best_so_far_and_no_port_was_open(start, tmp_path, jobs):
    child = start(*ENDLESS, f"--jobs={jobs}", before="import signal; signal.signal(2, signal.default_int_handler); ")
    until(lambda: saved(tmp_path / "run") > 10)
    family, before = [child, *child.children(recursive=True)], saved(tmp_path / "run")
    assert [connection for one in family for connection in one.net_connections("inet")] == []
    spent = psutil.Process(child.pid).cpu_times()
    os.killpg(child.pid, signal.SIGINT)
    until(lambda: not running(family), seconds=15)
    # Processor time, since the clock also counts whatever else the machine is doing.
    assert sum(psutil.Process(child.pid).cpu_times()[:2]) - sum(spent[:2]) < 2
    printed, messages = child.communicate()
    assert child.returncode == 130 and messages.splitlines()[-1].startswith("Saving to")
    assert "has not finished" in printed and "Model 1" in printed and saved(tmp_path / "run") >= before


@posix
def test_a_full_disk_is_named_and_the_run_resumes(start, solved, inputs, unbroken, tmp_path):
    empty = solved(*inputs, **OPTIONS, time_limit=1e-9).folder / "run.sqlite"
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, [{empty.stat().st_size + 8192}] * 2); "
    child = start(*FLAGS, "--jobs=1", before=limit)
    _, messages = child.communicate()
    assert child.returncode == 2 and "run.sqlite" in messages and "disk" in messages and "Traceback" not in messages
    assert 0 < saved(tmp_path / "run") < len(unbroken)
    assert models(solved(*inputs, **OPTIONS, out=tmp_path / "run")) == unbroken
