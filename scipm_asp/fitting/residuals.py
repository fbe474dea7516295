"""What a model leaves unexplained, and the noise that it would add to a forecast."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import TIGHT
from scipm_asp.estimation.families import FAMILIES
from scipm_asp.estimation.noise import transformed
from scipm_asp.estimation.problem import EstimationProblem
from scipm_asp.estimation.types import Values
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import symbol


class Predictions(NamedTuple):
    """One variable on each row of the fitted experiments in turn, with NaN where it is not measured.

    `free` is the free-running simulation. `one_step` knows the earlier measurements, and differs only where errors
    carry over. `standardised` is the measurement's distance from that, in standard deviations of the noise.
    """

    free: Floats
    one_step: Floats
    standardised: Floats


class Residuals:
    """The residuals of these `values` of a `problem`."""

    def __init__(self, problem: EstimationProblem, values: Values) -> None:
        vector, self._measured = problem.vector(values), problem.prepared.measured
        traces, results = problem.compiled().record(np.array([vector, problem.free_running(vector)]), TIGHT)
        self._nudged, self._free = map(problem.predicted, traces)
        self._noise = dict(zip(self._measured, problem.noise, strict=True))
        levels = dict(
            zip(
                (pool.name for pool in problem.likelihood.pools),
                np.sqrt(problem.variances(results.totals[0])),
                strict=True,
            )
        )
        self._scales = {
            n: levels[own.pool.name] * self._nudged[n].scale for n, own in problem.likelihood.levels.items()
        }

    def _standardised(self, name: str) -> Floats:
        noise, predicted, values = self._noise[name], self._nudged[name].value, self._measured[name].values
        family = FAMILIES[noise.family]
        with np.errstate(all="ignore"):
            sd = family.sd(predicted, self._scales[name])
            return np.where(
                self._measured[name].sides, np.nan, (transformed(noise, values) - transformed(noise, predicted)) / sd
            )

    @cached_property
    def predictions(self) -> dict[str, Predictions]:
        found = {}
        for name, own in self._measured.items():
            columns = np.full((3, len(own.timeline.row_stop)), np.nan)
            columns[:, own.rows] = self._free[name].simulated, self._nudged[name].value, self._standardised(name)
            found[name] = Predictions(*columns)
        return found

    def noise_scale(self, name: str, simulated: Floats, experiment: int) -> Floats:
        """The scale of the noise on simulated values, as the fitted measurements show it.

        A stated sd is that of the measurements of like size: in this `experiment`, if it has any. Where errors carry
        over, the noise is as large as the free run's errors.
        """
        noise, own, free = self._noise[name], self._measured[name], self._free[name].simulated
        scales = self._scales[name] if own.sd else np.full(len(free), np.median(self._scales[name]))
        if noise.carry:
            kept = (own.sides == 0) & ~np.isin(own.rows, noise.wild)
            errors = transformed(noise, own.values) - transformed(noise, free)
            scales = scales * np.sqrt(np.mean((errors / scales)[kept] ** 2))
        here = own.timeline.experiment_of(own.stops) == experiment
        rows = np.flatnonzero(here | ~here.any())
        rows = rows[np.argsort(free[rows])]
        return np.interp(simulated, free[rows], scales[rows])

    def with_noise(self, name: str, simulated: Floats, scale: Floats, rng: np.random.Generator) -> Any:
        """Simulated values of an observed variable as they might be measured, with noise of this `scale`."""
        noise, known = self._noise[name], np.isfinite(simulated) & np.isfinite(scale)
        scale = np.where(known, scale, 1.0)
        drawn = FAMILIES[noise.family].draw(rng, transformed(noise, np.where(known, simulated, 0.0)), scale)
        return np.where(known, evaluate([noise.restored(symbol("x"))], {"x": drawn})[0], np.nan)
