"""The Python side of the kernel: it owns the memory, fills the job record and collects the results."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.kernel import tableaux
from scipm_asp.dynamics.kernel.layout import BLOCK, DTYPE, LANES, PENDING_ROWS
from scipm_asp.dynamics.kernel.loader import load_kernel
from scipm_asp.dynamics.program import Program
from scipm_asp.dynamics.timeline import Timeline


class Accuracy(NamedTuple):
    """How closely to integrate, and when to give up."""

    tolerance: float
    floor: float  # the share of a state's typical size under which error is absolute
    steps: float  # the budget for each experiment, beside a tenth of it for each stop
    ceiling: float = 1e100  # the multiple of its typical size at which a state has blown up
    resolution: float = 100  # the fewest steps where error control is not enough
    slides: float = 500  # the steps across an experiment for a state that is held at a threshold from both sides
    rationed: bool = False  # whether a stop's share of the budget waits until the stop is reached


PRECISE = Accuracy(tolerance=1e-7, floor=1e-9, steps=20_000, resolution=2000, slides=50_000)
TIGHT = Accuracy(tolerance=1e-9, floor=1e-12, steps=100_000, resolution=2000, slides=100_000)


class Results(NamedTuple):
    """For each start: where it ended, each output's sum of squared residuals there, and an outcome from `opcodes`."""

    values: Floats
    squares: Floats
    outcome: Floats


def _aligned(vectors: int) -> Floats:
    """Zeroed vectors that start on a cache line."""
    memory = np.zeros((vectors + 1) * LANES)
    skip = -memory.ctypes.data // 8 % LANES
    return memory[skip : skip + vectors * LANES].reshape(vectors, LANES)


