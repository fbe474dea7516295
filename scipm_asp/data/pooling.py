"""Refuses to pool, as replicates of one series, what the table tells apart."""

import re
from collections import defaultdict
from itertools import groupby

import numpy as np

from scipm_asp.data.columns import ColumnMap, ExpectedColumns
from scipm_asp.data.names import fold, listing, stem, time_unit
from scipm_asp.data.rows import ExperimentRows, Mask
from scipm_asp.data.table import Table
from scipm_asp.errors import InputError

_REPLICATE = re.compile(
    r"(\w+[ _.])?(r|reps?|repl|replicates?|replication|repeats?|repetition)([ _.]?(id|no|nr|number))?"
)
_KINDS = ("dvid", "cmt", "ytype", "analyte")  # say what a row measures, whatever its time
_SUBJECTS = ("id", "subject")  # whose doses must not be added up
_MOST = 0.8  # of the shared times show the same set of labels, in a designed experiment with a few lost samples
_SERIES = 3  # the fewest rows that make a label's block a series of its own
# For each word in a title: the length of a year, and how far from its end two samples on either side may be.
_YEAR = {"week|wk": (52, 4), "month": (12, 2), "day|doy|julian": (365, 35)}
_ALIKE = 3.0  # replicates differ in their mean size by less than this factor


def check_labels(rows: ExperimentRows, expected: ExpectedColumns) -> None:
    """Refuse an experiment in which a column that is not used divides one variable's measurements into series."""
    table, used = rows.table, rows.columns.used - {rows.columns.reserved.get("CMT")}
    unused = [at for at, title in enumerate(table.header) if title and at not in used]
    _check_doses(rows, expected, unused)
    events = np.cumsum(rows.reserved("EVID") != 0)  # A dose between two samples of one time keeps them apart.
    for column in rows.columns.measured if unused else ():
        measured = ~np.isnan(rows.measurements(column))
        own = rows.rows[measured].tolist()
        moments = list(zip(rows.time[measured].tolist(), events[measured].tolist(), strict=True))
        shared, found = len(set(moments)) < len(moments), {}
        in_file = np.argsort(own)
        restarts = np.diff(rows.time[measured][in_file].clip(max=np.finfo(float).max)) < 0
        for at in unused:
            title = stem(table.header[at])
            certain = title in _KINDS or (title in _SUBJECTS and bool(expected.doses))
            if certain or ((shared or restarts.any()) and not _REPLICATE.fullmatch(title)):
                labels = list(map(table.labels(at).__getitem__, own))
                if len(set(labels)) > 1 and (
                    certain
                    or (shared and _divides(labels, moments))
                    or _in_blocks([labels[row] for row in in_file], restarts)
                ):
                    found[at] = list(dict.fromkeys(labels))
        if found:
            at = max(found, key=lambda at: len(found[at]))
            row = next(row for row in own if table.labels(at)[row] != found[at][0])
            cause = f"the measurements in '{table.header[column]}' differ in '{table.header[at]}' "
            cause += f"({listing(found[at], 4)}), but would be fitted as one series"
            raise InputError(
                cause, table.where(row), _mend(table.header[at], table.header[column], found[at], expected)
            )


def _check_doses(rows: ExperimentRows, expected: ExpectedColumns, unused: list[int]) -> None:
    """Doses of one time add up, which is wrong if each went to another animal."""
    table, named, reserved = rows.table, rows.columns.named, rows.columns.reserved
    for dose in (state.dose for state in expected.states.values() if state.dose and unused):
        found = named.get(dose.rate or ""), *map(reserved.get, ("CMT", "RATE", "DUR", "TINF"))
        routes = [table.labels(column) for column in found if column is not None]
        earlier: dict[tuple[float | str, ...], int] = {}
        for at in np.flatnonzero(np.nan_to_num(rows.numbers(named[dose.column]))):
            row = int(rows.rows[at])
            first = earlier.setdefault((rows.time[at], *(route[row] for route in routes)), row)
            for title in (table.header[own] for own in unused if table.labels(own)[row] != table.labels(own)[first]):
                cause = f"two doses at time {rows.time[at]:g} differ in '{title}', but would be added up"
                mend = (
                    f"Add --by {_quoted(title)} if they went to different subjects, or else write their sum in one row."
                )
                raise InputError(cause, table.where(row), mend)


def _in_blocks(labels: list[str], restarts: Mask) -> bool:
    """Whether the file has one series after another, each with its label, though no two share a time.

    `restarts` marks the rows after which the time goes back.
    """
    sizes = [len(list(block)) for _, block in groupby(labels)]
    ends = (np.cumsum(sizes)[:-1] - 1).tolist()
    return len(sizes) == len(set(labels)) <= len(labels) / _SERIES and ends == np.flatnonzero(restarts).tolist()


