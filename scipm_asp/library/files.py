"""Finding library files, following their includes, and merging them."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.parse import excerpt
from scipm_asp.files import read_text
from scipm_asp.library.format import LIBRARY
from scipm_asp.library.nodes import read_yaml
from scipm_asp.library.syntax import LocatedMapping
from scipm_asp.resources import LIBRARIES

EXAMPLES = LIBRARIES / "examples"
MAX_BYTES = 5_000_000
MAX_FILES = 100


@dataclass(eq=False)
class LibraryFile:
    """One file's own fields, and the files that it includes, directly or not, in reading order."""

    fields: LocatedMapping
    included: list["LibraryFile"] = field(default_factory=list)

    @property
    def parts(self) -> list["LibraryFile"]:
        return [*self.included, self]

    def section(self, name: str) -> LocatedMapping:
        return self.fields.get(name) or LocatedMapping()


class Definition(NamedTuple):
    """A definition and where it stands. `fields` is None for a removal."""

    fields: Any
    where: Location
    file: LibraryFile


def bundled_libraries() -> list[str]:
    return sorted(path.stem for path in LIBRARIES.glob("*.yaml"))


def bundled_examples() -> list[str]:
    return sorted(path.parent.name for path in EXAMPLES.glob("*/library.yaml"))


def find_library(name: str, folder: Path, where: Location | None = None) -> Path:
    """The file of that name in the folder, or else the bundled library."""
    path = folder / (name if os.path.exists(folder / name) else name.replace("\\", "/"))
    if os.path.exists(path) and not os.path.isdir(path):
        return path
    if name in bundled_libraries():
        return LIBRARIES / f"{name}.yaml"
    raise InputError(f"'{excerpt(name)}' is neither a file nor a bundled library", where, _nearest(name, folder))


def _nearest(name: str, folder: Path) -> str:
    near = Path(name) if os.path.isdir(folder / name) else Path(name).parent
    files = [str(near / file.name) for file in (folder / near).glob("*.y*ml")] if os.path.isdir(folder / near) else []
    if files and near == Path(name):
        return f"Did you mean '{min(files)}'?"
    if name in bundled_examples():
        return f"It is an example. Copy it with: scipm-asp init {name}"
    return unknown("library", name, [*bundled_libraries(), *files]).mend


class LibraryReader:
    """Reads a library and all that it includes, each file once."""

    def __init__(self) -> None:
        self.files: dict[Path, LibraryFile] = {}
        self.reading: dict[Path, str] = {}

    def read(self, path: Path, where: Location | None = None) -> LibraryFile:
        key = path.resolve()
        if key in self.reading:
            loop = " -> ".join([*self.reading.values(), str(path)])
            raise InputError(f"includes form a loop: {loop}", where, "Remove this include.")
        if key not in self.files:
            if len(self.files) + len(self.reading) >= MAX_FILES:
                raise InputError(f"includes are past the limit of {MAX_FILES} files", where, "Merge some of them.")
            self.reading[key] = str(path)
            self.files[key] = self.parse(read_text(path, MAX_BYTES), str(path), path.parent)
            del self.reading[key]
        return self.files[key]

    def parse(self, text: str, name: str, folder: Path) -> LibraryFile:
        node = read_yaml(text, name)
        if node.null:
            raise InputError("the library is empty", node.where, "'scipm-asp init' lists examples to start from.")
        if isinstance(node.value, str):
            mend = "A library is a YAML mapping with keys such as 'processes:'. It comes before the data files."
            raise InputError("this is not a library", node.where, mend)
        fields = LIBRARY.read(node)
        order: dict[LibraryFile, None] = {}
        for include, where in fields.get("include") or ():
            for part in self.read(find_library(include, folder, where), where).parts:
                order.pop(part, None)  # a file that is included again replaces what came between
                order[part] = None
        return LibraryFile(fields, list(order))


def merge(parts: list[LibraryFile], section: str) -> tuple[dict[str, Definition], dict[str, Definition]]:
    """The section's last definition of each name, sorted, and the removals that stand."""
    latest: dict[str, Definition] = {}
    for part in parts:
        entries = part.section(section)
        latest |= {name: Definition(fields, entries.at[name], part) for name, fields in entries.items()}
    defined = {name for part in parts for name, fields in part.section(section).items() if fields is not None}
    for name in sorted(latest.keys() - defined):
        hint = unknown(section, name, defined).mend
        mend = f"To define it, indent its keys under it or write '{name}: {{}}'. {hint}"
        raise InputError(f"'{name}' is null or empty, but there is no such entry to remove", latest[name].where, mend)
    kept = {name: entry for name, entry in sorted(latest.items()) if entry.fields is not None}
    return kept, {name: entry for name, entry in latest.items() if entry.fields is None}


def last(parts: list[LibraryFile], key: str) -> Any:
    """A top-level setting, from the last file that has it."""
    return next((part.fields[key] for part in reversed(parts) if key in part.fields), None)
