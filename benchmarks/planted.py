"""Synthetic problems with one structure each, whose optima are hard to find in different ways.

SciPy makes the data. The deviance at the optimum is about that of the planted values, which are not told to the fit.
"""

import json
import re
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.integrate import odeint

from scipm_asp import Structure, parse_library
from scipm_asp.data import load_data
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.types import Problem, Values
from scipm_asp.fitting.fit import fit
from scipm_asp.fitting.strategy import STRATEGY, Descent
from scipm_asp.fitting.types import Fit, Task

MODEL = Structure.parse("model(x)")
WITHOUT = {
    "nudging": STRATEGY._replace(nudged=()),
    "plain starts": STRATEGY._replace(plain=()),
    "screening of draws": STRATEGY._replace(draws=1),
    "central draws": STRATEGY._replace(central=False),
    "warm descents": STRATEGY._replace(warm=(), warm_nudged=()),
    "nudging of warm starts": STRATEGY._replace(warm_nudged=()),
    "hopping": STRATEGY._replace(children=0),
    "growing horizon": STRATEGY._replace(horizons=0),
    "limit on steps": STRATEGY._replace(harder=0),
    "settling": STRATEGY._replace(settling=Descent(0, final=True)),
}


class Planted(NamedTuple):
    """`rates` has each state's equation and `start` its initial value, which is known if it is `hidden`.

    `parameters` has each planted value followed by its range. The model has the `fitted` rates, if there are any.
    `noise` is a share of each state's spread.
    """

    rates: dict[str, str]
    parameters: dict[str, tuple[float, float, float]]
    start: tuple[float, ...]
    end: float
    rows: int = 41
    hidden: str = ""
    noise: float = 0.05
    fitted: dict[str, str] = {}

    def data(self):
        time, truth = np.linspace(0, self.end, self.rows), {name: own[0] for name, own in self.parameters.items()}
        code = compile(f"[{', '.join(self.rates.values())}]".replace("^", "**"), "rates", "eval")

        def rates(states, t):
            return eval(code, vars(np), truth | dict(zip(self.rates, states, strict=True), t=t))

        exact = odeint(rates, self.start, time, rtol=1e-9, atol=1e-11, mxstep=50_000)
        seen = exact + self.noise * exact.std(axis=0) * np.random.default_rng(0).standard_normal(exact.shape)
        return {"time": time} | {s: own for s, own in zip(self.rates, seen.T, strict=True) if s not in self.hidden}

    def library(self):
        equations = [f"d[{state}] = {rate}" for state, rate in (self.fitted or self.rates).items()]
        states = re.compile(rf"\b({'|'.join(self.rates)})\b")
        model = {
            "relates": {"X": "thing"},
            "parameters": {name: own[1:] for name, own in self.parameters.items()},
            "equations": [states.sub(r"X.\1", equation) for equation in equations],
        }
        variables = {
            state: {"initial": value} if state in self.hidden else {"observed": state}
            for state, value in zip(self.rates, self.start, strict=True)
        }
        whole = {"entity_types": {"thing": {"variables": variables}}, "processes": {"model": model}}
        return parse_library(json.dumps(whole | {"entities": {"x": "thing"}}))

    def values(self):
        parameters = {f"{MODEL}.{name}": own[0] for name, own in self.parameters.items()}
        return Values(parameters, [{f"x.{state}": value for state, value in zip(self.rates, self.start, strict=True)}])


def _within(low, high, **values):
    return {name: (value, low, high) for name, value in values.items()}


