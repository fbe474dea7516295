"""The kernel's simulations, against closed forms and SciPy."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid
from scipy.special import erf
from systems import expressions, integrate, prepared, process, python_value, seen, simulate, single, structure

from scipm_asp.dynamics.compiled import Accuracy
from scipm_asp.dynamics.sparsity import factor_pattern
from scipm_asp.estimation.problem import estimation

TIME = np.linspace(0, 5, 11)
RANGE = [0, 10]


def one_state(initial, *processes, time=TIME, others=None, inputs=None, **values):
    found = simulate(single({"y": seen("y", initial), **(others or {})}, *processes), time, ["y"], inputs, **values)
    assert not found.failure
    return found.values[:, 0]


@pytest.mark.parametrize(
    ("rate", "initial", "exact"),
    [
        ("-k * y", 3, lambda t: 3 * np.exp(-0.8 * t)),
        ("k * y * (1 - y / 10)", 1, lambda t: 10 / (1 + 9 * np.exp(-0.8 * t))),
        ("k * cos(t) * y", 1, lambda t: np.exp(0.8 * np.sin(t))),
        ("-k * y^2.5", 1, lambda t: (1 + 1.2 * t) ** (-2 / 3)),
        ("-k * y^0.5", 1, lambda t: np.maximum(1 - 0.4 * t, 0) ** 2),
        ("-k * sqrt(y)", 0, lambda t: 0 * t),
        ("-1e9 * k * (y - cos(t)) - sin(t)", 1, np.cos),
        ("k * exp(-((t - 2.2) / 0.01)^2)", 0, lambda t: 0.004 * math.sqrt(math.pi) * (1 + erf((t - 2.2) / 0.01))),
    ],
)
def test_closed_forms(rate, initial, exact):
    assert_allclose(one_state(initial, process(f"d[y] = {rate}", k=RANGE), k=0.8), exact(TIME), rtol=1e-7, atol=1e-9)


@settings(max_examples=40)
@given(*(expressions("y", "z", "t", "k") for _ in range(3)))
def test_random_systems_agree_with_scipy(first, second, flow):
    equations = f"f = tanh({flow})", f"d[y] = sin({first}) - f - y", f"d[z] = tanh({second}) + f * k"
    known = single({"y": seen("y", 1), "z": {"initial": -0.5}}, process(*equations, k=RANGE))

    def rates(t, y, z):
        a, b, f = (python_value(text, y=y, z=z, t=t, k=0.8) for text in (first, second, flow))
        return [math.sin(a) - math.tanh(f) - y, math.tanh(b) + math.tanh(f) * 0.8]

    time = np.array([0, 0.1, 0.7, 0.75, 1.5])
    assert_allclose(simulate(known, time, "yz", k=0.8).values, integrate(rates, [1, -0.5], time), rtol=1e-6, atol=1e-7)


def test_robertson_over_eleven_decades():
    flows = "u = 0.04 * y - 1e4 * b * c", "v = 3e7 * b^2", "d[y] = -u", "d[b] = u - v", "d[c] = v"
    known = single({"y": seen("y", 1), "b": {"initial": 0}, "c": {"initial": 0}}, process(*flows))
    time = np.append(0, np.logspace(-4, 7, 12))

    def rates(t, a, b, c):
        return [1e4 * b * c - 0.04 * a, 0.04 * a - 1e4 * b * c - 3e7 * b * b, 3e7 * b * b]

    expected = integrate(rates, [1, 0, 0], time, "LSODA", atol=1e-20)
    assert_allclose(simulate(known, time, "ybc").values, expected, rtol=1e-6, atol=1e-16)


def test_van_der_pol_through_a_stiff_jump():
    known = single({"y": seen("y", 2), "v": {"initial": 0}}, process("d[y] = v", "d[v] = 1e3 * (1 - y^2) * v - y"))
    time = np.linspace(0, 1200, 7)
    expected = integrate(lambda t, y, v: [v, 1e3 * (1 - y * y) * v - y], [2, 0], time, "LSODA")
    assert_allclose(simulate(known, time, "yv").values, expected, rtol=1e-5)


def test_stiffness_that_does_not_show_on_the_diagonal():
    """A fast, damped spring: its eigenvalues are -1000 plus or minus 1e4 i."""
    spring = process("d[y] = v", "d[v] = -1e8 * (y - cos(t)) - 2e3 * (v + sin(t)) - cos(t)")
    assert_allclose(one_state(1, spring, others={"v": {"initial": 0}}), np.cos(TIME), atol=1e-7)


def test_hidden_states_far_from_the_size_of_the_data():
    """Neither is the small one lost in the absolute error, nor does the large one count as having blown up."""
    variables = {"y": seen("y"), "small": {"initial": "a"}, "large": {"initial": "b"}}
    equations = "d[small] = -3 * small * large / b", "d[large] = 0", "y = small / a"
    known = single(variables, process(*equations), shared={"a": [1e-12, 1], "b": [1, 1e20]})
    problem = estimation(prepared(known, {"time": [0, 1], "y": [1, 0.05]}), structure("p0"))
    values = [{"x.a": 1e-7, "x.b": 1e18}[unknown.name] for unknown in problem.unknowns]
    traces, _ = problem.compiled().record(np.array([values]), Accuracy(1e-6, 1e-6, 1000, ceiling=1e12))
    assert_allclose(problem.predicted(traces[0])["x.y"].simulated, [1, math.exp(-3)], rtol=1e-4)


@pytest.mark.parametrize("rate", [1e6, 1, 1e-10])
def test_rest_is_reached_however_slowly(rate):
    known = single({"y": seen("y", {"steady": True, "from": 2.9})}, process(f"d[y] = {rate} * (3 - y)"))
    assert_allclose(simulate(known, TIME, "y").values, 3, rtol=1e-7)


def test_a_system_that_never_rests_says_so():
    known = single({"y": seen("y", {"steady": True, "from": 1})}, process("d[y] = 1e-12"))
    assert simulate(known, TIME, "y").failure.startswith("no steady state")


def test_the_light_method_is_not_used_where_its_error_estimate_vanishes():
    time, u = np.arange(12.0), np.repeat([0.0, 1.0], 6)
    others = {"u": {"input": "u", "interpolate": "hold"}}
    found = one_state(0, process("d[y] = u - y"), time=time, others=others, inputs={"u": u})
    assert_allclose(found, 1 - np.exp(-np.maximum(time - 6, 0)), atol=1e-8)


@given(st.lists(st.sets(st.integers(0, 7), max_size=4), min_size=8, max_size=8))
def test_the_factors_pattern_holds_all_fill(rows):
    order, _, cells = factor_pattern(tuple(map(tuple, rows)))
    filled = np.eye(8, dtype=bool)
    for i, row in enumerate(rows):
        filled[i, list(row)] = True
    for k, pivot in enumerate(order):
        rest = order[k + 1 :]
        filled[np.ix_(rest, rest)] |= np.outer(filled[rest, pivot], filled[pivot, rest])
    assert sorted(cells) == list(zip(*np.nonzero(filled), strict=True))


def test_a_hub_is_eliminated_last_and_causes_no_fill():
    assert len(factor_pattern((tuple(range(30)), *[(0,)] * 29)).cells) == 30 + 2 * 29


def test_times_far_from_zero_are_not_shifted():
    known = single({"y": seen("y", 0)}, process("d[y] = t"), start="first-row")
    assert_allclose(simulate(known, 1845 + TIME, "y").values[:, 0], 1845 * TIME + TIME**2 / 2)


def test_the_start_may_lie_before_the_first_row():
    known = single({"y": seen("y", 2)}, process("d[y] = -y"), start=0)
    assert_allclose(simulate(known, TIME + 0.25, "y").values[:, 0], 2 * np.exp(-TIME - 0.25), rtol=1e-8)


@pytest.mark.parametrize("interpolate", ["linear", "hold"])
def test_a_narrow_input_pulse_is_not_stepped_over(interpolate):
    time, u = np.array([0, 40, 40.005, 40.01, 70, 100]), np.array([0, 0, 200.0, 0, 0, 0])
    others = {"u": {"input": "u", "interpolate": interpolate}}
    found = one_state(0, process("d[y] = u"), time=time, others=others, inputs={"u": u})
    held = np.append(0, np.cumsum(u[:-1] * np.diff(time)))
    assert_allclose(found, held if interpolate == "hold" else cumulative_trapezoid(u, time, initial=0), atol=1e-9)


def test_inputs_with_gaps_in_different_rows():
    u, w = np.array([1, np.nan, np.nan, 4, 0, 2]), np.array([2, np.nan, 5, np.nan, np.nan, 1])
    others = {"u": {"input": "u"}, "w": {"input": "w", "interpolate": "hold"}}
    found = one_state(0, process("d[y] = u * w"), time=np.arange(6.0), others=others, inputs={"u": u, "w": w})
    assert_allclose(found, np.cumsum([0, 1.5 * 2, 2.5 * 2, 3.5 * 5, 2 * 5, 1 * 5]))


@pytest.mark.parametrize(
    ("when", "time_on"),
    [
        ("t > 1.23", lambda t: np.maximum(t - 1.23, 0)),
        ("t > 1.499", lambda t: np.maximum(t - 1.499, 0)),
        ("t > 2", lambda t: np.maximum(t - 2, 0)),
        ("t >= 2", lambda t: np.maximum(t - 2, 0)),
        ("t > 0", lambda t: t),
        ("t == 2", lambda t: 0 * t),
        ("t != 2", lambda t: t),
        ("1.2 < t < 1.2001", lambda t: np.clip(t - 1.2, 0, 1e-4)),
        ("t < 1.1 or not t < 3.3", lambda t: np.minimum(t, 1.1) + np.maximum(t - 3.3, 0)),
        ("y < 2.7", lambda t: np.minimum(t, 1.7)),
        ("y * y <= 9", lambda t: np.minimum(t, 2)),
        ("sin(6.283185307179586 * t) > 0", lambda t: np.ceil(t) / 2),
    ],
)
def test_switches_are_located(when, time_on):
    assert_allclose(one_state(1, process("d[y] = 1", when=when)), 1 + time_on(TIME), atol=1e-8)


def test_a_switch_on_an_input():
    u = np.array([0, 4.0, 0, 0, 2, 2])
    for interpolate, on in ("linear", [0, 0.75, 0.75, 0, 0.5, 1]), ("hold", [0, 0, 1, 0, 0, 1]):
        others = {"u": {"input": "u", "interpolate": interpolate}}
        found = one_state(0, process("d[y] = 1", when="u > 1"), time=np.arange(6.0), others=others, inputs={"u": u})
        assert_allclose(found, np.cumsum(on), atol=1e-8)


def test_a_state_that_runs_out_stays_out():
    assert_allclose(one_state(2, process("d[y] = -1.3", when="y > 0")), np.maximum(2 - 1.3 * TIME, 0), atol=1e-8)


def test_a_state_held_at_a_threshold_from_both_sides():
    """A tank fills at 1, and a pump that takes 3 runs while the level is above 2. So the level stays at 2."""
    found = one_state(0.3, process("d[y] = 1"), process("d[y] = -3", when="y > 2"))
    assert_allclose(found, np.minimum(0.3 + TIME, 2), atol=1e-4)


def test_equations_that_are_switched_off_may_be_undefined():
    found = one_state(1, process("d[y] = -1"), process("d[y] = 0.001 * log(t - 2)^2", when="t > 3"))
    assert np.isfinite(found).all()
    assert_allclose(found[:7], 1 - TIME[:7], atol=1e-9)


@pytest.mark.parametrize(
    ("combine", "expected"),
    [("sum", [9, 2, 5, 3]), ("product", [9, 2, 6, 3]), ("min", [9, 2, 2, 3]), ("max", [9, 2, 3, 3])],
)
def test_terms_merge_while_they_hold_and_leave_the_default_otherwise(combine, expected):
    terms = process("y = 2", when="1 <= t <= 2"), process("y = 3", when="t >= 2")
    known = single({"y": {"observed": "y", "combine": combine, "default": 9}}, *terms)
    assert simulate(known, np.arange(4.0), "y").values[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("rate", "reason"),
    [("y^2", "blew up"), ("1e3 * y", "blew up"), ("log(y - 2)", "undefined"), ("1e9 * cos(1e9 * t)", "too many steps")],
)
def test_failures_are_named(rate, reason):
    found = simulate(single({"y": seen("y", 1)}, process(f"d[y] = {rate}")), TIME, "y")
    assert found.failure.startswith(reason)
    assert found.values[0, 0] == 1 and np.isnan(found.values[-1, 0])
