"""SBML's events as a library's, which are applied one after another and read the values of that moment."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scipm_asp.exchange.network import TIME, Network, NetworkEvent
from scipm_asp.expressions.algebra import ZERO, mul
from scipm_asp.expressions.tree import Expr, apply, symbol


class SbmlEvent(NamedTuple):
    """An `early` event reads the values from when it was triggered. Unless `persistent`, another can call it off."""

    id: str
    event: NetworkEvent
    early: bool
    persistent: bool


def add_events(network: Network, events: Sequence[SbmlEvent], concentrations: Mapping[str, str]) -> None:
    """Add events that are in order of priority. `concentrations` has the compartment of each state that is one."""
    saving, applied = [], list[NetworkEvent]()
    for name, (when, values, at_start), early, persistent in events:
        changed = {target for other in applied if not _apart(when, other.when) for target in other.assignments}
        if early and changed & network.reads(*values.values()):
            # An event that comes before all others keeps the values in states of their own.
            saving.append(
                NetworkEvent(when, {f"{name}.{target}.saved": value for target, value in values.items()}, at_start)
            )
            network.initial |= dict.fromkeys(saving[-1].assignments, ZERO)
            values = dict(zip(values, map(symbol, saving[-1].assignments), strict=True))
        values = _diluted(dict(network.assignment(*pair) for pair in values.items()), concentrations)
        if not persistent and changed & network.reads(when):
            values = {target: apply("if", when, value, symbol(target)) for target, value in values.items()}
        applied.append(NetworkEvent(when, values, at_start))
    network.events += [*saving, *applied]


def _apart(first: Expr, second: Expr) -> bool:
    """Whether two triggers are plainly at different times."""
    timed = all(
        own.op in ("gt", "ge") and own.args[0] is TIME and own.args[1].op == "number" for own in (first, second)
    )
    return timed and first.args[1] is not second.args[1]


def _diluted(values: dict[str, Expr], concentrations: Mapping[str, str]) -> dict[str, Expr]:
    """The new values, with the concentrations that keep each amount the same where a compartment changes."""
    return values | {
        name: apply("div", mul(values.get(name, symbol(name)), symbol(compartment)), values[compartment])
        for name, compartment in concentrations.items()
        if compartment in values
    }
