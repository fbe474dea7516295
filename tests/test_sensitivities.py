"""The kernel's derivatives, against finite differences of its own simulations."""

import numpy as np
import pytest
from hypothesis import given, settings
from systems import expressions, noisy, prepared, process, seen, single, structure

from scipm_asp.dynamics.compiled import TIGHT
from scipm_asp.estimation.problem import estimation

FITTED = [0, 10]
VALUES = {"k": 0.8, "h": 1.7, "n": 1.6, "y": 1.1, "z": 0.6, "v": 0.9, "gain": 0.4, "correlation": 0.6}
FINEST = TIGHT._replace(tolerance=1e-10)
TWO = {"y": seen("y", FITTED), "z": {"initial": FITTED}}


def experiment(seed=0, rows=8):
    """Uneven times with a replicate, a gap and an input."""
    time = np.sort(np.append([0, 1, 1], np.random.default_rng(seed).uniform(0, 4, rows - 3)))
    columns = {name: noisy(np.ones(rows), 0.3, 3 * seed + k) for k, name in enumerate("yuw")}
    columns["y"][-2], columns["u"][time == 1] = np.nan, 1.5
    return {"time": time, **columns}


def check_normal_equations(problem, compiled, jacobian, values, point, weights):
    """A descent gathers J'J and J'r as it goes, in a row for each unknown over those that its experiment sees."""
    compiled.run(point[None], FINEST, weights=weights, curvature=True)
    expected = jacobian.T @ np.column_stack([jacobian, values])
    for k, row in enumerate(compiled._fit.vectors("normal")[..., 0]):
        seen = [
            *problem.layout.seen_by(min(k // max(problem.layout.local, 1), len(problem.layout.place) - 1)),
            len(point),
        ]
        first = seen.index(k)
        np.testing.assert_allclose(row[first : len(seen)], expected[k, seen[first:]], rtol=1e-9, atol=1e-9)


def check(known, data=None, loss="nmse", tolerance=1e-5, **options):
    """Each entry of the Jacobian must be within a share of itself, or within the rounding of its own column.

    The residuals of normal noise with a fitted level are plain differences, so their Jacobian is their derivative.
    """
    problem = estimation(prepared(known, data or experiment(), loss, **options), structure(*known.processes))
    compiled, weights = problem.compiled(), 1.0 + np.arange(len(problem.counts))
    names = [unknown.name.partition("[")[0].rpartition(".")[2].split()[-1] for unknown in problem.unknowns]
    point = np.array([VALUES[name] + 0.07 * names[:k].count(name) for k, name in enumerate(names)])
    rows = compiled.residuals(point, weights, FINEST)
    found = np.zeros((len(rows.value), len(point)))
    for row, own, place in zip(found, rows.jacobian, rows.experiment, strict=True):
        row[problem.layout.seen_by(place)] = own
    check_normal_equations(problem, compiled, found, rows.value, point, weights)
    for column, step in zip(found.T, 1e-5 * np.eye(len(point)), strict=True):
        above, below = (compiled.residuals(point + sign * step, weights, FINEST).value for sign in (1, -1))
        expected = (above - below) / 2e-5
        rounding = tolerance * (0.01 * np.abs(expected).max() + 0.3)
        np.testing.assert_allclose(column, expected, rtol=tolerance, atol=rounding)
    return problem


def fitted(*equations, when=None):
    return process(*equations, when=when, k=FITTED, h=FITTED, n=FITTED)


@settings(max_examples=25)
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


SPEEDS = pytest.mark.parametrize("speed", [1, 1e5], ids=["explicit", "stiff"])
SHARED = {"h": FITTED, "n": FITTED}


def relaxing(speed):
    return process("d[y] = n * z - k * y^2", f"d[z] = {speed} * (h / (1 + y) - z)", k=FITTED)


@SPEEDS
@pytest.mark.parametrize("infused", [False, True], ids=["bolus", "infusion"])
def test_doses_with_a_fitted_factor(speed, infused):
    dose = {"column": "amt", "factor": "h / n"} | ({"rate": "rate"} if infused else {})
    data = experiment() | {"amt": np.array([2, 0, 0, 0, 1.5, 0, 0, 0])}
    data |= {"rate": 2 * data["amt"]} if infused else {}
    check(single(TWO | {"y": seen("y", 0.5) | {"dose": dose}}, relaxing(speed), shared=SHARED), data)


@SPEEDS
def test_initial_formulas(speed):
    check(single({"y": seen("y", "h / n"), "z": {"initial": "sqrt(n)"}}, relaxing(speed), shared=SHARED))


@SPEEDS
def test_measurements_at_rest(speed):
    data = experiment()
    data["time"][-1] = np.inf
    check(single(TWO, relaxing(speed), shared=SHARED), data)


@SPEEDS
def test_rest_with_a_conserved_total_in_like_and_unlike_experiments(speed):
    variables = {
        "y": seen("y", {"steady": True, "from": "h"}),
        "z": {"initial": {"steady": True, "from": 0.2}},
        "u": {"input": "u", "interpolate": "hold"},
    }
    known = single(
        variables, process(f"f = {speed} * (k * u * y^2 - n * z)", "d[y] = -f", "d[z] = f", k=FITTED), shared=SHARED
    )
    data = [experiment(seed) for seed in range(4)]
    for own, level in zip(data, [1.0, 1.0, 2.0, 1.0], strict=True):
        own["u"][0] = level
    problem = check(known, data)
    traces, _ = problem.compiled().record(np.ones((1, 3)), TIGHT)
    starts = problem.predicted(traces[0])["x.y"].simulated[::7]
    np.testing.assert_allclose(starts, [(np.sqrt(1 + 4.8 * u) - 1) / (2 * u) for u in (1, 1, 2, 1)], rtol=1e-7)


@SPEEDS
@pytest.mark.parametrize(
    "when", ["t > 1.3", "t >= 1", "t > X.h", "X.y > 1.2", "X.y + t > 2 * X.n", "sin(X.n * t) > 0.9"]
)
@pytest.mark.parametrize("change", ["X.y = 0.3", "X.y = X.y * k / (1 + t) + 0.1 * X.z"])
def test_events(speed, when, change):
    events = {"events": [{"when": when, "set": [change]}]}
    check(single(TWO, relaxing(speed) | events, shared=SHARED), tolerance=1e-4)


def test_an_event_that_sets_off_another():
    events = [{"when": "t > X.h", "set": ["X.z = X.n + 3"]}, {"when": "X.z > 4", "set": ["X.y = X.y + k * t"]}]
    check(single(TWO, relaxing(1) | {"events": events}, shared=SHARED))


@SPEEDS
@pytest.mark.parametrize("by", ["experiment", "diet"])
def test_groups(speed, by):
    known = single(TWO, relaxing(speed), shared=SHARED | {"h": {"range": FITTED, "by": by}})
    parts = [experiment(seed) | {"id": [seed] * 8, "diet": [diet] * 8} for seed, diet in enumerate("aba")]
    check(known, {name: np.concatenate([own[name] for own in parts]) for name in parts[0]}, by="id")


@SPEEDS
def test_accumulation(speed):
    flow = process("w = h * y * z")
    data = {name: column[1:] for name, column in experiment().items()}
    check(single(TWO | {"w": seen("w") | {"accumulate": True}}, relaxing(speed), flow, shared=SHARED, start=0), data)


@SPEEDS
@pytest.mark.parametrize("carry", ["measurements", "dynamics"])
def test_the_gradient_with_errors_that_carry_over(speed, carry):
    """The variance has fitted values in it here, so the residuals give the cost's gradient but are no differences."""
    known = single(TWO | {"y": seen("y", FITTED) | {"noise": {"correlated": carry}}}, relaxing(speed), shared=SHARED)
    problem = estimation(prepared(known, [experiment(), experiment(1)], "auto"), structure("p0"))
    compiled, weights = problem.compiled(), 1.0 + np.arange(len(problem.counts))
    point = np.array([VALUES[unknown.name.rpartition(".")[2]] for unknown in problem.unknowns])
    rows, found = compiled.residuals(point, weights, FINEST), np.zeros(len(point))
    for own, value, place in zip(rows.jacobian, rows.value, rows.experiment, strict=True):
        found[problem.layout.seen_by(place)] += 2 * value * own
    above, below = (
        compiled.run(point + step * np.eye(len(point)), FINEST).totals @ [*weights, 1] for step in (1e-5, -1e-5)
    )
    np.testing.assert_allclose(found, (above - below) / 2e-5, rtol=1e-5, atol=1e-6)


@SPEEDS
def test_independent_parts_share_their_places(speed):
    """`y` and `v` never meet, but `z` feeds both, and a measurement reads all three."""
    parts = "d[z] = -n * z", f"d[y] = {speed} * (z - k * y^2)", "d[v] = z * v - h * v^2", "w = y * v + z * h"
    problem = check(single(TWO | {"v": {"initial": FITTED}, "w": seen("w")}, fitted(*parts)))
    assert (len(problem.unknowns), problem._program.tracked) == (6, 4)


def test_residuals_that_each_read_few_of_the_unknowns():
    variables = {name: seen(name, FITTED) for name in "yzv"}
    data = dict(zip(["time", *"yzv"], experiment().values(), strict=True))
    problem = check(single(variables, *(fitted(f"d[{name}] = k - h * {name}^n") for name in variables)), [data, data])
    assert problem.compiled()._fit.fields.sparse


def test_more_columns_than_a_vector_holds():
    """A stiff ring of twenty states, each with its own rate."""
    variables = {"y": seen("y", 1)} | {f"s{k}": {"initial": 1} for k in range(19)}
    names = list(variables)
    links = [
        process(f"f = {10.0 ** (k % 5)} * k * {a} / (1 + {b}^2)", f"d[{a}] = -f", f"d[{b}] = f", k=FITTED)
        for k, (a, b) in enumerate(zip(names, [*names[1:], "y"], strict=True))
    ]
    check(single(variables, *links))
