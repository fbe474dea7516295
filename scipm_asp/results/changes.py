"""What a user changes before simulating: times, inputs, doses, constants, groups, initial values and parameters."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from scipm_asp.data import load_inputs
from scipm_asp.data.types import Experiment, Signal
from scipm_asp.dynamics.system import Assembler
from scipm_asp.errors import InputError, unknown
from scipm_asp.results.cases import Case, at_times, measured_times, smooth_times
from scipm_asp.results.model import Model
from scipm_asp.results.names import aliases, full_name
from scipm_asp.results.simulator import Overrides, Request

MAX_TIMES = 1_000_000


class Changes(TypedDict, total=False):
    """How a simulation differs from the fitted experiments, and what its band holds."""

    experiment: int | str | None
    start: float | None
    initial: Mapping[str, Any] | None
    parameters: Mapping[str, Any] | None
    inputs: Any
    time: str | None
    band: bool
    noise: bool


def finite(name: str, value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be a number, not '{value}'", mend="Write it like 0.5 or 1e-3.")


def check_count(times: int) -> None:
    if times > MAX_TIMES:
        raise InputError(f"there are more times than the limit of {MAX_TIMES:,}", mend="Take longer steps.")


def _same_label(label: str, value: Any) -> bool:
    try:
        return float(label) == float(value)
    except (TypeError, ValueError):
        return label == str(value)


class Scenario:
    """A user's `changes` to the experiments of some `models` of one run, checked and in full names."""

    def __init__(self, models: Sequence[Model], changes: Changes) -> None:
        for key in changes.keys() - Changes.__annotations__:
            raise unknown("argument", key, Changes.__annotations__)
        prepared, spellings = models[0].prepared, aliases(models)
        self._library, self._experiments = prepared.problem.library, prepared.problem.data.experiments
        self._start, first, variables = changes.get("start"), self._experiments[0], self._library.variables
        source = changes.get("inputs")
        self._table = None
        if source is None and changes.get("time") is not None:
            cause = "--time names the time column of --inputs, but there is no such table"
            raise InputError(cause, mend="For the times to simulate, use --times.")
        if source is not None:
            self._table = load_inputs(
                self._library,
                source,
                time=changes.get("time"),
                epoch=first.epoch,
                headers=prepared.problem.data.headers,
            )
            self._check_table()
        # The columns that initial values are read from. "data" is none.
        starting = {name: v.initial for name, v in variables.items() if isinstance(v.initial, str)}
        columns = {*first.constants, *first.groups, *starting.values()} - {"data"}
        assembler = Assembler(self._library, prepared.scales, symbolic=True)
        systems = [assembler.system(model.structure, prepared.wanted) for model in models]
        fitted = [name for model in models for name in (*model.system.parameters, *model.values.parameters)]
        others = [name for system in systems for name in (*system.parameters, *system.inputs)]
        self._constants = dict(self._table.constants) if self._table else {}
        self._groups = {name: self._group(name, own) for name, own in self._table.groups.items()} if self._table else {}
        self._levels, parameters = dict[str, float](), dict[str, float]()
        typed: dict[str, str] = {}

        def once(name: str, key: str) -> str:
            if typed.setdefault(name, key) != key:
                raise InputError(f"'{typed[name]}' and '{key}' both mean {name}", mend="Keep one.")
            return name

        for key, value in (changes.get("parameters") or {}).items():
            name = once(full_name("parameter, input or column", key, spellings, fitted, [*others, *columns]), key)
            if name in first.groups:
                self._groups[name] = self._group(name, value)
            if name in first.constants or name not in first.groups:
                target = self._constants if name in columns else self._levels if name in first.inputs else parameters
                target[name] = finite(key, value)
        initial = {state: self._constants[own] for state, own in starting.items() if own in self._constants}
        for key, value in (changes.get("initial") or {}).items():
            initial[once(full_name("state", key, spellings, systems[0].states), key)] = finite(key, value)
        self.overrides = Overrides(initial, parameters)
        self.changed = any(changes.get(key) is not None for key in ("start", "inputs")) or bool(
            changes.get("initial") or changes.get("parameters")
        )

    def _check_table(self) -> None:
        assert self._table
        if not (self._table.inputs or self._table.dosed or self._table.constants or self._table.groups):
            variables, first = self._library.variables.values(), self._experiments[0]
            columns = [*(v.input for v in variables if v.input), *(v.dose.column for v in variables if v.dose)]
            known = ", ".join(dict.fromkeys([*columns, *first.constants]))
            mend = f"Name a column one of: {known}" if known else "The library has no 'input:' and no 'dose:'."
            raise InputError("the table of inputs has no column that is an input or a dose", mend=mend)
        dosed = sorted({name for e in self._experiments for name in (*e.doses, *e.infusions)} - {*self._table.dosed})
        kept = [name for name in self._experiments[0].inputs if name not in self._table.inputs]
        if kept := kept + [f"the doses of {name}" for name in dosed]:
            logging.getLogger("scipm_asp").info("These inputs stay as they were: %s", ", ".join(kept))

    def _group(self, column: str, value: Any) -> str:
        labels = list(dict.fromkeys(experiment.groups[column] for experiment in self._experiments))
        if (found := next((label for label in labels if _same_label(label, value)), None)) is None:
            mend = f"Give one of: {', '.join(labels)}. Or set the parameter that differs by {column}."
            raise InputError(f"no fitted experiment has {column} '{value}'", mend=mend)
        return found

    def applied(self, case: Case) -> Case:
        """An experiment with the changes. On a table's times it has no measurements, and starts as data would."""
        e = case.experiment
        if table := self._table:
            start = self._library.start if isinstance(self._library.start, int | float) else table.time[0]
            e = replace(
                at_times(e, table.time),
                start=float(start),
                inputs=e.inputs | table.inputs,
                doses={name: own for name, own in e.doses.items() if name not in table.dosed} | table.doses,
                infusions={name: own for name, own in e.infusions.items() if name not in table.dosed} | table.infusions,
            )
        levels = {name: Signal(np.zeros(1), np.array([level]), False) for name, level in self._levels.items()}
        e = replace(
            e,
            start=e.start if self._start is None else finite("start", self._start),
            inputs=e.inputs | levels,
            constants=e.constants | self._constants,
            groups=e.groups | self._groups,
        )
        return case._replace(experiment=e)


