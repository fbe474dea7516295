"""A model's experiments as people think of them, fitted and held-out rows together, and simulations of those."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.dynamics.system import System, reads
from scipm_asp.dynamics.trajectories import Trajectories, ensemble
from scipm_asp.errors import InputError, unknown
from scipm_asp.expressions.tree import Expr
from scipm_asp.fitting.held_out import held_out_experiments, parameters_in
from scipm_asp.results.model import Model

_SMOOTH = 240  # about how many points make a curve look smooth


class Case(NamedTuple):
    """An experiment with every initial value set. Its first `fitted_rows` were fitted, and the rest held out."""

    experiment: Experiment
    fitted_rows: int


def cases(model: Model, which: int | str | None = None) -> list[Case]:
    """All of a model's experiments, or the one with this name or this place, counted from 1."""
    problem, fitted = model.prepared.problem, model.experiments
    held_out = held_out_experiments(problem, model.values)
    if problem.continues:
        found = [Case(_joined(early, late), len(early.time)) for early, late in zip(fitted, held_out, strict=True)]
    else:
        found = [Case(e, len(e.time)) for e in fitted] + [Case(e, 0) for e in held_out]
    return found if which is None else [found[_place([case.experiment.name for case in found], str(which))]]


def _joined(early: Experiment, late: Experiment) -> Experiment:
    observed = {name: np.concatenate([column, late.observed[name]]) for name, column in early.observed.items()}
    return replace(early, time=np.concatenate([early.time, late.time]), observed=observed)


def _place(names: list[str], which: str) -> int:
    if which in names:
        return names.index(which)
    if which not in map(str, range(1, len(names) + 1)):
        error = unknown("experiment", which, names)
        raise InputError(error.cause, mend=f"Give a number from 1 to {len(names)}, or a name. {error.mend}")
    place, labelled = int(which) - 1, [name for name in names if name.endswith(f" {which}")]
    if labelled and names[place] not in labelled:
        raise InputError(
            f"experiment {which} could be '{names[place]}' or '{labelled[0]}'", mend="Give its whole name."
        )
    return place


def smooth_times(experiment: Experiment, more: Sequence[float] = ()) -> Floats:
    """The experiment's times, its inputs' and any `more`, with enough between them to draw a curve from the start."""
    knots = np.concatenate([[experiment.start, *more], experiment.time, *(s.time for s in experiment.inputs.values())])
    knots = np.unique(knots[(knots >= experiment.start) & (knots <= experiment.time[-1])])
    gaps = np.diff(knots)
    # Crowded measurements hint at fast change, so every gap gets its share, however short it is.
    pieces = np.ceil(np.maximum(_SMOOTH * gaps / gaps.sum(), _SMOOTH / 2 / max(len(gaps), 1)).round(6))
    ends = np.concatenate([[0], np.cumsum(np.maximum(pieces, 1))])
    return np.interp(np.arange(ends[-1] + 1), ends, knots)


def variables(system: System) -> list[str]:
    """The entities' variables in a system: states, then algebraic variables, then inputs."""
    return [*system.states, *sorted(name for name in system.formulas if "(" not in name), *system.inputs]


def trace(
    model: Model,
    experiments: Sequence[Experiment],
    quantities: Sequence[Expr],
    system: System | None = None,
    parameters: Mapping[str, float] | None = None,
) -> list[Trajectories]:
    """For each experiment, the quantities at its times. A failure spoils as little as it can."""

    def simulated(some: Sequence[Experiment], wanted: Sequence[Expr]) -> Trajectories:
        given = [{**parameters_in(e, model.system, model.values), **(parameters or {})} for e in some]
        return ensemble(system or model.system, wanted, some, given, model.prepared.sizes)[0]

    def alone(experiment: Experiment) -> Trajectories:
        whole = simulated([experiment], quantities)
        # A state that no measurement depends on may blow up without harm to the measured ones.
        measured = (system or model.system).upstream(model.prepared.measured)
        safe = {*measured.states, *measured.formulas, *measured.inputs, *measured.parameters, "t"}
        columns = [k for k, quantity in enumerate(quantities) if safe.issuperset(reads(quantity))]
        if whole.failure and 0 < len(columns) < len(quantities):
            whole.values[:, columns] = simulated([experiment], [quantities[k] for k in columns]).values
        return whole

    together = simulated(experiments, quantities)
    if together.failure:
        return [alone(experiment) for experiment in experiments]
    parts = np.split(together.values, np.cumsum([len(e.time) for e in experiments])[:-1])
    return [Trajectories(part, None) for part in parts]
