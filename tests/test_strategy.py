"""Each stage of the global strategy pays, searches stop by their rule, and more effort goes on from less."""

import pytest
from planted import MODEL, PROBLEMS, WITHOUT, attempts, planted_optimum, prepared
from systems import HUNT, hunt_data, process, seen, single

from scipm_asp import InputError, open_run, parse_library, solve
from scipm_asp.estimation.problem import estimation
from scipm_asp.fitting.fit import fit
from scipm_asp.fitting.strategy import ROUGH, STRATEGY
from scipm_asp.fitting.types import Task


@pytest.mark.parametrize(
    ("stage", "name", "kind", "seeds", "needed"),
    [
        ("nudging", "cycles", "quick", 6, 5),
        ("plain starts", "pulse", "quick", 60, 42),
        ("screening of draws", "season", "quick", 50, 23),
        ("central draws", "cascade", "quick", 8, 4),
        ("warm descents", "cycles", "warm", 12, 9),
        ("nudging of warm starts", "cycles", "warm", 12, 9),
        ("hopping", "pulses", "search", 12, 11),
        ("growing horizon", "strong chaos", "search", 2, 2),
        ("settling", "wrong cycles", "screening", 6, 4),
    ],
)
def test_optima_are_lost_without_each_stage(stage, name, kind, seeds, needed):
    best = planted_optimum(name)

    def found(strategy):
        fits = attempts(prepared(name), MODEL, kind, range(seeds), strategy, best)
        return sum(own.deviance < best.deviance + 1 for own in fits)

    assert found(STRATEGY) >= needed > found(WITHOUT[stage])


def test_starts_that_are_far_harder_to_integrate_than_the_best_do_not_hold_it_up():
    """Nominal seconds are counts of operations, the same on every machine."""
    problem, best = prepared("wide ranges"), planted_optimum("wide ranges")
    limited, free = (attempts(problem, MODEL, "quick", range(4), own) for own in (STRATEGY, WITHOUT["limit on steps"]))
    assert all(own.deviance < best.deviance + 1 for own in limited)
    assert sum(own.seconds for own in limited) < 0.7 * sum(own.seconds for own in free)


def test_the_limit_on_steps_never_fails_a_start_itself():
    """A start's steps depend on those beside it, so even the best may need more than it did before."""
    problem = estimation(prepared("cycles"), MODEL)
    start = problem.vector(PROBLEMS["cycles"].values())[None]
    found = problem.compiled().run(start, ROUGH._replace(most_steps=1), iterations=20)
    assert problem.deviances(found.totals)[0] < problem.deviances(problem.compiled().run(start, ROUGH).totals)[0]


def test_only_independent_searches_that_reach_the_optimum_confirm_it():
    problem, best = prepared("pulses"), planted_optimum("pulses")
    poor = next(own for own in attempts(problem, MODEL, "quick", range(20)) if own.deviance > best.deviance + 50)
    first = fit(problem, Task(MODEL, 0, 24, earlier=poor._replace(searches=9, repeats=9), patience=9))
    assert first.deviance == pytest.approx(best.deviance, abs=0.1)
    assert (first.searches, first.repeats, first.confirmed) == (10, 1, False)
    again = fit(problem, Task(MODEL, 1, 24, earlier=first, patience=1, continues=True))
    assert (again.searches, again.repeats) == (10, 1)


@pytest.fixture
def pulses(solved):
    planted = PROBLEMS["pulses"]
    return lambda **options: solved(planted.library(), planted.data(), only=MODEL, loss="gaussian", **options)


def is_optimal(model):
    return model.error == pytest.approx(planted_optimum("pulses").error, rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_structure_is_searched_until_its_optimum_is_confirmed(pulses, seed):
    run = pulses(seed=seed)
    assert is_optimal(run.best) and run.best.confirmed and run.best.repeats >= 2
    assert "unconfirmed" not in str(run)


def test_a_lone_structure_that_costs_next_to_nothing_is_not_searched_hundreds_of_times(solved):
    known = single({"y": seen("y", 0)}, process("d[y] = a", a=[0, 9]))
    best = solved(known, {"time": [0, 1, 2, 3], "y": [0.1, 2, 4.3, 5.8]}).best
    assert best.parameters["p0(x).a"] == pytest.approx(2, rel=1e-3)  # the sum of t * y over that of t^2
    assert best.confirmed and best.searches < 20


def test_an_optimum_is_unconfirmed_where_the_budget_ends_and_more_effort_confirms_it(pulses):
    little = pulses(effort=0.001)
    assert not little.best.confirmed and "unconfirmed" in str(little)
    more = pulses(out=little.folder)
    assert is_optimal(more.best) and more.best.confirmed


def standings(run):
    return [(model.structure, model.nll, model.parameters, model.starts, model.searches) for model in run.models]


def test_one_job_and_two_give_the_same_searches(pulses):
    assert standings(pulses(jobs=1)) == standings(pulses(jobs=2))


@pytest.fixture
def hunt(tmp_path, monkeypatch):
    """A search in the default folder, and the number of structures that it knew before its first fit."""
    monkeypatch.chdir(tmp_path)

    def search(**options):
        reports = []
        options = {"loss": "gaussian", "search": "sample", "max_fits": 4, "effort": 0.25} | options
        return solve(parse_library(HUNT), hunt_data(), jobs=1, on_progress=reports.append, **options), reports[0].tried

    return search


@pytest.mark.parametrize("out", ["run", None])
@pytest.mark.parametrize("more", [{"effort": 0.5}, {"max_fits": 7}])
def test_more_effort_or_fits_go_on_from_the_stored_fits(hunt, more, out):
    lesser, _ = hunt(out=out)
    before = standings(lesser)
    run, known = hunt(out=out, **more)
    after = {model.structure: model for model in run.models}
    assert (known, run.fitted) == (4, more.get("max_fits", 4))
    assert all(after[s].nll <= nll and after[s].starts >= starts for s, nll, _, starts, _ in before)
    assert standings(hunt(out=out, **more)[0]) == standings(run)
    assert run.folder == lesser.folder if out else standings(open_run(lesser.folder)) == before


@pytest.mark.parametrize(
    "other", [{"effort": 0.1}, {"max_fits": 3}, {"max_fits": 7, "effort": 0.1}, {"seed": 1, "effort": 0.5}]
)
def test_a_lesser_or_different_search_takes_nothing_from_a_stored_one(hunt, other):
    stored, _ = hunt()
    run, known = hunt(**other)
    assert known == 0 and standings(run) == standings(hunt(out="alone", **other)[0])
    with pytest.raises(InputError, match="different settings"):
        hunt(out=stored.folder, **other)
