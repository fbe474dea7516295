"""A delimited text file as a table. The `csv` module splits it, by the delimiter that gives the best header."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from scipm_asp.data.header import SAMPLE_ROWS, find_header, is_value, no_header
from scipm_asp.data.table import MAX_BYTES, Table, check_size
from scipm_asp.errors import InputError, Location
from scipm_asp.files import read_text

_Cells = tuple[str, ...]  # not a list, which the garbage collector would visit again and again
_SPACES = " "
_DELIMITERS = ("\t", ";", "|", ",", _SPACES)  # In order of preference where the evidence is equal.
_HASH = r"#(?!N/A\b|NV\b|[A-Z/0]+[!?])"  # A spreadsheet's error values start with a hash too.
# A whole line, or the end of one after a number. Excel's `sep=` hint says nothing that the rows do not.
_COMMENT = re.compile(rf'^(?:[ \t]*{_HASH}|"# |"?sep=|```).*|(?<=\d)[ \t]+{_HASH}(?!\d)[^"\t\n]*$', re.MULTILINE)


def read_delimited(path: Path, names: set[str]) -> Table:
    """A file's table. `names` are likely titles, which tell the header from other text above it."""
    file, text = str(path), read_text(path, MAX_BYTES).rstrip("\x1a")
    if text.count("\0") > text.count("\n"):
        raise InputError("this is neither a text file nor a workbook", Location(file), "Save the table as CSV.")
    written = text.replace("\0", " ").split("\n")
    lines = [_uncommented(line) for line in written] if re.search("#|sep=|```", text) else written
    delimiter, top = _layout(written, lines, names, file)
    _refuse_hashed_rows(written, lines, delimiter, top, file)
    check_size(text.count(delimiter) * (delimiter != _SPACES), Location(file))
    (header_line, header), *body = _rows(lines, delimiter, top, file)
    if body and _has_row_names(header, [row for _, row in body], lines[body[0][0] - 1], delimiter):
        header = ("", *header)
    width = len(header)
    check_size(width * len(body), Location(file))
    rows = (row if len(row) == width else _fitted(row, width, delimiter, Location(file, line)) for line, row in body)
    cells = list(map(str.strip, chain.from_iterable(rows)))
    columns = [cells[at::width] for at in range(width)]
    numbers = np.array([line for line, _ in body], np.int32)
    return Table(path.stem, file, [" ".join(name.split()) for name in header], columns, numbers, header_line, delimiter)


def _uncommented(line: str) -> str:
    """After a word, as in `day 2 # odd,0.5`, a hash is part of the text."""
    found = _COMMENT.search(line)
    if not found or (found.start() and not all(map(is_value, re.split(r"[,;|\t]", line[: found.start()])[-1].split()))):
        return line
    return line[: found.start()]


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    if delimiter == _SPACES:
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(_reader([line[: csv.field_size_limit()]], delimiter), [])]


def _layout(written: list[str], lines: list[str], names: set[str], file: str) -> tuple[str, int]:
    """The delimiter and the header's index. A header that is a comment, as NumPy writes it, is put back in `lines`."""
    sample = dict(islice(((index, line) for index, line in enumerate(lines) if line.strip()), SAMPLE_ROWS))
    if not sample:
        raise InputError("the file is empty, or has only comments", Location(file), "It needs a header and rows.")
    first = min(sample)
    above = [(index, written[index].lstrip("# \t")) for index in range(first) if "#" in written[index]][-1:]
    candidates = []
    for delimiter in _DELIMITERS:
        own = sample if not any(map(is_value, _cells(sample[first], delimiter))) else dict(above) | sample
        rows = [_cells(line, delimiter) for line in own.values()]
        if header := find_header(rows, names):
            # Spaces also split titles and notes, so they win only by fitting more rows.
            values = 0 if delimiter == _SPACES else 1 + sum(is_value(cell) for row in rows for cell in row)
            merit = header.fitting > 0, header.names > 0, header.fitting, values
            candidates.append((merit, delimiter, list(own.items())[header.row]))
    if not candidates:
        raise no_header(Location(file, first + 1))
    _, delimiter, (top, text) = max(candidates, key=lambda candidate: candidate[0])
    lines[top] = text
    return delimiter, top


def _refuse_hashed_rows(written: list[str], lines: list[str], delimiter: str, top: int, file: str) -> None:
    """Where rows start with a label, `#2,0,1.5` may be a row as well as a comment."""
    below = range(top + 1, len(lines))
    first = next((_cells(lines[index], delimiter) for index in below if lines[index].strip()), [""])
    for index in below if lines is not written and not is_value(first[0]) else ():
        if re.match(r"#\d", written[index]) and len(row := _cells(written[index], delimiter)) == len(first):
            mend = f'Write the label in quotes, as "{row[0]}", or put a space after the # of a comment.'
            raise InputError("this line may be a comment or a row", Location(file, index + 1), mend)


def _rows(lines: list[str], delimiter: str, top: int, file: str) -> Iterator[tuple[int, _Cells]]:
    """The rows that are not blank, from the header on, each with the line on which it starts."""
    reader = _reader((line + "\n" for line in islice(lines, top, None)), delimiter, strict=True)
    line, mend = top + 1, 'Close the quote, or remove it. Inside quotes, write a quote as "".'
    try:
        for row in reader:
            end = top + reader.line_num
            for further in lines[line:end]:  # These may really be rows, as between two ditto marks.
                if len(cells := further.split('"')[0].split(delimiter)) >= len(row) and any(map(is_value, cells)):
                    raise InputError("a quote on this line takes in the rows below it", Location(file, line), mend)
            if "".join(row).strip():
                yield line, tuple(row)
            line = end + 1
    except csv.Error as error:
        raise InputError(f"cannot split this row into cells: {error}", Location(file, line), mend) from error


def _has_row_names(header: _Cells, rows: list[_Cells], first_line: str, delimiter: str) -> bool:
    """Whether each row starts with a name of its own that the header lacks, as R's `write.table` writes it."""
    if any(len(row) != len(header) + 1 for row in rows) or not any(row[-1].strip() for row in rows):
        return False
    names = [row[0] for row in rows]
    # Bare row numbers could be times, unless the next column starts as times or labels do.
    numbered = names == [str(at + 1) for at in range(len(rows))] and (rows[0][1] in "01" or not rows[0][1][0].isdigit())
    named = first_line.startswith('"') or not is_value(names[0]) or (numbered and delimiter != ",")
    return named and len(set(names)) == len(names)


def _fitted(row: _Cells, width: int, delimiter: str, where: Location) -> _Cells:
    """A row with blank cells added or removed at its end, if that is all that is wrong with it."""
    cause = f"this row has {len(row)} cells, but the header has {width}"
    if delimiter == _SPACES and len(row) > 1:
        mend = "Name every column. Where spaces separate cells, write NA for a gap and quote text with spaces."
        raise InputError(cause, where, mend)
    if "".join(row[width:]).strip():
        raise InputError(cause, where, f"Name every column, and put quotes around a cell that holds {delimiter!r}.")
    return row[:width] + ("",) * (width - len(row))
