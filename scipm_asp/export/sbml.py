"""A model in one experiment as SBML: with its initial values, inputs and doses."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from scipm_asp.data.types import Experiment, Floats, Signal
from scipm_asp.dynamics.system import reads
from scipm_asp.dynamics.timeline import infusion
from scipm_asp.dynamics.trajectories import ensemble
from scipm_asp.errors import InputError
from scipm_asp.export.portable import integrable, left_out
from scipm_asp.export.sbml_model import SbmlModel, libsbml
from scipm_asp.export.switches import slope, watch
from scipm_asp.expressions.algebra import ONE, ZERO, mul
from scipm_asp.expressions.tree import call, number, symbol
from scipm_asp.fitting.held_out import parameters_in
from scipm_asp.results.cases import Case, at_times, cases
from scipm_asp.results.model import Model

_DOSE_PRIORITY = 1e6  # a dose comes before the events that a process has at the same moment


def _by_time(knots: Sequence[float], pieces: Sequence[str]) -> str:
    """The formula that is `pieces[k]` before `knots[k]`, as a binary search, since inputs can have thousands."""
    if not knots:
        return pieces[0]
    k = len(knots) // 2
    early, late = _by_time(knots[:k], pieces[: k + 1]), _by_time(knots[k + 1 :], pieces[k + 1 :])
    return early if early == late else f"piecewise({early}, time < {knots[k]!r}, {late})"


def _slopes(signal: Signal) -> list[float]:
    return [*(np.diff(signal.value) / np.diff(signal.time) * (not signal.hold)).tolist(), 0.0]


def _input(signal: Signal, start: float, before: float) -> str:
    knots, levels = (signal.time - start).tolist(), signal.value.tolist()
    pieces = [
        f"{level!r} + {rise!r} * (time - {knot!r})" if rise else repr(level)
        for knot, level, rise in zip(knots, levels, _slopes(signal), strict=True)
    ]
    return _by_time(knots, [repr(float(before)), *pieces])


def _follows_dose(experiment: Experiment, time: float) -> bool:
    """Whether all that is measured at this time comes after a dose."""
    rows = (experiment.time == time) & np.any([np.isfinite(own) for own in experiment.observed.values()], axis=0)
    return bool(experiment.turn is not None and rows.any() and experiment.turn[rows].all())


class _ExperimentWriter:
    """Adds an experiment to a model."""

    def __init__(self, model: Model, case: Case) -> None:
        self._model, self._experiment, self._system = model, case.experiment, integrable(model, [case], alone=True)
        experiment, lost = case.experiment, left_out(model, self._system)
        self._parameters = parameters_in(experiment, self._system, model.values)
        notes = [
            f"Initial values, inputs and doses are those of the experiment '{experiment.name}'.",
            f"SBML time counts from the experiment's start, {experiment.start!r}. The data's own time is t.",
            f"Left out, since they are unknown: {', '.join(lost)}." if lost else "",
        ]
        if steady := sorted(self._system.steady):
            notes.append(f"These start at rest, as worked out for the parameters given here: {', '.join(steady)}.")
        self.written = SbmlModel(model, self._system, notes, time="t")
        self._values()
        self._initial_values()
        self._doses()
        self._totals()
        self._stop_at_switches()
        self._stop_at_rows()

    def _values(self) -> None:
        written, experiment = self.written, self._experiment
        written.parameter("t", unit=written.time_unit)
        written.rule("t", f"time + {float(experiment.start)!r}")
        for name, value in (self._parameters | {n: experiment.constants[n] for n in self._system.constants}).items():
            written.sbml.getParameter(written.ids[name]).setValue(value)
        for name in self._system.inputs:
            signal = experiment.inputs[name]
            written.rule(name, _input(signal, experiment.start, signal.value[0]))

    def _initial_values(self) -> None:
        """A formula stays one if it is all that decides an initial value. Otherwise the simulation gives the number."""
        written, system, experiment = self.written, self._system, self._experiment
        start = at_times(experiment, np.array([experiment.start]))
        changed = system.steady | {state for event in system.events for state, _ in event.assignments}
        for state in system.states:
            formula = system.initial.get(state)
            inputs = system.upstream([state] if state in changed else reads(formula or ZERO)).inputs
            value = experiment.initial.get(state, math.nan)
            if state in system.steady or inputs or (system.steady and state in changed):
                (found,) = ensemble(system, [symbol(state)], [start], [self._parameters], self._model.prepared.sizes)
                if found.failure:
                    raise InputError(f"{state} has no initial value in '{experiment.name}': {found.failure}")
                written.sbml.removeInitialAssignment(written.ids[state])
                formula, value = None, float(found.values[0, 0])
            if formula is None:
                written.sbml.getSpecies(written.ids[state]).setInitialAmount(value)

    def _doses(self) -> None:
        written, system, experiment = self.written, self._system, self._experiment
        given: dict[float, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for state in system.states:
            times, amounts, _ = experiment.doses.get(state) or ((), (), ())
            for time, amount in zip(times, amounts, strict=True):
                given[float(time)][state] += float(amount)
            if signal := experiment.infusions.get(state):
                written.infusion(state)
                written.rule(infusion(state), _input(signal, experiment.start, 0.0))
        for time, own in sorted(given.items()):
            trigger = f"time {'>=' if _follows_dose(experiment, time) else '>'} {time - experiment.start!r}"
            raised = [(s, symbol(s) + mul(system.dose_factors.get(s, ONE), number(x))) for s, x in own.items()]
            event = written.event("dose", "", trigger, raised)
            event.getTrigger().setInitialValue(False)
            event.createPriority().setMath(written.math(repr(_DOSE_PRIORITY)))

    def _totals(self) -> None:
        for name, measured in self._model.prepared.measured.items():
            if measured.variable.accumulate and name in self.written.ids:
                self.written.total(name)

    def _stop_at_switches(self) -> None:
        """Events that change no quantity of the model, but keep an integrator from stepping over a switch."""
        written, experiment = self.written, self._experiment
        sloping = {name for name in self._system.inputs if any(_slopes(experiment.inputs[name]))}
        switches, angles = watch(self._system, sloping)
        for name in sorted(sloping):
            if any(slope(name) in reads(speed) for _, speed in switches):
                signal = experiment.inputs[name]
                written.parameter(slope(name))
                steps = Signal(signal.time, np.array(_slopes(signal)), True)
                written.rule(slope(name), _input(steps, experiment.start, 0.0))
        notes = {level: "a condition changes" for level, _ in switches}
        notes |= {speed: "a condition is nearest to changing" for _, speed in switches if speed is not ZERO}
        for quantity, note in notes.items():
            for side in "gt", "lt":
                written.event("restart", f"Stops the integrator where {note}.", call(side, quantity, 0))
        for place, angle in enumerate(angles, 1):
            written.parameter(last := f"last angle {place}", "An angle when the integrator last stopped for it.")
            assignment = written.sbml.createInitialAssignment()
            assignment.setSymbol(written.ids[last])
            assignment.setMath(written.math(angle))
            moved = call("gt", call("abs", angle - symbol(last)), 1)
            written.event("restart", "Stops the integrator several times in each cycle.", moved, [(last, angle)])

    def _knots(self) -> Floats:
        experiment, system = self._experiment, self._system
        signals = [experiment.inputs[name] for name in system.inputs]
        signals += [own for state, own in experiment.infusions.items() if state in system.terms]
        knots = np.unique(np.concatenate([[], *(signal.time for signal in signals)]))
        return knots[knots > experiment.start] - experiment.start

    def _stop_at_rows(self) -> None:
        written = self.written
        if knots := self._knots().tolist():
            written.parameter("next row", "The SBML time of the inputs' next row.", written.time_unit).setValue(
                knots[0]
            )
            middles = [(early + late) / 2 for early, late in zip(knots, knots[1:], strict=False)]
            following = _by_time(middles, [*map(repr, knots[1:]), "1e300"])
            trigger, note = f"time >= {written.ids['next row']}", "Stops the integrator at each row of the inputs."
            written.event("restart", note, trigger, [("next row", following)])


def sbml(model: Model, experiment: int | str | None) -> str:
    """The model with the initial values, inputs and doses of an experiment, by default the first."""
    return libsbml.writeSBMLToString(_ExperimentWriter(model, cases(model, experiment)[0]).written.document)
