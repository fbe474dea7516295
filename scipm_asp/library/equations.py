"""Reading a process's equations, and the checks that need no entities."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.parse import NAME, excerpt, is_condition, parse_expression
from scipm_asp.expressions.tree import LOGIC, Expr, names, number, substitute
from scipm_asp.full_names import FullName, owner_of
from scipm_asp.library.types import EntityType, Equation, Event, Process

PI = "pi"
_TARGET = rf"{NAME}(?:\.{NAME})?"
_LEFT = re.compile(rf"d\s*\[\s*(?P<rate>{_TARGET})\s*(?:,\s*t\s*(?:,\s*1\s*)?)?\]|(?P<value>{_TARGET})")


def parse_equation(text: str, where: Location) -> Equation:
    left, equals, right = unicodedata.normalize("NFC", text).partition("=")
    match = _LEFT.fullmatch(left.strip())
    if not equals or not match:
        mend = "Write 'd[Role.variable] = ...' for a first derivative, 'Role.variable = ...' or 'local = ...'."
        raise InputError(f"'{excerpt(text)}' is not an equation", where, mend)
    if "=" in re.sub("[<>=!]=", "", right):
        mend = "Give each equation a line of its own that starts with '- '."
        raise InputError(f"'{excerpt(text)}' has more than one '='", where, mend)
    return Equation(match["rate"] or match["value"], bool(match["rate"]), parse_formula(right, where), where)


def parse_formula(text: str, where: Location, instances: bool = False) -> Expr:
    expression = parse_expression(text, where, instances=instances)
    if is_condition(expression):
        mend = "Write piecewise(1, condition, 0), or put the condition in the process's 'when'."
        raise InputError(f"'{excerpt(text)}' is a condition, not a number", where, mend)
    return expression


def parse_condition(text: str, where: Location) -> Expr:
    expression = parse_expression(text, where)
    if not is_condition(expression):
        raise InputError(f"'{excerpt(text)}' is a number, not a condition", where, "Compare it, as in 'P.c > 0'.")
    return expression


def is_local(name: str) -> bool:
    return not owner_of(name)


def expressions_of(process: Process, when_at: Location | None = None) -> Iterator[tuple[Expr, Location | None]]:
    """Every formula and condition of `process` with its place, which is `when_at` for its own condition."""
    yield from ((equation.expression, equation.where) for equation in process.equations)
    if process.when:
        yield process.when, when_at or process.where
    for event in process.events:
        yield event.when, event.assignments[0].where
        yield from ((equation.expression, equation.where) for equation in event.assignments)


def with_names_checked(process: Process, types: Mapping[str, EntityType], when_at: Location | None) -> Process:
    """The process with its columns listed and `pi` as a number. Every other name must mean exactly one thing."""
    for name, parameter in process.parameters.items():
        _check_unreserved(name, parameter.where)
    bare = {"t", *process.parameters}
    for equation in process.equations:
        if is_local(equation.target):
            _check_local(equation, process, bare)
            bare.add(equation.target)
        else:
            _check_member(equation.target, process, types, equation.where, setting=True)
    for event in process.events:
        _check_event(event, process, types)
    columns = set()
    unread = bare - {"t", *names(*(expression for expression, _ in expressions_of(process)))}
    for expression, where in expressions_of(process, when_at):
        for name in names(expression):
            if not is_local(name):
                _check_member(name, process, types, where, setting=False)
            elif name not in bare and name not in columns:
                _check_no_member(name, process, types, where)
                if name != PI and (meant := get_close_matches(name, unread, n=1)):
                    raise InputError(f"unknown name '{name}'", where, f"Did you mean '{meant[0]}'? Nothing reads it.")
                columns.add(name)
    return replace(_with_pi(process) if PI in columns else process, columns=tuple(sorted(columns - {PI})))


def _with_pi(process: Process) -> Process:
    values = {PI: number(math.pi)}

    def filled(equations: Iterable[Equation]) -> tuple[Equation, ...]:
        return tuple(replace(equation, expression=substitute(equation.expression, values)) for equation in equations)

    return replace(
        process,
        equations=filled(process.equations),
        when=process.when and substitute(process.when, values),
        events=tuple(Event(substitute(event.when, values), filled(event.assignments)) for event in process.events),
    )


def _check_event(event: Event, process: Process, types: Mapping[str, EntityType]) -> None:
    targets = set()
    for equation in event.assignments:
        if equation.rate or is_local(equation.target):
            mend = f"Write Role.variable = ..., with a role among {_roles(process)}."
            raise InputError("an event sets the values of entities' variables only", equation.where, mend)
        if equation.target in targets:
            raise InputError(f"the event sets {equation.target} twice", equation.where, "Remove one.")
        targets.add(equation.target)
        _check_member(equation.target, process, types, equation.where, setting=True)


def _check_unreserved(name: str, where: Location | None) -> None:
    if name == "t" or name in LOGIC:
        meaning = "the time" if name == "t" else "an operator"
        raise InputError(f"'{name}' is {meaning}, so it cannot name anything else", where, "Choose another name.")


def _check_local(equation: Equation, process: Process, taken: set[str]) -> None:
    name, where = equation.target, equation.where
    if equation.rate:
        mend = f"Only an entity's variable has a rate. Write d[Role.variable], with a role among {_roles(process)}."
        raise InputError(f"d[{name}] names no variable", where, mend)
    _check_unreserved(name, where)
    if name in process.parameters:
        raise InputError(f"'{name}' is a parameter, so no equation can set it", where, "Choose another name.")
    if name in taken:
        raise InputError(f"the local name '{name}' is set twice", where, "Give the second a name of its own.")


def _roles(process: Process) -> str:
    return ", ".join(process.roles)


def _check_member(
    name: str, process: Process, types: Mapping[str, EntityType], where: Location | None, setting: bool
) -> None:
    role, member, _ = FullName.parse(name)
    if role not in process.roles:
        raise unknown("role", role, process.roles, where)
    for type_name in process.roles[role]:
        found = types[type_name]
        if member in found.parameters and setting:
            mend = f"Move '{member}' to the variables of '{type_name}'."
            raise InputError(f"{name} is a parameter, so no equation can set it", where, mend)
        if member not in found.variables and member not in found.parameters:
            error = unknown("variable or parameter", member, [*found.variables, *found.parameters])
            mend = error.mend or f"Add it to the variables of '{type_name}'."
            raise InputError(f"{error.cause} in {name}: the type '{type_name}' has none of that name", where, mend)


def _check_no_member(name: str, process: Process, types: Mapping[str, EntityType], where: Location | None) -> None:
    """A bare name that is a role or a role's member is more likely a slip than a column."""
    members = [
        f"{role}.{member}"
        for role, allowed in process.roles.items()
        for member in dict.fromkeys(
            own for kind in allowed for own in (*types[kind].variables, *types[kind].parameters)
        )
    ]
    if meant := [member for member in members if name in member.split(".")]:
        raise InputError(f"unknown name '{name}'", where, f"Did you mean {' or '.join(meant[:5])}?")


def locals_first(equations: Iterable[Equation]) -> tuple[Equation, ...]:
    """The equations as written if each local name is set before it is read, or else with the locals moved up."""
    written = tuple(equations)
    place = {equation.target: k for k, equation in enumerate(written) if is_local(equation.target)}
    needs = {k: [place[n] for n in names(equation.expression) if n in place] for k, equation in enumerate(written)}
    if all(other < k for k, others in needs.items() for other in others):
        return written
    try:
        return tuple(written[k] for k in TopologicalSorter(needs).static_order())
    except CycleError as error:
        loop = [written[k] for k in reversed(error.args[1])]
        raise loop_error([equation.target for equation in loop], loop[0].where) from None


def loop_error(loop: list[str], where: Location | None) -> InputError:
    mend = "Rearrange the equations so that none needs its own result, or make one variable a state with d[...]."
    return InputError(f"algebraic loop: {' needs '.join(loop[:12])}{' ...' if len(loop) > 12 else ''}", where, mend)
