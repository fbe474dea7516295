"""Which row of a file or sheet is the header."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from scipm_asp.data.names import stem
from scipm_asp.errors import InputError, Location

SAMPLE_ROWS = 200

_VALUE = re.compile(r"[<>≤≥]?[-+−]?[.,]?\d(?:[\d.,:/T+ -]*\d)?\.?(?:[eE][-+]?\d+)?")


class Header(NamedTuple):
    """A header's place among the rows, how many expected names it has, and how many rows of values fit under it."""

    row: int
    names: int
    fitting: int


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like a name."""
    return _VALUE.fullmatch(cell.strip()) is not None


def find_header(rows: Sequence[Sequence[str]], names: set[str]) -> Header | None:
    """Of the rows above the numbers, the first that has most of the expected `names`, or else most cells."""
    scores: dict[int, tuple[int, bool, int]] = {}
    for at, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        expected, values = sum(stem(cell) in names for cell in filled), sum(map(is_value, filled))
        mostly_values = values >= 2 and 2 * values >= len(filled)
        if mostly_values and scores and (is_value(filled[0]) or any(score[0] for score in scores.values())):
            break
        if len(filled) >= 2 and (expected or not values):
            scores[at] = (expected, not values, len(filled) if at + 1 < len(rows) else 0)
    if not scores:
        return None
    best = max(scores, key=scores.__getitem__)
    fitting = sum(0 <= len(row) - len(rows[best]) <= 1 and any(map(is_value, row)) for row in rows[best + 1 :])
    return Header(best, scores[best][0], fitting)


def no_header(where: Location) -> InputError:
    mend = "Start with a row that names two or more columns, such as: time,prey,predator"
    return InputError("found no header above the rows", where, mend)
