"""The data in integral form: between two measurements, a state changes by the integral of its rate.

Rates are evaluated on interpolated measurements, so nothing is simulated. The errors of these equations are
correlated, since they share measurements. They are whitened, which makes this generalised least squares.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Dataset, Experiment, Floats, Signal

_STRETCH = 160  # times in one stretch. The work on it grows with the cube of this
_MOST_TIMES = 1200  # in all. Of longer data, evenly spread stretches are used
_MOST_KNOTS = 400  # of the inputs, in one stretch
_FEWEST_TIMES = 3
_GAUSS = 0.5 + np.array([-1, 1]) / np.sqrt(12)
_MOST_GAIN = 2.5  # a cubic that would multiply noise by more, as on very uneven times, gives way to a straight line
_NOISE_FLOOR = 1e-3  # as a share of a state's size, since the integrals are never exact


class _Series(NamedTuple):
    """One state in one stretch: `spread` takes its `values` to the nodes, and `integral` sums over each interval."""

    values: Floats
    variances: Floats
    spread: Floats
    integral: Floats
    difference: Floats


class Equations(NamedTuple):
    """One state's whitened equations: `changes` should equal `integrate(rate)`. There is a matrix for each stretch."""

    changes: Floats
    matrices: list[tuple[slice, Floats]]

    def integrate(self, rates: Floats) -> Floats:
        """Rates at the nodes, along the last axis, as the changes that they would cause."""
        return np.concatenate([rates[..., nodes] @ matrix for nodes, matrix in self.matrices], axis=-1)


