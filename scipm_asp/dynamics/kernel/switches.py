"""Keeping steps from passing over a pulse, finding the moments of switches, and carrying sensitivities across them.

`dynamics.watches` says what switches and guards are. A step may cross a switch only if it is as brief as that
switch's *instant*. A state that is pushed back to a threshold from both sides crosses it without end, so there the
instant lengthens until the state slides along in affordable steps.
"""

import math

from scipm_asp.dynamics.kernel.lanes import compiled, inlined, some, spread, sqrt, where
from scipm_asp.dynamics.kernel.layout import (
    BEND,
    INSTANT,
    LEVEL,
    SINCE,
    SPEED,
    STRAYED,
    SWITCH_SIZE,
    Integrator,
    Lanes,
    Mask,
    Vectors,
)
from scipm_asp.dynamics.kernel.tape import allowed_error, chain, value

_CHATTER = 200.0  # a state slides if it crosses again within so many instants
_TURN = 20.0  # a step may turn back from a threshold that its tangents put so many steps away
_GROWTH = 4.0  # of an instant that proves too short
_SLIDES = 0.02  # the longest instant as a share of the longest step that the guards allow
_AIM = 0.8  # the share of that step that is tried, since the guards must hold at its end too


@inlined
def _flipped(job: Integrator, switch: int) -> Mask:
    return (job.sides[switch * SWITCH_SIZE + LEVEL] > 0.0) ^ (value(job, job.states + switch) > 0.0)


@compiled
def watch_switches(job: Integrator, lanes: Mask) -> None:
    """Note the switches that the stage which the tape last saw lies across."""
    for switch in range(job.switches):
        at = switch * SWITCH_SIZE + STRAYED
        job.sides[at] = where(lanes & _flipped(job, switch), 1.0, job.sides[at])


@compiled
def measure_watches(job: Integrator, slopes: Vectors) -> None:
    """Find the speed of each switch, and what the guards allow, at the point that the tape last saw.

    The speeds follow from the integrator's `slopes`, since a stiff system's own rates magnify its errors.
    """
    job.new_limit, job.frequency = spread(math.inf), spread(0.0)
    for k in range(job.switches + job.guards):
        row = job.states + k
        speed, blur = job.registers[job.operands[2 * row]], spread(0.0)
        for e in range(job.rows[4 * row + 1], job.rows[4 * row + 2]):
            state, slope = job.entries[2 * e], job.registers[job.entries[2 * e + 1]]
            speed += slope * slopes[state * job.width + job.tracked]
            blur += abs(slope) * allowed_error(job, state, spread(0.0))
        job.speeds[k], job.blurs[k] = speed, blur
        if k >= job.switches:
            job.new_limit = min(job.new_limit, (value(job, row) + blur) / abs(speed))
        if job.switches <= k < job.switches + job.waves:
            job.frequency += abs(speed)


@compiled
def note_watches(job: Integrator, lanes: Mask, step: Lanes) -> None:
    """Keep those measures, in the lanes that have come to the point by this step. After a jump it is infinite."""
    job.limit = where(lanes, job.new_limit, job.limit)
    for switch in range(job.switches):
        own, speed = job.sides + switch * SWITCH_SIZE, job.speeds[switch]
        own[BEND] = where(lanes, (speed - own[SPEED]) / step, own[BEND])
        own[LEVEL] = where(lanes, value(job, job.states + switch), own[LEVEL])
        own[SPEED] = where(lanes, speed, own[SPEED])


@inlined
def _until_zero(level: Lanes, speed: Lanes) -> Lanes:
    """When a tangent changes sides, if it ever does."""
    return where(((level > 0.0) & (speed < 0.0)) | ((level <= 0.0) & (speed > 0.0)), abs(level / speed), math.inf)


@compiled
def look_ahead(job: Integrator) -> Lanes:
    """The longest step to try: within the guards, and to just short of the next switch, or else across it."""
    reach = max(_AIM * job.limit, job.closest)
    for switch in range(job.switches):
        own = job.sides + switch * SWITCH_SIZE
        instant, straight = max(own[INSTANT], job.closest), _until_zero(own[LEVEL], own[SPEED])
        bend = straight * own[BEND] / own[SPEED]
        bend = where(abs(bend) < math.inf, bend, 0.0)
        # The root of a parabola, less a margin for what that leaves out. With no root this is NaN, which `min` skips.
        aim = 2.0 * straight / (1.0 + sqrt(1.0 + 2.0 * bend)) * (1.0 - 0.1 * min(abs(bend), 1.0)) - 0.5 * instant
        reach = min(reach, where(own[INSTANT] < 0.0, math.inf, max(aim, instant)))
        own[STRAYED] = 0.0
    return reach


