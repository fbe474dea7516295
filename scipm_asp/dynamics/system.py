"""A structure's equations.

Symbols are `t`, `entity.name` for an entity's variables and parameters, and `process(entity, ...).name` for an
instance's parameters and local quantities. Other names without a dot are data columns. Fixed parameters appear as
their numbers.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple, TypeVar

from scipm_asp.expressions.algebra import signed_sum
from scipm_asp.expressions.tree import Expr, apply, names, number, substitute, symbol
from scipm_asp.full_names import is_column, owner_of
from scipm_asp.library.instances import full_name
from scipm_asp.library.types import Library, Parameter, Variable
from scipm_asp.ranges import DataScales
from scipm_asp.structure import Instance, Structure

_MERGES = {"sum": ("add", 0.0), "product": ("mul", 1.0), "min": ("min", math.inf), "max": ("max", -math.inf)}
_LOCAL = Variable("algebraic")
_Value = TypeVar("_Value")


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


class SystemEvent(NamedTuple):
    """Whenever `when` turns true, each state in `assignments` takes its new value."""

    instance: Instance
    when: Expr
    assignments: tuple[tuple[str, Expr], ...]

    @property
    def expressions(self) -> list[Expr]:
        return [self.when, *(value for _, value in self.assignments)]


@dataclass(frozen=True)
class System:
    """An ODE system.

    `terms` lists, for each state, the terms whose sum is its rate. `formulas` defines the algebraic quantities,
    each from those before it. `parameters` holds the fitted parameters that the system reads, `inputs` the inputs, and
    `constants` the data columns. `initial` has the initial values that are formulas, and `dose_factors` what doses
    are multiplied by. The `steady` states start at rest.
    """

    terms: dict[str, tuple[Term, ...]]
    formulas: dict[str, Expr]
    parameters: dict[str, Parameter]
    inputs: tuple[str, ...]
    constants: tuple[str, ...] = ()
    initial: dict[str, Expr] = field(default_factory=dict)
    dose_factors: dict[str, Expr] = field(default_factory=dict)
    steady: frozenset[str] = frozenset()
    events: tuple[SystemEvent, ...] = ()

    @property
    def states(self) -> list[str]:
        return list(self.terms)

    @property
    def rates(self) -> dict[str, Expr]:
        return {state: signed_sum(term.otherwise(0) for term in terms) for state, terms in self.terms.items()}

    def _sources(self, name: str) -> Iterator[Expr]:
        """The expressions that a quantity follows from."""
        yield from (own[name] for own in (self.formulas, self.initial, self.dose_factors) if name in own)
        yield from (term.otherwise(0) for term in self.terms.get(name, ()))
        for event in self.events:
            yield from (part for state, value in event.assignments if state == name for part in (event.when, value))

    def influences(self, quantities: Iterable[str]) -> set[str]:
        """These quantities, and all that can affect them."""
        seen, newest = set[str](), set(quantities)
        while newest:
            seen |= newest
            newest = set().union(*(self._read.get(name, ()) for name in newest)) - seen
        return seen

    @cached_property
    def _read(self) -> dict[str, set[str]]:
        """What each quantity reads directly."""
        return {name: set().union(*map(reads, self._sources(name))) for name in (*self.terms, *self.formulas)}

    def upstream(self, quantities: Iterable[str]) -> "System":
        """The part of the system that can affect these quantities."""
        seen = self.influences(quantities)

        def kept(mapping: dict[str, _Value]) -> dict[str, _Value]:
            return {name: value for name, value in mapping.items() if name in seen}

        events = (e._replace(assignments=tuple(kept(dict(e.assignments)).items())) for e in self.events)
        return System(
            kept(self.terms),
            kept(self.formulas),
            kept(self.parameters),
            tuple(name for name in self.inputs if name in seen),
            tuple(name for name in self.constants if name in seen),
            kept(self.initial),
            kept(self.dose_factors),
            self.steady & seen,
            tuple(event for event in events if event.assignments),
        )


class _Bound(NamedTuple):
    """An instance's equations in full names."""

    terms: list[tuple[str, Term]]
    events: list[SystemEvent]