def request(case: Case, times: Any, summed: Sequence[str]) -> Request:
    """The experiment at the given `times`, at its own for "data", or for None at enough to draw a curve.

    The variables in `summed` accumulate from one time to the next, and under "data" from one measurement to the next.
    """
    e, own = case.experiment, isinstance(times, str) and times == "data"
    if (own or times is None) and e.time[-1] < e.start:
        raise InputError(f"'{e.name}' ends before the start time {e.start:g}", mend="Give times.")
    if own:
        moments = np.column_stack([e.time, np.zeros(len(e.time)) if e.turn is None else e.turn])
        time, turn = np.unique(moments[e.time >= e.start], axis=0).T
        asked = replace(at_times(e, time), turn=turn.astype(np.int32))
    else:
        asked = at_times(e, smooth_times(e) if times is None else _checked(e, times))
    edges = {name: measured_times(e, name) if own and name in e.observed else np.unique(asked.time) for name in summed}
    return Request(asked, case.place, edges)


def _checked(experiment: Experiment, times: Any) -> Any:
    given = np.atleast_1d(times)
    if given.dtype.kind not in "iuf" or given.ndim > 1 or not given.size or np.isnan(given).any():
        dates = f" They count days since {experiment.epoch}." if experiment.epoch else ""
        cause = "times must be one or more finite numbers, inf for the state of rest, or 'data'"
        raise InputError(cause, mend=f"Give a list of numbers.{dates}")
    check_count(given.size)
    if given.min() < experiment.start:
        cause = f"time {given.min():g} is before '{experiment.name}' starts, at {experiment.start:g}"
        raise InputError(cause, mend="Give later times, or move the initial values with --start.")
    return given.astype(float)
