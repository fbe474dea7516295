"""Taking up an integration after a jump, and events, which make states jump."""

import math

from scipm_asp.dynamics.kernel.lanes import compiled, inlined, ints_at, some, spread, where
from scipm_asp.dynamics.kernel.layout import ACTION_SIZE, TAPE_END, TAPE_START, Integrator, Lanes, Mask
from scipm_asp.dynamics.kernel.opcodes import FINE, TOO_MANY_STEPS, UNDEFINED
from scipm_asp.dynamics.kernel.switches import measure_watches, note_watches
from scipm_asp.dynamics.kernel.tape import assign, chain, load, run, value

_CASCADE = 100  # rounds of events that set each other off at one moment, past which they loop
_DUE = 2.0  # marks a trigger that has just turned true


@inlined
def stop_lanes(job: Integrator, lanes: Mask, reason: Lanes) -> None:
    job.status = where(lanes & (job.status == FINE), reason, job.status)


@inlined
def fastest_decay(job: Integrator) -> Lanes:
    """The fastest rate at which a state falls back by itself, at the point that the tape last saw."""
    decay = spread(0.0)
    for i in range(job.states):
        decay = max(decay, -job.registers[job.slots[2 * i + 1]])
    return decay


@compiled
def restart(job: Integrator, elapsed: Lanes) -> None:
    """Find the first stage's slope afresh, after the state or the rates have jumped."""
    load(job, job.current, elapsed)
    run(job, job.setup_end, job.rates_end)
    if not job.stiff:
        chain(job, 0, job.states, job.current, job.slopes)
    for i in range(job.states):
        job.slopes[i * job.width + job.tracked] = value(job, i)
        stop_lanes(job, ~(abs(value(job, i)) < math.inf), spread(UNDEFINED))
    job.decay = fastest_decay(job)
    job.stages_done += 1
    if job.switches + job.guards + job.events:
        run(job, job.watch_start, job.watch_end)
        measure_watches(job, job.slopes)
        note_watches(job, job.status == FINE, spread(math.inf))


@inlined
def _shift(job: Integrator, direction: float) -> None:
    """Turn the sensitivities at a fixed time into those at the moment of the switch, or with -1 turn them back."""
    for i in range(job.states if direction else 0):
        for column in range(job.tracked):
            job.current[i * job.width + column] += direction * value(job, i) * job.delay[column]


@compiled
def fire_events(job: Integrator, elapsed: Lanes, lanes: Mask, timed: bool) -> None:
    """Apply the events whose conditions have turned true, straight after `restart`. One may set off another.

    If `timed`, a switch has set them off, at a moment that depends on the columns as `delay` says.
    """
    for _ in range(_CASCADE):
        fired = lanes & ~lanes
        for event in range(job.events):
            holds = value(job, job.states + job.switches + job.guards + event)
            job.triggers[event] = where(lanes, where(holds > job.triggers[event], _DUE, holds), job.triggers[event])
        for event in range(job.events):
            due = (job.triggers[event] == _DUE) & (job.status == FINE)
            job.triggers[event] = min(job.triggers[event], 1.0)
            if some(due):
                fired, action = fired | due, ints_at(job.actions, event * ACTION_SIZE)
                _shift(job, 1.0 if timed else 0.0)
                run(job, action[TAPE_START], action[TAPE_END])
                assign(job, action, due, timed)
                restart(job, elapsed)
                _shift(job, -1.0 if timed else 0.0)
                restart(job, elapsed)
        lanes = fired
        if not some(lanes):
            return
    stop_lanes(job, lanes, spread(TOO_MANY_STEPS))
