"""Adaptive Runge-Kutta steps from one stop to the next, each lane with its own step size."""

import math

from scipm_asp.dynamics.kernel.implicit import allowed_error, implicit_stage, solve
from scipm_asp.dynamics.kernel.lanes import block, compiled, inlined, ints_at, some, spread, sqrt, where, widen
from scipm_asp.dynamics.kernel.layout import ACTION_SIZE, BLOCK, TAPE_END, TAPE_START, Doubles, Integrator, Lanes, Mask
from scipm_asp.dynamics.kernel.opcodes import BLEW_UP, FINE, TOO_MANY_STEPS, UNDEFINED
from scipm_asp.dynamics.kernel.switches import mind_switches, watch_switches
from scipm_asp.dynamics.kernel.tableaux import COEFFICIENTS, DIAGONAL, ERRORS, MOST_STAGES, NODES, STAGES
from scipm_asp.dynamics.kernel.tape import assign, chain, load, run, value

_STABLE = 3.0  # the explicit method is stable while step * decay is under about 3.3
# The light method takes over after a whole interval with error to `_SPARE`, and then may use `_LIGHT_ERROR` of what is
# allowed, since its many steps add up. After a miss it waits for `_PATIENCE` more such intervals.
_SPARE, _LIGHT_ERROR, _PATIENCE = 1e-3, 0.2, 6
_CASCADE = 100  # rounds of events that set each other off at one moment, past which they loop
_DUE = 2.0  # marks a trigger that has just turned true
_STIFF = 40.0  # decay * time left at which implicit steps, at some four times the cost, become cheaper


@inlined
def stop_lanes(job: Integrator, lanes: Mask, reason: Lanes) -> None:
    job.status = where(lanes & (job.status == FINE), reason, job.status)


@inlined
def _note_point(job: Integrator, lanes: Mask) -> None:
    """Keep what the next step needs of the point that the tape last saw."""
    decay = spread(0.0)
    for i in range(job.states):
        decay = max(decay, -job.registers[job.diagonal[i]])
    job.decay = where(lanes, decay, job.decay)
    for k in range(2 * job.switches):
        job.sides[k] = where(lanes, value(job, job.states + k), job.sides[k])


@compiled
def restart(job: Integrator, elapsed: Lanes) -> None:
    """Find the first stage's slope afresh, after the state or the rates have jumped."""
    load(job, job.current, elapsed)
    run(job, job.setup_end, job.rates_end)
    chain(job, 0, job.states, job.current, job.slopes)
    _note_point(job, job.status == FINE)
    for i in range(job.states):
        stop_lanes(job, ~(abs(value(job, i)) < math.inf), spread(UNDEFINED))


@inlined
def _shift(job: Integrator, direction: float) -> None:
    """Turn the sensitivities at a fixed time into those at the moment of the switch, or with -1 turn them back."""
    for i in range(job.states):
        for column in range(job.tracked):
            job.current[i * job.width + column] += direction * value(job, i) * job.delay[column]


@compiled
def fire_events(job: Integrator, elapsed: Lanes, timed: bool) -> None:
    """Apply the events whose conditions have turned true, straight after `restart`. One may set off another.

    If `timed`, a switch has set them off, at a moment that depends on the columns as `delay` says.
    """
    for _ in range(_CASCADE):
        fired = False
        for event in range(job.events):
            holds = value(job, job.states + 2 * job.switches + event)
            job.triggers[event] = where(holds > job.triggers[event], _DUE, holds)
        for event in range(job.events):
            due = (job.triggers[event] == _DUE) & (job.status == FINE)
            job.triggers[event] = min(job.triggers[event], 1.0)
            if some(due):
                fired, action = True, ints_at(job.actions, event * ACTION_SIZE)
                _shift(job, 1.0 if timed else 0.0)
                run(job, action[TAPE_START], action[TAPE_END])
                assign(job, action, due, timed)
                restart(job, elapsed)
                _shift(job, -1.0 if timed else 0.0)
                restart(job, elapsed)
        if not fired:
            return
    stop_lanes(job, job.status == FINE, spread(TOO_MANY_STEPS))


