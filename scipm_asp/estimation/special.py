"""Special functions as expressions, so that the tape computes and differentiates them like any other."""

import math
from functools import cache, reduce
from typing import Any

import numpy as np

from scipm_asp.expressions.tree import Expr, call, number

TINY = 1e-300
_STIRLING_SHIFT = 8  # from here on, the series below is exact to 1e-13
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)
_ERFC_DEGREE = 22


def log(x: Expr) -> Expr:
    return call("log", x)


def exp(x: Expr) -> Expr:
    return call("exp", x)


def sqrt(x: Expr) -> Expr:
    return call("sqrt", x)


def polynomial(x: Expr, coefficients: tuple[float, ...]) -> Expr:
    return reduce(lambda total, c: total * x + c, coefficients[-2::-1], number(coefficients[-1]))


def log_gamma(x: Expr) -> Expr:
    """For x > 0, by Stirling's series."""
    shifted, product = x + _STIRLING_SHIFT, reduce(lambda total, k: total * (x + k), range(1, _STIRLING_SHIFT), x)
    series = polynomial(1 / (shifted * shifted), _STIRLING) / shifted
    return (shifted - 0.5) * log(shifted) - shifted + 0.5 * math.log(2 * math.pi) + series - log(product)


@cache
def _erfc_series() -> tuple[float, ...]:
    """log(erfc(x) exp(x^2) / t) as a polynomial in 2 t - 1, where t = 2 / (2 + x)."""
    from scipy.special import erfcx

    def exact(y: Any) -> Any:
        return np.log(erfcx(4 / (y + 1) - 2) * 2 / (y + 1))

    chebyshev = np.polynomial.chebyshev
    return tuple(chebyshev.cheb2poly(chebyshev.chebinterpolate(exact, _ERFC_DEGREE)).tolist())


def symmetric_log_cdf(z: Expr, log_tail: Expr) -> Expr:
    """The logarithm of a symmetric distribution function, from that of its tail beyond |z|."""
    return call("if", call("gt", z, 0), log(1 - exp(log_tail)), log_tail)


def magnitude(z: Expr) -> Expr:
    """|z|, whose slope at 0 is that from below, as `symmetric_log_cdf` needs."""
    return call("max", z, -z)


def log_normal_cdf(z: Expr) -> Expr:
    x = magnitude(z) / math.sqrt(2)
    t = 2 / (2 + x)
    return symmetric_log_cdf(z, log(0.5 * t) - x * x + polynomial(2 * t - 1, _erfc_series()))
