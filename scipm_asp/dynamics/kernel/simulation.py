"""Simulating all experiments at the trial point, gathering residuals into the normal equations on the way."""

import math

from scipm_asp.dynamics.kernel.events import fire_events, restart, stop_lanes
from scipm_asp.dynamics.kernel.lanes import block, compiled, doubles, inlined, ints_at, some, spread, sqrt
from scipm_asp.dynamics.kernel.layout import (
    ACTION_SIZE,
    ASSIGNMENTS,
    BLOCK,
    DEVIANCE,
    FIELDS,
    INSTANT,
    INTERVAL,
    LANES,
    NUDGE,
    PACE,
    PENDING_ROWS,
    POOL,
    RECORDS,
    RECORDS_END,
    RESIDUALS,
    REST,
    ROWS_END,
    SINCE,
    SWITCH_SIZE,
    TAPE_END,
    TAPE_START,
    Integrator,
    Ints,
    Optimiser,
    Vectors,
)
from scipm_asp.dynamics.kernel.opcodes import ABANDONED, FINE, UNDEFINED
from scipm_asp.dynamics.kernel.records import slot
from scipm_asp.dynamics.kernel.rest import come_to_rest
from scipm_asp.dynamics.kernel.stepping import advance
from scipm_asp.dynamics.kernel.tape import assign, load, run, value


@inlined
def _begin(fit: Optimiser, job: Integrator, experiment: int) -> None:
    """Load what is constant in the experiment. Its first action sets the states."""
    given = job.registers + (job.states + 2 + fit.forcings + fit.field_count)
    for k in range(fit.constant_count):
        given[k] = fit.constants[experiment * fit.constant_count + k]
    for k in range(fit.columns):
        given[fit.constant_count + k] = fit.trial_point[slot(fit, experiment, fit.place[experiment * fit.columns + k])]
    run(job, 0, job.setup_end)
    job.step, job.easy_intervals, job.stiff, job.shortest = spread(math.inf), 0, False, spread(0.0)
    for switch in range(job.switches):
        job.sides[switch * SWITCH_SIZE + INSTANT], job.sides[switch * SWITCH_SIZE + SINCE] = 0.0, math.inf


@inlined
def _note_magnitude(job: Integrator) -> None:
    for i in range(job.states):
        typical = job.size[i] if job.size[i] < math.inf else 0.0
        job.magnitude = max(job.magnitude, max(abs(job.current[i * job.width + job.tracked]), typical))


