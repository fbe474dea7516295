"""What is done at a stop, and when: measurements are scored or recorded, and states are given new values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats, Integers
from scipm_asp.expressions.algebra import ZERO
from scipm_asp.expressions.derivative import primitive
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr, apply, number, symbol, walk

# The order of actions within a stop.
BEGINNING, MEASURING, UPDATING, RESETTING, NUDGING, DOSING = range(6)
ROOT_WEIGHT = "<root weight>"  # the name under which an action reads the root of its pool's weight


def field(place: int) -> str:
    """The name under which an action reads one of its entry's numbers."""
    return f"<field {place}>"


class Residual(NamedTuple):
    """A row of the Gauss-Newton equations: `weight` times the gradient of `quantity`, and `value` on the right.

    Both are then multiplied by `ROOT_WEIGHT`.
    """

    quantity: Expr
    weight: Expr
    value: Expr


class Action(NamedTuple):
    """Expressions that are computed together, from the states and from `fields` numbers of the agenda's entry.

    `records` are written out, and each of `assignments` is a state with its new value. If `pool` is not -1, `deviance`
    is added to that pool and `rest` to the remainder of the cost, and `residuals` give their gradient and curvature.
    """

    records: tuple[Expr, ...] = ()
    assignments: tuple[tuple[str, Expr], ...] = ()
    residuals: tuple[Residual, ...] = ()
    deviance: Expr = ZERO
    rest: Expr = ZERO
    pool: int = -1
    fields: int = 0

    @property
    def expressions(self) -> list[Expr]:
        changes = (value for _, value in self.assignments)
        return [*self.records, *changes, *(part for row in self.residuals for part in row), self.deviance, self.rest]


class Entries(NamedTuple):
    """The stops at which one action is done, its order within them, and its fields for each."""

    stops: Any
    order: int
    fields: Floats | None = None


def with_data(action: Action, data: Mapping[str, Floats], count: int) -> tuple[Action, Floats]:
    """An action that reads these columns by name, as one that reads fields, with the fields of its `count` entries.

    Whatever depends on the columns alone is worked out here, once, and becomes a number if it is the same throughout.
    """
    known: dict[Expr, Any] = {}
    new: dict[Expr, Expr] = {}
    columns: list[Floats] = []

    def converted(node: Expr) -> Expr:
        if node not in new:
            values = np.broadcast_to(known[node], count).astype(float)
            if (values == values[0]).all():
                new[node] = number(float(values[0]))
            else:
                new[node] = symbol(field(len(columns)))
                columns.append(values)
        return new[node]

    for node in walk(action.expressions):
        if node.op == "number":
            known[node], new[node] = node.value, node
        elif node.name in data:
            known[node] = data[node.name]
        elif node.args and all(arg in known for arg in node.args):
            arguments = {str(k): known[arg] for k, arg in enumerate(node.args)}
            known[node] = evaluate([apply(node.op, *map(symbol, arguments))], arguments)[0]
        else:
            new[node] = apply(node.op, *map(converted, node.args)) if node.args else node

    def final(node: Expr) -> Expr:
        return primitive(converted(node))

    done = Action(
        tuple(map(final, action.records)),
        tuple((state, final(value)) for state, value in action.assignments),
        tuple(Residual(*map(final, row)) for row in action.residuals),
        final(action.deviance),
        final(action.rest),
        action.pool,
    )
    return done._replace(fields=len(columns)), np.array(columns).reshape(len(columns), count).T


class Agenda(NamedTuple):
    """Stop `s` has the entries from `first_entry[s]` up to `first_entry[s + 1]`: an action's number, and its fields.

    `places` gives, for each of the `Entries` that it was made from, their places in the agenda.
    """

    first_entry: Integers
    actions: Integers
    fields: Floats
    places: list[Any]

    @classmethod
    def of(cls, stops: int, parts: Iterable[tuple[int, Entries]]) -> "Agenda":
        numbers, entries = zip(*parts, strict=True)
        lengths = [len(own.stops) for own in entries]
        at = np.concatenate([own.stops for own in entries]).astype(np.intp)
        order = np.lexsort((np.repeat([own.order for own in entries], lengths), at))
        places = np.split(np.argsort(order), np.cumsum(lengths)[:-1])
        fields = np.zeros((len(at), max((own.fields.shape[1] for own in entries if own.fields is not None), default=0)))
        for own, rows in zip(entries, places, strict=True):
            if own.fields is not None:
                fields[rows, : own.fields.shape[1]] = own.fields
        first = np.searchsorted(at[order], np.arange(stops + 1)).astype(np.int32)
        return cls(first, np.repeat(numbers, lengths)[order].astype(np.int32), fields, places)

    def record_marks(self, actions: Sequence[Action]) -> Any:
        """Where each entry's records begin in a trace, and last where they end."""
        counts = np.array([*(len(action.records) for action in actions), 0])  # the last is for `NUDGE`
        return np.concatenate([[0], np.cumsum(counts[self.actions])])
