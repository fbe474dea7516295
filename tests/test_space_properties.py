"""Random libraries and rules: every way of asking about a space agrees with brute force or with plain clingo."""

import random
from dataclasses import replace

import pytest
import space_oracles as oracles

from scipm_asp.space import Space, counting, isolation, listing
from scipm_asp.structure import Structure


@pytest.fixture(params=range(24))
def rng(request, monkeypatch):
    """Odd seeds take the paths that are meant for large parts."""
    monkeypatch.setattr(isolation, "run", lambda job, *arguments: job(*arguments))
    if request.param % 2:
        monkeypatch.setattr(counting, "SMALL", 0)
        monkeypatch.setattr(listing, "_KEPT", 2)
    return random.Random(request.param)


def assert_same(space, valid):
    assert sorted(space) == sorted(valid)
    assert space.count() == len(valid)
    sizes = [len(structure) for structure in valid]
    assert space.counts_by_size() == [sizes.count(size) for size in range(max(sizes, default=-1) + 1)]
    assert sorted(space.sample(len(valid) + 1)) == sorted(valid)
    assert space.empty == (not valid) == bool(space.why_empty())


def minimal(sets):
    return [one for one in sets if not any(other < one for other in sets)]


def test_constraints_mean_what_the_manual_says(rng):
    library = oracles.random_library(rng)
    space, valid = Space(library), oracles.structures(library)
    assert list(space.instances) == oracles.instances(library)
    assert_same(space, valid)
    candidates = [oracles.random_constraint(rng, library) for _ in range(10)]
    for candidate, groups in zip(candidates, space.groups(candidates), strict=True):
        expected = oracles.groups(library, candidate)
        assert sorted([*map(sorted, g)] for g in groups) == sorted([*map(sorted, g)] for g in expected)


def test_counting_sampling_and_listing_follow_any_rules(rng):
    library, rules = oracles.random_library(rng), oracles.random_rules(rng)
    library = replace(library, constraints=dict(list(library.constraints.items())[: rng.randint(0, 1)]))
    space = Space(oracles.with_rules(library, rules))
    valid = oracles.plain_clingo(Space(library).facts, rules, *space.encodings.values())
    assert_same(space, valid)
    assert sorted(oracles.plain_clingo(space.facts, *space.encodings.values())) == sorted(valid)
    for _ in range(5):
        structure = Structure(instance for instance in space.instances if rng.random() < 0.3)
        assert (structure in space) == (structure in valid) == (not space.why_invalid(structure))


def test_moves_are_the_minimal_ones(rng):
    library = oracles.random_library(rng)
    space = Space(oracles.with_rules(library, oracles.random_rules(rng)) if rng.random() < 0.3 else library)
    valid = list(space)
    assert sorted(space.smallest(1000)) == sorted(map(Structure, minimal([set(one) for one in valid])))
    for start in space.sample(2):
        changes = [set(start) ^ set(other) for other in valid]
        moves = (move for flip in space.instances for move in minimal([one for one in changes if flip in one]))
        assert sorted(space.neighbours(start)) == sorted({Structure(set(start) ^ move) for move in moves})


def test_breakdown_and_reasons_agree_with_brute_force(rng):
    library = replace(oracles.random_library(rng), max_processes=None)
    space, valid = Space(library), oracles.structures(library)

    def keeping(names):
        return oracles.structures(replace(library, constraints={name: library.constraints[name] for name in names}))

    found, names = space.breakdown(), set(library.constraints)
    without = {name: len(keeping(names - {name})) for name in names}
    assert found.unconstrained == 2 ** len(space.instances)
    assert {requirement.name: count for requirement, count in found.without.items()} == without
    assert found.holding == {p: sum(any(i.process == p for i in one) for one in valid) for p in library.processes}
    assert {requirement.name for requirement in space.implied()} == {
        name for name in names if without[name] == len(valid)
    }
    structure = Structure(instance for instance in space.instances if rng.random() < 0.4)
    broken = {name for name in names if f"'{name}'" in space.why_invalid(structure)}
    assert broken == {name for name in names if structure not in keeping([name])}
    if not valid:
        blamed = {name for name in names if f"'{name}'" in space.why_empty()}
        assert not keeping(blamed)
        assert all(keeping(blamed - {name}) for name in blamed)
