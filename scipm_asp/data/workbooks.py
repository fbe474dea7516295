"""A sheet of an Excel or OpenDocument workbook as a table. Calamine reads the formats."""

import zipfile
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from scipm_asp.data.frames import as_text, clock
from scipm_asp.data.header import SAMPLE_ROWS, find_header, no_header
from scipm_asp.data.names import fold, listing
from scipm_asp.data.table import MAX_BYTES, Table, check_size
from scipm_asp.errors import InputError, Location, unknown

MAX_UNPACKED = 5 * MAX_BYTES  # XML takes about five times the room of the same table as text

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DAY_ZERO, _FIRST_TRUE_DATE = datetime(1899, 12, 31), datetime(1900, 3, 1)  # in Excel's calendar


def is_workbook(path: Path) -> bool:
    """Goes by the first bytes, since instruments write text files that end in `.xls`."""
    try:
        if not path.is_file():  # A pipe can be read only once.
            return False
        with path.open("rb") as file:
            return file.read(4) in _SIGNATURES
    except OSError:
        return False  # Reading it as text gives the message.


def read_workbook(path: Path, names: set[str], sheet: str | int | None) -> Table:
    """The table in `sheet`, or else in the one visible sheet whose header has the expected `names`."""
    where = Location(str(path))
    try:
        _check_bytes(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            grids = {name: _grid(book, name, where) for name in _candidates(book, sheet, where)}
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError, OSError) as error:
        mend = "Save it as .xlsx, .ods or CSV, without a password."
        raise InputError(f"cannot read this workbook: {error}", where, mend) from error
    headers = {name: find_header(list(grid.values())[:SAMPLE_ROWS], names) for name, grid in grids.items()}
    found = {name: header for name, header in headers.items() if header}
    if not found:
        raise no_header(where)
    likely = [name for name, header in found.items() if header.names > 1 and header.fitting] or list(found)
    if len(likely) > 1:
        raise InputError(f"several sheets may hold the data: {listing(likely)}", where, "Choose one with --sheet.")
    (chosen,) = likely
    (header_line, header), *body = list(grids[chosen].items())[found[chosen].row :]
    return Table(
        path.stem,
        f"{path}[{chosen}]",
        [" ".join(title.split()) for title in header],
        [[row[at] for _, row in body] for at in range(len(header))],
        np.array([line for line, _ in body], np.int32),
        header_line,
        notes=[f"Read the sheet '{chosen}' of {path.name}."] if len(grids) > 1 else [],
    )


def _check_bytes(path: Path) -> None:
    size, limit = path.stat().st_size, MAX_BYTES
    if size <= limit and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size, limit = sum(member.file_size for member in archive.infolist()), MAX_UNPACKED
    if size > limit:
        raise InputError(f"the workbook holds more than the limit of {limit:,} bytes", Location(str(path)))


def _candidates(book: CalamineWorkbook, sheet: str | int | None, where: Location) -> list[str]:
    sheets = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
    if sheet is None:
        return [own.name for own in sheets if own.visible == SheetVisibleEnum.Visible]
    numbers = {str(number): own.name for number, own in enumerate(sheets, 1)}
    known = numbers | ({fold(own.name): own.name for own in sheets} if isinstance(sheet, str) else {})
    if fold(str(sheet)) not in known:
        raise unknown("sheet", str(sheet), numbers.values(), where)
    return [known[fold(str(sheet))]]


def _grid(book: CalamineWorkbook, name: str, where: Location) -> dict[int, list[str]]:
    """The rows that are neither blank nor comments, by their numbers. A cell merged downwards is in each row."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in OpenDocument
        sheet, merges = book.get_sheet_by_name(name, load_merged_cells=False), []
    check_size(sheet.height * sheet.width, where)
    top, left = sheet.start or (0, 0)
    values: list[Any] = sheet.to_python(preserve_errors=True)
    rows = {line: list(map(_text, row)) for line, row in enumerate(values, top + 1)}
    rows = {line: row for line, row in rows.items() if any(row) and not row[0].startswith("# ")}
    for (first, column), (last, _) in merges:
        for line in range(first + 2, last + 2) if first + 1 in rows and 0 <= column - left < sheet.width else ():
            if line in rows:
                rows[line][column - left] = rows[first + 1][column - left]
    return rows


def _text(value: Any) -> str:
    """Durations are written as the spreadsheet shows them. From 24 hours on it may store them as days in 1900."""
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, date) and (moment := datetime.fromisoformat(value.isoformat())) < _FIRST_TRUE_DATE:
        value = moment - _DAY_ZERO if moment >= _DAY_ZERO else value
    return clock(value) if isinstance(value, timedelta) else as_text(value)
