"""Experimental conditions to data columns, inputs and events.

A constant that conditions set to numbers becomes a column, or an input if it changes during an experiment. Where
they set it to formulas, a second column chooses among those. Conditions set states through events.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import chain, cycle

from scipm_asp.errors import InputError, Location
from scipm_asp.exchange.experiments import Period, PetabExperiment
from scipm_asp.exchange.network import TIME, Network, NetworkEvent
from scipm_asp.expressions.tree import Expr, apply, number, symbol

Record = dict[str, float]  # a row of data, with its time under `TIME.name`
_STEP = "condition.step"
_RESTART = -1  # the code of the step to a fresh period
_MAX_PIECES = 20  # a longer choice is split in halves, to stay well inside the limit on nesting


def add_conditions(
    network: Network, experiments: Mapping[str, PetabExperiment], where: Location
) -> dict[str, list[Record]]:
    """Make the network follow the experiments' conditions, and give a row of data for each period."""
    starts = {own.start for own in experiments.values()}
    rests = [own.periods[0] for own in experiments.values() if own.rests]
    network.steady, network.start = bool(rests), min(starts) if rests or len(starts) == 1 else None
    periods = [own.periods for own in experiments.values()]
    if rests:
        # A library rests before every experiment, and until one time. So those that should not borrow another's
        # conditions and then start afresh, and those that start later wait at rest.
        periods = [own.periods if own.rests else _afresh(rests[0], *own.periods) for own in experiments.values()]
        _check_waiting(network, len(rests) < len(periods), len(starts) > 1, where)
    writer = _ConditionWriter(network, periods, min(starts))
    writer.write()
    return dict(zip(experiments, writer.records, strict=True))


def _afresh(rest: Period, first: Period, *later: Period) -> list[Period]:
    return [rest, first._replace(fresh=True), *later]


def _check_waiting(network: Network, only_some: bool, staggered: bool, where: Location) -> None:
    if only_some and network.events:
        raise InputError("pre-equilibration in only some experiments is not supported for a model with events", where)
    formulas = [*network.rates.values(), *filter(None, network.initial.values())]
    formulas += [*(own.rate for own in network.reactions), *(own.when for own in network.events)]
    if staggered and TIME.name in network.reads(*formulas):
        cause = "pre-equilibration with several start times is not supported for a model that depends on time"
        raise InputError(cause, where)


class _ConditionWriter:
    def __init__(self, network: Network, experiments: list[list[Period]], start: float) -> None:
        self.network, self.experiments = network, experiments
        self.periods = list(chain(*experiments))
        earlier = start - max(1, abs(start))  # any time before the start serves for the conditions of the rest
        self.records: list[list[Record]] = [
            [{TIME.name: earlier if own.time == -math.inf else own.time} for own in periods] for periods in experiments
        ]

    def write(self) -> None:
        network = self.network
        targets = list(dict.fromkeys(name for own in self.periods for name in own.changes))
        network.species |= self._stateful(targets)
        states = network.states
        for target in targets:
            if target in states:
                firsts = [next((own for own in periods if own.fresh), periods[0]) for periods in self.experiments]
                values = [[first.changes.get(target) or network.definition(target)] for first in firsts]
                network.initial[target] = self._choice(f"{target}.initial", values)
            else:
                self._constant(target)
        self._events(states)

    def _stateful(self, targets: list[str]) -> set[str]:
        """The targets whose values depend on the moment at which they are set, or that such values read."""
        network = self.network
        later = {name for periods in self.experiments for own in periods[1:] for name in own.changes}
        varying = {TIME.name, *network.states, *later}
        found = set()
        for period in self.periods:
            for target, value in period.changes.items():
                if read := network.reads(value) & varying:
                    found |= {target, *(read & later)}
        return found

    def _constant(self, target: str) -> None:
        network, default = self.network, f"{target}.default"
        unchanged = network.initial.pop(target)
        if unchanged is None or unchanged.op != "number":
            network.initial[default], network.places[default] = unchanged, network.places[target]
            unchanged = symbol(default)
        values = []
        for periods in self.experiments:
            own = [unchanged]
            for _, changes, fresh in periods:
                own.append(changes.get(target, own[-1] if network.lasting and not fresh else unchanged))
            values.append(own[1:])
        if symbol(default) not in chain(*values):
            network.initial.pop(default, None)
        numeric = all(value.op == "number" for value in chain(*values))
        formula = self._choice(target if numeric else f"{target}.value", values)
        if formula is not symbol(target):
            (network.initial if numeric else network.rules)[target] = formula

    def _choice(self, name: str, values: list[list[Expr]]) -> Expr:
        """A formula that has these values, by experiment and period. The numbers among them go in the column `name`."""
        distinct = list(dict.fromkeys(chain(*values)))
        if len(distinct) == 1:
            return distinct[0]
        options = [value for value in distinct if value.op != "number"]
        numbers = [value for value in distinct if value.op == "number"]
        code = {value: at for at, value in enumerate(options, 1)}
        if len(numbers) > 1:
            numbers = [self._column(name, [[value.value for value in own] for own in values])]
        if not options:
            return numbers[0]
        codes = [[code.get(value, 0) for value in own] for own in values]
        chooser = self._column(f"{name.removesuffix('.value')}.choice", codes)
        return _chosen(chooser, [*((0, value) for value in numbers), *enumerate(options, 1)])

    def _column(self, name: str, values: Sequence[Sequence[float]]) -> Expr:
        changing = any(len(set(own)) > 1 for own in values)
        (self.network.inputs if changing else self.network.columns).append(name)
        for records, own in zip(self.records, values, strict=True):
            for record, value in zip(records, cycle(own)):
                record[name] = value
        return symbol(name)

    def _events(self, states: set[str]) -> None:
        """One input steps to a code whenever a period sets states. The same changes twice in a row get two codes."""
        codes: dict[tuple[tuple[tuple[str, Expr], ...], bool], int] = {}
        steps = []
        for periods in self.experiments:
            own = [0]
            for _, changes, fresh in periods[1:]:
                key = tuple((name, value) for name, value in changes.items() if name in states)
                again = codes.get((key, False)) == own[-1]
                own.append(_RESTART if fresh else codes.setdefault((key, again), len(codes) + 1) if key else 0)
            steps.append(own)
        if any(map(any, steps)):
            step = self._column(_STEP, steps)
            events = [NetworkEvent(apply("eq", step, number(code)), dict(key)) for (key, _), code in codes.items()]
            if _RESTART in chain(*steps):
                self.network.restart = NetworkEvent(apply("eq", step, number(_RESTART)), {})
                events.append(self.network.restart)
            self.network.events[:0] = events  # they come before the model's own


def _chosen(chooser: Expr, options: list[tuple[int, Expr]]) -> Expr:
    if len(options) > _MAX_PIECES:
        half = len(options) // 2
        below = apply("lt", chooser, number(options[half][0]))
        return apply("if", below, _chosen(chooser, options[:half]), _chosen(chooser, options[half:]))
    result = options[-1][1]
    for code, value in options[-2::-1]:
        result = apply("if", apply("eq", chooser, number(code)), value, result)
    return result