@compiled
def _flush(fit: Optimiser, experiment: int) -> None:
    """Add the pending rows' products to the upper triangle of the normal matrix."""
    width, pending, waiting = fit.width, fit.pending, fit.waiting
    for i in range(fit.breadth if waiting else 0):
        out = fit.trial_normal + slot(fit, experiment, i) * width
        for b in range(i // BLOCK, width // BLOCK):
            total = block(out, b * BLOCK)
            for row in range(waiting):
                total += pending[row * width + i] * block(pending, row * width + b * BLOCK)
            out[b * BLOCK] = total
    fit.waiting = 0


@inlined
def _add_sparse_row(fit: Optimiser, experiment: int, row: Vectors) -> None:
    """The same for one row at once, over its few entries that are not 0."""
    places, count = doubles(fit.nonzero), 0
    for k in range(fit.breadth):
        places[count] = k
        count += some(abs(row[k]) > 0.0)
    places[count] = fit.breadth
    for a in range(count):
        out, factor = fit.trial_normal + slot(fit, experiment, int(places[a])) * fit.width, row[int(places[a])]
        for b in range(a, count + 1):
            out[int(places[b])] += factor * row[int(places[b])]


@inlined
def _add_residual(fit: Optimiser, job: Integrator, experiment: int, row: int, pool: int) -> None:
    registers, entries, current, width = job.registers, job.entries, job.current, job.width
    out, place = fit.pending + fit.waiting * fit.width, ints_at(fit.place, experiment * fit.columns)
    scale = fit.root_weight[pool] * registers[job.operands[2 * row]]
    for k in range(fit.breadth):
        out[k] = 0.0
    for e in range(job.rows[4 * row + 1], job.rows[4 * row + 2]):
        slope, state = scale * registers[entries[2 * e + 1]], current + entries[2 * e] * width
        owners = ints_at(job.owners, entries[2 * e] * job.tracked)
        for k in range(job.tracked):
            out[place[owners[k]]] += slope * state[k]
    for e in range(job.rows[4 * row + 2], job.rows[4 * row + 3]):
        out[place[entries[2 * e]]] += scale * registers[entries[2 * e + 1]]
    out[fit.breadth] = fit.root_weight[pool] * registers[job.operands[2 * row + 1]]
    if fit.listing:
        for k in range(fit.breadth + 1):
            fit.residuals[fit.listed * (fit.breadth + 1) + k] = out[k][0]
        fit.listed += 1
    elif fit.sparse:
        _add_sparse_row(fit, experiment, out)
    else:
        fit.waiting += 1
        if fit.waiting == PENDING_ROWS:
            _flush(fit, experiment)


@inlined
def _score(fit: Optimiser, job: Integrator, experiment: int, action: Ints) -> None:
    pool, deviance = action[POOL], job.registers[action[DEVIANCE]]
    fit.trial_sums[pool] += deviance
    fit.trial_sums[fit.pools] += job.registers[action[REST]]
    fit.running_deviance += fit.weight[pool] * deviance
    for row in range(action[RESIDUALS], action[RECORDS] if fit.differentiate else 0):
        _add_residual(fit, job, experiment, row, pool)


@compiled
def _record(fit: Optimiser, job: Integrator, action: Ints) -> None:
    run(job, action[TAPE_END], action[RECORDS_END])
    for row in range(action[RECORDS], action[ROWS_END]):
        for lane in range(LANES):
            start = int(doubles(fit.start)[lane])
            if start >= 0 and job.status[lane] == FINE:
                fit.trace[start * fit.records + fit.recorded] = value(job, row)[lane]
        fit.recorded += 1


@inlined
def _nudge(fit: Optimiser, job: Integrator, stop: int) -> None:
    """Move the measured states a share of the way to the data, which smooths the error surface for the search."""
    for i in range(job.states):
        anchor, row = fit.anchor[stop * job.states + i], job.current + i * job.width
        if anchor == anchor:
            for k in range(job.width):
                row[k] *= 1.0 - fit.nudging
            row[job.tracked] += fit.nudging * anchor


@compiled
def _look_for_events(job: Integrator, begun: bool) -> None:
    """Before the start, conditions are only noted."""
    restart(job, spread(0.0))
    for event in range(0 if begun else job.events):
        job.triggers[event] = 1.0
    fire_events(job, spread(0.0), job.status == FINE, False)


@inlined
def _rest(job: Integrator, begun: bool, known: bool) -> None:
    """Come to rest, unless that rest is `known` from the experiment before."""
    if not known:
        come_to_rest(job)
    source, target = (job.rested, job.current) if known else (job.current, job.rested)
    for k in range(0 if begun else job.states * job.width):
        target[k] = source[k]


@inlined
def _act(fit: Optimiser, job: Integrator, experiment: int, stop: int) -> bool:
    """Go through a stop's agenda, and say whether it changed a state."""
    fields, changed, loaded = job.registers + (job.states + 1 + fit.forcings), False, False
    for entry in range(fit.first_entry[stop], fit.first_entry[stop + 1]):
        if fit.agenda[entry] == NUDGE:
            first, end = fit.first_stop[experiment], fit.first_stop[experiment + 1]
            if fit.nudging and stop - first >= fit.horizon * (end - first):
                _nudge(fit, job, stop)
                changed, loaded = True, False
            continue
        action = ints_at(job.actions, (job.events + fit.agenda[entry]) * ACTION_SIZE)
        if not loaded:
            load(job, job.current, spread(0.0))
            loaded = True
        for k in range(action[FIELDS]):
            fields[k] = fit.fields[entry * fit.field_count + k]
        if action[POOL] >= 0:
            fields[fit.field_count] = fit.root_weight[action[POOL]]
        run(job, action[TAPE_START], action[TAPE_END])
        if fit.recording:
            _record(fit, job, action)
        if action[POOL] >= 0:
            _score(fit, job, experiment, action)
        if action[RESIDUALS] > action[ASSIGNMENTS]:
            assign(job, action, job.status == FINE, False)
            changed, loaded = True, False
    return changed


@compiled
def simulate(fit: Optimiser, job: Integrator) -> None:
    """Fill `trial_sums`, `trial_normal` and `status`. A lane gives up once it costs more than its best point."""
    fit.running_deviance, fit.recorded, fit.listed = spread(0.0), 0, 0
    fit.simulations += 1
    limit = fit.cost - fit.sums[fit.pools] + fit.slack
    for pool in range(fit.pools):
        fit.trial_sums[pool], fit.root_weight[pool] = 0.0, sqrt(fit.trial_weight[pool])
    fit.trial_sums[fit.pools] = 0.0
    for k in range(fit.unknowns * fit.width if fit.differentiate else 0):
        fit.trial_normal[k] = 0.0
    job.magnitude = spread(0.0)
    for i in range(job.states):
        job.peak[i] = job.first_peak[i]
    for experiment in range(fit.experiments):
        _begin(fit, job, experiment)
        for stop in range(fit.first_stop[experiment], fit.first_stop[experiment + 1]):
            if not some(job.status == FINE):
                break
            fit.stops_done += 1
            for k in range(fit.forcings):
                job.registers[job.states + 1 + k] = fit.forcing[stop * fit.forcings + k]
            begun, interval = fit.forcing[stop * fit.forcings + PACE] > 0, fit.forcing[stop * fit.forcings + INTERVAL]
            if job.events and begun:
                _look_for_events(job, True)
            changed = _act(fit, job, experiment, stop)
            if stop == fit.first_stop[experiment]:
                _note_magnitude(job)
            stop_lanes(job, ~(abs(fit.running_deviance + fit.trial_sums[fit.pools]) < math.inf), spread(UNDEFINED))
            stop_lanes(job, fit.running_deviance > limit, spread(ABANDONED))
            if job.events:
                _look_for_events(job, begun)
            if interval > 0:
                if changed or fit.jumps:
                    restart(job, spread(0.0))
                job.steps_left += fit.steps_per_stop
                fit.allowance += fit.steps_per_stop
                if interval < math.inf:
                    advance(job, interval)
                else:
                    _rest(job, begun, fit.same_rest[experiment] > 0 and not begun)
        _flush(fit, experiment)
    stop_lanes(job, fit.running_deviance + fit.trial_sums[fit.pools] > fit.cost, spread(ABANDONED))
