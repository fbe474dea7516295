"""The scale on which values are searched: asinh(value / knee), linear below the knee and logarithmic above it."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.protocol import PACE
from scipm_asp.dynamics.system import System
from scipm_asp.expressions.evaluate import evaluate

_USUAL_KNEE = 1e-3  # as a share of the range's far end
_VAST = 1e6  # a range's far end, and a rate as a multiple of a noticeable one, past which they are out of proportion
_PROBES = np.append(10.0 ** -np.arange(3, 25), 0.0)


class Box:
    """The unknowns' ranges. A position runs from 0 to 1 across each on the search scale.

    The `linear` ones keep their knee whatever their range.
    """

    def __init__(self, low: Floats, high: Floats, knee: Floats, linear: NDArray[np.bool_]) -> None:
        self.low, self.high, self.linear = low, high, linear
        gap = np.maximum(low, -high)  # a range that keeps clear of 0 is searched on a log scale throughout
        self.knee = np.where((gap > 0) & ~linear, np.maximum(gap, 1e-12 * knee), knee)
        self.origin = np.arcsinh(low / self.knee)
        self.span = np.where(high > low, np.arcsinh(high / self.knee) - self.origin, 1.0)

    def clip(self, values: Floats) -> Floats:
        return np.minimum(np.maximum(values, self.low), self.high)

    def position(self, values: Floats) -> Floats:
        return (np.arcsinh(values / self.knee) - self.origin) / self.span

    def value(self, position: Floats) -> Floats:
        return self.clip(self.knee * np.sinh(self.origin + position * self.span))


def parameter_knees(system: System, levels: Mapping[str, float], duration: float) -> dict[str, float]:
    """For each parameter, a knee under which it hardly matters.

    A rate constant of 1e-13 can be large where states are 1e10, so the range alone cannot tell. Each parameter is
    lowered a decade at a time, with the states at their typical `levels`, until no rate differs from its value at 0.
    A divisor is lowered until the rate is absurdly high.

    A vast range is often written to mean "any value". If it makes the rates absurd, they hide what small values do,
    so its knee is at most that of a range from 0 to 1.
    """
    names = list(system.parameters)
    low, high = np.array([(p.low, p.high) for p in system.parameters.values()]).reshape(-1, 2).T
    far = np.array([max(p.high, p.low, key=abs) for p in system.parameters.values()])
    if (np.maximum(low, -high) > 0).all():  # `Box` needs no knee for ranges that keep clear of 0
        return dict(zip(names, (_USUAL_KNEE * np.minimum(np.abs(far), 1.0)).tolist(), strict=True))
    grid = np.empty((len(names), len(names), len(_PROBES)))
    grid[:] = np.clip(0.1 * far, low, high)[:, None, None]
    grid[range(len(names)), range(len(names))] = np.outer(far, _PROBES)
    values = {**dict.fromkeys(system.states, 0.0), **levels, PACE: 1.0, **dict(zip(names, grid, strict=True))}
    matters, absurd = np.zeros(grid.shape[1:], bool), False
    with np.errstate(all="ignore"):
        for state, rate in zip(system.states, evaluate(system.rates.values(), values, system.formulas), strict=True):
            if np.ndim(rate):
                at_zero, noticeable = rate[:, -1:], levels.get(state, math.inf) / duration
                matters |= np.abs(rate - at_zero) > 0.3 * noticeable + 0.03 * np.abs(at_zero)
                matters |= np.isinf(at_zero) & (np.abs(rate) < 1e3 * noticeable)
                absurd |= not (np.abs(rate[:, 0]) < _VAST * noticeable).all()
    first_quiet = np.argmin(matters, axis=1)
    shares = np.where(first_quiet < len(_PROBES) - 1, _PROBES[first_quiet], _USUAL_KNEE)
    knees = shares * np.abs(far)
    knees = np.where(absurd & (np.abs(far) > _VAST), np.minimum(knees, _USUAL_KNEE), knees)
    return dict(zip(names, knees.tolist(), strict=True))
