"""An entity's own formulas: an initial value, a noise's sd and a dose's factor.

In an entity type they name its members as `_.name`. In an entity they hold full names.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions import parse
from scipm_asp.expressions.text import LIBRARY_TEXT, to_text
from scipm_asp.expressions.tree import Expr, names, number, substitute, symbol
from scipm_asp.full_names import FullName, owner_of
from scipm_asp.library.equations import PI, parse_formula
from scipm_asp.library.types import Entity, Variable

OWN = "_."
# A dot marks a full name, so a column's symbol has this sign in its place. Unicode's NFKC form makes it a dot again.
_COLUMN_DOT = "\N{ONE DOT LEADER}"


class Written(NamedTuple):
    """A text that is a "column" or a "formula", or "either" until the names that it may read are known."""

    text: str
    where: Location
    kind: str = "either"


class Scope(NamedTuple):
    """The names that a formula may read: its own entity's members, and the entities."""

    variables: Collection[str]
    parameters: Collection[str]
    entities: Collection[str]

    def read(self, written: Written) -> float | str | Expr:
        """A number, a column's name or a formula."""
        if written.kind == "column":
            return written.text
        try:
            formula = parse_formula(written.text, written.where)
        except InputError:
            words = re.findall(parse.NAME, written.text)
            meant = re.search(r"[*^]|\s[-+/]\s", written.text) and any(word in self.parameters for word in words)
            if meant or written.kind == "formula":
                raise
            return written.text
        if written.kind == "either" and formula.op == "symbol":
            entity = owner_of(formula.name)
            if not (entity in self.entities if entity else formula.name in self.parameters):
                return written.text
        formula = substitute(formula, {name: self._meaning(name) for name in names(formula)})
        return formula.value if formula.op == "number" else formula

    def expression(self, value: Any) -> Expr | None:
        """A number or a `Written` as a formula. Here one name alone may be a variable too."""
        if isinstance(value, Written):
            is_variable = value.kind == "either" and value.text in self.variables
            value = self.read(value._replace(kind="formula") if is_variable else value)
        if isinstance(value, str):
            return symbol(value.replace(".", _COLUMN_DOT))
        return number(value) if isinstance(value, float) else value

    def _meaning(self, name: str) -> Expr:
        if name in self.variables or name in self.parameters:
            return symbol(OWN + name)
        return number(math.pi) if name == PI else symbol(name)


def formulas_of(variable: Variable) -> Iterator[tuple[str, Expr]]:
    """Each of the variable's formulas, with its key in a file."""
    found = {"initial": variable.initial, "sd": variable.noise.sd, "factor": variable.dose and variable.dose.factor}
    return ((key, formula) for key, formula in found.items() if isinstance(formula, Expr))


def bound_to(entity: str, variable: Variable) -> Variable:
    """The variable with the full names of that entity's members in its formulas."""

    def full(name: str) -> Expr:
        return symbol(f"{entity}.{name.removeprefix(OWN)}" if name.startswith(OWN) else name)

    for key, formula in formulas_of(variable):
        bound = substitute(formula, {name: full(name) for name in names(formula)})
        if key == "initial":
            variable = replace(variable, initial=bound)
        elif key == "sd":
            variable = replace(variable, noise=variable.noise._replace(sd=bound))
        elif variable.dose:
            variable = replace(variable, dose=variable.dose._replace(factor=bound))
    return variable


def check_formulas(entities: Mapping[str, Entity], state_behind: Callable[[str], str | None]) -> None:
    """Every full name must have a value. `state_behind` gives a state that a variable is or is computed from."""
    for owner, entity in entities.items():
        for own, variable in entity.variables.items():
            for key, formula in formulas_of(variable):
                subject = f"the '{key}' of {owner}.{own}"
                for name in filter(owner_of, names(formula)):
                    _check_member(name, entities, subject, variable.where)
                    if key != "sd" and (state := state_behind(name)):
                        through = "" if state == name else f" through {name}"
                        mend = "Use parameters and columns. If a column has this name, rename it."
                        raise InputError(f"{subject} reads the state {state}{through}", variable.where, mend)


def _check_member(name: str, entities: Mapping[str, Entity], subject: str, where: Location | None) -> None:
    owner, member, _ = FullName.parse(name)
    if owner not in entities:
        mend = f"A column inside a formula cannot have a dot in its name. {unknown('entity', owner, entities).mend}"
        raise InputError(f"unknown entity '{owner}' in {subject}", where, mend)
    variables, parameters = entities[owner].variables, entities[owner].parameters
    if member not in variables and member not in parameters:
        raise unknown(f"variable or parameter of {owner}", member, [*variables, *parameters], where)
    if member in variables and variables[member].kind == "unset":
        mend = "Give it an 'input' or a 'default', or add a process that sets it."
        raise InputError(f"{subject} reads {name}, but no process sets it", where, mend)


def dump_formula(value: float | str | Expr, members: Collection[str]) -> Any:
    """What a file must say to get this number, column or formula in an entity with these members."""
    if isinstance(value, Expr) and value.op == "number":
        return value.value
    if isinstance(value, Expr) and (value.args or owner_of(value.name) or value.name == "t"):
        text = to_text(value, lambda name: name.removeprefix(OWN), LIBRARY_TEXT)
        return text if value.args else {"formula": text}
    if isinstance(value, Expr | str):
        column = value if isinstance(value, str) else value.name.replace(_COLUMN_DOT, ".")
        reserved = column.lower() in ("steady", "inf", "infinity", "nan") or column in members
        return column if column.isidentifier() and not reserved else {"column": column}
    return value
