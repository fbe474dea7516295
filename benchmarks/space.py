"""Time the structure space, in processor seconds, and print Markdown tables. Exits 1 if a target is missed.

python benchmarks/space.py
"""

import contextlib
import subprocess
import sys
import time

import clingo
import psutil

from scipm_asp.library import load_library
from scipm_asp.space import Space, digits

MAIN = "from scipm_asp.cli import main; main()"


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def command(*arguments):
    """The command's processor seconds and peak megabytes, read every 10 ms."""
    child = psutil.Popen([sys.executable, "-c", MAIN, *arguments], stdout=subprocess.DEVNULL)
    seconds = peak = 0
    while child.poll() is None:
        with contextlib.suppress(psutil.Error):
            seconds, peak = sum(child.cpu_times()[:2]), max(peak, child.memory_info().rss)
        time.sleep(0.01)
    assert child.returncode == 0
    return seconds, peak / 2**20


def entities(side):
    """What makes the paper's Table 1 a web of `side` prey by `side` predators."""
    return {f"{kind[0]}{k}": kind for kind in ("producer", "grazer") for k in range(3, side + 1)}


def table(*rows):
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("|", " | ".join(row), "|")
    print()


def listing():
    space, control = Space(load_library("table1_2012")), clingo.Control(["0"])
    for text in (space.facts, *space.encodings.values()):
        control.add("base", [], text)
    control.ground([("base", [])])
    bare, _ = timed(control.solve)
    assert control.statistics["summary"]["models"]["enumerated"] == space.count()
    _, few_megabytes = command("list", "table1_2012", "--limit", "1000")
    seconds, megabytes = command("list", "table1_2012")
    table(
        ["Listing 345,744 structures", "Seconds", "Times bare clingo", "Peak MB", "Peak MB for the first 1,000"],
        ["Bare clingo, printing nothing", f"{bare:.2f}", "1", "", ""],
        ["`scipm-asp list`", f"{seconds:.2f}", f"{seconds / bare:.1f}", f"{megabytes:.0f}", f"{few_megabytes:.0f}"],
    )
    return seconds < 10 * bare and megabytes < 1.2 * few_megabytes


def web(side):
    """A row of the table, the grounding time for each instance, and the time of the whole command."""
    library = load_library("table1_2012", entities=entities(side))
    grounding, space = timed(lambda: Space(library))
    counting, count = timed(space.count)
    assert count == 4**side * (2**side - 1) ** side * 7 ** (side * side)
    sampling, drawn = timed(lambda: space.sample(100))
    moving, _ = timed(lambda: space.neighbours(drawn[0], limit=100))
    whole, _ = command("count", "table1_2012", *(f"--entity={name}={kind}" for name, kind in entities(side).items()))
    each = 1e6 * grounding / len(space.instances)
    row = [f"{side} by {side}", f"{len(space.instances):,}", f"{len(digits(count)):,}", f"{each:.0f}"]
    return row + [f"{seconds:.2f}" for seconds in (grounding, counting, sampling, moving, whole)], each, whole


def webs():
    rows, each, whole = zip(*map(web, (5, 10, 20, 30)), strict=True)
    heading = ["Web", "Instances", "Digits in the count", "Grounding, µs an instance", "Grounding", "Counting"]
    table([*heading, "100 samples", "100 neighbours", "`scipm-asp count`"], *rows)
    return each[-1] < 1.5 * each[1] and whole[-1] < 10


if __name__ == "__main__":
    sys.exit(not all([listing(), webs()]))
