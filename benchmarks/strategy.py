"""Leave out each stage of the global strategy in turn, and count the optima that are found and the nominal seconds.

python benchmarks/strategy.py [PETAB.yaml ...] [--trials 5] [--problems cycles ring] [--attempts quick search]

A `quick` attempt is what each structure of a small space gets, and a whole `search` what the leaders get. A `screening`
has fewer starts, and is not polished because the structure trails the leader. A `warm` attempt starts from values that
are each up to half off the best, as another structure's are. The optimum is the least deviance that any attempt or the
planted values reached, and an attempt that ends within 1 of it has found it.
"""

import os

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

import argparse
from pathlib import Path

import numpy as np
from planted import MODEL, PROBLEMS, WITHOUT, attempts, planted_optimum, prepared

from scipm_asp import Space
from scipm_asp.data import load_data
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.types import Problem
from scipm_asp.exchange import load_source
from scipm_asp.fitting.strategy import STRATEGY

_FOUND = 1.0
_FRESH = "nudging", "plain starts", "screening of draws", "central draws", "limit on steps"
STAGES = {
    "quick": (*_FRESH, "settling"),
    "search": (*_FRESH, "hopping", "growing horizon"),
    "screening": ("settling",),
    "warm": ("warm descents", "nudging of warm starts", "settling"),
}


def petab(path):
    source = load_source(path)
    data = load_data(source.library, source.data, by=source.by)
    return PreparedData(Problem(source.library, data)), next(iter(Space(source.library))), None


def measure(problem, structure, planted, kinds, trials):
    """For each kind of attempt and stage left out: the optima found, and the mean nominal seconds."""
    fits, known = {}, [planted] if planted else attempts(problem, structure, "search", [trials])
    for kind in (kind for kind in STAGES if kind in kinds):
        best = min(known, key=lambda fit: fit.deviance)
        for stage in None, *STAGES[kind]:
            fits[kind, stage] = attempts(problem, structure, kind, range(trials), WITHOUT.get(stage, STRATEGY), best)
            known += fits[kind, stage]
    least = min(fit.deviance for fit in known)
    return {
        key: (sum(fit.deviance < least + _FOUND for fit in own), np.mean([fit.seconds for fit in own]))
        for key, own in fits.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("petab", nargs="*", type=Path, help="PEtab problems, which are added to the synthetic ones")
    parser.add_argument("--trials", type=int, default=5, help="seeds for each cell")
    parser.add_argument("--problems", nargs="*", choices=PROBLEMS, default=PROBLEMS, help="the synthetic ones")
    parser.add_argument("--attempts", nargs="+", choices=STAGES, default=STAGES)
    options = parser.parse_args()
    problems = {name: (prepared(name), MODEL, planted_optimum(name)) for name in options.problems}
    problems |= {path.stem: petab(path) for path in options.petab}
    results = {name: measure(*own, options.attempts, options.trials) for name, own in problems.items()}
    for kind in options.attempts:
        heading = [f"{kind}: optima of {options.trials} (nominal seconds)", "All stages"]
        heading += (f"No {stage}" for stage in STAGES[kind])
        rows = {name: [own[kind, stage] for stage in (None, *STAGES[kind])] for name, own in results.items()}
        print("|", " | ".join(heading), "|\n" + "| --- " * len(heading) + "|")
        for name, cells in (rows | {"Sum": np.sum(list(rows.values()), axis=0)}).items():
            print(f"| {name} |", " | ".join(f"{found:.0f} ({seconds:.3f})" for found, seconds in cells), "|")
        print()


if __name__ == "__main__":
    main()
