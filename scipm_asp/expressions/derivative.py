"""Expressions reduced to a few primitive operations, and the partial derivatives of those.

Beside add, sub, mul, neg, exp, log, abs, sin, cos, tanh, asinh, min, max and if, the primitives are:

    inverse(x)       1 / x
    safe_inverse(x)  1 / x, or 0 where x is 0
    magnitude(x)     log |x|, kept finite where x is 0
    power(x, y, m)   x ^ y, where m is magnitude(x), which the derivative needs too
    root(x)          the square root, or 0 where x is negative
    positive(x)      1 where x > 0, else 0; every condition is built from it
"""

import math
from collections.abc import Callable
from functools import lru_cache

from scipm_asp.expressions.algebra import ONE, ZERO, add, mul, neg, only_if, sub
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr, apply, number, walk

_LARGEST_UNROLLED_POWER = 64


def _positive(x: Expr) -> Expr:
    return apply("positive", x)


def _inverse(x: Expr) -> Expr:
    return number(1 / x.value) if x.op == "number" and x.value else apply("inverse", x)


def _power(base: Expr, exponent: Expr) -> Expr:
    if exponent is number(0.5):
        return apply("root", base)
    if exponent.op != "number" or not exponent.value.is_integer() or abs(exponent.value) > _LARGEST_UNROLLED_POWER:
        return apply("power", base, exponent, apply("magnitude", base))
    if exponent.value <= 0:
        return _inverse(_power(base, neg(exponent))) if exponent.value else ONE
    half = _power(base, number(exponent.value // 2))
    return mul(mul(half, half), base if exponent.value % 2 else ONE)


def _differs(a: Expr, b: Expr) -> Expr:
    return add(_positive(sub(a, b)), _positive(sub(b, a)))


_REDUCTIONS: dict[str, Callable[..., Expr]] = {
    "add": add,
    "sub": sub,
    "mul": mul,
    "neg": neg,
    "if": lambda condition, a, b: (
        (a if condition.value > 0 else b) if condition.op == "number" else apply("if", condition, a, b)
    ),
    "div": lambda a, b: mul(a, _inverse(b)),
    "pow": _power,
    "sqrt": lambda a: apply("root", a),
    "log10": lambda a: mul(number(1 / math.log(10)), apply("log", a)),
    "gt": lambda a, b: _positive(sub(a, b)),
    "lt": lambda a, b: _positive(sub(b, a)),
    "ge": lambda a, b: sub(ONE, _positive(sub(b, a))),
    "le": lambda a, b: sub(ONE, _positive(sub(a, b))),
    "ne": _differs,
    "eq": lambda a, b: sub(ONE, _differs(a, b)),
    "and": mul,
    "or": lambda a, b: apply("max", a, b),
    "not": lambda a: sub(ONE, a),
}


@lru_cache(maxsize=1 << 13)
def primitive(root: Expr) -> Expr:
    """The same function in primitive operations, with constant parts worked out."""
    new: dict[Expr, Expr] = {}
    for node in walk([root]):
        args = [new[arg] for arg in node.args]
        if not args:
            new[node] = node
        elif all(arg.op == "number" for arg in args):
            new[node] = number(float(evaluate([apply(node.op, *args)], {})[0]))
        else:
            new[node] = _REDUCTIONS[node.op](*args) if node.op in _REDUCTIONS else apply(node.op, *args)
    return new[root]


def _either(condition: Expr) -> tuple[Expr, Expr]:
    return only_if(condition, ONE), only_if(sub(ONE, condition), ONE)


# The slope of a node `y` along each of its arguments.
_SLOPES: dict[str, Callable[..., tuple[Expr, ...]]] = {
    "add": lambda y, a, b: (ONE, ONE),
    "sub": lambda y, a, b: (ONE, neg(ONE)),
    "mul": lambda y, a, b: (b, a),
    "neg": lambda y, a: (neg(ONE),),
    "inverse": lambda y, a: (neg(mul(y, y)),),
    "power": lambda y, a, b, m: (mul(b, mul(y, apply("safe_inverse", a))), mul(y, m), ZERO),
    "root": lambda y, a: (mul(number(0.5), apply("safe_inverse", y)),),
    "exp": lambda y, a: (y,),
    "log": lambda y, a: (_inverse(a),),
    "abs": lambda y, a: (sub(_positive(a), _positive(neg(a))),),
    "sin": lambda y, a: (apply("cos", a),),
    "cos": lambda y, a: (neg(apply("sin", a)),),
    "tanh": lambda y, a: (sub(ONE, mul(y, y)),),
    "asinh": lambda y, a: (_inverse(apply("root", add(ONE, mul(a, a)))),),
    "min": lambda y, a, b: _either(_positive(sub(b, a))),
    "max": lambda y, a, b: _either(_positive(sub(a, b))),
    "if": lambda y, condition, a, b: (ZERO, *_either(condition)),
    "positive": lambda y, a: (ZERO,),
}


@lru_cache(maxsize=1 << 13)
def partials(root: Expr) -> dict[str, Expr]:
    """The derivatives of a primitive expression by each symbol that it reads, in one backward sweep."""
    adjoint, found = {root: ONE}, {}
    for node in reversed(walk([root])):
        weight = adjoint.get(node, ZERO)
        if weight is ZERO or node.op == "number":
            continue
        if node.op == "symbol":
            found[node.name] = weight
            continue
        for arg, slope in zip(node.args, _SLOPES[node.op](node, *node.args), strict=True):
            adjoint[arg] = add(adjoint.get(arg, ZERO), mul(weight, slope))
    return found
