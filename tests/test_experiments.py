"""Experiments as they are run, against closed forms: doses, rest, totals, groups and absent states."""

import numpy as np
import pytest
from protocols import INF, NAN, PROTOCOLS, TIME, decay, near
from scipy import stats
from systems import process, seen, single

QUICK = {"effort": 0.1}


def squares(solved, known, data, **options):
    """The sum of squared residuals at the guesses."""
    return solved(known, data, loss="sse", fit=False, **options).best.error


def left(time, dose_time, amount):
    return amount * np.exp(-0.3 * (time - dose_time)) * (time > dose_time)


def test_a_measurement_comes_before_the_dose_of_its_time(solved):
    time, doses = np.arange(9.0), np.array([5, 0, 3, 0, 0, 7, 0, 0, 2])
    y = sum(left(time, at, amount) for at, amount in zip(time, doses, strict=True))
    known = single({"y": seen("y", 0) | {"dose": "dose"}}, decay())
    assert squares(solved, known, {"time": time, "y": y + 0.1, "dose": doses}) == pytest.approx(9 * 0.01)


def test_evid_orders_rows_and_infusions_flow_at_their_rate(solved):
    known, data, _ = PROTOCOLS["doses"]()
    time = np.array(data["time"], float)
    infused = 5 / 0.3 * (np.exp(-0.3 * (time - 6.6).clip(0)) - np.exp(-0.3 * (time - 5).clip(0)))
    y = (left(time, 0, 10) + left(time, 2, 6) + left(time, 4, 4) + 4 * (time == 4) + infused) / 2
    assert squares(solved, known, data) == pytest.approx(np.nansum((y - data["y"]) ** 2))
    best = solved(known, data | {"y": np.where(np.isnan(data["y"]), NAN, 1.5 * y)}, **QUICK).best
    assert best.parameters == pytest.approx({"p0(x).k": 0.3, "x.volume": 2 / 1.5}, rel=1e-4)


def test_held_out_rows_feel_their_doses(solved):
    time, doses = np.arange(10.0), np.array([5, 0, 0, 0, 0, 0, 4, 0, 3, 0])
    y = sum(left(time, at, amount) for at, amount in zip(time, doses, strict=True)) + 0.1
    known = single({"y": seen("y", 0) | {"dose": "dose"}}, decay())
    best = solved(known, {"time": time, "y": y, "dose": doses}, loss="sse", fit=False, holdout=0.3).best
    assert (best.error, best.test_error) == pytest.approx((0.07, 0.03))


def test_rest_is_under_the_earliest_input_and_only_steady_states_keep_it(solved):
    known, data, _ = PROTOCOLS["rest"]()
    time = np.array([0, 1, 2, 4])
    y = 6 - 4 * np.exp(-time / 2)
    z = 6 - 8 * np.exp(-time / 2) + 3 * np.exp(-time)
    expected = np.sum((np.r_[y, 4, z, 4] - [*data["y"][1:], *data["z"][1:]]) ** 2)
    assert squares(solved, known, data) == pytest.approx(expected)
    assert solved(known, data, fit=False).best.initial == [pytest.approx({"x.y": 2, "x.z": 1})]


def test_measurements_at_rest_alone_give_a_dose_response(solved):
    known = single({"y": seen("y", 0)}, process("d[y] = top * level / (half + level) - y", top=[0, 9], half=[0, 9]))
    sets = [{"time": [0, INF], "y": [NAN, 4 * x / (1.5 + x)], "level": [x, x]} for x in (0.3, 1, 3, 10)]
    assert solved(known, sets, **QUICK).best.parameters == pytest.approx({"p0(x).top": 4, "p0(x).half": 1.5}, rel=1e-4)


def test_a_total_counts_from_the_measurement_before(solved):
    known, data, _ = PROTOCOLS["accumulation"]()
    cases = np.delete(data["cases"], 3)
    expected = 50 * (np.exp(-0.3 * np.array([0, 1, 1, 2, 4, 5, 7])) - np.exp(-0.3 * np.array([1, 2, 2, 4, 5, 7, 8])))
    assert solved(known, data, fit=False).best.nll == pytest.approx(-stats.poisson(expected).logpmf(cases).sum())
    best = solved(known, data, loss="sse", fit=False, holdout=0.3).best
    own = (expected - cases) ** 2
    assert (best.error, best.test_error) == pytest.approx((own[:5].sum(), own[5:].sum()))
    assert solved(known, data, loss="sse", fit=False, test=data).best.test_error == pytest.approx(own.sum())


