"""A header and columns of text. Every file, workbook and data frame becomes one, and is read from there."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from scipm_asp.data.numbers import decimal_marks, parse_numbers
from scipm_asp.data.types import Floats, Integers
from scipm_asp.errors import InputError, Location
from scipm_asp.gap_codes import CODES, GAP_CODES, NO_CODE

MAX_BYTES = 200_000_000
MAX_CELLS = 50_000_000

_LIMIT = re.compile(r"(<=|>=|[<>≤≥])\s*(?=[-+−.,]*\d)")
_SIDES = {"<": -1, "<=": -2, "≤": -2, ">": 1, ">=": 2, "≥": 2}
_FAR = 10  # a code is this many times any value of its column, unless its sign gives it away


@dataclass(frozen=True)
class Table:
    """Stripped text by column. `lines` has each row's line in the file, or its index where there is no `header_line`.

    `delimiter` is empty unless the cells were delimited text. The numbers in the columns `used` may show what a comma
    means in another column. `notes` collects what the user should be told of the reading.
    """

    name: str
    file: str
    header: list[str]
    columns: list[list[str]]
    lines: Integers
    header_line: int | None = None
    delimiter: str = ""
    used: frozenset[int] = frozenset()
    notes: list[str] = field(default_factory=list)
    _limits: dict[int, tuple[Floats, Integers]] = field(default_factory=dict, init=False)
    _labels: dict[int, list[str]] = field(default_factory=dict, init=False)

    def where(self, row: int | None = None) -> Location:
        """The place of a row, or of the header."""
        if row is None:
            return Location(self.file, self.header_line)
        line = int(self.lines[row])
        return Location(self.file, line) if self.header_line else Location(f"{self.file}[{line}]")

    def refusal(self, column: int, row: int, fault: str, mend: str) -> InputError:
        cause = f"{self.columns[column][row][:60]!r} in column '{self.header[column]}' {fault}"
        return InputError(cause, self.where(row), mend)

    def row(self, row: int) -> list[str]:
        return [column[row] for column in self.columns]

    def only(self, rows: Sequence[int]) -> "Table":
        columns = [[column[row] for row in rows] for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[list(rows)])

    def parse(self, column: int, cells: Sequence[str]) -> Floats:
        """The numbers in `cells`, which stand for those of the column."""
        return parse_numbers(cells, partial(self.refusal, column), lambda: self._usual_mark)

    @cached_property
    def _usual_mark(self) -> str | None:
        """In a file of commas, a comma within a number more likely groups thousands, whatever other columns hold."""
        if self.delimiter in ("", ","):
            return "."
        columns = [self.columns[at] for at in self.used]
        if self.delimiter != ";" and not any("," in "".join(column) for column in columns):
            return "."
        marks = decimal_marks(chain.from_iterable(columns))
        if not marks and self.delimiter != ";":  # Semicolons come from places where 1.234 may well be a thousand.
            return "."
        return marks.pop() if len(marks) == 1 else None

    def limits(self, column: int) -> tuple[Floats, Integers]:
        """A column's numbers, and the side of each: -1 for `<`, -2 for `<=`, 1 for `>`, 2 for `>=`, and else 0."""
        if column not in self._limits:
            cells, side = list(self.columns[column]), np.zeros(len(self.lines), np.int32)
            for row, cell in enumerate(cells) if re.search("[<>≤≥]", "".join(cells)) else ():
                if found := _LIMIT.match(cell):
                    cells[row], side[row] = cell[found.end() :], _SIDES[found[1]]
            self._limits[column] = self._without_codes(column, self.parse(column, cells), side == 0), side
        return self._limits[column]

    def numbers(self, column: int) -> Floats:
        """A column with NaN for gaps."""
        if column not in self._limits and self.limits(column)[1].any():
            row = int(np.flatnonzero(self._limits.pop(column)[1])[0])
            raise self.refusal(column, row, "is not a number", "Only a measurement can be beyond a detection limit.")
        return self._limits[column][0]

    def _without_codes(self, column: int, values: Floats, exact: np.ndarray) -> Floats:
        """A value such as -999 that is unlike the rest of its column marks a gap."""
        codes = np.isin(values, CODES) & exact
        codes[codes] = [not self.columns[column][row].endswith(NO_CODE) for row in np.flatnonzero(codes)]
        others = values[~codes & ~np.isnan(values)]
        for code in np.unique(values[codes]):
            rows = codes & (values == code)
            if abs(code) / _FAR <= np.abs(others).max(initial=0) and (code > 0 or others.min() < 0):
                continue
            if code in GAP_CODES:
                self.notes.append(f"{code:g} in column '{self.header[column]}' is read as a gap.")
                values[rows] = np.nan
            elif len(set(others.tolist())) > 1:
                mend = f"Leave the cell empty if it is a gap. If it is a value, write it as {code:g}{NO_CODE}."
                raise self.refusal(column, int(rows.argmax()), "may be a code for a gap", mend)
        return values

    def labels(self, column: int) -> list[str]:
        """A column as text. `NA` and `none` are labels like any other, so only a blank is a gap."""
        if column not in self._labels:
            spelling = {cell: _label(cell) for cell in set(self.columns[column])}
            self._labels[column] = [spelling[cell] for cell in self.columns[column]]
        return self._labels[column]


def _label(text: str) -> str:
    """One spelling for labels that mean the same: 1 and 1.0, or text that differs only in how it is encoded."""
    whole = re.fullmatch(r"(-?\d+)[.,]00?", text)
    return whole[1] if whole else " ".join(unicodedata.normalize("NFC", text).split())


def check_size(cells: int, where: Location) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"the table has more than the limit of {MAX_CELLS:,} cells", where)
