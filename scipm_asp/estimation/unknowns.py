"""The values that a fit looks for, and how they are laid out for the kernel."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.dynamics.protocol import initial
from scipm_asp.estimation.types import Values
from scipm_asp.full_names import FullName
from scipm_asp.library.types import BY_EXPERIMENT, Parameter


def group_name(name: str, parameter: Parameter, experiment: Experiment) -> str:
    """The name of the value that a parameter has in an experiment."""
    if not parameter.by:
        return name
    label = experiment.name if parameter.by == BY_EXPERIMENT else experiment.groups[parameter.by]
    return str(FullName.parse(name).in_group(parameter.by, label))


class Unknown(NamedTuple):
    """One value, with its range, guess and prior in `bounds`.

    `source` is the parameter or state that it belongs to. `experiment` is None unless it is an experiment's own
    initial value. It is held where its range is a single number.
    """

    name: str
    kind: Literal["parameter", "initial", "noise"]
    bounds: Parameter
    source: str
    experiment: int | None = None

    def of(self, values: Values) -> float:
        """Its value among these, or NaN."""
        if self.kind == "initial":
            return values.initial[self.experiment or 0].get(self.name, math.nan) if values.initial else math.nan
        return (values.parameters if self.kind == "parameter" else values.noise).get(self.name, math.nan)


class Column(NamedTuple):
    """A value that the tape reads, and the unknown that it stands for in each experiment."""

    symbol: str
    unknowns: list[Unknown]
    local: bool


def parameter_column(
    name: str, bounds: Parameter, experiments: Sequence[Experiment], kind: Literal["parameter", "noise"], dynamic: bool
) -> Column:
    names = [group_name(name, bounds, experiment) for experiment in experiments]
    unknowns = {own: Unknown(own, kind, bounds, name) for own in names}
    return Column(name, [unknowns[own] for own in names], dynamic and bounds.by == BY_EXPERIMENT)


def initial_column(state: str, bounds: Parameter, shared: bool, known: Mapping[int, float], experiments: int) -> Column:
    """An initial value is held at its number in the experiments that know it."""
    one = Unknown(state, "initial", bounds, state)
    unknowns = [one._replace(experiment=None if shared else e) for e in range(experiments)]
    for e, value in known.items():
        unknowns[e] = one._replace(bounds=Parameter(value, value), experiment=e)
    return Column(initial(state), unknowns, not shared)


class Layout:
    """`unknowns` has the local ones of each experiment in turn, then the shared ones. Local columns come first."""

    def __init__(self, columns: Sequence[Column], experiments: int) -> None:
        local = [column for column in columns if column.local]
        shared = {(u.name, u.experiment): u for column in columns if not column.local for u in column.unknowns}
        places = {key: len(local) + k for k, key in enumerate(shared)}
        self.local, self.breadth = len(local), len(local) + len(shared)
        self.unknowns = [*(column.unknowns[e] for e in range(experiments) for column in local), *shared.values()]
        self.place = np.empty((experiments, len(columns)), np.int32)
        for k, column in enumerate(columns):
            self.place[:, k] = k if column.local else [places[u.name, u.experiment] for u in column.unknowns]

    def seen_by(self, experiment: int) -> list[int]:
        """The unknowns that an experiment sees."""
        first_shared = len(self.unknowns) - self.breadth + self.local
        return [
            *range(experiment * self.local, (experiment + 1) * self.local),
            *range(first_shared, len(self.unknowns)),
        ]

    def vector(self, values: Values) -> Floats:
        """The unknowns that `values` has, with NaN for the rest."""
        return np.array([u.bounds.low if u.bounds.fixed else u.of(values) for u in self.unknowns])
