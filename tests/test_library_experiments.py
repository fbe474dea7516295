"""The keys that state an experiment: doses, initial formulas, noise, priors, groups, events and derived quantities."""

import math

import jsonschema
import pytest
import yaml

from scipm_asp.errors import InputError
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.parse import parse_expression as formula
from scipm_asp.expressions.tree import names, symbol
from scipm_asp.library import dump_library, library_schema, parse_library
from scipm_asp.library.load import parse_format_1
from scipm_asp.library.types import Dose, InitialRange, Noise, Parameter, Prior
from scipm_asp.structure import Instance

BASE = """entity_types:
  body:
    variables: {gut: {TYPE_GUT}, blood: {initial: 0}, conc: {TYPE_CONC}, size: {}}
    parameters: {volume: {range: [1, 99], guess: 20, by: sex, prior: lognormal(20, 0.5)}, F: [0, 1]}
    traits: {mass: 70, kind: mammal}
processes:
  oral:
    relates: {B: body}
    parameters: {ke: {KE}}
    equations: ["d[B.blood] = B.gut - ke * B.blood", "d[B.gut] = -B.gut", "B.conc = B.blood / B.volume"]
  sizing: {relates: {B: body}, equations: ["B.size = 2 * B.volume"]}
  other: {OTHER}
entities:
  man: {type: body, variables: {gut: {GUT}, conc: {CONC}}, ENTITY}
  dog: body
TOP
"""
PLAIN = {"TYPE_GUT": "", "TYPE_CONC": "", "KE": "range: [0, 1]", "OTHER": "relates: {B: body}", "GUT": "", "CONC": ""}
PLAIN |= {"ENTITY": "", "TOP": ""}


def text(**parts):
    result = BASE
    for key, part in (PLAIN | parts).items():
        result = result.replace(key, part)
    return result


def read(**parts):
    """The library, which must also survive a dump and pass the schema."""
    library = parse_library(text(**parts), "my.yaml")
    dumped = dump_library(library)
    assert parse_library(dumped) == library
    jsonschema.Draft7Validator(library_schema()).validate(yaml.safe_load(dumped))
    return library


@pytest.mark.parametrize(
    ("written", "initial", "steady"),
    [
        ("amount / volume", formula("amount / man.volume"), False),
        ("max(amount, size)", formula("max(amount, man.size)"), False),
        ("F", symbol("man.F"), False),
        ("dog.volume", symbol("dog.volume"), False),
        ("{formula: size}", symbol("man.size"), False),
        ("pi", "pi", False),
        ("gut", "gut", False),
        ("dose.mg", "dose.mg", False),
        ("volume (l)", "volume (l)", False),
        ("{column: mg/kg}", "mg/kg", False),
        ("{column: steady}", "steady", False),
        ("{column: F}", "F", False),
        ("[0, auto]", InitialRange(0, math.inf), False),
        ("steady", None, True),
        ("{steady: true, from: 2}", 2.0, True),
        ("{steady: true, from: [0, 2]}", InitialRange(0, 2), True),
        ("{steady: true, from: 2 * F}", formula("2 * man.F"), True),
    ],
)
@pytest.mark.parametrize("place", ["GUT", "TYPE_GUT"])
def test_initial_values(written, initial, steady, place):
    gut = read(**{place: f"initial: {written}"}).variables["man.gut"]
    assert (gut.initial, gut.steady, gut.kind) == (initial, steady, "state")


def test_a_types_formula_reads_each_entitys_own_members():
    variables = read(TYPE_GUT="initial: steady", GUT="initial: 1", TYPE_CONC="noise: {sd: F * conc}").variables
    assert variables["dog.conc"].noise.sd is formula("dog.F * dog.conc")
    assert (variables["dog.gut"].steady, variables["man.gut"].steady) == (True, False)


