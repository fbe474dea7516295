"""Simulating all experiments at the trial point, gathering residuals into the normal equations on the way."""

import math

from scipm_asp.dynamics.kernel.job import slot
from scipm_asp.dynamics.kernel.lanes import block, compiled, inlined, some, spread, sqrt
from scipm_asp.dynamics.kernel.layout import BLOCK, PENDING_ROWS, Job
from scipm_asp.dynamics.kernel.opcodes import ABANDONED, FINE, UNDEFINED
from scipm_asp.dynamics.kernel.stepping import advance, restart, stop_lanes
from scipm_asp.dynamics.kernel.switches import INSTANT
from scipm_asp.dynamics.kernel.tape import chain, load, run, value


@inlined
def _begin(job: Job, experiment: int) -> None:
    for column in range(job.columns):
        job.registers[job.states + 1 + job.forcings + column] = job.trial_point[slot(job, experiment, column)]
    run(job, 0, job.setup_end)
    for i in range(job.states):
        row, column = job.current + i * job.width, job.initial_column[i]
        for k in range(job.width):
            row[k] = 1.0 if k == column else 0.0
        if column < 0:
            row[job.tracked] = job.initial[experiment * job.states + i]
        else:
            row[job.tracked] = job.trial_point[slot(job, experiment, column)]
    job.step, job.ease = spread(math.inf), 0
    job.instant, job.calm = spread(INSTANT * job.tolerance), spread(math.inf)


@compiled
def _flush(job: Job, experiment: int) -> None:
    """Add the pending rows' products to the upper triangle of the normal matrix."""
    width, pending, waiting = job.width, job.pending, job.waiting
    for i in range(job.tracked):
        out = job.trial_normal + slot(job, experiment, i) * width
        for b in range(i // BLOCK, width // BLOCK):
            total = block(out, b * BLOCK)
            for row in range(waiting):
                total += pending[row * width + i] * block(pending, row * width + b * BLOCK)
            out[b * BLOCK] = total
    job.waiting = 0


@inlined
def _observe(job: Job, experiment: int, stop: int) -> None:
    load(job, job.current, spread(0.0))
    run(job, job.outputs_start, job.outputs_end)
    for output in range(job.outputs):
        at, row = stop * job.outputs + output, job.states + 2 * job.switches + output
        if job.recording:
            job.trace[at] = value(job, row)[0]
        if job.replicates[at] == 0:
            continue
        residual = value(job, row) - job.target[at]
        square = job.replicates[at] * residual * residual
        job.trial_sums[output] += square
        job.running_cost += job.weight[output] * square
        if job.tracked:
            out, scale = job.pending + job.waiting * job.width, sqrt(job.replicates[at] * job.trial_weight[output])
            chain(job, row, 1, job.current, out)
            out[job.tracked] = residual
            for k in range(job.width):
                out[k] *= scale
            job.waiting += 1
            if job.waiting == PENDING_ROWS:
                _flush(job, experiment)
    stop_lanes(job, ~(job.running_cost < math.inf), spread(UNDEFINED))
    stop_lanes(job, job.running_cost > job.cost, spread(ABANDONED))


@inlined
def _pull(job: Job, stop: int) -> None:
    """Move the measured states a share of the way to the data, which smooths the error surface."""
    for i in range(job.states):
        anchor, row = job.anchor[stop * job.states + i], job.current + i * job.width
        if anchor == anchor:
            for k in range(job.width):
                row[k] *= 1.0 - job.pull
            row[job.tracked] += job.pull * anchor


@compiled
def simulate(job: Job) -> None:
    """Fill `trial_sums`, `trial_normal` and `status`. A lane gives up once it costs more than its best point."""
    job.running_cost = spread(0.0)
    for output in range(job.outputs):
        job.trial_sums[output] = job.scatter[output]
        job.running_cost += job.weight[output] * job.scatter[output]
    for k in range(job.unknowns * job.width if job.tracked else 0):
        job.trial_normal[k] = 0.0
    for experiment in range(job.experiments):
        _begin(job, experiment)
        first, last = job.first_stop[experiment], job.first_stop[experiment + 1] - 1
        for stop in range(first, last + 1):
            if not some(job.status == FINE):
                break
            for k in range(job.forcings):
                job.registers[job.states + 1 + k] = job.forcing[stop * job.forcings + k]
            _observe(job, experiment, stop)
            if stop == last:
                break
            if job.pull and stop > first:
                _pull(job, stop)
            if job.pull or job.jumps or stop == first:
                restart(job, spread(0.0))
            job.steps_left += job.income
            advance(job, job.forcing[(stop + 1) * job.forcings] - job.forcing[stop * job.forcings])
        _flush(job, experiment)
