"""The library file's keys and values, defined once for both the reader and the JSON Schema."""

import re
from copy import deepcopy
from functools import cache
from typing import Any

from scipm_asp.errors import InputError, Location
from scipm_asp.expressions.text import number_text
from scipm_asp.library.equations import parse_condition, parse_equation
from scipm_asp.library.nodes import Node
from scipm_asp.library.shapes import (
    BOOLEAN,
    LABEL,
    NAME,
    NAMES,
    NUMBER,
    TEXT,
    Entries,
    Shape,
    choice,
    either,
    located,
    mismatch,
    named,
    one_or_more,
    read_number,
    record,
    sequence,
)
from scipm_asp.library.types import InitialRange, Parameter, Rules
from scipm_asp.resources import ENCODINGS

_NUMBER_LIKE = re.compile(r"[-+−]?([\d.,][-+\d.,e\s]*|\.?(inf|infinity|nan))", re.IGNORECASE)


@cache
def declared_types(predicate: str = "constraint_type") -> list[str]:
    """The constraint types for which the bundled encodings state this fact. Edited encodings may have others."""
    text = "\n".join(path.read_text(encoding="utf-8") for path in ENCODINGS.glob("*.lp"))
    return sorted(re.findall(rf'^{predicate}\("([^"]+)"\)\.', text, re.MULTILINE))


def _range(ends: list[float], where: Location) -> tuple[float, float]:
    if len(ends) != 2:
        raise InputError(f"a range has two numbers, not {len(ends)}", where, "Write [low, high], with decimal points.")
    low, high = ends
    if low > high:
        first, second = number_text(low), number_text(high)
        raise InputError(f"the range [{first}, {second}] runs backwards", where, f"Write [{second}, {first}].")
    if max(-low, high) > 1e30 or 0 < high - low < 1e-100:
        cause = "a range must lie between -1e30 and 1e30, and be at least 1e-100 wide"
        raise InputError(cause, where, "Give the values that are plausible, or change the units.")
    return low, high


def _long_parameter(fields: Entries, where: Location) -> Parameter:
    value, ends = fields.get("value"), fields.get("range")
    if (value is None) == (ends is None):
        raise InputError("a parameter needs either 'range' or 'value'", where, "A range is fitted; a value is fixed.")
    low, high = ends or (fields["value"],) * 2
    return Parameter(low, high, fields.get("unit") or "", fields.get("description") or "", where)


def _initial_range(ends: tuple[float, float], shared: bool | None = False) -> float | InitialRange:
    return ends[0] if ends[0] == ends[1] else InitialRange(*ends, bool(shared))


def _initial_text(node: Any) -> float | str:
    return read_number(node) if not node.value or _NUMBER_LIKE.fullmatch(node.value.strip()) else node.value


def _column(text: str, where: Location) -> str:
    if not text.strip():
        raise InputError("a column's name is empty", where, "Name a column of the data.")
    return text


def _start(node: Any) -> float | str:
    if _dashed(node.value) == "first-row":
        return "first-row"
    if not _NUMBER_LIKE.fullmatch(node.value):
        raise mismatch("a time or 'first-row'", node)
    return read_number(node)


def _count(value: float, where: Location) -> int:
    if not (value.is_integer() and 0 <= value <= 1_000_000):
        raise InputError("max_processes must be a whole number from 0 to 1,000,000", where, "For no limit, remove it.")
    return int(value)


def _dashed(text: str) -> str:
    return "-".join(text.lower().replace("_", " ").split())


def _rules(node: Any) -> Rules:
    """A block's text starts on the line after its `|`."""
    return Rules(node.value, node.where._replace(line=node.where.line + (node.style in ("|", ">"))))


def _rejoined(item: Shape) -> Shape:
    """One text or a list of texts, with the pieces that YAML split at commas inside round brackets put together."""
    shape = one_or_more(item)

    def convert(node: Node) -> Any:
        if not isinstance(node.value, list):
            return shape.convert(node)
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

    return shape._replace(convert=convert)


_UNIT = LABEL.about("A label. Nothing is converted.")
_RANGE = sequence(NUMBER, "a range [low, high]", minItems=2, maxItems=2).then(_range).about("Fitted in [low, high].")

_PARAMETER = either(
    NUMBER.then(lambda value, where: Parameter(value, value, where=where)),
    _RANGE.then(lambda ends, where: Parameter(ends[0], ends[1], where=where)),
    record("a parameter", {"range": _RANGE, "value": NUMBER.about("Fixed."), "unit": _UNIT}).then(_long_parameter),
)
_PARAMETERS = named(_PARAMETER, "a mapping of parameters such as {rate: [0, 1]}")

