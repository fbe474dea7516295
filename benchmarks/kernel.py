"""How the kernel's time grows with a model's size, and how well its nominal time follows the real one.

python benchmarks/kernel.py [stiff] [entities] [cost]

Prints Markdown tables. All times are processor times in this process.
"""

import argparse
import time

import numpy as np
from scaling import heading, row
from webs import plant

from scipm_asp import Space, parse_library
from scipm_asp.data import load_data
from scipm_asp.dynamics.compiled import Accuracy
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.problem import estimation
from scipm_asp.estimation.types import Problem

ACCURACY = Accuracy(tolerance=1e-4, floor=1e-4, steps=2000)
STARTS = 16


def problem_of(library, data, structure=None):
    prepared = PreparedData(Problem(library, load_data(library, data), "nmse"))
    return estimation(prepared, structure or next(iter(Space(library))))


def chain(states):
    """A row of pools with fitted rates forward and fixed ones back, which differ by up to five decades."""
    variables = ["x0: {initial: 1}", *(f"x{k}: {{initial: 0.1}}" for k in range(1, states - 1))]
    variables.append(f"x{states - 1}: {{initial: 0.1, observed: y}}")
    rates = [10.0 ** (k % 5) for k in range(states - 1)]
    equations = [
        equation
        for k, rate in enumerate(rates)
        for equation in (
            f"f{k} = k{k} * C.x{k} - {rate / 10} * C.x{k + 1}^2",
            f"d[C.x{k}] = -f{k}",
            f"d[C.x{k + 1}] = f{k}",
        )
    ]
    ranges = ", ".join(f"k{k}: [{rate / 3}, {rate * 3}]" for k, rate in enumerate(rates))
    library = parse_library(f"""
entity_types: {{chain: {{variables: {{{", ".join(variables)}}}}}}}
processes: {{flow: {{relates: {{C: chain}}, parameters: {{{ranges}}}, equations: {equations}}}}}
constraints: {{all: {{type: necessary, processes: flow}}}}
entities: {{c: chain}}""")
    return problem_of(library, {"time": np.linspace(0, 10, 21), "y": np.linspace(0.1, 1, 21)})


def populations(count):
    """Populations that grow apart from each other, each with three fitted values."""
    library = parse_library(f"""
entity_types: {{population: {{variables: {{c: {{initial: [0.5, 5]}}}}}}}}
processes:
  growth:
    relates: {{P: population}}
    parameters: {{r: [0.3, 2], K: [20, 200]}}
    equations: ["d[P.c] = r * P.c * (1 - P.c / K)"]
constraints: {{all: {{type: necessary, processes: growth(P)}}}}
entities: {{{", ".join(f"p{k}: population" for k in range(count))}}}""")
    times, rng = np.linspace(0, 10, 41), np.random.default_rng(0)
    curves = {f"p{k}": 80 / (1 + 40 * np.exp(-times)) * rng.lognormal(0, 0.05, len(times)) for k in range(count)}
    return problem_of(library, {"time": times, **curves})


def timed(problem, accuracy=ACCURACY, starts=STARTS, **options):
    """The least time of three runs from random starts, and the compiled model of one."""
    values, best = problem.box.value(np.random.default_rng(0).random((starts, len(problem.unknowns)))), np.inf
    for _ in range(3):
        compiled, began = problem.compiled(), time.process_time()
        compiled.run(values, accuracy, **options)
        best = min(best, time.process_time() - began)
    return best, compiled


def stiff():
    heading("States", "Microseconds for a step of eight starts with sensitivities", "Times the first")
    first = None
    for states in 20, 40, 80:
        seconds, compiled = timed(chain(states), curvature=True)
        each = seconds / compiled.meter.work.steps
        first = first or each
        row(states, f"{1e6 * each:.0f}", f"{each / first:.1f}")


def entities():
    heading("Populations", "Milliseconds for ten iterations of sixteen starts", "Times a tenth as many")
    for count in 2, 4:
        few, many = (timed(populations(own), iterations=10)[0] for own in (count, 10 * count))
        row(count, f"{1e3 * few:.2f}", "")
        row(10 * count, f"{1e3 * many:.2f}", f"{many / few:.1f}")


def problems():
    webs = {
        "Web of 2": plant(0, 1, 1),
        "Web of 4, long": plant(0, 2, 1, 2000),
        "Web of 6, ten experiments": plant(0, 3, 10),
    }
    found = {name: problem_of(web.library, web.data, web.structure) for name, web in webs.items()}
    return (
        found | {f"Chain of {n}": chain(n) for n in (5, 20, 80)} | {f"{n} populations": populations(n) for n in (1, 30)}
    )


def cost():
    heading("Model", "Nominal time as a share of the real one: simulating", "Descending", "Descending from one start")
    for name, problem in problems().items():
        runs = timed(problem, starts=4 * STARTS), timed(problem, iterations=5), timed(problem, starts=1, iterations=20)
        row(name, *(f"{compiled.seconds / seconds:.2f}" for seconds, compiled in runs))


def main():
    parts = {part.__name__: part for part in (stiff, entities, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="by default all three")
    chosen = parser.parse_args().parts
    if unknown := set(chosen) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    for name in chosen or parts:
        parts[name]()


if __name__ == "__main__":
    main()
