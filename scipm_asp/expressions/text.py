"""An expression tree to text. A dialect is a table, so other notations reuse the one walker that places brackets."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from scipm_asp.expressions.parse import PRECEDENCE
from scipm_asp.expressions.tree import FUNCTIONS, Expr, walk

ATOM = max(PRECEDENCE.values()) + 1


class Form(NamedTuple):
    """How to print one operation.

    `template` is a format string over the arguments, and `precedence` is how tightly the result holds together.
    An argument is bracketed if it holds together less tightly than its entry in `needs`.
    """

    template: str
    precedence: int = ATOM
    needs: tuple[int, ...] = (0, 0, 0)


def infix(op: str, sign: str) -> Form:
    """An operator that groups from the left."""
    return Form(f"{{}} {sign} {{}}", PRECEDENCE[op], (PRECEDENCE[op], PRECEDENCE[op] + 1))


def number_text(value: float) -> str:
    """The shortest digits that read back to the same number."""
    return repr(value).removesuffix(".0")


class Dialect(NamedTuple):
    """A notation: a form for every operation, and how to write a number and a pair of brackets."""

    forms: Mapping[str, Form]
    number: Callable[[float], str] = number_text
    brackets: str = "({})"


_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "and", "or": "or"}
_SIGNS |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}

PLAIN = Dialect(
    {op: infix(op, sign) for op, sign in _SIGNS.items()}
    | {op: Form(op + ("({}, {})" if op in ("min", "max") else "({})")) for op in FUNCTIONS}
    | {
        "neg": Form("-{}", PRECEDENCE["neg"], (PRECEDENCE["pow"],)),
        "not": Form("not {}", PRECEDENCE["not"], (PRECEDENCE["not"],)),
        "pow": Form("{}^{}", PRECEDENCE["pow"], (ATOM, PRECEDENCE["pow"])),
        "if": Form("({1} if {0} else {2})"),
    }
)
# What the parser reads back.
LIBRARY_TEXT = PLAIN._replace(forms={**PLAIN.forms, "if": Form("piecewise({1}, {0}, {2})")})


def to_text(expr: Expr, name: Callable[[str], str] = lambda symbol: symbol, dialect: Dialect = PLAIN) -> str:
    """The expression with the brackets that its grouping needs, and each symbol printed by `name`."""
    done: dict[Expr, tuple[str, int]] = {}
    for node in walk([expr]):
        if node.op == "symbol":
            done[node] = name(node.name), ATOM
        elif node.op == "number":
            done[node] = dialect.number(node.value), PRECEDENCE["neg"] if node.value < 0 else ATOM
        else:
            form = dialect.forms[node.op]
            parts = [
                text if precedence >= needed else dialect.brackets.format(text)
                for (text, precedence), needed in zip((done[arg] for arg in node.args), form.needs, strict=False)
            ]
            done[node] = form.template.format(*parts), form.precedence
    return done[expr][0]
