"""Time each command and its API call on a usual problem, and with each of its sizes in turn ten times as large.

python benchmarks/commands.py [entities] [processes] [rows] [experiments] [fits] [--fits 20]

The problem is synthetic: pools that drain by one of several laws, with up to three flows between them.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads would count as time

import argparse
import shlex
import subprocess
import sys
import tempfile
from contextlib import chdir
from itertools import islice
from pathlib import Path

import numpy as np

from scipm_asp import Space, check, learn, load_library, open_run, solve

_LIBRARY = """
entity_types:
  pool: {{variables: {{c: {{}}}}}}
processes:
  flow:
    relates: {{A: pool, B: pool}}
    parameters: {{rate: [0, 1]}}
    equations: ["d[A.c] = -rate * A.c", "d[B.c] = rate * A.c"]{drains}
constraints:
  drain: {{type: exactly-one, processes: "{items}"}}
max_processes: {most}
entities: {{{entities}}}
"""
_DRAIN = """
  drain_{k}: {{relates: {{A: pool}}, parameters: {{rate: [0, 2]}}, equations: ["d[A.c] = -rate * A.c^{order}"]}}"""


def write_problem(entities, processes, rows, experiments):
    """Write `pools.yaml` and `pools.csv`, in which every pool drains by the first law."""
    pools, laws = [f"p{k}" for k in range(entities)], range(processes - 1)
    text = _LIBRARY.format(
        drains="".join(_DRAIN.format(k=k, order=1 + k / len(laws)) for k in laws),
        items=", ".join(f"drain_{k}(A)" for k in laws),
        most=entities + 3,
        entities=", ".join(f"{pool}: pool" for pool in pools),
    )
    Path("pools.yaml").write_text(text)
    rng, time = np.random.default_rng(0), np.linspace(0, 10, rows)[:, None]
    exact = rng.uniform(1, 5, (experiments, 1, entities)) * np.exp(-rng.uniform(0.1, 0.5, entities) * time)
    noisy = exact + rng.normal(0, 0.02, exact.shape)
    table = np.vstack([np.hstack([np.full_like(time, k), time, own]) for k, own in enumerate(noisy)])
    np.savetxt("pools.csv", table, "%.6g", ",", header=",".join(["batch", "time", *pools]), comments="")


def jobs(fits):
    """By name, each command's arguments and the API call that does the same."""

    def space():
        return Space(load_library("pools.yaml"))

    return {
        "count": ("count pools.yaml", lambda: space().count()),
        "count --breakdown": ("count pools.yaml --breakdown", lambda: space().breakdown()),
        "list --limit 1000": ("list pools.yaml --limit 1000", lambda: list(islice(space(), 1000))),
        "list --sample 1000": ("list pools.yaml --sample 1000", lambda: space().sample(1000)),
        "facts": ("facts pools.yaml", lambda: space().facts),
        "explain": ("explain pools.yaml --structure 'flow(p0, p1)'", lambda: space().why_invalid("flow(p0, p1)")),
        "check": ("check pools.yaml pools.csv --by batch", lambda: check("pools.yaml", "pools.csv", by="batch")),
        "solve": (
            f"solve pools.yaml pools.csv --by batch --search sample --max-fits {fits} --jobs 1 --out run",
            lambda: solve("pools.yaml", "pools.csv", by="batch", search="sample", max_fits=fits, jobs=1),
        ),
        "show": ("show run", lambda: str(open_run("run"))),
        "report": ("report run", lambda: open_run("run").report()),
        "simulate --top 10": ("simulate run --top 10", lambda: open_run("run").simulate(top=10).export()),
        "export --format sbml": ("export run --format sbml", lambda: open_run("run").export(format="sbml")),
        "export --format csv": ("export run --format csv", lambda: open_run("run").export(format="csv")),
        "learn": ("learn pools.yaml run", lambda: learn("pools.yaml", "run")),
    }


def seconds(work, *arguments, **options):
    """Processor time, with that of child processes."""
    before = sum(os.times()[:4])
    work(*arguments, **options)
    return sum(os.times()[:4]) - before


def column(fits, **sizes):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        write_problem(**sizes)
        cells = {}
        for name, (arguments, call) in jobs(fits).items():
            command = [sys.executable, "-m", "scipm_asp", *shlex.split(arguments)]
            cells[name] = f"{seconds(subprocess.run, command, capture_output=True, check=True):.1f}"
            cells[name] += f" / {seconds(call):.2f}"
        return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", nargs="*", help="those to enlarge; by default all five")
    parser.add_argument("--fits", type=int, default=20, help="the usual number of structures to fit")
    options = parser.parse_args()
    usual = {"entities": 4, "processes": 5, "rows": 50, "experiments": 2, "fits": options.fits}
    if unknown := set(options.sizes) - usual.keys():
        parser.error(f"there is no size {unknown.pop()}")
    column(**usual | {"fits": 2})  # so that the API's times leave out its imports
    columns = {"Usual": column(**usual)}
    for name in options.sizes or usual:
        columns[f"{10 * usual[name]:,} {name}"] = column(**usual | {name: 10 * usual[name]})
    print("| Processor seconds: command / API |", " | ".join(columns), "|\n" + "| --- " * (len(columns) + 1) + "|")
    for name in columns["Usual"]:
        print(f"| `{name}` |", " | ".join(cells[name] for cells in columns.values()), "|")


if __name__ == "__main__":
    main()
