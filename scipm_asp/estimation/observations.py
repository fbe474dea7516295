"""The likelihood of the measurements under one choice of noise, as actions that all structures share."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.actions import MEASURING, RESETTING, UPDATING, Action, Entries, with_data
from scipm_asp.dynamics.system import reads
from scipm_asp.errors import InputError
from scipm_asp.estimation.carry import COUNT, MEAN, CarryOver, Prediction
from scipm_asp.estimation.families import EXPECTED, FAMILIES, censored_score, score
from scipm_asp.estimation.measured import Measured
from scipm_asp.estimation.noise import NoiseModel, VariableNoise, noise_name, transformed
from scipm_asp.estimation.special import log, sqrt
from scipm_asp.expressions.algebra import ONE, ZERO
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr, symbol
from scipm_asp.library.types import Parameter

WILD_SHARE = 1e-4  # the prior chance of a wild value, which makes one about five standard deviations out wild
_DISPERSION = Parameter(1e-6, 1e3, guess=0.1)


class Pool(NamedTuple):
    """Measurements whose sd is a multiple of one value between `low` and `high`, which is found in closed form.

    `variance` is the data's own on that scale. The pool without a `name` has the measurements with no such value.
    """

    name: str = ""
    low: float = 1.0
    high: float = 1.0
    variance: float = 1.0


class Level(NamedTuple):
    """Where a variable's sd comes from: it is `relative` times the value of its `pool`."""

    pool: Pool
    relative: Expr = ONE


class Recorded(NamedTuple):
    """The entries of one action, and for some of a variable's measurements the entry that predicts each."""

    action: int
    measurements: Any
    entries: Any


class Observations:
    """`actions` are done at `entries`. Each measurement records the simulation, its prediction and its relative sd.

    Twice the negative log-likelihood is the kernel's cost, the normalisers of the `pools`, and `constant`. `unknowns`
    are the noise's values that the kernel fits, among them the gains and correlations named in `carries`. `states`
    are the further states that it needs, with their rates. `sources` has each action as written, with its data by name.
    """

    def __init__(
        self, measured: Sequence[Measured], noise: NoiseModel, level: Callable[[Measured, VariableNoise], Level]
    ) -> None:
        self.actions, self.entries = list[Action](), list[Entries]()
        self.sources: list[tuple[Action, Mapping[str, Floats]]] = []
        self.pools, self.counts, self.constant = [Pool()], [0.0], 0.0
        self.unknowns, self.states = dict[str, Parameter](), dict[str, Expr]()
        self.carries, self.variable_of = set[str](), list[int]()
        self.recorded: dict[str, list[Recorded]] = {}
        self.levels = {own.name: level(own, choice) for own, choice in zip(measured, noise, strict=True)}
        for own, choice in zip(measured, noise, strict=True):
            _Variable(self, own, choice).write()
            self.variable_of += [len(self.recorded) - 1] * (len(self.actions) - len(self.variable_of))
        self.reads = {name for action in self.actions for part in action.expressions for name in reads(part)}
        self.has_rest = any(action.rest is not ZERO for action in self.actions)
        self.constants = [EXPECTED] if EXPECTED in self.reads else []

    def pool(self, pool: Pool, count: float) -> int:
        """The number of a pool, which gains so many measurements."""
        names = [own.name for own in self.pools]
        if pool.name not in names:
            self.pools.append(pool)
            self.counts.append(0.0)
        place = [*names, pool.name].index(pool.name)
        self.counts[place] += count if pool.name else 0.0
        return place

    def add(
        self, action: Action, normalisers: Sequence[Expr], stops: Any, order: int, data: Mapping[str, Floats]
    ) -> int:
        """Schedule an action that reads these data, and give its number. Constant normalisers stay off the tape."""
        rest = ZERO
        for part in normalisers:
            if data.keys() >= set(reads(part)):
                self.constant += float(np.broadcast_to(evaluate([part], data)[0], len(stops)).sum())
            else:
                rest += part
        self.sources.append((action._replace(rest=rest), data))
        action, fields = with_data(*self.sources[-1], len(stops))
        self.actions.append(action)
        self.entries.append(Entries(stops, order, fields))
        return len(self.actions) - 1


