"""A nominal time for the kernel's work, from its counts of operations. `benchmarks/kernel.py cost` checks it."""

from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.actions import Agenda
from scipm_asp.dynamics.kernel.layout import COLUMNS, RECORDS, RESIDUALS, TAPE_END, TAPE_START
from scipm_asp.dynamics.kernel.opcodes import Op
from scipm_asp.dynamics.program import Program

_FUNCTIONS = {Op.POWER: 8, Op.EXP: 6, Op.LOG: 8, Op.MAGNITUDE: 8, Op.TANH: 9, Op.ASINH: 12, Op.SIN: 40, Op.COS: 40}
_LENGTHS = np.array([_FUNCTIONS.get(op, 1 if op < Op.INVERSE else 2) for op in Op])  # in multiply-adds


class Work(NamedTuple):
    """Amounts of each kind of work. All but the first three count operations on vectors."""

    runs: float
    steps: float
    stops: float
    tape: float
    explicit: float
    newton: float
    propagation: float
    residuals: float
    algebra: float


NANOSECONDS = Work(20_000, 100, 50, 2, 1, 2, 2, 1, 1)


class Cost:
    """Adds up the work of one compiled model's runs."""

    def __init__(self, program: Program, agenda: Agenda) -> None:
        self._program, self._agenda = program, agenda
        self._counts = defaultdict[tuple[int, bool], list[int]](lambda: [0] * 7)
        self._last = 0, 0, 0, 0, 0, 0, 0

    def add_run(self, job: Any, fit: Any) -> None:
        """Take what a run has added to the counts in the kernel's two records."""
        now = (
            self._last[0] + 1,
            job.work,
            fit.stops_done,
            job.stages_done,
            job.factorisations,
            job.propagations,
            fit.simulations,
        )
        counts = self._counts[fit.differentiate, fit.iterations > 0]
        counts[:] = [count + new - old for count, new, old in zip(counts, now, self._last, strict=True)]
        self._last, self._fit = now, fit

    @cached_property
    def _tape_marks(self) -> Floats:
        return np.append(0, np.cumsum(_LENGTHS[self._program.tape[:, 0]]))

    @cached_property
    def _per_stop(self) -> tuple[float, float]:
        """The mean work of a stop's actions, and that of their residuals."""
        program, agenda, fit = self._program, self._agenda, self._fit
        actions = program.actions[program.events + agenda.actions[agenda.actions >= 0]]
        tape = (self._tape_marks[actions[:, TAPE_END]] - self._tape_marks[actions[:, TAPE_START]]).sum()
        by_state = np.append(0, np.cumsum(program.rows[:, 2] - program.rows[:, 1]))
        chains = (by_state[actions[:, RECORDS]] - by_state[actions[:, RESIDUALS]]).sum() * program.tracked
        products = 2 * fit.breadth + ((program.tracked + 2) ** 2 if fit.sparse else fit.breadth**2 / 4)
        residuals = chains + products * (actions[:, RECORDS] - actions[:, RESIDUALS]).sum()
        return float(tape / (len(agenda.first_entry) - 1)), float(residuals / (len(agenda.first_entry) - 1))

    def _work(self, differentiate: int, descend: bool, counts: list[int]) -> Work:
        runs, steps, stops, stages, factorisations, propagations, simulations = counts
        program, fit, states, slots = self._program, self._fit, len(self._program.states), len(self._program.slots)
        setup, rates, forces, watches = np.diff(self._tape_marks[[0, *program.ends]]).tolist()
        entries, tracked = int(program.rows[states - 1, 3]) if states else 0, program.tracked * differentiate
        action_tape, residuals = self._per_stop
        return Work(
            runs,
            steps + simulations * fit.experiments,
            stops,
            (stages + factorisations) * (rates + differentiate * forces)
            + steps * watches
            + stops * action_tape
            + simulations * fit.experiments * setup,
            stages * (5 * states + differentiate * slots) * (tracked + 2),
            factorisations * (3 * states + slots + slots**2 / (4 * states + 1)),
            propagations * (5 * states + slots + entries / 2 + min(tracked, COLUMNS) * states / 8),
            stops * differentiate * residuals,
            simulations * differentiate * fit.unknowns * fit.breadth * (2 + descend * (3 + fit.breadth / 4)),
        )

    @property
    def work(self) -> Floats:
        return np.sum(
            [np.zeros(len(NANOSECONDS)), *(self._work(*mode, own) for mode, own in self._counts.items())], axis=0
        )

    @property
    def seconds(self) -> float:
        return 1e-9 * float(self.work @ NANOSECONDS)
