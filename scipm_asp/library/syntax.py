"""Building blocks for a file format. Each both reads a YAML node and describes itself as JSON Schema."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions import parse
from scipm_asp.expressions.parse import excerpt
from scipm_asp.library.nodes import Node

_NUMBER = rf"[-+]?{parse.NUMBER}"
NUMBER_LIKE = re.compile(r"[-+−]?([\d.,][-+\d.,e\s]*|\.?(inf|infinity|nan))", re.IGNORECASE)
_COMMAS = "Inside { }, YAML ends a value at a comma and needs a space after a colon. Quote a text that has commas."


class LocatedMapping(dict[str, Any]):
    """A mapping as read, with the place of each key."""

    def __init__(self) -> None:
        super().__init__()
        self.at: dict[str, Location] = {}

    def put(self, key: str, value: Any, where: Location) -> None:
        self[key], self.at[key] = value, where


def one_field(key: str, value: Any, where: Location) -> LocatedMapping:
    fields = LocatedMapping()
    fields.put(key, value, where)
    return fields


class Syntax(NamedTuple):
    """`kinds` are the types of node value that `convert` takes, and `expected` says the same to the user."""

    expected: str
    kinds: tuple[type, ...]
    convert: Callable[[Any], Any]
    schema: dict[str, Any]

    def read(self, node: Node) -> Any:
        if not isinstance(node.value, self.kinds):
            raise mismatch(self.expected, node)
        return self.convert(node)

    def then(self, step: Callable[[Any, Location], Any]) -> "Syntax":
        """This syntax, with `step` checking or converting what it reads."""
        return self._replace(convert=lambda node: step(self.convert(node), node.where))

    def as_field(self, key: str) -> "Syntax":
        """This value as the short form of a record that has only `key`."""
        return self.then(lambda value, where: one_field(key, value, where))

    def about(self, description: str, **keywords: Any) -> "Syntax":
        return self._replace(schema={**self.schema, "description": description, **keywords})


def mismatch(expected: str, node: Node, mend: str = "") -> InputError:
    if isinstance(node.value, str):
        found = f"'{excerpt(node.value)}'" if node.value else "nothing"
        if re.match(r"\w+:\S|-[^\s\d.]", node.value):
            mend = mend or "YAML needs a space after a key's colon and after a list's dash."
    elif isinstance(node.value, list):
        found = "a list"
    else:
        found = "a mapping"
        mend = mend or "YAML reads 'a: b' as a mapping, so put a text that holds ': ' in quotes."
    return InputError(f"expected {expected}, but found {found}", node.where, mend)


def check_name(text: str, where: Location | None) -> str:
    name = unicodedata.normalize("NFC", text)
    if name == "_" or not (name.isidentifier() and re.fullmatch(parse.NAME, name)):
        mend = "Use letters, digits and '_', and start with a letter."
        raise InputError(f"'{excerpt(text)}' is not a valid name", where, mend)
    return name


def read_number(node: Node) -> float:
    text = str(node.value).strip().replace("−", "-")
    if re.fullmatch(_NUMBER, text) and math.isfinite(float(text)):
        return float(text) + 0.0
    if "," in text:
        raise mismatch("a number", node, "Write decimals with a point, no thousands separators, and [low, high].")
    raise mismatch("a finite number", node, "Write it like 0.5 or 1e-3, with no unit. A range is [low, high].")


def dashed(text: str) -> str:
    """A keyword in lower case, with dashes between its words."""
    return "-".join(text.lower().replace("_", " ").split())


def _column(text: str, where: Location) -> str:
    if not text.strip():
        raise InputError("a column's name is empty", where, "Name a column of the data.")
    return text


def choice(what: str, *words: str) -> Syntax:
    def convert(node: Node) -> str:
        if (word := dashed(str(node.value))) not in words:
            raise unknown(what, str(node.value), words, node.where)
        return word

    return Syntax(f"one of {', '.join(words)}", (str,), convert, {"enum": list(words)})


def _read_boolean(node: Node) -> bool:
    word = str(node.value).lower()
    if word not in ("true", "yes", "on", "false", "no", "off"):
        raise mismatch("true or false", node)
    return word in ("true", "yes", "on")


TEXT = Syntax("a text", (str,), lambda node: node.value, {"type": "string"})
LABEL = TEXT._replace(schema={"type": ["string", "number", "boolean"]})  # other readers take `1` or `NO` for no text
COLUMN = LABEL.then(_column)
NAME = Syntax("a name", (str,), TEXT.convert, {"type": "string", "pattern": r"^[^\s\d.,()-][^\s.,()-]*$"}).then(
    check_name
)
BOOLEAN = Syntax("true or false", (str,), _read_boolean, {"type": "boolean"})
# Readers of YAML 1.1 take 1e-3 for a text.
NUMBER = Syntax("a number", (str,), read_number, {"type": ["number", "string"], "pattern": f"^{_NUMBER}$"})


def either(*forms: Syntax) -> Syntax:
    """The first of the `forms` that takes the kind of node found: a text, a list or a mapping."""
    return Syntax(
        " or ".join(syntax.expected for syntax in forms),
        tuple(kind for syntax in forms for kind in syntax.kinds),
        lambda node: next(syntax for syntax in forms if isinstance(node.value, syntax.kinds)).convert(node),
        {"anyOf": [syntax.schema for syntax in forms]},
    )


def sequence(item: Syntax, expected: str, **keywords: Any) -> Syntax:
    schema = {"type": "array", "items": item.schema, **keywords}
    return Syntax(expected, (list,), lambda node: [item.read(child) for child in node.value], schema)


def one_or_more(item: Syntax) -> Syntax:
    """A list, whose brackets may be left out if it has one item."""
    return either(item.then(lambda value, _: [value]), sequence(item, "a list of them"))


def _distinct(found: list[tuple[str, Location]], _: Location) -> LocatedMapping:
    entries = LocatedMapping()
    for name, where in found:
        if name in entries:
            raise InputError(f"'{name}' is listed twice", where, "Remove one.")
        entries.put(name, None, where)
    return entries


def located(syntax: Syntax) -> Syntax:
    return syntax.then(lambda value, where: (value, where))


NAMES = one_or_more(located(NAME)).then(_distinct)


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    about = {key: value for key, value in schema.items() if key in ("description", "examples")}
    rest = {key: value for key, value in schema.items() if key not in about}
    return {**about, "anyOf": [*rest.get("anyOf", [rest]), {"type": "null"}]}


def _entries(
    node: Any, syntax_of: Callable[[str, Location], Syntax], nullable: Callable[[str], bool]
) -> LocatedMapping:
    entries = LocatedMapping()
    for key, child in node.value.items():
        where = node.keys[key]
        try:
            syntax = syntax_of(key, where)
        except InputError as error:
            stray = node.style == "flow" and child.null
            raise InputError(error.cause, where, _COMMAS if stray else error.mend) from None
        entries.put(key, None if child.null and nullable(key) else syntax.read(child), where)
    return entries


def named(value: Syntax, expected: str, *, nullable: bool = False, key: Syntax = NAME) -> Syntax:
    """A mapping from names of the user's choice."""

    def syntax_of(name: str, where: Location) -> Syntax:
        key.read(Node(name, where))
        return value

    values = _or_null(value.schema) if nullable else value.schema
    schema = {"type": "object", "propertyNames": key.schema, "additionalProperties": values}
    return Syntax(expected, (dict,), lambda node: _entries(node, syntax_of, lambda _: nullable), schema)


def record(what: str, fields: Mapping[str, Syntax], required: tuple[str, ...] = ()) -> Syntax:
    """A mapping with fixed keys, of which the optional ones may be null. All take a `description`."""
    forms = {**fields, "description": LABEL.about("Free text for readers.")}

    def syntax_of(key: str, where: Location) -> Syntax:
        if key not in forms:
            error = unknown("key", excerpt(key), forms)
            raise InputError(f"{error.cause} in {what}", where, error.mend)
        return forms[key]

    def convert(node: Node) -> LocatedMapping:
        entries = _entries(node, syntax_of, lambda key: key not in required)
        for key in required:
            if entries.get(key) in (None, ""):
                raise InputError(
                    f"{what} needs '{key}'", entries.at.get(key, node.where), forms[key].schema["description"]
                )
        return entries

    properties = {key: syntax.schema if key in required else _or_null(syntax.schema) for key, syntax in forms.items()}
    schema = {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
    return Syntax(f"{what} (a mapping with {', '.join(fields)})", (dict,), convert, schema)
