"""Redo the studies of Todorovski, Bridewell and Langley (2012), and print them as Markdown tables.

python benchmarks/learning.py figure1 | figure2 | noise | speed
python benchmarks/learning.py table3 LIBRARY RUN... [--rank CRITERION]
"""

import argparse
import itertools
import random
import statistics
import time
from dataclasses import replace
from pathlib import Path

from scipm_asp.learning import evaluate, learn
from scipm_asp.library import load_library
from scipm_asp.space import Space
from scipm_asp.structure import Structure


class Study:
    """Synthetic rankings of the paper's Table 1 library, with its three constraints planted in the scores."""

    def __init__(self, rates=7):
        library = load_library("table1_2012")
        name, choice = next((n, c) for n, c in library.constraints.items() if c.type == "exactly-one")
        extra = [choice.items[0]._replace(process=f"rate_{k}") for k in range(len(choice.items) + 1, rates + 1)]
        processes = library.processes | {item.process: library.processes[choice.items[0].process] for item in extra}
        self.choice = replace(choice, items=(*choice.items, *extra))
        self.planted = library.constraints | {name: self.choice}
        self.library = replace(library, processes=dict(sorted(processes.items())), constraints={})
        space = Space(self.library)
        groups = space.groups(list(self.planted.values()))
        self._parts = [
            (constraint.type, sorted(sorted(set().union(*group)) for group in own))
            for constraint, own in zip(self.planted.values(), groups, strict=True)
        ]
        bound = {instance for _, part in self._parts for group in part for instance in group}
        self._free = [instance for instance in space.instances if instance not in bound]

    def ranking(self, size, seed):
        """Equally many models for each subset of broken constraints, scored by how many, plus noise from [0, 1)."""
        rng, models = random.Random(seed), []
        for broken in itertools.islice(itertools.cycle(itertools.product((False, True), repeat=3)), size):
            parts = [_draw(*part, spoil, rng) for part, spoil in zip(self._parts, broken, strict=True)]
            models.append((Structure(_half(self._free, rng).union(*parts)), sum(broken) + rng.random()))
        return models

    def recovered(self, result):
        """Whether the learned constraints read as the planted ones do."""

        def wording(constraints):
            return sorted((constraint.type, sorted(constraint.items)) for constraint in constraints.values())

        return wording(result.constraints) == wording(self.planted)


def _half(instances, rng):
    return {instance for instance in instances if rng.random() < 0.5}


def _draw(kind, groups, spoil, rng):
    """The instances under one constraint. A spoilt draw is, with even odds, arbitrary or one instance from valid."""
    instances, near = sum(groups, []), rng.random() < 0.5
    while True:
        if spoil and not near:
            chosen = _half(instances, rng)
        else:
            chosen = {rng.choice(group) for group in groups}
            chosen |= _half(instances, rng) if kind == "necessary" else set()
            chosen ^= {rng.choice(instances)} if spoil else set()
        counts = [len(chosen.intersection(group)) for group in groups]
        if spoil != (min(counts) >= 1 and (kind == "necessary" or max(counts) == 1)):
            return chosen


def table(header, rows):
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def figure1(options):
    study = Study()
    candidates = {"exactly-one of 7 rates": study.choice} | {
        f"at-most-one of {size} rates": replace(study.choice, type="at-most-one", items=study.choice.items[:size])
        for size in (7, 6, 2)
    }
    fits = [evaluate(study.library, candidates, study.ranking(1000, seed)).fits for seed in range(options.repeats)]
    aucs = {name: [fit[name].auc for fit in fits] for name in candidates}
    leaders = [max(fit, key=lambda name: fit[name].auc) for fit in fits]
    rows = (
        (name, f"{statistics.mean(own):.3f}", f"{min(own):.3f} to {max(own):.3f}", leaders.count(name))
        for name, own in aucs.items()
    )
    table(["Constraint", "Mean AUC", "Range", f"First, of {options.repeats}"], rows)


def figure2(options):
    def row(study, beam):
        yield from (len(study.choice.items), beam)
        for size in options.sizes:
            results = (learn(study.library, study.ranking(size, seed), beam=beam) for seed in range(options.repeats))
            yield f"{sum(map(study.recovered, results))}/{options.repeats}"

    table(["Rates", "Beam", *options.sizes], (row(s, b) for s in map(Study, options.rates) for b in options.beams))


def noise(options):
    study = Study()

    def reports(size, seed):
        rng = random.Random(f"scores {seed}")
        return bool(learn(study.library, [(model, rng.random()) for model, _ in study.ranking(size, seed)]).constraints)

    counts = (sum(reports(size, seed) for seed in range(options.repeats)) for size in options.sizes)
    table(["Models", *options.sizes], [["Reports", *(f"{found}/{options.repeats}" for found in counts)]])


def speed(_):
    def seconds(study, size):
        ranking, start = study.ranking(size, 0), time.process_time()
        learn(study.library, ranking)
        return time.process_time() - start

    sizes = (100, 1000, 10_000, 100_000)
    timed = {rates: [seconds(Study(rates), size) for size in sizes] for rates in (7, 13)}
    rows = ((rates, *(f"{t:.1f} s ({t / times[0]:.1f}x)" for t in times)) for rates, times in timed.items())
    table(["Rates", *sizes], rows)


def table3(options):
    """Learn on each run, and test on each of the others."""
    library, rows = load_library(options.library), []
    for run in options.runs:
        learned = learn(library, run, rank=options.rank)
        print(learned, end="\n\n")
        others = [other for other in options.runs if other != run]
        tested = evaluate(library, learned.constraints, others, rank=options.rank)
        for other, kept in zip(others, tested.recalls, strict=True):
            rows.append((run.name, other.name, tested.reduction, kept.best_10, kept.best_50))
    rows.append(("Mean", "", *(statistics.mean(row[column] for row in rows) for column in (2, 3, 4))))
    shown = ((source, target, f"{cut:.2f}", f"{ten:.0%}", f"{fifty:.0%}") for source, target, cut, ten, fifty in rows)
    table(["Learned on", "Tested on", "Reduction", "Best 10", "Best 50"], shown)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    parsers = {study: commands.add_parser(study.__name__) for study in (figure1, figure2, noise, speed, table3)}
    for study, own in parsers.items():
        own.set_defaults(study=study)
    for study in figure1, figure2, noise:
        parsers[study].add_argument("--repeats", type=int, default=10, help="seeds, from 0 up")
    for study in figure2, noise:
        parsers[study].add_argument("--sizes", type=int, nargs="+", default=[50, 100, 250, 500])
    parsers[figure2].add_argument("--beams", type=int, nargs="+", default=[1, 10])
    parsers[figure2].add_argument("--rates", type=int, nargs="+", default=[7, 13], help="7 or more")
    parsers[table3].add_argument("library", help="a library without the constraints to be learned")
    parsers[table3].add_argument("runs", type=Path, nargs="+", help="two or more run folders, each from other data")
    parsers[table3].add_argument("--rank", help="a criterion in place of the runs' own")
    options = parser.parse_args()
    options.study(options)


if __name__ == "__main__":
    main()
