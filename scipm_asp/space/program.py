"""A ground program as plain values: trimmed to what matters, and split into independent parts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

from scipm_asp.space.graphs import components


class Rule(NamedTuple):
    """A ground rule. Atoms are positive numbers, and `-atom` in a body is its default negation.

    With `weights`, the body holds if those of its true literals add up to `bound`. An empty head forbids the body.
    """

    head: tuple[int, ...]
    body: tuple[int, ...]
    choice: bool = False
    weights: tuple[int, ...] | None = None
    bound: int = 0

    @property
    def atoms(self) -> list[int]:
        return [*self.head, *map(abs, self.body)]


class GroundProgram(NamedTuple):
    """Rules whose atoms 1 to `size` say which instances are chosen. Answers that agree on those are one."""

    size: int
    rules: tuple[Rule, ...]

    def forbidding(self, bodies: Iterable[Sequence[int]]) -> "GroundProgram":
        """The program without the answers in which all literals of some body hold."""
        return GroundProgram(self.size, (*self.rules, *(Rule((), tuple(body)) for body in bodies)))


class Component(NamedTuple):
    """A program of its own, whose atom k stands for the instance at `places[k - 1]` of the whole."""

    places: tuple[int, ...]
    program: GroundProgram


def renumber(rules: Iterable[Rule], numbers: dict[int, int]) -> tuple[Rule, ...]:
    """The rules with new atom numbers. `numbers` holds 1 to some n, and gains the atoms that it lacks."""
    fresh = count(len(numbers) + 1)

    def number(literal: int) -> int:
        if (atom := abs(literal)) not in numbers:
            numbers[atom] = next(fresh)
        return numbers[atom] if literal > 0 else -numbers[atom]

    return tuple(Rule(tuple(map(number, rule.head)), tuple(map(number, rule.body)), *rule[2:]) for rule in rules)


def dependencies(rules: Sequence[Rule], positive: bool = False) -> dict[int, list[int]]:
    """For each atom, those in the bodies of its rules; with `positive`, only those that are not negated."""
    graph: dict[int, list[int]] = {atom: [] for rule in rules for atom in rule.atoms}
    for rule in rules:
        for atom in rule.head:
            graph[atom] += (abs(literal) for literal in rule.body if literal > 0 or not positive)
    return graph


def _definitions(rules: Sequence[Rule]) -> defaultdict[int, list[int]]:
    """For each atom, the places of the plain rules that derive it."""
    places = defaultdict(list)
    for place, rule in enumerate(rules):
        if len(rule.head) == 1 and not rule.choice:
            places[rule.head[0]].append(place)
    return places


def without_unread(rules: Sequence[Rule], keep: set[int]) -> list[Rule]:
    """Drop, again and again, the rules for atoms that no rule reads. They can neither reject nor add a structure."""
    definitions = _definitions(rules)
    readers = Counter(abs(literal) for rule in rules for literal in rule.body)
    readers.update(keep)
    readers.update(atom for rule in rules if len(rule.head) > 1 for atom in rule.head)
    unread, dropped = [atom for atom in definitions if not readers[atom]], set()
    while unread:
        for place in definitions[unread.pop()]:
            dropped.add(place)
            for atom in map(abs, rules[place].body):
                readers[atom] -= 1
                if not readers[atom]:
                    unread.append(atom)
    return [rule for place, rule in enumerate(rules) if place not in dropped]


def simplify(program: GroundProgram) -> GroundProgram:
    """Forbid the bodies that derive a forbidden atom, so that one such atom does not tie them all together."""
    rules = list(program.rules)
    definitions = _definitions(rules)
    derived = Counter(atom for rule in rules for atom in rule.head)
    pending, dropped = [place for place, rule in enumerate(rules) if not rule.head and not rule.choice], set()
    while pending:
        place = pending.pop()
        body = rules[place].body
        if len(body) == 1 and body[0] > 0 and rules[place].weights is None:
            for other in definitions.pop(body[0], ()):
                rules[other] = rules[other]._replace(head=())
                derived[body[0]] -= 1
                pending.append(other)
            if not derived[body[0]]:
                dropped.add(place)
    kept = [rule for place, rule in enumerate(rules) if place not in dropped]
    return GroundProgram(program.size, tuple(without_unread(kept, set(range(1, program.size + 1)))))


def split(program: GroundProgram) -> list[Component]:
    """Parts that share no atom, so that the answers of the whole are all combinations of theirs."""
    links: dict[int, list[int]] = {atom: [] for atom in range(1, program.size + 1)}
    for rule in program.rules:
        first, *others = rule.atoms or [0]
        links.setdefault(first, []).extend(others)
        for other in others:
            links.setdefault(other, []).append(first)
    groups = components(links)
    home = {atom: index for index, atoms in enumerate(groups) for atom in atoms}
    rules: list[list[Rule]] = [[] for _ in groups]
    for rule in program.rules:
        rules[home[(rule.atoms or [0])[0]]].append(rule)
    parts = []
    for atoms, own in zip(groups, rules, strict=True):
        chosen = sorted(atom for atom in atoms if 0 < atom <= program.size)
        numbers = {atom: number for number, atom in enumerate(chosen, 1)}
        parts.append(Component(tuple(atom - 1 for atom in chosen), GroundProgram(len(chosen), renumber(own, numbers))))
    return parts
