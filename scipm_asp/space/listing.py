"""Streams a ground program's answers: clingo enumerates each independent part, and these are combined."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice, product

from scipm_asp.space.program import Component, GroundProgram, split
from scipm_asp.space.solver import Solver, bits

_KEPT = 2048  # a part with more answers than this is enumerated afresh when needed, so that memory stays constant


def _places(part: Component, mask: int) -> list[int]:
    return [part.places[bit] for bit in bits(mask)]


def _streamed(parts: Sequence[Component]) -> Iterator[list[int]]:
    """Like `itertools.product`, but without storing its arguments. Each part has more than one answer."""
    streams = [Solver(part.program).answers() for part in parts]
    current = [_places(part, next(stream)) for part, stream in zip(parts, streams, strict=True)]
    while True:
        yield list(chain.from_iterable(current))
        for index, part in enumerate(parts):
            if (mask := next(streams[index], None)) is not None:
                current[index] = _places(part, mask)
                break
            streams[index] = Solver(part.program).answers()
            current[index] = _places(part, next(streams[index]))
        else:
            return


def answers(program: GroundProgram) -> Iterator[list[int]]:
    """Each answer, as the sorted places of its instances."""
    first_answers = cache(lambda program: list(islice(Solver(program).answers(), _KEPT + 1)))
    kept, large, fixed = [], [], []
    for part in split(program):
        if not (masks := first_answers(part.program)):
            return
        if len(masks) > _KEPT:
            large.append(part)
        elif len(masks) == 1:
            fixed += _places(part, masks[0])
        else:
            kept.append(sorted((_places(part, mask) for mask in masks), key=lambda places: (len(places), places)))
    for outer in _streamed(large):
        outer += fixed
        for inner in product(*kept):
            yield sorted(chain(outer, *inner))
