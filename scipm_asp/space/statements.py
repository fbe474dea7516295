"""Vets the statements of encodings and users' rules, and lets each rule that can be broken say so by an atom."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import clingo
from clingo import ast
from clingo.ast import AST, ASTType

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.library.types import Library
from scipm_asp.space.facts import term
from scipm_asp.space.traits import inexact, trait_values

BROKEN = "__broken"
Signature = tuple[str, int]

# These change what clingo prints or prefers, not which structures are valid.
_IGNORED = {
    ASTType.Comment,
    ASTType.Heuristic,
    ASTType.Minimize,
    ASTType.ProjectAtom,
    ASTType.ProjectSignature,
    ASTType.ShowSignature,
    ASTType.ShowTerm,
}
_OPEN_TO_RULES = {("chosen", 1), ("constraint_type", 1), ("item_by_item", 1), ("violated", 1)}


class Breakable(NamedTuple):
    """A rule that rejects answers, and the variables whose values say for what."""

    text: str
    where: Location
    variables: tuple[str, ...]


def matters(statement: AST, where: Location) -> bool:
    """Whether a statement bears on validity. One that would bear on it unseen is refused."""
    kind = statement.ast_type
    if kind == ASTType.Program and (statement.name != "base" or statement.parameters):
        raise InputError(f"the rules after '{statement}' would never be grounded", where, "Remove this line.")
    if kind in (ASTType.Edge, ASTType.TheoryDefinition):
        raise InputError(
            "#edge and #theory are not supported", where, "Write it as plain, if need be recursive, rules."
        )
    return kind not in _IGNORED and kind != ASTType.Program


def _find(kind: ASTType, node: AST, skip: tuple[str, ...] = ()) -> Iterator[AST]:
    if node.ast_type == kind:
        yield node
        return
    for key in node.child_keys:
        if key not in skip and (child := getattr(node, key)) is not None:
            for member in [child] if isinstance(child, AST) else child:
                yield from _find(kind, member, skip)


def defined_by(statement: AST) -> set[Signature]:
    """The predicates that a statement derives or declares."""
    if statement.ast_type == ASTType.Defined:
        return {(statement.name, statement.arity)}
    if statement.ast_type != ASTType.Rule:
        return set()
    head = statement.head
    if head.ast_type == ASTType.Literal:
        literals = [head]
    else:
        literals = [element.literal for element in _find(ASTType.ConditionalLiteral, head)]
    atoms = (literal.atom for literal in literals if literal.atom.ast_type == ASTType.SymbolicAtom)
    return {(found.name, len(found.arguments)) for atom in atoms for found in _find(ASTType.Function, atom)}


def vet_heads(statement: AST, where: Location, reserved: set[Signature]) -> None:
    """Refuse a user's rule that would change the encodings' own predicates by accident."""
    if statement.ast_type != ASTType.Rule:
        return
    for name, arity in sorted(defined_by(statement) & reserved - _OPEN_TO_RULES):
        if name == "uses":
            mend = "To require an instance, write ':- not uses(...).'"
            raise InputError("deriving uses(...) does not choose an instance", where, mend)
        mend = "Give your predicate another name, or edit the encodings and pass them with --encodings."
        raise InputError(f"{name}/{arity} belongs to the encodings", where, mend)


def vet_names(statement: AST, where: Location, library: Library) -> None:
    """Refuse names that clingo would accept and that would then silently match nothing, or everything."""
    if statement.ast_type == ASTType.Definition:
        if statement.name in {*library.entities, *library.entity_types, *library.processes, *library.constraints}:
            raise InputError(f"#const {statement.name} would replace a name in the library", where, "Rename it.")
        return
    _vet_traits(statement, where, library)
    if "uses(" in str(statement) and "uses" not in dict(defined_by(statement)):
        for atom in _find(ASTType.SymbolicAtom, statement):
            for function in _find(ASTType.Function, atom):
                if function.name == "uses" and function.arguments:
                    _vet_uses(list(function.arguments), where, library)


def _vet_traits(statement: AST, where: Location, library: Library) -> None:
    """Refuse a trait that no entity has, and one that is read in a way that would match nothing."""
    if "trait" not in str(statement) or not (traits := trait_values(library)):
        return
    for atom in _find(ASTType.SymbolicAtom, statement):
        for function in _find(ASTType.Function, atom):
            if function.name in ("trait", "trait_rank") and len(function.arguments) == 3:
                _name(function.arguments[0], "entity", library.entities, where)
                if trait := _name(function.arguments[1], "trait", traits, where):
                    _vet_trait(function.name, trait, traits[trait], where)


def _vet_trait(predicate: str, trait: str, values: dict[str, float | str], where: Location) -> None:
    if predicate == "trait" and (entities := inexact(values)):
        cause = f"the {trait} of '{entities[0]}' is {values[entities[0]]:g}, and rules know only 32-bit whole numbers"
        mend = f"Compare by order, with trait_rank(Entity, {term(trait)}, Rank), or give the trait in another unit."
        raise InputError(cause, where, mend)
    if predicate == "trait_rank" and (entities := [name for name, value in values.items() if isinstance(value, str)]):
        cause = f"the {trait} of '{entities[0]}' is '{values[entities[0]]}', which is not a number and so has no rank"
        raise InputError(cause, where, f"Give a number, or read it with trait(Entity, {term(trait)}, Value).")


def _vet_uses(arguments: list[AST], where: Location, library: Library) -> None:
    process = _name(arguments[0], "process", library.processes, where)
    roles = library.processes[process].roles if process else {}
    if process and len(arguments) - 1 not in (0, len(roles)):
        mend = (
            f"Write uses({', '.join([term(process), *'_' * len(roles)])}), or uses({term(process)}) for any instance."
        )
        raise InputError(f"'{process}' has {len(roles)} role(s), not {len(arguments) - 1}", where, mend)
    for place, argument in enumerate(arguments[1:]):
        if argument.ast_type == ASTType.Variable and argument.name in library.entities:
            mend = f'Write "{argument.name}" for the entity, or rename the variable.'
            raise InputError(f"{argument.name} is a variable here, but is also an entity", where, mend)
        if (entity := _name(argument, "entity", library.entities, where)) and process:
            role, types = list(roles.items())[place]
            if library.entities[entity].type not in types:
                mend = f"The roles are, in order: {', '.join(roles)}."
                raise InputError(f"'{entity}' cannot fill the role {role} of '{process}'", where, mend)


def _name(argument: AST, kind: str, known: Iterable[str], where: Location) -> str | None:
    """The library's name that an argument spells, or None if it is not a plain name."""
    if argument.ast_type != ASTType.SymbolicTerm:
        return None
    symbol = argument.symbol
    name = symbol.string if symbol.type == clingo.SymbolType.String else str(symbol)
    if name not in known:
        raise unknown(kind, name, known, where)
    if str(symbol) != term(name):
        raise InputError(f"{symbol} is a string, but the {kind} is a constant", where, f"Write {name} without quotes.")
    return name


