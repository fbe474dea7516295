"""The valid structures that some scores favour. Instances are the numbers of their atoms here."""

from collections.abc import Iterator, Mapping, Sequence

import clingo

from scipm_asp.resources import ENCODINGS
from scipm_asp.space.program import GroundProgram
from scipm_asp.space.solver import Solver, load, pass_on
from scipm_asp.space.waiting import interruptibly

# It says nothing of what is valid, so it is no part of the encodings that users edit and that runs keep.
_ENCODING = ENCODINGS / "search" / "proposals.lp"
_CONFLICTS = 2000  # for one answer. The best so far then stands, which unlike a time limit is repeatable
_STEPS = 10  # in one unit of cost, since clingo's weights are integers
_REMEMBERED = 50  # answers. Looking through more would take longer than solving
_LARGEST = 100_000  # cost, so that sums stay within clingo's 32 bits


def _facts(blocks: Sequence[Mapping[tuple[int, ...], float]], weights: Mapping[int, float]) -> Iterator[str]:
    def steps(cost: float) -> int:
        return round(_STEPS * max(-_LARGEST, min(cost, _LARGEST)))

    for block, costs in enumerate(blocks):
        least = min(costs.values())
        for place, (atoms, cost) in enumerate(costs.items()):
            yield f"subset({block}, ({block}, {place}), {steps(cost - least)})."
            yield from (f"member(({block}, {place}), {atom})." for atom in atoms)
    yield from (f"weight({atom}, {steps(weight)})." for atom, weight in weights.items())


def cheapest(
    program: GroundProgram, blocks: Sequence[Mapping[tuple[int, ...], float]], weights: Mapping[int, float], n: int
) -> list[list[int]]:
    """Up to n answers, each the cheapest that the solver finds among those not yet given."""
    options = ["--models=0", "--opt-heuristic=sign", f"--solve-limit={_CONFLICTS}"]
    control = clingo.Control(options, logger=pass_on)
    with control.backend() as backend:
        load(program, backend, "chosen")
        backend.add_minimize(0, [])  # without it, a solver that has no costs would list every answer
    control.add("base", [], _ENCODING.read_text(encoding="utf-8") + "\n".join(_facts(blocks, weights)))
    control.ground([("base", [])])

    def best() -> list[int] | None:
        shown = None
        with control.solve(yield_=True) as handle:
            for model in handle:
                shown = model.symbols(shown=True)
        return None if shown is None else sorted(symbol.arguments[0].number for symbol in shown)

    found: list[list[int]] = []
    while len(found) < n and (atoms := interruptibly(best, control.interrupt)) is not None:
        found.append(atoms)
        with control.backend() as backend:
            backend.add_rule([], [*atoms, *(-atom for atom in range(1, program.size + 1) if atom not in atoms)])
    return found


class Extensions:
    """Answers whether instances fit into one valid structure. Most answers follow from the solver's earlier ones."""

    def __init__(self, program: GroundProgram) -> None:
        self._atoms = range(1, program.size + 1)
        self._solver = Solver(program, preferred=self._atoms, conflicts=_CONFLICTS)
        self._valid: list[int] = []
        self._clashes: dict[int, list[int]] = {}  # under their lowest atom

    def exist(self, atoms: Sequence[int]) -> bool:
        """Whether an answer has all these atoms. If the solver gives up, it is taken to."""
        mask = _mask(atoms)
        if any(valid & mask == mask for valid in self._valid):
            return True
        if any(clash & mask == clash for atom in atoms for clash in self._clashes.get(atom, ())):
            return False
        if found := self._solver.some(atoms, 1):
            self._valid = [*found, *self._valid[:_REMEMBERED]]
            return True
        possible, clash = self._solver.attempt(atoms)
        if possible is not False:
            return True
        for atom in list(clash):  # the smaller a clash, the more questions it answers
            if self._solver.attempt(rest := [other for other in clash if other != atom])[0] is False:
                clash = rest
        self._clashes.setdefault(min(clash, default=0), []).append(_mask(clash))
        return False


def _mask(atoms: Sequence[int]) -> int:
    return sum(1 << (atom - 1) for atom in atoms)
