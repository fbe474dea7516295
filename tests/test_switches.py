"""No switch or pulse is missed, at any duration and at any tolerance. The answers are closed forms."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from systems import prepared, process, seen, single, structure

from scipm_asp.dynamics.compiled import TIGHT, Accuracy
from scipm_asp.estimation.problem import estimation

LOOSE = Accuracy(tolerance=1e-3, floor=1e-3, steps=600)
CLOCK = {"c": {"initial": 0}, "fast": {"initial": 0}}
DAILY = 0.5 - math.asin(0.9) / math.pi  # the share of a period in which a sine is above 0.9

pytestmark = [
    pytest.mark.parametrize("accuracy", [LOOSE, TIGHT], ids=["loose", "tight"]),
    pytest.mark.parametrize("stiffness", [0, 1e6], ids=["explicit", "stiff"]),
]


def final(accuracy, stiffness, end, *processes, others=None, inputs=None):
    """The value of `y` after one long interval. It starts at 0, and so does the state `c`, which keeps the time."""
    clock = process("d[c] = 1", f"d[fast] = -{stiffness} * fast", "d[y] = fast")
    known = single({"y": seen("y", 0), **CLOCK, **(others or {})}, clock, *processes)
    data = {"time": [0, end], "y": [0, 1], **(inputs or {})}
    problem = estimation(prepared(known, data), structure(*known.processes))
    traces, results = problem.compiled().record(np.zeros((1, 0)), accuracy)
    assert not results.outcome[0]
    return problem.predicted(traces[0])["x.y"].simulated[-1]


@pytest.mark.parametrize(
    ("when", "share"),
    [
        ("sin(2 * pi * t) > 0.9", DAILY),
        ("sin(pi * t)^64 > 0.9", 2 * math.acos(0.9 ** (1 / 64)) / math.pi),
        ("sin(2 * pi * t) + cos(2 * pi * t) > 1.414", math.acos(1.414 / 2**0.5) / math.pi),
    ],
)
def test_thousands_of_periods(accuracy, stiffness, when, share):
    assert_allclose(final(accuracy, stiffness, 2000, process("d[y] = 1", when=when)), 2000 * share, rtol=1e-4)


@pytest.mark.parametrize("x", ["t", "c", "u"], ids=["time", "state", "input"])
@pytest.mark.parametrize(
    "when",
    [
        "5.18 < {x} < 5.22",
        "abs({x} - 5.2) < 0.02",
        "({x} - 5.2)^2 < 0.0004",
        "sqrt(abs({x} - 5.2)) < sqrt(0.02)",
        "exp(-(({x} - 5.2) / 0.02)^2) > exp(-1)",
        "1 / (1 + (({x} - 5.2) / 0.02)^2) > 0.5",
        "(1 / (1 + (({x} - 5.2) / 0.02)^2))^16 > 0.5^16",
        "sqrt(exp(-(({x} - 5.2) / 0.02)^2)^3) > exp(-1.5)",
        "max(0, 1 - abs({x} - 5.2) / 0.04) > 0.5",
        "({x} - 5.18) * ({x} - 5.22) * (1 + {x}) < 0",
    ],
)
def test_a_narrow_window(accuracy, stiffness, when, x):
    window = process("d[y] = 25", when=when.format(x=x))
    for end in 9, 1e5:
        found = final(accuracy, stiffness, end, window, others={"u": {"input": "u"}}, inputs={"u": [0, end]})
        assert_allclose(found, 1, rtol=1e-4)


@pytest.mark.parametrize(
    ("rate", "area"),
    [
        ("exp(-((t - 5.2) / 0.01)^2)", 0.01 * math.sqrt(math.pi)),
        ("1 / (1 + ((t - 5.2) / 0.01)^2)^2", 0.005 * math.pi),
        ("(1 + ((t - 5.2) / 0.01)^2)^(-2.5)", 0.04 / 3),
        ("tanh((t - 5.2) / 0.001) - tanh((t - 5.3) / 0.001)", 0.2),
        ("1 / (1 + exp((t - 5.3) * 1000)) - 1 / (1 + exp((t - 5.2) * 1000))", 0.1),
        ("max(0, 1 - abs(t - 5.2) / 0.01)", 0.01),
        ("sqrt(1 - ((t - 5.2) / 0.01)^2)", 0.005 * math.pi),
        ("t^3 * exp(-10 * t)", 6e-4),
        ("exp(-(log((t + 1e-9) / 5) / 0.01)^2)", 0.05 * math.sqrt(math.pi) * math.exp(0.25e-4)),
    ],
)
def test_a_smooth_pulse(accuracy, stiffness, rate, area):
    for end in 9, 1e6:
        found = final(accuracy, stiffness, end, process(f"d[y] = ({rate}) / {area}"))
        assert_allclose(found, 1, rtol=max(20 * accuracy.tolerance, 1e-5))


def test_daylight_for_years(accuracy, stiffness):
    found = final(accuracy, stiffness, 1000, process("d[y] = max(0, sin(2 * pi * t))"))
    assert_allclose(found, 1000 / math.pi, rtol=max(3 * accuracy.tolerance, 1e-5))


def test_a_state_that_grazes_a_threshold(accuracy, stiffness):
    """A ball is thrown to a height of 50, and is above 49.9998 for 0.04."""
    ball = process("d[h] = 10 - c"), process("d[y] = 25", when="h > 49.9998")
    assert_allclose(final(accuracy, stiffness, 1000, *ball, others={"h": {"initial": 0}}), 1, rtol=1e-4)


@pytest.mark.parametrize(("when", "count"), [("sin(2 * pi * t) > 0.999", 1000), ("abs(X.c - 77) < 0.001", 1)])
def test_every_event_fires(accuracy, stiffness, when, count):
    counter = process("d[y] = 0") | {"events": [{"when": when, "set": ["X.y = X.y + 1"]}]}
    assert final(accuracy, stiffness, 1000, counter) == count


def test_an_event_at_a_stop_sees_the_inputs_of_that_stop(accuracy, stiffness):
    copy = process("d[y] = 0") | {"events": [{"when": "t >= 10", "set": ["X.y = X.u"]}]}
    others = {"u": {"input": "u", "interpolate": "hold"}}
    assert final(accuracy, stiffness, 10, copy, others=others, inputs={"u": [1, 2]}) == 2


def test_pulses_count_while_another_state_slides(accuracy, stiffness):
    tank = (
        process("d[h] = 1"),
        process("d[h] = -3", when="h > 2"),
        process("d[y] = 1 + 0 * h", when="sin(2 * pi * t) > 0.9"),
    )
    assert_allclose(final(accuracy, stiffness, 100, *tank, others={"h": {"initial": 0}}), 100 * DAILY, rtol=1e-5)


def test_times_far_from_zero(accuracy, stiffness):
    window = process("d[y] = 1", when="1e9 + 0.25 < t < 1e9 + 0.75")
    known = single(
        {"y": seen("y", 0), "fast": {"initial": 0}},
        window,
        process(f"d[fast] = -{stiffness} * fast", "d[y] = fast"),
        start="first-row",
    )
    problem = estimation(prepared(known, {"time": [1e9, 1e9 + 1], "y": [0, 1]}), structure("p0", "p1"))
    traces, _ = problem.compiled().record(np.zeros((1, 0)), accuracy)
    assert_allclose(problem.predicted(traces[0])["x.y"].simulated[-1], 0.5, rtol=1e-4)
