"""How often the default 95% intervals and bands hold the truth under realistic noise, and what `auto` costs.

python benchmarks/evidence.py [cover] [sparse] [examples] [--trials 10] [--seed 0]

cover     A synthetic logistic culture under five kinds of noise, fitted among four structures. The intervals are those
          of the planted structure. The bands are those of `simulate`, past the end of the data: the plain one must hold
          the curve without noise, and the one with `--noise` a new measurement of a new culture.
sparse    One variable with 5 measurements beside one with 61.
examples  Processor time under `auto` and `gaussian` on each bundled example, and whether its planted model is first.
"""

import os

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")  # idle threads would count as time

import argparse
import tempfile
import time
from contextlib import chdir
from functools import partial

import numpy as np
from make_examples import EXAMPLES, PLANTED
from scipy.signal import lfilter

from scipm_asp import InputError, Structure, parse_library, solve
from scipm_asp.dynamics.kernel.loader import load_kernel

CULTURE = """
entity_types: {species: {variables: [n]}}
processes:
  logistic:
    relates: {X: species}
    parameters: {r: [0, 5], K: [20, 2000]}
    equations: ["d[X.n] = r * X.n * (1 - X.n / K)"]
  gompertz:
    relates: {X: species}
    parameters: {r: [0, 5], K: [20, 2000]}
    equations: ["d[X.n] = r * X.n * log(K / X.n)"]
  inflow: {relates: {X: species}, parameters: {s: [0, 50]}, equations: ["d[X.n] = s"]}
constraints: {growth: {type: exactly-one, processes: "logistic(X), gompertz(X)"}}
entities: {n: species}
derived:
  doubling_time: log(2) / logistic(n).r
  largest_yield: logistic(n).r * logistic(n).K / 4
"""
GROWTH, RATE, CAPACITY, START = Structure.parse("logistic(n)"), 0.45, 240.0, 12.0
TRUTH = {
    "logistic(n).r": RATE,
    "logistic(n).K": CAPACITY,
    "doubling_time": np.log(2) / RATE,
    "largest_yield": RATE * CAPACITY / 4,
}
TIMES, MEASURED, AHEAD = np.arange(0, 36, 0.5), 56, [58, 64, 71]  # the rows up to MEASURED are fitted

PAIR = """
entity_types: {pool: {variables: [c]}}
processes:
  decay: {relates: {X: pool}, parameters: {k: [0, 5]}, equations: ["d[X.c] = -k * X.c"]}
constraints: {both: {type: necessary, processes: "decay(X)"}}
entities: {dense: pool, sparse: pool}
"""


def grown(start, span):
    return CAPACITY / (1 + (CAPACITY / start - 1) * np.exp(-RATE * span))


def shaken(rng, steps=10):
    """The environment changes the growth rate at random, and the measurements have a little noise of their own."""
    step, path = (TIMES[1] - TIMES[0]) / steps, [START]
    for push in rng.normal(0, 0.05 * step**0.5, steps * (len(TIMES) - 1)):
        path.append(grown(path[-1], step) * np.exp(push))
    return np.array(path[::steps]) + rng.normal(0, 2, len(TIMES))


def correlated(rng, correlation=0.8):
    errors = lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], rng.standard_normal(2 * len(TIMES)))
    return errors[len(TIMES) :]


CURVE = grown(START, TIMES)
NOISES = {
    "independent": lambda rng: rng.normal(CURVE, 7),
    "correlated": lambda rng: CURVE + 7 * correlated(rng),
    "proportional": lambda rng: CURVE * rng.lognormal(0, 0.1, len(TIMES)),
    "counted": lambda rng: rng.poisson(CURVE).astype(float),
    "environmental": shaken,
}


def solved(library, data, **options):
    return solve(library, data, jobs=1, out=tempfile.mkdtemp(dir="."), **options)


def covers(estimates, truth):
    return [own.low <= truth[own.name] <= own.high for own in estimates if own.name in truth]


def culture_trial(draw, rng):
    run = solved(parse_library(CULTURE), {"time": TIMES[:MEASURED], "n": draw(rng)[:MEASURED]})
    planted = run.model(GROWTH.id)

    def band_holds(values, noise):
        band = run.simulate(TIMES[AHEAD], noise=noise)
        return np.mean((band["n.n.low"] <= values[..., AHEAD]) & (values[..., AHEAD] <= band["n.n.high"]))

    return (
        np.mean(covers(planted.estimates, TRUTH)),
        np.mean(covers(planted.derived, TRUTH)),
        band_holds(CURVE, False),
        band_holds(np.array([draw(rng) for _ in range(20)]), True),
        planted.rank == 1,
        planted.weight < 0.01,
    )


def table(heading, rows):
    print("|", " | ".join(heading), "|\n" + "| --- " * len(heading) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()


def shares(trial, trials, seed):
    return (
        f"{share:.0%}" for share in np.mean([trial(np.random.default_rng([seed, k])) for k in range(trials)], axis=0)
    )


def cover(trials, seed):
    heading = "Parameters", "Derived", "Band", "Band with noise", "Truth first", "Truth under 1% weight"
    rows = ([name, *shares(partial(culture_trial, draw), trials, seed)] for name, draw in NOISES.items())
    table([f"Noise, {trials} data sets each", *heading], rows)


def sparse_trial(rng):
    times, truth = np.linspace(0, 6, 61), {"decay(dense).k": 0.8, "decay(sparse).k": 0.3}
    dense, sparse = (rng.normal(10 * np.exp(-rate * times), 0.3) for rate in truth.values())
    data = {"time": times, "dense": dense, "sparse": np.where(np.arange(61) % 15, np.nan, sparse)}
    return covers(solved(parse_library(PAIR), data).best.estimates, truth)


def sparse(trials, seed):
    heading = f"{trials} data sets", "Rate from 61 measurements", "Rate from 5"
    table(heading, [["Cover", *shares(sparse_trial, trials, seed)]])


def example_row(name, seed):
    seconds, first = {}, {}
    for loss in "auto", "gaussian":
        began = time.process_time()
        try:
            run = solved(EXAMPLES / name / "library.yaml", EXAMPLES / name / "data.csv", loss=loss, seed=seed)
        except InputError:
            if loss == "auto":
                raise
            return name, f"{seconds['auto']:.1f}", "refuses the data", "", first["auto"], ""
        seconds[loss] = time.process_time() - began
        first[loss] = "yes" if run.best.structure == Structure.parse(PLANTED[name][0]) else "no"
    ratio = seconds["auto"] / seconds["gaussian"]
    return name, *(f"{own:.1f}" for own in (*seconds.values(), ratio)), *first.values()


def examples(trials, seed):
    heading = "Example", "Seconds, `auto`", "`gaussian`", "Ratio", "Planted first, `auto`", "`gaussian`"
    table(heading, (example_row(name, seed) for name in PLANTED))


def main():
    parts = {"cover": cover, "sparse": sparse, "examples": examples}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="by default all three")
    parser.add_argument("--trials", type=int, default=10, help="data sets for each row of cover")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    load_kernel()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        sparse_trial(np.random.default_rng(0))  # so that no time includes the imports
        for name in options.parts or parts:
            parts[name](options.trials, options.seed)


if __name__ == "__main__":
    main()
