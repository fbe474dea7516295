"""Finding one structure's best values.

The error surface of an ODE is rough, so several kinds of start race each other on a loose integration. The winner is
polished on a fine one, and the error that is reported comes from a free simulation at tight tolerance.
"""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.kernel.layout import LANES
from scipm_asp.dynamics.kernel.opcodes import FINE, REASONS, TOO_MANY_STEPS
from scipm_asp.dynamics.machine import PRECISE, TIGHT, Accuracy
from scipm_asp.fitting.bench import Bench
from scipm_asp.fitting.held_out import held_out_error
from scipm_asp.fitting.objective import Objective, objective_of
from scipm_asp.fitting.points import Points
from scipm_asp.fitting.starts import Starts
from scipm_asp.fitting.types import Fit, Task, Values

_GLANCE = Accuracy(tolerance=2e-2, floor=1e-2, steps=25, ceiling=1e12, rationed=True)
_ROUGH = Accuracy(tolerance=1e-3, floor=1e-3, steps=600, ceiling=1e12)
_POLISH = Accuracy(tolerance=2e-6, floor=1e-6, steps=5000, ceiling=1e15, resolution=400, slides=20_000)
_PULLS = (1.0, 10), (0.4, 4), (0.15, 5), (0.05, 5)  # the share of the way to the data, and the iterations spent on it
_HINT_PULL = 0.3
_FREE_ITERATIONS = 10
_AGREE = 1.01  # starts agree if their errors are within this factor
_UNSTABLE = "unstable: the error changes with the integrator's tolerance"


