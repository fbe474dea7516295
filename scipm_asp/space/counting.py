"""Counts a ground program's answers exactly, and finds the answer that has a given rank among them.

The program is split into independent parts. A limit on the number of instances would tie them all together, so it is
taken out first: each part then counts its answers by how much of the limit they spend, and the counts are convolved.
"""

import logging
import random
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import islice, zip_longest
from subprocess import CalledProcessError
from threading import Timer
from typing import TYPE_CHECKING, Protocol

from scipm_asp.space.isolation import in_child
from scipm_asp.space.limits import PATIENT, QUICK, Effort, TooSlow
from scipm_asp.space.program import Component, GroundProgram, Rule, simplify, split
from scipm_asp.space.solver import Solver, bits

if TYPE_CHECKING:
    from scipm_asp.space.diagram import Layer

SMALL = 8  # a part with no more instances than this is quickest to enumerate
_REPORT_SECONDS = 3
_RULES_PER_ANSWER = 2000  # each so many ground rules make an answer take about as long again to find

Request = tuple[int, int]
_log = logging.getLogger("scipm_asp")


class CountsBySize(Protocol):
    """`counts[k]` answers spend k. `pick` gives, as masks, the answers of some (spent, rank among those)."""

    counts: list[int]

    def pick(self, requests: Collection[Request]) -> dict[Request, int]: ...


class _Enumerated:
    """A part that clingo goes through. Unless it is small, it does so again for each batch of picks."""

    def __init__(self, program: GroundProgram, costly: int, limit: int, most: int | None) -> None:
        atoms = tuple(bit + 1 for bit in bits(costly))
        within = [Rule((), atoms, weights=(1,) * len(atoms), bound=limit + 1)] * (limit < len(atoms))
        self.program, self.costly, self.most = GroundProgram(program.size, (*program.rules, *within)), costly, most
        self.kept = sorted(self._enumerate()) if program.size <= SMALL else None
        answers = iter(self.kept or self._enumerate())
        spent = Counter(spent for spent, _ in islice(answers, most))
        if next(answers, None):
            raise TooSlow
        self.counts = [spent[k] for k in range(min(limit, max(spent, default=-1)) + 1)]

    def _enumerate(self) -> Iterator[tuple[int, int]]:
        due = time.monotonic() + _REPORT_SECONDS
        for number, mask in enumerate(Solver(self.program, conflicts=self.most).answers(), 1):
            if self.most is None and time.monotonic() > due:
                due += _REPORT_SECONDS
                tied = f"The rules tie {self.program.size} instances too closely to count without enumerating"
                _log.warning(f"{tied}: {number:,} so far")
            yield (mask & self.costly).bit_count(), mask

    def pick(self, requests: Collection[Request]) -> dict[Request, int]:
        found, ranks = dict.fromkeys(requests, 0), Counter[int]()
        for spent, mask in self.kept or self._enumerate():
            if (request := (spent, ranks[spent])) in found:
                found[request] = mask
            ranks[spent] += 1
        return found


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

    def pick(self, requests: Collection[Request]) -> dict[Request, int]:
        return {request: self._walk(*request) for request in requests}


class _Placed:
    """A part's counts, with its answers moved to their places in the whole."""

    def __init__(self, part: CountsBySize, places: Sequence[int]) -> None:
        self.part, self.places, self.counts = part, places, part.counts

    def pick(self, requests: Collection[Request]) -> dict[Request, int]:
        masks = self.part.pick(requests).items()
        return {request: sum(1 << self.places[bit] for bit in bits(mask)) for request, mask in masks}


class _Pair:
    """All combinations of the answers of two independent parts."""

    def __init__(self, first: CountsBySize, second: CountsBySize, limit: int) -> None:
        self.first, self.second = first, second
        self.counts = _product(first.counts, second.counts, limit)

    def _divide(self, total: int, rank: int) -> tuple[Request, Request]:
        ways = (count * _at(self.second.counts, total - spent) for spent, count in enumerate(self.first.counts))
        spent, rank = _locate(ways, rank)
        first, second = divmod(rank, self.second.counts[total - spent])
        return (spent, first), (total - spent, second)

    def pick(self, requests: Collection[Request]) -> dict[Request, int]:
        divided = {request: self._divide(*request) for request in requests}
        firsts = self.first.pick({first for first, _ in divided.values()})
        seconds = self.second.pick({second for _, second in divided.values()})
        return {request: firsts[first] | seconds[second] for request, (first, second) in divided.items()}


def _at(counts: list[int], spent: int) -> int:
    return counts[spent] if 0 <= spent < len(counts) else 0


def _add(first: list[int], second: list[int]) -> list[int]:
    if not any(second):
        return first
    return [one + other for one, other in zip_longest(first, second, fillvalue=0)] if first else second


def _product(first: list[int], second: list[int], limit: int) -> list[int]:
    """The product of two polynomials, up to the degree `limit`."""
    counts = [0] * min(limit + 1, max(0, len(first) + len(second) - 1))
    for spent, count in enumerate(first):
        for total, other in enumerate(second[: limit + 1 - spent] if count else (), spent):
            counts[total] += count * other
    return counts


