"""The one place where a path that a user gives becomes a library, with the data that may come with it."""

import csv
import io
import os
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from scipm_asp.errors import InputError, Location
from scipm_asp.files import read_text, write_files
from scipm_asp.library import load
from scipm_asp.library.files import MAX_BYTES
from scipm_asp.library.nodes import read_yaml
from scipm_asp.library.types import Library

if TYPE_CHECKING:
    from scipm_asp.exchange.translate import Translated

_SBML_ENDINGS = (".xml", ".sbml")
_PETAB_KEYS = ("format_version", "problems", "model_files", "model_space_files")


class Source(NamedTuple):
    """A library. From PEtab it comes with `data`, the column `by` that splits those, and a criterion to `rank` by.

    `problem` is then the YAML file of the PEtab problem.
    """

    library: Library
    data: Any = None
    by: Any = None
    rank: str | None = None
    problem: Path | None = None

    def with_data(self, data: Any, by: Any) -> tuple[Library, Any, Any, str | None]:
        """The library, data, `by` and `rank`, with a user's `data` and `by` if the source has none of its own."""
        if self.data is None:
            return self.library, data, by, None
        if data is not None or by:
            mend = "Give no data and no --by. To change the data, write them out with 'scipm-asp import'."
            raise InputError("a PEtab problem has its own data and experiments", mend=mend)
        return self.library, self.data, self.by, self.rank


class Imported(NamedTuple):
    """The files that `import_model` wrote, and the `by` and `rank` with which to solve them."""

    library: Path
    data: Path | None
    by: str | None
    rank: str | None


def load_source(
    source: Source | Library | str | Path,
    *,
    entities: Mapping[str, str] | None = None,
    rules: Iterable[str | Path] = (),
    encodings: str | Path | None = None,
) -> Source:
    """Read `source` as `load_library` does, and keep its data too. What is already read is given back as it is."""
    if isinstance(source, Source | Library):
        return source if isinstance(source, Source) else Source(source)
    if (found := _translated(Path(source), ())) is None:
        return Source(load.load_library(source, entities=entities, rules=rules, encodings=encodings))
    library = load.parse_library(
        found.library, f"{source} as imported", entities=entities, rules=rules, encodings=encodings
    )
    return Source(library, found.data, found.by, found.rank, found.problem)


def load_library(
    source: str | Path,
    *,
    entities: Mapping[str, str] | None = None,
    rules: Iterable[str | Path] = (),
    encodings: str | Path | None = None,
) -> Library:
    """Read `source`: a library file, a bundled library's name, a PEtab or PEtab Select problem, or an SBML model.

    `entities` adds entities by name and type, `rules` adds files of ASP, and `encodings` is a folder that replaces the
    bundled encodings.
    """
    return load_source(source, entities=entities, rules=rules, encodings=encodings).library


def import_model(
    source: str | Path, folder: str | Path, *, optional: str | Iterable[str] = (), force: bool = False
) -> Imported:
    """Write a PEtab problem, a PEtab Select problem or an SBML model as `library.yaml` and `data.csv`.

    `source` is its YAML or XML file, and `folder` is where to write. Reactions whose id or name matches one of the
    `optional` patterns, with `*` and `?` as wildcards, may be left out. Files are replaced only with `force`.
    """
    found = _translated(Path(source), [optional] if isinstance(optional, str) else optional)
    if found is None:
        read_text(source, MAX_BYTES)  # says why, if the file cannot be read
        mend = "Give a PEtab problem's YAML file, or an SBML file that ends in .xml or .sbml."
        raise InputError("this is neither PEtab nor SBML", Location(str(source)), mend)
    load.parse_library(found.library, f"{source} as imported")
    files = {"library.yaml": found.library} | ({"data.csv": _csv(found.data)} if found.data else {})
    library, *data = write_files(folder, files, force)
    return Imported(library, data[0] if data else None, found.by, found.rank)


def _translated(path: Path, optional: Iterable[str]) -> "Translated | None":
    is_sbml = path.suffix.lower() in _SBML_ENDINGS
    if not (is_sbml or _is_petab(path)):
        return None
    if find_spec("libsbml") is None:
        raise InputError("reading SBML needs libSBML", mend="Install it with: pip install 'scipm-asp[petab]'")
    from scipm_asp.exchange.translate import translate_petab, translate_sbml

    return (translate_sbml if is_sbml else translate_petab)(path, optional)


def _is_petab(path: Path) -> bool:
    text = read_text(path, MAX_BYTES) if os.path.isfile(path) else ""
    keys = read_yaml(text, str(path)).keys if any(key in text for key in _PETAB_KEYS) else {}
    return any(key in keys for key in _PETAB_KEYS)


def _csv(columns: Mapping[str, list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue()
