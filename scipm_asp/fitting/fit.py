"""Finding one structure's best values.

The winner of the starts is polished on a fine integration, and its scores come from one at tight tolerance.
"""

import math
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import TIGHT
from scipm_asp.dynamics.kernel.opcodes import FINE, REASONS
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.problem import EstimationProblem, estimation
from scipm_asp.fitting.guesses import guessed_values
from scipm_asp.fitting.held_out import held_out_error
from scipm_asp.fitting.hopping import hop
from scipm_asp.fitting.multistart import FIELD, OTHER_BASIN, MultiStart, OutOfTime, misfit, negligible
from scipm_asp.fitting.noise_choice import with_best_noise
from scipm_asp.fitting.points import Points, unjudged
from scipm_asp.fitting.shooting import free_running, may_be_chaotic, on_track
from scipm_asp.fitting.strategy import STRATEGY, Strategy
from scipm_asp.fitting.types import Fit, Task

_AGREE = 1.01  # starts agree if their misfits are within this factor
_REPEATS = 1.0, 2e-3  # a search repeats an optimum within this deviance, or within this share of the misfit
_BETTER = 1 - 1e-4  # the multiple of the earlier misfit under which an attempt's own is worth finishing
_WITHIN_REACH = 1.03, 1.3  # the multiples of the earlier misfit and of the cutoff under which a field is settled
_SCREENED = 0.02  # the share by which an unpolished misfit may change at tight tolerance
_LAST_RESORT = 64  # starts, where none of the others could be simulated
NO_WEIGHT = 30.0  # the deviance by which a structure trails the leader when it is not worth a long polish
_VALLEY_ITERATIONS = 60, 1000
_SENSITIVE_ITERATIONS = 250
_SEARCH_SECONDS = 6.0  # nominal, after which a whole search ends
_DIGITS = 11  # of a score that are kept
OUT_OF_TIME = "out of time"


def _basins(search: MultiStart, task: Task, held: Points) -> tuple[Points, Points]:
    """Where the starts end, and the best points after any hopping."""
    field = search.fresh(task.starts) if task.starts else held[:0]
    if task.warm_starts:
        field = (field + search.warm(task.warm_starts)).ranked()
    if not field and not held:
        field = (not task.starts and search.fresh(FIELD)) or search.fresh(_LAST_RESORT)
    if not task.patience:
        return field, field
    best = hop(search, held[: task.continues] + field, task.patience, _SEARCH_SECONDS)
    return field[: len(field) * (field.best < OTHER_BASIN * best.best)], best


def _thinned(problem: EstimationProblem, task: Task) -> EstimationProblem | None:
    """The problem on thinned data, unless that has other unknowns, as when it loses the only censored values."""
    if not (prepared := problem.prepared.thinned):
        return None
    found = estimation(prepared, task.structure, tuple(own._replace(wild=()) for own in problem.noise))
    return found if [u.name for u in found.unknowns] == [u.name for u in problem.unknowns] else None


def _explore(search: MultiStart, task: Task, held: Points, cutoff: float) -> tuple[Points, Points]:
    """The same on all the data, and settled if that may matter. Basins are looked for on thinned data, if any."""
    thinned = _thinned(search.problem, task) if task.explores else None
    if thinned:
        scout = search.on(thinned)
        field, best = _basins(scout, task, held)
        best = search.taken_from(scout, best if task.patience else scout.settle(best))
    else:
        field, best = _basins(search, task, held)
    if (thinned or not task.patience) and best.best < min(_WITHIN_REACH[0] * held.best, _WITHIN_REACH[1] * cutoff):
        best = search.settle(best) or best
    return field if task.patience or thinned else best, best


def _finish(search: MultiStart, field: Points, cutoff: float) -> Points:
    """The best of the field at tight tolerance."""
    if search.sensitive:  # its descents fall slowly, so even one that is far behind may end ahead
        return search.polish(field[:1], _SENSITIVE_ITERATIONS)
    judged = search.judge(field.values[:1]) if field.best > cutoff else field[:0]
    return judged if math.isclose(judged.best, field.best, rel_tol=_SCREENED) else search.polish(field[:3])


def _rounded(score: float) -> float:
    """Without the digits that are the integrator's own error, by which an idle process could put a structure ahead."""
    return float(f"{score:.{_DIGITS}g}")


def scored(search: MultiStart, fit: Fit, vector: Floats, held_out: bool = True) -> Fit:
    """The fit with these values and their scores, on any `held_out` data too."""
    problem, prepared = search.problem, search.problem.prepared
    traces, results = search.compiled.record(np.array([vector, problem.free_running(vector)]), TIGHT)
    if (outcome := results.outcome[0]) != FINE:
        return Fit(fit.structure, k=problem.k, failure=REASONS[outcome])
    deviance, values = float(problem.deviances(results.totals)[0]), problem.values(vector, results.totals[0])
    free = problem.predicted(traces[1])
    squares = {
        n: prepared.loss.squares(n, free[n].simulated, own.values, own.sides) for n, own in prepared.measured.items()
    }
    return fit._replace(
        deviance=deviance + search.penalty,
        error=_rounded(prepared.loss.error(squares)),
        nll=_rounded((deviance - problem.prior_deviance(vector)) / 2),
        k=problem.k,
        noise_count=problem.noise_count,
        values=values,
        test_error=held_out_error(prepared, problem.system, values) if held_out else None,
        failure=None,
    )


