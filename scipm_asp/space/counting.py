"""Counts a ground program's answers exactly, and finds the answer that has a given rank among them.

The program is split into independent parts. A limit on the number of instances would tie them all together, so it is
taken out first: each part then counts its answers by how much of the limit they spend, and the counts are convolved.
"""

import logging
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import TYPE_CHECKING, Protocol

from scipm_asp.space.program import Component, GroundProgram, simplify, split
from scipm_asp.space.solver import Solver, bits

if TYPE_CHECKING:
    from scipm_asp.space.diagram import Layer

SMALL = 8  # a part with no more instances than this is quickest to enumerate
_REPORT_SECONDS = 3

Request = tuple[int, int]
_log = logging.getLogger("scipm_asp")


class TooSlow(Exception):
    """A count needs more answers to be enumerated than the caller would wait for."""


class CountsBySize(Protocol):
    """`counts[k]` answers spend k. `pick` gives, as masks, the answers of some (spent, rank among those)."""

    counts: list[int]

    def pick(self, requests: Sequence[Request]) -> list[int]: ...


class _Enumerated:
    """A part that clingo goes through. Unless it is small, it does so again for each batch of picks."""

    def __init__(self, program: GroundProgram, costly: int, limit: int, patience: int | None) -> None:
        self.program, self.costly = program, costly
        self.kept = sorted(self._enumerate()) if program.size <= SMALL else None
        answers = iter(self.kept or self._enumerate())
        spent = Counter(spent for spent, _ in islice(answers, patience))
        if next(answers, None):
            raise TooSlow
        self.counts = [spent[k] for k in range(min(limit, max(spent, default=-1)) + 1)]

    def _enumerate(self) -> Iterator[tuple[int, int]]:
        due = time.monotonic() + _REPORT_SECONDS
        for number, mask in enumerate(Solver(self.program).answers(), 1):
            if time.monotonic() > due:
                due += _REPORT_SECONDS
                tied = f"The rules tie {self.program.size} instances too closely to count without enumerating"
                _log.warning(f"{tied}: {number:,} so far")
            yield (mask & self.costly).bit_count(), mask

    def pick(self, requests: Sequence[Request]) -> list[int]:
        found, ranks = dict.fromkeys(requests, 0), Counter[int]()
        for spent, mask in self.kept or self._enumerate():
            if (request := (spent, ranks[spent])) in found:
                found[request] = mask
            ranks[spent] += 1
        return [found[request] for request in requests]


class _Compiled:
    """A part whose answers are the paths through a decision diagram."""

    def __init__(self, layers: list["Layer"], costly: int, limit: int) -> None:
        self.layers, self.costly = layers, costly
        # For each layer and node, the counts of the paths onward. The last entry serves the dead end, -1.
        self.onward: list[list[list[int]]] = [[[1], []]]
        for atom, nodes in reversed(layers):
            later, shift = self.onward[-1], [0] * (costly >> (atom - 1) & 1)
            row = [_add(later[without], (shift + later[with_])[: limit + 1]) for without, with_ in nodes]
            self.onward.append([*row, []])
        self.onward.reverse()
        self.counts = self.onward[0][0] if self.onward[0] else []

    def _walk(self, spent: int, rank: int) -> int:
        mask = node = 0
        for (atom, nodes), later in zip(self.layers, self.onward[1:], strict=True):
            node, with_ = nodes[node]
            without = _at(later[node], spent)
            if rank >= without:
                node, rank, mask = with_, rank - without, mask | 1 << (atom - 1)
                spent -= self.costly >> (atom - 1) & 1
        return mask

    def pick(self, requests: Sequence[Request]) -> list[int]:
        return [self._walk(*request) for request in requests]


class _Placed:
    """A part's counts, with its answers moved to their places in the whole."""

    def __init__(self, part: CountsBySize, places: Sequence[int]) -> None:
        self.part, self.places, self.counts = part, places, part.counts

    def pick(self, requests: Sequence[Request]) -> list[int]:
        distinct = list(dict.fromkeys(requests))
        masks = (sum(1 << self.places[bit] for bit in bits(mask)) for mask in self.part.pick(distinct))
        found = dict(zip(distinct, masks, strict=True))
        return [found[request] for request in requests]


class _Pair:
    """All combinations of the answers of two independent parts."""

    def __init__(self, first: CountsBySize, second: CountsBySize, limit: int) -> None:
        self.first, self.second = first, second
        self.counts = [0] * min(limit + 1, max(0, len(first.counts) + len(second.counts) - 1))
        for spent, count in enumerate(first.counts):
            for total, other in enumerate(second.counts[: limit + 1 - spent] if count else (), spent):
                self.counts[total] += count * other

    def _divide(self, total: int, rank: int) -> tuple[Request, Request]:
        ways = (count * _at(self.second.counts, total - spent) for spent, count in enumerate(self.first.counts))
        spent, rank = _locate(ways, rank)
        first, second = divmod(rank, self.second.counts[total - spent])
        return (spent, first), (total - spent, second)

    def pick(self, requests: Sequence[Request]) -> list[int]:
        firsts, seconds = zip(*(self._divide(*request) for request in requests), strict=True)
        return [one | other for one, other in zip(self.first.pick(firsts), self.second.pick(seconds), strict=True)]


