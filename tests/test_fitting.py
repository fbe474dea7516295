"""Fits reach the optimum that SciPy finds, also for awkward ranges, scales and data."""

import json
import math
import re

import numpy as np
import pytest
from scipy.optimize import curve_fit, least_squares
from systems import (
    DECAY,
    HUNT,
    HUNTED,
    decay_data,
    hunt_data,
    integrate,
    library,
    noisy,
    prepared,
    process,
    python_value,
    seen,
    short,
    single,
    structure,
)

from scipm_asp import InputError, parse_library
from scipm_asp.fitting.fit import fit
from scipm_asp.fitting.types import Task

TIME = np.linspace(0, 5, 21)


def best_fit(known, data, loss="nmse"):
    found = fit(prepared(known, data, loss), Task(structure(*known.processes), seed=0, starts=16))
    assert not found.failure
    return found


def optimum(residuals, start, bounds=(-np.inf, np.inf)):
    """SciPy's least sum of squares from a start near the truth, and where it is."""
    found = least_squares(residuals, start, bounds=bounds, x_scale=np.abs(start), ftol=1e-14, xtol=1e-14, gtol=1e-14)
    return pytest.approx(2 * found.cost, rel=2e-4), pytest.approx(found.x, rel=2e-3, abs=1e-9)


@pytest.mark.parametrize(
    "bounds", [[0, 3], [-1, 1], [1e-6, 1e5], [-1e4, 1e4], [0.9, 3], [0, 0.5], [-2, 0], [-3, -0.1], [0.69, 0.71]]
)
def test_the_bounded_optimum_is_scipys(bounds):
    data = decay_data()
    found = best_fit(single({"y": seen("y")}, process("d[y] = -k * y", k=bounds)), data, "sse")
    start = np.clip(0.7, bounds[0] + 1e-3, bounds[1] - 1e-3), 10
    error, point = optimum(lambda p: p[1] * np.exp(-p[0] * data["time"]) - data["y"], start, np.c_[bounds, [0, 99]])
    assert found.error == error
    assert [found.values.parameters["p0(x).k"], found.values.initial[0]["x.y"]] == point


@pytest.mark.parametrize("size", [3e10, 1e-9])
def test_states_and_rates_of_any_size(size):
    rate = 6e-3 / size  # 2e-13 for states of 3e10
    time = 100 * TIME
    y = noisy(size / (1 + rate * size * time), 0.01 * size)
    known = single({"y": seen("y")}, process("d[y] = -k * y^2", k=[0, max(1, 1e3 * rate)]))
    found = best_fit(known, {"time": time, "y": y})
    error, point = optimum(lambda p: (size * p[1] / (1 + p[0] * p[1] * time) - y) / y.std() / 21**0.5, [6e-3, 1])
    assert found.error == error
    assert [found.values.parameters["p0(x).k"] * size, found.values.initial[0]["x.y"] / size] == point


@pytest.mark.parametrize(
    ("power", "exact"),
    [("0.5", np.maximum(2 - 0.6 * TIME, 0) ** 2), ("2.5", (0.125 + 1.8 * TIME) ** (-2 / 3))]
    + [("n", np.maximum(2 - 0.6 * TIME, 0) ** 2)],
)
def test_a_state_that_decays_to_zero_under_a_fractional_power(power, exact):
    known = single({"y": seen("y")}, process(f"d[y] = -k * y^{power}", k=[0, 10], n=[0.1, 3]))
    found = best_fit(known, {"time": TIME, "y": noisy(exact, 1e-3)})
    assert found.values.parameters["p0(x).k"] == pytest.approx(1.2, rel=0.01)


@pytest.mark.parametrize(("when", "moment"), [("t > h", lambda h: h), ("y > h", lambda h: (h - 1) / 0.8)])
def test_a_fitted_threshold(when, moment):
    def curve(rate, extra, threshold):
        return 1 + rate * TIME + extra * np.maximum(TIME - moment(threshold) * (0.8 / rate if "y" in when else 1), 0)

    y = noisy(curve(0.8, 1.5, 2.6), 0.03)
    switched = process("d[y] = b", when=when, b=[0, 5], h=[1, 5])
    found = best_fit(
        single({"y": seen("y", 1)}, process("d[y] = a", a=[0, 5]), switched), {"time": TIME, "y": y}, "sse"
    )
    error, point = optimum(lambda p: curve(*p) - y, [0.8, 1.5, 2.6])
    assert found.error == error
    assert list(found.values.parameters.values()) == point


