"""The kernel's main loop: every lane descends from a start, and takes the next one when it is done."""

import math

from scipm_asp.dynamics.kernel.lanes import compiled, doubles, inlined, some, spread, where
from scipm_asp.dynamics.kernel.layout import LANES, Integrator, Lanes, Mask, Optimiser
from scipm_asp.dynamics.kernel.opcodes import ABANDONED, FINE
from scipm_asp.dynamics.kernel.proposal import propose
from scipm_asp.dynamics.kernel.records import integrator_at, optimiser_at
from scipm_asp.dynamics.kernel.simulation import simulate

_WORK_PER_CALL = 20_000  # steps times states, after which Python gets the chance to notice Ctrl-C


@compiled
def _exchange(fit: Optimiser, job: Integrator, done: Lanes) -> None:
    """Write out the results of the lanes that are done, and give them the next starts."""
    start, point, trial, sums = doubles(fit.start), doubles(fit.point), doubles(fit.trial_point), doubles(fit.sums)
    for lane in range(LANES):
        if not done[lane]:
            continue
        old = int(start[lane])
        if old >= 0:
            fit.outcome[old] = FINE if fit.steps_used[lane] >= 0 else job.status[lane]
            fit.steps[old] = fit.steps_used[lane]
            for k in range(fit.unknowns if fit.outcome[old] == FINE else 0):
                fit.values[old * fit.unknowns + k] = point[k * LANES + lane]
            for k in range(fit.pools + 1):
                fit.totals[old * (fit.pools + 1) + k] = sums[k * LANES + lane] if fit.outcome[old] == FINE else math.inf
        start[lane] = -1
        if fit.next_start < fit.starts:
            start[lane] = fit.next_start
            for k in range(fit.unknowns):
                trial[k * LANES + lane] = fit.values[fit.next_start * fit.unknowns + k]
                doubles(fit.held)[k * LANES + lane] = fit.holds[fit.next_start * fit.unknowns + k]
            fit.next_start += 1
    new = done > 0.0
    fit.iteration, fit.steps_used = where(new, 0.0, fit.iteration), where(new, -1.0, fit.steps_used)
    fit.cost, fit.damping = where(new, math.inf, fit.cost), where(new, fit.first_damping, fit.damping)
    for k in range(fit.pools):
        fit.weight[k] = where(new, fit.base_weight[k], fit.weight[k])
        fit.trial_weight[k] = where(new, fit.base_weight[k], fit.trial_weight[k])


@inlined
def _keep_trial(fit: Optimiser, lanes: Mask) -> None:
    deviance = spread(0.0)
    for k in range(fit.pools + 1):
        fit.sums[k] = where(lanes, fit.trial_sums[k], fit.sums[k])
    for k in range(fit.pools):
        fit.weight[k] = where(lanes, fit.trial_weight[k], fit.weight[k])
        deviance += fit.weight[k] * fit.sums[k]
    fit.deviance, fit.cost = deviance, where(lanes, deviance + fit.sums[fit.pools], fit.cost)
    for k in range(fit.unknowns):
        fit.point[k] = where(lanes, fit.trial_point[k], fit.point[k])
    for k in range(fit.unknowns * fit.width if fit.differentiate else 0):
        fit.normal[k] = where(lanes, fit.trial_normal[k], fit.normal[k])


@inlined
def _reweight(fit: Optimiser) -> Lanes:
    """Weight each pool by the inverse of its noise for the next trial, and say how far the weights' ratios moved."""
    least, most = spread(1.0 if fit.slack else math.inf), spread(1.0 if fit.slack else 0.0)
    for k in range(fit.pools):
        if fit.counts[k]:
            fit.trial_weight[k] = fit.counts[k] / min(max(fit.sums[k], fit.least_sum[k]), fit.most_sum[k])
        ratio = fit.trial_weight[k] / fit.weight[k]
        least, most = min(least, ratio), max(most, ratio)
    return most / least


@compiled
def _iterate(fit: Optimiser, job: Integrator) -> Mask:
    """Judge one trial in every lane, propose the next, and say which lanes are done."""
    # A trial may not be much harder to integrate than the point it left, or one wild lane would hold up the rest.
    harder = min(3.0 * fit.steps_used, max(fit.steps_used, fit.most_steps)) + 30.0
    fit.allowance = where(fit.steps_used < 0.0, fit.budget, min(harder, fit.budget))
    job.status, job.steps_left = where(fit.start[0] < 0.0, ABANDONED, FINE), fit.allowance
    simulate(fit, job)
    before, better = fit.cost, job.status == FINE
    fall = before - fit.running_deviance - fit.trial_sums[fit.pools]
    gain = 2.0 * fall / fit.promised - 1.0
    easing = where(before < math.inf, min(max(1.0 - gain * gain * gain, 0.3), 2.0), 1.0)  # Nielsen's rule
    fit.damping = max(fit.damping * where(better, easing, 7.0), 1e-9)
    fit.steps_used = where(better, max(fit.allowance - job.steps_left, 0.0), fit.steps_used)
    _keep_trial(fit, better)
    fit.iteration += 1.0
    done = ~(fit.cost < math.inf) | (fit.iteration > fit.iterations) | (fit.damping > 1e7)
    if fit.iterations == 0:
        return done
    propose(fit)
    enough = fit.settled * fit.deviance
    slight = (fit.promised >= 0.0) & (fit.promised <= enough)
    settled = (slight & (~better | (fall < enough) | (fit.damping < 1e-3))) | ~(fit.promised == fit.promised)
    if fit.reweight:
        drift = _reweight(fit)
        again = ~done & ((drift > 2.0) | (settled & (drift > 1.0 + 10.0 * fit.settled)))
        for k in range(fit.unknowns):
            fit.trial_point[k] = where(again, fit.point[k], fit.trial_point[k])
        fit.cost, settled = where(again, math.inf, fit.cost), settled & ~again
    return done | settled


@compiled
def descend(address: int) -> None:
    """Work for a while on the optimiser's record at this address, and set `busy` if it needs another call."""
    fit = optimiser_at(address)
    job = integrator_at(fit.integrator)
    pause = job.work + _WORK_PER_CALL // (job.states + 1)
    if fit.next_start == 0:
        fit.start[0] = -1.0
        _exchange(fit, job, spread(1.0))
    while some(fit.start[0] >= 0.0) and job.work <= pause:
        _exchange(fit, job, where(_iterate(fit, job), 1.0, 0.0))
    fit.busy = some(fit.start[0] >= 0.0)
