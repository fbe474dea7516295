"""PEtab problems score as closed forms and the `petab` package say. All are synthetic."""

import math
import subprocess
import sys

import numpy as np
import pytest
from petab_files import petab, sbml, table
from scipy import optimize, stats

from scipm_asp import InputError, Space, check, import_model, load_library

pytestmark = pytest.mark.filterwarnings("ignore:::petab")

# A is made at the rate `feed`, and decays.
MODEL = sbml(
    {"A": 1},
    {"feed": 0, "k": 0.5, "a0": 2, "twice": None},
    {"make": (" -> A", "twice / 2"), "decay": ("A -> ", "k * A")},
    initial={"A": "a0"},
    rules={"twice": "2 * feed"},
)
PARAMETERS = "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\n"
OBSERVABLES = "observableId|observableFormula|noiseFormula"
MEASUREMENTS = "observableId|simulationConditionId|time|measurement"
BASE = {
    "parameter": PARAMETERS + "k|log10|0.01|10|0.5|1",
    "condition": "conditionId|feed\nc|0",
    "observable": OBSERVABLES + "\ny|A|0.1",
    "measurement": MEASUREMENTS + "\ny|c|1|1.3\ny|c|2|0.6",
}
BASE_2 = {"version": 2, "parameter": BASE["parameter"], "observable": BASE["observable"]}


def after(time, start, feed=0.0, k=0.5):
    return feed / k + (start - feed / k) * math.exp(-k * time)


@pytest.fixture
def problem(tmp_path):
    return lambda model=MODEL, **tables: petab(
        tmp_path / "problem", model, **(BASE_2 if "version" in tables else BASE) | tables
    )


@pytest.fixture
def predicts(problem, solved):
    """Whether a problem predicts these values, at these experiments and times."""

    def check_values(rows, columns=MEASUREMENTS, **tables):
        lines = [f"y|{where}|{time}|{value!r}" for where, time, value in rows]
        tables = {"measurement": "\n".join([columns, *lines]), "observable": OBSERVABLES + "\ny|A|1e-3"} | tables
        nll = solved(problem(**tables), fit=False).best.nll
        assert nll == pytest.approx(-len(rows) * stats.norm.logpdf(0, scale=1e-3), abs=1e-3)

    return check_values


def test_conditions_give_numbers_parameters_or_nothing(predicts):
    rows = [
        ("plain", 1, after(1, 2)),
        ("fed", 1, after(1, 5, 3)),
        ("named", 2, after(2, 7, 0.25)),
        ("set", 1, after(1, 4, 1)),
    ]
    predicts(
        rows,
        condition="conditionId|feed|a0|A\nplain|||\nfed|3|5|\nnamed|supply|NaN|dose\nset|1|9|4",
        parameter=BASE["parameter"] + "\nsupply|lin|0|1|0.25|1\ndose|lin|||7|0",
    )


def test_each_of_many_conditions_may_have_a_parameter_of_its_own(predicts):
    cases = range(170)
    predicts(
        [(f"c{k}", 1, after(1, 2, k)) for k in cases],
        condition="conditionId|feed\n" + "\n".join(f"c{k}|feed{k}" for k in cases),
        parameter=PARAMETERS + "\n".join(f"feed{k}|lin|||{k}|0" for k in cases),
    )


def test_pre_equilibration_in_all_or_some_experiments(predicts):
    columns = MEASUREMENTS.replace("|sim", "|preequilibrationConditionId|sim")
    condition = "conditionId|feed|A\nlow|1|\nhigh|3|\nreset|1|0.5\nplain||"
    rows = [("low|high", 1, after(1, 2, 3)), ("high|low", 0, 6), ("high|reset", 1, after(1, 0.5, 1))]
    rows += [("high|plain", 1, after(1, 6)), ("low|high", "inf", 6)]
    predicts(rows, columns, condition=condition)
    predicts([*rows, ("|high", 1, after(1, 2, 3)), ("|reset", 2, after(2, 0.5, 1))], columns, condition=condition)


def test_version_2_periods_last_repeat_and_read_the_state(predicts):
    first = after(1, 2, 3) + 1
    second = after(1, first, 3) + 1
    predicts(
        [("e", 1, first), ("e", 2, second), ("e", 4, after(1, after(1, second, 3), 6)), ("", 1, after(1, 2))],
        "observableId|experimentId|time|measurement",
        version=2,
        condition="conditionId|targetId|targetValue\nfed|feed|3\ndose|A|A + 1\nmore|feed|twice",
        experiment="experimentId|time|conditionId\ne|0|fed\ne|1|dose\ne|2|dose\ne|3|more",
    )


