"""Expressions' values and derivatives, in NumPy and on the kernel's tape, against Python's own arithmetic."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from systems import FUNCTIONS, expressions, python_value

from scipm_asp.data.types import Experiment, Signal
from scipm_asp.dynamics.system import System
from scipm_asp.dynamics.trajectories import ensemble
from scipm_asp.expressions.algebra import signed_sum
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.parse import parse_expression
from scipm_asp.expressions.text import to_text
from scipm_asp.expressions.tree import apply, number

POINTS = st.floats(-2, 2).map(lambda x: round(x, 3))


def on_tape(expression, a, b=0.0):
    """The expression as the kernel computes it, with an experiment for each pair of values."""
    system, zero = System({}, {}, {}, ("a", "b")), np.zeros(1)
    pairs = zip(*np.broadcast_arrays(np.atleast_1d(a), b), strict=True)
    inputs = ({"a": Signal(zero, np.array([x]), True), "b": Signal(zero, np.array([y]), True)} for x, y in pairs)
    runs = ([Experiment("", 0.0, zero, {}, own, {})] for own in inputs)
    return np.array([ensemble(system, [expression], run, [{}], {})[0].values[0, 0] for run in runs])


@settings(max_examples=150)
@given(expressions("a", "b"), POINTS, POINTS)
def test_values_agree_with_python(text, a, b):
    expression, expected = parse_expression(text), python_value(text, a=a, b=b)
    assert evaluate([expression], {"a": a, "b": b})[0] == pytest.approx(expected, rel=1e-9, abs=1e-12)
    assert on_tape(expression, a, b)[0] == pytest.approx(expected, rel=1e-9, abs=1e-12)


@given(st.lists(expressions("a", "b"), max_size=4), POINTS, POINTS)
def test_a_sum_keeps_its_value_when_signs_move(texts, a, b):
    total = signed_sum(map(parse_expression, texts))
    assert evaluate([total], {"a": a, "b": b})[0] == pytest.approx(sum(python_value(t, a=a, b=b) for t in texts))


def test_losses_are_written_with_a_minus():
    assert to_text(signed_sum(map(parse_expression, ["a", "-k * x / h", "-2 * x", "-1 * y"]))) == (
        "a - k * x / h - 2 * x - y"
    )


@pytest.mark.parametrize(
    "text",
    ["a < b", "a <= b", "a > b", "a >= b", "a == b", "a != b", "a > 0 and not b > 0", "a >= 1 or b < 0", "0 < a <= b"],
)
def test_conditions_agree_with_python_also_at_equality(text):
    a, b = np.array([(a, b) for a in (-1.0, 0.0, 1.0) for b in (-1.0, 0.0, 1.0)]).T
    expected = [7 if python_value(text, a=x, b=y) else 3 for x, y in zip(a, b, strict=True)]
    expression = apply("if", parse_expression(text), number(7), number(3))
    assert on_tape(expression, a, b).tolist() == evaluate([expression], {"a": a, "b": b})[0].tolist() == expected


SIZES = np.array([1e-300, 1e-30, 1e-9, 9.99e-4, 1.001e-3, 0.02, 0.3466, 1 - 1e-12, 1, 1 + 1e-12, 2**0.5, 19, 700])


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("exp", [0, *SIZES, *-SIZES, 708.9, -707.9, 710, -750, 1e18, -1e18, 1e300, -1e300]),
        ("log", [0, -1, *SIZES, 1e300, 1.7e308]),
        ("log10", [0, -1, *SIZES, 1e300]),
        ("tanh", [0, *SIZES, *-SIZES, 1e300, -1e300]),
        ("sqrt", [0, *SIZES, *-SIZES]),
        ("sin", [0, *SIZES, 1e15]),
        ("cos", [0, *SIZES, 1e15]),
    ],
)
def test_functions_at_their_edges(name, points):
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](np.array(points, float))
    np.testing.assert_allclose(on_tape(parse_expression(f"{name}(a)"), np.array(points, float)), expected, rtol=5e-13)


@pytest.mark.parametrize("power", [0, 1, 2, 3, -1, -2, 0.5, 2.5, -0.5, 7, 65, 100])
def test_powers_of_any_base(power):
    """Under a fractional power a negative base counts as 0, whether the power is a number or is fitted."""
    bases = np.array([-3, -1, -1e-3, 0, 1e-3, 1, 2.5, 900])
    with np.errstate(all="ignore"):
        expected = [FUNCTIONS["pow"](base, power) for base in bases]
    for expression in parse_expression(f"a^({power})"), parse_expression("a^b"):
        np.testing.assert_allclose(on_tape(expression, bases, float(power)), expected, rtol=1e-12)
        np.testing.assert_allclose(evaluate([expression], {"a": bases, "b": power})[0], expected, rtol=1e-12)


@pytest.mark.parametrize(
    "text", ["min(log(a), 1)", "min(1, log(a))", "max(log(a), 1)", "max(1, log(a))", "exp(log(a))"]
)
def test_an_undefined_value_is_not_hidden(text):
    assert np.isnan(on_tape(parse_expression(text), -1.0)[0])
