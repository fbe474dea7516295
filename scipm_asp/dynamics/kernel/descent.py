"""The kernel's main loop: every lane descends from a start, and takes the next one when it is done."""

import math

from scipm_asp.dynamics.kernel.job import job_at
from scipm_asp.dynamics.kernel.lanes import compiled, doubles, inlined, some, spread, where
from scipm_asp.dynamics.kernel.layout import LANES, Job, Lanes, Mask
from scipm_asp.dynamics.kernel.opcodes import ABANDONED, FINE
from scipm_asp.dynamics.kernel.proposal import propose
from scipm_asp.dynamics.kernel.simulation import simulate

_WORK_PER_CALL = 20_000  # steps, after which Python gets the chance to notice Ctrl-C


@compiled
def _exchange(job: Job, done: Lanes) -> None:
    """Write out the results of the lanes that are done, and give them the next starts."""
    start, point, trial, sums = doubles(job.start), doubles(job.point), doubles(job.trial_point), doubles(job.sums)
    for lane in range(LANES):
        if not done[lane]:
            continue
        old = int(start[lane])
        if old >= 0:
            job.outcome[old] = FINE if job.steps_used[lane] >= 0 else job.status[lane]
            for k in range(job.unknowns if job.outcome[old] == FINE else 0):
                job.values[old * job.unknowns + k] = point[k * LANES + lane]
            for k in range(job.outputs):
                job.squares[old * job.outputs + k] = sums[k * LANES + lane] if job.outcome[old] == FINE else math.inf
        start[lane] = -1
        if job.next_start < job.starts:
            start[lane] = job.next_start
            for k in range(job.unknowns):
                trial[k * LANES + lane] = job.values[job.next_start * job.unknowns + k]
            job.next_start += 1
    new = done > 0.0
    job.iteration, job.steps_used = where(new, 0.0, job.iteration), where(new, -1.0, job.steps_used)
    job.cost, job.damping = where(new, math.inf, job.cost), where(new, job.first_damping, job.damping)
    for k in range(job.outputs):
        job.weight[k] = where(new, job.base_weight[k], job.weight[k])
        job.trial_weight[k] = where(new, job.base_weight[k], job.trial_weight[k])


@inlined
def _keep_trial(job: Job, lanes: Mask) -> None:
    cost = spread(0.0)
    for k in range(job.outputs):
        job.sums[k] = where(lanes, job.trial_sums[k], job.sums[k])
        job.weight[k] = where(lanes, job.trial_weight[k], job.weight[k])
        cost += job.weight[k] * job.sums[k]
    job.cost = where(lanes, cost, job.cost)
    for k in range(job.unknowns):
        job.point[k] = where(lanes, job.trial_point[k], job.point[k])
    for k in range(job.unknowns * job.width if job.tracked else 0):
        job.normal[k] = where(lanes, job.trial_normal[k], job.normal[k])


@inlined
def _reweight(job: Job) -> Lanes:
    """Weight each output by the inverse of its noise for the next trial, and say how far the weights' ratios moved."""
    least, most = spread(math.inf), spread(0.0)
    for k in range(job.outputs):
        job.trial_weight[k] = job.counts[k] / max(job.sums[k], job.least_squares[k])
        ratio = job.trial_weight[k] / job.weight[k]
        least, most = min(least, ratio), max(most, ratio)
    return most / least


@compiled
def _iterate(job: Job) -> Mask:
    """Judge one trial in every lane, propose the next, and say which lanes are done."""
    # A trial may not be much harder to integrate than the point it left, or one wild lane would hold up the rest.
    allowance = where(job.steps_used < 0.0, job.budget, min(3.0 * job.steps_used + 30.0, job.budget))
    job.status, job.steps_left = where(job.start[0] < 0.0, ABANDONED, FINE), allowance
    simulate(job)
    before, better = job.cost, job.status == FINE
    fall = (before - job.running_cost) / before
    gain = 2.0 * (before - job.running_cost) / job.promised - 1.0
    easing = where(before < math.inf, min(max(1.0 - gain * gain * gain, 0.3), 2.0), 1.0)  # Nielsen's rule
    job.damping = max(job.damping * where(better, easing, 7.0), 1e-9)
    job.steps_used = where(better, max(allowance - job.steps_left, 0.0), job.steps_used)
    _keep_trial(job, better)
    job.iteration += 1.0
    done = ~(job.cost < math.inf) | (job.iteration > job.iterations) | (job.damping > 1e7)
    if job.iterations == 0:
        return done
    propose(job)
    slight = (job.promised >= 0.0) & (job.promised < job.settled * job.cost)
    settled = (slight & (~better | (fall < job.settled) | (job.damping < 1e-3))) | ~(job.promised == job.promised)
    if job.reweight:
        drift = _reweight(job)
        again = ~done & ((drift > 2.0) | (settled & (drift > 1.0 + 10.0 * job.settled)))
        for k in range(job.unknowns):
            job.trial_point[k] = where(again, job.point[k], job.trial_point[k])
        job.cost, settled = where(again, math.inf, job.cost), settled & ~again
    return done | settled


@compiled
def descend(address: int) -> None:
    """Work on the job at this address for a while, and set `busy` if it needs another call."""
    job = job_at(address)
    pause = job.work + _WORK_PER_CALL
    if job.next_start == 0:
        job.start[0] = -1.0
        _exchange(job, spread(1.0))
    while some(job.start[0] >= 0.0) and job.work < pause:
        _exchange(job, where(_iterate(job), 1.0, 0.0))
    job.busy = some(job.start[0] >= 0.0)