class Assembler:
    """Puts structures' systems together, binding each instance's equations once.

    With `scales`, the systems' parameters have the ranges and units that follow from the data. If `symbolic`, fixed
    parameters keep their names too, so that they can be changed.
    """

    def __init__(self, library: Library, scales: DataScales | None = None, symbolic: bool = False) -> None:
        self._library, self._scales, self._symbolic = library, scales, symbolic
        self._variables = library.variables
        self._parameters = {
            f"{name}.{key}": parameter
            for name, entity in library.entities.items()
            for key, parameter in entity.parameters.items()
        }
        self._bound: dict[Instance, _Bound] = {}
        states = {name: variable for name, variable in self._variables.items() if variable.kind == "state"}
        self._states, self._steady = list(states), frozenset(name for name, state in states.items() if state.steady)
        self._initial = {name: self.bound(v.initial) for name, v in states.items() if isinstance(v.initial, Expr)}
        self._factors = {name: self.bound(v.dose.factor) for name, v in states.items() if v.dose and v.dose.factor}

    def parameter(self, name: str) -> Parameter | None:
        """The parameter with this full name, of an entity or of an instance that some system has had."""
        found = self._parameters.get(name)
        return self._scales.named(name) if found and self._scales else found

    def bound(self, formula: Expr) -> Expr:
        """A formula in full names, with the fixed parameters as numbers."""
        found = {name: self._parameters.get(name) for name in reads(formula)}
        fixed = {name: number(p.low) for name, p in found.items() if p and p.fixed and not self._symbolic}
        return substitute(formula, fixed)

    def system(self, structure: Structure, keep: Iterable[str] = ()) -> System:
        """The system of all states, with the algebraic variables that they read and the quantities in `keep`."""
        terms, events = defaultdict(list), []
        for instance in structure:
            bound = self._bind(instance)
            events += bound.events
            for target, term in bound.terms:
                terms[target].append(term)
        rates = {name: tuple(terms[name]) for name in self._states}
        sources = [term.otherwise(0) for own in rates.values() for term in own]
        sources += [*self._initial.values(), *self._factors.values(), *(x for e in events for x in e.expressions)]
        formulas, leaves = self._define([*(name for source in sources for name in reads(source)), *keep], terms)
        return System(
            rates,
            formulas,
            {name: parameter for name in leaves if (parameter := self.parameter(name))},
            tuple(name for name in leaves if self._variables.get(name, _LOCAL).kind == "input"),
            tuple(name for name in leaves if is_column(name)),
            self._initial,
            self._factors,
            self._steady,
            tuple(events),
        )

    def _define(self, wanted: list[str], terms: dict[str, list[Term]]) -> tuple[dict[str, Expr], list[str]]:
        """The formulas behind the wanted symbols in the order of computation, and the other symbols that they read."""
        formulas: dict[str, Expr] = {}
        leaves, todo = {"t"}, wanted[::-1]
        while todo:
            name = todo.pop()
            if name in formulas or name in leaves:
                continue
            variable = self._variables.get(name, _LOCAL)
            if name in self._parameters or variable.kind in ("state", "input") or is_column(name):
                leaves.add(name)
                continue
            formula = _merge(variable, terms[name])
            if missing := [other for other in reads(formula) if other not in formulas and other not in leaves]:
                todo += [name, *missing[::-1]]
            else:
                formulas[name] = formula
        return formulas, sorted(leaves)

    def _bind(self, instance: Instance) -> _Bound:
        if instance in self._bound:
            return self._bound[instance]
        process = self._library.processes[instance.process]
        for key, parameter in process.parameters.items():
            self._parameters[f"{instance}.{key}"] = self._library.parameters.get((instance, key), parameter)

        def full(name: str) -> str:
            return full_name(name, instance, process)

        def bound(expression: Expr) -> Expr:
            return self.bound(substitute(expression, {name: symbol(full(name)) for name in reads(expression)}))

        when = process.when and bound(process.when)
        terms = [
            # A local quantity needs no condition, since all that reads it has one.
            (full(own.target), Term(instance, bound(own.expression), when if owner_of(own.target) else None))
            for own in process.equations
        ]
        events = [
            SystemEvent(
                instance,
                apply("and", when, bound(event.when)) if when else bound(event.when),
                tuple(
                    (full(own.target), bound(own.expression))
                    for own in event.assignments
                    if full(own.target) in self._states
                ),
            )
            for event in process.events
        ]
        self._bound[instance] = _Bound(terms, events)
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
