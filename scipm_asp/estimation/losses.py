"""The named losses, and the error that each reports: a scaled sum of squares of the free-running simulation."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Dataset, Floats, Integers
from scipm_asp.dynamics.timeline import censoring, measurements
from scipm_asp.errors import InputError, unknown
from scipm_asp.estimation.noise import VariableNoise, transformed
from scipm_asp.estimation.special import exp, log
from scipm_asp.expressions.algebra import ZERO, add
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr, call, symbol

AUTO = "auto"
SIMULATED, MEASURED, SIDE = map(symbol, ("<simulated>", "<measured>", "<side>"))
NOISE_FLOOR = 1e-6  # no variable's nmse counts as lower, or an exact one would decide everything


class Loss(NamedTuple):
    logarithms: bool = False  # compare logarithms
    scaled: bool = True  # divide residuals by each variable's standard deviation, and average them
    own_noise: bool = False  # each variable has its own noise level


LOSSES = {
    AUTO: Loss(own_noise=True),  # fits by the likelihood, and reports the error of `gaussian`
    "gaussian": Loss(own_noise=True),
    "nmse": Loss(),
    "sse": Loss(scaled=False),
    "log": Loss(logarithms=True, own_noise=True),
}


def sum_of_squares(variable: str) -> str:
    return f"{variable} squares"


def _log_floor(column: str, values: Floats) -> float:
    """Zeros count as half the least positive measurement, and so does any simulated value below that."""
    if (values < 0).any() or not values.any():
        cause = "has negative values" if values.any() else "is all zeros"
        raise InputError(f"the loss 'log' takes logarithms, but column '{column}' {cause}", mend="Use another --loss.")
    return float(values[values > 0].min()) * (1e-6 if values.all() else 0.5)


def varies(values: Floats, magnitude: float) -> bool:
    """Whether values differ by more than rounding."""
    return bool(np.ptp(values) > 1e-14 * magnitude)


def _finite(data: Dataset, variable: str) -> Floats:
    values = measurements(data, variable)
    return values[np.isfinite(values)]


class ScaledLoss:
    """A loss with its scales taken from the fitted `data`. The floors under logarithms also suit `held_out` data.

    `noise` says on which scale each variable is compared. `spreads` has its variance there, or its squared magnitude if
    it never varies, and `variances` what its squared residuals are divided by. Its mean square counts as no less than
    its floor, which under `auto` is lower for held-out values that are all small, as in a tail near 0.
    """

    def __init__(self, name: str, data: Dataset, held_out: Dataset | None = None) -> None:
        if name not in LOSSES:
            raise unknown("loss", name, LOSSES)
        self.loss = loss = LOSSES[name]
        self.noise, self.spreads, self.variances = dict[str, VariableNoise](), dict[str, float](), dict[str, float]()
        self._floors: dict[str, float] = {}
        for variable, column in sorted(data.columns.items()):
            values = _finite(data, variable)
            both = np.append(values, _finite(held_out, variable)) if held_out else values
            self.noise[variable] = VariableNoise(floor=_log_floor(column, both) if loss.logarithms else None)
            if loss.logarithms and held_out:
                values = np.maximum(values, _log_floor(column, values))
            values = self.compared(variable, values)
            magnitude = 1.0 if loss.logarithms else float(np.abs(values).max())
            if magnitude and not 1e-100 <= magnitude <= 1e100:
                cause = f"the largest value of column '{column}' is {magnitude:.3g} in size, outside 1e-100 to 1e100"
                raise InputError(cause, mend="Change its unit. If the number stands for a gap, leave the cell empty.")
            constant = not varies(values, magnitude)
            self.spreads[variable] = spread = magnitude**2 or 1.0 if constant else float(values.var())
            # Matching a constant is no better than its mean, so at the floor its own error is 1.
            own = spread * (NOISE_FLOOR if constant and loss.own_noise else 1.0)
            self.variances[variable] = own if loss.scaled else 1.0
            tail = _finite(held_out, variable) if held_out and name == AUTO and not constant else np.zeros(0)
            self._floors[variable] = NOISE_FLOOR * (min(spread, float(np.mean(tail**2))) if tail.any() else spread)

    def compared(self, variable: str, values: Floats) -> Floats:
        """Values of a variable on the scale on which they are compared."""
        return transformed(self.noise[variable], values)

    def square(self, variable: str, censored: bool) -> Expr:
        """A squared residual. A `censored` value has none while the simulation is on its side of the limit."""
        residual = self.noise[variable].transformed(SIMULATED) - self.noise[variable].transformed(MEASURED)
        return call("if", call("gt", SIDE * residual, 0), 0, residual**2) if censored else residual**2

    def formula(self, counts: Mapping[str, int]) -> Expr:
        """The error from each variable's `sum_of_squares`, which is over so many measurements."""
        sums, total = {name: symbol(sum_of_squares(name)) for name in counts}, sum(counts.values())
        if not self.loss.own_noise:
            scaled = reduce(add, (own / self.variances[name] for name, own in sums.items()), ZERO)
            return scaled / total if self.loss.scaled else scaled
        means = {name: call("max", own / counts[name], self._floors[name]) for name, own in sums.items()}
        return exp(reduce(add, (counts[n] * log(own / self.variances[n]) for n, own in means.items()), ZERO) / total)

    def squares(self, variable: str, simulated: Floats, seen: Floats, sides: Integers) -> Floats:
        values = {SIMULATED.name: simulated, MEASURED.name: seen, SIDE.name: sides}
        return evaluate([self.square(variable, bool(sides.any()))], values)[0]

    def error(self, squares: Mapping[str, Floats]) -> float:
        """The error from each variable's squared residuals. It is infinite where those are not all known."""
        with np.errstate(all="ignore"):
            sums = {sum_of_squares(name): own.sum() for name, own in squares.items()}
        (error,) = evaluate([self.formula({name: len(own) for name, own in squares.items() if len(own)})], sums)
        return float(error) if np.isfinite(error) else np.inf

    def error_of(self, data: Dataset, simulated: Mapping[str, Floats]) -> float:
        """The error of a simulation that has each variable on every row of some data."""
        squares = {}
        for name in self.noise:
            seen = measurements(data, name)
            squares[name] = self.squares(name, simulated[name], seen, censoring(data, name))[np.isfinite(seen)]
        return self.error(squares)
