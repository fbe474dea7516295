"""A library as ASP facts, and ASP terms back as plain values."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import clingo

from scipm_asp.library.types import Argument, Item, Library
from scipm_asp.space.traits import composition, inexact, trait_values

IMAGINED = "__imagined"
_CONSTANT = re.compile(r"_*[a-z][A-Za-z0-9_]*")


def term(name: str) -> str:
    """A user's name as a constant if it is one, or else as a string."""
    return name if _CONSTANT.fullmatch(name) and name != "not" else _string(name)


def _string(text: str) -> str:
    return str(clingo.String(text))


def _argument(argument: Argument) -> str:
    if argument.kind == "any":
        return "any"
    return f"entity({term(argument.name)})" if argument.kind == "entity" else f"qualifier({_string(argument.name)})"


def _item(item: Item) -> str:
    arguments = "".join(f"({_argument(argument)}, " for argument in item.arguments)
    return f"({term(item.process)}, {arguments}(){')' * len(item.arguments)})"


def _trait_facts(library: Library) -> Iterator[str]:
    for trait, values in trait_values(library).items():
        numbers = sorted({value for value in values.values() if not isinstance(value, str)})
        ranks, exact = {number: rank for rank, number in enumerate(numbers, 1)}, not inexact(values)
        for name, value in values.items():
            if exact:
                yield f"trait({term(name)}, {term(trait)}, {term(value) if isinstance(value, str) else int(value)})."
            if not isinstance(value, str):
                yield f"trait_rank({term(name)}, {term(trait)}, {ranks[value]})."
            if trait == "formula":
                for element, count in composition(str(value), library.entities[name].where).items():
                    yield f"composition({term(name)}, {term(element)}, {count})."


def _facts(library: Library) -> Iterator[str]:
    for rank, name in enumerate(sorted(library.entities), 1):
        yield f"entity({term(name)}, {term(library.entities[name].type)}). entity_rank({term(name)}, {rank})."
    yield from _trait_facts(library)
    for name, process in sorted(library.processes.items()):
        yield f"\nprocess({term(name)}, {len(process.roles)})."
        if process.distinct and len(process.roles) > 1:
            yield f"distinct({term(name)})."
        for place, (role, types) in enumerate(process.roles.items(), 1):
            yield from (f"role({term(name)}, {place}, {term(kind)})." for kind in sorted(types))
            if role in process.symmetric:
                yield f"symmetric({term(name)}, {place})."
    for name, constraint in sorted(library.constraints.items()):
        yield f"\nconstraint({term(name)}, {_string(constraint.type)})."
        yield from (f"item({term(name)}, {_item(item)})." for item in sorted(set(constraint.items)))
    if library.max_processes is not None:
        yield f"\nmax_processes({library.max_processes})."


def write_facts(library: Library) -> str:
    """The facts, in an order that does not depend on that of the library's entries."""
    return "".join(f"{line}\n" for line in _facts(library))


def write_imagined_groups(kind: str, groups: Sequence[Sequence[int]]) -> str:
    """Facts for groups of one type, in which each item matches so many chosen instances and one that is not chosen."""
    facts = [f"constraint({IMAGINED}, {_string(kind)})."]
    for number, group in enumerate(groups):
        for item, chosen in enumerate(group):
            slot = f"{IMAGINED}, {number}, {item}"
            facts.append(f"takes_part(({IMAGINED}, {number}, ()), ({slot})).")
            facts.append(f"matches(({slot}), ({slot}, 0..{chosen})). chosen(({slot}, 1..{chosen})).")
    return "\n".join(facts)


class Compound(NamedTuple):
    """A term such as `entity(aurelia)`."""

    name: str
    arguments: tuple[Any, ...]


def shown(plain: Any) -> str:
    """A plain term as text, without quotes."""
    if isinstance(plain, Compound):
        return plain.name + shown(plain.arguments)
    return f"({', '.join(map(shown, plain))})" if isinstance(plain, tuple) else plain


class PlainTerms(dict[clingo.Symbol, Any]):
    """Maps a symbol to text, or to tuples and compounds of such, which unlike symbols can leave the process."""

    def __missing__(self, symbol: clingo.Symbol) -> Any:
        kind = symbol.type
        value: Any
        if kind == clingo.SymbolType.Function:
            name, arguments = symbol.name, tuple(self[argument] for argument in symbol.arguments)
            value = Compound(name, arguments) if name and arguments else name or arguments
        else:
            value = symbol.string if kind == clingo.SymbolType.String else str(symbol)
        self[symbol] = value
        return value


def unnest(pairs: Sequence[Any]) -> tuple[Any, ...]:
    """The members of a list of nested pairs."""
    members = []
    while pairs:
        first, pairs = pairs
        members.append(first)
    return tuple(members)


def read_item(plain: Sequence[Any]) -> Item:
    process, pairs = plain
    arguments = (Argument("any") if one == "any" else Argument(one.name, *one.arguments) for one in unnest(pairs))
    return Item(process, tuple(arguments))


def read_binding(plain: Sequence[Any]) -> tuple[tuple[str, str], ...]:
    """Each qualifier with its entity."""
    return (*read_binding(plain[0]), (plain[1], plain[2])) if plain else ()
