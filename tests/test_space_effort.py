"""Rules that are hard to count: the limits on work and memory, and what happens past them."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from space_oracles import CONNECTED, plain_clingo, web, with_rules

from scipm_asp.library import parse_library
from scipm_asp.space import Space, counting, isolation, limits

NO_CYCLES = """
entity_types: {pool: {}}
processes: {flow: {relates: {A: pool, B: pool}}}
rules: |
  path(A, B) :- uses(flow, A, B).
  path(A, C) :- path(A, B), uses(flow, B, C).
  :- path(A, A).
"""


def acyclic(pools):
    return parse_library(NO_CYCLES + f"entities: {{{', '.join(f'p{k}: pool' for k in range(pools))}}}")


@pytest.fixture
def lowered(monkeypatch):
    """Sets some limits of one effort."""
    monkeypatch.setattr(isolation, "run", lambda job, *arguments: job(*arguments))

    def lower(name, **values):
        monkeypatch.setattr(counting, name, getattr(limits, name)._replace(**values))

    return lower


def test_acyclic_graphs_are_counted_while_that_is_quick():
    """Robinson's numbers are 1, 3, 25, 543, 29,281 and 3,781,503. The graphs with most arcs are the 6! orders."""
    sizes = Space(acyclic(6)).counts_by_size()
    assert (sum(sizes), len(sizes), sizes[-1]) == (3_781_503, 16, 720)
    space = Space(acyclic(8))
    assert space.count_if_quick() is space.counts_by_size() is None
    assert all(structure in space for structure in space.scattered(3))


@pytest.mark.parametrize("limit", ["nodes", "steps", "pairs"])
def test_what_is_quick_does_not_depend_on_earlier_counts(limit, lowered):
    lowered("QUICK", answers=100, **{limit: 200})
    space = Space(replace(acyclic(4), max_processes=6))
    assert space.count() == 543
    assert space.count_if_quick() is space.counts_by_size() is None


def test_a_part_that_defeats_the_diagram_is_enumerated_within_max_processes(lowered):
    lowered("QUICK", steps=0)
    space = Space(replace(acyclic(8), max_processes=2))
    assert space.counts_by_size() == [1, 56, 56 * 54 // 2]
    assert sorted(space.sample(2000)) == sorted(plain_clingo(space.facts, *space.encodings.values()))


def test_a_long_count_reports_its_progress(lowered, monkeypatch, caplog):
    lowered("PATIENT", steps=0)
    lowered("QUICK", steps=0, answers=10)
    monkeypatch.setattr(counting, "_REPORT_SECONDS", 0)
    assert Space(with_rules(web(2, 2), CONNECTED)).count() == 2**2 * (3**4 + 4 * 3**3)
    assert "so far" in caplog.text


@pytest.mark.parametrize(
    "rules",
    [
        "{ in(P, 1..19) } = 1 :- P = 1..20. :- in(P, H), in(Q, H), P < Q.",
        "{ x(1..60) }. :- #sum { K**4, K : x(K) } < 80000000, uses(monod).",
    ],
    ids=["dead ends", "subset sums"],
)
def test_a_quick_count_gives_up_on_hard_puzzles(rules, lowered):
    lowered("QUICK", steps=1000, answers=20)
    assert Space(with_rules(web(1, 4), rules)).count_if_quick() is None


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_counting_fits_in_a_gigabyte_of_address_space():
    script = """if True:
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        from space_oracles import CONNECTED, web, with_rules
        from scipm_asp.space import Space
        print(Space(with_rules(web(2, 2), CONNECTED)).breakdown().valid)
    """
    assert int(subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent)) == 756