def test_the_scarcer_of_two_needs_limits_growth():
    def curve(p):
        return integrate(lambda t, y: [min(p[0] * y, p[1] * (10 - y))], [p[2]], TIME, rtol=1e-12)[:, 0]

    y = noisy(curve([1.2, 0.9, 0.5]), 0.1)
    known = single({"y": seen("y")}, process("d[y] = min(a * y, b * (10 - y))", a=[0, 5], b=[0, 5]))
    found = least_squares(lambda p: curve(p) - y, [1.2, 0.9, 0.5], diff_step=1e-5)
    assert best_fit(known, {"time": TIME, "y": y}, "sse").error == pytest.approx(2 * found.cost, rel=2e-4)


def test_a_stiff_model_with_a_hidden_state_beats_a_poor_easy_one(solved):
    time = np.linspace(0, 10, 21)

    def rates(t, y, b, z):
        return [3e4 * b - 1e4 * y * y, 1e4 * y * y - 3e4 * b - 0.9 * b, 0.9 * b]

    y, _, z = noisy(integrate(rates, [4, 0, 0], time, "LSODA"), 0.01, seed=1).T
    bound = "v = 1e4 * y^2 - off * b", "d[y] = -v", "d[b] = v - k * b", "d[z] = k * b"
    known = library(
        {"y": seen("y", 4), "b": {"initial": 0}, "z": seen("z", 0)},
        {
            "bound": process(*bound, off=[1e3, 1e6], k=[0, 10]),
            "easy": process("d[y] = -k * y", "d[z] = k * y", k=[0, 9]),
        },
    )
    best = solved(known, {"time": time, "y": y, "z": z}).best
    assert best.structure == structure("bound")
    assert short(best.parameters) == pytest.approx({"off": 3e4, "k": 0.9}, rel=0.05)


def test_a_hidden_state_seen_through_an_algebraic_variable():
    y = noisy(10 * 2 / (2 - 0.3) * (np.exp(-0.3 * TIME) - np.exp(-2 * TIME)) / 4, 0.02)
    variables = {"gut": {"initial": "dose"}, "body": {"initial": 0}, "y": seen("y")}
    flows = "d[gut] = -a * gut", "d[body] = a * gut - k * body", "y = body / v"
    known = single(variables, process(*flows, a=[1, 10], k=[0, 1], v=[0.1, 100]))
    found = best_fit(known, {"time": TIME, "y": y, "dose": np.full(21, 10)}, "sse")
    error, point = optimum(
        lambda p: 10 * p[0] / (p[0] - p[1]) * (np.exp(-p[1] * TIME) - np.exp(-p[0] * TIME)) / p[2] - y, [2, 0.3, 4]
    )
    assert found.error == error
    assert list(found.values.parameters.values()) == point


@pytest.mark.parametrize("shared", [False, True])
def test_unequal_experiments_each_with_its_own_held_input(shared):
    def curve(time, rate, start, flow):
        """The flow starts at time 1."""
        return start * np.exp(-rate * time) + flow / rate * (1 - np.exp(-rate * np.maximum(time - 1, 0)))

    times, flows = [TIME, np.array([0, 1, 1.1, 8]), TIME[:9]], [1.0, 4.0, 0.0]
    ys = [noisy(curve(time, 0.7, 5, flow), 0.1, k) for k, (time, flow) in enumerate(zip(times, flows, strict=True))]
    data = [{"time": t, "y": y, "u": flow * (t >= 1)} for t, y, flow in zip(times, ys, flows, strict=True)]
    data[1] = dict(reversed(data[1].items()))
    variables = {"y": seen("y", {"range": [0, 20], "shared": shared}), "u": {"input": "u", "interpolate": "hold"}}
    found = best_fit(single(variables, process("d[y] = u - k * y", k=[0, 3])), data, "sse")

    def residuals(p):
        return np.concatenate([curve(times[e], p[0], p[1 if shared else 1 + e], flows[e]) - ys[e] for e in range(3)])

    error, point = optimum(residuals, [0.7, 5] if shared else [0.7, 5, 5, 5])
    starts = [own["x.y"] for own in found.values.initial]
    assert (found.error, found.k) == (error, 2 if shared else 4)
    assert [found.values.parameters["p0(x).k"], *dict.fromkeys(starts)] == point


