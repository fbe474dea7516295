"""Which variables are states and which algebraic, and the errors that depend on the entities.

Entities of one type are interchangeable in a role, so nothing here lists instances.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import Literal

from scipm_asp.errors import InputError, Location
from scipm_asp.expressions.tree import Expr, names, walk
from scipm_asp.full_names import FullName
from scipm_asp.library.equations import expressions_of, is_local, loop_error
from scipm_asp.library.formulas import check_formulas
from scipm_asp.library.instances import all_seated
from scipm_asp.library.types import Entity, Equation, Library, Process, Variable

Uses = dict[tuple[str, str], Location | None]  # an entity type and a variable, to the first place that uses it


class _Fillers:
    """Which types can fill a process's roles, given how many entities each type has."""

    def __init__(self, process: Process, counts: Counter[str]) -> None:
        self.process, self.counts = process, counts
        self.known: dict[tuple[tuple[str, str], ...], bool] = {}
        self.algebraic_reads = list(_algebraic_reads(process))

    def types(self, role: str) -> list[str]:
        return [name for name in self.process.roles[role] if self.allow((role, name))]

    def allow(self, *fixed: tuple[str, str]) -> bool:
        """Whether some instance has these types in these roles."""
        if fixed not in self.known:
            options = {**self.process.roles, **{role: (name,) for role, name in fixed}}
            seats = {
                role: [(name, k) for name in allowed for k in range(min(self.counts[name], len(options)))]
                for role, allowed in options.items()
            }
            self.known[fixed] = all_seated(seats) if self.process.distinct else all(seats.values())
        return self.known[fixed]


def processes_with_instances(library: Library) -> dict[str, Process]:
    """The processes whose roles the library's entities can fill."""
    counts = Counter(entity.type for entity in library.entities.values())
    return {name: process for name, process in library.processes.items() if _Fillers(process, counts).allow()}


def with_kinds(entities: dict[str, Entity], processes: Mapping[str, Process]) -> dict[str, Entity]:
    """The entities with the kind of each variable filled in."""
    counts = Counter(entity.type for entity in entities.values())
    bound = [_Fillers(process, counts) for process in processes.values()]
    uses = _uses(bound)
    result = {}
    for name, entity in entities.items():
        variables = {
            own: replace(
                variable, kind=_kind(f"{name}.{own}", variable, *(use.get((entity.type, own)) for use in uses))
            )
            for own, variable in entity.variables.items()
        }
        result[name] = replace(entity, variables=variables)
    _check_loops(result, bound)
    _check_triggers(bound)
    check_formulas(result, partial(_state_behind, entities=result, bound=bound))
    return result


def _uses(bound: list[_Fillers]) -> tuple[Uses, Uses, Uses]:
    """Where variables are changed by a rate or an event, given a value, and read."""
    rates: Uses = {}
    values: Uses = {}
    reads: Uses = {}
    for fillers in bound:
        process = fillers.process
        found = [(rates if e.rate else values, e.target, e.where) for e in process.equations]
        found += [(rates, e.target, e.where) for event in process.events for e in event.assignments]
        found += [(reads, name, where) for expression, where in expressions_of(process) for name in names(expression)]
        for use, name, where in found:
            role, member, _ = FullName.parse(name)
            for type_name in fillers.types(role) if role else ():
                use.setdefault((type_name, member), where)
    return rates, values, reads


def _check_triggers(bound: list[_Fillers]) -> None:
    """What changes continuously equals a value for an instant only, which an integrator steps over."""

    def meant(fillers: _Fillers, name: str) -> set[tuple[str, str]]:
        role, member, _ = FullName.parse(name)
        return {(type_name, member) for type_name in fillers.types(role)} if role else set()

    moving = {use for own in bound for e in own.process.equations if e.rate for use in meant(own, e.target)}
    for fillers in bound:
        for event in fillers.process.events:
            for name in names(*(node for node in walk([event.when]) if node.op == "eq")):
                if name == "t" or meant(fillers, name) & moving:
                    cause = f"the event would be missed, since {name} passes a value without staying equal to it"
                    mend = "Write '>=' or '<=' in place of '==', with one event for each value."
                    raise InputError(cause, event.assignments[0].where, mend)


