"""A library, or some constraints, back to YAML."""

from collections.abc import Collection, Mapping
from typing import Any

import yaml

from scipm_asp.expressions.text import to_text
from scipm_asp.library.definitions import settings
from scipm_asp.library.types import (
    Constraint,
    Entity,
    EntityType,
    InitialRange,
    Item,
    Library,
    Parameter,
    Process,
    Variable,
)


class _Dumper(yaml.SafeDumper):
    """Writes tuples in brackets, lists an item a line, and long texts as blocks."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def text(self, text: str) -> yaml.Node:
        escaped = any(sign in text for sign in "\x85\xa0\u2028\u2029")  # these survive only as escapes
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if escaped else "|" * ("\n" in text))

    def number(self, value: float) -> yaml.Node:
        whole = value.is_integer() and abs(value) < 1e15
        return self.represent_int(int(value)) if whole else self.represent_float(value)

    def bracketed(self, values: tuple[Any, ...]) -> yaml.Node:
        return self.represent_sequence("tag:yaml.org,2002:seq", values, flow_style=True)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(float, _Dumper.number)
_Dumper.add_representer(tuple, _Dumper.bracketed)


def _yaml(document: Mapping[str, Any]) -> str:
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)
    return text.replace("\xa0", r"\_")  # the reader would take a bare no-break space for a plain one


def _stated(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, "", (), [], {})}


def dump_library(library: Library) -> str:
    """One file that reads back to an equal library: includes merged, rules inlined, entries sorted.

    It leaves out `encodings`, which is a folder on one machine.
    """
    return _yaml(
        _stated(
            description=library.description,
            start=library.start,
            max_processes=library.max_processes,
            entity_types={name: _entity_type(found) for name, found in library.types.items()},
            processes={name: _process(found) for name, found in library.processes.items()},
            constraints={name: _constraint(found, library.entities) for name, found in library.constraints.items()},
            rules=[rules.text for rules in library.rules],
            parameters={f"{owner}.{name}": _parameter(found) for (owner, name), found in library.parameters.items()},
            entities={name: _entity(found, library.types[found.type]) for name, found in library.entities.items()},
        )
    )


def dump_constraints(
    constraints: Mapping[str, Constraint], comments: Mapping[str, str] = {}, entities: Collection[str] = ()
) -> str:
    """A `constraints:` mapping that is ready to include, with a comment above each constraint that has one.

    Qualifiers named like one of `entities` are written `?Name`, so that the text can stand in the same file as those.
    """
    lines = ["constraints:" if constraints else "constraints: {}"]
    for name, constraint in constraints.items():
        lines += [f"  # {line}".rstrip() for line in comments.get(name, "").splitlines()]
        lines += [f"  {line}" for line in _yaml({name: _constraint(constraint, entities)}).splitlines()]
    return "\n".join(lines) + "\n"


def _parameter(parameter: Parameter) -> Any:
    short = parameter.low if parameter.fixed else (parameter.low, parameter.high)
    labels = _stated(unit=parameter.unit, description=parameter.description)
    return {"value" if parameter.fixed else "range": short, **labels} if labels else short


def _variable(variable: Variable) -> dict[str, Any]:
    found = settings(variable)
    if isinstance(initial := variable.initial, InitialRange):
        ends = initial.low, initial.high
        found["initial"] = {"range": ends, "shared": True} if initial.shared else ends
    return found


def _entity_type(found: EntityType) -> dict[str, Any]:
    return _stated(
        description=found.description,
        variables={name: _variable(variable) for name, variable in found.variables.items()},
        parameters={name: _parameter(parameter) for name, parameter in found.parameters.items()},
    )


def _entity(entity: Entity, base: EntityType) -> Any:
    """Only what differs from the type. Null takes a setting back."""
    variables = {}
    for name, variable in entity.variables.items():
        own, inherited = _variable(variable), _variable(base.variables[name])
        if changed := {key: own.get(key) for key in own | inherited if own.get(key) != inherited.get(key)}:
            variables[name] = changed
    parameters = {name: _parameter(own) for name, own in entity.parameters.items() if own != base.parameters[name]}
    fields = _stated(description=entity.description, variables=variables, parameters=parameters)
    return {"type": entity.type, **fields} if fields else entity.type


def _process(process: Process) -> dict[str, Any]:
    return _stated(
        description=process.description,
        relates={role: types if len(types) > 1 else types[0] for role, types in process.roles.items()},
        distinct=None if process.distinct else False,
        symmetric=process.symmetric,
        parameters={name: _parameter(parameter) for name, parameter in process.parameters.items()},
        when=process.when and to_text(process.when),
        equations=[
            f"{f'd[{equation.target}]' if equation.rate else equation.target} = {to_text(equation.expression)}"
            for equation in process.equations
        ],
    )


def _constraint(constraint: Constraint, entities: Collection[str]) -> dict[str, Any]:
    items = [_item(item, entities) for item in constraint.items]
    return {**_stated(description=constraint.description), "type": constraint.type, "processes": items}


def _item(item: Item, entities: Collection[str]) -> str:
    clashes = [argument.kind == "qualifier" and argument.name in entities for argument in item.arguments]
    words = (f"?{a.name}" if clash else str(a) for a, clash in zip(item.arguments, clashes, strict=True))
    return f"{item.process}({', '.join(words)})" if any(clashes) else str(item)
