"""The value of an expression on NumPy arrays."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from scipm_asp.expressions.tree import Expr, walk

_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("add", "exp", "log", "log10", "abs", "sin", "cos", "tanh")},
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "pow": lambda base, power: np.power(np.where(power == np.rint(power), base, np.maximum(base, 0.0)), power),
    "sqrt": lambda x: np.sqrt(np.maximum(x, 0.0)),
    "min": np.minimum,
    "max": np.maximum,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "if": np.where,
    # The primitives of `derivative`.
    "asinh": np.arcsinh,
    "inverse": lambda x: np.divide(1.0, x),
    "safe_inverse": lambda x: np.where(x == 0, 0.0, np.divide(1.0, x)),
    "magnitude": lambda x: np.log(np.maximum(np.abs(x), 1e-300)),
    "power": lambda base, power, _: _OPERATIONS["pow"](base, power),
    "root": lambda x: _OPERATIONS["sqrt"](x),
    "positive": lambda x: np.where(x > 0, 1.0, 0.0),
}


def evaluate(roots: Iterable[Expr], values: Mapping[str, Any], formulas: Mapping[str, Expr] = {}) -> list[Any]:
    """Each root's value, NaN where it is undefined. `formulas` define further symbols, each from those before it."""
    roots, known = list(roots), dict[Expr, Any]()
    with np.errstate(all="ignore"):
        for node in walk([*formulas.values(), *roots]):
            if node.args:
                known[node] = _OPERATIONS[node.op](*[known[arg] for arg in node.args])
            elif node.op == "number":
                known[node] = node.value
            else:
                known[node] = known[formulas[node.name]] if node.name in formulas else values[node.name]
    return [known[root] for root in roots]
