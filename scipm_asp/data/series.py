"""A table's rows, split by experiment and put in an order that does not depend on the file's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.columns import Ties
from scipm_asp.data.dates import Dates, days_since, epoch_of
from scipm_asp.data.tables import Table
from scipm_asp.data.types import Floats, Signal
from scipm_asp.errors import InputError, Location

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Series:
    """One experiment's rows by time. `values` has the tied columns by position, and `rows` their place in the table."""

    name: str
    table: Table
    ties: Ties
    rows: Rows
    time: Floats
    values: dict[int, Floats]

    def where(self, at: int = 0) -> Location:
        return self.table.cells.where(int(self.rows[at]))

    def signal(self, column: int, hold: bool) -> Signal:
        """A column as an input, from the rows that have a value."""
        title = self.table.cells.header[column]
        filled = np.flatnonzero(~np.isnan(self.values[column]))
        if not filled.size:
            raise InputError(
                f"the input '{title}' has no value in '{self.name}'", self.where(), "Give it at least one."
            )
        time, value = self.time[filled], self.values[column][filled]
        repeated = time[1:] == time[:-1]
        for at in np.flatnonzero(repeated & (value[1:] != value[:-1]))[:1]:
            raise InputError(
                f"the input '{title}' is both {value[at]:g} and {value[at + 1]:g} at time {time[at]:g}",
                self.where(filled[at + 1]),
                "Split experiments with --by. For a step, give the new value once and use 'interpolate: hold'.",
            )
        first = np.append(True, ~repeated)
        return Signal(time[first], value[first], hold)


def common_times(tables: list[Table], ties: list[Ties], epoch: str | None) -> tuple[list[Floats], str | None]:
    """Each table's times. Dates become days since `epoch`, which is the earliest of them unless given."""
    columns = [table.times(tied.time) for table, tied in zip(tables, ties, strict=True)]
    dates: list[Dates] = []
    for table, column in zip(tables, columns, strict=True):
        if np.isnan(column).all():
            raise InputError("the table has no row with a time", table.cells.where(), "Add rows under the header.")
        if column.dtype.kind != columns[0].dtype.kind:
            raise mixed_times(table)
        if column.dtype.kind == "M":
            dates.append(column.view("datetime64[us]"))
    if not dates:
        return [column.view(np.float64) for column in columns], None
    epoch = epoch or epoch_of(min(column[~np.isnat(column)].min() for column in dates))
    return [days_since(epoch, column) for column in dates], epoch


def mixed_times(table: Table) -> InputError:
    return InputError("some sources have dates as times and others numbers", table.cells.where(), "Use one in all.")


def split_table(table: Table, ties: Ties, time: Floats, prefix: str = "") -> Iterator[Series]:
    """The table's experiments, in the natural order of their labels, whose names start with `prefix`."""
    columns = [*ties.observed.values(), *ties.inputs.values(), *ties.initial.values()]
    values = {column: table.numbers(column) for column in columns}
    filled = np.zeros(len(time), bool)
    for column in values.values():
        filled |= ~np.isnan(column)
    _require(table, ties.time, filled & np.isnan(time))
    names, group = _groups(table, ties, filled, prefix)
    rows = np.flatnonzero(~np.isnan(time) & (group >= 0))
    rows = rows[np.lexsort((time[rows], group[rows]))]
    if (np.diff(time[rows]) == 0).any():  # Replicates go by their values, so that the file's order leaves no trace.
        rows = rows[np.lexsort([key[rows] for key in (*reversed(values.values()), time, group)])]
    for part in np.split(rows, np.flatnonzero(np.diff(group[rows])) + 1) if rows.size else ():
        yield Series(names[group[part[0]]], table, ties, part, time[part], {at: v[part] for at, v in values.items()})


def _groups(table: Table, ties: Ties, filled: NDArray[np.bool_], prefix: str) -> tuple[list[str], Rows]:
    """The experiments' names, and each row's place among them, which is -1 for a row without a label."""
    if ties.by is None:
        return [table.name], np.zeros(len(filled), np.intp)
    labels = table.labels(ties.by)
    distinct = sorted(set(labels) - {""}, key=_natural)
    places = {label: place for place, label in enumerate(distinct)}
    group = np.array([places.get(label, -1) for label in labels], np.intp)
    _require(table, ties.by, filled & (group < 0))
    return [f"{prefix}{table.cells.header[ties.by]} {label}" for label in distinct], group


def _natural(label: str) -> tuple[list[tuple[int, str]], str]:
    """A key that sorts `plot 2` before `plot 10`."""
    parts = re.split(r"(\d+)", label)
    return [(len(part), part) if at % 2 else (0, part) for at, part in enumerate(parts)], label


def _require(table: Table, column: int, lacking: NDArray[np.bool_]) -> None:
    for row in np.flatnonzero(lacking)[:1]:
        cause = f"this row has values but no '{table.cells.header[column]}'"
        raise InputError(cause, table.cells.where(int(row)), "Fill in the cell, or remove the row.")
