"""`--loss auto` tells each planted kind of noise from the others. The data are synthetic."""

import numpy as np
import pytest
from scipy.signal import lfilter
from systems import (
    DECAY,
    HUNT,
    HUNTED,
    integrate,
    library,
    process,
    seen,
    short,
    single,
    structure,
    write_table,
)

from scipm_asp import parse_library

GROWTH = process("d[y] = r * y * (1 - y / c)", r=[0, 3], c=[10, 500])
LOGISTIC = single({"y": seen("y")}, GROWTH)
TIME = np.linspace(0, 20, 81)
SEEDS = range(2)


def logistic(time, start=2.0):
    return 100 / (1 + (100 / start - 1) * np.exp(-0.6 * time))


def normal(seed, count=81):
    return np.random.default_rng(seed).standard_normal(count)


def shaken(time, seed, spread=0.06):
    """A logistic culture that is pushed by a random share between its measurements."""
    levels = [2.0]
    for gap, push in zip(np.diff(time), normal(seed, len(time) - 1), strict=True):
        levels.append(logistic(gap, levels[-1]) * np.exp(spread * gap**0.5 * push))
    return np.array(levels)


def correlated(seed, count=81, correlation=0.85):
    return lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], normal(seed, count + 50))[50:]


@pytest.fixture
def fitted(solved):
    return lambda known, data, loss="auto": solved(known, data, loss=loss, effort=0.25).best


@pytest.fixture
def noise_of(fitted):
    return lambda y, time=TIME, known=LOGISTIC: fitted(known, {"time": time, "y": y}).noise["x.y"]


@pytest.mark.parametrize("seed", SEEDS)
def test_constant_noise_is_left_plain(noise_of, seed):
    errors = 2 * normal(seed)
    noise = noise_of(logistic(TIME) + errors)
    assert (noise.family, noise.relative_sd, noise.correlated, noise.wild, noise.stated) == (
        "normal",
        None,
        None,
        [],
        False,
    )
    assert noise.sd == pytest.approx(errors.std(), rel=0.06)


@pytest.mark.parametrize("seed", SEEDS)
def test_noise_in_proportion_to_the_value(noise_of, seed):
    errors = 0.1 * normal(seed)
    noise = noise_of(logistic(TIME, 0.1) * np.exp(errors))
    assert (noise.family, noise.sd, noise.correlated, noise.wild) == ("lognormal", None, None, [])
    assert noise.relative_sd == pytest.approx(errors.std(), rel=0.06)


@pytest.mark.parametrize("seed", SEEDS)
def test_counts_that_fall_to_zero_have_noise_that_grows_with_them(fitted, seed):
    y = np.random.default_rng(seed).poisson(2000 * np.exp(-0.5 * TIME))
    best = fitted(single({"y": seen("y")}, DECAY), {"time": TIME, "y": y})
    noise, rate = best.noise["x.y"], best.estimates[0]
    assert (y == 0).sum() > 5 and noise.relative_sd and noise.sd < 5
    assert rate.value == pytest.approx(0.5, rel=0.05) and rate.high - rate.low < 0.08


def test_a_zero_among_proportional_errors_does_not_pull_the_fit(fitted):
    y = np.round(logistic(TIME, 0.02) * np.exp(0.1 * normal(0)), 1)
    best = fitted(LOGISTIC, {"time": TIME, "y": y})
    assert y[0] == 0 and best.noise["x.y"].relative_sd == pytest.approx(0.1, rel=0.3)
    assert short(best.parameters) == pytest.approx({"r": 0.6, "c": 100}, rel=0.05)


def _gapped(y):
    return np.where((np.arange(len(y)) % 7 == 3) | (abs(np.arange(len(y)) - 45) < 6), np.nan, y)


