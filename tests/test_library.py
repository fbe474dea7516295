"""What a library file means: merging, names, numbers, items and the kinds of variables."""

import itertools
import random
from graphlib import CycleError, TopologicalSorter

import pytest
import yaml

from scipm_asp.errors import InputError, Location
from scipm_asp.library import load_library, parse_items, parse_library
from scipm_asp.library.types import InitialRange, Parameter
from scipm_asp.structure import Instance

BASE = """
entity_types:
  prey: {variables: {c: {unit: kg}}}
  predator: {variables: [c], parameters: {e: {range: [0, 1], unit: share}}}
processes:
  grows: {relates: {P: prey}, parameters: {r: [0, 1]}, equations: ["d[P.c] = r * P.c"]}
  eats: {relates: {G: predator, P: prey}, parameters: {a: [0, 1]}}
  meets: {relates: {A: prey, B: prey}, symmetric: [B, A], parameters: {k: 1}}
entities: {hare: prey, NO: prey, lynx: predator}
"""


@pytest.fixture
def load(tmp_path):
    """Load a text that stands beside base.yaml and any other files given."""

    def run(text, **files):
        for name, content in {"base": BASE, "main": text, **files}.items():
            (tmp_path / f"{name}.yaml").write_text(content, encoding="utf-8")
        return load_library(tmp_path / "main.yaml")

    return run


def items(library, name="c"):
    return [str(item) for item in library.constraints[name].items]


def test_awkward_names_are_ordinary():
    library = parse_library("""
        entity_types: {on: {variables: [N, E, I, S, no], parameters: {lambda: 1, null: 2}}}
        processes:
          yes: {relates: {Y: on}, parameters: {beta: 1, gamma: 2}, equations: ["d[Y.no] = beta * Y.lambda * Y.no"]}
        entities: {NO: on, e\u0301peire: {type: on, variables: {no: {observed: off}}}}
    """)
    assert list(library.entities) == ["NO", "épeire"]
    assert list(library.entities["NO"].parameters) == ["lambda", "null"]
    assert (library.variables["épeire.no"].observed, library.variables["NO.no"].kind) == ("off", "state")


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("1e-3", 0.001, 0.001),
        ("1.0e3", 1000, 1000),
        ("-.5", -0.5, -0.5),
        ("010", 10, 10),
        ("[2, 2]", 2, 2),
        ("[-1,1]", -1, 1),
        ("{value: 0}", 0, 0),
        ("{range: [1e-6, 1E5]}", 1e-6, 1e5),
    ],
)
def test_numbers(text, low, high):
    library = parse_library(f"entity_types: {{a: {{parameters: {{k: {text}}}}}}}\nentities: {{x: a}}")
    assert library.entities["x"].parameters["k"] == Parameter(low, high)


@pytest.mark.parametrize(
    ("text", "initial"),
    [
        ("0", 0),
        ("[3, 3]", 3),
        ("[0, 5]", InitialRange(0, 5)),
        ("{range: [0, 5], shared: true}", InitialRange(0, 5, True)),
        ("data", "data"),
        ("dose (mg)", "dose (mg)"),
    ],
)
def test_initial_values_make_a_state(text, initial):
    library = parse_library(f"entity_types: {{a: {{variables: {{c: {{initial: {text}}}}}}}}}\nentities: {{x: a}}")
    assert (library.variables["x.c"].initial, library.variables["x.c"].kind) == (initial, "state")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[eats(G, P), grows(P)]", ["eats(G, P)", "grows(P)"]),
        ("eats(G, P), grows(P)", ["eats(G, P)", "grows(P)"]),
        ("eats(P); eats(); eats(lynx, _)", ["eats(_, P)", "eats", "eats(lynx, _)"]),
        ("""grows("NO"), meets('hare', ?NO)""", ['grows("NO")', "meets(hare, NO)"]),
        ("|\n      grows(P)\n      eats(G,\n        P)", ["grows(P)", "eats(G, P)"]),
    ],
)
def test_items(text, expected):
    library = parse_library(f"{BASE}constraints:\n  c:\n    type: At_most one\n    processes: {text}")
    assert (library.constraints["c"].type, items(library)) == ("at-most-one", expected)


def test_quotes_that_yaml_takes_off_in_a_bracketed_list_still_count():
    library = parse_library("""
        entity_types: {s: {}}
        processes: {binds: {relates: {A: s, B: s, C: s}}}
        constraints: {c: {type: forbidden, processes: [binds(A, "E", _)]}}
        entities: {E: s}
    """)
    assert items(library) == ['binds(A, "E", _)']


def test_items_on_the_command_line_take_labels():
    found = parse_items("eats(lynx, NO); grows(P)", parse_library(BASE))
    assert [[argument.kind for argument in item.arguments] for item in found] == [["entity", "entity"], ["qualifier"]]


