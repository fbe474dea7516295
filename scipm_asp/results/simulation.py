"""Simulating stored models, alone or as a weighted average, with their bands."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.types import Floats
from scipm_asp.errors import InputError
from scipm_asp.full_names import owner_of
from scipm_asp.results.bands import DRAWS, Band, Bands, Shares, band_label, shares_of
from scipm_asp.results.captions import Captions
from scipm_asp.results.cases import Case, cases, variables
from scipm_asp.results.changes import Changes, Scenario, request
from scipm_asp.results.model import Model
from scipm_asp.results.ranking import weights_of
from scipm_asp.results.run import Run
from scipm_asp.results.simulator import ACCUMULATED, Request, Simulated, Simulator

MAX_VALUES = 50_000_000  # models or draws x times x variables, held at once
_LEAST_WEIGHT = 1e-9
_log = logging.getLogger("scipm_asp")


class Course(NamedTuple):
    """One experiment's simulation. `case` has the measurements that it can be compared with, if any."""

    case: Case
    time: Floats
    columns: dict[str, Floats]


class Legend(NamedTuple):
    """What a simulation's curve, band and data are called. The noise is in the band of the `noisy` variables alone."""

    curve: str
    structure: bool
    noisy: Sequence[str]
    data: str

    def band(self, name: str) -> str:
        return band_label(self.structure, name in self.noisy)


class Simulation(dict[str, NDArray[Any]]):
    """Columns by name: `experiment` if the run has several, `time`, and each `entity.variable`.

    `NAME.low` and `NAME.high` are the ends of a 95% band, and an average also has `NAME.sd`. `NAME.accumulated` is the
    total since the time before, of a variable that accumulates. `failures` says why any values are NaN from some time
    on. `unknown` has the variables that are NaN throughout, each with the values that it needs.
    """

    def __init__(self, plan: "_SimulationPlan", courses: list[Course], legend: Legend) -> None:
        self.captions, self.names, self.courses, self.legend = Captions(plan.models[0]), plan.names, courses, legend
        self.failures, self.unknown = plan.failures, plan.unknown
        if len(cases(plan.models[0])) > 1:
            self["experiment"] = np.repeat([c.case.experiment.name for c in courses], [len(c.time) for c in courses])
        self["time"] = np.concatenate([course.time for course in courses])
        self.update({name: np.concatenate([c.columns[name] for c in courses]) for name in courses[0].columns})

    @classmethod
    def of_model(cls, model: Model, times: Any, changes: Changes, rivals: Run[Any] | None = None) -> Self:
        """Simulate one model. If it is the best of a run's `rivals`, its band holds the doubt about structure too."""
        plan = _SimulationPlan([model], times, changes)
        # A model that lacks a changed parameter cannot answer the question.
        owners = {owner_of(name) for name in plan.scenario.overrides.parameters}
        needed = {instance for instance in model.structure if str(instance) in owners}
        shares = shares_of(rivals, keep=needed.issubset if needed else None) if rivals else [(model, 1)]
        uncertain = [name for name in plan.names if name not in model.system.inputs]
        courses = [
            Course(case, asked.experiment.time, {name: own[0].copy() for name, own in outcome.columns.items()})
            for case, asked, outcome in zip(plan.cases, plan.requests, plan.run(model), strict=True)
        ]
        for course, spreads in zip(courses, plan.spreads(shares, uncertain), strict=False):
            for name, spread in spreads.items():
                course.columns.update({f"{name}.low": spread.low, f"{name}.high": spread.high})
        return cls(plan, courses, plan.finish(courses, "simulation", bool(rivals and len(rivals.models) > 1)))

    @classmethod
    def of_average(cls, run: Run[Any], top: int, times: Any, changes: Changes) -> Self:
        """Average the first `top` models, or all for 0, by their weights."""
        if top < 0:
            raise InputError(f"cannot average the top {top} models", mend="Give how many, or 0 for all.")
        run.model(1)  # refuses a run without models
        weights = np.array(weights_of([entry for entry, _ in run.models.places[: top or None]], run.rank))
        _log.info("Of these models' weight, the heaviest has %.1f%%.", 100 * weights.max())
        counted = np.flatnonzero(weights > _LEAST_WEIGHT).tolist()
        plan, courses = _SimulationPlan([run.models[k] for k in counted], times, changes), []
        outcomes = zip(*map(plan.run, plan.models), strict=True)
        spreads = plan.spreads(shares_of(run, top), plan.names) or [{}] * len(plan.cases)
        for case, asked, own, spread in zip(plan.cases, plan.requests, outcomes, spreads, strict=True):
            columns = {}
            for name in plan.names:
                columns[name] = np.average([o.columns[name][0] for o in own], axis=0, weights=weights[counted])
                if name in spread:
                    columns |= {f"{name}.{key}": part for key, part in spread[name]._asdict().items()}
            courses.append(Course(case, asked.experiment.time, columns))
        return cls(plan, courses, plan.finish(courses, "weighted mean", True))


