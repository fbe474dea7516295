"""Free-running simulation at tight tolerance."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.dynamics.kernel.opcodes import REASONS
from scipm_asp.dynamics.machine import TIGHT, Machine
from scipm_asp.dynamics.program import write_program
from scipm_asp.dynamics.system import System, reads
from scipm_asp.dynamics.timeline import lay_out
from scipm_asp.expressions.tree import Expr


class Trajectories(NamedTuple):
    """`values` has a column for each quantity, over the experiments' rows in turn. After a failure they are NaN."""

    values: Floats
    failure: str | None


def trajectories(
    system: System,
    quantities: Sequence[Expr],
    parameters: Mapping[str, float],
    experiments: Sequence[Experiment],
    sizes: Mapping[str, float],
) -> Trajectories:
    """Simulate what the quantities need. Each experiment must know its initial values; `sizes` are typical ones."""
    live = system.upstream(name for quantity in quantities for name in reads(quantity))
    timeline = lay_out(experiments)
    program = write_program(live, quantities, list(live.parameters), timeline.inputs)
    nothing = np.zeros((len(timeline.forcing), len(quantities)))
    arrays = dict.fromkeys(("replicates", "target", "scatter", "base_weight"), nothing)
    arrays["initial"] = np.array([[e.initial[state] for state in live.states] for e in experiments], float)
    arrays["size"] = np.array([sizes[state] for state in live.states], float)
    values = np.array([parameters[name] for name in live.parameters], float)
    trace, outcome = Machine(program, timeline, 0, arrays).record(values, TIGHT)
    return Trajectories(trace[timeline.row_stop], REASONS.get(outcome))
