"""PEtab Select's model space as processes and constraints.

A parameter that differs between models becomes a variable. It has one of its fixed values by default, and there is a
process for each other choice.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.exchange.build import ENTITY, ROLE, constraint, new_name, process, process_name, with_members
from scipm_asp.exchange.parameters import estimated, is_estimated
from scipm_asp.exchange.tables import Row, by_id, mapping, path_to, paths, read_rows, text_of, to_number
from scipm_asp.expressions.text import number_text
from scipm_asp.expressions.tree import number, symbol
from scipm_asp.library.nodes import Node
from scipm_asp.library.types import Equation, Library, Parameter, Process, Rules, Variable

Choice = float | None  # a fixed value, or None to estimate it
_ID, _PROBLEM = "model_subspace_id", "model_subspace_petab_yaml"
_CRITERIA = {"AIC": "aic", "AICc": "aicc", "BIC": "bic", "NLLH": "nll"}


class ModelSpace(NamedTuple):
    """The PEtab problem that all models share, the subspaces by id, and the criterion that ranks."""

    problem: Path
    subspaces: dict[str, Row]
    rank: str | None


def read_model_space(document: Node) -> ModelSpace:
    """Read a PEtab Select problem. Its method and starting models only steer a search, so they are not read."""
    fields = mapping(document)
    subspaces = by_id(read_rows(paths(fields.get("model_space_files")), _ID, _PROBLEM), _ID)
    if not subspaces:
        raise InputError("the model space is empty", document.where)
    problem, *others = (path_to(row.text(_PROBLEM), row.where) for row in subspaces.values())
    for other, row in zip(others, list(subspaces.values())[1:], strict=True):
        if other.resolve() != problem.resolve():
            cause = "a model space over several PEtab problems is not supported"
            raise InputError(cause, row.where, "Solve the subspaces of each problem on their own.")
    for row in read_rows(paths(fields.get("constraint_files"))):
        if "YAML" not in row.cells or path_to(row.text("YAML"), row.where).resolve() == problem.resolve():
            raise InputError("a constraint file is not supported", row.where, "Import the problem, and add rules.")
    criterion = fields.get("criterion")
    if criterion and text_of(criterion) not in _CRITERIA:
        raise unknown("criterion", text_of(criterion), _CRITERIA, criterion.where)
    return ModelSpace(problem, subspaces, _CRITERIA[text_of(criterion)] if criterion else None)


def with_model_space(
    library: Library, space: ModelSpace, table: Mapping[str, Row], names: Mapping[str, str]
) -> Library:
    """The library of the shared problem, with the choices of the model space.

    `table` is that problem's parameter table, and `names` has the library's name for each id.
    """
    members = library.types[ENTITY]
    variables, parameters = dict(members.variables), dict(members.parameters)
    processes, constraints = dict(library.processes), dict(library.constraints)
    conditions: dict[str, list[str]] = {name: [] for name in space.subspaces}
    for key in _switched(space, table):
        name = names.get(f"{key}.initial") or names[key]
        allowed = {own: _choices(row, table[key]) for own, row in space.subspaces.items()}
        choices = list(dict.fromkeys(choice for own in allowed.values() for choice in own))
        default = next((choice for choice in choices if choice is not None), None)
        if len(choices) == 1:
            own = estimated(table[key]) if default is None else Parameter(default, default)
            parameters[name] = replace(own, description=parameters[name].description)
            continue
        description = parameters.pop(name).description
        variables[name] = Variable("algebraic", default=default or 0.0, default_stated=True, description=description)
        options = {}
        for choice in (choice for choice in choices if choice != default):
            wanted = f"estimate_{name}" if choice is None else f"fix_{name}_{number_text(choice)}"
            options[choice] = own_name = process_name(wanted.replace("-", "minus"), processes)
            processes[own_name] = _setting(name, choice, table[key])
        if len(options) > 1:
            constraints[f"one_{name}"] = constraint("at-most-one", options.values())
        for subspace, own_choices in allowed.items():
            conditions[subspace] += _conditions(options, own_choices, default)
    library = replace(library, processes=processes, constraints=constraints, rules=_rules(conditions))
    return with_members(library, replace(members, variables=variables, parameters=parameters))


def _setting(name: str, choice: Choice, row: Row) -> Process:
    found = process([Equation(f"{ROLE}.{name}", False, symbol(name) if choice is None else number(choice))])
    return replace(found, parameters={name: estimated(row)}) if choice is None else found


def _switched(space: ModelSpace, table: Mapping[str, Row]) -> list[str]:
    found = {key: row.where for row in space.subspaces.values() for key in row.cells if key not in (_ID, _PROBLEM)}
    for key, where in found.items():
        if key not in table:
            raise unknown("parameterId", key, table, where)
    return list(found)


def _choices(subspace: Row, parameter: Row) -> list[Choice]:
    """A subspace that says nothing of a parameter takes it as the PEtab problem has it."""
    key = parameter.text("parameterId")
    if key not in subspace.cells:
        return [None if is_estimated(parameter) else parameter.number("nominalValue")]
    found = [None if text == "estimate" else to_number(text, key, subspace.where) for text in subspace.parts(key)]
    if any(choice and math.isinf(choice) for choice in found):
        raise InputError(f"the values of '{key}' must be finite", subspace.where)
    return found


def _conditions(options: Mapping[Choice, str], allowed: list[Choice], default: Choice) -> Iterator[str]:
    """What a subspace asks of the processes for one parameter, as ASP literals."""
    if default in allowed:
        yield from (f"not uses({name})" for choice, name in options.items() if choice not in allowed)
    else:
        atoms = [f"uses({options[choice]})" for choice in allowed]
        yield atoms[0] if len(atoms) == 1 else f"1 {{ {'; '.join(atoms)} }}"


def _rules(conditions: Mapping[str, list[str]]) -> tuple[Rules, ...]:
    if not all(conditions.values()):  # one subspace holds every combination
        return ()
    lines = [f"in_subspace :- {', '.join(body)}.  % {new_name(name, ())}" for name, body in conditions.items()]
    return (Rules("\n".join([*lines, ":- not in_subspace.", ""]), Location("")),)
