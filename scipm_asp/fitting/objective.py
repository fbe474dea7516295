"""A structure's least-squares problem: its unknowns, their ranges, and the machine that evaluates it."""

from functools import cached_property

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
        program = write_program(live, list(outputs.values()), [*self.local, *shared], bench.timeline.inputs)
        arrays = {"low": box.low, "high": box.high, "knee": box.knee, "span": box.span}
        arrays |= bench.arrays | bench.state_arrays(program.states)
        self.machine = Machine(program, bench.timeline, len(self.local), arrays)
        self.can_pull = any(state in bench.means for state in live.states)

    @cached_property
    def measured(self) -> Floats:
        """For each unknown that is a measured state's initial value, the first measurement; for the others, NaN."""
        states = {name for _, name in self.unknowns if name in self.system.terms and name in self.bench.means}
        first = {state: self.bench.first_measured(state) for state in states}
        return np.array([first[name][e or 0] if name in first else np.nan for e, name in self.unknowns])

    def errors(self, squares: Floats, own_noise: bool = True) -> Floats:
        return self.bench.yardstick.errors(squares, self.bench.counts, own_noise)

    def vector(self, values: Values) -> Floats:
        """The unknowns that `values` has, with NaN for the rest."""
        shared = values.initial[0] | values.parameters
        return np.array([(shared if e is None else values.initial[e]).get(name, np.nan) for e, name in self.unknowns])

    def values(self, vector: Floats) -> Values:
        """Every fitted value of the whole system. Those that no observation depends on are set mid-range."""
        data, found = self.bench.problem.data, dict(zip(self.unknowns, vector.tolist(), strict=True))
        parameters = {name: found.get((None, name), (p.low + p.high) / 2) for name, p in self.system.parameters.items()}
        initial = [
            {
                state: found.get((None if bounds.shared else experiment, state), (bounds.low + bounds.high) / 2)
                for state, bounds in data.fitted_initial.items()
            }
            for experiment in range(len(data.experiments))
        ]
        return Values(parameters, initial)
