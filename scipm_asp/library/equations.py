"""Reading a process's equations, and the checks that need no entities."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.parse import NAME, excerpt, is_condition, parse_expression
from scipm_asp.expressions.tree import LOGIC, Expr, names
from scipm_asp.library.types import EntityType, Equation, Process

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
    expression = parse_expression(right, where)
    if is_condition(expression):
        mend = "Put the condition in the process's 'when'."
        raise InputError(f"'{excerpt(right)}' is a condition, not a number", where, mend)
    return Equation(match["rate"] or match["value"], bool(match["rate"]), expression, where)


def parse_condition(text: str, where: Location) -> Expr:
    expression = parse_expression(text, where)
    if not is_condition(expression):
        raise InputError(f"'{excerpt(text)}' is a number, not a condition", where, "Compare it, as in 'P.c > 0'.")
    return expression


def is_local(name: str) -> bool:
    return "." not in name


def check_names(process: Process, types: Mapping[str, EntityType], when_at: Location | None) -> None:
    """Every name that the process sets or reads must mean exactly one thing."""
    for name, parameter in process.parameters.items():
        _check_unreserved(name, parameter.where)
    bare = {"t", *process.parameters}
    for equation in process.equations:
        if is_local(equation.target):
            _check_local(equation, process, bare)
            bare.add(equation.target)
        else:
            _check_member(equation.target, process, types, equation.where, setting=True)
    expressions = [(equation.expression, equation.where) for equation in process.equations]
    for expression, where in expressions + ([(process.when, when_at)] if process.when else []):
        for name in names(expression):
            if not is_local(name):
                _check_member(name, process, types, where, setting=False)
            elif name not in bare:
                raise _unknown_bare(name, bare, process, types, where)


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
    role, _, member = name.partition(".")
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


def _unknown_bare(
    name: str, bare: Iterable[str], process: Process, types: Mapping[str, EntityType], where: Location | None
) -> InputError:
    members = [
        f"{role}.{member}"
        for role, allowed in process.roles.items()
        for member in (*types[allowed[0]].variables, *types[allowed[0]].parameters)
    ]
    if meant := [member for member in members if name in member.split(".")]:
        return InputError(f"unknown name '{name}'", where, f"Did you mean {' or '.join(meant[:5])}?")
    error = unknown("name", name, [*bare, *members])
    return InputError(error.cause, where, f"Declare it in the process's parameters if it is one. {error.mend}")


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
