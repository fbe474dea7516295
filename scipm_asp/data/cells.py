"""A delimited text file as a header and rows of text, however it was saved."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from scipm_asp.data.layout import SPACES, Layout, find_table, is_value, split_lines
from scipm_asp.data.numbers import decimal_marks, parse_numbers
from scipm_asp.data.types import Floats
from scipm_asp.errors import InputError, Location
from scipm_asp.files import read_text

MAX_BYTES = 200_000_000
MAX_CELLS = 50_000_000

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"}


@dataclass(frozen=True)
class Cells:
    """A table of stripped text. `lines` has each row's line in the file, and is None if there is no file."""

    file: str
    header: list[str]
    columns: list[list[str]]
    lines: Sequence[int] | None = None
    header_line: int | None = None
    delimiter: str = ","

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns, strict=True))

    def where(self, row: int | None = None) -> Location:
        """The place of a row, or of the header."""
        if row is None:
            return Location(self.file, self.header_line)
        return Location(f"{self.file}[{row}]") if self.lines is None else Location(self.file, self.lines[row])

    def numbers(self, column: int) -> Floats:
        """A column as numbers, with NaN for missing values."""
        return parse_numbers(self.columns[column], self.header[column], self.where, lambda: self._decimal_mark)

    @cached_property
    def _decimal_mark(self) -> str | None:
        marks = decimal_marks(chain.from_iterable(self.columns))
        if not marks:  # Semicolons come from places where 1.234 may well be a thousand.
            return None if self.delimiter == ";" else "."
        return "." if "." in marks else ","


def read_cells(path: str | Path, expect: Iterable[str] = ()) -> Cells:
    """Read a file's table. `expect` has likely column names, which tell the header from a title above it."""
    file = str(path)
    if Path(path).suffix.lower() in _WORKBOOKS:
        raise InputError("this is a spreadsheet workbook, not a text file", Location(file), "Save the sheet as CSV.")
    text = read_text(path, MAX_BYTES)
    if "\0" in text:
        raise InputError("this is not a text file", Location(file), "Save the table as CSV.")
    lines, layout = find_table(text.rstrip("\x1a"), expect, file)
    rows = _rows(lines, layout, file)
    header_line, header = next(rows)
    cells: list[str] = []
    numbers: list[int] = []
    for line, row in rows:
        if (
            not numbers
            and len(row) == len(header) + 1
            and lines[line - 1].startswith('"1"')
            and layout.delimiter != ","
        ):
            header.insert(0, "")  # R's write.table gives its row numbers no name.
        cells += row if len(row) == len(header) else _fitted(row, len(header), layout, Location(file, line))
        numbers.append(line)
        if len(cells) > MAX_CELLS:
            raise InputError(f"the table has more than the limit of {MAX_CELLS:,} cells", Location(file, line))
    columns = [list(map(str.strip, cells[at :: len(header)])) for at in range(len(header))]
    return Cells(file, [" ".join(name.split()) for name in header], columns, numbers, header_line, layout.delimiter)


def _rows(lines: list[str], layout: Layout, file: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, from the header on, each with the line on which it starts."""
    reader = split_lines((line + "\n" for line in islice(lines, layout.header, None)), layout.delimiter, strict=True)
    line = layout.header + 1
    mend = 'Close the quote, or remove it. Inside quotes, write a quote as "".'
    try:
        for row in reader:
            end = layout.header + reader.line_num
            if end > line and _swallows_rows(lines[line:end], layout.delimiter, len(row)):
                raise InputError("a quote on this line takes in the rows below it", Location(file, line), mend)
            if "".join(row).strip():
                yield line, row
            line = end + 1
    except csv.Error as error:
        raise InputError(f"cannot split this row into cells: {error}", Location(file, line), mend) from error


def _swallows_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the further lines of a quoted cell are really rows, as between two ditto marks."""
    pieces = (line.split('"')[0].split(delimiter) for line in lines)
    return any(len(cells) >= width and any(map(is_value, cells)) for cells in pieces)


def _fitted(row: list[str], width: int, layout: Layout, where: Location) -> list[str]:
    """A row with blank cells added or removed at its end, if that is all that is wrong with it."""
    cause = f"this row has {len(row)} cells, but the header has {width}"
    if layout.delimiter == SPACES and len(row) > 1:
        raise InputError(cause, where, "Where spaces separate cells, write NA for a gap and quote text with spaces.")
    if "".join(row[width:]).strip():
        mend = f"Name every column, and put quotes around a cell that holds {layout.delimiter!r}."
        raise InputError(cause, where, mend)
    return row[:width] + [""] * (width - len(row))
