"""Compiles a ground program into a binary decision diagram of the instances that its answers choose.

An answer set is a guess that reproduces itself: the least model of the rules, with choices and negation read from the
guess. Each atom thus becomes a function of the guessed ones, by a fixpoint where rules are recursive.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError

from scipm_asp.space.graphs import cycles, narrow_order
from scipm_asp.space.limits import Effort, TooSlow
from scipm_asp.space.program import GroundProgram, Rule, dependencies

_UNCOLLECTED = 0.9  # oxidd starts to collect garbage, at a moment that varies, once 95% of its nodes are in use
_STACK_BYTES = 2**25  # oxidd's default of 1 GiB does not fit under the memory limits of many clusters
_LITERAL_NODES = 3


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
    def __init__(self, program: GroundProgram, order: list[int], effort: Effort) -> None:
        self.program, self.level = program, {atom: level for level, atom in enumerate(order)}
        self.effort, self.steps, self.pairs = effort, 0, 0
        os.environ.setdefault("OXIDD_STACK_SIZE", str(_STACK_BYTES))
        self.manager = BDDManager(effort.nodes, min(2**20, 64 * len(order) ** 2 + 64), 1)
        self.manager.add_vars(len(order))
        self.true, self.false = self.manager.true(), self.manager.false()
        self.value: dict[int, BDDFunction] = {}
        self.guessed = set(range(1, program.size + 1))
        self.conditions: list[BDDFunction] = []
        self.rules: dict[int, list[Rule]] = {atom: [] for atom in order}
        for rule in program.rules:
            for atom in rule.head:
                self.rules[atom].append(rule)
            if rule.choice or len(rule.head) > 1:
                self.guessed.update(rule.head)

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > self.effort.steps or self.manager.gc_count() > self.effort.collections:
            raise TooSlow

    def spend_on_join(self, first: BDDFunction, second: BDDFunction) -> None:
        self.spend()
        if self.effort.pairs is not None and (size := first.node_count()) > _LITERAL_NODES:
            self.pairs += size * second.node_count()
            if self.pairs > self.effort.pairs:
                raise TooSlow

    def fold(self, join: Callable[[BDDFunction, BDDFunction], BDDFunction], row: list[BDDFunction]) -> BDDFunction:
        """Join neighbours in the variable order pairwise, which keeps the results small for as long as possible."""
        row = sorted(row, key=_top)
        while len(row) > 1:
            joined = []
            for start in range(1, len(row), 2):
                self.spend_on_join(row[start - 1], row[start])
                joined.append(join(row[start - 1], row[start]))
            row = joined + row[2 * len(joined) :]
        return row[0]

    def all_of(self, functions: Iterable[BDDFunction]) -> BDDFunction:
        return self.fold(BDDFunction.__and__, list(functions) or [self.true])

    def any_of(self, functions: Iterable[BDDFunction]) -> BDDFunction:
        return self.fold(BDDFunction.__or__, list(functions) or [self.false])

    def guess(self, atom: int) -> BDDFunction:
        return self.manager.var(self.level[atom])

    def literal(self, literal: int) -> BDDFunction:
        self.spend()
        if literal > 0:
            return self.value[literal]
        return ~(self.guess(-literal) if -literal in self.guessed else self.value[-literal])

    def body(self, rule: Rule) -> BDDFunction:
        if rule.weights is None:
            return self.all_of(map(self.literal, rule.body))
        terms = sorted(zip(map(self.literal, rule.body), rule.weights, strict=True), key=lambda term: _top(term[0]))
        # Forwards, the weights that may still be missing at each literal; backwards, when each of them is reached.
        missing, left = [{rule.bound}], sum(rule.weights)
        for _, weight in terms:
            missing.append({need - gain for need in missing[-1] if 0 < need <= left for gain in (0, weight)})
            left -= weight
            self.spend(len(missing[-1]))
        reached = {need: self.true if need <= 0 else self.false for need in missing.pop()}
        for holds, weight in reversed(terms):
            later, reached = reached, {}
            for need in missing.pop():
                with_, without = later.get(need - weight, self.false), later.get(need, self.false)
                self.spend_on_join(holds, with_)
                reached[need] = self.true if need <= 0 else holds.ite(with_, without)
        return reached[rule.bound]

    def support(self, atom: int, rule: Rule) -> BDDFunction:
        needs = [self.guess(atom)] if rule.choice else [~self.guess(other) for other in rule.head if other != atom]
        return self.all_of([self.body(rule), *needs])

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
                value = self.any_of(self.support(atom, rule) for rule in self.rules[atom])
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
        root = self.all_of(self.conditions).exists(self.all_of(hidden))
        self.spend()
        if not self.effort.collections and self.manager.num_inner_nodes() > _UNCOLLECTED * self.effort.nodes:
            raise TooSlow  # so that it never matters whether a collection had begun
        return root

    def layers(self) -> list[Layer]:
        layers, row, room = [], [self.answers()], self.effort.nodes
        for atom, level in self.level.items():
            if atom > self.program.size:
                continue
            self.spend(len(row))
            if (room := room - len(row)) < 0:
                raise TooSlow
            following: dict[BDDFunction, int] = {}
            nodes = []
            for node in row:
                high, low = (node.cofactors() if node.node_level() == level else None) or (node, node)
                without, with_ = (
                    following.setdefault(end, len(following)) if end.satisfiable() else -1 for end in (low, high)
                )
                nodes.append((without, with_))
            layers.append(Layer(atom, nodes))
            row = list(following)
        return layers


def _top(function: BDDFunction) -> int:
    return function.node_level() or 0


def compile_layers(program: GroundProgram, effort: Effort) -> list[Layer] | None:
    """A layer for each instance atom, of which there must be some; None if `effort` is not enough for the diagram.

    Each path from node 0 of the first layer to node 0 after the last is one answer.
    """
    if _has_head_cycle(program):
        return None
    try:
        return _Compiler(program, _order(program), effort).layers()
    except (DDMemoryError, TooSlow):
        return None
