"""A table brought to one header row, and one column for each thing, with nothing under it but data."""

import re
from dataclasses import replace

from scipm_asp.data.columns import ColumnMap, ExpectedColumns
from scipm_asp.data.header import is_value
from scipm_asp.data.names import fold, listing, stem, time_unit, unit, with_unit
from scipm_asp.data.numbers import MISSING
from scipm_asp.data.table import Table, check_size
from scipm_asp.errors import InputError

_HEADER_ROWS = 2  # under the titles: units, and labels of replicates or a logger's word for its averaging
_FOOTER_ROWS = 20
_TIMED = re.compile(r"[-+−.,]?\d|∞|\+?[Ii]nf")
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|mean|average|median|s\.?d\.?|stdev|min|max):?")
_REPLICATE = re.compile(r"(?i)(r|rep|replicate|#)?[ ._]?\d\d?|[a-h]\d{0,2}")
_UNIT = re.compile(r"(?![-+<>≤≥.,]*\d)|10*\s*[/^*⁰-⁹²³⁻]|10* [^\W\d]|1e")  # no number first, but for 1/ml or 10^6
_TIME_FORMAT = re.compile(
    r"(?i)[ymdhs]+([-/.: ][ymdhs]+)+|[(\[].*|date|ts|utc|(days|hours|seconds) (since|after|post).*"
)


def tidied(table: Table, expected: ExpectedColumns) -> tuple[Table, ColumnMap]:
    """The table, and where its columns are."""
    if table.header[:1] == ["C"] and {"AMT", "DV"} <= set(table.header):  # NONMEM's column for rows to ignore
        table = table.only([row for row, cell in enumerate(table.columns[0]) if not cell.startswith("C")])
    table = _without_footer(table, expected.time_column(table))
    for _ in range(_HEADER_ROWS):
        table = _with_second_row(table, expected.time_column(table))
    table = _with_date_and_clock(table, expected.time_column(table))
    if expected.long:
        names, values = (expected.required(table, *option) for option in expected.long.items())
        table = _widened(table, names, values, expected)
    columns = expected.locate(table)
    return replace(table, used=frozenset(columns.used - set(columns.by))), columns


def _without_footer(table: Table, time: int) -> Table:
    """Drops closing rows that are no data: totals, lines of text, and a section with a heading after an empty row."""
    end = size = len(table.lines)
    timed = next((row + 1 for row in reversed(range(size)) if _TIMED.match(table.columns[time][row])), 0)
    while end > max(1, size - _FOOTER_ROWS) and _closes(table, end - 1, end <= timed):
        end -= 1
    if 0 < timed < size and table.lines[timed] > table.lines[timed - 1] + 1 and _is_prose(table.row(timed)):
        end = min(end, timed)
    if end == size:
        return table
    table.notes.append(f"The rows from {table.where(end)} on are not data, and are left out.")
    return table.only(range(end))


def _is_prose(row: list[str]) -> bool:
    first, *others = [cell for cell in row if cell] or [""]
    return not others and not first.startswith("#") and bool(re.search(r"[^\W\d]{3}", first))


def _closes(table: Table, at: int, timed: bool) -> bool:
    """Whether a row is text or a summary. Where the times were summed too, only a label that no other row has tells."""
    row = table.row(at)
    label = next(filter(None, row), "")
    if timed:
        return bool(_SUMMARY.fullmatch(label)) and table.columns[0].count(label) == row[:1].count(label) == 1
    return bool(_SUMMARY.fullmatch(label)) or _is_prose(row)


def _with_second_row(table: Table, time: int) -> Table:
    """Moves a row of units, or of replicates' labels, into the header."""
    if len(table.lines) < 2:
        return table
    cells = zip(table.header, table.row(0), strict=True)
    row = ["" if cell == title or cell.casefold() in MISSING or not cell.strip("-:") else cell for title, cell in cells]
    header = list(table.header)
    spans = _spans(header, row)
    labelled = {at for span in spans if all(_REPLICATE.fullmatch(row[at]) for at in span) for at in span}
    labelled -= {at for span in spans if len({row[at] for at in span}) == 1 for at in span}
    units = {at: cell for at, cell in enumerate(row) if cell and at not in labelled}
    if not _are_units(units, row[time]):
        if row[time].isalpha() and not row[time].casefold().startswith("inf"):
            mend = f"Write a number. If this row holds units, put them in brackets: ({row[time]})."
            raise table.refusal(time, 0, "is neither a time nor a known unit of time", mend)
        return table
    for span in spans:
        if span[0] not in labelled and len({row[at] for at in span}) > 1:
            cause = f"the columns under '{header[span[0]]}' are labelled {listing(row[at] for at in span)}"
            raise InputError(cause, table.where(0), "Give each column a name of its own, in one header row.")
    for at, own in units.items():
        header[at] = with_unit(header[at], own) if header[at] and not unit(header[at]) else header[at]
    return replace(table.only(range(1, len(table.lines))), header=header)


