"""An exported PEtab problem passes the `petab` linter, and scores as the model does. Data are synthetic."""

import numpy as np
import pytest
from petab_files import petab, sbml

from scipm_asp import InputError, load_library, parse_library
from scipm_asp.exchange.lint import lint

LIBRARY = """
start: {start}
entity_types:
  tank:
    variables: {{x: {{{x}}}, y: {{{y}}}, u: {{{u}}}, flux: {{{flux}}}}}
    parameters: {{gain: {{range: [0.1, 5], guess: 1.2, prior: "lognormal(1, 0.5)"}}}}
processes:
  flow:
    relates: {{T: tank}}
    parameters: {{k: {{range: [0.05, 3], guess: 0.6, {k}}}, power: {{range: [0.5, 2], guess: 1.1}}}}
    equations:
      - T.flux = k * T.x^power
      - d[T.x] = T.gain * T.u - T.flux
      - d[T.y] = T.flux * warmth
    events: [{events}]
constraints:
  all: {{type: necessary, processes: flow}}
entities:
  tank: tank
"""
PLAIN = {
    "start": 0,
    "x": "observed: c, initial: 2",
    "y": "initial: 0",
    "u": "default: 1",
    "flux": "",
    "k": "",
    "events": "",
}
TIME = [0.0, 0.5, 1, 2, 2, 4]
NAN = np.nan
DATA = {
    "run": ["a"] * 6 + ["b (2)"] * 6,
    "time": TIME * 2,
    "c": [2.1, 1.8, 1.9, 1.5, 1.7, 2.0, 3.1, 2.6, 2.2, 2.3, 2.0, 1.9],
    "made": [NAN, 0.7, 1.1, 2.5, NAN, 4.4, NAN, 1.5, 3.0, 5.1, 5.3, 9.0],
    "warmth": [1.0] * 6 + [1.5] * 6,
    "feed": [1, NAN, 2, 0.5, 0.5, NAN, 0.3, 1, NAN, NAN, NAN, 2],
    "error": [0.1, 0.2, 0.3, 0.2, 0.2, 0.1] * 2,
    "given": [1, NAN, 2, NAN, NAN, 1, NAN, 3, NAN, NAN, NAN, NAN],
    "speed": [0, NAN, 0, NAN, NAN, 0, NAN, 2, NAN, NAN, NAN, NAN],
}
EARLY = DATA | {"time": [-1.0, *TIME[1:]] * 2, "c": [NAN, *DATA["c"][1:6]] * 2, "feed": [1, 3, NAN, 2, 2, NAN] * 2}
CASES = {
    "fitted initial values": {"x": "observed: c", "y": "observed: made, initial: {range: [0, 1], shared: true}"},
    "groups": {"k": "by: run, id: my__k"},
    "a linear input": {"u": "input: feed"},
    "a held input and an initial formula": {
        "u": "input: feed, interpolate: hold",
        "x": "observed: c, initial: 2 * gain",
    },
    "doses": {"x": "observed: c, initial: 2, dose: {column: given, factor: 1 / gain, rate: speed}"},
    "accumulation": {"flux": "observed: made, accumulate: true", "data": DATA | {"made": [NAN, 1, 1, 2, NAN, 3] * 2}},
    "rest": {
        "x": "observed: c, initial: steady",
        "y": "observed: made, initial: 0.1",
        "u": "input: feed",
        "data": EARLY,
    },
    "accumulation after rest": {
        "x": "observed: c, initial: steady",
        "flux": "observed: made, accumulate: true, noise: {sd: 0.2 * flux}",
        "data": DATA | {"made": [NAN, 1, 1, 2, NAN, 3] * 2},
    },
    "events": {"events": '{when: "T.y > 2 and not t > 3", set: ["T.x = T.x + 1"]}'},
    "a step at the start": {
        "start": 0.5,
        "u": "input: feed, interpolate: hold",
        "events": '{when: "T.u > 2.5", set: ["T.x = T.x + 1"]}',
        "data": EARLY,
    },
    "a late start": {
        "start": 1845,
        "data": DATA | {"time": [1845 + t for t in TIME] * 2},
        "x": "observed: c, dose: given",
    },
    "stated noise": {
        "x": "observed: c, initial: 2, noise: {family: laplace, sd: 'error * gain + 0.1 * x'}",
        "y": "observed: made, initial: 0, noise: lognormal",
    },
    "a fitted scale": {"x": "observed: c, initial: 2, noise: log-laplace"},
    **{loss: {"loss": loss, "y": "observed: made, initial: 0"} for loss in ("gaussian", "log", "nmse", "sse")},
}


