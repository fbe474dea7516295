import csv
import io
import runpy
import shutil
import subprocess

import libsbml
import numpy as np
import pytest
import roadrunner
from protocols import FALLING, NOISES, PROTOCOLS, TIME, near
from runs import PLAIN, awkward_run, decay_data, decay_run
from systems import process, seen, single

from scipm_asp import InputError, Structure, parse_library, solve
from scipm_asp.fitting.held_out import free_run
from scipm_asp.learning.rankings import read_rankings
from scipm_asp.space import Space


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return awkward_run(tmp_path_factory.mktemp("awkward"))


@pytest.fixture(scope="module")
def decay(tmp_path_factory):
    return decay_run(tmp_path_factory.mktemp("decay"))


def run_script(source, path, capsys, **options):
    runpy.run_path(str(source.export(path, **options)), run_name="__main__")
    return {
        name: float(value) for name, value in (line.rsplit(" ", 1) for line in capsys.readouterr().out.splitlines())
    }


def scores(model, rel):
    found = {"error": model.error, "nll": model.nll, "test error": model.test_error}
    return {name: pytest.approx(value, rel=rel) for name, value in found.items() if value is not None}


def run_sbml(text, times):
    """Each quantity by name at these times since the start, from libRoadRunner."""
    document = libsbml.readSBMLFromString(text)
    document.setConsistencyChecks(libsbml.LIBSBML_CAT_UNITS_CONSISTENCY, False)  # numbers in formulas have none
    document.setConsistencyChecks(libsbml.LIBSBML_CAT_MODELING_PRACTICE, False)
    document.checkConsistency()
    assert document.getErrorLog().toString() == ""
    parts = [*document.getModel().getListOfSpecies(), *document.getModel().getListOfParameters()]
    runner = roadrunner.RoadRunner(text)
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-9, 1e-11
    times, rows = np.unique(np.append(0, times), return_inverse=True)
    values = np.array(runner.simulate(times=times.tolist(), selections=[part.getId() for part in parts]))[rows[1:]]
    return {part.getName(): column for part, column in zip(parts, values.T, strict=True)}


def gaussian_error(run, simulated):
    logs, counts = [], []
    for name in run.data.columns:
        seen = np.concatenate([experiment.observed[name] for experiment in run.data.experiments])
        logs.append(
            np.log(np.nanmean((np.concatenate([own[name] for own in simulated]) - seen) ** 2) / np.nanvar(seen))
        )
        counts.append(np.isfinite(seen).sum())
    return np.exp(np.average(logs, weights=counts))


def test_script_gives_the_reported_error_of_an_awkward_model(awkward, tmp_path, capsys):
    assert (awkward.best.simulate()["NO.c"] < 2.5).any()  # so that bases are negative
    assert run_script(awkward, tmp_path / "model.py", capsys) == scores(awkward.best, 1e-5)


@pytest.mark.parametrize("loss", ["auto", "gaussian", "nmse", "sse", "log"])
@pytest.mark.parametrize("held_out", [{"holdout": 0.3}, {"test": decay_data(7, 2, seed=5)}])
def test_script_gives_the_error_and_test_error_under_each_loss(loss, held_out, tmp_path, capsys):
    model = decay_run(tmp_path / "run", loss=loss, only=PLAIN, **held_out).best
    assert run_script(model, tmp_path / "model.py", capsys) == scores(model, 1e-6)


def test_sbml_gives_the_reported_error_in_roadrunner(awkward):
    experiments = awkward.data.experiments
    simulated = [run_sbml(awkward.export(format="sbml", experiment=e.name), e.time - e.start) for e in experiments]
    assert gaussian_error(awkward, simulated) == pytest.approx(awkward.best.error, rel=1e-4)
    assert simulated[0]["t"] == pytest.approx(experiments[0].time)


@pytest.mark.parametrize("case", PROTOCOLS | NOISES)
def test_script_gives_the_reported_scores(case, solved, tmp_path, capsys):
    known, data, options = (PROTOCOLS | NOISES)[case]()
    model = solved(known, data, effort=0.1, **options).best
    assert run_script(model, tmp_path / "model.py", capsys) == scores(model, 1e-5)


