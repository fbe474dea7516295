"""PEtab's condition and experiment tables to experiments, each a list of periods with its measurements."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from scipm_asp.errors import InputError, unknown
from scipm_asp.exchange.formulas import parse_formula
from scipm_asp.exchange.network import Network, check_names
from scipm_asp.exchange.tables import Row, by_id, read_rows
from scipm_asp.expressions.parse import excerpt
from scipm_asp.expressions.tree import Expr

_UNNAMED = "default"  # the experiment of measurements that name none


class Period(NamedTuple):
    """Changes that apply from a time on. At a time of -inf, the system runs to rest under them.

    A `fresh` period starts from the model's initial values, whatever came before it.
    """

    time: float
    changes: dict[str, Expr]
    fresh: bool = False


class PetabExperiment(NamedTuple):
    periods: list[Period]
    measurements: list[Row]

    @property
    def rests(self) -> bool:
        return self.periods[0].time == -math.inf

    @property
    def start(self) -> float:
        return self.periods[self.rests].time


class ExperimentReader:
    """`outputs` are the ids that observables read. Conditions may set those too, even if the model lacks them."""

    def __init__(self, network: Network, outputs: Collection[str], condition_files: list[Path]) -> None:
        self.network, self.condition_files = network, condition_files
        self.targets = {*network.ids, *outputs}
        self.conditions: dict[str, dict[str, Expr]] = {}

    def version_1(self, measurements: list[Row]) -> dict[str, PetabExperiment]:
        """An experiment for each pair of a pre-equilibration and a simulation condition."""
        for name, row in by_id(read_rows(self.condition_files, "conditionId"), "conditionId").items():
            targets = [column for column in row.cells if column not in ("conditionId", "conditionName")]
            self.conditions[_checked_id(name, row)] = dict(self._change(own, row.cells[own], row) for own in targets)
        pairs = defaultdict(list)
        for row in measurements:
            pairs[row.text("preequilibrationConditionId", ""), row.text("simulationConditionId")].append(row)
        uses, experiments = Counter(during for _, during in pairs), {}
        for (before, during), rows in pairs.items():
            steps = [(-math.inf, before), (0.0, during)] if before else [(0.0, during)]
            periods = [Period(time, self._condition(name, rows[0])) for time, name in steps]
            experiments[f"{during} after {before}" if before and uses[during] > 1 else during] = PetabExperiment(
                periods, rows
            )
        return experiments

    def version_2(self, measurements: list[Row], experiment_files: list[Path]) -> dict[str, PetabExperiment]:
        """Those experiments of the table that have measurements."""
        for row in read_rows(self.condition_files, "conditionId", "targetId", "targetValue"):
            change = self._change(row.text("targetId"), row.text("targetValue"), row)
            _join(self.conditions.setdefault(row.text("conditionId"), {}), dict([change]), row)
        steps: dict[str, dict[float, dict[str, Expr]]] = defaultdict(dict)
        for row in read_rows(experiment_files, "experimentId", "time"):
            if row.number("time") == math.inf:
                raise InputError("a period cannot start at time inf", row.where)
            changes = steps[_checked_id(row.text("experimentId"), row)].setdefault(row.number("time"), {})
            if "conditionId" in row.cells:
                _join(changes, self._condition(row.text("conditionId"), row), row)
        measured = defaultdict(list)
        for row in measurements:
            if (name := row.text("experimentId", "")) and name not in steps:
                raise unknown("experiment", name, steps, row.where)
            measured[name].append(row)
        experiments = {}
        for name, rows in measured.items():
            periods = [Period(time, changes) for time, changes in sorted(steps.get(name, {}).items())]
            periods += [] if periods and periods[-1].time > -math.inf else [Period(0.0, {})]
            experiments[name or (f"({_UNNAMED})" if _UNNAMED in measured else _UNNAMED)] = PetabExperiment(
                periods, rows
            )
        return experiments

    def _condition(self, name: str, row: Row) -> dict[str, Expr]:
        if name not in self.conditions:
            raise unknown("condition", name, self.conditions, row.where)
        return self.conditions[name]

    def _change(self, target: str, value: str, row: Row) -> tuple[str, Expr]:
        network, formula = self.network, parse_formula(value, row.where)
        if target not in self.targets:
            raise unknown("id", target, self.targets, row.where)
        check_names(formula, self.targets, row.where)
        target, formula = network.assignment(target, formula)
        if target in network.rules or target in network.parameters:
            reason = "has an assignment rule" if target in network.rules else "is in the parameter table"
            raise InputError(f"a condition cannot set '{target}', which {reason}", row.where)
        network.initial.setdefault(target, None)
        network.places.setdefault(target, row.where)
        return target, formula


def _checked_id(name: str, row: Row) -> str:
    if not name.isidentifier():
        mend = "Use letters, digits and '_', but no digit first."
        raise InputError(f"'{excerpt(name)}' is not an id", row.where, mend)
    return name


def _join(changes: dict[str, Expr], more: dict[str, Expr], row: Row) -> None:
    if twice := changes.keys() & more.keys():
        raise InputError(f"'{min(twice)}' is set twice at one time", row.where, "Remove one.")
    changes |= more