def test_every_replicate_counts_in_any_order_and_gaps_do_not(solved):
    time = np.array([0, 0, 0, 1, 2, 2, 3, 3, 3, 3, 4, 5.0])
    y = noisy(10 * np.exp(-0.7 * time), 0.3)
    y[[1, 10]] = np.nan
    known, order = single({"y": seen("y")}, DECAY), np.random.default_rng(1).permutation(len(time))
    run, shuffled = (solved(known, {"time": time[k], "y": y[k]}, loss="sse") for k in (slice(None), order))
    error, _ = optimum(lambda p: np.nan_to_num(p[1] * np.exp(-p[0] * time) - y), [0.7, 10])
    assert (run.observations, run.best.error) == (10, error)
    assert shuffled.best.parameters == pytest.approx(run.best.parameters, rel=1e-9)


@pytest.mark.parametrize("level", [0.0, 0.1])
@pytest.mark.parametrize("loss", ["gaussian", "nmse", "sse"])
def test_a_constant_column(solved, loss, level):
    known = library({"y": seen("y"), "z": seen("z")}, {"decay": DECAY, "rise": process("d[z] = s", s=[0.1, 1])})
    run = solved(known, decay_data() | {"z": np.full(16, level)}, loss=loss)
    assert (run.best.structure, run.failed, run.observations) == (structure("decay"), 0, 32 if level else 16)
    assert short(run.best.parameters)["k"] == pytest.approx(0.7, rel=0.03)
    assert json.dumps(run.to_dict(), allow_nan=False)


def test_a_column_that_varies_only_by_rounding_is_constant(solved):
    known = single({"y": seen("y"), "z": seen("z")}, DECAY, process("d[z] = s", s=[0.001, 1]))
    exact, rounded = (solved(known, decay_data() | {"z": [0.3, z] * 8}, loss="nmse") for z in (0.3, 0.1 + 0.2))
    assert rounded.best.error == pytest.approx(exact.best.error, rel=1e-3)


@pytest.mark.parametrize("size", [1e-170, 1e170])
def test_measurements_too_small_or_large_to_square_are_refused(size):
    with pytest.raises(InputError, match="column 'y'"):
        prepared(single({"y": seen("y")}, DECAY), {"time": TIME, "y": size * np.exp(-TIME)})


@pytest.mark.parametrize("bounds", [[0, 1e9], [-1e12, 1e12], [1e-30, 1e30]])
def test_ranges_that_stand_for_any_value(bounds):
    known = single({"y": seen("y")}, process("d[y] = r * y - q * y^2", r=bounds, q=bounds))
    found = best_fit(known, {"time": TIME, "y": 50 / (1 + 24 * np.exp(-1.8 * TIME))})
    assert short(found.values.parameters) == pytest.approx({"r": 1.8, "q": 1.8 / 50}, rel=1e-3)


def test_a_model_without_states():
    known = single({"y": seen("y")}, process("y = b * exp(-k * t)", b=[0, 9], k=[0, 5]))
    found = best_fit(known, {"time": TIME, "y": 3 * np.exp(-0.7 * TIME)})
    assert short(found.values.parameters) == pytest.approx({"b": 3, "k": 0.7}, rel=1e-4)


def test_zeros_under_the_log_loss_count_for_every_model(solved):
    y = np.round(100 * np.exp(-1.4 * TIME))
    known = library({"y": seen("y")}, {"decay": DECAY, "drain": process("d[y] = -s", s=[30, 100])})
    run = solved(known, {"time": TIME, "y": y}, loss="log")
    assert (run.best.structure, run.failed, run.observations) == (structure("decay"), 0, 21)
    assert short(run.best.parameters)["k"] == pytest.approx(1.4, rel=0.05)
    for model in run.models:
        simulated, floor = np.array(model.simulate("data")["x.y"]), 0.5
        residuals = np.log(np.maximum(simulated, floor)) - np.log(np.maximum(y, floor))
        assert model.error == pytest.approx(np.mean(residuals**2) / np.log(np.maximum(y, floor)).var())


