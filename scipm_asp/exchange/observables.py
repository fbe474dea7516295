"""PEtab's observables and measurements to observed variables and rows of data.

An observable becomes one variable for each set of values that measurements give to its placeholders. Numbers for the
noise go in columns instead, and where there are many sets, the other numbers become inputs.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from scipm_asp.errors import InputError, unknown
from scipm_asp.exchange.conditions import Record
from scipm_asp.exchange.experiments import PetabExperiment
from scipm_asp.exchange.formulas import parse_formula
from scipm_asp.exchange.network import TIME, Network, check_names, check_size
from scipm_asp.exchange.parameters import LOG_BASES
from scipm_asp.exchange.tables import Row, by_id, read_rows
from scipm_asp.expressions.algebra import mul
from scipm_asp.expressions.text import to_text
from scipm_asp.expressions.tree import Expr, names, number, substitute, symbol
from scipm_asp.library.types import Noise

_MOST_VARIANTS = 20  # of one observable that differ in numbers; past this, the table of data would be mostly gaps
_LOGARITHMIC = {"normal": "lognormal", "laplace": "log-laplace"}
_DISTRIBUTIONS = {f"{scale}-{name}".removeprefix("lin-"): (scale, name) for scale in LOG_BASES for name in _LOGARITHMIC}


class _Variant(NamedTuple):
    """An observable with values for its placeholders. None stands for a number that each row gives.

    An input has one value at a time, so rows of one time that give other numbers are in another `slot`.
    """

    observable: str
    values: tuple[Expr | None, ...]
    slot: int = 0


class _Measurement(NamedTuple):
    """`values` are for the observable's placeholders, and then for those of the noise."""

    experiment: str
    row: Row
    values: list[Expr]


class Observable:
    def __init__(self, name: str, row: Row) -> None:
        self.name, self.row = name, row
        self.formula = parse_formula(row.text("observableFormula"), row.where)
        self.sd = parse_formula(row.text("noiseFormula"), row.where)
        self.placeholders = {kind: self._placeholders(kind) for kind in ("observable", "noise")}
        scale, family = _DISTRIBUTIONS[row.choice("noiseDistribution", _DISTRIBUTIONS, "normal")]
        self.base = LOG_BASES[row.choice("observableTransformation", LOG_BASES, scale)] or LOG_BASES[scale]
        self.family = _LOGARITHMIC[family] if self.base else family

    def _placeholders(self, kind: str) -> list[str]:
        """Version 2 lists them, and version 1 numbers them."""
        if listed := self.row.parts(f"{kind}Placeholders"):
            return listed
        pattern = re.compile(rf"{kind}Parameter[1-9]\d*_{re.escape(self.name)}")
        count = sum(bool(pattern.fullmatch(name)) for name in names(self.formula, self.sd))
        return [f"{kind}Parameter{at}_{self.name}" for at in range(1, count + 1)]

    def values(self, kind: str, row: Row) -> list[Expr]:
        """What a measurement gives to the placeholders of one kind."""
        texts, wanted = row.parts(f"{kind}Parameters"), len(self.placeholders[kind])
        if len(texts) != wanted:
            cause = f"'{kind}Parameters' has {len(texts)} values, but '{self.name}' has {wanted} such placeholders"
            raise InputError(cause, row.where)
        return [parse_formula(text, row.where) for text in texts]


def read_observables(files: list[Path]) -> dict[str, Observable]:
    rows = read_rows(files, "observableId", "observableFormula", "noiseFormula")
    return {name: Observable(name, row) for name, row in by_id(rows, "observableId").items()}


def add_measurements(
    network: Network,
    observables: Mapping[str, Observable],
    experiments: Mapping[str, PetabExperiment],
    data: Mapping[str, list[Record]],
) -> None:
    """Add an observed variable for each variant of the observables, and put the measurements in `data`."""
    variants = _variants(network, observables, experiments)
    model, total, seen = set(network.ids), Counter(variant.observable for variant in variants), Counter[str]()
    others = {name: own.formula for name, own in observables.items() if name not in model}
    taken: Counter[tuple[str, float, str]] = Counter()
    records = {(name, own[TIME.name], 0): own for name, rows in data.items() for own in rows}
    constants = {name: {key: rows[0][key] for key in network.columns} for name, rows in data.items()}
    for variant, measurements in variants.items():
        observable = observables[variant.observable]
        seen[observable.name] += 1
        name = f"{observable.name}.{seen[observable.name] if total[observable.name] > 1 else 'observed'}"
        name = observable.name if total[observable.name] == 1 and observable.name not in model else name
        columns = _observe(network, name, observable, variant, measurements, others)
        for at, column in columns.items():
            for rows in data.values() if column in network.inputs else ():
                rows[0][column] = measurements[0].values[at].value  # an input needs a value in every experiment
        for experiment, row, values in measurements:
            time, value = _checked(row, observable, experiments[experiment].start)
            key = experiment, time, taken[experiment, time, name]
            taken[experiment, time, name] += 1
            if key not in records:
                records[key] = {TIME.name: time, **constants[experiment]}
                data[experiment].append(records[key])
            records[key] |= {name: value} | {column: values[at].value for at, column in columns.items()}


