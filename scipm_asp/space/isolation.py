"""Grounds users' own ASP, and makes long counts, in a child process.

A rule can keep clingo or oxidd busy, or fill the memory, without ever calling back into Python. Only a process of its
own can then be stopped, whether by a limit or by Ctrl-C.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from scipm_asp.errors import InputError
from scipm_asp.library.types import Library, Rules
from scipm_asp.space.limits import MAX_BYTES, MAX_SECONDS, own_asp, too_large

_LIMITS = {71: f"{MAX_SECONDS} s of processor time", 72: f"{MAX_BYTES // 2**30} GiB of memory"}
_CHILD = "import sys; sys.path[:] = sys.argv[1:]; from scipm_asp.space.isolation import serve; serve()"
_RESULT = b"\0result\0"  # Python may print before this, from a sitecustomize module for example

Result = TypeVar("Result")


def in_child(job: Callable[[], Result], limited: bool = False) -> Result:
    """The result of a job that can be pickled. Raises `CalledProcessError` if the child dies, or passes a limit."""
    command = [sys.executable, "-c", _CHILD, *map(str, sys.path)]
    child = subprocess.run(command, input=pickle.dumps((job, limited)), capture_output=True, check=True)
    result = pickle.loads(child.stdout.partition(_RESULT)[2])
    if isinstance(result, InputError):
        raise result
    return result


def run(job: Callable[[Library, tuple[Rules, ...]], Result], library: Library, encodings: tuple[Rules, ...]) -> Result:
    """The result of a grounding job: from this process if all the ASP is ours, or else from a child."""
    if (where := own_asp(library)) is None:
        return job(library, encodings)
    try:
        return in_child(partial(job, library, encodings), limited=True)
    except subprocess.CalledProcessError as child:
        if child.returncode in _LIMITS:
            raise too_large(library, _LIMITS[child.returncode]) from None
        reason = child.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {child.returncode}"
        mend = "Look for very deeply nested terms."
        raise InputError(f"clingo stopped on these rules ({reason})", where, mend) from None


def _watch() -> None:
    time.sleep(0.3)
    import psutil

    while time.process_time() < MAX_SECONDS:
        if psutil.Process().memory_info().rss > MAX_BYTES:
            os._exit(72)
        time.sleep(0.1)
    os._exit(71)


def serve() -> None:
    """The child's side: one job from standard input, and its result to standard output."""
    job, limited = pickle.load(sys.stdin.buffer)
    if limited:
        threading.Thread(target=_watch, daemon=True).start()
    try:
        result = job()
    except InputError as error:
        result = error
    sys.stdout.buffer.write(_RESULT + pickle.dumps(result))
