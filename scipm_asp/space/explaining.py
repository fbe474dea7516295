"""Says why a space is empty, why a structure is invalid, and why a process is always or never chosen."""

from collections.abc import Iterator, Sequence

from scipm_asp.space.program import simplify
from scipm_asp.space.reasons import Reasoner, Requirement
from scipm_asp.space.solver import Solver
from scipm_asp.space.wording import brief, some

_OWN_RULES = "  no constraint is to blame, but a rule or an edited encoding that derives or withholds chosen(...)"
_EXPLAINED = 6


def _holding(reasoner: Reasoner, requirement: Requirement, atom: int, chosen: set[int]) -> str:
    """What a structure has of the instances that one violation concerns."""
    if requirement.kind == "max_processes":
        return f"it has {len(chosen)} instances"
    places = [] if requirement.kind == "rule" else reasoner.concerned([atom])
    taken = some(reasoner.grounding.instances[place] for place in places if place in chosen)
    left = some(reasoner.grounding.instances[place] for place in places if place not in chosen)
    if taken:
        return f"it has {taken}" + (f", but not {left}" if left and requirement.kind == "always-together" else "")
    return left and (f"it has none of {left}" if len(places) > 1 else f"it lacks {left}")


def _lines(reasoner: Reasoner, requirement: Requirement, atoms: list[int], chosen: set[int] | None) -> Iterator[str]:
    """A requirement with its place, and below it the entities for which it matters."""
    constraint = reasoner.library.constraints.get(requirement.name)
    items = constraint.items if constraint else ()
    yield "  " + ": ".join(filter(None, [str(requirement.where or ""), str(requirement), some(items, ", ")]))
    instantiated = {instance.process for instance in reasoner.grounding.instances}
    yield from (f"    {item} has no instance" for item in items if item.process not in instantiated)
    for atom in atoms[:_EXPLAINED]:
        case = reasoner.cases[atom] and f"for {reasoner.cases[atom]}"
        holding = "" if chosen is None else _holding(reasoner, requirement, atom, chosen)
        if case or holding:
            yield "    " + ": ".join(filter(None, [case, holding]))
    if len(atoms) > _EXPLAINED:
        yield f"    and {len(atoms) - _EXPLAINED:,} more"


def _because(reasoner: Reasoner, requirements: dict[Requirement, list[int]], chosen: set[int] | None = None) -> str:
    lines = (
        line for requirement, atoms in requirements.items() for line in _lines(reasoner, requirement, atoms, chosen)
    )
    return "\n".join(lines) or _OWN_RULES


def why_empty(reasoner: Reasoner) -> str:
    if (conflict := reasoner.conflict()) is None:
        return ""
    if not conflict:
        return "No structure is valid: the rules have no answer, even without the constraints. Look for 'a :- not a.'"
    problem = "These conflict, and would not if any one were dropped" if len(conflict) > 1 else "This cannot be met"
    text = f"No structure is valid. {problem}:\n{_because(reasoner, conflict)}"
    if any(requirement.kind == "max_processes" for requirement in conflict):
        unlimited = reasoner.enforcing(
            requirement for requirement in reasoner.requirements if requirement.kind != "max_processes"
        )
        if fewest := reasoner.counter.fewest(unlimited):
            text += f"\nWithout max_processes, the smallest structure has {fewest:,} instances."
    return text


def why_invalid(reasoner: Reasoner, literals: Sequence[int]) -> str:
    broken = reasoner.violations(literals)
    chosen = {literal - 1 for literal in literals if literal > 0}
    return "" if broken == {} else _because(reasoner, broken or {}, chosen)


def _why_settled(reasoner: Reasoner, name: str, atoms: Sequence[int]) -> str:
    """Why every structure has one of the atoms, or none has. Empty if neither is so."""
    for verdict, forbidden in ("never", [[-atom for atom in atoms]]), ("always", [[atom] for atom in atoms]):
        if (conflict := reasoner.conflict(forbidden)) is not None:
            return f"{name} is {verdict} chosen, because of:\n{_because(reasoner, conflict)}"
    return ""


def _maybe_settled(reasoner: Reasoner, atoms: Sequence[int]) -> list[int]:
    """The atoms for which clingo does not soon find both an answer with and one without."""
    solver = Solver(simplify(reasoner.enforcing(reasoner.requirements)), conflicts=100)
    seen_with = seen_without = 0
    settled = []
    for atom in atoms:
        for literal, seen in (atom, seen_with), (-atom, seen_without):
            if not seen >> (atom - 1) & 1:
                for mask in solver.some([literal], 1):
                    seen_with, seen_without = seen_with | mask, seen_without | ~mask
        if not (seen_with & seen_without) >> (atom - 1) & 1:
            settled.append(atom)
    return settled


def why_chosen(reasoner: Reasoner, name: str, atoms: Sequence[int]) -> str:
    """Whether and why the instances that go by a name are chosen, together and one by one."""
    if not atoms:
        return f"{name} is never chosen: it has no instance, since no entities fit its roles."
    if not (summary := _why_settled(reasoner, name, atoms)):
        valid = reasoner.enforcing(reasoner.requirements)
        total, without = (reasoner.counter.count(p) for p in (valid, valid.forbidding([atom] for atom in atoms)))
        summary = f"{name} is chosen in {brief(total - without)} of the {brief(total)} structures."
    if len(atoms) == 1 or summary.startswith(f"{name} is never"):
        return summary
    settled = _maybe_settled(reasoner, atoms)
    lines = [
        _why_settled(reasoner, str(reasoner.grounding.instances[atom - 1]), [atom]) for atom in settled[:_EXPLAINED]
    ]
    if len(settled) > _EXPLAINED:
        lines.append(
            f"{len(settled) - _EXPLAINED:,} more of its instances may be settled too: ask for one by its label."
        )
    return "\n".join(filter(None, [summary, *lines]))
