"""Which of many structures a constraint keeps, 64 structures to a machine word.

The encodings say which instances each item matches under each binding, and which counts of chosen instances each type
of constraint allows. This module only counts.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scipm_asp.library.types import Constraint, Item
from scipm_asp.space import Space
from scipm_asp.structure import Instance, Structure

# Groups are told apart by whether they have no, one or several chosen instances, and whether every item has one.
# Here is one group of each such class, as the number of chosen instances that each item matches.
_CLASSES = ((0, 0), (1, 0), (1,), (2, 0), (1, 1))


def qualifiers(items: Iterable[Item]) -> frozenset[str]:
    return frozenset(argument.name for item in items for argument in item.arguments if argument.kind == "qualifier")


def entities(items: Iterable[Item]) -> frozenset[str]:
    return frozenset(argument.name for item in items for argument in item.arguments if argument.kind == "entity")


class _Counts(NamedTuple):
    """By item and binding: if the item takes part, and the structures with `some` or `many` of its instances."""

    present: np.ndarray
    some: np.ndarray
    many: np.ndarray

    def merged(self) -> tuple[np.ndarray, np.ndarray]:
        """`some` and `many` by binding, for items that share no instance."""
        return _merged(self.some, self.many)

    def every(self) -> np.ndarray:
        """By binding, the structures in which every item that takes part has an instance."""
        return np.bitwise_and.reduce(self.some, where=self.present[:, :, None])


def _merged(some: np.ndarray, many: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    either = np.bitwise_or
    return either.reduce(some), either.reduce(many) | either.reduce(either.accumulate(some)[:-1] & some[1:])


class Matcher:
    """Verdicts on a fixed list of structures, as packed bits that `unpack` turns into one boolean a structure."""

    def __init__(self, space: Space, structures: Sequence[Structure]) -> None:
        self._space, self._size = space, len(structures)
        self._words = -(-self._size // 64)
        self._index = {instance: row for row, instance in enumerate(space.instances)}
        chosen = np.zeros((len(self._index), 64 * self._words), bool)
        rows = [self._index[instance] for structure in structures for instance in structure]
        chosen[rows, np.repeat(np.arange(self._size), [len(structure) for structure in structures])] = True
        self._chosen = np.packbits(chosen, axis=1).view(np.uint64)
        self._sets: dict[frozenset[Instance], tuple[np.ndarray, np.ndarray]] = {}
        self._allowed: dict[str, list[bool]] = {}
        self._open: dict[object, list[int]] = defaultdict(list)
        self._frames: list[dict[str, Item]] = []
        self._counts: list[tuple[dict[str, int], _Counts]] = []
        self._holders: dict[tuple[frozenset[str], Item], set[int]] = defaultdict(set)

    def unpack(self, bits: np.ndarray) -> np.ndarray:
        return np.unpackbits(bits.view(np.uint8), axis=-1, count=self._size).view(bool)

    def verdicts(self, constraints: Sequence[Constraint]) -> np.ndarray:
        """A row of booleans for each of any constraints, from its own groups."""
        bits = np.empty((len(constraints), self._words), np.uint64)
        for row, groups in enumerate(self._space.groups(constraints)):
            items = self._count([dict(enumerate(group)) for group in groups], max(map(len, groups), default=0) or 1)
            whole = self._count([{0: frozenset().union(*group)} for group in groups], 1)  # as items may overlap
            bits[row] = self._holds(constraints[row].type, *whole.merged(), items.every())
        return self.unpack(bits)

    def candidates(self, constraints: Sequence[Constraint]) -> list[np.ndarray | None]:
        """Packed verdicts for constraints that name each process once, or None where an item matches nothing.

        Grounding thousands of candidates would take most of the time. So those with the same qualifiers share a
        frame, one constraint that lists all their items, and each reads its own part of the frame's groups.
        """
        places = [self._place(constraint.items) for constraint in constraints]
        self._ground()
        return [self._read(constraint, place) for constraint, place in zip(constraints, places, strict=True)]

    def _holds(self, kind: str, some: np.ndarray, many: np.ndarray, every: np.ndarray) -> np.ndarray:
        if kind not in self._allowed:
            self._allowed[kind] = self._space.allowed_groups(kind, _CLASSES)
        one = some & ~many
        classes = np.array([~some, one & ~every, one & every, many & ~every, many & every])
        return np.bitwise_and.reduce(np.bitwise_or.reduce(classes[self._allowed[kind]]))

    def _place(self, items: tuple[Item, ...]) -> int:
        """A frame that holds these items, made by adding them to one that is not yet grounded if need be."""
        pattern = qualifiers(items)
        if holders := set.intersection(*(self._holders[pattern, item] for item in items)):
            return min(holders)
        alike = self._open[pattern, entities(items)]
        for place in alike:
            if all(self._frames[place].get(item.process, item) == item for item in items):
                break
        else:
            alike.append(place := len(self._frames))
            self._frames.append({})
        for item in items:
            self._frames[place][item.process] = item
            self._holders[pattern, item].add(place)
        return place

    def _ground(self) -> None:
        if not (frames := self._frames[len(self._counts) :]):
            return
        self._open.clear()
        found = self._space.groups([Constraint("always-together", tuple(frame.values())) for frame in frames])
        for frame, groups in zip(frames, found, strict=True):
            rows = {process: row for row, process in enumerate(frame)}
            placed = [{rows[next(iter(matched)).process]: matched for matched in group if matched} for group in groups]
            self._counts.append((rows, self._count(placed, len(frame))))

    def _read(self, constraint: Constraint, place: int) -> np.ndarray | None:
        index, counts = self._counts[place]
        rows = [index[item.process] for item in constraint.items]
        present, some, many = counts.present[rows], counts.some[rows], counts.many[rows]
        if not present.all():
            if not present.any(axis=1).all():
                return None
            # The frame's other items may bring in bindings that these alone would not.
            names = qualifiers(constraint.items)
            carries = np.array([[name in qualifiers([item]) for item in constraint.items] for name in names])
            own = (carries @ present).all(axis=0)
            present, some, many = present[:, own], some[:, own], many[:, own]
        counts = _Counts(present, some, many)
        return self._holds(constraint.type, *counts.merged(), counts.every())

    def _count(self, groups: list[dict[int, frozenset[Instance]]], items: int) -> _Counts:
        present = np.zeros((items, len(groups)), bool)
        some, many = np.zeros((2, *present.shape, self._words), np.uint64)
        for binding, group in enumerate(groups):
            for row, matched in group.items():
                present[row, binding] = True
                some[row, binding], many[row, binding] = self._some_and_many(matched)
        return _Counts(present, some, many)

    def _some_and_many(self, matched: frozenset[Instance]) -> tuple[np.ndarray, np.ndarray]:
        if matched not in self._sets:
            rows = self._chosen[[self._index[instance] for instance in matched]]
            self._sets[matched] = _merged(rows, np.zeros_like(rows))
        return self._sets[matched]
