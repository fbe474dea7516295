"""What a fit is given, and what it gives. All of it can be pickled and sent to another machine."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from scipm_asp.data.types import Dataset
from scipm_asp.library.types import Library
from scipm_asp.structure import Structure


@dataclass(frozen=True, eq=False)
class Problem:
    """What all fits of a run share. If `continues`, the held-out rows follow on from the fitted experiments."""

    library: Library
    data: Dataset
    loss: str = "gaussian"
    held_out: Dataset | None = None
    continues: bool = False


class Values(NamedTuple):
    """Fitted parameters, and for each experiment the fitted initial values."""

    parameters: dict[str, float]
    initial: list[dict[str, float]]


class Task(NamedTuple):
    """One attempt at a structure.

    It draws `starts` fresh starts, and more from `hints`, which are the values of related structures. `earlier` is
    the best that the structure has reached so far. A fit whose error stays above `hopeless` is not polished.
    With neither starts nor hints, the attempt polishes `earlier` to the end.
    """

    structure: Structure
    seed: int
    starts: int
    hints: tuple[Values, ...] = ()
    earlier: "Fit | None" = None
    hopeless: float = math.inf


class Fit(NamedTuple):
    """A structure's best values and their error, or else the reason why there are none.

    `agreeing` of the `starts` that were tried ended at this error.
    """

    structure: Structure
    error: float = math.inf
    k: int = 0
    values: Values | None = None
    starts: int = 0
    agreeing: int = 0
    test_error: float | None = None
    failure: str | None = None
