"""Descents from many starts on one estimation problem.

The error surface of an ODE is rough, so several kinds of start race each other on a loose integration. Points are
compared by their *misfit*, which is the error under a named loss, and behaves like one under any likelihood.
"""

import math
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import PRECISE, TIGHT, Accuracy
from scipm_asp.dynamics.kernel.opcodes import FINE, REASONS, TOO_MANY_STEPS
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.problem import EstimationProblem
from scipm_asp.estimation.types import Values
from scipm_asp.fitting.points import Points, unjudged
from scipm_asp.fitting.starts import Starts
from scipm_asp.fitting.strategy import GLANCE, POLISH, ROUGH, STRATEGY, Descent, Strategy

FIELD = 8  # the fewest starts that race each other
_BUDGETS = (200, 0.85), (20_000, 1.0)  # steps for screening, and the share of draws that must have needed more
_SPARE_STEPS = 30  # in each experiment, that any point of a race may take
OTHER_BASIN = 1.05  # points that end above this multiple of the best misfit are in another basin
_NEAR = 1.3  # a loose descent may end with this multiple of the misfit that its basin has
_WARM_EACH = 4  # the fewest starts from each warm start
_WARM_DRAWS = 24
_HOLDS = 2e-3  # the share by which a polished misfit may change at tight tolerance
_CLEAR_LEAD = 1.05  # a polished point must not end above this multiple of the next one's loose misfit
_LOST = 1e-12  # the squared share of a value that is lost in the integrator's own error
_CALL_SECONDS = 5e-5  # nominal, for the Python around each call of the kernel
_UNSTABLE = "unstable: the error changes with the integrator's tolerance"


class OutOfTime(Exception):
    """The search's deadline has passed."""


def misfit(prepared: PreparedData, deviance: Any) -> Any:
    """1 for the data's mean. It falls exponentially with the deviance, and far above 1 it rises in proportion."""
    excess = (deviance - prepared.reference) / prepared.observations
    return np.where(excess < 1, np.exp(np.minimum(np.maximum(excess, -690), 1)), math.e * excess)


def negligible(prepared: PreparedData) -> float:
    """A misfit so small that it is lost in the integrator's own error."""
    loss = prepared.loss.loss
    shares = [(own.values**2).max() / prepared.loss.variances[name] for name, own in prepared.measured.items()]
    return (
        _LOST * (1.0 if loss.logarithms else sum(shares) / len(shares)) * (1 if loss.scaled else prepared.observations)
    )


@dataclass
class AttemptWork:
    """What an attempt has done so far on all its problems, in nominal `seconds`. It ends at the `deadline`."""

    deadline: float = math.inf
    seconds: float = 0.0
    starts: int = 0
    failures: Counter[str] = field(default_factory=Counter)


