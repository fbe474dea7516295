"""An experiment's inputs, doses and rest as PEtab's periods."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from scipm_asp.data.types import Experiment, Signal
from scipm_asp.dynamics.protocol import total
from scipm_asp.dynamics.system import System
from scipm_asp.dynamics.timeline import infusion
from scipm_asp.expressions.algebra import ONE, ZERO, mul
from scipm_asp.expressions.tree import Expr, number, symbol

STARTED = "started"  # 0 while the system comes to rest, and then 1
_MOMENT = 1e-9  # of an experiment's length: how much later a change comes that must follow a measurement
_FEWEST_FLOATS = 16  # in one such moment, where times are far from 0

Changes = dict[str, Expr]


def line_of(name: str) -> tuple[str, str, str]:
    """The names of an input's level at its last row, of its slope, and of the time of that row."""
    return f"{name} level", f"{name} slope", f"{name} since"


class Periods:
    """`changes` has what is set at each time, and `times` the time of each of the experiment's rows.

    PEtab changes a state before the measurements of that time, so a change that follows one is put a moment later.
    `first` is what the experiment sets at its beginning. The `sloping` inputs run along lines, and the `accumulated`
    variables' totals go back to 0 after each measurement. If it `rests`, the first period is at -inf.
    """

    def __init__(
        self,
        experiment: Experiment,
        system: System,
        first: Changes,
        sloping: Collection[str],
        accumulated: Collection[str],
        rests: bool,
    ) -> None:
        self._experiment, self._system, start = experiment, system, experiment.start
        end = experiment.time[np.isfinite(experiment.time)].max(initial=start)
        self._moment = max(_MOMENT * (end - start), _FEWEST_FLOATS * math.ulp(max(abs(start), abs(end), 1.0)))
        turns = np.zeros(len(experiment.time), int) if experiment.turn is None else experiment.turn
        self._rows = list(zip(experiment.time.tolist(), turns.tolist(), strict=True))
        self._turns: dict[float, set[int]] = defaultdict(set)
        for column in experiment.observed.values():
            for time, turn in self._measured(column):
                self._turns[time].add(turn)
        if any(start in own.time for own in experiment.doses.values()):
            self._turns[start].add(-1)  # a dose cannot be among the initial values
        self.times = [self._time(time, turn) for time, turn in self._rows]

        self.changes: dict[float, Changes] = defaultdict(dict, {start: {}})
        self.changes[-math.inf if rests else start] |= first
        if rests:
            self._rest(first)
        for name in system.inputs:
            self._input(name, experiment.inputs[name], name in sloping, rests)
        for state in system.states:
            self._doses(state, rests)
        for name in accumulated:
            for time, turn in self._measured(experiment.observed[name]):
                self._set(self._time(time, turn + 1), {total(name): ZERO})

    def _measured(self, column: np.ndarray) -> list[tuple[float, int]]:
        return [self._rows[at] for at in np.flatnonzero(np.isfinite(column))]

    def _time(self, time: float, turn: int) -> float:
        """When something happens that comes after the measurements of earlier turns."""
        return time + self._moment * sum(earlier < turn for earlier in self._turns.get(time, ()))

    def _set(self, time: float, changes: Changes) -> None:
        if time <= self.times[-1] and time < math.inf:
            self.changes[time] |= changes

    def _rest(self, first: Mapping[str, Expr]) -> None:
        """States that do not start at rest go back to their initial values."""
        system = self._system
        self.changes[-math.inf][STARTED] = ZERO
        again = {
            state: first.get(state) or system.initial[state] for state in system.states if state not in system.steady
        }
        self.changes[self._experiment.start] |= {STARTED: ONE, **again}

    def _input(self, name: str, signal: Signal, sloping: bool, rests: bool) -> None:
        start, (knots, levels) = self._experiment.start, (signal.time.tolist(), signal.value.tolist())
        slopes = [*(np.diff(signal.value) / np.diff(signal.time) * (not signal.hold)).tolist(), 0.0]
        lines = [(levels[0], 0.0, start), *zip(levels, slopes, knots, strict=True)]
        begun = int(np.searchsorted(knots, start, side="right"))
        steps = [(-math.inf, lines[0])] * rests + [(start, lines[begun])]
        last = None
        for time, line in [*steps, *zip(knots[begun:], lines[begun + 1 :], strict=True)]:
            changes = dict(zip(line_of(name), map(number, line), strict=True)) if sloping else {name: number(line[0])}
            if changes != last:
                self._set(time, last := changes)

    def _doses(self, state: str, rests: bool) -> None:
        experiment, factor = self._experiment, self._system.dose_factors.get(state, ONE)
        if signal := experiment.infusions.get(state):
            off = Signal(np.append(signal.time[0] - 1, signal.time), np.append(0.0, signal.value), True)
            self._input(infusion(state), off, False, rests)
        amounts: dict[float, float] = defaultdict(float)
        for time, amount, turn in zip(*(own.tolist() for own in experiment.doses.get(state, ())), strict=True):
            if time >= experiment.start:
                amounts[self._time(time, turn + 1)] += amount
        for time, amount in amounts.items():
            self._set(time, {state: symbol(state) + mul(factor, number(amount))})
