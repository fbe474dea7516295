"""How large a grounding may be, and the refusals past that."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable

from scipm_asp.errors import InputError, Location
from scipm_asp.library.types import Library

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


def _ways(library: Library, places: Iterable[Iterable[str]]) -> int:
    """In how many ways entities can be put in some places, each of which takes certain types."""
    entities = Counter(entity.type for entity in library.entities.values())
    return math.prod(max(1, sum(entities[kind] for kind in types)) for types in places)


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