def _spans(header: list[str], row: list[str]) -> list[list[int]]:
    """The runs of columns under one title, which is merged or repeated, that have something in `row`."""
    spans: list[list[int]] = []
    for at, title in enumerate(header):
        if spans and row[at] and spans[-1][-1] == at - 1 and title in ("", header[spans[-1][0]]):
            spans[-1].append(at)
        elif title:
            spans.append([at])
    return [span for span in spans if len(span) > 1]


def _are_units(units: dict[int, str], of_time: str) -> bool:
    """Whether cells are units, and not a first row with mistakes such as `1OO`.

    A word for the time that we do not know passes if a unit such as mg/l beside it shows what the row is.
    """
    if time_unit(of_time) or _TIME_FORMAT.fullmatch(of_time):
        return not any(is_value(cell) and cell != "1" for cell in units.values())
    shown = len(of_time) > 1 and any(re.search(r"\w/\w|%$|°", cell) for cell in units.values())
    return (shown or not of_time) and all(_UNIT.match(cell) and not is_value(cell) for cell in units.values())


def _with_date_and_clock(table: Table, time: int) -> Table:
    """Joins a column of dates and one of times of day, as loggers write them."""
    dates = [at for at, title in enumerate(table.header) if stem(title) == "date" and at != time]
    clocks = (re.fullmatch(r"(\d\d?):\d\d.*", cell) for cell in table.columns[time] if cell.casefold() not in MISSING)
    if len(dates) != 1 or len(set(table.columns[dates[0]]) - {""}) < 2 or not all(c and int(c[1]) < 24 for c in clocks):
        return table
    (date,), header, columns = dates, list(table.header), list(table.columns)
    pairs = zip(columns[date], columns[time], strict=True)
    columns[time] = ["" if hour.casefold() in MISSING else f"{day} {hour}".strip() for day, hour in pairs]
    table.notes.append(f"The times are the columns '{header[date]}' and '{header[time]}' together.")
    del header[date], columns[date]
    return replace(table, header=header, columns=columns)


def _widened(table: Table, names: int, values: int, expected: ExpectedColumns) -> Table:
    """A long table with a column for each name, which is blank in the rows of other names."""
    labels, cells, rows = table.labels(names), table.columns[values], dict[str, list[int]]()
    for row, label in enumerate(labels):
        if cells[row].casefold() in MISSING or (label in ("", ".") and cells[row] == "0"):  # as on a dose's row
            continue
        if not label:
            raise table.refusal(values, row, f"has no '{table.header[names]}'", "Fill in the name, or remove the row.")
        rows.setdefault(label, []).append(row)
    units = [at for at, title in enumerate(table.header) if fold(title) in ("unit", "units")][:1]
    kept = [at for at in range(len(table.header)) if at not in (names, values, *units)]
    header, columns = [table.header[at] for at in kept], [table.columns[at] for at in kept]
    blank, filled = [""] * len(cells), 0
    for label, own in sorted(rows.items()):
        column = blank
        if expected.may_read(label):
            check_size((filled := filled + 1) * len(cells), table.where())
            column = list(blank)
            for row in own:
                column[row] = cells[row]
            label = _with_stated_unit(table, label, own, *units) if units else label
        header.append(label)
        columns.append(column)
    return replace(table, header=header, columns=columns)


def _with_stated_unit(table: Table, label: str, rows: list[int], units: int) -> str:
    stated = [row for row in rows if table.columns[units][row].casefold() not in MISSING]
    first = table.columns[units][stated[0]] if stated else ""
    for row in stated:
        if fold(table.columns[units][row]) != fold(first):
            raise table.refusal(units, row, f"is not '{first}', as in other rows of '{label}'", "Use one unit in all.")
    return with_unit(label, first) if first and not unit(label) else label
