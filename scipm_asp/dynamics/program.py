"""A system, some actions and their derivatives as a tape of vector instructions.

The kernel is compiled once and runs any tape, because generating machine code for a structure takes longer than
fitting it. Registers hold, in order: the states; the time since the last stop; the forcing; the fields of the current
action and its weight; the experiment's constants; the columns (the values that are fitted); then numbers and results.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Floats, Integers
from scipm_asp.dynamics.actions import ROOT_WEIGHT, Action, field
from scipm_asp.dynamics.kernel.layout import ACTION_SIZE, LANES
from scipm_asp.dynamics.kernel.opcodes import Op
from scipm_asp.dynamics.protocol import PACE
from scipm_asp.dynamics.sparsity import Factors, factor_pattern, shared_places
from scipm_asp.dynamics.system import System
from scipm_asp.dynamics.watches import Watches, watches
from scipm_asp.expressions.algebra import ONE, ZERO, add, mul
from scipm_asp.expressions.derivative import partials, primitive
from scipm_asp.expressions.tree import Expr, symbol

Section = list[tuple[int, ...]]  # each instruction's depth, operation, target and three operands
Gradient = dict[str, Expr]
_ELAPSED, _ORIGIN, _INTERVAL = "<elapsed>", "<origin>", "<interval>"
_FEWEST_APART = 3  # fewer states are seldom independent
_CORNERS = frozenset((Op.MIN, Op.MAX, Op.ABS))


class Leaves(NamedTuple):
    """The names that a tape is given, beside the states. States depend on the first `dynamic` columns alone."""

    inputs: Sequence[str]
    fields: int
    constants: Sequence[str]
    columns: Sequence[str]
    dynamic: int


@dataclass(frozen=True, eq=False)
class Program:
    """A tape, and where its results are.

    An instruction is an operation, then its target and three operands as offsets in doubles. The tape's first sections
    end at `ends`: what is constant in an experiment; the rates and their Jacobian; their derivatives by the columns;
    the watches. Each action's section follows. There is a row for each rate, each switch, each guard's scale with its
    argument's derivatives, each event's condition, and then for what the actions compute. A row holds its value's
    register and three marks into `entries`, which pair a state (from the first mark) or a column (from the second;
    in a rate or an assignment, its place among the tracked ones) with the register of the derivative by it.
    `layout` describes `operands`, `actions`, `slots` and `owners`.
    """

    system: System
    leaves: Leaves
    watches: Watches
    has_corners: bool
    tape: Integers
    ends: tuple[int, ...]
    rows: Integers
    entries: Integers
    operands: Integers
    actions: Integers
    factors: Factors
    slots: Integers
    owners: Integers
    registers: Floats

    @property
    def states(self) -> tuple[str, ...]:
        return tuple(self.system.terms)

    @property
    def tracked(self) -> int:
        return int(self.owners.shape[1])

    @property
    def events(self) -> int:
        return len(self.system.events)


@lru_cache(maxsize=1 << 14)
def _instruction(node: Expr) -> tuple[int, tuple[Expr, ...]]:
    """The opcode and three operands for a node. Sums and products are all multiply-adds, so branches stay few."""
    a, b = node.args[0], node.args[-1]
    if node.op == "add":
        a, b = (b, a) if b.op == "mul" else (a, b)
        return Op.MULTIPLY_ADD, (*(a.args if a.op == "mul" else (a, ONE)), b)
    if node.op in ("sub", "neg"):
        return Op.MULTIPLY_SUBTRACT, (*(b.args if b.op == "mul" else (b, ONE)), a if node.op == "sub" else ZERO)
    return Op["MULTIPLY_ADD" if node.op == "mul" else node.op.upper()], (*node.args, ZERO, ZERO)[:3]


class _Writer:
    """Gives nodes their registers, and writes each instruction to the first section that can compute it."""

    def __init__(self, varying: Sequence[str], steady: Sequence[str], formulas: dict[str, Expr]) -> None:
        self.setup: Section = []
        self.contents = [0.0] * (len(varying) + len(steady))
        self._formulas = formulas
        self._depth = [1] * len(varying) + [0] * len(steady)  # the longest chain back to something that varies
        self._registers = {symbol(name): k for k, name in enumerate([*varying, *steady])}
        self._passing, self._shared = list[Expr](), list[Expr]()

    def register(self, root: Expr, section: Section) -> int:
        registers, depth, todo = self._registers, self._depth, [root]
        while root not in registers:
            node = todo.pop()
            if node in registers:
                continue
            if node.op == "number":
                self._allocate(node, 0)
            elif node.op == "symbol":
                formula = self._formulas[node.name]
                if formula in registers:
                    registers[node] = registers[formula]
                    self._passing.append(node)
                else:
                    todo += node, formula
            else:
                op, operands = _instruction(node)
                if missing := [operand for operand in operands if operand not in registers]:
                    todo += node, *missing
                    continue
                a, b, c = [registers[operand] for operand in operands]
                below = max(depth[a], depth[b], depth[c])
                target = self._allocate(node, below and below + 1)
                (section if below else self.setup).append((below, op, target, a, b, c))
        return registers[root]

    def _allocate(self, node: Expr, depth: int) -> int:
        self._registers[node] = len(self.contents)
        self.contents.append(node.value)
        self._depth.append(depth)
        if depth:
            self._passing.append(node)
        return self._registers[node]

    def share(self) -> None:
        """Let the next sections use what has been computed so far, until `unshare`."""
        self._shared, self._passing = self._passing, []

    def unshare(self) -> None:
        self._passing += self._shared
        self.end_section()

    def end_section(self) -> None:
        """Forget what the section computed, so that the next can run without it."""
        for node in self._passing:
            del self._registers[node]
        self._passing = []


def _gradient(terms: Iterable[Expr], known: dict[str, Gradient]) -> Gradient:
    """The chain rule: the derivatives of a sum of terms, from those of the symbols that it reads."""
    found: Gradient = {}
    for term in terms:
        for name, slope in partials(term).items():
            for by, inner in known.get(name, {}).items():
                found[by] = add(found.get(by, ZERO), mul(slope, inner))
    return found


class _Rows:
    """Writes the rows of a program, with their entries and operands."""

    def __init__(self, writer: _Writer, states: Sequence[str], columns: Sequence[str], places: dict[str, int]) -> None:
        self._writer, self._places = writer, places
        self._states, self._columns = ({name: k for k, name in enumerate(names)} for names in (states, columns))
        self.rows, self.entries, self.operands = list[int](), list[int](), list[int]()

    def __len__(self) -> int:
        return len(self.rows) // 4

    def add(
        self,
        value: Expr,
        gradient: Gradient,
        section: Section,
        operands: tuple[int, int] = (0, 0),
        residual: bool = False,
    ) -> None:
        register, rows, entries = self._writer.register, self.rows, self.entries
        rows += register(value, section), len(entries) // 2
        for numbering in self._states, self._columns if residual else self._places:
            for by, slope in gradient.items():
                if by in numbering and slope is not ZERO:
                    entries += numbering[by], register(slope, section)
            rows.append(len(entries) // 2)
        self.operands += operands

    def add_action(self, action: Action, known: dict[str, Gradient], scoring: Section, recording: Section) -> list[int]:
        """An action's line in `Program.actions`, but for its places on the tape."""

        def register(expression: Expr) -> int:
            return self._writer.register(primitive(expression), scoring)

        marks, cost = [len(self)], (register(action.deviance), register(action.rest))
        for state, value in action.assignments:
            gradient = _gradient([primitive(value)], known)
            operands = self._states[state], register(gradient.get(_ELAPSED, ZERO))
            self.add(primitive(value), gradient, scoring, operands)
        marks.append(len(self))
        for quantity, weight, value in action.residuals:
            self.add(ZERO, _gradient([primitive(quantity)], known), scoring, (register(weight), register(value)), True)
        marks.append(len(self))
        for record in action.records:
            self.add(primitive(record), {}, recording)
        self._writer.end_section()
        return [action.fields, *marks, len(self), action.pool, *cost]


