"""Profile likelihoods: the least deviance with one unknown held at each of some values."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import PRECISE, TIGHT, Accuracy
from scipm_asp.estimation.problem import EstimationProblem

_ACCURACY = Accuracy(tolerance=1e-5, floor=1e-5, steps=3000, ceiling=1e15, resolution=200, slides=5000)
_ITERATIONS, _SENSITIVE_ITERATIONS = 25, 300
LEAST_FALL = 0.5  # in deviance, that is more than the descents' own error
_HARMLESS = 0.2  # an integrator's error in the deviance; it moves an interval's end by under 3% of its distance
_PRECISION = 0.01  # of a descent, in deviance
_CLOSE = 0.03  # an end is found when the root of the rise is within this share of the threshold's
_ROUNDS = 10
_STRIDE = 3.0  # a search goes at most so many times as far in the next round
_FIRST_REACH = 0.1  # of the range on the search scale
_FLAT, _RIDGE = 0.1, 0.3  # on a ridge, the root is under the first share of its goal at the second of the way
_AT_BOUND = 1e-6  # of the range on the search scale; a descent may stop just short of a bound


def fine_enough(problem: EstimationProblem, vector: Floats, loose: Accuracy) -> Accuracy:
    """`loose`, or a tighter accuracy if its own error would pass for a change in the deviance near `vector`.

    That happens with precise data, and where small errors grow, as in long cycles.
    """
    compiled = problem.compiled()
    (exact,) = problem.deviances(compiled.run(vector[None], TIGHT).totals)
    for accuracy in loose, PRECISE:
        if abs(problem.deviances(compiled.run(vector[None], accuracy).totals)[0] - exact) < _HARMLESS:
            return accuracy
    return TIGHT


class BetterFit(NamedTuple):
    """With the unknown of this `name` held at `value`, and the others fitted again, the deviance has this `fall`."""

    name: str
    value: float
    fall: float


class Trace(NamedTuple):
    """A point on a profile: how far its unknown is from the optimum, all positions, and the root of the rise."""

    distance: float
    position: Floats
    root: float


@dataclass
class End:
    """The search for one end of an unknown's interval, in the direction `sign`, on the search scale."""

    unknown: int
    sign: int
    goal: float
    room: float
    direction: Floats
    inside: Trace
    distance: float
    outside: Trace | None = None
    found: bool = False
    flat_until: float = 0.0

    def take(self, point: Trace) -> None:
        """Note a new point, and choose the next distance."""
        if point.root < _FLAT * self.goal:
            self.flat_until = max(self.flat_until, point.distance)
        if point.root < self.goal:
            if point.distance > self.inside.distance:
                self.direction = (point.position - self.inside.position) / (point.distance - self.inside.distance)
            before, self.inside = self.inside, point
        else:
            before, self.outside = self.inside, point
        inside, outside = self.inside, self.outside
        if outside:
            share = (self.goal - inside.root) / (outside.root - inside.root) if outside.root < 3 * self.goal else 0.3
            self.found = abs(point.root / self.goal - 1) < _CLOSE or outside.distance < (1 + _CLOSE) * inside.distance
            self.distance = inside.distance + (share if self.found else min(max(share, 0.1), 0.9)) * (
                outside.distance - inside.distance
            )
            return
        slope = (inside.root - before.root) / max(inside.distance - before.distance, 1e-300)
        ahead = inside.distance + (self.goal - inside.root) / slope if slope > 0 else math.inf
        self.found = inside.distance >= self.room or (
            inside.root > (1 - _CLOSE) * self.goal and ahead < 1.2 * inside.distance
        )
        self.distance = min(ahead, _STRIDE * inside.distance, self.room)


