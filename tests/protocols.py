"""Small libraries with synthetic data, one for each way to run an experiment or to measure. All have guesses."""

import numpy as np
from systems import noisy, process, seen, single

NAN, INF = np.nan, np.inf
TIME = np.array([0, 0.4, 1, 1.5, 2.5, 3, 4.2, 5, 6.5, 8])
FALLING = noisy(10 * np.exp(-0.3 * TIME), 0.3)
COUNTS = np.array([12, 7, 9, 5, 6, 2, 3, 0, 1, 0])


def near(guess, **more):
    return {"range": [0, 10 * guess], "guess": guess} | more


def decay(**more):
    return process("d[y] = -k * y", k=near(0.3, **more))


def falling(noise, values=FALLING, time=TIME, shared=None, **columns):
    known = single({"y": seen("y", 10) | {"noise": noise}}, decay(), shared=shared)
    return known, {"time": time, "y": values, **columns}, {}


def censored(values, low, high):
    return [f"<{low}" if x < low else f">{high}" if x > high else str(x) for x in values]


def dosed():
    """A dose at the start, a measurement before a dose and one after a dose of the same time, and an infusion."""
    variables = {"y": seen("y", 0) | {"dose": {"column": "AMT", "factor": "1 / volume"}, "noise": "normal"}}
    data = {
        "time": [0, 1, 2, 2, 3, 4, 4, 5, 5.5, 6, 7, 9],
        "EVID": [1, 0, 0, 1, 0, 1, 0, 1, 0, 0, 0, 0],
        "AMT": [10, NAN, NAN, 6, NAN, 4, NAN, 8, NAN, NAN, NAN, NAN],
        "RATE": [0, NAN, NAN, 0, NAN, 0, NAN, 5, NAN, NAN, NAN, NAN],
        "y": [NAN, 3.9, 2.6, NAN, 4.4, NAN, 5.3, NAN, 4.4, 5.3, 5, 2.9],
    }
    return single(variables, decay(), shared={"volume": {"range": [1, 9], "guess": 2}}), data, {}


def grouped():
    """A rate for each temperature, a column in an equation, and an initial formula."""
    variables = {"y": seen("y", "amount / volume") | {"noise": "normal"}}
    rates = process("d[y] = -k * y + piecewise(0.1 * light, y < 6, 0)", k=near(0.3, by="temperature"))
    sets = [
        {"time": TIME, "y": noisy(FALLING, 0.2, k), "amount": [20 + k] * 10, "light": [k] * 10, "temperature": [c] * 10}
        for k, c in enumerate([10, 20, 10])
    ]
    return single(variables, rates, shared={"volume": {"range": [1, 9], "guess": 2}}), sets, {}


def resting():
    """At rest under the input's first value, beside a state that starts anew. The last measurement is at rest too."""
    variables = {
        "y": seen("y", "steady") | {"noise": "normal"},
        "z": seen("z", 1) | {"noise": "normal"},
        "u": {"input": "u", "interpolate": "hold"},
    }
    rates = process("d[y] = u - k * y", "d[z] = y - z", k=near(0.5))
    data = {"time": [-1, 0, 1, 2, 4, INF], "u": [1, 3, 3, 3, 2, NAN]}
    data |= {"y": [NAN, 2.1, 3.5, 4.6, 5.3, 4.1], "z": [NAN, 0.9, 2.2, 3.4, 5, 3.8]}
    return single(variables, rates, start=0), data, {}


def harvested():
    """One event sets off another, and two come at one moment. A fit would end on the edge of a jump."""
    variables = {"y": seen("y", 1) | {"noise": "normal"}, "z": seen("z", 0) | {"noise": "normal"}}
    variables["u"] = {"input": "u", "interpolate": "hold"}
    events = [
        {"when": "X.y > 3", "set": ["X.y = 1", "X.z = X.z + X.y"]},
        {"when": "X.z > 5", "set": ["X.z = X.z / 4"]},
        {"when": "X.u == 1", "set": ["X.y = X.y + 0.2"]},
        {"when": "t >= 4.2", "set": ["X.y = X.y / 2"]},
    ]
    data = {"time": TIME, "y": noisy(2 + 0 * TIME, 0.5), "z": noisy(2 + 0 * TIME, 1, 1), "u": 1 * (TIME > 4)}
    return (
        single(variables, process("d[y] = r * y", "d[z] = 0", r=near(0.8)) | {"events": events}),
        data,
        {"fit": False},
    )


def accumulated(**options):
    variables = {"y": {"initial": 50}, "lost": {"observed": "cases", "accumulate": True, "noise": "poisson"}}
    data = {"time": [1, 2, 2, 3, 4, 5, 7, 8], "cases": [12, 10, 8, NAN, 13, 3, 5, 2]}
    return single(variables, process("lost = k * y", "d[y] = -lost", k=near(0.3)), start=0), data, options


def stateless():
    variables = {"y": seen("y") | {"noise": "normal"}}
    return single(variables, process("y = 10 * exp(-k * t)", k=near(0.3))), {"time": TIME, "y": FALLING}, {}


TWICE = np.repeat(TIME, [1, 2, 1, 3, 1, 1, 2, 1, 1, 1])
REPLICATES = {"values": noisy(10 * np.exp(-0.3 * TWICE), 0.3), "time": TWICE}
PROTOCOLS = {
    "doses": dosed,
    "groups": grouped,
    "rest": resting,
    "events": harvested,
    "accumulation": accumulated,
    "accumulation held out": lambda: accumulated(holdout=0.3),
    "no state": stateless,
}
NOISES = {
    "replicates": lambda: falling("normal", **REPLICATES),
    "lognormal": lambda: falling("lognormal"),
    "student": lambda: falling("student", censored(FALLING, 2, 9)),
    "laplace": lambda: falling("laplace", censored(FALLING, 2, 9)),
    "censored": lambda: falling("normal", censored(FALLING, 2, 9)),
    "counts": lambda: falling("negative-binomial", censored(COUNTS, 2, 150)),
    "large limit": lambda: falling("poisson", ["<190", *map(str, COUNTS[1:])]),
    "sd column": lambda: falling({"family": "normal", "sd": "error"}, error=0.2 + TIME / 20),
    "sd formula": lambda: falling({"family": "normal", "sd": "a + b * y"}, shared={"a": near(0.2), "b": near(0.05)}),
    "gain": lambda: falling({"family": "lognormal", "correlated": "dynamics"}, **REPLICATES),
    "correlation": lambda: falling({"family": "normal", "correlated": "measurements"}, **REPLICATES),
}
