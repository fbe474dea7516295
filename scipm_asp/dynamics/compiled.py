"""The Python side of the kernel: it fills the records, runs the starts and collects the results."""

import math
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats, Integers
from scipm_asp.dynamics.actions import Agenda
from scipm_asp.dynamics.cost import Meter
from scipm_asp.dynamics.kernel import tableaux
from scipm_asp.dynamics.kernel.layout import BLOCK, INTERVAL, RECORDS, RESIDUALS, Integrator, Optimiser
from scipm_asp.dynamics.kernel.loader import load_kernel
from scipm_asp.dynamics.program import Program
from scipm_asp.dynamics.protocol import initial
from scipm_asp.dynamics.record import Record
from scipm_asp.dynamics.timeline import Timeline

_STOP_SHARE = 0.1  # of an experiment's budget of steps, what each stop adds to it
_REST_SHARE = 3.0  # the same for each time that the system must come to rest
_FIRST_PEAK = 1e-4  # of a hidden state's typical size, which is a guess that may be far too large
_FINE = 1e-4  # a tolerance under which an integration gives results, and does not only explore
_SPARSE = 1.5  # the unknowns for each tracked column, from which it pays to look for zeros in residuals
_STEPS_PER_RADIAN = 20  # added to the budget for finding a wave's switches, beside those that following it takes
_MOST_PERIODS = 1e6  # of a known wave in one experiment. A fitted one may have as many as the budget has steps.


class Accuracy(NamedTuple):
    """How closely to integrate, and when to give up."""

    tolerance: float
    floor: float  # the share of a state's largest value so far, or of its typical size, under which error is absolute
    steps: float  # the budget for each experiment
    ceiling: float = 1e100  # the multiple of the largest typical or initial value at which a state has blown up
    resolution: float = 100  # the fewest steps for derivatives across corners, which error control does not see
    slides: float = 500  # the steps across an experiment for a state that is held at a threshold from both sides
    rationed: bool = False  # whether a stop's share of the budget waits until the stop is reached
    most_steps: float = math.inf  # in all experiments together, past which a descent moves no point


PRECISE = Accuracy(tolerance=1e-7, floor=1e-9, steps=20_000, resolution=2000, slides=50_000)
TIGHT = Accuracy(tolerance=1e-9, floor=1e-12, steps=100_000, resolution=2000, slides=100_000)


class Setup(NamedTuple):
    """What a program runs on.

    `constants` has a row for each experiment, and `size` a typical magnitude for each state. The first `local` columns
    are unknowns of each experiment apart, and `place` ties each experiment's columns to the `breadth` unknowns that
    it sees. A trace has `records` values. `depth` is the least share of its peak at which a state still matters.
    """

    timeline: Timeline
    agenda: Agenda
    constants: Floats
    size: Floats
    local: int
    breadth: int
    place: Integers
    records: int
    depth: float = 1.0


class Goal(NamedTuple):
    """What a descent needs beside that. `layout.Optimiser` describes each field."""

    low: Floats
    high: Floats
    knee: Floats
    origin: Floats
    span: Floats
    base_weight: Floats
    counts: Floats
    least_sum: Floats
    most_sum: Floats
    anchor: Floats


class Results(NamedTuple):
    """For each start: where it ended; each pool's deviance there, then the rest of the cost; an outcome; and the
    steps that a simulation takes there.
    """

    values: Floats
    totals: Floats
    outcome: Floats
    steps: Floats


class WeightedRows(NamedTuple):
    """Weighted residuals with their derivatives by the unknowns that their experiment sees, and where each is from."""

    jacobian: Floats
    value: Floats
    action: Any
    experiment: Any


