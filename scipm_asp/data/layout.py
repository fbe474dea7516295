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
_CLOSING_COMMENT = re.compile(rf'(?<=[ \t]){_HASH}(?!\d)[^"\t]*$')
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
    if lines is not written:
        _refuse_hashed_labels(written, lines, layout, file)
    return lines, layout


def _uncommented(line: str) -> str:
    if "#" not in line:
        return line
    if _COMMENT.match(line):
        return ""
    if closing := _CLOSING_COMMENT.match(line, line.index("#")):
        kept = line[: closing.start()].rstrip()
        if all(map(is_value, re.split(r"[,;|\t]", kept)[-1].split() or [""])):  # After a word it is part of the text.
            return kept
    return line


def _refuse_hashed_labels(written: list[str], lines: list[str], layout: Layout, file: str) -> None:
    """Where rows start with a label, `#2,0,1.5` may be a row as well as a comment."""
    below = range(layout.header + 1, len(lines))
    first = next((_cells(lines[index], layout.delimiter) for index in below if lines[index].strip()), [""])
    if is_value(first[0]):
        return
    width = len(_cells(lines[layout.header], layout.delimiter))
    for index in below:
        if re.match(r"#\d", written[index]) and len(row := _cells(written[index], layout.delimiter)) == width:
            mend = f'Write the label in quotes, as "{row[0]}", or put a space after the # of a comment.'
            raise InputError("this line may be a comment or a row", Location(file, index + 1), mend)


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
        mostly_values = values >= 2 and 2 * values >= len(filled)
        if mostly_values and (is_value(filled[0]) or any(score[0] for score in scores.values())):
            break
        if len(filled) >= 2 and (expected or not values):
            scores[at] = (expected, not values, len(filled) if at + 1 < len(rows) else 0)
    return max(scores, key=scores.__getitem__, default=None)
