"""Running a program's tape, and reading its rows."""

from scipm_asp.dynamics.kernel.functions import TINY, asinh, cos, exp, log, power, sin, tanh
from scipm_asp.dynamics.kernel.lanes import block, compiled, doubles, inlined, spread, sqrt, vector_at, where, widen
from scipm_asp.dynamics.kernel.layout import ASSIGNMENTS, BLOCK, RESIDUALS, Integrator, Ints, Lanes, Mask, Vectors
from scipm_asp.dynamics.kernel.opcodes import Op


@compiled
def _operate(op: int, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    if op == Op.SAFE_INVERSE:
        return where(abs(a) > TINY, 1.0 / a, 0.0)
    if op == Op.MAGNITUDE:
        return log(max(abs(a), TINY))
    if op == Op.POWER:
        return power(a, b, c)
    if op == Op.ROOT:
        return sqrt(max(a, 0.0))
    if op == Op.POSITIVE:
        return where(a > 0.0, 1.0, 0.0)
    if op == Op.EXP:
        return exp(a)
    if op == Op.LOG:
        return log(a)
    if op == Op.ABS:
        return abs(a)
    if op == Op.SIN:
        return sin(a)
    if op == Op.COS:
        return cos(a)
    if op == Op.TANH:
        return tanh(a)
    if op == Op.ASINH:
        return asinh(a)
    if op == Op.MIN:
        return where(b == b, min(a, b), b)
    if op == Op.MAX:
        return where(b == b, max(a, b), b)
    return where(a > 0.0, b, c)


@compiled
def run(job: Integrator, first: int, last: int) -> None:
    tape, registers = job.tape, doubles(job.registers)
    for k in range(first, last):
        op, target = tape[5 * k], vector_at(registers, tape[5 * k + 1])
        a, b = vector_at(registers, tape[5 * k + 2])[0], vector_at(registers, tape[5 * k + 3])[0]
        c = vector_at(registers, tape[5 * k + 4])[0]
        if op == Op.MULTIPLY_ADD:
            target[0] = c + a * b
        elif op == Op.MULTIPLY_SUBTRACT:
            target[0] = c - a * b
        elif op == Op.INVERSE:
            target[0] = 1.0 / a
        else:
            target[0] = _operate(op, a, b, c)


@inlined
def load(job: Integrator, state: Vectors, elapsed: Lanes) -> None:
    """Put a state and the time since the last stop where the tape reads them."""
    for i in range(job.states):
        job.registers[i] = state[i * job.width + job.tracked]
    job.registers[job.states] = elapsed


@inlined
def value(job: Integrator, row: int) -> Lanes:
    return job.registers[job.rows[4 * row]]


@inlined
def allowed_error(job: Integrator, state: int, magnitude: Lanes) -> Lanes:
    return job.tolerance * (magnitude + job.floor * job.peak[state])


@compiled
def step_error(job: Integrator) -> Lanes:
    """The errors in `change`, of a step from `current` to `trial`, as a share of what is allowed."""
    squares = spread(0.0)
    for i in range(job.states):
        at = i * job.width + job.tracked
        share = job.change[i] / allowed_error(job, i, max(abs(job.trial[at]), abs(job.current[at])))
        squares += share * share
    return sqrt(squares)


@inlined
def chain(job: Integrator, first: int, count: int, state: Vectors, out: Vectors) -> None:
    """Write some rows' total derivatives by the tracked columns, and their values, as the tape left them."""
    rows, entries, registers, width, tracked = job.rows, job.entries, job.registers, job.width, job.tracked
    for row in range(first, first + count):
        by_state, by_column, end = rows[4 * row + 1], rows[4 * row + 2], rows[4 * row + 3]
        if tracked:
            for b in range(width // BLOCK):
                total = widen(spread(0.0))
                for e in range(by_state, by_column):
                    total += registers[entries[2 * e + 1]] * block(state, entries[2 * e] * width + b * BLOCK)
                out[b * BLOCK] = total
            for e in range(by_column, end):
                out[entries[2 * e]] += registers[entries[2 * e + 1]]
        out[tracked] = registers[rows[4 * row]]
        out = out + width


@compiled
def assign(job: Integrator, action: Ints, lanes: Mask, timed: bool) -> None:
    """Give states the new values of an action that the tape has just run, all at once.

    If `timed`, the action is an event's, whose second operands are the derivatives of the new values by the time.
    """
    first, width = action[ASSIGNMENTS], job.width
    chain(job, first, action[RESIDUALS] - first, job.current, job.trial)
    for row in range(first, action[RESIDUALS]):
        new, state = job.trial + (row - first) * width, job.current + job.operands[2 * row] * width
        for column in range(job.tracked if timed else 0):
            new[column] += job.registers[job.operands[2 * row + 1]] * job.delay[column]
        for column in range(width):
            state[column] = where(lanes, new[column], state[column])
