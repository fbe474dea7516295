"""Fit every structure of a library three ways in one run, and compare processor time and optima found.

python benchmarks/fitting.py [LIBRARY DATA_FOLDER [--files PATTERN]] [--trials 1]

Each CSV file in the folder is a problem of its own. Without arguments, a bundled synthetic example is used.
All errors are `nmse`, from one tight, free-running simulation. A structure's optimum is the least error that any of the
three reached, and a fit within 1% of that has found it. Needs the `benchmarks` extra.
"""

import os

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")  # idle threads would count as time

import argparse
import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from rivals import multiple_shooting, multistart

from scipm_asp import load_library, solve
from scipm_asp.dynamics.kernel.loader import load_kernel
from scipm_asp.fitting.held_out import free_run

EXAMPLE = Path(__file__).resolve().parent.parent / "libraries" / "examples" / "predator_prey"


def error_of(prepared, structure, values):
    data = prepared.problem.data
    runs = [replace(e, initial=e.initial | own) for e, own in zip(data.experiments, values.initial, strict=True)]
    simulated = free_run(prepared, prepared.system(structure), values, runs)
    measured = prepared.measured.values()
    squares = np.concatenate(
        [((simulated[own.name][own.rows] - own.values) / own.values.std()) ** 2 for own in measured]
    )
    return np.nan_to_num(squares.mean(), nan=np.inf)


def compare(library, path, rivals, seed):
    """Print a row for each method. Ours is timed with grounding and saving, and the rivals without their scoring."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        run = solve(library, path, search="exhaustive", loss="nmse", seed=seed, jobs=1, out=folder)
        seconds = {"scipm-asp": time.process_time() - began}
        structures, prepared = [structure for structure, _ in run.scores()], run.prepared
        ours = {model.structure: [model.values] for model in run.models}
        del run  # which closes its file
    candidates = {"scipm-asp": [ours.get(structure, []) for structure in structures]}
    for name, (method, starts) in rivals.items():
        rng, began = np.random.default_rng(seed), time.process_time()
        candidates[name] = [list(method(prepared, structure, starts, rng)) for structure in structures]
        seconds[name] = time.process_time() - began
    errors = {
        name: np.array(
            [min([np.inf, *(error_of(prepared, s, v) for v in own)]) for s, own in zip(structures, found, strict=True)]
        )
        for name, found in candidates.items()
    }
    least = np.min(list(errors.values()), axis=0)
    for name, own in errors.items():
        each, ratio = 1e3 * seconds[name] / len(structures), seconds[name] / seconds["scipm-asp"]
        optima = f"{np.sum(own <= 1.01 * least)} of {len(structures)}"
        print(f"| {path.stem} | {name} | {each:,.0f} | {ratio:.1f} | {own.min():.4g} | {optima} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", nargs="?", default=EXAMPLE / "library.yaml")
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--files", default="*.csv", help="which files of the folder to fit")
    parser.add_argument("--casadi-starts", type=int, default=1, help="0 leaves CasADi out")
    parser.add_argument("--scipy-starts", type=int, default=4, help="0 leaves SciPy out")
    parser.add_argument("--trials", type=int, default=1, help="seeds for each file")
    options = parser.parse_args()
    if not (paths := sorted((options.folder or Path(options.library).parent).glob(options.files))):
        parser.error(f"the data folder has no file that matches {options.files}")
    methods = (
        ("CasADi multiple shooting", multiple_shooting, options.casadi_starts),
        ("SciPy multistart", multistart, options.scipy_starts),
    )
    rivals = {f"{name} (starts: {starts})": (method, starts) for name, method, starts in methods if starts}
    load_kernel()
    print("| Data | Method | Processor ms a structure | Times ours | Best error | Optima |\n" + "| --- " * 6 + "|")
    for path, seed in product(paths, range(options.trials)):
        compare(load_library(options.library), path, rivals, seed)


if __name__ == "__main__":
    main()
