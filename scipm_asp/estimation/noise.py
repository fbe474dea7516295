"""A choice of noise for each observed variable, and the scale on which that compares values."""

import math
from typing import Literal, NamedTuple

from scipm_asp.data.types import Floats
from scipm_asp.estimation.special import exp, log
from scipm_asp.expressions.algebra import ZERO
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr, call, symbol

Carry = Literal["measurements", "dynamics", "both"]


class VariableNoise(NamedTuple):
    """How one variable's measurements scatter.

    With a `knee`, the family applies to asinh(value / knee): the noise is constant well below the knee, and in
    proportion to the value well above it. With a `floor`, it applies to the logarithm, and smaller values count as
    that. Errors may `carry` over to the next time. If they are `environmental`, the dynamics are shaken in proportion
    to the value while the measurements' own noise is constant. The measurements in the rows `wild` say nothing about
    the model.
    """

    family: str = "normal"
    knee: float | None = None
    carry: Carry | None = None
    wild: tuple[int, ...] = ()
    floor: float | None = None
    environmental: bool = False

    @property
    def nudges(self) -> bool:
        return self.carry in ("dynamics", "both")

    @property
    def autoregressive(self) -> bool:
        return self.carry in ("measurements", "both")

    def transformed(self, x: Expr) -> Expr:
        if self.floor:
            return log(call("max", x, self.floor))
        return call("asinh", x / self.knee) if self.knee else x

    def restored(self, x: Expr) -> Expr:
        """The inverse of `transformed`."""
        if self.floor:
            return exp(x)
        return 0.5 * self.knee * (exp(x) - 1 / exp(x)) if self.knee else x

    def jacobian(self, x: Expr) -> Expr:
        """What the transformation adds to twice the negative log-density of a measurement."""
        if self.floor:
            return 2 * self.transformed(x)
        return log(1 + (x / self.knee) ** 2) + 2 * math.log(self.knee) if self.knee else ZERO


NoiseModel = tuple[VariableNoise, ...]  # for the observed variables in the order of their names


def transformed(noise: VariableNoise, values: Floats) -> Floats:
    return evaluate([noise.transformed(symbol("x"))], {"x": values})[0]


def nudged(noise: NoiseModel) -> bool:
    """Whether any state is nudged toward its measurements."""
    return any(own.nudges for own in noise)


def noise_name(variable: str, key: str) -> str:
    """The name of a fitted value of a variable's noise, such as its "sd"."""
    return f"noise({variable}).{key}"
