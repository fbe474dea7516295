"""When each experiment starts, and what is known of its states then."""

import math
from collections.abc import Sequence

import numpy as np

from scipm_asp.data.series import Series
from scipm_asp.data.types import Experiment, Floats
from scipm_asp.errors import InputError
from scipm_asp.library.types import InitialRange, Variable

# How far a range taken from the data reaches, as a multiple of the largest value.
_REACH_MEASURED, _REACH_UNMEASURED = 3.0, 10.0
_MAX_EXTRAPOLATION = 1e6


def start_time(series: Series, start: float | str | None, states: dict[str, Variable]) -> float:
    first = float(series.time[0])
    if start is None and first != 0:
        for name, state in states.items():
            if _fixed(state) is not None or name in series.ties.initial:
                raise InputError(
                    f"'{series.name}' begins at time {first:g}, so it is unclear when {name} has its initial value",
                    series.where(),
                    "Add 'start: 0' to the library if that is at time 0, or 'start: first-row' if at the first row.",
                )
    return first if start is None or isinstance(start, str) else float(start)


def known_initial(series: Series, start: float, states: dict[str, Variable]) -> dict[str, float]:
    """The initial values that are not fitted."""
    known = {}
    for name, state in states.items():
        if (value := _fixed(state)) is not None:
            known[name] = value
        elif name in series.ties.initial:
            known[name] = _from_column(series, name)
        elif state.initial == "data":
            known[name] = _from_measurements(series, name, start)
    return known


def mean_at(moment: float, time: Floats, values: Floats) -> float | None:
    """The mean of the measurements at one time, if there are any."""
    found = values[(time == moment) & ~np.isnan(values)]
    return math.fsum(found) / found.size if found.size else None


def fitted_initial(experiments: Sequence[Experiment], states: dict[str, Variable]) -> dict[str, InitialRange]:
    """The range of every initial value that is not known."""
    ranges = {}
    for name, state in states.items():
        if name in experiments[0].initial:
            continue
        if isinstance(state.initial, InitialRange):
            ranges[name] = state.initial
        elif name in experiments[0].observed:
            ranges[name] = _range_from_data(experiments, name)
        else:
            mend = f"Give it 'initial: NUMBER' or 'initial: [LOW, HIGH]', or measure it in a column named '{name}'."
            raise InputError(f"the state {name} is not observed and has no initial value", state.where, mend)
    return ranges


def _fixed(state: Variable) -> float | None:
    if isinstance(state.initial, InitialRange):
        return float(state.initial.low) if state.initial.low == state.initial.high else None
    return None if state.initial is None or isinstance(state.initial, str) else float(state.initial)


def _from_column(series: Series, name: str) -> float:
    column = series.ties.initial[name]
    values = series.values[column][series.time == series.time[0]]
    found = sorted(set(values[~np.isnan(values)].tolist()))
    if len(found) == 1:
        return found[0]
    subject = f"column '{series.table.cells.header[column]}', the initial value of {name},"
    if not found:
        raise InputError(f"{subject} is empty in the earliest row of '{series.name}'", series.where(), "Fill it in.")
    cause = f"{subject} is both {found[0]:g} and {found[1]:g} in the earliest rows of '{series.name}'"
    raise InputError(cause, series.where(), "Split experiments with --by, or use 'initial: data' for replicates.")


def _from_measurements(series: Series, name: str, start: float) -> float:
    column = series.ties.observed.get(name)
    if column is None or (mean := mean_at(start, series.time, series.values[column])) is None:
        raise InputError(
            f"{name} has 'initial: data', but '{series.name}' has no measurement of it at the start time {start:g}",
            series.where(),
            "Give it 'initial: [LOW, HIGH]' to fit the value.",
        )
    return mean


def _range_from_data(experiments: Sequence[Experiment], name: str) -> InitialRange:
    """From zero to well past the data, and as far below zero if any measurement is negative."""
    reach, negative = 0.0, False
    for experiment in experiments:
        measured = ~np.isnan(experiment.observed[name])
        time, values = experiment.time[measured], experiment.observed[name][measured]
        if values.size:
            reach = max(reach, _reach(experiment.start, time, np.abs(values)))
            negative = negative or bool(values.min() < 0)
    reach = min(reach, np.finfo(float).max.item() / 2) or 1.0
    return InitialRange(-reach if negative else 0.0, reach)


def _reach(start: float, time: Floats, sizes: Floats) -> float:
    largest, gap = float(sizes.max()), float(time[0] - start)
    if gap == 0:
        return _REACH_MEASURED * largest
    # A state that falls was higher at the start: follow its fall back, at the rate seen over a like span.
    later = min(int(np.searchsorted(time, time[0] + gap)), len(time) - 1)
    span, first, then = float(time[later] - time[0]), float(sizes[0]), float(sizes[later])
    if span > 0 and first > then:
        growth = (math.log(first) - math.log(then)) * gap / span if then else math.inf
        largest = max(largest, first * math.exp(min(growth, math.log(_MAX_EXTRAPOLATION))))
    return _REACH_UNMEASURED * largest
