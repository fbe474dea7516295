"""Reading and writing a user's files."""

from collections.abc import Mapping
from pathlib import Path

from scipm_asp.errors import InputError, Location

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def read_text(path: str | Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, with every line ending as a newline."""
    import chardet

    where = Location(str(path))
    content = _read_bytes(Path(path), limit, where)
    encoding = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=limit)["encoding"]
    try:
        text = content.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise InputError("this is not a text file in a known encoding", where, "Save it as UTF-8 text.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(path: Path, limit: int, where: Location) -> bytes:
    if path.is_dir():
        raise InputError("this is a folder, not a file", where, "Name a file inside it.")
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except FileNotFoundError as error:
        raise InputError("no such file", where, "Check the name, and the folder that you are in.") from error
    except OSError as error:
        raise InputError(f"cannot read this file: {error.strerror}", where) from error
    if len(content) > limit:
        raise InputError(f"the file is larger than the limit of {limit:,} bytes", where)
    return content


def write_file(path: str | Path, content: str | bytes, force: bool = False) -> Path:
    """Write text as UTF-8, or bytes. A file that holds anything else is replaced only if `force`."""
    return write_files(Path(path).parent, {Path(path).name: content}, force)[0]


def write_files(folder: str | Path, contents: Mapping[str, str | bytes], force: bool = False) -> list[Path]:
    """Write `contents` by name into `folder` as `write_file` does, or none if one of them may not be replaced."""
    files = {Path(folder) / name: own.encode() if isinstance(own, str) else own for name, own in contents.items()}
    try:
        for path, data in files.items():
            if not force and path.is_file() and path.read_bytes() not in (data, b""):
                mend = "Choose another name, or add --force (in Python, force=True)."
                raise InputError("the file exists", Location(str(path)), mend)
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    except OSError as error:
        raise InputError(f"cannot write this file: {error.strerror}", Location(str(path))) from error
    return list(files)
