"""Bands, and simulations with other doses, constants and groups."""

import numpy as np
import pytest
from runs import PLAIN, RATES, decay_data, decay_run, dosed_level, dosed_run
from scipy import stats
from typer.testing import CliRunner

from scipm_asp import InputError, parse_library, solve
from scipm_asp.cli.app import app

LINE = """
entity_types: {pool: {variables: [c]}}
processes:
  fill: {relates: {X: pool}, parameters: {a: [-9, 9]}, equations: ["d[X.c] = a"]}
constraints: {all: {type: necessary, processes: [fill]}}
entities: {c: {type: pool, variables: {c: {initial: [-99, 99], noise: normal}}}}
"""


@pytest.fixture(scope="module")
def dosed(tmp_path_factory):
    return dosed_run(tmp_path_factory.mktemp("dosed"))


@pytest.mark.parametrize("noise", [False, True])
def test_the_band_of_a_straight_line_is_that_of_regression(tmp_path, noise):
    time, ahead = np.arange(30.0), np.array([0, 15, 60])
    seen = 5 + 0.7 * time + np.random.default_rng(1).normal(0, 1, len(time))
    run = solve(parse_library(LINE), {"time": time, "c": seen}, out=tmp_path, jobs=1, effort=0.25)
    residuals = seen - np.polyval(np.polyfit(time, seen, 1), time)
    leverage = 1 / 30 + (ahead - time.mean()) ** 2 / (30 * time.var())
    half = stats.t.ppf(0.975, 28) * np.sqrt(residuals @ residuals / 28 * (leverage + noise))
    found = run.simulate(ahead, noise=noise)
    assert (found["c.c.high"] - found["c.c.low"]) / 2 == pytest.approx(half, rel=0.17)
    assert (found["c.c.high"] + found["c.c.low"]) / 2 == pytest.approx(found["c.c"], abs=0.2 * half.max())
    assert list(run.simulate(ahead, band=False)) == ["time", "c.c"]


def test_the_default_band_holds_rival_structures_unless_they_lack_a_changed_parameter(tmp_path):
    run = decay_run(tmp_path, decay_data(flow=0, rows=9) | {"flow": np.zeros(9)})
    assert run.best.structure == PLAIN and run.model(2).weight > 0.1

    def lowest(**options):
        return run.simulate([60], initial={"tank": 5}, **options)["tank.c.low"][0]

    assert lowest(model=1) == pytest.approx(0, abs=1e-6)  # only a leak can take the level below 0
    assert lowest() < -1e-3
    assert run.simulate([60], model=2, parameters={"leak.k": 0.7, "decay.k": 1})["tank.c.low"] == pytest.approx(-0.7)


def test_values_without_intervals_get_no_band(tmp_path, caplog):
    library = parse_library(LINE.replace("a: [-9, 9]", "a: {range: [-9, 9], guess: 1}").replace("[-99, 99]", "0"))
    run = solve(library, {"time": [0, 1, 2, 3], "c": [0.1, 1, 2.2, 3]}, out=tmp_path, jobs=1, fit=False)
    assert list(run.simulate([2])) == ["time", "c.c"] and "no band" in caplog.text
    assert "not fitted" in str(run) and "not identifiable" not in str(run)


def test_other_doses_constants_and_groups_give_the_closed_form(dosed):
    times, k = [1, 3, 3.5, 9], dosed.best.parameters["clear(rat).k[diet=fat]"]
    assert k == pytest.approx(RATES["fat"], rel=0.03)
    table = {"time": [0, 3, 9], "amount": [5, 20, 0]}
    found = dosed.simulate(times, experiment="diet lean", inputs=table, parameters={"diet": "fat", "size": 4})
    assert found["rat.drug"] == pytest.approx(dosed_level(times, k / 4, [(0, 5), (3, 20)]), rel=1e-6)
    labelled = dosed.simulate(
        times, experiment="diet lean", inputs=table | {"diet": ["fat"] * 3, "size": [4] * 3}, band=False
    )
    assert labelled["rat.drug"] == pytest.approx(found["rat.drug"])
    with pytest.raises(InputError, match="Give one of: "):
        dosed.simulate(parameters={"diet": "rich"})


def test_doses_before_a_later_start_are_not_dropped_in_silence(dosed, caplog):
    table = {"time": [0, 3], "amount": [5, 20]}
    found = dosed.simulate([4], experiment=1, inputs=table, start=1, parameters={"k": 2}, band=False)
    assert found["rat.drug"] == pytest.approx(dosed_level([4], 1, [(3, 20)])) and "before the start" in caplog.text


