"""Where the table is in a text file: its comments, its delimiter and its header."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from scipm_asp.data.names import stem
from scipm_asp.errors import InputError, Location

SAMPLE_LINES = 200
SPACES = " "

_DELIMITERS = ("\t", ";", "|", ",", SPACES)  # In order of preference where the evidence is equal.
_HASH = r"#(?!N/A\b|NV\b|[A-Z/0]+[!?])"  # A spreadsheet's error values start with a hash too.
_COMMENT = re.compile(rf'\s*(?:{_HASH}|"# )')
_CLOSING_COMMENT = re.compile(rf'(?<=\d)[ \t]+{_HASH}(?!\d)[^"]*$')
_VALUE = re.compile(r"[-+−]?[.,]?\d(?:[\d.,:/T+-]*\d)?\.?(?:[eE][-+]?\d+)?")


class Layout(NamedTuple):
    delimiter: str
    header: int  # The index of the header's line.


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like a name."""
    return _VALUE.fullmatch(cell.strip()) is not None


def split_lines(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    """A `csv.reader`, for which any run of spaces and tabs is one delimiter if that is SPACES."""
    if delimiter == SPACES:
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def find_table(text: str, expect: Iterable[str], file: str) -> tuple[list[str], Layout]:
    """The file's lines, with comments blanked, and the layout that explains the first of them best."""
    written = text.split("\n")
    lines = [_uncommented(line) for line in written] if "#" in text else written
    if lines[0].strip('"').lower().startswith("sep="):  # Excel's hint, which the rows themselves also give.
        lines[0] = ""
    names = {stem(name) for name in expect}
    sample = list(islice(((index, line) for index, line in enumerate(lines) if line.strip()), SAMPLE_LINES))
    if not sample:
        raise InputError("the file is empty, or has only comments", Location(file), "It needs a header and rows.")
    layout = _best_layout(sample, names)
    first = sample[0][0]
    above = next((index for index in reversed(range(first)) if "#" in written[index]), None)
    if above is not None and (layout is None or any(map(is_value, _cells(lines[layout.header], layout.delimiter)))):
        # NumPy and gnuplot write the header as a comment.
        header = written[above].lstrip("# \t")
        if (commented := _best_layout([(above, header), *sample], names)) and commented.header == above:
            lines[above], layout = header, commented
    if layout is None:
        mend = "Start with a row that names two or more columns, such as: time,prey,predator"
        raise InputError("found no header above the rows", Location(file, first + 1), mend)
    return lines, layout


def _uncommented(line: str) -> str:
    if "#" not in line:
        return line
    return "" if _COMMENT.match(line) else _CLOSING_COMMENT.sub("", line)


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(split_lines([line[: csv.field_size_limit()]], delimiter), [])]


def _best_layout(sample: list[tuple[int, str]], names: set[str]) -> Layout | None:
    best = max(_layouts(sample, names), key=lambda scored: scored[0], default=None)
    return best[1] if best else None


def _layouts(sample: list[tuple[int, str]], names: set[str]) -> Iterator[tuple[tuple[int, ...], Layout]]:
    """Each delimiter that gives a header, scored by the names in that and by the rows that fit under it."""
    for delimiter in _DELIMITERS:
        rows = [_cells(line, delimiter) for _, line in sample]
        if (at := _header(rows, names)) is None:
            continue
        width = len(rows[at])
        values = [sum(map(is_value, row)) for row in rows[at + 1 :] if len(row) == width]
        named = any(stem(cell) in names for cell in rows[at])
        # Spaces also split titles and notes, so they win only by fitting more rows.
        evidence = 0 if delimiter == SPACES else 1 + sum(values)
        yield (named, sum(map(bool, values)), evidence), Layout(delimiter, sample[at][0])


def _header(rows: list[list[str]], names: set[str]) -> int | None:
    """Of the rows above the numbers, the first that has most of the expected names, or else most names."""
    scores: dict[int, tuple[int, bool, int]] = {}
    for at, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        expected = sum(stem(cell) in names for cell in filled)
        values = sum(map(is_value, filled))
        if values >= 2 and 2 * values >= len(filled) and (scores and max(scores.values())[0] or not expected):
            break
        if len(filled) >= 2 and (expected or not values):
            scores[at] = (expected, not values, len(filled) if at + 1 < len(rows) else 0)
    return max(scores, key=scores.__getitem__, default=None)
