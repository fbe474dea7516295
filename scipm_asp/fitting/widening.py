"""What a fit gains when the ranges that the library states, and that may stand in its way, are widened."""

from dataclasses import replace
from typing import NamedTuple

from scipm_asp.dynamics.kernel.layout import LANES
from scipm_asp.estimation.problem import EstimationProblem
from scipm_asp.estimation.types import Values
from scipm_asp.estimation.unknowns import Unknown
from scipm_asp.fitting.fit import scored
from scipm_asp.fitting.multistart import POLISH, MultiStart
from scipm_asp.fitting.points import unjudged
from scipm_asp.fitting.types import Fit
from scipm_asp.full_names import owner_of
from scipm_asp.library.types import InitialRange
from scipm_asp.structure import Structure

_WIDER = 1e4  # as a factor; enough for a range that was meant for other units
_NEAR = 1e-3  # a value within this share of an end is on it
_OFF = 1e-6  # a value under this share of its knee is 0


class Limit(NamedTuple):
    """The `end` of the range of a parameter or of a state's initial value, by its full name."""

    name: str
    end: float
    upper: bool

    @property
    def widened(self) -> float:
        return self.end * _WIDER if self.upper == (self.end > 0) else self.end / _WIDER

    def excess(self, value: float) -> float:
        """How far a value is past the end, as a share of that."""
        return (value - self.end if self.upper else self.end - value) / abs(self.end)


class Widened(NamedTuple):
    """A `fit` under wider ranges, the `limits` that it passes, and its cost in nominal `seconds`."""

    fit: Fit
    limits: list[Limit]
    seconds: float


def _stated(problem: EstimationProblem, unknown: Unknown) -> list[Limit]:
    """An end of 0 is left out: past it a process would be its own opposite."""
    bounds = unknown.bounds
    stated = bounds.stated_ends if unknown.kind == "parameter" else (False, False)
    if unknown.kind == "initial":
        given = problem.prepared.problem.library.variables[unknown.source].initial
        stated = (given.low == bounds.low, given.high == bounds.high) if isinstance(given, InitialRange) else stated
    ends = zip((bounds.low, bounds.high), (False, True), stated, strict=True)
    return [Limit(unknown.source, end, upper) for end, upper, own in ends if own and end and not bounds.fixed]


def _with_wider(problem: EstimationProblem, limits: set[Limit]) -> EstimationProblem:
    data = problem.prepared.problem.data
    parameters, ranges = dict(problem.system.parameters), dict(data.fitted_initial)
    for limit in limits:
        own = parameters.get(limit.name) or ranges[limit.name]
        low, high = (own.low, limit.widened) if limit.upper else (limit.widened, own.high)
        if limit.name in parameters:
            parameters[limit.name] = replace(parameters[limit.name], low=low, high=high)
        else:
            ranges[limit.name] = ranges[limit.name]._replace(low=low, high=high)
    starts = {
        state: (bounds, {k: e.initial[state] for k, e in enumerate(data.experiments) if state in e.initial})
        for state, bounds in ranges.items()
    }
    return EstimationProblem(problem.prepared, replace(problem.system, parameters=parameters), problem.noise, starts)


def widened(problem: EstimationProblem, values: Values) -> Widened | None:
    """Fit again from the `values`, past the stated ends that they lie on. None if no end can be in the way.

    Where a range is far off, a fit rather turns its process off, with a rate of 0, and no value touches an end. So
    the other ranges of such a process are widened too, and the search begins afresh.
    """
    pairs = list(zip(problem.unknowns, problem.vector(values).tolist(), strict=True))
    reached = {limit for u, value in pairs for limit in _stated(problem, u) if limit.excess(value) > -_NEAR}
    zeros = {u.source for (u, value), knee in zip(pairs, problem.box.knee, strict=True) if abs(value) < _OFF * knee}
    off = {owner_of(name) for name in zeros if name in problem.system.parameters}
    others = (u for u in problem.unknowns if u.source not in zeros and owner_of(u.source) in off)
    suspect = {limit for unknown in others for limit in _stated(problem, unknown)}
    if not (limits := reached | suspect):
        return None
    search = MultiStart(wider := _with_wider(problem, limits), [0], values)
    starts = unjudged(wider.vector(values)[None])
    starts += search.fresh(LANES)[: LANES - 1] if suspect else starts[:0]
    if not (found := search.run(starts, POLISH, True, iterations=60, settled=1e-4, damping=0.3)):
        return Widened(Fit(Structure()), [], search.compiled.seconds)
    best = zip(wider.unknowns, found.values[0].tolist(), strict=True)
    passed = {own for u, value in best for own in limits if own.name == u.source and own.excess(value) > _NEAR}
    fit = scored(search, Fit(Structure()), found.values[0], held_out=False)
    return Widened(fit, sorted(passed), search.compiled.seconds)
