"""Finding one structure's best values.

The winner of the starts is polished on a fine integration, and its scores come from one at tight tolerance.
"""

import math

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import TIGHT
from scipm_asp.dynamics.kernel.layout import LANES
from scipm_asp.dynamics.kernel.opcodes import FINE, REASONS
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.problem import estimation
from scipm_asp.fitting.guesses import guessed_values
from scipm_asp.fitting.held_out import held_out_error
from scipm_asp.fitting.multistart import MultiStart, misfit
from scipm_asp.fitting.noise_choice import first_noise, with_better_noise
from scipm_asp.fitting.points import Points, unjudged
from scipm_asp.fitting.types import Fit, Task

_AGREE = 1.01  # starts agree if their misfits are within this factor


def _explore(search: MultiStart, task: Task, held: Points, cutoff: float) -> Points:
    """Where the starts end."""
    field = search.fresh(task.starts) if task.starts else held[:0]
    if task.warm_starts:
        field = (field + search.warm(task.warm_starts)).ranked()
    if not field and not held:
        field = search.fresh(8 * LANES)
    for _ in range(task.starts // (3 * LANES)):
        field = (field + search.hop((field + held).ranked())).ranked()
    return search.settle(field) if field.best < min(1.03 * held.best, 1.3 * cutoff) else field


def _finish(search: MultiStart, field: Points, cutoff: float) -> Points:
    """The best of the field at tight tolerance."""
    judged = search.judge(field.values[:1]) if field.best > cutoff else field[:0]
    return judged if math.isclose(judged.best, field.best, rel_tol=0.02) else search.polish(field[:3])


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
        error=prepared.loss.error(squares),
        nll=(deviance - problem.prior_deviance(vector)) / 2,
        k=problem.k,
        noise_count=problem.noise_count,
        values=values,
        test_error=held_out_error(prepared, problem.system, values) if held_out else None,
        failure=None,
    )


def fit(prepared: PreparedData, task: Task) -> Fit:
    """The structure's best fit from this attempt and the earlier one."""
    earlier, seed = task.earlier or Fit(task.structure), [task.seed, int(task.structure.id, 16)]
    around = earlier.values or next(iter(task.warm_starts), None)
    noise = (around and around.noise_model) or first_noise(prepared)
    search = first = MultiStart(estimation(prepared, task.structure, noise), seed, around)
    problem = search.problem
    before, cutoff = (float(misfit(prepared, deviance)) for deviance in (earlier.deviance, task.polish_cutoff))
    held = unjudged(search.starts.completed([earlier.values] if earlier.values else []), before)
    field = winner = held[:0]
    if prepared.problem.guesses_only:
        return scored(search, earlier._replace(agreeing=1), guessed_values(search))
    if held and not task.starts and not task.warm_starts:
        # A long, curved valley falls so slowly at first that the usual polish takes it for the bottom.
        winner = search.polish(held, iterations=1000, settled=1e-7)
    else:
        field = _explore(search, task, held, cutoff) if problem.unknowns else search.judge(np.zeros((1, 0)))
        if field.best < (1 - 1e-4) * before:
            search, leaders = with_better_noise(search, task.structure, field, cutoff)
            winner = _finish(search, leaders, cutoff)
    best = min(winner.best, before)
    agreeing = field.within(_AGREE).starts() if field.best <= _AGREE * best + search.negligible or winner else 0
    agreeing += earlier.agreeing if before <= _AGREE * best else 0
    result = earlier._replace(starts=earlier.starts + first.started, agreeing=agreeing)
    if winner.best < before:
        return scored(search, result._replace(agreeing=max(agreeing, 1)), winner.values[0])
    failures = first.failures + search.failures
    return result if earlier.values else result._replace(k=problem.k, failure=max(failures, key=failures.__getitem__))