def test_script_takes_groups_and_means_to_test_experiments(solved, tmp_path, capsys):
    known = single({"y": seen("y")}, process("d[y] = -k * y + s", k=near(0.3, by="experiment"), s=near(1, by="site")))
    sets = [{"time": TIME, "y": FALLING * k + TIME, "site": [site] * 10} for k, site in enumerate("abb", 1)]
    model = solved(known, sets[:2], test=sets[2], effort=0.1).best
    assert run_script(model, tmp_path / "model.py", capsys) == scores(model, 1e-5)
    alone = run_script(model, tmp_path / "one.py", capsys, experiment=3)
    assert alone == {"test error": pytest.approx(model.test_error, rel=1e-5)}


@pytest.mark.parametrize("case", [case for case in PROTOCOLS if "held out" not in case])
def test_roadrunner_follows_the_experiment(case, solved):
    known, data, options = PROTOCOLS[case]()
    model = solved(known, data, effort=0.1, **options).best
    for number, experiment in enumerate(model.experiments, 1):
        found = run_sbml(model.export(format="sbml", experiment=number), experiment.time.clip(max=200))
        for name, expected in free_run(model.prepared, model.system, model.values, [experiment]).items():
            measured = np.isfinite(experiment.observed[name])
            values = found[name][measured]
            if case == "accumulation":
                totals, place = np.unique(found[f"{name} total"][measured], return_inverse=True)
                values = np.diff(totals, prepend=0)[place]
            assert values == pytest.approx(expected[measured], rel=1e-5, abs=1e-7)


def test_sbml_keeps_an_initial_formula(solved):
    known, data, _ = PROTOCOLS["groups"]()
    runner = roadrunner.RoadRunner(solved(known, data, fit=False).export(format="sbml", experiment=2))
    runner["init(x_volume)"] = 7
    runner.reset()
    assert runner["x_y"] == pytest.approx(21 / 7)


@pytest.mark.parametrize(
    "rate, when, end, gain",
    [
        ("1", "x > 5.2 and x < 5.25", 100, 0.05),
        ("1", "abs(x - 50) < 0.01", 100, 0.02),
        ("1", "x * (100 - x) > 2499.99", 100, 0.2),
        ("1", "u > 5.2 and u < 5.25", 100, 0.05),
        ("1", "sin(2 * pi * t) > 0.9", 60, 60 * np.arccos(0.9) / np.pi),
        ("1", "cos(x) < -0.9999", 100, 32 * np.arccos(0.9999)),
        ("max(0, sin(t) - 0.999)", None, 100, 32 * (np.sqrt(1 - 0.999**2) - 0.999 * np.arccos(0.999))),
        ("exp(-1e4 * (t - 50)^2)", None, 100, np.sqrt(np.pi / 1e4)),
    ],
)
def test_no_switch_is_missed(rate, when, end, gain, solved, tmp_path):
    variables = {"y": seen("y", 0), "x": {"initial": 0}, "u": {"input": "u"}}
    known = single(variables, process("d[x] = 1"), process(f"d[y] = {rate}", when=when))
    run = solved(known, {"time": [0, 1, 100], "y": [0, 1, np.nan], "u": [0, 1, 100]}, loss="sse")
    script = runpy.run_path(str(run.export(tmp_path / "model.py")))
    assert script["simulate"](script["EXPERIMENTS"][0], [end])["x.y"] == pytest.approx([gain], rel=1e-5)
    assert run_sbml(run.export(format="sbml"), [end])["x.y"] == pytest.approx([gain], rel=1e-4)


def test_script_slides_along_a_threshold(solved, tmp_path, capsys):
    known = single({"y": seen("y", 1)}, process("d[y] = 1"), process("d[y] = -3", when="y > 2"))
    model = solved(known, {"time": [0, 0.5, 1.05], "y": [1, 1.5, 3]}, loss="sse").best
    assert run_script(model, tmp_path / "model.py", capsys)["error"] == pytest.approx(1, rel=1e-3)


