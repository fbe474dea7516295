"""A slip in a library is reported at its line, in the user's words, with a mend."""

import pytest

from scipm_asp.errors import InputError
from scipm_asp.library import load_library, parse_library

GOOD = """\
entity_types:
  prey:
    variables: [c]
  predator:
    variables:
      c: {unit: kg}
      activity: {combine: product, default: 1}
    parameters: {efficiency: [0, 1]}
processes:
  growth:
    relates: {P: prey}
    parameters: {r: [0, 3]}
    equations:
      - d[P.c] = r * P.c
  monod:
    relates: {G: predator, P: prey}
    parameters: {top: [0, 10], half: [1, 1e3]}
    when: P.c > 0
    equations:
      - eaten = top * G.activity * G.c * P.c / (half + P.c)
      - d[P.c] = -eaten
      - d[G.c] = G.efficiency * eaten
  grazing:
    relates: {G: predator, P: prey}
constraints:
  response:
    type: exactly-one
    processes:
      - monod(G, P)
      - grazing(G, P)
parameters:
  monod(lynx, hare).half: 40
entities:
  lynx: predator
  Vole: prey
  hare:
    type: prey
    variables: {c: {observed: hares, initial: [0, 1000]}}
max_processes: 6
"""

# What is replaced, by what, the line of the error, and a part of the message.
SLIPS = [
    ("  Vole: prey", "  lynx: prey", 35, "'lynx' is written twice\n  Merge it with the one at line 34"),
    ("constraints:", "constraint:", 25, "Did you mean 'constraints'?"),
    ("observed:", "observd:", 38, "Did you mean 'observed'?"),
    ("{c: {observed", "{C: {observed", 38, "Did you mean 'c'?"),
    ("lynx: predator", "lynx: preditor", 34, "Did you mean 'predator'?"),
    ("{P: prey}", "{P: pray}", 11, "Did you mean 'prey'?"),
    ("{P: prey}", "{P:prey}", 11, "space after a colon"),
    ("    relates: {P: prey}\n", "", 11, "needs 'relates'"),
    ("  growth:", "  Growth:", 10, "lower case"),
    ("Vole: prey", "field vole: prey", 35, "'field vole' is not a valid name"),
    ("Vole: prey", "Vole:", 35, "no such entry to remove"),
    ("[0, 3]", "[3, 0]", 12, "Write [0, 3]"),
    ("[0, 3]", "[0, 0,3]", 12, "two numbers, not 3"),
    ("[0, 3]", "[0, .inf]", 12, "finite"),
    ("[0, 3]", "[0, 1e308]", 12, "between -1e30 and 1e30"),
    ("[0, 3]", "[0, 1e-300]", 12, "at least 1e-100 wide"),
    ("[0, 3]", "1e999", 12, "finite"),
    ("[0, 3]", "{description: kg}", 12, "either 'range' or 'value'"),
    ("[0, 1000]", "nan", 38, "finite"),
    ("half: 40", "half: 0,5", 32, "decimals with a point"),
    ("max_processes: 6", "max_processes: 2.5", 39, "whole number"),
    ("max_processes: 6", "start: first", 39, "'first-row'"),
    ("product,", "prodct,", 7, "Did you mean 'product'?"),
    ("product, default: 1", "min", 7, "no default"),
    ("product, default: 1", "product", 20, "lynx.activity is read here, but no process sets it"),
    ("{unit: kg}", "{combine: product}", 6, "always add up"),
    ("{efficiency:", "{c: 1, efficiency:", 8, "both a variable and a parameter"),
    ("observed: hares", "observed: hares, input: hares", 38, "both 'input' and 'observed'"),
    ("r * P.c", "r * Q.c", 14, "unknown role 'Q'"),
    ("r * P.c", "r * c", 14, "Did you mean P.c?"),
    ("r * P.c", "r * P.c = 1", 14, "more than one '='"),
    ("r * P.c", "P.c > r", 14, "not a number"),
    ("d[P.c] = r", "d[P.c, t, 2] = r", 14, "first derivative"),
    ("d[P.c] = r", "dP.c/dt = r", 14, "is not an equation"),
    ("d[P.c] = r", "d[c] = r", 14, "d[c] names no variable"),
    ("d[P.c] = r", "P.c = r", 14, "algebraic equation here and a d[...] equation or event at my.yaml:21"),
    ("{r:", "{t: 1, r:", 12, "'t' is the time"),
    ("(half +", "(halve +", 20, "Did you mean 'half'?"),
    ("G.efficiency", "G.eficiency", 22, "Did you mean 'efficiency'?"),
    ("monod:\n    relates: {G: predator", "monod:\n    relates: {G: [predator, prey]", 20, "the type 'prey' has none"),
    ("d[G.c] =", "G.efficiency =", 22, "is a parameter"),
    ("d[G.c] =", "eaten =", 22, "set twice"),
    ("d[P.c] = -", "G.activity = -", 21, "algebraic loop: lynx.activity needs lynx.activity"),
    ("eaten = top", "eaten = eaten", 20, "algebraic loop: eaten needs eaten"),
    ("P.c > 0", "P.c", 18, "not a condition"),
    ("P.c > 0", "P.d > 0", 18, "'d' in P.d"),
    ("when: P.c > 0", "symmetric: [G, P]", 18, "different types"),
    ("when: P.c > 0", "symmetric: [G, Q]", 18, "unknown role 'Q'"),
    ("- grazing(G, P)", "- grasing(G, P)", 30, "Did you mean 'grazing'?"),
    ("- grazing(G, P)", "- grazing(P, G)", 30, "qualifier P marks roles with no type in common"),
    ("- grazing(G, P)", "- grazing(G, Vole)", 30, 'write "Vole", in quotes'),
    ("- grazing(G, P)", "- grazing(G, hares)", 30, "Did you mean 'hare'?"),
    ("- grazing(G, P)", "- grazing(hare, lynx)", 30, "'hare' is of type prey"),
    ("- grazing(G, P)", "- grazing(X)", 30, "unknown role 'X'"),
    ("- grazing(G, P)", "- grazing(G, P, Q)", 30, "2 role(s), not 3"),
    ("- grazing(G, P)", "- grazing(G, P", 30, "cannot read 'grazing(G, P'"),
    ("max_processes: 6", 'rules: [binds("E", "S")]', 39, "only in a block list"),
    ("  response:", "  one: {type: necessary, processes: growth, monod}\n  two:", 26, "ends a value at a comma"),
    ("\n      - d[P.c] = r * P.c", " [d[P.c] = r * P.c]", 13, "block list"),
    ("hare).half", "hare).hlaf", 32, "Did you mean 'half'?"),
    ("monod(lynx, hare)", "monod", 32, "not an instance"),
    ("type: exactly-one", "type:", 27, "needs 'type'"),
    ("entity_types:", "```yaml\nentity_types:", 1, "Remove the ```"),
    ("  Vole", "\tVole", 35, "not tabs"),
    ("Vole: prey", "Vole: !!python/name:os.system prey", 35, "tag"),
    ("Vole: prey", "Vole: pr\0ey", 35, "plain text"),
    ("max_processes: 6", "---\nmax_processes: 6", 40, "second YAML document"),
    ("max_processes: 6", "include: [population_dynamic]", 39, "Did you mean 'population_dynamics'?"),
    ("max_processes: 6", "include: predator_prey", 39, "scipm-asp init predator_prey"),
    ("max_processes: 6", "rules: &a [*a]", 39, "loops"),
    ("max_processes: 6", "rules: " + "[" * 10_000, 39, "limit of 20 levels"),
]


