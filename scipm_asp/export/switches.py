"""What another program's integrator must watch so that it steps over no switch.

A switch is where a `level` changes its sign. Looking at the ends of each step misses a level that crosses 0 and comes
back, so its turning points are watched too, through its `speed`. A step must then hold at most one of those, which for
a sine or cosine is so while its angle moves by less than a radian.
"""

from functools import reduce
from typing import NamedTuple

from scipm_asp.dynamics.system import System, reads
from scipm_asp.expressions.algebra import ONE, ZERO, add, mul, sub
from scipm_asp.expressions.derivative import partials, primitive
from scipm_asp.expressions.tree import COMPARISONS, Expr, symbol, walk

_FLAT = 20.0  # beyond this argument, a pulse or step that is written with exp or tanh has no visible slope


def slope(name: str) -> str:
    """The name of the rate at which an input changes."""
    return f"{name} slope"


class Switch(NamedTuple):
    """`speed` is the rate of change of `level`, or 0 if that never turns between the rows of the inputs."""

    level: Expr
    speed: Expr


class Watch(NamedTuple):
    switches: list[Switch]
    angles: list[Expr]


def _levels(node: Expr, timed: bool) -> list[Expr]:
    if node.op in (*COMPARISONS, "min", "max"):
        return [sub(*node.args)]
    if node.op in ("abs", "sqrt", "pow") and timed:  # a negative base may count as 0
        whole = node.op == "pow" and node.args[1].op == "number" and node.args[1].value.is_integer()
        return [] if whole else [node.args[0]]
    return [node.args[0] + _FLAT, node.args[0] - _FLAT] if node.op in ("exp", "tanh") and timed else []


def watch(system: System, sloping: set[str]) -> Watch:
    """The switches and angles of a system, of whose inputs the `sloping` ones change between their rows."""
    rates = system.rates
    speeds = {"t": ONE} | rates | {name: symbol(slope(name)) for name in sloping}
    timed, varying = {"t"}, {"t", *rates}

    def speed(expression: Expr) -> Expr:
        parts = (mul(own, speeds.get(name, ZERO)) for name, own in partials(primitive(expression)).items())
        return reduce(add, parts, ZERO)

    for name, formula in system.formulas.items():
        speeds[name] = speed(formula)
        timed |= {name} if timed.intersection(reads(formula)) else set()
        varying |= {name} if speeds[name] is not ZERO else set()
    levels, angles = list[Expr](), list[Expr]()
    for node in walk([*system.formulas.values(), *rates.values(), *(event.when for event in system.events)]):
        if node.op in (*COMPARISONS, "min", "max", "abs", "sqrt", "pow", "exp", "tanh", "sin", "cos"):
            levels += _levels(node, not timed.isdisjoint(reads(node.args[0])))
            angles += node.args if node.op in ("sin", "cos") and (varying | sloping) & set(reads(node)) else ()
    moving = {level: speed(level) for level in levels if (varying | sloping).intersection(reads(level))}
    switches = [Switch(level, own if (varying | sloping) & set(reads(own)) else ZERO) for level, own in moving.items()]
    return Watch(switches, list(dict.fromkeys(angles)) if switches else [])