def test_what_no_measurement_informs_is_left_out_until_it_is_set(solved, tmp_path, caplog):
    variables = {"y": seen("y", 10), "m": {"initial": 0}, "h": {"initial": [0, 8]}, "gone": {"initial": 0}}
    rates = process("d[y] = -k * y", "d[gone] = k * y", "d[m] = f * k * y", "d[h] = -h", k=[0, 2], f=[0, 1000])
    run = solved(single(variables, rates), {"time": TIME, "y": FALLING}, effort=0.1)

    def both(**values):
        script = runpy.run_path(str(run.export(tmp_path / "model.py", force=True, **values)))
        return script["simulate"](script["EXPERIMENTS"][0]), run_sbml(run.export(format="sbml", **values), TIME)

    for found in both():
        assert {"x.y", "x.gone", "x.m", "x.h", "p0(x).f"} & found.keys() == {"x.y", "x.gone"}
    assert "Leaving out x.h, x.m," in caplog.text
    for found in both(parameters={"f": 2}, initial={"h": 3}):
        assert found["x.m"] == pytest.approx(2 * found["x.gone"], rel=1e-6)
        assert found["x.h"] == pytest.approx(3 * np.exp(-TIME), rel=1e-5)
    with pytest.raises(InputError, match="k is known"):
        run.export(format="sbml", parameters={"k": 1})


def test_what_is_unknown_in_one_experiment_is_no_number_there(solved, tmp_path, capsys):
    rates = process("d[y] = -k * y", "d[z] = -q * z", k=[0, 2], q=near(0.3, by="experiment"))
    sets = [{"time": TIME, "y": FALLING, "z": z} for z in (FALLING, np.nan * TIME)]
    model = solved(single({"y": seen("y"), "z": seen("z")}, rates), sets, effort=0.1).best
    assert np.isnan([model.parameters["p0(x).q[experiment=data 2]"], model.initial[1]["x.z"]]).all()
    assert [np.isnan(model.simulate([1], experiment=k)["x.z"][0]) for k in (1, 2)] == [False, True]
    assert run_script(model, tmp_path / "model.py", capsys) == scores(model, 1e-5)
    script = runpy.run_path(str(tmp_path / "model.py"))
    assert [np.isnan(script["simulate"](e, [1])["x.z"][0]) for e in script["EXPERIMENTS"]] == [False, True]
    assert ["x.z" in run_sbml(model.export(format="sbml", experiment=k), [1]) for k in (1, 2)] == [True, False]
    text = model.export(format="sbml", experiment=2, parameters={"q": 2}, initial={"z": 3})
    assert run_sbml(text, [1])["x.z"] == pytest.approx([3 * np.exp(-2)], rel=1e-5)


def test_sbml_defines_the_units_that_it_can(solved):
    variables = {"y": seen("y", 10) | {"unit": "concentration"}, "z": {"initial": 1, "unit": "mg C/m3"}}
    parameters = {"k": near(0.1, unit="1/time"), "q": near(0.01, unit="1/(concentration time)")}
    known = single(variables, process("d[y] = -k * y - q * y^2", "d[z] = -z", **parameters))
    text = solved(known, {"time (h)": TIME, "y (µM)": FALLING}, fit=False).export(format="sbml")
    document = libsbml.readSBMLFromString(text)
    model = document.getModel()

    def in_si(unit):
        converted = libsbml.UnitDefinition.convertToSI(model.getUnitDefinition(unit))
        parts = converted.getListOfUnits()
        size = np.prod([(part.getMultiplier() * 10.0 ** part.getScale()) ** part.getExponent() for part in parts])
        return pytest.approx(size), {libsbml.UnitKind_toString(part.getKind()): part.getExponent() for part in parts}

    assert in_si(model.getTimeUnits()) == (3600, {"second": 1})
    assert in_si(model.getSpecies("x_y").getSubstanceUnits()) == (1e-3, {"mole": 1, "metre": -3})
    assert in_si(model.getParameter("q").getUnits()) == (1e3 / 3600, {"mole": -1, "metre": 3, "second": -1})
    assert not model.getSpecies("x_z").isSetSubstanceUnits() and "Unit: mg C/m3" in text


