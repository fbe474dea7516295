"""A model's free-running predictions, and its error on data that the fit never saw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.dynamics.protocol import total, with_states
from scipm_asp.dynamics.system import System
from scipm_asp.dynamics.trajectories import ensemble
from scipm_asp.errors import InputError
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.types import Problem, Values
from scipm_asp.estimation.unknowns import group_name
from scipm_asp.expressions.tree import symbol
from scipm_asp.full_names import base_of
from scipm_asp.library.types import BY_EXPERIMENT


def _in_new_experiment(values: list[Any]) -> Any:
    """The mean of the fitted experiments' values.

    Arrays of draws take each experiment's in turn, since a new one may differ from the mean as much as they do.
    """
    if not np.ndim(values[0]):
        return sum(values) / len(values)
    draws = np.arange(len(values[0]))
    return np.array(values)[draws % len(values), draws]


def held_out_experiments(problem: Problem, values: Values) -> list[Experiment]:
    """The held-out experiments, with every initial value set and none fitted to them.

    Rows that continue an experiment start from its fitted values. A separate experiment takes what it does not know
    from the mean of the fitted ones.
    """
    experiments = problem.held_out.experiments if problem.held_out else ()
    pairs = list(zip(values.initial, problem.data.experiments, strict=True))
    new = {n: _in_new_experiment([own[n] for own, e in pairs if n not in e.absent]) for n in values.initial[0]}
    fitted = values.initial if problem.continues else [new] * len(experiments)
    return [replace(e, initial=own | e.initial) for e, own in zip(experiments, fitted, strict=True)]


def parameters_in(experiment: Experiment, system: System, values: Values) -> dict[str, float]:
    """Each fitted parameter's value in an experiment. One that differs by experiment takes its mean in a new one."""
    found = {}
    for name, parameter in system.parameters.items():
        own = group_name(name, parameter, experiment)
        if own in values.parameters:
            found[name] = values.parameters[own]
        elif parameter.by == BY_EXPERIMENT:
            found[name] = _in_new_experiment([x for key, x in values.parameters.items() if base_of(key) == name])
        elif parameter.by:
            raise InputError(f"'{experiment.name}' needs {own}, but no fitted experiment is in that group")
    return found


def free_run(
    prepared: PreparedData, system: System, values: Values, experiments: Sequence[Experiment]
) -> dict[str, Floats]:
    """Each observed variable on the rows of these experiments, which know their initial values.

    One that accumulates has its total since the measurement before.
    """
    summed = [name for name, own in prepared.measured.items() if own.variable.accumulate]
    extended = [
        replace(
            e,
            time=np.append(e.time, [e.measured_until.get(name, e.start) for name in summed]),
            turn=None if e.turn is None else np.append(e.turn, np.zeros(len(summed), np.int32)),
        )
        for e in experiments
    ]
    (found,) = ensemble(
        with_states(system, {total(name): symbol(name) for name in summed}),
        [own.quantity for own in prepared.measured.values()],
        extended,
        [parameters_in(e, system, values) for e in experiments],
        prepared.sizes,
    )
    parts = np.split(found.values, np.cumsum([len(e.time) for e in extended])[:-1])
    for experiment, part in zip(experiments, parts, strict=True):
        for row, name in enumerate(summed, len(experiment.time)):
            column, seen = (
                part[:, list(prepared.measured).index(name)],
                np.flatnonzero(np.isfinite(experiment.observed[name])),
            )
            _, first, place = np.unique(experiment.time[seen], return_index=True, return_inverse=True)
            column[seen] = np.diff(column[seen[first]], prepend=column[row])[place]
    rows = np.concatenate([part[: len(e.time)] for e, part in zip(experiments, parts, strict=True)])
    return dict(zip(prepared.measured, rows.T, strict=True))


def starting_states(
    prepared: PreparedData, system: System, values: Values, experiments: Sequence[Experiment]
) -> list[dict[str, float]]:
    """For each experiment, the initial values that are formulas or states of rest."""
    found: list[dict[str, float]] = [{} for _ in experiments]
    starts = [replace(e, time=np.array([e.start]), turn=None) for e in experiments]
    given = [parameters_in(e, system, values) for e in experiments] if system.initial or system.steady else []
    # Formulas need no integration, and so are known even where another state has an unknown rate.
    still = replace(system, terms=dict.fromkeys(system.terms, ()), steady=frozenset(), events=())
    for own, states in (still, system.initial.keys() - system.steady), (system, system.steady):
        if names := sorted(states):
            for row, values_at in zip(
                found,
                ensemble(own, list(map(symbol, names)), starts, given, prepared.sizes)[0].values.tolist(),
                strict=True,
            ):
                row.update(zip(names, values_at, strict=True))
    return found


def held_out_error(prepared: PreparedData, system: System, values: Values) -> float | None:
    """The run's error on the held-out rows, with the scales of the fitted ones. Infinite if the simulation fails."""
    if (data := prepared.problem.held_out) is None:
        return None
    simulated = free_run(prepared, system, values, held_out_experiments(prepared.problem, values))
    return prepared.held_out_loss.error_of(data, simulated)
