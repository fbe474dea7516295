"""An experiment's measurements, in an order that does not depend on the file's, and the values that they may have."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scipm_asp.data.columns import ExpectedColumns
from scipm_asp.data.doses import DoseRows
from scipm_asp.data.initial import at_start
from scipm_asp.data.names import stem
from scipm_asp.data.rows import ExperimentRows, Indices, Mask
from scipm_asp.data.types import Experiment, Floats, Integers
from scipm_asp.errors import InputError, Location
from scipm_asp.expressions.tree import Expr
from scipm_asp.library.types import Variable

_COUNTS = ("poisson", "negative-binomial")
_REGULAR, _LONGER = 0.75, 1.5  # intervals are regular if this share of them is under this multiple of the shortest
_POSITIVE = ("lognormal", "log-laplace")


class _Cells(NamedTuple):
    """One variable's measurements, each with its row in the experiment and its side of a detection limit."""

    row: Indices
    value: Floats
    side: Integers


def with_measurements(
    experiment: Experiment,
    rows: ExperimentRows,
    dosing: DoseRows,
    expected: ExpectedColumns,
    variables: Collection[str],
) -> Experiment:
    """The experiment with its times, and a column for each of the `variables`.

    Each time gets as many rows as a variable has replicates there, in order of their values. So a wide table, a long
    one and one with replicates side by side give the same arrays.
    """
    cells = {name: _cells(rows, name, expected.variables[name], dosing, experiment.start) for name in variables}
    kept, turn = rows.time >= experiment.start, dosing.turn * rows.measured
    keys = rows.time.astype(complex)  # Complex numbers sort as pairs, and far faster than rows do.
    keys.imag = turn
    moments, moment_of_kept = np.unique(keys[kept], return_inverse=True)
    moment = np.zeros(len(kept), np.intp)
    moment[kept] = moment_of_kept
    errors = {name: _errors(rows, name, expected, own.row) for name, own in cells.items()}
    readers = Counter(column for own in errors.values() for column in own)
    width, apart, rank = np.ones(len(moments), np.intp), np.zeros(len(moments), np.intp), {}
    for name, own in cells.items():
        at = moment[own.row]
        order = np.lexsort(np.vstack([*errors[name].values(), own.side, own.value, at]))
        rank[name] = np.empty(len(at), np.intp)
        rank[name][order] = np.arange(len(at)) - np.searchsorted(at[order], at[order])
        count = np.bincount(at, minlength=len(moments))
        if any(readers[column] > 1 for column in errors[name]):  # One column of errors has one value in a row.
            rank[name] += apart[at]
            count = apart = apart + count
        width = np.maximum(width, count)
    first, size = np.cumsum(width) - width, int(width.sum())
    observed, censored, lines = {}, {}, {}
    row_values = {column: np.full(size, np.nan) for column in sorted(readers)}
    for name, own in cells.items():
        place = first[moment[own.row]] + rank[name]
        observed[name], lines[name] = np.full(size, np.nan), np.zeros(size, np.int32)
        observed[name][place] = own.value
        lines[name][place] = rows.table.lines[rows.rows[own.row]] if rows.table.header_line else 0
        if own.side.any():
            censored[name] = np.zeros(size, np.int32)
            censored[name][place] = own.side
        for column, values in errors[name].items():
            row_values[column][place] = values
    return replace(
        experiment,
        time=np.repeat(moments.real, width),
        turn=np.repeat(moments.imag, width).astype(np.int32) if moments.imag.any() else None,
        observed=observed,
        censored=censored,
        row_values=row_values,
        lines=lines,
    )


def _cells(rows: ExperimentRows, name: str, variable: Variable, dosing: DoseRows, start: float) -> _Cells:
    found = [_Cells(np.empty(0, np.intp), np.empty(0), np.empty(0, np.int32))]
    for column in rows.columns.observed.get(name, ()):
        value, side = rows.measurements(column), rows.sides(column)
        measured = ~np.isnan(value)
        if stem(rows.title(column)) == "dv" and not rows.columns.reserved.keys() & {"EVID", "MDV"}:
            measured &= ~(dosing.given & (value == 0))  # NONMEM's placeholder on a dose's row
        early = measured & (rows.time < start)
        cause = f"{name} is measured at time {rows.time[early.argmax()]:g}, before the library's 'start: {start:g}'"
        rows.refuse(early, cause, "Start earlier, or remove the measurement.")
        if variable.accumulate:
            rows.refuse(
                measured & (rows.time == start) & ((value != 0) | (side != 0)),
                f"{name} is accumulated since the start, but is measured at the start time {start:g} itself",
                "Give the library a 'start' at which this first interval began, or add a row with only that time.",
            )
            cause = f"{name} is accumulated, so it cannot be measured at time inf"
            rows.refuse(measured & np.isinf(rows.time), cause, "Give a finite time.")
            measured &= rows.time != start
        if variable.noise.family in _COUNTS:  # A count of at most 5 is one below 6.
            value = value - np.sign(side) * (np.abs(side) == 2)
        found.append(_Cells(np.flatnonzero(measured), value[measured], np.sign(side[measured])))
    return _Cells(*map(np.concatenate, zip(*found, strict=True)))


