"""Experiments laid out for the kernel, as stops: the start, each measured time, and each knot of an input.

No step crosses a stop, so even the briefest pulse of an input is felt.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.types import Dataset, Experiment, Floats, Signal


@dataclass(frozen=True, eq=False)
class Timeline:
    """`forcing` has a row for each stop: its time, then each input's level and slope from there to the next stop.

    Experiment `e` has the stops from `first_stop[e]` up to `first_stop[e + 1]`. `row_stop` gives the stop of each
    row of the experiments in turn.
    """

    inputs: tuple[str, ...]
    held: bool
    forcing: Floats
    first_stop: NDArray[np.int32]
    row_stop: NDArray[np.intp]
    duration: float

    def means(self, values: Floats) -> tuple[Floats, Floats]:
        """For a value on each row, their number at each stop and their mean there, which is NaN without any."""
        seen = np.isfinite(values)
        counts = np.bincount(self.row_stop[seen], minlength=len(self.forcing)).astype(float)
        sums = np.bincount(self.row_stop[seen], values[seen], minlength=len(self.forcing))
        return counts, sums / np.where(counts > 0, counts, np.nan)


def _segments(signal: Signal, stops: Floats) -> tuple[Floats, Floats]:
    after = np.searchsorted(signal.time, stops, side="right")
    if signal.hold:
        return signal.value[np.maximum(after - 1, 0)], np.zeros_like(stops)
    slopes = np.concatenate([[0.0], np.diff(signal.value) / np.diff(signal.time), [0.0]])
    return np.interp(stops, signal.time, signal.value), slopes[after]


def _stops(experiment: Experiment) -> Floats:
    knots = [signal.time for signal in experiment.inputs.values()]
    times = np.unique(np.concatenate([[experiment.start], experiment.time, *knots]))
    return times[(times >= experiment.start) & (times <= experiment.time.max(initial=experiment.start))]


def lay_out(experiments: Sequence[Experiment]) -> Timeline:
    inputs = tuple(sorted(experiments[0].inputs))
    stops = [_stops(experiment) for experiment in experiments]
    first = np.cumsum([0, *map(len, stops)])
    forcing, rows = [], []
    for experiment, times, offset in zip(experiments, stops, first, strict=False):
        parts = (part for name in inputs for part in _segments(experiment.inputs[name], times))
        forcing.append(np.column_stack([times, *parts]))
        rows.append(offset + np.searchsorted(times, experiment.time))
    return Timeline(
        inputs=inputs,
        held=any(signal.hold for signal in experiments[0].inputs.values()),
        forcing=np.concatenate(forcing),
        first_stop=first.astype(np.int32),
        row_stop=np.concatenate(rows),
        duration=max(float(times[-1] - times[0]) for times in stops) or 1.0,
    )


def measurements(data: Dataset, variable: str) -> Floats:
    """A variable's value on each row of the experiments in turn."""
    return np.concatenate([experiment.observed[variable] for experiment in data.experiments])


def typical_sizes(data: Dataset) -> dict[str, float]:
    """A positive magnitude for every state, from its measurements or initial values, or else from the other states'."""
    sizes = {name: max(abs(bounds.low), abs(bounds.high)) / 10 for name, bounds in data.fitted_initial.items()}
    for experiment in data.experiments:
        sizes |= {name: max(abs(value), sizes.get(name, 0.0)) for name, value in experiment.initial.items()}
    for name in data.columns.keys() & sizes.keys():
        sizes[name] = float(np.nanmax(np.abs(measurements(data, name)), initial=0.0)) or sizes[name]
    fallback = min((size for size in sizes.values() if size), default=1.0)
    return {name: size or fallback for name, size in sizes.items()}
