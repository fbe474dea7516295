"""Compiles a ground program into a binary decision diagram of the instances that its answers choose.

An answer set is a guess that reproduces itself: the least model of the rules, with choices and negation read from the
guess. Each atom thus becomes a function of the guessed ones, by a fixpoint where rules are recursive.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from threading import Event
from typing import NamedTuple

from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError

from scipm_asp.space.graphs import cycles, narrow_order
from scipm_asp.space.program import GroundProgram, Rule, dependencies
from scipm_asp.space.waiting import interruptibly

MAX_NODES = 3_000_000


class Layer(NamedTuple):
    """An atom, and for each node its successors in the next layer without and with that atom. -1 is a dead end."""

    atom: int
    nodes: list[tuple[int, int]]


def _order(program: GroundProgram) -> list[int]:
    """The atoms in an order that keeps the diagram narrow. Rules are nodes too, with negative numbers."""
    graph: defaultdict[int, list[int]] = defaultdict(list, {atom: [] for atom in range(1, program.size + 1)})
    for place, rule in enumerate(program.rules, 1):
        for atom in rule.atoms:
            graph[atom].append(-place)
            graph[-place].append(atom)
    return [node for node in narrow_order(graph) if node > 0]


def _has_head_cycle(program: GroundProgram) -> bool:
    """Whether two atoms of a disjunction support each other. Only then is it more than one plain rule for each."""
    heads = [set(rule.head) for rule in program.rules if len(rule.head) > 1 and not rule.choice]
    loops = cycles(dependencies(program.rules, positive=True)) if heads else []
    home = {atom: index for index, loop in enumerate(loops) for atom in loop}
    return any(len({home[atom] for atom in head}) < len(head) for head in heads)


class _Compiler:
    def __init__(self, program: GroundProgram, order: list[int]) -> None:
        self.program, self.level = program, {atom: level for level, atom in enumerate(order)}
        self.manager = BDDManager(MAX_NODES, min(2**20, 64 * len(order) ** 2 + 64), 1)
        self.manager.add_vars(len(order))
        self.true, self.false = self.manager.true(), self.manager.false()
        self.value: dict[int, BDDFunction] = {}
        self.stopped = Event()
        self.guessed = set(range(1, program.size + 1))
        self.conditions: list[BDDFunction] = []
        self.rules: dict[int, list[Rule]] = {atom: [] for atom in order}
        for rule in program.rules:
            for atom in rule.head:
                self.rules[atom].append(rule)
            if rule.choice or len(rule.head) > 1:
                self.guessed.update(rule.head)

    def guess(self, atom: int) -> BDDFunction:
        return self.manager.var(self.level[atom])

    def literal(self, literal: int) -> BDDFunction:
        if self.stopped.is_set():
            raise KeyboardInterrupt
        if literal > 0:
            return self.value[literal]
        return ~(self.guess(-literal) if -literal in self.guessed else self.value[-literal])

    def body(self, rule: Rule) -> BDDFunction:
        if rule.weights is None:
            return _fold(BDDFunction.__and__, map(self.literal, rule.body), self.true)
        terms = sorted(zip(map(self.literal, rule.body), rule.weights, strict=True), key=lambda term: _top(term[0]))
        # Forwards, the weights that may still be missing at each literal; backwards, when each of them is reached.
        missing, left = [{rule.bound}], sum(rule.weights)
        for _, weight in terms:
            missing.append({need - gain for need in missing[-1] if 0 < need <= left for gain in (0, weight)})
            left -= weight
        reached = {need: self.true if need <= 0 else self.false for need in missing.pop()}
        for holds, weight in reversed(terms):
            later = reached
            reached = {
                need: self.true
                if need <= 0
                else holds.ite(later.get(need - weight, self.false), later.get(need, self.false))
                for need in missing.pop()
            }
        return reached[rule.bound]

    def support(self, atom: int, rule: Rule) -> BDDFunction:
        needs = [self.guess(atom)] if rule.choice else [~self.guess(other) for other in rule.head if other != atom]
        return _fold(BDDFunction.__and__, [self.body(rule), *needs], self.true)

    def define(self, atoms: list[int]) -> None:
        """Give values to atoms that depend only on each other and on those that have values already."""
        inside = set(atoms)
        own = [
            literal for atom in atoms for rule in self.rules[atom] for literal in rule.body if abs(literal) in inside
        ]
        self.guessed.update(-literal for literal in own if literal < 0)
        self.value.update(dict.fromkeys(atoms, self.false))
        growing = True
        while growing:
            growing = False
            for atom in atoms:
                value = _fold(BDDFunction.__or__, (self.support(atom, rule) for rule in self.rules[atom]), self.false)
                growing |= bool(own) and value != self.value[atom]
                self.value[atom] = value
        for atom in sorted(inside & self.guessed):
            self.conditions.append(self.guess(atom).equiv(self.value[atom]))
            self.value[atom] = self.guess(atom)

    def answers(self) -> BDDFunction:
        for atoms in cycles({atom: [] for atom in self.level} | dependencies(self.program.rules)):
            self.define(atoms)
        self.conditions += (~self.body(rule) for rule in self.program.rules if not rule.head)
        hidden = (self.guess(atom) for atom in self.guessed if atom > self.program.size)
        return _fold(BDDFunction.__and__, self.conditions, self.true).exists(
            _fold(BDDFunction.__and__, hidden, self.true)
        )


def _top(function: BDDFunction) -> int:
    return function.node_level() or 0


def _fold(
    join: Callable[[BDDFunction, BDDFunction], BDDFunction], functions: Iterable[BDDFunction], empty: BDDFunction
) -> BDDFunction:
    """Join neighbours in the variable order pairwise, which keeps the results small for as long as possible."""
    row = sorted(functions, key=_top) or [empty]
    while len(row) > 1:
        row = [join(*row[start : start + 2]) if start + 1 < len(row) else row[start] for start in range(0, len(row), 2)]
    return row[0]


def _layers(root: BDDFunction, levels: dict[int, int]) -> list[Layer] | None:
    layers, row, room = [], [root], MAX_NODES
    for atom, level in levels.items():
        following: dict[BDDFunction, int] = {}
        nodes = []
        for node in row:
            high, low = (node.cofactors() if node.node_level() == level else None) or (node, node)
            without, with_ = (
                following.setdefault(end, len(following)) if end.satisfiable() else -1 for end in (low, high)
            )
            nodes.append((without, with_))
        layers.append(Layer(atom, nodes))
        row, room = list(following), room - len(nodes)
        if room < 0:
            return None
    return layers


def compile_layers(program: GroundProgram) -> list[Layer] | None:
    """A layer for each instance atom, of which there must be some; None if the program defeats the diagram.

    Each path from node 0 of the first layer to node 0 after the last is one answer.
    """
    order = _order(program)
    if _has_head_cycle(program):
        return None
    compiler = _Compiler(program, order)
    try:
        root = interruptibly(compiler.answers, compiler.stopped.set)
    except DDMemoryError:
        return None
    return _layers(root, {atom: level for level, atom in enumerate(order) if atom <= program.size})
