"""A structure's least-squares problem: its unknowns, their ranges, and the program that evaluates it."""

from functools import lru_cache

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.machine import Machine
from scipm_asp.dynamics.program import write_program
from scipm_asp.fitting.bench import Bench
from scipm_asp.fitting.scales import Box, parameter_knees
from scipm_asp.fitting.types import Values
from scipm_asp.structure import Structure


class Objective:
    """Only the part of the system that can affect an observation is integrated, and only its values are unknowns.

    `unknowns` pairs each with its experiment: first the initial values of each experiment in turn, then, with None,
    the parameters and shared initial values.
    """

    def __init__(self, bench: Bench, structure: Structure) -> None:
        data, outputs = bench.problem.data, bench.yardstick.outputs
        self.bench = bench
        self.system = bench.assembler.system(structure, keep=outputs)
        live = self.system.upstream(outputs)
        fitted = {state: data.fitted_initial[state] for state in live.states if state in data.fitted_initial}
        self.local = [state for state, bounds in fitted.items() if not bounds.shared]
        shared = [*live.parameters, *(state for state, bounds in fitted.items() if bounds.shared)]
        self.unknowns: list[tuple[int | None, str]] = [
            *((experiment, state) for experiment in range(len(data.experiments)) for state in self.local),
            *((None, name) for name in shared),
        ]
        ranges = [live.parameters.get(name) or fitted[name] for _, name in self.unknowns]
        knees = parameter_knees(live, bench.levels, bench.timeline.duration)
        knees |= {state: 0.03 * bench.sizes[state] for state in fitted}
        self.box = box = Box(
            np.array([bounds.low for bounds in ranges], float),
            np.array([bounds.high for bounds in ranges], float),
            np.array([knees[name] for _, name in self.unknowns], float),
        )
        self._program = write_program(live, list(outputs.values()), [*self.local, *shared], bench.timeline.inputs)
        self._arrays = {"low": box.low, "high": box.high, "knee": box.knee, "origin": box.origin, "span": box.span}
        self._arrays |= bench.arrays | bench.state_arrays(self._program.states)
        # For unknowns that are measured states' initial values, the first measurement. NaN for the others.
        self.first_measured = np.array(
            [bench.first[n][e or 0] if n in bench.first else np.nan for e, n in self.unknowns]
        )
        # An error so small that it is lost in the integrator's own.
        self.negligible = float(self.errors(1e-12 * bench.counts * bench.yardstick.magnitudes**2, own_noise=False))

    def machine(self) -> Machine:
        """A machine of the caller's own, since one cannot be shared between threads."""
        return Machine(self._program, self.bench.timeline, len(self.local), self._arrays)

    def quantiles(self, shares: Floats) -> Floats:
        """For measured states' initial values, the measurement that lies this share of the way up their sorted list."""
        found = np.full_like(shares, np.nan)
        for k, (_, name) in enumerate(self.unknowns):
            if (levels := self.bench.sorted_means.get(name)) is not None:
                found[:, k] = levels[(shares[:, k] * len(levels)).astype(int)]
        return found

    def errors(self, squares: Floats, own_noise: bool = True) -> Floats:
        return self.bench.yardstick.errors(squares, self.bench.counts, own_noise)

    def vector(self, values: Values) -> Floats:
        """The unknowns that `values` has, with NaN for the rest."""
        shared = values.initial[0] | values.parameters
        return np.array([(shared if e is None else values.initial[e]).get(name, np.nan) for e, name in self.unknowns])

    def values(self, vector: Floats) -> Values:
        """Every fitted value of the whole system. Those that no observation depends on are arbitrary."""
        data, found = self.bench.problem.data, dict(zip(self.unknowns, vector.tolist(), strict=True))
        parameters = {name: found.get((None, name), (p.low + p.high) / 2) for name, p in self.system.parameters.items()}
        initial = [
            {
                state: found.get((None if bounds.shared else experiment, state), bounds.low)
                for state, bounds in data.fitted_initial.items()
            }
            for experiment in range(len(data.experiments))
        ]
        return Values(parameters, initial)


objective_of = lru_cache(maxsize=128)(Objective)  # leaders are fitted again and again
