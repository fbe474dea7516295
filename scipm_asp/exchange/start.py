"""Initial values. SBML's may read any quantity at the start, while a library's read no state."""

from graphlib import CycleError, TopologicalSorter

from scipm_asp.errors import InputError
from scipm_asp.exchange.network import TIME, Network, NetworkEvent, check_size
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr, apply, names, number, substitute


def resolve_initial_values(network: Network) -> None:
    """Write out the initial values that read what changes, and apply the events that fire at the start."""
    before = _at_start(network)
    changing = {TIME.name, *(network.inputs if network.lasting else ())}
    for name in network.initial.keys() & before.keys():
        network.initial[name] = before[name]
        if changing.intersection(names(before[name])):
            network.species.add(name)  # only a state can keep the value that an input had at the start
    for event in network.events:
        holds = substitute(event.when, before)
        if event.at_start and (names(holds) or evaluate([holds], {})[0]):
            _fire(network, event, holds)
    for name, formula in network.initial.items():
        if formula:
            check_size(formula, network.places.get(name))
    if network.restart:
        states = network.states
        network.restart.assignments.update(
            {name: network.definition(name) for name in network.initial if name in states}
        )


def _fire(network: Network, event: NetworkEvent, holds: Expr) -> None:
    for other in network.events:
        for name in network.reads(other.when) & event.assignments.keys() if other.when is not event.when else ():
            cause = f"an event that may fire at the start and sets '{name}', which another trigger reads,"
            raise InputError(f"{cause} is not supported", network.places[name], "Set its trigger's initialValue.")
    now = _at_start(network)
    for name, value in event.assignments.items():
        new = substitute(value, now)
        network.initial[name] = apply("if", holds, new, now[name]) if names(holds) else new


def _at_start(network: Network) -> dict[str, Expr]:
    """The value at the start of each state, and of all that is computed from states, time or changing inputs."""
    states = network.states
    formulas = {name: network.definition(name) for name in states}
    formulas |= {name: formula for name, formula in (network.initial | network.rules).items() if formula}
    reads = {name: names(formula) for name, formula in formulas.items()}
    try:
        order = [name for name in TopologicalSorter(reads).static_order() if name in formulas]
    except CycleError as error:
        loop = error.args[1][::-1]
        cause = f"initial values and rules form a loop: {' needs '.join(loop[:12])}"
        raise InputError(cause, network.places.get(loop[0])) from None
    values = {TIME.name: TIME if network.start is None else number(network.start)}
    inputs = set(network.inputs if network.lasting else ())
    for name in order:
        if name in states or any(read in values or read in inputs for read in reads[name]):
            values[name] = substitute(formulas[name], values)
    return values
