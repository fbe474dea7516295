"""The one record that Python fills and every kernel function reads.

Each state is a row of `width` vectors: its derivatives by the first `tracked` columns, then its value. A start has
`unknowns` values: `local` for each experiment in turn, then those that all experiments share.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

LANES = 8
BLOCK = 2  # vectors that inner loops take at once, to share the cost of looping
PENDING_ROWS = 12

Lanes: TypeAlias = Any  # a double for each lane, or a block of such vectors
Mask: TypeAlias = Any  # a truth value for each lane
Vectors: TypeAlias = Any  # a pointer to Lanes
Doubles: TypeAlias = Any  # a pointer to doubles
Ints: TypeAlias = Any  # a pointer to 32-bit integers


class Job:
    # The program.
    tape: Ints
    rows: Ints
    entries: Ints
    diagonal: Ints  # the registers of the Jacobian's diagonal
    setup_end: int
    rates_end: int  # before the derivatives by the columns, if none are tracked
    outputs_start: int
    outputs_end: int
    states: int
    switches: int
    outputs: int
    columns: int
    local: int
    unknowns: int
    tracked: int
    width: int

    # The experiments, as stops at which something is measured or an input has a knot.
    experiments: int
    forcings: int
    jumps: int  # whether rates may jump at a stop
    first_stop: Ints
    forcing: Doubles  # [stop, forcing]
    replicates: Doubles  # [stop, output]
    target: Doubles  # [stop, output]: the mean of the replicates
    anchor: Doubles  # [stop, state]: what the state is pulled to, or NaN
    initial: Doubles  # [experiment, state]
    initial_column: Ints  # [state]: the column that holds the initial value, or -1
    size: Doubles  # [state]: a typical magnitude

    # The loss and the search space.
    scatter: Doubles  # [output]: the squares of replicates about their means
    base_weight: Doubles
    least_squares: Doubles  # [output]: the sum of squares under which a weight grows no further
    counts: Doubles
    low: Doubles
    high: Doubles
    knee: Doubles  # [unknown]: steps are taken in asinh(value / knee)
    origin: Doubles  # [unknown]: the low end on that scale
    span: Doubles  # [unknown]: the range on that scale

    # Settings.
    light: Doubles
    explicit: Doubles
    implicit: Doubles
    tolerance: float
    floor: float  # the share of a state's size under which error is absolute
    ceiling: float
    longest_step: float
    sliding_step: float
    budget: float  # steps
    income: float  # further steps for each stop that is reached
    pull: float
    reweight: int
    iterations: float
    settled: float  # the relative gain under which a fit has converged
    first_damping: float

    # The queue of starts. Results replace them.
    starts: int
    next_start: int
    values: Doubles  # [start, unknown]
    squares: Doubles  # [start, output]
    outcome: Doubles  # [start]
    recording: int
    trace: Doubles  # [stop, output], from the first lane
    slid: int  # whether a state has slid along a threshold
    busy: int
    work: int  # steps so far

    # Integration.
    registers: Vectors
    current: Vectors
    trial: Vectors
    slopes: Vectors  # [stage, state, width]
    factors: Vectors  # [state, state]: the LU factors of an implicit stage
    guess: Vectors
    change: Vectors  # [state, BLOCK], of which the first column counts
    sides: Vectors  # each switch's value, then each one's speed, at the last accepted point
    pending: Vectors  # weighted residual rows that wait to join the normal equations
    waiting: int
    status: Lanes
    step: Lanes
    steps_left: Lanes
    decay: Lanes  # the fastest rate at which a state falls back by itself
    instant: Lanes  # the share of an interval within which a switch is located
    strayed: Lanes  # 1 if a stage of the last step lay across a switch
    calm: Lanes  # the time since the last switch
    ease: int  # rises while whole intervals are crossed with error to spare
    running_cost: Lanes

    # Least squares. A normal matrix has a row for each unknown; the column after the last is the gradient.
    point: Vectors
    trial_point: Vectors
    normal: Vectors
    trial_normal: Vectors
    reduced: Vectors
    sums: Vectors
    trial_sums: Vectors
    weight: Vectors  # the weights behind `normal`
    trial_weight: Vectors
    move: Vectors
    stretch: Vectors
    position: Vectors
    pinned: Vectors
    start: Vectors  # one vector: the start in each lane, or -1
    iteration: Lanes
    cost: Lanes  # infinite where the next trial is to be accepted whatever it costs
    promised: Lanes
    damping: Lanes
    steps_used: Lanes


_STORAGE: dict[str, Any] = {
    "int": np.int64,
    "float": np.float64,
    "Lanes": (np.float64, LANES),
}  # the rest are addresses
DTYPE = np.dtype([(name, _STORAGE.get(kind, np.uintp)) for name, kind in Job.__annotations__.items()])