@pytest.mark.parametrize("column", ["steady", "mg/kg", "volume", "dose (mg)", "a - b", "dog.F"])
def test_format_1_has_only_columns(column):
    library = parse_format_1(text(TYPE_GUT=f"initial: {column}", GUT=f"initial: {column}"), "library.yaml")
    assert [(library.variables[n].initial, library.variables[n].steady) for n in ("man.gut", "dog.gut")] == [
        (column, False)
    ] * 2
    assert parse_library(dump_library(library)) == library


def test_doses():
    gut = read(GUT="dose: AMT").variables["man.gut"]
    assert (gut.dose, gut.initial) == (Dose("AMT"), 0)
    gut = read(GUT="observed: y, dose: {column: AMT, factor: F * weight, rate: RATE, compartment: 1}").variables[
        "man.gut"
    ]
    assert (gut.dose, gut.initial) == (Dose("AMT", formula("man.F * weight"), "RATE", "1"), None)


@pytest.mark.parametrize(
    ("written", "noise"),
    [
        ("Negative binomial", Noise("negative-binomial", None, False)),
        ("{sd: 2}", Noise("normal", formula("2"), False)),
        ("{family: laplace, sd: sd (mg/l)}", Noise("laplace", symbol("sd (mg/l)"), False)),
        ("{sd: conc}", Noise("normal", symbol("man.conc"), False)),
        ("{correlated: no}", Noise(None, None, False)),
        ("{family: lognormal, correlated: dynamics}", Noise("lognormal", None, "dynamics")),
    ],
)
def test_noise(written, noise):
    assert read(CONC=f"noise: {written}, accumulate: true").variables["man.conc"].noise == noise


def test_a_column_with_a_dot_is_no_full_name():
    assert "." not in read(CONC="noise: {sd: conc.sd}").variables["man.conc"].noise.sd.name


def test_an_override_keeps_what_still_applies():
    def volume(written):
        return read(ENTITY=f"parameters: {{volume: {written}}}").entities["man"].parameters["volume"]

    prior = Prior("lognormal", (20, 0.5))
    assert volume("[1, 50]") == Parameter(1, 50, guess=20, prior=prior, by="sex")
    assert volume("[30, 50]") == Parameter(30, 50, guess=20, prior=prior, by="sex")
    assert volume("7") == Parameter(7, 7)
    assert volume("{by: null, id: V, prior: {family: gamma, scale: 3, shape: 2}}") == Parameter(
        1, 99, guess=20, prior=Prior("gamma", (2, 3)), id="V"
    )
    library = read(KE="unit: 1/time, guess: 1", TOP="parameters: {oral(dog).ke: {by: experiment, guess: null}}")
    assert library.parameters[Instance("oral", ("dog",)), "ke"] == Parameter(0, math.inf, "1/time", by="experiment")


def test_events_columns_pi_and_piecewise():
    process = read(
        OTHER="""relates: {B: body}, equations: ["cut = piecewise(1, t < 1, 2, t < 2, pi) * share"],
          events: [{when: B.conc > limit, set: [B.gut = min(cut, 9), B.blood = 0]}]"""
    ).processes["other"]
    assert process.columns == ("limit", "share")
    assert [equation.target for equation in process.events[0].assignments] == ["B.gut", "B.blood"]
    cuts = [evaluate([process.equations[0].expression], {"t": t, "share": 1})[0] for t in (0, 1, 2)]
    assert cuts == [1, 2, math.pi]
    own = read(OTHER='relates: {B: body}, parameters: {pi: [0, 1]}, equations: ["d[B.gut] = pi"]').processes["other"]
    assert own.equations[0].expression is symbol("pi")


def test_derived_quantities_and_traits():
    library = read(
        ENTITY="label: M, traits: {mass: 80, kind: null, formula: NO}, parameters: {F: {id: share}}",
        TOP="derived: {life: log(2) / oral( man ).ke, area: {formula: share * life / man.volume, unit: h}}",
    )
    assert names(library.derived["area"].expression) == ["man.F", "oral(man).ke", "man.volume"]
    assert [entity.traits for entity in library.entities.values()] == [
        {"kind": "mammal", "mass": 70},
        {"formula": "NO", "mass": 80},
    ]
    assert library.entities["man"].label == "M"


