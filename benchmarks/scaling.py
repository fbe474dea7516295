"""How time and memory grow with rows, experiments, workers and fits. Prints Markdown tables.

python benchmarks/scaling.py [size] [jobs] [memory] [--fits 20000]

Every search runs in a new process. `jobs` is measured by the clock, so it needs two idle cores.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from threading import Event, Thread
from typing import NamedTuple

import psutil
from webs import plant

from scipm_asp import solve


class Cost(NamedTuple):
    """`megabytes` pairs the structures tried so far with the memory in use, every 20 ms from before the search."""

    processor: float
    clock: float
    megabytes: list[tuple[int, float]]
    ranking: list[tuple[str, float]]


def _measure(library, data, options):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        small = plant(0, side=1, experiments=1, rows=8)
        solve(small.library, small.data, out=folder, max_fits=1, jobs=1)  # so that loading is not counted
    this, done, tried = psutil.Process(), Event(), [0]
    megabytes = [(0, this.memory_info().rss / 2**20)]

    def watch():
        while not done.wait(0.02):
            megabytes.append((tried[0], this.memory_info().rss / 2**20))

    Thread(target=watch, daemon=True).start()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        processor, clock = time.process_time(), time.perf_counter()
        run = solve(library, data, out=folder, on_progress=lambda now: tried.__setitem__(0, now.tried), **options)
        processor, clock = time.process_time() - processor, time.perf_counter() - clock
        done.set()
        return Cost(processor, clock, megabytes, [(str(structure), score) for structure, score in run.scores()])


def measure(library, data, jobs=1, **options):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_measure, library, data, options | {"jobs": jobs}).result()


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def size(fits):
    """The same sample of a two-by-two web's structures, on more and more data."""
    heading("Experiments", "Rows in each", "Processor seconds", "Times the first", "Peak MB", "MB added by the search")
    first = None
    for experiments, rows in (2, 100), (2, 1000), (20, 100):
        web = plant(0, side=2, experiments=experiments, rows=rows)
        cost = measure(web.library, web.data, search="sample", max_fits=max(fits // 2000, 1))
        first, peak = first or cost, max(used for _, used in cost.megabytes)
        ratio, added = cost.processor / first.processor, peak - cost.megabytes[0][1]
        row(experiments, rows, f"{cost.processor:.2f}", f"{ratio:.1f}", f"{peak:.0f}", f"{added:.0f}")


def jobs(fits):
    web = plant(0, side=2)
    one, two = (measure(web.library, web.data, count, search="sample", max_fits=fits // 20) for count in (1, 2))
    heading("Structures", "One job, seconds", "Two jobs, seconds", "Times as fast", "Same ranking")
    row(
        len(one.ranking),
        f"{one.clock:.1f}",
        f"{two.clock:.1f}",
        f"{one.clock / two.clock:.2f}",
        one.ranking == two.ranking,
    )


def memory(fits):
    """Part of a three-by-three web's space on little data, in the order in which clingo streams it."""
    web = plant(0, experiments=1, rows=8)
    cost = measure(web.library, web.data, search="exhaustive", max_fits=fits, effort=0.25)
    heading("Structures tried", "Peak MB so far")
    for count in (fits * tenths // 10 for tenths in (1, 2, 5, 9, 10)):
        row(f"{count:,}", f"{max(used for tried, used in cost.megabytes if tried <= count):.0f}")


def main():
    parts = {part.__name__: part for part in (size, jobs, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="by default all three")
    parser.add_argument("--fits", type=int, default=20_000, help="for `memory`; the others take a share of it")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads would count as time
    for name in options.parts or parts:
        parts[name](options.fits)


if __name__ == "__main__":
    main()
