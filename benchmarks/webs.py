"""Random food webs with synthetic data, for the benchmarks to find again."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from scipm_asp import Library, Structure, parse_library
from scipm_asp.data.types import Experiment
from scipm_asp.dynamics.system import Assembler
from scipm_asp.dynamics.trajectories import ensemble
from scipm_asp.estimation.types import Values
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.parse import parse_expression
from scipm_asp.expressions.tree import symbol

NOISE = 0.03  # log-normal
USUAL_PREY = 60.0

# Each response's intake per predator, and the intervals that its planted values are drawn from, evenly in logarithms.
# All of them, and the share `e` of the intake that becomes predator, are fitted between 0 and 1.
RESPONSES = {
    "linear": ("a * P.c", {"a": (0.004, 0.02)}),
    "disc": ("a * P.c / (1 + a * h * P.c)", {"a": (0.015, 0.06), "h": (0.25, 0.9)}),
    "sigmoid": ("a * P.c^2 / (1 + a * h * P.c^2)", {"a": (0.0005, 0.004), "h": (0.4, 0.95)}),
    "ivlev": ("a * (1 - exp(-b * P.c))", {"a": (0.6, 0.99), "b": (0.012, 0.05)}),
    "ratio": ("a * P.c / (G.c + a * h * P.c)", {"a": (0.3, 0.9), "h": (0.2, 0.9)}),
    "crowded": ("a * P.c / G.c^m", {"a": (0.02, 0.12), "m": (0.25, 0.7)}),
    "interfering": ("a * P.c / (1 + a * h * P.c + w * G.c)", {"a": (0.03, 0.1), "h": (0.2, 0.8), "w": (0.02, 0.1)}),
}
_RESPONSE = """
  {name}:
    relates: {{G: predator, P: prey}}
    parameters: {{e: [0, 1], {ranges}}}
    equations: ["eaten = G.c * {intake}", "d[P.c] = -eaten", "d[G.c] = e * eaten"]"""
_LIBRARY = """
entity_types:
  prey: {{variables: {{c: {{initial: [0, 1000]}}}}}}
  predator: {{variables: {{c: {{initial: [0, 1000]}}}}}}
processes:
  exponential: {{relates: {{P: prey}}, parameters: {{r: [0, 2]}}, equations: ["d[P.c] = r * P.c"]}}
  logistic:
    relates: {{P: prey}}
    parameters: {{r: [0, 3], q: [0, 0.5]}}
    equations: ["d[P.c] = r * P.c * (1 - q * P.c)"]
  death: {{relates: {{G: predator}}, parameters: {{m: [0, 2]}}, equations: ["d[G.c] = -m * G.c"]}}{responses}
constraints:
  growth: {{type: exactly-one, processes: "exponential(P), logistic(P)"}}
  loss: {{type: necessary, processes: "death(G)"}}
  response: {{type: at-most-one, processes: "{items}"}}
entities: {{{entities}}}
"""


class Web(NamedTuple):
    """A planted model. `data` has a mapping of columns for each experiment."""

    library: Library
    structure: Structure
    values: Values
    data: list[dict[str, np.ndarray]]


def names(side):
    return [f"p{k + 1}" for k in range(side)], [f"g{k + 1}" for k in range(side)]


def library(side, hidden=()):
    """All webs of so many prey by so many predators: 1,073,741,824 structures for three by three.

    The `hidden` predators are not measured, and start from the column of their name and `_start`.
    """
    prey, predators = names(side)
    responses = (
        _RESPONSE.format(name=name, intake=intake, ranges=", ".join(f"{key}: [0, 1]" for key in intervals))
        for name, (intake, intervals) in RESPONSES.items()
    )
    entities = [f"{name}: prey" for name in prey] + [f"{name}: predator" for name in predators if name not in hidden]
    entities += [f"{name}: {{type: predator, variables: {{c: {{initial: {name}_start}}}}}}" for name in hidden]
    items = ", ".join(f"{name}(G, P)" for name in RESPONSES)
    return parse_library(_LIBRARY.format(responses="".join(responses), items=items, entities=", ".join(entities)))


def _draw_model(rng, side, links):
    """Each instance's values, or None if they do not suit the ranges.

    Rates of growth and death are set to balance the links at random abundances, or few dense webs would last.
    """
    prey, predators = names(side)

    def drawn(**intervals):
        return {name: float(np.exp(rng.uniform(*np.log(ends)))) for name, ends in intervals.items()}

    level = drawn(**dict.fromkeys(prey, (20, 80)), **dict.fromkeys(predators, (10, 60)))
    model, flow = {}, dict.fromkeys(level, 0.0)
    for eater, eaten in rng.permutation(list(product(predators, prey)))[:links]:
        response = rng.choice(list(RESPONSES))
        formula, intervals = RESPONSES[response]
        own = model[f"{response}({eater}, {eaten})"] = drawn(e=(0.2, 0.9), **intervals)
        [intake] = evaluate([parse_expression(formula)], own | {"G.c": level[eater], "P.c": level[eaten]})
        flow[eater] += own["e"] * float(intake)
        flow[eaten] += level[eater] * float(intake) / level[eaten]
    for name in prey:
        if rng.random() < 0.15:
            model[f"exponential({name})"] = {"r": flow[name]}
        else:
            own = model[f"logistic({name})"] = drawn(q=(0.004, 0.009))
            own["r"] = flow[name] / (1 - own["q"] * level[name])
    model |= {f"death({name})": {"m": flow[name]} for name in predators}
    return model if all(0.2 < own.get("r", own.get("m", 1)) < 1.8 for own in model.values()) else None


def plant(seed, side=3, experiments=3, rows=41, hidden=0):
    """A random web, with 4 to 6 links if three by three, in which no population dies out or explodes.

    Of the first `hidden` predators, only the initial numbers are known.
    """
    rng, (prey, predators) = np.random.default_rng(seed), names(side)
    known = library(side, predators[:hidden])
    states, time = [f"{name}.c" for name in prey + predators], np.linspace(0, 30, rows)
    blank, sizes = Experiment("", 0.0, time, {}, {}, {}), dict.fromkeys(states, USUAL_PREY)
    links = rng.integers(side + 1, 2 * side + 1)
    while True:
        if not (model := _draw_model(rng, side, links)):
            continue
        structure = Structure.parse("; ".join(model))
        parameters = {f"{label}.{key}": value for label, own in model.items() for key, value in own.items()}
        starts = np.hstack([rng.uniform(15, 100, (experiments, side)), rng.uniform(5, 30, (experiments, side))])
        initial = [dict(zip(states, start.tolist(), strict=True)) for start in starts]
        runs = [replace(blank, initial=own) for own in initial]
        system = Assembler(known).system(structure)
        [exact] = ensemble(system, list(map(symbol, states)), runs, [parameters] * experiments, sizes)
        if not exact.failure and exact.values.min() > 1 and exact.values.max() < 500:
            break
    noisy = (exact.values * rng.lognormal(0, NOISE, exact.values.shape)).reshape(experiments, rows, -1)
    data = [{"time": time, **dict(zip(prey + predators, own.T, strict=True))} for own in noisy]
    for columns, own in zip(data, initial, strict=True):
        for name in predators[:hidden]:
            columns[f"{name}_start"] = np.full_like(columns.pop(name), own.pop(f"{name}.c"))
    return Web(known, structure, Values(parameters, initial), data)
