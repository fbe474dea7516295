"""Making use of zeros: in the LU factors that implicit steps need, and in the sensitivities."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Integers


class Factors(NamedTuple):
    """States are eliminated in this `order`. The factors have a slot for each state's pivot, and then the rest by rows.

    Each state's `marks` are where its slots of L begin, where those of U begin, and where they end. `cells` has each
    slot's row and column.
    """

    order: Integers
    marks: Integers
    cells: list[tuple[int, int]]


@lru_cache(maxsize=256)
def factor_pattern(jacobian: tuple[tuple[int, ...], ...]) -> Factors:
    """The pattern for a Jacobian with these columns in each row.

    The next pivot is always the diagonal entry that can cause the least fill (Markowitz 1957).
    """
    count = len(jacobian)
    right = [set(row) - {i} for i, row in enumerate(jacobian)]
    below, left = [set[int]() for _ in jacobian], [list[int]() for _ in jacobian]
    for i, row in enumerate(right):
        for j in row:
            below[j].add(i)
    waiting = {i: len(right[i]) * len(below[i]) for i in range(count)}
    order, marks, cells = [], np.zeros((count, 3), np.int32), [(i, i) for i in range(count)]
    while waiting:
        pivot = min(waiting, key=waiting.__getitem__)
        del waiting[pivot]
        for i in below[pivot]:
            left[i].append(pivot)
            right[i] |= right[pivot]
            right[i] -= {i, pivot}
        for j in right[pivot]:
            below[j] |= below[pivot]
            below[j] -= {j, pivot}
        waiting |= {i: len(right[i]) * len(below[i]) for i in below[pivot] | right[pivot]}
        order.append(pivot)
        upper = len(cells) + len(left[pivot])
        marks[pivot] = len(cells), upper, upper + len(right[pivot])
        cells += [(pivot, j) for j in (*left[pivot], *sorted(right[pivot]))]
    return Factors(np.array(order, np.int32), marks, cells)


def shared_places(sources: Mapping[str, Collection[str]], columns: Sequence[str]) -> tuple[dict[str, int], Integers]:
    """Let columns that reach no state together share a place among the sensitivities (Curtis, Powell and Reid 1974).

    `sources` has the states and columns that each state depends on directly. The results are each column's place, and
    for each state and place the number of the column that is there, or 0 if none is.
    """
    readers: dict[str, list[str]] = {}
    for state, own in sources.items():
        for name in own:
            readers.setdefault(name, []).append(state)
    rows, places, taken = {state: k for k, state in enumerate(sources)}, {}, list[set[str]]()
    owners = np.zeros((len(rows), len(columns)), np.int32)
    for number, column in enumerate(columns):
        reached, front = set[str](), {column}
        while front := {state for name in front for state in readers.get(name, ())} - reached:
            reached |= front
        place = places[column] = next((k for k, own in enumerate(taken) if own.isdisjoint(reached)), len(taken))
        if place == len(taken):
            taken.append(set())
        taken[place] |= reached
        owners[[rows[state] for state in reached], place] = number
    return places, owners[:, : len(taken)].copy()