@pytest.fixture
def fitted(solved):
    def fit(data=DATA, loss="auto", **changes):
        settings = PLAIN | changes
        if "noise" not in settings["x"]:
            settings["x"] += ", noise: normal"
        return solved(parse_library(LIBRARY.format(**settings)), data, by="run", loss=loss, effort=0.2).best

    return fit


@pytest.mark.parametrize("name", CASES)
def test_a_model_scores_the_same_after_export_and_import(name, fitted, solved, tmp_path):
    model = fitted(**CASES[name])
    problem = model.export(tmp_path / "problem", format="petab")
    assert lint(problem) == []
    again = solved(problem, fit=False).best
    assert again.nll == pytest.approx(model.nll, abs=1e-4)
    assert len(again.parameters) == model.score.k + model.score.noise_count * (
        name in ("gaussian", "log", "nmse", "sse")
    )


def test_noise_that_was_chosen_from_the_data_keeps_its_likelihood(solved, tmp_path):
    time, rng = np.repeat(np.linspace(0, 6, 50), 2), np.random.default_rng(1)
    true = 100 * np.exp(-1.5 * time)
    values = true + np.hypot(0.5, 0.1 * true) * rng.normal(size=len(time))
    values[70] = 60
    library = LIBRARY.format(**PLAIN | {"x": "observed: c, initial: 100", "u": "default: 0"})
    model = solved(parse_library(library), {"time": time, "c": values, "warmth": np.ones(100)}, effort=0.2).best
    noise = model.noise["tank.x"]
    assert (bool(noise.sd and noise.relative_sd), len(noise.wild)) == (True, 1)
    problem = model.export(tmp_path / "problem", format="petab")
    assert lint(problem) == []
    again = solved(problem, fit=False).best
    assert (again.nll, len(again.noise)) == (pytest.approx(model.nll, abs=1e-4), 3)


def test_ids_bounds_and_priors_survive_a_round_trip(solved, tmp_path):
    original = petab(
        tmp_path / "first",
        sbml({"A": 2}, {"k__1": 1}, {"decay": ("A -> ", "k__1 * A")}),
        version=2,
        parameter="parameterId|lowerBound|upperBound|estimate|priorDistribution|priorParameters\n"
        "k__1|0.01|10|true|log-normal|-1;0.5\nsigma|0.1|1|true|log-uniform|0.1;1",
        observable="observableId|observableFormula|noiseFormula\ny|A|sigma",
        measurement="observableId|time|measurement\ny|1|1.3\ny|2|0.6\ny|inf|0.1",
    )
    run = solved(original)
    exported = run.export(tmp_path / "second", format="petab")
    before, after = (load_library(path).entities["model"].parameters for path in (original, exported))
    for name, value in run.best.parameters.items():
        assert (after[name].low, after[name].high, after[name].guess) == (before[name].low, before[name].high, value)
        assert after[name].prior.family == before[name].prior.family
        assert after[name].prior.arguments == pytest.approx(before[name].prior.arguments)
    assert solved(exported).best.parameters == pytest.approx(run.best.parameters, rel=1e-3)


@pytest.mark.parametrize(
    ("noise", "data", "cause"),
    [
        ("student", DATA, "the student noise of tank.x"),
        ("{family: normal, correlated: measurements}", DATA, "the correlated errors of tank.x"),
        ("normal", DATA | {"c": ["<3", *DATA["c"][1:]]}, "the censored values of tank.x"),
    ],
)
def test_a_likelihood_that_petab_lacks_is_refused(noise, data, cause, fitted, tmp_path):
    with pytest.raises(InputError, match=cause):
        fitted(data, x=f"observed: c, initial: 2, noise: {noise}").export(tmp_path / "problem", format="petab")
    assert not (tmp_path / "problem").exists()


def test_nothing_is_written_over_another_problem(fitted, tmp_path):
    model, folder = fitted(), tmp_path / "problem"
    folder.mkdir()
    (folder / "measurements.tsv").write_text("mine")
    with pytest.raises(InputError, match="measurements.tsv: the file exists"):
        model.export(folder, format="petab")
    assert [path.name for path in folder.iterdir()] == ["measurements.tsv"]
    with pytest.raises(InputError, match="a folder of files"):
        model.export(format="petab")