def _variants(
    network: Network, observables: Mapping[str, Observable], experiments: Mapping[str, PetabExperiment]
) -> dict[_Variant, list[_Measurement]]:
    found, known = defaultdict(list), set(network.ids)
    for experiment, (_, rows) in experiments.items():
        for row in rows:
            if (name := row.text("observableId")) not in observables:
                raise unknown("observable", name, observables, row.where)
            values = [value for kind in ("observable", "noise") for value in observables[name].values(kind, row)]
            for value in values:
                check_names(value, known, row.where)
            found[name].append(_Measurement(experiment, row, values))
    variants = defaultdict(list)
    for name, measurements in found.items():
        count = len(observables[name].placeholders["observable"])
        many = len({tuple(own.values[:count]) for own in measurements}) > _MOST_VARIANTS
        slots: dict[tuple[str, float], dict[tuple[Expr, ...], int]] = defaultdict(dict)
        for own in measurements:
            time = own.row.number("time")
            kept = 0 if many and math.isfinite(time) else count
            pattern = tuple(None if at >= kept and x.op == "number" else x for at, x in enumerate(own.values))
            taken = slots[own.experiment, time]
            slot = taken.setdefault(tuple(own.values[:count]), len(taken)) if None in pattern[:count] else 0
            variants[_Variant(name, pattern, slot)].append(own)
    return variants


def _observe(
    network: Network,
    name: str,
    observable: Observable,
    variant: _Variant,
    measurements: list[_Measurement],
    others: Mapping[str, Expr],
) -> dict[int, str]:
    """Add one variable, and give the columns that it reads, by the position of their placeholders."""
    own_placeholders, values, columns = observable.placeholders["observable"], {}, {}
    for at, placeholder in enumerate([*own_placeholders, *observable.placeholders["noise"]]):
        values[placeholder] = measurements[0].values[at]
        if any(own.values[at] is not values[placeholder] for own in measurements):
            columns[at] = f"{name}.sd" if observable.sd is symbol(placeholder) else f"{name}.number{at + 1}"
            values[placeholder] = symbol(columns[at])
            (network.inputs if placeholder in own_placeholders else network.columns).append(columns[at])
    sd = substitute(observable.sd, {observable.name: symbol(name)}) if observable.name in others else observable.sd
    formula = substitute(_written_out(observable.formula, others, observable.row), values)
    sd = substitute(_written_out(sd, {key: own for key, own in others.items() if key != name}, observable.row), values)
    network.rules[name], network.places[name] = formula, observable.row.where
    for own in formula, sd:
        check_names(own, set(network.ids), observable.row.where)
        check_size(own, observable.row.where)
    if sd.op == "number" and sd.value <= 0:
        raise InputError(f"the noise of '{observable.name}' must be above 0", observable.row.where)
    network.observed[name] = Noise(observable.family, mul(number(observable.base or 1), sd))
    given = ", ".join(to_text(value) for value in variant.values if value)
    title = observable.row.text("observableName", observable.name)
    network.titles[name] = f"{title}, with {given}" if name[len(observable.name) + 1 :].isdigit() else title
    return columns


def _written_out(formula: Expr, observables: Mapping[str, Expr], row: Row) -> Expr:
    """The formula with other observables' formulas in place of their ids."""
    for _ in range(len(observables) + 1):
        if observables.keys().isdisjoint(names(formula)):
            return formula
        formula = substitute(formula, observables)
    raise InputError("the formulas of observables refer to each other in a loop", row.where)


def _checked(row: Row, observable: Observable, start: float) -> tuple[float, float]:
    time, value = row.number("time"), row.number("measurement")
    if time < start:
        raise InputError(f"the measurement at time {time:g} is before its experiment starts, at {start:g}", row.where)
    if not math.isfinite(value) or (observable.base and value <= 0):
        needed = "above 0, since its noise is logarithmic" if math.isfinite(value) else "finite"
        raise InputError(f"a measurement of '{observable.name}' must be {needed}", row.where)
    return time, value
