"""The cheap scores and clingo's proposals, against brute force, closed forms and full fits."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from systems import HUNT, HUNTED, decay_data, hunt_data, library, process, seen, structure

from scipm_asp import Space, Structure, parse_library
from scipm_asp.data.types import Dataset, Doses, Experiment, Signal
from scipm_asp.dynamics.system import Assembler
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.fitting.fit import fit
from scipm_asp.fitting.types import Task
from scipm_asp.library import init
from scipm_asp.search.gates import gate, gated
from scipm_asp.search.preferences import preferences
from scipm_asp.search.score_tests import ScoreTests
from scipm_asp.search.subsets import Candidate, Regression
from scipm_asp.search.weak_form import WeakForm

SEVEN = {name: process("d[y] = k", k=[0, 1]) for name in "abcdefg"}
RULED = {
    "constraints": {
        "one": {"type": "exactly-one", "processes": "a, b"},
        "pair": {"type": "always-together", "processes": "c, d"},
    },
    "rules": "{ spare }. :- uses(e), uses(f), uses(g).",
}


def subsets(items):
    return [Structure(own) for size in range(len(items) + 1) for own in combinations(items, size)]


@pytest.fixture(scope="module")
def ruled():
    return Space(library({"y": seen("y")}, SEVEN, **RULED))


@pytest.mark.parametrize("seed", range(5))
def test_proposals_are_the_cheapest_valid_structures(ruled, seed):
    rng, instances = np.random.default_rng(seed), ruled.instances
    blocks = [
        {own: int(rng.integers(-30, 30)) for own in subsets(part) if not own or rng.random() < 0.6}
        for part in (instances[:3], instances[3:6])
    ]
    weights = {instance: int(rng.integers(-5, 10)) for instance in instances}

    def cost(chosen):
        saved = (
            min(cost - sum(map(weights.get, own)) for own, cost in block.items() if set(own) <= set(chosen))
            for block in blocks
        )
        return sum(saved) + sum(map(weights.get, chosen))

    found = ruled.propose(blocks, weights, 100)
    assert sorted(found) == sorted(ruled) and list(map(cost, found)) == sorted(map(cost, ruled))


def test_what_a_space_admits_and_needs(ruled):
    valid = list(map(set, ruled))
    for own in subsets(ruled.instances):
        assert ruled.admits(own) == any(other.issuperset(own) for other in valid)
    narrow = ruled.restrict("c")
    assert [one.process for one in narrow.instances if narrow.needs(one)] == ["c", "d"]


def test_an_edited_encoding_decides_what_is_proposed(tmp_path):
    init("encodings", tmp_path)
    (tmp_path / "own.lp").write_text(":- uses(a).")
    space = Space(replace(library({"y": seen("y")}, SEVEN), encodings=tmp_path))
    assert space.propose([], dict.fromkeys(space.instances, -1), 1) == [structure(*"bcdefg")]


@pytest.mark.parametrize("seed", range(5))
def test_subset_search_finds_the_best_of_all_subsets(ruled, seed):
    rng, instances = np.random.default_rng(seed), ruled.instances
    design = rng.standard_normal((14, 40)) + 2 * rng.standard_normal(40)
    target = rng.standard_normal(6) @ design[:6] + rng.standard_normal(40)
    candidates = [Candidate(one, [2 * k, 2 * k + 1], 5.0, True) for k, one in enumerate(instances)]

    def score(own):
        columns = design[[column for c in candidates if c.instance in own for column in c.columns]].T
        return 5 * len(own) - target @ columns @ np.linalg.lstsq(columns, target)[0]

    found = Regression(candidates, design @ design.T, design @ target, np.negative).search((), ruled.admits)
    assert next(iter(found)) == min(filter(ruled.admits, subsets(instances)), key=score)
    assert [own for own, _ in found.values()] == pytest.approx(list(map(score, found)))


def proposed(known, *experiments):
    space, columns = Space(known), {name: name for name in experiments[0].observed}
    penalties = dict.fromkeys(space.instances, 8.0)
    return WeakForm(space, Dataset(experiments, columns, {}), Assembler(known), penalties, 0).propose(4)


def noisy(values, seed):
    return values * (1 + 0.01 * np.random.default_rng(seed).standard_normal(values.shape))


@pytest.mark.parametrize("seed", range(3))
def test_the_weak_form_finds_a_saturating_flow_from_an_input_on_uneven_times_with_gaps(seed):
    rng, feed = np.random.default_rng(seed), Signal(np.array([0, 3.3, 4.1]), np.array([0.0, 6, 0]), True)
    laws = {"linear": "k * y", "square": "k * y^2", "saturating": "k * y / (half + y)"}
    processes = {
        name: process(f"d[y] = -{law}", f"d[z] = {law}", k=[0, 1e3], half=[1e-3, 1e3]) for name, law in laws.items()
    }
    processes |= {"fed": process("d[y] = k * u", k=[0, 100]), "loss": process("d[z] = -k * z", k=[0, 100])}
    processes |= {"leak": process("d[y] = -k * y", k=[0, 100])}

    def rates(t, x):
        flow = 2 * x[0] / (1.5 + x[0])
        return [0.7 * 6 * (3.3 <= t < 4.1) - flow, flow - 0.3 * x[1]]

    experiments = []
    for start in 2, 8:
        time = np.sort(np.append(rng.uniform(0, 10, 60), 0))
        values = noisy(solve_ivp(rates, (0, 10), [start, 1], t_eval=time, max_step=0.01).y, seed)
        values[rng.random(values.shape) < 0.15] = np.nan
        experiments.append(Experiment("", 0, time, {"x.y": values[0], "x.z": values[1]}, {"x.u": feed}, {}))
    best = proposed(library({"y": seen("y"), "z": seen("z"), "u": {"input": "u"}}, processes), *experiments)[0]
    truth = {"fed(x).k": 0.7, "loss(x).k": 0.3, "saturating(x).k": 2, "saturating(x).half": 1.5}
    assert best.parameters == pytest.approx(truth, rel=0.1)


def test_the_weak_form_does_not_take_a_dose_for_a_process():
    time = np.linspace(0, 6, 37)
    values = noisy(np.exp(-0.8 * time) + 2 * (time > 3) * np.exp(-0.8 * (time - 3)), 0)
    doses = {"x.y": Doses(np.array([3.0]), np.array([2.0]), np.zeros(1, np.int32))}
    processes = {f"power{n}": process(f"d[y] = k * y^{n}", k=[-5, 5]) for n in range(3)}
    best = proposed(library({"y": seen("y")}, processes), Experiment("", 0, time, {"x.y": values}, {}, {}, doses=doses))
    assert best[0].parameters == pytest.approx({"power1(x).k": -0.8}, rel=0.02)


@pytest.mark.parametrize("values", [[1, 2], [1, 1, 1, 1], [0, 0, 0, 0], [1, np.nan, np.nan, 2]])
def test_the_weak_form_proposes_nothing_from_too_little(values):
    experiment = Experiment("", 0, np.arange(len(values), dtype=float), {"x.y": np.array(values, float)}, {}, {})
    assert proposed(library({"y": seen("y")}, SEVEN), experiment) == []


@pytest.mark.parametrize("combine", ["sum", "product", "min"])
def test_flipping_one_gate_gives_the_system_with_that_instance_flipped(combine):
    processes = {name: process("own = k * y", "w = own + 1", "d[y] = -own * w", k=[0, 1]) for name in "abc"}
    known = library({"y": seen("y"), "w": {"combine": combine, "default": 0.7}}, processes)
    system, instances = Assembler(known).system, Space(known).instances
    values = {"x.y": 1.3, "a(x).k": 0.2, "b(x).k": 0.5, "c(x).k": -0.4}
    for held in subsets(instances)[1:]:
        whole = gated(system, held, instances)[0]
        for flipped in subsets(instances)[:4]:
            own = Structure(set(held) ^ set(flipped))
            gates = {gate(one): float(one in own) for one in instances}
            expected = evaluate(system(own).rates.values(), values, system(own).formulas)
            assert evaluate(whole.rates.values(), values | gates, whole.formulas) == pytest.approx(expected)


def test_forecasts_agree_with_full_fits_where_a_state_is_hidden(solved):
    processes = {
        "absorb": process("d[z] = -k * z", "d[y] = k * z", k=[0, 5]),
        "clear": process("d[y] = -k * y", k=[0, 5]),
        "source": process("d[y] = k", k=[0, 5]),
        "sink": process("d[y] = -k", k=[0, 5]),
        "leak": process("d[z] = -k * z^2", k=[-1, 1]),
    }
    time = np.linspace(0.1, 8, 40)
    level = 2 / 1.5 * (np.exp(-0.5 * time) - np.exp(-2 * time)) + 0.016 * (1 - np.exp(-0.5 * time))
    data = {"time": time, "y": level + 0.004 * np.random.default_rng(0).standard_normal(40)}
    known = library({"y": seen("y", 0), "z": {"initial": 1}}, processes, start=0)
    prepared = solved(known, data, only="absorb(x); clear(x)", loss="gaussian").prepared
    instances = Space(known).instances
    for parent, others in ((), ["source", "sink", "leak"]), (("source", "leak"), ["leak"]):
        model = fit(prepared, Task(structure("absorb", "clear", *parent), 0, 16))
        tests = ScoreTests.at(prepared, model, instances, {}, dict.fromkeys(instances, 0.0), 0)
        for other in others:
            child = Structure(set(model.structure) ^ set(structure(other)))
            forecast, full = tests.forecast(child), fit(prepared, Task(child, 0, 0, (model.values,)))
            assert 40 * np.log1p(forecast.rise / 40) == pytest.approx(full.deviance - model.deviance, rel=0.1, abs=0.2)
            started = {name: forecast.values.parameters.get(name) for name in full.values.parameters}
            assert other == "sink" or started == pytest.approx(full.values.parameters, rel=0.1)


@pytest.mark.parametrize("options", [{"time_limit": 1e-9}, {"max_fits": 5}])
def test_an_exhaustive_search_that_is_cut_short_has_fitted_the_planted_model(solved, options):
    run = solved(parse_library(HUNT), hunt_data(), search="exhaustive", **options)
    assert run.fitted < 20 and run.best.structure == HUNTED


def test_a_guided_search_picks_two_terms_from_a_billion_structures_in_few_fits(solved):
    terms = [f"y^{a} * z^{b}" for a in range(5) for b in range(5 - a)]
    processes = {f"{v}{k}": process(f"d[{v}] = c * {term}", c=[-50, 50]) for v in "yz" for k, term in enumerate(terms)}
    time = np.linspace(0, 10, 60)
    data = {"time": time, "y": noisy(2 * np.sin(time), 1), "z": noisy(2 * np.cos(time), 2)}
    run = solved(library({"y": seen("y"), "z": seen("z")}, processes), data, effort=0.5)
    assert (run.structures, run.best.structure) == (2**30, structure("y1", "z5")) and run.fitted < 200


def test_auto_takes_guided_search_where_the_whole_space_would_take_too_long(solved):
    known, time = library({"y": seen("y")}, SEVEN | {"h": SEVEN["a"], "i": SEVEN["a"]}), np.linspace(0, 5, 500)
    searches = [
        solved(known, data, on_model=lambda _: False, effort=effort).search
        for data, effort in ((decay_data(), 1), ({"time": time, "y": 1 + time}, 100))
    ]
    assert searches == ["exhaustive", "guided"]


def test_preferences_recover_what_instances_add_to_the_scores(ruled):
    weights = dict(zip(ruled.instances, [-6, 0, 3, 9, -2, 1, 5], strict=True))
    merits = {own: 100 + sum(map(weights.get, own)) for own in subsets(ruled.instances)}
    assert preferences(merits) == pytest.approx(weights, rel=0.05, abs=1e-9)


def test_the_result_lists_the_preferences_that_ordered_forms_of_a_factor(solved):
    forms = {f"form{n}": process(f"w = y^{n / 4}") for n in range(16)}
    one = {"one": {"type": "exactly-one", "processes": list(forms)}}
    processes = forms | {"decay": process("d[y] = -k * w", k=[0, 5])}
    known = library({"y": seen("y", 10), "w": {}}, processes, necessary=["decay"], constraints=one)
    run = solved(known, decay_data(spread=0.01), search="guided", loss="gaussian", max_fits=15, effort=0.25)
    listed = run.to_dict()["preferences"]
    assert run.best.structure == structure("decay", "form4") and min(listed, key=listed.get) == "form4(x)"
    assert "for: form4(x)" in str(run)