_INITIAL = either(
    Shape("a number, 'data', a column", (str,), _initial_text, {"type": ["number", "string"], "examples": ["data"]}),
    _RANGE.then(lambda ends, _: _initial_range(ends)),
    record(
        "an initial value",
        {"range": _RANGE, "shared": BOOLEAN.about("Fit one value for all experiments.")},
        required=("range",),
    ).then(lambda fields, _: _initial_range(fields["range"], fields.get("shared"))),
)

_VARIABLE = record(
    "a variable",
    {
        "initial": _INITIAL.about("The value at the start time: a number, a range to fit, 'data', or a column."),
        "observed": LABEL.then(_column).about("The column that measures this variable."),
        "input": LABEL.then(_column).about("The column that drives this variable."),
        "interpolate": choice("interpolation", "linear", "hold").about("How an input runs between rows."),
        "combine": choice("way to combine", "sum", "product", "min", "max").about("How algebraic terms are merged."),
        "default": NUMBER.about("An algebraic variable's value when no chosen instance sets it."),
        "unit": _UNIT,
    },
)
_VARIABLES = named(_VARIABLE, "a mapping of variables", nullable=True)

_ENTITY_TYPE = record(
    "an entity type",
    {
        "variables": either(NAMES, _VARIABLES).about("What changes over time: names, or names with settings."),
        "parameters": _PARAMETERS.about("One value for each entity, shared by every process that reads it."),
    },
)

_PROCESS = record(
    "a process",
    {
        "relates": named(NAMES, "a mapping of roles such as {P: prey}").about(
            "The roles in order, each with its entity types, as in {G: predator, P: prey}.", minProperties=1
        ),
        "parameters": _PARAMETERS.about("Own to each instance. A range is fitted and a number is fixed."),
        "equations": _rejoined(TEXT.then(parse_equation)).about("'d[Role.x] = ...', 'Role.x = ...' or 'local = ...'."),
        "when": TEXT.then(parse_condition).about("While this is false, the instance's equations are left out."),
        "distinct": BOOLEAN.about("Whether the roles must take different entities. True unless stated."),
        "symmetric": NAMES.about("Roles that are interchangeable, so that one instance stands for all orders."),
    },
    required=("relates",),
)

_CONSTRAINT = record(
    "a constraint",
    {
        "type": TEXT.then(lambda text, _: _dashed(text)).about(
            f"One of {', '.join(declared_types())}, or a type from edited encodings.", examples=declared_types()
        ),
        "processes": _rejoined(located(TEXT)).about("Items such as monod(G, P), as a list or one text."),
    },
    required=("type", "processes"),
)


def entity_of_type(name: str, where: Location) -> Entries:
    """The long form of `entity: type`."""
    fields = Entries()
    fields.put("type", name, where)
    return fields


_ENTITY = either(
    NAME._replace(expected="an entity type's name").then(entity_of_type),
    record(
        "an entity",
        {
            "type": NAME.about("The name of one of the entity_types."),
            "variables": _VARIABLES.about("Settings that replace the type's."),
            "parameters": _PARAMETERS.about("Values or ranges that replace the type's."),
        },
        required=("type",),
    ),
)


def _section(entry: Shape, what: str) -> Shape:
    shape = named(entry, f"a mapping from names to {what}", nullable=True)
    return shape.about(f"The {what} by name. Each replaces an included one of that name, and null removes it.")


LIBRARY = record(
    "a library",
    {
        "include": one_or_more(located(TEXT)).about("Bundled libraries' names, or paths relative to this file."),
        "entity_types": _section(_ENTITY_TYPE, "entity types"),
        "processes": _section(_PROCESS, "processes"),
        "constraints": _section(_CONSTRAINT, "constraints"),
        "entities": _section(_ENTITY, "entities"),
        "parameters": named(_PARAMETER, "a mapping such as 'monod(a, b).half: 40'", nullable=True, key=TEXT).about(
            "What is known about one instance or entity, as in 'monod(nasutum, aurelia).half: 40'."
        ),
        "rules": one_or_more(TEXT._replace(convert=_rules)).about("Plain ASP over uses(Process, Entity, ...)."),
        "max_processes": NUMBER._replace(schema={"type": "integer", "minimum": 0})
        .then(_count)
        .about("The most process instances in one structure."),
        "start": Shape(
            "a time or 'first-row'", (str,), _start, {"anyOf": [NUMBER.schema, {"const": "first-row"}]}
        ).about("The time at which initial values hold."),
    },
)


def library_schema() -> dict[str, Any]:
    """A JSON Schema for library files. It checks keys and the form of values, but not names or equations."""
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "scipm-asp library"}
    return header | deepcopy(LIBRARY.schema)
