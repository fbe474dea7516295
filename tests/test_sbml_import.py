"""SBML models behave as they do in libRoadRunner, and what cannot be expressed is refused by name."""

import numpy as np
import pytest
import roadrunner
from petab_files import petab, sbml

from scipm_asp import InputError, Space, import_model, load_library

TIMES = np.linspace(0, 4, 9)
DECAY = {"species": {"A": 2, "B": 0.5}, "parameters": {"k": 0.7}, "reactions": {"R1": ("A -> B", "cell * k * A")}}
AMOUNT = {"initialAmount": 3, "hasOnlySubstanceUnits": True}

MODELS = {
    "two compartments": {
        "compartments": {"cell": 2, "core": 0.25},
        "species": {"A": 2, "B": {"compartment": "core", "initialAmount": 1}, "C": AMOUNT},
        "reactions": {"enter": ("2 A -> B", "cell * 0.3 * A^2"), "leave": ("B -> 1.5 C", "0.2 * B * core / cell")},
    },
    "amounts from concentrations": {
        "compartments": {"cell": 2},
        "species": {"A": {"initialConcentration": 3, "hasOnlySubstanceUnits": True}, "B": {"initialAmount": 3}},
        "reactions": {"go": ("A -> B", "0.4 * A")},
    },
    "boundary species and catalysts": {
        "species": {"A": 1, "E": 0.5, "S": {"initialConcentration": 2, "boundaryCondition": True}},
        "reactions": {"make": ("S + E -> 2 A + E", "S * E / (1 + A)"), "double": ("A -> 2 A", "0.1 * A")},
    },
    "functions and local parameters in Level 2": {
        "level": (2, 4),
        "species": {"A": 2, "B": 0},
        "parameters": {"k": 9, "x": 0.5},
        "functions": {"sat": "lambda(x, k, x / (k + x))", "twice": "lambda(k, x, 2 * sat(k, x))"},
        "reactions": {"one": ("A -> B", "k * twice(A, x)", {"k": 0.3}), "two": ("B -> ", "k * B / 20")},
    },
    "rules and initial assignments": {
        "species": {"A": 1, "B": 1},
        "parameters": {"k": 0.5, "total": None, "both": None, "first": None, "level": 1, "half": None},
        "initial": {"A": "2 * k", "B": "A + half", "first": "total + time", "half": "k / 2"},
        "rules": {"total": "both * exp(-time / 9)", "both": "A + B"},
        "rates": {"level": "total - first * level"},
        "reactions": {"go": ("A -> B", "half * level * A")},
    },
    "mathematics": {
        "species": {"A": 1},
        "parameters": {"f": None, "g": None},
        "rules": {
            "f": "log(3, 2 + A) + log10(2 + A) + ln(2 + A) + root(3, 1 + A) + sqrt(A) + cosh(A) / 9 + tan(A / 9) + pi",
            "g": "piecewise(1, time < 0.7 || time > 3.2, A, xor(time > 1.2, time > 2.2), -A / exponentiale)",
        },
        "rates": {"A": "g / f"},
    },
    "awkward ids": {
        "species": {"t": 1, "rate": 2, "model": 0, "M": 1},
        "parameters": {"data": 0.5, "t_": 0.2, "steady": 2},
        "initial": {"M": "steady"},
        "reactions": {"R": ("t -> rate", "data * t"), "r": ("rate -> model", "t_ * rate"), "_1": ("M -> ", "time * M")},
    },
    "a reaction's rate and a stoichiometry by id": {
        "species": {"A": 2, "B": 0},
        "parameters": {"flux": None},
        "initial": {"n": "A + 1"},
        "rules": {"flux": "2 * go"},
        "reactions": {"go": ("A -> n B", "0.3 * A")},
    },
    "a compartment with a rate rule": DECAY | {"rates": {"cell": "0.5"}},
    "a compartment with an assignment rule": DECAY | {"rules": {"cell": "2 + sin(time)"}},
    "events at times": DECAY
    | {"events": {"feed": ("time >= 1.2", {"A": "A + B", "B": "A"}), "slow": ("time > 2.7", {"k": "k / 4"})}},
    "an event on a state": DECAY | {"events": {"refill": ("A < 1.1", {"A": "2"})}},
    "an event that changes a volume": DECAY | {"events": {"grow": ("time >= 1.2", {"cell": "3 * cell"})}},
    "events at the start": DECAY
    | {"events": {"fires": ("k > 0.5", {"A": "A + B"}, {"initial": False}), "not": ("time >= 0", {"B": "9"})}},
    "events that fire together": DECAY
    | {
        "events": {
            "last": ("time >= 1.2", {"B": "2 * B + A"}, {"priority": "1", "early": False}),
            "second": ("2 * time >= 2.4", {"B": "A"}, {"priority": "2"}),
            "off": ("time >= 1.2 && A < 3", {"A": "0"}, {"priority": "2.5", "persistent": False}),
            "first": ("time >= 1.2", {"A": "A + 5"}, {"priority": "3"}),
        }
    },
}


