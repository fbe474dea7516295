"""The Python side of the kernel: it fills the records, runs the starts and collects the results."""

import math
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats, Integers
from scipm_asp.dynamics.actions import Agenda
from scipm_asp.dynamics.kernel import tableaux
from scipm_asp.dynamics.kernel.layout import BLOCK, INTERVAL, LANES, RECORDS, RESIDUALS, Integrator, Optimiser
from scipm_asp.dynamics.kernel.loader import load_kernel
from scipm_asp.dynamics.program import Program
from scipm_asp.dynamics.protocol import initial
from scipm_asp.dynamics.record import Record
from scipm_asp.dynamics.timeline import Timeline

_STOP_SHARE = 0.1  # of an experiment's budget of steps, what each stop adds to it
_REST_SHARE = 3.0  # the same for each time that the system must come to rest
_MOST_PERIODS = 1e6  # of a known wave in one experiment. A fitted one may have as many as the budget has steps.
TUNE = np.array([1, 2, 40, 5.0] + 12 * [0])
_VECTOR_SECONDS = 1.2e-8  # nominal, for one vector operation in each stage of a step
_STATE_VECTORS = 3  # such operations for each state and sensitivity, beside those of the tape


class Accuracy(NamedTuple):
    """How closely to integrate, and when to give up."""

    tolerance: float
    floor: float  # the share of a state's typical size under which error is absolute
    steps: float  # the budget for each experiment
    ceiling: float = 1e100  # the multiple of its typical size at which a state has blown up
    resolution: float = 100  # the fewest steps for derivatives across corners, which error control does not see
    slides: float = 500  # the steps across an experiment for a state that is held at a threshold from both sides
    rationed: bool = False  # whether a stop's share of the budget waits until the stop is reached


PRECISE = Accuracy(tolerance=1e-7, floor=1e-9, steps=20_000, resolution=2000, slides=50_000)
TIGHT = Accuracy(tolerance=1e-9, floor=1e-12, steps=100_000, resolution=2000, slides=100_000)


class Setup(NamedTuple):
    """What a program runs on.

    `constants` has a row for each experiment, and `size` a typical magnitude for each state. The first `local` columns
    are unknowns of each experiment apart, and `place` ties each experiment's columns to the `breadth` unknowns that
    it sees. A trace has `records` values.
    """

    timeline: Timeline
    agenda: Agenda
    constants: Floats
    size: Floats
    local: int
    breadth: int
    place: Integers
    records: int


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
    """For each start: where it ended; each pool's deviance there, then the rest of the cost; and an outcome."""

    values: Floats
    totals: Floats
    outcome: Floats


