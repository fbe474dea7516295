"""The kernel's normal equations, against finite differences of its own simulations."""

import numpy as np
import pytest
from hypothesis import given, settings
from scipm_asp.dynamics.machine import PRECISE, TIGHT
from scipm_asp.fitting.objective import objective_of
from systems import bench, expressions, noisy, process, seen, single, structure

FITTED = [0, 10]
VALUES = {"k": 0.8, "h": 1.7, "n": 1.6, "y": 1.1, "z": 0.6}
TWO = {"y": seen("y", FITTED), "z": {"initial": FITTED}}


def experiment(seed=0, rows=8):
    """Uneven times with a replicate, a gap and an input."""
    time = np.sort(np.append([0, 1, 1], np.random.default_rng(seed).uniform(0, 4, rows - 3)))
    columns = {name: noisy(np.ones(rows), 0.3, 3 * seed + k) for k, name in enumerate("yuw")}
    columns["y"][-2], columns["u"][time == 1] = np.nan, 1.5
    return {"time": time, **columns}


def check(known, data=None, loss="nmse", tolerance=2e-5):
    """J'WJ and J'Wr must be those of the Jacobian J that central differences give."""
    shared = bench(known, data or experiment(), loss)
    objective = objective_of(shared, structure(*known.processes))
    machine, local, count = objective.machine(), len(objective.local), len(objective.unknowns)
    point = np.array([VALUES[name.rpartition(".")[2]] + 0.1 * (e or 0) for e, name in objective.unknowns])
    weights = 1.0 + np.arange(len(shared.counts))

    def residuals(values):
        trace, outcome = machine.record(values, TIGHT)
        assert not outcome
        return np.nan_to_num((trace - shared.arrays["target"]) * np.sqrt(shared.arrays["replicates"] * weights)).ravel()

    slopes = np.array([(residuals(point + step) - residuals(point - step)) / 2e-4 for step in 1e-4 * np.eye(count)])
    expected = slopes @ np.vstack([slopes, residuals(point)]).T
    found, own = np.zeros_like(expected), local * len(shared.problem.data.experiments)
    for k, row in enumerate(machine.normal_rows(point, weights, PRECISE)):
        first = local * (objective.unknowns[k][0] or 0)
        found[k, [*range(first, first + local), *range(own, count + 1)]] = row
    np.testing.assert_allclose(np.triu(found), np.triu(expected), atol=tolerance * np.abs(expected).max())


def fitted(*equations, when=None):
    return process(*equations, when=when, k=FITTED, h=FITTED, n=FITTED)


@settings(max_examples=40)
@given(*(expressions("y", "z", "t", "k", "h", smooth=True) for _ in range(2)))
def test_random_systems(first, second):
    check(single(TWO, fitted(f"f = tanh({first})", "d[y] = f - y + z", f"d[z] = tanh({second}) - f")), tolerance=1e-4)


@pytest.mark.parametrize(
    "equations",
    [
        ["d[y] = k * y * (1 - y / h) - y * z", "d[z] = y^n / (h^n + y^n) - z"],
        ["d[y] = -1e6 * k * (y - z^2)", "d[z] = -h * y + sin(n * t)"],
        ["d[y] = z - k * y", "d[z] = -h * z^(n / 3.2)"],
        ["d[y] = z - k * y", "d[z] = -h * sqrt(z)"],
    ],
    ids=["explicit", "stiff", "fitted power down to 0", "root down to 0"],
)
def test_equations(equations):
    check(single(TWO, fitted(*equations)))


@pytest.mark.parametrize(
    "equations", [["d[y] = min(k * z, h - y)", "d[z] = max(y - 1.3, -n * z)"], ["d[y] = -k * abs(z)", "d[z] = -h"]]
)
def test_corners(equations):
    """Error control watches the states alone, so the step across a corner leaves sensitivities a first-order error."""
    check(single(TWO, fitted(*equations)), tolerance=2e-2)


@pytest.mark.parametrize("speed", [1, 1e5], ids=["explicit", "stiff"])
@pytest.mark.parametrize(
    "when",
    ["t > 1.3", "t >= 1", "t > h", "k < t < h", "y > 1.5", "y > h", "y * k + t > h", "u > k", "y > 1.2 and t < h"]
    + ["y >= h or y > h", "t != h"],
)
def test_across_switches(when, speed):
    steady = process("d[y] = z", f"d[z] = {speed} * (0.7 - z)")
    check(single(TWO | {"u": {"input": "u"}}, steady, fitted("d[y] = n * y / (1 + y)", when=when)))


def test_across_a_switch_that_stops_the_state():
    check(single(TWO, fitted("d[y] = z - n * y"), fitted("d[z] = -k", when="z > 0")))


def test_across_two_processes_that_swap_at_one_threshold():
    swap = process("d[y] = k", when="y < h", k=FITTED), process("d[y] = n * y / 9", when="y >= h", n=FITTED)
    check(single(TWO, *swap, shared={"h": FITTED}))


def test_across_a_switch_in_an_algebraic_variable():
    check(single(TWO | {"a": {"default": 0.2}}, process("d[y] = a * z"), fitted("a = k * y", when="y < h")))


@pytest.mark.parametrize("interpolate", ["linear", "hold"])
def test_inputs(interpolate):
    check(single(TWO | {"u": {"input": "u", "interpolate": interpolate}}, fitted("d[y] = k * u * z - h * y^2")))


@pytest.mark.parametrize("loss", ["nmse", "log"])
@pytest.mark.parametrize("initial", [FITTED, {"range": FITTED, "shared": True}, 0.6], ids=["own", "shared", "known"])
def test_experiments_with_an_observed_algebraic_variable(initial, loss):
    variables = TWO | {"z": {"initial": initial}, "w": seen("w"), "u": {"input": "u"}}
    known = single(variables, fitted("d[y] = u * z - k * y", "d[z] = -z * y", "w = h * y / (n + z)"))
    check(known, [experiment(seed, rows) for seed, rows in enumerate([6, 17, 9])], loss)
