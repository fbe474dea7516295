"""An axis's limits and ticks, and where its values fall."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Floats

_LARGEST = 1e300  # values beyond it are not drawn, since their differences overflow
_MOST_TICKS = 7


class Axis(NamedTuple):
    """Without `limits`, an axis spans all the series."""

    label: str
    log: bool = False
    limits: tuple[float, float] | None = None
    whole: bool = False  # has ticks at whole numbers only
    rest: tuple[float, float] | None = None  # the last finite time, and where the state of rest is drawn


class Scale(NamedTuple):
    """An axis from `low` to `high` that is `length` pixels long. Each tick is a value and its text."""

    low: float
    high: float
    log: bool
    length: float
    ticks: list[tuple[float, str]]

    def pixels(self, values: Floats) -> Floats:
        """The distance of each value from the low end. The values must be `nearby`."""
        low, high = _flat(np.array([self.low, self.high]), self.log, math.inf)
        return (_flat(values, self.log, math.inf) - low) / (high - low) * self.length

    def nearby(self, values: Floats) -> Floats:
        """The values, with those far outside the axis moved in to where a line toward them still looks the same."""
        low, high = _flat(np.array([self.low, self.high]), self.log, math.inf)
        flat = _flat(values, self.log)
        near = np.clip(flat, low - 30 * (high - low), high + 30 * (high - low))
        return np.where(near == flat, values, 10 ** np.clip(near, -299, 299) if self.log else near)


def _flat(values: Floats, log: bool, largest: float = _LARGEST) -> Floats:
    values = np.where(np.abs(values) < largest, values, np.nan)
    return np.log10(np.where(values > 1 / largest, values, np.nan)) if log else values


def scale(axis: Axis, columns: Iterable[Floats], length: float) -> Scale:
    """A scale that holds the columns, with a margin and round ticks."""
    values = _flat(np.array(axis.limits) if axis.limits else np.concatenate([[], *columns]), axis.log)
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
    size = max(abs(low), abs(high), float(axis.log))
    margin = 0.05 * (high - low) if high - low > max(1e-9 * size, 1e-290) else 0.1 * size + 0.5 * (size < 1e-290)
    margin = max(margin, 0.5 * axis.whole)
    low, high = low - margin, high + margin
    if axis.log:
        low, high = max(low, -305), min(high, 305)
        ticks, low, high = _log_ticks(low, high), 10**low, 10**high
    else:
        ticks = _round_values(low, high, axis.whole)
    last, rest = axis.rest or (high, None)
    marked = [(at, _tick_text(at)) for at in ticks.tolist() if low <= at <= last]
    return Scale(low, high, axis.log, length, marked if rest is None else [*marked, (rest, "rest")])


def _log_ticks(low: float, high: float) -> Floats:
    """Round values between two powers of ten."""
    if high - low > 2:
        return 10.0 ** _round_values(low, high, whole=True)
    if high - low > 0.8:
        return np.outer(10.0 ** np.arange(math.floor(low), high), [1, 2, 5]).ravel()
    return _round_values(10**low, 10**high, whole=False)


def _round_values(low: float, high: float, whole: bool) -> Floats:
    power = 10.0 ** math.floor(math.log10((high - low) / _MOST_TICKS))
    step = max(next(power * m for m in (1, 2, 5, 10, 20) if (high - low) / (power * m) <= _MOST_TICKS), whole)
    return np.arange(math.ceil(low / step), math.floor(high / step) + 1, dtype=np.float64) * step


def _tick_text(value: float) -> str:
    if not value or 1e-3 <= abs(value) < 1e6:
        return f"{value:.11g}".replace("-", "−")
    digits, exponent = f"{value:.10e}".split("e")
    return f"{digits.rstrip('0').rstrip('.')}e{int(exponent)}".replace("-", "−")
