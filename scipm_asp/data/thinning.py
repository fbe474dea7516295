"""Fewer rows of long, dense series, which show the same curves at a share of the cost."""

from dataclasses import replace

import numpy as np

from scipm_asp.data.split import some_rows
from scipm_asp.data.types import Dataset, Experiment, Floats

_FEWEST = 100  # measurements of a variable that an experiment keeps
_CHANGE = 0.1  # the share of its variance by which a curve may change from one kept measurement to the next
_WORTHWHILE = 0.5  # the largest share of the rows that is worth a second set of arrays


def _stride(values: Floats) -> int:
    """The longest step through the measurements over which the curve, noise aside, changes little."""
    stride = 1
    while len(values) >= 2 * stride * _FEWEST:
        noise, change = (np.mean((values[lag:] - values[:-lag]) ** 2) / 2 for lag in (1, 2 * stride))
        if change - noise > _CHANGE * values.var():
            break
        stride *= 2
    return stride


def _thinned(experiment: Experiment) -> Experiment:
    kept = np.zeros(len(experiment.time), bool)
    for values in experiment.observed.values():
        rows = np.flatnonzero(np.isfinite(values))
        kept[rows[:: _stride(values[rows])]] = True
    return some_rows(experiment, kept)


def thinned(data: Dataset) -> Dataset | None:
    """The `data` with only every so many rows, or None where that would save little."""
    experiments = tuple(map(_thinned, data.experiments))
    rows, before = (sum(len(experiment.time) for experiment in own) for own in (experiments, data.experiments))
    return replace(data, experiments=experiments) if rows <= _WORTHWHILE * before > _FEWEST else None