@pytest.mark.filterwarnings("ignore:Model id")
@pytest.mark.parametrize("name", MODELS)
def test_models_follow_libroadrunner(name, tmp_path, solved):
    spec = MODELS[name]
    text = sbml(**spec)
    species = {
        own: isinstance(s, dict) and s.get("hasOnlySubstanceUnits") for own, s in spec.get("species", {}).items()
    }
    ids = [*species, *spec.get("rules", ()), *spec.get("rates", ())]
    runner = roadrunner.RoadRunner(text)
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-10, 1e-12
    expected = runner.simulate(
        times=TIMES, selections=[f"[{own}]" if own in species and not species[own] else own for own in ids]
    )
    problem = petab(
        tmp_path,
        text,
        version=2,
        observable="observableId|observableFormula|noiseFormula\n" + "\n".join(f"y_{own}|{own}|1" for own in ids),
        measurement="observableId|time|measurement\n" + "\n".join(f"y_{own}|{t}|1" for own in ids for t in TIMES),
    )
    found = solved(problem, fit=False).best.simulate("data")
    for own, column in zip(ids, np.array(expected).T, strict=True):
        assert found[f"model.y_{own}"] == pytest.approx(column, rel=1e-5, abs=1e-7), own


ALGEBRAIC = (
    '<listOfRules><algebraicRule><math xmlns="http://www.w3.org/1998/Math/MathML"><ci>k</ci></math></algebraicRule>'
)
SUBMODEL = '<comp:listOfSubmodels><comp:submodel comp:id="s" comp:modelRef="other"/></comp:listOfSubmodels></model>'
COMP = 'xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true" level='
DOUBLING = {"f0": "lambda(x, x + x)"} | {f"f{k + 1}": f"lambda(x, f{k}(x) * f{k}(x))" for k in range(40)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (sbml(**DECAY, events={"late": ("time > 1", {"A": "1"}, {"delay": "2"})}), "the delay of the event 'late'"),
        (sbml(**DECAY, events={"e": ("time > 1", {"A": "1"}, {"priority": "k"})}), "the priority of the event 'e'"),
        (sbml(**DECAY, events={"e": ("time == 1 || time == 2", {"A": "1"})}), "an equality of times"),
        (sbml(**DECAY, rules={"k": "delay(A, 1)"}), "the function 'delay'"),
        (sbml(**DECAY, rules={"k": "rateOf(A)"}), "the function 'rateOf'"),
        (sbml(**DECAY, rules={"k": "floor(A)"}), "the function 'floor'"),
        (sbml(**DECAY, rules={"k": "missing(A)"}), "the function 'missing' is not defined"),
        (sbml(**DECAY, rules={"k": "AA"}), "unknown id 'AA'"),
        (sbml(**DECAY, rates={"A": "1"}), "both a rule and a reaction change 'A'"),
        (sbml(**DECAY, initial={"A": "B", "B": "A"}), "form a loop"),
        (sbml(**DECAY | {"parameters": {"k": None}}), "'k' has no value"),
        (sbml(**DECAY, functions={"f": "lambda(x, f(x))"}, rules={"k": "f(1)"}), "more than 150"),
        (sbml(**DECAY, functions=DOUBLING, rules={"k": "f40(A)"}), "past the limit of 200,000 operations"),
        (sbml(**DECAY, level=(3, 1)).replace('fast="false"', 'fast="true"'), "the fast reaction 'R1'"),
        (
            sbml(**DECAY).replace("<listOfReactions>", f"{ALGEBRAIC}</listOfRules><listOfReactions>"),
            "an algebraic rule",
        ),
        (sbml(**DECAY, level=(3, 1)).replace("level=", COMP).replace("</model>", SUBMODEL), "package 'comp'"),
        (
            sbml(**DECAY).replace("<ci> k </ci>", "<apply><abs/>" * 30_000 + "<ci>k</ci>" + "</apply>" * 30_000),
            "nested",
        ),
        (sbml(**DECAY)[:-200], "invalid SBML"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_what_cannot_be_expressed_is_refused_by_name(text, cause, tmp_path):
    (tmp_path / "model.xml").write_text(text)
    with pytest.raises(InputError, match=cause) as error:
        import_model(tmp_path / "model.xml", tmp_path / "out")
    assert error.value.where.file.endswith("model.xml")
    assert not (tmp_path / "out").exists()


def test_every_reaction_is_necessary_unless_a_pattern_frees_it(tmp_path):
    reactions = {"bind": ("A -> B", "k * A"), "Loss_A": ("A -> ", "A"), "Loss_B": ("B -> ", "B")}
    (model := tmp_path / "model.xml").write_text(sbml(**DECAY | {"reactions": reactions}))
    assert [str(own) for own in Space(load_library(model))] == ["bind(model); loss_A(model); loss_B(model)"]
    written = import_model(model, tmp_path / "reduced", optional="Loss_*")
    assert (Space(load_library(written.library)).count(), written.data) == (4, None)
    with pytest.raises(InputError, match="no reaction matches 'Los_A'.*\n.*'Loss_A'"):
        import_model(model, tmp_path / "other", optional="Los_A")
    with pytest.raises(InputError, match="the file exists"):
        import_model(model, tmp_path / "reduced")
