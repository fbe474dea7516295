"""How SQLite is to lock a file. Some network file systems, as on clusters, have no locks of their own."""

import errno
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from urllib.parse import quote

_NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL}
_STALE_SECONDS = 10  # a process that is alive holds the lock for a small part of a second


def _has_locks(path: Path, writable: bool) -> bool:
    """Closing a file drops all of this process's locks on it, so the test is on a spare file where there can be one."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        with TemporaryFile(dir=path.parent) if writable else path.open("rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in _NO_LOCKS
    return True


def _remove_if_stale(lock: Path) -> None:
    """Wait until a lock is released or renewed, or else remove it, since its process was killed."""
    with suppress(OSError):
        made, due = lock.stat().st_mtime_ns, time.monotonic() + _STALE_SECONDS
        while lock.stat().st_mtime_ns == made:
            if time.monotonic() > due:
                lock.rmdir()
            time.sleep(0.01)


def sqlite_uri(path: Path) -> str:
    """The URI that opens the database at `path`. Without file locks, a folder beside it serves as the lock."""
    uri = f"file:{quote(os.fsencode(path), safe='')}"  # `Path.as_uri` would name a host for a Windows share
    writable = os.access(path.parent, os.W_OK)
    if _has_locks(path, writable):
        return uri
    if not writable:
        return f"{uri}?mode=ro&nolock=1"
    _remove_if_stale(path.with_name(f"{path.name}.lock"))
    return f"{uri}?vfs=unix-dotfile"