def test_a_models_events_follow_the_conditions_of_their_time_and_may_be_at_an_instant(predicts):
    events = {"double": ("time >= 1", {"A": "2 * A"}), "once": ("1.5 == time", {"A": "A + 3"})}
    predicts(
        [("e", 1, 8), ("e", 2, 11)],
        "observableId|experimentId|time|measurement",
        model=sbml({"A": 1}, events=events),
        version=2,
        parameter=PARAMETERS,
        condition="conditionId|targetId|targetValue\nset|A|4",
        experiment="experimentId|time|conditionId\ne|0|\ne|1|set",
    )


def test_version_2_experiments_start_at_their_own_times(predicts):
    predicts(
        [("early", 1, after(3, 2)), ("late", 6, after(1, 2, 3)), ("rested", 8, after(1, 6, 3, 2))],
        "observableId|experimentId|time|measurement",
        version=2,
        parameter=PARAMETERS,
        condition="conditionId|targetId|targetValue\nfed|feed|3\nfast|k|2",
        experiment="experimentId|time|conditionId\nearly|-2|\nlate|5|fed\nrested|-inf|fed\nrested|7|fast",
    )


def test_version_2_assigns_initial_values_once_and_maps_local_parameters(predicts):
    reactions = {"make": (" -> A", "first"), "decay": ("A -> ", "k * A", {"k": 9})}
    predicts(
        [("e", 2, after(2, 1, 3))],
        "observableId|experimentId|time|measurement",
        model=sbml({"A": 1}, {"feed": 0, "first": None}, reactions, initial={"first": "feed"}),
        version=2,
        mapping="petabEntityId|modelEntityId\nk|decay.k",
        condition="conditionId|targetId|targetValue\nfed|feed|3\nstarved|feed|0",
        experiment="experimentId|time|conditionId\ne|0|fed\ne|1|starved",
    )


@pytest.mark.parametrize("scale", ["lin", "log", "log10"])
@pytest.mark.parametrize("family", ["normal", "laplace"])
def test_likelihood_with_placeholders_is_that_of_the_petab_package(scale, family, problem, solved):
    from petab.v1 import Problem, calculate_llh

    rows = [
        (1, 1.3, "gain", "0.2;spread"),
        (1, 1.1, "gain", "0.3;spread"),
        (2, 2.4, "3", "0.2;0.1"),
        (3, 0.5, "gain", "spread;0"),
    ]
    path = problem(
        parameter=BASE["parameter"] + "\ngain|lin|0|5|1.2|1\nspread|log|0.01|1|0.15|1",
        observable=f"{OBSERVABLES}|observableTransformation|noiseDistribution\n"
        f"y|observableParameter1_y * A|noiseParameter1_y + noiseParameter2_y * y|{scale}|{family}",
        measurement=f"{MEASUREMENTS}|observableParameters|noiseParameters\n"
        + "\n".join("y|c|{}|{}|{}|{}".format(*row) for row in rows),
    )
    theirs = Problem.from_yaml(path)
    simulated = theirs.measurement_df.rename(columns={"measurement": "simulation"})
    simulated["simulation"] = [after(time, 2) * (1.2 if gain == "gain" else 3) for time, _, gain, _ in rows]
    # It pairs rows by their other cells, which differ here.
    expected = -calculate_llh(theirs.measurement_df, simulated, theirs.observable_df, theirs.parameter_df)
    assert solved(path, fit=False).best.nll == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("columns", "prior", "log_density"),
    [
        ("objectivePriorType|objectivePriorParameters", "|", lambda k: 0),
        (
            "objectivePriorType|objectivePriorParameters",
            "parameterScaleNormal|-1;0.2",
            lambda k: stats.norm(-1, 0.2).logpdf(np.log10(k)),
        ),
        (
            "objectivePriorType|objectivePriorParameters",
            "logNormal|-1;0.2",
            stats.lognorm(0.2, scale=1 / math.e).logpdf,
        ),
        (
            "objectivePriorType|objectivePriorParameters",
            "parameterScaleUniform|-2;-1",
            lambda k: -1e9 * max(k - 0.1, 0),
        ),
        ("priorDistribution|priorParameters", "chisquare|9", stats.chi2(9).logpdf),
    ],
    ids=lambda value: value if isinstance(value, str) and ";" in value else "",
)
def test_fits_reach_the_mode_under_each_prior(columns, prior, log_density, problem, solved):
    def cost(k):
        return -log_density(k) - stats.norm.logpdf([1.3, 0.6], [after(1, 2, k=k), after(2, 2, k=k)], 0.1).sum()

    best = solved(problem(parameter=f"{PARAMETERS.strip()}|{columns}\nk|log10|0.01|10||1|{prior}")).best
    expected = optimize.minimize_scalar(cost, bounds=(0.01, 2), options={"xatol": 1e-8}).x
    assert best.parameters == {"k": pytest.approx(expected, rel=1e-3)}


