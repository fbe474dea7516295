"""Putting fits in order, with their weights and ties."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from scipm_asp.errors import InputError, unknown
from scipm_asp.results.model import Standing
from scipm_asp.scoring import CRITERIA, Score, evidence_for

TIE = 1e-4  # deviances closer than this for each observation are the same, as far as the fitter can tell


class Entry(NamedTuple):
    """A fit without its values. `structure` is its labels joined by semicolons."""

    id: str
    structure: str
    score: Score
    failure: str | None


def check_rank(rank: str, has_held_out: bool) -> None:
    if rank not in CRITERIA:
        raise unknown("rank", rank, CRITERIA)
    if rank == "test" and not has_held_out:
        raise InputError("ranking by 'test' needs held-out data", mend="Solve with --test FILE or --holdout FRACTION.")


def weights_of(entries: Sequence[Entry], rank: str) -> list[float]:
    """Each fit's share of the evidence."""
    scores = [evidence_for(rank, entry.score.loss).of(entry.score) for entry in entries]
    best = min(scores, default=0.0)
    likelihoods = [1.0 if score == best else math.exp((best - score) / 2) for score in scores]
    total = sum(likelihoods)
    return [likelihood / total for likelihood in likelihoods]


def _ties(deviances: Sequence[float]) -> list[int | None]:
    """For each mean deviance, the rank of the first that equals it, if that is another."""
    groups: list[list[int]] = []
    for place in sorted(range(len(deviances)), key=deviances.__getitem__):
        if groups and deviances[place] <= deviances[groups[-1][0]] + TIE:
            groups[-1].append(place)
        else:
            groups.append([place])
    tied: list[int | None] = [None] * len(deviances)
    for group in groups:
        first, *others = sorted(group)
        for place in others:
            tied[place] = first + 1
    return tied


def ranking(entries: Sequence[Entry], rank: str) -> list[tuple[Entry, Standing]]:
    """The fits that succeeded, best first. Of two that score the same, the smaller comes first."""
    criterion, fitted = CRITERIA[rank].of, (entry for entry in entries if not entry.failure)
    order = sorted(fitted, key=lambda e: (criterion(e.score), e.score.bic, e.structure.count("("), e.structure))
    standings = zip(weights_of(order, rank), _ties([e.score.deviance / e.score.n for e in order]), strict=True)
    return [(entry, Standing(k + 1, *rest)) for k, (entry, rest) in enumerate(zip(order, standings, strict=True))]
