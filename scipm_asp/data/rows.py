"""A table's rows, split by experiment and sorted by time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.columns import ColumnMap
from scipm_asp.data.table import Table
from scipm_asp.data.times import Dates, days_since, epoch_of
from scipm_asp.data.types import Floats, Integers, Signal
from scipm_asp.errors import InputError, Location

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class ExperimentRows:
    """One experiment's rows by time, and within a time in the file's order. `rows` are their places in the table."""

    name: str
    table: Table
    columns: ColumnMap
    rows: Indices
    time: Floats

    def where(self, at: int = 0) -> Location:
        return self.table.where(int(self.rows[at]))

    def title(self, column: int) -> str:
        return self.table.header[column]

    def numbers(self, column: int) -> Floats:
        return self.table.numbers(column)[self.rows]

    def reserved(self, name: str) -> Floats:
        """One of NONMEM's columns, with 0 for a gap, and all 0 if the table lacks it."""
        if name not in self.columns.reserved:
            return np.zeros(len(self.rows))
        return np.nan_to_num(self.numbers(self.columns.reserved[name]))

    def measurements(self, column: int) -> Floats:
        """A column's measurements and detection limits, with NaN in the rows that are no measurements."""
        return np.where(self._flagged, np.nan, self.table.limits(column)[0][self.rows])

    def sides(self, column: int) -> Integers:
        """The side of each measurement's detection limit, from its cell as in `Table.limits`, or from `CENS`."""
        if not self.columns.reserved:
            return self.table.limits(column)[1][self.rows]
        flag, measured = self.reserved("CENS"), ~np.isnan(self.measurements(column))
        self.refuse(measured & ~np.isin(flag, (-1, 0, 1)), "CENS must be 1, 0 or -1", "1 means below the value given.")
        side = np.where(flag != 0, -flag, self.table.limits(column)[1][self.rows]).astype(np.int32)
        unstated = measured & (side == 0) & ((self.reserved("BLQ") != 0) | (self.reserved("BQL") != 0))
        self.refuse(unstated, "this sample is marked as below a limit that is not given", "Write it like <0.5.")
        return side

    @cached_property
    def _flagged(self) -> Mask:
        return (self.reserved("EVID") != 0) | (self.reserved("MDV") != 0)

    @cached_property
    def measured(self) -> Mask:
        """Which rows hold a measurement."""
        found = np.zeros(len(self.rows), bool)
        for column in self.columns.measured:
            found |= ~np.isnan(self.measurements(column))
        return found

    def refuse(self, wrong: Mask, cause: str, mend: str) -> None:
        """Raise an error at the first row that is `wrong`, if any is."""
        if wrong.any():
            raise InputError(cause, self.where(int(wrong.argmax())), mend)

    def signal(self, column: int, hold: bool, start: float) -> Signal:
        """A column as an input, from the rows that have a value."""
        title, values = self.title(column), self.numbers(column)
        filled = np.flatnonzero(~np.isnan(values))
        if not filled.size:
            raise InputError(
                f"the input '{title}' has no value in '{self.name}'", self.where(), "Give it at least one."
            )
        time, value = self.time[filled], values[filled]
        # At rest an input has its last value.
        time = np.where(np.isinf(time), max(time[np.isfinite(time)], default=start), time)
        repeated = time[1:] == time[:-1]
        for at in np.flatnonzero(repeated & (value[1:] != value[:-1]))[:1]:
            raise InputError(
                f"the input '{title}' is both {value[at]:g} and {value[at + 1]:g} at time {time[at]:g}",
                self.where(filled[at + 1]),
                "Split experiments with --by. For a step, give the new value once and use 'interpolate: hold'.",
            )
        first = np.append(True, ~repeated)
        return Signal(time[first], value[first], hold)


def common_times(
    tables: list[Table], columns: list[Floats | Dates], epoch: str | None
) -> tuple[list[Floats], str | None]:
    """Each table's times. Dates become days since `epoch`, which is the earliest of them unless given."""
    dates: list[Dates] = []
    for table, column in zip(tables, columns, strict=True):
        if np.isnan(column).all():
            raise InputError("the table has no row with a time", table.where(), "Add rows under the header.")
        if column.dtype.kind != columns[0].dtype.kind:
            raise mixed_times(table)
        if column.dtype.kind == "M":
            dates.append(column.view("datetime64[us]"))
    if not dates:
        return [column.view(np.float64) for column in columns], None
    epoch = epoch or epoch_of(min(column[~np.isnat(column)].min() for column in dates))
    return [days_since(epoch, column) for column in dates], epoch


def mixed_times(table: Table) -> InputError:
    return InputError("some sources have dates as times and others numbers", table.where(), "Use one in all.")


def split_table(
    table: Table, columns: ColumnMap, time: Floats, amounts: list[int], prefix: str = ""
) -> Iterator[ExperimentRows]:
    """The table's experiments, in the natural order of their labels, whose names start with `prefix`.

    A row must have a time and labels if it has a measurement, an input, or a value in one of the columns `amounts`.
    """
    filled = np.zeros(len(time), bool)
    for column in columns.measured:
        filled |= ~np.isnan(table.limits(column)[0])
    for column in (*columns.inputs.values(), *amounts):
        filled |= ~np.isnan(table.numbers(column))
    _require(table, columns.time, filled & np.isnan(time))
    kept, keys = ~np.isnan(time), []
    for column in columns.by:
        labels = table.labels(column)
        places = {label: place for place, label in enumerate(sorted(set(labels) - {""}, key=_natural))}
        keys.append(np.array([places.get(label, -1) for label in labels], np.intp))
        _require(table, column, filled & (keys[-1] < 0))
        kept &= keys[-1] >= 0
    rows = np.flatnonzero(kept)
    rows = rows[np.lexsort([key[rows] for key in (time, *reversed(keys))])]
    changes = np.flatnonzero(np.any([np.diff(key[rows]) for key in keys], axis=0)) + 1
    for part in np.split(rows, changes) if rows.size else ():
        label = ", ".join(f"{table.header[at]} {table.labels(at)[part[0]]}" for at in columns.by)
        yield ExperimentRows(prefix + label if label else table.name, table, columns, part, time[part])


def _natural(label: str) -> tuple[list[tuple[int, str]], str]:
    """A key that sorts `plot 2` before `plot 10`."""
    parts = re.split(r"(\d+)", label)
    return [(len(part), part) if at % 2 else (0, part) for at, part in enumerate(parts)], label


def _require(table: Table, column: int, lacking: Mask) -> None:
    for row in np.flatnonzero(lacking)[:1]:
        cause = f"this row has values but no '{table.header[column]}'"
        raise InputError(cause, table.where(int(row)), "Fill in the cell, or remove the row.")
