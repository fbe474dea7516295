"""The expression tree. Equal expressions are one object, so comparing is instant and shared terms are computed once."""

from collections.abc import Iterable, Mapping
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

FUNCTIONS = ("exp", "log", "log10", "sqrt", "abs", "sin", "cos", "tanh", "min", "max")  # min and max take two arguments
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
LOGIC = ("and", "or", "not")


class Expr:
    """One node, built with `number`, `symbol`, `apply` or Python's arithmetic.

    `op` is "number", "symbol", one of the operations above, or "if" with the arguments (condition, then, otherwise).
    """

    __slots__ = ("__weakref__", "args", "name", "op", "value")
    op: str
    args: tuple["Expr", ...]
    name: str
    value: float

    def __reduce__(self) -> tuple[Any, ...]:
        return _intern, (self.op, self.args, self.name, self.value)

    def __repr__(self) -> str:
        if self.args:
            return f"{self.op}({', '.join(map(repr, self.args))})"
        return self.name or repr(self.value)

    def __add__(self, other: "Expr | float") -> "Expr":
        return apply("add", self, _node(other))

    def __sub__(self, other: "Expr | float") -> "Expr":
        return apply("sub", self, _node(other))

    def __mul__(self, other: "Expr | float") -> "Expr":
        return apply("mul", self, _node(other))

    def __truediv__(self, other: "Expr | float") -> "Expr":
        return apply("div", self, _node(other))

    def __pow__(self, other: "Expr | float") -> "Expr":
        return apply("pow", self, _node(other))

    def __neg__(self) -> "Expr":
        return apply("neg", self)

    def __radd__(self, other: float) -> "Expr":
        return number(other) + self

    def __rsub__(self, other: float) -> "Expr":
        return number(other) - self

    def __rmul__(self, other: float) -> "Expr":
        return number(other) * self

    def __rtruediv__(self, other: float) -> "Expr":
        return number(other) / self


_NODES: WeakValueDictionary[tuple[Any, ...], Expr] = WeakValueDictionary()
_LOCK = Lock()


def _intern(op: str, args: tuple[Expr, ...], name: str, value: float) -> Expr:
    key = op, args, name, value
    node = _NODES.get(key)
    if node is None:
        node = Expr()
        node.op, node.args, node.name, node.value = key
        with _LOCK:
            node = _NODES.setdefault(key, node)
    return node


def number(value: float) -> Expr:
    return _intern("number", (), "", value + 0.0)  # adding 0.0 makes a float of an int, and 0.0 of -0.0


def symbol(name: str) -> Expr:
    return _intern("symbol", (), name, 0.0)


def _node(value: Expr | float) -> Expr:
    return value if isinstance(value, Expr) else number(float(value))


def call(op: str, *args: Expr | float) -> Expr:
    """The operation on expressions or plain numbers."""
    return apply(op, *map(_node, args))


def apply(op: str, *args: Expr) -> Expr:
    """The operation as written, with nothing simplified."""
    return _intern(op, args, "", 0.0)


TIME = symbol("t")


def walk(roots: Iterable[Expr]) -> list[Expr]:
    """Every node under the roots once, arguments before their operations."""
    done: dict[Expr, None] = {}
    stack = list(roots)[::-1]
    while stack:
        node = stack[-1]
        for arg in node.args:
            if arg not in done:
                stack.append(arg)
                break
        else:
            done[stack.pop()] = None
    return list(done)


def names(*roots: Expr) -> list[str]:
    """The symbols that the expressions read, in order of first use."""
    return [node.name for node in walk(roots) if node.op == "symbol"]


def extent(root: Expr) -> tuple[int, int]:
    """How many nodes the expression has when shared parts are written out, and how deep its operations nest."""
    size: dict[Expr, int] = {}
    depth: dict[Expr, int] = {}
    for node in walk([root]):
        size[node] = 1 + sum(size[arg] for arg in node.args)
        depth[node] = max((1 + depth[arg] for arg in node.args), default=0)
    return size[root], depth[root]


def substitute(root: Expr, values: Mapping[str, Expr]) -> Expr:
    """The expression with each symbol in `values` replaced."""
    new: dict[Expr, Expr] = {}
    for node in walk([root]):
        new[node] = apply(node.op, *[new[arg] for arg in node.args]) if node.args else values.get(node.name, node)
    return new[root]
