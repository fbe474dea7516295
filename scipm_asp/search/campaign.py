"""A search in progress: it fits structures stage by stage, saves them, and knows what earlier stages found.

Tasks depend only on earlier stages, so the results are the same however the work is shared out or interrupted.
"""

import heapq
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.types import Values
from scipm_asp.fitting.fit import NO_WEIGHT, OUT_OF_TIME, combined
from scipm_asp.fitting.noise_changes import open_variables
from scipm_asp.fitting.types import Fit, Leader, Task
from scipm_asp.results.inputs import Notes, Settings
from scipm_asp.scoring import Score, guide_for, size_penalty
from scipm_asp.search.workers import Workers
from scipm_asp.store import Store
from scipm_asp.structure import Structure

IMPROVEMENT = 3e-3  # the fall in deviance for each observation that makes a fit an improvement
_SCREENING_ERROR = 0.05  # in the deviance, for each observation
_SAVING_SECONDS = 0.25  # the most work on refits that a killed search can lose; a first fit is saved at once
_KEPT_FITS = 2000  # whose values stay in memory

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


class Attempt(NamedTuple):
    """The part of a `Task` that a strategy chooses."""

    structure: Structure
    starts: int
    patience: int = 0
    continues: bool = False


class _Standing(NamedTuple):
    score: float
    deviance: float
    seconds: float


