"""From files to a checked library."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.parse import excerpt
from scipm_asp.files import read_text
from scipm_asp.library.definitions import build_entity, build_process, build_type
from scipm_asp.library.derived import build_derived
from scipm_asp.library.files import MAX_BYTES, Definition, LibraryFile, LibraryReader, find_library, last, merge
from scipm_asp.library.format import declared_types
from scipm_asp.library.instances import in_label_order
from scipm_asp.library.items import check_filler, check_qualifiers, resolve_item, split_items
from scipm_asp.library.kinds import with_kinds
from scipm_asp.library.parameters import build_parameter, check_units
from scipm_asp.library.syntax import LocatedMapping, check_name, one_field
from scipm_asp.library.types import Constraint, Library, Parameter, Rules
from scipm_asp.library.variables import as_column
from scipm_asp.structure import Instance

MAX_MEMBERS = 200_000


def load_library(
    source: str | Path,
    *,
    entities: Mapping[str, str] | None = None,
    rules: Iterable[str | Path] = (),
    encodings: str | Path | None = None,
) -> Library:
    """Read a YAML file, or a bundled library by name.

    `entities` adds entities by name and type, `rules` adds files of ASP, and `encodings` is a folder that replaces the
    bundled encodings.
    """
    file = LibraryReader().read(find_library(str(source), Path()))
    return _with_options(file, str(source), entities, rules, encodings)


def parse_library(
    text: str,
    name: str = "<library>",
    *,
    entities: Mapping[str, str] | None = None,
    rules: Iterable[str | Path] = (),
    encodings: str | Path | None = None,
) -> Library:
    """Read a library from `text`. Messages call it `name`, and included paths start at the working folder.

    `entities`, `rules` and `encodings` are as in `load_library`.
    """
    return _with_options(LibraryReader().parse(text, name, Path()), name, entities, rules, encodings)


def _with_options(
    file: LibraryFile,
    source: str,
    entities: Mapping[str, str] | None,
    rules: Iterable[str | Path],
    encodings: str | Path | None,
) -> Library:
    if encodings is not None and not Path(encodings).is_dir():
        raise InputError(f"{encodings} is not a folder", mend="'scipm-asp init encodings DIR' makes one to edit.")
    library = _build(file, source, entities or {})
    extra = tuple(_rules_file(path) for path in ([rules] if isinstance(rules, str | Path) else rules))
    return replace(library, rules=library.rules + extra, encodings=None if encodings is None else Path(encodings))


def parse_format_1(text: str, name: str) -> Library:
    """Read the library `text` of a run folder of format 1, in which every text under `initial` names a column."""
    file = LibraryReader().parse(text, name, Path())
    for definition in (*file.section("entity_types").values(), *file.section("entities").values()):
        for fields in ((definition or {}).get("variables") or {}).values():
            if fields and "initial" in fields:
                fields["initial"] = as_column(fields["initial"], fields.at["initial"])
    return _build(file, name, {})


def _entity_file(entities: Mapping[str, str]) -> LibraryFile:
    section, fields = LocatedMapping(), LocatedMapping()
    for name, type_name in entities.items():
        where = Location(f"--entity {name}={type_name}")
        section.put(check_name(name, where), one_field("type", check_name(type_name, where), where), where)
    fields["entities"] = section
    return LibraryFile(fields)


def _rules_file(path: str | Path) -> Rules:
    return Rules(read_text(path, MAX_BYTES), Location(str(path), 1))


def _build(file: LibraryFile, source: str, added: Mapping[str, str]) -> Library:
    parts = [*file.parts, _entity_file(added)]
    process_entries, removed_processes = merge(parts, "processes")
    entity_entries, removed_entities = merge(parts, "entities")
    types = {name: build_type(entry, entity_entries) for name, entry in merge(parts, "entity_types")[0].items()}
    processes = {name: build_process(name, entry, types) for name, entry in process_entries.items()}
    entities, members = {}, 0
    for name, entry in entity_entries.items():
        entities[name] = entity = build_entity(name, entry, types, entity_entries)
        if (members := members + len(entity.variables) + len(entity.parameters)) > MAX_MEMBERS:
            cause = f"the entities are past the limit of {MAX_MEMBERS:,} variables and parameters in all"
            raise InputError(cause, entry.where, "Model fewer entities at a time.")
    library = Library(
        source,
        tuple(types),
        with_kinds(entities, processes),
        processes,
        rules=tuple(rules for part in parts for rules in part.fields.get("rules") or ()),
        max_processes=last(parts, "max_processes"),
        max_processes_at=next((p.fields.at["max_processes"] for p in parts[::-1] if "max_processes" in p.fields), None),
        start=last(parts, "start"),
        description=file.fields.get("description") or "",
        types=types,
    )
    references = _References(library, parts, removed_processes, removed_entities)
    library = references.with_parameters()
    derived = build_derived(merge(parts, "derived")[0], library, references.full_name)
    return replace(library, constraints=references.constraints(), derived=derived)


class _References:
    """Resolves the entries that name processes and entities: constraints, and parameters by their full names."""

    def __init__(
        self,
        library: Library,
        parts: list[LibraryFile],
        processes: Mapping[str, Definition],
        entities: Mapping[str, Definition],
    ) -> None:
        self.library, self.parts = library, parts
        self.removed_processes, self.removed_entities = processes, entities
        self.declared = cache(self._declared)

    def _declared(self, file: LibraryFile) -> set[str]:
        return {name for part in file.parts for name in part.section("entities") if name in self.library.entities}

    def _gone(self, file: LibraryFile, process: str, entities: Iterable[str]) -> bool:
        """Whether a later file removed one of these, which takes with it what this file said of it."""
        removals = [self.removed_processes.get(process), *map(self.removed_entities.get, entities)]
        return any(entry and self.parts.index(entry.file) > self.parts.index(file) for entry in removals)

    def constraints(self) -> dict[str, Constraint]:
        found = {name: self._constraint(entry) for name, entry in merge(self.parts, "constraints")[0].items()}
        return {name: constraint for name, constraint in found.items() if constraint.items}

    def _constraint(self, entry: Definition) -> Constraint:
        fields = entry.fields
        written = [(*item, where) for text, where in fields["processes"] for item in split_items(text, where)]
        if not written:
            raise InputError("the constraint names no process", fields.at["processes"], "List some, or remove it.")
        items = [
            (resolve_item(name, words, self.library, self.declared(entry.file), where), where)
            for name, words, where in written
            if not self._gone(entry.file, name, [word.strip("\"'") for word in words if not word[0].isupper()])
        ]
        one_group = fields["type"] in declared_types() and fields["type"] not in declared_types("item_by_item")
        for group in [items] if one_group else [[item] for item in items]:
            check_qualifiers(group, self.library)
        description = fields.get("description") or ""
        return Constraint(fields["type"], tuple(item for item, _ in items), description, entry.where)

    def with_parameters(self) -> Library:
        """The library with the top-level `parameters` applied."""
        known: dict[tuple[Instance | str, str], Parameter | None] = {}
        for part in self.parts:
            known |= self._parameters(part)
        entities, instances = dict(self.library.entities), {}
        for (owner, name), value in known.items():
            if value and isinstance(owner, Instance):
                instances[owner, name] = value
            elif value and isinstance(owner, str):
                entities[owner] = replace(entities[owner], parameters={**entities[owner].parameters, name: value})
        for owner in {owner: None for owner, _ in known}:
            declared = self._owner(owner, Location(""))[1]
            check_units({name: known.get((owner, name)) or parameter for name, parameter in declared.items()}, {})
        return replace(self.library, entities=entities, parameters=dict(sorted(instances.items())))

    def _parameters(self, file: LibraryFile) -> dict[tuple[Instance | str, str], Parameter | None]:
        section = file.section("parameters")
        found: dict[tuple[Instance | str, str], Parameter | None] = {}
        for key, value in section.items():
            where = section.at[key]
            if named := self._parameter(key, file, where):
                owner, name, declared = named
                if (owner, name) in found:
                    raise InputError(f"{owner}.{name} is written twice", where, "Remove one.")
                found[owner, name] = None if value is None else build_parameter(value, where, declared)
        return found

    def full_name(self, text: str, definition: Definition) -> str | None:
        """The parameter that `text` names in `definition`, as results spell it, or None if it was removed."""
        named = self._parameter(text, definition.file, definition.where)
        return named and f"{named[0]}.{named[1]}"

    def _parameter(self, text: str, file: LibraryFile, where: Location) -> tuple[Instance | str, str, Parameter] | None:
        """The owner, name and declaration of a parameter, or None if a later file removed its owner."""
        label, dot, name = (part.strip() for part in unicodedata.normalize("NFC", text).rpartition("."))
        if not dot:
            mend = "Write process(entity, ...).name or entity.name."
            raise InputError(f"'{excerpt(text)}' does not say whose parameter it is", where, mend)
        owner: Instance | str = Instance.parse(label, where) if "(" in label else label
        if self._gone(file, *(owner if isinstance(owner, Instance) else ("", [label]))):
            return None
        owner, declared = self._owner(owner, where)
        if name not in declared:
            raise unknown("parameter", name, declared, where)
        return owner, name, declared[name]

    def _owner(self, owner: Instance | str, where: Location) -> tuple[Instance | str, dict[str, Parameter]]:
        """The entity, or the instance as its label has it, and the parameters that it has."""
        library = self.library
        if isinstance(owner, str) and owner in library.entities:
            return owner, library.entities[owner].parameters
        if isinstance(owner, str) and owner not in library.processes:
            raise unknown("entity", owner, library.entities, where)
        name, entities = owner if isinstance(owner, Instance) else (owner, ())
        if name not in library.processes:
            raise unknown("process", name, library.processes, where)
        process = library.processes[name]
        if len(entities) != len(process.roles) or (process.distinct and len(set(entities)) < len(entities)):
            each = "a different entity" if process.distinct else "an entity"
            mend = f"Name {each} for each role of {name}({', '.join(process.roles)})."
            raise InputError(f"'{owner}' is not an instance", where, mend)
        for role, entity in zip(process.roles, entities, strict=True):
            check_filler(entity, name, role, library, where)
        return Instance(name, in_label_order(process, entities)), process.parameters