def _polynomial(times: Floats, nodes: Floats, points: int) -> Floats:
    """The matrix that interpolates each node from so many of the nearest times."""
    points = min(points, len(times))
    first = np.clip(np.searchsorted(times, nodes) - points // 2, 0, len(times) - points)
    near, own = first[:, None] + np.arange(points), np.eye(points, dtype=bool)
    knots = times[near]
    inside = np.clip(nodes, times[0], times[-1])[:, None, None]
    ratios = (inside - knots[:, None, :]) / np.where(own, 1, knots[:, :, None] - knots[:, None, :])
    matrix = np.zeros((len(nodes), len(times)))
    np.put_along_axis(matrix, near, np.where(own, 1, ratios).prod(axis=2), axis=1)
    return matrix


def _interpolation(times: Floats, nodes: Floats) -> Floats:
    cubic = _polynomial(times, nodes, 4)
    return np.where(np.abs(cubic).sum(axis=1, keepdims=True) > _MOST_GAIN, _polynomial(times, nodes, 2), cubic)


def _level(signal: Signal, times: Floats) -> Floats:
    if signal.hold:
        return signal.value[np.maximum(np.searchsorted(signal.time, times, side="right") - 1, 0)]
    return np.interp(times, signal.time, signal.value)


def _means(experiment: Experiment, state: str) -> tuple[Floats, Floats]:
    """The times at which a state's value is known, and its mean at each. A value beside a dose is ambiguous."""
    values = experiment.observed[state]
    usable = np.isfinite(values) & np.isfinite(experiment.time) & (experiment.censored.get(state, 0) == 0)
    if state in experiment.doses:
        usable &= ~np.isin(experiment.time, experiment.doses[state].time)
    times, place = np.unique(experiment.time[usable], return_inverse=True)
    return times, np.bincount(place, values[usable]) / np.bincount(place)


def _noise(series: list[tuple[Floats, Floats]]) -> tuple[float, float]:
    """`a` and `b` of a variance `a + b * value^2`, from how far each value is from the cubic through its neighbours."""
    squares, levels = [np.zeros(0)], [np.zeros(0)]
    for times, values in series:
        if (span := min(5, len(times))) >= _FEWEST_TIMES:
            knots, near = (np.lib.stride_tricks.sliding_window_view(row, span) for row in (times, values))
            gaps = (knots[:, :, None] - knots[:, None, :]) / np.ptp(knots, axis=1)[:, None, None]
            weights = 1 / (gaps + np.eye(span)).prod(axis=2)
            weights /= np.linalg.norm(weights, axis=1, keepdims=True)
            squares.append((weights * near).sum(axis=1) ** 2)
            levels.append((weights**2 * near**2).sum(axis=1))
    square, level = np.concatenate(squares), np.concatenate(levels)
    size = float(level.mean()) if level.any() else 1.0
    if not square.any():
        return _NOISE_FLOOR**2 * size, 0.0
    # The variance is c * (knee + level). Each knee is judged with Laplace errors, which forgive sharp turns.
    knees = size * 10.0 ** np.arange(-5, 2.1, 0.5)[:, None]
    scales = np.sqrt(square / (knees + level)).mean(axis=1)
    best = np.argmin(np.log(scales) + 0.5 * np.log(knees + level).mean(axis=1))
    factor = float(np.pi / 2 * scales[best] ** 2)
    return factor * float(knees[best, 0]) + (0.1 * _NOISE_FLOOR) ** 2 * size, factor + _NOISE_FLOOR**2


def _windows(intervals: int, stride: int) -> Floats:
    """Overlapping bumps over the intervals, one for every `stride` of them."""
    if stride == 1:
        return np.eye(intervals)
    centres = np.linspace(0, intervals - 1, -(-intervals // stride))
    return np.maximum(1 - ((np.arange(intervals) - centres[:, None]) / (2 * stride)) ** 2, 0) ** 3


def _stretches(experiment: Experiment, times: Floats) -> Iterator[Floats]:
    """The measured times, cut at each dose and into pieces of bounded length."""
    doses = np.unique(np.concatenate([np.zeros(0), *(own.time for own in experiment.doses.values())]))
    for begin, end in pairwise([-np.inf, *doses, np.inf]):
        if len(between := times[(times >= begin) & (times <= end)]) >= _FEWEST_TIMES:
            yield from np.array_split(between, -(-len(between) // _STRETCH))


class Integrals:
    """The measured `states` of a dataset, interpolated to quadrature nodes.

    `values` has, at those nodes, these states, the inputs, the constant columns and the time. The `longest` stretch
    without a dose has so many times.
    """

    def __init__(self, data: Dataset, states: list[str]) -> None:
        means = [{state: _means(experiment, state) for state in states} for experiment in data.experiments]
        self._noise = {state: _noise([own[state] for own in means]) for state in states}
        stretches = [
            (experiment, own, times)
            for experiment, own in zip(data.experiments, means, strict=True)
            for times in _stretches(experiment, np.unique(np.concatenate([[], *(t for t, _ in own.values())])))
        ]
        stretches = stretches[:: max(1, -(-sum(len(times) for *_, times in stretches) // _MOST_TIMES))]
        # A state that is seldom measured counts as hidden, or it would cost the others most of their stretches.
        known = [{s for s in states if np.isin(own[s][0], t).sum() >= _FEWEST_TIMES} for _, own, t in stretches]
        self.states = [state for state in states if 2 * sum(state in own for own in known) > len(known)]
        self._parts: list[tuple[slice, dict[str, _Series], dict[str, Floats]]] = []
        self.nodes = 0
        for stretch, own in zip(stretches, known, strict=True):
            if self.states and own.issuperset(self.states):
                self._add(*stretch)
        self.states = self.states if self._parts else []
        self.longest = max((len(times) for *_, times in stretches), default=0)
        names = self._parts[0][2] if self._parts else ()
        self.values = {name: np.concatenate([values[name] for *_, values in self._parts]) for name in names}

    def _add(self, experiment: Experiment, means: Mapping[str, tuple[Floats, Floats]], times: Floats) -> None:
        signals = [*experiment.inputs.values(), *experiment.infusions.values()]
        knots = np.unique(np.concatenate([[], *(signal.time for signal in signals)]))
        knots = knots[(knots > times[0]) & (knots < times[-1])]
        grid = np.union1d(times, knots[:: 1 + len(knots) // _MOST_KNOTS])
        nodes, weights = (grid[:-1, None] + np.diff(grid)[:, None] * _GAUSS).ravel(), np.repeat(np.diff(grid) / 2, 2)
        values = {name: _level(signal, nodes) for name, signal in experiment.inputs.items()} | {"t": nodes}
        values |= {name: np.full(len(nodes), value) for name, value in experiment.constants.items()}
        series = {}
        for state in self.states:
            inside = np.isin(means[state][0], times)
            own, measured = means[state][0][inside], means[state][1][inside]
            spread, (a, b) = _interpolation(own, nodes), self._noise[state]
            values[state] = np.maximum(spread @ measured, 0 if measured.min() >= 0 else -np.inf)
            integral = weights * ((nodes > own[:-1, None]) & (nodes < own[1:, None]))
            difference = np.diff(np.eye(len(own)), axis=0)
            if state in experiment.infusions:
                free = integral @ _level(experiment.infusions[state], nodes) == 0
                integral, difference = integral[free], difference[free]
            # A value's own noise must not decide its weight.
            level = np.convolve(np.pad(measured**2, 1, "edge"), [0.3, 0.4, 0.3], "valid")
            series[state] = _Series(measured, a + b * level, spread, integral, difference)
        self._parts.append((slice(self.nodes, self.nodes + len(nodes)), series, values))
        self.nodes += len(nodes)

    def equations(self, state: str, memory: float, stride: int, slopes: Mapping[str, Floats]) -> Equations:
        """A state's equations, weighted by their noise.

        Args:
            state: The state.
            memory: The number of rows after which unknown errors of the rate outweigh those of the measurements.
            stride: The number of intervals for each equation. Above 1, smooth windows average out the noise in the
                rates, which otherwise makes those of a fast state look too small.
            slopes: The derivatives of its rate by measured states, at the nodes, as far as a model of it is known.
                They carry the noise of those states into the rate.
        """
        changes, matrices = [], []
        for nodes, series, _ in self._parts:
            own = series[state]
            effects = {state: own.difference}
            for other, slope in slopes.items():
                effects[other] = effects.get(other, 0) - (own.integral * slope[nodes]) @ series[other].spread
            covariance = sum((effect * series[name].variances) @ effect.T for name, effect in effects.items())
            covariance += np.diag(np.abs(own.difference) @ own.variances) / memory**2
            windows = _windows(len(covariance), stride)
            covariance = windows @ covariance @ windows.T
            whiten = np.linalg.inv(np.linalg.cholesky(covariance + np.diag(1e-10 * np.diag(covariance)))) @ windows
            changes.append(whiten @ (own.difference @ own.values))
            matrices.append((nodes, (whiten @ own.integral).T))
        return Equations(np.concatenate(changes), matrices)
