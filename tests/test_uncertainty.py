"""Intervals, profiles, the covariance and draws, against regression and SciPy. The data are synthetic."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq, minimize_scalar
from systems import integrate, noisy, prepared, process, seen, single, structure

from scipm_asp.estimation.types import Values
from scipm_asp.fitting.fit import fit
from scipm_asp.fitting.types import Task
from scipm_asp.results import Model

TIME = np.linspace(0, 5, 16)


def plain(column, initial=(-99, 99)):
    """A measured state whose noise is normal and independent."""
    return seen(column, initial) | {"noise": "normal"}


def fitted(known, data):
    problem = prepared(known, data, "auto")
    return Model(problem, fit(problem, Task(structure(*known.processes), seed=0, starts=16)))


def regression(design, y):
    """The coefficients, their covariance, and Student's quantile for a 95% interval."""
    values, (squares,), *_ = np.linalg.lstsq(design, y)
    dof = len(y) - len(values)
    return values, squares / dof * np.linalg.inv(design.T @ design), stats.t.ppf(0.975, dof)


def ends(estimates):
    return np.array([(estimate.low, estimate.high) for estimate in estimates])


@pytest.fixture(scope="module")
def parabola():
    """A model that is linear in a, b and the initial value, and the same as a regression."""
    derived = {"slope": "p0(x).a + 2 * p0(x).b", "turn": "-p0(x).a / p0(x).b"}
    known = single({"y": plain("y")}, process("d[y] = a + b * t", a=[-99, 99], b=[-99, 99]), derived=derived)
    design = np.c_[TIME, TIME**2 / 2, np.ones(16)]
    y = noisy(design @ [6, -3, 2], 0.5)
    return fitted(known, {"time": TIME, "y": y}), *regression(design, y)


def test_a_linear_model_has_the_intervals_of_regression(parabola):
    model, values, covariance, quantile = parabola
    errors = np.sqrt(covariance.diagonal())
    assert [e.standard_error for e in model.estimates] == pytest.approx(errors, rel=1e-3)
    assert {e.method for e in model.estimates} == {"profile"}
    reach = (ends(model.estimates) - values[:, None]) / (quantile * errors[:, None])
    assert reach == pytest.approx(np.tile([-1, 1], (3, 1)), abs=0.02)
    quick = (ends(model.quick_estimates) - values[:, None]) / (quantile * errors[:, None]) * [-1, 1]
    assert (quick > 0.999).all() and (quick < 1.25).all()


def test_the_covariance_is_that_of_regression(parabola):
    model, _, covariance, _ = parabola
    order = [model.covariance.names.index(name) for name in ("p0(x).a", "p0(x).b", "x.y")]
    assert model.covariance.matrix[np.ix_(order, order)] == pytest.approx(covariance, rel=1e-3)


def test_a_linear_models_profile_has_a_closed_form(parabola):
    model, values, covariance, _ = parabola
    profile = model.profile_of("p0(x).b")
    squared_t = (profile.values - values[1]) ** 2 / covariance[1, 1]
    assert profile.rise == pytest.approx(16 * np.log1p(squared_t / 13), abs=0.01)
    assert profile.threshold == pytest.approx(16 * np.log1p(stats.f.ppf(0.95, 1, 13) / 13), rel=1e-3)


def test_derived_quantities_follow_the_covariance(parabola):
    model, (a, b, _), covariance, quantile = parabola
    expected = {"slope": (a + 2 * b, np.array([1, 2, 0])), "turn": (-a / b, np.array([-1 / b, a / b**2, 0]))}
    assert {estimate.name for estimate in model.derived} == set(expected)
    for estimate in model.derived:
        value, gradient = expected[estimate.name]
        error = np.sqrt(gradient @ covariance @ gradient)
        assert (estimate.value, estimate.standard_error) == pytest.approx((value, error), rel=1e-3)
        reach = np.array([value - estimate.low, estimate.high - value]) / (quantile * error)
        assert (reach > 0.999).all() and (reach < 1.5).all()


