"""Losses, criteria, weights, ties, intervals and held-out errors, against their definitions."""

import math

import numpy as np
import pytest
from scipy.optimize import curve_fit, minimize
from scipy.stats import t as student
from systems import DECAY, decay_data, library, noisy, prepared, process, seen, short, single, structure

from scipm_asp import InputError, Model, open_run
from scipm_asp.estimation.types import Values
from scipm_asp.fitting.fit import fit
from scipm_asp.fitting.types import Task

LOSSES = ["gaussian", "nmse", "sse", "log"]
TIME = np.repeat(np.linspace(0, 3, 10), 2)
PAIR = single({"y": seen("y", [0, 50]), "z": seen("z", 1)}, process("d[y] = -k * y", "d[z] = k * y", k=[0, 3]))
TRUTH = Values({"p0(x).k": 0.7}, [{"x.y": 10.0}])


def pair(rate, start, time=TIME):
    return np.c_[start * np.exp(-rate * time), 1 + start * (1 - np.exp(-rate * time))]


def pair_data(seed=0, start=10, spread=(0.03, 0.3), time=TIME):
    """One variable is ten times as noisy as the other, and has gaps."""
    y, z = noisy(pair(0.7, start, time), np.array(spread), seed).T
    z[2::5] = np.nan
    return {"time": time, "y": y, "z": z}


def columns(data):
    return np.c_[data["y"], data["z"]]


def error_by_definition(loss, simulated, measured, fitted=None):
    """`fitted` are the measurements that set the scales, if those are others."""
    fitted = measured if fitted is None else fitted
    if loss == "log":
        simulated, measured, fitted = np.log(simulated), np.log(measured), np.log(fitted)
    squares = (simulated - measured) ** 2
    scaled = squares / np.nanvar(fitted, axis=0)
    if loss in ("sse", "nmse"):
        return np.nansum(squares) if loss == "sse" else np.nanmean(scaled)
    own = np.maximum(np.nanmean(scaled, axis=0), 1e-6)
    return math.exp(np.average(np.log(own), weights=np.isfinite(measured).sum(axis=0)))


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_is_computed_and_minimised_as_defined(solved, loss):
    data = [pair_data(), pair_data(1, 20)]
    measured, run = np.vstack([columns(own) for own in data]), solved(PAIR, data, loss=loss)

    def error(p):
        return error_by_definition(loss, np.vstack([pair(p[0], p[1]), pair(p[0], p[2])]), measured)

    best, n = run.best, np.isfinite(measured).sum()
    assert best.error == pytest.approx(error([*best.parameters.values(), *(own["x.y"] for own in best.initial)]))
    assert best.error == pytest.approx(minimize(error, [0.7, 10, 20], method="Nelder-Mead", tol=1e-10).fun, rel=1e-4)
    deviance = n * math.log(best.error / (n if loss == "sse" else 1))
    assert (run.observations, best.k) == (n, 3)
    assert best.bic == pytest.approx(deviance + 3 * math.log(n))
    k = 3 + (2 if loss in ("gaussian", "log") else 1)  # with the levels of noise
    assert best.aicc == pytest.approx(deviance + 2 * k + 2 * k * (k + 1) / (n - k - 1))


def test_an_exact_variable_is_floored_under_the_gaussian_loss(solved):
    data = pair_data(spread=(0, 0.3))
    best = solved(PAIR, data, loss="gaussian").best
    simulated = pair(best.parameters["p0(x).k"], best.initial[0]["x.y"])
    assert best.error == pytest.approx(error_by_definition("gaussian", simulated, columns(data)))
    assert best.error <= error_by_definition("gaussian", pair(0.7, 10), columns(data)) * (1 + 1e-4)


@pytest.mark.parametrize("data", [{"data": decay_data(spread=2)}, {"data": decay_data(), "test": decay_data(spread=2)}])
def test_the_log_loss_refuses_negative_data(solved, data):
    with pytest.raises(InputError, match="column 'y' has negative values"):
        solved(single({"y": seen("y")}, DECAY), **data, loss="log")


def test_k_counts_only_fitted_values_that_can_affect_an_observation(solved):
    variables = {"y": seen("y"), "sink": {"initial": [0, 1]}}
    first = process("d[y] = -common * fixed * y * pinned", fixed=0.5, pinned=[2, 2], unused=[0, 1])
    second = process("d[y] = -0.01 * common", "d[sink] = downstream * y", downstream=[0, 1])
    best = solved(single(variables, first, second, shared={"common": [0, 3]}), decay_data()).best
    assert best.k == 3  # with the sd
    notes = {estimate.name: estimate.note for estimate in best.estimates}
    unfixed = "unknown: no measurement depends on it"
    assert notes == {"x.common": "", "x.y": "", "p1(x).downstream": unfixed, "x.sink": unfixed}


