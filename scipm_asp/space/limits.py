"""How large a grounding may be, and the refusals past that."""

import math
from collections import Counter
from collections.abc import Iterable

from scipm_asp.errors import InputError, Location
from scipm_asp.library.types import Constraint, Library

MAX_CASTS = 100_000
MAX_BINDINGS = 100_000
MAX_RULES = 1_500_000
MAX_SECONDS = 10
MAX_BYTES = 2**30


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


def _qualifier_types(constraint: Constraint, library: Library) -> dict[str, set[str]]:
    """The entity types of the roles that each qualifier marks."""
    types: dict[str, set[str]] = {}
    for item in constraint.items:
        for argument, allowed in zip(item.arguments, library.processes[item.process].roles.values(), strict=True):
            if argument.kind == "qualifier":
                types.setdefault(argument.name, set()).update(allowed)
    return types


def check_size(library: Library) -> None:
    """Refuse at once, and by name, a process or constraint that would only run into a limit while grounding."""
    entities = Counter(entity.type for entity in library.entities.values())

    def ways(places: Iterable[Iterable[str]]) -> int:
        return math.prod(max(1, sum(entities[kind] for kind in types)) for types in places)

    casts = {name: ways(process.roles.values()) for name, process in library.processes.items()}
    if (total := sum(casts.values())) > MAX_CASTS:
        name = max(casts, key=casts.__getitem__)
        cause = f"there are {total:,} ways to fill the processes' roles, past the limit of {MAX_CASTS:,}"
        mend = f"'{name}' has {casts[name]:,}. Give its roles narrower types, or use fewer entities."
        raise InputError(cause, library.processes[name].where, mend)
    for name, constraint in library.constraints.items():
        types = _qualifier_types(constraint, library)
        if (bindings := ways(types.values())) > MAX_BINDINGS:
            cause = f"the qualifiers of '{name}' have {bindings:,} bindings, past the limit of {MAX_BINDINGS:,}"
            mend = f"They are {', '.join(types)}. Reuse a qualifier where items should share an entity, or split it."
            raise InputError(cause, constraint.where, mend)
