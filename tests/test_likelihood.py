"""The likelihood and the criteria, against SciPy's distributions and plain NumPy."""

import itertools
import json
import math

import numpy as np
import pytest
from protocols import COUNTS, FALLING, REPLICATES, TIME, TWICE, censored, decay, falling, near
from scipy import optimize, stats
from systems import integrate, library, noisy, process, seen, short, single

from scipm_asp import InputError

QUICK = {"effort": 0.1}
# For each family, SciPy's distribution with the prediction `m` and the scale `s`.
FAMILIES = {
    "normal": stats.norm,
    "lognormal": lambda m, s: stats.lognorm(s, scale=m),
    "student": lambda m, s: stats.t(4, m, s),
    "laplace": stats.laplace,
    "log-laplace": lambda m, s: stats.loglaplace(1 / s, scale=m),
    "poisson": lambda m, s: stats.poisson(m),
    "negative-binomial": lambda m, s: stats.nbinom(1 / s, 1 / (1 + s * m)),
}
DISCRETE = "poisson", "negative-binomial"
CONTINUOUS = [family for family in FAMILIES if family not in DISCRETE]
SCATTERED = np.array([19, 4, 12, 9, 2, 8, 1, 3, 0, 6, 1, 0, 4, 1])


def curve(k, time=TIME):
    return 10 * np.exp(-k * time)


def nll(family, cells, m, s):
    """`<5` and `>5` leave out 5 itself."""
    law, texts = FAMILIES[family](m, s), np.array(cells, str)
    y, discrete = np.array([float(text.lstrip("<>")) for text in texts]), family in DISCRETE
    sides = [np.char.startswith(texts, sign) for sign in "<>"]
    return -np.select(
        sides, [law.logcdf(y - discrete), law.logsf(y)], law.logpmf(y) if discrete else law.logpdf(y)
    ).sum()


def least(function, start):
    """The lowest value of a function of positive numbers."""
    return optimize.minimize(lambda x: function(*np.exp(x)), np.log(start), method="Nelder-Mead", tol=1e-7).fun


def rate(model):
    return model.parameters["p0(x).k"]


