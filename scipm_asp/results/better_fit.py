"""Intervals whose profiles also test the fit: a point on one may fit better than the estimate."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import TIGHT
from scipm_asp.fitting.profiles import End, Profiler, Trace
from scipm_asp.fitting.uncertainty import Uncertainty

LEAST_FALL = 0.5  # in deviance, that is more than the descents' own error


class BetterFit(NamedTuple):
    """With the unknown of this `name` held at `value`, and the others fitted again, the deviance has this `fall`."""

    name: str
    value: float
    fall: float


@dataclass
class _WatchedEnd(End):
    no_worse: list[Floats] = field(default_factory=list)  # the positions at which the deviance did not rise

    def take(self, point: Trace) -> None:
        self.no_worse += [point.position] * (point.root == 0)
        super().take(point)


class WatchedUncertainty(Uncertainty):
    """An `Uncertainty` that keeps what its profiles come across."""

    @cached_property
    def _watched(self) -> list[_WatchedEnd]:
        return []

    def _ends(self, profiler: Profiler, unknowns: list[int]) -> list[End]:
        ends = [_WatchedEnd(**vars(end)) for end in super()._ends(profiler, unknowns)]
        self._watched.extend(ends)
        return [*ends]

    @cached_property
    def better_fit(self) -> BetterFit | None:
        """The best point of the intervals' profiles, if it beats the estimate when both are integrated tightly."""
        self.estimates(profiles=True)
        problem, points = self.problem, [(end.unknown, own) for end in self._watched for own in end.no_worse]
        if not points:
            return None
        vectors = problem.box.value(np.array([position for _, position in points]))
        totals = problem.compiled().run(np.vstack([self._vector, vectors]), TIGHT).totals
        own, *others = problem.deviances(totals).tolist()
        found = [
            BetterFit(problem.unknowns[k].name, float(vector[k]), own - other)
            for (k, _), vector, other in zip(points, vectors, others, strict=True)
            if own - other > LEAST_FALL
        ]
        return max(found, key=lambda better: better.fall, default=None)