@pytest.mark.parametrize("rows", [1, 2, 3])
@pytest.mark.parametrize("loss", ["gaussian", "sse"])
def test_fewer_observations_than_parameters(solved, loss, rows):
    known = library({"y": seen("y")}, {"decay": DECAY, "feed": process("d[y] = a / (b + y)", a=[0, 9], b=[1, 9])})
    run = solved(known, decay_data(rows=rows), loss=loss, rank="aicc")
    assert (run.observations, run.failed) == (rows, 0)
    assert sum(model.weight for model in run.models) == pytest.approx(1)
    assert all(model.aicc == math.inf for model in run.models if model.k >= rows - 1)
    assert json.dumps(run.to_dict(), allow_nan=False) and str(run)


def test_a_later_attempt_never_loses_the_earlier_one():
    shared = prepared(parse_library(HUNT), hunt_data())
    first = fit(shared, Task(HUNTED, seed=0, starts=16))
    again = fit(shared, Task(HUNTED, seed=1, starts=16, earlier=first))
    assert again.error <= first.error and again.starts > first.starts and again.agreeing <= again.starts
    assert fit(shared, Task(HUNTED, seed=0, starts=16)) == first


def test_the_printed_equations_give_the_reported_error_in_scipy(solved):
    data = [hunt_data(), hunt_data(1, (2, 3), 12)]
    printed = solved(parse_library(HUNT), data, only=f"{HUNTED}; leave(x)", loss="nmse").to_dict()["models"][0]

    def plain(text):
        return re.sub(r"\(x\)\.|\.(?=[a-z])", "_", text)

    values = {plain(name): value for name, value in printed["parameters"].items()}
    sides = [plain(equation.split(" = ")[1]) for equation in printed["equations"]]

    def rates(t, y, z):
        return [python_value(side, x_y=y, x_z=z, **values) for side in sides]

    pairs = zip(printed["initial"], data, strict=True)
    simulated = np.vstack([integrate(rates, list(initial.values()), own["time"]) for initial, own in pairs])
    measured = np.vstack([np.c_[own["y"], own["z"]] for own in data])
    assert printed["error"] == pytest.approx(np.mean(((simulated - measured) / measured.std(axis=0)) ** 2), rel=1e-6)


def test_dense_rows_are_thinned_only_as_far_as_the_curve_allows():
    known, time = single({"y": seen("y")}, DECAY), np.linspace(0, 5, 4000)

    def kept(values):
        thinned = prepared(known, {"time": time, "y": noisy(values, 0.05)}).thinned
        return thinned.observations if thinned else len(time)

    assert 100 <= kept(np.exp(-time)) < 200
    assert kept(np.sin(40 * 2 * np.pi * time / 5)) >= 40 * 12
    assert kept(np.sin(400 * 2 * np.pi * time / 5)) == len(time)


def test_a_fit_found_on_thinned_rows_is_the_least_squares_of_all(solved):
    data = decay_data(rows=3000, spread=1.0)
    model = solved(single({"y": seen("y")}, DECAY), data, loss="sse").best
    expected, _ = curve_fit(lambda t, start, k: start * np.exp(-k * t), data["time"], data["y"], [10, 0.7])
    assert model.prepared.thinned
    assert [model.initial[0]["x.y"], model.parameters["p0(x).k"]] == pytest.approx(expected, rel=1e-4)


def test_thinning_may_lose_the_only_censored_value(solved):
    data = decay_data(rows=1000, spread=0.1)
    data["y"] = [*data["y"][:-1], "<1"]
    best = solved(single({"y": seen("y")}, DECAY), data, effort=0.25).best
    assert "x.y" in best.noise and not best.prepared.thinned.measured["x.y"].sides.any()
    assert best.parameters["p0(x).k"] == pytest.approx(0.7, rel=0.02)
