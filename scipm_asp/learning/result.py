"""What a set of constraints does to a space and to rankings of it."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from scipm_asp.learning.evidence import auc
from scipm_asp.learning.matching import Matcher
from scipm_asp.learning.rankings import PooledRankings, Ranking, valid_among
from scipm_asp.library import dump_constraints
from scipm_asp.library.types import Constraint, Library
from scipm_asp.space import Space, brief, own_asp

_CAUTION = "Learned constraints are heuristics, not laws: on other data they may rule out the best model."


class ConstraintQuality(NamedTuple):
    """One constraint against the rankings.

    `auc` is the chance that a kept model outranks a dropped one, or None if it keeps all of the models or none.
    `support` is the number of models that it keeps.
    """

    auc: float | None
    support: int


class Recall(NamedTuple):
    """What the whole set keeps of one ranking: the best model, and which share of the best 10 and 50."""

    name: str
    models: int
    keeps_best: bool
    best_10: float
    best_50: float

    def __str__(self) -> str:
        return (
            f"{' '.join(self.name.splitlines())} ({self.models:,} models): {'keeps' if self.keeps_best else 'loses'}"
            f" the best; recall {self.best_10:.0%} of the best 10, {self.best_50:.0%} of the best 50"
        )


@dataclass(frozen=True)
class Assessment:
    """Constraints with their figures. It prints as YAML that a library can include.

    `library` has the constraints added, and so `after` structures in place of `before`. `fits` has the figures of each
    constraint by name, and `recalls` those of the whole set for each ranking.
    """

    constraints: dict[str, Constraint]
    fits: dict[str, ConstraintQuality]
    recalls: list[Recall]
    before: int
    after: int
    library: Library

    @property
    def reduction(self) -> float:
        """How many times smaller the space becomes."""
        return float(self._ratio)

    @property
    def _ratio(self) -> Decimal:
        return Decimal(self.before) / Decimal(self.after) if self.after else Decimal("Infinity")

    def __str__(self) -> str:
        models = sum(recall.models for recall in self.recalls)
        comments = {
            name: f"AUC {'undefined' if fit.auc is None else f'{fit.auc:.3f}'}, support {fit.support:,} of {models:,}"
            for name, fit in self.fits.items()
        }
        summary = [f"No constraints, from {models:,} models. More fitted structures, or more runs, give more evidence."]
        if self.constraints:
            sizes = f"from {brief(self.before)} structures to {brief(self.after)}"
            factor = f"{self._ratio:.2f}" if self._ratio < 10**6 else f"{self._ratio:.3g}"
            summary = [_CAUTION, f"Reduction factor {factor}: {sizes}", *map(str, self.recalls)]
        return "".join(f"# {line}\n" for line in summary) + dump_constraints(self.constraints, comments).rstrip("\n")

    __repr__ = __str__


def assess(
    library: Library, space: Space, constraints: dict[str, Constraint], pool: PooledRankings, matcher: Matcher
) -> Assessment:
    """Measure `constraints`. The counts and the recall are clingo's own."""
    narrowed = replace(library, constraints=dict(sorted((library.constraints | constraints).items())))
    smaller = Space(narrowed) if constraints else space
    if own_asp(library):  # which may add a type of constraint, or change one
        verdicts = np.array([_verdicts(library, name, own, pool) for name, own in constraints.items()])
    else:
        verdicts = matcher.verdicts(list(constraints.values()))
    return Assessment(
        constraints,
        {
            name: ConstraintQuality(auc(pool.scores, pool.runs, verdict), int(verdict.sum()))
            for name, verdict in zip(constraints, verdicts, strict=True)
        },
        [_recall(ranking, smaller) for ranking in pool.rankings],
        space.count(),
        smaller.count(),
        narrowed,
    )


def _verdicts(library: Library, name: str, constraint: Constraint, pool: PooledRankings) -> list[bool]:
    space = Space(replace(library, constraints=library.constraints | {name: constraint}))
    kept = set(valid_among(list(pool.structures), space))
    return [structure in kept for structure in pool.structures]


def _recall(ranking: Ranking, space: Space) -> Recall:
    shares = np.array([ranking.best(10), ranking.best(50)])
    top = np.flatnonzero(shares[1])
    kept = np.array([ranking.structures[position] in space for position in top])
    best_10, best_50 = (shares[:, top] @ kept).round(12).tolist()
    return Recall(ranking.name, len(ranking.structures), bool(kept[0]), best_10, best_50)
