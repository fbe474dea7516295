"""Grounds a library's facts with the encodings and the user's rules, within limits."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import clingo
from clingo import ast

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.library.types import Library, Rules
from scipm_asp.space.facts import IMAGINED, PlainTerms, read_item, shown, unnest, write_facts, write_imagined_groups
from scipm_asp.space.limits import MAX_RULES, MAX_SUM, check_bindings, check_casts, own_asp, too_large
from scipm_asp.space.program import GroundProgram, Rule, renumber, without_unread
from scipm_asp.space.sources import Sources
from scipm_asp.space.statements import BROKEN, Breakable, Signature, defined_by, matters, relax, vet_heads, vet_names
from scipm_asp.space.wording import some
from scipm_asp.structure import Instance

Groups = list[list[frozenset[Instance]]]


class Violation(NamedTuple):
    """One way to be invalid: a rule, with values for its variables."""

    rule: Breakable
    values: tuple[Any, ...]


class Grounding(NamedTuple):
    """A program that accepts every structure, with an atom for each violation. Valid answers have none of those."""

    instances: tuple[Instance, ...]
    program: GroundProgram
    violations: dict[int, Violation]
    rules_text: str


class _Parsed(NamedTuple):
    sources: Sources
    statements: list[ast.AST]
    breakables: list[Breakable]
    written: list[tuple[ast.AST, Location]]
    rules_text: str


class _Full(Exception):
    """The ground program has passed its limit."""


def _supported(rule: Rule) -> set[int]:
    """The atoms that clingo takes a rule to define, so that they are no longer external."""
    body = set(rule.body) if rule.weights is None else set()
    if any(-literal in body for literal in body) or not (rule.choice or body.isdisjoint(rule.head)):
        return set()
    return {atom for atom in rule.head if atom not in body and -atom not in body}


class _Recorder(clingo.Observer):
    """Keeps the ground rules. As clingo calls it all the time, Python also gets to see Ctrl-C."""

    def __init__(self) -> None:
        self.facts: set[int] = set()
        self.rules: list[Rule] = []
        self.externals: dict[int, clingo.TruthValue] = {}
        self.room = MAX_RULES

    def _spend(self, body: Sequence[object]) -> None:
        self.room -= 1 + len(body) // 4
        if self.room < 0:
            raise _Full

    def rule(self, choice: bool, head: Sequence[int], body: Sequence[int]) -> None:
        self._spend(body)
        if body or choice or len(head) != 1:
            self.rules.append(Rule(tuple(head), tuple(body), choice))
        else:
            self.facts.add(head[0])

    def weight_rule(self, choice: bool, head: Sequence[int], lower_bound: int, body: Sequence[tuple[int, int]]) -> None:
        self._spend(body)
        literals = tuple(literal for literal, _ in body)
        weights = tuple(min(weight, max(lower_bound, 1)) for _, weight in body)  # any more would change nothing
        if sum(weights) > MAX_SUM:
            raise OverflowError
        self.rules.append(Rule(tuple(head), literals, choice, weights, lower_bound))

    def external(self, atom: int, value: clingo.TruthValue) -> None:
        self._spend(())
        self.externals[atom] = value

    def needed(self, keep: set[int]) -> list[Rule]:
        """The rules that bear on the atoms in `keep`, or on whether there is an answer."""
        rules = [rule for rule in self.rules if rule.head or not rule.choice]
        derived = self.facts.union(*map(_supported, rules)) if self.externals else set()
        for atom, value in self.externals.items():
            if atom not in derived and value in (clingo.TruthValue.True_, clingo.TruthValue.Free):
                rules.append(Rule((atom,), (), value == clingo.TruthValue.Free))
        facts = self.facts & keep.union(*(rule.atoms for rule in rules))
        return without_unread([*rules, *(Rule((atom,), ()) for atom in sorted(facts))], keep)


@lru_cache(maxsize=4)
def _parse(encodings: tuple[Rules, ...], rules: tuple[Rules, ...]) -> _Parsed:
    sources = Sources(encodings + rules)
    statements, written, lines = [], [], []
    breakables: list[Breakable] = []
    reserved: set[Signature] = set()
    for index in range(len(sources.texts)):
        for statement in sources.parse(index):
            line = statement.location.begin.line
            if not matters(statement, where := sources.where(max(line, sources.starts[index] + 1))):
                continue
            if index >= len(encodings):
                vet_heads(statement, where, reserved)
                lines.append(f"{statement}\n".removeprefix("#false "))
            elif rules:
                reserved |= defined_by(statement)
            written.append((statement, where))
            statements += relax(statement, where, breakables)
    return _Parsed(sources, statements, breakables, written, "".join(lines))


def _complaint(message: str, parsed: _Parsed) -> InputError:
    error = parsed.sources.error(message)
    if not (atom := re.search(r"does not occur in any rule head: \(?(-?\w+)", error.cause)):
        return error
    known = set().union(*(defined_by(statement) for statement, _ in parsed.written))
    if arities := sorted(arity for name, arity in known if name == atom[1]):
        mend = f"'{atom[1]}' takes {' or '.join(map(str, arities))} argument(s)."
        return InputError(error.cause, error.where, mend)
    return unknown("predicate", atom[1], {name for name, _ in known}, error.where)


def _sum_too_large(parsed: _Parsed, library: Library) -> InputError:
    """Clingo does not say which rule it was grounding, so all that might be to blame are named."""
    places = [where for statement, where in parsed.written if "#sum" in str(statement)]
    others = f" The fault may instead be at {some(places[1:], ', ')}." if places[1:] else ""
    cause = f"the weights of a #sum add up to more than clingo's limit of {MAX_SUM:,}"
    return InputError(cause, places[0] if places else own_asp(library), f"Use smaller weights.{others}")


class _Grounder:
    """One grounding, and its atoms as plain values. Any message from clingo is an error: it means a rule was lost."""

    def __init__(
        self, library: Library, encodings: tuple[Rules, ...], recorder: _Recorder | None = None, facts: str = ""
    ) -> None:
        check_casts(library)
        check_bindings(
            library, cache(lambda: _Grounder(replace(library, constraints={}), encodings).names("item_by_item"))
        )
        self.parsed = _parse(encodings, library.rules)
        if own_asp(library):
            for statement, where in self.parsed.written:
                vet_names(statement, where, library)
        self.plain = PlainTerms()
        messages: list[str] = []
        self.control = clingo.Control(logger=lambda _, message: messages.append(message))
        self.control.register_observer(recorder or clingo.Observer(), replace=True)
        try:
            with ast.ProgramBuilder(self.control) as builder:
                for statement in self.parsed.statements:
                    builder.add(statement)
            self.control.add("base", [], write_facts(library) + facts)
            self.control.ground([("base", [])])
        except (_Full, MemoryError):
            raise too_large(library, f"{MAX_RULES:,} rules") from None
        except OverflowError:
            raise _sum_too_large(self.parsed, library) from None
        except RuntimeError as error:
            messages.append(str(error))
        if messages:
            raise _complaint(messages[0], self.parsed)
        if ("chosen", 1, True) not in self.control.symbolic_atoms.signatures:
            mend = "The folder replaces all the encodings. To add rules to the bundled ones, use --rules."
            raise InputError("no encoding derives chosen/1", Location(str(library.encodings)), mend)
        self._check_types(library)

    def atoms(self, name: str, arity: int) -> Iterator[tuple[int, list[Any]]]:
        """Each atom's number and arguments. Atoms that turned out to be false while grounding have no number."""
        for atom in self.control.symbolic_atoms.by_signature(name, arity):
            if literal := atom.literal:
                yield literal, [self.plain[argument] for argument in atom.symbol.arguments]

    def names(self, predicate: str) -> set[str]:
        return {shown(name) for _, (name,) in self.atoms(predicate, 1)}

    def _check_types(self, library: Library) -> None:
        types = self.names("constraint_type")
        for constraint in library.constraints.values():
            if constraint.type not in types:
                raise unknown("constraint type", constraint.type, types, constraint.where)