@dataclass
class Campaign:
    """`on_fit` hears of each new or improved fit, and returns False to stop the search."""

    prepared: PreparedData
    settings: Settings
    notes: Notes
    store: Store
    workers: Workers
    planned: int
    deadline: float
    on_fit: Callable[[Fit], object] | None
    on_progress: Callable[[Progress], object] | None

    def __post_init__(self) -> None:
        self.stage, self._saved_stages, self._guide = (
            self.notes.first_stage,
            self.store.stages(),
            guide_for(self.settings.rank, self.settings.loss),
        )
        self._standings, self._fits = dict[Structure, _Standing](), dict[Structure, Fit]()
        self._unsaved, self._saved_at = list[tuple[int, Fit]](), time.monotonic()
        self.seconds = self.confirming_seconds = 0.0  # nominal
        self._learn(self.store.fits(self.stage) if self.stage else ())
        self.tried, self.refits = len(self._standings), 0
        self._saved_tried = self.tried
        self.leader: Fit | None = next(iter(self.best(1)), None)

    def score(self, fit: Fit) -> float:
        """What steers the search. It is never the test error, which would leak held-out data into the fits."""
        penalty = size_penalty(self.notes.size_penalties, len(fit.structure))
        return self._guide.of(
            Score(fit.error, fit.nll, fit.k, fit.noise_count, self.prepared.observations, self.settings.loss, penalty)
        )

    def merit(self, fit: Fit) -> float:
        """The score on the scale of a deviance, where margins mean the same for every criterion."""
        return fit.deviance if self._guide.guide == "error" or not fit.values else self.score(fit)

    def gap(self, fit: Fit, leader: Fit) -> float:
        """The fall in deviance that would put a fit level with the leader."""
        return self.merit(fit) - self.merit(leader)

    def leaves_only_noise(self, fit: Fit) -> bool:
        """Whether the fit's errors could have been found to carry over, and were not."""
        noise = fit.values.noise_model if fit.values and open_variables(self.prepared) else ()
        return bool(noise) and not any(own.carry for own in noise)

    def known(self, structure: Structure) -> Fit | None:
        """The structure's best fit so far, or None if it has not been tried."""
        if structure in self._standings and structure not in self._fits:
            self.save()
            return self.store.fit(structure.id, self.stage)
        return self._fits.get(structure)

    def deviance(self, structure: Structure) -> float | None:
        """The structure's deviance so far, or None if it has not been tried."""
        return standing.deviance if (standing := self._standings.get(structure)) else None

    def deviances(self) -> dict[Structure, float]:
        """Of every structure that has been tried."""
        return {structure: standing.deviance for structure, standing in self._standings.items()}

    def margin(self, ratio: float) -> float:
        """The difference in deviance between two errors in this ratio."""
        return self.prepared.observations * math.log(ratio)

    def best(self, count: int, by: Literal["score", "deviance"] = "score") -> list[Fit]:
        place = _Standing._fields.index(by)
        found = ((own[place], structure) for structure, own in self._standings.items() if own.deviance < math.inf)
        return [fit for _, structure in heapq.nsmallest(count, found) if (fit := self.known(structure))]

    def fit(
        self,
        activity: str,
        structures: Sequence[Structure],
        starts: int,
        warm_starts: Callable[[Structure], Sequence[Values]],
        screening: bool = False,
    ) -> list[Fit]:
        """One stage: fit each structure from so many fresh starts and from its warm ones, and give the improved fits.

        When `screening`, fits that are far behind the leader are not polished.
        """
        attempts = [Attempt(structure, math.ceil(starts * self.settings.effort)) for structure in structures]
        return self.attempt(activity, attempts, warm_starts, self._polish_cutoff() if screening else math.inf)

    def attempt(
        self,
        activity: str,
        attempts: Sequence[Attempt],
        warm_starts: Callable[[Structure], Sequence[Values]] = lambda _: (),
        cutoff: float = math.inf,
    ) -> list[Fit]:
        """One stage of attempts, among which those at one structure follow each other. Gives the improved fits."""
        done, improved, todo = list[Fit](), list[Fit](), list[tuple[int, Attempt]]()
        for structure, own in groupby(attempts, lambda one: one.structure):
            if self.stage < self._saved_stages and (saved := self.store.attempt(self.stage, structure.id)):
                self._take(saved, done, improved)
            else:
                todo += enumerate(own)
        seed, deadline = self.settings.seed * 1_000_003 + self.stage, self.deadline - time.monotonic() + time.time()
        leader = next(
            (Leader(f.structure, f.deviance, f.k, f.values.noise_model, f.sensitive) for f in self.best(1) if f.values),
            None,
        )
        tasks = (
            Task(
                s,
                seed + (copy << 40),
                starts,
                tuple(warm_starts(s)),
                self.known(s),
                cutoff,
                patience,
                continues,
                deadline if patience else math.inf,
                leader,
            )
            for copy, (s, starts, patience, continues) in todo
        )
        left, so_far = Counter(one.structure for _, one in todo), dict[Structure, Fit]()
        self.report(activity)
        with closing(self.workers.run(tasks, len(todo))) as batches:
            for outcomes in batches:
                for outcome in outcomes:
                    if outcome.fit.failure == OUT_OF_TIME:
                        raise Ended("time-limit")
                    structure = outcome.fit.structure
                    so_far[structure] = combined(self.prepared, so_far.get(structure) or self.known(structure), outcome)
                    left[structure] -= 1
                    if not left[structure]:
                        self._unsaved.append((self.stage, so_far[structure]))
                        self._take(so_far.pop(structure), done, improved)
                if self.tried > self._saved_tried or time.monotonic() > self._saved_at + _SAVING_SECONDS:
                    self.save()
                self.report(activity)
                if self.tried and time.monotonic() > self.deadline:
                    raise Ended("time-limit")
        self._learn(sorted(done, key=lambda fit: fit.structure))  # sums must not depend on what was resumed
        self.stage += 1
        return improved

    def save(self) -> None:
        if self._unsaved:
            self.store.save(self._unsaved)
        self._unsaved, self._saved_at, self._saved_tried = [], time.monotonic(), self.tried

    def _learn(self, fits: Iterable[Fit]) -> None:
        for fit in fits:
            self.seconds += fit.seconds - (earlier.seconds if (earlier := self._standings.get(fit.structure)) else 0.0)
            self._standings[fit.structure], self._fits[fit.structure] = (
                _Standing(self.score(fit), fit.deviance, fit.seconds),
                fit,
            )
        if len(self._fits) > 2 * _KEPT_FITS:
            self._fits = {
                s: self._fits[s] for s in heapq.nsmallest(_KEPT_FITS, self._fits, key=self._standings.__getitem__)
            }

    def _polish_cutoff(self) -> float:
        margin = max(NO_WEIGHT, _SCREENING_ERROR * self.prepared.observations)
        return min((fit.deviance + margin for fit in self.best(1)), default=math.inf)

    def _take(self, fit: Fit, done: list[Fit], improved: list[Fit]) -> None:
        before = self.deviance(fit.structure)
        done.append(fit)
        self.tried, self.refits = self.tried + (before is None), self.refits + (before is not None)
        if fit.values and (self.leader is None or self.score(fit) < self.score(self.leader)):
            self.leader = fit
        if fit.values and (before is None or fit.deviance < before - IMPROVEMENT * self.prepared.observations):
            improved.append(fit)
            if self.on_fit and self.on_fit(fit) is False:
                raise Ended("stopped")

    def report(self, activity: str) -> None:
        if self.on_progress:
            best = (self.leader.error, self.leader.structure) if self.leader else (None, None)
            self.on_progress(Progress(activity, self.tried, self.planned, self.refits, *best))