class MultiStart:
    """One attempt's descents. The noise begins with its values in `around`, or with typical ones.

    If the trajectories are `sensitive`, as chaotic ones are, none is integrated loosely.
    """

    def __init__(
        self, problem: EstimationProblem, seed: list[int], around: Values | None = None, strategy: Strategy = STRATEGY
    ) -> None:
        self.problem, self.compiled, self.work = problem, problem.compiled(), AttemptWork()
        self.starts = Starts(problem, seed, around, strategy.central)
        self.strategy, self._accuracy, self._outcome = strategy, ROUGH, np.zeros(0)
        self._held = {True: problem.held.astype(float), False: (problem.held | problem.of_noise).astype(float)}
        self._reweights, prepared = problem.reweights, problem.prepared
        self._staged = self._reweights or bool(problem.of_noise.any())
        self.nudges = bool(strategy.nudged) and any(own.is_state for own in prepared.measured.values())
        self.penalty = problem.noise_count * math.log(prepared.observations) * prepared.auto
        self.sensitive, self._around, self._seed = False, around, seed
        self.nudged_leaders = np.zeros((0, len(problem.unknowns)))

    def on(self, problem: EstimationProblem) -> "MultiStart":
        """The same attempt on another problem of the same structure."""
        other = MultiStart(problem, self._seed, self._around, self.strategy)
        other.work, other.sensitive = self.work, self.sensitive
        return other

    def taking(self, old: EstimationProblem, vectors: Floats) -> Floats:
        """Points under another noise as starts under this one. New gains and correlations are at their guesses."""
        new, places = self.problem, {(u.name, u.experiment): k for k, u in enumerate(old.unknowns)}
        source = np.array([places.get((u.name, u.experiment), -1) for u in new.unknowns], np.intp)
        rescaled = new.of_noise & ~new.box.linear & ([own.knee for own in old.noise] != [own.knee for own in new.noise])
        return np.where((source >= 0) & ~rescaled, np.pad(vectors, ((0, 0), (0, 1)))[:, source], self.starts.noise)

    def taken_from(self, other: "MultiStart", points: Points) -> Points:
        """The best points of a search with the same unknowns, as this one scores them."""
        self._accuracy, self.nudged_leaders = other._accuracy, other.nudged_leaders
        return self.run(replace(points, values=self.problem.box.clip(points.values))[:FIELD], self._accuracy, True)

    def run(self, points: Points, accuracy: Accuracy, final: bool, **options: Any) -> Points:
        if not points:
            return points
        if time.time() > self.work.deadline:
            raise OutOfTime
        options = {"held": self._held[final], "reweight": final and self._reweights} | options
        if self.sensitive and accuracy.tolerance > PRECISE.tolerance:
            accuracy = POLISH._replace(tolerance=PRECISE.tolerance)
        before = self.compiled.seconds
        results = self.compiled.run(points.values, accuracy, **options)
        self._outcome = results.outcome
        self.work.seconds += self.compiled.seconds - before + _CALL_SECONDS
        if results.outcome.any():
            self.work.failures.update(REASONS[outcome] for outcome in results.outcome.tolist() if outcome != FINE)
        deviances = self.problem.deviances(results.totals, common_noise=not final) + self.penalty
        return Points(results.values, misfit(self.problem.prepared, deviances), points.roots, results.steps).ranked()

    def race(self, points: Points, accuracy: Accuracy, final: bool, **options: Any) -> Points:
        """`run`, without the points that are far harder to integrate than the best. They lose, and hold up the rest."""
        if points and self.strategy.harder:
            spare = _SPARE_STEPS * len(self.problem.prepared.problem.data.experiments)
            most = self.strategy.harder * points.steps[points.misfits.argmin()] + spare
            points = points[(points.steps <= most) | (points.steps == math.inf)]
            accuracy = accuracy._replace(most_steps=most)
        return self.run(points, accuracy, final, **options)

    def descend(self, points: Points, descents: Iterable[Descent]) -> Points:
        """The points after each of some descents in turn, best first."""
        for own in descents:
            accuracy = self._accuracy._replace(tolerance=own.tolerance, floor=own.tolerance)
            options = {name: getattr(own, name) for name in ("iterations", "nudging", "settled", "damping")}
            points = self.race(points[: max(round(own.share * len(points)), FIELD)], accuracy, own.final, **options)
        return points

    def screen(self, values: Floats, keep: int, final: bool = False, nudging: float = 0.0) -> Points:
        """The best of some new starts. Their step budget is small, unless nearly all of them need more."""
        if not (drawn := unjudged(values)):
            return drawn
        found = self.run(drawn, GLANCE, final, nudging=nudging)
        for steps, share in _BUDGETS:
            if np.mean(self._outcome == TOO_MANY_STEPS) >= share or (not found and TOO_MANY_STEPS in self._outcome):
                if steps > ROUGH.steps:
                    calmed = unjudged(self.starts.calmed(values[:FIELD]))
                    found = (found + self.run(calmed, GLANCE, final, nudging=nudging)).ranked()
                    if found or self._known_to_be_easy:
                        break
                self._accuracy = ROUGH._replace(steps=max(self._accuracy.steps, 3 * steps))
                del self.work.failures[REASONS[TOO_MANY_STEPS]]  # the larger budget shows what really happens
                longer = ROUGH._replace(steps=steps, rationed=True)
                found = (found + self.run(drawn[: max(keep, FIELD)], longer, final, nudging=nudging)).ranked()
        found = found[:keep]
        self.work.starts += len(found)
        return replace(found, roots=np.array([1 << (self.work.starts - 1 - k) for k in range(len(found))], object))

    @cached_property
    def _known_to_be_easy(self) -> bool:
        """Whether the values in `around` need no more than the usual budget. Starts that need far more are astray."""
        return bool(self._around and not self.compiled.run(self.starts.completed([self._around]), ROUGH).outcome[0])

    def _varied(self, points: Points, count: int) -> Points:
        """The points, made up to a number with small variations on the best two."""
        copies = points[:2].cycled(count - len(points))
        return points + replace(copies, values=self.starts.jittered(copies.values))

    def _nudged(self, count: int) -> Points:
        """Descend while the simulation is nudged to the data ever more weakly. Each stage's leaders are kept."""
        first, box = self.strategy.nudged[0], self.problem.box
        points = self.screen(self.starts.random(self.strategy.draws * count, at_data=0.5), count, nudging=first.nudging)
        released = points[:0]
        for place, descent in enumerate(self.strategy.nudged):
            points = self.descend(points, [descent]).distinct(box)
            if place < 2:
                self.nudged_leaders = np.vstack([self.nudged_leaders, points.values[:2]])
            released = points[: count // 4] + released
            points = self._varied(points[: count - count // 4], count)
        return released

    def fresh(self, count: int) -> Points:
        """Where so many random starts end."""
        count, strategy = max(count, FIELD), self.strategy
        draws = strategy.draws * count // (2 if self.nudges else 1)
        points = self.descend(self.screen(self.starts.random(draws, at_data=0.3), count), strategy.plain)
        if self.nudges:
            kept = count // 2 if strategy.plain else 0
            points = (self._nudged(count // 2 if kept else count) + points[:kept]).distinct(self.problem.box)
        return self.descend(points, [own for own in strategy.released if self._staged or not own.final])

    def warm(self, warm_starts: tuple[Values, ...]) -> Points:
        """Where descents from other structures' values end."""
        values = self.starts.warm(warm_starts, max(_WARM_EACH, _WARM_DRAWS // len(warm_starts)))
        descents = self.strategy.warm_nudged if self.nudges else ()
        points = self.screen(values, FIELD // 2 if descents else FIELD, final=True)
        if descents:
            nudged = self.descend(self.screen(values, FIELD, nudging=descents[0].nudging), descents)
            self.nudged_leaders = np.vstack([self.nudged_leaders, nudged.values[:1], values[:1]])
            points += nudged[: FIELD - len(points)]
        return self.descend(points, self.strategy.warm)

    def settle(self, points: Points) -> Points:
        return self.descend(points.within(_NEAR).distinct(self.problem.box)[:FIELD], [self.strategy.settling])

    def polish(self, points: Points, iterations: int = 100, settled: float = 3e-5) -> Points:
        """The best point whose misfit holds at tight tolerance. Where it does not, the integration was too loose."""
        lost = negligible(self.problem.prepared)
        for place in range(len(points)):
            point = points[place : place + 1]
            for accuracy in POLISH, PRECISE._replace(tolerance=1e-8):
                point = self.run(point, accuracy, True, iterations=iterations, settled=settled, damping=0.1)
                checked = self.run(point, TIGHT, True)
                if checked and math.isclose(checked.best, point.best, rel_tol=_HOLDS, abs_tol=lost):
                    rivals = points[place + 1 :]
                    if checked.best < _CLEAR_LEAD * rivals.best:
                        return checked
                    return (checked + self.polish(rivals)).ranked()[:1]
            self.work.failures[_UNSTABLE] += len(checked) * self.work.failures.total() + len(checked)
        return points[:0]

    def judge(self, values: Floats) -> Points:
        return self.run(unjudged(values), TIGHT, True)
