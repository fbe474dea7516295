"""YAML to a tree of texts that remember their lines.

PyYAML's own loaders turn `NO` into False, drop repeated keys and expand aliases without limit, so this builds the tree
from its parser's events. What a text means is left to `syntax`.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import yaml

from scipm_asp.errors import InputError, Location
from scipm_asp.expressions.parse import excerpt

MAX_NESTING = 20
MAX_VALUES = 500_000
MAX_CHARACTERS = 5_000_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

# A pattern in the line that YAML rejects, and the likely mend. The first that matches is given.
_MENDS = (
    (r"^ *\t", "Indent with spaces, not tabs."),
    (r"^\s*```", "Remove the ``` lines, which belong to the page that the text was copied from."),
    (
        r"""\w\([^()]*,\s*["']""",
        """YAML takes quoted names only in a block list (one '- binds("E", "S")' a line) or in one string.""",
    ),
    (r"[\[,]\s*d\[", "Write equations as a block list: each on a line of its own that starts with '- '."),
    (r"^\s*[^\s:]+:[^\s:]", "Put a space after the colon."),
    (r"^[^{]*: [^{]*: ", "Put a text that holds ': ' in quotes, and start each key on a line of its own."),
    (r"", "Check the indentation, and that brackets and quotes are closed, here and in the lines above."),
)


@dataclass(slots=True)
class Node:
    """A text, a list or a mapping.

    `style` is a text's quote or block sign, or "flow" for a collection in brackets. A mapping has the line of each
    key in `keys`. `values` and `characters` measure the node with its aliases expanded.
    """

    value: "str | list[Node] | dict[str, Node]"
    where: Location
    style: str = ""
    keys: dict[str, Location] = field(default_factory=dict)
    values: int = 1
    characters: int = 0

    @property
    def null(self) -> bool:
        return not self.style and self.value in ("", "~", "null", "Null", "NULL")


def read_yaml(text: str, file: str) -> Node:
    """The file's one document. An empty file gives a null node."""
    # Text copied from a web page has no-break spaces, which YAML would take for letters.
    data = text.replace("\xa0", " ").encode(errors="surrogatepass")
    composer = _Composer(file)
    try:
        for event in yaml.parse(data, Loader=_LOADER):
            composer.take(event)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data, file) from None
    except yaml.reader.ReaderError as error:
        where = Location(file, data[: error.position].count(b"\n") + 1)
        raise InputError(f"invalid YAML: {error.reason}", where, "Save the file as plain text.") from None
    return composer.document or Node("", Location(file, 1))


def _too_deep(where: Location) -> InputError:
    return InputError(f"nesting is past the limit of {MAX_NESTING} levels", where, "Check the brackets.")


def _syntax_error(error: yaml.MarkedYAMLError, data: bytes, file: str) -> InputError:
    lines = [line.decode(errors="replace") for line in data.splitlines()] or [""]
    found, began = (min(mark.line, len(lines) - 1) if mark else 0 for mark in (error.problem_mark, error.context_mark))
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may meet its own, higher limit first
        return _too_deep(Location(file, found + 1))
    cause = f"invalid YAML: {error.problem}"
    if error.context_mark and began != found:
        cause += f" {error.context} that starts at line {began + 1}"
    suspects = [lines[found], lines[began]] if error.context_mark else [lines[found]]
    mend = next(mend for pattern, mend in _MENDS if any(re.search(pattern, line[:500]) for line in suspects))
    return InputError(cause, Location(file, found + 1), mend)


class _Composer:
    def __init__(self, file: str) -> None:
        self.file = file
        self.document: Node | None = None
        self.anchors: dict[str, Node] = {}
        self.open: list[tuple[Any, list[Node]]] = []
        self.values = self.characters = 0

    def take(self, event: Any) -> None:
        where = Location(self.file, event.start_mark.line + 1)
        if getattr(event, "tag", None) and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|seq|map)", event.tag):
            raise InputError(f"the YAML tag '{excerpt(event.tag)}' has no meaning here", where, "Remove it.")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, where, event.style or "", characters=len(event.value))
            self._add(self._count(node, where), event.anchor)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                mend = f"Define &{event.anchor} in full before its first use. A value cannot contain itself."
                raise InputError(f"the alias *{event.anchor} loops or has no anchor", where, mend)
            self._add(self._count(self.anchors[event.anchor], where), None)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self.open) == MAX_NESTING:
                raise _too_deep(where)
            self.open.append((event, []))
            self._count(Node("", where), where)
        elif isinstance(event, yaml.CollectionEndEvent):
            self._close(*self.open.pop())

    def _count(self, node: Node, where: Location) -> Node:
        self.values += node.values
        self.characters += node.characters
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise InputError(f"with its aliases expanded, the file is past the limit of {limit}", where, "Shorten it.")
        return node

    def _close(self, start: Any, children: list[Node]) -> None:
        node = Node(children, Location(self.file, start.start_mark.line + 1), "flow" if start.flow_style else "")
        node.values += sum(child.values for child in children)
        node.characters = sum(child.characters for child in children)
        if isinstance(start, yaml.MappingStartEvent):
            node.value, node.keys = _mapping(_rejoined(children) if start.flow_style else children)
        self._add(node, start.anchor)

    def _add(self, node: Node, anchor: str | None) -> None:
        if anchor:
            self.anchors[anchor] = node
        if self.open:
            self.open[-1][1].append(node)
        elif self.document is None or self.document.null:
            self.document = node
        elif not node.null:
            raise InputError("a second YAML document starts here", node.where, "Remove the '---' above it.")


def _rejoined(children: list[Node]) -> list[Node]:
    """A mapping's keys and values, with the texts that YAML split at commas inside round brackets put together.

    In `{prior: normal(1, 0.2)}` it finds the value `normal(1`, and a key `0.2)` with no value.
    """
    result: list[Node] = []
    pieces: list[str] = []
    unclosed = first = 0
    for key, value in zip(children[::2], children[1::2], strict=True):
        result += key, value
        if unclosed > 0 and value.value == "" and isinstance(key.value, str):
            pieces.append(key.value)
            unclosed += key.value.count("(") - key.value.count(")")
            if unclosed <= 0:
                result[first:] = [Node(", ".join(pieces), result[first].where)]
        elif isinstance(value.value, str) and not value.style:
            pieces, first, unclosed = [value.value], len(result) - 1, value.value.count("(") - value.value.count(")")
        else:
            unclosed = 0
    return result


def _mapping(children: list[Node]) -> tuple[dict[str, Node], dict[str, Location]]:
    values: dict[str, Node] = {}
    keys: dict[str, Location] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise InputError("a key must be a name, not a list or a mapping", key.where, "Check the brackets.")
        name = unicodedata.normalize("NFC", key.value)
        if name in keys:
            mend = f"Merge it with the one at line {keys[name].line}, or rename it."
            raise InputError(f"'{excerpt(name)}' is written twice", key.where, mend)
        values[name], keys[name] = value, key.where
    if merged := values.pop("<<", None):
        where = keys.pop("<<")
        for base in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(base.value, dict):
                raise InputError("'<<' merges mappings only", where, "Write '<<: *anchor'.")
            for name, value in base.value.items():
                values.setdefault(name, value)
                keys.setdefault(name, base.keys[name])
    return values, keys
