"""A system and its derivatives as a tape of vector instructions.

The kernel is compiled once and runs any tape, because generating machine code for a structure takes longer than
fitting it. Registers hold, in order: the states; the time since the last stop; the forcing (the time of that stop,
then each input's level and slope); the columns (the values that are fitted); then constants and results.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from scipm_asp.dynamics.kernel.layout import LANES
from scipm_asp.dynamics.kernel.opcodes import Op
from scipm_asp.dynamics.system import System
from scipm_asp.expressions.algebra import ONE, ZERO, add, mul
from scipm_asp.expressions.derivative import partials, primitive
from scipm_asp.expressions.tree import Expr, symbol, walk

Integers = NDArray[np.int32]
Section = list[tuple[int, ...]]  # each instruction's depth, operation, target and three operands
Gradient = dict[str, Expr]
_ELAPSED, _ORIGIN = "<elapsed>", "<origin>"


@dataclass(frozen=True, eq=False)
class Program:
    """A tape, and where its results are.

    An instruction is an operation, then its target and three operands as offsets in doubles. The tape's sections end
    at `ends`: what depends on the columns alone; the rates and their Jacobian; their derivatives by the columns; the
    outputs. There is a row for each rate, each switch (a quantity whose sign decides a condition), each switch's
    speed, and each output. A row holds its value's register and three marks into `entries`, which pair a state (from
    the first mark) or a column (from the second) with the register of the derivative by it.
    """

    states: tuple[str, ...]
    columns: tuple[str, ...]
    switches: int
    outputs: int
    reads_time: bool
    tape: Integers
    ends: tuple[int, ...]
    rows: Integers
    entries: Integers
    diagonal: Integers
    registers: NDArray[np.float64]

    @property
    def has_corners(self) -> bool:
        return bool(np.isin(self.tape[self.ends[0] : self.ends[1], 0], (Op.MIN, Op.MAX, Op.ABS)).any())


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

    def __init__(self, varying: Sequence[str], columns: Sequence[str], formulas: dict[str, Expr]) -> None:
        self.setup: Section = []
        self.contents = [0.0] * (len(varying) + len(columns))
        self._formulas = formulas
        self._depth = [1] * len(varying) + [0] * len(columns)  # the longest chain back to something that varies
        self._given = len(self.contents)
        self._registers = {symbol(name): k for k, name in enumerate([*varying, *columns])}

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
        return self._registers[node]

    def end_section(self) -> None:
        """Forget what the section computed, so that the next can run without it."""
        self._registers = {node: k for node, k in self._registers.items() if k < self._given or not self._depth[k]}


def _gradient(terms: Iterable[Expr], known: dict[str, Gradient]) -> Gradient:
    """The chain rule: the derivatives of a sum of terms, from those of the symbols that it reads."""
    found: Gradient = {}
    for term in terms:
        for name, slope in partials(term).items():
            for by, inner in known.get(name, {}).items():
                found[by] = add(found.get(by, ZERO), mul(slope, inner))
    return found


@lru_cache(maxsize=1 << 13)
def _switches(expression: Expr) -> tuple[Expr, ...]:
    return tuple(node.args[0] for node in walk([expression]) if node.op == "positive")


def write_program(system: System, outputs: Sequence[Expr], columns: Sequence[str], inputs: Sequence[str]) -> Program:
    """The program for a system. `columns` are its parameters, and the states whose initial values are fitted."""
    states, elapsed = system.states, symbol(_ELAPSED)
    formulas = {"t": add(symbol(_ORIGIN), elapsed)}
    formulas |= {name: add(symbol(f"{name} level"), mul(symbol(f"{name} slope"), elapsed)) for name in system.inputs}
    formulas |= {name: primitive(formula) for name, formula in system.formulas.items()}
    rates = [[primitive(term.otherwise(0)) for term in terms] for terms in system.terms.values()]
    expressions = [*formulas.values(), *(term for terms in rates for term in terms)]
    switches = list(dict.fromkeys(switch for expression in expressions for switch in _switches(expression)))

    known = {name: {name: ONE} for name in [*states, *system.parameters, *([_ELAPSED] if switches else [])]}
    for name, formula in formulas.items():
        known[name] = _gradient([formula], known)
    moving = [(reduce(add, terms, ZERO), _gradient(terms, known)) for terms in [*rates, *([s] for s in switches)]]
    speed_of = {_ELAPSED: ONE} | {state: rate for state, (rate, _) in zip(states, moving, strict=False)}
    for _, gradient in moving[len(states) :]:
        moving.append((reduce(add, [mul(speed_of.get(by, ZERO), slope) for by, slope in gradient.items()], ZERO), {}))
    shown = [(output, _gradient([output], known)) for output in map(primitive, outputs)]

    forcing = [_ORIGIN, *(f"{name} {part}" for name in inputs for part in ("level", "slope"))]
    labels = [f"{name} initial" if name in system.terms else name for name in columns]
    writer = _Writer([*states, _ELAPSED, *forcing], labels, formulas)
    numberings = [{name: k for k, name in enumerate(names)} for names in (states, labels)]
    diagonal = [gradient.get(state, ZERO) for state, (_, gradient) in zip(states, moving, strict=False)]
    stepping, tracking, observing = Section(), Section(), Section()
    for value, gradient in moving:
        for node in value, *(slope for by, slope in gradient.items() if by in system.terms):
            writer.register(node, stepping)
    rows, entries = list[int](), list[int]()
    diagonal_registers = [writer.register(node, stepping) for node in diagonal]
    for section, results in (tracking, moving), (observing, shown):
        for value, gradient in results:
            rows += writer.register(value, section), len(entries) // 2
            for numbering in numberings:
                for by, slope in gradient.items():
                    if by in numbering and slope is not ZERO:
                        entries += numbering[by], writer.register(slope, section)
                rows.append(len(entries) // 2)
        writer.end_section()
    # In order of depth, neighbouring instructions do not wait for each other.
    sections = writer.setup, sorted(stepping), sorted(tracking), observing
    tape = np.array([instruction[1:] for section in sections for instruction in section], np.int32).reshape(-1, 5)
    return Program(
        states=tuple(states),
        columns=tuple(columns),
        switches=len(switches),
        outputs=len(outputs),
        reads_time=any("t" in partials(expression) for expression in [*expressions, *switches]),
        tape=tape * np.array([1, *4 * [LANES]], np.int32),
        ends=tuple(accumulate(map(len, sections))),
        rows=np.array(rows, np.int32),
        entries=np.array(entries, np.int32),
        diagonal=np.array(diagonal_registers, np.int32),
        registers=np.array(writer.contents),
    )
