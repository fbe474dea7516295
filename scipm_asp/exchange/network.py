"""A reaction network on its way to a library. SBML fills it, and each PEtab table adds to it.

Quantities go by their ids. One that the translation adds has a dot in its id, so it cannot clash with the user's.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.algebra import mul
from scipm_asp.expressions.parse import MAX_DEPTH
from scipm_asp.expressions.tree import Expr, extent, names, symbol
from scipm_asp.library.types import Noise, Parameter

TIME = symbol(".time")
MAX_OPERATIONS = 200_000  # in one formula, with functions and initial values written out


def check_names(formula: Expr, known: Collection[str], where: Location) -> None:
    for name in names(formula):
        if name not in known and name != TIME.name:
            raise unknown("id", name, known, where)


def check_size(formula: Expr, where: Location | None) -> None:
    operations, depth = extent(formula)
    if operations > MAX_OPERATIONS or depth > MAX_DEPTH:
        limit = f"{MAX_OPERATIONS:,} operations, or {MAX_DEPTH} nested ones"
        raise InputError(f"written out, a formula is past the limit of {limit}", where)


class Change(NamedTuple):
    """What one unit of a reaction does to a state, and the compartment that this is divided by, if any."""

    state: str
    amount: Expr
    compartment: str | None


class Reaction(NamedTuple):
    id: str
    rate: Expr
    changes: tuple[Change, ...]


class NetworkEvent(NamedTuple):
    """With `at_start`, the event also fires if its condition holds from the start."""

    when: Expr
    assignments: dict[str, Expr]
    at_start: bool = False


@dataclass
class Network:
    """Each quantity is in one of `initial`, `rules`, `parameters`, `columns` and `inputs`.

    Those in `initial` are states if they are in `species` or if something changes them, and else constants.
    Their initial value is None while nothing gives it. `amounts` has the state and the compartment behind each
    concentration that a rule computes. `observed` rules are measured. With `steady`, experiments begin at rest.
    """

    description: str = ""
    initial: dict[str, Expr | None] = field(default_factory=dict)
    species: set[str] = field(default_factory=set)
    rules: dict[str, Expr] = field(default_factory=dict)
    rates: dict[str, Expr] = field(default_factory=dict)
    reactions: list[Reaction] = field(default_factory=list)
    events: list[NetworkEvent] = field(default_factory=list)
    amounts: dict[str, tuple[str, str]] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    places: dict[str, Location] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    observed: dict[str, Noise] = field(default_factory=dict)
    steady: bool = False
    restart: NetworkEvent | None = None  # one of the events, which is to put every state back to its initial value
    lasting: bool = True  # False in PEtab 1, whose constants follow each period's conditions alone
    start: float | None = 0.0  # None if experiments start at different times

    @property
    def ids(self) -> list[str]:
        return [*self.initial, *self.rules, *self.parameters, *self.columns, *self.inputs]

    @property
    def states(self) -> set[str]:
        reacting = (change.state for reaction in self.reactions for change in reaction.changes)
        return {*self.species, *self.rates, *reacting, *(name for event in self.events for name in event.assignments)}

    def reads(self, *formulas: Expr) -> set[str]:
        """All that the formulas read, directly or through rules."""
        found, todo = set[str](), names(*formulas)
        while todo:
            if (name := todo.pop()) not in found:
                found.add(name)
                todo += names(self.rules[name]) if name in self.rules else ()
        return found

    def assignment(self, target: str, value: Expr) -> tuple[str, Expr]:
        """The quantity to set, and its value, so that `target` takes this value."""
        if target not in self.amounts:
            return target, value
        amount, compartment = self.amounts[target]
        return amount, mul(value, symbol(compartment))

    def definition(self, name: str) -> Expr:
        """A quantity's rule or initial value."""
        if found := self.rules.get(name) or self.initial[name]:
            return found
        mend = "Give it one in the model, or in a PEtab parameter or condition table."
        raise InputError(f"'{name}' has no value", self.places.get(name), mend)
