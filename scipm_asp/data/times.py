"""A column of times: numbers, durations or dates. `dateutil` reads the dates that are not ISO 8601."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.names import bare, time_unit, unit, with_unit
from scipm_asp.data.numbers import MISSING
from scipm_asp.data.table import Table
from scipm_asp.data.types import Floats
from scipm_asp.errors import InputError

Dates = NDArray[np.datetime64]
_Refusal = Callable[..., InputError]  # from a cell, what is wrong with it, and any mend

_DURATION = re.compile(r"(?:(-?\d{1,9}) days?,? )?([-+]?)(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")
_DATE = re.compile(r"\d+[-/.] ?\d+[-/.] ?\d|\d{4}([-/]|-?W)\d|\d\d?/\d{4}|.*\d:\d\d|.*[A-Za-z]{3}.*\d\d")
_COMPACT = re.compile(r"((?:19|20)\d\d)([01]\d)(?:([0-3]\d)(\d{4}|\d{6})?)?")
_YEAR_AND_WEEK = re.compile(r"((?:19|20)\d\d)([-/]?)(0[1-9]|[1-4]\d|5[0-3])")
_AT_REST = ("inf", "+inf", "infinity", "∞")
_SECONDS = {"d": 86400, "h": 3600, "min": 60}
_TWO_PARTS = {"h": "h", "h:mm": "h", "hh:mm": "h", "min": "min", "m:ss": "min", "mm:ss": "min"}
_NO_MOMENT = MISSING.union(_AT_REST)
_DATE_MEND = "Write dates as 2024-01-31 or 2024-01-31 14:30, or write times as plain numbers."


class Times(NamedTuple):
    """A column's times, with NaN or NaT for gaps. `title` has their unit, and `clock` says that they were h:mm:ss."""

    values: Floats | Dates
    title: str
    clock: bool = False


def read_times(table: Table, column: int) -> Times:
    title, cells = table.header[column], table.columns[column]
    first = next((cell for cell in cells if cell.casefold() not in _NO_MOMENT), "")

    def refuse(cell: str, fault: str, mend: str = _DATE_MEND) -> InputError:
        return table.refusal(column, cells.index(cell), fault, mend)

    if first and bare(title) in cells:
        raise refuse(bare(title), "is the header again", "Keep one table in a file or sheet, with one header.")
    if _YEAR_AND_WEEK.fullmatch(first) and _like_weeks(title, _distinct(cells)):
        raise refuse(first, "may be a year and a week", "Write ISO weeks as 2024-W05, or dates, or 1, 2, 3 and so on.")
    if _DURATION.fullmatch(first):
        return _durations(table, column, _distinct(cells))
    if (suffix := re.fullmatch(r"[-\d.,]+ ?([A-Za-z]+)", first)) and time_unit(suffix[1]):
        cells, title = [cell.removesuffix(suffix[1]).strip() for cell in cells], with_unit(title, suffix[1])
    elif _DATE.match(first) or (_COMPACT.fullmatch(first) and all(map(_COMPACT.fullmatch, _distinct(cells)))):
        distinct = _distinct(cells)
        ticks = dict(zip(distinct, _ticks(distinct, refuse), strict=True))
        for cell in {cell for cell in cells if cell.casefold() in _AT_REST}:
            raise refuse(cell, "is not a date")
        not_a_time = np.iinfo(np.int64).min
        return Times(np.array([ticks.get(cell, not_a_time) for cell in cells], np.int64).view("datetime64[us]"), title)
    at_rest = [cell.casefold() in _AT_REST for cell in cells]
    finite = ["" if rest else cell for cell, rest in zip(cells, at_rest, strict=True)]
    return Times(np.where(at_rest, np.inf, table.parse(column, finite)), title)


def _distinct(cells: list[str]) -> list[str]:
    return [cell for cell in dict.fromkeys(cells) if cell.casefold() not in _NO_MOMENT]


def _like_weeks(title: str, cells: list[str]) -> bool:
    """Whether weeks would be misread: as months, or as numbers that jump from 202352 to 202401."""
    found = [own for own in map(_YEAR_AND_WEEK.fullmatch, cells) if own]
    if len(found) < len(cells):
        return False
    if found[0][2] or all(int(own[3]) <= 12 for own in found):
        return bool(re.search("week|wk", title.casefold()))
    return len({own[1] for own in found}) > 1


