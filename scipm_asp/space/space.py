"""The valid structures of a library."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.library import parse_items
from scipm_asp.library.instances import in_label_order
from scipm_asp.library.types import Constraint, Item, Library
from scipm_asp.resources import ENCODINGS
from scipm_asp.space import explaining, isolation, listing, moves, proposals
from scipm_asp.space.facts import write_facts
from scipm_asp.space.grounding import Groups, ground, ground_groups, ground_verdicts
from scipm_asp.space.limits import TooSlow, batches
from scipm_asp.space.program import GroundProgram, simplify
from scipm_asp.space.reasons import Reasoner, Requirement
from scipm_asp.space.solver import Solver, bits
from scipm_asp.space.sources import read_encodings
from scipm_asp.structure import Instance, Structure

Items = str | Iterable[Item | str]


class Breakdown(NamedTuple):
    """How a count comes about.

    `without` is the count if one constraint or rule alone were dropped, and `holding` the number of valid structures
    with some instance of each process.
    """

    valid: int
    unconstrained: int
    without: dict[Requirement, int]
    holding: dict[str, int]


class Space:
    """The valid structures of a library. It is grounded once, and every answer comes from that ground program.

    Args:
        library: The library, with its entities, constraints and rules.
    """

    def __init__(self, library: Library) -> None:
        self.library = library
        self._encodings = read_encodings(library.encodings or ENCODINGS)
        self._grounding = isolation.run(ground, library, self._encodings)
        self.instances: tuple[Instance, ...] = self._grounding.instances
        self._atoms = {instance: atom for atom, instance in enumerate(self.instances, 1)}

    @cached_property
    def _reasoner(self) -> Reasoner:
        return Reasoner(self.library, self._grounding)

    @cached_property
    def _program(self) -> GroundProgram:
        return simplify(self._grounding.program.forbidding([atom] for atom in self._grounding.violations))

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self._program)

    @cached_property
    def _count(self) -> int:
        return self._reasoner.counter.count(self._program)

    @cached_property
    def _quick_count(self) -> int | None:
        with suppress(TooSlow):
            return self._reasoner.counter.count(self._program, quick=True)
        return None

    @cached_property
    def _quick_sizes(self) -> list[int] | None:
        with suppress(TooSlow):
            return self._reasoner.counter.by_size(self._program, quick=True)
        return None

    @cached_property
    def empty(self) -> bool:
        """Whether no structure is valid. This is quick even where counting is not."""
        return not self._reasoner.possible(self._program)

    @property
    def encodings(self) -> dict[str, str]:
        """The text of each encoding, by file name."""
        return {Path(encoding.where.file).name: encoding.text for encoding in self._encodings}

    @property
    def facts(self) -> str:
        """The library as facts, then the user's rules: all that plain clingo needs beside the encodings."""
        rules = self._grounding.rules_text
        return write_facts(self.library) + (f"\n{rules}" if rules else "")

    def _structure(self, places: Iterable[int]) -> Structure:
        return tuple.__new__(Structure, map(self.instances.__getitem__, places))  # they are sorted already

    def _literals(self, structure: Iterable[Instance]) -> list[int]:
        chosen = set(structure)
        return [atom if instance in chosen else -atom for instance, atom in self._atoms.items()]

    def __iter__(self) -> Iterator[Structure]:
        return map(self._structure, () if self.empty else listing.answers(self._program))

    def __contains__(self, structure: Iterable[Instance]) -> bool:
        chosen = set(structure)
        return chosen <= self._atoms.keys() and bool(self._solver.attempt(self._literals(chosen))[0])

    def _items(self, items: Items) -> tuple[Item, ...]:
        given = [items] if isinstance(items, str) else items
        return tuple(
            item for one in given for item in (parse_items(one, self.library) if isinstance(one, str) else [one])
        )

    def restrict(self, with_: Items = (), without: Items = ()) -> "Space":
        """The part of this space that has some items and lacks others.

        Args:
            with_: Items such as "monod(G, _)", as one text or several. Each becomes `necessary`.
            without: Items that become `forbidden`.
        """
        asked = {"--with": ("necessary", self._items(with_)), "--without": ("forbidden", self._items(without))}
        added = {
            f"{option} {', '.join(map(str, items))}": Constraint(kind, items)
            for option, (kind, items) in asked.items()
            if items
        }
        return Space(replace(self.library, constraints=self.library.constraints | added)) if added else self

    def count(self, with_: Items = (), without: Items = ()) -> int:
        """The exact number of valid structures, in the space as `restrict` narrows it.

        Args:
            with_: Items that each structure must have.
            without: Items that no structure may have.
        """
        return self.restrict(with_, without)._count

    def count_if_quick(self) -> int | None:
        """The exact count, or None if the user's rules make counting slow."""
        return self._quick_count

    def counts_by_size(self) -> list[int] | None:
        """The exact number of valid structures with 0, 1, 2... instances, up to the largest valid structure.

        It is None if that would take long. The work is counted in steps, so the answer is the same on every machine.
        """
        return None if self._quick_sizes is None else list(self._quick_sizes)

    @property
    def requirements(self) -> list[Requirement]:
        """The constraints, then `max_processes` and the rules, where those could reject a structure."""
        return list(self._reasoner.requirements)

    def count_dropping(self, dropped: Collection[Requirement]) -> int:
        """The number of structures that would be valid without some requirements.

        Args:
            dropped: Some of `requirements`.
        """
        return self._reasoner.counter.count(self._reasoner.enforcing(r for r in self.requirements if r not in dropped))

    def count_lacking(self, instances: Iterable[Instance]) -> int:
        """The number of valid structures that have none of some instances.

        Args:
            instances: Some of `instances`.
        """
        return self._reasoner.counter.count(self._program.forbidding([self._atoms[instance]] for instance in instances))

    def breakdown(self) -> Breakdown:
        """What each requirement removes, and how many structures have each process."""
        without = {requirement: self.count_dropping([requirement]) for requirement in self.requirements}
        holding = {
            name: self._count - self.count_lacking(instance for instance in self.instances if instance.process == name)
            for name in self.library.processes
        }
        return Breakdown(self._count, self.count_dropping(self.requirements), without, holding)

    def sample(self, n: int, seed: int = 0) -> list[Structure]:
        """n different structures, drawn exactly uniformly; all of them, shuffled, if there are no more than that.

        Args:
            n: How many structures are wanted.
            seed: The same seed gives the same structures.
        """
        return [self._structure(bits(mask)) for mask in self._reasoner.counter.sample(self._program, n, seed)]

    def scattered(self, n: int, seed: int = 0) -> list[Structure]:
        """Up to n random structures, without a long wait. They are `sample`'s, and so uniform, if counting is quick.

        Args:
            n: How many structures are wanted.
            seed: The same seed gives the same structures.
        """
        if self._quick_count is not None:
            return self.sample(n, seed)
        return [self._structure(bits(mask)) for mask in moves.scattered(self._program, n, seed)]

    def neighbours(self, structure: Structure, limit: int = 1000, seed: int = 0) -> list[Structure]:
        """The valid structures that flip one instance and make a minimal set of further changes.

        Args:
            structure: Where the changes start from.
            limit: The most structures to give.
            seed: Decides which are given, if there are more than `limit`.
        """
        mask = sum(1 << (self._atoms[instance] - 1) for instance in structure)
        return [self._structure(bits(other)) for other in moves.neighbours(self._program, mask, limit, seed)]

    def smallest(self, n: int, seed: int = 0) -> list[Structure]:
        """Up to n varied valid structures, none of which holds a smaller valid one.

        Args:
            n: How many structures are wanted.
            seed: The same seed gives the same structures.
        """
        return [] if self.empty else [self._structure(bits(mask)) for mask in moves.smallest(self._program, n, seed)]

    def propose(
        self, blocks: Sequence[Mapping[Structure, float]], weights: Mapping[Instance, float], n: int
    ) -> list[Structure]:
        """Up to n valid structures with the lowest costs, the cheapest first. See `search/proposals.lp`.

        Args:
            blocks: For each block, the costs of some subsets of its instances. A structure pays for the cheapest
                one that it holds. The empty subset must be among them.
            weights: What each other instance of a structure costs. Those that are left out cost nothing.
            n: How many structures are wanted.
        """
        scored = [{tuple(map(self._atoms.__getitem__, own)): cost for own, cost in block.items()} for block in blocks]
        own_weights = {self._atoms[instance]: weight for instance, weight in weights.items()}
        found = proposals.cheapest(self._program, scored, own_weights, n)
        return [self._structure(atom - 1 for atom in atoms) for atoms in found]

    @cached_property
    def _extensions(self) -> proposals.Extensions:
        return proposals.Extensions(self._program)

    def admits(self, instances: Iterable[Instance]) -> bool:
        """Whether some valid structure has all these instances."""
        return self._extensions.exist([self._atoms[instance] for instance in instances])

    def needs(self, instance: Instance) -> bool:
        """Whether every valid structure has this instance."""
        return not self._solver.attempt([-self._atoms[instance]])[0]

    def groups(self, constraints: Sequence[Constraint]) -> list[Groups]:
        """For each constraint, for each binding that counts, for each item that takes part, the matched instances.

        Items keep their order, except that a repeated one stands once.

        Args:
            constraints: Any constraints on the processes of the library.
        """
        found: list[Groups] = []
        for batch in batches(self.library, constraints):
            named = {f"candidate_{number}": one for number, one in enumerate(batch, 1)}
            library = replace(self.library, constraints=named, max_processes=None)
            found += isolation.run(ground_groups, library, self._encodings).values()
        return found

    def allowed_groups(self, kind: str, groups: Sequence[Sequence[int]]) -> list[bool]:
        """What the encodings make of some imagined groups under one type of constraint.

        Args:
            kind: The type, such as "exactly-one".
            groups: For each group, for each of its items, the number of chosen instances that the item matches.
        """
        return isolation.run(partial(ground_verdicts, kind, groups), self.library, self._encodings)

    def resolve(self, instance: Instance | str, where: Location | None = None) -> Instance:
        """The library's instance for a label, whose symmetric roles may be in any order.

        Args:
            instance: An instance, or a label such as "monod(fox, hare)".
            where: The place that an error names.
        """
        instance = Instance.parse(instance, where) if isinstance(instance, str) else instance
        if instance in self._atoms:
            return instance
        if (process := self.library.processes.get(instance.process)) is None:
            raise unknown("process", instance.process, self.library.processes, where)
        for name in instance.entities:
            if name not in self.library.entities:
                raise unknown("entity", name, self.library.entities, where)
        if len(instance.entities) == len(process.roles):
            ordered = Instance(instance.process, in_label_order(process, instance.entities))
            if ordered in self._atoms:
                return ordered
        labels = (str(other) for other in self.instances if other.process == instance.process)
        raise unknown("instance", str(instance), labels, where)

    def _resolved(self, structure: Iterable[Instance] | str) -> Structure:
        return Structure(map(self.resolve, Structure.parse(structure) if isinstance(structure, str) else structure))

    def require(self, structure: Iterable[Instance] | str) -> Structure:
        """The valid structure that some instances or their labels name, or an error that says what it breaks.

        Args:
            structure: Instances, or their labels joined by semicolons.
        """
        found = self._resolved(structure)
        if found not in self:
            raise InputError(f"'{found}' is not a valid structure. It breaks:\n{self.why_invalid(found)}")
        return found

    def why_empty(self) -> str:
        """A minimal set of conflicting constraints, with their lines and entities. Empty if a structure is valid."""
        return explaining.why_empty(self._reasoner)

    def why_invalid(self, structure: Iterable[Instance] | str) -> str:
        """The constraints and rules that a structure breaks, in indented lines. Empty if it is valid.

        Args:
            structure: Instances, or their labels joined by semicolons.
        """
        return explaining.why_invalid(self._reasoner, self._literals(self._resolved(structure)))

    def matched(self, items: Items) -> dict[Item, set[Instance]]:
        """The instances that each item matches under any binding.

        Args:
            items: Items such as "monod(G, _)", as one text or several.
        """
        asked = list(dict.fromkeys(self._items(items)))
        found = self.groups([Constraint("necessary", (item,)) for item in asked])
        return {item: set().union(*chain(*groups)) for item, groups in zip(asked, found, strict=True)}

    def why_chosen(self, items: Items) -> str:
        """Why each item, or one of its instances, is always or never chosen; or else how often it is.

        Args:
            items: Items such as "monod(G, _)", as one text or several.
        """
        atoms = {item: sorted(map(self._atoms.__getitem__, found)) for item, found in self.matched(items).items()}
        texts = (explaining.why_chosen(self._reasoner, str(item), own) for item, own in atoms.items())
        return self.why_empty() or "\n".join(texts)

    def implied(self) -> list[Requirement]:
        """The constraints and rules that remove no structure that the others allow."""
        return [requirement for requirement in self._reasoner.requirements if self._reasoner.implied(requirement)]

    def unconstrained(self) -> list[Instance]:
        """The instances on which no constraint or rule depends, apart from `max_processes`."""
        requirements = self._reasoner.requirements.items()
        atoms = [atom for requirement, own in requirements if requirement.kind != "max_processes" for atom in own]
        concerned = set(self._reasoner.concerned(atoms))
        return [instance for place, instance in enumerate(self.instances) if place not in concerned]
