"""Choosing a model's noise from the data, wherever the library leaves it open.

The residuals suggest a change: noise that grows with the value, errors that carry over, or a wild value. The model is
fitted again under it, and BIC decides. So a structure that explains a pattern competes with noise that explains it.
Every structure tries the leader's noise, and those that then come near the leader try all that is suggested.
"""

import math
from collections.abc import Iterable

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import PRECISE
from scipm_asp.estimation.noise import NoiseModel
from scipm_asp.estimation.problem import estimation
from scipm_asp.fitting.multistart import MultiStart, misfit
from scipm_asp.fitting.noise_changes import Suggestions, open_variables
from scipm_asp.fitting.points import Points, unjudged
from scipm_asp.fitting.strategy import POLISH
from scipm_asp.fitting.types import Leader
from scipm_asp.structure import Structure

_ROUNDS = 4
_NEAR = 20.0  # in BIC; no other choice gains this much on the leader's
_GAINS = 0.3, 0.8  # starts for a new gain or correlation
_FINE = POLISH._replace(tolerance=3e-5, floor=1e-5, resolution=100, slides=500)
_DESCENT = {"iterations": 30, "settled": 2e-4, "damping": 0.3}
_FIRST_DESCENT = {"iterations": 12, "settled": 2e-3, "damping": 0.3}


class NoiseChoice:
    """`search` is under the best noise so far, and `best` has its points there, best first."""

    def __init__(self, search: MultiStart, structure: Structure, field: Points) -> None:
        self._first, self._structure, self._field = search, structure, field
        self.search, self.best, self._tried = search, field, {search.problem.noise}

    def _suggestions(self) -> Suggestions | None:
        problem, vector = self.search.problem, self.best.values[0]
        traces, results = self.search.compiled.record(vector[None], PRECISE if self.search.sensitive else _FINE)
        return None if results.outcome[0] else Suggestions(problem, vector, problem.predicted(traces[0]))

    def _starts(self, trial: MultiStart) -> Floats:
        """The best values so far, and at first those found under nudging, as starts under another noise."""
        old, new = self.search.problem, trial.problem
        vectors = self.best.values[:2]
        vectors = np.vstack([vectors, self.search.nudged_leaders[:2]]) if self.search is self._first else vectors
        starts, known = trial.taking(old, vectors), {unknown.name for unknown in old.unknowns}
        carries = new.box.linear & np.array([unknown.name not in known for unknown in new.unknowns], bool)
        return np.concatenate([np.where(carries, gain, starts) for gain in _GAINS]) if carries.any() else starts

    def _try(self, rivals: Iterable[NoiseModel], descent: dict[str, float]) -> bool:
        """Fit under each noise model that is new, and take the best if it is better."""
        trials = []
        for noise in (noise for noise in dict.fromkeys(rivals) if noise not in self._tried):
            trial = self._first.on(estimation(self._first.problem.prepared, self._structure, noise))
            starts = unjudged(self._starts(trial))
            starts = trial.run(starts, _FINE, True) if len(starts) > 1 else starts
            trials.append((trial, trial.race(starts, _FINE, True, **descent)))
            self._tried.add(noise)
        search, best = min(trials, key=lambda trial: trial[1].best, default=(self.search, self.best))
        if better := best.best < self.best.best:
            self.search, self.best = search, best.distinct(search.problem.box)
        return better

    def choose(self, leader: Leader | None) -> None:
        problem, prepared = self._first.problem, self._first.problem.prepared
        if not leader and prepared.thinned:  # on so many rows, one trial beside the leader's noise has to do
            return
        if not open_variables(prepared) or not self.best or not (suggestions := self._suggestions()):
            return
        following = suggestions.following(leader.noise if leader else problem.noise)
        self._try([following, *suggestions.without_odd_ends(following)], _FIRST_DESCENT)
        if not leader:
            return
        penalty = (problem.k - leader.k) * math.log(prepared.observations)
        if self.best.best > misfit(prepared, leader.deviance + _NEAR - penalty):
            return
        self.best = (self.search.run(self.best[:1], _FINE, True, **_DESCENT) + self.best[1:]).ranked() or self.best
        self._tried = {self.search.problem.noise}
        for _ in range(_ROUNDS):
            suggestions = self._suggestions()
            if not suggestions or not any(self._try(group, _DESCENT) for group in suggestions.groups()):
                return


def with_best_noise(
    search: MultiStart, points: Points, structure: Structure, leader: Leader | None
) -> tuple[MultiStart, Points]:
    """The search under the noise that is chosen beside the `leader`, and the best points there."""
    choice = NoiseChoice(search, structure, points)
    choice.choose(leader)
    return choice.search, choice.best
