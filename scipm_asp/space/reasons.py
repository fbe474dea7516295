"""Which constraints and rules stand in the way, found from the atoms that mark their violations."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from scipm_asp.errors import Location
from scipm_asp.library.types import Library
from scipm_asp.space.counting import ModelCounter
from scipm_asp.space.facts import read_binding, read_item, shown
from scipm_asp.space.graphs import components
from scipm_asp.space.grounding import Grounding, Violation
from scipm_asp.space.program import GroundProgram, dependencies
from scipm_asp.space.solver import Solver

_CONFLICTS = 2000


class Requirement(NamedTuple):
    """Something that structures must meet. `kind` is a constraint's type, "max_processes" or "rule"."""

    name: str
    kind: str
    where: Location | None

    def __str__(self) -> str:
        if self.kind == "max_processes":
            return self.name
        return f"the rule {self.name}" if self.kind == "rule" else f"constraint '{self.name}' ({self.kind})"


def _constraint_requirement(library: Library, name: str) -> Requirement:
    return Requirement(name, library.constraints[name].type, library.constraints[name].where)


def _read(violation: Violation, library: Library) -> tuple[Requirement, str]:
    """The requirement that a violation is of, and for which entities."""
    match violation.values if "violated(" in violation.rule.text else ():
        case ["max_processes"]:
            return Requirement(f"max_processes: {library.max_processes}", "max_processes", library.max_processes_at), ""
        case [[name, "all" | [_, _] as scope, [] | [_, _, _] as binding]] if name in library.constraints:
            entities = ", ".join(f"{qualifier} = {entity}" for qualifier, entity in read_binding(binding))
            item = "" if scope == "all" else str(read_item(scope))
            return _constraint_requirement(library, name), " with ".join(filter(None, [item, entities]))
    pairs = zip(violation.rule.variables, violation.values, strict=True)
    return Requirement(violation.rule.text, "rule", violation.rule.where), ", ".join(
        f"{n} = {shown(v)}" for n, v in pairs
    )


class Reasoner:
    """Questions about a grounding with only some of its requirements in force."""

    def __init__(self, library: Library, grounding: Grounding) -> None:
        self.library, self.grounding, self.counter = library, grounding, ModelCounter()
        self.cases: dict[int, str] = {}
        self.requirements: dict[Requirement, list[int]] = {
            _constraint_requirement(library, name): [] for name in library.constraints
        }
        for atom, violation in grounding.violations.items():
            requirement, self.cases[atom] = _read(violation, library)
            self.requirements.setdefault(requirement, []).append(atom)

    def enforcing(self, requirements: Iterable[Requirement]) -> GroundProgram:
        return self.grounding.program.forbidding([atom] for atom in self._atoms(requirements))

    def _atoms(self, requirements: Iterable[Requirement]) -> list[int]:
        return [atom for requirement in requirements for atom in self.requirements[requirement]]

    def _by_requirement(self, atoms: Iterable[int]) -> dict[Requirement, list[int]]:
        wanted = set(atoms)
        found = {requirement: wanted.intersection(own) for requirement, own in self.requirements.items()}
        return {requirement: sorted(own, key=self.cases.__getitem__) for requirement, own in found.items() if own}

    def possible(self, program: GroundProgram) -> bool:
        """Whether a program has an answer. Clingo is slow to see that a limit on size is too tight; counting is not."""
        verdict, _ = Solver(program, conflicts=_CONFLICTS).attempt()
        return self.counter.count(program) > 0 if verdict is None else verdict

    def conflict(self, forbidden: Sequence[Sequence[int]] = ()) -> dict[Requirement, list[int]] | None:
        """A minimal set of requirements that leaves no answer, with the violations that matter; None if there is one.

        An answer may not have all the literals of any of `forbidden`.
        """
        needed = list(self.requirements)
        if self.possible(self.enforcing(needed).forbidding(forbidden)):
            return None
        solver = Solver(self.grounding.program.forbidding(forbidden), conflicts=_CONFLICTS)
        for requirement in self.requirements:
            if requirement in needed:
                others = [other for other in needed if other != requirement]
                verdict, core = solver.attempt([-atom for atom in self._atoms(others)])
                if verdict is False:
                    needed = list(self._by_requirement(map(abs, core)))
                elif verdict is None and not self.counter.count(self.enforcing(others).forbidding(forbidden)):
                    needed = others
        return self._by_requirement(_shrink(solver, self._atoms(needed)))

    def violations(self, literals: Sequence[int]) -> dict[Requirement, list[int]] | None:
        """A minimal set of violations that an answer with these literals must have; None if even all would not do."""
        program = self.grounding.program
        verdict, broken = Solver(program).attempt(literals, self.cases)
        if not verdict:
            return None
        while verdict:  # the user's own choice atoms may allow an answer that breaks less
            least, intact = broken, sorted(-atom for atom in self.cases.keys() - broken)
            verdict, broken = Solver(program.forbidding([least])).attempt([*literals, *intact], least)
        return self._by_requirement(least)

    def implied(self, requirement: Requirement) -> bool:
        """Whether the other requirements leave no answer that breaks this one."""
        others = self.enforcing(other for other in self.requirements if other != requirement)
        return not self.possible(others.forbidding([[-atom for atom in self.requirements[requirement]]]))

    @cached_property
    def _dependencies(self) -> dict[int, list[int]]:
        return dependencies(self.grounding.program.rules)

    def concerned(self, atoms: Sequence[int]) -> list[int]:
        """The places of the instances on which some violations depend."""
        reached = components(self._dependencies, atoms)
        return sorted(atom - 1 for tree in reached for atom in tree if atom <= self.grounding.program.size)


def _shrink(solver: Solver, atoms: list[int]) -> list[int]:
    """Drop the violations without which forbidding the rest still leaves no answer, for as long as clingo can tell."""
    for atom in atoms:
        if atom in atoms:
            verdict, core = solver.attempt([-other for other in atoms if other != atom])
            if verdict is None:
                break
            if not verdict:
                atoms = [abs(literal) for literal in core]
    return atoms
