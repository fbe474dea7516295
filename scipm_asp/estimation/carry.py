"""Errors that carry over from one time to the next, by the prediction-error method.

Each measurement is scored against a prediction that knows the ones before it. Through the dynamics, the state is nudged
toward each measurement by the gain of a scalar Kalman filter in its steady state, adjusted for the gap and the
replicates. Through the measurements, the last error fades as a first-order autoregression in continuous time.
"""

from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.estimation.measured import Measured
from scipm_asp.estimation.noise import VariableNoise, noise_name, transformed
from scipm_asp.estimation.special import exp, log, sqrt
from scipm_asp.expressions.algebra import ONE, ZERO
from scipm_asp.expressions.tree import Expr, call, symbol
from scipm_asp.library.types import Parameter

# An entry's data: the mean of its replicates on the noise's scale, and their number.
MEAN, COUNT = symbol("<mean>"), symbol("<count>")
_GAP, _TRUST, _TARGET = map(symbol, ("<gap>", "<trust>", "<target>"))
_MOST = 0.995  # at a gain or correlation of 1, replicates and close measurements would have no noise
_GAIN, _CORRELATION = Parameter(0.0, _MOST, guess=0.5), Parameter(1e-6, _MOST, guess=0.5)
_LEAST_GAP = 1e-2  # of the usual one; errors at one time are not one and the same


class Prediction(NamedTuple):
    """On the noise's scale: the location and relative variance of a mean of replicates, and what follows from it."""

    location: Expr
    variance: Expr
    update: tuple[tuple[str, Expr], ...] = ()


class CarryOver:
    """One variable's predictions. They need the `unknowns`, and perhaps a state for the last `error`.

    Unless the library states an sd, variances are multiples of that of a lone measurement at the usual gap.
    """

    def __init__(self, measured: Measured, noise: VariableNoise) -> None:
        self._measured, self._noise = measured, noise
        self.gain, self._correlation = (symbol(noise_name(measured.name, key)) for key in ("gain", "correlation"))
        self.error = f"{measured.name} error" if noise.autoregressive else None
        self.unknowns = {self.gain.name: _GAIN} if noise.nudges else {}
        self.unknowns |= {self._correlation.name: _CORRELATION} if noise.autoregressive else {}

    def data(self, stops: Any, anchors: Any, means: Floats) -> tuple[dict[str, Floats], Any]:
        """What predictions at `stops` read, given the `anchors` that update them, and which have no earlier error."""
        measured = self._measured
        if not self._noise.carry:
            return {}, np.zeros(len(stops), bool)
        gaps, first = measured.gaps(stops, anchors)
        at_start = first & (gaps == 0)
        floor = transformed(self._noise, np.zeros(1)) if measured.non_negative else -np.inf
        return {
            _GAP.name: np.where(at_start, 1.0, np.maximum(gaps, _LEAST_GAP)),
            _TRUST.name: np.where(at_start, measured.fitted_start, 1.0),  # a known initial value is not nudged
            _TARGET.name: np.maximum(means, floor),
        }, first & self._noise.autoregressive

    def _filter(self, free: Expr, replicates: Expr) -> tuple[Expr, Expr]:
        """The Kalman gain and the variance. At the usual gap, 1 - gain of the variance is the measurement's own."""
        gain, growth, measured = self.gain, ONE, self._measured
        if self._noise.environmental:  # the fitted gain is that at the largest measurement
            shaking = gain / sqrt(1 - gain) * call("abs", free) / float(np.abs(measured.values).max())
            spread = 1 + 0.5 * shaking * (shaking + sqrt(shaking * shaking + 4))
            gain, growth = 1 - 1 / spread, spread * (1 - gain)
        ahead = gain + gain * gain * (_GAP - 1)
        variance = 1 + gain * gain * (_GAP - 1) + (1 - gain) * (1 / replicates - 1)
        return _TRUST * ahead / variance, growth * variance / (1 - self.gain if measured.sd else ONE)

    def prediction(self, first: bool) -> Prediction:
        noise, measured, correlation = self._noise, self._measured, self._correlation
        free = noise.transformed(measured.quantity)
        location, variance, shift, update = free, ONE if noise.carry else 1 / COUNT, ZERO, []
        if self.error:
            kept = ZERO if first else exp(_GAP * log(correlation))
            location = free + kept * symbol(self.error)
            variance = (1 - kept * kept) / (ONE if measured.sd else 1 - correlation * correlation)
        if noise.nudges:
            gain, growth = self._filter(free, ONE if self.error else COUNT)
            shift, variance = gain * (_TARGET - location), variance * growth
            update.append((measured.name, noise.restored(free + shift)))
        if self.error:
            update.append((self.error, MEAN - free - shift))
        return Prediction(location, variance, tuple(update))
