"""Cells to dates, and dates to days."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.numbers import MISSING
from scipm_asp.data.types import Floats
from scipm_asp.errors import InputError, Location

Dates = NDArray[np.datetime64]

_DATE = re.compile(r"\d+[-/.] ?\d+[-/.] ?\d|\d{4}-\d\d$|\d+:\d\d|\d+\.?[- /][A-Za-z]{3}|[A-Za-z]{3,9}\.? \d+,? \d{4}")
_COMPACT = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")
_CLOCK = re.compile(r"[T ](\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([AaPp][Mm])? ?(Z|UTC|[-+]\d\d(?::?\d\d)?)?$")
_FORMATS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %m")
_MEND = "Write dates as 2024-01-31 or 2024-01-31 14:30, or write times as plain numbers."
_ZERO, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def are_dates(cells: Sequence[str]) -> bool:
    first = next((cell for cell in cells if cell.casefold() not in MISSING), "")
    return bool(_DATE.match(first) or first and all(_COMPACT.fullmatch(cell) for cell in cells if cell))


def parse_dates(cells: Sequence[str], where: Callable[[int], Location]) -> Dates:
    """A column's dates, with NaT for gaps. Those with a time zone become UTC."""

    def refuse(cell: str, cause: str) -> InputError:
        return InputError(f"the time '{cell[:60]}' {cause}", where(cells.index(cell)), _MEND)

    distinct = [cell for cell in dict.fromkeys(cells) if cell.casefold() not in MISSING]
    try:
        moments = list(map(datetime.fromisoformat, distinct))
    except ValueError:
        moments = _local_forms(distinct, refuse)
    zoned = moments[0].tzinfo is not None
    zero = _ZERO if zoned else _ZERO.replace(tzinfo=None)
    ticks = {}
    for cell, moment in zip(distinct, moments, strict=True):
        if (moment.tzinfo is not None) != zoned:
            raise refuse(cell, "cannot be compared with the first, as only one of them has a time zone")
        ticks[cell] = (moment - zero) // _MICROSECOND
    not_a_time = np.iinfo(np.int64).min
    return np.array([ticks.get(cell, not_a_time) for cell in cells], np.int64).view("datetime64[us]")


def epoch_of(moment: np.datetime64) -> str:
    return str(np.datetime_as_string(moment, unit="us")).removesuffix(".000000").removesuffix("T00:00:00")


def days_since(epoch: str, dates: Dates) -> Floats:
    return (dates - np.datetime64(epoch, "us")) / np.timedelta64(1, "D")


def _local_forms(cells: list[str], refuse: Callable[[str, str], InputError]) -> list[datetime]:
    """Dates in the one order of day, month and year that fits the whole column."""
    days = {_CLOCK.sub("", cell): cell for cell in cells}
    readings: dict[str, dict[str, date]] = {form: {} for form in _FORMATS}
    for day, cell in days.items():
        words = " ".join(re.split(r"[-/., ]+", day.strip(", ")))
        for form in list(readings):
            try:
                readings[form][day] = datetime.strptime(words, form).date()
            except ValueError:
                del readings[form]
        if not readings:
            raise refuse(cell, "is not a date with a four-digit year, in the same form as the others")
    reading, *others = readings.values()
    for day, cell in days.items():
        if other := next((other[day] for other in others if other[day] != reading[day]), None):
            raise refuse(cell, f"is ambiguous: it may be {reading[day]} or {other}")
    moments = []
    for cell in cells:
        try:
            moments.append(datetime.fromisoformat(f"{reading[_CLOCK.sub('', cell)]}T{_iso_clock(cell)}"))
        except ValueError:
            raise refuse(cell, "has no valid time of day") from None
    return moments


def _iso_clock(cell: str) -> str:
    if not (found := _CLOCK.search(cell)):
        return "00:00"
    hour, rest, half, zone = found.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    return f"{hours:02}{rest}{zone.replace('UTC', 'Z')}"