def test_draws_have_students_distribution_and_follow_their_seed(parabola):
    model, values, covariance, quantile = parabola
    drawn = np.array([[*own.parameters.values(), own.initial[0]["x.y"]] for own in model.draws(2000)])
    errors = np.sqrt(covariance.diagonal())
    reach = (np.quantile(drawn, [0.025, 0.5, 0.975], axis=0) - values) / (quantile * errors)
    assert pytest.approx(np.tile([-1, 0, 1], (3, 1)), abs=0.15) == reach.T
    assert np.corrcoef(drawn.T) == pytest.approx(covariance / np.outer(errors, errors), abs=0.05)
    assert model.draws(5, seed=1) == model.draws(5, seed=1) != model.draws(5, seed=2)


@pytest.fixture(scope="module")
def fast_decay():
    """Few measurements see the fall, so the likelihood is lopsided."""
    known = single({"y": plain("y")}, process("d[y] = -k * y", k=[0, 50]), derived={"half": "log(2) / p0(x).k"})
    y = noisy(10 * np.exp(-3 * TIME), 1.0, seed=2)
    return fitted(known, {"time": TIME, "y": y}), y


def test_a_lopsided_interval_is_scipys_profile(fast_decay):
    model, y = fast_decay

    def squares(rate):
        return np.linalg.lstsq(np.exp(-rate * TIME)[:, None], y)[1][0]

    best = minimize_scalar(squares, bounds=(0.1, 20))
    limit = best.fun * (1 + stats.f.ppf(0.95, 1, 14) / 14)
    low, high = (brentq(lambda rate: squares(rate) - limit, best.x, end) for end in (0.1, 50))
    assert high - best.x > 1.4 * (best.x - low)
    assert ends(model.estimates)[0] == pytest.approx([low, high], rel=0.02)


def test_a_half_life_has_the_interval_of_its_rate(fast_decay):
    model, _ = fast_decay
    assert ends(model.derived)[0] == pytest.approx(np.log(2) / ends(model.estimates)[0, ::-1])


def test_a_rate_that_is_too_fast_to_see_has_only_a_lower_limit():
    known = single({"y": plain("y")}, process("d[y] = -k * y", k=[0, 500]))
    model = fitted(known, {"time": TIME, "y": noisy(10 * np.exp(-30 * TIME), 0.3, seed=1)})
    rate = model.estimates[0]
    assert 5 < rate.low < 30 and rate.high == 500 and rate.determined
    assert all(0 <= own.parameters["p0(x).k"] <= 500 for own in model.draws(200))


def test_five_measurements_beside_sixty_one_have_their_own_degrees_of_freedom():
    known = single({"y": plain("y"), "z": plain("z")}, process("d[y] = a", "d[z] = b", a=[-99, 99], b=[-99, 99]))
    time = np.linspace(0, 6, 61)
    y, z = noisy(2 * time, 0.1), np.where(np.arange(61) % 15, np.nan, noisy(9 - time, 0.5, seed=1))
    model = fitted(known, {"time": time, "y": y, "z": z})
    for estimate, column in zip(model.estimates, (y, z), strict=False):
        rows = np.isfinite(column)
        values, covariance, quantile = regression(np.c_[time, np.ones(61)][rows], column[rows])
        half = quantile * covariance[0, 0] ** 0.5
        assert [values[0] - estimate.low, estimate.high - values[0]] == pytest.approx([half, half], rel=0.03)


LINE = single({"y": plain("y")}, process("d[y] = a", a=[-99, 99]))


def lines(slopes, seed=0):
    return [{"time": TIME, "y": noisy(1 + slope * TIME, 0.1, 100 * seed + k)} for k, slope in enumerate(slopes)]


def test_experiments_that_differ_give_the_t_interval_of_their_own_slopes():
    data = lines([1.0, 1.5, 0.7, 1.2, 2.0, 0.9])
    slopes = [np.polyfit(TIME, own["y"], 1)[0] for own in data]
    known = single({"y": plain("y", 1)}, process("d[y] = a", a=[-99, 99]))
    expected = stats.t.interval(0.95, 5, np.mean(slopes), stats.sem(slopes))
    for model in fitted(LINE, data), fitted(known, data):
        assert ends(model.estimates)[0] == pytest.approx(expected, rel=0.05)
        drawn = [own.parameters["p0(x).a"] for own in model.draws(1000)]
        assert np.quantile(drawn, [0.025, 0.975]) == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize("spread", [0, 0.3])