def _kind(
    name: str, variable: Variable, rate: Location | None, value: Location | None, read: Location | None
) -> Literal["state", "algebraic", "input", "unset"]:
    if variable.input is not None:
        return "input"
    if rate and value:
        mend = "Use one kind of equation for it, or give the algebraic part a variable of its own."
        raise InputError(f"{name} has an algebraic equation here and a d[...] equation or event at {rate}", value, mend)
    key = "initial" if variable.steady or variable.initial is not None else None
    key = "dose" if variable.dose else key
    if key and value:
        cause = f"{name} has an algebraic equation here, but its '{key}' at {variable.where} makes it a state"
        raise InputError(cause, value, f"Write d[...] for a rate, or remove the '{key}'.")
    if rate and variable.combine != "sum":
        cause = f"{name} has 'combine: {variable.combine}', but its d[...] terms, as at {rate}, always add up"
        raise InputError(cause, variable.where, "Remove 'combine', or combine the factors in an algebraic variable.")
    if rate or key:
        return "state"
    if variable.combine in ("min", "max") and not variable.default_stated:
        mend = "Add 'default', its value when no chosen process sets it."
        raise InputError(f"{name} has 'combine: {variable.combine}' but no default", variable.where, mend)
    if value or variable.default_stated:
        return "algebraic"
    if read:
        mend = "Give it an 'input', an 'initial' or a 'default', or add the entities of a process that sets it."
        raise InputError(f"{name} is read here, but no process sets it", read, mend)
    return "unset"


def _state_behind(name: str, entities: Mapping[str, Entity], bound: list[_Fillers]) -> str | None:
    """A state that this variable is, or that some structure computes it from."""
    seen, todo = {name}, [name]
    while todo:
        owner, own, _ = FullName.parse(name := todo.pop())
        variable = entities[owner].variables.get(own)
        if variable and variable.kind == "state":
            return name
        if variable and variable.kind == "algebraic":
            sources = sorted(set(_sources(owner, own, entities, bound)) - seen)
            seen.update(sources)
            todo += sources
    return None


def _sources(owner: str, own: str, entities: Mapping[str, Entity], bound: list[_Fillers]) -> Iterator[str]:
    """The members that the equations of one algebraic variable can read."""
    for fillers in bound:
        for equation, name in fillers.algebraic_reads:
            (role, target, _), (other_role, member, _) = map(FullName.parse, (equation.target, name))
            if target == own and entities[owner].type in fillers.types(role):
                types = fillers.types(other_role)
                others = [owner] if role == other_role else [e for e in entities if entities[e].type in types]
                apart = fillers.process.distinct and role != other_role
                yield from (f"{other}.{member}" for other in others if not (apart and other == owner))


def _check_loops(entities: Mapping[str, Entity], bound: list[_Fillers]) -> None:
    examples = _examples(entities)
    needs: dict[str, dict[str, Location | None]] = defaultdict(dict)
    for fillers in bound:
        for equation, name in fillers.algebraic_reads:
            for target, source in _pairs(fillers, equation.target, name, examples):
                needs[target].setdefault(source, equation.where)
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        loop = error.args[1][::-1]
        raise loop_error(loop, needs[loop[0]][loop[1]]) from None


def _examples(entities: Mapping[str, Entity]) -> dict[tuple[str, str], list[str]]:
    """For each type and variable, the entities in which it is algebraic, keeping two of those that are alike.

    A step of a loop stays at an entity or moves to another, so two can play out any loop that more could.
    """
    seen: Counter[tuple[str, tuple[str, ...]]] = Counter()
    examples = defaultdict(list)
    for name, entity in entities.items():
        algebraic = tuple(own for own, variable in entity.variables.items() if variable.kind == "algebraic")
        seen[entity.type, algebraic] += 1
        for own in algebraic if seen[entity.type, algebraic] <= 2 else ():
            examples[entity.type, own].append(name)
    return examples


def _algebraic_reads(process: Process) -> Iterator[tuple[Equation, str]]:
    """Each algebraic equation with each `Role.name` that it reads, through local names and `when` too."""
    through: dict[str, set[str]] = {}

    def members(expression: Expr | None) -> set[str]:
        read = names(expression) if expression else []
        return set().union(*(through.get(name, ()) if is_local(name) else {name} for name in read))

    for equation in process.equations:
        if is_local(equation.target):
            through[equation.target] = members(equation.expression)
    guard = members(process.when)
    for equation in process.equations:
        if not equation.rate and not is_local(equation.target):
            yield from ((equation, name) for name in sorted(members(equation.expression) | guard))


def _pairs(
    fillers: _Fillers, target: str, source: str, examples: Mapping[tuple[str, str], list[str]]
) -> Iterator[tuple[str, str]]:
    """The pairs of algebraic variables that two of a process's `Role.name` can stand for in one instance."""
    (role, own, _), (other_role, other_own, _) = map(FullName.parse, (target, source))
    for kind, other_kind in product(fillers.types(role), fillers.types(other_role)):
        for name, other in product(examples.get((kind, own), ()), examples.get((other_kind, other_own), ())):
            if role == other_role:
                possible = name == other
            else:
                apart = name != other or not fillers.process.distinct
                possible = apart and fillers.allow((role, kind), (other_role, other_kind))
            if possible:
                yield f"{name}.{own}", f"{other}.{other_own}"
