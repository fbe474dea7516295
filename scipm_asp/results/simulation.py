"""Simulating stored models, alone or as a weighted average."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.dynamics.system import System
from scipm_asp.dynamics.trajectories import Trajectories
from scipm_asp.errors import InputError, unknown
from scipm_asp.expressions.tree import symbol
from scipm_asp.library.types import Library
from scipm_asp.results.captions import Captions
from scipm_asp.results.cases import Case, cases, trace, variables
from scipm_asp.results.changes import by_full_name, chosen_times, finite, open_systems, with_inputs, with_levels
from scipm_asp.results.model import Model
from scipm_asp.results.ranking import weights_of
from scipm_asp.results.run import Run

MAX_VALUES = 50_000_000  # models x times x variables, held at once to find the spread
_log = logging.getLogger("scipm_asp")


class Changes(TypedDict, total=False):
    """How a simulation differs from the fitted experiments."""

    experiment: int | str | None
    start: float | None
    initial: Mapping[str, Any] | None
    parameters: Mapping[str, Any] | None
    inputs: Any
    time: str | None


class Course(NamedTuple):
    """One experiment's simulation. `case` has the measurements that it can be compared with, if any."""

    case: Case
    time: Floats
    columns: dict[str, Floats]


class Simulation(dict[str, NDArray[Any]]):
    """Columns by name: `time`, each `entity.variable`, and `experiment` if the run has several.

    An average has three more for each variable: `NAME.sd`, `NAME.low` and `NAME.high`. `failures` says why any values
    are NaN.
    """

    def __init__(self, captions: Captions, courses: list[Course], failures: list[str], named: bool) -> None:
        self.captions, self.courses, self.failures = captions, courses, failures
        if named:
            self["experiment"] = np.repeat([c.case.experiment.name for c in courses], [len(c.time) for c in courses])
        self["time"] = np.concatenate([course.time for course in courses])
        self.update({name: np.concatenate([c.columns[name] for c in courses]) for name in courses[0].columns})

    @classmethod
    def of(cls, chosen: Model | Sequence[tuple[Model, float]], times: Any, changes: Changes) -> Self:
        """Simulate one model, or average several by their weights."""
        for key in changes.keys() - Changes.__annotations__:
            raise unknown("argument", key, Changes.__annotations__)
        models, weights = zip(*([(chosen, 1.0)] if isinstance(chosen, Model) else chosen), strict=True)
        plan, courses, failures = _Plan(models, times, changes), [], []
        traces = zip(*map(plan.run, models, plan.systems), strict=True)
        for case, asked, results in zip(plan.cases, plan.asked, traces, strict=True):
            stack = np.array([result.values for result in results])
            parts = {"": stack[0]} if isinstance(chosen, Model) else _average(stack, np.array(weights))
            columns = {name + end: part[:, k] for k, name in enumerate(plan.names) for end, part in parts.items()}
            courses.append(Course(case, asked.time, columns))
            for model, result in zip(models, results, strict=True):
                if result.failure:
                    failures.append(f"Model {model.rank} stops before the end of '{asked.name}' ({result.failure})")
        for failure in failures[:5]:
            _log.warning(failure)
        return cls(Captions(models[0]), courses, failures, len(cases(models[0])) > 1)


def top_models(run: Run[Any], top: int) -> list[tuple[Model, float]]:
    """The first `top` models, or all for 0, with weights that sum to 1. Those too light to count are left out."""
    if top < 0:
        raise InputError(f"cannot average the top {top} models", mend="Give how many, or 0 for all.")
    run.model(1)  # refuses a run without models
    places = run.models.places[: top or None]
    weights = weights_of([entry for entry, _ in places], run.rank)
    _log.info("Of these models' weight, the heaviest has %.1f%%.", 100 * max(weights))
    return [(run.models[k], weight) for k, weight in enumerate(weights) if weight > 1e-9]


def _changed(case: Case, library: Library, changes: Changes, levels: dict[str, float]) -> Case:
    experiment = case.experiment
    if (inputs := changes.get("inputs")) is not None:
        experiment = with_inputs(experiment, library, inputs, changes.get("time"))
    if (start := changes.get("start")) is not None:
        experiment = replace(experiment, start=finite("start", start))
    return case._replace(experiment=with_levels(experiment, levels))


class _Plan:
    """What all models are asked: the experiments at the chosen times, the new values, and the variables to report."""

    def __init__(self, models: Sequence[Model], times: Any, changes: Changes) -> None:
        library, parameters = models[0].prepared.problem.library, changes.get("parameters")
        self.systems = systems = open_systems(models) if parameters else [model.system for model in models]
        self._initial = by_full_name("state", changes.get("initial") or {}, systems[0].states)
        fitted = [name for model in models for name in model.system.parameters]
        others = [name for system in systems for name in (*system.parameters, *system.inputs)]
        self._values = by_full_name("parameter or input", parameters or {}, fitted, others)
        self._which = changes.get("experiment")
        self.cases = [_changed(case, library, changes, self._values) for case in cases(models[0], self._which)]
        self.asked = [replace(case.experiment, time=chosen_times(case.experiment, times)) for case in self.cases]
        common = set.intersection(*(set(variables(system)) for system in systems))
        self.names = [name for name in variables(systems[0]) if name in common]
        if len(models) * len(self.names) * sum(len(e.time) for e in self.asked) > MAX_VALUES:
            cause = f"this would take more than the limit of {MAX_VALUES:,} values"
            raise InputError(cause, mend="Ask for fewer times, experiments or models.")
        _warn_of_ended_inputs(self.asked, systems)

    def run(self, model: Model, system: System) -> list[Trajectories]:
        own = zip(self.asked, cases(model, self._which), strict=True)
        started = [replace(asked, initial=case.experiment.initial | self._initial) for asked, case in own]
        values = {name: fixed.low for name, fixed in system.parameters.items() if fixed.fixed} | self._values
        return trace(model, started, [symbol(name) for name in self.names], system, values)


def _warn_of_ended_inputs(experiments: Sequence[Experiment], systems: Sequence[System]) -> None:
    ended = {
        name
        for name in {name for system in systems for name in system.inputs}
        for e in experiments
        if len((signal := e.inputs[name]).time) > 1 and not signal.hold and signal.time[-1] < e.time.max()
    }
    if ended:
        _log.warning(
            "These inputs end before the simulation does, and keep their last value: %s", ", ".join(sorted(ended))
        )


def _average(stack: Floats, weights: Floats) -> dict[str, Floats]:
    """Across models, by weight: the mean, the standard deviation, and the bounds of the middle 95%."""
    mean = np.average(stack, axis=0, weights=weights)
    parts = {"": mean, ".sd": np.sqrt(np.average((stack - mean) ** 2, axis=0, weights=weights))}
    order = np.argsort(stack, axis=0)
    reached = np.cumsum(weights[order], axis=0) / weights.sum()
    for suffix, share in (".low", 0.025), (".high", 0.975):
        model = np.take_along_axis(order, np.argmax(reached >= share, axis=0)[None], axis=0)
        parts[suffix] = np.where(np.isnan(mean), np.nan, np.take_along_axis(stack, model, axis=0)[0])
    return parts
