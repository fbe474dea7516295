"""The two records that Python fills and the kernel reads: the integrator's and the optimiser's.

A pointer's value here is the shape of its array, in terms of the record's sizes. Python allocates the `Vectors`, and
checks every other array against its shape.

Each state is a row of `width` vectors: its derivatives by `tracked` columns, then its value. A start has
`unknowns` values: `local` for each experiment in turn, then those that experiments share.
"""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any, TypeAlias

LANES = 8
BLOCK = 2  # vectors that inner loops take at once, to share the cost of looping
PENDING_ROWS = 12
COLUMNS = BLOCK * LANES  # of one lane's sensitivities that an implicit step takes at once, to stay in the nearest cache
TABLES = 9  # that it needs of them: one for each stage, and two more

# The first forcings: the time of the stop, how fast time runs after it (0 before the start), and the time to the next.
ORIGIN, PACE, INTERVAL = range(3)
# The columns of `Integrator.actions`. An action's rows are its assignments, its residuals, and its records, whose
# instructions come after all others.
TAPE_START, TAPE_END, RECORDS_END, FIELDS, ASSIGNMENTS, RESIDUALS, RECORDS, ROWS_END, POOL, DEVIANCE, REST = range(11)
ACTION_SIZE = 11
# What is kept of each switch: its value and that value's first two derivatives in time, at the last accepted point;
# the longest step that may cross it; the time since one did; and 1 if a stage of the present step lay across it.
LEVEL, SPEED, BEND, INSTANT, SINCE, STRAYED = range(6)
SWITCH_SIZE = 6
NUDGE = -1  # in an agenda, the place at which the search may nudge the states toward the data

Lanes: TypeAlias = Any  # a double for each lane, or a block of such vectors
Mask: TypeAlias = Any  # a truth value for each lane
Vectors: TypeAlias = Any  # a pointer to Lanes
Doubles: TypeAlias = Any  # a pointer to doubles
Ints: TypeAlias = Any  # a pointer to 32-bit integers


class Integrator:
    # The program.
    tape: Ints = "instructions, 5"
    rows: Ints = "row_count, 4"
    entries: Ints = "entry_count, 2"
    # An assignment's state; the register of a watch's derivative in time; or those of a residual's weight and value.
    operands: Ints = "row_count, 2"
    actions: Ints = "action_count, ACTION_SIZE"  # each event's comes first
    order: Ints = "states"  # `sparsity.Factors` describes this and the next
    marks: Ints = "states, 3"
    slots: Ints = "slot_count, 2"  # each slot's column, and the register of the Jacobian's entry there
    owners: Ints = "states, most_tracked"  # the column that each of a state's derivatives is by
    slot_count: int
    rate_entries: int
    setup_end: int
    jacobian_end: int
    rates_end: int  # after the derivatives by the columns, if any are tracked
    watch_start: int
    watch_end: int
    states: int
    switches: int
    guards: int
    waves: int
    events: int
    tracked: int
    width: int

    # Settings.
    size: Doubles = "states"  # a typical magnitude
    first_peak: Doubles = "states"
    light: Doubles = "tableau"
    explicit: Doubles = "tableau"
    implicit: Doubles = "tableau"
    tolerance: float
    floor: float  # the share of a state's peak under which error is absolute
    ceiling: float
    duration: float
    longest_step: float
    sliding_step: float
    steps_per_radian: float  # what a wave in time adds to the budget of steps
    most_frequency: float  # in radians; faster waves add nothing

    # The state of an integration.
    registers: Vectors = "register_count"
    current: Vectors = "states, width"
    trial: Vectors = "states, width"
    slopes: Vectors = "stages, states, width"
    peak: Vectors = "states"  # the largest magnitude so far, up to `size`
    change: Vectors = "states"
    factors: Vectors = "stages, slot_count"  # from here to `tables`, what an implicit step needs
    derivatives: Vectors = "stages, rate_entries"
    earlier_state: Vectors = "states"
    base: Vectors = "states"
    moves: Vectors = "stages, states"
    tables: Vectors = "table_rows, TABLES, BLOCK"  # a row for each state, and one to spare
    earlier: Vectors = "states"  # the values at the last look, on the way to rest
    rested: Vectors = "states, width"  # where the last rest before a start ended
    sides: Vectors = "switches, SWITCH_SIZE"
    speeds: Vectors = "watches"  # of the switches and guards, at the trial point
    blurs: Vectors = "watches"  # how far the states' absolute errors move them
    triggers: Vectors = "events"  # whether each event's condition held at the last look
    delay: Vectors = "width"  # the derivatives of the moment of the last switch
    scratch: Vectors = "width"
    status: Lanes
    step: Lanes
    steps_left: Lanes
    magnitude: Lanes  # the largest typical or initial value of any state
    decay: Lanes  # the fastest rate at which a state falls back by itself
    limit: Lanes  # the longest step that the guards allow
    new_limit: Lanes  # the same at the trial point
    frequency: Lanes  # of all waves together
    shortest: Lanes  # the longest instant of a state that slides, or 0
    closest: float  # the shortest instant
    stiff: int  # whether steps are implicit, so that `slopes` lacks the sensitivities
    easy_intervals: int  # rises while whole intervals are crossed with error to spare
    slid: int  # whether a state has slid along a threshold

    # Counts of the work so far.
    work: int  # steps
    stages_done: int  # explicit ones
    factorisations: int
    propagations: int


