"""What a user changes before simulating: times, inputs, initial values and parameters."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scipm_asp.data import load_inputs
from scipm_asp.data.types import Experiment, Floats, Signal
from scipm_asp.dynamics.system import Assembler, System
from scipm_asp.errors import InputError, unknown
from scipm_asp.library.types import Library
from scipm_asp.results.cases import smooth_times
from scipm_asp.results.model import Model

MAX_TIMES = 1_000_000


def finite(name: str, value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be a number, not '{value}'", mend="Write it like 0.5 or 1e-3.")


def _spellings(name: str) -> set[str]:
    """`monod(a,b).half`, `monod.half` and `half`; or `algae.c`, `c` and `algae`."""
    owner, _, key = name.replace(" ", "").rpartition(".")
    return {f"{owner}.{key}", f"{owner.partition('(')[0]}.{key}", key, *(() if "(" in owner else [owner])}


def by_full_name(kind: str, given: Mapping[str, Any], *tiers: Iterable[str]) -> dict[str, float]:
    """Values under the full names that their keys spell, looking in each tier of names in turn."""
    known, found = [sorted(set(tier)) for tier in tiers], {}
    everything = [name for tier in known for name in tier]
    for key, value in given.items():
        tiered = ([name for name in tier if key.replace(" ", "") in _spellings(name)] for tier in known)
        matches = [key] if key in everything else next(filter(None, tiered), [])
        if not matches:
            raise unknown(kind, key, everything)
        if len(matches) > 1:
            raise InputError(f"'{key}' could be more than one {kind}", mend=f"Write one of: {'; '.join(matches)}")
        found[matches[0]] = finite(key, value)
    return found


def open_systems(models: Sequence[Model]) -> list[System]:
    """The models' systems with fixed parameters as symbols too, so that they can be changed. `low` is their value."""
    prepared = models[0].prepared
    assembler = Assembler(prepared.problem.library, prepared.scales, symbolic=True)
    return [assembler.system(model.structure, keep=prepared.wanted) for model in models]


def with_inputs(experiment: Experiment, library: Library, source: Any, time: str | None) -> Experiment:
    """The experiment on a table's times and inputs. As with any data, it starts at the first row or at `start:`."""
    new = load_inputs(library, source, time=time, epoch=experiment.epoch)
    times, signals = new.time, new.inputs
    if not (signals or new.dosed or new.constants):
        columns = [variable.input for variable in library.variables.values() if variable.input]
        columns += (variable.dose.column for variable in library.variables.values() if variable.dose)
        mend = (
            f"Name a column one of: {', '.join(columns)}" if columns else "The library has no variable with 'input:'."
        )
        raise InputError("the table of inputs has no column that is an input", mend=mend)
    if kept := [name for name in experiment.inputs if name not in signals]:
        logging.getLogger("scipm_asp").info("These inputs stay as in '%s': %s", experiment.name, ", ".join(kept))
    start = library.start if isinstance(library.start, int | float) else times[0]
    return Experiment(
        experiment.name,
        float(start),
        times,
        {},
        experiment.inputs | signals,
        experiment.initial,
        experiment.epoch,
        doses={name: own for name, own in experiment.doses.items() if name not in new.dosed} | new.doses,
        infusions={name: own for name, own in experiment.infusions.items() if name not in new.dosed} | new.infusions,
        constants=experiment.constants | new.constants,
        groups=experiment.groups,
    )


def with_levels(experiment: Experiment, levels: Mapping[str, float]) -> Experiment:
    """The experiment with each of its inputs that is in `levels` held constant."""
    constant = {name: Signal(np.zeros(1), np.array([level]), False) for name, level in levels.items()}
    return replace(experiment, inputs={name: constant.get(name, own) for name, own in experiment.inputs.items()})


def check_count(times: int) -> None:
    if times > MAX_TIMES:
        raise InputError(f"there are more times than the limit of {MAX_TIMES:,}", mend="Take longer steps.")


def chosen_times(experiment: Experiment, times: Any) -> Floats:
    """The times to report: those given, the experiment's own for "data", or for None enough to draw a curve."""
    if times is None or (isinstance(times, str) and times == "data"):
        if experiment.time[-1] < experiment.start:
            raise InputError(f"'{experiment.name}' ends before the start time {experiment.start:g}", mend="Give times.")
        own = np.unique(experiment.time[experiment.time >= experiment.start])
        return smooth_times(experiment) if times is None else own
    given = np.atleast_1d(times)
    if given.dtype.kind not in "iuf" or given.ndim > 1 or not given.size or not np.isfinite(given).all():
        dates = f" They count days since {experiment.epoch}." if experiment.epoch else ""
        raise InputError("times must be one or more finite numbers, or 'data'", mend=f"Give a list of numbers.{dates}")
    check_count(given.size)
    if given.min() < experiment.start:
        cause = f"time {given.min():g} is before '{experiment.name}' starts, at {experiment.start:g}"
        raise InputError(cause, mend="Give later times, or move the initial values with --start.")
    return given.astype(float)