def _power(counts: list[int], exponent: int, limit: int) -> list[int]:
    """The same for a power, by J. C. P. Miller's recurrence (Knuth, The Art of Computer Programming, 4.7)."""
    if exponent == 1 or not any(counts):
        return counts
    least = next(spent for spent, count in enumerate(counts) if count)
    base, power = counts[least:], [counts[least] ** exponent]
    for k in range(1, min(limit - least * exponent, (len(base) - 1) * exponent) + 1):
        terms = ((j * (exponent + 1) - k) * base[j] * power[k - j] for j in range(1, min(k + 1, len(base))))
        power.append(sum(terms) // (k * base[0]))
    return ([0] * (least * exponent) + power)[: limit + 1]


def _afford(additions: int, effort: Effort) -> None:
    if effort.additions is not None and additions > effort.additions:
        raise TooSlow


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


def _patiently(job: Callable[[], list["Layer"] | None], size: int) -> list["Layer"] | None:
    """One join of a large diagram can take minutes. A thread that Ctrl-C left in it would crash Python as it exits."""
    note = f"The rules tie {size} instances closely together. Counting may take very long."
    timer = Timer(_REPORT_SECONDS, _log.warning, [note])
    try:
        timer.start()
        return in_child(job)
    except CalledProcessError:  # oxidd aborts when it is refused memory
        return None
    finally:
        timer.cancel()


class ModelCounter:
    """Counts and samples programs. Parts of the same shape, in one program or in several, are worked out once.

    A `quick` count raises `TooSlow` rather than take long, whatever was counted before it.
    """

    def __init__(self) -> None:
        self._known: dict[tuple[GroundProgram, int, int, Effort], CountsBySize | None] = {}
        self._diagrams: dict[tuple[GroundProgram, Effort], list[Layer] | None] = {}

    def _diagram(self, program: GroundProgram, effort: Effort) -> list["Layer"] | None:
        from scipm_asp.space.diagram import compile_layers

        if (program, effort) not in self._diagrams:
            job = partial(compile_layers, program, effort)
            layers = job() if effort == QUICK else self._diagram(program, QUICK) or _patiently(job, program.size)
            self._diagrams[program, effort] = layers
        return self._diagrams[program, effort]

    def _work_out(self, program: GroundProgram, costly: int, limit: int, effort: Effort) -> CountsBySize:
        if program.size > SMALL and (layers := self._diagram(program, effort)):
            _afford(sum(len(layer.nodes) for layer in layers) * min(limit, costly.bit_count()), effort)
            return _Compiled(layers, costly, limit)
        most = effort.answers and effort.answers // (1 + len(program.rules) // _RULES_PER_ANSWER)
        return _Enumerated(program, costly, limit, most)

    def _part(self, program: GroundProgram, costly: int, limit: int, effort: Effort) -> CountsBySize:
        for tried in dict.fromkeys([QUICK, effort]):
            if (key := (program, costly, limit, tried)) not in self._known:
                try:
                    self._known[key] = self._work_out(*key)
                except TooSlow:
                    self._known[key] = None
            if found := self._known[key]:
                return found
        raise TooSlow

    def _parts(self, program: GroundProgram, effort: Effort, by_size: bool) -> tuple[list[_Placed], int]:
        """The independent parts, or else one that has no answer; and the limit on what they spend together."""
        program, costly, limit = _take_limit(simplify(program), by_size)
        row = []
        for places, part in sorted(split(program), key=lambda part: part.program.size) or [Component((), program)]:
            mask = sum(1 << bit for bit, place in enumerate(places) if place in costly)
            row.append(_Placed(self._part(part, mask, limit, effort), places))
            if not any(row[-1].counts):
                return row[-1:], limit
        return row, limit

    def _counts(self, program: GroundProgram, effort: Effort, by_size: bool) -> list[int]:
        parts, limit = self._parts(program, effort, by_size)
        counts, additions = [1], 0
        for own, repeats in Counter(tuple(part.counts) for part in parts).items():
            _afford(additions := additions + (len(counts) + len(own)) * min(limit, (len(own) - 1) * repeats), effort)
            counts = _product(counts, _power(list(own), repeats, limit), limit)
        return counts

    def count(self, program: GroundProgram, quick: bool = False) -> int:
        """The number of answers."""
        return sum(self._counts(program, QUICK if quick else PATIENT, by_size=False))

    def by_size(self, program: GroundProgram, quick: bool = False) -> list[int]:
        """The number of answers with 0, 1, 2... instances, up to the largest answer."""
        counts = self._counts(program, QUICK if quick else PATIENT, by_size=True)
        return counts[: max((size + 1 for size, count in enumerate(counts) if count), default=0)]

    def fewest(self, program: GroundProgram) -> int | None:
        """The least number of instances in an answer."""
        return next((size for size, count in enumerate(self.by_size(program)) if count), None)

    def sample(self, program: GroundProgram, n: int, seed: int) -> list[int]:
        """Up to n different answers. Every such list is equally likely, because their ranks are what is drawn."""
        parts, limit = self._parts(program, PATIENT, by_size=False)
        row: list[CountsBySize] = list(parts)
        while len(row) > 1:
            row = [_Pair(row[k], row[k + 1], limit) if k + 1 < len(row) else row[k] for k in range(0, len(row), 2)]
        whole, rng = row[0], random.Random(seed)
        total = sum(whole.counts)
        ranks = dict.fromkeys(rng.sample(range(total), min(n, total)) if total < 2 * n else ())
        while len(ranks) < min(n, total):
            ranks[rng.randrange(total)] = None
        requests = [_locate(iter(whole.counts), rank) for rank in ranks]
        return list(map(whole.pick(requests).__getitem__, requests)) if requests else []
