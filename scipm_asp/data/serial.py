"""A dataset as JSON: equal datasets give equal text, and every number comes back exactly."""

import json
from typing import Any

import numpy as np

from scipm_asp.data.types import Dataset, Experiment, Floats, Signal
from scipm_asp.errors import InputError
from scipm_asp.library.types import InitialRange


def dump_dataset(dataset: Dataset) -> str:
    document = {
        "columns": dataset.columns,
        "experiments": [_dump_experiment(experiment) for experiment in dataset.experiments],
        "fitted_initial": {
            name: {"low": float(bounds.low), "high": float(bounds.high), "shared": bounds.shared}
            for name, bounds in dataset.fitted_initial.items()
        },
        "unused_columns": dataset.unused_columns,
    }
    return json.dumps(document, sort_keys=True, separators=(",", ":"), allow_nan=False)


def parse_dataset(text: str) -> Dataset:
    try:
        document = json.loads(text)
        return Dataset(
            tuple(map(_parse_experiment, document["experiments"])),
            document["columns"],
            {name: InitialRange(**bounds) for name, bounds in document["fitted_initial"].items()},
            tuple(document["unused_columns"]),
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"the stored data are damaged: {error!r}", mend="Solve again, into a new folder.") from error


def _dump_experiment(experiment: Experiment) -> dict[str, Any]:
    return {
        "name": experiment.name,
        "start": float(experiment.start),
        "epoch": experiment.epoch,
        "time": _dump_floats(experiment.time),
        "observed": {name: _dump_floats(column) for name, column in experiment.observed.items()},
        "inputs": {
            name: {"time": _dump_floats(signal.time), "value": _dump_floats(signal.value), "hold": signal.hold}
            for name, signal in experiment.inputs.items()
        },
        "initial": {name: float(value) for name, value in experiment.initial.items()},
    }


def _parse_experiment(entry: dict[str, Any]) -> Experiment:
    return Experiment(
        entry["name"],
        entry["start"],
        _parse_floats(entry["time"]),
        {name: _parse_floats(column) for name, column in entry["observed"].items()},
        {
            name: Signal(_parse_floats(signal["time"]), _parse_floats(signal["value"]), signal["hold"])
            for name, signal in entry["inputs"].items()
        },
        entry["initial"],
        entry["epoch"],
    )


def _dump_floats(values: Floats) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]


def _parse_floats(values: list[float | None]) -> Floats:
    return np.array(values, dtype=np.float64)  # None becomes NaN.
