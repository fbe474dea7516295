"""A model with its data as a PEtab problem of version 2, whose nominal values are the fitted ones."""

import re
from dataclasses import replace

import numpy as np
import yaml

from scipm_asp.data.types import Experiment
from scipm_asp.dynamics.system import System, Term
from scipm_asp.estimation.unknowns import group_name
from scipm_asp.export.petab_observables import MEASUREMENTS, OBSERVABLES, ExportedObservable
from scipm_asp.export.petab_periods import STARTED, Changes, Periods, line_of
from scipm_asp.export.petab_tables import Row, formula, parameter_table, table
from scipm_asp.export.portable import integrable
from scipm_asp.export.sbml_model import RESERVED, SbmlModel, libsbml
from scipm_asp.expressions.algebra import ONE
from scipm_asp.expressions.tree import TIME, Expr, call, number, symbol
from scipm_asp.library.types import Parameter
from scipm_asp.results.cases import cases
from scipm_asp.results.model import Model


def petab(model: Model) -> dict[str, str]:
    """The text of each file of the problem, by its name. The first is the YAML file that names the others."""
    files = _ProblemWriter(model).files()
    problem = {"format_version": "2.0.0", "model_files": {"model": {"location": "model.xml", "language": "sbml"}}}
    problem |= {f"{name.removesuffix('s.tsv')}_files": [name] for name in files if name.endswith(".tsv")}
    return {"problem.yaml": yaml.safe_dump(problem, sort_keys=False), **files}


def _still_at_rest(system: System) -> System:
    """The system in which states that no steady one depends on stand still before the start."""
    moving, started = system.upstream(system.steady).terms, call("gt", symbol(STARTED), 0)
    terms = {
        state: own if state in moving else tuple(Term(term.instance, term.otherwise(0), started) for term in own)
        for state, own in system.terms.items()
    }
    return replace(system, terms=terms, inputs=(*system.inputs, STARTED))


class _ProblemWriter:
    def __init__(self, model: Model) -> None:
        self._model, measured = model, model.prepared.measured
        self._experiments = model.experiments
        self._system = system = integrable(model, cases(model)[: len(self._experiments)])
        signals = [(name, e.inputs[name], e.start) for e in self._experiments for name in system.inputs]
        self._sloping = {name for name, signal, _ in signals if not signal.hold and np.ptp(signal.value)}
        # An input's step at the start sets off events, so the values before it must be there.
        self._rests = bool(system.steady or (system.events and any(own.time[0] < start for _, own, start in signals)))
        self._accumulated = [name for name, own in measured.items() if own.variable.accumulate]
        own_ids = {name: own.id for name, own in system.parameters.items() if own.id and _is_free_id(own.id)}
        self._written = SbmlModel(model, _still_at_rest(system) if self._rests else system, own_ids=own_ids)
        self._ids = self._written.ids
        self._parameters: dict[str, Parameter] = {}

    def files(self) -> dict[str, str]:
        self._complete_model()
        self._fitted_parameters()
        pairs = zip(self._model.prepared.measured.values(), self._model.problem.noise, strict=True)
        observables = [ExportedObservable(self._model, *pair, self._written.identifiers.new) for pair in pairs]
        formulas = [row for own in observables for row in own.rows(self._ids, self._estimate)]
        conditions: list[Row] = []
        experiments: list[Row] = []
        rows: list[tuple[str, float]] = []
        for place, experiment in enumerate(self._experiments):
            name, first = self._written.identifiers.new(experiment.name), self._first_changes(place, experiment)
            periods = Periods(experiment, self._system, first, self._sloping, self._accumulated, self._rests)
            for step, (time, changes) in enumerate(sorted(periods.changes.items())):
                condition = self._written.identifiers.new(f"{name} period {step}") if changes else ""
                experiments.append([name, time, condition])
                conditions += ([condition, self._ids[key], formula(own, self._ids)] for key, own in changes.items())
            rows += ((name, time) for time in periods.times)
        return {
            "model.xml": libsbml.writeSBMLToString(self._written.document),
            "parameters.tsv": parameter_table(self._parameters),
            "observables.tsv": table(OBSERVABLES, formulas),
            "conditions.tsv": table("conditionId targetId targetValue", conditions),
            "experiments.tsv": table("experimentId time conditionId", experiments),
            "measurements.tsv": table(MEASUREMENTS, (row for own in observables for row in own.measurements(rows))),
        }

    def _complete_model(self) -> None:
        """Add what conditions set. Every quantity gets a value, though each experiment brings its own."""
        written, system = self._written, self._system
        for name in sorted(self._sloping):
            level, slope, since = (symbol(own) for own in line_of(name))
            for own in line_of(name):
                written.parameter(own)
            written.rule(name, level + slope * (TIME - since))
        for state in system.states:
            if any(state in experiment.infusions for experiment in self._experiments):
                written.infusion(state)
            if state not in system.initial:
                written.sbml.getSpecies(self._ids[state]).setInitialAmount(self._experiments[0].initial[state])
        for name in self._accumulated:
            written.total(name, symbol(STARTED) if self._rests else ONE)
        for parameter in written.sbml.getListOfParameters():
            if not parameter.isSetValue():
                parameter.setValue(0)

    def _estimate(self, name: str, bounds: Parameter, value: float) -> Expr:
        """A row of the parameter table, and the symbol that stands for it."""
        if name not in self._ids:
            self._ids[name] = self._written.identifiers.new(self._model.public_name(name))
        self._parameters[self._ids[name]] = replace(bounds, guess=value)
        return symbol(name)

    def _fitted_parameters(self) -> None:
        for name, parameter in self._system.parameters.items():
            for own in dict.fromkeys(group_name(name, parameter, e) for e in self._experiments):
                self._estimate(own, parameter, self._model.values.parameters[own])

    def _first_changes(self, place: int, experiment: Experiment) -> Changes:
        system, model = self._system, self._model
        changes = {name: number(experiment.constants[name]) for name in system.constants}
        changes |= {
            name: symbol(group_name(name, own, experiment)) for name, own in system.parameters.items() if own.by
        }
        changes |= {state: number(experiment.initial[state]) for state in system.states if state not in system.initial}
        known = model.prepared.problem.data.experiments[place].initial
        for unknown in model.problem.unknowns:
            if unknown.kind == "initial" and unknown.experiment in (None, place) and unknown.name not in known:
                name = f"initial {unknown.name}" + ("" if unknown.experiment is None else f" {experiment.name}")
                changes[unknown.name] = self._estimate(name, unknown.bounds, experiment.initial[unknown.name])
        return changes


def _is_free_id(name: str) -> bool:
    return bool(re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name)) and name.lower() not in RESERVED
