"""Plant random three-by-three food webs, and count those that the default search recovers or beats by BIC.

python benchmarks/search.py 101 102 103 [--jobs 1] [--loss nmse] [--keep FOLDER]

Each seed plants one web. The mark to reach is the planted structure's BIC when it is fitted from its true values.
Exits 1 if fewer than nine in ten reach it.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from webs import plant

from scipm_asp import Model, solve
from scipm_asp.fitting.fit import fit
from scipm_asp.fitting.types import Task

SLACK = 0.5  # in BIC, for two fits that end at one optimum


def attempt(seed, folder, **options):
    """Search for one web, print its row of the table, and say whether the search reached the mark."""
    web, began = plant(seed), time.perf_counter()
    run = solve(web.library, web.data, out=folder / f"web-{seed}", **options)
    seconds = time.perf_counter() - began
    planted = Model(run.bench, fit(run.bench, Task(web.structure, seed=0, starts=0, hints=(web.values,))))
    gap, differing = run.best.bic - planted.bic, set(run.best.structure) ^ set(web.structure)
    outcome = "missed" if gap > SLACK else "beaten" if differing else "recovered"
    row = seed, len(web.structure), outcome, f"{gap:+.1f}", len(differing), f"{run.fitted:,}", f"{seconds:.0f}"
    print("|", " | ".join(map(str, row)), "|", flush=True)
    if outcome == "missed":
        print(f"planted: {web.structure}\nfound:   {run.best.structure}", file=sys.stderr)
    return outcome != "missed"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--loss", default="gaussian")
    parser.add_argument("--max-fits", type=int)
    parser.add_argument("--keep", type=Path, help="a new folder for the runs, which are otherwise deleted")
    options = vars(parser.parse_args())
    seeds, keep = options.pop("seeds"), options.pop("keep")
    print("| Seed | Planted instances | Outcome | BIC above the planted | Instances that differ | Fits | Seconds |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        reached = sum(attempt(seed, keep or Path(scratch), **options) for seed in seeds)
    print(f"\nRecovered or beaten: {reached} of {len(seeds)}")
    return reached < 0.9 * len(seeds)


if __name__ == "__main__":
    sys.exit(main())