def _timed_formulas(system: System) -> dict[str, Expr]:
    elapsed = symbol(_ELAPSED)
    formulas = {"t": add(symbol(_ORIGIN), mul(symbol(PACE), elapsed))}
    formulas |= {name: add(symbol(f"{name} level"), mul(symbol(f"{name} slope"), elapsed)) for name in system.inputs}
    return formulas | {name: primitive(formula) for name, formula in system.formulas.items()}


def _write_jacobian(
    writer: _Writer, states: Sequence[str], gradients: Sequence[Gradient], section: Section
) -> tuple[Factors, Integers]:
    """The pattern of the LU factors, and `Program.slots`."""
    places, zero = {state: k for k, state in enumerate(states)}, writer.register(ZERO, section)
    jacobian = [
        {places[by]: writer.register(slope, section) for by, slope in gradient.items() if by in places}
        for gradient in gradients
    ]
    factors = factor_pattern(tuple(map(tuple, jacobian)))
    return factors, np.array([(j, jacobian[i].get(j, zero)) for i, j in factors.cells], np.int32).reshape(-1, 2)


def _tracking(
    system: System,
    rates: Sequence[Gradient],
    actions: Sequence[Action],
    known: dict[str, Gradient],
    dynamic: Sequence[str],
    switches: bool,
) -> tuple[dict[str, int], Integers]:
    """`shared_places`, except that any column may move a switch, and so reach any state."""
    if switches or len(rates) < _FEWEST_APART:
        return {name: k for k, name in enumerate(dynamic)}, np.array(
            [range(len(dynamic))] * len(rates), np.int32
        ).reshape(len(rates), len(dynamic))
    sources = {state: set(gradient) for state, gradient in zip(system.terms, rates, strict=True)}
    for state, value in (pair for action in actions for pair in action.assignments):
        sources[state].update(_gradient([primitive(value)], known))
    return shared_places(sources, dynamic)