def test_the_library_without_a_slip_loads():
    assert parse_library(GOOD).variables["lynx.activity"].kind == "algebraic"


@pytest.mark.parametrize(("old", "new", "line", "message"), SLIPS, ids=[slip[3] for slip in SLIPS])
def test_slip(old, new, line, message):
    with pytest.raises(InputError) as caught:
        parse_library(GOOD.replace(old, new, 1), "my.yaml")
    assert str(caught.value).startswith(f"my.yaml:{line}: ")
    assert message in str(caught.value)


def test_aliases_that_explode():
    lines = ["a0: &a0 [x]"] + [f"a{k + 1}: &a{k + 1} [{', '.join([f'*a{k}'] * 9)}]" for k in range(30)]
    with pytest.raises(InputError, match="aliases expanded.*limit"):
        parse_library("\n".join(lines))


def test_includes_that_loop(tmp_path):
    (tmp_path / "a.yaml").write_text("include: [b.yaml]")
    (tmp_path / "b.yaml").write_text("\ninclude: [a.yaml]")
    with pytest.raises(InputError, match=r"b\.yaml:2: includes form a loop: .*a\.yaml -> .*b\.yaml -> .*a\.yaml"):
        load_library(tmp_path / "a.yaml")


def test_too_many_includes(tmp_path):
    for k in range(101):
        (tmp_path / f"{k}.yaml").write_text(f"include: [{k + 1}.yaml]")
    with pytest.raises(InputError, match="limit of 100 files"):
        load_library(tmp_path / "0.yaml")


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "empty"), ("time,x\n0,1\n", "comes before the data"), ("#" * 5_000_001, "limit of 5,000,000 bytes")],
    ids=["empty", "data", "huge"],
)
def test_files_that_are_no_library(tmp_path, content, message):
    (tmp_path / "file").write_text(content)
    with pytest.raises(InputError, match=message):
        load_library(tmp_path / "file")


def test_a_folder_in_place_of_its_library(tmp_path):
    (tmp_path / "library.yaml").write_text(GOOD)
    with pytest.raises(InputError, match=r"Did you mean '.*library\.yaml'"):
        load_library(tmp_path)
