"""Which constraints and rules stand in the way, found from the atoms that mark their breaches."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from scipm_asp.errors import Location
from scipm_asp.library.types import Library
from scipm_asp.space.counting import Census
from scipm_asp.space.facts import read_binding, read_item, shown
from scipm_asp.space.graphs import components
from scipm_asp.space.grounding import Breach, Grounding
from scipm_asp.space.program import Program, dependencies
from scipm_asp.space.solver import Solver

_CONFLICTS = 2000


class Demand(NamedTuple):
    """Something that structures must meet. `kind` is a constraint's type, "max_processes" or "rule"."""

    name: str
    kind: str
    where: Location | None

    def __str__(self) -> str:
        if self.kind == "max_processes":
            return self.name
        return f"the rule {self.name}" if self.kind == "rule" else f"constraint '{self.name}' ({self.kind})"


def _constraint_demand(library: Library, name: str) -> Demand:
    return Demand(name, library.constraints[name].type, library.constraints[name].where)


def _read(breach: Breach, library: Library) -> tuple[Demand, str]:
    """The demand that a breach is of, and for which entities."""
    match breach.values if "violated(" in breach.rule.text else ():
        case ["max_processes"]:
            return Demand(f"max_processes: {library.max_processes}", "max_processes", library.max_processes_at), ""
        case [[name, "all" | [_, _] as scope, [] | [_, _, _] as binding]] if name in library.constraints:
            entities = ", ".join(f"{qualifier} = {entity}" for qualifier, entity in read_binding(binding))
            item = "" if scope == "all" else str(read_item(scope))
            return _constraint_demand(library, name), " with ".join(filter(None, [item, entities]))
    pairs = zip(breach.rule.variables, breach.values, strict=True)
    return Demand(breach.rule.text, "rule", breach.rule.where), ", ".join(f"{n} = {shown(v)}" for n, v in pairs)


class Reasoner:
    """Questions about a grounding with only some of its demands in force."""

    def __init__(self, library: Library, grounding: Grounding) -> None:
        self.library, self.grounding, self.census = library, grounding, Census()
        self.cases: dict[int, str] = {}
        self.demands: dict[Demand, list[int]] = {_constraint_demand(library, name): [] for name in library.constraints}
        for atom, breach in grounding.breaches.items():
            demand, self.cases[atom] = _read(breach, library)
            self.demands.setdefault(demand, []).append(atom)

    def enforcing(self, demands: Iterable[Demand]) -> Program:
        return self.grounding.program.forbidding([atom] for atom in self._atoms(demands))

    def _atoms(self, demands: Iterable[Demand]) -> list[int]:
        return [atom for demand in demands for atom in self.demands[demand]]

    def _by_demand(self, atoms: Iterable[int]) -> dict[Demand, list[int]]:
        wanted = set(atoms)
        found = {
            demand: sorted(wanted.intersection(own), key=self.cases.__getitem__) for demand, own in self.demands.items()
        }
        return {demand: own for demand, own in found.items() if own}

    def possible(self, program: Program) -> bool:
        """Whether a program has an answer. Clingo is slow to see that a limit on size is too tight; counting is not."""
        verdict, _ = Solver(program, conflicts=_CONFLICTS).attempt()
        return self.census.count(program) > 0 if verdict is None else verdict

    def conflict(self, forbidden: Sequence[Sequence[int]] = ()) -> dict[Demand, list[int]] | None:
        """A minimal set of demands that leaves no answer, each with the breaches that matter; None if there is one.

        An answer may not have all the literals of any of `forbidden`.
        """
        needed = list(self.demands)
        if self.possible(self.enforcing(needed).forbidding(forbidden)):
            return None
        solver = Solver(self.grounding.program.forbidding(forbidden), conflicts=_CONFLICTS)
        for demand in self.demands:
            if demand in needed:
                others = [other for other in needed if other != demand]
                verdict, core = solver.attempt([-atom for atom in self._atoms(others)])
                if verdict is False:
                    needed = list(self._by_demand(map(abs, core)))
                elif verdict is None and not self.census.count(self.enforcing(others).forbidding(forbidden)):
                    needed = others
        return self._by_demand(_shrink(solver, self._atoms(needed)))

    def breaches(self, literals: Sequence[int]) -> dict[Demand, list[int]] | None:
        """A minimal set of breaches that an answer with these literals must have; None if even all would not do."""
        program = self.grounding.program
        verdict, broken = Solver(program).attempt(literals, self.cases)
        if not verdict:
            return None
        while verdict:  # the user's own choice atoms may allow an answer that breaks less
            least, intact = broken, sorted(-atom for atom in self.cases.keys() - broken)
            verdict, broken = Solver(program.forbidding([least])).attempt([*literals, *intact], least)
        return self._by_demand(least)

    def implied(self, demand: Demand) -> bool:
        """Whether the other demands leave no answer that breaks this one."""
        others = self.enforcing(other for other in self.demands if other != demand)
        return not self.possible(others.forbidding([[-atom for atom in self.demands[demand]]]))

    @cached_property
    def _dependencies(self) -> dict[int, list[int]]:
        return dependencies(self.grounding.program.rules)

    def concerned(self, atoms: Sequence[int]) -> list[int]:
        """The places of the instances on which some breaches depend."""
        reached = components(self._dependencies, atoms)
        return sorted(atom - 1 for tree in reached for atom in tree if atom <= self.grounding.program.size)


def _shrink(solver: Solver, atoms: list[int]) -> list[int]:
    """Drop the breaches without which forbidding the rest still leaves no answer, for as long as clingo can tell."""
    for atom in atoms:
        if atom in atoms:
            verdict, core = solver.attempt([-other for other in atoms if other != atom])
            if verdict is None:
                break
            if not verdict:
                atoms = [abs(literal) for literal in core]
    return atoms
