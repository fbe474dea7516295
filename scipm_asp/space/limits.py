"""How large a grounding and a count may be, and the refusals past that."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from scipm_asp.errors import InputError, Location
from scipm_asp.library.types import Constraint, Library

MAX_CASTS = 100_000
MAX_BINDINGS = 100_000
MAX_RULES = 1_500_000
MAX_SECONDS = 10
MAX_BYTES = 2**30
MAX_SUM = 2**31 - 1  # clingo adds weights as 32-bit integers
_MATCHES_PER_GROUNDING = 50_000


class Effort(NamedTuple):
    """How much work a count may take. It is not measured in seconds, so the outcome is the same on every machine."""

    nodes: int  # that a decision diagram holds at once
    collections: int  # of garbage, each of which lets a decision diagram fill its memory again
    steps: int  # operations on a decision diagram, and its nodes that are read
    pairs: int | None  # of nodes from two diagrams that are joined: one join may visit them all, and cannot be stopped
    answers: int | None  # that clingo enumerates in one part, and the dead ends that it meets
    additions: int | None  # of counts, for each size of structure


# Each limit of QUICK is at most a few seconds of work. Where PATIENT's diagram fails, it enumerates without end.
QUICK = Effort(nodes=10**6, collections=0, steps=10**6, pairs=3 * 10**9, answers=10**5, additions=10**7)
PATIENT = Effort(nodes=3 * 10**6, collections=20, steps=2 * 10**7, pairs=None, answers=None, additions=None)


class TooSlow(Exception):
    """The work has passed a limit of its `Effort`."""


def own_asp(library: Library) -> Location | None:
    """Where the user's own ASP is, if there is any: the rules that were added last, or else the edited encodings."""
    if library.rules:
        return library.rules[-1].where
    return Location(str(library.encodings)) if library.encodings else None


def too_large(library: Library, limit: str) -> InputError:
    where = own_asp(library)
    mend = "Look for a rule with many variables, a wide range or endless recursion. " if where else ""
    return InputError(
        f"the ground program is too large: it passed the limit of {limit}",
        where or Location(library.source),
        f"{mend}Fewer entities, roles or qualifiers make it smaller.",
    )


def _ways(library: Library, places: Iterable[Iterable[str]]) -> int:
    """In how many ways entities can be put in some places, each of which takes certain types."""
    entities = Counter(entity.type for entity in library.entities.values())
    return math.prod(max(1, sum(entities[kind] for kind in types)) for types in places)


def batches(library: Library, constraints: Iterable[Constraint]) -> Iterator[list[Constraint]]:
    """The constraints in lists that each ground quickly, yet repay grounding the instances once more."""
    fillers = {
        name: [_ways(library, [types]) for types in process.roles.values()]
        for name, process in library.processes.items()
    }
    batch: list[Constraint] = []
    room = _MATCHES_PER_GROUNDING
    for constraint in constraints:
        batch.append(constraint)
        for item in constraint.items:
            ways = zip(item.arguments, fillers[item.process], strict=True)
            room -= math.prod(count for argument, count in ways if argument.kind != "entity")
        if room <= 0:
            yield batch
            batch, room = [], _MATCHES_PER_GROUNDING
    if batch:
        yield batch


def check_casts(library: Library) -> None:
    """Refuse at once, and by name, a process that would only run into a limit while grounding."""
    casts = {name: _ways(library, process.roles.values()) for name, process in library.processes.items()}
    if (total := sum(casts.values())) > MAX_CASTS:
        name = max(casts, key=casts.__getitem__)
        cause = f"there are {total:,} ways to fill the processes' roles, past the limit of {MAX_CASTS:,}"
        mend = f"'{name}' has {casts[name]:,}. Give its roles narrower types, or use fewer entities."
        raise InputError(cause, library.processes[name].where, mend)


def check_bindings(library: Library, item_by_item: Callable[[], Collection[str]]) -> None:
    """The same for a constraint. `item_by_item` gives the types whose items' qualifiers do not multiply."""
    for name, constraint in library.constraints.items():
        types: dict[str, set[str]] = {}
        for item in constraint.items:
            for argument, allowed in zip(item.arguments, library.processes[item.process].roles.values(), strict=True):
                if argument.kind == "qualifier":
                    types.setdefault(argument.name, set()).update(allowed)
        if (bindings := _ways(library, types.values())) > MAX_BINDINGS and constraint.type not in item_by_item():
            cause = f"the qualifiers of '{name}' have {bindings:,} bindings, past the limit of {MAX_BINDINGS:,}"
            mend = f"They are {', '.join(types)}. Reuse a qualifier where items should share an entity, or split it."
            raise InputError(cause, constraint.where, mend)
