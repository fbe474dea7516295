"""Beam search for the constraint that adds most to those already chosen, and the choice of the final set."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from scipm_asp.learning.evidence import Gain
from scipm_asp.learning.language import GROWING, TYPES, Language
from scipm_asp.learning.matching import Matcher, entities, qualifiers
from scipm_asp.learning.rankings import PooledRankings, Ranking
from scipm_asp.library.types import Constraint

SIGNIFICANCE = 0.05
_BAR = -math.log(SIGNIFICANCE)
_BATCH = 1 << 21  # verdicts unpacked at once
_SLACK = 3  # where the rivals are protected, this many times as much may be lost of the models that crowd the top


@dataclass(eq=False)
class _Candidate:
    """A candidate that passes the tests that do not depend on the others chosen."""

    constraint: Constraint
    bits: np.ndarray
    cost: float
    pattern: tuple[str, frozenset[str], int]
    children: "list[_Candidate] | None" = None

    @property
    def preference(self) -> tuple[float, int, int]:
        """Orders candidates with equal verdicts: the shortest, then the most specific."""
        return self.cost, TYPES.index(self.constraint.type), -len(self.pattern[1])


def _protected(ranking: Ranking, recall: float) -> Iterator[tuple[np.ndarray, float]]:
    """Ways to weigh the models of a ranking, each with the share of that weight which the constraints must keep."""
    # The best sqrt(n) are ever more models, so no single fit decides, yet an ever smaller part of the ranking.
    yield ranking.best(math.isqrt(len(ranking.scores))), 1 - _SLACK * (1 - recall) if ranking.by_evidence else recall
    if ranking.rivals is not None:
        yield ranking.rivals, recall


class BeamSearch:
    """Chooses constraints for the models of `pool`, with the options of `learn`."""

    def __init__(
        self, pool: PooledRankings, language: Language, matcher: Matcher, recall: float, beam: int, support: int
    ) -> None:
        self._pool, self._language, self._matcher = pool, language, matcher
        self._beam, self._support = beam, support
        self._protected = [
            (start + np.flatnonzero(shares), shares[shares > 0], least)
            for start, ranking in zip(pool.starts, pool.rankings, strict=True)
            for shares, least in _protected(ranking, recall)
        ]
        self._nodes: dict[Constraint, _Candidate | None] = {}
        self._searched: dict[frozenset[_Candidate], tuple[_Candidate | None, float]] = {}
        (self._roots,) = self._match([language.roots()])

    def run(self) -> list[Constraint]:
        """Add the best candidate while it beats luck, revisit each choice in the light of the rest, and repeat.

        A candidate enters on weaker evidence than it needs to stay, as it may stand out only once others are in.
        """
        chosen: list[_Candidate] = []
        visited = set()
        while frozenset(chosen) not in visited:
            visited.add(frozenset(chosen))
            while (found := self._best(chosen))[0] and found[1] > 0:
                chosen.append(found[0])
            chosen = self._split(self._prune(chosen, 0))
            for position, node in enumerate(chosen):
                others = chosen[:position] + chosen[position + 1 :]
                rival, margin = self._best(others)
                if rival and margin > self._margins([node], others)[0] + 1e-6:
                    chosen[position] = rival
        return [node.constraint for node in self._prune(chosen, _BAR)]

    def _split(self, chosen: list[_Candidate]) -> list[_Candidate]:
        """Try `necessary` for the items of each `always-together`, which can pose as several of those at once."""
        for node in [node for node in chosen if node.constraint.type == "always-together"]:
            others = [other for other in chosen if other is not node]
            (parts,) = self._match([self._language.parts(node.constraint)])
            split = self._prune(list(dict.fromkeys(others + parts)), 0)
            if self._admits(self._gain(split).left[None])[0] and self._total(split) > self._total(chosen):
                chosen = split
        return chosen

    def _total(self, chosen: list[_Candidate]) -> float:
        return sum(self._margins([node], chosen[:position])[0] for position, node in enumerate(chosen))

    def _prune(self, chosen: list[_Candidate], bar: float) -> list[_Candidate]:
        """Drop the weakest until each, given the others, has a margin above `bar`."""
        while chosen:
            rests = [chosen[:position] + chosen[position + 1 :] for position in range(len(chosen))]
            margins = [self._margins([node], others)[0] for node, others in zip(chosen, rests, strict=True)]
            if min(margins) > bar:
                break
            chosen = rests[int(np.argmin(margins))]
        return chosen

    def _gain(self, others: Sequence[_Candidate]) -> Gain:
        chosen = (self._matcher.unpack(node.bits) for node in others)
        return Gain(self._pool.scores, self._pool.runs, chosen, self._pool.unseen)

    def _margins(self, nodes: Sequence[_Candidate], others: Sequence[_Candidate]) -> np.ndarray:
        """Evidence less cost, given `others`."""
        evidence = map(self._gain(others).evidence, self._unpacked([node.bits for node in nodes]))
        return np.concatenate([*evidence]) - [node.cost for node in nodes]

    def _best(self, others: Sequence[_Candidate]) -> tuple[_Candidate | None, float]:
        """The candidate with the widest margin given `others`, and that margin."""
        if (key := frozenset(others)) not in self._searched:
            self._searched[key] = None, -math.inf
            if finalists := sorted(self._finalists(others), key=lambda node: node.preference):
                margins = self._margins(finalists, others)
                self._searched[key] = finalists[int(np.argmax(margins))], float(margins.max())
        return self._searched[key]

    def _finalists(self, others: Sequence[_Candidate]) -> list[_Candidate]:
        """The beams once they stagnate. Each type and pattern of qualifiers has one, so none crowds out another."""
        gain = self._gain(others)
        promise: dict[_Candidate, float] = {}
        beams: dict[object, list[_Candidate]] = defaultdict(list)
        fresh, seen = self._roots, set(self._roots)
        while fresh:
            values = (
                np.where(self._admits(rows & gain.left), gain.promise(rows), -np.inf)
                for rows in self._unpacked([node.bits for node in fresh])
            )
            for node, value in zip(fresh, np.concatenate([*values]).round(3).tolist(), strict=True):
                if value > -math.inf:
                    promise[node] = value
                    beams[node.pattern].append(node)
            for pattern, nodes in beams.items():
                distinct: dict[bytes, _Candidate] = {}
                for node in sorted(nodes, key=lambda node: (-promise[node], node.preference)):
                    distinct.setdefault(node.bits.tobytes(), node)
                    if len(distinct) == self._beam:
                        break
                beams[pattern] = list(distinct.values())
            newcomers = set(fresh)
            growing = [n for nodes in beams.values() for n in nodes if n in newcomers and n.constraint.type in GROWING]
            fresh = [node for node in dict.fromkeys(self._children(growing)) if node not in seen]
            seen.update(fresh)
        return [node for nodes in beams.values() for node in nodes]

    def _children(self, nodes: list[_Candidate]) -> list[_Candidate]:
        unopened = [node for node in nodes if node.children is None]
        found = self._match([self._language.specialise(node.constraint) for node in unopened])
        for node, children in zip(unopened, found, strict=True):
            node.children = children
        return [child for node in nodes for child in node.children or ()]

    def _match(self, families: list[list[Constraint]]) -> list[list[_Candidate]]:
        """Each family less the candidates that lack support or lose the best models. Further steps would not help."""
        new = [c for c in dict.fromkeys(c for family in families for c in family) if c not in self._nodes]
        self._nodes.update(dict.fromkeys(new))
        matched = [(c, bits) for c, bits in zip(new, self._matcher.candidates(new), strict=True) if bits is not None]
        pending = iter(matched)
        for rows in self._unpacked([bits for _, bits in matched]):
            fit = self._admits(rows) & (rows.sum(axis=1, dtype=np.int32) >= self._support)
            for (constraint, bits), passes in zip(islice(pending, len(rows)), fit, strict=True):
                if passes:
                    pattern = constraint.type, qualifiers(constraint.items), len(entities(constraint.items))
                    self._nodes[constraint] = _Candidate(constraint, bits, self._language.cost(constraint), pattern)
        return [[node for c in family if (node := self._nodes[c])] for family in families]

    def _admits(self, verdicts: np.ndarray) -> np.ndarray:
        """Which rows keep each ranking's best model, and enough of those next to it."""
        enough = [verdicts[:, models] @ shares >= least - 1e-9 for models, shares, least in self._protected]
        return verdicts[:, self._pool.starts].all(axis=1) & np.all(enough, axis=0)

    def _unpacked(self, bits: list[np.ndarray]) -> Iterator[np.ndarray]:
        step = max(1, _BATCH // len(self._pool.scores))
        return (self._matcher.unpack(np.array(bits[start : start + step])) for start in range(0, len(bits), step))
