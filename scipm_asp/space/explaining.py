"""Says why a space is empty, why a structure is invalid, and why a process is always or never chosen."""

from collections.abc import Sequence
from functools import partial

from scipm_asp.space.program import simplify
from scipm_asp.space.reasons import Demand, Reasoner
from scipm_asp.space.solver import Solver
from scipm_asp.space.wording import brief, listing, some

_OWN_RULES = "  no constraint is to blame, but a rule or an edited encoding that derives or withholds chosen(...)"
_EXPLAINED = 6


def _detail(reasoner: Reasoner, chosen: set[int] | None, demand: Demand, atom: int) -> str:
    """The entities of one breach, and what its group offers, or what a structure took from it."""
    case = f"for {reasoner.cases[atom]}" if reasoner.cases[atom] else ""
    if demand.kind == "rule":
        return case
    if demand.kind == "max_processes":
        return "" if chosen is None else f"it has {len(chosen)} instances"
    instances, places = reasoner.grounding.instances, reasoner.concerned([atom])
    taken = [place for place in places if place in (chosen or ())]
    offered, left = (some(instances[place] for place in own) for own in (places, sorted({*places} - {*taken})))
    if not places:
        state = "no instance that could be chosen meets it"
    elif chosen is None:
        state = f"over {offered}"
    elif not taken:
        state = f"it has none of {offered}" if len(places) > 1 else f"it lacks {offered}"
    else:
        state = f"it has {some(instances[place] for place in taken)}"
        state += f", but not {left}" if left and demand.kind == "always-together" else ""
    return f"{case}: {state}" if case else state


def _because(reasoner: Reasoner, demands: dict[Demand, list[int]], chosen: set[int] | None = None) -> str:
    return listing(demands, partial(_detail, reasoner, chosen)) or _OWN_RULES


def why_empty(reasoner: Reasoner) -> str:
    if (conflict := reasoner.conflict()) is None:
        return ""
    if not conflict:
        return "No structure is valid: the rules have no answer, even without the constraints. Look for 'a :- not a.'"
    problem = "These conflict, and none is spare" if len(conflict) > 1 else "This cannot be met"
    return f"No structure is valid. {problem}:\n{_because(reasoner, conflict)}"


def why_invalid(reasoner: Reasoner, literals: Sequence[int]) -> str:
    broken = reasoner.breaches(literals)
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
    solver = Solver(simplify(reasoner.enforcing(reasoner.demands)), conflicts=100)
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
        valid = reasoner.enforcing(reasoner.demands)
        total, without = (reasoner.census.count(p) for p in (valid, valid.forbidding([atom] for atom in atoms)))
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
