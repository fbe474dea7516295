"""Binding a process's roles to entities."""

from collections.abc import Iterator, Mapping, Sequence

from scipm_asp.library.types import Entity, Process
from scipm_asp.structure import Instance


def in_label_order(process: Process, entities: Sequence[str]) -> tuple[str, ...]:
    """The `entities`, one for each role of `process`, with those in symmetric roles sorted as a label has them."""
    filled = dict(zip(process.roles, entities, strict=True))
    filled |= zip(process.symmetric, sorted(filled[role] for role in process.symmetric), strict=True)
    return tuple(filled.values())


def full_name(name: str, instance: Instance, process: Process) -> str:
    """What `name`, as written in `process`, is called in `instance`. The time and columns keep their names."""
    role, dot, member = name.partition(".")
    if dot:
        return f"{instance.entities[list(process.roles).index(role)]}.{member}"
    return name if name == "t" or name in process.columns else f"{instance}.{name}"


def instances_of(name: str, process: Process, entities: Mapping[str, Entity]) -> Iterator[Instance]:
    """The instances of the `process` called `name` among `entities`, whatever the constraints say."""
    options = [[own for own, entity in entities.items() if entity.type in types] for types in process.roles.values()]

    def extend(chosen: tuple[str, ...]) -> Iterator[Instance]:
        if len(chosen) == len(options):
            yield from [Instance(name, chosen)] if chosen == in_label_order(process, chosen) else []
            return
        for entity in options[len(chosen)]:
            if not (process.distinct and entity in chosen):
                yield from extend((*chosen, entity))

    return extend(())