class _Variable:
    """Writes one variable's part of the likelihood."""

    def __init__(self, whole: Observations, measured: Measured, noise: VariableNoise) -> None:
        self._whole, self._measured, self._noise, self._family = whole, measured, noise, FAMILIES[noise.family]
        self._level = whole.levels[measured.name]
        self._y = transformed(noise, measured.values)
        self._wild = np.isin(measured.rows, noise.wild)
        self._exact = (measured.sides == 0) & ~self._wild
        self._anchors = np.unique(measured.stops[self._exact])
        self._carry = CarryOver(measured, noise)
        whole.recorded[measured.name] = []

    def write(self) -> None:
        whole, measured = self._whole, self._measured
        whole.unknowns |= self._carry.unknowns
        whole.carries.update(self._carry.unknowns)
        if self._carry.error:
            whole.states[self._carry.error] = ZERO
        if self._family.scale == "dispersion":
            whole.unknowns[noise_name(measured.name, "dispersion")] = _DISPERSION
        if measured.variable.accumulate:
            whole.states[measured.quantity.name] = symbol(measured.name)
            reset = Action(assignments=((measured.quantity.name, ZERO),))
            whole.add(reset, (), np.unique(measured.stops), RESETTING, {})
        self._exact_values()
        for side in -1, 1:
            beyond = measured.sides == side
            for limit in (
                np.unique(measured.values[beyond]) if self._family.discrete else [math.nan] * int(beyond.any())
            ):
                self._censored_values(beyond & (math.isnan(limit) | (measured.values == limit)), side, limit)
        if self._wild.any():
            whole.constant += 2 * self._wild.sum() * math.log(np.ptp(measured.values) / WILD_SHARE)
            self._schedule(self._wild, False, lambda prediction, scale: (Action(), []))

    def _exact_values(self) -> None:
        measured, noise, whole = self._measured, self._noise, self._whole
        values = measured.values[self._exact]
        whole.constant += float(
            np.sum(np.broadcast_to(evaluate([noise.jacobian(MEAN)], {MEAN.name: values})[0], len(values)))
        )
        replicated = len(self._anchors) < len(values)
        pooled = self._family.deviance is FAMILIES["normal"].deviance and not measured.columns
        if noise.carry and replicated and not pooled:
            cause = f"{measured.name} has replicates and an sd for each row, so its errors cannot be correlated"
            raise InputError(cause, measured.variable.where, "Give the replicates' means, or remove 'correlated'.")

        def scored(prediction: Prediction, scale: Expr) -> tuple[Action, list[Expr]]:
            action, normalisers = score(self._family, MEAN, prediction.location, scale, self._is_fitted(scale))
            pool = whole.pool(self._level.pool, 0)
            return action._replace(pool=pool), [*normalisers, log(COUNT)]

        whole.pool(self._level.pool, len(self._anchors) if pooled else len(values))
        self._schedule(self._exact, pooled, scored, updates=True)
        if pooled and replicated:
            self._scatter()

    def _is_fitted(self, scale: Expr) -> bool:
        return any(not name.startswith("<") and name not in self._measured.columns for name in reads(scale))

    def _censored_values(self, which: Any, side: int, limit: float) -> None:
        def scored(prediction: Prediction, scale: Expr) -> tuple[Action, list[Expr]]:
            return censored_score(self._family, side, limit, MEAN, prediction.location, scale)._replace(pool=0), []

        self._schedule(which, False, scored)

    def _scatter(self) -> None:
        """Replicates' deviations from their mean, as so many measurements of 0 at their root mean square."""
        whole, measured, level = self._whole, self._measured, self._level
        place = np.searchsorted(self._anchors, measured.stops[self._exact])
        counts = np.bincount(place)
        means = np.bincount(place, self._y[self._exact]) / counts
        squares, spare = np.bincount(place, (self._y[self._exact] - means[place]) ** 2), counts - 1.0
        stops, pool, scale = self._anchors[spare > 0], level.pool, level.relative
        squares, spare = squares[spare > 0], spare[spare > 0]
        if self._noise.carry == "dynamics" and not measured.sd:
            scale *= sqrt(1 - self._carry.gain)
        elif self._noise.carry and pool.name and not measured.sd:
            pool = pool._replace(name=noise_name(measured.name, "replicate_sd"))
        if not measured.sd_reads:  # the scale is the same throughout, so one entry will do
            stops, squares, spare = stops[:1], squares.sum(keepdims=True), spare.sum(keepdims=True)
        action, normalisers = score(self._family, MEAN, ZERO, scale, self._is_fitted(scale), COUNT)
        data = {MEAN.name: np.sqrt(squares / spare), COUNT.name: spare}
        whole.add(action._replace(pool=whole.pool(pool, spare.sum())), normalisers, stops, MEASURING, data)

    def _schedule(
        self,
        which: Any,
        pooled: bool,
        scored: Callable[[Prediction, Expr], tuple[Action, list[Expr]]],
        updates: bool = False,
    ) -> None:
        """Write the actions for some measurements. If `pooled`, the replicates at a stop count as their mean."""
        whole, measured, chosen = self._whole, self._measured, np.flatnonzero(which)
        stops, entry = measured.stops[chosen], np.arange(len(chosen))
        if pooled:
            stops, entry = np.unique(stops, return_inverse=True)
        counts = np.bincount(entry).astype(float)
        data = {name: column[chosen] for name, column in measured.columns.items()}
        data |= {MEAN.name: np.bincount(entry, self._y[chosen]) / counts, COUNT.name: counts}
        more, first = self._carry.data(stops, self._anchors, data[MEAN.name])
        data |= more
        for part in filter(np.any, (first, ~first)):
            prediction, own = (
                self._carry.prediction(part is first),
                {name: column[part] for name, column in data.items()},
            )
            scale = self._level.relative * (ONE if self._family.discrete else sqrt(prediction.variance))
            action, normalisers = scored(prediction, scale)
            location = self._noise.restored(prediction.location) if self._carry.error else measured.quantity
            action = action._replace(records=(measured.quantity, location, scale * sqrt(COUNT)))
            within = part[entry]
            place = whole.add(action, normalisers, stops[part], MEASURING, own)
            whole.recorded[measured.name].append(Recorded(place, chosen[within], np.cumsum(part)[entry[within]] - 1))
            if updates and prediction.update:
                order = UPDATING if self._noise.carry == "measurements" else RESETTING
                whole.add(Action(assignments=prediction.update), (), stops[part], order, own)
