"""Count the fits that guided search needs to reach its winner, with and without learned preferences.

python benchmarks/preferences.py 1 2 3

Each seed plants a population whose growth is the product of its responses to five drivers, each of one of five forms.
The data are synthetic. A change of form has no forecast there, so only the preferences can order the work.
"""

import json
import sys
import tempfile
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from scipy.integrate import solve_ivp

from scipm_asp import parse_library, solve
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.parse import parse_expression

DRIVERS = [f"u{k}" for k in range(5)]
FORMS = {
    "monod": "D.level / (k + D.level)",
    "sigmoid": "D.level^2 / (k^2 + D.level^2)",
    "inhibited": "k / (k + D.level)",
    "optimum": "D.level / k * exp(1 - D.level / k)",
    "saturating": "1 - exp(-D.level / k)",
}
LIBRARY = {
    "entity_types": {
        "population": {"variables": {"n": {}, "supply": {"combine": "product"}}},
        "driver": {"variables": ["level"]},
    },
    "processes": {
        "growth": {
            "relates": {"P": "population"},
            "parameters": {"r": [0, 100], "m": [0, 1]},
            "equations": ["d[P.n] = r * P.supply * P.n - m * P.n^2"],
        },
        **{
            name: {
                "relates": {"P": "population", "D": "driver"},
                "parameters": {"k": [0.1, 10]},
                "equations": [f"P.supply = {form}"],
            }
            for name, form in FORMS.items()
        },
    },
    "constraints": {
        "grows": {"type": "necessary", "processes": "growth"},
        "response": {"type": "exactly-one", "processes": ", ".join(f"{name}(P, D)" for name in FORMS)},
    },
    "entities": {"n": "population"}
    | {name: {"type": "driver", "variables": {"level": {"input": name}}} for name in DRIVERS},
}


def plant(seed):
    rng, time, fine = np.random.default_rng(seed), np.linspace(0, 40, 81), np.linspace(0, 40, 801)
    levels = {name: np.exp(np.sin(time * rng.uniform(0.2, 1.2) + rng.uniform(0, 6))) for name in DRIVERS}
    supply = np.ones_like(fine)
    for level in levels.values():
        form = parse_expression(FORMS[rng.choice(list(FORMS))])
        supply *= evaluate([form], {"D.level": np.interp(fine, time, level), "k": rng.uniform(0.5, 2)})[0]
    growth = 0.5 * supply / supply.mean()
    path = solve_ivp(lambda t, n: np.interp(t, fine, growth) * n - 0.1 * n**2, (0, 40), [2], t_eval=time, max_step=0.05)
    return {"time": time, "n": path.y[0] + 0.05 * rng.standard_normal(len(time)), **levels}


def search(data, learning):
    """The fits up to the winner, all fits, and the winner's BIC."""
    order = {}

    def note(model):
        order.setdefault(model.structure, len(order) + 1)

    switch = nullcontext() if learning else patch("scipm_asp.search.foresight.preferences", return_value={})
    with switch, tempfile.TemporaryDirectory() as folder:
        run = solve(
            parse_library(json.dumps(LIBRARY)), data, loss="gaussian", out=folder, jobs=1, on_model=note, effort=0.5
        )
        return order[run.best.structure], run.fitted, round(run.best.bic, 1)


def main():
    print(
        "| Seed | Learning: fits to the winner | All fits | BIC | Not learning: fits to the winner | All fits | BIC |"
    )
    print("| --- " * 7 + "|")
    for seed in map(int, sys.argv[1:]):
        data = plant(seed)
        print("|", " | ".join(map(str, (seed, *search(data, True), *search(data, False)))), "|", flush=True)


if __name__ == "__main__":
    main()
