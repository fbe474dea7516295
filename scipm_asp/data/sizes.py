"""How large a quantity in some unit is, going by the data. Each size is in proportion to the data behind it."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scipm_asp.data import names
from scipm_asp.data.columns import in_users_file
from scipm_asp.data.types import Dataset, Experiment, Floats
from scipm_asp.errors import InputError, Location
from scipm_asp.full_names import FullName, owner_of
from scipm_asp.library.types import InitialRange, Library
from scipm_asp.library.units import TIME, Powers, is_time, parse_unit, product

# How far a hidden state's initial value may be past the size of its unit. A pool that is this many times the largest
# measurement is not drawn down by an amount that measurements can show.
_INITIAL_REACH = 1e3
DOSE = "dose"
_DEEPEST = 1e-6  # measurements below this share of their experiment's largest are taken for rounding around 0
_SHORT_STEPS = 0.1  # the quantile of the steps between measurements that counts as short; one close pair does not

_Unit = tuple[tuple[str, float], ...]


class Size(NamedTuple):
    """The least size above 0, and the largest size in the experiments where that is smallest and largest.

    For time, the first two are a short step between measurements, and the last is the longest duration.
    """

    least: float
    typical: float
    most: float


def merged(sizes: Iterable[Size | None]) -> Size | None:
    """The size that covers all of `sizes`, if there are any."""
    found = [size for size in sizes if size]
    if not found:
        return None
    least, typical, most = zip(*found, strict=True)
    return Size(min(least), min(typical), max(most))


def unknown_size(name: str, unit: str, label: str, places: Iterable[Location | None], mend: str) -> InputError:
    """The error for a range of `name` that its `unit` cannot give, at the first of `places` that the user wrote."""
    where = next((at for at in places if in_users_file(at)), None)
    cause = f"the range of {name} follows from its unit '{unit}', but the data give no size for '{label}'"
    if label == TIME:
        return InputError(cause, where, f"Add measurements at other times. {mend}")
    return InputError(cause, where, f"Measure a variable that has this 'unit', with values that are not all 0. {mend}")


def _size_of(values: Floats | float | None) -> Size | None:
    sizes = np.abs(np.atleast_1d(math.nan if values is None else values))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if not sizes.size:
        return None
    most = float(sizes.max())
    return Size(max(float(sizes.min()), _DEEPEST * most), most, most)


def _time_size(experiment: Experiment) -> Size | None:
    measured = np.any([~np.isnan(column) for column in experiment.observed.values()], axis=0)
    times = np.unique(np.append(experiment.time[measured & np.isfinite(experiment.time)], experiment.start))
    if len(times) < 2:
        return None
    steps = np.diff(times)
    short = float(min(steps[0], np.quantile(steps, _SHORT_STEPS)))
    return Size(short, short, float(times[-1] - times[0]))


def _infused(experiment: Experiment, name: str) -> Floats:
    rate = experiment.infusions.get(name)
    return np.zeros(0) if rate is None else rate.value[:-1] * np.diff(rate.time)


def _plain(powers: Powers) -> Powers:
    """The unit with one label for time, and one spelling of the litre."""
    return product(
        ({TIME if is_time(label) else re.sub("^(.?)L$", r"\1l", label): power}, 1) for label, power in powers.items()
    )


class DataSizes:
    """The sizes of the variables of `library` in `dataset`, and of the units that can be made from them."""

    def __init__(self, library: Library, dataset: Dataset) -> None:
        self._library, self._variables, self._headers = library, library.variables, dataset.headers
        self._experiments = experiments = dataset.experiments
        self._time = merged(map(_time_size, experiments))
        self._measured = {name: size for name in self._variables if (size := self._measure(name))}
        # For each unit, the sizes that the data give, and those that only the library gives, by entity.
        self._known: dict[_Unit, tuple[dict[str, list[Size]], ...]] = defaultdict(lambda: ({}, {}))
        self._labelled: dict[str, list[str]] = {}
        for name, variable in self._variables.items():
            for label in (label for unit in self._units(name) for label in unit if unit == {label: 1}):
                self._labelled.setdefault(label, []).append(name)
            extra = {TIME: 1.0} if variable.accumulate and name in self._measured else {}
            units = [product([(unit, 1), (extra, 1)]) for unit in self._units(name)]
            if name in self._measured:
                self._note([*units, self.header_unit(name)], name, self._measured[name], 0)
            self._note(self._units(name), name, self._start(name), 1)
            if variable.dose:
                self._note([{DOSE: 1}], name, self._doses(name), 0)
        for column in {column for experiment in experiments for column in experiment.constants}:
            self._note([{column: 1}], "", merged(_size_of(e.constants.get(column)) for e in experiments), 1)

    def header_unit(self, name: str) -> Powers | None:
        """The unit in the header of the column of the variable `name`, or of "time". Dates count days."""
        if name == TIME and self._experiments[0].epoch:
            return {"day": 1.0}
        return parse_unit((names.unit_of_time if name == TIME else names.unit)(self._headers.get(name, ""))) or None

    def unit_of(self, name: str) -> Powers | None:
        """The unit of the variable `name`: its column's if the header has one, and else the library's."""
        header = None if self._variables[name].accumulate else self.header_unit(name)
        return header or next(iter(self._units(name)), None)

    def unit_behind(self, label: str, entities: Collection[str]) -> Powers | None:
        """The one unit of the variables whose unit is `label` alone. Those of `entities` count, if there are any."""
        found = self._labelled.get(label, [])
        found = [name for name in found if owner_of(name) in entities] or found
        units = [unit for name in found if (unit := self.unit_of(name)) != {label: 1}]
        return units[0] if units and all(unit == units[0] for unit in units) else None

    def of_unit(self, unit: Powers, entities: Collection[str]) -> Size | str:
        """The size of `unit`, or else a label in it whose size is unknown.

        A label is a variable's full name, the time, or a part of variables' units. Where `entities` have variables
        in that unit, only those count.
        """
        factors, labels = [], {}
        for label, power in unit.items():
            if label not in self._variables:
                labels[label] = power
            elif size := self.of_variable(label):
                factors.append((size, power))
            else:
                return label
        found = self._factors(_plain(labels), entities)
        return found if isinstance(found, str) else _multiplied([*factors, *found])

    def of_variable(self, name: str) -> Size | None:
        """The size of the variable `name`. If it is hidden, it is as large as its start, or as others in its unit."""
        size, variable = self._measured.get(name), self._variables[name]
        if size:
            return self._time and _multiplied([(size, 1), (self._time, -1)]) if variable.accumulate else size
        others = (self._factors(_plain(unit), [owner_of(name)]) for unit in self._units(name))
        size, start = next((_multiplied(f) for f in others if not isinstance(f, str)), None), self._start(name)
        if size and start:
            return Size(min(size.least, start.least), max(size.typical, start.typical), max(size.most, start.most))
        if isinstance(variable.initial, InitialRange) and not size and not start:
            return _size_of(np.array(variable.initial[:2]))
        return size or start

    def open_starts(self) -> dict[str, Size]:
        """The sizes of the hidden states whose initial range has an `auto` end. That end is far from typical."""
        initial = {name: v.initial for name, v in self._variables.items() if name not in self._measured}
        hidden = [name for name, r in initial.items() if isinstance(r, InitialRange) and math.isinf(r.high - r.low)]
        return {name: size for name in hidden if (size := self.of_variable(name))}

    def initial_reach(self, name: str) -> float:
        """How far from 0 the initial value of the hidden state `name` may be."""
        if size := self.of_variable(name):
            return _INITIAL_REACH * size.most
        variable, owner = self._variables[name], self._library.entities[owner_of(name)]
        mend = "Or give it 'initial: NUMBER' or 'initial: [LOW, HIGH]'."
        subject = f"the initial value of {name}"
        raise unknown_size(subject, variable.unit, variable.unit or name, (variable.where, owner.where), mend)

    def _measure(self, name: str) -> Size | None:
        sizes = (e.inputs[name].value if name in e.inputs else e.observed.get(name) for e in self._experiments)
        return merged(map(_size_of, sizes))

    def _start(self, name: str) -> Size | None:
        """The size of a state's known initial values, and of the doses that are added to it as they are."""
        dose = self._variables[name].dose
        doses = self._doses(name) if dose and dose.factor is None else None
        return merged([doses, *(_size_of(experiment.initial.get(name)) for experiment in self._experiments)])

    def _doses(self, name: str) -> Size | None:
        amounts = (
            np.append(e.doses[name].amount if name in e.doses else [], _infused(e, name)) for e in self._experiments
        )
        return merged(map(_size_of, amounts))

    def _units(self, name: str) -> list[Powers]:
        """A variable's own unit and its type's, which the processes for that type use."""
        owner, own, _ = FullName.parse(name)
        kind = self._library.types.get(self._library.entities[owner].type)
        texts = self._variables[name].unit, kind.variables[own].unit if kind else ""
        return [unit for text in dict.fromkeys(texts) if (unit := parse_unit(text))]

    def _note(self, units: Iterable[Powers | None], name: str, size: Size | None, rank: int) -> None:
        for unit in units:
            if unit and size:
                key = tuple(sorted(_plain(unit).items()))
                self._known[key][rank].setdefault(owner_of(name), []).append(size)

    def _known_size(self, unit: _Unit, entities: Collection[str]) -> Size | None:
        ranks = [{name: rank[name] for name in entities if name in rank} for rank in self._known[unit]]
        measured, stated = self._known[unit]
        first = merged(size for sizes in (ranks[0] or measured or ranks[1] or stated).values() for size in sizes)
        rest = merged([first, *(size for sizes in ranks[1].values() for size in sizes)])
        return first and rest and first._replace(most=rest.most)

    def _factors(self, wanted: Powers, entities: Collection[str]) -> list[tuple[Size, float]] | str:
        """Sizes with the powers at which their units multiply to `wanted`, or else a label that none gives."""

        def distance(unit: _Unit) -> tuple[int, int, bool, _Unit]:
            labels = dict(unit).keys() - {TIME}
            return len(labels - wanted.keys()), -len(labels & wanted.keys()), TIME in dict(unit), unit

        units = sorted(self._known, key=distance)
        powers, rest = _combination(wanted, [dict(unit) for unit in units])
        factors = [(self._known_size(units[k], entities), power) for k, power in powers.items()]
        if missing := [label for label in (*wanted, *rest) if label in rest and (label != TIME or not self._time)]:
            return missing[0]
        return [(size, power) for size, power in (*factors, (self._time, rest.get(TIME, 0))) if size and power]