def test_intervals_cover_the_mean_slope_whether_experiments_differ_or_not(spread):
    """Of 60 intervals 57 should cover, with a standard deviation of 1.7."""
    covered, widths = 0, []
    for seed in range(60):
        problem = prepared(LINE, lines(noisy(np.ones(5), spread, seed + 999), seed), "auto")
        model = Model(problem, fit(problem, Task(structure("p0"), seed, 0, (Values({"p0(x).a": 1.0}, []),))))
        low, high = ends(model.quick_estimates)[0]
        covered, widths = covered + (low <= 1 <= high), [*widths, high - low]
    error = np.hypot(spread, 0.1 / (4 * TIME.std())) / 5**0.5
    assert covered >= 53 and np.median(widths) < 1.3 * 2 * stats.t.ppf(0.975, 4) * error


def test_draws_stay_in_a_curved_valley_where_experiments_differ():
    """The two saturate differently, but at the level 0.5 both fall at twice that."""
    time = np.linspace(0, 1, 21)
    falls = [integrate(lambda t, y, h=h: -2 * (h + 0.5) * y / (h + y), [1.0], time) for h in (1, 10)]
    data = [{"time": time, "y": noisy(np.ravel(own), 0.01, k)} for k, own in enumerate(falls)]
    known = single({"y": plain("y", 1)}, process("d[y] = -v * y / (h + y)", v=[0, 1e3], h=[0, 1e3]))
    drawn = [own.parameters for own in fitted(known, data).draws(400)]
    rates = [own["p0(x).v"] / (own["p0(x).h"] + 0.5) for own in drawn]
    assert np.quantile(rates, [0.025, 0.975]) == pytest.approx([2, 2], rel=0.12)


def test_a_factor_that_only_the_other_factors_range_limits_is_not_identifiable():
    rates = process("d[y] = -k * q * y", k=[0, 30], q=[0.5, 2])
    known = single({"y": plain("y")}, rates, derived={"rate": "p0(x).k * p0(x).q"})
    model = fitted(known, {"time": TIME, "y": noisy(10 * np.exp(-TIME), 0.1)})
    assert [estimate.determined for estimate in (*model.estimates, *model.derived)] == [False, False, True, True]


def test_a_doubling_time_has_no_interval_if_the_rate_may_have_either_sign():
    derived = {"doubling": "log(2) / p0(x).r", "square": "p0(x).r^2"}
    known = single({"y": plain("y")}, process("d[y] = r * y", r=[-1, 1]), derived=derived)
    model = fitted(known, {"time": TIME, "y": 10 + (-1) ** np.arange(16)})
    doubling, square = model.derived
    assert model.estimates[0].low < 0 < model.estimates[0].high
    assert (doubling.low, doubling.high, doubling.determined) == (-np.inf, np.inf, False)
    assert square.low < 1e-4 * square.high


def test_what_is_derived_from_a_value_on_a_bound_says_so():
    known = single({"y": plain("y")}, process("d[y] = -k * y", k=[0, 0.9]), derived={"half": "log(2) / p0(x).k"})
    assert fitted(known, {"time": TIME, "y": noisy(10 * np.exp(-TIME), 0.1)}).derived[0].note == "on a bound"


def test_a_group_that_no_measurement_informs_has_no_estimate_and_nothing_derived():
    rates = process("d[y] = -y", "d[z] = q * y", q={"range": [0, 3], "by": "g"})
    known = single({"y": plain("y"), "z": plain("z", 0)}, rates, derived={"twice": "2 * p0(x).q"})
    y = noisy(10 * np.exp(-TIME), 0.1)
    model = fitted(
        known,
        [{"time": TIME, "y": y, "z": noisy(10 - y, 0.1, 1), "g": ["a"] * 16}, {"time": TIME, "y": y, "g": ["b"] * 16}],
    )
    found = [own.value for own in (*model.estimates[:2], *model.derived)]
    assert found == pytest.approx([1, np.nan, 2, np.nan], rel=0.05, nan_ok=True)
