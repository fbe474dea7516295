"""A step of a diagonally implicit Runge-Kutta method, for stiff systems. `propagation` adds the sensitivities."""

import math

from scipm_asp.dynamics.kernel.factors import factorise, solve
from scipm_asp.dynamics.kernel.lanes import compiled, inlined, some, spread, where
from scipm_asp.dynamics.kernel.layout import Integrator, Lanes, Mask, Vectors
from scipm_asp.dynamics.kernel.switches import watch_switches
from scipm_asp.dynamics.kernel.tableaux import COEFFICIENTS, DIAGONAL, ERRORS, MOST_STAGES, NODES, STAGES
from scipm_asp.dynamics.kernel.tape import allowed_error, load, run, step_error, value

_NEWTON_ITERATIONS = 6
_ERROR_SHARE = 0.25  # of the estimate, which brings the true errors near those of the explicit method


@compiled
def _keep_derivatives(job: Integrator, stage: int) -> None:
    """Keep the rates' derivatives by the columns for `propagation`, and in the first stage those by the states too."""
    run(job, job.jacobian_end, job.rates_end)
    kept, rows = job.derivatives + stage * job.rate_entries, job.rows
    for i in range(job.states):
        for e in range(rows[4 * i + (2 if stage else 1)], rows[4 * i + 3]):
            kept[e] = job.registers[job.entries[2 * e + 1]]


@inlined
def _newton(job: Integrator, stride: Lanes, factors: Vectors, move: Vectors, active: Mask, brief: Mask) -> Mask:
    """Correct the states in the registers, and their `move`, until that is stride * f. Say where this converged.

    Every iteration has a fresh Jacobian, since sparse factors are cheap and the sensitivities need the last one.
    Across a switch there may be no solution, so in a `brief` step either side's will do.
    """
    n, state, change = job.states, job.registers, job.change
    worst, before = spread(0.0), spread(math.inf)
    for _ in range(_NEWTON_ITERATIONS):
        run(job, job.setup_end, job.jacobian_end)
        factorise(job, stride, factors)
        if job.switches:
            watch_switches(job, brief)
        for i in range(n):
            change[i] = stride * value(job, i) - move[i]
        solve(job, factors)
        worst = spread(0.0)
        for i in range(n):
            state[i], move[i] = state[i] + change[i], move[i] + change[i]
            worst += abs(change[i]) / allowed_error(job, i, abs(state[i]))
        job.factorisations += 1
        active = active & (worst > 1.0) & (worst < 2.0 * before)  # neither converged nor diverging
        if not some(active):
            break
        before = worst
    return (worst <= 1.0) | brief


@compiled
def implicit_step(job: Integrator, elapsed: Lanes, step: Lanes, active: Mask) -> Lanes:
    """Try a step of the states alone into `trial`, with its last slope in the second stage, and return its error.

    `moves` holds each stage's slope times the stride.
    """
    n, method, state, base, moves, change = job.states, job.implicit, job.registers, job.base, job.moves, job.change
    stride, stages, factors = method[DIAGONAL] * step, int(method[STAGES]), job.factors
    brief = step <= 1.05 * max(job.shortest, job.closest if job.switches else 0.0)
    load(job, job.current, elapsed)
    run(job, job.setup_end, job.jacobian_end)
    factorise(job, stride, factors)
    if job.tracked:
        _keep_derivatives(job, 0)
    for i in range(n):
        job.earlier_state[i], moves[i] = state[i], stride * job.slopes[i * job.width + job.tracked]
    for stage in range(1, stages):
        for i in range(n):
            total = spread(0.0)
            for earlier in range(stage):
                total += method[COEFFICIENTS + stage * MOST_STAGES + earlier] * moves[earlier * n + i]
            base[i] = job.earlier_state[i] + total * (1.0 / method[DIAGONAL])
            change[i] = base[i] + moves[(stage - 1) * n + i] - state[i]
        solve(job, factors)  # a Newton iteration from the stage before, whose slope and factors are known
        for i in range(n):
            state[i] += change[i]
            moves[stage * n + i] = state[i] - base[i]
        state[n], factors = elapsed + method[NODES + stage] * step, factors + job.slot_count
        active = active & _newton(job, stride, factors, moves + stage * n, active, brief)
        if not some(active):
            return spread(math.inf)
        if job.tracked:
            _keep_derivatives(job, stage)
        if job.switches:
            watch_switches(job, active)
    inverse = 1.0 / stride
    for i in range(n):
        total, at = spread(0.0), i * job.width + job.tracked
        for stage in range(stages):
            total += method[ERRORS + stage] * moves[stage * n + i]
        change[i], job.trial[at] = total * (_ERROR_SHARE / method[DIAGONAL]), state[i]
        job.slopes[n * job.width + at] = moves[(stages - 1) * n + i] * inverse
    solve(job, factors)  # Shampine's filter: stiff components damp their own errors
    return where(active, step_error(job), math.inf)
