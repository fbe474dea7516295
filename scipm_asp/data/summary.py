"""How the data were read, in a few lines."""

from collections.abc import Iterator

import numpy as np

from scipm_asp.data.names import listing
from scipm_asp.data.types import Dataset

_NAMED = 4  # experiments in one line


def describe(dataset: Dataset, held_out: Dataset | None = None) -> list[str]:
    """The time column with its span, each variable's column with its count, and whatever was not taken as it stood."""
    lines = [_time(dataset), *(_measured(dataset, name) for name in dataset.columns)]
    lines += (f"'{dataset.headers.get(name, name)}' drives {name}." for name in dataset.experiments[0].inputs)
    return [*lines, *_doses(dataset), *_absent(dataset), *dataset.notes, *_held_out(held_out)]


def _held_out(dataset: Dataset | None) -> Iterator[str]:
    if dataset:
        end, where = max(e.time[-1] for e in dataset.experiments), counted(len(dataset.experiments), "experiment")
        yield f"Held out: {counted(dataset.observations, 'further value')}, up to time {end:g}, in {where}."


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def _time(dataset: Dataset) -> str:
    experiments = dataset.experiments
    times = np.concatenate([np.append(experiment.start, experiment.time) for experiment in experiments])
    span = f"from {times.min():g} to {times[np.isfinite(times)].max():g}"
    span += f" days after {experiments[0].epoch}" if experiments[0].epoch else ""
    span += " and at rest" if np.isinf(times).any() else ""
    return f"Time is '{dataset.headers.get('time', 'time')}', {span}, in {counted(len(experiments), 'experiment')}."


def _measured(dataset: Dataset, name: str) -> str:
    values = sum(int(np.isfinite(experiment.observed[name]).sum()) for experiment in dataset.experiments)
    sides = np.concatenate([experiment.censored.get(name, []) for experiment in dataset.experiments])
    beyond = {"below": int((sides < 0).sum()), "above": int((sides > 0).sum())}
    limits = "".join(f", {count:,} {side} a detection limit" for side, count in beyond.items() if count)
    return f"'{dataset.columns[name]}' observes {name}: {counted(values, 'value')}{limits}."


def _doses(dataset: Dataset) -> Iterator[str]:
    for name in sorted({name for experiment in dataset.experiments for name in experiment.doses}):
        amounts = np.concatenate([e.doses[name].amount for e in dataset.experiments if name in e.doses])
        yield f"{name} gets {counted(len(amounts), 'dose')} of {_span(amounts)}."
    for name in sorted({name for experiment in dataset.experiments for name in experiment.infusions}):
        rates = np.concatenate([e.infusions[name].value for e in dataset.experiments if name in e.infusions])
        yield f"{name} is infused at a rate of {_span(rates[rates > 0])}."


def _span(values: np.ndarray) -> str:
    return " to ".join(dict.fromkeys(f"{end:g}" for end in (values.min(), values.max())))


def _absent(dataset: Dataset) -> Iterator[str]:
    for name in sorted({name for experiment in dataset.experiments for name in experiment.absent}):
        own = listing((f"'{e.name}'" for e in dataset.experiments if name in e.absent), _NAMED)
        yield f"{name} is all zeros in {own}, so it is absent there: it starts at 0, and the zeros are not fitted."
    if dataset.left_out:
        yield f"Left out, since all is absent there: {listing(dataset.left_out, _NAMED)}."