@inlined
def _dips(job: Integrator, switch: int, step: Lanes) -> Mask:
    """Whether a switch may have crossed and come back.

    That is so if it turns back near 0, or if a control point of Hermite's cubic lies across.
    Levels that are lost in the states' absolute error say nothing.
    """
    own, level = job.sides + switch * SWITCH_SIZE, value(job, job.states + switch)
    ahead, behind = _until_zero(own[LEVEL], own[SPEED]), _until_zero(level, -job.speeds[switch])
    ahead = where(abs(own[LEVEL]) > job.blurs[switch], ahead, max(ahead, 0.5 * step))
    behind = where(abs(level) > job.blurs[switch], behind, max(behind, 0.5 * step))
    clear = max(abs(level), abs(own[LEVEL])) > job.blurs[switch]
    suspect = (ahead + behind < _TURN * step) | (3.0 * min(ahead, behind) < step)
    return suspect & clear & (abs(level) > 0.0) & (abs(own[LEVEL]) > 0.0)


@compiled
def judge_step(job: Integrator, step: Lanes) -> tuple[Mask, Mask, Lanes]:
    """Where a step is refused, where it crosses a switch in an instant, and the reach of a second try."""
    refused = (step > job.new_limit) & (step > 1.05 * job.closest)
    retreat = where(refused, max(min(0.5 * step, max(_AIM * job.new_limit, 0.1 * step)), job.closest), math.inf)
    crosses = refused & ~refused
    for switch in range(job.switches):
        own = job.sides + switch * SWITCH_SIZE
        instant, strayed = max(own[INSTANT], job.closest), own[STRAYED] > 0.0
        long = (strayed | _dips(job, switch, step)) & (step > 1.05 * instant)
        straight = _until_zero(own[LEVEL], own[SPEED])
        retreat = where(long, min(retreat, max(min(0.5 * step, straight), instant)), retreat)
        refused, crosses = refused | long, crosses | strayed
    return refused, crosses & ~refused, retreat


@compiled
def pass_time(job: Integrator, accepted: Mask, step: Lanes, interval: float) -> None:
    """Adapt the instants after a step, and add to the budget what waves and sliding need.

    An instant also lengthens if it is too short to move a state in floating point. Once it is negative, that did not
    help either, so the state rests on the threshold, and steps no longer aim at it.
    """
    loosest = min(_SLIDES * job.limit, min(0.1 * interval, job.sliding_step))
    shortest = free = spread(0.0)
    credit = where(job.frequency < job.most_frequency, job.steps_per_radian * job.frequency * step, 0.0)
    for switch in range(job.switches):
        own, row = job.sides + switch * SWITCH_SIZE, job.states + switch
        instant, crossed = max(own[INSTANT], job.closest), own[STRAYED] > 0.0
        slides = own[SINCE] + step < (_CHATTER if job.rows[4 * row + 2] > job.rows[4 * row + 1] else 0.0) * instant
        stuck = ~crossed & (value(job, row) == own[LEVEL]) & (_until_zero(own[LEVEL], own[SPEED]) < 1.05 * step)
        new = where(slides, where(crossed, min(_GROWTH * instant, loosest), instant), 0.0)
        new = where(stuck, where((own[INSTANT] < 0.0) | (step > loosest), -1.0, _GROWTH * max(instant, step)), new)
        own[INSTANT] = where(accepted, new, own[INSTANT])
        own[SINCE] = where(accepted, where(crossed, 0.0, own[SINCE] + step), own[SINCE])
        settled = accepted & slides & (instant >= 0.5 * loosest)
        job.slid = job.slid or some(settled)
        free = max(free, where(settled, 0.95, 0.0))  # these steps have a known length, so they hardly count
        shortest = where(slides, max(shortest, own[INSTANT]), shortest)
    job.steps_left += where(accepted, credit + free, 0.0)
    job.shortest = where(accepted, shortest, job.shortest)


@compiled
def cross(job: Integrator, lanes: Mask, state: Vectors, after: Vectors) -> None:
    """Add to a state's sensitivities what moving each switch's moment would change: the saltation term."""
    width, tracked, before, row = job.width, job.tracked, job.slopes, job.scratch
    for column in range(tracked):
        job.delay[column] = 0.0
    for switch in range(job.switches):
        speed = job.sides[switch * SWITCH_SIZE + SPEED]
        crossed = lanes & _flipped(job, switch) & (abs(speed) > 0.0)
        if some(crossed):
            chain(job, job.states + switch, 1, state, row)
            for column in range(tracked):
                job.delay[column] = where(crossed, -row[column] / speed, job.delay[column])
            for i in range(job.states):
                jump = (after[i * width + tracked] - before[i * width + tracked]) / speed
                for column in range(tracked):
                    state[i * width + column] += where(crossed, jump * row[column], 0.0)
        lanes = lanes & ~crossed  # switches that flip together make one jump