def write_program(system: System, actions: Sequence[Action], leaves: Leaves) -> Program:
    """The program for a system and the actions of an agenda."""
    states, formulas, dynamic = system.states, _timed_formulas(system), leaves.columns[: leaves.dynamic]
    rates = [[primitive(term.otherwise(0)) for term in terms] for terms in system.terms.values()]
    conditions = [primitive(event.when) for event in system.events]
    watched = watches(
        [*(term for terms in rates for term in terms), *conditions],
        {name: formulas[name] for name in system.formulas},
        {*states, *system.inputs},
        set(dynamic),
    )
    timed = [_ELAPSED] if watched.switches or watched.guards else []
    known = {name: {name: ONE} for name in [*states, *leaves.columns, *timed]}
    for name, formula in formulas.items():
        known[name] = _gradient([formula], known)
    sums, gradients = [reduce(add, terms, ZERO) for terms in rates], [_gradient(terms, known) for terms in rates]
    everything = [*(Action(assignments=event.assignments) for event in system.events), *actions]
    places, owners = _tracking(system, gradients, everything, known, dynamic, bool(watched.switches))

    forcing = [_ORIGIN, PACE, _INTERVAL, *(f"{name} {part}" for name in leaves.inputs for part in ("level", "slope"))]
    varying = [*states, _ELAPSED, *forcing, *map(field, range(leaves.fields)), ROOT_WEIGHT]
    writer = _Writer(varying, [*leaves.constants, *leaves.columns], formulas)
    stepping, tracking, watching, rows = Section(), Section(), Section(), _Rows(writer, states, leaves.columns, places)
    for value in *sums, *watched.switches:
        writer.register(value, stepping)
    factors, slots = _write_jacobian(writer, states, gradients, stepping)
    writer.share()
    for value, gradient in zip(sums, gradients, strict=True):
        rows.add(value, gradient, tracking)
    writer.end_section()
    for argument, value in *((switch, switch) for switch in watched.switches), *watched.guards:
        gradient = _gradient([argument], known)
        rows.add(value, gradient, watching, (writer.register(gradient.get(_ELAPSED, ZERO), watching), 0))
    for condition in conditions:
        rows.add(condition, {}, watching)
    writer.unshare()
    acting = [Section() for _ in 2 * everything]
    lines = [rows.add_action(action, known, *acting[2 * k : 2 * k + 2]) for k, action in enumerate(everything)]
    # In order of depth, neighbouring instructions do not wait for each other.
    sections = writer.setup, sorted(stepping), sorted(tracking), watching, *acting
    ends = list(accumulate(map(len, sections)))
    tape = np.array([instruction[1:] for section in sections for instruction in section], np.int32).reshape(-1, 5)
    return Program(
        system=system,
        leaves=leaves,
        watches=watched,
        has_corners=any(instruction[1] in _CORNERS for instruction in stepping),
        tape=tape * np.array([1, *4 * [LANES]], np.int32),
        ends=tuple(ends[:4]),
        rows=np.array(rows.rows, np.int32).reshape(-1, 4),
        entries=np.array(rows.entries, np.int32).reshape(-1, 2),
        operands=np.array(rows.operands, np.int32).reshape(-1, 2),
        actions=np.array([[*ends[2 * k + 3 : 2 * k + 6], *line] for k, line in enumerate(lines)], np.int32).reshape(
            -1, ACTION_SIZE
        ),
        factors=factors,
        slots=slots,
        owners=owners,
        registers=np.array(writer.contents),
    )
