"""The families of noise and of priors. Each is defined once, here, as expressions of its log-density.

A measurement `y` has a location `m` and a scale `s`. Twice its negative log-density is the `deviance`, which is 0 where
the prediction is exact, plus the `normalisers`. Scores come from differentiating those.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.dynamics.actions import ROOT_WEIGHT, Action, Residual
from scipm_asp.errors import InputError
from scipm_asp.estimation.special import TINY, log, log_gamma, log_normal_cdf, magnitude, sqrt, symmetric_log_cdf
from scipm_asp.expressions.algebra import ONE, ZERO
from scipm_asp.expressions.derivative import partials, primitive
from scipm_asp.expressions.tree import Expr, call, number, substitute, symbol
from scipm_asp.library.types import Prior

Y, M, S = map(symbol, ("<measured>", "<location>", "<scale>"))
EXPECTED = "<expected information>"  # 1 for the curvature that intervals need, 0 for the one that descends fastest
_Z = (M - Y) / S
_STUDENT_DF = 4  # heavy enough to discount wild values, as Lange, Little and Taylor (1989) advise
_LEAST_MEAN = 1e-12  # keeps a count's likelihood finite where a model predicts none
_MOST_CENSORED_COUNT = 200  # a censored count's probability is a sum with so many terms


class Family(NamedTuple):
    """`weights` are the roots of the information about the location and the scale.

    `log_tail` gives the log-probability of lying below (side -1) or above (side 1) the limit `y`; it is told the limit
    as a number too if the family is `discrete`. `draw` takes a generator, locations and scales, and `sd` the last two.
    A family that is `logarithmic` applies to logarithms. `scale` names what `s` is, if the family has one.
    """

    deviance: Expr
    normalisers: tuple[Expr, ...]
    weights: tuple[Expr, Expr]
    log_tail: Callable[[int, float], Expr]
    draw: Callable[[np.random.Generator, Any, Any], Any]
    sd: Callable[[Any, Any], Any]
    scale: str | None = "sd"
    logarithmic: bool = False
    discrete: bool = False


def _location_scale(
    deviance: Expr,
    constant: float,
    reweighting: Expr,
    information: tuple[float, float],
    log_cdf: Callable[[Expr], Expr],
    draw: Callable[[np.random.Generator, Any], Any],
    variance: float,
) -> Family:
    """`reweighting` is the weight of iteratively reweighted least squares, and `information` the expected one."""
    expected = symbol(EXPECTED)
    about_location = ONE if reweighting is ONE else sqrt(call("if", expected, information[0], reweighting))
    # Halfway between the expected and the observed information, a scale far from its optimum never overshoots.
    about_scale = sqrt(0.5 * information[1] * (1 + reweighting * _Z * _Z))
    return Family(
        deviance,
        (2 * log(S), number(constant)),
        (about_location / S, about_scale / S),
        lambda side, _: log_cdf(side * _Z),
        lambda rng, m, s: m + s * draw(rng, np.broadcast(m, s).shape),
        lambda m, s: math.sqrt(variance) * s,
    )


def _student_log_cdf(z: Expr) -> Expr:
    """In closed form for four degrees of freedom."""
    spread = _STUDENT_DF + z * z
    x = magnitude(z) / sqrt(spread)
    return symmetric_log_cdf(z, 2 * log(_STUDENT_DF / (spread * (1 + x))) + log((2 + x) / 4))


_MEAN = call("max", M, 0) + _LEAST_MEAN
_Y_LOG_Y = Y * log(call("max", Y, TINY))


def _count_log_tail(dispersion: Expr, log_none: Expr) -> Callable[[int, float], Expr]:
    """Each count's probability is the one before times a ratio. `<5` means at most 4, and `>5` at least 6."""

    def log_tail(side: int, limit: float) -> Expr:
        most = math.ceil(limit) - 1 if side < 0 else math.floor(limit)
        if not 0 <= most <= _MOST_CENSORED_COUNT:
            cause = f"a censored count must be from 1 to {_MOST_CENSORED_COUNT}, not {limit:g}"
            raise InputError(cause, mend="For large counts, use 'noise: lognormal'.")
        odds = _MEAN / (1 + dispersion * _MEAN)
        ratios = (odds * ((1 + dispersion * k) / (k + 1)) for k in reversed(range(most)))
        below = log_none + log(reduce(lambda total, ratio: 1 + ratio * total, ratios, ONE))
        return below if side < 0 else log(call("max", 1 - call("exp", below), TINY))

    return log_tail