class Residuals(NamedTuple):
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
        self._rests, self._corners = int(np.isinf(timeline.forcing[:, INTERVAL]).sum()), program.has_corners
        self.seconds = 0.0
        watches, lane_width = program.watches, -(-leaves.dynamic // (BLOCK * LANES)) * BLOCK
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
            width=_width(leaves.dynamic),
            lane_width=lane_width,
            lane_tables=tableaux.MOST_STAGES + 2,
            stages=tableaux.MOST_STAGES,
            tableau=len(tableaux.LIGHT),
        )
        job.set(guards=len(watches.guards), waves=watches.waves, duration=timeline.duration)
        job.set(**dict(zip(("setup_end", "jacobian_end", "watch_start", "watch_end"), program.ends, strict=True)))
        job.attach(tape=program.tape, rows=program.rows, entries=program.entries, operands=program.operands)
        job.attach(order=program.factors.order, marks=program.factors.marks, slots=program.slots)
        job.attach(actions=program.actions, size=setup.size, tune=TUNE)
        job.attach(light=tableaux.LIGHT, explicit=tableaux.EXPLICIT, implicit=tableaux.IMPLICIT)
        job.vectors("registers")[:] = program.registers[:, None]
        self._fit = fit = Record(
            Optimiser,
            **{
                "experiments": experiments,
                "experiment_marks": experiments + 1,
                "stops": stops,
                "stop_marks": stops + 1,
            },
            **{"forcings": INTERVAL + 1 + 2 * len(leaves.inputs), "constant_count": len(leaves.constants)},
            **{"field_count": leaves.fields, "agenda_length": len(setup.agenda.actions), "records": setup.records},
            **{"columns": len(leaves.columns), "local": setup.local, "breadth": setup.breadth, "states": states},
            **{"unknowns": self.unknowns, "width": _width(setup.breadth), "pools": pools, "total_count": pools + 1},
        )
        fit.set(
            integrator=job.address, jumps=timeline.jumps, sparse=setup.breadth > leaves.dynamic + BLOCK, slack=slack
        )
        fit.attach(first_stop=timeline.first_stop, forcing=timeline.forcing, constants=setup.constants)
        fit.attach(first_entry=setup.agenda.first_entry, agenda=setup.agenda.actions, fields=setup.agenda.fields)
        fit.attach(place=setup.place, same_rest=_same_rest(program, setup), **(goal._asdict() if goal else {}))

    @property
    def slid(self) -> bool:
        """Whether a state has been held at a threshold from both sides. Derivatives are only rough there."""
        return bool(self._job.fields["slid"])

    def _tune(self, accuracy: Accuracy, differentiate: bool, curvature: bool) -> None:
        program, timeline = self._program, self._setup.timeline
        tracked, per_stop = program.leaves.dynamic if differentiate else 0, _STOP_SHARE * accuracy.steps
        periods = accuracy.steps if program.watches.fitted_waves else _MOST_PERIODS
        self._job.set(
            tracked=tracked,
            rates_end=program.ends[2 if tracked else 1],
            width=_width(tracked),
            tolerance=accuracy.tolerance,
            floor=accuracy.floor,
            ceiling=accuracy.ceiling,
            longest_step=timeline.duration / accuracy.resolution if curvature and self._corners else math.inf,
            steps_per_radian=20 + accuracy.tolerance**-0.25,  # for finding switches, and for following the wave
            most_frequency=2 * math.pi * periods / timeline.duration,
            sliding_step=timeline.duration / accuracy.slides,
        )
        budget = accuracy.steps * (len(self._setup.place) + _REST_SHARE * self._rests)
        self._fit.set(
            differentiate=differentiate,
            budget=budget + (0 if accuracy.rationed else per_stop * len(timeline.forcing)),
            steps_per_stop=per_stop if accuracy.rationed else 0,
        )

    def run(
        self,
        starts: Floats,
        accuracy: Accuracy,
        *,
        iterations: int = 0,
        held: Floats | None = None,
        weights: Floats | None = None,
        nudging: float = 0.0,
        settled: float = 0.0,
        damping: float = 1.0,
        reweight: bool = False,
        curvature: bool = False,
    ) -> Results:
        """Descend from each start for at most so many `iterations`. With none, only simulate.

        Unknowns keep their values where `held` is 1. Pools begin with these `weights`, which follow their noise if
        `reweight`. After each measurement, states move the share `nudging` of the way to it. A descent begins with
        this `damping`, and ends when it gains less than the share `settled`. `curvature` asks for derivatives alone.
        """
        fit, count, iterations = self._fit, len(starts), iterations if self.unknowns else 0
        if self._goal is None and (iterations or nudging or curvature):
            raise ValueError("a descent needs a goal")
        results = Results(np.array(starts, float, order="C"), np.empty((count, self._totals)), np.empty(count))
        holds = np.zeros_like(results.values)
        if held is not None:
            holds[:] = held
        fit.resize(starts=count)
        fit.attach(values=results.values, totals=results.totals, outcome=results.outcome, holds=holds)
        if self._goal:
            fit.attach(base_weight=self._goal.base_weight if weights is None else weights)
        self._tune(accuracy, bool(iterations) or curvature, curvature)
        fit.set(iterations=iterations, nudging=nudging, settled=settled, first_damping=damping)
        fit.set(reweight=reweight, next_start=0)
        work = self._job.fields["work"]
        self._descend(fit.address)
        while fit.fields["busy"]:
            self._descend(fit.address)
        vectors = len(self._program.tape) + len(self._program.entries) * self._job.fields["width"] / 2
        vectors += _STATE_VECTORS * len(self._program.states) * self._job.fields["width"]
        self.seconds += _VECTOR_SECONDS * float(vectors * (self._job.fields["work"] - work))
        return results

    def record(self, starts: Floats, accuracy: Accuracy) -> tuple[Floats, Results]:
        """For each start, what the actions record, in the agenda's order and NaN after a failure."""
        trace = np.full((len(starts), self._setup.records), np.nan)
        self._fit.resize(traced=len(starts))
        self._fit.attach(trace=trace)
        self._fit.set(recording=True)
        try:
            return trace, self.run(starts, accuracy)
        finally:
            self._fit.set(recording=False)

    def residuals(self, values: Floats, weights: Floats, accuracy: Accuracy) -> Residuals | None:
        """The rows of the Gauss-Newton equations at these values, under these pools' weights. None on failure."""
        agenda, actions = self._setup.agenda, self._program.actions[self._program.events :]
        counts = np.append(actions[:, RECORDS] - actions[:, RESIDUALS], 0)[agenda.actions]  # the last is for `NUDGE`
        rows = np.full((counts.sum(), self._setup.breadth + 1), np.nan)
        self._fit.resize(residual_count=len(rows), residual_size=rows.shape[1])
        self._fit.attach(residuals=rows)
        self._fit.set(listing=True)
        try:
            outcome = self.run(values[None], accuracy, weights=weights, curvature=True).outcome[0]
        finally:
            self._fit.set(listing=False)
        if outcome or not np.isfinite(rows).all():
            return None
        stops = np.repeat(np.arange(len(agenda.first_entry) - 1), np.diff(agenda.first_entry))
        experiments = self._setup.timeline.experiment_of(np.repeat(stops, counts))
        return Residuals(rows[:, :-1], rows[:, -1], np.repeat(agenda.actions, counts), experiments)
