"""Time each command and its API call on a usual problem, and with each of its sizes in turn ten times as large.

python benchmarks/commands.py [entities] [processes] [rows] [experiments] [fits] [all] [--commands NAME ...]

The problem is synthetic: pools that drain by one of several laws, with up to three flows between them. Without a
size, only the usual problem is timed; `all` takes the five sizes in turn. Each time is the least of the trials.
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

from scipm_asp import Space, check, evaluate, import_model, learn, load_library, open_run, solve
from scipm_asp.library import init, library_schema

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
    Path("rules.yaml").write_text("constraints: {apart: {type: at-most-one, processes: 'flow(A, _)'}}")
    rng, time = np.random.default_rng(0), np.linspace(0, 10, rows)[:, None]
    exact = rng.uniform(1, 5, (experiments, 1, entities)) * np.exp(-rng.uniform(0.1, 0.5, entities) * time)
    noisy = exact + rng.normal(0, 0.02, exact.shape)
    table = np.vstack([np.hstack([np.full_like(time, k), time, own]) for k, own in enumerate(noisy)])
    np.savetxt("pools.csv", table, "%.6g", ",", header=",".join(["batch", "time", *pools]), comments="")


def new():
    """A path at which there is nothing yet."""
    return Path(tempfile.mkdtemp(dir="."), "new").as_posix()


def jobs(fits, fitted):
    """By name, each command's arguments, if it has a command, and the API call. `fitted` names a parameter."""

    def export(format):
        run = "plain" if format == "petab" else "run"
        return f"export {run} --format {format} --out {{new}}", lambda: open_run(run).export(new(), format=format)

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
            f"solve pools.yaml pools.csv --by batch --search sample --max-fits {fits} --jobs 1 --out {{new}}",
            lambda: str(
                solve("pools.yaml", "pools.csv", by="batch", search="sample", max_fits=fits, jobs=1, out=new())
            ),
        ),
        "solve --no-fit": (
            "solve petab/problem.yaml --no-fit --jobs 1 --out {new}",
            lambda: solve("petab/problem.yaml", fit=False, jobs=1, out=new()),
        ),
        "show": ("show run", lambda: str(open_run("run"))),
        "show --json": ("show run --json", lambda: open_run("run").to_dict()),
        "report": ("report run --force", lambda: open_run("run").report(force=True)),
        "report --figures": ("report run --force --figures {new}", lambda: open_run("run").save_figures(new())),
        "profile": (f"profile run '{fitted}'", lambda: str(open_run("run").best.profile(fitted))),
        "simulate": ("simulate run", lambda: open_run("run").simulate().export()),
        "simulate --noise": ("simulate run --noise", lambda: open_run("run").simulate(noise=True).export()),
        "simulate --no-band": ("simulate run --no-band", lambda: open_run("run").simulate(band=False).export()),
        "simulate --top 10": ("simulate run --top 10", lambda: open_run("run").simulate(top=10).export()),
        **{f"export --format {format}": export(format) for format in ("sbml", "python", "latex", "csv", "petab")},
        "import": ("import petab/problem.yaml {new}", lambda: import_model("petab/problem.yaml", new())),
        "learn": ("learn pools.yaml run", lambda: learn("pools.yaml", "run")),
        "evaluate": (None, lambda: evaluate("pools.yaml", "rules.yaml", "run")),
        "covariance": (None, lambda: open_run("run").best.covariance),
        "draws": (None, lambda: open_run("run").best.draws(200)),
        "init": ("init predator_prey {new}", lambda: init("predator_prey", new())),
        "schema": ("schema", library_schema),
    }


def seconds(work):
    """Processor time, with that of child processes."""
    before = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - before


def cell(arguments, call, trials):
    def command():
        words = shlex.split(arguments.format(new=new()))
        done = subprocess.run([sys.executable, "-m", "scipm_asp", *words], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"scipm-asp {arguments}: {done.stderr}")

    api = min(seconds(call) for _ in range(trials))
    return f"{min(seconds(command) for _ in range(trials)):.1f} / {api:.2f}" if arguments else f"- / {api:.2f}"


def column(chosen, trials, fits, commands=True, **sizes):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        write_problem(**sizes)
        run = solve("pools.yaml", "pools.csv", by="batch", search="sample", max_fits=fits, jobs=1, out="run")
        # PEtab cannot express every noise that the default may choose.
        plain = solve(
            "pools.yaml", "pools.csv", by="batch", only=run.best.structure, loss="gaussian", jobs=1, out="plain"
        )
        plain.export("petab", format="petab")
        return {
            name: cell(commands and arguments, call, trials)
            for name, (arguments, call) in jobs(fits, next(iter(run.best.parameters))).items()
            if not chosen or name.split()[0] in chosen
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", nargs="*", help="those to enlarge, or `all`")
    parser.add_argument("--fits", type=int, default=20, help="the usual number of structures to fit")
    parser.add_argument("--trials", type=int, default=1)
    parser.add_argument("--commands", nargs="+", help="those to time; by default all")
    options = parser.parse_args()
    usual = {"entities": 4, "processes": 5, "rows": 50, "experiments": 2, "fits": options.fits}
    if unknown := set(options.sizes) - {*usual, "all"}:
        parser.error(f"there is no size {unknown.pop()}")
    column(options.commands, 1, **usual | {"fits": 2}, commands=False)  # so that the API's times leave out its imports
    columns = {"Usual": column(options.commands, options.trials, **usual)}
    for name in usual if "all" in options.sizes else options.sizes:
        larger = usual | {name: 10 * usual[name]}
        columns[f"{larger[name]:,} {name}"] = column(options.commands, options.trials, **larger)
    print("| Processor seconds: command / API |", " | ".join(columns), "|\n" + "| --- " * (len(columns) + 1) + "|")
    for name in columns["Usual"]:
        print(f"| `{name}` |", " | ".join(cells[name] for cells in columns.values()), "|")


if __name__ == "__main__":
    main()
