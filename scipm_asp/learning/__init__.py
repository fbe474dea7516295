"""Constraints from ranked structures, after Todorovski, Bridewell and Langley (2012)."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

from scipm_asp.errors import InputError, Location
from scipm_asp.exchange import load_source
from scipm_asp.learning.language import Language
from scipm_asp.learning.matching import Matcher
from scipm_asp.learning.rankings import RankingSource, read_rankings
from scipm_asp.learning.result import Assessment, assess
from scipm_asp.learning.search import BeamSearch
from scipm_asp.library import dump_library, parse_library
from scipm_asp.library.types import Constraint, Library
from scipm_asp.space import Space

__all__ = ["Assessment", "evaluate", "learn"]


def learn(
    library: Library | str | Path,
    rankings: RankingSource | Iterable[RankingSource],
    *,
    rank: str | None = None,
    recall: float = 0.9,
    beam: int = 10,
    support: int = 5,
    tie_entities: bool = True,
) -> Assessment:
    """Find constraints that tell good models from bad ones, beyond chance and beyond the library's own.

    Args:
        library: A library, its file, or a bundled library's name.
        rankings: One or several of: a run, its folder, a CSV file with the columns `processes` and `score`, or a
            sequence of (structure, score), where lower is better.
        rank: Replaces a run's own criterion.
        recall: The share of each ranking's best models to keep. For a run, these are the models that could rank first
            on other data. For n plain scores, they are the best sqrt(n). The best model is always kept.
        beam: The width of the search.
        support: The fewest models that each constraint must hold for.
        tie_entities: Whether a constraint may name an entity.
    """
    if not 0 <= recall <= 1:
        raise InputError(f"a recall of {recall} is not a share", mend="Give a number from 0 to 1, such as 0.9.")
    if beam < 1 or support < 1:
        raise InputError("the beam width and the support must be at least 1")
    library = load_source(library).library
    space = Space(library)
    pool = read_rankings(rankings, space, rank)
    matcher = Matcher(space, pool.structures)
    language = Language(library, set().union(*pool.structures), tie_entities)
    found = BeamSearch(pool, language, matcher, recall, beam, support).run()
    result = assess(library, space, _named(_portable(found, language, space), library), pool, matcher)
    if not all(kept.keeps_best for kept in result.recalls):
        cause = "these encodings give a type of constraint a meaning that cannot be learned"
        raise InputError(cause, Location(str(library.encodings)), "Learn with the bundled encodings.")
    return result


def evaluate(
    library: Library | str | Path,
    constraints: Mapping[str, Constraint] | str | Path,
    rankings: RankingSource | Iterable[RankingSource],
    *,
    rank: str | None = None,
) -> Assessment:
    """Measure constraints that `library` lacks on rankings, typically others than those they were learned from.

    Args:
        library: A library, its file, or a bundled library's name.
        constraints: A mapping by name, or a YAML file that has them.
        rankings: As for `learn`.
        rank: Replaces a run's own criterion.
    """
    library = load_source(library).library
    if not isinstance(constraints, Mapping):
        constraints = _read_constraints(Path(constraints), library)
    space = Space(library)
    pool = read_rankings(rankings, space, rank)
    return assess(library, space, dict(constraints), pool, Matcher(space, pool.structures))


def _read_constraints(path: Path, library: Library) -> dict[str, Constraint]:
    """The constraints that including this file would add to the library."""
    if not path.is_file():
        raise InputError("no such file", Location(str(path)), "Name a YAML file with a 'constraints:' mapping.")
    bare = dump_library(replace(library, constraints={}, rules=()))
    found = parse_library(f"include: [{json.dumps(str(path), ensure_ascii=False)}]\n{bare}", library.source)
    added = {name: new for name, new in found.constraints.items() if new != library.constraints.get(name)}
    if found.constraints and not added:
        raise InputError("the library has these constraints already", Location(str(path)), "Give it without them.")
    return added


def _portable(constraints: list[Constraint], language: Language, space: Space) -> Iterator[Constraint]:
    """Each constraint in its portable wording, unless that would change its groups."""
    restated = [language.portable(constraint) for constraint in constraints]
    groups = [set(map(frozenset, own)) for own in space.groups(constraints + restated)]
    for position, (old, new) in enumerate(zip(constraints, restated, strict=True)):
        yield new if groups[position] == groups[position + len(constraints)] else old


def _named(constraints: Iterable[Constraint], library: Library) -> dict[str, Constraint]:
    """Names that the library does not use, since a repeated name would replace its constraint."""
    named: dict[str, Constraint] = {}
    for constraint in constraints:
        stem = f"{constraint.type.replace('-', '_')}_{constraint.items[0].process}"
        stem += "_group" * (len(constraint.items) > 1)
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        named[next(name for name in names if name not in named and name not in library.constraints)] = constraint
    return named
