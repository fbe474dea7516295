"""Where each variable's level of noise comes from: the loss, the library, a closed form, or a fitted value."""

import math
from collections.abc import Sequence

from scipm_asp.dynamics.system import Assembler, reads
from scipm_asp.estimation.families import FAMILIES
from scipm_asp.estimation.losses import NOISE_FLOOR, ScaledLoss, varies
from scipm_asp.estimation.measured import Measured
from scipm_asp.estimation.noise import VariableNoise, noise_name, transformed
from scipm_asp.estimation.observations import Level, Pool
from scipm_asp.expressions.algebra import ZERO
from scipm_asp.expressions.derivative import partials, primitive
from scipm_asp.expressions.tree import Expr, names, number, substitute, symbol
from scipm_asp.full_names import FullName, owner_of
from scipm_asp.library.formulas import formulas_of
from scipm_asp.library.types import Library, Parameter

_PRECISION = 4.0  # decades below the data's own sd that noise may be; finer is rounding, or the integrator's error
_MEASUREMENTS_PER_DECADE = 3  # a model may pass through a few measurements, which must not then outweigh all others
_MOST_NOISE = 1e3  # as a multiple of the data's own sd
_POOLED = "noise.sd"


def named_level(loss: ScaledLoss, measured: Measured) -> Level:
    """Under a named loss."""
    spread = loss.spreads[measured.name]
    if loss.loss.own_noise:
        return Level(Pool(noise_name(measured.name, "sd"), math.sqrt(NOISE_FLOOR * spread), math.inf, spread))
    typical = 1.0 if loss.loss.scaled else max(loss.spreads.values())
    return Level(Pool(_POOLED, 1e-100, math.inf, typical), number(math.sqrt(loss.variances[measured.name])))


def _read_by_dynamics(library: Library) -> set[str]:
    """The last parts of all names that equations, events, initial values and doses read."""
    formulas = [f for variable in library.variables.values() for key, f in formulas_of(variable) if key != "sd"]
    for process in library.processes.values():
        equations = [*process.equations, *(own for event in process.events for own in event.assignments)]
        formulas += [*(own.expression for own in equations), *(event.when for event in process.events)]
        formulas += [process.when] if process.when else []
    return {FullName.parse(name).key for name in names(*formulas) if owner_of(name)}


class Levels:
    """Under the loss `auto`. `unknowns` collects the levels that have no closed form.

    If `guesses_only`, a level that has a guess keeps it.
    """

    def __init__(
        self, library: Library, measured: Sequence[Measured], assembler: Assembler, guesses_only: bool
    ) -> None:
        self._assembler, self._several, self._guesses_only = assembler, len(measured) > 1, guesses_only
        readers: dict[str, list[Measured]] = {}
        for own in measured:
            for name in own.sd_reads:
                readers.setdefault(name, []).append(own)
        elsewhere = _read_by_dynamics(library) if readers else set()
        self._closed = {
            name
            for name, own in readers.items()
            if FullName.parse(name).key not in elsewhere and all(self._multiple(one, name) for one in own)
        }

    def _multiple(self, measured: Measured, name: str) -> Expr | None:
        """The sd over a parameter, if it is in proportion to that alone and all else allows a closed form."""
        parameter, sd = self._assembler.parameter(name), measured.sd
        family = measured.variable.noise.family or "normal"
        if not sd or not parameter or parameter.prior or parameter.by or not self._has_closed_form(measured, family):
            return None
        slope = partials(sd).get(name, ZERO)
        alone = not any(map(self._assembler.parameter, reads(slope)))
        return slope if alone and primitive(substitute(sd, {name: ZERO})) is ZERO else None

    @staticmethod
    def _has_closed_form(measured: Measured, family: str) -> bool:
        return FAMILIES[family].deviance is FAMILIES["normal"].deviance and not measured.sides.any()

    def unknown(self, measured: Measured, noise: VariableNoise) -> Parameter:
        """The range and typical value of a level that the library leaves open."""
        values = transformed(noise, measured.values)
        size = 1.0 if noise.knee else float(abs(values).max()) or 1.0
        spread = float(values.std()) if varies(values, size) else size
        decades = min(_PRECISION, len(values) / _MEASUREMENTS_PER_DECADE) if self._several else _PRECISION
        least = max(spread * 10**-decades, measured.least_sd(noise.knee))
        return Parameter(least, max(spread, least) * _MOST_NOISE, guess=max(spread, least))

    def level(self, measured: Measured, noise: VariableNoise) -> Level:
        key, own = FAMILIES[noise.family].scale, self.unknown(measured, noise)
        assert own.guess
        if key != "sd":
            return Level(Pool(), symbol(noise_name(measured.name, key))) if key else Level(Pool())
        if measured.sd is None:
            name = noise_name(measured.name, "sd")
            if self._has_closed_form(measured, noise.family):
                return Level(Pool(name, own.low, math.inf, own.guess**2))
            return Level(Pool(), symbol(name))
        for name in self._closed.intersection(measured.sd_reads):
            stated, multiple = self._assembler.parameter(name), self._multiple(measured, name)
            assert stated and multiple
            low, high = max(stated.low, 1e-100), stated.high
            if self._guesses_only and stated.guess is not None:
                low = high = stated.guess
            typical = own.guess / abs(multiple.value) if multiple.op == "number" else 1.0
            return Level(Pool(name, low, high, typical**2), multiple)
        return Level(Pool(), measured.sd)
