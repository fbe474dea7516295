"""A population of points in a fit."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.types import Floats
from scipm_asp.estimation.scales import Box

_SAME = 0.04  # points that differ by less than this share of each range are taken to be in one basin


@dataclass(frozen=True)
class Points:
    """Values and their misfits. Each of `roots` has a bit set for every start that led to its point.

    `steps` are those that each took to simulate, or infinite before that.
    """

    values: Floats
    misfits: Floats
    roots: NDArray[np.object_]
    steps: Floats

    def __len__(self) -> int:
        return len(self.misfits)

    def __getitem__(self, which: Any) -> "Points":
        return Points(self.values[which], self.misfits[which], self.roots[which], self.steps[which])

    def __add__(self, other: "Points") -> "Points":
        return Points(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def best(self) -> float:
        return float(self.misfits.min(initial=math.inf))

    def ranked(self) -> "Points":
        """Those that could be simulated, best first."""
        return self[np.argsort(self.misfits, kind="stable")[: np.count_nonzero(self.misfits < math.inf)]]

    def within(self, factor: float) -> "Points":
        return self[self.misfits <= factor * self.best]

    def cycled(self, count: int) -> "Points":
        return self[np.arange(count if len(self) else 0) % max(len(self), 1)]

    def distinct(self, box: Box) -> "Points":
        """Each point that is close to an earlier one is merged into it."""
        if len(self) < 2:
            return self
        position = box.position(self.values)
        close = (np.abs(position[:, None] - position).max(axis=2, initial=0.0) < _SAME).tolist()
        leaders, roots = list[int](), self.roots.copy()
        for k, row in enumerate(close):
            if (twin := next((leader for leader in leaders if row[leader]), None)) is None:
                leaders.append(k)
            else:
                roots[twin] |= roots[k]
        return Points(self.values, self.misfits, roots, self.steps)[leaders]

    def starts(self) -> int:
        """How many starts led to these points."""
        return int(reduce(or_, self.roots, 0)).bit_count()


def unjudged(values: Floats, misfit: float = math.inf) -> Points:
    return Points(values, np.full(len(values), misfit), np.zeros(len(values), object), np.full(len(values), np.inf))