def test_one_groups_value_is_set_from_the_command_line(dosed):
    arguments = ["simulate", str(dosed.folder), "--times", "2", "--set", "k[diet=lean]=2", "--no-band"]
    rows = [line.split(",") for line in CliRunner().invoke(app, arguments).stdout.splitlines()[1:]]
    levels = {row[0]: float(row[2]) for row in rows}
    assert levels["diet lean"] == pytest.approx(dosed_level(2, 1))
    assert levels["diet fat"] == pytest.approx(dosed_level(2, RATES["fat"] / 2), rel=0.03)


def test_totals_accumulate_between_the_times_in_any_order(dosed):
    found = dosed.simulate([3, 1, 3.5], experiment=1, parameters={"k": 2})
    left = dosed_level([1, 3, 3.5], 1)
    assert found["rat.outflow.accumulated"] == pytest.approx([left[0] - left[1], 10 - left[0], left[1] - left[2]])


def test_what_no_measurement_informs_is_unknown_until_it_is_set(dosed, caplog):
    found = dosed.simulate([2], experiment=1)
    assert np.isnan([found["rat.spent"], found["rat.spent.low"]]).all() and np.isfinite(found["rat.drug.low"]).all()
    assert found.unknown == {"rat.spent": ["rat.share"]} and not found.failures
    assert '--set "rat.share=VALUE"' in caplog.text
    found = dosed.simulate([2], experiment=1, parameters={"share": 0.25})
    assert found["rat.spent"] == pytest.approx(0.25 * (10 - found["rat.drug"]))


def test_a_time_of_inf_is_the_state_of_rest(tmp_path):
    simulation = decay_run(tmp_path, decay_data(), only=PLAIN).simulate([1, np.inf], parameters={"k": 2})
    assert simulation["tank.c"][1] == pytest.approx(0.25) and simulation.export().splitlines()[2].startswith("inf,")
    assert simulation.plot().axes[0].get_xticklabels()[-1].get_text() == "rest"


def _line(noise, more=""):
    own = LINE.replace("noise: normal", f"noise: {noise}").replace("[-99, 99]", "1")
    return parse_library(own.replace("variables: [c]", f"variables: [c], parameters: {{{more}}}"))


@pytest.mark.parametrize(
    ("noise", "parameter"),
    [
        ("{sd: b * c}", "b: 0.1"),
        ("{sd: b * c}", "b: [0, 1]"),
        ("{sd: se}", ""),
        ("{sd: 0.1 * c, correlated: true}", ""),
    ],
)
def test_the_noise_in_a_band_follows_a_stated_sd(tmp_path, noise, parameter):
    time = np.arange(60.0)
    level = 1 + 2 * time
    data = {"time": time, "c": level * (1 + 0.1 * (-1) ** time), "se": 0.1 * level}
    found = solve(_line(noise, parameter), data, out=tmp_path, jobs=1, effort=0.1).simulate([2, 55], noise=True)
    assert (found["c.c.high"] - found["c.c.low"]) / 2 == pytest.approx(0.196 * level[[2, 55]], rel=0.17)


def test_the_band_of_a_new_experiment_spans_the_fitted_ones(tmp_path):
    time = np.arange(6.0)
    data = [{"time": time, "c": 1 + slope * time + 0.01 * (-1) ** time} for slope in (1, 2, 6)]
    library = parse_library(LINE.replace("a: [-9, 9]", "a: {range: [-9, 9], by: experiment}"))
    found = solve(library, data, test=data[0], out=tmp_path, jobs=1, effort=0.1).simulate([10], experiment=4)
    assert [found[name][0] for name in ("c.c.low", "c.c", "c.c.high")] == pytest.approx([11, 31, 61], abs=0.2)


def test_the_sd_of_a_total_reads_the_total(tmp_path):
    text = LINE.replace("d[X.c] = a", "X.c = a").replace("a: [-9, 9]", "a: {range: [0, 9], guess: 2}")
    text = text.replace("initial: [-99, 99], noise: normal", "accumulate: true, noise: {sd: 0.1 * c}")
    data, totals = {"time": [7, 14, 16], "c": [15, 12, 4.5]}, np.array([14, 14, 4])
    run = solve(parse_library(f"{text}start: 0"), data, out=tmp_path, jobs=1, fit=False)
    assert run.best.nll == pytest.approx(-stats.norm.logpdf(data["c"], totals, 0.1 * totals).sum())