def _durations(table: Table, column: int, distinct: list[str]) -> Times:
    """Hours, or days if the cells count days as pandas writes them. Only the title can tell h:mm from m:ss."""
    title, cells = table.header[column], table.columns[column]
    two_parts = _TWO_PARTS.get(time_unit(unit(title)) or unit(title).casefold())
    seconds, units = dict.fromkeys(_AT_REST, np.inf), set()
    for cell in distinct:
        if not (found := _DURATION.fullmatch(cell)):
            raise table.refusal(column, cells.index(cell), "is not h:mm:ss, as the first time is", "Use one form.")
        days, sign, first, second, third = found.groups("")
        if not (leading := "h" if third else two_parts):
            mend = f"Write plain numbers, or name the column '{with_unit(title, 'h')}' or '{with_unit(title, 'min')}'."
            raise table.refusal(column, cells.index(cell), "is ambiguous: it may be h:mm or m:ss", mend)
        size = (60 * int(first) + int(second)) * _SECONDS[leading] / 60 + float(third.replace(",", ".") or 0)
        seconds[cell.casefold()] = _SECONDS["d"] * int(days or 0) + (-size if sign == "-" else size)
        units.add("d" if days else leading)
    largest = max(units, key=_SECONDS.__getitem__)
    values = np.array([seconds.get(cell.casefold(), np.nan) for cell in cells]) / _SECONDS[largest] + 0.0
    return Times(values, with_unit(title, largest), largest == "h")


def _ticks(cells: list[str], refuse: _Refusal) -> list[int]:
    """Microseconds since 1970. Dates with a time zone become UTC."""
    seasons = [re.fullmatch(r"(\d{4})[-/](?:\d\d)?(\d\d)", cell) for cell in cells]
    if all(found and (int(found[1]) + 1) % 100 == int(found[2]) for found in seasons):
        raise refuse(cells[0], "may be a month or a season", "Write a season as its first year, or a month with a day.")
    try:
        moments = [datetime.fromisoformat(_iso(cell)) for cell in cells]
    except ValueError:
        moments = _local_dates(cells, refuse)
    for cell, moment in zip(cells, moments, strict=True):
        if (moment.tzinfo is None) != (moments[0].tzinfo is None):
            raise refuse(cell, "cannot be compared with the first time, as only one of them has a time zone")
    zero, tick = datetime(1970, 1, 1, tzinfo=moments[0].tzinfo and UTC), timedelta(microseconds=1)
    return [(moment - zero) // tick for moment in moments]


def _iso(cell: str) -> str:
    found = _COMPACT.fullmatch(cell)
    return f"{found[1]}-{found[2]}-{found[3] or '01'}T{found[4] or '00'}" if found else cell


def _local_dates(cells: list[str], refuse: _Refusal) -> list[datetime]:
    """Dates in the one order of day and month that the whole column shows."""
    from dateutil.parser import parse

    @cache
    def read(text: str, day_first: bool = False) -> datetime:
        return parse(text, default=datetime(1, 1, 1), dayfirst=day_first, tzinfos=_offset)

    parts = {cell: [*re.split(r"T?(?=\b\d\d?:\d\d|(?<=T)\d\d?:\d\d)", cell, maxsplit=1), "0:00"][:2] for cell in cells}
    leads = {day: re.match(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]", day) for day, _ in parts.values()}
    orders = {int(found[1]) > 12 for found in leads.values() if found and max(map(int, found.groups())) > 12}
    moments = []
    for cell, (day, hour) in parts.items():
        try:
            one, other = read(day), read(day, bool(leads[day]))
            # `dateutil` takes UTC+1 for an hour behind UTC, as POSIX does.
            time = read(re.sub(r"(UTC|GMT)(?=[-+])", "", hour))
            if f"{one.year:04}" not in day or time.year != 1 or one.time() != datetime.min.time():
                raise ValueError(cell)
        except (ValueError, OverflowError):
            raise refuse(cell, "is not a date with a four-digit year, and a time of day if any") from None
        if len(orders) > 1:
            raise refuse(cell, "is among dates of which some start with the day and others with the month")
        if one != other and not orders:
            raise refuse(cell, f"is ambiguous: it may be {other.date()} or {one.date()}")
        moments.append(datetime.combine(other if True in orders else one, time.timetz()))
    return moments


def _offset(name: str | None, seconds: int | None) -> int | None:
    """A zone's name, such as CST, can mean several offsets."""
    if (name and seconds is None) or abs(seconds or 0) >= 86400:
        raise ValueError(name)
    return seconds


def epoch_of(moment: np.datetime64) -> str:
    return str(np.datetime_as_string(moment, unit="us")).removesuffix(".000000").removesuffix("T00:00:00")


def days_since(epoch: str, dates: Dates) -> Floats:
    return (dates - np.datetime64(epoch, "us")) / np.timedelta64(1, "D")
