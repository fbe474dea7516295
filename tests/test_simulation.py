import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import HOSTILE, LEAKY, PLAIN, decay_data, decay_run
from typer.testing import CliRunner

from scipm_asp import InputError
from scipm_asp.cli.app import app


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return decay_run(tmp_path_factory.mktemp("decay"))


def exact(time, start, k, supply):
    return supply / k + (start - supply / k) * np.exp(-k * np.asarray(time))


def command(run, *arguments):
    return (
        CliRunner()
        .invoke(app, ["simulate", str(run.folder), "--model", PLAIN.id, *arguments], catch_exceptions=False)
        .stdout
    )


def test_the_measured_times_give_the_reported_error(run):
    table = pd.DataFrame(run.best.simulate("data"))
    assert list(table) == ["experiment", "time", "tank.c", "pump.flow", "tank.c.low", "tank.c.high"]
    seen = np.concatenate([experiment.observed["tank.c"] for experiment in run.data.experiments])
    assert np.mean((table["tank.c"] - seen) ** 2) / seen.var() == pytest.approx(run.best.error)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 50), min_size=1, max_size=6), *[st.floats(0.1, 9)] * 4)
def test_new_values_give_the_closed_form(run, times, start, k, flow, volume):
    changed = {"k": k, "pump.flow": flow, "volume": volume}  # a fitted parameter, an input and a fixed parameter
    simulation = run.model(PLAIN.id).simulate(
        times, experiment=2, initial={"tank": start}, parameters=changed, band=False
    )
    assert simulation["time"].tolist() == times
    assert simulation["tank.c"] == pytest.approx(exact(times, start, k, flow / volume), rel=1e-6)


def test_new_inputs_bring_their_own_times_and_start(run):
    inputs = pd.DataFrame({"time": [100, 102, 105], "flow": [0, 4, 4]})
    model = run.model(PLAIN.id)
    simulation = model.simulate("data", experiment=1, inputs=inputs, initial={"tank.c": 0}, parameters={"decay.k": 1})
    assert simulation["time"].tolist() == [100, 102, 105]
    assert simulation["tank.c"] == pytest.approx([0, 0, exact(3, 0, 1, 2)])


def test_an_average_follows_the_weights(run):
    times, models = [1, 20], list(run.models)
    weights = np.array([model.weight for model in models])
    each = np.array([model.simulate(times, experiment=1)["tank.c"] for model in models])
    assert len(models) == 2 and weights.min() > 0.025
    average = run.simulate(times, top=0, experiment=1)
    assert average["tank.c"] == pytest.approx(weights @ each)
    assert list(average)[2:6] == ["tank.c", "tank.c.sd", "tank.c.low", "tank.c.high"]
    assert (average["tank.c.low"] < each.min(0)).all() and (average["tank.c.high"] > each.max(0)).all()
    assert run.simulate(times, top=1, experiment=1)["tank.c"] == pytest.approx(each[0])
    assert len(average.plot().axes[0].patches) == 1  # the band


def test_held_out_rows_continue_their_experiment(tmp_path, caplog):
    caplog.set_level("INFO", "scipm_asp")
    run = decay_run(tmp_path, decay_data(), holdout=0.3, only=PLAIN)
    assert f"Held out: 4 further values, up to time {decay_data()['time'][-1]:g}, in 1 experiment." in caplog.text
    assert run.simulate("data")["time"].tolist() == decay_data()["time"].tolist()


def test_the_command_prints_round_times(run):
    text = command(run, "--times", "0:0.3:0.1", "--experiment", "1", "--set", "k=1", "--initial", "tank=2")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["time"] for row in rows] == ["0.0", "0.1", "0.2", "0.3"]
    assert float(rows[-1]["tank.c"]) == pytest.approx(exact(0.3, 2, 1, 0.5))


def test_an_experiments_name_is_no_formula(tmp_path):
    data = {name: np.tile(column, 2) for name, column in decay_data().items()} | {"=site": [HOSTILE] * 13 + ["b"] * 13}
    text = decay_run(tmp_path, data, by="=site").simulate([1]).export()
    assert [row[0] for row in csv.reader(io.StringIO(text))] == ["experiment", f"'=site {HOSTILE}", "'=site b"]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"times": [-1]}, "before"),
        ({"times": [np.nan]}, "finite"),
        ({"parameters": {"decay(tank).kk": 1}}, r"Did you mean 'decay\(tank\).k'"),
        ({"parameters": {"k": 1}, "model": LEAKY.id}, r"decay\(tank\).k; leak\(tank\).k"),
        ({"initial": {"tank": "1,5"}}, "must be a number"),
        ({"inputs": {"time": [0, 1], "flw": [1, 1]}}, "flow"),
        ({"top": 2, "model": 1}, "Choose one"),
        ({"parameters": {"k": 1, "decay.k": 2}, "model": PLAIN.id}, "both mean"),
        ({"time": "0:9"}, "use --times"),
        ({"parameter": {}}, "Did you mean 'parameters'"),
    ],
)
def test_bad_changes_are_explained(run, options, message):
    with pytest.raises(InputError, match=message):
        run.simulate(**options)


@pytest.mark.parametrize(
    "times, message", [("5:1", "rising"), ("0:1:0", "rising"), ("a", "number"), ("0:1:1e-300", "limit")]
)
def test_bad_times_are_explained(run, times, message):
    with pytest.raises(InputError, match=message):
        command(run, "--times", times)


def test_an_experiment_goes_by_its_labels(tmp_path):
    labels = [("A", 15), ("A", 25), ("B", 25), ("C", 2)]
    data = {name: np.tile(column, len(labels)) for name, column in decay_data().items()}
    data["flask"], data["heat"] = (np.repeat(own, 13) for own in zip(*labels, strict=True))
    model = decay_run(tmp_path, data, by=["flask", "heat"], only=PLAIN, loss="sse").best

    def named(which):
        return model.simulate([1], experiment=which, band=False)["experiment"][0]

    assert {named(which) for which in ("B", "flask B", "B,25", "flask B, heat 25", 3)} == {"flask B, heat 25"}
    assert (named(15), named("A, 25")) == ("flask A, heat 15", "flask A, heat 25")
    for which, rival in ("A", "flask A, heat 25"), (2, "flask C, heat 2"):
        with pytest.raises(InputError, match=f"could be .* or '{rival}'"):
            named(which)
    with pytest.raises(InputError, match="unknown experiment '5'"):
        named(5)
