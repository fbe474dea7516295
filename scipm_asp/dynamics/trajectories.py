"""Free-running simulation at tight tolerance."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.dynamics.actions import MEASURING, Action, Agenda, Entries
from scipm_asp.dynamics.compiled import TIGHT, Accuracy, CompiledModel, Setup
from scipm_asp.dynamics.kernel.opcodes import REASONS
from scipm_asp.dynamics.program import Leaves, write_program
from scipm_asp.dynamics.protocol import constants, entries, initial, protocol
from scipm_asp.dynamics.system import System, reads
from scipm_asp.dynamics.timeline import lay_out
from scipm_asp.expressions.tree import Expr


class Trajectories(NamedTuple):
    """`values` has a column for each quantity, over the experiments' rows in turn. After a failure they are NaN."""

    values: Floats
    failure: str | None


def ensemble(
    system: System,
    quantities: Sequence[Expr],
    experiments: Sequence[Experiment],
    given: Sequence[Mapping[str, Any]],
    sizes: Mapping[str, float],
    accuracy: Accuracy = TIGHT,
) -> list[Trajectories]:
    """Simulate what the `quantities` need of a `system`, once for each set of values.

    For each of the `experiments`, `given` has the parameters, and any initial values that replace or complete the
    experiment's own, under their states' names. Each is a number or an array with a value for every simulation.
    `sizes` are the states' typical magnitudes.
    """
    live = system.upstream(name for quantity in quantities for name in reads(quantity))
    timeline = lay_out(experiments, bool(live.steady), bool(live.events))
    live, actions = protocol(live, timeline)
    actions.append(Action(records=tuple(quantities)))
    measured, row_place = np.unique(timeline.row_stop, return_inverse=True)
    agenda = Agenda.of(len(timeline.forcing), enumerate([*entries(timeline), Entries(measured, MEASURING)]))
    states = [state for state in live.states if state not in live.initial]
    columns, known = [*live.parameters, *map(initial, states)], constants(experiments, live.constants, ())
    program = write_program(live, actions, Leaves(timeline.inputs, agenda.fields.shape[1], list(known), columns, 0))
    setup = Setup(
        timeline,
        agenda,
        np.array(list(known.values())).reshape(len(known), len(experiments)).T.copy(),
        np.array([sizes.get(state, np.inf) for state in live.states], float),
        len(columns),
        len(columns),
        np.tile(np.arange(len(columns), dtype=np.int32), (len(experiments), 1)),
        len(measured) * len(quantities),
    )
    settings = [{**experiment.initial, **own} for experiment, own in zip(experiments, given, strict=True)]
    count = max((np.size(value) for own in settings for value in own.values()), default=1)
    values = np.empty((count, len(columns) * len(experiments)))
    for k, value in enumerate(own[name] for own in settings for name in (*live.parameters, *states)):
        values[:, k] = value
    trace, results = CompiledModel(program, setup).record(values, accuracy)
    shaped = trace.reshape(count, len(measured), len(quantities))[:, row_place]
    return [Trajectories(own, REASONS.get(outcome)) for own, outcome in zip(shaped, results.outcome, strict=True)]