def test_the_null_model_accumulates_at_a_constant_rate(solved):
    known, _, _ = PROTOCOLS["accumulation"]()
    null = solved(known, {"time": [1, 3, 4], "cases": [9, 8, 3]}, fit=False).null
    assert null.nll == pytest.approx(-stats.poisson([5, 10, 5]).logpmf([9, 8, 3]).sum())


def at(temperature, k, start=10):
    return {"time": TIME, "y": start * np.exp(-k * TIME), "temperature": [temperature] * len(TIME)}


def test_each_group_has_its_value_in_test_experiments_too(solved):
    known = single({"y": seen("y")}, decay(by="temperature"))
    best = solved(known, [at(10, 0.2), at(20, 0.6), at(10, 0.2, 4)], test=at(20, 0.5, 7), loss="sse", **QUICK).best
    assert best.parameters == pytest.approx({"p0(x).k[temperature=10]": 0.2, "p0(x).k[temperature=20]": 0.6}, rel=1e-5)
    assert best.k == 5
    assert best.test_error == pytest.approx(np.sum((at(20, 0.6, 7)["y"] - at(20, 0.5, 7)["y"]) ** 2), rel=1e-4)


def test_a_new_experiment_takes_the_mean_of_a_value_by_experiment(solved):
    known = single({"y": seen("y", 10)}, decay(by="experiment"))
    best = solved(known, [at(0, 0.2), at(0, 0.6)], test=at(0, 0.5), loss="sse", **QUICK).best
    assert best.test_error == pytest.approx(np.sum((at(0, 0.4)["y"] - at(0, 0.5)["y"]) ** 2), rel=1e-4)


def test_an_absent_state_starts_at_0_and_is_neither_fitted_nor_scored(solved):
    known = single({"y": seen("y"), "z": seen("z")}, process("d[y] = -k * y - z * y", "d[z] = -z", k=near(0.3)))
    alone = {"time": TIME, "y": 10 * np.exp(-0.4 * TIME), "z": 0 * TIME}
    both = {"time": TIME, "y": 5 * np.exp(-0.4 * TIME - 2 * (1 - np.exp(-TIME))), "z": 2 * np.exp(-TIME)}
    run = solved(known, [alone, both], loss="sse", **QUICK)
    assert (run.observations, run.best.k) == (30, 4)
    assert run.best.initial == [pytest.approx(own, rel=1e-4) for own in ({"x.y": 10, "x.z": 0}, {"x.y": 5, "x.z": 2})]


def test_a_value_that_no_measurement_informs_is_not_a_number(solved):
    rates = process("d[y] = -k * y", "d[m] = f * k * y", k=[0, 3], f=[0, 1000])
    best = solved(single({"y": seen("y", 10), "m": {"initial": [0, 5]}}, rates), at(0, 0.3), loss="sse", **QUICK).best
    assert (best.uninformed, best.k) == (["p0(x).f", "x.m"], 1)
    printed = best.to_dict()
    assert printed["parameters"] == {"p0(x).k": pytest.approx(0.3, rel=1e-4), "p0(x).f": None}
    assert printed["initial"] == [{"x.m": None, "x.y": 10}]


def test_values_that_their_experiment_does_not_measure_count_for_nothing(solved):
    own = process("d[z] = -m * z", m={"range": [0, 3], "by": "experiment"})
    known = single({"y": seen("y", 10), "z": seen("z")}, decay(), own)
    both = {"time": TIME, "y": 10 * np.exp(-0.3 * TIME), "z": 4 * np.exp(-0.2 * TIME)}
    best = solved(known, [both, both | {"z": NAN * TIME}], test=both, **QUICK).best
    assert best.score.model_k == 3
    assert best.test_error < 1e-5
