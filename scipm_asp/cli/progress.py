"""A search's progress on standard error: a live bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scipm_asp.search.campaign import Progress

_SECONDS_BETWEEN_LINES = 15


class _ProgressText:
    """Words for the progress. The rate counts from the first report, which leaves out fits from an earlier sitting."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None

    def __call__(self, progress: "Progress") -> str:
        self._first = self._first or (time.monotonic(), progress.tried)
        seconds, done = time.monotonic() - self._first[0], progress.tried - self._first[1]
        parts = [f"{progress.activity}: {progress.tried:,} of {progress.planned:,}"]
        if progress.tried >= progress.planned:
            parts.append(f"{progress.refits:,} refits")
        elif done and seconds:
            left = min(progress.planned - progress.tried, 10**12) * seconds / done
            parts.append(f"{done / seconds:.1f} a second")
            parts.append(f"{timedelta(seconds=round(left))} left" if left < 1e8 else "years left")
        if progress.best_error is not None:
            parts.append(f"best model's error {progress.best_error:.4g}")
        return ", ".join(parts)


@contextmanager
def showing_progress() -> Iterator[Callable[["Progress"], None]]:
    meter, last = _ProgressText(), time.monotonic()

    def log(progress: "Progress") -> None:
        nonlocal last
        text = meter(progress)
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(text, file=sys.stderr)

    if not sys.stderr.isatty():
        yield log
        return
    from rich import progress as rich
    from rich.console import Console

    columns = rich.SpinnerColumn(), rich.BarColumn(15), rich.TextColumn("{task.description}", markup=False)
    with rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda now: bar.update(task, description=meter(now), completed=now.tried / (now.planned + 1), total=1)
