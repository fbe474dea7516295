"""A library, or some constraints, back to YAML."""

from collections.abc import Collection, Mapping
from typing import Any

import yaml

from scipm_asp.expressions.text import LIBRARY_TEXT, to_text
from scipm_asp.expressions.tree import Expr
from scipm_asp.library.formulas import bound_to
from scipm_asp.library.parameters import dump_parameter
from scipm_asp.library.types import Constraint, Derived, Entity, EntityType, Equation, Item, Library, Process
from scipm_asp.library.variables import dump_variable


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
            parameters={
                f"{owner}.{name}": dump_parameter(found, library.processes[owner.process].parameters[name])
                for (owner, name), found in library.parameters.items()
            },
            derived={name: _derived(found) for name, found in library.derived.items()},
            entities={name: _entity(name, e, library.types[e.type]) for name, e in library.entities.items()},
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


def _text(expression: Expr) -> str:
    return to_text(expression, dialect=LIBRARY_TEXT)


def _equation(equation: Equation) -> str:
    return f"{f'd[{equation.target}]' if equation.rate else equation.target} = {_text(equation.expression)}"


def _derived(derived: Derived) -> Any:
    labels = _stated(unit=derived.unit, description=derived.description)
    return {"formula": _text(derived.expression), **labels} if labels else _text(derived.expression)


def _changes(own: Mapping[str, Any], inherited: Mapping[str, Any]) -> dict[str, Any]:
    """Only what differs. Null takes a setting back."""
    return {key: own.get(key) for key in {**own, **inherited} if own.get(key) != inherited.get(key)}


def _entity_type(found: EntityType) -> dict[str, Any]:
    members = {*found.variables, *found.parameters}
    return _stated(
        description=found.description,
        variables={name: dump_variable(variable, members) for name, variable in found.variables.items()},
        parameters={name: dump_parameter(parameter) for name, parameter in found.parameters.items()},
        traits=found.traits,
    )


def _entity(name: str, entity: Entity, base: EntityType) -> Any:
    members = {*base.variables, *base.parameters}
    variables = {
        key: _changes(dump_variable(own, members), dump_variable(bound_to(name, base.variables[key]), members))
        for key, own in entity.variables.items()
    }
    fields = _stated(
        description=entity.description,
        label=entity.label,
        variables=_stated(**variables),
        parameters={
            key: dump_parameter(own, base.parameters[key])
            for key, own in entity.parameters.items()
            if own != base.parameters[key]
        },
        traits=_changes(entity.traits, base.traits),
    )
    return {"type": entity.type, **fields} if fields else entity.type


def _process(process: Process) -> dict[str, Any]:
    return _stated(
        description=process.description,
        relates={role: types if len(types) > 1 else types[0] for role, types in process.roles.items()},
        distinct=None if process.distinct else False,
        symmetric=process.symmetric,
        parameters={name: dump_parameter(parameter) for name, parameter in process.parameters.items()},
        when=process.when and _text(process.when),
        equations=[_equation(equation) for equation in process.equations],
        events=[
            {"when": _text(event.when), "set": list(map(_equation, event.assignments))} for event in process.events
        ],
    )


def _constraint(constraint: Constraint, entities: Collection[str]) -> dict[str, Any]:
    items = [_item(item, entities) for item in constraint.items]
    return {**_stated(description=constraint.description), "type": constraint.type, "processes": items}


def _item(item: Item, entities: Collection[str]) -> str:
    clashes = [argument.kind == "qualifier" and argument.name in entities for argument in item.arguments]
    words = (f"?{a.name}" if clash else str(a) for a, clash in zip(item.arguments, clashes, strict=True))
    return f"{item.process}({', '.join(words)})" if any(clashes) else str(item)