class Profiler:
    """Profiles of a `problem` about its optimum `vector`. One simulation takes `cost` nominal seconds.

    A `sensitive` trajectory needs a finer integration and longer descents.
    """

    def __init__(self, problem: EstimationProblem, vector: Floats, sensitive: bool = False) -> None:
        self._problem, self._compiled, self._vector = problem, problem.compiled(), vector
        self._accuracy = PRECISE if sensitive else fine_enough(problem, vector, _ACCURACY)
        self._iterations = _ITERATIONS if self._accuracy is _ACCURACY else _SENSITIVE_ITERATIONS
        self._no_worse: list[tuple[int, Floats]] = []  # held unknowns and positions at which the deviance did not rise
        self.centre = problem.box.position(vector)
        self._least = float(
            problem.deviances(self._compiled.run(vector[None], self._accuracy, curvature=True).totals)[0]
        )
        self.cost = self._compiled.seconds

    def rises(self, positions: Floats, unknowns: list[int]) -> tuple[Floats, Floats]:
        """Descend from each row of `positions` with one of `unknowns` held. Gives the rises and the new positions."""
        problem = self._problem
        held = np.tile(problem.held, (len(unknowns), 1))
        held[range(len(unknowns)), unknowns] = True
        results = self._compiled.run(
            problem.box.value(positions.clip(0, 1)),
            self._accuracy,
            iterations=self._iterations,
            held=held,
            reweight=problem.reweights,
            settled=_PRECISION / problem.prepared.observations,
            damping=0.03,
        )
        return problem.deviances(results.totals) - self._least, problem.box.position(results.values)

    def end(self, unknown: int, sign: int, threshold: float, reach: float, direction: Floats) -> End:
        """A search that first looks `reach` away, while the other unknowns move along `direction`."""
        room = float(1 - self.centre[unknown] if sign > 0 else self.centre[unknown])
        start, first = Trace(0.0, self.centre, 0.0), min(reach, _FIRST_REACH, room)
        return End(
            unknown, sign, math.sqrt(threshold), room, sign * direction, start, max(first, 0.0), found=room < 1e-12
        )

    def advance(self, ends: list[End]) -> None:
        """One round of each search. Each tries the others where they were, and moved on along their path."""
        starts = np.repeat([end.inside.position for end in ends], 2, axis=0)
        for k, end in enumerate(ends):
            starts[2 * k] += (end.distance - end.inside.distance) * end.direction
            starts[2 * k : 2 * k + 2, end.unknown] = self.centre[end.unknown] + end.sign * end.distance
        unknowns = [end.unknown for end in ends]
        rises, positions = self.rises(starts[::2], unknowns)
        if doubtful := [k for k, end in enumerate(ends) if rises[k] > (1.5 * end.goal) ** 2]:
            again, moved = self.rises(starts[1::2][doubtful], [unknowns[k] for k in doubtful])
            positions[doubtful] = np.where((again < rises[doubtful])[:, None], moved, positions[doubtful])
            rises[doubtful] = np.minimum(again, rises[doubtful])
        for end, rise, position in zip(ends, rises.tolist(), positions, strict=True):
            end.take(Trace(end.distance, position, math.sqrt(max(rise, 0.0))))
            self._no_worse += [(end.unknown, position)] * (rise <= 0)

    def better_fit(self) -> BetterFit | None:
        """The best point so far, if it beats the optimum when both are integrated tightly."""
        if not self._no_worse:
            return None
        problem, (unknowns, positions) = self._problem, zip(*self._no_worse, strict=True)
        vectors = problem.box.value(np.array(positions))
        deviances = problem.deviances(self._compiled.run(np.vstack([self._vector, vectors]), TIGHT).totals)
        best = int(deviances[1:].argmin())
        k, fall = unknowns[best], float(deviances[0]) - float(deviances[1 + best])
        return BetterFit(problem.unknowns[k].name, float(vectors[best, k]), fall) if fall > LEAST_FALL else None

    def find(self, ends: list[End], budget: float) -> None:
        """Go on until all ends are found, or the work has cost `budget` nominal seconds."""
        for _ in range(_ROUNDS):
            if not (open_ends := [end for end in ends if not end.found]) or self._compiled.seconds > budget:
                return
            self.advance(open_ends)
        for end in ends:
            end.found = end.found or end.outside is not None

    def value(self, end: End) -> float:
        box, k = self._problem.box, end.unknown
        if end.distance >= end.room:
            return float(box.high[k] if end.sign > 0 else box.low[k])
        return float(box.value(self.centre + end.sign * end.distance)[k])

    def ends_a_ridge(self, end: End) -> bool:
        """Whether the profile is flat until another value, which makes up for this one, reaches a bound."""
        points = np.array([own.position for own in (end.inside, end.outside) if own])
        stopped = (np.minimum(points, 1 - points) < _AT_BOUND) & (np.abs(points - self.centre) > _AT_BOUND)
        return bool(end.flat_until > _RIDGE * end.distance and np.delete(stopped, end.unknown, axis=1).any())