class Machine:
    """A program and its experiments, ready to run.

    The first `local` columns are fitted for each experiment apart. `arrays` are further fields of the job record.
    """

    def __init__(self, program: Program, timeline: Timeline, local: int, arrays: Mapping[str, Any]) -> None:
        self._descend = load_kernel()
        self._program, self._timeline = program, timeline
        self._record = np.zeros(1, DTYPE)
        self._job, self._arrays = self._record[0], dict[str, Any]()
        self._address = self._record.ctypes.data
        columns, experiments = len(program.columns), len(timeline.first_stop) - 1
        self.unknowns = columns + (experiments - 1) * local
        self._set(states=len(program.states), switches=program.switches, outputs=program.outputs, columns=columns)
        self._set(setup_end=program.ends[0], outputs_start=program.ends[2], outputs_end=program.ends[3])
        self._set(local=local, unknowns=self.unknowns, experiments=experiments, forcings=timeline.forcing.shape[1])
        self._set(jumps=timeline.held)
        found = [program.columns.index(name) if name in program.columns else -1 for name in program.states]
        self.attach(tape=program.tape, rows=program.rows, entries=program.entries, diagonal=program.diagonal)
        self.attach(first_stop=timeline.first_stop, forcing=timeline.forcing, initial_column=np.array(found, np.int32))
        self.attach(light=tableaux.LIGHT, explicit=tableaux.EXPLICIT, implicit=tableaux.IMPLICIT, **arrays)
        self._allocate()

    def _set(self, **fields: float) -> None:
        for name, value in fields.items():
            self._job[name] = value

    def attach(self, **arrays: Any) -> None:
        """Point fields of the job record at arrays, and keep those alive."""
        for name, array in arrays.items():
            self._arrays[name] = np.ascontiguousarray(array)
            self._job[name] = self._arrays[name].ctypes.data

    def _allocate(self) -> None:
        program, states, width = self._program, len(self._program.states), _width(len(self._program.columns))
        sizes = {
            "registers": len(program.registers),
            "slopes": tableaux.MOST_STAGES * states * width,
            "factors": states * states,
            "sides": 2 * program.switches,
            "pending": PENDING_ROWS * width,
            "start": 1,
            **dict.fromkeys(("current", "trial"), states * width),
            "guess": states,
            "change": states * BLOCK,
            **dict.fromkeys(("sums", "trial_sums", "weight", "trial_weight"), program.outputs),
            **dict.fromkeys(("point", "trial_point", "move", "stretch", "position", "pinned"), self.unknowns),
            **dict.fromkeys(("normal", "trial_normal", "reduced"), self.unknowns * width),
        }
        self._memory = _aligned(sum(sizes.values()))
        self._memory[: len(program.registers)] = program.registers[:, None]
        address, self._offsets, offset = self._memory.ctypes.data, {}, 0
        for name, size in sizes.items():
            self._job[name], self._offsets[name] = address + offset * LANES * 8, offset
            offset += size

    @property
    def slid(self) -> bool:
        """Whether a state has been held at a threshold from both sides. Derivatives are only rough there."""
        return bool(self._job["slid"])

    def run(
        self,
        starts: Floats,
        accuracy: Accuracy,
        *,
        iterations: int = 0,
        pull: float = 0.0,
        settled: float = 0.0,
        damping: float = 1.0,
        reweight: bool = False,
        derivatives: bool = False,
    ) -> Results:
        """Descend from each start for at most so many iterations. With none, only simulate."""
        timeline, count, later = self._timeline, len(starts), accuracy.steps / 10
        tracked = len(self._program.columns) if iterations or derivatives else 0
        results = Results(np.array(starts, float, order="C"), np.empty((count, self._program.outputs)), np.empty(count))
        if results.values.shape != (count, self.unknowns):
            raise ValueError(f"each start needs {self.unknowns} values")
        self.attach(**results._asdict())
        # Error control watches the states alone. It can miss a pulse in time, or the jump in derivatives at a corner.
        capped = self._program.reads_time or (derivatives and self._program.has_corners)
        self._set(
            tracked=tracked,
            rates_end=self._program.ends[2 if tracked else 1],
            width=_width(tracked),
            tolerance=accuracy.tolerance,
            floor=accuracy.floor,
            ceiling=accuracy.ceiling,
            budget=accuracy.steps * (len(timeline.first_stop) - 1)
            + (0 if accuracy.rationed else later * len(timeline.forcing)),
            income=later if accuracy.rationed else 0,
            longest_step=timeline.duration / accuracy.resolution if capped else math.inf,
            sliding_step=timeline.duration / accuracy.slides,
            iterations=iterations if tracked else 0,
            pull=pull,
            settled=settled,
            first_damping=damping,
            reweight=reweight,
            starts=count,
            next_start=0,
        )
        self._descend(self._address)
        while self._job["busy"]:
            self._descend(self._address)
        return results

    def record(self, values: Floats, accuracy: Accuracy) -> tuple[Floats, float]:
        """Each output at each stop, NaN after a failure, and the outcome."""
        trace = np.full((len(self._timeline.forcing), self._program.outputs), np.nan)
        self.attach(trace=trace)
        self._set(recording=True)
        outcome = self.run(values[None], accuracy).outcome[0]
        self._set(recording=False)
        return trace, float(outcome)

    def normal_rows(self, values: Floats, weights: Floats, accuracy: Accuracy) -> Floats | None:
        """For each unknown, its row of the upper triangle of J'WJ over the columns, then J'Wr. None on failure."""
        usual = self._arrays["base_weight"]
        self.attach(base_weight=weights)
        outcome = self.run(values[None], accuracy, derivatives=True).outcome[0]
        self.attach(base_weight=usual)
        if outcome:
            return None
        columns, start = len(self._program.columns), self._offsets["normal"]
        rows = self._memory[start : start + self.unknowns * _width(columns), 0].reshape(self.unknowns, _width(columns))
        return rows[:, : columns + 1].copy()


def _width(tracked: int) -> int:
    return (tracked // BLOCK + 1) * BLOCK
