"""Conditions that change within a step: finding the moment, and carrying sensitivities across it."""

import math

from scipm_asp.dynamics.kernel.lanes import compiled, inlined, some, spread, where
from scipm_asp.dynamics.kernel.layout import Job, Lanes, Mask, Vectors
from scipm_asp.dynamics.kernel.tape import chain, value


@inlined
def _flipped(job: Job, switch: int) -> Mask:
    return (job.sides[switch] > 0.0) ^ (value(job, job.states + switch) > 0.0)


@compiled
def until_switch(job: Job, step: Lanes) -> Lanes:
    """A step that ends just short of the first switch within the step just tried; infinite if there was none."""
    shortest = spread(math.inf)
    for switch in range(job.switches):
        expected = -job.sides[switch] / job.sides[job.switches + switch]
        short = where((expected >= 0.0) & (expected < step), 0.999 * expected, 0.5 * step)
        shortest = where(_flipped(job, switch), min(shortest, short), shortest)
    # The stepper stretches a step that nearly reaches the next stop, so one barely shorter would be the same again.
    return where(shortest < math.inf, min(shortest, 0.9 * step), shortest)


@compiled
def cross_switches(job: Job, accepted: Mask, after: Vectors) -> None:
    """Add to the trial's sensitivities what moving each switch's moment would change: the saltation term."""
    width, tracked, before, row = job.width, job.tracked, job.slopes, job.pending + job.waiting * job.width
    for switch in range(job.switches):
        speed = job.sides[job.switches + switch]
        crossed = accepted & _flipped(job, switch) & (abs(speed) > 0.0)
        if some(crossed):
            chain(job, job.states + switch, 1, job.trial, row)
            for i in range(job.states):
                jump = (after[i * width + tracked] - before[i * width + tracked]) / speed
                for column in range(tracked):
                    job.trial[i * width + column] += where(crossed, jump * row[column], 0.0)
        accepted = accepted & ~crossed  # switches that flip together make one jump
