"""The slips of a first day with the command."""

import json
import os
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest
from runs import DECAY, PLAIN, decay_data, decay_run
from typer.testing import CliRunner

from scipm_asp import InputError, check, load_library, parse_library
from scipm_asp.cli import app
from scipm_asp.report.model_charts import ModelCharts

COMMAND = [sys.executable, "-m", "scipm_asp"]
GROWTH = ["population_dynamics", "data.csv", "--entity", "λαγός=prey"]
QUICKLY = ["--only", "exponential_growth(λαγός)", "--jobs", "1", "--out", "run"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text("time,λαγός\n0,1\n1,2.1\n2,3.9\n3,8.1\n", encoding="utf-8")


def invoke(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def test_results_are_utf8_whatever_the_code_page():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    words = [*COMMAND, "solve", *GROWTH, *QUICKLY, "--json", "--no-report"]
    printed = subprocess.run(words, env=environment, capture_output=True, check=True).stdout
    assert json.loads(printed.decode())["models"][0]["processes"] == ["exponential_growth(λαγός)"]


def test_a_closed_pipe_does_not_cost_the_report(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    ended = subprocess.run([*COMMAND, "solve", *GROWTH, *QUICKLY], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (tmp_path / "run/report.html").exists() and b"Traceback" not in ended.stderr


def test_version_and_short_help():
    assert invoke("--version") == f"scipm-asp {version('scipm-asp')}\n"
    assert invoke("solve", "-h") == invoke("solve", "--help")


@pytest.mark.parametrize(
    "words, message",
    [
        (["solve", *GROWTH[:2]], "--entity COLUMN=TYPE.*predator, prey"),
        (["check", *GROWTH[:2]], "--entity COLUMN=TYPE"),
        (["solve", *GROWTH, "--entity", "λαγός=predator"], "both 'prey' and 'predator'"),
        (["count", GROWTH[0], "--entity", "hare=prey,lynx=predator"], "Repeat --entity"),
        (["report", "run", "--format", "pdf"], "Add --figures"),
    ],
)
def test_slips_are_named(words, message):
    with pytest.raises(InputError, match=message):
        invoke(*words)


def test_html_is_not_written_under_another_format_s_name(tmp_path):
    with pytest.raises(InputError, match="HTML page"):
        decay_run(tmp_path / "run", only=PLAIN).report("report.pdf")
    assert not (tmp_path / "report.pdf").exists()


def test_a_column_that_a_misspelt_entity_leaves_out_is_named(solved):
    library = load_library("epidemics", entities={"Sus": "susceptible", "I": "infectious"})
    data = {"time": [0, 1, 2, 3], "S": [99, 97, 92, 80], "I": [1, 3, 8, 20]}
    run = solved(library, data, only="infection(Sus, I)", effort=0.1)
    assert "Columns not used: S." in str(run) and "Columns not used: S." in run.report().read_text("utf-8")


@pytest.mark.parametrize("kind, hopeless", [("plasma", True), ("plasma_bolus", False)])
def test_a_model_no_better_than_the_mean_is_called_so(solved, kind, hopeless):
    library = load_library("pharmacokinetics", entities={"conc": kind})
    run = solved(library, {"time": [1, 2, 3, 4, 5], "conc": [8, 4.1, 2, 0.9, 0.5]}, effort=0.1)
    assert ("no better than the null model" in str(run)) == hopeless


def test_a_hidden_state_that_nothing_changes_is_not_drawn(solved):
    library = load_library("pharmacokinetics", entities={"conc": "plasma", "gut": "depot", "body": "tissue"})
    data = {"time": [0, 1, 2, 4, 8], "conc": [0, 5, 6, 4, 1], "dose": [10] * 5}
    run = solved(library, data, only="first_order_absorption(gut, conc); first_order_elimination(conc)", effort=0.1)
    assert [panel.y.label for panel in ModelCharts(run.best).hidden().panels] == ["gut.amount"]


def test_check_takes_what_solve_takes(tmp_path):
    (tmp_path / "decay.yaml").write_text(DECAY, encoding="utf-8")
    frame = pd.DataFrame(decay_data())
    frame.to_csv("decay.csv", index=False)
    for library, data in ("decay.yaml", "decay.csv"), (parse_library(DECAY), frame), ("decay.yaml", decay_data()):
        assert check(library, data).summary["Observations"] == ["13"]
