"""Users' own ASP: rules, edited encodings, their slips, and the limits on grounding."""

import re
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from space_oracles import plain_clingo, web, with_rules

from scipm_asp.errors import InputError
from scipm_asp.library import parse_library
from scipm_asp.resources import ENCODINGS
from scipm_asp.space import Space, grounding, isolation, solver


@pytest.fixture
def in_process(monkeypatch):
    monkeypatch.setattr(isolation, "run", lambda job, *arguments: job(*arguments))


@pytest.fixture
def edited(tmp_path):
    return Path(shutil.copytree(ENCODINGS, tmp_path / "own"))


@pytest.mark.parametrize(
    "text",
    [
        "#show uses/1. #show. #show x : uses(monod).",
        "#minimize { 1,I : chosen(I) }. :~ uses(monod). [1]",
        "{ a; b }. c :- a, uses(monod). #project a/0.",
        '% é, and #include "x".\nname("é #script").',
        "#external e. :- e. #external f. [true] :- not f. #heuristic uses(monod). [1, true]",
        "#external e. [true] e :- e. :- not e. #external f. [true] f :- not f. :- not f.",
        "#external e. [free] { e } :- e. :- not e. #external f. [true] f :- uses(monod), not uses(monod). :- not f.",
        "#external e. [true] e :- f. f :- e. :- e.",
    ],
)
def test_rules_that_reject_nothing_leave_the_count(text, in_process):
    space = Space(with_rules(web(1, 2), text))
    assert space.count() == len(list(space)) == len(plain_clingo(space.facts, *space.encodings.values())) == 32


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (":- use(monod, _, _).", "unknown predicate 'use'\n  Did you mean 'uses'"),
        (":- chosen(a, b).", "'chosen' takes 1 argument"),
        (":- uses(monad).", "Did you mean 'monod'"),
        (":- uses(monod, g1, p11).", "Did you mean 'p1'"),
        (":- uses(monod, g1).", "'monod' has 2 role"),
        (":- uses(monod, p1, g1).", "'p1' cannot fill the role G"),
        (':- uses(monod, "g1", _).', "without quotes"),
        (":- not uses(loss, Who).", "gives a value to Who"),
        (":- uses(monod)", "syntax error"),
        (":- uses(monod, g1, é).", "the character 'é'"),
        ("a.\0 :- a.", "the character '.x00'"),
        ("#script (python)\nprint(1)\n#end.", "#script is refused"),
        ('#include "other.lp".', "#include is refused"),
        ("#program later. :- uses(monod).", "never be grounded"),
        ("#edge (a, b).", "#edge and #theory are not supported"),
        ("#const p1 = 3.", "would replace a name"),
        (":- #sum { 2000000000,I : chosen(I) } > 2100000000.", "more than clingo's limit of 2,147,483,647"),
        ("name(blue-green).", "operation undefined"),
        ("uses(monod, g1, p1).", "does not choose an instance"),
        ("{ entity(x, prey) }.", "entity/2 belongs to the encodings"),
    ],
)
def test_a_slip_is_reported_at_its_line(text, message, in_process):
    with pytest.raises(InputError, match=message) as caught:
        Space(with_rules(with_rules(web(1, 1), "fine.\n\n\n"), f"% a comment\n\n{text}"))
    assert caught.value.where == ("extra.lp", 3)


def test_the_solvers_messages_are_passed_on_unless_they_are_expected(monkeypatch, caplog):
    space = Space(web(1, 1))
    assert space.neighbours(next(iter(space)))
    assert not caplog.text
    monkeypatch.setattr(solver, "_EXPECTED", ())
    assert list(space)
    assert "clingo: opt-mode" in caplog.text


def test_rules_in_a_library_are_located_there_from_the_child_process():
    with pytest.raises(InputError, match=r"web.yaml:15: unknown predicate 'usse'"):
        Space(web(1, 1, "rules: |\n  fine.\n  :- usse(monod)."))


