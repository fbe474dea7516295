"""A search in progress: it fits structures stage by stage, saves them, and knows what earlier stages found.

Tasks depend only on earlier stages, so the results are the same however the work is shared out or interrupted.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Literal, NamedTuple

from scipm_asp.fitting.bench import Bench
from scipm_asp.fitting.types import Fit, Task, Values
from scipm_asp.results.inputs import Settings
from scipm_asp.scoring import CRITERIA, Score
from scipm_asp.search.workers import Workers
from scipm_asp.store import Store
from scipm_asp.structure import Structure

IMPROVEMENT = 3e-3  # the share by which an error must fall to count as news

Ending = Literal["finished", "stalled"]  # why a strategy ended, if it did so before it had tried all that was planned


class Progress(NamedTuple):
    """Of the `planned` structures (at most that many, in a guided search), `tried` are done."""

    activity: str
    tried: int
    planned: int
    refits: int
    best_error: float | None
    best_structure: Structure | None


class Ended(Exception):
    """The search is to end early. The argument says why."""


@dataclass
class Campaign:
    """`on_fit` hears of each new or improved fit, and returns False to stop the search."""

    bench: Bench
    settings: Settings
    store: Store
    workers: Workers
    planned: int
    deadline: float
    on_fit: Callable[[Fit], object] | None
    on_progress: Callable[[Progress], object] | None
    stage: int = 0
    tried: int = 0
    refits: int = 0
    leader: Fit | None = None

    def score(self, fit: Fit) -> float:
        """What steers the search. It is never the test error, which would leak held-out data into the fits."""
        criterion = CRITERIA[CRITERIA[self.settings.rank].guide]
        return criterion.of(Score(fit.error, fit.k, self.bench.observations, self.settings.loss))

    def known(self, structure: Structure) -> Fit | None:
        return self.store.fit(structure.id, self.stage)

    def error(self, structure: Structure) -> float | None:
        """The structure's error so far, or None if it has not been tried."""
        return self.store.error(structure.id, self.stage)

    def best(self, count: int, by: Literal["score", "error"] = "score") -> list[Fit]:
        return self.store.best(by, count, self.stage)

    def fit(
        self,
        activity: str,
        structures: Sequence[Structure],
        starts: int,
        hints: Callable[[Structure], Sequence[Values]],
        screening: bool = False,
    ) -> list[Fit]:
        """One stage: fit each structure from so many fresh starts and from its hints, and return what is news.

        When `screening`, fits that are far behind the leader are not polished.
        """
        news: list[Fit] = []
        todo, seed = [], self.settings.seed * 1_000_003 + self.stage
        for structure in structures:
            if saved := self.store.attempt(self.stage, structure.id):
                self._take(saved, news)
            else:
                todo.append(structure)
        starts, hopeless = math.ceil(starts * self.settings.effort), self._hopeless() if screening else math.inf
        tasks = (Task(s, seed, starts, tuple(hints(s)), self.known(s), hopeless) for s in todo)
        self._report(activity)
        with closing(self.workers.run(tasks, len(todo))) as batches:
            for fits in batches:
                taken = []
                try:
                    for fit in fits:
                        taken.append((fit, self.score(fit)))
                        self._take(fit, news)
                finally:
                    self.store.save(self.stage, taken)
                self._report(activity)
                if self.tried and time.monotonic() > self.deadline:
                    raise Ended("time-limit")
        self.stage += 1
        return news

    def _hopeless(self) -> float:
        """An error at which a structure would trail the leader by some tens in BIC, and so have no weight."""
        margin = max(1.05, math.exp(min(30 / self.bench.observations, 5)))
        return min((fit.error * margin for fit in self.best(1)), default=math.inf)

    def _take(self, fit: Fit, news: list[Fit]) -> None:
        before = self.error(fit.structure)
        self.tried, self.refits = self.tried + (before is None), self.refits + (before is not None)
        if fit.values and (self.leader is None or self.score(fit) < self.score(self.leader)):
            self.leader = fit
        if fit.values and (before is None or fit.error < before * (1 - IMPROVEMENT)):
            news.append(fit)
            if self.on_fit and self.on_fit(fit) is False:
                raise Ended("stopped")

    def _report(self, activity: str) -> None:
        if self.on_progress:
            best = (self.leader.error, self.leader.structure) if self.leader else (None, None)
            self.on_progress(Progress(activity, self.tried, self.planned, self.refits, *best))
