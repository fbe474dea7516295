"""What a fit is given, and what it gives. All of it can be pickled and sent to another machine."""

import math
from typing import NamedTuple

from scipm_asp.estimation.types import Values
from scipm_asp.structure import Structure

_AGREEING = 3


class Task(NamedTuple):
    """One attempt at a structure.

    It draws `starts` fresh starts, and more from `warm_starts`, which are the values of related structures. `earlier`
    is the best that the structure has reached so far. A fit whose deviance stays above `polish_cutoff` is not polished.
    With neither kind of start, the attempt polishes `earlier` to the end.
    """

    structure: Structure
    seed: int
    starts: int
    warm_starts: tuple[Values, ...] = ()
    earlier: "Fit | None" = None
    polish_cutoff: float = math.inf


class Fit(NamedTuple):
    """A structure's best values and their scores, or else the reason why there are none.

    `deviance` is what a fit minimises: twice `nll`, plus the priors, plus BIC's penalty for the `noise_count` values of
    the noise that are fitted beside the `k` of the model. `agreeing` of the `starts` that were tried ended there.
    """

    structure: Structure
    deviance: float = math.inf
    error: float = math.inf
    nll: float = math.inf
    k: int = 0
    noise_count: int = 0
    values: Values | None = None
    starts: int = 0
    agreeing: int = 0
    test_error: float | None = None
    failure: str | None = None

    @property
    def confirmed(self) -> bool:
        """Whether so many starts agree that a better optimum is unlikely."""
        return not self.k or self.agreeing >= _AGREEING
