"""A variable's measurements and noise as PEtab's observables, with the same likelihood."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from scipm_asp.dynamics.system import reads
from scipm_asp.errors import InputError
from scipm_asp.estimation.measured import Measured
from scipm_asp.estimation.noise import VariableNoise
from scipm_asp.estimation.observations import WILD_SHARE
from scipm_asp.export.petab_tables import Row, formula
from scipm_asp.expressions.algebra import mul
from scipm_asp.expressions.tree import Expr, call, symbol
from scipm_asp.library.types import Parameter
from scipm_asp.results.model import Model

MEASUREMENTS = "observableId experimentId time measurement observableParameters noiseParameters"
OBSERVABLES = "observableId observableFormula noiseFormula noiseDistribution observablePlaceholders noisePlaceholders"
_DISTRIBUTIONS = {"normal": "normal", "lognormal": "log-normal", "laplace": "laplace", "log-laplace": "log-laplace"}
_MOST_NOISE = 1e3  # as a multiple of a fitted sd that has no upper bound; PEtab needs one
_MEASURED = symbol("<measured>")

Estimate = Callable[[str, Parameter, float], Expr]  # adds a fitted value by name, range and value, and gives its symbol


class ExportedObservable:
    """One observed variable of a model. `new_id` hands out ids."""

    def __init__(self, model: Model, measured: Measured, noise: VariableNoise, new_id: Callable[[str], str]) -> None:
        self._model, self._measured, self._noise = model, measured, noise
        summary = model.noise[measured.name]
        self._family, self._knee = summary.family, noise.knee if summary.sd and summary.relative_sd else None
        self._check()
        self._id, self._wild_id = new_id(f"observed {measured.name}"), new_id(f"wild {measured.name}")
        self._own = {_MEASURED.name: new_id(f"{self._id} value")} if self._knee else {}
        columns = [_MEASURED.name] if self._knee else measured.columns
        self._of_noise = {column: new_id(f"{self._id} noise {column}") for column in columns}

    def _check(self) -> None:
        measured, noise, name = self._measured, self._noise, self._measured.name
        mend = f"State 'noise: normal' or 'noise: lognormal' for {name}, or use --loss gaussian, and solve again."
        if measured.sides.any():
            raise InputError(f"PEtab cannot express the censored values of {name}")
        if noise.floor and measured.values.min() < noise.floor:
            raise InputError(f"PEtab cannot express the logarithm of the values of {name} that are 0 or less")
        if self._family not in _DISTRIBUTIONS:
            raise InputError(f"PEtab cannot express the {self._family} noise of {name}", mend=mend)
        if noise.carry:
            raise InputError(f"PEtab cannot express the correlated errors of {name}", mend=mend)

    def rows(self, ids: Mapping[str, str], estimate: Estimate) -> list[Row]:
        """Its rows of the observable table."""
        measured, noise = self._measured, self._noise
        value, sd = measured.quantity, measured.sd or self._fitted_sd(estimate)
        if noise.floor:
            value = call("max", value, noise.floor)
        elif self._knee:
            # The error on the scale of asinh, stretched back by that function's slope at the measurement.
            stretch = call("sqrt", self._knee**2 + _MEASURED**2)
            value, sd = _MEASURED + stretch * (noise.transformed(value) - noise.transformed(_MEASURED)), sd * stretch
        formulas = formula(value, {**ids, **self._own}), formula(sd, {**ids, **self._of_noise})
        placeholders = (";".join(own.values()) for own in (self._own, self._of_noise))
        rows: list[Row] = [(self._id, *formulas, _DISTRIBUTIONS[self._family], *placeholders)]
        if noise.wild:
            # So wide a normal density is flat, at the height that a wild value has.
            wide = float(np.ptp(measured.values)) / WILD_SHARE / math.sqrt(2 * math.pi)
            rows.append((self._wild_id, formula(measured.quantity, ids), wide, "normal", "", ""))
        return rows

    def _fitted_sd(self, estimate: Estimate) -> Expr:
        likelihood, values = self._model.problem.likelihood, self._model.values.noise
        pool, relative = likelihood.levels[self._measured.name]
        for name in reads(relative):
            estimate(name, likelihood.unknowns[name], values[name])
        if not pool.name:
            return relative
        high = pool.high if math.isfinite(pool.high) else _MOST_NOISE * values[pool.name]
        return mul(relative, estimate(pool.name, Parameter(pool.low, high), values[pool.name]))

    def measurements(self, rows: list[tuple[str, float]]) -> list[Row]:
        """Its rows of the measurement table, given the experiment's id and the time of each row of the data."""
        measured, found = self._measured, list[Row]()
        columns = {_MEASURED.name: measured.values, **measured.columns}
        for at, row in enumerate(measured.rows.tolist()):
            given = [";".join(repr(float(columns[name][at])) for name in own) for own in (self._own, self._of_noise)]
            wild = row in self._noise.wild
            found.append(
                (self._wild_id if wild else self._id, *rows[row], measured.values[at], *(["", ""] if wild else given))
            )
        return found