@pytest.mark.parametrize(
    ("place", "written", "line", "message"),
    [
        ("GUT", "initial: 2 * blood", 14, "reads the state man.blood"),
        ("GUT", "initial: 2 * conc", 14, "reads the state man.blood through man.conc"),
        ("GUT", "initial: 2 * cat.F", 14, "unknown entity 'cat'"),
        ("GUT", "initial: 2 * dog.volum", 14, "Did you mean 'volume'?"),
        ("GUT", "initial: amount / ln(volume)", 14, "The natural logarithm"),
        ("GUT", "initial: {range: [0, 1], from: 2}", 14, "'from' goes with 'steady'"),
        ("GUT", "input: u, dose: AMT", 14, "both 'input' and 'dose'"),
        ("CONC", "dose: AMT", 10, "its 'dose' at my.yaml:14"),
        ("CONC", "noise: {family: poisson, sd: 1}", 14, "no 'sd'"),
        ("CONC", "noise: {family: student, correlated: true}", 14, "cannot be correlated"),
        ("CONC", "noise: {sd: 0}", 14, "above 0"),
        ("CONC", "noise: log normal", 14, "Did you mean 'lognormal'?"),
        ("KE", "range: [0, auto]", 9, "needs a 'unit'"),
        ("KE", "guess: 1", 9, "either 'range' or 'value'"),
        ("KE", "value: 1, by: sex", 9, "cannot have 'by'"),
        ("KE", "unit: 1/(time", 9, "cannot read the unit"),
        ("KE", "unit: B.blod/time", 9, "Did you mean 'blood'?"),
        ("KE", "unit: mg^n", 9, "cannot use 'n' as a power"),
        ("KE", "range: [0, 1], prior: normal(1)", 9, "Write normal(mean, sd)"),
        ("KE", "range: [0, 1], prior: normal(1, -1)", 9, "sd of the prior normal must be above 0"),
        ("KE", "range: [0, 1], prior: log-uniform", 9, "values above 0"),
        ("KE", "range: [0, 1], id: k", 9, "oral(dog).ke and oral(man).ke both have the id 'k'"),
        ("OTHER", 'relates: {B: body}, equations: ["d[B.gut] = delay(B.gut, 1)"]', 12, "chain of hidden states"),
        ("OTHER", 'relates: {B: body}, equations: ["d[B.gut] = piecewise(1, t > 0)"]', 12, "all other cases"),
        ("OTHER", 'relates: {B: body}, equations: ["d[B.gut] = volume"]', 12, "Did you mean B.volume?"),
        ("OTHER", "relates: {B: body}, events: {when: t > 1, set: B.F = 0}", 12, "B.F is a parameter"),
        ("OTHER", "relates: {B: body}, events: {when: t == 1, set: B.gut = 0}", 12, "would be missed, since t "),
        ("OTHER", "relates: {B: body}, events: {when: B.blood == 1, set: B.gut = 0}", 12, "missed, since B.blood"),
        ("OTHER", "relates: {B: body}, events: {when: t > 1, set: x = 0}", 12, "entities' variables only"),
        (
            "OTHER",
            "relates: {A: body, B: body}, symmetric: [A, B], events: {when: t > 1, set: A.gut = 0}",
            12,
            "changes 'events'",
        ),
        ("TOP", "derived: {life: 1 / ke}", 16, "not a parameter's full name"),
        ("TOP", "derived: {life: 1 / oral(cat).ke}", 16, "unknown entity 'cat'"),
        ("TOP", "derived: {life: man.conc}", 16, "unknown parameter 'conc'"),
        ("TOP", "derived: {a: b, b: a}", 16, "form a loop"),
    ],
)
def test_errors_give_the_line_and_the_cause(place, written, line, message):
    with pytest.raises(InputError) as caught:
        parse_library(text(**{place: written}), "my.yaml")
    assert message in str(caught.value)
    assert caught.value.where == ("my.yaml", line)
