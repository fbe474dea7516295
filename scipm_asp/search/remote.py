"""Calls on other machines, which may lack this package or have another version of it."""

import hashlib
import pickle
import platform
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from scipm_asp.errors import InputError

Result = TypeVar("Result")

RESUMES = "Finished fits are saved, and the same command resumes."
_MEND = "Install this same scipm-asp on every worker, and restart them. The same command then resumes the run."


@cache
def _source_digest() -> str:
    """Tells versions apart by their code, since a copy that was edited or taken between releases keeps its number."""
    package = Path(__file__).parents[1]
    sources = sorted((path.relative_to(package).parts, path.read_text("utf-8")) for path in package.rglob("*.py"))
    return hashlib.sha256(ascii(sources).encode()).hexdigest()


def _call_if_same_version(digest: str, call: bytes) -> Any:
    if digest != _source_digest():
        raise InputError(f"a worker on {platform.node()} has another version of scipm-asp", mend=_MEND)
    function, arguments = pickle.loads(call)
    return function(*arguments)


class _Call:
    """A call that is made when it is unpickled."""

    def __init__(self, function: Callable[..., object], arguments: tuple[object, ...]) -> None:
        self._call = pickle.dumps((function, arguments))

    def __reduce__(self) -> tuple[Callable[..., object], tuple[str, bytes]]:
        return _call_if_same_version, (_source_digest(), self._call)


def submit(executor: Executor, function: Callable[..., Result], *arguments: object) -> Future[Result]:
    """Start `function(*arguments)` on `executor`. Pass the finished future to `result`.

    The task names only the standard library. So a scheduler needs no scipm-asp, and a worker without it fails in the
    task, which every executor reports, and not while it receives the task, which can hang.
    """
    return executor.submit(pickle.loads, pickle.dumps(_Call(function, arguments)))


def require_connected(executor: Executor) -> None:
    """Dask never ends the futures that are submitted, or are being fetched, while it has lost its scheduler."""
    if getattr(getattr(executor, "_client", None), "status", None) in ("connecting", "closing", "closed"):
        raise InputError("the Dask scheduler has gone", mend=RESUMES)


def result(future: Future[Result]) -> Result:
    """The result of a `future` from `submit`, or an `InputError` if its worker's installation is unfit."""
    error = future.exception()
    if isinstance(error, ImportError | AttributeError):
        if __name__ in str(error):
            raise InputError("a worker has another version of scipm-asp", mend=_MEND) from error
        if isinstance(error, ImportError):
            raise InputError(f"a worker cannot load scipm-asp: {error}", mend=_MEND) from error
    return future.result()
