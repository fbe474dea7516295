"""Named formulas of parameters, and the names under which results give parameters."""

import math
from collections.abc import Callable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import islice

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.parse import MAX_DEPTH
from scipm_asp.expressions.tree import Expr, extent, names, number, substitute, symbol
from scipm_asp.full_names import owner_of
from scipm_asp.library.equations import PI
from scipm_asp.library.files import Definition
from scipm_asp.library.instances import instances_of
from scipm_asp.library.types import Derived, Library, Parameter

MAX_OPERATIONS = 10_000  # in one derived quantity, with those that it reads written out


def parameter_ids(library: Library) -> dict[str, str]:
    """The full name behind each `id` in `library`. Two parameters with one id are an error."""
    found: dict[str, str] = {}
    for name, parameter in _identified(library):
        if parameter.id and found.setdefault(parameter.id, name) != name:
            mend = "Give each an id of its own under the top-level 'parameters'."
            raise InputError(
                f"{found[parameter.id]} and {name} both have the id '{parameter.id}'", parameter.where, mend
            )
    return found


def _identified(library: Library) -> Iterator[tuple[str, Parameter]]:
    for owner, entity in library.entities.items():
        yield from ((f"{owner}.{key}", parameter) for key, parameter in entity.parameters.items())
    yield from ((f"{instance}.{key}", parameter) for (instance, key), parameter in library.parameters.items())
    for name, process in library.processes.items():
        for key, parameter in process.parameters.items():
            if parameter.id:
                instances = instances_of(name, process, library.entities)
                unlisted = (instance for instance in instances if (instance, key) not in library.parameters)
                yield from ((f"{instance}.{key}", parameter) for instance in islice(unlisted, 2))


def build_derived(
    definitions: Mapping[str, Definition], library: Library, full_name: Callable[[str, Definition], str | None]
) -> dict[str, Derived]:
    """The `definitions` as formulas of the parameters of `library`, with ids and other derived names written out.

    `full_name` checks a dotted name. Where it gives None, a later file removed the owner, and the quantity goes too.
    """
    ids = parameter_ids(library)
    known: dict[str, Expr | None] = {PI: number(math.pi), **{own: symbol(name) for own, name in ids.items()}}
    found = {}
    for name in _readers_last(definitions):
        definition = definitions[name]
        fields, where = definition.fields, definition.where
        if name in ids:
            raise InputError(f"'{name}' is already the id of {ids[name]}", where, "Choose another name.")
        meanings = {}
        for read in names(fields["formula"]):
            if not owner_of(read) and read not in known:
                mend = (
                    f"Write process(entity, ...).name or entity.name. {unknown('name', read, known.keys() - {PI}).mend}"
                )
                raise InputError(f"'{read}' in the derived quantity {name} is not a parameter's full name", where, mend)
            full = full_name(read, definition) if owner_of(read) else None
            meanings[read] = symbol(full) if full else known.get(read)
        known[name] = None
        if all(meanings.values()):
            known[name] = formula = substitute(fields["formula"], {key: new for key, new in meanings.items() if new})
            _check_size(name, formula, where)
            found[name] = Derived(formula, fields.get("unit") or "", fields.get("description") or "", where)
    return dict(sorted(found.items()))


def _readers_last(definitions: Mapping[str, Definition]) -> list[str]:
    needs = {name: [n for n in names(d.fields["formula"]) if n in definitions] for name, d in definitions.items()}
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        loop = error.args[1][::-1]
        cause = f"derived quantities form a loop: {' needs '.join(loop[:12])}"
        raise InputError(cause, definitions[loop[0]].where, "Write one of them in terms of parameters.") from None


def _check_size(name: str, formula: Expr, where: Location) -> None:
    size, depth = extent(formula)
    if size > MAX_OPERATIONS or depth > MAX_DEPTH:
        cause = f"written out, {name} is past the limit of {MAX_OPERATIONS:,} operations, or {MAX_DEPTH} nested ones"
        raise InputError(cause, where, "Simplify it.")
