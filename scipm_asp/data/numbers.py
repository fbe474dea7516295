"""Cells to numbers, with either decimal mark, and never by guessing."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.errors import InputError, Location

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#nv", "<na>", "nan", "-nan", "nat", "null", "none", "missing"}
    | {".", "-", "--", "–", "—"}
)

_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")
_PLAIN = re.compile(r"[-+−]?(?:\d+(?:([.,])\d*)?|([.,])\d+)(?:[eE][-+−]?\d+)?")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d*)?")
_TO_PYTHON = str.maketrans(",−", ".-")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells show beyond doubt."""
    return {mark for cell in cells if (mark := _decimal_mark(cell))}


def parse_numbers(
    cells: Sequence[str], column: str, where: Callable[[int], Location], usual_mark: Callable[[], str | None]
) -> Floats:
    """A column's numbers, with NaN for gaps. `usual_mark` gives the decimal mark of the rest of the file."""
    text = "\n".join(cells)
    separator = _thousands_separator(cells, text, column, where, usual_mark)
    if not separator and "_" not in text:  # Python reads 1_0 as 10.
        try:
            plain = text.replace(",", ".").split("\n") if "," in text else cells
            numbers = np.array([float(cell or "nan") for cell in plain])
            if len(numbers) == len(cells) and not np.isinf(numbers).any():
                return numbers
        except ValueError:
            pass
    numbers = np.empty(len(cells))
    for row, cell in enumerate(cells):
        number = _number(cell, separator)
        if number is None or math.isinf(number):
            raise not_a_number(cell, column, where(row))
        numbers[row] = number
    return numbers


def not_a_number(cell: str, column: str, where: Location) -> InputError:
    mend = "Write a plain number, or leave the cell empty if it is missing."
    if cell.startswith(("<", ">", "≤", "≥")):
        mend = "Only a measurement can be a detection limit, written like <0.5."
    return InputError(f"'{cell[:60]}' in column '{column}' is not a finite number", where, mend)


def _number(cell: str, separator: str | None) -> float | None:
    if _PLAIN.fullmatch(cell) and not (separator and separator in cell and _AMBIGUOUS.fullmatch(cell)):
        return float(cell.translate(_TO_PYTHON))
    if grouped := _GROUPED.fullmatch(cell):
        return float(cell.replace(grouped[1], "").translate(_TO_PYTHON))
    return math.nan if cell.casefold() in MISSING else None


def _decimal_mark(cell: str) -> str | None:
    if _AMBIGUOUS.fullmatch(cell):
        return None
    if plain := _PLAIN.fullmatch(cell):
        return plain[1] or plain[2]
    if grouped := _GROUPED.fullmatch(cell):
        return grouped[2] or {",": ".", ".": ","}.get(grouped[1])
    return None


def _thousands_separator(
    cells: Sequence[str], text: str, column: str, where: Callable[[int], Location], usual_mark: Callable[[], str | None]
) -> str | None:
    """The mark that groups thousands in cells such as 1,234, or None if it is a decimal mark there."""
    marks = [mark for mark in ".," if mark in text]
    if len(marks) == 1 and next(filter(None, map(_decimal_mark, cells)), None) in marks:
        return None
    doubtful = {found[1]: found[0] for found in map(_AMBIGUOUS.fullmatch, reversed(cells)) if found} if marks else {}
    if not doubtful:
        return None
    shown = decimal_marks(cells)
    grouping = {found[1] for cell in cells if not _PLAIN.fullmatch(cell) and (found := _GROUPED.fullmatch(cell))}
    separator = None
    for mark, cell in doubtful.items():
        if mark in grouping and mark not in shown:
            separator = mark
        elif mark in grouping or not (shown == {mark} if shown else usual_mark() == mark and not _like_counts(cells)):
            whole, decimal = cell.replace(mark, ""), cell + "0"
            raise InputError(
                f"'{cell}' in column '{column}' is ambiguous: its '{mark}' may mark decimals or thousands",
                where(cells.index(cell)),
                f"Write {whole} or {decimal}, and save numbers with one decimal mark and no thousands separators.",
            )
    return separator


def _like_counts(cells: Sequence[str]) -> bool:
    """Whether `2,500` stands beside `7`: a program that pads decimals with zeros would have written `7,000`."""
    padded = any("," in cell and cell.endswith("0") for cell in cells)
    return padded and any(cell.isdigit() and cell != "0" for cell in cells)