def test_imported_files_give_the_same_fit_and_every_reaction_can_be_tested(problem, solved, tmp_path):
    path = problem(
        condition="conditionId|feed\nNone|0\nNA_|1e-9", measurement=MEASUREMENTS + "\ny|None|1|1.3\ny|NA_|2|0.6"
    )
    library, data, by, _ = import_model(path, tmp_path / "imported")
    assert solved(library, data, by=by).best.nll == solved(path).best.nll
    library, data, by, _ = import_model(path, tmp_path / "reduced", optional=["*"])
    assert str(solved(library, data, by=by).best.structure) == "decay(model); observables(model); rules(model)"


def select(path, rows, criterion="AIC", more=""):
    header = "model_subspace_id|model_subspace_petab_yaml|k|feed\n"
    (path.parent / "space.tsv").write_text(table(header + "\n".join(f"M{k}|{row}" for k, row in enumerate(rows))))
    text = f"format_version: 1.0.0\ncriterion: {criterion}\nmethod: forward\nmodel_space_files: [space.tsv]\n{more}"
    (path.parent / "select.yaml").write_text(text)
    return path.parent / "select.yaml"


SWITCHED = {"condition": "conditionId\nc", "parameter": BASE["parameter"] + "\nfeed|lin|0|5|0|0"}


@pytest.mark.parametrize(
    "rows",
    [
        ["0.5;estimate|0;estimate"],
        ["0.1;0.5;estimate|-1;0", "estimate|estimate"],
        ["0.5|0", "0.5;1|0;1", "|", "1;estimate|1;estimate"],
    ],
)
def test_a_model_space_has_each_of_its_models_once(rows, problem):
    models = set()
    for ks, feeds in (row.split("|") for row in rows):
        models |= {(k or "estimate", feed or "0") for k in ks.split(";") for feed in feeds.split(";")}
    path = select(problem(**SWITCHED), [f"problem.yaml|{row}" for row in rows])
    assert Space(load_library(path)).count() == len(models)


def test_a_select_problem_ranks_by_its_criterion(problem, solved):
    run = solved(select(problem(**SWITCHED), ["problem.yaml|0.2;0.5;estimate|0;estimate"]))
    fixed = 2 * -stats.norm.logpdf([1.3, 0.6], [after(1, 2), after(2, 2)], 0.1).sum()
    assert (run.rank, len(run.models), run.best.aic, run.best.parameters) == ("aic", 6, pytest.approx(fixed), {})
    assert {tuple(sorted(model.parameters)) for model in run.models} == {(), ("feed",), ("k",), ("feed", "k")}


