"""How well a constraint's verdicts agree with a ranking, among models that the chosen constraints treat alike."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

# The exponents at which Chernoff's bound is tried. Any one gives a valid bound.
_TILTS = np.geomspace(1e-2, 1e3, 96)


def midranks(scores: np.ndarray) -> np.ndarray:
    """For each score, half of: how many are worse less how many are better. Ties count for neither."""
    ordered = np.sort(scores)
    return (len(scores) - np.searchsorted(ordered, scores, "right") - np.searchsorted(ordered, scores, "left")) / 2


class Comparison:
    """Models compared only within their stratum, so that a constraint earns nothing for what others explain.

    A verdict is a row of booleans. Its lead is the Mann-Whitney statistic less its mean under chance, summed over
    the strata: (AUC - 1/2) times the number of pairs of a kept and a dropped model.
    """

    def __init__(self, scores: np.ndarray, strata: np.ndarray) -> None:
        self._order = np.argsort(strata, kind="stable")
        _, self._starts, self._sizes = np.unique(strata[self._order], return_index=True, return_counts=True)
        # Dividing by a stratum's size is van Elteren's weighting, which gives each model the same say.
        self._merit = np.empty(len(scores), np.float32)
        for members in np.split(self._order, self._starts[1:]):
            self._merit[members] = midranks(scores[members]) / (len(members) + 1)

    def promise(self, verdicts: np.ndarray) -> np.ndarray:
        """The AUC's distance above 1/2 in standard errors: a quick guide for the search."""
        size, rows = len(self._merit), verdicts.astype(np.float32)
        lead, kept = (rows @ np.column_stack([self._merit, np.ones(size, np.float32)])).T
        return lead / np.sqrt(np.maximum(kept * (size - kept), 1) / (12 * size))

    @cached_property
    def _factorials(self) -> list[np.ndarray]:
        """For each stratum, by count and tilt, the log factorials of the q-binomial that generates the statistic."""
        tables = []
        for size in self._sizes:
            half = np.arange(1, size + 1)[:, None] * _TILTS / (2 * (size + 1))
            log_sinhc = half + np.log(-np.expm1(-2 * half) / (2 * half))
            tables.append(np.vstack([np.zeros(len(_TILTS)), np.cumsum(log_sinhc, axis=0)]))
        return tables

    def evidence(self, verdicts: np.ndarray) -> np.ndarray:
        """At least this much, -log p, speaks against chance, at any sample size and with any ties.

        This is Chernoff's bound from the exact generating function of the Mann-Whitney statistic. The normal
        approximation is far off in the tail that matters here.
        """
        kept = np.add.reduceat(verdicts[:, self._order], self._starts, axis=1, dtype=np.int64)
        chance = np.zeros((len(verdicts), len(_TILTS)))
        for size, own, factorial in zip(self._sizes, kept.T, self._factorials, strict=True):
            chance += factorial[size] - factorial[own] - factorial[size - own]
        lead = np.array([self._merit[row].sum(dtype=float) for row in verdicts])
        return np.where(lead > 1e-3, (lead[:, None] * _TILTS - chance).max(axis=1), 0).clip(0)


class Gain:
    """What a verdict adds to the `chosen` ones, judged among the models that they leave.

    Models that are already ruled out matter only as a guide to structures that nobody fitted. So they can add to the
    evidence in proportion to the `unseen` share of the space, and never take from it.
    """

    def __init__(self, scores: np.ndarray, runs: np.ndarray, chosen: Iterable[np.ndarray], unseen: float) -> None:
        strata, self.left = runs, np.ones(len(runs), bool)
        for verdict in chosen:
            strata, self.left = np.unique(2 * strata + verdict, return_inverse=True)[1], self.left & verdict
        self._among_left, self._among_all = Comparison(scores[self.left], runs[self.left]), Comparison(scores, strata)
        self._unseen = unseen

    def promise(self, verdicts: np.ndarray) -> np.ndarray:
        direct = self._among_left.promise(verdicts.compress(self.left, axis=1))
        return np.maximum(direct, self._unseen**0.5 * self._among_all.promise(verdicts)) if self._unseen else direct

    def evidence(self, verdicts: np.ndarray) -> np.ndarray:
        """It is -inf for a verdict that does not favour the better of the models left."""
        direct = self._among_left.evidence(verdicts.compress(self.left, axis=1))
        return np.where(direct > 0, np.maximum(direct, self._unseen * self._among_all.evidence(verdicts)), -np.inf)


def auc(scores: np.ndarray, runs: np.ndarray, verdict: np.ndarray) -> float | None:
    """The chance that a kept model outranks a dropped one of the same run, or None if there is no such pair."""
    lead = pairs = 0.0
    for run in np.unique(runs):
        kept = verdict[runs == run]
        lead += midranks(scores[runs == run])[kept].sum()
        pairs += int(kept.sum()) * int((~kept).sum())
    return float(0.5 + lead / pairs) if pairs else None
