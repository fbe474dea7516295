"""Where a guided search can start, and where it can go next. Structures are masks of instances here."""

import random
from itertools import islice, zip_longest

from scipm_asp.space.program import GroundProgram
from scipm_asp.space.solver import Solver, bits

MAX_REPAIRS = 64
_CONFLICTS = 300


def neighbours(program: GroundProgram, mask: int, limit: int, seed: int) -> list[int]:
    """Flip each instance, and repair the structure in each way that changes a minimal set of others.

    If there are more than `limit`, every flip gets its turn before any gets another.
    """
    literals = [atom if mask >> (atom - 1) & 1 else -atom for atom in range(1, program.size + 1)]
    random.Random(seed).shuffle(literals)
    solver = Solver(program, preferred=literals, conflicts=_CONFLICTS)
    repairs: dict[int, list[int]] = {}
    found: set[int] = set()
    for asked, most in (0, 1), (1, MAX_REPAIRS):
        for literal in literals:
            if len(found) < limit and len(repairs.get(literal, ())) >= asked:
                repairs[literal] = solver.some([-literal], most) or repairs.get(literal, [])
                found.update(repairs[literal])
    in_turns = dict.fromkeys(other for turn in zip_longest(*repairs.values()) for other in turn if other is not None)
    return list(in_turns)[:limit]


def scattered(program: GroundProgram, n: int, seed: int) -> list[int]:
    """Up to n structures, each as close to a random choice of instances as a valid one can be."""
    rng, atoms = random.Random(seed), range(1, program.size + 1)
    wishes = ([rng.choice((atom, -atom)) for atom in rng.sample(atoms, len(atoms))] for _ in range(n))
    return list(dict.fromkeys(mask for wish in wishes for mask in islice(Solver(program, preferred=wish).answers(), 1)))


def smallest(program: GroundProgram, n: int, seed: int) -> list[int]:
    """Up to n structures that hold no smaller valid one. Each comes from shunning the instances in a new order."""
    rng, literals = random.Random(seed), [-atom for atom in range(1, program.size + 1)]
    found: list[int] = []
    while len(found) < n:
        rng.shuffle(literals)
        others = program.forbidding([place + 1 for place in bits(mask)] for mask in found)
        if (mask := next(Solver(others, preferred=literals).answers(), None)) is None:
            break
        found.append(mask)
    return found
