"""Adaptive Runge-Kutta steps from one stop to the next, each lane with its own step size."""

import math

from scipm_asp.dynamics.kernel.events import fastest_decay, fire_events, restart, stop_lanes
from scipm_asp.dynamics.kernel.explicit import explicit_step
from scipm_asp.dynamics.kernel.implicit import implicit_step
from scipm_asp.dynamics.kernel.lanes import compiled, inlined, some, spread, sqrt, where
from scipm_asp.dynamics.kernel.layout import COLUMNS, LANES, ORIGIN, Integrator, Lanes, Mask, Vectors
from scipm_asp.dynamics.kernel.opcodes import BLEW_UP, FINE, TOO_MANY_STEPS, UNDEFINED
from scipm_asp.dynamics.kernel.propagation import propagate
from scipm_asp.dynamics.kernel.switches import cross, judge_step, look_ahead, measure_watches, note_watches, pass_time
from scipm_asp.dynamics.kernel.tableaux import STAGES
from scipm_asp.dynamics.kernel.tape import run

_STABLE = 3.0  # the explicit method is stable while step * decay is under about 3.3
# The light method takes over after a whole interval with error to `_SPARE`, and then may use `_LIGHT_ERROR` of what is
# allowed, since its many steps add up. After a miss it waits for `_PATIENCE` more such intervals.
_SPARE, _LIGHT_ERROR, _PATIENCE = 1e-3, 0.2, 6
_LIGHT_DECAY = 0.75  # at step * decay = 1, its estimate of the error is 0 whatever the error
_STIFF = 40.0  # decay * time left at which implicit steps, at some four times the cost, become cheaper
# A switch is located to within these shares of the interval and of the time, which rounding does not blur.
_OF_INTERVAL, _OF_TIME = 1e-11, 1e-14


@inlined
def _propagate_lanes(job: Integrator, step: Lanes) -> None:
    for first in range(0, job.tracked, COLUMNS):
        for lane in range(LANES):
            if step[lane] > 0:
                propagate(job, lane, step[lane], first)


@inlined
def _accept(job: Integrator, lanes: Mask, step: Lanes, after: Vectors) -> None:
    """Move to the trial point. An implicit step has left only the states there."""
    current, trial, slopes = job.current, job.trial, job.slopes
    k, stride = (job.tracked, job.width) if job.stiff else (0, 1)
    while k < job.states * job.width:
        # Adding 0 keeps LLVM from using masked stores, which are slow on AMD's processors.
        current[k], slopes[k] = where(lanes, trial[k], current[k]) + 0.0, where(lanes, after[k], slopes[k]) + 0.0
        k += stride
    job.decay = where(lanes, fastest_decay(job), job.decay)
    if job.switches + job.guards:
        note_watches(job, lanes, step)


@inlined
def _check_lanes(job: Integrator, active: Mask, stalled: Mask, error: Lanes) -> None:
    largest = spread(0.0)
    for i in range(job.states):
        now = abs(job.current[i * job.width + job.tracked])
        largest, job.peak[i] = max(largest, now), max(job.peak[i], min(now, job.size[i]))
    largest /= job.magnitude
    stop_lanes(job, largest > job.ceiling, spread(BLEW_UP))
    stop_lanes(job, active & stalled, where((largest > 1e3) | (error < math.inf), BLEW_UP, UNDEFINED))
    job.steps_left -= where(active, 1.0, 0.0)
    stop_lanes(job, job.steps_left < 0.0, spread(TOO_MANY_STEPS))
    job.work += 1


@inlined
def _plan(job: Integrator, left: Lanes, reach: Lanes) -> Lanes:
    """The next step: all that is left if it is nearly in reach, or else no more than half, so that none is a sliver."""
    wanted = min(job.step, job.longest_step)
    if not job.stiff:
        wanted = min(wanted, _STABLE / job.decay)
    if job.switches + job.guards:
        reach = min(reach, look_ahead(job))
    return min(where(left <= 1.05 * wanted, left, min(wanted, 0.5 * left)), reach)


@inlined
def _choose_method(job: Integrator, active: Mask, elapsed: Lanes, left: Lanes, first: bool) -> None:
    """Once stability holds one lane back, all go on implicitly to the next stop."""
    if some(active & (job.decay * job.step > 0.8) & (job.decay * left > _STIFF)):
        job.stiff = True
    elif job.stiff and first:
        job.stiff = False
        restart(job, elapsed)


@inlined
def _review(job: Integrator, step: Lanes, after: Vectors) -> tuple[Mask, Mask, Lanes]:
    """`judge_step` at the trial point. Newton's last correction came after the tape had run."""
    if job.stiff:
        run(job, job.setup_end, job.jacobian_end)
    run(job, job.watch_start, job.watch_end)
    measure_watches(job, after)
    return judge_step(job, step)


@compiled
def advance(job: Integrator, interval: float) -> None:
    """Carry every live lane across an interval. Events that are due at its very end wait for the stop."""
    elapsed, reach, first, active = spread(0.0), spread(math.inf), True, job.status == FINE
    job.closest = _OF_INTERVAL * interval + _OF_TIME * abs(job.registers[job.states + 1 + ORIGIN][0])
    while some(active):
        left = interval - elapsed
        _choose_method(job, active, elapsed, left, first)
        light = job.easy_intervals > 0 and not job.stiff and not some(active & (job.decay * left > _LIGHT_DECAY))
        method, step, first = job.light if light else job.explicit, _plan(job, left, reach), False
        if job.stiff:
            error, after = implicit_step(job, elapsed, step, active), job.slopes + job.states * job.width
        else:
            error = explicit_step(job, method, elapsed, step)
            after = job.slopes + (int(method[STAGES]) - 1) * job.states * job.width
        error, arrives = where(active & (error < math.inf), error, math.inf), step >= left
        if light and some(active & (error > _LIGHT_ERROR)):
            job.easy_intervals = -_PATIENCE
            continue
        easy = not some(active & ~(arrives & (error < (1.0 if light else _SPARE))))
        job.easy_intervals = job.easy_intervals + 1 if easy else min(job.easy_intervals, 0)
        accepted, crosses = error <= 1.0, active & ~active
        proposed = step * min(max(0.9 / sqrt(sqrt(error)), 0.1), 5.0)
        proposed = where(accepted & (proposed > 2.0 * step), max(job.step, proposed), proposed)
        if job.switches + job.guards:
            refused, crosses, reach = _review(job, step, after)
            sound = error < math.inf
            refused, crosses, reach = sound & refused, sound & crosses, where(sound, reach, math.inf)
            accepted = crosses | (accepted & ~refused)
            pass_time(job, accepted, step, interval)
            proposed = max(where(refused | crosses, job.step, proposed), where(sound, job.shortest, 0.0))
        if job.stiff:
            _propagate_lanes(job, where(accepted, step, 0.0))
        if some(crosses):
            cross(job, crosses, job.current if job.stiff else job.trial, after)
        _accept(job, accepted, step, after)
        elapsed = where(accepted, where(arrives, interval, elapsed + step), elapsed)
        if some(crosses):
            restart(job, elapsed)
            fire_events(job, elapsed, crosses & ~arrives, True)
        job.step = where(active, proposed, job.step)
        _check_lanes(job, active, job.step < 1e-15 * elapsed + 1e-30 * interval, error)
        active = (job.status == FINE) & (elapsed < interval)