_UNEVEN = np.append(0, np.sort(np.random.default_rng(9).uniform(0, 20, 80)))
LAYOUTS = {
    "even": (TIME, lambda y: y),
    "uneven": (_UNEVEN, lambda y: y),
    "gaps": (TIME, _gapped),
    "replicates": (TIME, lambda y: np.repeat(y, 3)),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("carried", [False, True])
def test_errors_carry_over_only_where_the_culture_is_shaken(noise_of, carried, layout, seed):
    time, measured = LAYOUTS[layout]
    y = measured(shaken(time, seed) if carried else logistic(time))
    noise = noise_of(y + 0.5 * normal(seed + 99, len(y)), np.repeat(time, len(y) // len(time)))
    assert (noise.correlated in ("dynamics", "both")) if carried else noise.correlated is None
    assert not noise.wild and ("independent" in str(noise)) != carried


@pytest.mark.parametrize("seed", SEEDS)
def test_correlated_measurements_of_a_state_widen_its_intervals(fitted, seed):
    data = {"time": TIME, "y": logistic(TIME) + 3 * correlated(seed)}
    auto, plain = (fitted(LOGISTIC, data, loss) for loss in ("auto", "gaussian"))
    own, narrow = (next(e for e in model.estimates if e.name == "p0(x).c") for model in (auto, plain))
    assert auto.noise["x.y"].correlated and own.high - own.low > 2 * (narrow.high - narrow.low)


@pytest.mark.parametrize("carried", [False, True])
def test_an_observed_formula_of_hidden_states(noise_of, carried):
    flows = "d[gut] = -a * gut", "d[body] = a * gut - k * body", "y = body / 4"
    known = single(
        {"gut": {"initial": 40}, "body": {"initial": 0}, "y": seen("y")}, process(*flows, a=[0.5, 9], k=[0, 0.5])
    )
    time = np.linspace(0, 20, 201)
    exact = 10 / (1 - 0.2) * (np.exp(-0.2 * time) - np.exp(-time))
    noise = noise_of(exact + 0.1 * (correlated(0, 201) if carried else normal(0, 201)), time, known)
    assert noise.correlated == ("measurements" if carried else None) and noise.gain is None
    assert noise.correlation == (pytest.approx(0.85, abs=0.1) if carried else None)


def test_each_variable_has_its_own_noise(solved):
    known = single({"y": seen("y"), "z": seen("z")}, GROWTH, process("d[z] = -k * z", k=[0, 3]))
    data = {"time": TIME, "y": logistic(TIME) + normal(0), "z": 50 * np.exp(-0.3 * TIME + 0.1 * normal(1))}
    run = solved(known, data)
    assert [own.family for own in run.best.noise.values()] == ["normal", "lognormal"]
    assert sum(line.startswith("Noise, chosen from the data") for line in str(run).splitlines()) == 1


def drifting_cycles(seed):
    time, states = np.linspace(0, 80, 161), [np.array([6.0, 1.0])]
    for push in 0.06 * normal(seed, (160, 2)):
        reached = integrate(
            lambda t, y, z: [1.1 * y - 0.5 * y * z, 0.2 * y * z - 0.7 * z], states[-1], [0, 0.5], rtol=1e-6
        )
        states.append(reached[-1] * np.exp(push))
    y, z = (np.array(states) * np.exp(0.02 * normal(seed + 99, (161, 2)))).T
    return {"time": time, "y": y, "z": z}


@pytest.mark.parametrize("hidden", [False, True])
def test_cycles_that_drift_in_phase_are_fitted_and_not_flattened(solved, hidden):
    text = HUNT.replace('"observed": "z"', '"initial": 1') if hidden else HUNT
    best = solved(parse_library(text), drifting_cycles(0), only=HUNTED).best
    assert all(noise.correlated in ("dynamics", "both") for noise in best.noise.values())
    assert short(best.parameters) == pytest.approx({"r": 1.1, "a": 0.5, "e": 0.4, "m": 0.7}, rel=0.3 if hidden else 0.1)


@pytest.mark.parametrize(("row", "factor"), [(0, 10), (12, 10), (30, 0.1), (40, 3)])
def test_a_wild_value_is_named_by_its_line_and_does_not_decide_the_winner(fitted, solved, tmp_path, row, factor):
    rivals = {"feed": process("d[y] = s", s=[-20, 20]), "trend": process("d[y] = b * t", b=[-5, 5])}
    known, time = library({"y": seen("y")}, {"grow": GROWTH, **rivals}), TIME[::2]
    y = logistic(time, 10) + normal(3, len(time))
    clean = fitted(LOGISTIC, {"time": np.delete(time, row), "y": np.delete(y, row)})
    y[row] *= factor
    best = solved(known, write_table(tmp_path / "culture.csv", {"time": time, "y": y})).best
    (wild,) = best.noise["x.y"].wild
    assert (wild.time, wild.value) == (time[row], y[row]) and wild.where.endswith(f"culture.csv:{row + 2}")
    assert best.structure == structure("grow") and short(best.parameters) == pytest.approx(
        short(clean.parameters), rel=2e-3
    )


def test_stated_noise_is_kept_whatever_the_data_say(noise_of):
    known = single({"y": seen("y") | {"noise": "normal"}}, GROWTH)
    noise = noise_of(shaken(TIME, 0) * np.where(TIME == 10, 3, 1), TIME, known)
    assert (noise.family, noise.stated, noise.relative_sd, noise.correlated, noise.wild) == (
        "normal",
        True,
        None,
        None,
        [],
    )


def test_a_run_of_zeros_does_not_make_counts_exact(solved):
    processes = {"die": process("d[y] = -k * y", k=[0, 3]), "crowd": process("d[y] = -c * y * y", c=[0, 1])}
    data = {"time": np.arange(15), "y": [100, 14, 3, 1] + [0] * 11}  # as Poisson counts give at a rate of 1.9
    best = solved(library({"y": seen("y")}, processes), data).best
    assert (best.structure, best.noise["x.y"].wild) == (structure("die"), [])
    assert best.estimates[0].low < 1.7 and best.estimates[0].high > 2.0


def test_zeros_have_at_least_the_noise_of_rounding(noise_of):
    time, known = np.arange(30), single({"y": seen("y")}, process("d[y] = -k * y", k=[0, 3]))
    assert noise_of((50 * np.exp(-time)).round(1), time, known).sd == pytest.approx(0.1 / np.sqrt(2 * np.pi))


def test_copied_rows_count_once(fitted):
    time, y = TIME[::4], logistic(TIME[::4]) + 3 * normal(0, 21)
    once, twice = (fitted(LOGISTIC, {"time": np.tile(time, n), "y": np.tile(y, n)}) for n in (1, 2))
    assert (twice.score.n, twice.noise["x.y"].correlated) == (21, None)
    assert twice.nll == pytest.approx(once.nll, abs=1e-2)
    assert fitted(LOGISTIC, {"time": np.tile(time, 2), "y": np.r_[y, y[:-1], 99]}).score.n == 42


def test_proportional_noise_is_followed_down_many_decades(fitted):
    time, known = np.arange(21), single({"y": seen("y")}, process("d[y] = -k * y", k=[0, 3]))
    logs = 4 - 2 * time + 0.1 * normal(0, 21)
    rate = fitted(known, {"time": time, "y": np.exp(logs)}).estimates[0]
    assert rate.value == pytest.approx(-np.polyfit(time, logs, 1)[0], rel=1e-4)
    assert rate.low < 2 < rate.high


@pytest.mark.parametrize("factor", [3, 10])
def test_a_slip_in_the_first_value_does_not_choose_the_mechanism(solved, factor):
    processes = {"die": process("d[y] = -k * y", k=[0, 3]), "crowd": process("d[y] = -c * y * y", c=[0, 1])}
    time = np.arange(21)
    y = (100 * np.exp(-0.1 * time) + normal(1, 21)) * np.where(time, 1, factor)
    best = solved(library({"y": seen("y")}, processes), {"time": time, "y": y}).best
    assert (best.structure, [own.row for own in best.noise["x.y"].wild]) == (structure("die"), [0])
