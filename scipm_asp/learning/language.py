"""The constraints that can be learned, and the steps from one to the next.

The steps are those of Table 2 in Todorovski, Bridewell and Langley (2012), with one more that ties an argument to
an entity. A candidate names each process once, and `necessary` and `forbidden` name one in all, since each of their
items is a constraint of its own.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import count, product

from scipm_asp.learning.matching import entities, qualifiers
from scipm_asp.library.types import Argument, Constraint, Item, Library
from scipm_asp.structure import Instance

ANY = Argument("any")
# Of constraints with the same verdicts and as many items, the earlier type says more about unseen structures.
TYPES = ("necessary", "forbidden", "exactly-one", "always-together", "at-most-one")
GROWING = ("always-together", "at-most-one")
_COUNTING = ("at-most-one", "exactly-one")
_PAIRED = (*GROWING, "exactly-one")

Items = tuple[Item, ...]


def _put(item: Item, role: int, argument: Argument) -> Item:
    return Item(item.process, (*item.arguments[:role], argument, *item.arguments[role + 1 :]))


def _replace(items: Items, old: Argument, new: Argument) -> Items:
    return tuple(Item(item.process, tuple(new if a == old else a for a in item.arguments)) for item in items)


class Language:
    """Candidates over the processes of `instances`. They name entities only if `tie` is set."""

    def __init__(self, library: Library, instances: Iterable[Instance], tie: bool) -> None:
        self._library, self._tie = library, tie
        self._fillers = {
            process: [
                frozenset(name for name, entity in library.entities.items() if entity.type in types)
                for types in library.processes[process].roles.values()
            ]
            for process in sorted({instance.process for instance in instances})
        }
        self._additions: dict[frozenset[tuple[Argument, frozenset[str]]], list[Item]] = {}

    def roots(self) -> list[Constraint]:
        """Every constraint on one process, and the pairs that the search grows.

        One process has few forms, so all are tried. Pairs start under every pattern of qualifiers, because a pair
        may tell good models from bad under the right pattern alone.
        """
        forms: list[Items] = [(Item(process, (ANY,) * len(roles)),) for process, roles in self._fillers.items()]
        seen = set(forms)
        for items in forms:
            for found in map(self._tidy, (*self._add_qualifier(items), *self._tie_role(items))):
                if found not in seen:
                    seen.add(found)
                    forms.append(found)
        pairs = (pair for items in forms if len(entities(items)) < 2 for pair in self._add_process(items))
        return [
            *(Constraint(kind, items) for items in forms for kind in ("necessary", "at-most-one")),
            *(Constraint("forbidden", items) for items in forms if not qualifiers(items)),
            *(Constraint(kind, items) for items in dict.fromkeys(map(self._tidy, pairs)) for kind in _PAIRED),
        ]

    def specialise(self, constraint: Constraint) -> list[Constraint]:
        """The constraints one step from an `always-together` or `at-most-one`."""
        kind, items = constraint.type, constraint.items
        requalified = self._add_qualifier(items) if kind == "always-together" else self._remove_qualifier(items)
        steps = (*requalified, *self._add_process(items), *self._tie_qualifier(items))
        found = [Constraint(kind, self._tidy(step)) for step in steps]
        return found + ([Constraint("exactly-one", items)] if kind == "at-most-one" else [])

    def parts(self, constraint: Constraint) -> list[Constraint]:
        """A `necessary` for each item."""
        return [Constraint("necessary", self._tidy([item])) for item in constraint.items]

    def cost(self, constraint: Constraint) -> float:
        """The logarithm of roughly how many candidates are as simple as this one: the evidence that luck can give."""
        size, ties = len(constraint.items), len(entities(constraint.items))
        shapes = len(TYPES) * size * (size + 1) * math.comb(len(self._fillers), size)
        patterns = 2 ** max(len(item.arguments) for item in constraint.items)
        return math.log(shapes * patterns * (2 * len(self._library.entities)) ** ties)

    def portable(self, constraint: Constraint) -> Constraint:
        """A limit restated for each entity in the roles that only one can fill, since more may be added later."""
        if constraint.type not in _COUNTING:
            return constraint
        items = constraint.items
        for lone in {fillers for item in items for fillers in self._fillers[item.process] if len(fillers) == 1}:
            marked = list(items)
            for position, item in enumerate(items):
                if lone in (roles := self._fillers[item.process]) and item.arguments[roles.index(lone)] == ANY:
                    marked[position] = _put(item, roles.index(lone), Argument("qualifier", ""))
            items = self._tidy(marked)
        return Constraint(constraint.type, items)

    def _open_roles(self, item: Item) -> list[tuple[int, frozenset[str]]]:
        """The roles marked `_` that leave a choice of entity, with those entities."""
        roles = enumerate(self._fillers[item.process])
        return [(role, fillers) for role, fillers in roles if item.arguments[role] == ANY and len(fillers) > 1]

    def _ranges(self, items: Items) -> dict[Argument, frozenset[str]]:
        """For each qualifier and tie, the entities that it can stand for in all of its roles."""
        ranges: dict[Argument, frozenset[str]] = {}
        for item in items:
            for argument, fillers in zip(item.arguments, self._fillers[item.process], strict=True):
                if argument != ANY:
                    whole = fillers if argument.kind == "qualifier" else frozenset([argument.name])
                    ranges[argument] = ranges.get(argument, whole) & whole
        return ranges

    def _add_qualifier(self, items: Items) -> Iterator[Items]:
        """Mark one role of every item that has a fitting one: the first such role, the second, and so on."""
        roles = max(len(item.arguments) for item in items)
        if len(qualifiers(items)) >= roles:
            return
        ranges = dict.fromkeys(fillers for item in items for _, fillers in self._open_roles(item))
        for wanted, turn in product(ranges, range(roles)):
            fitting = [[role for role, fillers in self._open_roles(item) if wanted <= fillers] for item in items]
            yield tuple(
                _put(item, places[turn % len(places)], Argument("qualifier", "")) if places else item
                for item, places in zip(items, fitting, strict=True)
            )

    def _remove_qualifier(self, items: Items) -> Iterator[Items]:
        return (_replace(items, Argument("qualifier", name), ANY) for name in sorted(qualifiers(items)))

    def _add_process(self, items: Items) -> Iterator[Items]:
        ranges, used = self._ranges(items), {item.process for item in items}
        if (key := frozenset(ranges.items())) not in self._additions:
            self._additions[key] = [item for process in self._fillers for item in self._placements(process, ranges)]
        return ((*items, item) for item in self._additions[key] if item.process not in used)

    def _placements(self, process: str, ranges: dict[Argument, frozenset[str]]) -> list[Item]:
        """The ways for a process to carry as many of a constraint's qualifiers and ties as it can."""
        ways = [Item(process, (ANY,) * len(self._fillers[process]))]
        for argument, stands_for in sorted(ranges.items()):
            further = []
            for item in ways:
                fitting = [role for role, fillers in self._open_roles(item) if stands_for & fillers]
                further += [_put(item, role, argument) for role in fitting] or [item]
            ways = further
        return ways

    def _tie_role(self, items: Items) -> Iterator[Items]:
        (item,) = items
        for role, fillers in self._open_roles(item) if self._tie else ():
            yield from ((_put(item, role, Argument("entity", name)),) for name in sorted(fillers))

    def _tie_qualifier(self, items: Items) -> Iterator[Items]:
        for argument, names in self._ranges(items).items() if self._tie else ():
            if argument.kind == "qualifier":
                yield from (_replace(items, argument, Argument("entity", name)) for name in sorted(names))

    def _tidy(self, items: Iterable[Item]) -> Items:
        """Sort the items and name each qualifier after the first role that it marks, so that equal ones look alike."""
        items = sorted(items)
        renamed: dict[Argument, Argument] = {}
        for item in items:
            for argument, role in zip(item.arguments, self._library.processes[item.process].roles, strict=True):
                if argument.kind == "qualifier" and argument not in renamed:
                    renamed[argument] = self._fresh_qualifier(role, {taken.name for taken in renamed.values()})
        if all(old == new for old, new in renamed.items()):
            return tuple(items)
        return tuple(Item(item.process, tuple(renamed.get(a, a) for a in item.arguments)) for item in items)

    def _fresh_qualifier(self, role: str, taken: set[str]) -> Argument:
        stem = role[0].upper() + role[1:] if role[0].upper().isupper() else "Q"
        names = (f"{stem}{number}" if number > 1 else stem for number in count(1))
        return Argument("qualifier", next(n for n in names if n not in taken and n not in self._library.entities))
