"""The files of a PEtab problem: YAML that names them, and tab-separated tables whose rows know their lines."""

import csv
import io
import math
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.parse import excerpt
from scipm_asp.files import read_text
from scipm_asp.library.nodes import Node, read_yaml

MAX_BYTES = 200_000_000
_BLANK = ("", "nan", "NaN", "NA", "N/A")


class Row(NamedTuple):
    """The cells that are not blank, by column."""

    cells: dict[str, str]
    where: Location

    def text(self, column: str, default: str | None = None) -> str:
        """The cell, which must not be blank unless there is a default."""
        if (found := self.cells.get(column, default)) is None:
            raise InputError(f"'{column}' is empty", self.where, "Fill it in.")
        return found

    def number(self, column: str) -> float:
        return to_number(self.text(column), column, self.where)

    def parts(self, column: str) -> list[str]:
        """The items of a cell that holds a list."""
        return [part.strip() for part in self.cells[column].split(";")] if column in self.cells else []

    def choice(self, column: str, known: Collection[str], default: str | None = None) -> str:
        if (found := self.text(column, default)) not in known:
            raise unknown(column, found, known, self.where)
        return found


def to_number(text: str, column: str, where: Location) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"'{excerpt(text)}' in '{column}' is not a number", where, "Write decimals with a point.")
    return value


def read_rows(paths: Iterable[Path], *required: str) -> list[Row]:
    """The rows of one or more tables, each of which must have the required columns."""
    return [row for path in paths for row in _rows(path, required)]


def _rows(path: Path, required: Iterable[str]) -> list[Row]:
    reader = csv.reader(io.StringIO(read_text(path, MAX_BYTES)), delimiter="\t", strict=True)
    try:
        lines = [([cell.strip() for cell in cells], Location(str(path), reader.line_num)) for cells in reader]
    except csv.Error as error:
        raise InputError(f"cannot read this table: {error}", Location(str(path), reader.line_num)) from None
    (header, top), *body = [(cells, where) for cells, where in lines if any(cells)] or [([], Location(str(path)))]
    for column in required:
        if column not in header:
            near = unknown("column", column, header).mend if len(header) > 1 else ""
            mend = f"A PEtab table starts with its header, and has tabs between its columns. {near}"
            raise InputError(f"the table has no column '{column}'", top, mend.strip())
    for column in filter(None, header):
        if header.count(column) > 1:
            raise InputError(f"the table has two columns '{column}'", top, "Remove one.")
    for cells, where in body:
        if any(cells[len(header) :]):
            raise InputError("the row has more cells than the header", where)
    return [
        Row({column: cell for column, cell in zip(header, cells, strict=False) if cell not in _BLANK}, where)
        for cells, where in body
    ]


def by_id(rows: Iterable[Row], column: str) -> dict[str, Row]:
    """The rows by their ids, which must differ."""
    found: dict[str, Row] = {}
    for row in rows:
        if (other := found.setdefault(row.text(column), row)).cells != row.cells:
            raise InputError(f"{column} '{row.text(column)}' is also at {other.where}", row.where, "Remove one.")
    return found


def read_document(path: Path) -> Node:
    return read_yaml(read_text(path, MAX_BYTES), str(path))


def mapping(node: Node) -> dict[str, Node]:
    """The entries of a YAML mapping that have a value."""
    if not isinstance(node.value, dict):
        raise InputError("expected a mapping of keys and values", node.where)
    return {key: value for key, value in node.value.items() if not value.null}


def items(node: Node | None) -> list[Node]:
    """The items of a YAML list. A single value is a list of one."""
    return [] if node is None else node.value if isinstance(node.value, list) else [node]


def text_of(node: Node) -> str:
    if not isinstance(node.value, str):
        raise InputError("expected a text, not a list or a mapping", node.where)
    return node.value


def path_to(name: str, where: Location) -> Path:
    """The file that another one names."""
    if "://" in name:
        raise InputError(f"the URL '{excerpt(name)}' is not supported", where, "Download the file, and give its path.")
    return Path(where.file).parent / name


def paths(node: Node | None) -> list[Path]:
    return [path_to(text_of(item), item.where) for item in items(node)]
