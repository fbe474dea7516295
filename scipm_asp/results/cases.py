"""A model's experiments as people think of them, fitted and held-out rows together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.dynamics.system import System
from scipm_asp.errors import InputError, unknown
from scipm_asp.estimation.types import Values
from scipm_asp.fitting.held_out import held_out_experiments
from scipm_asp.full_names import is_of_instance
from scipm_asp.results.model import Model

_SMOOTH = 240  # about how many points make a curve look smooth
_JUST_AFTER = 1e-9  # of an experiment's length: how long after a dose its curve shows the jump


class Case(NamedTuple):
    """An experiment with every initial value that is not a formula, and its `place` among all, counted from 0.

    Its first `fitted_rows` were fitted, and the rest held out.
    """

    experiment: Experiment
    fitted_rows: int
    place: int


def cases(model: Model, which: int | str | None = None, values: Values | None = None) -> list[Case]:
    """All of a model's experiments, or the one with this name, label or number, counted from 1.

    They start from the fitted initial values, or from those in `values`.
    """
    problem, values = model.prepared.problem, values or model.values
    pairs = zip(problem.data.experiments, values.initial, strict=True)
    fitted, held_out = [replace(e, initial=own | e.initial) for e, own in pairs], held_out_experiments(problem, values)
    if problem.continues:
        parts = [(_joined(early, late), len(early.time)) for early, late in zip(fitted, held_out, strict=True)]
    else:
        parts = [(e, len(e.time)) for e in fitted] + [(e, 0) for e in held_out]
    found = [Case(*part, place) for place, part in enumerate(parts)]
    return found if which is None else [found[_place([case.experiment.name for case in found], str(which))]]


def _joined(early: Experiment, late: Experiment) -> Experiment:
    def both(first: Any, second: Any) -> Any:
        pairs = (first, early), (second, late)
        return np.concatenate([np.zeros(len(e.time), np.int32) if own is None else own for own, e in pairs])

    return replace(
        at_times(early, both(early.time, late.time)),
        turn=both(early.turn, late.turn),
        observed={name: both(column, late.observed[name]) for name, column in early.observed.items()},
        censored={n: both(early.censored.get(n), late.censored.get(n)) for n in early.censored | late.censored},
    )


def at_times(experiment: Experiment, time: Floats) -> Experiment:
    """The experiment with other rows, which have no measurements and come before any dose of their time."""
    return replace(experiment, time=time, turn=None, observed={}, censored={}, row_values={}, lines={})


def measured_times(experiment: Experiment, name: str) -> Floats:
    """The distinct times, from the start on, at which a variable is measured."""
    return np.unique(experiment.time[np.isfinite(experiment.observed[name]) & (experiment.time >= experiment.start)])


def _has_labels(name: str, labels: str) -> bool:
    """Whether they are, in order, the labels of some parts of a name, as `A` and `A, 20` are of `flask A, heat 20`."""
    parts = iter(name.split(", "))
    return all(any(f" {part}".endswith(f" {label.strip()}") for part in parts) for label in labels.split(","))


def _place(names: list[str], which: str) -> int:
    """The place of the experiment with this name, number or label."""
    if which in names:
        return names.index(which)
    found = [name for name in names if _has_labels(name, which)]
    if numbered := {str(number): name for number, name in enumerate(names, 1)}.get(which):
        found = [numbered] if numbered in found else [numbered, *found]
    if not found:
        error = unknown("experiment", which, names)
        raise InputError(error.cause, mend=f"Give a number from 1 to {len(names)}, or a name. {error.mend}")
    if len(found) > 1:
        raise InputError(f"experiment {which} could be '{found[0]}' or '{found[1]}'", mend="Give its whole name.")
    return names.index(found[0])


def smooth_times(experiment: Experiment, more: Sequence[float] = ()) -> Floats:
    """The experiment's times, its inputs', its doses' and any `more`, with enough between them to draw a curve."""
    e, rest = experiment, experiment.time[np.isinf(experiment.time)][:1]
    end = e.time[np.isfinite(e.time)].max(initial=e.start)
    doses = np.concatenate([[], *(own.time for own in e.doses.values())])
    signals = (own.time for own in (*e.inputs.values(), *e.infusions.values()))
    knots = np.concatenate([[e.start, *more], e.time, doses, *signals])
    knots = np.unique(knots[(knots >= e.start) & (knots <= end)])
    after = doses[(doses >= e.start) & (doses < end)] + _JUST_AFTER * (end - e.start)
    gaps = np.diff(knots)
    # Crowded measurements hint at fast change, so every gap gets its share, however short it is.
    pieces = np.ceil(np.maximum(_SMOOTH * gaps / gaps.sum(), _SMOOTH / 2 / max(len(gaps), 1)).round(6))
    ends = np.concatenate([[0], np.cumsum(np.maximum(pieces, 1))])
    return np.unique(np.concatenate([np.interp(np.arange(ends[-1] + 1), ends, knots), after, rest]))


def variables(system: System) -> list[str]:
    """The entities' variables in a system: states, then algebraic variables, then inputs."""
    return [*system.states, *sorted(name for name in system.formulas if not is_of_instance(name)), *system.inputs]
