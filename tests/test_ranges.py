"""Ranges that follow from units: they scale with the data, so that the units choose nothing."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scipm_asp import InputError, Space, check, load_library, parse_library
from scipm_asp.data import load_data
from scipm_asp.dynamics.system import Assembler
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.library.units import parse_unit, product, unit_text
from scipm_asp.ranges import DataScales
from scipm_asp.structure import Structure

TIME = np.arange(0, 10.5, 0.5)
FACTORS = st.floats(-9, 9).map(lambda power: 10.0**power)


@pytest.mark.parametrize(
    ("text", "powers"),
    [
        ("1/time", {"time": -1}),
        ("P.c / (G.c time)", {"P.c": 1, "G.c": -1, "time": -1}),
        ("mg/kg day", {"mg": 1, "kg": -1, "day": -1}),
        ("mg/kg/day", {"mg": 1, "kg": -1, "day": -1}),
        ("mg kg-1 day⁻¹", {"mg": 1, "kg": -1, "day": -1}),
        ("a/b*c", {"a": 1, "b": -1, "c": 1}),
        ("(m/s)^2 per °C", {"m": 2, "s": -2, "°C": -1}),
        ("m**0.5·m²", {"m": 2.5}),
        ("mg/mg", {}),
        *((text, None) for text in ("1/(time", "a)", "a/", "a^", "a^n")),
    ],
)
def test_units_are_read_as_people_write_them(text, powers):
    assert parse_unit(text) == powers


@given(st.dictionaries(st.sampled_from(["mg", "L", "P.c", "°C", "%"]), st.sampled_from([-2, -1, -0.5, 1, 3])))
def test_printed_units_read_back(powers):
    assert parse_unit(unit_text(powers)) == powers


@given(st.text("ab1/()*^- .²⁻", max_size=12))
def test_any_text_is_a_unit_or_is_refused(text):
    powers = parse_unit(text)
    assert powers is None or product([(powers, 1), (powers, -1)]) == {}


def column(seed):
    return np.append(np.nan, np.random.default_rng(seed).uniform(1, 5, TIME.size - 1))


# Entities, and for each column and state the independent unit that it is in.
BUNDLED = {
    "population_dynamics": ({"a": "prey", "b": "predator"}, {"a": 0, "b": 1}, {"a.c": 0, "b.c": 1}),
    "chemical_kinetics": (dict.fromkeys("abc", "species"), dict.fromkeys("abc", 0), {"a.c": 0, "b.c": 0, "c.c": 0}),
    "gene_regulation": (
        {"a": "gene", "b": "gene", "s": "signal"},
        {"a": 0, "b": 1, "signal": 2},
        {"a.level": 0, "b.level": 1, "s.level": 2},
    ),
    "aquatic_ecosystems": (
        {"n": "nutrient", "p": "phytoplankton", "z": "zooplankton", "sun": "light"},
        {"n": 0, "p": 1, "z": 1, "light": 2},
        {"n.c": 0, "p.c": 1, "z.c": 1, "sun.level": 2},
    ),
    "epidemics": (
        {"s": "susceptible", "e": "exposed", "i": "infectious", "r": "recovered", "c": "reported"},
        {"c": 0, "r": 0},
        {"s.n": 0, "e.n": 0, "i.n": 0, "r.n": 0},
    ),
    "pharmacokinetics": (
        {"c": "plasma", "gut": "depot", "body": "tissue"},
        {"c": 0, "dose": 1},
        {"c.c": 0, "body.c": 0, "gut.amount": 1, "gut.transit": 1},
    ),
    "generic_terms": (
        {"a": "variable", "b": "variable", "u": "driver"},
        {"a": 0, "b": 1, "driver": 2},
        {"a.x": 0, "b.x": 1, "u.x": 2},
    ),
}
NOT_SCALED = ("power_infection",)  # the unit of its beta depends on a fitted power


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_equations_and_ranges_have_no_unit_of_their_own(name):
    """At the same place in its ranges, a model gives the same rates in any units."""
    entities, columns, states = BUNDLED[name]
    library = load_library(name, entities=entities)
    structure = Structure(instance for instance in Space(library).instances if instance.process not in NOT_SCALED)

    def rates(units, time):
        table = {key: column(k) * units[unit] for k, (key, unit) in enumerate(columns.items())}
        table |= {"dose": np.full(TIME.size, 7 * units[1])} if "dose" in table else {}
        dataset = load_data(library, {"time": TIME * time, **table})
        system = Assembler(library, DataScales(library, dataset)).system(structure)
        values = {key: (1 + k) * units[unit] for k, (key, unit) in enumerate(states.items())}
        found = [bounds.high / units[states[state]] for state, bounds in dataset.fitted_initial.items()]
        for share in (1e-4, 0.7):
            values |= {key: p.low + share * (p.high - p.low) for key, p in system.parameters.items()}
            for state, terms in system.terms.items():
                own = evaluate([term.expression for term in terms], values, system.formulas)
                found += [rate * time / units[states[state]] for rate in own]
        return found

    plain = rates((1, 1, 1), 1)

    @settings(max_examples=6)
    @given(st.tuples(FACTORS, FACTORS, FACTORS), FACTORS)
    def same(units, time):
        assert rates(units, time) == pytest.approx(plain, rel=1e-8)

    same()


@pytest.mark.parametrize(("size", "time"), [(1e9, 1), (1e-7, 3600), (37, 1 / 24)])
def test_rescaling_the_data_rescales_the_estimates_and_nothing_else(size, time, solved):
    library = load_library("population_dynamics", entities={"cfu": "prey"})
    cells = 1.8 / (1 + 90 * np.exp(-TIME)) + np.random.default_rng(1).normal(0, 0.005, TIME.size)
    plain, scaled = (solved(library, {"time": TIME * t, "cfu": cells * s}) for s, t in ((1, 1), (size, time)))
    assert [m.structure for m in scaled.models] == [m.structure for m in plain.models]
    assert [m.weight for m in scaled.models] == pytest.approx([m.weight for m in plain.models], abs=1e-3)
    r, capacity = (plain.best.parameters[f"logistic_growth(cfu).{key}"] for key in ("r", "capacity"))
    assert (r, capacity) == pytest.approx((1, 1.8), rel=0.03)
    expected = {"logistic_growth(cfu).r": r / time, "logistic_growth(cfu).capacity": capacity * size}
    assert {key: scaled.best.parameters[key] for key in expected} == pytest.approx(expected, rel=1e-4)


OWN = """start: 0
entity_types:
  pool: {variables: {c: {unit: mg/L}, store: {initial: 0}, m: {initial: amount, unit: mg}}}
