"""When each experiment starts, and what is known of its states then."""

import math
from collections.abc import Sequence

import numpy as np

from scipm_asp.data.columns import ExpectedColumns, in_users_file
from scipm_asp.data.conditions import starting_value
from scipm_asp.data.rows import ExperimentRows, Mask
from scipm_asp.data.sizes import DataSizes
from scipm_asp.data.types import Dataset, Experiment, Floats
from scipm_asp.errors import InputError, Location
from scipm_asp.expressions.tree import Expr
from scipm_asp.library.types import InitialRange, Library, Variable

# How far a range taken from the data reaches, as a multiple of the largest value.
_REACH_MEASURED, _REACH_UNMEASURED = 3.0, 10.0
_MAX_EXTRAPOLATION = 1e6


def start_time(rows: ExperimentRows, start: float | str | None, expected: ExpectedColumns, dosed: Mask) -> float:
    """The library's `start`, or else the earliest time. `dosed` marks the rows that give a dose."""
    if isinstance(start, int | float):
        early = dosed & (rows.time < start)
        cause = f"a dose is given at time {rows.time[early.argmax()]:g}, before the library's 'start: {start:g}'"
        rows.refuse(early, cause, "Start earlier, or use 'start: first-row'.")
        return float(start)
    first = float(rows.time[0]) if np.isfinite(rows.time[0]) else 0.0
    for name, state in expected.states.items() if start is None and first != 0 else ():
        empty_until_dosed = _fixed(state) == 0 and dosed[rows.time == first].any()
        known = _fixed(state) is not None or name in expected.initial or isinstance(state.initial, Expr)
        if known and not empty_until_dosed and not state.steady:
            raise InputError(
                f"'{rows.name}' begins at time {first:g}, so it is unclear when {name} has its initial value",
                rows.where(),
                "Add 'start: 0' to the library if that is at time 0, or 'start: first-row' if at the first row.",
            )
    return first


def known_initial(rows: ExperimentRows, experiment: Experiment, expected: ExpectedColumns) -> dict[str, float]:
    """The initial values that are numbers before any fit."""
    known, resting = {}, before_rest(experiment, expected)
    for name, state in expected.states.items():
        if (value := _fixed(state)) is not None:
            known[name] = value
        elif name in expected.initial:
            known[name] = starting_value(rows, expected.initial[name])
        elif state.initial == "data":
            if (mean := mean_at_start(experiment, name)) is None:
                cause = f"{name} has 'initial: data', but '{rows.name}' has no measurement of it at the start time"
                mend = "Give it 'initial: [LOW, HIGH]' to fit the value."
                if name in experiment.censored or name in experiment.doses:
                    mend += " A detection limit does not count, nor does a sample after a dose."
                raise InputError(f"{cause} {experiment.start:g}", rows.where(), mend)
            known[name] = mean
        elif name in resting:
            known[name] = resting[name]
    return known


def before_rest(experiment: Experiment, expected: ExpectedColumns) -> dict[str, float]:
    """Where steady states begin their way to rest: at their first measurement, since a population would stay at 0."""
    measured = {
        name: experiment.observed.get(name, np.zeros(0))
        for name, state in expected.states.items()
        if state.steady and state.initial is None and name not in expected.initial
    }
    return {name: float(next(iter(np.abs(own[np.isfinite(own)])), 0.0)) for name, own in measured.items()}


def at_start(experiment: Experiment, name: str) -> Mask:
    """The rows that measure a state's initial value. A detection limit does not, nor does a sample after a dose."""
    found: Mask = (experiment.time == experiment.start) & ~np.isnan(experiment.observed.get(name, np.nan))
    found &= experiment.censored.get(name, 0) == 0
    if experiment.turn is not None and name in experiment.doses:
        found &= experiment.turn == 0
    return found


def mean_at_start(experiment: Experiment, name: str) -> float | None:
    """The mean of a state's measurements at the start, if there are any."""
    found = at_start(experiment, name)
    return math.fsum(experiment.observed[name][found]) / int(found.sum()) if found.any() else None


def fitted_initial(dataset: Dataset, library: Library, states: dict[str, Variable]) -> dict[str, InitialRange]:
    """The range of every initial value that some experiment does not know, and that no formula or rest gives."""
    ranges, experiments = {}, dataset.experiments
    for name, state in states.items():
        lacking = [experiment for experiment in experiments if name not in experiment.initial]
        if not lacking or isinstance(state.initial, Expr):
            continue
        if isinstance(state.initial, InitialRange):
            ranges[name] = _closed(state.initial, name, dataset, library)
            if state.initial.shared:
                check_same_start(lacking, name)
        elif name in experiments[0].observed:
            ranges[name] = _range_from_data(experiments, name)
        else:
            mend = f"Give it 'initial: NUMBER' or 'initial: [LOW, HIGH]', or measure it in a column named '{name}'."
            where = state.where if in_users_file(state.where) else Location(lacking[0].file)
            raise InputError(f"the state {name} is not observed and has no initial value", where, mend)
    return ranges


def _closed(stated: InitialRange, name: str, dataset: Dataset, library: Library) -> InitialRange:
    """The stated range, with an end from the data in place of each `auto`."""
    if math.isfinite(stated.high - stated.low):
        return stated
    if name in dataset.columns:
        reach = _range_from_data(dataset.experiments, name).high
    else:
        reach = DataSizes(library, dataset).initial_reach(name)
    reach = max(reach, *(_REACH_UNMEASURED * abs(end) if math.isfinite(end) else 0 for end in stated[:2]))
    return stated._replace(low=max(stated.low, -reach), high=min(stated.high, reach))


def check_same_start(experiments: Sequence[Experiment], name: str) -> None:
    """One value cannot be a state's value at two different times."""
    first = experiments[0]
    for other in experiments:
        if other.start != first.start:
            raise InputError(
                f"{name} has one initial value for all experiments, but '{first.name}' starts at time {first.start:g} "
                f"and '{other.name}' at {other.start:g}",
                Location(other.file),
                f"Give the library the time of that value, as in 'start: {min(e.start for e in experiments):g}', "
                "or remove 'shared'.",
            )


def _fixed(state: Variable) -> float | None:
    if isinstance(state.initial, InitialRange):
        return float(state.initial.low) if state.initial.low == state.initial.high else None
    return float(state.initial) if isinstance(state.initial, int | float) else None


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
    if math.isinf(gap):
        return _REACH_UNMEASURED * largest
    # A state that falls was higher at the start: follow its fall back, at the rate seen over a like span.
    later = min(int(np.searchsorted(time, time[0] + gap)), len(time) - 1)
    span, first, then = float(time[later] - time[0]), float(sizes[0]), float(sizes[later])
    if span > 0 and first > then:
        growth = (math.log(first) - math.log(then)) * gap / span if then else math.inf
        largest = max(largest, first * math.exp(min(growth, math.log(_MAX_EXTRAPOLATION))))
    return _REACH_UNMEASURED * largest
