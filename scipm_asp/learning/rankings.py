"""Scored structures from runs, tables or lists, pooled for learning."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple, Protocol, cast

import numpy as np

from scipm_asp.data.sources import read_table
from scipm_asp.errors import InputError, Location
from scipm_asp.learning.matching import Matcher
from scipm_asp.learning.rivals import rival_weights
from scipm_asp.scoring import CRITERIA, default_rank
from scipm_asp.space import Space, own_asp
from scipm_asp.structure import Instance, Structure

_log = logging.getLogger(__name__)
_FAILED = {"inf", "+inf", "infinity", "failed"}
_LISTED_PER_TEST = 10  # structures that clingo lists in the time that it takes to test one


class RankedRun(Protocol):
    @property
    def search(self) -> str: ...

    def scores(self, rank: str | None = None) -> list[tuple[Structure, float]]: ...


RankingSource = RankedRun | str | os.PathLike[str] | Sequence[tuple[Structure | str, float]]
_Scored = tuple[Structure | str, float, Location]


class Ranking(NamedTuple):
    """Distinct valid structures, best first. A failed fit scores infinity.

    A run with likelihoods also has `rivals`, each model's share in the chance to rank first on other data. It is
    `by_evidence` if it is ranked by the criterion that those shares come from.
    """

    name: str
    structures: list[Structure]
    scores: np.ndarray
    rivals: np.ndarray | None = None
    by_evidence: bool = False

    def best(self, number: int) -> np.ndarray:
        """Each model's share in being among the best `number`. Ties split the last places; failures have none."""
        fitted = self.scores < math.inf
        number = min(number, int(fitted.sum()))
        better, tied = self.scores < self.scores[number - 1], self.scores == self.scores[number - 1]
        return (better + tied * (number - better.sum()) / tied.sum()) / number


class PooledRankings:
    """Several rankings end to end. `runs` numbers each model's ranking, as scores compare only within one.

    `unseen` is the share of the space's `size` structures that no ranking holds.
    """

    def __init__(self, rankings: Sequence[Ranking], size: int) -> None:
        self.rankings = rankings
        self.structures = [structure for ranking in rankings for structure in ranking.structures]
        self.scores = np.concatenate([ranking.scores for ranking in rankings])
        self.runs = np.repeat(np.arange(len(rankings)), [len(ranking.scores) for ranking in rankings])
        self.starts = np.searchsorted(self.runs, range(len(rankings)))
        self.unseen = 1 - len(set(self.structures)) / size


def read_rankings(sources: RankingSource | Iterable[RankingSource], space: Space, rank: str | None) -> PooledRankings:
    rankings: list[Ranking] = []
    for number, source in enumerate(_listed(sources), 1):
        ranking = _read(source, f"ranking {number}", space, rank)
        for other in rankings:
            if other.structures == ranking.structures and np.array_equal(other.scores, ranking.scores):
                mend = "Give it once: a repeat would count as new evidence."
                raise InputError(f"this is the same ranking as {other.name}", Location(ranking.name), mend)
        rankings.append(ranking)
    return PooledRankings(rankings, space.count())


def _listed(sources: RankingSource | Iterable[RankingSource]) -> list[RankingSource]:
    """One source or several, as a list of them."""
    if isinstance(sources, Mapping):
        return [list(sources.items())]
    if not isinstance(sources, Iterable) or isinstance(sources, str) or hasattr(sources, "scores"):
        return [cast(RankingSource, sources)]
    found = list(sources)
    if not found:
        raise InputError("there are no ranked models", mend="Give a run, a CSV file or (structure, score) pairs.")
    first = found[0]
    is_pair = isinstance(first, tuple | list) and len(first) == 2 and isinstance(first[0], Structure | str)
    return cast(list[RankingSource], [found] if is_pair else found)


