"""Merged entries to entity types, entities and processes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.library.equations import check_names, locals_first
from scipm_asp.library.files import Entry
from scipm_asp.library.shapes import Entries
from scipm_asp.library.symmetry import check_symmetric
from scipm_asp.library.types import Entity, EntityType, Parameter, Process, Variable

MAX_ROLES = 16


def settings(variable: Variable) -> dict[str, Any]:
    """What a file must say to get this variable."""
    plain = Variable("unset")
    keys = ("observed", "input", "interpolate", "initial", "combine", "unit", "description")
    found = {key: getattr(variable, key) for key in keys if getattr(variable, key) != getattr(plain, key)}
    return found | ({"default": variable.default} if variable.default_stated else {})


def _variable(inherited: Mapping[str, Any], own: Mapping[str, Any], where: Location) -> Variable:
    if own.get("input") is not None and own.get("observed") is not None:
        mend = "An input drives the model and an observed variable is compared with it. Keep one."
        raise InputError("a variable cannot be both 'input' and 'observed'", where, mend)
    if own.get("input") is not None or own.get("observed") is not None:
        inherited = {**inherited, "input": None, "observed": None}
    merged = {key: value for key, value in {**inherited, **own}.items() if value is not None}
    stated = "default" in merged
    merged.setdefault("default", float(merged.get("combine") == "product"))
    return Variable("unset", **merged, where=where, default_stated=stated)


def overridden(base: Parameter, new: Parameter) -> Parameter:
    """The new value or range, with the labels of the one that it replaces unless it has its own."""
    return replace(new, unit=new.unit or base.unit, description=new.description or base.description)


def _part(fields: Entries, key: str) -> Entries:
    return fields.get(key) or Entries()


def build_type(entry: Entry) -> EntityType:
    variables, parameters = _part(entry.fields, "variables"), _part(entry.fields, "parameters")
    for name in parameters:
        if name in variables:
            raise InputError(f"'{name}' is both a variable and a parameter", parameters.at[name], "Rename one.")
    return EntityType(
        {name: _variable({}, variables[name] or {}, variables.at[name]) for name in sorted(variables)},
        dict(sorted(parameters.items())),
        entry.fields.get("description") or "",
        entry.where,
    )


def build_entity(entry: Entry, types: Mapping[str, EntityType]) -> Entity:
    fields = entry.fields
    if fields["type"] not in types:
        raise unknown("entity type", fields["type"], types, fields.at["type"])
    base = types[fields["type"]]
    variables, parameters = dict(base.variables), dict(base.parameters)
    own = _part(fields, "variables")
    for name, given in own.items():
        if name not in variables:
            raise unknown("variable", name, variables, own.at[name])
        variables[name] = _variable(settings(variables[name]), given or {}, own.at[name])
    own = _part(fields, "parameters")
    for name, given in own.items():
        if name not in parameters:
            raise unknown("parameter", name, parameters, own.at[name])
        parameters[name] = overridden(parameters[name], given)
    return Entity(fields["type"], variables, parameters, fields.get("description") or "", entry.where)


def build_process(name: str, entry: Entry, types: Mapping[str, EntityType]) -> Process:
    fields = entry.fields
    if not name[0].islower():
        raise InputError(f"the process name '{name}' must start in lower case", entry.where, "Rename it.")
    roles, symmetric = _roles(fields, types), _part(fields, "symmetric")
    for role in symmetric:
        if role not in roles:
            raise unknown("role", role, roles, symmetric.at[role])
    process = Process(
        roles,
        dict(sorted(_part(fields, "parameters").items())),
        tuple(fields.get("equations") or ()),
        fields.get("when"),
        fields.get("distinct") is not False,
        tuple(role for role in roles if role in symmetric),
        fields.get("description") or "",
        entry.where,
    )
    check_names(process, types, fields.at.get("when"))
    process = replace(process, equations=locals_first(process.equations))
    if symmetric:
        check_symmetric(process, fields.at["symmetric"])
    return process


def _roles(fields: Entries, types: Mapping[str, EntityType]) -> dict[str, tuple[str, ...]]:
    relates = fields["relates"]
    if not 1 <= len(relates) <= MAX_ROLES:
        cause = f"a process has from 1 to {MAX_ROLES} roles, not {len(relates)}"
        raise InputError(cause, fields.at["relates"], "Write them as {G: predator, P: prey}.")
    for role, allowed in relates.items():
        if not allowed:
            raise InputError(f"the role {role} has no type", relates.at[role], "Name one or more entity types.")
        for name in allowed:
            if name not in types:
                raise unknown("entity type", name, types, allowed.at[name])
    return {role: tuple(sorted(allowed)) for role, allowed in relates.items()}
