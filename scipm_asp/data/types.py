"""Measurements once they are read and tied to a library's variables. Variables go by `entity.variable`."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scipm_asp.library.types import InitialRange

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]


class Signal(NamedTuple):
    """An input at strictly rising times, without gaps. It keeps its first and last value outside them."""

    time: Floats
    value: Floats
    hold: bool


class Doses(NamedTuple):
    """Amounts that are added to a state at once, in order. Each follows the measurements of its time and `turn`."""

    time: Floats
    amount: Floats
    turn: Integers


@dataclass(frozen=True, eq=False)
class Experiment:
    """One time series.

    `time` is sorted, repeats for replicates, and is never before `start`. `observed` has a column as long as `time`
    for every observed variable of the dataset, with NaN for gaps. `initial` holds the states whose initial value is
    known as a number. If the times were dates, `epoch` is the ISO date of time 0. A time of `inf` is at rest.

    `censored` has, for variables with such cells, -1 where the true value is below the one in `observed`, 1 where it
    is above, and else 0. `infusions` are held rates at which doses flow into states. `turn` counts, for each row, the
    dose rows of the same time that came before it, and is None if no measurement follows a dose of its own time.

    `constants` has the columns that equations, initial values and doses read, and `row_values` those that a noise's
    `sd` reads, as long as `time`. `groups` has this experiment's label in each column that a parameter is `by`.
    `file` and `lines` say where each variable's measurements were read; they are for messages only. `lines` are as long
    as `time`, and 0 where there is none. `absent` has the states whose column was all zeros: they start at 0 here.
    In held-out rows, `measured_until` has each variable's last training time, from which its next value accumulates.
    """

    name: str
    start: float
    time: Floats
    observed: dict[str, Floats]
    inputs: dict[str, Signal]
    initial: dict[str, float]
    epoch: str | None = None
    censored: dict[str, Integers] = field(default_factory=dict)
    doses: dict[str, Doses] = field(default_factory=dict)
    infusions: dict[str, Signal] = field(default_factory=dict)
    turn: Integers | None = None
    constants: dict[str, float] = field(default_factory=dict)
    row_values: dict[str, Floats] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    file: str = ""
    lines: dict[str, Integers] = field(default_factory=dict)
    absent: tuple[str, ...] = ()
    measured_until: dict[str, float] = field(default_factory=dict)

    @property
    def observations(self) -> int:
        return sum(int(np.isfinite(column).sum()) for column in self.observed.values())


@dataclass(frozen=True, eq=False)
class Dataset:
    """Experiments that are fitted together.

    `columns` names the column behind each observed variable. `fitted_initial` has the states whose initial values
    some experiment does not know; with `Experiment.initial` it covers all states but those that start from a formula.
    `headers` has the title, unit included, of the "time" column and of each observed variable's and input's column.
    `left_out` names the experiments in which everything is absent. `notes` on the reading are not stored.
    """

    experiments: tuple[Experiment, ...]
    columns: dict[str, str]
    fitted_initial: dict[str, InitialRange]
    unused_columns: tuple[str, ...] = ()
    headers: dict[str, str] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def observations(self) -> int:
        return sum(experiment.observations for experiment in self.experiments)