def test_a_model_with_nothing_to_fit(solved):
    data = decay_data()
    best = solved(single({"y": seen("y", 10)}, process("d[y] = -0.7 * y")), data, loss="sse").best
    assert (best.k, best.estimates) == (0, [])
    assert best.error == pytest.approx(np.sum((10 * np.exp(-0.7 * data["time"]) - data["y"]) ** 2))
    assert "Nothing was fitted" in str(best)


TWINS = library({"y": seen("y")}, {"decay": DECAY, "twin": process("d[y] = -y / tau", tau=[0.1, 1e3])})


def test_the_same_function_twice_is_a_tie_and_its_parameters_are_marked(solved):
    run = solved(TWINS, decay_data())
    first, second, both, neither = run.models
    assert {first.structure, second.structure} == {structure("decay"), structure("twin")}
    assert [model.tied_with for model in run.models] == [None, 1, 1, None]
    assert [estimate.determined for estimate in both.estimates] == [False, False, True]
    assert "= 1" in str(run) and "not identifiable" in str(both)


@pytest.mark.parametrize("rank", ["ebic", "bic", "aic", "aicc", "nll", "error"])
def test_order_and_weights_follow_the_criterion(solved, rank):
    extras = {"feed": process("d[y] = s", s=[-1, 1]), "crowd": process("d[y] = q * y^2", q=[-1, 1])}
    folder = solved(library({"y": seen("y")}, {"decay": DECAY, **extras}), decay_data(rows=9)).folder
    run = open_run(folder, rank)
    scores = [getattr(model, rank) for model in run.models]
    assert scores == sorted(scores) and [model.rank for model in run.models] == list(range(1, 9))
    evidence = np.exp([-getattr(model, rank if "ic" in rank else "ebic") / 2 for model in run.models])
    assert [model.weight for model in run.models] == pytest.approx(evidence / evidence.sum())
    assert run.support()["feed(x)"] == pytest.approx(sum(m.weight for m in run.models if "feed(x)" in m.processes))


def test_a_value_on_its_bound_is_marked(solved):
    rate, start = solved(single({"y": seen("y")}, process("d[y] = -k * y", k=[0, 0.6])), decay_data()).best.estimates
    assert (rate.value, rate.high, rate.note, start.note) == (0.6, 0.6, "on a bound", "")


def test_a_product_of_two_parameters_fixes_neither(solved):
    known = single({"y": seen("y")}, process("d[y] = -a * b * y", a=[0, 3], b=[0, 3]))
    assert [estimate.determined for estimate in solved(known, decay_data()).best.estimates] == [False, False, True]


@pytest.mark.parametrize("bounds", [[0, 3], [1e-6, 1e5]])
def test_standard_errors_are_scipys(solved, bounds):
    data = [decay_data(), decay_data(4, seed=1)]
    best = solved(single({"y": seen("y")}, process("d[y] = -k * y", k=bounds)), data, loss="sse").best

    def curves(time, rate, *starts):
        return np.outer(starts, np.exp(-rate * time)).ravel()

    values, covariance = curve_fit(curves, data[0]["time"], np.append(data[0]["y"], data[1]["y"]), [0.7, 10, 4])
    errors = np.sqrt(covariance.diagonal())
    assert [estimate.standard_error for estimate in best.estimates] == pytest.approx(errors, rel=1e-3)
    assert [e.high for e in best.estimates] == pytest.approx(values + student.ppf(0.975, 29) * errors, rel=1e-3)


@pytest.mark.parametrize("loss", ["gaussian", "nmse"])
def test_intervals_cover_the_truth_95_times_in_100(loss):
    """Of 200 replicates 190 should be covered, with a standard deviation of 3.1. The noise differs by variable."""
    covered = np.zeros(2)
    for seed in range(200):
        shared = prepared(PAIR, pair_data(seed), loss)
        model = Model(shared, fit(shared, Task(structure("p0"), seed, starts=0, warm_starts=(TRUTH,))))
        covered += [e.low <= truth <= e.high for e, truth in zip(model.estimates, (0.7, 10), strict=True)]
    assert covered.min() >= 182 and covered.max() <= 197


@pytest.mark.parametrize("loss", LOSSES)
def test_held_out_rows_continue_the_fitted_simulation(solved, loss):
    data = pair_data()
    run = solved(PAIR, data, holdout=0.3, loss=loss)
    measured, simulated = columns(data), pair(run.best.parameters["p0(x).k"], run.best.initial[0]["x.y"])
    assert run.observations == np.isfinite(measured[:14]).sum()
    assert run.best.error == pytest.approx(error_by_definition(loss, simulated[:14], measured[:14]))
    assert run.best.test_error == pytest.approx(error_by_definition(loss, simulated[14:], measured[14:], measured[:14]))


