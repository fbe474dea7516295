"""Experiments laid out for the kernel, as stops: the start, each measured time, each dose and each knot of an input.

No step crosses a stop, so even the briefest pulse of an input is felt. A time has several stops where measurements
follow a dose, and an experiment may have two before its start, between which the system comes to rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.types import Dataset, Experiment, Floats, Integers, Signal
from scipm_asp.dynamics.kernel.layout import INTERVAL, ORIGIN

END_OF_TIME = 1e30  # what equations read as the time of a measurement at rest
_LEAD = 2  # stops before the start, where there are any


def infusion(state: str) -> str:
    """The name of the input that is the rate at which doses flow into a state."""
    return f"{state} infusion"


class Dosing(NamedTuple):
    stops: NDArray[np.intp]
    amounts: Floats


@dataclass(frozen=True, eq=False)
class Timeline:
    """`forcing` has a row for each stop: what `layout` lists, then each input's level and slope up to the next stop.

    Experiment `e` has the stops from `first_stop[e]` up to `first_stop[e + 1]`, and starts at `start_stop[e]`.
    `row_stop` gives the stop of each row of the experiments in turn. If `jumps`, rates may jump at a stop.
    """

    inputs: tuple[str, ...]
    rests: bool
    jumps: bool
    forcing: Floats
    first_stop: Integers
    start_stop: NDArray[np.intp]
    row_stop: NDArray[np.intp]
    doses: dict[str, Dosing]
    duration: float

    @property
    def time(self) -> Floats:
        return self.forcing[:, ORIGIN]

    def level(self, name: str) -> Floats:
        """An input at each stop."""
        return self.forcing[:, INTERVAL + 1 + 2 * self.inputs.index(name)]

    def experiment_of(self, stops: Any) -> NDArray[np.intp]:
        return np.searchsorted(self.first_stop, stops, side="right") - 1

    def means(self, values: Floats) -> tuple[Floats, Floats]:
        """For a value on each row, their number at each stop and their mean there, which is NaN without any."""
        seen = np.isfinite(values)
        counts = np.bincount(self.row_stop[seen], minlength=len(self.forcing)).astype(float)
        sums = np.bincount(self.row_stop[seen], values[seen], minlength=len(self.forcing))
        return counts, sums / np.where(counts > 0, counts, np.nan)


def _segments(signal: Signal, times: Floats, lead: int) -> tuple[Floats, Floats]:
    after = np.searchsorted(signal.time, times, side="right")
    if signal.hold:
        levels, slopes = signal.value[np.maximum(after - 1, 0)], np.zeros_like(times)
    else:
        levels = np.interp(times, signal.time, signal.value)
        slopes = np.concatenate([[0.0], np.diff(signal.value) / np.diff(signal.time), [0.0]])[after]
    levels[:lead], slopes[:lead] = signal.value[0], 0.0
    return levels, slopes


def _signals(experiment: Experiment, infused: Sequence[str]) -> dict[str, Signal]:
    """The inputs and the infusions, which are off until they begin."""
    signals = dict(experiment.inputs)
    for state in infused:
        time, rate, _ = experiment.infusions.get(state) or (np.zeros(0), np.zeros(0), True)
        signals[infusion(state)] = Signal(np.append(-np.inf, time), np.append(0.0, rate), True)
    return signals


def _moments(time: Any, turn: Any) -> NDArray[np.complex128]:
    """Pairs of a time and a turn, which NumPy sorts in that order as complex numbers."""
    return np.asarray(time) + 1j * np.asarray(0 if turn is None else turn)


def _stops(experiment: Experiment, signals: dict[str, Signal]) -> NDArray[np.complex128]:
    rows, doses = _moments(experiment.time, experiment.turn), experiment.doses.values()
    knots = [signal.time for signal in signals.values()]
    moments = np.unique(np.concatenate([[experiment.start], rows, *knots, *(_moments(d.time, d.turn) for d in doses)]))
    return moments[(moments.real >= experiment.start) & (moments <= rows.max(initial=experiment.start))]


def lay_out(experiments: Sequence[Experiment], rests: bool = False, has_events: bool = False) -> Timeline:
    """If the system `rests` before the start or `has_events`, each experiment gets two stops before its start."""
    infused = sorted({state for experiment in experiments for state in experiment.infusions})
    inputs, lead = tuple(sorted(_signals(experiments[0], infused))), _LEAD if rests or has_events else 0
    forcing, rows, first, duration = [], [], [0], 0.0
    doses: dict[str, list[Dosing]] = {}
    for experiment in experiments:
        signals, offset = _signals(experiment, infused), first[-1] + lead
        moments = _stops(experiment, signals)
        times = np.append([experiment.start] * lead, moments.real)
        intervals = np.append(np.diff(times), 0.0)
        intervals[0] = np.inf if rests else intervals[0]
        parts = (part for name in inputs for part in _segments(signals[name], times, lead))
        forcing.append(np.column_stack([times.clip(max=END_OF_TIME), np.arange(len(times)) >= lead, intervals, *parts]))
        rows.append(offset + np.searchsorted(moments, _moments(experiment.time, experiment.turn)))
        for state, own in experiment.doses.items():
            given = (own.time >= experiment.start) & (_moments(own.time, own.turn) <= moments[-1])
            stops = offset + np.searchsorted(moments, _moments(own.time, own.turn)[given])
            doses.setdefault(state, []).append(Dosing(stops, own.amount[given]))
        first.append(offset + len(moments))
        duration = max(duration, float(times[np.isfinite(times)][-1] - times[0]))
    return Timeline(
        inputs=inputs,
        rests=rests,
        jumps=bool(lead or doses) or any(signal.hold for signal in _signals(experiments[0], infused).values()),
        forcing=np.concatenate(forcing),
        first_stop=np.array(first, np.int32),
        start_stop=np.array(first[:-1]) + lead,
        row_stop=np.concatenate(rows),
        doses={state: Dosing(*map(np.concatenate, zip(*own, strict=True))) for state, own in sorted(doses.items())},
        duration=duration or 1.0,
    )


def measurements(data: Dataset, variable: str) -> Floats:
    """A variable's value on each row of the experiments in turn."""
    return np.concatenate([experiment.observed[variable] for experiment in data.experiments])


def censoring(data: Dataset, variable: str) -> Integers:
    """For each of a variable's `measurements`, -1 if the truth is below it, 1 if above, and else 0."""
    return np.concatenate([e.censored.get(variable, np.zeros(len(e.time), np.int32)) for e in data.experiments])
