"""One structure's estimation problem under one choice of noise: its unknowns, its likelihood and its program."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import CompiledModel, Goal, Setup
from scipm_asp.dynamics.program import Leaves, write_program
from scipm_asp.dynamics.protocol import constants, protocol, with_states
from scipm_asp.dynamics.system import System, reads
from scipm_asp.estimation.families import prior_score
from scipm_asp.estimation.measured import Measured
from scipm_asp.estimation.noise import NoiseModel, noise_name
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.scales import Box, parameter_knees
from scipm_asp.estimation.types import Values
from scipm_asp.estimation.unknowns import Column, Layout, group_name, initial_column, parameter_column
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import substitute, symbol
from scipm_asp.library.types import InitialRange, Parameter
from scipm_asp.structure import Structure

_INITIAL_KNEE = 0.03  # of a state's typical size
_CARRY_KNEE = 1.0  # gains and correlations are searched on a linear scale
_SLACK = 2.0  # for each measurement, how far the logarithms of the variances may fall in one step
_CACHED = 256


class Predicted(NamedTuple):
    """For each of a variable's measurements, the simulated value, the prediction that knows earlier errors, and the
    sd on the noise's scale as a multiple of its pool's.
    """

    simulated: Floats
    value: Floats
    scale: Floats


class EstimationProblem:
    """Only the part of the `system` that can affect a measurement is integrated, and only its values are unknowns.

    `starts` replaces the data's initial values: for each state, its range and its number in some experiments.
    """

    def __init__(
        self,
        prepared: PreparedData,
        system: System,
        noise: NoiseModel,
        starts: Mapping[str, tuple[InitialRange, dict[int, float]]] | None = None,
    ) -> None:
        self.prepared, self.system, self.noise = prepared, system, noise
        self.likelihood = likelihood = prepared.likelihood(noise)
        data, timeline = prepared.problem.data, prepared.timeline
        extended = with_states(system, likelihood.states)
        self.live, protocol_actions = protocol(extended.upstream([*likelihood.reads, *likelihood.states]), timeline)
        live, experiments = self.live, data.experiments
        self._starts = starts or {
            state: (bounds, {k: e.initial[state] for k, e in enumerate(experiments) if state in e.initial})
            for state, bounds in data.fitted_initial.items()
        }
        columns, dynamic = self._columns()
        self.layout = layout = Layout(columns, len(experiments))
        self.unknowns = unknowns = layout.unknowns
        priors = [(u, own.index(u)) for _, own, _ in columns if own[0].bounds.prior for u in dict.fromkeys(own)]
        self._priors = [(unknowns.index(u), prior_score(u.bounds.prior, u.source)) for u, _ in priors if u.bounds.prior]
        self._actions = [*likelihood.actions, *protocol_actions, *(own._replace(pool=0) for _, own in self._priors)]
        agenda = prepared.agenda(noise, tuple(int(timeline.start_stop[e]) for _, e in priors))
        known = [state for state in live.states if state not in live.initial and state not in self._starts]
        given = dict.fromkeys(likelihood.constants, np.zeros(len(experiments))) | constants(
            experiments, live.constants, known
        )
        leaves = Leaves(timeline.inputs, agenda.fields.shape[1], list(given), [c.symbol for c in columns], dynamic)
        self._program = write_program(live, self._actions, leaves)
        self._setup = Setup(
            timeline,
            agenda,
            np.array(list(given.values())).reshape(len(given), len(experiments)).T.copy(),
            np.array([prepared.sizes.get(state, math.inf) for state in live.states]),
            layout.local,
            layout.breadth,
            layout.place,
            sum(len(own.stops) * len(a.records) for own, a in zip(likelihood.entries, likelihood.actions, strict=True)),
            min(own.depth(choice.knee) for own, choice in zip(prepared.measured.values(), noise, strict=True)),
        )
        self.box = self._box()
        self.held = self.box.low == self.box.high
        self.of_noise = np.array([u.kind == "noise" or u.source in self._noise_parameters for u in unknowns], bool)
        self.counts = np.array(likelihood.counts)
        self._low, self._high, self._variance = np.array([pool[1:] for pool in likelihood.pools]).T ** [[2], [2], [1]]
        self.uneven = likelihood.has_rest or bool(priors)

    @cached_property
    def _noise_parameters(self) -> set[str]:
        """The library's parameters that only sds read."""
        if not any(own.sd_reads for own in self.prepared.measured.values()):
            return set()
        return self.live.parameters.keys() - self.live.influences(self.prepared.measured)

    def _initial_range(self, state: str, bounds: InitialRange) -> Parameter:
        """Nudging would rescue a population that starts below 0, where noise alone has put a measurement."""
        pairs = zip(self.prepared.measured.values(), self.noise, strict=True)
        rescued = any(
            own.name == state and own.non_negative and noise.nudges and own.variable.initial is None
            for own, noise in pairs
        )
        return Parameter(max(bounds.low, 0.0) if rescued else bounds.low, bounds.high)

    def _columns(self) -> tuple[list[Column], int]:
        """The columns, and how many of them the states depend on."""
        live, likelihood, experiments = self.live, self.likelihood, self.prepared.problem.data.experiments
        updates = (name for action in likelihood.actions for _, value in action.assignments for name in reads(value))
        moving = live.influences([*live.states, *updates])
        columns = [
            initial_column(state, self._initial_range(state, bounds), bounds.shared, known, len(experiments))
            for state, (bounds, known) in self._starts.items()
            if state in live.terms and state not in live.initial
        ]
        moving |= {column.symbol for column in columns}
        columns += [parameter_column(n, p, experiments, "parameter", n in moving) for n, p in live.parameters.items()]
        columns += [parameter_column(n, p, experiments, "noise", False) for n, p in likelihood.unknowns.items()]
        columns.sort(key=lambda column: (not column.local, column.symbol not in moving))
        return columns, sum(column.symbol in moving for column in columns)

    def _box(self) -> Box:
        prepared = self.prepared
        knees = parameter_knees(self.live, prepared.levels, prepared.timeline.duration)
        knees |= {
            state: _INITIAL_KNEE * prepared.sizes.get(state, bounds.high) for state, (bounds, _) in self._starts.items()
        }
        # A hidden state may grow from a seed that is as small as the least measurement.
        knees |= {
            state: min(size.least, _INITIAL_KNEE * size.most) for state, size in prepared.scales.open_starts.items()
        }
        bounds = [unknown.bounds for unknown in self.unknowns]
        carry = [unknown.name in self.likelihood.carries for unknown in self.unknowns]
        return Box(
            np.array([own.low for own in bounds], float),
            np.array([own.high for own in bounds], float),
            np.array([knees.get(u.source, _CARRY_KNEE) for u in self.unknowns], float),
            np.array(carry, bool),
        )

    def compiled(self, expected_information: bool = False) -> CompiledModel:
        """A compiled model of the caller's own."""
        box, setup, anchors = self.box, self._setup, self.prepared.anchors(self._program.states, self.noise)
        if expected_information and self.likelihood.constants:
            setup = setup._replace(constants=setup.constants + (np.arange(setup.constants.shape[1]) == 0))
        sums = self.counts * self._low, self.counts * np.minimum(self._high, 1e300 / self.counts.max(initial=1))
        goal = Goal(box.low, box.high, box.knee, box.origin, box.span, 1 / self._variance, self.counts, *sums, anchors)
        return CompiledModel(self._program, setup, goal, _SLACK * self.prepared.observations * self.uneven)

    @property
    def reweights(self) -> bool:
        """Whether the best values depend on the pools' levels of noise."""
        scored = {action.pool for action in self._actions} - {-1}
        return bool(self.counts.any()) and (len(scored) > 1 or self.uneven)

    def variances(self, totals: Floats) -> Floats:
        """Each pool's squared level of noise, from the kernel's totals along the last axis."""
        return np.minimum(np.maximum(totals[..., :-1] / np.maximum(self.counts, 1), self._low), self._high)

    def deviances(self, totals: Floats, common_noise: bool = False) -> Floats:
        """Twice the negative logarithm of likelihood times prior, for each row of the kernel's totals.

        Under `common_noise`, the noise of every pool is the same share of its data's spread.
        """
        sums = totals[:, :-1]
        with np.errstate(all="ignore"):
            if common_noise and len(self.counts) > 2:
                share = (sums[:, 1:] / self._variance[1:]).sum(axis=1, keepdims=True) / self.counts.sum()
                variances = np.where(self.counts > 0, np.maximum(share, 1e-200) * self._variance, 1.0)
            else:
                variances = self.variances(totals)
            found = (sums / variances).sum(axis=1) + np.log(variances) @ self.counts + totals[:, -1]
        return np.where(np.isfinite(found), found + self.likelihood.constant, np.inf)

    def prior_deviance(self, vector: Floats) -> float:
        parts = (substitute(own.rest, {reads(own.rest)[0]: symbol(str(k))}) for k, own in self._priors)
        return float(sum(evaluate(parts, {str(k): vector[k] for k, _ in self._priors})))

    @cached_property
    def _idle(self) -> list[int]:
        """The unknowns of a group or an experiment in which nothing that depends on them is measured."""
        own = {k for k, u in enumerate(self.unknowns) if u.experiment is not None or u.bounds.by}
        sources = [self.unknowns[k].source for k in self.layout.seen_by(0)]
        for e, informed in enumerate(self.prepared.informed(self.system) if own else ()):
            seen = self.layout.seen_by(e)
            own -= {seen[place] for place in self.layout.place[e].tolist() if sources[place] in informed}
        return sorted(k for k in own if not self.unknowns[k].bounds.fixed)

    def _filled(self, vector: Floats) -> Floats:
        """With each idle unknown at the mean of its informed fellows, so that it cannot move a new experiment's."""
        vector, idle = vector.copy(), set(self._idle)
        for source in {self.unknowns[k].source for k in idle if not self.unknowns[k].bounds.prior}:
            own = [k for k, u in enumerate(self.unknowns) if u.source == source]
            if informed := [k for k in own if k not in idle and not self.held[k]]:
                vector[sorted(idle.intersection(own))] = vector[informed].mean()
        return vector

    @cached_property
    def k(self) -> int:
        """The fitted values of the model itself, with those that the library states for its noise."""
        pooled = sum(pool.name in self.system.parameters for pool in self.likelihood.pools)
        idle = len(self._idle) if self.prepared.auto else 0
        return pooled + sum(u.kind != "noise" and not u.bounds.fixed for u in self.unknowns) - idle

    @cached_property
    def noise_count(self) -> int:
        """The further fitted values of the noise."""
        likelihood, measured = self.likelihood, self.prepared.measured.values()
        knees = sum((own.knee or 0) > seen.proportional_knee for own, seen in zip(self.noise, measured, strict=True))
        pooled = sum(pool.name not in self.system.parameters for pool in likelihood.pools[1:])
        return pooled + len(likelihood.unknowns) + knees

    @cached_property
    def _record_places(self) -> dict[str, Any]:
        """For each of a variable's measurements, where its records are in a trace."""
        agenda, found = self._setup.agenda, {}
        marks = agenda.record_marks(self._actions)
        for name, parts in self.likelihood.recorded.items():
            found[name] = np.empty(len(self.prepared.measured[name].rows), np.intp)
            for action, measurements, entries in parts:
                found[name][measurements] = marks[agenda.places[action][entries]]
        return found

    def predicted(self, trace: Floats) -> dict[str, Predicted]:
        """What a trace of the compiled model holds for each observed variable."""
        return {name: Predicted(*(trace[places + k] for k in range(3))) for name, places in self._record_places.items()}

    def free_running(self, vector: Floats) -> Floats:
        """The same values, with no state nudged toward the measurements."""
        return np.where(self.box.linear & (self.box.low == 0), 0.0, vector)

    def vector(self, values: Values) -> Floats:
        return self.layout.vector(values)

    def replaced(self, values: Values, vector: Floats) -> Values:
        """The values with the unknowns set to a vector."""
        parameters, initial, noise = dict(values.parameters), [dict(own) for own in values.initial], dict(values.noise)
        pairs = sorted(
            zip(self.unknowns, vector.tolist(), strict=True), key=lambda pair: pair[0].experiment is not None
        )
        for unknown, value in pairs:
            if unknown.kind == "initial":
                for own in initial if unknown.experiment is None else [initial[unknown.experiment]]:
                    own[unknown.name] = value
            else:
                (noise if unknown.kind == "noise" else parameters)[unknown.name] = value
        return Values(parameters, initial, noise, self.noise)

    def values(self, vector: Floats, totals: Floats) -> Values:
        """Every fitted value of the whole system. Those that no measurement depends on are NaN."""
        experiments, named = self.prepared.problem.data.experiments, self.system.parameters.items()
        parameters = {
            group_name(n, p, e): math.nan for n, p in named for e in (experiments if p.by else experiments[:1])
        }
        noise: dict[str, float] = {}
        for pool, level in zip(self.likelihood.pools[1:], np.sqrt(self.variances(totals))[1:].tolist(), strict=True):
            (parameters if pool.name in parameters else noise)[pool.name] = min(max(level, pool.low), pool.high)
        unknown = Values(parameters, [dict.fromkeys(self._starts, math.nan) for _ in experiments], noise)
        return self.replaced(unknown, self._filled(vector))

    def sources(self, actions: Any) -> tuple[Any, Any]:
        """The pool and the number of the variable of each of some actions. A prior's variable is -1."""
        variables = self.likelihood.variable_of + [-1] * (len(self._actions) - len(self.likelihood.variable_of))
        return np.array([action.pool for action in self._actions])[actions], np.array(variables)[actions]

    def fits_noise_of(self, measured: Measured) -> bool:
        """Whether the variable's sd has a fitted value in it."""
        return (
            any(name in self._noise_parameters for name in measured.sd_reads)
            or noise_name(measured.name, "sd") in self.likelihood.unknowns
        )

    def carry_over(self, variable: int, vector: Floats) -> float:
        """The larger of a variable's gain and correlation, or 0."""
        names = [noise_name(list(self.prepared.measured)[variable], key) for key in ("gain", "correlation")]
        return max((x for u, x in zip(self.unknowns, vector.tolist(), strict=True) if u.name in names), default=0.0)


def estimation(prepared: PreparedData, structure: Structure, noise: NoiseModel = ()) -> EstimationProblem:
    """A structure's problem under a choice of noise, by default the stated one."""
    key, cache = (structure, noise or prepared.stated_noise), prepared.estimations
    found = cache.pop(key, None) or EstimationProblem(prepared, prepared.system(structure), key[1])
    assert isinstance(found, EstimationProblem)
    cache[key] = found
    if len(cache) > _CACHED:
        del cache[next(iter(cache))]
    return found
