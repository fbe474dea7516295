"""Carrying the sensitivities across an implicit step, as the exact derivatives of its stages.

Stiff lanes differ so much that only about a third of them gain a step at a time. So each of those is taken alone,
and a vector here holds neighbouring columns of one lane.
"""

from scipm_asp.dynamics.kernel.lanes import block, compiled, doubles, inlined, spread, widen
from scipm_asp.dynamics.kernel.layout import BLOCK, COLUMNS, LANES, TABLES, Integrator, Vectors
from scipm_asp.dynamics.kernel.tableaux import DIAGONAL, MOST_STAGES, RECURRENCE, STAGES

_ROW = TABLES * BLOCK


@inlined
def _write_forces(job: Integrator, stage: int, lane: int, first: int, stride: float) -> None:
    """Put the rates' own derivatives by the columns from `first` on into the first table."""
    rows, entries, cells = job.rows, job.entries, doubles(job.tables)
    kept, spare = doubles(job.derivatives + stage * job.rate_entries), job.states * _ROW * LANES
    for i in range(job.states):
        for e in range(rows[4 * i + 2], rows[4 * i + 3]):
            column = entries[2 * e] - first
            cells[i * _ROW * LANES + column if column & -COLUMNS == 0 else spare] = stride * kept[e * LANES + lane]


@inlined
def _stage(job: Integrator, stage: int, lane: int, x: Vectors) -> None:
    """Gather the stage's right-hand side from the tables before `x`, and solve for `x`."""
    n, order, marks, slots, tables = job.states, job.order, job.marks, job.slots, job.tables
    factors, method = doubles(job.factors + stage * job.slot_count), job.implicit
    for k in range(n):
        i = order[k]
        total = block(tables, i * _ROW)
        for table in range(stage + 1):
            total += method[RECURRENCE + stage * MOST_STAGES + table] * block(tables, i * _ROW + (table + 1) * BLOCK)
        for s in range(marks[3 * i], marks[3 * i + 1]):
            total -= factors[s * LANES + lane] * block(x, slots[2 * s] * _ROW)
        x[i * _ROW] = total
    for k in range(n):
        i = order[n - 1 - k]
        total = block(x, i * _ROW)
        for s in range(marks[3 * i + 1], marks[3 * i + 2]):
            total -= factors[s * LANES + lane] * block(x, slots[2 * s] * _ROW)
        x[i * _ROW] = total * factors[i * LANES + lane]


@compiled
def propagate(job: Integrator, lane: int, step: float, first: int) -> None:
    """Update some of one lane's columns in `current`, from the factors and derivatives that the step has kept.

    `tables` has the forces, the start, its slope times the stride, and each further stage.
    """
    n, rows, entries, kept, forces = job.states, job.rows, job.entries, doubles(job.derivatives), job.tables
    stride, start, x, count = (
        job.implicit[DIAGONAL] * step,
        forces + BLOCK,
        forces + 2 * BLOCK,
        min(job.tracked - first, COLUMNS),
    )
    for i in range(n):
        forces[i * _ROW] = start[i * _ROW] = widen(spread(0.0))
        row, current = doubles(start + i * _ROW), doubles(job.current + (i * job.width + first))
        for column in range(count):
            row[column] = current[column * LANES + lane]
    _write_forces(job, 0, lane, first, stride)
    for i in range(n):
        total = block(forces, i * _ROW)
        for e in range(rows[4 * i + 1], rows[4 * i + 2]):
            total += stride * kept[e * LANES + lane] * block(start, entries[2 * e] * _ROW)
        x[i * _ROW] = total
    for stage in range(1, int(job.implicit[STAGES])):
        x = x + BLOCK
        _write_forces(job, stage, lane, first, stride)
        _stage(job, stage, lane, x)
    for i in range(n):
        row, current = doubles(x + i * _ROW), doubles(job.current + (i * job.width + first))
        for column in range(count):
            current[column * LANES + lane] = row[column]
    job.propagations += 1
