"""A problem, with all that its structures share worked out once."""

from functools import lru_cache

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.system import Assembler
from scipm_asp.dynamics.timeline import lay_out, measurements, typical_sizes
from scipm_asp.fitting.types import Problem
from scipm_asp.ranges import DataScales
from scipm_asp.scoring import NOISE_FLOOR, held_out_yardstick, yardstick


class Bench:
    """`means` has each observed variable at each stop, and `arrays` are fields of the kernel's job record."""

    def __init__(self, problem: Problem) -> None:
        data = problem.data
        self.problem, self.observations = problem, data.observations
        self.scales = DataScales(problem.library, data)
        self.scales.check()
        self.assembler = Assembler(problem.library, self.scales)
        self.yardstick = yardstick(problem.loss, data)
        self.held_out_yardstick = held_out_yardstick(self.yardstick, data, problem.held_out or data)
        self.timeline = timeline = lay_out(data.experiments)
        self.sizes = typical_sizes(data)
        self.means: dict[str, Floats] = {}
        replicates, targets, scatter = [], [], []
        for variable in self.yardstick.outputs:
            values = measurements(data, variable)
            compared = self.yardstick.compared(variable, values)
            counts, target = timeline.means(compared)
            replicates.append(counts)
            targets.append(target)
            scatter.append(np.nansum((compared - target[timeline.row_stop]) ** 2))
            means = timeline.means(values)[1]
            # Noise around zero must not pull a concentration below it.
            self.means[variable] = np.maximum(means, 0) if np.nanmin(means) > -0.1 * np.nanmax(means) else means
        self.sorted_means = {name: np.sort(means[np.isfinite(means)]) for name, means in self.means.items()}
        self.first = {name: self._first(means) for name, means in self.means.items()}
        self.counts = np.sum(replicates, axis=1)
        self.arrays = {
            "replicates": np.column_stack(replicates),
            "target": np.column_stack(targets),
            "scatter": np.array(scatter),
            "counts": self.counts,
            "base_weight": 1 / self.yardstick.variances,
            "least_squares": NOISE_FLOOR * self.counts * self.yardstick.variances,
        }
        self.levels = self.sizes | {
            name: float(np.abs(timeline.forcing[:, 1 + 2 * k]).mean()) for k, name in enumerate(timeline.inputs)
        }
        self.levels["t"] = float(timeline.forcing[:, 0].mean())
        self.state_arrays = lru_cache(maxsize=64)(self._state_arrays)

    def __reduce__(self) -> tuple[type, tuple[Problem]]:
        return Bench, (self.problem,)

    def _state_arrays(self, states: tuple[str, ...]) -> dict[str, Floats]:
        nothing, experiments = np.full(len(self.timeline.forcing), np.nan), self.problem.data.experiments
        return {
            "anchor": np.array([self.means.get(state, nothing) for state in states]).T.copy(),
            "initial": np.array([[e.initial.get(state, np.nan) for state in states] for e in experiments]),
            "size": np.array([self.sizes[state] for state in states]),
        }

    def _first(self, means: Floats) -> list[float]:
        """The earliest measurement in each experiment, or NaN."""
        parts = np.split(means, self.timeline.first_stop[1:-1])
        return [next(iter(part[np.isfinite(part)]), np.nan) for part in parts]