class _SimulationPlan:
    """What all models are asked: the experiments at the chosen times, the new values, and the variables to report."""

    def __init__(self, models: Sequence[Model], times: Any, changes: Changes) -> None:
        self.models, self.scenario = models, Scenario(models, changes)
        self._band, self._noise = changes.get("band", True), changes.get("noise", False)
        if self._noise and not self._band:
            raise InputError("noise is shown in the band, which was turned off", mend="Ask for one or the other.")
        self.cases = [self.scenario.applied(case) for case in cases(models[0], changes.get("experiment"))]
        summed = [name for name, own in models[0].prepared.measured.items() if own.variable.accumulate]
        self.requests = [request(case, times, summed) for case in self.cases]
        common = set.intersection(*(set(variables(model.system)) for model in models))
        self.names = [name for name in variables(models[0].system) if name in common]
        self.names += [name + ACCUMULATED for name in summed]
        self.failures, self.unknown = list[str](), dict[str, list[str]]()
        if len(models) * len(self.names) * sum(len(r.experiment.time) for r in self.requests) > MAX_VALUES:
            cause = f"this would take more than the limit of {MAX_VALUES:,} values"
            raise InputError(cause, mend="Ask for fewer times, experiments or models.")
        _warn_of_ended_inputs(self.requests, models)
        _warn_of_early_doses(self.requests)

    def run(self, model: Model) -> list[Simulated]:
        outcomes = Simulator(model, self.names, self.scenario.overrides).run(self.requests)
        for case, outcome in zip(self.cases, outcomes, strict=True):
            if outcome.failure:
                name = case.experiment.name
                self.failures.append(f"Model {model.rank} stops before the end of '{name}' ({outcome.failure})")
            for name, needs in outcome.unknown.items():
                self.unknown[name] = sorted({*self.unknown.get(name, ()), *needs})
        return outcomes

    def spreads(self, shares: Shares, names: Sequence[str]) -> list[dict[str, Band]]:
        """For each experiment the bands of these variables, or no list if there are no bands."""
        if not self._band or not names:
            return []
        if DRAWS * len(names) * max(len(r.experiment.time) for r in self.requests) > MAX_VALUES:
            _log.warning("There is no band, since that takes at most %d times.", MAX_VALUES // (DRAWS * len(names)))
            return []
        if not (bands := Bands(shares)).available:
            _log.warning("There is no band, since the values of model %s have no intervals.", shares[0][0].rank)
            return []
        if len(shares) > 1:
            _log.info("The band draws on %d models, by their weights.", len(shares))
        return bands.of(self.requests, names, self.scenario.overrides, self._noise)

    def finish(self, courses: Sequence[Course], curve: str, structure: bool) -> Legend:
        """Say why any values are missing, and name the parts of a picture."""
        for failure in self.failures[:5]:
            _log.warning(failure)
        if self.unknown:
            needs = sorted({name for own in self.unknown.values() for name in own})
            states = self.models[0].system.terms
            options = " ".join(f'--{"initial" if name in states else "set"} "{name}=VALUE"' for name in needs)
            message = "%s cannot be known, since no measurement depends on %s. Give %s"
            _log.warning(message, ", ".join(self.unknown), ", ".join(needs), options)
        blank = {
            name
            for _, _, columns in courses
            for name in self.names
            if f"{name}.low" in columns and (np.isnan(columns[f"{name}.low"]) & np.isfinite(columns[name])).any()
        }
        if blank:
            message = "The band of %s is blank where over 2.5%% of the plausible models blow up or cannot tell."
            _log.warning(message, ", ".join(sorted(blank)))
        measured = self.models[0].prepared.measured
        noisy = [name for name, own in measured.items() if self._noise and not own.variable.accumulate]
        return Legend(curve, structure, noisy, "data without the changes" if self.scenario.changed else "data")


def _warn_of_early_doses(requests: Sequence[Request]) -> None:
    for e in (own.experiment for own in requests):
        given = [own.time[own.amount != 0] for own in e.doses.values()]
        given += [own.time[own.value != 0] for own in e.infusions.values()]
        if any((times < e.start).any() for times in given):
            _log.warning("What is dosed before the start, at time %g, is left out.", e.start)
            return


def _warn_of_ended_inputs(requests: Sequence[Request], models: Sequence[Model]) -> None:
    ended = {
        name
        for name in {name for model in models for name in model.system.inputs}
        for e in (own.experiment for own in requests)
        if len((signal := e.inputs[name]).time) > 1 and not signal.hold and signal.time[-1] < e.time.max()
    }
    if ended:
        message = "These inputs end before the simulation does, and keep their last value: %s"
        _log.warning(message, ", ".join(sorted(ended)))
