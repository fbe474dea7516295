"""A nominal time for the kernel's work, from its counts of operations. It bounds work the same way on every machine."""

import operator
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.dynamics.actions import Agenda
from scipm_asp.dynamics.kernel.layout import COLUMNS, RECORDS, RESIDUALS, TAPE_END, TAPE_START
from scipm_asp.dynamics.kernel.opcodes import Op
from scipm_asp.dynamics.program import Program

# Nanoseconds, fitted to the times of 24 models on one AVX2 core. `benchmarks/kernel.py cost` compares them with real
# ones. All but the first two are for one operation on vectors, as `Meter` counts those.
_RUN, _STEP, _TAPE, _EXPLICIT, _NEWTON, _PROPAGATION, _ALGEBRA = 47_000, 170, 2.4, 0.74, 4.5, 11.4, 1.8
_FUNCTIONS = {Op.POWER: 8, Op.EXP: 6, Op.LOG: 8, Op.MAGNITUDE: 8, Op.TANH: 9, Op.ASINH: 12, Op.SIN: 7, Op.COS: 7}
_LENGTHS = np.array([_FUNCTIONS.get(op, 1 if op < Op.INVERSE else 2) for op in Op])  # in multiply-adds


class Work(NamedTuple):
    """The kernel's counts, or the nanoseconds that one of each takes."""

    steps: float = 0
    stops: float = 0
    explicit_stages: float = 0
    factorisations: float = 0
    propagations: float = 0
    simulations: float = 0


class Meter:
    """Follows the `work` in the fields of one integrator's and one optimiser's record."""

    def __init__(self, program: Program, agenda: Agenda, job: Any, fit: Any) -> None:
        self.work, self._program, self._job, self._fit = Work(), program, job, fit
        self._prices: dict[tuple[int, bool], Work] = {}
        marks, stops = [0, *_LENGTHS[program.tape[:, 0]].cumsum().tolist()], len(agenda.first_entry) - 1
        self._sections = [
            marks[end] - marks[start] for start, end in zip((0, *program.ends), program.ends, strict=False)
        ]
        rows, repeats = program.rows.tolist(), np.bincount(agenda.actions + 1)[1:].tolist()  # all but `NUDGE`
        products = 2 * fit.breadth + ((program.tracked + 2) ** 2 if fit.sparse else fit.breadth**2 / 4)
        self._actions = self._residuals = 0.0  # at the average stop
        for action, count in zip(program.actions[program.events :].tolist(), repeats, strict=False):
            self._actions += count / stops * (marks[action[TAPE_END]] - marks[action[TAPE_START]])
            for _, by_state, by_column, _ in rows[action[RESIDUALS] : action[RECORDS]]:
                self._residuals += count / stops * (products + (by_column - by_state) * program.tracked)

    def _price(self, differentiate: int, descend: bool) -> Work:
        job, fit, states, slots = self._job, self._fit, self._job.states, self._job.slot_count
        setup, rates, forces, watches = self._sections
        tape = _TAPE * (rates + differentiate * forces)
        algebra = differentiate * fit.unknowns * fit.breadth * (2 + descend * (3 + fit.breadth / 4))
        transposing = min(job.tracked, COLUMNS) * states / 8
        return Work(
            steps=_STEP + _TAPE * watches,
            stops=_TAPE * self._actions + _ALGEBRA * differentiate * self._residuals,
            explicit_stages=tape + _EXPLICIT * (5 * states + differentiate * slots) * (job.tracked + 2),
            factorisations=tape + _NEWTON * (3 * states + 1.4 * slots + slots**2 / (12 * states + 1)),
            propagations=_PROPAGATION * (5 * states + slots + job.rate_entries / 2 + transposing),
            simulations=fit.experiments * (_STEP + _TAPE * setup) + _ALGEBRA * algebra,
        )

    def read(self) -> float:
        """The nominal seconds of the run that has just ended."""
        job, fit, before = self._job, self._fit, self.work
        self.work = Work(
            job.work, fit.stops_done, job.stages_done, job.factorisations, job.propagations, fit.simulations
        )
        mode = fit.differentiate, fit.iterations > 0
        if mode not in self._prices:
            self._prices[mode] = self._price(*mode)
        return 1e-9 * float(_RUN + sum(map(operator.mul, self._prices[mode], map(operator.sub, self.work, before))))