def test_what_python_prints_as_it_starts_does_not_disturb_the_child_process(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import atexit; print('Welcome'); atexit.register(print, 'Goodbye')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert Space(with_rules(web(1, 1), ":- uses(monod).")).count() == 2 * 3


def test_names_that_are_not_constants_are_strings_and_symmetric_roles_take_any_order(in_process):
    library = parse_library(
        "{entity_types: {s: {}}, entities: {NO3: s, élan: s, not: s},"
        " processes: {meets: {relates: {A: s, B: s}, symmetric: [A, B]}}}"
    )
    rules = ':- not uses(meets, "élan", "NO3"). :- uses(meets, "not", _).'
    assert [str(structure) for structure in Space(with_rules(library, rules))] == ["meets(NO3, élan)"]
    with pytest.raises(InputError, match='Write "NO3" for the entity'):
        Space(with_rules(library, ":- uses(meets, NO3, _)."))


def test_an_entity_may_be_named_as_a_variable_of_the_encodings(in_process):
    library = parse_library("{entity_types: {s: {}}, entities: {First: s}, processes: {p: {relates: {A: s}}}}")
    assert Space(with_rules(library, ':- uses(p, "First").')).count() == 1


def test_a_structure_is_blamed_only_for_what_every_answer_breaks(in_process):
    space = Space(with_rules(web(0, 1), "{ a; b }.\n:- a.\n:- not b.\n:- uses(loss)."))
    assert space.why_invalid("loss(g1)") == "  extra.lp:4: the rule :- uses(loss)."


def diets(structure):
    return [
        {i.entities[1] for i in structure if i.entities[0] == g and i.process != "logistic"} for g in ("fox", "owl")
    ]


READY_RULES = {
    "requires.lp": lambda s: all(f"logistic({i.entities[1]})" in s.labels for i in s if i.process == "monod"),
    "diet.lp": lambda s: max(map(len, diets(s))) <= 2,
    "connected.lp": lambda s: set.intersection(*diets(s)) and len(set.union(*diets(s))) == 3,
}


@pytest.mark.parametrize("name", READY_RULES)
def test_the_manuals_ready_rules_do_what_they_say(name, in_process):
    page = (Path(__file__).parents[1] / "docs" / "encodings.md").read_text(encoding="utf-8")
    files = dict(re.findall(r"<!-- file: (\S+) -->\n```\w+\n(.*?)```", page, re.S))
    library = parse_library(files["web.yaml"])
    expected, space = set(filter(READY_RULES[name], Space(library))), Space(with_rules(library, files[name]))
    assert set(space) == expected
    assert space.count() == len(expected)
    assert f"--rules {name}\n{len(expected)}\n" in page


def test_a_new_type_needs_only_asp(in_process):
    library = web(1, 3, "  few: {type: at-most-two, processes: monod}")
    with pytest.raises(InputError, match="web.yaml:13: unknown constraint type 'at-most-two'\n.*'at-most-one'"):
        Space(library)
    rules = """constraint_type("at-most-two").
    violated(G) :- group_type(G, "at-most-two"), #count { I : in_group(G, I), chosen(I) } > 2."""
    space = Space(with_rules(library, rules))
    assert space.count() == 2 * (4**3 - 1)
    assert "web.yaml:13: constraint 'few'" in space.why_invalid("monod(g1, p1); monod(g2, p1); monod(g3, p1)")


def test_an_edit_to_the_encodings_changes_every_answer(edited):
    path = edited / "constraints.lp"
    path.write_text(path.read_text().replace("!= 1.", "> 1.") + ":- uses(ivlev).\n")
    space = Space(replace(web(1, 1), encodings=edited))
    assert space.count() == len(list(space)) == len(space.sample(99)) == 3 * 3
    assert space.encodings["constraints.lp"] == path.read_text()
    assert f"constraints.lp:{path.read_text().count(chr(10))}: the rule :- uses(ivlev)." in space.why_chosen("ivlev")


def test_a_folder_without_encodings(tmp_path):
    with pytest.raises(InputError, match="no .lp files"):
        Space(replace(web(1, 1), encodings=tmp_path))
    (tmp_path / "extra.lp").write_text("fine.")
    with pytest.raises(InputError, match="no encoding derives chosen/1"):
        Space(replace(web(1, 1), encodings=tmp_path))


def test_large_groundings_are_refused_by_name(in_process, monkeypatch):
    with pytest.raises(InputError, match="past the limit of 100,000\n  'ivlev' has 40,000"):
        Space(web(200, 200))
    wide = '  wide: {type: %s, processes: "monod(A, B), ivlev(C, D), linear(E, F)"}'
    with pytest.raises(InputError, match="web.yaml:13: the qualifiers of 'wide' have 117,649 bindings"):
        Space(web(7, 7, wide % "at-most-one"))
    assert Space(web(7, 7, wide % "forbidden")).count() == 2**7
    monkeypatch.setattr(grounding, "MAX_RULES", 5000)
    with pytest.raises(InputError, match="extra.lp:1: .* limit of 5,000 rules"):
        Space(with_rules(web(1, 1), "n(0). n(X + 1) :- n(X)."))


SILENT = "n(1..1000). :- n(A), n(B), n(C), n(D), A + B + C + D < 0."


@pytest.mark.parametrize(("limit", "message"), [("MAX_SECONDS", "of processor time"), ("MAX_BYTES", "of memory")])
def test_a_rule_that_grounds_nothing_for_ever_is_stopped(limit, message, monkeypatch):
    lowered = f"import scipm_asp.space.isolation as own; own.{limit} = 0; serve()"
    monkeypatch.setattr(isolation, "_CHILD", isolation._CHILD.replace("serve()", lowered))
    with pytest.raises(InputError, match=message):
        Space(with_rules(web(1, 1), SILENT))


@pytest.mark.skipif(sys.platform == "win32", reason="needs interval timers")
@pytest.mark.parametrize(
    "work",
    [
        "Space(web(100, 100))",
        f"Space(with_rules(web(1, 1), {SILENT!r}))",
        "list(hard)",
        "tied.count()",
    ],
)
def test_ctrl_c_stops_work_that_would_not_end(work):
    script = f"""if True:
        import signal
        from space_oracles import CONNECTED, web, with_rules
        from scipm_asp.space import Space
        pigeons = "{{ in(P, 1..19) }} = 1 :- P = 1..20. :- in(P, H), in(Q, H), P < Q."
        hard = "hard" in {work!r} and Space(with_rules(web(1, 1), pigeons))
        tied = "tied" in {work!r} and Space(with_rules(web(8, 8), CONNECTED))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        {work}
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, capture_output=True, timeout=60)
    assert done.returncode == -signal.SIGINT
