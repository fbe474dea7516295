"""Elementary functions on lanes. LLVM's own would call the C library once for each lane."""

import math

import numpy as np

from scipm_asp.dynamics.kernel.lanes import (
    bits_and,
    bits_or,
    from_exponent,
    inlined,
    into_exponent,
    libm_cos,
    libm_sin,
    some,
    spread,
    sqrt,
    where,
)
from scipm_asp.dynamics.kernel.layout import Lanes

TINY = 1e-300
_ROUNDER = 1.5 * 2.0**52  # adding this rounds to an integer and leaves it in the lowest bits
_MANTISSA = float(np.array(2**52 - 1).view(np.float64))
_LN2, _LN2_REST = (
    0.693147180369123816490,
    1.90821492927058770002e-10,
)  # the first has trailing zeros, so k * _LN2 is exact
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(14))
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(12))
# Pi in three parts (Cody and Waite). The first two are short, so that their multiples up to 2^26 are exact.
_PI = math.floor(math.pi * 2**24) / 2**24
_PI_NEXT, _PI_REST = math.pi - _PI, math.sin(math.pi)
_LARGE_ANGLE = 1e8  # past which they are not
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(10))


@inlined
def _polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """Horner's rule on the even and the odd powers apart, which halves the wait for results."""
    square, even, odd = x * x, spread(0.0), spread(0.0)
    for k in range(len(coefficients) // 2):
        even = even * square + coefficients[len(coefficients) - 2 * k - 2]
        odd = odd * square + coefficients[len(coefficients) - 2 * k - 1]
    return odd * x + even


@inlined
def exp(x: Lanes) -> Lanes:
    shifted = x * (1 / math.log(2)) + (_ROUNDER + 1023)
    k = shifted - (_ROUNDER + 1023)
    value = _polynomial(x - k * _LN2 - k * _LN2_REST, _EXP_SERIES) * into_exponent(shifted)
    return where(x > 709.0, math.inf, where(x < -708.0, 0.0, value))


@inlined
def log(x: Lanes) -> Lanes:
    exponent = bits_or(from_exponent(x), 2.0**52) - (2.0**52 + 1023)
    mantissa = bits_or(bits_and(x, _MANTISSA), 1.0)
    high = mantissa > math.sqrt(2)
    mantissa, exponent = where(high, 0.5 * mantissa, mantissa), where(high, exponent + 1.0, exponent)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = ratio * _polynomial(ratio * ratio, _ATANH_SERIES) + exponent * math.log(2)
    return where(x > 0.0, where(x < math.inf, value, x), where(x == 0.0, -math.inf, math.nan))


@inlined
def power(base: Lanes, exponent: Lanes, magnitude: Lanes) -> Lanes:
    """`base ^ exponent` from log |base|. Under a fractional power, a negative base counts as 0."""
    value, half = exp(exponent * magnitude), 0.5 * exponent
    whole, even = exponent + _ROUNDER - _ROUNDER == exponent, half + _ROUNDER - _ROUNDER == half
    at_zero = where(exponent > 0.0, 0.0, where(exponent < 0.0, math.inf, 1.0))
    return where(base <= 0.0, where(whole & (base < 0.0), where(even, value, -value), at_zero), value)


@inlined
def _sine(x: Lanes, shift: float) -> Lanes:
    """sin(x + shift * pi)."""
    whole = x * (1 / math.pi) + shift + _ROUNDER - _ROUNDER
    turns, half = whole - shift, 0.5 * whole
    angle = x - turns * _PI - turns * _PI_NEXT - turns * _PI_REST
    value = angle * _polynomial(angle * angle, _SINE_SERIES)
    return where(half + _ROUNDER - _ROUNDER == half, value, -value)


@inlined
def sin(x: Lanes) -> Lanes:
    return libm_sin(x) if some(abs(x) > _LARGE_ANGLE) else _sine(x, 0.0)


@inlined
def cos(x: Lanes) -> Lanes:
    return libm_cos(x) if some(abs(x) > _LARGE_ANGLE) else _sine(x, 0.5)


@inlined
def tanh(x: Lanes) -> Lanes:
    return where(abs(x) < 1e-3, x - x * x * x * (1 / 3), 1.0 - 2.0 / (exp(2.0 * x) + 1.0))


@inlined
def sinh(x: Lanes) -> Lanes:
    grown = exp(x)
    return 0.5 * (grown - 1.0 / grown)


@inlined
def asinh(x: Lanes) -> Lanes:
    size = log(abs(x) + sqrt(x * x + 1.0))
    return where(abs(x) < 1e-4, x - x * x * x * (1 / 6), where(x < 0.0, -size, size))
