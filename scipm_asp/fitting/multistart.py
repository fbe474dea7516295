"""Descents from many starts on one estimation problem.

The error surface of an ODE is rough, so several kinds of start race each other on a loose integration. Points are
compared by their *misfit*, which is the error under a named loss, and behaves like one under any likelihood.
"""

import math
from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import PRECISE, TIGHT, Accuracy
from scipm_asp.dynamics.kernel.layout import LANES
from scipm_asp.dynamics.kernel.opcodes import FINE, REASONS, TOO_MANY_STEPS
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.problem import EstimationProblem
from scipm_asp.estimation.types import Values
from scipm_asp.fitting.points import Points, unjudged
from scipm_asp.fitting.starts import Starts

_GLANCE = Accuracy(tolerance=2e-2, floor=1e-2, steps=25, ceiling=1e12, rationed=True)
_ROUGH = Accuracy(tolerance=1e-3, floor=1e-3, steps=600, ceiling=1e12)
POLISH = Accuracy(tolerance=2e-6, floor=1e-6, steps=5000, ceiling=1e15, resolution=400, slides=20_000)
_NUDGES = (1.0, 10), (0.4, 4), (0.15, 5), (0.05, 5)  # the share of the way to the data, and the iterations spent on it
_WARM_NUDGE = 0.3
_FREE_ITERATIONS = 10
_UNSTABLE = "unstable: the error changes with the integrator's tolerance"


def misfit(prepared: PreparedData, deviance: Any) -> Any:
    """1 for the data's mean. It falls exponentially with the deviance, and far above 1 it rises in proportion."""
    excess = (deviance - prepared.reference) / prepared.observations
    return np.where(excess < 1, np.exp(np.clip(excess, -690, 1)), math.e * excess)