def test_exports_feel_a_brief_pulse_in_a_system_at_rest(tmp_path, capsys):
    library = parse_library("""
        entity_types: {pool: {variables: [c, rain]}}
        processes: {fill: {relates: {X: pool}, equations: ["d[X.c] = X.rain"]}}
        entities: {lake: {type: pool, variables: {c: {observed: c, initial: 0}, rain: {input: rain}}}}
    """)
    nan = np.nan
    data = {"time": [0, 40, 40.005, 40.01, 100], "c": [0, nan, nan, nan, 1.5], "rain": [0, 0, 200, 0, 0]}
    model = solve(library, data, only="fill(lake)", loss="sse", out=tmp_path / "run", jobs=1).best
    assert run_script(model, tmp_path / "model.py", capsys)["error"] == pytest.approx(0.25)
    assert roadrunner.RoadRunner(model.export(format="sbml")).simulate(0, 100, 2)[-1, 1] == pytest.approx(1, rel=1e-4)


def test_a_state_that_blows_up_unseen_does_not_spoil_the_export(tmp_path, capsys, caplog):
    library = parse_library("""
        entity_types: {pool: {variables: [c]}}
        processes:
          decay: {relates: {X: pool}, parameters: {k: [0, 5]}, equations: ["d[X.c] = -k * X.c"]}
          boom: {relates: {X: pool}, equations: ["d[X.c] = X.c^2"]}
        entities:
          tank: {type: pool, variables: {c: {observed: c}}}
          ghost: {type: pool, variables: {c: {initial: 1}}}
    """)
    run = solve(library, decay_data(flow=0), only="decay(tank); boom(ghost)", out=tmp_path / "run", jobs=1)
    assert run_script(run, tmp_path / "model.py", capsys)["error"] == pytest.approx(run.best.error)
    assert "ghost.c" in caplog.text
    simulation = run.simulate("data")
    assert np.isfinite(simulation["tank.c"]).all() and np.isnan(simulation["ghost.c"][-1])
    assert "end early" in run.report().read_text("utf-8")


def test_latex_has_the_equation_and_the_values(decay):
    model = decay.model(PLAIN.id)
    text = model.export(format="latex")
    assert r"\frac{\mathrm{d}\,\textit{tank}}{\mathrm{d}t} &= \frac{\textit{pump}}{2} - k \cdot \textit{tank}" in text
    assert f"$k$ & ${model.parameters['decay(tank).k']:.6g}$" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_names(awkward, tmp_path):
    awkward.export(tmp_path / "model.tex")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "model.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout


def test_learn_reads_the_ranking(decay, tmp_path):
    path = decay.export(tmp_path / "ranking.csv")
    rows = list(csv.DictReader(io.StringIO(path.read_text("utf-8"))))
    assert [(Structure.parse(row["processes"]), float(row["score"])) for row in rows] == decay.scores()
    read = read_rankings(path, Space(decay.library), None)
    assert list(zip(read.structures, read.scores, strict=True)) == decay.scores()


def test_a_file_is_replaced_only_by_force(decay, tmp_path):
    path = tmp_path / "model.py"
    path.write_text("# mine")
    with pytest.raises(InputError, match="--force"):
        decay.export(path)
    assert path.read_text() == "# mine"
    decay.export(path, force=True)
    assert decay.export(path).read_text("utf-8") == decay.export(format="python")


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, r"sbml \(.xml\)"),
        ({"format": "smbl"}, "Did you mean 'sbml'"),
        ({"format": "sbml", "experiment": 0}, "from 1 to 2"),
        ({"format": "csv"}, "whole run"),
    ],
)
def test_bad_choices_are_explained(decay, options, message):
    with pytest.raises(InputError, match=message):
        decay.best.export(**options)
