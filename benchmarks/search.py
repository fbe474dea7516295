"""Plant random three-by-three food webs, and count those that the default search recovers or beats.

python benchmarks/search.py 101 102 103 [--hidden 1] [--loss gaussian --rank bic] [--jobs 1] [--keep FOLDER]

Each seed plants one web. The mark to reach is the planted structure's score when it is fitted from its true values.
Exits 1 if fewer than nine in ten reach it.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from webs import plant

from scipm_asp import Model, solve
from scipm_asp.fitting.fit import fit
from scipm_asp.fitting.types import Task

SLACK = 0.5  # in the score, for two fits that end at one optimum
COLUMNS = "Seed", "Planted instances", "Outcome", "Score above the planted", "Instances that differ"
COLUMNS += "Fits to the winner", "Fits", "Seconds", "Processor seconds, without workers"


def attempt(seed, folder, hidden, **options):
    """Search for one web, print its row of the table, and give the outcome."""
    web, order = plant(seed, hidden=hidden), {}

    def note(model):
        order.setdefault(model.structure, len(order) + 1)

    began = time.perf_counter(), time.process_time()
    run = solve(web.library, web.data, out=folder / f"web-{seed}", on_model=note, **options)
    seconds, best = (time.perf_counter() - began[0], time.process_time() - began[1]), run.best
    start = web.values._replace(noise=best.values.noise, noise_model=best.values.noise_model)
    planted = Model(
        run.prepared, fit(run.prepared, Task(web.structure, 0, 0, (start,))), None, run.notes.size_penalties
    )
    gap = getattr(best, run.settings.rank) - getattr(planted, run.settings.rank)
    differing = set(best.structure) ^ set(web.structure)
    outcome = "missed" if gap > SLACK else "beaten" if differing else "recovered"
    row = seed, len(web.structure), outcome, f"{gap:+.1f}", len(differing), order[best.structure], run.fitted
    print("|", " | ".join(map(str, (*row, *map(round, seconds)))), "|", flush=True)
    if outcome == "missed":
        print(f"planted: {web.structure}\nfound:   {best.structure}", file=sys.stderr)
    return outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--hidden", type=int, default=0, help="predators of which only the first number is known")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--loss", default="auto")
    parser.add_argument("--rank", choices=["ebic", "bic", "aic", "aicc"])
    parser.add_argument("--max-fits", type=int)
    parser.add_argument("--keep", type=Path, help="a new folder for the runs, which are otherwise deleted")
    options = vars(parser.parse_args())
    seeds, keep = options.pop("seeds"), options.pop("keep")
    print("|", " | ".join(COLUMNS), "|")
    print("| --- " * len(COLUMNS) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        outcomes = Counter(attempt(seed, keep or Path(scratch), **options) for seed in seeds)
    print(f"\nOf {len(seeds)}: {outcomes['recovered']} recovered exactly, {outcomes['beaten']} beaten by another")
    return outcomes["missed"] > 0.1 * len(seeds)


if __name__ == "__main__":
    sys.exit(main())