class MultiStart:
    """One attempt's descents. Until a step is `final`, the noise keeps the values in `around`, or typical ones."""

    def __init__(self, problem: EstimationProblem, seed: list[int], around: Values | None = None) -> None:
        self.problem, self.compiled, self.starts = problem, problem.compiled(), Starts(problem, seed, around)
        self._accuracy, self._outcome = _ROUGH, np.zeros(0)
        self._held = {True: problem.held.astype(float), False: (problem.held | problem.of_noise).astype(float)}
        self._reweights, prepared = problem.reweights, problem.prepared
        self._staged = self._reweights or bool(problem.of_noise.any())
        self.penalty = problem.noise_count * math.log(prepared.observations) * prepared.auto
        self.failures = Counter[str]()
        self.started, self._around = 0, around
        self.nudged_leaders = np.zeros((0, len(problem.unknowns)))

    def run(self, points: Points, accuracy: Accuracy, final: bool, **options: Any) -> Points:
        options = {"held": self._held[final], "reweight": final and self._reweights} | options
        results = self.compiled.run(points.values, accuracy, **options)
        self._outcome = results.outcome
        self.failures.update(REASONS[outcome] for outcome in results.outcome.tolist() if outcome != FINE)
        deviances = self.problem.deviances(results.totals, common_noise=not final) + self.penalty
        return Points(results.values, misfit(self.problem.prepared, deviances), points.roots).ranked()

    def _screen(self, values: Floats, keep: int, final: bool = False, nudging: float = 0.0) -> Points:
        """The best of some new starts. Their step budget is small, unless nearly all of them need more."""
        if not (drawn := unjudged(values)):
            return drawn
        found = self.run(drawn, _GLANCE, final, nudging=nudging)
        for steps, share in (200, 0.85), (20_000, 1.0):
            if np.mean(self._outcome == TOO_MANY_STEPS) >= share or (not found and TOO_MANY_STEPS in self._outcome):
                if steps > _ROUGH.steps and self._known_to_be_easy:
                    break
                self._accuracy = _ROUGH._replace(steps=max(self._accuracy.steps, 3 * steps))
                del self.failures[REASONS[TOO_MANY_STEPS]]  # the larger budget shows what really happens
                longer = _ROUGH._replace(steps=steps, rationed=True)
                found = self.run(drawn[: max(keep, LANES)], longer, final, nudging=nudging)
        found = found[:keep]
        self.started += len(found)
        return replace(found, roots=np.array([1 << k for k in range(self.started - len(found), self.started)], object))

    @cached_property
    def _known_to_be_easy(self) -> bool:
        """Whether the values in `around` need no more than the usual budget. Starts that need far more are astray."""
        return bool(self._around and not self.compiled.run(self.starts.completed([self._around]), _ROUGH).outcome[0])

    def descend(self, points: Points, iterations: int, final: bool = False, nudging: float = 0.0) -> Points:
        settled = 1e-2 if nudging else 3e-3
        return self.run(
            points, self._accuracy, final, iterations=iterations, nudging=nudging, settled=settled, damping=3.0
        )

    def _varied(self, points: Points, count: int) -> Points:
        """The points, made up to a number with small variations on the best two."""
        copies = points[:2].cycled(count - len(points))
        return points + replace(copies, values=self.starts.jittered(copies.values))

    def _reshuffled(self, points: Points, iterations: int) -> Points:
        """Add descents from the leaders with some values redrawn.

        Under full nudging each state is fitted almost alone, so one process can be mended without spoiling the rest.
        """
        far = self._screen(self.starts.shaken(points[:4].cycled(3 * LANES).values), LANES, nudging=1.0)
        return (points + self.descend(far, iterations, nudging=1.0)).ranked().distinct(self.problem.box)

    def nudged(self, count: int) -> Points:
        """Descend while the simulation is nudged to the data ever more weakly. Each stage's leaders are kept."""
        points = self._screen(self.starts.random(4 * count, at_data=0.5), count, nudging=_NUDGES[0][0])
        released = points[:0]
        for nudging, iterations in _NUDGES:
            points = self.descend(points, iterations, nudging=nudging).distinct(self.problem.box)
            for _ in range((count - LANES) // 4 if nudging == 1 else 0):
                points = self._reshuffled(points, iterations)
            if nudging > _WARM_NUDGE:
                self.nudged_leaders = np.vstack([self.nudged_leaders, points.values[:2]])
            released = points[: count // 4] + released
            points = self._varied(points[: count - count // 4], count)
        return released

    def plain(self, count: int) -> Points:
        """Descend freely, which does better for structures that cannot follow the data."""
        points = self._screen(self.starts.random(2 * count, at_data=0.3), count)
        return self.descend(points, 7)[: count // 2]

    def fresh(self, count: int) -> Points:
        count = max(count, LANES)
        points = self.descend(self.nudged(count // 2) + self.plain(count), _FREE_ITERATIONS)
        return self.descend(points[: max(LANES, count // 4)], _FREE_ITERATIONS, final=True) if self._staged else points

    def warm(self, warm_starts: tuple[Values, ...]) -> Points:
        """Descend from other structures' values: directly, and after nudging, since new processes shift the cycles."""
        values = self.starts.warm(warm_starts, max(4, 3 * LANES // len(warm_starts)))
        direct = self._screen(values, LANES // 2, final=True)
        nudged = self.descend(self._screen(values, LANES, nudging=_WARM_NUDGE), 5, nudging=_WARM_NUDGE)
        return self.descend(direct + nudged[: LANES - len(direct)], _FREE_ITERATIONS, final=True)

    def hop(self, points: Points) -> Points:
        """Descend from near the best two points, and from further off."""
        far = self._screen(self.starts.shaken(points[:2].cycled(2 * LANES).values), LANES // 2)
        return self.descend(self._varied(points[:2], LANES - len(far)) + far, _FREE_ITERATIONS, final=True)

    def settle(self, points: Points) -> Points:
        leaders = points.within(1.3).distinct(self.problem.box)[:LANES]
        return self.run(leaders, self._accuracy, True, iterations=25, settled=6e-4, damping=0.3)

    def polish(self, points: Points, iterations: int = 100, settled: float = 3e-5) -> Points:
        """The best point whose misfit holds at tight tolerance. Where it does not, the integration was too loose."""
        for place in range(len(points)):
            point = points[place : place + 1]
            for accuracy in POLISH, PRECISE._replace(tolerance=1e-8):
                point = self.run(point, accuracy, True, iterations=iterations, settled=settled, damping=0.1)
                checked = self.run(point, TIGHT, True)
                if checked and math.isclose(checked.best, point.best, rel_tol=2e-3, abs_tol=self.negligible):
                    rivals = points[place + 1 :]
                    if checked.best < 1.05 * rivals.best:
                        return checked
                    return (checked + self.polish(rivals)).ranked()[:1]
            self.failures[_UNSTABLE] += len(checked) * self.failures.total() + len(checked)
        return points[:0]

    def judge(self, values: Floats) -> Points:
        return self.run(unjudged(values), TIGHT, True)

    @property
    def negligible(self) -> float:
        """A misfit so small that it is lost in the integrator's own error."""
        prepared = self.problem.prepared
        shares = [(own.values**2).max() / prepared.loss.variances[name] for name, own in prepared.measured.items()]
        return (
            1e-12
            * (1.0 if prepared.loss.loss.logarithms else float(np.mean(shares)))
            * (1 if prepared.loss.loss.scaled else prepared.observations)
        )