class Optimiser:
    integrator: int  # the address of its record

    # The experiments, as stops. The agenda lists the actions at each stop, and `fields` has each entry's data.
    experiments: int
    forcings: int
    constant_count: int
    field_count: int
    jumps: int  # whether rates may jump at a stop
    first_stop: Ints = "experiment_marks"
    forcing: Doubles = "stops, forcings"
    constants: Doubles = "experiments, constant_count"
    same_rest: Ints = "experiments"  # 1 where the rest before the start is that of the experiment before
    first_entry: Ints = "stop_marks"
    agenda: Ints = "agenda_length"
    fields: Doubles = "agenda_length, field_count"
    anchor: Doubles = "stops, states"  # what the search nudges the state to, or NaN

    # The unknowns. An experiment sees `breadth` of them: its local ones, then the shared ones.
    columns: int
    local: int
    unknowns: int
    breadth: int
    width: int
    sparse: int  # whether a residual depends on few of the unknowns that its experiment sees
    place: Ints = "experiments, columns"  # which of those each column stands for
    low: Doubles = "unknowns"
    high: Doubles = "unknowns"
    knee: Doubles = "unknowns"  # steps are taken in asinh(value / knee)
    origin: Doubles = "unknowns"  # the low end on that scale
    span: Doubles = "unknowns"  # the range on that scale

    # The cost: each pool's deviance times its weight, and the rest of the negative log-likelihood, doubled.
    pools: int
    base_weight: Doubles = "pools"
    counts: Doubles = "pools"  # the measurements behind a pool's noise level, or 0 if its weight is fixed
    least_sum: Doubles = "pools"  # the deviances between which a weight follows the deviance
    most_sum: Doubles = "pools"
    slack: float  # how far the rest may fall in one step; 0 if the cost has no such part

    # Settings.
    differentiate: int
    budget: float  # steps
    most_steps: float  # that a descent may move a point to, unless it has more already
    steps_per_stop: float  # further steps for each stop that is reached
    nudging: float
    horizon: float  # the share of each experiment's stops that come before any nudging
    reweight: int
    iterations: float
    settled: float  # the relative gain under which a fit has converged
    first_damping: float

    # The queue of starts. Results replace them.
    starts: int
    next_start: int
    values: Doubles = "starts, unknowns"
    holds: Doubles = "starts, unknowns"  # 1 where an unknown keeps its value
    totals: Doubles = "starts, total_count"  # each pool's deviance, then the rest
    outcome: Doubles = "starts"
    steps: Doubles = "starts"  # that a simulation of the result takes
    recording: int
    records: int
    recorded: int
    trace: Doubles = "traced, records"
    listing: int
    listed: int
    residuals: Doubles = "residual_count, residual_size"  # the first lane's weighted rows
    busy: int
    simulations: int
    stops_done: int

    # Levenberg-Marquardt. A normal matrix has a row for each unknown; the column after the last is the gradient.
    point: Vectors = "unknowns"
    trial_point: Vectors = "unknowns"
    normal: Vectors = "unknowns, width"
    trial_normal: Vectors = "unknowns, width"
    reduced: Vectors = "unknowns, width"
    pending: Vectors = "PENDING_ROWS, width"  # weighted residual rows that wait to join the normal equations
    nonzero: Vectors = "width"  # in its first doubles, the places at which a sparse row is not 0
    waiting: int
    sums: Vectors = "total_count"
    trial_sums: Vectors = "total_count"
    weight: Vectors = "pools"  # the weights behind `normal`
    trial_weight: Vectors = "pools"
    root_weight: Vectors = "pools"
    move: Vectors = "unknowns"
    stretch: Vectors = "unknowns"
    position: Vectors = "unknowns"
    pinned: Vectors = "unknowns"
    held: Vectors = "unknowns"
    start: Vectors = "1"  # the start in each lane, or -1
    iteration: Lanes
    cost: Lanes  # infinite where the next trial is to be accepted whatever it costs
    deviance: Lanes  # the pools' part of the cost, which sets the scale of damping and convergence
    running_deviance: Lanes
    promised: Lanes
    damping: Lanes
    steps_used: Lanes
    allowance: Lanes  # the steps that the trial has been given


_NUMBERS: dict[str, Any] = {"int": ctypes.c_int64, "float": ctypes.c_double, "Lanes": ctypes.c_double * LANES}


@cache
def structure(layout: type) -> Any:
    """How a record lies in memory. All but its numbers are addresses."""
    fields = [(name, _NUMBERS.get(kind, ctypes.c_size_t)) for name, kind in layout.__annotations__.items()]
    return type(layout.__name__, (ctypes.Structure,), {"_fields_": fields, "__slots__": ()})