def test_select_refuses_what_it_cannot_express(problem):
    path = problem(**SWITCHED)
    (path.parent / "constraints.tsv").write_text(table("YAML|if|constraint\nproblem.yaml|k > 1|feed < 1"))
    with pytest.raises(InputError, match="several PEtab problems"):
        load_library(select(path, ["problem.yaml|1|1", "other.yaml|1|1"]))
    with pytest.raises(InputError, match="constraints.tsv:2: a constraint file"):
        load_library(select(path, ["problem.yaml|1|1"], more="constraint_files: [constraints.tsv]"))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"measurement": MEASUREMENTS + "\ny|c|1|1\nyy|c|1|1"}, "measurement.tsv:3: unknown observable 'yy'"),
        ({"measurement": MEASUREMENTS + "\ny|cc|1|1"}, "measurement.tsv:2: unknown condition 'cc'"),
        ({"measurement": MEASUREMENTS + "\ny|c|1|1,5"}, "measurement.tsv:2: '1,5' in 'measurement' is not a number"),
        ({"measurement": MEASUREMENTS + "\ny|c|-1|1"}, "measurement.tsv:2: .* before its experiment starts"),
        ({"measurement": MEASUREMENTS + "|noiseParameters\ny|c|1|1|2"}, "has 1 values, but 'y' has 0"),
        ({"measurement": MEASUREMENTS.replace("|", ",")}, "measurement.tsv:1: the table has no column"),
        ({"observable": OBSERVABLES + "\ny|B|1"}, "observable.tsv:2: unknown id 'B'"),
        ({"observable": OBSERVABLES + "\ny|z|1\nz|y|1"}, "in a loop"),
        ({"observable": OBSERVABLES + "\ny|A|1\ny|A|2"}, "observable.tsv:3: observableId 'y' is also at"),
        ({"observable": OBSERVABLES + "\ny|A|0"}, "observable.tsv:2: .* above 0"),
        ({"observable": OBSERVABLES + "|noiseDistribution\ny|A|1|cauchy"}, "unknown noiseDistribution 'cauchy'"),
        ({"condition": "conditionId|fed\nc|1"}, "condition.tsv:2: unknown id 'fed'\n.*'feed'"),
        ({"condition": "conditionId|twice\nc|1"}, "cannot set 'twice', which has an assignment rule"),
        ({"condition": "conditionId|k\nc|1"}, "cannot set 'k', which is in the parameter table"),
        (
            {
                "parameter": PARAMETERS.strip()
                + "|objectivePriorType|objectivePriorParameters\nk|log|1|2|1|1|parameterScaleLaplace|0;1"
            },
            "parameterScaleLaplace prior",
        ),
        ({"parameter": PARAMETERS + "k|lin|2|1|1|1"}, "parameter.tsv:2: no value of 'k'"),
        ({"parameter": PARAMETERS + "k|lin|1|2||0"}, "parameter.tsv:2: 'nominalValue' is empty"),
    ],
)
def test_mistakes_in_tables_are_named_at_their_line(tables, message, problem):
    with pytest.raises(InputError, match=message):
        load_library(problem(**tables))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("language: sbml", "language: pysb", "the model language 'pysb'"),
        ("format_version: 2.0.0", "format_version: 3.0.0", "version '3.0.0'"),
        ("model_files:", "extensions: {sciml: {required: true}}\nmodel_files:", "the PEtab extension 'sciml'"),
        ("model_files:", "model_files:\n  other: {location: model.xml}", "several models"),
        ("model.xml", "missing.xml", "missing.xml: no such file"),
    ],
)
def test_problems_of_other_kinds_are_refused_by_name(old, new, message, problem):
    path = problem(version=2, measurement="observableId|time|measurement\ny|1|1")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_library(path)


def test_check_reads_the_data_and_passes_on_what_the_linter_finds(problem):
    found = check(problem())
    assert (found.structures, found.summary["Observations"], found.slips) == (1, ["2"], [])
    slips = check(problem(parameter=PARAMETERS + "k|log10|0|10|0.5|1")).slips
    assert any("linter" in str(slip) and "positive" in str(slip) for slip in slips)
    unused = {
        "parameter": PARAMETERS + "idle|lin|0|1|1|true",
        "measurement": "observableId|time|measurement\ny|1|1",
    }
    assert any("linter" in str(slip) and "idle" in str(slip) for slip in check(problem(version=2, **unused)).slips)
    with pytest.raises(InputError, match="its own data"):
        check(problem(), {"time": [0, 1], "y": [1, 2]})


def test_solving_does_not_wait_for_the_petab_package(problem, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "scipm_asp", "solve", problem(), "--no-report", "--jobs", "1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert loaded & {"libsbml", "petab", "pandas", "sympy"} == {"libsbml"}


def test_numbers_that_look_like_codes_for_gaps_are_kept(problem, solved, tmp_path):
    rows = [("c", 1, -999), ("c", 2, 0.6), ("c", 3, 9999), ("d", 1, 1.3), ("e", 1, 1.4)]
    feeds = {"c": 0, "d": -9999, "e": 1}
    path = problem(
        condition="conditionId|feed" + "".join(f"\n{name}|{feed}" for name, feed in feeds.items()),
        measurement=MEASUREMENTS + "".join(f"\ny|{name}|{time}|{value}" for name, time, value in rows),
    )
    nll = -sum(stats.norm.logpdf(value, after(time, 2, feeds[name]), 0.1) for name, time, value in rows)
    files = import_model(path, tmp_path / "imported")
    for run in solved(path, fit=False), solved(files.library, files.data, by=files.by, fit=False):
        assert (run.observations, run.best.nll) == (len(rows), pytest.approx(nll))
