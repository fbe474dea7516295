"""What the integrator must watch, because its error control could step over it.

A *switch* is a quantity whose sign decides a condition or marks a corner. The kernel finds each moment at which it
changes sign. A *guard* is the argument of a function that can form a narrow pulse, such as exp(-x^2) or sin(x). No
step may move it by more than its `scale`, so steps shorten near a pulse and nowhere else, whatever the duration.

Both are taken from what reads the time, and from all that moves within a condition.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from scipm_asp.dynamics.system import reads
from scipm_asp.expressions.algebra import sub
from scipm_asp.expressions.derivative import primitive
from scipm_asp.expressions.tree import Expr, call, number, walk

_RADIANS = 1.5  # under a quarter of a wave, so that a step holds at most one of its turns
# Scales as multiples of the argument. A pulse is found while these are under 2 and 4: the end of a step that is
# nearer to it is at most half a step away, and sees an argument that grows at least with the square of that distance.
_EXPONENT, _DIVISOR = 1.5, 3.0
_MOVES, _TIMED, _EXPONENTIAL, _FITTED = 1, 2, 4, 8


class Guard(NamedTuple):
    argument: Expr
    scale: Expr


class Watches(NamedTuple):
    """The first `waves` guards are phases in time. `fitted_waves` says whether any of them reads what a fit changes."""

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


def _corner(node: Expr) -> Expr | None:
    """The quantity at whose zero an operation jumps or bends. A root or a power is flat where its base is negative."""
    if node.op in ("min", "max"):
        return sub(*node.args)
    return node.args[0] if node.op in ("positive", "abs", "root", "power") else None


def _scale(node: Expr, exponential: bool) -> Expr | None:
    """An `exponential` divisor changes by a steady factor for ever, so its exponents are guarded in its place."""
    size = call("abs", node.args[0])
    if node.op in ("sin", "cos"):
        return number(_RADIANS)
    if node.op in ("exp", "tanh"):
        return _EXPONENT * call("max", size, 1)
    if node.op in ("inverse", "log") and not exponential:
        return _DIVISOR * size
    if node.op == "power" and not exponential:
        exponent = node.args[1]
        return _DIVISOR * call("if", exponent, call("max", size, 1) / call("sqrt", exponent), size)
    return None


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

    def parts(node: Expr) -> tuple[Expr, ...]:
        return (formulas[node.name],) if node.name in formulas else node.args

    traits = dict.fromkeys((node for expression in expressions for node in _nodes(expression)), 0)
    for node in traits:
        own = _MOVES | _TIMED if node.name == "t" else _FITTED * (node.name in fitted)
        own |= _MOVES | _FITTED if node.name in moving else 0
        for part in parts(node)[node.op == "if" :]:
            own |= traits[part]
        if node.op == "exp" and own & _MOVES:
            own |= _EXPONENTIAL
        traits[node] = own & _FITTED if node.op == "positive" else own  # a condition stands still between switches
    deciding: set[Expr] = set()
    switches, guards, waves = dict[Expr, None](), dict[Guard, int](), dict[Guard, int]()
    for node in reversed(traits):
        if node.op == "positive" or node in deciding:
            deciding.update(parts(node))
        watched = _MOVES if node.op == "positive" or node in deciding else _TIMED
        own = traits[node.args[0]] | traits[node.args[-1]] if node.args else 0
        if own & watched and (corner := _corner(node)):
            switches[corner] = None
        own = traits[node.args[0]] if node.args else 0
        if own & watched and (scale := _scale(node, bool(own & _EXPONENTIAL))):
            guard = Guard(node.args[0], primitive(scale))
            (waves if node.op in ("sin", "cos") and own & _TIMED else guards)[guard] = own
        if node.op == "power" and traits[node.args[1]] & watched:
            exponent = node.args[1] * node.args[2]
            guards[Guard(primitive(exponent), primitive(_EXPONENT * call("max", call("abs", exponent), 1)))] = 0
    return Watches(list(switches), [*waves, *guards], len(waves), any(own & _FITTED for own in waves.values()))
