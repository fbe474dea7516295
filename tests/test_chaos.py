"""A chaotic system is fitted as one free-running trajectory, and nothing else is taken for one."""

import numpy as np
import pytest
from planted import MODEL, PROBLEMS
from scipy.integrate import solve_ivp
from systems import library, prepared, process, seen, structure

from scipm_asp import Model, open_run, solve
from scipm_asp.estimation.types import Values
from scipm_asp.fitting.types import Fit

LORENZ = PROBLEMS["strong chaos"]
DRIFT = process("d[v] = c", c=[-50, 50])
TRUTH = {name: own[0] for name, own in LORENZ.parameters.items()}


def lorenz(**idle):
    true = process(*(f"d[{state}] = {rate}" for state, rate in LORENZ.rates.items()), **dict.fromkeys(TRUTH, [0, 50]))
    return library({state: seen(state) for state in LORENZ.rates}, {"lorenz": true} | idle, necessary=["lorenz"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The Lorenz system beside two idle processes, which would gain under nudging by damping its errors."""
    known = lorenz(cubic=process("d[v] = c * v^3", c=[-1, 1]), drift=DRIFT)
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


def test_standard_errors_on_a_long_record_are_those_of_the_variational_equations():
    (b, r, s), start, time = (2.67, 28, 10), [2, 8, 12], np.linspace(0, 15, 301)

    def rates(_, z):
        u, v, w = z[:3]
        slopes = np.array([[-s, s, 0], [r - w, -1, -u], [v, u, -b]]) @ z[3:].reshape(3, 6)
        slopes[[2, 1, 0], [0, 1, 2]] += -w, u, v - u
        return np.r_[s * (v - u), u * (r - w) - v, u * v - b * w, slopes.ravel()]

    exact = solve_ivp(rates, (0, 15), np.r_[start, np.eye(3, 6, 3).ravel()], "DOP853", time, rtol=1e-11, atol=1e-11).y
    true = process(*(f"d[{state}] = {rate}" for state, rate in LORENZ.rates.items()), **dict.fromkeys("brs", [0, 50]))
    known = library({state: seen(state) | {"noise": {"sd": 0.5}} for state in "uvw"}, {"p": true})
    values = Values({"p(x).b": b, "p(x).r": r, "p(x).s": s}, [{"x.u": 2, "x.v": 8, "x.w": 12}])
    data = prepared(known, {"time": time, **dict(zip("uvw", exact[:3], strict=True))}, "auto")
    model = Model(data, Fit(structure("p"), values=values, sensitive=True))
    expected = 0.5 * np.linalg.norm(np.linalg.inv(np.linalg.qr(exact[3:].T.reshape(-1, 6), "r")), axis=1)
    assert [estimate.standard_error for estimate in model.estimates] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("seed", [0, 1])
def test_nested_structures_both_find_a_trajectory_that_one_may_hit_by_luck(solved, seed):
    """On a record this short, a loose integration holds the trajectory, and ordinary starts find it now and then."""
    smaller, larger = solved(lorenz(drift=DRIFT), LORENZ._replace(end=8, rows=241).data(), seed=seed).models
    assert smaller.structure == structure("lorenz") and smaller.nll - 5 < larger.nll < smaller.nll + 0.1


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
