"""Cells to numbers, with either decimal mark. What can be read in two ways is refused."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.errors import InputError

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#nv", "<na>", "nan", "-nan", "nat", "null", "none", "missing"}
    | {".", "-", "--", "–", "—"}
)
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(MISSING, math.nan)
_USUAL_GAPS = dict.fromkeys([*MISSING, *map(str.upper, MISSING)], "nan")
_NUMBER = (
    r"[-+]?(?=\{mark}?\d)(?:[1-9]\d{{0,2}}([{other}'’\s])\d{{3}}(?:\1\d{{3}})*|\d*)(?:\{mark}\d*)?(?:[eE][-+]?\d+)?"
)
_GRAMMARS = {mark: re.compile(_NUMBER.format(mark=mark, other=other)) for mark, other in (".,", ",.")}
_TO_ASCII = str.maketrans("−–－．，", "---.,")  # typeset and full-width signs
_NAMES = {".": "point", ",": "comma"}

Refusal = Callable[[int, str, str], InputError]  # from a row, what is wrong with its cell, and a mend


def _readings(cell: str) -> dict[str, float]:
    """What a cell is under each decimal mark with which it is a number."""
    cell = cell.translate(_TO_ASCII)
    return {
        mark: float(cell.replace(found[1] or "_", "").replace(",", "."))
        for mark, grammar in _GRAMMARS.items()
        if (found := grammar.fullmatch(cell))
    }


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells show beyond doubt."""
    return {mark for readings in map(_readings, set(cells)) if len(readings) == 1 for mark in readings}


def parse_numbers(cells: Sequence[str], refuse: Refusal, usual_mark: Callable[[], str | None]) -> Floats:
    """A column's numbers, with NaN for gaps. `usual_mark` decides only if the column shows no decimal mark itself."""
    text = "".join(cells)
    if "," not in text and "_" not in text and ("." not in text or usual_mark() == "." or _shows_point(cells)):
        try:  # Nearly all columns end here. Python would read 1_0 as 10.
            numbers = np.fromiter(map(float, map(_USUAL_GAPS.get, cells, cells)), float, len(cells))
            if not np.isinf(numbers).any():
                return numbers + 0.0
        except ValueError:
            pass
    readings = {cell: _readings(cell) for cell in dict.fromkeys(cells)}
    certain = [(cell, mark) for cell, own in readings.items() if len(own) == 1 for mark in own]
    decimal = {mark for cell, mark in certain if mark in cell}
    grouping = {other for cell, mark in certain for other in _NAMES if other != mark and other in cell}
    if not certain and any(len(set(own.values())) > 1 for own in readings.values()) and not _like_counts(readings):
        decimal = {usual_mark() or ""}
    values = {}
    for cell, own in readings.items():
        if len(set(own.values())) > 1:
            mark, other = ".," if "." in cell else ",."
            if (mark in grouping and mark in decimal) or (mark not in grouping and decimal != {mark}):
                mend = f"Write {cell.replace(mark, '')} or {cell}0, and save numbers with no thousands separators."
                cause = f"is ambiguous: its {_NAMES[mark]} may mark decimals or thousands"
                raise refuse(cells.index(cell), cause, mend)
            values[cell] = own[other if mark in grouping else mark]
        else:
            values[cell] = next(iter(own.values()), _WORDS.get(cell.casefold(), math.inf))
        if math.isinf(values[cell]):
            raise refuse(cells.index(cell), "is not a finite number", _mend(cell))
    return np.array([values[cell] for cell in cells]) + 0.0


def _shows_point(cells: Sequence[str]) -> bool:
    return any("." in cell and list(_readings(cell)) == ["."] for cell in cells)


def _like_counts(cells: Iterable[str]) -> bool:
    """Whether `2,500` stands beside `7`: a program that pads decimals with zeros would have written `7,000`."""
    padded = any("," in cell and cell.endswith("0") for cell in cells)
    return padded and any(cell.isdigit() and cell != "0" for cell in cells)


def _mend(cell: str) -> str:
    if re.match(r"(?i)[<>≤≥]|(b?lo[dq]|b[dlq]{2}|[lu]loq|n\.?d\.?)$", cell):
        return "Only a measurement can be beyond a detection limit. Write it with that limit, like <0.5."
    if re.search(r"±|\+/?-", cell):
        return "Put the error in a column of its own, and give the variable 'noise: {sd: COLUMN}'."
    return "Write a plain number, or leave the cell empty if it is missing."
