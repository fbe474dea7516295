"""A chaotic system is fitted as one free-running trajectory, and nothing else is taken for one."""

import numpy as np
import pytest
from planted import MODEL, PROBLEMS
from systems import library, process, seen, structure

from scipm_asp import open_run, solve

LORENZ = PROBLEMS["strong chaos"]
TRUTH = {name: own[0] for name, own in LORENZ.parameters.items()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The Lorenz system beside two idle processes, which would gain under nudging by damping its errors."""
    true = process(*(f"d[{state}] = {rate}" for state, rate in LORENZ.rates.items()), **dict.fromkeys(TRUTH, [0, 50]))
    idle = {"cubic": process("d[v] = c * v^3", c=[-1, 1]), "drift": process("d[v] = c", c=[-50, 50])}
    known = library({state: seen(state) for state in LORENZ.rates}, {"lorenz": true} | idle, necessary=["lorenz"])
    return solve(known, LORENZ.data(), jobs=1, effort=0.5, out=tmp_path_factory.mktemp("chaos"))


def test_the_true_structure_wins_with_noise_in_the_measurements_alone(run):
    best = run.best
    assert best.structure == structure("lorenz") and best.confirmed
    assert [own.correlated for own in best.noise.values()] == [None] * 3
    assert best.error == pytest.approx(LORENZ.noise**2, rel=0.15)


def test_intervals_and_bands_of_a_reopened_run_hold_the_truth(run):
    best = open_run(run.folder).best
    for estimate in best.estimates[: len(TRUTH)]:
        truth = TRUTH[estimate.name[-1]]
        assert abs(estimate.value - truth) < 3 * estimate.standard_error < 0.05 * truth
    ahead = best.simulate([2 * LORENZ.end])
    assert ahead["x.u.high"] - ahead["x.u.low"] > 20  # so far ahead, it may be on either wing


def test_exact_data_from_cycles_are_not_taken_for_chaos(solved):
    """A loose integration is far off them too, as a multiple of their noise."""
    cycles = PROBLEMS["cycles"]._replace(noise=0, end=20, rows=41)
    best = solved(cycles.library(), cycles.data(), only=MODEL).best
    assert best.repeats > 0 and {estimate.method for estimate in best.estimates} == {"profile"}
    assert list(best.parameters.values()) == pytest.approx(np.array([0.5, 0.2, 0.7, 1.1]), rel=1e-4)


def test_the_integrators_error_does_not_widen_the_intervals_of_precise_cycles(solved):
    """Such data are close to a linear regression, so the curvature is right."""
    cycles = PROBLEMS["cycles"]._replace(noise=3e-4, end=40, rows=81)
    best = solved(cycles.library(), cycles.data(), only=MODEL).best
    profiled, quick = ([own.high - own.low for own in found] for found in (best.estimates, best.quick_estimates))
    assert profiled == pytest.approx(quick, rel=0.05)
