"""Running a system until it comes to rest."""

import math

from scipm_asp.dynamics.kernel.events import fire_events, restart, stop_lanes
from scipm_asp.dynamics.kernel.lanes import compiled, some, spread
from scipm_asp.dynamics.kernel.layout import ORIGIN, PACE, Integrator
from scipm_asp.dynamics.kernel.opcodes import FINE, RESTLESS
from scipm_asp.dynamics.kernel.stepping import advance
from scipm_asp.dynamics.kernel.tape import allowed_error

_GROWTH = 8.0  # each wait is so many times the one before, beginning with the experiments' duration
_FEWEST_WAITS, _MOST_WAITS = 3, 14  # a slow drift hides in a short wait; after 8^14 durations, nothing rests
_STILL = 10.0  # the change over a whole wait that counts as none, in allowed errors
_DRIFT = 4.0  # a change that grows so much from one wait to the next is a slow drift, however small it is
_ROUNDING = 1e-13  # of the states and of the fastest flows, unless it is as small as this share


@compiled
def come_to_rest(job: Integrator) -> None:
    """Integrate for ever longer, until no state changes. Sensitivities settle with the states."""
    wait, longest, forcing = job.duration, job.longest_step, job.registers + (job.states + 1)
    job.longest_step, moving = math.inf, job.status == FINE
    drift = spread(math.inf)
    for count in range(1, _MOST_WAITS + 1):
        for i in range(job.states):
            job.earlier[i] = job.current[i * job.width + job.tracked]
        advance(job, wait)
        forcing[ORIGIN] += forcing[PACE] * wait
        if job.events:
            restart(job, spread(0.0))
            fire_events(job, spread(0.0), job.status == FINE, False)
        change, before = spread(0.0), drift
        for i in range(job.states):
            now = job.current[i * job.width + job.tracked]
            change = max(change, abs(now - job.earlier[i]) / allowed_error(job, i, abs(now)))
        drift = change * job.tolerance
        drifting = (drift > _DRIFT * before) & (drift > _ROUNDING * (1.0 + job.decay * wait)) & (job.status == FINE)
        wait, moving = _GROWTH * wait, (job.status == FINE) & (change > _STILL)
        if count >= _FEWEST_WAITS and not some(moving | drifting):
            break
    stop_lanes(job, moving, spread(RESTLESS))
    job.longest_step, job.step = longest, spread(math.inf)