processes:
  loss: {relates: {P: pool}, parameters: {k: {%s}}, equations: ["d[P.c] = %s"]}
entities:
  x: {type: pool, variables: {c: {observed: c}}}
"""


def resolved(written, rate="-k", tables=None):
    library = parse_library(OWN % (written, rate), "my.yaml")
    table = {"time": TIME, "c": np.linspace(1, 4, TIME.size), "amount": np.full(TIME.size, 12)}
    scales = DataScales(library, load_data(library, tables or table))
    scales.check()
    return scales.named("loss(x).k")


@pytest.mark.parametrize(
    ("written", "rate", "low", "high", "stated"),
    [
        ("unit: 1/day", "-k", 0, 20 / 0.5, (False, False)),
        ("unit: h", "-k", 0, 20 * 10, (False, False)),
        ("unit: P.c", "1 / (k + P.c)", 1 / 100, 400, (False, False)),
        ("unit: mg l-1 h-1, range: [auto, auto]", "k", -160, 160, (False, False)),
        ("unit: L", "k", 0, 100 * 12 / 4, (False, False)),
        ("unit: mg/L, range: [2, auto]", "k", 2, 400, (True, False)),
        ("unit: mg/L, range: [auto, 2]", "k", -400, 2, (False, True)),
        ("unit: mg/L, range: [1e4, auto]", "k", 1e4, 1e5, (True, False)),
        ("unit: mg/L, guess: 1e4", "k", 0, 1e5, (False, False)),
        ("range: [0, auto], guess: 3", "k", 0, 300, (False, False)),
        ("unit: furlongs, range: [0, 1]", "k", 0, 1, (True, True)),
    ],
)
def test_ranges_are_as_the_manual_says(written, rate, low, high, stated):
    parameter = resolved(written, rate)
    assert (parameter.low, parameter.high) == pytest.approx((low, high))
    assert parameter.stated_ends == stated


def test_a_range_suits_both_the_smallest_and_the_largest_experiment():
    tables = [{"time": TIME * k, "c": np.full(TIME.size, k), "amount": np.ones(TIME.size)} for k in (1, 1000)]
    assert resolved("unit: P.c", tables=tables).high == pytest.approx(100 * 1000)
    assert resolved("unit: 1/(P.c time)", tables=tables).high == pytest.approx(20 / 0.5)


@pytest.mark.parametrize(("unit", "label"), [("ug/L", "ug"), ("P.store/time", "x.store")])
def test_a_unit_of_unknown_size_is_an_error_at_its_line(unit, label):
    with pytest.raises(InputError, match=f"my.yaml:5: the range of loss.x..k .* no size for '{label}'"):
        resolved(f"unit: {unit}")


def test_an_error_in_a_bundled_range_points_at_the_users_option():
    library = load_library("population_dynamics", entities={"hare": "prey", "lynx": "predator"})
    with pytest.raises(InputError, match="^--entity lynx=predator: "):
        check(library, {"time": TIME, "hare": column(0), "lynx": 0 * TIME})


def test_units_are_printed_in_the_words_of_the_headers():
    library = load_library("population_dynamics", entities={"a": "prey", "b": "prey", "g": "predator"})

    def units(*headers):
        scales = DataScales(
            library, load_data(library, dict(zip(headers, (TIME, *map(column, range(3))), strict=True)))
        )
        return [
            scales.named(name).unit for name in ("monod(g, a).top", "competition(b, a).strength", "monod(g, b).half")
        ]

    assert units("time", "a", "b", "g") == ["prey/(predators time)", "1/(prey time)", "prey"]
    assert units("time (h)", "a (mg/l)", "b (cells)", "g (mg/l)") == ["1/h", "1/(cells h)", "cells"]


def test_doses_give_the_size_of_a_volume():
    library = load_library("pharmacokinetics", entities={"dv": "plasma_dosed"})
    table = {"time": [0, 1, 2], "AMT": [60, 0, 0], "RATE": [30, 0, 0], "EVID": [1, 0, 0], "dv": [math.nan, 2, 3]}
    volume = DataScales(library, load_data(library, table)).named("dv.volume")
    assert (volume.low, volume.high) == pytest.approx((60 / 3 / 100, 60 / 3 * 100))