def _read(source: RankingSource, name: str, space: Space, rank: str | None) -> Ranking:
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if Path(name).is_dir():
            from scipm_asp import results

            source = results.Run(name)
    if hasattr(source, "scores"):
        run, name = cast(RankedRun, source), str(getattr(source, "folder", name))
        if run.search not in ("exhaustive", "sample", "only"):
            _log.warning(
                f"note: {name} comes from a {run.search} search, a biased sample: what is learned or measured on it may"
                " reflect where the search went. An exhaustive or sampled run is safer."
            )
        return _rank_run(name, run, space, rank)
    if rank is not None:
        raise InputError(f"these scores cannot be ranked by {rank}", Location(name), "Only a run has several ranks.")
    if isinstance(source, str | os.PathLike):
        return _rank(name, _table(name), space)
    return _rank(name, ((*pair, Location(name, row)) for row, pair in enumerate(source, 1)), space)


def _rank_run(name: str, run: RankedRun, space: Space, rank: str | None) -> Ranking:
    from scipm_asp import results

    scores = run.scores(rank)
    ranking = _rank(name, ((*pair, Location(name)) for pair in scores), space)
    if not isinstance(run, results.Run):
        return ranking
    rank = rank or run.rank
    evidence = CRITERIA[rank].evidence or default_rank(run.settings.loss)
    criterion = dict(scores if evidence == rank else run.scores(evidence))
    if not criterion.keys() >= set(ranking.structures):  # this library orders some symmetric roles differently
        criterion = {Structure(map(space.resolve, structure)): score for structure, score in criterion.items()}
    rivals = rival_weights(ranking.structures, criterion, run.observations)
    return ranking._replace(rivals=rivals, by_evidence=evidence == rank)


def _table(path: str) -> Iterator[_Scored]:
    wanted = "processes", "score"
    cells = read_table(path, wanted)
    header = [name.casefold() for name in cells.header]
    for name in wanted:
        if not header.count(name):
            raise InputError(f"there is no column '{name}'", cells.where(), "Name the columns processes and score.")
        if header.count(name) > 1:
            raise InputError(f"the column '{name}' appears twice", cells.where(), "Rename or remove one of them.")
    column = header.index("score")
    scores = cells.parse(column, ["" if cell.casefold() in _FAILED else cell for cell in cells.columns[column]])
    texts = cells.columns[header.index("processes")]
    return ((text, score, cells.where(row)) for row, (text, score) in enumerate(zip(texts, scores, strict=True)))


def _rank(name: str, rows: Iterable[_Scored], space: Space) -> Ranking:
    """A structure that is listed twice keeps its better score, and one that the library rules out is left out."""
    known: dict[Instance | str, Instance] = {}
    lowest: dict[Structure, float] = {}
    for given, score, where in rows:
        labels = [label.strip() for label in given.split(";") if label.strip()] if isinstance(given, str) else given
        for label in labels:
            if label not in known:
                known[label] = space.resolve(Instance.parse(label, where) if isinstance(label, str) else label, where)
        structure = Structure(known[label] for label in labels)
        lowest[structure] = min(lowest.get(structure, math.inf), math.inf if math.isnan(score) else score)
    valid = sorted(valid_among(list(lowest), space), key=lambda s: (lowest[s], len(s), s))
    if lowest and not valid:
        mend = "Use the library that these models came from, without the constraints to be learned."
        raise InputError("the library rules out every one of these structures", Location(name), mend)
    if not valid or lowest[valid[0]] == math.inf:
        raise InputError("no model here has a score", Location(name), "Fit some structures first.")
    if left_out := len(lowest) - len(valid):
        _log.warning(f"note: {name}: left out {left_out:,} of {len(lowest):,} structures, which the library rules out.")
    return Ranking(name, valid, np.array([lowest[structure] for structure in valid], float))


def valid_among(structures: list[Structure], space: Space) -> list[Structure]:
    """Asking clingo about each structure is slow, so it is kept for libraries with ASP of their own."""
    library = space.library
    if own_asp(library):
        valid = set(space) if space.count() <= _LISTED_PER_TEST * len(structures) else space
        return [structure for structure in structures if structure in valid]
    if library.max_processes is not None:
        structures = [structure for structure in structures if len(structure) <= library.max_processes]
    if library.constraints and structures:
        verdicts = Matcher(space, structures).verdicts(list(library.constraints.values()))
        structures = list(compress(structures, np.logical_and.reduce(verdicts)))
    return structures
