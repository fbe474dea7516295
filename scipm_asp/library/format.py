"""The library file's keys and values, defined once for both the reader and the JSON Schema."""

import re
from copy import deepcopy
from functools import cache
from typing import Any

from scipm_asp.errors import InputError, Location
from scipm_asp.expressions.parse import NUMBER as DIGITS
from scipm_asp.library.equations import parse_condition, parse_equation, parse_formula
from scipm_asp.library.nodes import Node
from scipm_asp.library.parameters import PARAMETER, PARAMETERS, UNIT
from scipm_asp.library.syntax import (
    BOOLEAN,
    LABEL,
    NAME,
    NAMES,
    NUMBER,
    NUMBER_LIKE,
    TEXT,
    Syntax,
    dashed,
    either,
    located,
    mismatch,
    named,
    one_or_more,
    read_number,
    record,
)
from scipm_asp.library.types import Rules
from scipm_asp.library.variables import VARIABLES
from scipm_asp.resources import ENCODINGS


@cache
def declared_types(predicate: str = "constraint_type") -> list[str]:
    """The constraint types for which the bundled encodings state this fact. Edited encodings may have others."""
    text = "\n".join(path.read_text(encoding="utf-8") for path in ENCODINGS.glob("*.lp"))
    return sorted(re.findall(rf'^{predicate}\("([^"]+)"\)\.', text, re.MULTILINE))


def _trait(node: Any) -> float | str:
    return read_number(node) if re.fullmatch(rf"[-+−]?({DIGITS}|[\d.]+,[\d,.]+)", node.value.strip()) else node.value


def _start(node: Any) -> float | str:
    if dashed(node.value) == "first-row":
        return "first-row"
    if not NUMBER_LIKE.fullmatch(node.value):
        raise mismatch("a time or 'first-row'", node)
    return read_number(node)


def _count(value: float, where: Location) -> int:
    if not (value.is_integer() and 0 <= value <= 1_000_000):
        raise InputError("max_processes must be a whole number from 0 to 1,000,000", where, "For no limit, remove it.")
    return int(value)


def _rules(node: Any) -> Rules:
    """A block's text starts on the line after its `|`."""
    return Rules(node.value, node.where._replace(line=node.where.line + (node.style in ("|", ">"))))


def _rejoined(item: Syntax) -> Syntax:
    """One text or a list of texts, with the pieces that YAML split at commas inside round brackets put together."""
    syntax = one_or_more(item)

    def convert(node: Node) -> Any:
        if not isinstance(node.value, list):
            return syntax.convert(node)
        groups: list[tuple[Location, list[str]]] = []
        unclosed = 0
        for child in node.value:
            text = TEXT.read(child)
            if unclosed > 0 and node.style == "flow":
                groups[-1][1].append(child.style + text + child.style)
            else:
                groups.append((child.where, [text]))
                unclosed = 0
            unclosed += text.count("(") - text.count(")")
        return [item.read(Node(", ".join(pieces), where)) for where, pieces in groups]

    return syntax._replace(convert=convert)


_EQUATIONS = _rejoined(TEXT.then(parse_equation))
_CONDITION = TEXT.then(parse_condition)
_TRAITS = named(LABEL._replace(convert=_trait), "a mapping of traits such as {size: 3}", nullable=True)

_EVENT = record(
    "an event",
    {
        "when": _CONDITION.about("The event happens each time that this turns from false to true."),
        "set": _EQUATIONS.about("The new values of states, each as 'Role.x = ...'."),
    },
    required=("when", "set"),
)

_FORMULA = LABEL.then(lambda text, where: parse_formula(text, where, instances=True))
_DERIVED = either(
    _FORMULA.as_field("formula"),
    record(
        "a derived quantity",
        {"formula": _FORMULA.about("A formula of parameters, such as log(2) / decay(x).k."), "unit": UNIT},
        required=("formula",),
    ),
)

_ENTITY_TYPE = record(
    "an entity type",
    {
        "variables": either(NAMES, VARIABLES).about("What changes over time: names, or names with settings."),
        "parameters": PARAMETERS.about("One value for each entity, shared by every process that reads it."),
        "traits": _TRAITS.about("Numbers or names for rules to read, unless an entity has its own."),
    },
)

_PROCESS = record(
    "a process",
    {
        "relates": named(NAMES, "a mapping of roles such as {P: prey}").about(
            "The roles in order, each with its entity types, as in {G: predator, P: prey}.", minProperties=1
        ),
        "parameters": PARAMETERS.about("Own to each instance. A range is fitted and a number is fixed."),
        "equations": _EQUATIONS.about("'d[Role.x] = ...', 'Role.x = ...' or 'local = ...'."),
        "events": one_or_more(_EVENT).about("Jumps of states, each with 'when' and 'set'."),
        "when": _CONDITION.about("While this is false, the instance's equations are left out."),
        "distinct": BOOLEAN.about("Whether the roles must take different entities. True unless stated."),
        "symmetric": NAMES.about("Roles that are interchangeable, so that one instance stands for all orders."),
    },
    required=("relates",),
)

_CONSTRAINT = record(
    "a constraint",
    {
        "type": TEXT.then(lambda text, _: dashed(text)).about(
            f"One of {', '.join(declared_types())}, or a type from edited encodings.", examples=declared_types()
        ),
        "processes": _rejoined(located(TEXT)).about("Items such as monod(G, P), as a list or one text."),
    },
    required=("type", "processes"),
)


_ENTITY = either(
    NAME._replace(expected="an entity type's name").as_field("type"),
    record(
        "an entity",
        {
            "type": NAME.about("The name of one of the entity_types."),
            "variables": VARIABLES.about("Settings that replace the type's."),
            "parameters": PARAMETERS.about("Values or ranges that replace the type's."),
            "label": LABEL.about("A short symbol for equations and figures."),
            "traits": _TRAITS.about("Numbers or names for rules to read."),
        },
        required=("type",),
    ),
)


def _section(entry: Syntax, what: str) -> Syntax:
    syntax = named(entry, f"a mapping from names to {what}", nullable=True)
    return syntax.about(f"The {what} by name. Each replaces an included one of that name, and null removes it.")


LIBRARY = record(
    "a library",
    {
        "include": one_or_more(located(TEXT)).about("Bundled libraries' names, or paths relative to this file."),
        "entity_types": _section(_ENTITY_TYPE, "entity types"),
        "processes": _section(_PROCESS, "processes"),
        "constraints": _section(_CONSTRAINT, "constraints"),
        "entities": _section(_ENTITY, "entities"),
        "parameters": named(PARAMETER, "a mapping such as 'monod(a, b).half: 40'", nullable=True, key=TEXT).about(
            "What is known about one instance or entity, as in 'monod(nasutum, aurelia).half: 40'."
        ),
        "derived": _section(_DERIVED, "formulas of parameters that are reported with intervals,"),
        "rules": one_or_more(TEXT._replace(convert=_rules)).about("Plain ASP over uses(Process, Entity, ...)."),
        "max_processes": NUMBER._replace(schema={"type": "integer", "minimum": 0})
        .then(_count)
        .about("The most process instances in one structure."),
        "start": Syntax(
            "a time or 'first-row'", (str,), _start, {"anyOf": [NUMBER.schema, {"const": "first-row"}]}
        ).about("The time at which initial values hold."),
    },
)


def library_schema() -> dict[str, Any]:
    """A JSON Schema for library files. It checks keys and the form of values, but not names or equations."""
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "scipm-asp library"}
    return header | deepcopy(LIBRARY.schema)
