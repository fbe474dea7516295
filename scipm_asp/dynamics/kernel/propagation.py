"""Carrying the sensitivities across an implicit step, as the exact derivatives of its stages.

Stiff lanes differ so much that only about a third of them gain a step at a time. So each of those is taken alone,
and a vector here holds neighbouring columns of one lane.
"""

from scipm_asp.dynamics.kernel.lanes import block, compiled, doubles, inlined, spread, widen
from scipm_asp.dynamics.kernel.layout import BLOCK, LANES, Doubles, Integrator, Vectors
from scipm_asp.dynamics.kernel.tableaux import COEFFICIENTS, DIAGONAL, MOST_STAGES, STAGES


@inlined
def _add_forces(job: Integrator, kept: Doubles, lane: int, stride: float, out: Vectors) -> None:
    """Add the rates' own derivatives by the columns."""
    rows, entries, cells = job.rows, job.entries, doubles(out)
    for i in range(job.states):
        for e in range(rows[4 * i + 2], rows[4 * i + 3]):
            cells[i * job.lane_width * LANES + entries[2 * e]] += stride * kept[e * LANES + lane]


@inlined
def _solve(job: Integrator, factors: Doubles, lane: int, x: Vectors, move: Vectors) -> None:
    """Solve for `x` in place, and turn `move` from the stage's base into the way from there to `x`."""
    n, order, marks, slots, width = job.states, job.order, job.marks, job.slots, job.lane_width
    for k in range(n):
        i = order[k]
        for b in range(width // BLOCK if marks[3 * i + 1] > marks[3 * i] else 0):
            total = block(x, i * width + b * BLOCK)
            for s in range(marks[3 * i], marks[3 * i + 1]):
                total -= factors[s * LANES + lane] * block(x, slots[2 * s] * width + b * BLOCK)
            x[i * width + b * BLOCK] = total
    for k in range(n):
        i = order[n - 1 - k]
        for b in range(width // BLOCK):
            at = i * width + b * BLOCK
            total = block(x, at)
            for s in range(marks[3 * i + 1], marks[3 * i + 2]):
                total -= factors[s * LANES + lane] * block(x, slots[2 * s] * width + b * BLOCK)
            total *= factors[i * LANES + lane]
            x[at], move[at] = total, total - block(move, at)


@compiled
def propagate(job: Integrator, lane: int, step: float) -> None:
    """Update one lane's sensitivities in `current`, from the factors and derivatives that the step has kept."""
    n, method, width, rows, entries = job.states, job.implicit, job.lane_width, job.rows, job.entries
    size, stride, kept = n * width, method[DIAGONAL] * step, doubles(job.derivatives)
    start, x, moves = job.lane_columns, job.lane_columns + size, job.lane_columns + 2 * size
    for i in range(n):
        row, given = doubles(start + i * width), doubles(job.current + i * job.width)
        for column in range(job.tracked):
            row[column] = given[column * LANES + lane]
    for i in range(n):
        for b in range(width // BLOCK):
            total = widen(spread(0.0))
            for e in range(rows[4 * i + 1], rows[4 * i + 2]):
                total += kept[e * LANES + lane] * block(start, entries[2 * e] * width + b * BLOCK)
            moves[i * width + b * BLOCK] = stride * total
    _add_forces(job, kept, lane, stride, moves)
    inverse = 1.0 / method[DIAGONAL]
    for stage in range(1, int(method[STAGES])):
        move = moves + stage * size
        for b in range(size // BLOCK):
            total = widen(spread(0.0))
            for earlier in range(stage):
                total += method[COEFFICIENTS + stage * MOST_STAGES + earlier] * block(moves, earlier * size + b * BLOCK)
            total = block(start, b * BLOCK) + inverse * total
            x[b * BLOCK], move[b * BLOCK] = total, total
        _add_forces(job, doubles(job.derivatives + stage * job.rate_entries), lane, stride, x)
        _solve(job, doubles(job.factors + stage * job.slot_count), lane, x, move)
    for i in range(n):
        row, current = doubles(x + i * width), doubles(job.current + i * job.width)
        for column in range(job.tracked):
            current[column * LANES + lane] = row[column]
    job.propagations += 1
