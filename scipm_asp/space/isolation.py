"""Grounds users' own ASP in a child process.

A rule can keep clingo busy, or fill the memory, without ever calling back into Python. Only a process of its own can
then be stopped, whether by a limit or by Ctrl-C.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from scipm_asp.errors import InputError
from scipm_asp.library.types import Library, Rules
from scipm_asp.space.limits import MAX_BYTES, MAX_SECONDS, own_asp, too_large

_LIMITS = {71: f"{MAX_SECONDS} s of processor time", 72: f"{MAX_BYTES // 2**30} GiB of memory"}
_CHILD = "import sys; sys.path[:] = sys.argv[1:]; from scipm_asp.space.isolation import serve; serve()"
_RESULT = b"\0result\0"  # Python may print before this, from a sitecustomize module for example

Result = TypeVar("Result")


def run(job: Callable[[Library, tuple[Rules, ...]], Result], library: Library, encodings: tuple[Rules, ...]) -> Result:
    """The result of a grounding job: from this process if all the ASP is ours, or else from a child."""
    if (where := own_asp(library)) is None:
        return job(library, encodings)
    request = pickle.dumps((job, library, encodings))
    child = subprocess.run([sys.executable, "-c", _CHILD, *map(str, sys.path)], input=request, capture_output=True)
    if child.returncode in _LIMITS:
        raise too_large(library, _LIMITS[child.returncode])
    if child.returncode:
        reason = child.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {child.returncode}"
        raise InputError(f"clingo stopped on these rules ({reason})", where, "Look for very deeply nested terms.")
    result = pickle.loads(child.stdout.partition(_RESULT)[2])
    if isinstance(result, InputError):
        raise result
    return result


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
    job, library, encodings = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_watch, daemon=True).start()
    try:
        result = job(library, encodings)
    except InputError as error:
        result = error
    sys.stdout.buffer.write(_RESULT + pickle.dumps(result))
