"""What the integrator must watch, because its error control could step over it.

A *switch* is a quantity whose sign decides a condition or marks a corner. The kernel finds each moment at which it
changes sign. A *guard* is the argument of a function that can form a narrow pulse, such as exp(-x^2) or sin(x). No
step may move it by more than its `scale`, so steps shorten near a pulse and nowhere else, whatever the duration.

Both are taken from what reads the time, and from all that moves within a condition.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache, reduce
from operator import and_, or_
from typing import NamedTuple

from scipm_asp.dynamics.system import reads
from scipm_asp.expressions.algebra import sub
from scipm_asp.expressions.derivative import primitive
from scipm_asp.expressions.tree import Expr, call, number, walk

_RADIANS = 1.5  # under a quarter of a wave, so that a step holds at most one of its turns
# Scales as multiples of the argument. A pulse is found while these are under 2: one end of a step is at most half a
# step away from it, and there the argument grows at least in proportion to that distance.
_EXPONENT, _DIVISOR = 1.5, 1.5
_MOST_POWER = 256
_WAVES, _SIGN_KEEPERS = ("sin", "cos"), ("symbol", "add", "mul", "inverse", "power", "min", "max")
_MOVES, _TIMED, _EXPONENTIAL, _FITTED, _NEVER_NEGATIVE = 1, 2, 4, 8, 16


class Guard(NamedTuple):
    argument: Expr
    scale: Expr


class Watches(NamedTuple):
    """The first `waves` guards are phases. `fitted_waves` says whether any of them reads what a fit changes."""

    switches: list[Expr] = []
    guards: list[Guard] = []
    waves: int = 0
    fitted_waves: bool = False


@lru_cache(maxsize=1 << 13)
def _nodes(expression: Expr) -> tuple[Expr, ...]:
    return tuple(walk([expression]))


@lru_cache(maxsize=1 << 13)
def _is_plain(expression: Expr) -> bool:
    return not any(node.op == "positive" or node.name == "t" for node in _nodes(expression))


def _parts(node: Expr, formulas: Mapping[str, Expr]) -> tuple[Expr, ...]:
    return (formulas[node.name],) if node.name in formulas else node.args


def _is_square(node: Expr) -> bool:
    return node.op == "mul" and node.args[0] is node.args[1]


def _traits(
    expressions: Iterable[Expr], formulas: Mapping[str, Expr], moving: Collection[str], fitted: Collection[str]
) -> dict[Expr, int]:
    """What is known of each node, with arguments before their operations."""
    traits = dict.fromkeys((node for expression in expressions for node in _nodes(expression)), 0)
    for node in traits:
        parts = [traits[part] for part in _parts(node, formulas)[node.op == "if" :]]
        own = reduce(or_, parts, 0) & ~_NEVER_NEGATIVE
        if node.name == "t":
            own = _MOVES | _TIMED
        elif node.name in moving or node.name in fitted:
            own = _FITTED | _MOVES * (node.name in moving)
        elif node.op == "positive":  # a condition stands still between switches
            own &= _FITTED
        elif node.op == "exp" and own & _MOVES:
            own |= _EXPONENTIAL
        inherits = (
            node.op in _SIGN_KEEPERS
            and parts
            and reduce(and_, parts[: 1 if node.op == "power" else None]) & _NEVER_NEGATIVE
        )
        if inherits or node.op in ("exp", "abs", "root") or _is_square(node) or node.value > 0:
            own |= _NEVER_NEGATIVE
        traits[node] = own
    return traits


def _switch(node: Expr, traits: Mapping[Expr, int], watched: int) -> Expr | None:
    """The quantity at whose zero an operation jumps or bends. A root or a power is flat where its base is negative."""
    first = traits[node.args[0]]
    if node.op in ("min", "max"):
        return sub(*node.args) if (first | traits[node.args[1]]) & watched else None
    bends = node.op in ("abs", "root", "power") and not first & _NEVER_NEGATIVE
    return node.args[0] if first & watched and (bends or node.op == "positive") else None


def _exponent_scale(exponent: Expr) -> Expr:
    return _EXPONENT * call("max", call("abs", exponent), 1)


def _guards(node: Expr, traits: Mapping[Expr, int], watched: int) -> Iterator[Guard]:
    """An exponential divisor changes by a steady factor for ever, so its exponents are guarded in its place."""
    first, size = node.args[0], call("abs", node.args[0])
    if node.op == "power" and traits[node.args[1]] & watched:
        yield Guard(exponent := node.args[1] * node.args[2], _exponent_scale(exponent))
    if not traits[first] & watched:
        return
    if node.op in _WAVES:
        yield Guard(first, number(_RADIANS))
    elif node.op in ("exp", "tanh"):
        yield Guard(first, _exponent_scale(first))
    elif node.op in ("inverse", "log") and not traits[first] & _EXPONENTIAL:
        yield Guard(first, _DIVISOR * size)
    elif node.op == "power" and not traits[first] & _EXPONENTIAL:
        yield Guard(first, _DIVISOR * call("if", node.args[1], call("max", size, 1) / call("sqrt", node.args[1]), size))


def watches(
    roots: Iterable[Expr], formulas: Mapping[str, Expr], moving: Collection[str], fitted: Collection[str]
) -> Watches:
    """The watches of some primitive expressions, which read `formulas`, each defined from those before it.

    The `moving` symbols change within a step, beside the time. The `fitted` ones differ from one trial to the next.
    """
    expressions = list(roots)
    needed = {name for expression in expressions for name in reads(expression)}
    for name in reversed(list(formulas)):
        if name in needed:
            needed.update(reads(formulas[name]))
    expressions = [*(formula for name, formula in formulas.items() if name in needed), *expressions]
    if all(map(_is_plain, expressions)):
        return Watches()
    traits, deciding, powers = _traits(expressions, formulas, moving, fitted), set[Expr](), dict[Expr, int]()
    switches, guards, waves = dict[Expr, None](), dict[Guard, int](), dict[Guard, int]()
    for node in reversed(traits):
        power = powers.get(node, 1)  # that the node is raised to, which narrows its pulses by its root
        for part in _parts(node, formulas):
            powers[part] = max(powers.get(part, 1), 2 * power if _is_square(node) else power)
        if decides := node.op == "positive" or node in deciding:
            deciding.update(_parts(node, formulas))
        if not node.args or node.op in ("add", "sub", "mul"):
            continue
        watched = _MOVES if decides else _TIMED
        if switch := _switch(node, traits, watched):
            switches[switch] = None
        for argument, scale in _guards(node, traits, watched):
            guard = Guard(primitive(argument), primitive(scale / min(power, _MOST_POWER) ** 0.5))
            (waves if node.op in _WAVES else guards)[guard] = traits[node.args[0]]
    return Watches(list(switches), [*waves, *guards], len(waves), any(own & _FITTED for own in waves.values()))
