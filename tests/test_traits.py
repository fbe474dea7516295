"""Traits as facts, chemical formulas, and reactions that balance."""

import json
from collections import Counter
from itertools import permutations

import pytest

from scipm_asp import InputError, Space, Structure, parse_library
from scipm_asp.dynamics.system import Assembler
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.space.traits import composition


def web(sizes, rule):
    entities = {name: {"type": "animal", "traits": {"size": size}} for name, size in sizes.items()}
    processes = {"eats": {"relates": {"A": "animal", "B": "animal"}}}
    known = {"entity_types": {"animal": {}}, "processes": processes, "entities": entities, "rules": rule}
    return Space(parse_library(json.dumps(known)))


def smaller(predicate, trait="size"):
    return f":- uses(eats, A, B), {predicate}(A, {trait}, Own), {predicate}(B, {trait}, Other), Own <= Other."


@pytest.mark.parametrize(
    ("predicate", "sizes"),
    [("trait", [10, 9, -2, 9]), ("trait_rank", [10, 9, -2, 9]), ("trait_rank", [0.25, 1e-9, 3e12, 0.3])],
)
def test_a_rule_compares_sizes_as_numbers(predicate, sizes):
    sizes = dict(zip(["a", "Big", "c", "d"], sizes, strict=True))
    found = {instance.entities for structure in web(sizes, smaller(predicate)) for instance in structure}
    assert found == {(a, b) for a, b in permutations(sizes, 2) if sizes[a] > sizes[b]}


def test_a_name_stays_text():
    assert web({"a": 'x"). :- entity(_, _). %', "b": "big"}, ":- uses(eats, A, _), trait(A, size, big).").count() == 2


@pytest.mark.parametrize(
    ("sizes", "rule", "message"),
    [
        ({"a": 1, "b": 2.5}, smaller("trait"), "size of 'b' is 2.5"),
        ({"a": 1, "b": 1e10}, smaller("trait"), "trait_rank"),
        ({"a": 1, "b": "2 kg"}, smaller("trait_rank"), "not a number"),
        ({"a": 1, "b": 2}, smaller("trait", "sise"), "size"),
    ],
)
def test_a_rule_that_would_match_nothing_is_refused(sizes, rule, message):
    with pytest.raises(InputError, match=message):
        web(sizes, rule)


@pytest.mark.parametrize(
    ("formulas", "atoms"),
    [
        ("H2O; HOH; H₂O", {"H": 2, "O": 1}),
        ("K4[Fe(CN)6]", {"K": 4, "Fe": 1, "C": 6, "N": 6}),
        ("SO4^2-; SO4 2-; SO4-2; SO4--; SO₄²⁻", {"S": 1, "O": 4, "charge": -2}),
        ("NH4+; NH4^+", {"N": 1, "H": 4, "charge": 1}),
        ("CuSO4·5H2O", {"Cu": 1, "S": 1, "O": 9, "H": 10}),
        ("e-", {"charge": -1}),
    ],
)
def test_formulas(formulas, atoms):
    assert [one for one in formulas.split("; ") if composition(one, None) != atoms] == []


@pytest.mark.parametrize("formula", ["", "h2o", "C02", "Ca(OH", "CaOH)2", "Ca2+", "SO42-", "CH1.8O0.5", "+", "3.0"])
def test_a_doubtful_formula_is_refused(formula):
    with pytest.raises(InputError, match="formula"):
        composition(formula, None)


def test_the_reactions_that_the_chemistry_library_admits_are_those_whose_equations_keep_the_atoms():
    formulas = {"a": "NO", "b": "NO2", "c": "N2O3", "d": "N2O4", "e": "ON", "f": "NO2-"}
    entities = {name: {"type": "species", "traits": {"formula": formula}} for name, formula in formulas.items()}
    text = json.dumps({"include": ["chemical_kinetics"], "entities": entities | {"unknown": "species"}})
    space = Space(parse_library(text))
    for instance in space.instances:
        system, made = Assembler(space.library).system(Structure([instance])), Counter()
        ones = dict.fromkeys([*system.states, *system.parameters], 1.0)
        for name, formula in formulas.items():
            [rate] = evaluate([system.rates[f"{name}.c"]], ones, system.formulas)
            made.update({element: rate * count for element, count in composition(formula, None).items()})
        exempt = instance.process == "decay" or "unknown" in instance.entities
        assert space.admits([instance]) == (exempt or not any(made.values())), instance
