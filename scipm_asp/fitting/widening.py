"""What a fit gains when the ranges that the library states, and that its values press against, are widened."""

from dataclasses import replace
from typing import NamedTuple

from scipm_asp.estimation.problem import EstimationProblem
from scipm_asp.estimation.types import Values
from scipm_asp.estimation.unknowns import Unknown
from scipm_asp.fitting.fit import scored
from scipm_asp.fitting.multistart import POLISH, MultiStart
from scipm_asp.fitting.points import unjudged
from scipm_asp.fitting.types import Fit
from scipm_asp.library.types import InitialRange
from scipm_asp.structure import Structure

_WIDER = 1e4  # as a factor; enough for a range that was meant for other units
_NEAR = 1e-3  # a value within this share of an end is on it


class Limit(NamedTuple):
    """The `end` of the range of a parameter or of a state's initial value, by its full name."""

    name: str
    end: float
    upper: bool

    @property
    def widened(self) -> float:
        return self.end * _WIDER if self.upper == (self.end > 0) else self.end / _WIDER


def _stated(problem: EstimationProblem, unknown: Unknown) -> tuple[bool, bool]:
    if unknown.kind == "initial":
        given = problem.prepared.problem.library.variables[unknown.source].initial
        return (
            (given.low == unknown.bounds.low, given.high == unknown.bounds.high)
            if isinstance(given, InitialRange)
            else (False, False)
        )
    return unknown.bounds.stated_ends if unknown.kind == "parameter" else (False, False)


def limits_reached(problem: EstimationProblem, values: Values) -> list[Limit]:
    """The stated ends that values lie on. An end of 0 is left out: past it a process would be its own opposite."""
    found = (
        Limit(unknown.source, end, upper)
        for unknown, value in zip(problem.unknowns, problem.vector(values).tolist(), strict=True)
        for end, upper, stated in zip(
            (unknown.bounds.low, unknown.bounds.high), (False, True), _stated(problem, unknown), strict=True
        )
        if stated and end and not unknown.bounds.fixed and abs(value - end) <= _NEAR * abs(end)
    )
    return list(dict.fromkeys(found))


def widened_fit(problem: EstimationProblem, values: Values, limits: list[Limit]) -> tuple[Fit, float]:
    """A descent from the `values` with these `limits` moved far out, and its cost in nominal seconds."""
    data = problem.prepared.problem.data
    parameters, ranges = dict(problem.system.parameters), dict(data.fitted_initial)
    for limit in limits:
        low, high = (own := parameters.get(limit.name) or ranges[limit.name]).low, own.high
        low, high = (low, limit.widened) if limit.upper else (limit.widened, high)
        if limit.name in parameters:
            parameters[limit.name] = replace(parameters[limit.name], low=low, high=high)
        else:
            ranges[limit.name] = ranges[limit.name]._replace(low=low, high=high)
    starts = {
        state: (bounds, {k: e.initial[state] for k, e in enumerate(data.experiments) if state in e.initial})
        for state, bounds in ranges.items()
    }
    wider = EstimationProblem(problem.prepared, replace(problem.system, parameters=parameters), problem.noise, starts)
    search = MultiStart(wider, [0], values)
    found = search.run(unjudged(wider.vector(values)[None]), POLISH, True, iterations=60, settled=1e-4, damping=0.3)
    fit = scored(search, Fit(Structure()), found.values[0], held_out=False) if found else Fit(Structure())
    return fit, search.compiled.seconds
