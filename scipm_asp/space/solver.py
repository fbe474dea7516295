"""Clingo's solver on a ground program. An answer is a mask whose bit k - 1 is set if atom k is true."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

import clingo

from scipm_asp.space.limits import TooSlow
from scipm_asp.space.program import GroundProgram
from scipm_asp.space.waiting import interruptibly

_BITS = 30
_LARGEST_BATCH = 1024
# What clingo says of the costs that spell out an answer, and of preferences where nothing is left to choose.
_EXPECTED = ("opt-mode=enum: No bound given", "domRec ignored: No domain atoms")


def bits(mask: int) -> list[int]:
    """The places of the set bits, from the lowest."""
    places = []
    while mask:
        lowest = mask & -mask
        places.append(lowest.bit_length() - 1)
        mask ^= lowest
    return places


def _mask(model: clingo.Model) -> int:
    mask = 0
    for word in model.cost:
        mask = mask << _BITS | word
    return mask


def pass_on(_: clingo.MessageCode, message: str) -> None:
    if not message.startswith(_EXPECTED):
        logging.getLogger("scipm_asp").warning(f"clingo: {message.strip()}")


def load(program: GroundProgram, backend: clingo.Backend, name: str | None = None) -> None:
    """Give a ground program to a new solver. With a `name`, further rules can read instance k's atom as `name(k)`."""
    for atom in range(1, max((atom for rule in program.rules for atom in rule.atoms), default=0) + program.size + 1):
        backend.add_atom(clingo.Function(name, [clingo.Number(atom)]) if name and atom <= program.size else None)
    for rule in program.rules:
        if rule.weights is None:
            backend.add_rule(rule.head, rule.body, rule.choice)
        else:
            backend.add_weight_rule(rule.head, rule.bound, list(zip(rule.body, rule.weights, strict=True)), rule.choice)


class Solver:
    """A fresh solver, whose results depend only on the calls made to it.

    With `preferred` literals, the most wanted first, it gives only answers that give up a minimal set of them.
    With `conflicts`, a call gives up after that many dead ends, which unlike a time limit is repeatable.
    """

    def __init__(
        self, program: GroundProgram, preferred: Sequence[int] | None = None, conflicts: int | None = None
    ) -> None:
        options = ["--project=project"] if preferred is None else ["--heuristic=Domain", "--enum-mode=domRec"]
        limit = [] if conflicts is None else [f"--solve-limit={conflicts}"]
        self._control = clingo.Control(["--models=0", "--opt-mode=enum", *options, *limit], logger=pass_on)
        with self._control.backend() as backend:
            load(program, backend)
            backend.add_project(list(range(1, program.size + 1)))
            # Nothing is optimised. The costs spell out the answer, and cost one call where symbols cost one each.
            for start in range(0, program.size, _BITS):
                word = range(min(_BITS, program.size - start))
                backend.add_minimize(start, [(start + bit + 1, 1 << bit) for bit in word])
            for level, literal in enumerate(reversed(preferred or ())):
                sign = clingo.HeuristicType.True_ if literal > 0 else clingo.HeuristicType.False_
                backend.add_heuristic(abs(literal), sign, 1 + level * 30_000 // program.size, 1, [])

    def answers(self) -> Iterator[int]:
        """All answers, as they are asked for. Raises `TooSlow` at the limit on conflicts."""
        with self._control.solve(yield_=True) as handle:
            masks, size = map(_mask, handle), 1
            while True:
                batch: list[int] = interruptibly(partial(list, islice(masks, size)), self._control.interrupt)
                yield from batch
                if len(batch) < size:
                    if not handle.get().exhausted:
                        raise TooSlow
                    return
                size = min(2 * size, _LARGEST_BATCH)

    def some(self, assumptions: Sequence[int], most: int) -> list[int]:
        """Up to `most` answers in which the assumed literals hold. This blocks, so it needs a limit on conflicts."""
        with self._control.solve(assumptions, yield_=True) as handle:
            return list(islice(map(_mask, handle), most))

    def attempt(self, assumptions: Sequence[int] = (), read: Iterable[int] = ()) -> tuple[bool | None, list[int]]:
        """Whether an answer has the assumed literals; None if the solver gave up.

        With True come the literals of `read` that hold in one such answer, and with False some assumptions that clash.
        """

        def work() -> tuple[bool | None, list[int]]:
            with self._control.solve(assumptions, yield_=True) as handle:
                for model in handle:
                    return True, [literal for literal in read if model.is_true(literal)]
                return (False, handle.core()) if handle.get().unsatisfiable else (None, [])

        return interruptibly(work, self._control.interrupt)