class _Race:
    """One attempt's descents. Until a step is `final`, all variables are taken to share one level of noise."""

    def __init__(self, objective: Objective, seed: list[int]) -> None:
        self._objective, self._machine, self._starts = objective, objective.machine(), Starts(objective, seed)
        self._own_noise = objective.bench.yardstick.loss.own_noise and len(objective.bench.counts) > 1
        self._accuracy, self._outcome = _ROUGH, np.zeros(0)
        self.failures = Counter[str]()
        self.started = 0

    def _run(self, points: Points, accuracy: Accuracy, final: bool, **options: Any) -> Points:
        results = self._machine.run(points.values, accuracy, reweight=final and self._own_noise, **options)
        self._outcome = results.outcome
        self.failures.update(REASONS[outcome] for outcome in results.outcome.tolist() if outcome != FINE)
        return Points(results.values, self._objective.errors(results.squares, final), points.roots).ranked()

    def _screen(self, values: Floats, keep: int, final: bool = False, pull: float = 0.0) -> Points:
        """The best of some new starts. Their step budget is small, unless nearly all of them need more."""
        if not (drawn := unjudged(values)):
            return drawn
        found = self._run(drawn, _GLANCE, final, pull=pull)
        for steps, share in (200, 0.85), (20_000, 1.0):
            if np.mean(self._outcome == TOO_MANY_STEPS) >= share or (not found and TOO_MANY_STEPS in self._outcome):
                self._accuracy = _ROUGH._replace(steps=max(self._accuracy.steps, 3 * steps))
                del self.failures[REASONS[TOO_MANY_STEPS]]  # the larger budget shows what really happens
                longer = _ROUGH._replace(steps=steps, rationed=True)
                found = self._run(drawn[: max(keep, LANES)], longer, final, pull=pull)
        found = found[:keep]
        self.started += len(found)
        return replace(found, roots=np.array([1 << k for k in range(self.started - len(found), self.started)], object))

    def _descend(self, points: Points, iterations: int, final: bool = False, pull: float = 0.0) -> Points:
        settled = 1e-2 if pull else 3e-3
        return self._run(points, self._accuracy, final, iterations=iterations, pull=pull, settled=settled, damping=3.0)

    def _varied(self, points: Points, count: int) -> Points:
        """The points, made up to a number with small variations on the best two."""
        copies = points[:2].cycled(count - len(points))
        return points + replace(copies, values=self._starts.jittered(copies.values))

    def _reshuffled(self, points: Points, iterations: int) -> Points:
        """Add descents from the leaders with some values redrawn.

        Under a full pull each state is fitted almost alone, so one process can be mended without spoiling the rest.
        """
        far = self._screen(self._starts.shaken(points[:4].cycled(3 * LANES).values), LANES, pull=1.0)
        return (points + self._descend(far, iterations, pull=1.0)).ranked().distinct(self._objective.box)

    def pulled(self, count: int) -> Points:
        """Descend while the simulation is pulled to the data ever more weakly. Each stage's leaders are kept."""
        points = self._screen(self._starts.random(4 * count, at_data=0.5), count, pull=_PULLS[0][0])
        released = points[:0]
        for pull, iterations in _PULLS:
            points = self._descend(points, iterations, pull=pull).distinct(self._objective.box)
            for _ in range((count - LANES) // 4 if pull == 1 else 0):
                points = self._reshuffled(points, iterations)
            released = points[: count // 4] + released
            points = self._varied(points[: count - count // 4], count)
        return released

    def plain(self, count: int) -> Points:
        """Descend freely, which does better for structures that cannot follow the data."""
        points = self._screen(self._starts.random(2 * count, at_data=0.3), count)
        return self._descend(points, 7)[: count // 2]

    def fresh(self, count: int) -> Points:
        count = max(count, LANES)
        points = self._descend(self.pulled(count // 2) + self.plain(count), _FREE_ITERATIONS)
        return (
            self._descend(points[: max(LANES, count // 4)], _FREE_ITERATIONS, final=True) if self._own_noise else points
        )

    def hinted(self, hints: tuple[Values, ...]) -> Points:
        """Descend from other structures' values: directly, and after a pull, since new processes shift the cycles."""
        values = self._starts.hinted(hints, max(4, 3 * LANES // len(hints)))
        direct = self._screen(values, LANES // 2, final=True)
        pulled = self._descend(self._screen(values, LANES, pull=_HINT_PULL), 5, pull=_HINT_PULL)
        return self._descend(direct + pulled[: LANES - len(direct)], _FREE_ITERATIONS, final=True)

    def hop(self, points: Points) -> Points:
        """Descend from near the best two points, and from further off."""
        far = self._screen(self._starts.shaken(points[:2].cycled(2 * LANES).values), LANES // 2)
        return self._descend(self._varied(points[:2], LANES - len(far)) + far, _FREE_ITERATIONS, final=True)

    def settle(self, points: Points) -> Points:
        leaders = points.within(1.3).distinct(self._objective.box)[:LANES]
        return self._run(leaders, self._accuracy, True, iterations=25, settled=6e-4, damping=0.3)

    def polish(self, points: Points, iterations: int = 100, settled: float = 3e-5) -> Points:
        """The best point whose error holds at tight tolerance. Where it does not, the integration was too loose."""
        for place in range(len(points)):
            point = points[place : place + 1]
            for accuracy in _POLISH, PRECISE._replace(tolerance=1e-8):
                point = self._run(point, accuracy, True, iterations=iterations, settled=settled, damping=0.1)
                checked = self._run(point, TIGHT, True)
                if checked and math.isclose(checked.best, point.best, rel_tol=2e-3, abs_tol=self._objective.negligible):
                    rivals = points[place + 1 :]
                    if checked.best < 1.05 * rivals.best:
                        return checked
                    return (checked + self.polish(rivals)).ranked()[:1]
            self.failures[_UNSTABLE] += len(checked) * self.failures.total() + len(checked)
        return points[:0]

    def judge(self, values: Floats) -> Points:
        return self._run(unjudged(values), TIGHT, True)


def unjudged(values: Floats, error: float = math.inf) -> Points:
    return Points(values, np.full(len(values), error), np.zeros(len(values), object))


def _search(race: _Race, task: Task, held: Points) -> tuple[Points, Points]:
    """Where the starts ended, and the best of them if it beats what is held."""
    if held and not task.starts and not task.hints:
        # A long, curved valley falls so slowly at first that the usual polish takes it for the bottom.
        return held[:0], race.polish(held, iterations=1000, settled=1e-7)
    field = race.fresh(task.starts) if task.starts else held[:0]
    if task.hints:
        field = (field + race.hinted(task.hints)).ranked()
    if not field and not held:
        field = race.fresh(8 * LANES)
    for _ in range(task.starts // (3 * LANES)):
        field = (field + race.hop((field + held).ranked())).ranked()
    if field.best < min(1.03 * held.best, 1.3 * task.hopeless):
        field = race.settle(field)
    if field.best >= (1 - 1e-4) * held.best:
        return field, field[:0]
    judged = race.judge(field.values[:1]) if field.best > task.hopeless else field[:0]
    if math.isclose(judged.best, field.best, rel_tol=0.02):
        return field, judged
    return field, race.polish(field[:3])


def fit(bench: Bench, task: Task) -> Fit:
    """The structure's best fit from this attempt and the earlier one."""
    objective, earlier = objective_of(bench, task.structure), task.earlier or Fit(task.structure)
    race, k = _Race(objective, [task.seed, int(task.structure.id, 16)]), len(objective.unknowns)
    held = unjudged(objective.vector(earlier.values)[None] if earlier.values else np.zeros((0, k)), earlier.error)
    field, winner = _search(race, task, held) if k else (held[:0], race.judge(np.zeros((1, 0))))
    error = min(winner.best, earlier.error)
    agreeing = field.within(_AGREE).starts() if field.best <= _AGREE * error + objective.negligible or winner else 0
    agreeing += earlier.agreeing if earlier.error <= _AGREE * error else 0
    result = earlier._replace(k=k, starts=earlier.starts + race.started, agreeing=agreeing)
    if winner.best < earlier.error:
        values = objective.values(winner.values[0])
        test_error = held_out_error(bench, objective.system, values)
        return result._replace(
            error=error, values=values, test_error=test_error, failure=None, agreeing=max(agreeing, 1)
        )
    return result if earlier.values else result._replace(failure=max(race.failures, key=race.failures.__getitem__))
