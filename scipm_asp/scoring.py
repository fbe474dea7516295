"""Losses, and the criteria that rank models."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Dataset, Floats
from scipm_asp.dynamics.timeline import measurements
from scipm_asp.errors import InputError, unknown
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr, apply, number, symbol

NOISE_FLOOR = 1e-6  # no variable's nmse counts as lower, or an exact one would decide everything


class Loss(NamedTuple):
    logarithms: bool = False  # compare logarithms
    scaled: bool = True  # divide residuals by each variable's standard deviation, and average them
    own_noise: bool = False  # each variable has its own noise level


LOSSES = {
    "gaussian": Loss(own_noise=True),
    "nmse": Loss(),
    "sse": Loss(scaled=False),
    "log": Loss(logarithms=True, own_noise=True),
}


@dataclass(frozen=True, eq=False)
class Yardstick:
    """A loss with its scales taken from the fitted data. `outputs` are what it compares, one for each variable."""

    loss: Loss
    outputs: dict[str, Expr]
    variances: Floats
    magnitudes: Floats

    def compared(self, variable: str, values: Floats) -> Floats:
        """Values of a variable on the scale on which they are compared."""
        return evaluate([self.outputs[variable]], {variable: values})[0]

    def errors(self, squares: Floats, counts: Floats, own_noise: bool = True) -> Floats:
        """The error from each variable's sum of squares, along the last axis. `own_noise=False` pools the noise."""
        scaled = squares / self.variances
        if self.loss.own_noise and own_noise:
            own = np.maximum(scaled / np.maximum(counts, 1), NOISE_FLOOR)
            return np.exp((np.log(np.where(counts > 0, own, 1.0)) * counts).sum(axis=-1) / counts.sum())
        return scaled.sum(axis=-1) / (counts.sum() if self.loss.scaled else 1)


def _logarithm(variable: str, column: str, values: Floats) -> Expr:
    """Zeros count as half the least positive measurement, and so does any simulated value below that."""
    if (values < 0).any() or not values.any():
        cause = "has negative values" if values.any() else "is all zeros"
        raise InputError(f"the loss 'log' takes logarithms, but column '{column}' {cause}", mend="Use another --loss.")
    least = float(values[values > 0].min()) * (1e-6 if values.all() else 0.5)
    return apply("log", apply("max", symbol(variable), number(least)))


def _spread(column: str, values: Floats, magnitude: float) -> float:
    """The variance. A column that varies by rounding at most has none to divide by, so its magnitude serves."""
    if magnitude and not 1e-100 <= magnitude <= 1e100:
        cause = f"the largest value of column '{column}' is {magnitude:.3g} in size, outside 1e-100 to 1e100"
        raise InputError(cause, mend="Change its unit. If the number stands for a gap, leave the cell empty.")
    return float(values.var()) if np.ptp(values) > 1e-14 * magnitude else magnitude**2 or 1.0


def yardstick(name: str, data: Dataset) -> Yardstick:
    if name not in LOSSES:
        raise unknown("loss", name, LOSSES)
    loss, outputs, variances, magnitudes = LOSSES[name], {}, [], []
    for variable, column in sorted(data.columns.items()):
        values = measurements(data, variable)
        values = values[np.isfinite(values)]
        outputs[variable] = _logarithm(variable, column, values) if loss.logarithms else symbol(variable)
        values = evaluate([outputs[variable]], {variable: values})[0]
        magnitudes.append(1.0 if loss.logarithms else float(np.abs(values).max()))
        spread = _spread(column, values, magnitudes[-1])
        variances.append(spread if loss.scaled else 1.0)
    return Yardstick(loss, outputs, np.array(variances), np.array(magnitudes))


def held_out_yardstick(fitted: Yardstick, data: Dataset, held_out: Dataset) -> Yardstick:
    """The fitted data's scales, with a floor under logarithms that also suits zeros in the held-out data."""
    outputs = dict(fitted.outputs)
    for variable, column in held_out.columns.items() if fitted.loss.logarithms else ():
        values = np.append(measurements(data, variable), measurements(held_out, variable))
        outputs[variable] = _logarithm(variable, column, values[np.isfinite(values)])
    return replace(fitted, outputs=outputs)


class Score(NamedTuple):
    """All that ranking needs of a model: `k` counts the fitted values that can affect the `n` observations."""

    error: float
    k: int
    n: int
    loss: str
    test_error: float | None = None

    @property
    def _deviance(self) -> float:
        return self.n * math.log(max(self.error / (1 if LOSSES[self.loss].scaled else self.n), 1e-300))

    @property
    def bic(self) -> float:
        return self._deviance + self.k * math.log(self.n)

    @property
    def aicc(self) -> float:
        """Infinite where there are too few observations for so many fitted values."""
        spare = self.n - self.k - 1
        return self._deviance + 2 * self.k * self.n / spare if spare > 0 else math.inf


class Criterion(NamedTuple):
    """A way to rank models. `evidence` names the criterion that gives their weights, and `guide` the search's."""

    label: str
    of: Callable[[Score], float]
    evidence: str = "bic"
    guide: str = "bic"


CRITERIA = {
    "bic": Criterion("BIC", lambda score: score.bic),
    "aicc": Criterion("AICc", lambda score: score.aicc, evidence="aicc"),
    "error": Criterion("error", lambda score: score.error, guide="error"),
    "test": Criterion("test error", lambda score: math.inf if score.test_error is None else score.test_error),
}


def evidence_for(rank: str) -> Criterion:
    return CRITERIA[CRITERIA[rank].evidence]
