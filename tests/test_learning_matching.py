"""The learner's fast verdicts and statistics, against clingo, SciPy and enumeration."""

import itertools
import math
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from scipm_asp.learning.evidence import Comparison, auc
from scipm_asp.learning.language import GROWING, TYPES, Language
from scipm_asp.learning.matching import Matcher
from scipm_asp.library import dump_constraints, parse_items, parse_library
from scipm_asp.library.types import Argument, Constraint, Item
from scipm_asp.resources import ENCODINGS
from scipm_asp.space import Space
from scipm_asp.structure import Structure

# Roles of several types, symmetric and repeated roles, and entities named like a role or in upper case.
TEXT = """
entity_types: {a: {}, b: {}, c: {}}
processes:
  p: {relates: {U: [a, b]}}
  q: {relates: {U: a, V: b}}
  r: {relates: {U: a, V: a}, symmetric: [U, V]}
  s: {relates: {x: b, y: [b, c]}}
  t: {relates: {W: c, U: [a, c]}, distinct: false}
entities: {a1: a, a2: a, NO3: b, V: b, c1: c}
"""
LIBRARY = parse_library(TEXT)
SPACE = Space(LIBRARY)
LANGUAGE = Language(LIBRARY, SPACE.instances, tie=True)
_rng = random.Random(0)
STRUCTURES = [Structure(i for i in SPACE.instances if _rng.random() < (k / 70) ** 2) for k in range(70)]


def clingo_verdicts(constraint):
    space = Space(replace(LIBRARY, constraints={"c": constraint}))
    return [structure in space for structure in STRUCTURES]


@st.composite
def constraints(draw):
    arguments = [Argument("any"), Argument("qualifier", "A"), Argument("qualifier", "B")]
    arguments = st.sampled_from(2 * arguments + [Argument("entity", name) for name in ("a1", "NO3")])
    names = draw(st.lists(st.sampled_from("pqrst"), min_size=1, max_size=3))
    items = [Item(name, tuple(draw(arguments) for _ in LIBRARY.processes[name].roles)) for name in names]
    return Constraint(draw(st.sampled_from(TYPES)), tuple(items))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(constraints())
@example(Constraint("exactly-one", parse_items("p, p(A)", LIBRARY)))
def test_verdicts_on_any_constraint_are_clingos(constraint):
    assert Matcher(SPACE, STRUCTURES).verdicts([constraint])[0].tolist() == clingo_verdicts(constraint)


@pytest.fixture(scope="module")
def candidates():
    """The roots, and random walks from them."""
    rng, found = random.Random(1), LANGUAGE.roots()
    for _ in range(3):
        growing = [constraint for constraint in found[-400:] if constraint.type in GROWING]
        found += [child for parent in rng.sample(growing, 25) for child in LANGUAGE.specialise(parent)]
    return list(dict.fromkeys(found))


def test_candidates_that_share_a_grounding_get_their_own_verdicts(candidates):
    matcher = Matcher(SPACE, STRUCTURES)
    shared = matcher.candidates(candidates[:500]) + matcher.candidates(candidates[500:])
    matched = {c: matcher.unpack(bits).tolist() for c, bits in zip(candidates, shared, strict=True) if bits is not None}
    assert len(matched) > 0.8 * len(candidates)
    assert list(matched.values()) == matcher.verdicts(list(matched)).tolist()
    for constraint in random.Random(2).sample(list(matched), 15):
        assert matched[constraint] == clingo_verdicts(constraint)


def test_every_candidate_can_be_written_and_read_back(candidates):
    named = {f"c{number}": LANGUAGE.portable(constraint) for number, constraint in enumerate(candidates)}
    assert parse_library(TEXT + dump_constraints(named)).constraints == named


@pytest.mark.parametrize(
    ("kind", "items", "new_kind", "new_items"),
    [
        ("always-together", "p, q", "always-together", "p(U), q(U, _)"),
        ("always-together", "p(U), q(U, _)", "always-together", "p(U), q(U, _), r(U, _)"),
        ("at-most-one", "p(U), q(U, _)", "at-most-one", "p, q"),
        ("at-most-one", "p, q", "at-most-one", "p, q, s"),
        ("at-most-one", "p, q", "exactly-one", "p, q"),
        ("at-most-one", "p(U), q(U, _)", "at-most-one", "p(a2), q(a2, _)"),
    ],
)
def test_the_steps_of_table_2_and_tying(kind, items, new_kind, new_items):
    children = LANGUAGE.specialise(Constraint(kind, parse_items(items, LIBRARY)))
    assert Constraint(new_kind, parse_items(new_items, LIBRARY)) in children


def test_auc_is_the_mann_whitney_statistic_within_runs():
    rng = np.random.default_rng(0)
    scores, kept, runs = rng.integers(0, 9, 90).astype(float), rng.random(90) < 0.4, np.repeat([0, 1], [30, 60])
    scores[scores == 8] = math.inf
    samples = [(scores[(runs == run) & ~kept], scores[(runs == run) & kept]) for run in (0, 1)]
    wins, pairs = sum(mannwhitneyu(*pair).statistic for pair in samples), sum(len(a) * len(b) for a, b in samples)
    assert auc(scores, runs, kept) == pytest.approx(wins / pairs)
    assert auc(scores, runs, np.ones(90, bool)) is None


@pytest.mark.parametrize("scores", [range(12), [0, 1, 1, 2, *[math.inf] * 8]])
def test_chance_gives_no_more_evidence_than_it_should(scores):
    """Over all verdicts that keep 3 of 7 models in one stratum and 2 of 5 in another."""
    strata = np.array([0, 1] * 5 + [0, 0])
    subsets = [itertools.combinations(np.flatnonzero(strata == stratum), 3 - stratum) for stratum in (0, 1)]
    verdicts = np.array([np.isin(range(12), first + second) for first, second in itertools.product(*subsets)])
    evidence = Comparison(np.array(scores, float), strata).evidence(verdicts)
    assert all((evidence >= value).mean() <= math.exp(-value) * 1.001 for value in evidence)
    if len(set(scores)) == 12:
        assert evidence.max() == pytest.approx(math.log(len(verdicts)), rel=1e-3)


def test_the_meaning_of_a_type_comes_from_the_encodings(tmp_path):
    """Here `exactly-one` is edited to mean "at least one"."""
    path = Path(shutil.copytree(ENCODINGS, tmp_path / "own")) / "constraints.lp"
    path.write_text(path.read_text().replace("!= 1.", "< 1."))
    constraint = Constraint("exactly-one", parse_items("p, q", LIBRARY))
    matcher = Matcher(Space(replace(LIBRARY, encodings=path.parent)), STRUCTURES)
    expected = [any(instance.process in "pq" for instance in structure) for structure in STRUCTURES]
    assert matcher.unpack(matcher.candidates([constraint])[0]).tolist() == expected != clingo_verdicts(constraint)
