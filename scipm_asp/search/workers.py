"""Running tasks in this process, in worker processes, or on any executor. Results always come in the tasks' order."""

import logging
import os
import pickle
import signal
import sys
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from multiprocessing import resource_tracker
from threading import Thread

from scipm_asp.dynamics.kernel.loader import load_kernel
from scipm_asp.errors import InputError
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.types import Problem
from scipm_asp.fitting.fit import Outcome, attempt
from scipm_asp.fitting.types import Task
from scipm_asp.search import remote

_BATCH_SECONDS = 0.2  # long enough to hide the cost of sending and saving, short enough to lose nothing
_WORTH_PROCESSES = 2.0  # seconds of work that repay starting workers
_RESTARTS = 5
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_log = logging.getLogger("scipm_asp")


@lru_cache(maxsize=2)
def _prepared(problem: bytes) -> PreparedData:
    return PreparedData(pickle.loads(problem))


def fit_batch(problem: bytes, tasks: list[Task]) -> tuple[list[Outcome], float]:
    """The fits, and the seconds that they took. The problem travels along, so workers need no shared disk."""
    load_kernel()
    prepared, began = _prepared(problem), time.perf_counter()
    return [attempt(prepared, task) for task in tasks], time.perf_counter() - began


def _serve(parent: int) -> None:
    """Set up a worker: it leaves Ctrl-C to the search's process, and ends if that is killed."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C waits meanwhile. New workers inherit that, so it cannot make them print tracebacks before `_serve`."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # since starting it later would lift the hold
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Workers:
    """Without an executor, work stays in this process until there is enough to repay starting `jobs` others."""

    def __init__(self, problem: Problem, jobs: int | None, executor: Executor | None) -> None:
        self._problem, self._executor, self._own = pickle.dumps(problem), executor, executor is None
        self._jobs, self._restarts = jobs, 0
        self._spent, self._pace = 0.0, 0.0

    def close(self) -> None:
        _prepared.cache_clear()  # which holds the data, if fits ran in this process
        if self._own and self._executor:
            self._executor.shutdown(kill_workers=True)  # type: ignore[call-arg]
            self._executor = None

    def _start(self) -> None:
        import loky

        self._jobs = self._jobs or loky.cpu_count()
        if self._jobs > 1:
            self._executor = loky.ProcessPoolExecutor(
                self._jobs, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            with _interrupts_held():
                self._executor.submit(int)  # which starts the workers

    def _timed(self, fits: list[Outcome], seconds: float) -> list[Outcome]:
        self._spent, self._pace = self._spent + seconds, seconds / len(fits)
        return fits

    def _batch(self, tasks: Iterator[Task], most: int) -> list[Task]:
        return list(islice(tasks, max(1, min(most, int(_BATCH_SECONDS / self._pace)) if self._pace else 1)))

    def run(self, tasks: Iterator[Task], count: int) -> Generator[list[Outcome], None, None]:
        """Batches of fits for `count` tasks. An empty batch now and then lets the caller watch the clock."""
        self._pace, done = 0.0, 0
        while done < count:
            if not self._executor and self._jobs != 1 and self._spent + self._pace * (count - done) > _WORTH_PROCESSES:
                self._start()
            if self._executor:
                yield from self._spread(tasks, count - done)
                return
            fits = self._timed(*fit_batch(self._problem, self._batch(tasks, 1 + done)))
            done += len(fits)
            yield fits

    def _spread(self, tasks: Iterator[Task], left: int) -> Iterator[list[Outcome]]:
        assert self._executor
        jobs = self._jobs or 64
        flying: deque[tuple[list[Task], Future[tuple[list[Outcome], float]]]] = deque()
        try:
            while left or flying:
                while left and len(flying) < 4 * jobs:
                    batch = self._batch(tasks, left // (4 * jobs))
                    flying.append((batch, self._submit(batch)))
                    left -= len(batch)
                if not wait([flying[0][1]], timeout=0.2).done:
                    remote.require_connected(self._executor)
                    yield []
                elif isinstance(error := flying[0][1].exception(), BrokenExecutor):
                    self._revive(error)
                    flying = deque((batch, self._submit(batch)) for batch, _ in flying)
                else:
                    yield self._timed(*remote.result(flying.popleft()[1]))
        finally:
            for _, future in () if self._own else flying:
                future.cancel()

    def _submit(self, batch: list[Task]) -> Future[tuple[list[Outcome], float]]:
        assert self._executor
        try:
            if self._own:
                return self._executor.submit(fit_batch, self._problem, batch)
            return remote.submit(self._executor, fit_batch, self._problem, batch)
        except BrokenExecutor as error:
            failed: Future[tuple[list[Outcome], float]] = Future()
            failed.set_exception(error)
            return failed

    def _revive(self, error: BaseException) -> None:
        self._restarts += 1
        if not self._own or self._restarts > _RESTARTS:
            mend = f"{remote.RESUMES} If memory ran out, use fewer --jobs."
            raise InputError("worker processes died", mend=mend) from error
        _log.warning("A worker died. Its fits are being done again.")
        self.close()
        self._start()


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """An executor on the Dask scheduler at this address."""
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
    except ImportError as error:
        raise InputError("--scheduler needs Dask", mend="Install scipm-asp with its 'dask' extra.") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        mend = "Start one with `dask scheduler`, and give the address that it prints."
        raise InputError(f"no Dask scheduler answers at {address}", mend=mend) from error
    with client:
        if not client.nthreads():
            _log.warning("The Dask scheduler has no workers yet. The search waits for them.")
        try:
            yield client.get_executor(pure=False)
        except (CancelledError, ClosedClientError) as error:
            raise InputError(f"the Dask scheduler at {address} has gone", mend=remote.RESUMES) from error
        except KilledWorker as error:
            raise InputError("several Dask workers died on the same fits", mend=remote.RESUMES) from error
