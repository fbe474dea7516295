"""Merged entries to entity types, entities and processes."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from scipm_asp.errors import InputError, unknown
from scipm_asp.library.equations import locals_first, with_names_checked
from scipm_asp.library.files import Definition
from scipm_asp.library.formulas import Scope, bound_to
from scipm_asp.library.parameters import build_parameter, check_units
from scipm_asp.library.symmetry import check_symmetric
from scipm_asp.library.syntax import LocatedMapping
from scipm_asp.library.types import Entity, EntityType, Event, Parameter, Process, Variable
from scipm_asp.library.variables import build_variable

MAX_ROLES = 16


def _part(fields: LocatedMapping, key: str) -> LocatedMapping:
    return fields.get(key) or LocatedMapping()


def _parameters(fields: LocatedMapping) -> dict[str, Parameter]:
    found = _part(fields, "parameters")
    return {name: build_parameter(found[name], found.at[name]) for name in sorted(found)}


def _traits(fields: LocatedMapping, inherited: Mapping[str, float | str]) -> dict[str, float | str]:
    return {
        name: value for name, value in sorted({**inherited, **_part(fields, "traits")}.items()) if value is not None
    }


def build_type(entry: Definition, entities: Collection[str]) -> EntityType:
    variables, parameters = _part(entry.fields, "variables"), _part(entry.fields, "parameters")
    for name in parameters:
        if name in variables:
            raise InputError(f"'{name}' is both a variable and a parameter", parameters.at[name], "Rename one.")
    scope = Scope(variables, parameters, entities)
    return EntityType(
        {name: build_variable(_part(variables, name), variables.at[name], scope) for name in sorted(variables)},
        _parameters(entry.fields),
        entry.fields.get("description") or "",
        entry.where,
        _traits(entry.fields, {}),
    )


def build_entity(name: str, entry: Definition, types: Mapping[str, EntityType], entities: Collection[str]) -> Entity:
    fields = entry.fields
    if fields["type"] not in types:
        raise unknown("entity type", fields["type"], types, fields.at["type"])
    base = types[fields["type"]]
    variables, parameters = dict(base.variables), dict(base.parameters)
    own, scope = _part(fields, "variables"), Scope(variables, parameters, entities)
    for key in own:
        if key not in variables:
            raise unknown("variable", key, variables, own.at[key])
        variables[key] = build_variable(_part(own, key), own.at[key], scope, variables[key])
    own = _part(fields, "parameters")
    for key, given in own.items():
        if key not in parameters:
            raise unknown("parameter", key, parameters, own.at[key])
        parameters[key] = build_parameter(given, own.at[key], parameters[key])
    check_units(parameters, {})
    return Entity(
        fields["type"],
        {key: bound_to(name, _empty_before_doses(variable)) for key, variable in variables.items()},
        parameters,
        fields.get("description") or "",
        entry.where,
        fields.get("label") or "",
        _traits(fields, base.traits),
    )


def _empty_before_doses(variable: Variable) -> Variable:
    unknown_start = variable.initial is None and variable.observed is None and not variable.steady
    return replace(variable, initial=0.0) if variable.dose and unknown_start else variable


def build_process(name: str, entry: Definition, types: Mapping[str, EntityType]) -> Process:
    fields = entry.fields
    if not name[0].islower():
        raise InputError(f"the process name '{name}' must start in lower case", entry.where, "Rename it.")
    roles, symmetric = _roles(fields, types), _part(fields, "symmetric")
    for role in symmetric:
        if role not in roles:
            raise unknown("role", role, roles, symmetric.at[role])
    process = Process(
        roles,
        _parameters(fields),
        tuple(fields.get("equations") or ()),
        fields.get("when"),
        fields.get("distinct") is not False,
        tuple(role for role in roles if role in symmetric),
        fields.get("description") or "",
        entry.where,
        tuple(map(_event, fields.get("events") or ())),
    )
    common = {role: set.intersection(*(set(types[kind].variables) for kind in kinds)) for role, kinds in roles.items()}
    check_units(process.parameters, common)
    process = with_names_checked(process, types, fields.at.get("when"))
    process = replace(process, equations=locals_first(process.equations))
    if symmetric:
        check_symmetric(process, fields.at["symmetric"])
    return process


def _event(fields: LocatedMapping) -> Event:
    if not fields["set"]:
        raise InputError("the event sets nothing", fields.at["set"], "List new values, each as 'Role.x = ...'.")
    return Event(fields["when"], tuple(fields["set"]))


def _roles(fields: LocatedMapping, types: Mapping[str, EntityType]) -> dict[str, tuple[str, ...]]:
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
