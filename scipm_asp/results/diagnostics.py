"""How well a model explains each observed variable."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.estimation.losses import varies
from scipm_asp.estimation.measured import Measured
from scipm_asp.estimation.noise import transformed
from scipm_asp.estimation.problem import EstimationProblem
from scipm_asp.fitting.residuals import Predictions

_FEWEST_PAIRS = 4  # of neighbouring times, for an autocorrelation to mean anything


class Diagnostics(NamedTuple):
    """One variable's fit, over its `observations` that are neither censored nor wild. NaN where there are too few.

    `r_squared`, the root mean square error `rmse` and the residuals' `autocorrelation` from one measured time to the
    next are those of the free run. The `one_step` ones are of the predictions that know the earlier measurements, and
    are None unless errors carry over.
    """

    observations: int
    r_squared: float
    rmse: float
    autocorrelation: float
    one_step_r_squared: float | None
    one_step_autocorrelation: float | None


def _autocorrelation(measured: Measured, residuals: Floats) -> float:
    """About zero, as a model with a constant bias has correlated errors too. Replicates count by their mean."""
    means = measured.timeline.means(residuals)[1]
    stops = np.flatnonzero(np.isfinite(means))
    together, values = np.diff(measured.timeline.experiment_of(stops)) == 0, means[stops]
    if together.sum() < _FEWEST_PAIRS or not values.any():
        return np.nan
    return float(np.clip((values[:-1] * values[1:])[together].mean() / (values**2).mean(), -1, 1))


def diagnostics(problem: EstimationProblem, predictions: Mapping[str, Predictions]) -> dict[str, Diagnostics]:
    """R² and errors are on the data's scale, or of logarithms under `log`. Autocorrelations are on the noise's."""
    found, loss = {}, problem.prepared.loss
    for (name, measured), noise in zip(problem.prepared.measured.items(), problem.noise, strict=True):
        kept, own = (measured.sides == 0) & ~np.isin(measured.rows, noise.wild), predictions[name]
        rows, seen = measured.rows[kept], np.full(len(own.free), np.nan)
        seen[rows] = loss.compared(name, measured.values[kept])
        variance = seen[rows].var() if len(rows) and varies(seen[rows], np.abs(seen[rows]).max()) else np.nan
        with np.errstate(all="ignore"):
            free, one_step = (seen - loss.compared(name, column) for column in (own.free, own.one_step))
            free_error, step_error = ((column[rows] ** 2).sum() / len(rows) for column in (free, one_step))
            standardised = np.where(np.isfinite(seen), own.standardised, np.nan)
            errors = transformed(noise, seen) - transformed(noise, own.free) if noise.carry else standardised
            found[name] = Diagnostics(
                len(rows),
                float(1 - free_error / variance),
                float(np.sqrt(free_error)),
                _autocorrelation(measured, errors),
                float(1 - step_error / variance) if noise.carry else None,
                _autocorrelation(measured, standardised) if noise.carry else None,
            )
    return found