_HUNT = {"u": "r * u - a * u * v", "v": "b * u * v - m * v"}
_RING = {"u": "a / (1 + (w / h)^3) - k * u", "v": "b / (1 + (u / h)^3) - k * v", "w": "c / (1 + (v / h)^3) - k * w"}
PROBLEMS = {
    "cycles": Planted(_HUNT, _within(0, 5, r=1.1, a=0.5, b=0.2, m=0.7), (6, 1), 80, 161),
    "wide ranges": Planted(_HUNT, _within(0, 100, r=1.1, a=0.5, b=0.2, m=0.7), (6, 1), 20, 61),
    "chaos": Planted(
        {"u": "-v - w", "v": "u + a * v", "w": "b + w * (u - c)"},
        _within(0, 20, a=0.2, b=0.2, c=5.7),
        (4, 4, 0.2),
        40,
        121,
    ),
    "strong chaos": Planted(
        {"u": "s * (v - u)", "v": "u * (r - w) - v", "w": "u * v - b * w"},
        _within(0, 50, s=10, r=28, b=2.67),
        (2, 8, 12),
        12,
        181,
    ),
    "relaxation": Planted({"u": "v", "v": "m * (1 - u^2) * v - k * u"}, _within(0, 20, m=3, k=1), (2, 0), 40, 81, "v"),
    "ring": Planted(_RING, _within(0, 200, a=60, b=50, c=70, h=20) | _within(0, 5, k=0.6), (5, 40, 80), 40, 61, "vw"),
    "cascade": Planted(
        {"u": "-a * u", "v": "a * u - b * v / (h + v)", "w": "c * v^2 / (g^2 + v^2) - k * w"},
        _within(1e-10, 1e10, a=0.9, b=2, h=3, c=5, g=2, k=0.4),
        (10, 0, 0),
        20,
        hidden="uv",
        noise=0.02,
    ),
    "forced": Planted(
        {"u": "a * sin(f * t) + b * sin(g * t) - k * u"}, _within(0, 8, a=2, f=1.3, b=3, g=4.1, k=0.5), (1,), 20, 101
    ),
    "season": Planted({"u": "a * sin(f * t) - k * u"}, _within(0, 8, a=2, f=1.3, k=0.5), (1,), 20, 61),
    "pulse": Planted({"u": "a * exp(-(t - f)^2) - u"}, _within(0, 60, a=5, f=23), (1,), 60, 121),
    "pulses": Planted(
        {"u": " + ".join(f"{size} * exp(-(t - {when})^2)" for size, when in ("af", "bg", "ch", "ej")) + " - u"},
        _within(0, 40, a=5, f=4, b=6, g=15, c=7, h=23, e=5, j=34),
        (1,),
        40,
        81,
    ),
    "outbreak": Planted(
        {"s": "w * (1000 - s - e - i) - b * s * i", "e": "b * s * i - a * e", "i": "a * e - g * i"},
        _within(0, 3, w=0.02, a=0.5, g=0.25) | _within(0, 0.1, b=0.001),
        (999, 0, 1),
        150,
        hidden="se",
    ),
    "stiff": Planted(
        {"u": "b * v * w - a * u", "v": "a * u - b * v * w - c * v^2", "w": "c * v^2"},
        _within(1e-4, 1e8, a=0.04, b=1e4, c=3e6),
        (1, 0, 0),
        200,
        21,
        "v",
        0.01,
    ),
    # The model lacks a process, so it cannot follow the data.
    "wrong cycles": Planted(
        _HUNT | {"u": "r * u * (1 - u / 30) - a * u * v / (1 + u / 8)", "v": "b * u * v / (1 + u / 8) - m * v"},
        _within(0, 5, r=1.1, a=0.5, b=0.2, m=0.7),
        (6, 1),
        50,
        61,
        fitted={"u": "r * u - a * u * v", "v": "b * u - m * v"},
    ),
}


@cache
def prepared(name):
    library = PROBLEMS[name].library()
    return PreparedData(Problem(library, load_data(library, PROBLEMS[name].data()), "gaussian"))


@cache
def planted_optimum(name):
    """The fit at the bottom of the basin that holds the planted values."""
    return fit(prepared(name), Task(MODEL, 0, 0, earlier=Fit(MODEL, values=PROBLEMS[name].values())))


def attempts(problem, structure, kind, seeds, strategy=STRATEGY, best=None):
    """A fit for each seed, by a `kind` of attempt that `strategy.py` describes. Two kinds need the `best` fit."""

    def task(seed):
        if kind == "warm":
            rng = np.random.default_rng(seed)
            parameters = {name: value * rng.uniform(0.5, 1.5) for name, value in best.values.parameters.items()}
            return Task(structure, seed, 0, (best.values._replace(parameters=parameters),))
        if kind == "screening":
            return Task(structure, seed, 8, polish_cutoff=best.deviance - 1)
        return Task(structure, seed, 16) if kind == "quick" else Task(structure, seed, 24, patience=2)

    return [fit(problem, task(seed), strategy) for seed in seeds]
