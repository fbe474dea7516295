"""The one record that Python fills and every kernel function reads.

Each state is a row of `width` vectors: its derivatives by the first `tracked` columns, then its value. A start has
`unknowns` values: `local` for each experiment in turn, then those that all experiments share.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numba.extending import models, register_model

from scipm_asp.dynamics.kernel.lanes import LANES, POINTER, VECTOR, Doubles, Ints, Lanes, Vectors, inlined, record_at


class Job:
    # The program.
    tape: Ints
    rows: Ints
    entries: Ints
    diagonal: Ints  # the register of each state's decay rate, which is minus the Jacobian's diagonal
    setup_end: int
    rates_end: int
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
    span: Doubles  # [unknown]: the range on that scale

    # Settings.
    explicit: Doubles
    implicit: Doubles
    tolerance: float
    floor: float  # the share of a state's size under which error is absolute
    ceiling: float
    longest_step: float
    budget: float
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
    work: int  # steps so far

    # Integration.
    registers: Vectors
    current: Vectors
    trial: Vectors
    slopes: Vectors  # [stage, state, width]
    factors: Vectors  # [state, state]: the LU factors of an implicit stage
    guess: Vectors
    change: Vectors
    sides: Vectors  # each switch's value, then each one's speed, at the last accepted point
    pending: Vectors  # weighted residual rows that wait to join the normal equations
    waiting: int
    status: Lanes
    step: Lanes
    steps_left: Lanes
    decay: Lanes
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


_KINDS: dict[str, tuple[Any, Any]] = {
    "int": (types.int64, np.int64),
    "float": (types.float64, np.float64),
    "Ints": (types.CPointer(types.int32), np.uintp),
    "Doubles": (types.CPointer(types.float64), np.uintp),
    "Vectors": (POINTER, np.uintp),
    "Lanes": (VECTOR, (np.float64, LANES)),
}
_FIELDS = Job.__annotations__
DTYPE = np.dtype([(name, _KINDS[kind][1]) for name, kind in _FIELDS.items()])


class _JobType(types.Record):
    """Numba's view of the record, in which addresses are typed pointers."""

    dtype = DTYPE

    def __init__(self) -> None:
        places = DTYPE.fields or {}
        fields = [(name, {"type": _KINDS[kind][0], "offset": places[name][1]}) for name, kind in _FIELDS.items()]
        super().__init__(fields, DTYPE.itemsize, aligned=False)
        self.name = "job"  # the default lists every field, and would end up in every symbol


register_model(_JobType)(models.RecordModel)
job_at = record_at(_JobType())


@inlined
def slot(job: Job, experiment: int, column: int) -> int:
    """The unknown that a column stands for in an experiment."""
    return (experiment if column < job.local else job.experiments - 1) * job.local + column