def test_a_qualifier_may_be_named_like_an_entity_that_its_file_does_not_know(load):
    general = "include: base.yaml\nconstraints: {c: {type: necessary, processes: grows(P)}}"
    library = load("include: general.yaml\nentities: {P: prey}", general=general)
    assert library.constraints["c"].items[0].arguments == (("qualifier", "P"),)


def test_items_that_stand_alone_may_reuse_a_qualifier():
    library = parse_library(BASE + "constraints: {c: {type: necessary, processes: 'grows(X), eats(X, _)'}}")
    assert items(library) == ["grows(X)", "eats(X, _)"]


def test_later_entries_replace_whole_and_rules_and_parameters_add_up(load, tmp_path):
    first = "include: [base.yaml]\nmax_processes: 2\nstart: 0\nrules: ':- a.'\nparameters: {grows(hare).r: 1}"
    library = load(
        "include: [first.yaml]\nmax_processes: null\nrules: |\n  :- b.\n"
        "processes: {eats: {relates: {G: predator}}}\nentities: {lynx: null}\nparameters:\n  meets(hare, NO).k: 5",
        first=first,
    )
    assert (library.max_processes, library.start, list(library.entities)) == (None, 0, ["NO", "hare"])
    assert library.processes["eats"].parameters == {}
    assert [(rules.text, rules.where.line) for rules in library.rules] == [(":- a.", 4), (":- b.\n", 4)]
    assert library.parameters == {
        (Instance("grows", ("hare",)), "r"): Parameter(1, 1),
        (Instance("meets", ("NO", "hare")), "k"): Parameter(5, 5),
    }


def test_a_removal_takes_with_it_what_earlier_files_said(load):
    first = """
        include: [base.yaml]
        constraints:
          c: {type: exactly-one, processes: 'grows(P), eats(P), meets("NO", P)'}
          d: {type: necessary, processes: grows}
        parameters: {grows(hare).r: 1}
    """
    library = load(
        "include: [first.yaml, cuts.yaml]", first=first, cuts="processes: {grows: null}\nentities: {NO: null}"
    )
    assert (list(library.constraints), items(library), library.parameters) == (["c"], ["eats(_, P)"], {})


def test_a_file_included_many_times_is_read_once(load):
    files = {f"f{k}": f"include: [f{k + 1}.yaml, ./f{k + 1}.yaml]" for k in range(60)}
    library = load("include: f0.yaml", **files, f60="include: base.yaml\nrules: ':- a.'")
    assert len(library.rules) == 1


def test_overrides_keep_the_labels_of_what_they_replace(load):
    library = load(
        "include: base.yaml\nparameters: {lynx.e: 0.5}\nentities:\n"
        "  fox: {type: predator, parameters: {e: [0, 2]}}\n  hare: {type: prey, variables: {c: {input: hares}}}"
    )
    assert library.entities["lynx"].parameters["e"] == Parameter(0.5, 0.5, "share")
    assert library.entities["fox"].parameters["e"] == Parameter(0, 2, "share")
    assert (library.variables["hare.c"].unit, library.variables["hare.c"].kind) == ("kg", "input")


def test_a_description_is_not_inherited(load):
    assert load("include: epidemics").description == ""


