"""Measurements once they are read and tied to a library's variables. Variables go by `entity.variable`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scipm_asp.library.types import InitialRange

Floats = NDArray[np.float64]


class Signal(NamedTuple):
    """An input at strictly rising times, without gaps. It keeps its first and last value outside them."""

    time: Floats
    value: Floats
    hold: bool


@dataclass(frozen=True, eq=False)
class Experiment:
    """One time series.

    `time` is sorted, repeats for replicates, and is never before `start`. `observed` has a column as long as `time`
    for every observed variable of the dataset, with NaN for gaps. `initial` holds the states whose initial value is
    known. If the times were dates, `epoch` is the ISO date of time 0.
    """

    name: str
    start: float
    time: Floats
    observed: dict[str, Floats]
    inputs: dict[str, Signal]
    initial: dict[str, float]
    epoch: str | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Experiments that are fitted together.

    `columns` names the column behind each observed variable. `fitted_initial` has the states whose initial values
    are not known; with `Experiment.initial` it covers all states.
    """

    experiments: tuple[Experiment, ...]
    columns: dict[str, str]
    fitted_initial: dict[str, InitialRange]
    unused_columns: tuple[str, ...] = ()

    @property
    def observations(self) -> int:
        return sum(int(np.isfinite(column).sum()) for e in self.experiments for column in e.observed.values())
