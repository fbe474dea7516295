"""What the terminal and the report say of a fit, and the command `profile`."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from runs import PLAIN, decay_data, decay_run, dosed_run
from scipy.optimize import curve_fit
from typer.testing import CliRunner

from scipm_asp import InputError, open_run, parse_library, solve
from scipm_asp.cli.app import app
from scipm_asp.fitting.types import Fit
from scipm_asp.report.model_charts import ModelCharts
from scipm_asp.results.model import Model, Standing
from scipm_asp.results.verdict import cautions

GROWTH = """
entity_types: {thing: {variables: [n]}}
processes:
  free: {relates: {X: thing}, parameters: {r: [0, 3]}, equations: ["d[X.n] = r * X.n"]}
  logistic: {relates: {X: thing}, parameters: {r: [0, 3], K: [1, TOP]}, equations: ["d[X.n] = r * X.n * (1 - X.n / K)"]}
constraints: {one: {type: exactly-one, processes: "free, logistic"}}
entities: {n: thing}
"""
TIME = np.arange(24.0)
NOISE = np.random.default_rng(0).normal(0, 1, len(TIME))


def grown(folder, data, top=1e4, **options):
    data = {"time": TIME, "n": data} if isinstance(data, np.ndarray) else data
    return solve(parse_library(GROWTH.replace("TOP", str(top))), data, out=folder, jobs=1, effort=0.25, **options)


def logistic(time, r=0.5, capacity=1000, start=10):
    return capacity / (1 + (capacity / start - 1) * np.exp(-r * time))


def everywhere(run):
    return str(run), run.report().read_text("utf-8").replace("&#39;", "'")


def test_a_model_carries_its_cautions_wherever_it_is_shown(tmp_path):
    model = grown(tmp_path, 100 + NOISE[::-1], only="free(n)", rank="aic").best
    (caution,) = model.cautions
    assert pickle.loads(pickle.dumps(model)).estimates == model.estimates
    assert "no better than the null model" in caution and "(AIC " in caution
    assert caution in str(model) and caution in model.export(format="latex")
    assert f"AIC {model.aic:.1f}, k" in str(model) and "and AIC is" in model.export(format="latex")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return grown(tmp_path_factory.mktemp("plain"), logistic(TIME) + 5 * NOISE, loss="gaussian")


def test_diagnostics_are_those_of_the_residuals(plain):
    seen = plain.data.experiments[0].observed["n.n"]
    residuals = seen - logistic(TIME, *curve_fit(logistic, TIME, seen, (0.5, 1000, 10))[0])
    found = plain.to_dict()["models"][0]["diagnostics"]["n.n"]
    assert 1 - found["r_squared"] == pytest.approx(np.mean(residuals**2) / seen.var(), rel=1e-3)
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean(residuals**2)), rel=1e-3)
    lagged = np.mean(residuals[1:] * residuals[:-1]) / np.mean(residuals**2)
    assert found["autocorrelation"] == pytest.approx(lagged, abs=0.01)
    assert plain.to_dict()["cautions"] == [] and str(plain).index("null model") > str(plain).index("free(n)")


def test_a_dose_response_curve_is_compared_with_one_constant(tmp_path):
    text = GROWTH.replace('r * X.n"', 'r * dose - X.n"').replace("[n]", "{n: {initial: 0}}").replace("TOP", "9")
    library = parse_library(f"{text}start: 0")
    data = {"time": np.full(6, 9), "dose": np.arange(1, 7), "n": 2 * np.arange(1, 7) + 0.1 * NOISE[:6]}
    run = solve(library, data, by="dose", only="free(n)", out=tmp_path, jobs=1, effort=0.1)
    assert (run.null.k, run.null.error) == (2, pytest.approx(1)) and run.best.cautions == []


def test_a_winner_that_explains_only_noise_is_no_better_than_the_null(tmp_path):
    run = grown(tmp_path, 100 + NOISE[::-1])
    assert all("no better than the null model" in text for text in everywhere(run))
    assert str(run).index("(null model") < str(run).index("free(n)")


@pytest.mark.parametrize("top", [50, 900])  # a fit turns growth off under the first, and presses on the second
def test_a_range_that_holds_a_model_back_is_named(tmp_path, top):
    run = grown(tmp_path, logistic(TIME) + 5 * NOISE, top, loss="gaussian")
    assert all(f"held back by the upper limit {top} of logistic(n).K" in text for text in everywhere(run))


def test_a_wild_value_is_named_by_its_line_and_marked(tmp_path):
    seen = logistic(TIME) + 5 * NOISE + 500 * (TIME == 7)
    np.savetxt(tmp_path / "n.csv", np.column_stack([TIME, seen]), "%g", ",", header="time,n", comments="")
    run = grown(tmp_path / "run", tmp_path / "n.csv")
    assert all(": n.csv:9 (n = " in text for text in everywhere(run))
    assert [own.x.tolist() for own in ModelCharts(run.best).fit().panels[0].series if "wild" in own.label] == [[7]]


def test_one_step_predictions_are_drawn_and_scored_where_errors_carry_over(tmp_path):
    time = np.arange(0, 6, 0.1)
    data = {"time": time, "c": 0.5 / 0.7 + 9 * np.exp(-0.7 * time) + 0.3 * np.sin(3 * time), "flow": 1 + 0 * time}
    run = decay_run(tmp_path / "auto", data, only=PLAIN)
    series = {own.label: own for own in ModelCharts(run.best).fit().panels[0].series}
    errors, found = series["one step ahead"].y - data["c"], run.best.diagnostics["tank.c"]
    assert found.one_step_r_squared == pytest.approx(1 - np.mean(errors**2) / data["c"].var())
    assert found.one_step_r_squared > found.r_squared and "carried over" in str(run)
    assert "residuals of tank are correlated" in str(decay_run(tmp_path / "named", data, only=PLAIN, loss="gaussian"))


def test_an_unconfirmed_optimum_and_a_stand_in_for_the_counts_are_told(plain):
    run = open_run(plain.folder, "ebic")
    assert not any("unconfirmed" in text or "every set of instances" in text for text in everywhere(run))
    run.best.confirmed, run.notes = False, replace(run.notes, counted_by_size=False)
    assert all("unconfirmed" in text and "every set of instances" in text for text in everywhere(run))


def test_doses_limits_totals_and_groups_are_drawn_and_listed(tmp_path):
    run = dosed_run(tmp_path)
    level, lost = ModelCharts(run.best, "diet fat").fit().panels
    series = {own.label: own for own in level.series}
    assert (level.x.label, level.y.label, series["dose"].x.tolist()) == ("time (h)", "level (mg)", [0, 4])
    assert set(series["below this limit"].y) == {1.5}
    assert np.diff(series["model, run freely"].y).max() == pytest.approx(10)
    totals = {own.label: own.y for own in lost.series}
    assert totals["model, run freely"] == pytest.approx(totals["data"][1:], abs=0.08)
    for text in everywhere(run):
        assert "clear(rat).k[diet=fat]" in text and "half_life[diet=lean]" in text and "no measurement depends" in text


def test_experiments_with_one_time_each_share_a_panel_against_what_differs(tmp_path):
    data = [
        {"time": [0, np.inf], "c": [np.nan, flow / 1.4 + 0.01 * (-1) ** flow], "flow": [flow] * 2}
        for flow in (4, 1, 2, 3)
    ]
    (panel,) = ModelCharts(decay_run(tmp_path, data, only=PLAIN).best).fit().panels
    curve = next(own for own in panel.series if own.style == "line")
    assert panel.x.label == "flow" and curve.y == pytest.approx(np.array([1, 2, 3, 4]) / 1.4, rel=0.02)


def test_a_profile_is_the_deviance_with_the_rest_fitted_again(plain):
    profile, seen = plain.best.profile("K"), plain.data.experiments[0].observed["n.n"]

    def deviance(capacity):
        rest = curve_fit(lambda time, r, start: logistic(time, r, capacity, start), TIME, seen, (0.5, 10))[0]
        return len(seen) * np.log(np.sum((seen - logistic(TIME, rest[0], capacity, rest[1])) ** 2))

    assert profile.rise == pytest.approx([deviance(x) - deviance(profile.value) for x in profile.values], abs=0.05)
    ends = np.interp([profile.low, profile.high], profile.values, profile.rise)
    assert ends == pytest.approx([profile.threshold] * 2, rel=0.1) and profile.closed == (True, True)


def test_the_profile_command_prints_and_draws(tmp_path):
    run = decay_run(tmp_path, [decay_data(), decay_data(4, 3, seed=1)], only=PLAIN)
    result = CliRunner().invoke(app, ["profile", str(tmp_path), "k"], catch_exceptions=False)
    assert result.stdout.startswith("decay(tank).k = 0.") and (tmp_path / "profile.png").exists()
    printed = CliRunner().invoke(app, ["profile", str(tmp_path), "tank", "--experiment", "2", "--json"]).stdout
    assert json.loads(printed)["value"] == run.best.initial[1]["tank.c"]
    with pytest.raises(InputError, match="--experiment"):
        run.best.profile("tank")
    with pytest.raises(InputError, match=r"decay\(tank\).k"):
        run.best.profile("decay(tank).kk")


def test_a_model_that_follows_only_one_step_ahead_is_told(tmp_path):
    """One rate of growth cannot follow flasks at two temperatures, but nudging can."""
    rates = enumerate([0.05, 0.05, 0.1, 0.1])
    flasks = [{"time": TIME, "n": 10 * np.exp(r * TIME) * (1 + 0.02 * np.roll(NOISE, k))} for k, r in rates]
    run = grown(tmp_path / "run", flasks, only="free(n)")
    assert run.best.diagnostics["n.n"].one_step_r_squared > 0.99
    assert all("well only one step ahead" in text for text in everywhere(run))


def test_a_better_fit_on_a_profile_is_reported(plain):
    best = plain.best
    assert best.better_fit is None
    rate = best.parameters["logistic(n).r"]
    short = best.values._replace(parameters=best.values.parameters | {"logistic(n).r": 1.01 * rate})
    model = Model(plain.prepared, Fit(best.structure, k=best.k, values=short), Standing(1))
    seen = plain.data.experiments[0].observed["n.n"]
    capacity, start = best.parameters["logistic(n).K"], best.initial[0]["n.n"]
    squares = [((seen - logistic(TIME, r, capacity, start)) ** 2).sum() for r in (1.01 * rate, rate)]
    assert 0.8 < model.better_fit.fall / (len(TIME) * np.log(squares[0] / squares[1])) < 1.001
    assert "The best model is not at its optimum" in cautions(model)[-1]


@pytest.mark.parametrize(
    ("title", "unit", "shown", "doubtful"),
    [("time (min)", "1/h", "1/h", True), ("hours", "1/h", "1/h", False), ("date", "1/time", "1/day", False)],
)
def test_a_unit_of_time_that_is_not_the_datas_is_named(tmp_path, title, unit, shown, doubtful):
    library = parse_library(GROWTH.replace("r: [0, 3], K: [1, TOP]", f"r: {{unit: {unit}}}, K: 1000"))
    time = np.datetime64("2024-01-01") + TIME.astype(int) if title == "date" else TIME
    data = {title: time, "n_1": logistic(TIME) + NOISE, "n_2": logistic(TIME) - NOISE}
    run = solve(library, data, only="logistic(n)", loss="sse", out=tmp_path, jobs=1, effort=0.1)
    assert run.best.system.parameters["logistic(n).r"].unit == shown
    assert ("time is in 'min', unlike that of logistic(n).r (1/h)" in str(run)) == ("unlike" in str(run)) == doubtful
    assert "column 'n_1, n_2'" in str(run) and ModelCharts(run.best).fit().panels[0].y.label == "n"


def test_a_wild_value_is_placed_by_its_time_and_does_not_count_against_the_model(tmp_path):
    run = grown(tmp_path, np.where(TIME == 2, 1e5, logistic(TIME) + 5 * NOISE), only="logistic(n)")
    assert run.best.error > run.null.error
    assert "data at time 2 (n = 100000)" in str(run) and "no better than" not in str(run)
    (cross,) = (own for own in ModelCharts(run.best).fit().panels[0].series if own.style == "crosses")
    assert 1000 < cross.y[0] < 1200 and "off the scale" in cross.label
