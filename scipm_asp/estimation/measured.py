"""One observed variable's measurements, and what the library says of their noise."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from scipm_asp.data.initial import at_start
from scipm_asp.data.types import Dataset, Floats
from scipm_asp.dynamics.protocol import total
from scipm_asp.dynamics.system import Assembler, reads
from scipm_asp.dynamics.timeline import END_OF_TIME, Timeline, censoring, measurements
from scipm_asp.errors import InputError, Location
from scipm_asp.estimation.odd_ends import odd_end
from scipm_asp.expressions.algebra import ZERO
from scipm_asp.expressions.derivative import primitive
from scipm_asp.expressions.tree import substitute, symbol
from scipm_asp.full_names import is_column
from scipm_asp.library.types import Variable

_PROPORTIONAL = 1e-9  # a knee this far below the least measurement makes asinh a logarithm, but defined at 0
_NOISE_ABOUT_ZERO = 0.1  # negative values up to this share of the largest are noise on something that is not negative
_DECIMALS = 6  # values with more decimals are taken to be unrounded


def _least_variances(values: Floats) -> Floats:
    """In a rounded column with several zeros, the variance that each value must have. Elsewhere 0.

    With less, a normal density would make a value more than certain. Whole numbers from 0 may be counts, which have
    Poisson's variance as well.
    """
    steps = (10.0**-k for k in range(_DECIMALS + 1) if np.allclose(values.round(k), values, rtol=1e-9, atol=0))
    step = next(steps, 0.0) if np.count_nonzero(values == 0) > 1 and values.any() else 0.0
    return step**2 / (2 * np.pi) + values * (step == 1 and values.min() >= 0)


def _check_start_has_noise(name: str, data: Dataset) -> None:
    """Under an sd that vanishes with the variable, a start at 0 makes the likelihood undefined or unbounded."""
    for e in data.experiments:
        start = e.initial.get(name, e.observed[name] if name in data.fitted_initial else np.nan)
        for at in np.flatnonzero(at_start(e, name) & (start == 0))[:1]:
            cause = f"{name} is measured at time {e.start:g}, where it starts at 0, but its 'sd' is 0 there"
            where = Location(e.file, int(e.lines[name][at]) or None) if name in e.lines else None
            raise InputError(cause, where, "Add a constant to the 'sd', or leave this cell empty.")


class Measured:
    """`rows` are the places of the measurements among all experiments' rows, and `values`, `sides` and `stops`
    follow them. `means` has their mean at each stop, and `first` the earliest of those in each experiment, or NaN.

    `quantity` is what is measured: the variable, or its total if it accumulates. In a stated `sd` the variable's name
    means that too. `sd_reads` has the variables and parameters that the sd names.
    """

    def __init__(self, name: str, variable: Variable, data: Dataset, timeline: Timeline, assembler: Assembler) -> None:
        self.name, self.variable, self.timeline = name, variable, timeline
        column = measurements(data, name)
        self.rows = np.flatnonzero(np.isfinite(column))
        self.values, self.sides = column[self.rows], censoring(data, name)[self.rows]
        self.stops = timeline.row_stop[self.rows]
        self.at_rest = bool(timeline.time[self.stops].max() >= END_OF_TIME)
        self.quantity = symbol(total(name) if variable.accumulate else name)
        self.is_state = variable.kind == "state" and not variable.accumulate
        self.sd = variable.noise.sd and primitive(assembler.bound(variable.noise.sd))
        if self.sd and not variable.steady and primitive(substitute(self.sd, {name: ZERO})) is ZERO:
            _check_start_has_noise(name, data)
        self.sd_reads = [own for own in reads(self.sd) if not is_column(own)] if self.sd else []
        self.sd = self.sd and substitute(self.sd, {name: self.quantity})
        self.columns: Mapping[str, Floats] = {
            own: np.concatenate([e.row_values[own] for e in data.experiments])[self.rows]
            for own in (reads(self.sd) if self.sd else ())
            if is_column(own)
        }
        self.non_negative = bool(self.values.min() >= -_NOISE_ABOUT_ZERO * self.values.max())
        self.least = float(np.abs(self.values[self.values != 0]).min(initial=np.abs(self.values).max() or 1.0))
        self.proportional_knee = _PROPORTIONAL * self.least
        self._least_variances = _least_variances(self.values) * (not variable.noise.family and not self.sd)
        self.fitted_start = name in data.fitted_initial
        column[self.rows[self.sides != 0]] = np.nan
        means = timeline.means(column)[1]
        self.means = np.maximum(means, 0) if self.non_negative else means
        self.sorted_means = np.sort(self.means[np.isfinite(means)]) if np.isfinite(means).any() else self.values
        parts = np.split(self.means, timeline.first_stop[1:-1])
        self.first = [next(iter(part[np.isfinite(part)]), np.nan) for part in parts]

    @cached_property
    def suspect(self) -> int | None:
        """The row of a first or last measurement that may be wild."""
        exact = (self.sides == 0) & (self.timeline.time[self.stops] < END_OF_TIME)
        stops = self.stops[exact]
        place = odd_end(self.timeline.experiment_of(stops), self.timeline.time[stops], self.values[exact])
        return None if place is None or self.variable.noise.family else int(self.rows[exact][place])

    def least_sd(self, knee: float | None) -> float:
        """The least noise that may be chosen from the data, on the scale with this `knee`.

        A model can match a run of zeros as closely as it likes, which would otherwise outweigh all other measurements.
        """
        sds = np.sqrt(self._least_variances) / (np.hypot(knee, self.values) if knee else 1.0)
        return float(np.mean(sds**2) ** 0.5)

    def depth(self, knee: float | None) -> float:
        """The share of the largest measurement down to which errors are relative, on the scale with this `knee`."""
        return max(knee, self.least) / max(float(np.abs(self.values).max()), self.least) if knee else 1.0

    def gaps(self, stops: Any, anchors: Any) -> tuple[Floats, Any]:
        """For each of `stops`, the time since the last of `anchors` before it, and whether it has none before it.

        Times are multiples of the usual gap between anchors. The first in an experiment counts from its start.
        """
        timeline = self.timeline
        starts = timeline.start_stop[timeline.experiment_of(stops)]
        before = np.append(-1, anchors)[np.searchsorted(anchors, stops)]
        first = before < starts
        gaps = timeline.time[stops] - timeline.time[np.maximum(before, starts)]
        between = np.diff(timeline.time[anchors])[np.diff(timeline.experiment_of(anchors)) == 0]
        usual = np.median(between[between > 0]) if (between > 0).any() else timeline.duration
        return (gaps / usual).round(6), first