def _instance(plain: Any, library: Library) -> Instance:
    try:
        instance = Instance(plain[0], unnest(plain[1]))
        roles = library.processes[instance.process].roles
        if len(instance.entities) == len(roles) and all(name in library.entities for name in instance.entities):
            return instance
    except (LookupError, ValueError):
        pass
    mend = "An instance is a process and a list of entities: (monod, (nasutum, (aurelia, ())))."
    raise InputError(f"the rules choose {shown(plain)}, which is not an instance", own_asp(library), mend)


def ground(library: Library, encodings: tuple[Rules, ...]) -> Grounding:
    grounder = _Grounder(library, encodings, recorder := _Recorder())
    chosen = {_instance(plain, library): atom for atom, (plain,) in grounder.atoms("chosen", 1)}
    instances = sorted({_instance(plain, library) for _, (plain,) in grounder.atoms("instance", 1)} | set(chosen))
    violations = {
        atom: Violation(grounder.parsed.breakables[int(number)], values)
        for atom, (number, values) in grounder.atoms(BROKEN, 2)
    }
    # An instance that edited encodings never offer has no atom, and gets a number that no rule uses.
    numbers = {chosen.get(instance, -number): number for number, instance in enumerate(instances, 1)}
    rules = renumber(recorder.needed({*chosen.values(), *violations}), numbers)
    violations = {numbers[atom]: violation for atom, violation in violations.items() if atom in numbers}
    return Grounding(tuple(instances), GroundProgram(len(instances), rules), violations, grounder.parsed.rules_text)


def ground_groups(library: Library, encodings: tuple[Rules, ...]) -> dict[str, Groups]:
    """For each constraint, for each of its groups, for each item that takes part, the instances that it matches."""
    grounder = _Grounder(library, encodings)
    matched: dict[Any, set[Instance]] = {}
    for _, (slot, plain) in grounder.atoms("matches", 2):
        matched.setdefault(slot, set()).add(_instance(plain, library))
    members = {slot: frozenset(instances) for slot, instances in matched.items()}
    slots: dict[str, dict[Any, list[Any]]] = {name: {} for name in library.constraints}
    for _, (group, slot) in grounder.atoms("takes_part", 2):
        slots[group[0]].setdefault(group, []).append(slot)
    item = cache(read_item)
    found: dict[str, Groups] = {}
    for name, groups in slots.items():
        items = library.constraints[name].items
        placed = (sorted((items.index(item(slot[0])), slot[1], slot) for slot in group) for group in groups.values())
        found[name] = [[members.get(slot, frozenset()) for _, _, slot in group] for group in sorted(placed)]
    return found


def ground_verdicts(
    kind: str, groups: Sequence[Sequence[int]], library: Library, encodings: tuple[Rules, ...]
) -> list[bool]:
    """Whether each imagined group meets a type of constraint. Its instances are facts, so grounding decides that."""
    bare = replace(library, constraints={}, max_processes=None)
    grounder = _Grounder(bare, encodings, facts=write_imagined_groups(kind, groups))
    violated = {
        grounder.plain[atom.symbol.arguments[0]]
        for atom in grounder.control.symbolic_atoms.by_signature("violated", 1)
        if atom.is_fact
    }
    return [(IMAGINED, str(number), ()) not in violated for number in range(len(groups))]
