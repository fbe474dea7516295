"""Expressions as lines of Python that a person can read."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from scipm_asp.estimation.special import log_gamma, log_normal_cdf
from scipm_asp.export.portable import ordinary
from scipm_asp.expressions.parse import PRECEDENCE
from scipm_asp.expressions.text import ATOM, PLAIN, Dialect, Form, number_text, to_text
from scipm_asp.expressions.tree import Expr, apply, extent, symbol, walk

_PYTHON = Dialect(
    {**PLAIN.forms}
    | {op: Form(f"np.{op}({{}})") for op in ("exp", "log", "log10", "abs", "sin", "cos", "tanh")}
    | {op: Form(f"np.{op}imum({{}}, {{}})") for op in ("min", "max")}
    | {op: Form(f"special.{op}({{}})") for op in ("gammaln", "log_ndtr")}
    | {
        "asinh": Form("np.arcsinh({})"),
        "sqrt": Form("real_power({}, 0.5)"),
        "real_power": Form("real_power({}, {})"),
        "pow": Form("{}**{}", PRECEDENCE["pow"], (ATOM, PRECEDENCE["pow"])),
        "held": Form("held({}, {})"),
    },
    number_text,
)
_ARGUMENT = symbol("<argument>")
_SHORT = 6  # a part with no more nodes is easier to read twice than under a name
_LONG = 24  # a part with more nodes fills a line


def code(expression: Expr, ids: Mapping[str, str]) -> str:
    """An expression that `ordinary` gave, with each name as its identifier."""
    return to_text(expression, ids.__getitem__, _PYTHON)


def _argument(pattern: Expr, node: Expr) -> Expr | None:
    """What `node` has where the `pattern` has its argument, if they are otherwise the same."""
    found = {pattern: node}
    for own in reversed(walk([pattern])):
        other = found[own]
        if own is not _ARGUMENT and (own.op, own.value) != (other.op, other.value):
            return None
        if any(found.setdefault(a, b) is not b for a, b in zip(own.args, other.args, strict=False)):
            return None
    return found[_ARGUMENT]


def with_special_functions(expression: Expr) -> Expr:
    """The expression with SciPy's functions in place of the series that stand for them."""
    patterns = {"gammaln": log_gamma(_ARGUMENT), "log_ndtr": log_normal_cdf(_ARGUMENT)}
    new: dict[Expr, Expr] = {}
    for node in walk([expression]):
        new[node] = apply(node.op, *(new[arg] for arg in node.args)) if node.args else node
        for op, pattern in patterns.items():
            if node.op == pattern.op and (argument := _argument(pattern, node)):
                new[node] = apply(op, new[argument])
    return new[expression]


def in_steps(
    expressions: Sequence[Expr], ids: Mapping[str, str], name: Callable[[int], str]
) -> tuple[list[str], list[str]]:
    """Statements that give a `name` to each part that is repeated or long, and then each expression's code."""
    roots = list(map(ordinary, expressions))
    nodes, ids = walk(roots), dict(ids)
    uses = Counter([*roots, *(arg for node in nodes for arg in node.args)])
    new, statements = dict[Expr, Expr](), list[str]()
    for node in nodes:
        new[node] = own = apply(node.op, *(new[arg] for arg in node.args)) if node.args else node
        if extent(own)[0] > (_SHORT if uses[node] > 1 else _LONG) and uses[node] > roots.count(node):
            new[node] = symbol(f"<part {len(statements)}>")
            ids[new[node].name] = name(len(statements) + 1)
            statements.append(f"{ids[new[node].name]} = {code(own, ids)}")
    return statements, [code(new[root], ids) for root in roots]
