"""Copying a bundled example, or the encodings, to where a user can edit it."""

import os
from pathlib import Path

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.library.files import EXAMPLES, LibraryReader, bundled_examples
from scipm_asp.resources import ENCODINGS


def examples() -> dict[str, str]:
    """The bundled examples' names and descriptions."""
    return {
        name: LibraryReader().read(EXAMPLES / name / "library.yaml").fields["description"]
        for name in bundled_examples()
    }


def init(name: str, folder: str | Path | None = None) -> list[Path]:
    """Copy an example, or for the name "encodings" the `.lp` files, and return the copies.

    The folder is named like the example unless given. If it holds a different file of the same name, nothing is copied.
    """
    if name == "encodings":
        sources = sorted(ENCODINGS.glob("*.lp"))
    elif name in bundled_examples():
        sources = [EXAMPLES / name / "library.yaml", EXAMPLES / name / "data.csv"]
    else:
        raise unknown("example", name, [*bundled_examples(), "encodings"])
    target = Path(name if folder is None else folder)
    copies = {target / source.name: source.read_bytes() for source in sources}
    try:
        _write_new(copies, target)
    except OSError as error:
        where = Location(str(error.filename or target))
        raise InputError(f"cannot write here: {error.strerror}", where, "Name another folder.") from None
    return list(copies)


def _write_new(copies: dict[Path, bytes], folder: Path) -> None:
    missing = [path for path in copies if not os.path.lexists(path)]
    for path, content in copies.items():
        if path not in missing and not (path.is_file() and path.read_bytes() == content):
            raise InputError(
                "this file already exists, so nothing was copied", Location(str(path)), "Name another folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    for path in missing:
        with path.open("xb") as file:
            file.write(copies[path])
