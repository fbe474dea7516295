"""A model's equations as they are typeset, whatever the notation: rates term by term, in short symbols."""

import math
from collections.abc import Callable
from typing import NamedTuple

from scipm_asp.dynamics.system import System, Term
from scipm_asp.expressions.algebra import ONE, ZERO, neg, signed_sum
from scipm_asp.expressions.parse import PRECEDENCE
from scipm_asp.expressions.text import ATOM, PLAIN, Dialect, Form, number_text, to_text
from scipm_asp.expressions.tree import Expr, apply, number, walk
from scipm_asp.results.model import Model
from scipm_asp.results.symbols import Symbol, Symbols
from scipm_asp.results.tables import figure
from scipm_asp.structure import Instance


def rewritten(root: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The expression with `change` applied to every node, from the leaves up."""
    new: dict[Expr, Expr] = {}
    for node in walk([root]):
        new[node] = change(apply(node.op, *(new[arg] for arg in node.args)) if node.args else node)
    return new[root]


def signed(term: Expr) -> tuple[bool, Expr]:
    """Whether a term is written with a minus sign, and the term without it."""
    total = signed_sum([ONE, term])
    return total.op == "sub", total.args[1]


class Notation(NamedTuple):
    """A way to write equations. Its dialect adds a state's "rate", "initial" and "new" value, "when", "sum" and "term".

    If it is `typeset`, numbers have powers of ten in place of `e`.
    """

    dialect: Dialect
    symbol: Callable[[Symbol], str]
    typeset: bool


_ROLES = {"sum": Form("{}", 0, (0,)), "term": Form("{}", 0, (PRECEDENCE["mul"],))}
TEXT = Notation(
    Dialect(
        {
            **PLAIN.forms,
            **_ROLES,
            "rate": Form("d[{}]"),
            "initial": Form("initial {}"),
            "new": Form("new {}"),
            "when": Form("{} when {}"),
        }
    ),
    str,
    False,
)


def typeset(
    templates: dict[str, str], brackets: str, number: Callable[[float], str], symbol: Callable[[Symbol], str]
) -> Notation:
    """A notation with built-up fractions and raised powers, from a template for each operation."""
    shapes: dict[str, tuple[int, tuple[int, ...]]] = {op: (p, (p, p + 1)) for op, p in PRECEDENCE.items()}
    product, power = PRECEDENCE["mul"], PRECEDENCE["pow"]
    # A leading minus holds together like a sum, so it is bracketed after any other sign.
    shapes |= {"neg": (PRECEDENCE["add"], (product,)), "mul": (product, (product, product))}
    shapes |= {"div": (power, (0, 0)), "pow": (power, (ATOM, 0)), "if": (PRECEDENCE["add"], (0, 0, 0))}
    forms = {op: Form(template, *shapes.get(op, (ATOM, (0, 0)))) for op, template in templates.items()}
    return Notation(Dialect(forms | _ROLES, number, brackets), symbol, True)


class Part(NamedTuple):
    """One piece of an equation's right side. A line may break before any. `instance` is where it comes from."""

    sign: str
    text: str
    instance: Instance | None = None


class Typesetter:
    """One model in one notation."""

    def __init__(self, model: Model, notation: Notation) -> None:
        self.symbol = notation.symbol
        self._system, self._dialect, self._typeset = model.system, notation.dialect, notation.typeset
        self.symbols = Symbols(model)
        self.names = {name: notation.symbol(own) for name, own in self.symbols.items()}

    def text(self, expression: Expr, role: str = "sum") -> str:
        tidy = rewritten(expression, _tidied) if self._typeset else expression
        return to_text(apply(role, tidy), self.names.__getitem__, self._dialect)

    def of_state(self, what: str, state: str) -> str:
        return self._dialect.forms[what].template.format(self.names[state])

    def value(self, value: float, digits: int) -> str:
        if math.isnan(value):
            return "?"
        if not self._typeset:
            return f"{value}" if math.isinf(value) else figure(value, digits)
        mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
        if exponent and not 0 < int(exponent) < 6:
            return self.text(_scientific(float(mantissa), int(exponent)))
        return self.text(number(float(f"{mantissa}e{exponent or 0}")))

    def equations(self) -> list[tuple[str, list[Part]]]:
        """Each left side and the parts of its right side: rates, algebraic quantities, initial values and events."""
        system = self._system
        rates = [(self.of_state("rate", state), self._parts(terms)) for state, terms in system.terms.items()]
        formulas = [(self.names[name], self._factors(formula)) for name, formula in system.formulas.items()]
        starts = [
            (self.of_state("initial", s), self._factors(f)) for s, f in system.initial.items() if s not in system.steady
        ]
        events = [
            (self.of_state("new", state), [Part("", self.text(apply("when", value, event.when)), event.instance)])
            for event in system.events
            for state, value in event.assignments
        ]
        return rates + formulas + starts + events

    def _parts(self, terms: tuple[Term, ...]) -> list[Part]:
        parts: list[Part] = []
        for term in sorted(terms, key=lambda term: signed(term.expression)[0]):
            minus, size = signed(term.expression)
            role = "term" if term.when is None and (minus or parts) else "sum"
            text = self.text(size if term.when is None else apply("if", term.when, size, ZERO), role)
            parts.append(Part("sub" if minus else "add" if parts else "", text, term.instance))
        return parts or [Part("", self.text(ZERO))]

    def _factors(self, formula: Expr) -> list[Part]:
        ops, parts = ("mul",) if formula.op == "mul" else ("add", "sub"), []
        while formula.op in ops:
            parts.append(Part(formula.op, self.text(formula.args[1], "term")))
            formula = formula.args[0]
        return [Part("", self.text(formula, "term" if "mul" in ops else "sum")), *parts[::-1]]


def _scientific(digits: float, exponent: int) -> Expr:
    power = apply("pow", number(10), number(exponent))
    size = power if abs(digits) == 1 else apply("mul", number(abs(digits)), power)
    return neg(size) if digits < 0 else size


def _tidied(node: Expr) -> Expr:
    """Minus signs in front of products, and powers of ten in place of `e`."""
    if node.op == "number":
        digits, _, exponent = number_text(node.value).partition("e")
        if exponent:
            return _scientific(float(digits), int(exponent))
        return apply("neg", neg(node)) if node.value < 0 else node
    if node.op in ("mul", "div") and node.args[0].op == "neg":
        return apply("neg", apply(node.op, node.args[0].args[0], node.args[1]))
    return node


def has_roots(system: System) -> bool:
    """Whether it can matter that a negative base counts as 0 under a fractional power."""
    return any(is_root(node) for node in walk([*system.formulas.values(), *system.rates.values()]))


def is_root(node: Expr) -> bool:
    """Whether the node is a square root, or a power that may be fractional."""
    if node.op != "pow":
        return node.op == "sqrt"
    exponent = signed(node.args[1])[1]
    return not (exponent.op == "number" and exponent.value.is_integer())
