"""Arithmetic on expressions that drops zeros and ones and moves signs outward."""

from collections.abc import Iterable

from scipm_asp.expressions.tree import Expr, apply, number

ZERO, ONE = number(0), number(1)


def neg(a: Expr) -> Expr:
    if a.op == "number":
        return number(-a.value)
    return a.args[0] if a.op == "neg" else apply("neg", a)


def add(a: Expr, b: Expr) -> Expr:
    if a is ZERO or b is ZERO:
        return b if a is ZERO else a
    if a.op == b.op == "number":
        return number(a.value + b.value)
    if b.op == "neg":
        return apply("sub", a, b.args[0])
    return apply("sub", b, a.args[0]) if a.op == "neg" else apply("add", a, b)


def sub(a: Expr, b: Expr) -> Expr:
    return add(a, neg(b))


def mul(a: Expr, b: Expr) -> Expr:
    if a.op == b.op == "number":
        return number(a.value * b.value)
    for one, other in (a, b), (b, a):
        if one is ZERO or other is ONE:
            return one
        if one.op == "neg" or (one.op == "number" and one.value < 0):
            return neg(mul(neg(one), other))
        if one.op == "if" and one.args[2] is ZERO:
            # A factor that is switched off must silence the other even where that is NaN.
            return only_if(one.args[0], mul(one.args[1], other))
    return apply("mul", a, b)


def only_if(condition: Expr, a: Expr) -> Expr:
    return a if a is ZERO else apply("if", condition, a, ZERO)


def _unsigned(a: Expr) -> Expr | None:
    """The expression without the minus sign that it is written to begin with, if it has one."""
    if a.op in ("mul", "div"):
        first = _unsigned(a.args[0])
        return first and (a.args[1] if first is ONE and a.op == "mul" else apply(a.op, first, a.args[1]))
    return neg(a) if a.op == "neg" or (a.op == "number" and a.value < 0) else None


def signed_sum(terms: Iterable[Expr]) -> Expr:
    """A sum as people write it: `a - k * x`, not `a + -k * x`."""
    total = None
    for term in terms:
        loss = _unsigned(term)
        total = term if total is None else apply("sub", total, loss) if loss else apply("add", total, term)
    return total or ZERO
