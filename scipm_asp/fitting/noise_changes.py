"""The changes to a model's noise that its residuals suggest: wild values, another scale, errors that carry over."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.types import Floats
from scipm_asp.estimation.measured import Measured
from scipm_asp.estimation.noise import NoiseModel, VariableNoise, noise_name, transformed
from scipm_asp.estimation.observations import WILD_SHARE
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.problem import EstimationProblem, Predicted

_FEWEST = 8  # measurements of a variable from which its noise can be told
_PER_WILD = 50  # at most one in so many measurements is wild, beside the first
_LEANING = 3.0  # times ln n: a fit leans toward a wild value, so leaving it out gains more than its error shows
_WORTH_A_FIT = 0.5  # the fall in deviance that residuals must promise
_CARRY_EVIDENCE = 2.0  # n r^2 of the residuals' autocorrelation r, from which a fit may repay BIC's penalty
_NEEDED = 3.0  # in units of ln n: n gain^2 from which a carry-over surely repays that penalty
_TO_TELL_APART = 100  # measurements; with fewer, a state's correlated errors are all put down to its dynamics
_MOST_KNEES = 34  # which span ten decades. No instrument resolves more, so smaller values are rounding
_ONE_BY_ONE = 3  # up to so many variables, each one's change is also tried alone


def open_variables(prepared: PreparedData) -> list[Measured]:
    """The variables of whose noise something is left to the data."""
    measured = prepared.measured.values() if prepared.auto and not prepared.problem.guesses_only else ()
    return [own for own in measured if own.variable.noise.correlated in (None, True) and len(own.rows) >= _FEWEST]


def _knees(measured: Measured) -> list[float | None]:
    """Constant noise, knees a factor of two apart, and noise in proportion to the value where all are positive."""
    largest = float(np.abs(measured.values).max())
    steps = min(int(math.log2(largest / measured.least)) + 1, _MOST_KNEES) if largest else 0
    proportional = [measured.proportional_knee] if (measured.values > 0).all() else []
    return [None, *(largest / 2**k for k in range(steps)), *proportional]


class _Residuals(NamedTuple):
    """One variable's residuals under its present noise. Its costs only shortlist changes; a fit decides."""

    measured: Measured
    noise: VariableNoise
    predicted: Predicted
    errors: Floats
    kept: NDArray[np.bool_]

    @classmethod
    def of(cls, measured: Measured, noise: VariableNoise, predicted: Predicted) -> "_Residuals":
        seen, expected = transformed(noise, np.array([measured.values, predicted.value]))
        kept = (measured.sides == 0) & ~np.isin(measured.rows, noise.wild)
        return cls(measured, noise, predicted, (seen - expected) / predicted.scale, kept)

    def rescaled(self, n: int) -> VariableNoise:
        """The noise with the knee that would be best if the predictions stayed as they are."""
        measured, kept, knees = self.measured, self.kept, _knees(self.measured)
        if measured.variable.noise.family or kept.sum() < _FEWEST or self.noise.environmental:
            return self.noise
        values, predicted = measured.values[kept], self.predicted.value[kept]
        grid = np.array([knee or 1e9 * np.abs(values).max() or 1.0 for knee in knees])[:, None]
        with np.errstate(all="ignore"):
            errors = (np.arcsinh(values / grid) - np.arcsinh(predicted / grid)) / self.predicted.scale[kept]
            squares = np.mean(errors**2, axis=1)
            variances = np.maximum(squares, [measured.least_sd(knee) ** 2 for knee in grid[:, 0].tolist()])
            costs = len(values) * (np.log(variances) + squares / variances) + np.log(grid**2 + values**2).sum(axis=1)
        costs = np.nan_to_num(costs, nan=np.inf) + [
            math.log(n) * ((k or 0) > measured.proportional_knee) for k in knees
        ]
        better = costs.min() < costs[knees.index(self.noise.knee)] - _WORTH_A_FIT
        return self.noise._replace(knee=knees[costs.argmin()]) if better else self.noise

    def without_wild(self) -> VariableNoise:
        """The noise with the largest errors called wild, as many as make that the better account."""
        measured, exact = self.measured, np.flatnonzero(self.measured.sides == 0)
        if measured.variable.noise.family or len(exact) <= _FEWEST or not np.ptp(measured.values):
            return self.noise
        squares = self.errors[exact] ** 2
        order = np.argsort(-squares)[: 1 + len(exact) // _PER_WILD]
        left = len(exact) - np.arange(len(order) + 1)
        sums = np.maximum(squares.sum() - np.append(0, np.cumsum(squares[order])), 1e-12 * squares.sum() + 1e-300)
        slopes = np.log(self.noise.knee**2 + measured.values[exact][order] ** 2) if self.noise.knee else 0.0
        each = 2 * math.log(np.ptp(measured.values) / WILD_SHARE) - slopes + np.zeros(len(order))
        costs = left * np.log(2 * math.pi * math.e * sums / left) + np.append(0, np.cumsum(each))
        costs[len(self.noise.wild) + 1 :] -= _LEANING * math.log(len(exact))
        return self.noise._replace(wild=tuple(sorted(measured.rows[exact[order[: np.argmin(costs)]]].tolist())))

    def autocorrelated(self) -> bool:
        measured, kept = self.measured, self.kept
        stops, place = np.unique(measured.stops[kept], return_inverse=True)
        errors = np.bincount(place, self.errors[kept]) / np.bincount(place)
        follows = np.diff(measured.timeline.experiment_of(stops)) == 0
        r = (errors[1:] * errors[:-1])[follows].sum() / max(errors @ errors, 1e-300)
        enough = follows.sum() >= _FEWEST - 1 and not measured.at_rest
        return bool(enough and r > 0 and len(stops) * r * r > _CARRY_EVIDENCE)

    def ways_to_carry(self) -> tuple[VariableNoise, VariableNoise, VariableNoise]:
        """Through the dynamics, through those as shaken by the environment, and through the measurements as well.

        A state's errors are never put down to the measurements alone: the data can seldom tell, and a fitted curve
        then absorbs what shook the state, with intervals that are far too narrow.
        """
        measured, plain = self.measured, self.noise._replace(environmental=False)
        if not measured.is_state:
            return (plain._replace(carry="measurements"),) * 3
        nudged = plain._replace(carry="dynamics")
        may_be_shaken = measured.non_negative and not measured.variable.noise.family
        shaken = nudged._replace(knee=None, environmental=True) if may_be_shaken else nudged
        return nudged, shaken, plain._replace(carry="both") if len(measured.rows) >= _TO_TELL_APART else nudged


class Suggestions:
    """Noise models to try for a `problem` whose best `vector` gives these `predicted` values."""

    def __init__(self, problem: EstimationProblem, vector: Floats, predicted: Mapping[str, Predicted]) -> None:
        prepared = problem.prepared
        self._n, self._current = prepared.observations, dict(zip(prepared.measured, problem.noise, strict=True))
        self._values = dict(zip((unknown.name for unknown in problem.unknowns), vector.tolist(), strict=True))
        self._residuals = {
            own.name: _Residuals.of(own, self._current[own.name], predicted[own.name])
            for own in open_variables(prepared)
        }

    def _changed(self, new: Mapping[str, VariableNoise]) -> NoiseModel:
        return tuple({**self._current, **new}.values())

    def following(self, other: NoiseModel) -> NoiseModel:
        """Another model's noise, with errors carried over wherever this model's are or seem to be."""
        new = {name: own for name, own in zip(self._current, other, strict=True) if name in self._residuals}
        for name, own in self._residuals.items():
            if not new[name].carry and (own.noise.carry or own.autocorrelated()):
                new[name] = new[name]._replace(carry="dynamics" if own.measured.is_state else "measurements")
        return self._changed(new)

    def without_odd_ends(self, other: NoiseModel) -> list[NoiseModel]:
        """Another noise, but plain and without its suspect end for each variable that has one and no wild value."""
        noise = dict(zip(self._current, other, strict=True))
        new = {
            name: VariableNoise(
                carry=noise[name].carry if own.measured.variable.noise.correlated else None, wild=(row,)
            )
            for name, own in self._residuals.items()
            if (row := own.measured.suspect) is not None and not noise[name].wild
        }
        return [tuple((noise | {name: own}).values()) for name, own in new.items()]

    def _simpler(self) -> dict[str, VariableNoise]:
        """Without the ways of carrying over that may not be needed."""
        simpler = {}
        for name, own in self._residuals.items():
            last = self._values.get(noise_name(name, "correlation" if own.noise.autoregressive else "gain"), 0.0)
            if own.noise.carry and len(own.errors) * last**2 < _NEEDED * math.log(self._n):
                if own.noise.carry == "both":
                    simpler[name] = own.noise._replace(carry="dynamics")
                elif own.measured.variable.noise.correlated is None:
                    simpler[name] = own.noise._replace(carry=None, environmental=False)
        return simpler

    def groups(self) -> Iterator[list[NoiseModel]]:
        """Groups of rival changes, the most basic first."""
        residuals, changed = self._residuals, self._changed
        yield [
            changed({name: own.without_wild() for name, own in residuals.items()}),
            changed({name: own.rescaled(self._n) for name, own in residuals.items()}),
        ]
        ways = {name: own.ways_to_carry() for name, own in residuals.items() if own.noise.carry or own.autocorrelated()}
        new = [name for name in ways if not residuals[name].noise.carry]
        yield [changed({name: own[way] for name, own in ways.items()}) for way in range(3)]
        yield [changed({name: ways[name][0]}) for name in new if len(ways) <= _ONE_BY_ONE]
        simpler = self._simpler()
        yield [
            changed(simpler),
            *(changed({name: own}) for name, own in simpler.items() if len(simpler) <= _ONE_BY_ONE),
        ]