@pytest.mark.parametrize("loss", LOSSES)
def test_a_test_experiment_starts_at_its_first_measurement_which_is_not_scored(solved, loss):
    data, test = pair_data(), pair_data(1, 20)
    best = solved(PAIR, data, test=test, loss=loss).best
    simulated, measured = pair(best.parameters["p0(x).k"], test["y"][:2].mean()), columns(test)
    measured[:2, 0] = np.nan
    assert best.test_error == pytest.approx(error_by_definition(loss, simulated, measured, columns(data)))


def test_the_test_error_of_a_tail_near_zero_has_no_floor_under_auto(solved):
    time = np.arange(20.0)
    data = {"time": time, "y": 10 * np.exp(-time + 0.1 * (-1) ** time)}
    library = single({"y": seen("y", 10)}, process("d[y] = -k * y", k=1))
    squares = (10 * np.exp(-time) - data["y"])[10:] ** 2
    assert solved(library, data, holdout=0.5).best.test_error == pytest.approx(
        squares.mean() / data["y"][:10].var(), rel=1e-3, abs=0
    )
    assert solved(library, data, holdout=0.5, loss="gaussian").best.test_error == pytest.approx(1e-6)


def test_zeros_that_only_the_held_out_rows_have_count_as_half_the_least_measurement(solved):
    time = np.arange(12.0)
    y = np.round(100 * np.exp(-0.6 * time))
    best = solved(single({"y": seen("y")}, DECAY), {"time": time, "y": y}, holdout=1 / 3, loss="log").best
    simulated = best.initial[0]["x.y"] * np.exp(-best.parameters["p0(x).k"] * time)
    assert y[8:].tolist() == [1, 0, 0, 0]
    floored = (np.maximum(values[8:, None], 0.5) for values in (simulated, y))
    assert best.test_error == pytest.approx(error_by_definition("log", *floored, y[:8, None]))


def test_a_test_experiment_takes_hidden_initial_values_from_the_mean_of_the_fitted(solved):
    known = single({"y": {"initial": [0, 50]}, "z": seen("z", 1)}, process("d[y] = -k * y", "d[z] = k * y", k=[0, 3]))
    test = pair_data(2, 15)
    best = solved(known, [pair_data(), pair_data(1, 20)], test=test, loss="sse").best
    simulated = pair(best.parameters["p0(x).k"], np.mean([own["x.y"] for own in best.initial]))
    assert best.test_error == pytest.approx(np.nansum((simulated[:, 1] - test["z"]) ** 2))


def test_a_model_that_blows_up_on_the_test_data_ranks_last_by_them(solved):
    time = np.linspace(0, 0.5, 9)
    growth = {"burst": process("d[y] = k * y^2", k=[0, 3]), "grow": process("d[y] = k * y", k=[0, 3])}
    data, test = {"time": time, "y": noisy(1 / (1 - time), 1e-3)}, {"time": 9 * time, "y": np.exp(time)}
    run = solved(library({"y": seen("y")}, growth), data, test=test, rank="test", only=["burst(x)", "grow(x)"])
    assert [model.processes for model in run.models] == [["grow(x)"], ["burst(x)"]]
    assert run.to_dict()["models"][1]["test_error"] is None and str(run)
    assert open_run(run.folder, "bic").best.processes == ["burst(x)"]


@pytest.mark.parametrize("way", ["holdout", "test"])
@pytest.mark.parametrize(("search", "rank"), [("exhaustive", "bic"), ("guided", "test")])
def test_held_out_values_change_no_fit(solved, way, search, rank):
    extras = {f"power{n}": process(f"d[y] = -q * y^{n}", q=[0, 1]) for n in (0, 2, 3, 4)}
    known = library({"y": seen("y")}, {"decay": DECAY, **extras})

    def outcome(factor):
        data = decay_data()
        changed = data | {"y": data["y"] * np.where(data["time"] > 3.9, factor, 1)}
        inputs = {"data": changed, "holdout": 0.25} if way == "holdout" else {"data": data, "test": changed}
        run = solved(known, inputs.pop("data"), search=search, rank=rank, max_fits=20, effort=0.5, **inputs)
        return {m.structure: (m.error, m.values) for m in run.models}, {m.test_error for m in run.models}

    (fits, errors), (other_fits, other_errors) = outcome(1), outcome(-1000)
    assert fits == other_fits and not errors & other_errors


def test_ranking_by_test_needs_held_out_data(solved):
    with pytest.raises(InputError, match="needs held-out data"):
        solved(PAIR, pair_data(), rank="test")


def test_short_names_are_used_only_where_they_are_unambiguous(solved):
    known = single({"y": seen("y")}, DECAY, process("d[y] = k * s", k=[0, 1], s=[0, 1]))
    best = solved(known, decay_data()).best
    assert "d[x] = k_p1 * s - k_p0 * x" in str(best)
    assert set(short(best.parameters)) == {"k", "s"}
