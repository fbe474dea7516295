"""A network as a library: one entity that has all its quantities, and a process for each reaction."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Literal

from scipm_asp.errors import InputError, unknown
from scipm_asp.exchange.network import TIME, Network, Reaction
from scipm_asp.exchange.start import resolve_initial_values
from scipm_asp.expressions.algebra import ONE, mul
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr, apply, names, number, substitute, symbol
from scipm_asp.full_names import FullName, owner_of
from scipm_asp.library.formulas import OWN, bound_to, formulas_of
from scipm_asp.library.types import (
    Argument,
    Constraint,
    Entity,
    EntityType,
    Equation,
    Event,
    Item,
    Library,
    Parameter,
    Process,
    Variable,
)

ENTITY = "model"
ROLE = "M"
EXPERIMENT = "experiment"
_RATE = "rate"
# What means something else in a formula or in the header of a table, in any letter case.
_RESERVED = {"time", "data", "steady", "evid", "mdv", "inf", "infinity", "nan", "null", EXPERIMENT, ENTITY}
_KEYWORDS = ("t", "pi", "and", "or", "not")


def new_name(wanted: str, taken: Collection[str]) -> str:
    """A valid name like the wanted one that is not taken."""
    name = re.sub(r"\W|^(?=\d)", "_", wanted)
    while name in taken or name.lower() in _RESERVED:
        name += "_"
    return name


def process_name(wanted: str, taken: Collection[str]) -> str:
    name = wanted[0].lower() + wanted[1:] if wanted[0].isalpha() else f"r{wanted}"
    return new_name(name, {*taken, *_KEYWORDS})


def constraint(kind: str, processes: Iterable[str], description: str = "") -> Constraint:
    return Constraint(kind, tuple(Item(name, (Argument("any"),)) for name in processes), description)


def process(equations: Iterable[Equation], description: str = "") -> Process:
    return Process({ROLE: (ENTITY,)}, equations=tuple(equations), description=description)


def with_members(library: Library, members: EntityType) -> Library:
    """The library with these variables and parameters in its one entity."""
    variables = {name: bound_to(ENTITY, variable) for name, variable in members.variables.items()}
    return replace(library, types={ENTITY: members}, entities={ENTITY: Entity(ENTITY, variables, members.parameters)})


class LibraryBuilder:
    """`names` has the library's name for each of the network's ids."""

    def __init__(self, network: Network) -> None:
        resolve_initial_values(network)
        self.network, self.states = network, network.states
        self.names: dict[str, str] = {}
        taken = set(_KEYWORDS)
        for name in sorted(network.ids, key=lambda name: "." in name):  # the user's ids have the first choice
            self.names[name] = new_name(f"{name}_" if name == _RATE and name in network.columns else name, taken)
            taken.add(self.names[name])
        columns = {name: symbol(self.names[name]) for name in network.columns} | {TIME.name: symbol("t")}
        self.in_process = {name: symbol(f"{ROLE}.{own}") for name, own in self.names.items()} | columns
        self.in_entity = {name: symbol(OWN + own) for name, own in self.names.items()} | columns

    def library(self, optional: Iterable[str] = ()) -> Library:
        """Every process is necessary, but for the reactions whose ids or names match a pattern in `optional`."""
        network, free = self.network, self._matching(optional)
        processes = self._other_processes()
        necessary = list(processes)
        for reaction in network.reactions:
            name = process_name(reaction.id, processes)
            processes[name] = self._reaction(reaction)
            necessary += [] if reaction.id in free else [name]
        constraints = {"published": constraint("necessary", necessary)} if necessary else {}
        start: float | Literal["first-row"] = "first-row" if network.start is None else network.start
        library = Library("", (ENTITY,), {}, processes, constraints, start=start, description=network.description)
        members = self._members()
        formulas = [formula for own in members.variables.values() for _, formula in formulas_of(own)]
        for own in processes.values():
            assignments = (equation for event in own.events for equation in event.assignments)
            formulas += [event.when for event in own.events]
            formulas += [equation.expression for equation in (*own.equations, *assignments)]
        needed = {FullName.parse(name).key for name in names(*formulas) if owner_of(name)}
        needed |= set(filter(None, map(self.names.get, network.parameters)))
        kept = {name: own for name, own in members.parameters.items() if name in needed}
        return with_members(library, replace(members, parameters=kept))

    def _matching(self, patterns: Iterable[str]) -> set[str]:
        known = {own.id: (own.id, self.network.titles.get(own.id, own.id)) for own in self.network.reactions}
        found = set()
        for pattern in patterns:
            matched = {name for name, texts in known.items() if any(fnmatchcase(text, pattern) for text in texts)}
            if not matched:
                raise InputError(f"no reaction matches '{pattern}'", mend=unknown("reaction", pattern, known).mend)
            found |= matched
        return found

    def _members(self) -> EntityType:
        network = self.network
        variables, parameters = {}, dict(network.parameters)
        for name, value in network.initial.items():
            if name in self.states:
                initial = self._own_formula(network.definition(name))
                start = initial.value if initial.op == "number" else initial
                variables[name] = Variable("state", initial=start, steady=network.steady)
            elif value and value.op == "number":
                parameters[name] = Parameter(value.value, value.value)
            elif value:
                variables[name] = Variable("algebraic")
        variables |= {name: Variable("input", input=self.names[name], interpolate="hold") for name in network.inputs}
        variables |= dict.fromkeys(network.rules, Variable("algebraic"))
        for name, noise in network.observed.items():
            sd = noise.sd and self._own_formula(noise.sd)
            variables[name] = Variable("algebraic", observed=self.names[name], noise=noise._replace(sd=sd))
        return EntityType(
            {self.names[name]: replace(own, description=self._title(name)) for name, own in variables.items()},
            {self.names[name]: replace(own, description=self._title(name)) for name, own in parameters.items()},
        )

    def _title(self, name: str) -> str:
        title = self.network.titles.get(name, "")
        return "" if title == self.names[name] else title

    def _formula(self, formula: Expr, meanings: Mapping[str, Expr]) -> Expr:
        for name in names(formula):
            if name in self.network.initial:
                self.network.definition(name)
            elif name not in meanings:
                raise unknown("id", name, self.names)
        return substitute(formula, meanings)

    def _own_formula(self, formula: Expr) -> Expr:
        """An initial value or an sd. One that reads nothing is given as its number."""
        formula = self._formula(formula, self.in_entity)
        return formula if names(formula) else number(float(evaluate([formula], {})[0]))

    def _equations(self, formulas: Mapping[str, Expr], rate: bool = False) -> list[Equation]:
        return [
            Equation(self.in_process[name].name, rate, self._formula(formula, self.in_process))
            for name, formula in formulas.items()
        ]

    def _other_processes(self) -> dict[str, Process]:
        network = self.network
        elsewhere = {*network.observed, *(reaction.id for reaction in network.reactions)}
        rules = {name: own for name, own in network.initial.items() if own and own.op != "number"}
        rules = {name: own for name, own in rules.items() if name not in self.states}
        rules |= {name: own for name, own in network.rules.items() if name not in elsewhere}
        events = tuple(
            Event(self._formula(event.when, self.in_process), tuple(self._equations(event.assignments)))
            for event in network.events
            if event.assignments
        )
        found = {
            "rules": process(self._equations(rules) + self._equations(network.rates, rate=True)),
            "events": replace(process(()), events=events),
            "observables": process(self._equations({name: network.rules[name] for name in network.observed})),
        }
        return {name: own for name, own in found.items() if own.equations or own.events}

    def _reaction(self, reaction: Reaction) -> Process:
        """Where a rate is multiplied by the volume that all its terms are divided by, both are left out."""
        rate, volumes = reaction.rate, {change.compartment for change in reaction.changes}
        volume = volumes.pop() if len(volumes) == 1 and reaction.id not in self.network.rules else None
        per_volume = _without_factor(rate, symbol(volume)) if volume else None
        equations = [Equation(_RATE, False, self._formula(per_volume or rate, self.in_process))]
        if reaction.id in self.network.rules:
            equations.append(Equation(self.in_process[reaction.id].name, False, symbol(_RATE)))
        for state, amount, compartment in reaction.changes:
            term = mul(self._formula(amount, self.in_process), symbol(_RATE))
            if compartment and not per_volume:
                term = apply("div", term, self.in_process[compartment])
            equations.append(Equation(self.in_process[state].name, True, term))
        return process(equations, self.network.titles.get(reaction.id, ""))


def _without_factor(product: Expr, factor: Expr) -> Expr | None:
    if product is factor:
        return ONE
    if product.op not in ("mul", "div"):
        return None
    left, right = product.args
    if rest := _without_factor(left, factor):
        return right if rest is ONE and product.op == "mul" else apply(product.op, rest, right)
    return left if product.op == "mul" and right is factor else None