@pytest.mark.parametrize("limits", [(-1, 99), (2, 8)], ids=["exact", "censored"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_is_scipys_and_is_fitted_to_its_optimum(solved, family, limits):
    cells = censored(SCATTERED if family in DISCRETE else REPLICATES["values"], *limits)
    best = solved(*falling(family, cells, TWICE)[:2], **QUICK).best
    scale = next(iter(best.values.noise.values()), 1)
    assert best.nll == pytest.approx(nll(family, cells, curve(rate(best), TWICE), scale), abs=1e-6)
    assert best.nll <= least(lambda k, s: nll(family, cells, curve(k, TWICE), s), [rate(best), scale]) + 2e-3
    assert best.k == (1 if family == "poisson" else 2)


@pytest.mark.parametrize("sd", ["0.4", "error", "a * error", "a + b * y", "sqrt(a^2 + (b * y * error)^2)"])
@pytest.mark.parametrize("family", CONTINUOUS)
def test_a_stated_sd_is_the_scale(solved, family, sd):
    error, shared = np.linspace(0.2, 0.5, len(TWICE)), {"a": near(0.2), "b": near(0.05)}
    cells = censored(REPLICATES["values"], *((2, 9) if family == "laplace" else (0, 99)))
    known, data, _ = falling({"family": family, "sd": sd}, cells, TWICE, shared, error=error)
    best = solved(known, data, fit=False).best
    m = curve(0.3, TWICE)
    s = eval(sd.replace("^", "**"), {"sqrt": np.sqrt, "a": 0.2, "b": 0.05, "y": m, "error": error})
    assert best.nll == pytest.approx(nll(family, cells, m, s), abs=1e-6)
    assert best.k == 1 + ("a" in sd) + ("b" in sd)


@pytest.mark.parametrize("sd", ["a * error", "a + b * y"])
def test_the_parameters_of_an_sd_are_fitted(solved, sd):
    error, shared = np.linspace(0.5, 2, len(TWICE)), {"a": near(0.2), "b": near(0.05)}
    values = noisy(curve(0.3, TWICE), 0.05 + 0.1 * curve(0.3, TWICE), 3)
    best = solved(*falling({"family": "normal", "sd": sd}, values, TWICE, shared, error=error)[:2], **QUICK).best

    def cost(k, a, b=1):
        return nll("normal", values, m := curve(k, TWICE), eval(sd, {"a": a, "b": b, "y": m, "error": error}))

    assert best.nll == pytest.approx(cost(**short(best.parameters)), abs=1e-6)
    assert best.nll <= least(cost, [0.3, 0.2, 0.1]) + 2e-3


def test_noise_that_grows_with_the_value_has_the_jacobian_of_its_scale(solved):
    time = np.linspace(0, 24, 120)
    y = 0.5 * np.sinh(noisy(np.arcsinh(curve(0.3, time) / 0.5), 0.1))
    best = solved(single({"y": seen("y", 10)}, decay()), {"time": time, "y": y}, **QUICK).best
    [noise], [sd] = best.values.noise_model, best.values.noise.values()
    assert 0.2 < noise.knee < 1.2 and not (noise.carry or noise.wild) and best.k == 3
    on_scale = stats.norm(np.arcsinh(curve(rate(best), time) / noise.knee), sd).logpdf(np.arcsinh(y / noise.knee))
    assert best.nll == pytest.approx(-np.sum(on_scale - np.log(np.hypot(noise.knee, y))), abs=1e-5)


def wandering(seed, time=TIME):
    return curve(0.3, time) + np.cumsum(noisy(0 * time, 0.2, seed)) + 0.5


@pytest.mark.parametrize("sd", [None, 0.6])
def test_autoregressive_errors_are_multivariate_normal(solved, sd):
    noise = {"family": "normal", "correlated": "measurements"} | ({"sd": sd} if sd else {})
    sets = [{"time": TIME, "y": wandering(seed)} for seed in (1, 2)]
    best = solved(falling(noise)[0], sets, **QUICK).best
    correlation, usual_gap = best.values.noise["noise(x.y).correlation"], np.median(np.diff(TIME))

    def cost(k, correlation, step):
        """A fitted sd is that of what is new at the usual gap, and a stated one that of the whole error."""
        variance = sd**2 if sd else step**2 / (1 - correlation**2)
        law = stats.multivariate_normal(curve(k), variance * correlation ** (abs(TIME - TIME[:, None]) / usual_gap))
        return -sum(law.logpdf(own["y"]) for own in sets)

    found = rate(best), correlation, best.values.noise.get("noise(x.y).sd", 1)
    assert 0.3 < correlation < 0.99 and best.k == (2 if sd else 3)
    assert best.nll == pytest.approx(cost(*found), abs=1e-4)
    assert best.nll <= least(lambda k, c, s: cost(k, min(c, 0.995), s), found) + 2e-3


def test_a_fitted_gain_is_the_steady_kalman_filter(solved):
    time = np.arange(0, 8, 0.25)
    y = noisy(wandering(4, time), 0.15) + 1
    known = single({"y": seen("y") | {"noise": {"family": "normal", "correlated": "dynamics"}}}, decay())
    best = solved(known, {"time": time, "y": y}, **QUICK).best

    def cost(k, state, gain, sd):
        total = 0
        for value in y:
            total -= stats.norm.logpdf(value, state, sd)
            state = (state + gain * (value - state)) * math.exp(-0.25 * k)
        return total

    found = rate(best), best.initial[0]["x.y"], *(best.values.noise[f"noise(x.y).{key}"] for key in ("gain", "sd"))
    assert 0.2 < found[2] < 0.99 and best.k == 4
    assert best.nll == pytest.approx(cost(*found), abs=1e-5)
    assert all(cost(*found * (1 + step)) > best.nll - 1e-3 for step in 0.02 * np.vstack([np.eye(4), -np.eye(4)]))
    assert best.error == pytest.approx(np.mean((found[1] * np.exp(-found[0] * time) - y) ** 2) / y.var())


@pytest.mark.parametrize(
    "prior, law",
    [
        ("normal(0.4, 0.02)", stats.norm(0.4, 0.02)),
        ("lognormal(0.4, 0.1)", stats.lognorm(0.1, scale=0.4)),
        ("laplace(0.4, 0.03)", stats.laplace(0.4, 0.03)),
        ("log-laplace(0.4, 0.1)", stats.loglaplace(10, scale=0.4)),
        ("cauchy(0.4, 0.05)", stats.cauchy(0.4, 0.05)),
        ("gamma(40, 0.01)", stats.gamma(40, scale=0.01)),
        ("exponential(0.05)", stats.expon(scale=0.05)),
        ("rayleigh(0.1)", stats.rayleigh(scale=0.1)),
        ("log-uniform()", stats.loguniform(0.01, 3)),
    ],
)
def test_a_prior_moves_the_fit_but_is_not_in_the_nll(solved, prior, law):
    rates = process("d[y] = -k * y", k={"range": [0.01, 3], "prior": prior})
    known = single({"y": seen("y", 10) | {"noise": {"family": "normal", "sd": 1}}}, rates)
    best = solved(known, [{"time": TIME, "y": FALLING}] * 2, **QUICK).best

    def mode(weight):
        def cost(k):
            return 2 * nll("normal", FALLING, curve(k), 1) - weight * law.logpdf(k)

        return optimize.minimize_scalar(cost, bounds=(0.1, 1), options={"xatol": 1e-9}).x

    assert rate(best) - mode(0) == pytest.approx(mode(1) - mode(0), rel=0.02)
    assert best.nll == pytest.approx(2 * nll("normal", FALLING, curve(rate(best)), 1), abs=1e-6)


def test_a_whole_problem_against_a_plain_evaluator(solved):
    """Two experiments with their own rate and start, a dose, an input, and a family for each variable."""
    variables = {
        "y": seen("y", [1, 20]) | {"dose": "dose", "noise": "lognormal"},
        "z": {"initial": 0},
        "hatched": {"observed": "hatched", "noise": "poisson"},
        "u": {"input": "u"},
    }
    equations = "d[y] = u - v * y / (2 + y)", "d[z] = y - z", "hatched = f * z + 1"
    known = single(variables, process(*equations, v={"range": [0.1, 9], "by": "experiment"}, f=[0, 20]))

    def simulated(v, f, start):
        def rates(t, y, z):
            return [0.1 * t - v * y / (2 + y), y - z]

        early = integrate(rates, [start, 0], TIME[:6])
        y, z = np.vstack([early, integrate(rates, early[-1] + [4, 0], TIME[5:])[1:]]).T
        return y, f * z + 1

    rng, sets = np.random.default_rng(0), []
    for y, hatched in simulated(2, 5, 8), simulated(3, 5, 12):
        cells = censored(y * np.exp(rng.normal(0, 0.1, 10)), 3, 99)
        sets.append(
            {"time": TIME, "y": cells, "hatched": rng.poisson(hatched), "u": TIME / 10, "dose": 4 * (TIME == 3)}
        )
    best = solved(known, sets, effort=0.3).best

    def cost(v1, v2, f, start1, start2, sd):
        runs = zip(sets, (simulated(v1, f, start1), simulated(v2, f, start2)), strict=True)
        return sum(nll("lognormal", e["y"], y, sd) + nll("poisson", e["hatched"], m, 1) for e, (y, m) in runs)

    f, v1, v2 = (value for _, value in sorted(best.parameters.items()))
    found = np.array([v1, v2, f, *(own["x.y"] for own in best.initial), *best.values.noise.values()])
    assert best.k == 6 and best.nll == pytest.approx(cost(*found), abs=1e-5)
    assert all(cost(*found * (1 + step)) > best.nll for step in 0.01 * np.vstack([np.eye(6), -np.eye(6)]))


def test_criteria_by_brute_force(solved):
    terms = {"lose": "-k * y", "feed": "k", "crowd": "-k * y^2", "drain": "-k"}
    known = library(
        {"y": seen("y") | {"noise": "normal"}},
        {name: process(f"d[y] = {term}", k=[0, 1]) for name, term in terms.items()},
        constraints={"one": {"type": "at-most-one", "processes": ["feed", "drain"]}},
    )
    run, n = solved(known, {"time": TIME, "y": FALLING}, **QUICK), len(TIME)
    valid = [s for size in range(5) for s in itertools.combinations(terms, size) if not {"feed", "drain"} <= set(s)]
    assert len(run.models) == len(valid)
    for model in run.models:
        size = len(model.processes)
        k, deviance = size + 2, n * (1 + math.log(2 * math.pi * model.error * FALLING.var()))
        assert (model.k, 2 * model.nll) == (k, pytest.approx(deviance))
        assert model.aic == pytest.approx(deviance + 2 * k)
        assert model.aicc == pytest.approx(deviance + 2 * k + 2 * k * (k + 1) / (n - k - 1))
        assert model.bic == pytest.approx(deviance + k * math.log(n))
        assert model.ebic == pytest.approx(model.bic + 2 * math.log(sum(len(s) <= size for s in valid)))
    evidence = np.exp([-model.ebic / 2 for model in run.models])
    assert [model.weight for model in run.models] == pytest.approx(evidence / evidence.sum())


@pytest.mark.parametrize("loss", ["gaussian", "nmse", "sse", "log"])
def test_a_named_loss_has_the_nll_of_its_noise(solved, loss):
    known = single({"y": seen("y", 10), "z": seen("z", 1)}, process("d[y] = -k * y", "d[z] = k * y", k=[0, 3]))
    measured = np.array([REPLICATES["values"], noisy(11 - curve(0.3, TWICE), 0.1, 1)])
    best = solved(known, {"time": TWICE, "y": measured[0], "z": measured[1]}, loss=loss, **QUICK).best
    simulated = np.array([curve(rate(best), TWICE), 11 - curve(rate(best), TWICE)])
    errors = np.log(simulated / measured) if loss == "log" else simulated - measured
    spread = measured.std(axis=1, keepdims=True) if loss == "nmse" else 1
    sd = spread * np.sqrt(np.mean((errors / spread) ** 2, axis=None if "se" in loss else 1, keepdims=True))
    assert best.nll == pytest.approx(
        nll(
            "lognormal" if loss == "log" else "normal", measured.ravel(), simulated.ravel(), (sd + 0 * measured).ravel()
        )
    )
    fitted, n = 1 + (1 if "se" in loss else 2), measured.size
    assert best.aicc - best.bic == pytest.approx(2 * fitted * n / (n - fitted - 1) - math.log(n))


@pytest.mark.parametrize("family", ["normal", "lognormal", "poisson"])
def test_the_null_model_is_each_experiments_mean(solved, family):
    sets = np.array([COUNTS + 1, 2 * COUNTS + 3])
    null = solved(falling(family)[0], [{"time": TIME, "y": y} for y in sets], **QUICK).null
    scaled = np.log(sets) if family == "lognormal" else sets
    means = np.repeat(scaled.mean(axis=1), len(TIME))
    sd, means = np.std(scaled.ravel() - means), np.exp(means) if family == "lognormal" else means
    assert null.nll == pytest.approx(nll(family, sets.ravel(), means, sd), abs=1e-5)
    assert null.error == pytest.approx(np.mean((sets.ravel() - means) ** 2) / sets.var(), rel=1e-4)
    assert null.k == (2 if family == "poisson" else 3)


def test_no_fit_scores_the_guesses_and_fits_only_the_open_noise(solved):
    data = {"time": TIME, "y": noisy(curve(0.5), 0.1)}
    best = solved(falling("normal")[0], data, fit=False).best
    assert best.parameters == {"p0(x).k": 0.3}
    assert best.nll == pytest.approx(
        nll("normal", data["y"], curve(0.3), np.sqrt(np.mean((curve(0.3) - data["y"]) ** 2)))
    )
    with pytest.raises(InputError, match=r"p0\(x\).k has none"):
        solved(single({"y": seen("y", 10)}, process("d[y] = -k * y", k=[0, 3])), data, fit=False)


@pytest.mark.parametrize("loss", ["auto", "gaussian"])
def test_a_constant_column_does_not_flatter_the_error(solved, loss):
    known = single({"y": seen("y", 10), "z": seen("z", 3)}, decay())
    best = solved(known, {"time": TIME, "y": FALLING, "z": 3 + 0 * TIME}, loss=loss, **QUICK).best
    assert best.error == pytest.approx(math.sqrt(np.mean((curve(rate(best)) - FALLING) ** 2) / FALLING.var()))


@pytest.mark.parametrize(
    "noise, values, time",
    [
        (None, [3.0], [0]),
        (None, [3.0, 3.2, 2.9], [0, 0, 0]),
        (None, ["<5"] * 10, TIME),
        (None, 0 * TIME, TIME),
        ("lognormal", [">5"] * 5 + ["<5"] * 5, TIME),
        ({"correlated": True}, [*FALLING, 0.1], [*TIME, np.inf]),
        ({"correlated": "measurements"}, np.repeat(FALLING, 2), np.repeat(TIME, 2)),
        ({"correlated": "dynamics"}, censored(FALLING, 2, 9), TIME),
    ],
)
def test_odd_data_give_a_whole_result(solved, noise, values, time):
    run = solved(*falling(noise or {}, values, time)[:2], **QUICK)
    assert math.isfinite(run.best.nll) and math.isfinite(run.null.nll)
    assert json.loads(json.dumps(run.to_dict(), allow_nan=False))["models"][0]["nll"] == run.best.nll
    assert "p0(x)" in str(run) and "<svg" in run.report().read_text("utf-8")


@pytest.mark.parametrize(
    "noise, values, time, message",
    [
        ("lognormal", [9, 4, 0], [0, 1, 2], "must be above 0"),
        ("poisson", [9, 4.5, 0], [0, 1, 2], "whole number"),
        ({"correlated": "dynamics"}, [9, 4, 0], [0, 1, np.inf], "measured at rest"),
        ({"sd": "error", "correlated": True}, [9, 4, 5], [0, 1, 1], "replicates"),
    ],
)
def test_data_that_a_noise_cannot_have_are_refused(solved, noise, values, time, message):
    with pytest.raises(InputError, match=message):
        solved(*falling(noise, values, time, error=[1, 2, 3])[:2])


def test_a_state_that_starts_at_0_cannot_be_measured_above_it_under_lognormal_noise(solved):
    known = single({"y": seen("y", 0) | {"noise": "lognormal"}}, process("d[y] = k", k=[0, 2]))
    with pytest.raises(InputError, match="0.1 at time 0, but must be its initial value"):
        solved(known, {"time": TIME, "y": TIME + 0.1})
    assert rate(solved(known, {"time": TIME, "y": ["<0.2", *TIME[1:]]}, **QUICK).best) == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(("initial", "first"), [(0, 0), (0, 0.1), (None, 0)])
def test_an_sd_that_is_0_at_the_start_is_refused(solved, initial, first):
    known = single({"y": seen("y", initial) | {"noise": {"sd": "0.1 * y"}}}, process("d[y] = k", k=[0, 2]))
    with pytest.raises(InputError, match="its 'sd' is 0 there"):
        solved(known, {"time": TIME, "y": [first, *TIME[1:]]})


@pytest.mark.parametrize(
    ("noise", "rank", "shown"), [({"sd": 1}, None, True), ("normal", "nll", True), ("normal", None, False)]
)
def test_nll_is_printed_where_it_ranks_or_each_sd_is_stated(solved, noise, rank, shown):
    known = single({"y": seen("y", 0) | {"noise": noise}}, process("d[y] = k", k=[0, 2]))
    run = solved(known, {"time": TIME, "y": TIME + np.cos(TIME)}, rank=rank, **QUICK)
    assert (" nll " in str(run) and f"{run.best.nll:.2f}" in str(run)) == shown


@pytest.mark.filterwarnings("error")
def test_a_curvature_that_overflows_gives_no_standard_errors(solved):
    known = single({"y": seen("y", 0) | {"noise": {"sd": 1e-150}}}, process("d[y] = k", k=[0, 2]))
    assert solved(known, {"time": TIME, "y": TIME + np.cos(TIME)}, **QUICK).best.estimates[0].standard_error is None
