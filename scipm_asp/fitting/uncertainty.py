"""Standard errors and intervals, from the curvature of the error at the fitted values."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.machine import PRECISE, Machine
from scipm_asp.fitting.bench import Bench
from scipm_asp.fitting.objective import Objective, objective_of
from scipm_asp.fitting.types import Values
from scipm_asp.structure import Structure


class Estimate(NamedTuple):
    """A fitted value with its standard error and 95% interval, which is cut to its range.

    `experiment` counts from 0, and is None for a value that all experiments share. A value that the data cannot fix
    is not `determined`: it has no standard error, and its interval is its whole range. None is where the model is
    `sliding`: a state is held at a `when` threshold from both sides, so that the curvature is not known.
    """

    name: str
    experiment: int | None
    value: float
    standard_error: float | None
    low: float
    high: float
    on_bound: bool
    determined: bool
    sliding: bool

    @property
    def note(self) -> str:
        if self.sliding:
            return "no interval: a state is held at a threshold"
        return "not fixed by the data" if not self.determined else "on a bound" if self.on_bound else ""


def _inverse_diagonal(rows: NDArray[Any], ridge: NDArray[Any], local: int, experiments: int) -> NDArray[Any]:
    """The diagonal of a normal matrix's inverse, by the Schur complement of the experiments' own blocks."""
    columns, own = rows.shape[1] - 1, experiments * local
    blocks = rows[:own, :columns].reshape(experiments, local, columns)

    def whole(upper: NDArray[Any], extra: NDArray[Any]) -> NDArray[Any]:
        return np.triu(upper) + np.triu(upper, 1).swapaxes(-1, -2) + extra[..., None] * np.eye(upper.shape[-1])

    inverses = np.linalg.inv(whole(blocks[:, :, :local], ridge[:own].reshape(experiments, local)))
    coupling = inverses @ blocks[:, :, local:]
    schur = whole(rows[own:, local:columns], ridge[own:]) - np.einsum("eli,elj->ij", blocks[:, :, local:], coupling)
    shared = np.linalg.inv(schur)
    each = np.einsum("ell->el", inverses) + ((coupling @ shared) * coupling).sum(axis=2)
    return np.concatenate([each.ravel(), shared.diagonal()])


def _variances(objective: Objective, machine: Machine, vector: Floats) -> Floats:
    """Each unknown's variance; infinite where only its range keeps it finite."""
    bench, unfixed = objective.bench, np.full(len(vector), math.inf)
    n, k, local = bench.counts.sum(), len(vector), len(objective.local)
    squares = machine.run(vector[None], PRECISE).squares[0]
    if n <= k or not k or machine.slid or not np.isfinite(squares).all():
        return unfixed
    noise = np.maximum(squares / bench.counts, 1e-20 * bench.yardstick.variances) * n / (n - k)
    weights = 1 / noise
    if not bench.yardstick.loss.own_noise:
        weights = 1 / bench.yardstick.variances / np.average(noise / bench.yardstick.variances, weights=bench.counts)
    bread, meat = (machine.normal_rows(vector, w, PRECISE) for w in (weights, weights * weights * noise))
    if bread is None or meat is None or not np.isfinite([bread, meat]).all():
        return unfixed
    experiments = len(bench.problem.data.experiments)
    own_column = np.concatenate([np.tile(np.arange(local), experiments), np.arange(local, bread.shape[1] - 1)])
    ridge = 1e-4 / (objective.box.high - objective.box.low) ** 2 + 1e-13 * bread[np.arange(k), own_column]
    # Where the loss's weights are not the noise's, the variance is the sandwich A^-1 B A^-1. That is minus the
    # derivative of (A + x B)^-1, which a complex step gives without ever forming the whole inverse.
    step = 1e-20j
    weak, strong = (
        -_inverse_diagonal(bread + step * meat, prior * (1 + step), local, experiments).imag / step.imag
        for prior in (ridge, 100 * ridge)
    )
    return np.where((weak > 0) & (weak < 2 * strong), weak, math.inf)


def estimates(bench: Bench, structure: Structure, values: Values) -> list[Estimate]:
    """Every fitted value of a model: its parameters and shared initial values, then each experiment's own."""
    objective, ranges = objective_of(bench, structure), bench.problem.data.fitted_initial
    vector, machine = objective.vector(values), objective.machine()
    errors = dict(zip(objective.unknowns, np.sqrt(_variances(objective, machine, vector)).tolist(), strict=True))
    quantile = float(stdtrit(max(bench.counts.sum() - len(vector), 1), 0.975))

    def estimate(experiment: int | None, name: str, value: float) -> Estimate:
        bounds = ranges.get(name) or objective.system.parameters[name]
        error = errors.get((experiment, name), math.inf)
        low, high = max(value - quantile * error, bounds.low), min(value + quantile * error, bounds.high)
        determined = low > bounds.low or high < bounds.high
        on_bound = value in (bounds.low, bounds.high)
        return Estimate(
            name, experiment, value, error if determined else None, low, high, on_bound, determined, machine.slid
        )

    shared = values.parameters | {state: x for state, x in values.initial[0].items() if ranges[state].shared}
    own = [(e, state, x) for e, initial in enumerate(values.initial) for state, x in initial.items()]
    return [estimate(None, *pair) for pair in shared.items()] + [estimate(*x) for x in own if x[1] not in shared]