def test_entities_and_rules_from_the_caller(tmp_path):
    (tmp_path / "extra.lp").write_bytes(b"\xef\xbb\xbf:- uses(monod).\r\n")
    library = load_library("population_dynamics", entities={"P": "prey"}, rules=[tmp_path / "extra.lp"])
    assert library.variables["P.c"].kind == "state"
    assert [tuple(rules) for rules in library.rules] == [(":- uses(monod).\n", Location(str(tmp_path / "extra.lp"), 1))]
    with pytest.raises(InputError, match=r"(?s)--entity x=pray.*Did you mean 'prey'"):
        load_library("population_dynamics", entities={"x": "pray"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    text = BASE.replace("kg", "µg").replace("lynx", "épervier")
    (tmp_path / "a.yaml").write_text(text, encoding=encoding, newline="\r\n")
    assert load_library(tmp_path / "a.yaml") == parse_library(text)


def test_text_copied_from_a_web_page():
    assert parse_library(BASE.replace(" ", "\xa0")) == parse_library(BASE)


def test_local_names_are_set_before_they_are_read():
    library = parse_library("""
        entity_types: {s: {variables: [c]}}
        processes: {p: {relates: {X: s}, equations: ["d[X.c, t, 1] = b", b = min(a, 1), a = X.c]}}
    """)
    assert [equation.target for equation in library.processes["p"].equations] == ["a", "b", "X.c"]


def symmetric(*equations, when=None):
    process = {"relates": dict.fromkeys("ABC", "s"), "symmetric": ["A", "B"], "parameters": {"k": 1, "h": 2}}
    process |= {"equations": list(equations), "when": when}
    return parse_library(yaml.safe_dump({"entity_types": {"s": {"variables": ["c"]}}, "processes": {"p": process}}))


@pytest.mark.parametrize(
    "equations",
    [
        ["f = k * (A.c - B.c)", "d[A.c] = -f", "d[B.c] = f"],
        ["f = k * A.c * B.c / (h + A.c + B.c)", "d[A.c] = -1 * f", "d[B.c] = -f", "d[C.c] = f"],
        ["d[A.c] = k * sin(B.c - A.c)", "d[B.c] = -k * sin(B.c - A.c)"],
        ["d[C.c] = (A.c - B.c)^2 + abs(B.c - A.c) + min(A.c, k, B.c)"],
        ["d[C.c] = A.c", "d[C.c] = B.c"],
    ],
)
def test_symmetric_equations_are_accepted(equations):
    assert symmetric(*equations, when="A.c > 0 and 0 < B.c and A.c != B.c").processes["p"].symmetric == ("A", "B")


@pytest.mark.parametrize(
    ("equations", "when"),
    [
        (["d[A.c] = -k * A.c * B.c"], None),
        (["d[A.c] = k * B.c", "d[B.c] = h * A.c"], None),
        (["f = k * A.c * B.c", "d[A.c] = -f", "d[B.c] = f"], None),
        (["d[C.c] = (A.c - B.c)^3"], None),
        (["d[C.c] = A.c / B.c"], None),
        (["d[C.c] = exp(A.c - B.c)"], None),
        (["d[C.c] = A.c * B.c"], "A.c > B.c"),
    ],
)
def test_lopsided_equations_are_refused(equations, when):
    with pytest.raises(InputError, match="swapping the symmetric roles A and B changes"):
        symmetric(*equations, when=when)


def random_document(rng):
    def variable(roles):
        return f"{rng.choice(roles)}.{rng.choice('xyz')}"

    processes = {}
    for name in "pq":
        roles = "ABC"[: rng.randint(1, 3)]
        left = rng.choice(["{}", "{}", "{}", "d[{}]"]).format(variable(roles))
        processes[name] = {
            "relates": {role: rng.choice([["a"], ["b"], ["a", "b"]]) for role in roles},
            "distinct": rng.random() < 0.8,
            "equations": [f"{left} = {variable(roles)}"],
        }
    entities = {
        f"e{k}": {"type": rng.choice("ab"), "variables": {v: {"input": v} for v in "xyz" if rng.random() < 0.15}}
        for k in range(rng.randint(1, 5))
    }
    types = {name: {"variables": {"x": {}, "y": {"default": 1}, "z": {"default": 1}}} for name in "ab"}
    return {"entity_types": types, "processes": processes, "entities": entities}


def kinds_from_every_instance(document):
    """Each variable's kind, or None if the library is in error."""
    entities, rates, needs, read = document["entities"], set(), {}, set()
    inputs = {f"{e}.{v}" for e in entities for v in entities[e]["variables"]}
    for process in document["processes"].values():
        options = [[e for e in entities if entities[e]["type"] in types] for types in process["relates"].values()]
        for chosen in itertools.product(*options):
            if len(set(chosen)) == len(chosen) or not process["distinct"]:
                text = process["equations"][0].translate(str.maketrans(dict(zip("ABC", chosen, strict=False))))
                target, source = text.split(" = ")
                read.add(source)
                if target.startswith("d["):
                    rates.add(target[2:-1])
                elif target not in inputs:
                    needs.setdefault(target, set()).add(source)
    kinds = {f"{e}.{v}": "unset" if v == "x" else "algebraic" for e in entities for v in "xyz"}
    kinds |= dict.fromkeys(needs, "algebraic") | dict.fromkeys(rates, "state") | dict.fromkeys(inputs, "input")
    try:
        TopologicalSorter(needs).prepare()
    except CycleError:
        return None
    return None if rates & set(needs) or any(kinds[name] == "unset" for name in read) else kinds


def test_kinds_and_loops_agree_with_listing_every_instance():
    rng, refused = random.Random(0), 0
    for _ in range(400):
        document = random_document(rng)
        try:
            found = {name: v.kind for name, v in parse_library(yaml.safe_dump(document)).variables.items()}
        except InputError:
            found, refused = None, refused + 1
        assert found == kinds_from_every_instance(document), document
    assert 100 < refused < 300


def test_a_billion_instances_are_checked_without_listing_them():
    library = load_library("chemical_kinetics", entities={f"s{k}": "species" for k in range(1000)})
    assert {variable.kind for variable in library.variables.values()} == {"state"}