@inlined
def _combine(job: Integrator, method: Doubles, stage: int, step: Lanes) -> None:
    """The trial state of a stage, from the slopes before it."""
    size, slopes, current, trial = job.states * job.width, job.slopes, job.current, job.trial
    for b in range(size // BLOCK):
        total = widen(spread(0.0))
        for earlier in range(stage):
            total += method[COEFFICIENTS + stage * MOST_STAGES + earlier] * block(slopes, earlier * size + b * BLOCK)
        trial[b * BLOCK] = block(current, b * BLOCK) + step * total


@inlined
def _error(job: Integrator, method: Doubles, step: Lanes) -> Lanes:
    """The step's estimated error as a share of what is allowed."""
    n, size = job.states, job.states * job.width
    for i in range(n):
        total = spread(0.0)
        for stage in range(int(method[STAGES])):
            total += method[ERRORS + stage] * job.slopes[stage * size + i * job.width + job.tracked]
        job.change[i * BLOCK] = step * total
    if method[DIAGONAL]:
        solve(job, job.change, BLOCK)  # Shampine's filter: stiff components damp their own errors
    squares = spread(0.0)
    for i in range(n):
        at = i * job.width + job.tracked
        share = job.change[i * BLOCK] / allowed_error(job, i, max(abs(job.trial[at]), abs(job.current[at])))
        squares += share * share
    return sqrt(squares)


@compiled
def _attempt(job: Integrator, method: Doubles, elapsed: Lanes, step: Lanes, active: Mask) -> Lanes:
    """Try a step into `trial` and return its error, which is infinite where the step broke down."""
    size, sound, job.strayed = job.states * job.width, active, spread(0.0)
    for i in range(job.states):
        job.guess[i] = job.current[i * job.width + job.tracked]
    for stage in range(1, int(method[STAGES])):
        _combine(job, method, stage, step)
        load(job, job.trial, elapsed + method[NODES + stage] * step)
        if method[DIAGONAL]:
            sound = sound & implicit_stage(job, method[DIAGONAL] * step, job.slopes + stage * size, sound)
        else:
            run(job, job.setup_end, job.rates_end)
            chain(job, 0, job.states, job.trial, job.slopes + stage * size)
        watch_switches(job)
    error = _error(job, method, step)
    return where(sound & (error < math.inf), error, math.inf)


@inlined
def _accept(job: Integrator, lanes: Mask, last: int) -> None:
    current, trial, slopes = job.current, job.trial, job.slopes
    for k in range(job.states * job.width):
        current[k] = where(lanes, trial[k], current[k])
        slopes[k] = where(lanes, slopes[last + k], slopes[k])
    _note_point(job, lanes)


@inlined
def _check_lanes(job: Integrator, active: Mask, stalled: Mask, error: Lanes) -> None:
    largest = spread(0.0)
    for i in range(job.states):
        largest = max(largest, abs(job.current[i * job.width + job.tracked]) / job.size[i])
    stop_lanes(job, largest > job.ceiling, spread(BLEW_UP))
    stop_lanes(job, active & stalled, where((largest > 1e3) | (error < math.inf), BLEW_UP, UNDEFINED))
    job.steps_left -= where(active, 1.0, 0.0)
    stop_lanes(job, job.steps_left < 0.0, spread(TOO_MANY_STEPS))
    job.work += 1


@inlined
def _plan(job: Integrator, left: Lanes, reach: Lanes, stiff: bool) -> Lanes:
    """The next step: all that is left if it is nearly in reach, or else no more than half, so that none is a sliver."""
    wanted = min(job.step, job.longest_step)
    if not stiff:
        wanted = min(wanted, _STABLE / job.decay)
    return min(where(left <= 1.05 * wanted, left, min(wanted, 0.5 * left)), reach)


@compiled
def advance(job: Integrator, interval: float) -> None:
    """Carry every live lane across an interval. Once stability holds one lane back, all go on implicitly."""
    elapsed, reach, stiff = spread(0.0), spread(math.inf), False
    active = job.status == FINE
    while some(active):
        left = interval - elapsed
        stiff = stiff or some(active & (job.decay * job.step > 0.8) & (job.decay * left > _STIFF))
        light = job.easy_intervals > 0 and not stiff and not some(active & (job.decay * left > 1.0))
        method = job.implicit if stiff else job.light if light else job.explicit
        step = _plan(job, left, reach, stiff)
        error, arrives = _attempt(job, method, elapsed, step, active), step >= left
        if light and some(active & (error > _LIGHT_ERROR)):
            job.easy_intervals = -_PATIENCE
            continue
        easy = not some(active & ~(arrives & (error < (1.0 if light else _SPARE))))
        job.easy_intervals = job.easy_intervals + 1 if easy else min(job.easy_intervals, 0)
        accepted, last = error <= 1.0, (int(method[STAGES]) - 1) * job.states * job.width
        proposed = step * min(max(0.9 / sqrt(sqrt(error)), 0.1), 5.0)
        proposed = where(accepted & (proposed > 2.0 * step), max(job.step, proposed), proposed)
        switched = False
        if job.switches:
            accepted, proposed, reach, switched = mind_switches(job, interval, step, error, proposed, job.slopes + last)
        _accept(job, accepted, last)
        elapsed = where(accepted, where(arrives, interval, elapsed + step), elapsed)
        if switched:
            restart(job, elapsed)
            fire_events(job, elapsed, True)
        job.step = where(active, proposed, job.step)
        _check_lanes(job, active, job.step < 1e-15 * elapsed + 1e-30 * interval, error)
        active = (job.status == FINE) & (elapsed < interval)