def _width(count: int) -> int:
    return (count // BLOCK + 1) * BLOCK


def _same_rest(program: Program, setup: Setup) -> Integers:
    """1 for each experiment whose system comes to rest exactly as in the one before."""
    same, timeline, leaves = np.zeros(len(setup.place), np.int32), setup.timeline, program.leaves
    if timeline.rests and not setup.local:
        read = program.system.influences(program.states) | set(map(initial, program.states))
        constants = setup.constants[:, [name in read for name in leaves.constants]]
        places = setup.place[:, [name in read for name in leaves.columns]]
        given = np.hstack([timeline.forcing[timeline.first_stop[:-1]], constants, places])
        same[1:] = (given[1:] == given[:-1]).all(axis=1)
    return same


class CompiledModel:
    """A program and its experiments, ready to run. It cannot be shared between threads.

    `seconds` is a nominal time for the work so far, which is the same on every machine, so that it can bound work.
    """

    def __init__(self, program: Program, setup: Setup, goal: Goal | None = None, slack: float = 0.0) -> None:
        self._descend, self._program, self._setup, self._goal = load_kernel(), program, setup, goal
        timeline, leaves, states = setup.timeline, program.leaves, len(program.states)
        experiments, stops, pools = len(setup.place), len(timeline.forcing), len(goal.counts) if goal else 0
        self.unknowns, self._totals = setup.breadth + (experiments - 1) * setup.local, pools + 1
        self._rests = np.count_nonzero(timeline.forcing[:, INTERVAL] == math.inf)
        self.seconds = 0.0
        watches = program.watches
        self._job = job = Record(
            Integrator,
            states=states,
            switches=len(watches.switches),
            watches=len(watches.switches) + len(watches.guards),
            events=program.events,
            instructions=len(program.tape),
            row_count=len(program.rows),
            entry_count=len(program.entries),
            rate_entries=int(program.rows[states - 1, 3]) if states else 0,
            slot_count=len(program.slots),
            action_count=len(program.actions),
            register_count=len(program.registers),
            width=_width(program.tracked),
            most_tracked=program.tracked,
            table_rows=states + 1,
            stages=tableaux.MOST_STAGES,
            tableau=len(tableaux.LIGHT),
        )
        job.fields.guards, job.fields.waves, job.fields.duration = len(watches.guards), watches.waves, timeline.duration
        job.fields.setup_end, job.fields.jacobian_end, job.fields.watch_start, job.fields.watch_end = program.ends
        job.attach(tape=program.tape, rows=program.rows, entries=program.entries, operands=program.operands)
        job.attach(order=program.factors.order, marks=program.factors.marks, slots=program.slots)
        job.attach(actions=program.actions, owners=program.owners, size=setup.size)
        measured = np.isfinite(goal.anchor).any(axis=0) if goal else False
        job.attach(first_peak=np.where(measured, setup.size, _FIRST_PEAK * setup.size))
        job.attach(light=tableaux.LIGHT, explicit=tableaux.EXPLICIT, implicit=tableaux.IMPLICIT)
        job.vectors("registers")[:] = program.registers[:, None]
        self._fit = fit = Record(
            Optimiser,
            experiments=experiments,
            experiment_marks=experiments + 1,
            stops=stops,
            stop_marks=stops + 1,
            forcings=INTERVAL + 1 + 2 * len(leaves.inputs),
            constant_count=len(leaves.constants),
            field_count=leaves.fields,
            agenda_length=len(setup.agenda.actions),
            records=setup.records,
            columns=len(leaves.columns),
            local=setup.local,
            breadth=setup.breadth,
            states=states,
            unknowns=self.unknowns,
            width=_width(setup.breadth),
            pools=pools,
            total_count=pools + 1,
        )
        fit.fields.integrator, fit.fields.jumps, fit.fields.slack = job.address, bool(timeline.jumps), slack
        fit.fields.sparse = setup.breadth > _SPARSE * (program.tracked + 1)
        fit.attach(first_stop=timeline.first_stop, forcing=timeline.forcing, constants=setup.constants)
        fit.attach(first_entry=setup.agenda.first_entry, agenda=setup.agenda.actions, fields=setup.agenda.fields)
        fit.attach(place=setup.place, same_rest=_same_rest(program, setup), **(goal._asdict() if goal else {}))
        self.meter = Meter(program, setup.agenda, job.fields, fit.fields)

    @property
    def slid(self) -> bool:
        """Whether a state has been held at a threshold from both sides. Derivatives are only rough there."""
        return bool(self._job.fields.slid)

    def _tune(self, accuracy: Accuracy, differentiate: bool, curvature: bool) -> None:
        program, timeline, job, fit = self._program, self._setup.timeline, self._job.fields, self._fit.fields
        job.tracked = tracked = program.tracked if differentiate else 0
        job.rates_end, job.width, fit.differentiate = program.ends[2 if tracked else 1], _width(tracked), differentiate
        job.tolerance, job.floor, job.ceiling = accuracy.tolerance, accuracy.floor, accuracy.ceiling
        if accuracy.tolerance < _FINE:  # at the depth, half of the digits are still right
            job.floor = min(accuracy.floor, self._setup.depth / math.sqrt(accuracy.tolerance))
        job.longest_step = timeline.duration / accuracy.resolution if curvature and program.has_corners else math.inf
        job.sliding_step = timeline.duration / accuracy.slides
        job.steps_per_radian = _STEPS_PER_RADIAN + accuracy.tolerance**-0.25
        periods = accuracy.steps if program.watches.fitted_waves else _MOST_PERIODS
        job.most_frequency = 2 * math.pi * periods / timeline.duration
        budget, per_stop = accuracy.steps * (fit.experiments + _REST_SHARE * self._rests), _STOP_SHARE * accuracy.steps
        fit.budget = budget + (0 if accuracy.rationed else per_stop * len(timeline.forcing))
        fit.steps_per_stop, fit.most_steps = per_stop if accuracy.rationed else 0, accuracy.most_steps

    def run(
        self,
        starts: Floats,
        accuracy: Accuracy,
        *,
        iterations: int = 0,
        held: Floats | None = None,
        weights: Floats | None = None,
        nudging: float = 0.0,
        horizon: float = 0.0,
        settled: float = 0.0,
        damping: float = 1.0,
        reweight: bool = False,
        curvature: bool = False,
    ) -> Results:
        """Descend from each start for at most so many `iterations`. With none, only simulate.

        Unknowns keep their values where `held` is 1. Pools begin with these `weights`, which follow their noise if
        `reweight`. After each measurement, but for the first share `horizon` of each experiment's, states move the
        share `nudging` of the way to it. A descent begins with this `damping`, and ends when it gains less than the
        share `settled`. `curvature` asks for derivatives alone.
        """
        fit, count, iterations = self._fit, len(starts), iterations if self.unknowns else 0
        if self._goal is None and (iterations or nudging or curvature):
            raise ValueError("a descent needs a goal")
        results = Results(np.array(starts, float, order="C"), np.empty((count, self._totals)), *np.empty((2, count)))
        holds, fields = np.zeros(results.values.shape), fit.fields
        if held is not None:
            holds[:] = held
        fit.resize(starts=count)
        fit.attach(**results._asdict(), holds=holds)
        if self._goal:
            fit.attach(base_weight=self._goal.base_weight if weights is None else weights)
        self._tune(accuracy, bool(iterations) or curvature, curvature)
        fields.iterations, fields.nudging, fields.settled, fields.first_damping = iterations, nudging, settled, damping
        fields.horizon, fields.reweight, fields.next_start = horizon, bool(reweight), 0
        self._descend(fit.address)
        while fields.busy:
            self._descend(fit.address)
        self.seconds += self.meter.read()
        return results

    def record(self, starts: Floats, accuracy: Accuracy) -> tuple[Floats, Results]:
        """For each start, what the actions record, in the agenda's order and NaN after a failure."""
        trace = np.full((len(starts), self._setup.records), np.nan)
        self._fit.resize(traced=len(starts))
        self._fit.attach(trace=trace)
        self._fit.fields.recording = True
        try:
            return trace, self.run(starts, accuracy)
        finally:
            self._fit.fields.recording = False

    def residuals(self, values: Floats, weights: Floats, accuracy: Accuracy) -> WeightedRows | None:
        """The rows of the Gauss-Newton equations at these values, under these pools' weights. None on failure."""
        agenda, actions = self._setup.agenda, self._program.actions[self._program.events :]
        counts = np.append(actions[:, RECORDS] - actions[:, RESIDUALS], 0)[agenda.actions]  # the last is for `NUDGE`
        rows = np.full((counts.sum(), self._setup.breadth + 1), np.nan)
        self._fit.resize(residual_count=len(rows), residual_size=rows.shape[1])
        self._fit.attach(residuals=rows)
        self._fit.fields.listing = True
        try:
            outcome = self.run(values[None], accuracy, weights=weights, curvature=True).outcome[0]
        finally:
            self._fit.fields.listing = False
        if outcome or not np.isfinite(rows).all():
            return None
        stops = np.repeat(np.arange(len(agenda.first_entry) - 1), np.diff(agenda.first_entry))
        experiments = self._setup.timeline.experiment_of(np.repeat(stops, counts))
        return WeightedRows(rows[:, :-1], rows[:, -1], np.repeat(agenda.actions, counts), experiments)