def relax(statement: AST, where: Location, breakables: list[Breakable]) -> list[AST]:
    """Make a rule that rejects answers derive `__broken(Number, Values)` instead, and add it to `breakables`.

    Forbidding all those atoms gives back the program. Forbidding only some shows what each rule does.
    """
    if statement.ast_type != ASTType.Rule:
        return [statement]
    head, location = statement.head, statement.location
    bounded = head.ast_type in (ASTType.Aggregate, ASTType.HeadAggregate) and (head.left_guard or head.right_guard)
    if not bounded and str(head) != "#false":
        return [statement]
    plain = (literal for literal in statement.body if literal.ast_type == ASTType.Literal)
    names = sorted({v.name for literal in plain for v in _find(ASTType.Variable, literal, ("elements",))} - {"_"})
    values = ast.Function(location, "", [ast.Variable(location, name) for name in names], False)
    number = ast.SymbolicTerm(location, clingo.Number(len(breakables)))
    atom = ast.SymbolicAtom(ast.Function(location, BROKEN, [number, values], False))
    broken = ast.Literal(location, ast.Sign.NoSign, atom)
    breakables.append(Breakable(str(statement).removeprefix("#false "), where, tuple(names)))
    if not bounded:
        return [statement.update(head=broken)]
    may_break = ast.Aggregate(location, None, [ast.ConditionalLiteral(location, broken, [])], None)
    unless_broken = [*statement.body, broken.update(sign=ast.Sign.Negation)]
    return [statement.update(head=may_break), statement.update(body=unless_broken)]
