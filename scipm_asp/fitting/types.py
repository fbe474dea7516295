"""What a fit is given, and what it gives. All of it can be pickled and sent to another machine."""

import math
from typing import NamedTuple

from scipm_asp.estimation.noise import NoiseModel
from scipm_asp.estimation.types import Values
from scipm_asp.structure import Structure

_SMOOTH = 0.25  # where this share of single starts reach the best, the error surface has few basins
_SMOOTH_REPEATS, _ROUGH_REPEATS = 1, 4  # the independent searches that must reach an optimum to confirm it


class Leader(NamedTuple):
    """What others need to know of the best fit so far."""

    structure: Structure
    deviance: float
    k: int
    noise: NoiseModel
    sensitive: bool = False


class Task(NamedTuple):
    """One attempt at a structure.

    It draws `starts` fresh starts, and more from `warm_starts`, which are the values of related structures. `earlier`
    is the best that the structure has reached so far. A fit whose deviance stays above `polish_cutoff` is not polished.
    With neither kind of start, the attempt polishes `earlier`: to the end if there is no cutoff, and otherwise after
    choosing its noise anew, beside the `leader`.

    With `patience`, it is a whole search: it hops between basins until so many generations bring nothing. Unless it
    `continues` from `earlier`, it is independent of that. It is given up at the `deadline`, a time since the epoch.
    """

    structure: Structure
    seed: int
    starts: int
    warm_starts: tuple[Values, ...] = ()
    earlier: "Fit | None" = None
    polish_cutoff: float = math.inf
    patience: int = 0
    continues: bool = False
    deadline: float = math.inf
    leader: Leader | None = None

    @property
    def explores(self) -> bool:
        return bool(self.starts or self.warm_starts)


class Fit(NamedTuple):
    """A structure's best values and their scores, or else the reason why there are none.

    `deviance` is what a fit minimises: twice `nll`, plus the priors, plus BIC's penalty for the `noise_count` values of
    the noise that are fitted beside the `k` of the model. `agreeing` of the `starts` that were tried ended there, and
    `repeats` of the independent whole `searches`. All of that took so many nominal `seconds`. The trajectory is
    `sensitive` if a loose integration loses it, as in chaos.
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
    searches: int = 0
    repeats: int = 0
    seconds: float = 0.0
    sensitive: bool = False

    @property
    def smooth(self) -> bool:
        return self.agreeing >= _SMOOTH * self.starts and self.repeats == self.searches

    @property
    def repeats_needed(self) -> int:
        """A fit that follows a chaotic trajectory from start to end can be in no other basin."""
        return 0 if not self.k or self.sensitive else _SMOOTH_REPEATS if self.smooth else _ROUGH_REPEATS

    @property
    def confirmed(self) -> bool:
        """Whether so many independent searches agree that a better optimum is unlikely."""
        return self.repeats >= self.repeats_needed