class Outcome(NamedTuple):
    """What one attempt adds: its `fit`, which has values only if it beats the earlier one, and its best `misfit`."""

    fit: Fit
    misfit: float


def _improve(search: MultiStart, task: Task, earlier: Fit, held: Points) -> tuple[MultiStart, Points, Points]:
    """The search under the best noise, its best points, and where the starts ended."""
    prepared, first = search.problem.prepared, search
    if not search.problem.unknowns:
        field = leaders = search.judge(np.zeros((1, 0)))
    elif found := on_track(search, task):
        search, field, leaders = *found, found[1]
    else:
        field, leaders = _explore(search, task, held, float(misfit(prepared, task.polish_cutoff)))
    if leaders.best < _BETTER * held.best or not task.explores:
        search, leaders = with_best_noise(search, leaders or held, task.structure, task.leader)
    if may_be_chaotic(search, task, earlier, min(leaders.best, held.best)):
        search.nudged_leaders = search.taking(first.problem, np.vstack([held.values, first.nudged_leaders]))
        if (free := free_running(search, task, leaders)) and free[1].best < leaders.best:
            search, leaders = free
    return search, leaders, field


def _attempt(prepared: PreparedData, task: Task, strategy: Strategy) -> Outcome:
    earlier, seed = task.earlier or Fit(task.structure), [task.seed, int(task.structure.id, 16)]
    around = earlier.values or next(iter(task.warm_starts), None)
    problem = estimation(prepared, task.structure, around.noise_model if around else ())
    search = MultiStart(problem, seed, around, strategy)
    search.work.deadline, search.sensitive = task.deadline, earlier.sensitive and not task.explores
    before, cutoff = (float(misfit(prepared, deviance)) for deviance in (earlier.deviance, task.polish_cutoff))
    held = unjudged(search.starts.completed([earlier.values] if earlier.values else []), before)
    field = leaders = winner = held[:0]
    if prepared.problem.guesses_only:
        return Outcome(scored(search, Fit(task.structure, agreeing=1), guessed_values(search)), 0.0)
    if held and not task.explores and cutoff == math.inf:
        # A long, curved valley falls so slowly at first that the usual polish takes it for the bottom.
        near = not task.leader or earlier.deviance < task.leader.deviance + NO_WEIGHT
        winner = search.polish(held, iterations=_VALLEY_ITERATIONS[near], settled=1e-7)
    else:
        search, leaders, field = _improve(search, task, earlier, held)
        # A whole search says whether it repeats the optimum, which a loose integration cannot tell on precise data.
        if leaders.best < _BETTER * before or (task.patience and not _repeats(prepared, leaders.best, before)):
            winner = _finish(search, leaders, cutoff)
    reached, work = winner.best if winner else leaders.best if held else math.inf, search.work
    result = Fit(
        task.structure,
        k=problem.k,
        starts=work.starts,
        agreeing=field.within(_AGREE).starts(),
        searches=int(task.patience > 0 and not task.continues),
        seconds=work.seconds,
        sensitive=search.sensitive,
    )
    if winner.best < before:
        result = scored(search, result._replace(agreeing=max(result.agreeing, 1)), winner.values[0])
    elif not held:
        result = result._replace(failure=max(work.failures, key=work.failures.__getitem__))
    return Outcome(result, reached)


def attempt(prepared: PreparedData, task: Task, strategy: Strategy = STRATEGY) -> Outcome:
    """Carry out a task. `combined` joins the outcome with what was known."""
    try:
        return _attempt(prepared, task, strategy)
    except OutOfTime:
        return Outcome(Fit(task.structure, failure=OUT_OF_TIME), math.inf)


def _repeats(prepared: PreparedData, own: float, best: float) -> bool:
    return own <= best * (1 + max(_REPEATS[0] / prepared.observations, _REPEATS[1])) + negligible(prepared)


def combined(prepared: PreparedData, earlier: Fit | None, outcome: Outcome) -> Fit:
    """The better of an earlier fit and an attempt's, with the counts of both."""
    new, earlier = outcome.fit, earlier or Fit(outcome.fit.structure)
    before = float(misfit(prepared, earlier.deviance))
    best = new if new.deviance < earlier.deviance or not earlier.values else earlier
    least = float(misfit(prepared, best.deviance))
    parts = [(earlier, before), (new._replace(repeats=new.searches), outcome.misfit)] if best.values else []
    return best._replace(
        starts=earlier.starts + new.starts,
        agreeing=sum(fit.agreeing for fit, own in parts if own <= _AGREE * least + negligible(prepared)),
        searches=earlier.searches + new.searches,
        repeats=sum(fit.repeats for fit, own in parts if _repeats(prepared, own, least)),
        seconds=earlier.seconds + new.seconds,
    )


def fit(prepared: PreparedData, task: Task, strategy: Strategy = STRATEGY) -> Fit:
    """The structure's best fit from this attempt and the earlier one."""
    return combined(prepared, task.earlier, attempt(prepared, task, strategy))
