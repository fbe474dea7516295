"""`count`, `list`, `facts`, `explain` and `check`, as a user calls them."""

import json
import re
import subprocess
import sys

import pytest
from space_oracles import plain_clingo, web_text
from typer.testing import CliRunner

from scipm_asp.cli import app
from scipm_asp.resources import ENCODINGS

DECAY = """\
entity_types:
  pool: {variables: [c], parameters: {depth: 1}}
  light: {variables: [level]}
processes:
  decay:
    relates: {P: pool, L: light}
    parameters: {k: [0, 1], spare: [0, 1]}
    equations: ["d[P.c] = -k * P.c * L.level"]
entities:
  lake: {type: pool, variables: {c: {observed: mass, initial: [0, 9]}}}
  sun: {type: light, variables: {level: {input: lux}}}
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(library, command, *options):
        (tmp_path / "web.yaml").write_text(library, encoding="utf-8")
        result = CliRunner().invoke(app, [command, "web.yaml", *options], catch_exceptions=False)
        assert result.exit_code == 0
        return result.stdout

    return run


def rows(table):
    return [re.split(r"  +", line) for line in table.splitlines()]


def test_count_prints_the_number_alone(run):
    assert run(web_text(2, 2), "count") == "1024\n"
    assert run(web_text(2, 2), "count", "--with", "monod(g1, p1)", "--without", "ivlev") == "108\n"
    assert run(web_text(2, 2), "count", "--entity", "g3=predator") == f"{4 * 4**6}\n"


def test_count_loads_nothing_heavy(tmp_path):
    (tmp_path / "web.yaml").write_text(web_text(2, 2))
    script = "import atexit, sys; from scipm_asp.cli import main; atexit.register(lambda: print(*sys.modules)); main()"
    printed = subprocess.check_output([sys.executable, "-c", script, "count", tmp_path / "web.yaml"], text=True).split()
    assert printed[0] == "1024"
    assert not {"numpy", "numba", "oxidd"} & set(printed)


def test_breakdown(run):
    table = rows(run(web_text(1, 1), "count", "--breakdown"))
    assert table[:2] == [["Unconstrained", "64"], ["Valid", "8"]]
    assert ["response", "16", "8", "50.0%"] in table
    assert ["loss", "8", "100%"] in table
    assert ["monod", "2", "25.0%"] in table


def test_list_and_facts_agree_with_plain_clingo(run):
    library = web_text(2, 1, "rules: ':- uses(monod, _, P), uses(logistic, P).'")
    encodings = [path.read_text() for path in ENCODINGS.glob("*.lp")]
    expected = sorted(structure.labels for structure in plain_clingo(run(library, "facts"), *encodings))
    assert len(expected) == 7**2
    assert sorted(map(json.loads, run(library, "list", "--json").splitlines())) == expected
    assert run(library, "list", "--limit", "3").splitlines() == run(library, "list").splitlines()[:3]
    assert len(set(run(library, "list", "--sample", "20", "--seed", "1").splitlines())) == 20


def test_an_empty_space_is_explained_by_a_minimal_conflict(run):
    library = web_text(2, 2, '  both: {type: necessary, processes: "monod(g2, p1), ivlev(g2, p1)"}')
    assert (run(library, "count"), run(library, "list")) == ("0\n", "")
    assert run(library, "explain").splitlines()[1:] == [
        "  web.yaml:13: constraint 'both' (necessary): monod(g2, p1), ivlev(g2, p1)",
        "    for ivlev(g2, p1)",
        "    for monod(g2, p1)",
        "  web.yaml:12: constraint 'response' (at-most-one): linear(G, P), monod(G, P), ivlev(G, P)",
        "    for G = g2, P = p1",
    ]


def test_explain_a_structure(run):
    library = web_text(1, 1, "rules: |\n  :- uses(monod, G, _), not uses(logistic).")
    assert run(library, "explain", "--structure", "loss(g1); logistic(p1)") == "This structure is valid.\n"
    text = run(library, "explain", "--structure", "loss(g1); exponential(p1); monod(g1, p1); ivlev(g1, p1)")
    assert "for G = g1, P = p1: it has ivlev(g1, p1); monod(g1, p1)" in text
    assert re.search(r"web.yaml:14: the rule .*\n    for G = g1\n", text)
    assert "growth" not in text


def test_explain_a_process(run):
    library = web_text(2, 1, "  known: {type: forbidden, processes: exponential(p2)}")
    text = run(library, "explain", "--process", "logistic")
    assert re.findall(r"^\S+ is \w+|'\w+'", text, re.M) == [
        *["logistic is always", "'growth'", "'known'"],
        *["logistic(p2) is always", "'growth'", "'known'"],
    ]
    assert run(library, "explain", "--process", "exponential(p2)").startswith("exponential(p2) is never chosen")
    assert run(library, "explain", "--process", "monod") == "monod is chosen in 14 of the 32 structures.\n"


def test_check_finds_no_slip_in_a_sound_library(run):
    text = run(web_text(2, 2), "check")
    assert ["Structures", "1,024"] in rows(text)
    assert text.endswith("No likely slips.\n")


def test_check_says_what_slips_in_constraints_do_to_the_count(run):
    library = web_text(2, 1, '  again: {type: at-most-one, processes: "monod(G, P), ivlev(G, P)"}')
    text = run(library.replace("  mortal:", "  #"), "check")
    assert re.search("web.yaml:5: no constraint mentions 'loss'.* from 64 to 128", text)
    assert "web.yaml:13: constraint 'again' (at-most-one) rules out nothing" in text
    assert text.count("warning") == 2
    text = run(web_text(1, 0, "  eaten: {type: necessary, processes: monod}"), "check")
    assert re.search("web.yaml:13: constraint 'eaten' .* covers no instance.* from 2 to 0", text)


def test_check_says_which_column_is_what(run, tmp_path):
    (tmp_path / "data.csv").write_text("day,site,mass,lux,pH\n0,a,5,1,7\n1,a,4,1,7\n0,b,3,2,7\n2,b,1,2,7\n")
    text = run(DECAY, "check", "data.csv", "--time", "day", "--by", "site")
    assert "'mass' observes lake.c" in text
    assert "'lux' drives sun.level" in text
    assert "lake.c is fitted for each experiment, from 0 to 9" in text
    assert ["Observations", "4"] in rows(text)
    assert re.findall(r"warning: (?:web.yaml:(\d+))?.*?'(spare|depth|pH)'", text) == [
        ("7", "spare"),
        ("2", "depth"),
        ("", "pH"),
    ]