def _combination(wanted: Powers, units: Sequence[Powers]) -> tuple[dict[int, float], Powers]:
    """Powers of the earliest `units`, by place, that make up `wanted` but for time, and what is then left of it.

    This is Gaussian elimination. A row carries the places of the units that made it, as labels with a space.
    """
    rows: list[tuple[str, Powers]] = []

    def reduced(unit: Powers) -> Powers:
        for pivot, row in rows:
            unit = product([(unit, 1), (row, -unit[pivot] / row[pivot])]) if pivot in unit else unit
        return unit

    for place, unit in enumerate(units):
        row = reduced({**unit, f" {place}": -1})
        if pivots := [label for label in row if label != TIME and label[0] != " "]:
            rows.append((min(pivots, key=lambda label: (label not in wanted, label)), row))
    left = reduced(wanted)
    rest = {label: power for label, power in left.items() if label[0] != " "}
    return {int(label): power for label, power in left.items() if label not in rest}, rest


def _multiplied(factors: Iterable[tuple[Size, float]]) -> Size:
    """Dividing by a size is largest where that is typical: its least values are near 0, and say nothing."""
    total = np.ones(3)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        for size, power in factors:
            total *= np.power(size if power > 0 else (size.most, size.most, size.typical), power)
    return Size(*total.tolist())