def _at(counts: list[int], spent: int) -> int:
    return counts[spent] if 0 <= spent < len(counts) else 0


def _add(first: list[int], second: list[int]) -> list[int]:
    if not any(second):
        return first
    return [one + other for one, other in zip_longest(first, second, fillvalue=0)] if first else second


def _locate(counts: Iterator[int], rank: int) -> Request:
    """Which of some consecutive blocks holds a rank, and the rank within it."""
    block = 0
    while rank >= (count := next(counts)):
        block, rank = block + 1, rank - count
    return block, rank


def _take_limit(program: GroundProgram, by_size: bool) -> tuple[GroundProgram, set[int], int]:
    """The program without its limits on how many are chosen of most instances; their places; and the lowest limit.

    With `by_size`, the places are those of all instances that can be chosen, whether or not there is a limit.
    """
    offered = {atom for rule in program.rules for atom in rule.head if atom <= program.size}
    limits = {
        rule: atoms
        for rule in program.rules
        if not rule.head and rule.weights and set(rule.weights) == {1} and rule.bound > 0
        if len(atoms := offered.intersection(rule.body)) == len(rule.body) > len(offered) / 2
    }
    counted = offered if by_size else max(limits.values(), key=len, default=set())
    taken = {rule for rule, atoms in limits.items() if atoms == counted}
    rest = GroundProgram(program.size, tuple(rule for rule in program.rules if rule not in taken))
    return rest, {atom - 1 for atom in counted}, min([len(counted), *(rule.bound - 1 for rule in taken)])


class ModelCounter:
    """Counts and samples programs. Parts of the same shape, in one program or in several, are worked out once."""

    def __init__(self) -> None:
        self._known: dict[tuple[GroundProgram, int, int], CountsBySize] = {}
        self._defeating: set[GroundProgram] = set()

    def _work_out(self, program: GroundProgram, costly: int, limit: int, patience: int | None) -> CountsBySize:
        if program.size > SMALL and program not in self._defeating:
            from scipm_asp.space.diagram import compile_layers

            if layers := compile_layers(program):
                return _Compiled(layers, costly, limit)
            self._defeating.add(program)
        return _Enumerated(program, costly, limit, patience)

    def _combine(self, program: GroundProgram, patience: int | None = None, by_size: bool = False) -> CountsBySize:
        program, costly, limit = _take_limit(simplify(program), by_size)
        row: list[CountsBySize] = []
        for places, part in sorted(split(program), key=lambda part: part.program.size) or [Component((), program)]:
            shape = part, sum(1 << bit for bit, place in enumerate(places) if place in costly), limit
            if shape not in self._known:
                self._known[shape] = self._work_out(*shape, patience)
            row.append(_Placed(self._known[shape], places))
            if not any(row[-1].counts):
                return row[-1]
        while len(row) > 1:
            row = [_Pair(row[k], row[k + 1], limit) if k + 1 < len(row) else row[k] for k in range(0, len(row), 2)]
        return row[0]

    def count(self, program: GroundProgram, patience: int | None = None) -> int:
        """Raises `TooSlow` rather than enumerate more than `patience` answers of one part."""
        return sum(self._combine(program, patience).counts)

    def by_size(self, program: GroundProgram, patience: int | None = None) -> list[int]:
        """The number of answers with 0, 1, 2... instances, up to the largest answer. `patience` is as in `count`."""
        counts = self._combine(program, patience, by_size=True).counts
        return counts[: max((size + 1 for size, count in enumerate(counts) if count), default=0)]

    def fewest(self, program: GroundProgram) -> int | None:
        """The least number of instances in an answer."""
        return next((size for size, count in enumerate(self.by_size(program)) if count), None)

    def sample(self, program: GroundProgram, n: int, seed: int) -> list[int]:
        """Up to n different answers. Every such list is equally likely, because their ranks are what is drawn."""
        whole, rng = self._combine(program), random.Random(seed)
        total = sum(whole.counts)
        ranks = dict.fromkeys(rng.sample(range(total), min(n, total)) if total < 2 * n else ())
        while len(ranks) < min(n, total):
            ranks[rng.randrange(total)] = None
        return whole.pick([_locate(iter(whole.counts), rank) for rank in ranks]) if ranks else []