_NORMAL = _location_scale(
    _Z * _Z, math.log(2 * math.pi), ONE, (1, 2), log_normal_cdf, lambda rng, n: rng.normal(size=n), 1
)
_LAPLACE = _location_scale(
    2 * call("abs", _Z),
    2 * math.log(2),
    1 / call("max", call("abs", _Z), 1e-6),
    (1, 1),
    lambda z: symmetric_log_cdf(z, math.log(0.5) - magnitude(z)),
    lambda rng, n: rng.laplace(size=n),
    2,
)
FAMILIES = {
    "normal": _NORMAL,
    "lognormal": _NORMAL._replace(logarithmic=True),
    "laplace": _LAPLACE,
    "log-laplace": _LAPLACE._replace(logarithmic=True),
    "student": _location_scale(
        (_STUDENT_DF + 1) * log(1 + _Z * _Z / _STUDENT_DF),
        2 * math.log(8 / 3),
        (_STUDENT_DF + 1) / (_STUDENT_DF + _Z * _Z),
        (5 / 7, 8 / 7),
        _student_log_cdf,
        lambda rng, n: rng.standard_t(_STUDENT_DF, n),
        2,
    ),
    "poisson": Family(
        2 * (_Y_LOG_Y - Y - Y * log(_MEAN) + _MEAN),
        (2 * (log_gamma(Y + 1) - _Y_LOG_Y + Y),),
        (1 / sqrt(_MEAN), ZERO),
        _count_log_tail(ZERO, -_MEAN),
        lambda rng, m, s: rng.poisson(np.clip(m, 0, 1e15)),
        lambda m, s: np.sqrt(m),
        scale=None,
        discrete=True,
    ),
    # The variance is m + s m^2.
    "negative-binomial": Family(
        2 * (_Y_LOG_Y - Y * log(_MEAN) + (Y + 1 / S) * log((1 + S * _MEAN) / (1 + S * Y))),
        (
            2 * (log_gamma(Y + 1) - _Y_LOG_Y),
            2 * (log_gamma(1 / S) - log_gamma(Y + 1 / S) - Y * log(S) + (Y + 1 / S) * log(1 + S * Y)),
        ),
        (
            1 / sqrt(_MEAN * (1 + S * _MEAN)),
            _MEAN / (1 + S * _MEAN) * sqrt(0.25 + 0.25 * (M - Y) ** 2 / (_MEAN * (1 + S * _MEAN))),
        ),
        _count_log_tail(S, -log(1 + S * _MEAN) / S),
        lambda rng, m, s: rng.poisson(np.clip(rng.gamma(1 / s, s * np.maximum(m, 0)), 0, 1e15)),
        lambda m, s: np.sqrt(m + s * m * m),
        scale="dispersion",
        discrete=True,
    ),
}


def score(
    family: Family, y: Expr, m: Expr, s: Expr, fitted_scale: bool, copies: Expr = ONE
) -> tuple[Action, list[Expr]]:
    """The action that scores so many `copies` of a measurement, and the normalisers, which the action leaves out."""
    slopes = partials(primitive(reduce(lambda a, b: a + b, family.normalisers, family.deviance)))

    def own(expression: Expr, scale: Expr = s) -> Expr:
        return substitute(expression, {Y.name: y, M.name: m, S.name: scale})

    def residual(argument: Expr, weight: Expr, scale: Expr, factor: Expr) -> Residual:
        value = 0.5 * slopes[argument.name] / weight
        return Residual(own(argument, scale), factor * own(weight, scale), factor * own(value, scale))

    residuals = [] if m is ZERO else [residual(M, family.weights[0], s, sqrt(copies))]
    if fitted_scale:  # a pool's weight applies to the deviance alone, as if the scale were divided by its root
        residuals.append(residual(S, family.weights[1], s / symbol(ROOT_WEIGHT), sqrt(copies) / symbol(ROOT_WEIGHT)))
    action = Action(residuals=tuple(residuals), deviance=copies * own(family.deviance))
    return action, [copies * own(part) for part in family.normalisers]


def censored_score(family: Family, side: int, limit: float, y: Expr, m: Expr, s: Expr) -> Action:
    """The action that scores a value beyond a limit. Its residual is the root of its deviance."""
    deviance = call("max", -2 * substitute(family.log_tail(side, limit), {Y.name: y, M.name: m, S.name: s}), TINY)
    return Action(residuals=(Residual(sqrt(deviance), ONE, sqrt(deviance)),), deviance=deviance)


def _about(x: Expr, centre: float, scale: float, logarithmic: bool = False) -> Expr:
    return ((log(x) - math.log(centre)) if logarithmic else (x - centre)) / scale


def _laplace_weight(z: Expr) -> Expr:
    return 1 / sqrt(call("max", call("abs", z), 1e-3))


# For each prior, twice its negative log-density up to a constant, and the root of a positive curvature for it.
_PRIORS: dict[str, Callable[..., tuple[Expr, Expr]]] = {
    "normal": lambda x, mean, sd: (_about(x, mean, sd) ** 2, number(1 / sd)),
    "lognormal": lambda x, median, sd: (_about(x, median, sd, True) ** 2 + 2 * log(x), 1 / (sd * x)),
    "laplace": lambda x, median, b: (2 * call("abs", z := _about(x, median, b)), _laplace_weight(z) / b),
    "log-laplace": lambda x, median, b: (
        2 * call("abs", z := _about(x, median, b, True)) + 2 * log(x),
        _laplace_weight(z) / (b * x),
    ),
    "cauchy": lambda x, median, b: (2 * log(spread := 1 + _about(x, median, b) ** 2), sqrt(2 / spread) / b),
    "gamma": lambda x, shape, b: (2 * (x / b - (shape - 1) * log(x)), math.sqrt(max(shape - 1, 1e-4)) / x),
    "exponential": lambda x, mean: (2 * x / mean, number(1e-2 / mean)),
    "rayleigh": lambda x, b: ((x / b) ** 2 - 2 * log(x), sqrt(1 / b**2 + 1 / (x * x))),
    "log-uniform": lambda x: (2 * log(x), 1e-2 / x),
}


def prior_score(prior: Prior, name: str) -> Action:
    """The action that adds the prior of the parameter with this name to the cost."""
    x = symbol(name)
    rest, weight = _PRIORS[prior.family](x, *prior.arguments)
    slope = partials(primitive(rest)).get(name, ZERO)
    return Action(residuals=(Residual(x, weight, 0.5 * slope / weight),), rest=rest)
