"""Reading the items of a constraint, such as `monod(G, _), sinking("NO3")`."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.parse import NAME, excerpt
from scipm_asp.library.types import Argument, Item, Library

_ITEM = re.compile(rf"({NAME})(?:\s*\(([^()]*)\))?(?:\s*[,;][\s,;]*|[^\S\n]*\n\s*|\s*\Z)")
_ARGUMENT = re.compile(rf"""\??{NAME}|"{NAME}"|'{NAME}'""")
_CURLY_QUOTES = str.maketrans("“”‘’", "\"\"''")


def parse_items(text: str, library: Library) -> tuple[Item, ...]:
    """Read items joined by commas or semicolons, as `--with` takes them.

    There is no file to say which names it knew, so a label such as `uptake(phyto, NO3)` means the entity.
    """
    where, items = Location(f"'{excerpt(text)}'"), []
    for process, words in split_items(text, where):
        quoted = [
            f'"{word}"' if word in library.entities and len(words) == _arity(process, library) else word
            for word in words
        ]
        items.append(resolve_item(process, quoted, library, (), where))
    if not items:
        raise InputError("no process is named", where, "Write process or process(entity, ...).")
    return tuple(items)


def _arity(process: str, library: Library) -> int:
    return len(library.processes[process].roles) if process in library.processes else 0


def split_items(text: str, where: Location) -> Iterator[tuple[str, list[str]]]:
    """Each item's process, and its arguments as written."""
    text = unicodedata.normalize("NFC", text).translate(_CURLY_QUOTES).strip()
    position = 0
    while position < len(text):
        match = _ITEM.match(text, position)
        words = [word.strip() for word in match[2].split(",")] if match and (match[2] or "").strip() else []
        if not match or not all(_ARGUMENT.fullmatch(word) for word in words):
            mend = "Write process or process(argument, ...), with commas between items."
            raise InputError(f"cannot read '{excerpt(text[position:])}' as an item", where, mend)
        yield match[1], words
        position = match.end()


def resolve_item(name: str, words: list[str], library: Library, declared: Collection[str], where: Location) -> Item:
    """`declared` are the entities that the item's file knows of, which a qualifier must not be named as."""
    if name not in library.processes:
        raise unknown("process", name, library.processes, where)
    roles = library.processes[name].roles
    signature = f"{name}({', '.join(roles)})"
    if len(words) > len(roles):
        raise InputError(f"{name} has {len(roles)} role(s), not {len(words)}", where, f"Its roles are {signature}.")
    for word in words:
        if word[0].isupper() and word in declared:
            mend = f'For the entity write "{word}", in quotes. For a qualifier write ?{word}, or rename it.'
            raise InputError(f"{word} in {name}({', '.join(words)}) is both an entity and a qualifier", where, mend)
    if len(words) < len(roles):
        given = [word.removeprefix("?") for word in words]
        for word in given:
            if word not in roles:
                mend = (
                    f"With fewer arguments than roles, each names a role of {signature}. Or give all, with _ for any."
                )
                raise InputError(f"unknown role '{word}' in {name}({', '.join(words)})", where, mend)
        return Item(name, tuple(Argument("qualifier", role) if role in given else Argument("any") for role in roles))
    arguments = tuple(map(_argument, words))
    for role, argument in zip(roles, arguments, strict=True):
        if argument.kind == "entity":
            check_filler(argument.name, name, role, library, where)
    return Item(name, arguments)


def _argument(word: str) -> Argument:
    if word == "_":
        return Argument("any")
    if word[0] == "?" or word[0].isupper():
        return Argument("qualifier", word.removeprefix("?"))
    return Argument("entity", word.strip("\"'"))


def check_filler(entity: str, process: str, role: str, library: Library, where: Location) -> None:
    if entity not in library.entities:
        raise unknown("entity", entity, library.entities, where)
    roles, found = library.processes[process].roles, library.entities[entity].type
    if found not in roles[role]:
        cause = f"'{entity}' is of type {found}, but the role {role} of {process} takes {' or '.join(roles[role])}"
        raise InputError(cause, where, f"The order of the roles is {process}({', '.join(roles)}).")


def check_qualifiers(group: Iterable[tuple[Item, Location]], library: Library) -> None:
    """The roles that a qualifier marks must have a type in common; otherwise arguments are likely swapped."""
    common: dict[str, tuple[set[str], Item]] = {}
    for item, where in group:
        for argument, allowed in zip(item.arguments, library.processes[item.process].roles.values(), strict=True):
            if argument.kind != "qualifier":
                continue
            types, earlier = common.get(argument.name, (set(allowed), item))
            if types.isdisjoint(allowed):
                raise InputError(
                    f"the qualifier {argument.name} marks roles with no type in common: "
                    f"{' or '.join(sorted(types))} in {earlier}, but {' or '.join(allowed)} in {item}",
                    where,
                    "Arguments go by position. Check their order, or use another qualifier.",
                )
            common[argument.name] = types & set(allowed), earlier if types <= set(allowed) else item
