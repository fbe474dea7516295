"""How experiments are run on a system: initial values, rest before the start, doses, and totals that accumulate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.dynamics.actions import BEGINNING, DOSING, Action, Entries, field
from scipm_asp.dynamics.system import System, Term
from scipm_asp.dynamics.timeline import Timeline, infusion, lay_out
from scipm_asp.expressions.algebra import ONE, ZERO, add, mul
from scipm_asp.expressions.tree import Expr, apply, symbol
from scipm_asp.library.types import Library
from scipm_asp.structure import Instance

PACE = "<pace>"  # 0 while the system comes to rest before the start, and then 1
_PROTOCOL = Instance("protocol", ())


def initial(state: str) -> str:
    """The name of a state's initial value, where that is not a formula."""
    return f"{state} initial"


def total(variable: str) -> str:
    """The name of the state that is a variable's integral."""
    return f"{variable} total"


def with_states(system: System, rates: dict[str, Expr]) -> System:
    """The system with further states, which start at 0."""
    terms = {state: (Term(_PROTOCOL, rate, None),) for state, rate in rates.items()}
    return replace(system, terms=system.terms | terms, initial=system.initial | dict.fromkeys(rates, ZERO))


class Protocol(NamedTuple):
    """A system as it is integrated, and the actions that `entries` schedules."""

    system: System
    actions: list[Action]


def entries(timeline: Timeline) -> list[Entries]:
    """When each action of a protocol is done: the beginning, the return from rest, and each state's doses."""
    first = timeline.first_stop[:-1]
    return [
        Entries(first, BEGINNING),
        Entries(first + 1 if timeline.rests else first[:0], BEGINNING),
        *(Entries(dosing.stops, DOSING, dosing.amounts[:, None]) for dosing in timeline.doses.values()),
    ]


def protocol(system: System, timeline: Timeline) -> Protocol:
    """States that no steady one depends on stand still during the rest. All but the steady ones then start anew."""
    terms, inputs = dict(system.terms), list(system.inputs)
    resting = system.upstream(system.steady).terms if timeline.rests else terms
    for state in system.terms:
        if state not in resting:
            begun = apply("positive", symbol(PACE))
            terms[state] = tuple(Term(own.instance, own.otherwise(0), begun) for own in terms[state])
        if infusion(state) in timeline.inputs:
            inputs.append(infusion(state))
            flow = mul(system.dose_factors.get(state, ONE), symbol(infusion(state)))
            terms[state] += (Term(_PROTOCOL, flow, None),)
    starts = tuple((state, system.initial.get(state) or symbol(initial(state))) for state in terms)
    actions = [Action(assignments=starts), Action(assignments=tuple(s for s in starts if s[0] not in system.steady))]
    for state in timeline.doses:
        dosed = add(symbol(state), mul(system.dose_factors.get(state, ONE), symbol(field(0))))
        actions.append(Action(assignments=((state, dosed),) if state in terms else (), fields=1))
    if not timeline.rests:
        actions[1] = Action()
    return Protocol(replace(system, terms=terms, inputs=tuple(inputs)), actions)


def timeline_of(library: Library, experiments: Sequence[Experiment]) -> Timeline:
    rests = any(variable.steady for variable in library.variables.values())
    return lay_out(experiments, rests, any(process.events for process in library.processes.values()))


def constants(experiments: Sequence[Experiment], columns: Iterable[str], states: Iterable[str]) -> dict[str, Floats]:
    """For each experiment, some constant columns, and the initial values of some states."""
    found = {name: np.array([e.constants[name] for e in experiments], float) for name in columns}
    return found | {initial(state): np.array([e.initial[state] for e in experiments], float) for state in states}
