"""Data arrays and parts of the likelihood that all fits of a run share."""

import math
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from scipm_asp.data.thinning import thinned
from scipm_asp.data.types import Floats
from scipm_asp.dynamics.actions import NUDGING, Agenda, Entries
from scipm_asp.dynamics.kernel.layout import NUDGE
from scipm_asp.dynamics.protocol import entries, timeline_of
from scipm_asp.dynamics.sizes import typical_sizes
from scipm_asp.dynamics.system import Assembler, System
from scipm_asp.dynamics.timeline import END_OF_TIME
from scipm_asp.errors import InputError
from scipm_asp.estimation.families import FAMILIES
from scipm_asp.estimation.levels import Levels, named_level
from scipm_asp.estimation.losses import AUTO, ScaledLoss
from scipm_asp.estimation.measured import Measured
from scipm_asp.estimation.noise import NoiseModel, VariableNoise, noise_name
from scipm_asp.estimation.observations import Observations
from scipm_asp.estimation.types import Problem
from scipm_asp.library.types import Noise
from scipm_asp.ranges import DataScales
from scipm_asp.structure import Structure


class PreparedData:
    """`measured` has the observed variables, sorted by name, and `levels` a typical value of each symbol."""

    def __init__(self, problem: Problem, scales: DataScales | None = None) -> None:
        library, data = problem.library, problem.data
        self.problem, self.observations, self.auto = problem, data.observations, problem.loss == AUTO
        self.scales = scales or DataScales(library, data)
        self.scales.check()
        self.assembler, self.loss = Assembler(library, self.scales), ScaledLoss(problem.loss, data)
        self.held_out_loss = ScaledLoss(problem.loss, data, problem.held_out) if problem.held_out else self.loss
        self.timeline = timeline = timeline_of(library, data.experiments)
        self.sizes, variables = typical_sizes(library, data), library.variables
        self.measured = {
            n: Measured(
                n, variables[n] if self.auto else replace(variables[n], noise=Noise()), data, timeline, self.assembler
            )
            for n in sorted(data.columns)
        }
        for name, own in self.measured.items():
            if own.sides.any() and not self.auto:
                cause = (
                    f"column '{data.columns[name]}' has censored values, which the loss '{problem.loss}' cannot score"
                )
                raise InputError(cause, mend="Leave out --loss.")
        self.wanted = [*self.measured, *(n for own in self.measured.values() for n in own.sd_reads)]
        self._levels = Levels(library, list(self.measured.values()), self.assembler, problem.guesses_only)
        self.levels = self.sizes | {name: float(np.abs(timeline.level(name)).mean()) for name in timeline.inputs}
        constants = [e.constants for e in data.experiments]
        self.levels |= {name: float(np.mean([own[name] for own in constants])) for name in constants[0]}
        self.levels["t"] = float(timeline.time[timeline.time < END_OF_TIME].mean())
        # Leaders are fitted again and again. These caches end with the run.
        self.system = lru_cache(maxsize=256)(self._system)
        self.likelihood = lru_cache(maxsize=64)(self._likelihood)
        self.agenda = lru_cache(maxsize=64)(self._agenda)
        self.anchors = lru_cache(maxsize=64)(self._anchors)
        self.estimations: dict[tuple[Structure, NoiseModel], object] = {}

    def __reduce__(self) -> tuple[type, tuple[Problem]]:
        return PreparedData, (self.problem,)

    def _system(self, structure: Structure) -> System:
        """A structure's whole system."""
        return self.assembler.system(structure, keep=self.wanted)

    @cached_property
    def thinned(self) -> "PreparedData | None":
        """The same with fewer rows, if the data are so dense that a search can find its basins on those."""
        sums = any(own.variable.accumulate for own in self.measured.values())
        data = None if sums else thinned(self.problem.data)
        return PreparedData(replace(self.problem, data=data, held_out=None), self.scales) if data else None

    @cached_property
    def _wanted_by_experiment(self) -> list[tuple[str, ...]]:
        seen = ([n for n, own in e.observed.items() if np.isfinite(own).any()] for e in self.problem.data.experiments)
        return [tuple(x for name in own for x in (name, *self.measured[name].sd_reads)) for own in seen]

    def informed(self, system: System) -> list[set[str]]:
        """For each fitted experiment, the names in a system that its measurements depend on."""
        found = {own: system.influences(own) for own in set(self._wanted_by_experiment)}
        return [found[own] for own in self._wanted_by_experiment]

    @cached_property
    def stated_noise(self) -> NoiseModel:
        """The noise that the loss or the library states, and otherwise normal, constant and independent."""
        return tuple(map(self._stated, self.measured.values())) if self.auto else tuple(self.loss.noise.values())

    @staticmethod
    def _stated(measured: Measured) -> VariableNoise:
        stated = measured.variable.noise
        family = stated.family or "normal"
        nudged = measured.is_state and not measured.at_rest
        if stated.correlated == "dynamics" and not nudged:
            what = "measured at rest" if measured.is_state else "not a measured state"
            cause = f"{measured.name} is {what}, so its errors cannot carry over through the dynamics"
            raise InputError(cause, measured.variable.where, "Write 'correlated: measurements'.")
        carry = ("dynamics" if nudged else "measurements") if stated.correlated is True else stated.correlated
        return VariableNoise(
            family, measured.proportional_knee if FAMILIES[family].logarithmic else None, carry or None
        )

    def _likelihood(self, noise: NoiseModel) -> Observations:
        measured = list(self.measured.values())
        if not self.auto:
            return Observations(measured, noise, lambda own, _: named_level(self.loss, own))
        found = Observations(measured, noise, self._levels.level)
        for own, choice in zip(measured, noise, strict=True):
            if (name := noise_name(own.name, "sd")) in found.reads:
                found.unknowns[name] = self._levels.unknown(own, choice)
        return found

    def _agenda(self, noise: NoiseModel, more: tuple[int, ...] = ()) -> Agenda:
        """The likelihood's actions, the protocol's, and then one further action at each of `more` stops."""
        timeline, anchored = self.timeline, np.zeros(len(self.timeline.forcing), bool)
        for own in self.measured.values():
            anchored |= np.isfinite(own.means) & own.is_state
        anchored[timeline.start_stop] = False
        further = (Entries([stop], NUDGING) for stop in more)
        parts = [*enumerate([*self.likelihood(noise).entries, *entries(timeline), *further])]
        return Agenda.of(len(anchored), [*parts, (NUDGE, Entries(np.flatnonzero(anchored), NUDGING))])

    def _anchors(self, states: tuple[str, ...], noise: NoiseModel) -> Floats:
        """What the search nudges each state to at each stop."""
        anchors = np.full((len(self.timeline.forcing), len(states)), np.nan)
        for own, choice in zip(self.measured.values(), noise, strict=True):
            if own.is_state:
                anchors[:, states.index(own.name)] = own.means
                anchors[self.timeline.row_stop[list(choice.wild)], states.index(own.name)] = np.nan
        return anchors

    @cached_property
    def reference(self) -> float:
        """Twice the negative log-likelihood of each variable's mean, where the error is 1."""
        likelihood, loss = self.likelihood(self.stated_noise), self.loss
        if self.auto:
            return sum(
                len(own.rows) * math.log(2 * math.pi * math.e * loss.spreads[n]) for n, own in self.measured.items()
            )
        if loss.loss.own_noise:
            logs = sum(len(own.rows) * math.log(loss.variances[name]) for name, own in self.measured.items())
        else:
            logs = 0.0 if loss.loss.scaled else -self.observations * math.log(self.observations)
        return likelihood.constant + self.observations + logs
