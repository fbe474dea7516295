"""Conditions that change within a step: finding the moment, and carrying sensitivities across it."""

import math

from scipm_asp.dynamics.kernel.lanes import compiled, inlined, some, where
from scipm_asp.dynamics.kernel.layout import Integrator, Lanes, Mask, Vectors
from scipm_asp.dynamics.kernel.opcodes import FINE
from scipm_asp.dynamics.kernel.tape import chain, value

INSTANT = 0.01  # a switch is located to within this share of an interval, times the tolerance
_CHATTER = 200.0  # a state slides if it crosses again within so many instants


@inlined
def _flipped(job: Integrator, switch: int) -> Mask:
    return (job.sides[switch] > 0.0) ^ (value(job, job.states + switch) > 0.0)


@inlined
def watch_switches(job: Integrator) -> None:
    """Note the lanes in which the stage that the tape last saw lies across a switch."""
    for switch in range(job.switches):
        job.strayed = where(_flipped(job, switch), 1.0, job.strayed)


@inlined
def _until_switch(job: Integrator, step: Lanes) -> Lanes:
    """A step that ends just short of the first switch that is expected within this one, or else half of it."""
    soonest = step
    for switch in range(job.switches):
        expected = -job.sides[switch] / job.sides[job.switches + switch]
        soonest = where(expected >= 0.0, min(soonest, expected), soonest)
    return where(soonest < step, 0.999 * soonest, 0.5 * step)


@inlined
def _cross(job: Integrator, accepted: Mask, after: Vectors) -> None:
    """Add to the trial's sensitivities what moving each switch's moment would change: the saltation term."""
    width, tracked, before, row = job.width, job.tracked, job.slopes, job.scratch
    for column in range(tracked if job.events else 0):
        job.delay[column] = 0.0
    for switch in range(job.switches):
        speed = job.sides[job.switches + switch]
        crossed = accepted & _flipped(job, switch) & (abs(speed) > 0.0)
        if some(crossed):
            chain(job, job.states + switch, 1, job.trial, row)
            for column in range(tracked if job.events else 0):
                job.delay[column] = where(crossed, -row[column] / speed, job.delay[column])
            for i in range(job.states):
                jump = (after[i * width + tracked] - before[i * width + tracked]) / speed
                for column in range(tracked):
                    job.trial[i * width + column] += where(crossed, jump * row[column], 0.0)
        accepted = accepted & ~crossed  # switches that flip together make one jump


@compiled
def mind_switches(
    job: Integrator, interval: float, step: Lanes, error: Lanes, proposed: Lanes, after: Vectors
) -> tuple[Mask, Lanes, Lanes, bool]:
    """Judge a step: where it is accepted, the next step size, the next step's reach, and whether any lane switched.

    A step may cross a switch only if it is as brief as an instant. A state that is pushed back to a threshold from
    both sides crosses it without end, so there the instant lengthens until the state slides along in affordable steps.
    """
    closest, loosest = (
        INSTANT * job.tolerance,
        0.1 if job.sliding_step > 0.1 * interval else job.sliding_step / interval,
    )
    instant, sliding, sound = job.instant * interval, job.instant > closest, error < math.inf
    reach, brief = _until_switch(job, step), step <= 1.05 * instant
    crossing = sound & (job.strayed > 0.0)
    forced = brief & crossing
    accepted = forced | ((error <= 1.0) & ~crossing)
    _cross(job, forced, after)
    job.time_since_switch += where(accepted, step, 0.0)
    recent = job.time_since_switch < _CHATTER * instant
    job.instant = where(recent, where(forced, min(4.0 * job.instant, loosest), job.instant), closest)
    settled = sliding & (job.instant >= loosest) & (job.status == FINE)
    job.steps_left += where(settled, 0.95, 0.0)  # these steps have a known length, so they hardly count
    job.slid = job.slid or some(settled)
    job.time_since_switch = where(forced, 0.0, job.time_since_switch)
    proposed = max(where(crossing, job.step, proposed), where(sliding & sound, job.instant * interval, 0.0))
    reach = where(crossing & ~brief, max(reach, instant), where(sliding & forced, job.instant * interval, math.inf))
    return accepted, proposed, reach, some(forced)
