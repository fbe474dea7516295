"""Long calls into compiled code, which Ctrl-C would otherwise have to wait for."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

Result = TypeVar("Result")

_GRACE_SECONDS = 0.5


def interruptibly(work: Callable[[], Result], stop: Callable[[], None]) -> Result:
    """Do `work` in another thread. If this one is interrupted, call `stop`, and wait only briefly for its effect."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    thread = Thread(target=run, daemon=True)
    try:
        thread.start()
        while thread.is_alive():
            thread.join(0.1)  # on Windows, an endless wait would not see Ctrl-C
    except BaseException:
        stop()
        wait([future], _GRACE_SECONDS)
        raise
    return future.result()
