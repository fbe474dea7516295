"""Choosing a model's noise from the data, wherever the library leaves it open.

The residuals suggest a change: noise that grows with the value, errors that carry over, or a wild value. The model is
fitted again under it, and BIC decides. So a structure that explains a pattern competes with noise that explains it.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.estimation.measured import Measured
from scipm_asp.estimation.noise import Carry, NoiseModel, VariableNoise
from scipm_asp.estimation.observations import WILD_SHARE, transformed
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.problem import Predicted, estimation
from scipm_asp.fitting.multistart import POLISH, MultiStart
from scipm_asp.fitting.points import Points, unjudged
from scipm_asp.structure import Structure

_FEWEST = 8  # measurements of a variable from which its noise can be told
_PER_WILD = 50  # at most one in so many measurements is wild, beside the first
_ROUNDS = 4
_WORTH_A_FIT = 0.5  # the fall in deviance that residuals must promise
_CARRY_EVIDENCE = 2.0  # n r^2 of the residuals' autocorrelation r, from which a fit may repay BIC's penalty
_GAINS = 0.3, 0.8  # starts for a new gain or correlation
_TRIAL = POLISH._replace(tolerance=3e-5, floor=1e-5, resolution=100, slides=500)


def _open(prepared: PreparedData) -> list[Measured]:
    """The variables of whose noise something is left to the data."""
    measured = prepared.measured.values() if prepared.auto and not prepared.problem.guesses_only else ()
    return [own for own in measured if own.variable.noise.correlated in (None, True) and len(own.rows) >= _FEWEST]


def _knees(measured: Measured) -> list[float | None]:
    """Constant noise, knees a factor of two apart, and noise in proportion to the value where all are positive."""
    largest = float(np.abs(measured.values).max())
    steps = min(int(math.log2(largest / measured.least)) + 1, 30) if largest else 0
    proportional = [measured.proportional_knee] if (measured.values > 0).all() else []
    return [None, *(largest / 2**k for k in range(steps)), *proportional]


def _scale_costs(
    measured: Measured, values: Floats, predicted: Floats, scale: Any, n: int
) -> dict[float | None, float]:
    """For each knee, the deviance and its penalty if these predictions stayed as they are."""
    knees = _knees(measured)
    grid = np.array([knee or 1e9 * np.abs(values).max() or 1.0 for knee in knees])[:, None]
    with np.errstate(all="ignore"):
        errors = (np.arcsinh(values / grid) - np.arcsinh(predicted / grid)) / scale
        costs = len(values) * np.log(np.mean(errors**2, axis=1)) + np.log(grid**2 + values**2).sum(axis=1)
    costs += [math.log(n) * ((knee or 0) > measured.proportional_knee) for knee in knees]
    return dict(zip(knees, np.nan_to_num(costs, nan=np.inf).tolist(), strict=True))


def first_noise(prepared: PreparedData) -> NoiseModel:
    """The noise that a search begins with."""
    return prepared.stated_noise


class _Residuals(NamedTuple):
    """One variable's residuals under its present noise."""

    measured: Measured
    noise: VariableNoise
    predicted: Predicted

    @property
    def kept(self) -> Any:
        return (self.measured.sides == 0) & ~np.isin(self.measured.rows, self.noise.wild)

    @property
    def may_be_environmental(self) -> bool:
        measured = self.measured
        return measured.is_state and measured.non_negative and not measured.variable.noise.family

    def errors(self, noise: VariableNoise) -> Floats:
        return (
            transformed(noise, self.measured.values) - transformed(noise, self.predicted.value)
        ) / self.predicted.scale

    def rescaled(self, n: int) -> VariableNoise:
        measured, kept = self.measured, self.kept
        if measured.variable.noise.family or kept.sum() < _FEWEST or self.noise.environmental:
            return self.noise
        costs = _scale_costs(measured, measured.values[kept], self.predicted.value[kept], self.predicted.scale[kept], n)
        best = min(costs, key=costs.__getitem__)
        return self.noise._replace(knee=best) if costs[best] < costs[self.noise.knee] - _WORTH_A_FIT else self.noise

    def without_wild(self) -> VariableNoise:
        """The noise with the largest errors called wild, as many as make that the better account."""
        measured, exact = self.measured, np.flatnonzero(self.measured.sides == 0)
        if measured.variable.noise.family or len(exact) <= _FEWEST or not np.ptp(measured.values):
            return self.noise
        squares = self.errors(self.noise)[exact] ** 2
        order = np.argsort(-squares)[: 1 + len(exact) // _PER_WILD]
        left = len(exact) - np.arange(len(order) + 1)
        sums = np.maximum(squares.sum() - np.append(0, np.cumsum(squares[order])), 1e-12 * squares.sum() + 1e-300)
        slopes = np.log(self.noise.knee**2 + measured.values[exact][order] ** 2) if self.noise.knee else 0.0
        each = 2 * math.log(np.ptp(measured.values) / WILD_SHARE) - slopes + np.zeros(len(order))
        costs = left * np.log(2 * math.pi * math.e * sums / left) + np.append(0, np.cumsum(each))
        # A fit leans toward a wild value, so its error understates what leaving it out would gain.
        costs[len(self.noise.wild) + 1 :] -= 3 * math.log(len(exact))
        return self.noise._replace(wild=tuple(sorted(measured.rows[exact[order[: np.argmin(costs)]]].tolist())))

    def carry_evidence(self) -> float:
        """n r^2 for a positive autocorrelation r of the errors, had none carried over; roughly so under nudging."""
        measured, kept = self.measured, self.kept
        if measured.at_rest:
            return 0.0
        stops, place = np.unique(measured.stops[kept], return_inverse=True)
        errors = np.bincount(place, self.errors(self.noise)[kept]) / np.bincount(place)
        follows = np.diff(measured.timeline.experiment_of(stops)) == 0
        r = (errors[1:] * errors[:-1])[follows].sum() / max(errors @ errors, 1e-300)
        return len(stops) * r * r * (r > 0) * (follows.sum() >= _FEWEST - 1)


def _proposals(search: MultiStart, vector: Floats) -> Iterator[list[NoiseModel]]:
    """Groups of rival changes, the most basic first."""
    problem, prepared = search.problem, search.problem.prepared
    traces, results = search.compiled.record(vector[None], _TRIAL)
    if results.outcome[0]:
        return
    current, predicted = dict(zip(prepared.measured, problem.noise, strict=True)), problem.predicted(traces[0])
    residuals = {own.name: _Residuals(own, current[own.name], predicted[own.name]) for own in _open(prepared)}

    def changed(new: dict[str, VariableNoise]) -> NoiseModel:
        return tuple((current | new).values())

    yield [
        changed({name: own.without_wild() for name, own in residuals.items()}),
        changed({name: own.rescaled(prepared.observations) for name, own in residuals.items()}),
    ]
    carrying = [n for n, own in residuals.items() if own.noise.carry or own.carry_evidence() > _CARRY_EVIDENCE]

    def carried(way: Carry) -> NoiseModel:
        return changed(
            {
                n: current[n]._replace(
                    carry=way if residuals[n].measured.is_state else "measurements", environmental=False
                )
                for n in carrying
            }
        )

    shaken = {
        name: current[name]._replace(carry="dynamics", knee=None, environmental=True)
        for name in carrying
        if residuals[name].may_be_environmental
    }
    nudged = dict(zip(current, carried("dynamics"), strict=True))
    yield [carried("dynamics"), carried("measurements"), changed(nudged | shaken)]
    weak = {u.name for u, value in zip(problem.unknowns, vector, strict=True) if u.name in problem.likelihood.carries}
    values = dict(zip((u.name for u in problem.unknowns), vector, strict=True))
    idle = [
        name
        for name, own in residuals.items()
        if own.measured.variable.noise.correlated is None
        and any(
            key.startswith(f"noise({name})")
            and len(own.measured.rows) * values[key] ** 2 < 3 * math.log(prepared.observations)
            for key in weak
        )
    ]
    yield [
        changed({name: current[name]._replace(carry=None, environmental=False) for name in names})
        for names in (idle, *([n] for n in idle))
    ]


def _refitted(
    search: MultiStart, structure: Structure, noise: NoiseModel, vectors: Floats
) -> tuple[MultiStart, Points]:
    old = search.problem
    trial = MultiStart(estimation(old.prepared, structure, noise), [0])
    places = {(u.name, u.experiment): k for k, u in enumerate(old.unknowns)}
    source = np.array([places.get((u.name, u.experiment), -1) for u in trial.problem.unknowns], np.intp)
    rescaled = (
        trial.problem.of_noise
        & ~trial.problem.box.linear
        & any(a.knee != b.knee for a, b in zip(old.noise, noise, strict=True))
    )
    starts = np.where(
        (source >= 0) & ~rescaled,
        np.append(vectors, np.zeros((len(vectors), 1)), axis=1)[:, source],
        trial.starts.noise,
    )
    if (new := (source < 0) & trial.problem.box.linear).any():
        starts = np.concatenate([np.where(new, gain, starts) for gain in _GAINS])
    return trial, trial.run(unjudged(starts), _TRIAL, True, iterations=30, settled=2e-4, damping=0.3)


def with_better_noise(
    search: MultiStart, structure: Structure, field: Points, cutoff: float
) -> tuple[MultiStart, Points]:
    """The search under the best noise that can be found from these points, and its points there, best first.

    A model whose misfit is far above `cutoff` keeps the noise that it has.
    """
    if not _open(search.problem.prepared) or not field or field.best > 1.3 * cutoff:
        return search, field
    tried, others = {search.problem.noise}, np.vstack([field.values[1:2], search.nudged_leaders[:2]])
    best = search.run(field[:1], _TRIAL, True, iterations=30, settled=2e-4, damping=0.3) or field[:1]
    first = search
    for _ in range(_ROUNDS):
        for group in _proposals(search, best.values[0]):
            starts = np.vstack([best.values[:1], others]) if search is first else best.values[:4]
            trials = [
                _refitted(search, structure, noise, starts) for noise in dict.fromkeys(group) if noise not in tried
            ]
            tried.update(group)
            if trials and (winner := min(trials, key=lambda trial: trial[1].best))[1].best < best.best:
                search, best = winner
                break
        else:
            break
    return search, (best + field[1:] if search is first else best.distinct(search.problem.box))
