"""What was read from a library and its data, and what looks like a slip."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from scipm_asp.errors import Location
from scipm_asp.exchange import Source, load_source
from scipm_asp.exchange.lint import lint
from scipm_asp.expressions.tree import names
from scipm_asp.library.formulas import formulas_of
from scipm_asp.library.types import Library, Process
from scipm_asp.space import Requirement, Space, brief, some

if TYPE_CHECKING:
    from scipm_asp.data import TableOptions

_LISTED = 20


class Slip(NamedTuple):
    """Something that is allowed, but may not be what the user meant."""

    text: str
    where: Location | None = None

    def __str__(self) -> str:
        return f"{self.where}: {self.text}" if self.where else self.text


@dataclass(frozen=True)
class Check:
    """`summary` has some lines under each heading. `structures` is None if it would take long to count them."""

    structures: int | None
    summary: dict[str, list[str]]
    slips: list[Slip]

    def __str__(self) -> str:
        width = max(map(len, self.summary)) + 2
        lines = [
            f"{'' if number else heading:{width}}{line}"
            for heading, own in self.summary.items()
            for number, line in enumerate(own)
        ]
        return "\n".join([*lines, "", *([f"warning: {slip}" for slip in self.slips] or ["No likely slips."])])


def check(library: Library | Source | str | Path, data: Any = None, **options: "Unpack[TableOptions]") -> Check:
    """Summarise a library, and any data as `solve` takes them, and look for likely slips.

    `options` say how the tables are laid out, as in `solve`. Errors raise `InputError`.
    """
    from scipm_asp.data import load_data
    from scipm_asp.data.columns import in_users_file
    from scipm_asp.data.overview import overview, unused_column_advice
    from scipm_asp.ranges import DataScales

    source = load_source(library)
    library, data, options["by"], _ = source.with_data(data, options.get("by"))
    space = Space(library)
    dataset = None if data is None else load_data(library, data, **options)
    summary, slips = _library_summary(space) | overview(library, dataset), list(_unused(space))
    if dataset is not None:
        DataScales(library, dataset).check()
        slips += map(Slip, unused_column_advice(dataset))
    if source.problem:
        slips += (Slip(f"PEtab's linter: {finding}") for finding in lint(source.problem))
    total = space.count_if_quick()
    summary["Structures"] = ["too many to count quickly under these rules" if total is None else brief(total)]
    if not library.entities:
        slips = [Slip("there are no entities, and so no instances. Add some, or try --entity NAME=TYPE.")]
    else:
        slips = [*_constraint_slips(space, total), *_unconstrained(space, total), *slips]
    # A bundled library serves many kinds of entity, so parts of it are always idle, and are not the user's to mend.
    slips = [slip for slip in slips if slip.where is None or in_users_file(slip.where)]
    return Check(total, {heading: lines for heading, lines in summary.items() if lines}, slips)


def _library_summary(space: Space) -> dict[str, list[str]]:
    library = space.library
    members = {kind: [name for name, e in library.entities.items() if e.type == kind] for kind in library.entity_types}
    instances = Counter(instance.process for instance in space.instances)
    summary = {
        "Entities": [f"{kind}: {some(own, ', ', _LISTED)}" for kind, own in members.items() if own],
        "Instances": [f"{len(space.instances):,}", *(f"{name}: {instances[name]:,}" for name in library.processes)],
        "Constraints": [
            d.name if d.kind in ("rule", "max_processes") else f"{d.name}: {d.kind}" for d in space.requirements
        ],
    }
    for heading, kind in ("States", "state"), ("Algebraic", "algebraic"), ("Inputs", "input"):
        own = [name for name, variable in library.variables.items() if variable.kind == kind]
        summary[heading] = [some(own, ", ", _LISTED)] if own else []
    return summary


def _effect(space: Space, requirement: Requirement, total: int | None) -> str:
    if total is None:
        return ""
    if (without := space.count_dropping([requirement])) == total:
        return " The constraint leaves the count unchanged."
    return f" The constraint cuts the count from {brief(without)} to {brief(total)}."


def _constraint_slips(space: Space, total: int | None) -> Iterator[Slip]:
    constraints = space.library.constraints
    if space.empty:
        yield Slip(space.why_empty())
    matched = space.matched(item for constraint in constraints.values() for item in constraint.items)
    implied = [] if space.empty else space.implied()
    for requirement in space.requirements:
        items = constraints[requirement.name].items if requirement.name in constraints else ()
        if idle := [item for item in items if not matched[item]]:
            what = "covers no instance" if len(idle) == len(items) else f"has no instance for {some(idle, ', ')}"
            yield Slip(f"{requirement} {what}.{_effect(space, requirement, total)}", requirement.where)
        elif requirement in implied:
            yield Slip(
                f"{requirement} rules out nothing that the rest allow, so the count is the same without it.",
                requirement.where,
            )


def _unconstrained(space: Space, total: int | None) -> Iterator[Slip]:
    library, free = space.library, space.unconstrained()
    mentioned = {item.process for constraint in library.constraints.values() for item in constraint.items}
    instances = Counter(instance.process for instance in space.instances)
    for name, process in library.processes.items() if library.constraints else ():
        own = [instance for instance in free if instance.process == name]
        if name not in mentioned and own and len(own) == instances[name]:
            text = f"no constraint mentions '{name}', so " + (
                "it is" if len(own) == 1 else f"each of its {len(own):,} instances is"
            )
            effect = f" That takes the count from {brief(space.count_lacking(own))} to {brief(total)}." if total else ""
            yield Slip(f"{text} optional.{effect}", process.where)


def _read_by(process: Process) -> set[str]:
    equations = (*process.equations, *(equation for event in process.events for equation in event.assignments))
    conditions = (*filter(None, [process.when]), *(event.when for event in process.events))
    return set(names(*(equation.expression for equation in equations), *conditions))


def _unused(space: Space) -> Iterator[Slip]:
    library = space.library
    read = {name: _read_by(process) for name, process in library.processes.items()}
    filled: dict[str, set[tuple[str, str]]] = {name: set() for name in library.entities}
    for instance in space.instances:
        for role, filler in zip(library.processes[instance.process].roles, instance.entities, strict=True):
            filled[filler].add((instance.process, role))
    instantiated = {instance.process for instance in space.instances}
    for name, process in library.processes.items():
        if name not in instantiated:
            roles = ", ".join(f"{role}: {' or '.join(types)}" for role, types in process.roles.items())
            yield Slip(f"'{name}' has no instance: the entities cannot fill its roles ({roles}).", process.where)
        for key in sorted(process.parameters.keys() - read[name]):
            yield Slip(f"no equation of '{name}' reads its parameter '{key}'.", process.parameters[key].where)
    formulas = set(names(*(formula for v in library.variables.values() for _, formula in formulas_of(v))))
    unread: dict[tuple[str, Location | None], list[str]] = {}
    for name, entity in library.entities.items():
        if not filled[name]:
            yield Slip(f"no process takes the entity '{name}', of type {entity.type}.", entity.where)
        for key, parameter in entity.parameters.items():
            in_equations = any(f"{role}.{key}" in read[process] for process, role in filled[name])
            if not in_equations and f"{name}.{key}" not in formulas:
                unread.setdefault((key, parameter.where), []).append(name)
    for (key, where), owners in unread.items():
        yield Slip(f"no equation reads the parameter '{key}' of {some(owners, ', ')}.", where)