def _errors(rows: ExperimentRows, name: str, expected: ExpectedColumns, at: Indices) -> dict[str, Floats]:
    """The columns that a variable's noise reads, in its measured rows `at`."""
    errors, sd = {}, expected.variables[name].noise.sd
    for use in expected.noise[name]:
        values = errors[use.column] = rows.numbers(rows.columns.named[use.column])[at] if at.size else np.empty(0)
        alone = sd is not None and sd.name == use.column
        for wrong in np.flatnonzero(~(values > 0) if alone else np.isnan(values))[:1]:
            found = "empty" if np.isnan(values[wrong]) else f"{values[wrong]:g}"
            mend = f"Give it a {'positive ' * alone}number wherever {name} is measured."
            raise InputError(f"column {use}, and is {found} here", rows.where(at[wrong]), mend)
    return errors


def long_intervals(experiment: Experiment, variables: dict[str, Variable]) -> Iterator[str]:
    """A note for each variable whose totals are regular but for a gap, after which one may well cover less time."""
    for name in (name for name in experiment.observed if variables[name].accumulate):
        edges = np.unique(np.append(experiment.start, experiment.time[~np.isnan(experiment.observed[name])]))
        spans = np.diff(edges)
        if spans.size and np.quantile(spans, _REGULAR) < _LONGER * spans.min() < spans.max():
            since, until = edges[spans.argmax() :][:2]
            yield (
                f"{name} at time {until:g} is taken as the total since time {since:g}, "
                f"though most values cover about {np.median(spans):g}."
            )


def absent_states(experiment: Experiment, states: dict[str, Variable]) -> list[str]:
    """The states that are 0 at two or more times and at no time anything else, and that are not put there."""
    absent = []
    for name, values in experiment.observed.items():
        state, measured = states.get(name), ~np.isnan(values)
        if state is None or state.steady or state.accumulate or name in experiment.censored or values[measured].any():
            continue
        supplied = name in experiment.doses or name in experiment.infusions or isinstance(state.initial, Expr)
        if not supplied and not experiment.initial.get(name) and len(np.unique(experiment.time[measured])) > 1:
            absent.append(name)
    return absent


def without(experiment: Experiment, absent: Collection[str]) -> Experiment:
    """The experiment with these states starting at 0. Their columns are emptied, unless they hold more than zeros."""
    observed = {
        name: np.full(len(values), np.nan) if name in absent and not np.nan_to_num(values).any() else values
        for name, values in experiment.observed.items()
    }
    initial = dict(sorted((experiment.initial | dict.fromkeys(absent, 0.0)).items()))
    return replace(experiment, observed=observed, initial=initial, absent=tuple(absent))


def check_families(experiment: Experiment, variables: dict[str, Variable]) -> None:
    """Refuse a value that the variable's stated noise cannot give."""
    for name, values in experiment.observed.items():
        family = variables[name].noise.family
        wrong: Mask
        if family in _COUNTS:
            below = experiment.censored.get(name, 0) < 0
            wrong = ~np.isnan(values) & ((values < 0) & (experiment.censored.get(name, 0) <= 0) | (values % 1 != 0))
            wrong |= below & (values <= 0)
            needs, mend = "a whole number from 0", "Give the raw counts, or choose another noise."
        elif family in _POSITIVE:
            wrong = values <= 0
            needs, mend = "above 0", "Write a value under the detection limit like <0.5, or choose another noise."
            if experiment.initial.get(name) == 0 and not (wrong.any() or variables[name].steady):
                wrong = at_start(experiment, name)  # noise in proportion to 0 is none
                needs, mend = "its initial value, 0,", "Leave this cell empty, or give 'initial' a range."
        else:
            continue
        for at in np.flatnonzero(wrong)[:1]:
            cause = (
                f"{name} is {values[at]:g} at time {experiment.time[at]:g}, but must be {needs} under {family} noise"
            )
            raise InputError(cause, Location(experiment.file, int(experiment.lines[name][at]) or None), mend)
