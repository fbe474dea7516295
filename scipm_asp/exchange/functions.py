"""The operators and functions of SBML and PEtab, written with those of the library format."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import pairwise

from scipm_asp.errors import InputError, Location
from scipm_asp.expressions.algebra import ONE, ZERO
from scipm_asp.expressions.parse import is_condition, parse_expression
from scipm_asp.expressions.tree import COMPARISONS, FUNCTIONS, Expr, apply, number, substitute

TRUE, FALSE = apply("gt", ONE, ZERO), apply("lt", ONE, ZERO)
# The library format's power as an SBML function: under a fractional power, a negative base counts as 0.
REAL_POWER = "lambda(x, y, piecewise(x, y == floor(y), max(x, 0))^y)"
_MAX_CHAIN = 40  # longer sums are bracketed in groups, to stay well inside the limit on nesting

_OF_X = {
    "ln": "log(x)",
    "log2": "log(x) / log(2)",
    "sign": "piecewise(1, x > 0, -1, x < 0, 0)",
    "tan": "sin(x) / cos(x)",
    "cot": "cos(x) / sin(x)",
    "sec": "1 / cos(x)",
    "csc": "1 / sin(x)",
    "sinh": "(exp(x) - exp(-x)) / 2",
    "cosh": "(exp(x) + exp(-x)) / 2",
    "coth": "1 / tanh(x)",
    "sech": "2 / (exp(x) + exp(-x))",
    "csch": "2 / (exp(x) - exp(-x))",
    "arcsinh": "piecewise(log(x + sqrt(x^2 + 1)), x >= 0, -log(sqrt(x^2 + 1) - x))",
    "arccosh": "log(x + sqrt(x^2 - 1))",
    "arctanh": "log((1 + x) / (1 - x)) / 2",
    "arccoth": "log((x + 1) / (x - 1)) / 2",
    "arcsech": "log(1 / x + sqrt(1 / x^2 - 1))",
    "arccsch": "log(1 / x + sqrt(1 / x^2 + 1))",
}


def as_number(value: Expr) -> Expr:
    """True counts as 1, and false as 0."""
    if value in (TRUE, FALSE):
        return number(value is TRUE)
    return apply("if", value, ONE, ZERO) if is_condition(value) else value


def as_condition(value: Expr) -> Expr:
    """Any number but 0 counts as true."""
    return value if is_condition(value) else apply("ne", value, ZERO)


def finite(value: float, where: Location) -> Expr:
    if not math.isfinite(value):
        raise InputError(f"the number {value} in a formula is not supported", where, "Write a finite number.")
    return number(value)


def chain(op: str, operands: Sequence[Expr]) -> Expr:
    """One or more operands joined by an associative operation."""
    while len(operands) > _MAX_CHAIN:
        operands = [chain(op, operands[at : at + _MAX_CHAIN]) for at in range(0, len(operands), _MAX_CHAIN)]
    return reduce(partial(apply, op), operands)


def _piecewise(*arguments: Expr) -> Expr:
    # Where no piece applies and there is no "otherwise", the value is undefined.
    result = as_number(arguments[-1]) if len(arguments) % 2 else apply("div", ZERO, ZERO)
    for value, condition in list(zip(arguments[::2], arguments[1::2], strict=False))[::-1]:
        result = apply("if", as_condition(condition), as_number(value), result)
    return result


def _xor(a: Expr, b: Expr) -> Expr:
    return apply("ne", as_number(a), as_number(b))


def _root(degree: Expr, x: Expr) -> Expr:
    return apply("sqrt", x) if degree is number(2) else apply("pow", x, apply("div", ONE, degree))


def _logarithm(x: Expr, base: Expr) -> Expr:
    return apply("log10", x) if base is number(10) else apply("div", apply("log", x), apply("log", base))


# By name and number of arguments, all of which are numbers.
_NUMERIC: dict[tuple[str, int], Callable[..., Expr]] = {
    **{(name, 1): partial(apply, name) for name in FUNCTIONS},
    ("sub", 1): lambda x: number(-x.value) if x.op == "number" else apply("neg", x),
    ("sub", 2): partial(apply, "sub"),
    ("div", 2): partial(apply, "div"),
    ("pow", 2): partial(apply, "pow"),
    ("root", 2): _root,
    ("log", 2): _logarithm,
    ("add", 0): lambda: ZERO,
    ("mul", 0): lambda: ONE,
}


def call(name: str, arguments: Sequence[Expr], where: Location) -> Expr:
    """A function or operator applied to its arguments. The base of `log` is the second, as in PEtab."""
    count = len(arguments)
    if name == "piecewise" and count:
        return _piecewise(*arguments)
    conditions = [as_condition(argument) for argument in arguments]
    if name in ("and", "or"):
        return chain(name, conditions or [TRUE if name == "and" else FALSE])
    if name == "xor":
        return reduce(_xor, conditions or [FALSE])
    if (name, count) == ("not", 1):
        return apply("not", *conditions)
    if (name, count) == ("implies", 2):
        return apply("or", apply("not", conditions[0]), conditions[1])
    numbers = [as_number(argument) for argument in arguments]
    if name in COMPARISONS and count > 1:
        return chain("and", [apply(name, *pair) for pair in pairwise(numbers)])
    if name in ("add", "mul", "min", "max") and count:
        return chain(name, numbers)
    if (name, count) in _NUMERIC:
        return _NUMERIC[name, count](*numbers)
    if name in _OF_X and count == 1:
        return substitute(parse_expression(_OF_X[name]), {"x": numbers[0]})
    raise InputError(f"the function '{name}' with {count} argument{'s' * (count != 1)} is not supported", where)
