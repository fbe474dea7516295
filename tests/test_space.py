"""Counting, sampling and moving in spaces whose answers are known in closed form."""

import math
import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from functools import reduce
from itertools import islice, product
from operator import or_

import pytest
from space_oracles import CONNECTED, web, with_rules

from scipm_asp.errors import InputError
from scipm_asp.library import load_library, parse_library
from scipm_asp.space import Space, brief, digits
from scipm_asp.structure import Instance, Structure

REACTIONS = """
entity_types: {species: {}}
processes:
  five: {relates: {A: species, B: species, C: species, D: species, E: species}, symmetric: [A, C, E]}
  meets: {relates: {A: species, B: species}, symmetric: [A, B]}
entities: {a: species, b: species, NO3: species, d: species, e: species}
"""


def test_the_papers_counts():
    assert Space(load_library("table1_2012")).count() == 345_744
    assert Space(load_library("table1_2008")).count() == 8


def test_a_large_web_with_and_without_a_limit_on_its_size():
    assert Space(web(10, 10)).count() == 2**10 * 4**100
    sparse = 2**10 * sum(math.comb(100, links) * 3**links for links in range(31))
    assert Space(replace(web(10, 10), max_processes=50)).count() == sparse


@pytest.mark.parametrize(("most", "rule", "links"), [(None, 200, 100), (50, 200, 30), (50, 40, 20), (40, 50, 20)])
def test_counts_by_size_of_a_large_web(most, rule, links):
    library = with_rules(replace(web(10, 10), max_processes=most), f":- #count {{ I : chosen(I) }} > {rule}.")
    assert Space(library).counts_by_size() == [0] * 20 + [2**10 * math.comb(100, k) * 3**k for k in range(links + 1)]


def test_a_limit_just_too_tight_is_seen_at_once():
    space = Space(replace(web(30, 1), max_processes=30))
    assert list(space) == space.sample(1) == space.smallest(1) == []
    assert "the smallest structure has 31 instances" in space.why_empty()


def test_connected_webs_are_the_connected_bipartite_graphs():
    def connected(diets):
        reached = diets[0]
        for _ in diets:
            reached = reduce(or_, (diet for diet in diets if diet & reached), reached)
        return all(diets) and reached == 0b111

    graphs = sum(map(connected, product(range(8), repeat=4)))
    assert Space(with_rules(web(3, 4), CONNECTED + ":- uses(ivlev). :- uses(linear).")).count() == 2**3 * graphs


def test_with_and_without_take_items():
    space = Space(web(2, 2))
    assert space.count(with_="monod(g1, p1)") == 4 * 4**3
    assert space.count(with_="monod") == 4 * (4**4 - 3**4)
    assert space.count(with_="monod(G, _)") == 4 * (4**2 - 3**2) ** 2
    assert space.count(with_="logistic(p1)", without=["monod", "ivlev(g1, _)"]) == 2 * 2**2 * 3**2


def test_samples_are_uniform_under_a_limit_on_size():
    space = Space(replace(web(1, 3), max_processes=6))
    drawn = Counter(structure for seed in range(150) for structure in space.sample(20, seed))
    assert drawn.keys() == set(space)
    expected = 3000 / len(drawn)
    assert sum((times - expected) ** 2 / expected for times in drawn.values()) < 1.4 * len(drawn)


def test_samples_of_a_huge_space_are_seeded_valid_and_typical():
    space = Space(web(8, 8))
    drawn = space.sample(200, seed=3)
    assert drawn == space.sample(200, seed=3) != space.sample(200, seed=4)
    assert all(structure in space for structure in drawn[:5])
    assert sum(len(structure) - 16 for structure in drawn) / (200 * 64) == pytest.approx(3 / 4, abs=0.015)


def test_results_depend_neither_on_the_order_of_entries_nor_on_the_process():
    script = """if True:
        import sys
        from dataclasses import replace
        from space_oracles import web
        from scipm_asp.space import Space
        library = replace(web(3, 2), max_processes=8)
        if sys.argv[1] == "2":
            turned = {n: replace(c, items=c.items[::-1]) for n, c in reversed(library.constraints.items())}
            library = replace(library, constraints=turned, entities=dict(reversed(library.entities.items())))
        space = Space(library)
        print(list(space), space.sample(5), space.smallest(3), space.neighbours(space.sample(1)[0], limit=9))
    """
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script, seed],
            cwd=os.path.dirname(__file__),
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def test_listing_is_lazy_even_where_parts_are_large():
    first = list(islice(Space(with_rules(web(8, 8), CONNECTED)), 50))
    assert len(set(first)) == 50


def test_neighbours_are_limited_fairly_and_do_not_depend_on_earlier_calls():
    space = Space(web(3, 3))
    start, other = space.sample(2)
    found = space.neighbours(start, limit=10, seed=1)
    space.neighbours(other)
    assert found == space.neighbours(start, limit=10, seed=1) != space.neighbours(start, limit=10, seed=2)
    assert len(set(found)) == 10
    assert set(found) < set(space.neighbours(start))
    assert len(space.neighbours(start)) == 3 + 9 * 3


def test_five_roles_of_which_three_are_symmetric():
    space = Space(parse_library(REACTIONS))
    assert len(space.instances) == 5 * 4 + math.comb(5, 2)
    assert space.resolve("five(e, d, NO3, b, a)") == Instance("five", ("NO3", "d", "a", "b", "e"))
    assert space.require("meets(b, a); meets(a, b)") == Structure.parse("meets(a, b)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("monad(g1, p1)", "Did you mean 'monod'"),
        ("monod(g1, P1)", "Did you mean 'p1'"),
        ("monod(p1, g1)", r"Did you mean 'monod\(g1, p1\)'"),
        ("loss(g1)", r"constraint 'growth'.*\n +for P = p1: it has none of exponential\(p1\); logistic\(p1\)"),
    ],
)
def test_require_names_the_fault(text, message):
    with pytest.raises(InputError, match=message):
        Space(web(1, 1)).require(text)


def test_numbers_past_pythons_limit_on_digits():
    assert digits(10**5000 + 1) == "1" + "0" * 4999 + "1"
    assert brief(2 * 10**5000) == "about 2.000e5000"
