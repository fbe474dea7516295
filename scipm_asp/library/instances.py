"""Binding a process's roles to entities."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from scipm_asp.full_names import FullName
from scipm_asp.library.types import Entity, Process
from scipm_asp.structure import Instance


def in_label_order(process: Process, entities: Sequence[str]) -> tuple[str, ...]:
    """The `entities`, one for each role of `process`, with those in symmetric roles sorted as a label has them."""
    filled = dict(zip(process.roles, entities, strict=True))
    filled |= zip(process.symmetric, sorted(filled[role] for role in process.symmetric), strict=True)
    return tuple(filled.values())


def full_name(name: str, instance: Instance, process: Process) -> str:
    """What `name`, as written in `process`, is called in `instance`. The time and columns keep their names."""
    role, member, _ = FullName.parse(name)
    if role:
        return f"{instance.entities[list(process.roles).index(role)]}.{member}"
    return name if name == "t" or name in process.columns else f"{instance}.{name}"


def instances_of(
    name: str, process: Process, entities: Mapping[str, Entity], filled: Mapping[str, str] = {}
) -> Iterator[Instance]:
    """The instances of the `process` called `name` among `entities`, whatever the constraints say.

    `filled` fixes the entities of some roles. Each instance is given once.
    """
    options = [
        [own for own in ([filled[role]] if role in filled else entities) if entities[own].type in types]
        for role, types in process.roles.items()
    ]
    seen = set()

    def extend(chosen: tuple[str, ...]) -> Iterator[Instance]:
        if len(chosen) < len(options):
            for entity in options[len(chosen)]:
                rest = [
                    [own for own in left if own != entity and own not in chosen] for left in options[len(chosen) + 1 :]
                ]
                if not process.distinct or (entity not in chosen and all_seated(dict(enumerate(rest)))):
                    yield from extend((*chosen, entity))
        elif (instance := Instance(name, in_label_order(process, chosen))) not in seen:
            seen.add(instance)
            yield instance

    return extend(()) if all(options) else iter(())


def all_seated(seats: Mapping[Any, Sequence[Hashable]]) -> bool:
    """Whether every role in `seats` can have one of its seats to itself, by augmenting paths."""
    holder: dict[Hashable, Any] = {}

    def place(role: Any, tried: set[Hashable]) -> bool:
        for seat in seats[role]:
            if seat not in tried:
                tried.add(seat)
                if seat not in holder or place(holder[seat], tried):
                    holder[seat] = role
                    return True
        return False

    return all(place(role, set()) for role in seats)
