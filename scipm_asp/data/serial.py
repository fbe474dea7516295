"""A dataset as JSON: equal datasets give equal text, and every number comes back exactly.

The structs below are the format. What is read is checked against them, so a stored value can only be data.
"""

import json
from collections.abc import Iterable, Mapping, Sized
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from scipm_asp.data.types import Dataset, Doses, Experiment, Floats, Signal
from scipm_asp.errors import InputError
from scipm_asp.library.types import InitialRange

_Turn = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_Gapped = list[float | None]  # JSON has no NaN


class _Stored(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Empty fields are left out, so the fields that format 1 lacked need no special case."""


class _StoredSignal(_Stored):
    time: Annotated[list[float], msgspec.Meta(min_length=1)]
    value: list[float]
    hold: bool

    def __post_init__(self) -> None:
        _as_long_as(self.time, [self.value])
        _require(bool((np.diff(self.time) > 0).all()), "times must rise")


class _StoredDoses(_Stored):
    time: list[float]
    amount: list[float]
    turn: list[_Turn]

    def __post_init__(self) -> None:
        _as_long_as(self.time, [self.amount, self.turn])
        _require(self.time == sorted(self.time), "times must be in order")


class _Range(_Stored):
    low: float
    high: float
    shared: bool

    def __post_init__(self) -> None:
        _require(self.low <= self.high, "low must not be above high")


class _StoredExperiment(_Stored):
    name: str
    start: float
    epoch: str | None
    time: Annotated[list[float | Literal["inf"]], msgspec.Meta(min_length=1)]
    observed: dict[str, _Gapped]
    inputs: dict[str, _StoredSignal]
    initial: dict[str, float]
    censored: dict[str, list[Literal[-1, 0, 1]]] = {}
    doses: dict[str, _StoredDoses] = {}
    infusions: dict[str, _StoredSignal] = {}
    turn: list[_Turn] | None = None
    constants: dict[str, float] = {}
    row_values: dict[str, _Gapped] = {}
    groups: dict[str, str] = {}
    absent: list[str] = []
    measured_until: dict[str, float] = {}

    def __post_init__(self) -> None:
        turns = [] if self.turn is None else [self.turn]
        _as_long_as(self.time, [*self.observed.values(), *self.censored.values(), *self.row_values.values(), *turns])
        times = [self.start, *map(float, self.time)]
        _require(times == sorted(times), "times must be in order from the start")
        _require(self.censored.keys() <= self.observed.keys(), "only what is observed can be censored")
        _require(all(dose >= self.start for own in self.doses.values() for dose in own.time[:1]), "a dose is early")
        if self.epoch is not None:
            _require(set(self.epoch) <= set("0123456789-T:."), "the epoch must be a date")
            datetime.fromisoformat(self.epoch)


class _StoredDataset(_Stored):
    columns: dict[str, str]
    experiments: Annotated[list[_StoredExperiment], msgspec.Meta(min_length=1)]
    fitted_initial: dict[str, _Range]
    unused_columns: list[str]
    headers: dict[str, str] = {}
    left_out: list[str] = []

    def __post_init__(self) -> None:
        same = all(experiment.observed.keys() == self.columns.keys() for experiment in self.experiments)
        _require(same, "every experiment must have the observed columns")


def _require(condition: bool, rule: str) -> None:
    if not condition:
        raise ValueError(rule)


def _as_long_as(time: Sized, columns: Iterable[Sized]) -> None:
    _require(all(len(column) == len(time) for column in columns), "columns must be as long as their times")


def dump_dataset(dataset: Dataset) -> str:
    """The dataset's text, without the files and lines that it came from."""
    stored = _StoredDataset(
        dataset.columns,
        [_dump_experiment(experiment) for experiment in dataset.experiments],
        {name: _Range(float(low), float(high), shared) for name, (low, high, shared) in dataset.fitted_initial.items()},
        list(dataset.unused_columns),
        dataset.headers,
        list(dataset.left_out),
    )
    return json.dumps(msgspec.to_builtins(stored), sort_keys=True, separators=(",", ":"), allow_nan=False)


def parse_dataset(text: str) -> Dataset:
    """The dataset that `dump_dataset` wrote. Anything else raises `InputError`."""
    try:
        stored = msgspec.json.decode(text, type=_StoredDataset)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"the stored data are damaged: {error}", mend="Solve again, into a new folder.") from error
    return Dataset(
        tuple(map(_parse_experiment, stored.experiments)),
        stored.columns,
        {name: InitialRange(bounds.low, bounds.high, bounds.shared) for name, bounds in stored.fitted_initial.items()},
        tuple(stored.unused_columns),
        stored.headers,
        tuple(stored.left_out),
    )


def _dump_experiment(experiment: Experiment) -> _StoredExperiment:
    return _StoredExperiment(
        name=experiment.name,
        start=float(experiment.start),
        epoch=experiment.epoch,
        time=["inf" if time == np.inf else time for time in experiment.time.tolist()],
        observed=_dump_columns(experiment.observed),
        inputs=_dump_signals(experiment.inputs),
        initial={name: float(value) for name, value in experiment.initial.items()},
        censored={name: sides.tolist() for name, sides in experiment.censored.items()},
        doses={name: _StoredDoses(*(array.tolist() for array in own)) for name, own in experiment.doses.items()},
        infusions=_dump_signals(experiment.infusions),
        turn=None if experiment.turn is None else experiment.turn.tolist(),
        constants={name: float(value) for name, value in experiment.constants.items()},
        row_values=_dump_columns(experiment.row_values),
        groups=experiment.groups,
        absent=list(experiment.absent),
        measured_until=experiment.measured_until,
    )


def _parse_experiment(stored: _StoredExperiment) -> Experiment:
    return Experiment(
        name=stored.name,
        start=stored.start,
        epoch=stored.epoch,
        time=_floats(list(map(float, stored.time))),
        observed={name: _floats(column) for name, column in stored.observed.items()},
        inputs=_parse_signals(stored.inputs),
        initial=stored.initial,
        censored={name: np.array(sides, np.int32) for name, sides in stored.censored.items()},
        doses={
            name: Doses(_floats(own.time), _floats(own.amount), np.array(own.turn, np.int32))
            for name, own in stored.doses.items()
        },
        infusions=_parse_signals(stored.infusions),
        turn=None if stored.turn is None else np.array(stored.turn, np.int32),
        constants=stored.constants,
        row_values={name: _floats(column) for name, column in stored.row_values.items()},
        groups=stored.groups,
        absent=tuple(stored.absent),
        measured_until=stored.measured_until,
    )


def _dump_columns(columns: Mapping[str, Floats]) -> dict[str, _Gapped]:
    return {name: [None if x != x else x for x in column.tolist()] for name, column in columns.items()}


def _dump_signals(signals: Mapping[str, Signal]) -> dict[str, _StoredSignal]:
    return {name: _StoredSignal(time.tolist(), value.tolist(), hold) for name, (time, value, hold) in signals.items()}


def _parse_signals(signals: Mapping[str, _StoredSignal]) -> dict[str, Signal]:
    return {name: Signal(_floats(own.time), _floats(own.value), own.hold) for name, own in signals.items()}


def _floats(values: list[Any]) -> Floats:
    return np.array(values, dtype=np.float64)  # None becomes NaN.
