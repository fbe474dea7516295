"""A model's equations as they are typeset, whatever the notation: short symbols, and rates term by term."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from scipm_asp.dynamics.system import System, Term
from scipm_asp.expressions.algebra import ONE, ZERO, neg, signed_sum
from scipm_asp.expressions.parse import PRECEDENCE
from scipm_asp.expressions.text import ATOM, Dialect, Form, number_text, to_text
from scipm_asp.expressions.tree import Expr, apply, number, walk
from scipm_asp.library.types import Library
from scipm_asp.results.model import Model
from scipm_asp.structure import Instance

# Letters that look like Latin ones are left out, as they are in TeX.
_LETTERS = {unicodedata.name(c).split()[-1].replace("LAMDA", "LAMBDA"): c for c in "αβγδεζηθικλμνξπρστυφχψω"}
GREEK = {name.lower(): letter for name, letter in _LETTERS.items()}
GREEK |= {name.title(): letter.upper() for name, letter in _LETTERS.items() if letter.upper() in "ΓΔΘΛΞΠΣΥΦΨΩ"}


class Symbol(NamedTuple):
    base: str
    subscript: str = ""


def symbols(system: System, library: Library) -> dict[str, Symbol]:
    """For each name in the system, the shortest symbol that could mean nothing else."""
    names = [*system.states, *system.formulas, *system.inputs, *system.parameters]
    kinds = Counter((name.rpartition(".")[2], name.partition("(")[0]) for name in names)
    by_entities = {key for (key, _), count in kinds.items() if count > 1}  # their processes cannot tell them all apart

    def options(name: str) -> list[Symbol]:
        owner, _, key = name.rpartition(".")
        if "(" in owner:
            instance = Instance.parse(owner)
            marks = [instance.process, ", ".join(instance.entities)]
            found = [(key, below) for below in ("", *(marks[::-1] if key in by_entities else marks), owner)]
        else:
            variables = library.entities[owner].variables
            found = [(owner if list(variables) == [key] else key, ""), (key, owner)]
        return [Symbol(GREEK.get(base, base), below) for base, below in found]

    choices = {name: options(name) for name in names}
    uses = Counter([Symbol("t"), *(option for own in choices.values() for option in set(own))])
    return {"t": Symbol("t")} | {
        name: next((option for option in own if uses[option] == 1), Symbol(*name.rsplit(".", 1)[::-1]))
        for name, own in choices.items()
    }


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
    """A way to typeset. `templates` has one for each operation, and for a state's "rate" and "initial" value."""

    templates: dict[str, str]
    brackets: str
    number: Callable[[float], str]
    symbol: Callable[[Symbol], str]

    @property
    def dialect(self) -> Dialect:
        shapes: dict[str, tuple[int, tuple[int, ...]]] = {op: (p, (p, p + 1)) for op, p in PRECEDENCE.items()}
        product, power = PRECEDENCE["mul"], PRECEDENCE["pow"]
        # A leading minus holds together like a sum, so it is bracketed after any other sign.
        shapes |= {"neg": (PRECEDENCE["add"], (product,)), "mul": (product, (product, product))}
        shapes |= {"div": (power, (0, 0)), "pow": (power, (ATOM, 0)), "if": (PRECEDENCE["add"], (0, 0, 0))}
        shapes |= {"sum": (0, (0,)), "term": (0, (product,))}
        templates = self.templates | {"sum": "{}", "term": "{}"}
        forms = {op: Form(template, *shapes.get(op, (ATOM, (0, 0)))) for op, template in templates.items()}
        return Dialect(forms, self.number, self.brackets)


class Part(NamedTuple):
    """One piece of an equation's right side. A line may break before any. `instance` is where it comes from."""

    sign: str
    text: str
    instance: Instance | None = None


class Typesetter:
    """One model in one notation."""

    def __init__(self, model: Model, notation: Notation) -> None:
        self._system, self._dialect = model.system, notation.dialect
        found = symbols(model.system, model.bench.problem.library)
        self.names = {name: notation.symbol(own) for name, own in found.items()}

    def text(self, expression: Expr, role: str = "sum") -> str:
        return to_text(apply(role, rewritten(expression, _tidied)), self.names.__getitem__, self._dialect)

    def of_state(self, what: str, state: str) -> str:
        return self._dialect.forms[what].template.format(self.names[state])

    def value(self, value: float, digits: int) -> str:
        mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
        if exponent and not 0 < int(exponent) < 6:
            return self.text(_scientific(float(mantissa), int(exponent)))
        return self.text(number(float(f"{mantissa}e{exponent or 0}")))

    def equations(self) -> list[tuple[str, list[Part]]]:
        """Each left side and the parts of its right side: the states' rates, then the algebraic quantities."""
        system = self._system
        rates = [(self.of_state("rate", state), self._parts(terms)) for state, terms in system.terms.items()]
        return rates + [(self.names[name], self._factors(formula)) for name, formula in system.formulas.items()]

    def _parts(self, terms: tuple[Term, ...]) -> list[Part]:
        parts: list[Part] = []
        for term in sorted(terms, key=lambda term: signed(term.expression)[0]):
            minus, size = signed(term.expression)
            text = self.text(size, "term") if term.when is None else self.text(apply("if", term.when, size, ZERO))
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


class Row(NamedTuple):
    """A fitted value for a table. `symbol`, `value` and the two ends of `interval` are typeset."""

    symbol: str
    value: str
    interval: tuple[str, ...]
    unit: str
    owner: str
    description: str
    note: str


def estimate_rows(model: Model, typesetter: Typesetter) -> list[Row]:
    """Each fitted value. An initial value's symbol is its state's at the start time."""
    problem, rows = model.bench.problem, []
    variables, experiments = problem.library.variables, problem.data.experiments
    for estimate in model.estimates:
        name, text = estimate.name, typesetter.names[estimate.name]
        if name in variables:
            own = estimate.experiment is not None and len(experiments) > 1
            unit, description = variables[name].unit, f"Initial value of {name}"
            text, owner = (
                typesetter.of_state("initial", name),
                experiments[estimate.experiment or 0].name if own else "",
            )
        else:
            parameter = model.system.parameters[name]
            unit, description, owner = parameter.unit, parameter.description, name.rpartition(".")[0]
        ends = (estimate.low, estimate.high) if estimate.determined else ()
        interval = tuple(typesetter.value(end, 4) for end in ends)
        rows.append(Row(text, typesetter.value(estimate.value, 6), interval, unit, owner, description, estimate.note))
    return rows
