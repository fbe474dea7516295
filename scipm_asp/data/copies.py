"""Replicates that are only copies of one measurement, as after pasting rows twice or joining two tables."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from scipm_asp.data.rows import Indices
from scipm_asp.data.types import Dataset, Experiment

_BEYOND_CHANCE = 5  # different values, each repeated exactly, that real replicates would not give


def _copies(experiment: Experiment, name: str) -> Indices:
    """The rows that repeat the one before, if no two replicates of the variable differ."""
    values = experiment.observed[name]
    rows = np.flatnonzero(np.isfinite(values))

    def as_before(*columns: np.ndarray | None) -> np.ndarray:
        return np.logical_and.reduce([own[rows[1:]] == own[rows[:-1]] for own in columns if own is not None])

    again = as_before(experiment.time, experiment.turn)
    alike = as_before(values, experiment.censored.get(name))[again].all()
    return rows[1:][again] if alike and len(np.unique(values[rows[1:][again]])) >= _BEYOND_CHANCE else rows[:0]


def without_copies(dataset: Dataset, variables: Iterable[str]) -> Dataset:
    """The data with each copied measurement of these `variables` only once, and a note that says so."""
    experiments, notes = list(dataset.experiments), []
    for name in variables:
        count = 0
        for place, own in enumerate(experiments):
            if len(rows := _copies(own, name)):
                count, copied = count + len(rows), np.isin(np.arange(len(own.time)), rows)
                observed = own.observed | {name: np.where(copied, np.nan, own.observed[name])}
                censored = {n: sides * ~copied if n == name else sides for n, sides in own.censored.items()}
                experiments[place] = replace(own, observed=observed, censored=censored)
        if count:
            column = dataset.columns[name]
            notes.append(f"The replicates in column '{column}' are exact copies, so {count:,} of them are left out.")
    return replace(dataset, experiments=tuple(experiments), notes=(*dataset.notes, *notes))