def _divides(labels: list[str], times: list[tuple[float, int]]) -> bool:
    """Whether labels tell rows of one time apart as a design does, and not by chance as notes and counts do."""
    every = len(set(labels))
    if every > len(labels) / 2:  # such as another measurement, or a sample's number
        return False
    by_time = defaultdict(list)
    for time, label in zip(times, labels, strict=True):
        by_time[time].append(label)
    shared = [own for own in by_time.values() if len(own) > 1]
    separate = all(len(set(own)) == len(own) for own in shared) and "" not in labels
    return separate or sum(len(set(own)) == every for own in shared) >= max(2, _MOST * len(shared))


def _mend(title: str, values: str, labels: list[str], expected: ExpectedColumns) -> str:
    by, names = f"--by {_quoted(title)}", f"--names {_quoted(title)} --values {_quoted(values)}"
    if stem(title) in _KINDS or any(map(expected.may_read, labels)):
        return f"Add {names}, so that each label names a variable. If they are experiments, add {by}."
    pooled = "If they are replicates, name the column 'replicate'."
    return (
        f"Add {by} if they are separate experiments. {pooled}"
        + f" If they are different variables, add {names}." * (not expected.long)
    )


def _quoted(title: str) -> str:
    return title if re.fullmatch(r"[\w.]+", title) else f'"{title}"'


def long_table_mend(table: Table, expected: ExpectedColumns) -> str | None:
    """The options to suggest, if a column's cells are names that the library expects in the header."""
    for at, title in enumerate(table.header):
        if title and not expected.long and any(map(expected.may_read, set(table.columns[at][:1000]))):
            return f"Column '{title}' holds such names. For a long table, add --names {_quoted(title)} --values COLUMN."
    return None


def check_replicates(table: Table, columns: ColumnMap) -> None:
    """A column with no name of its own counts as a replicate of its neighbour only if it looks like one."""
    for first, *others in columns.observed.values():
        for at in others:
            if table.header[at] not in ("", table.header[first]):
                continue
            pair = np.array([table.limits(first)[0], table.limits(at)[0]])
            pair = pair[:, ~np.isnan(pair).any(axis=0)]
            low, high = np.sort((np.abs(pair) / max(1, pair.size)).sum(axis=1))
            if not pair.size or low < high / _ALIKE or (high > 0 and (pair[0] == pair[1]).all()):
                title = table.header[first]
                cause = f"column {at + 1} has no name of its own in the header, and is unlike a replicate of '{title}'"
                raise InputError(
                    cause, table.where(), f"Name it. Name replicates like {stem(title)}_1, {stem(title)}_2."
                )


def check_clock(rows: ExperimentRows) -> None:
    """Refuse times of day that span several days, which would be sorted into the wrong order."""
    table, order = rows.table, np.argsort(rows.rows)
    time, mend = rows.time[order], "Add a column 'date', or write the time since the start, such as 25:30:00."
    if time.max() >= 24:
        return
    for at in (at for at, title in enumerate(table.header) if time_unit(stem(title)) == "d"):
        days = np.array(list(map(table.labels(at).__getitem__, rows.rows)))
        cause = f"the times look like times of day, but '{table.header[at]}' changes too"
        rows.refuse(days != days[0], cause, f"{mend} Or use --time {_quoted(table.header[at])}.")
    back = np.flatnonzero(time[1:] < time[:-1])
    # Rows in no order also go back, but more often. A series that is repeated goes back to where it began.
    if 0 < len(back) <= len(time) / 3 and time[back + 1].min() < time[0]:
        raise InputError("the clock goes back here, as it does at midnight", rows.where(order[back[0] + 1]), mend)


def check_calendar(rows: ExperimentRows, title: str) -> None:
    """Refuse weeks, months or days that begin again at New Year, which would be sorted before the others."""
    order = np.argsort(rows.rows)
    time = rows.time[order]
    back = np.flatnonzero(time[1:] < time[:-1])
    for word, (last, slack) in _YEAR.items() if back.size else ():
        at_new_year = (np.abs(time[back] - last) <= slack) & (time[back + 1] <= 1 + slack)
        if re.search(word, fold(title)) and at_new_year.all() and time[back + 1].min() < time[0]:
            mend = f"Count on past the end of the year, as in {last}, {last + 1}, {last + 2}, or write dates."
            raise InputError(f"'{title}' begins again here, as at New Year", rows.where(order[back[0] + 1]), mend)
