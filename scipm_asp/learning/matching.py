"""Which of many structures a constraint keeps, 64 structures to a machine word.

The encodings say which instances each item matches under each binding. This module only counts the chosen ones.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scipm_asp.library.types import Constraint, Item
from scipm_asp.space import Space
from scipm_asp.structure import Instance, Structure

COUNTING = ("at-most-one", "exactly-one")


def qualifiers(items: Iterable[Item]) -> frozenset[str]:
    return frozenset(argument.name for item in items for argument in item.arguments if argument.kind == "qualifier")


class _Counts(NamedTuple):
    """By item and binding: if the item takes part, and the structures with `some` or `many` of its instances."""

    present: np.ndarray
    some: np.ndarray
    many: np.ndarray

    def holds(self, kind: str) -> np.ndarray:
        either, both = np.bitwise_or, np.bitwise_and
        so_far = either.accumulate(self.some)
        if kind in COUNTING:
            crowded = either.reduce(self.many) | either.reduce(so_far[:-1] & self.some[1:])
            return both.reduce(~crowded if kind == "at-most-one" else ~crowded & so_far[-1])
        if kind == "forbidden":
            return both.reduce(~so_far[-1])
        every = both.reduce(self.some, where=self.present[:, :, None])
        return both.reduce(every if kind == "necessary" else every | ~so_far[-1])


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
        self._frames: list[dict[str, Item]] = []
        self._counts: list[tuple[dict[str, int], _Counts]] = []
        self._holders: dict[tuple[frozenset[str], Item], set[int]] = defaultdict(set)

    def unpack(self, bits: np.ndarray) -> np.ndarray:
        return np.unpackbits(bits.view(np.uint8), axis=-1, count=self._size).view(bool)

    def verdicts(self, constraints: Sequence[Constraint]) -> np.ndarray:
        """A row of booleans for each of any constraints, from its own groups."""
        bits = np.empty((len(constraints), self._words), np.uint64)
        for row, groups in enumerate(self._space.groups(constraints)):
            if constraints[row].type in COUNTING:  # An instance that two items match counts once.
                groups = [[frozenset().union(*group)] for group in groups]
            counts = self._count([dict(enumerate(group)) for group in groups], max(map(len, groups), default=0) or 1)
            bits[row] = counts.holds(constraints[row].type)
        return self.unpack(bits)

    def candidates(self, constraints: Sequence[Constraint]) -> list[np.ndarray | None]:
        """Packed verdicts for constraints that name each process once, or None where an item matches nothing.

        Grounding thousands of candidates would take most of the time. So those with the same qualifiers share a
        frame, one constraint that lists all their items, and each reads its own part of the frame's groups.
        """
        places = [self._place(constraint.items) for constraint in constraints]
        self._ground()
        return [self._read(constraint, place) for constraint, place in zip(constraints, places, strict=True)]

    def _place(self, items: tuple[Item, ...]) -> int:
        """A frame that holds these items, made by adding them to one that is not yet grounded if need be."""
        pattern = qualifiers(items)
        if holders := set.intersection(*(self._holders[pattern, item] for item in items)):
            return min(holders)
        for place in range(len(self._counts), len(self._frames)):
            frame = self._frames[place]
            if all(frame.get(item.process, item) == item for item in items) and qualifiers(frame.values()) == pattern:
                break
        else:
            place = len(self._frames)
            self._frames.append({})
        for item in items:
            self._frames[place][item.process] = item
            self._holders[pattern, item].add(place)
        return place

    def _ground(self) -> None:
        if not (frames := self._frames[len(self._counts) :]):
            return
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
        return _Counts(present, some, many).holds(constraint.type)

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
            earlier = np.bitwise_or.accumulate(rows)[:-1]
            self._sets[matched] = np.bitwise_or.reduce(rows), np.bitwise_or.reduce(earlier & rows[1:])
        return self._sets[matched]
