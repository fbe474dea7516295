"""A structure's equations.

Symbols are `t`, `entity.name` for an entity's variables and parameters, and `process(entity, ...).name` for an
instance's parameters and local quantities. Fixed parameters appear as their numbers.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple

from scipm_asp.expressions.algebra import ZERO, signed_sum
from scipm_asp.expressions.tree import Expr, apply, names, number, substitute, symbol
from scipm_asp.library.types import Library, Parameter, Variable
from scipm_asp.ranges import DataScales
from scipm_asp.structure import Instance, Structure

_MERGES = {"sum": ("add", 0.0), "product": ("mul", 1.0), "min": ("min", math.inf), "max": ("max", -math.inf)}
_LOCAL = Variable("algebraic")


class Term(NamedTuple):
    """What one instance gives to a state's rate or to an algebraic quantity, while `when` holds."""

    instance: Instance
    expression: Expr
    when: Expr | None

    def otherwise(self, value: float) -> Expr:
        return self.expression if self.when is None else apply("if", self.when, self.expression, number(value))


@lru_cache(maxsize=1 << 13)
def reads(expression: Expr) -> tuple[str, ...]:
    return tuple(names(expression))


@dataclass(frozen=True)
class System:
    """An ODE system.

    `terms` lists, for each state, the terms whose sum is its rate. `formulas` defines the algebraic quantities,
    each from those before it. `parameters` holds the fitted parameters that these read, and `inputs` the inputs.
    """

    terms: dict[str, tuple[Term, ...]]
    formulas: dict[str, Expr]
    parameters: dict[str, Parameter]
    inputs: tuple[str, ...]

    @property
    def states(self) -> list[str]:
        return list(self.terms)

    @property
    def rates(self) -> dict[str, Expr]:
        return {state: signed_sum(term.otherwise(0) for term in terms) for state, terms in self.terms.items()}

    def upstream(self, quantities: Iterable[str]) -> "System":
        """The part of the system that can affect these quantities."""
        seen, todo = set[str](), list(quantities)
        while todo:
            if (name := todo.pop()) not in seen:
                seen.add(name)
                todo += reads(self.formulas.get(name, ZERO))
                for term in self.terms.get(name, ()):
                    todo += reads(term.otherwise(0))
        return System(
            {name: terms for name, terms in self.terms.items() if name in seen},
            {name: formula for name, formula in self.formulas.items() if name in seen},
            {name: parameter for name, parameter in self.parameters.items() if name in seen},
            tuple(name for name in self.inputs if name in seen),
        )


class Assembler:
    """Puts structures' systems together, binding each instance's equations once.

    With `scales`, the systems' parameters have the ranges and units that follow from the data.
    """

    def __init__(self, library: Library, scales: DataScales | None = None) -> None:
        self._library, self._scales = library, scales
        self._variables = library.variables
        self._parameters = {
            f"{name}.{key}": parameter
            for name, entity in library.entities.items()
            for key, parameter in entity.parameters.items()
        }
        self._bound: dict[Instance, list[tuple[str, Term]]] = {}

    def system(self, structure: Structure, keep: Iterable[str] = ()) -> System:
        """The system of all states, with the algebraic variables that they read and those in `keep`."""
        terms = defaultdict(list)
        for instance in structure:
            for target, term in self._bind(instance):
                terms[target].append(term)
        rates = {name: tuple(terms[name]) for name, variable in self._variables.items() if variable.kind == "state"}
        wanted = [*(name for own in rates.values() for term in own for name in reads(term.otherwise(0))), *keep]
        formulas, leaves = self._define(wanted, terms)
        parameters = {name: self._parameters[name] for name in sorted(leaves) if name in self._parameters}
        if self._scales:
            parameters = {name: self._scales.named(name) for name in parameters}
        inputs = [name for name in sorted(leaves) if self._variables.get(name, _LOCAL).kind == "input"]
        return System(rates, formulas, parameters, tuple(inputs))

    def _define(self, wanted: list[str], terms: dict[str, list[Term]]) -> tuple[dict[str, Expr], set[str]]:
        """The formulas behind the wanted symbols in the order of computation, and the other symbols that they read."""
        formulas: dict[str, Expr] = {}
        leaves, todo = {"t"}, wanted[::-1]
        while todo:
            name = todo.pop()
            if name in formulas or name in leaves:
                continue
            variable = self._variables.get(name, _LOCAL)
            if name in self._parameters or variable.kind in ("state", "input"):
                leaves.add(name)
                continue
            formula = _merge(variable, terms[name])
            if missing := [other for other in reads(formula) if other not in formulas and other not in leaves]:
                todo += [name, *missing[::-1]]
            else:
                formulas[name] = formula
        return formulas, leaves

    def _bind(self, instance: Instance) -> list[tuple[str, Term]]:
        if instance in self._bound:
            return self._bound[instance]
        process = self._library.processes[instance.process]
        fillers = dict(zip(process.roles, instance.entities, strict=True))
        for key, parameter in process.parameters.items():
            self._parameters[f"{instance}.{key}"] = self._library.parameters.get((instance, key), parameter)

        def full(name: str) -> str:
            role, dot, rest = name.partition(".")
            return f"{fillers[role]}.{rest}" if dot else name if name == "t" else f"{instance}.{name}"

        def meaning(name: str) -> Expr:
            parameter = self._parameters.get(name)
            return number(parameter.low) if parameter and parameter.fixed else symbol(name)

        def bound(expression: Expr) -> Expr:
            return substitute(expression, {name: meaning(full(name)) for name in reads(expression)})

        when = process.when and bound(process.when)
        self._bound[instance] = [
            # A local quantity needs no condition, since all that reads it has one.
            (
                full(equation.target),
                Term(instance, bound(equation.expression), when if "." in equation.target else None),
            )
            for equation in process.equations
        ]
        return self._bound[instance]


def _merge(variable: Variable, terms: list[Term]) -> Expr:
    if not terms:
        return number(variable.default)
    if len(terms) == 1:
        return terms[0].otherwise(variable.default)
    op, neutral = _MERGES[variable.combine]
    merged = reduce(lambda a, b: apply(op, a, b), [term.otherwise(neutral) for term in terms])
    conditions = [term.when for term in terms if term.when]
    if len(conditions) < len(terms) or variable.default == neutral:
        return merged
    return apply("if", reduce(lambda a, b: apply("or", a, b), conditions), merged, number(variable.default))
