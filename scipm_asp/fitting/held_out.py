"""A model's error on data that the fit never saw."""

import math
from dataclasses import replace
from statistics import fmean

import numpy as np

from scipm_asp.data.types import Experiment
from scipm_asp.dynamics.system import System
from scipm_asp.dynamics.timeline import measurements
from scipm_asp.dynamics.trajectories import trajectories
from scipm_asp.fitting.bench import Bench
from scipm_asp.fitting.types import Problem, Values


def held_out_experiments(problem: Problem, values: Values) -> list[Experiment]:
    """The held-out experiments, with every initial value set and none fitted to them.

    Rows that continue an experiment start from its fitted values. A separate experiment takes what it does not know
    from the mean of the fitted ones.
    """
    experiments = problem.held_out.experiments if problem.held_out else ()
    means = {state: fmean(own[state] for own in values.initial) for state in values.initial[0]}
    fitted = values.initial if problem.continues else [means] * len(experiments)
    return [replace(e, initial=own | e.initial) for e, own in zip(experiments, fitted, strict=True)]


def held_out_error(bench: Bench, system: System, values: Values) -> float | None:
    """The run's loss on the held-out rows, with the scales of the fitted ones. Infinite if the simulation fails."""
    data, yardstick = bench.problem.held_out, bench.held_out_yardstick
    if data is None:
        return None
    experiments = held_out_experiments(bench.problem, values)
    simulated = trajectories(system, list(yardstick.outputs.values()), values.parameters, experiments, bench.sizes)
    seen = np.full_like(simulated.values, np.nan)
    for k, variable in enumerate(yardstick.outputs):
        if variable in data.columns:
            seen[:, k] = yardstick.compared(variable, measurements(data, variable))
    with np.errstate(all="ignore"):
        squares = np.where(np.isnan(seen), 0.0, (simulated.values - seen) ** 2).sum(axis=0)
        error = float(yardstick.errors(squares, np.isfinite(seen).sum(axis=0).astype(float)))
    return error if math.isfinite(error) else math.inf
