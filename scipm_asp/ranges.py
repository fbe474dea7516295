"""Parameters' ranges from their units and the sizes of the data, so that a change of unit changes no result."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product as combinations

from scipm_asp.data.sizes import DataSizes, Size, merged, unknown_size
from scipm_asp.data.types import Dataset
from scipm_asp.errors import InputError
from scipm_asp.expressions.tree import Expr, names, walk
from scipm_asp.full_names import FullName, owner_of
from scipm_asp.library.equations import expressions_of
from scipm_asp.library.formulas import formulas_of
from scipm_asp.library.instances import full_name, instances_of
from scipm_asp.library.types import Library, Parameter, Process
from scipm_asp.library.units import TIME, Powers, is_time, named_exponents, parse_unit, product, unit_text
from scipm_asp.structure import Instance

# How far a range reaches past the size of its unit. A capacity or a half-saturation level that is this many times the
# largest measurement changes a rate by 1%. Ranges that were ten times as wide took longer to search, and lost optima.
_REACH = 100.0
# A process that is this many times as fast as the sampling is over between two measurements. Faster ones would add
# only stiff equations.
_RATE_REACH = 20.0
_EXTREME = 1e150  # the square of an end must be a finite number above 0


class DataScales:
    """Gives the parameters of `library` the ranges and the units that follow from `dataset`, the data to be fitted."""

    def __init__(self, library: Library, dataset: Dataset) -> None:
        self._library, self._variables, self._sizes = library, library.variables, DataSizes(library, dataset)
        self.open_starts = self._sizes.open_starts()
        self._resolved: dict[tuple[Instance | str, str], Parameter] = {}

    def parameter(self, owner: Instance | str, key: str) -> Parameter:
        """The parameter `key` of `owner`, an instance or an entity's name, with finite ends and a readable unit."""
        if (owner, key) not in self._resolved:
            parameter = self._declared(owner)[key]
            ranged = self._ranged(owner, key, parameter) if math.isinf(parameter.high - parameter.low) else parameter
            self._resolved[owner, key] = replace(ranged, unit=self._readable(parameter.unit, owner))
        return self._resolved[owner, key]

    def named(self, name: str) -> Parameter:
        """As `parameter`, by the full `name`."""
        owner, key, _ = FullName.parse(name)
        return self.parameter(owner if owner in self._library.entities else Instance.parse(owner), key)

    def check(self) -> None:
        """Raise the error for a range that cannot be derived now, and not in the middle of a search."""
        read = set(names(*self._entity_formulas))
        for instance in self._examples():
            process = self._library.processes[instance.process]
            for name in names(*_expressions(process)):
                if name in process.parameters:
                    self.parameter(instance, name)
                elif owner_of(name):
                    read.add(full_name(name, instance, process))
        for name in sorted(read):
            if owner_of(name) and name not in self._variables:
                self.named(name)

    def _examples(self) -> Iterator[Instance]:
        """The instances that the library names, and one for each entity in each role that it can fill."""
        entities = self._library.entities
        yield from (instance for instance, _ in self._library.parameters)
        for name, process in self._library.processes.items():
            for role, entity in combinations(process.roles, entities):
                yield from next(([i] for i in instances_of(name, process, entities, {role: entity})), [])

    def _declared(self, owner: Instance | str) -> Mapping[str, Parameter]:
        if isinstance(owner, str):
            return self._library.entities[owner].parameters
        declared = self._library.processes[owner.process].parameters
        return {key: self._library.parameters.get((owner, key), parameter) for key, parameter in declared.items()}

    def _ranged(self, owner: Instance | str, key: str, parameter: Parameter) -> Parameter:
        low, high = parameter.low, parameter.high
        expected = [parameter.guess or 0.0, *(parameter.prior.arguments if parameter.prior else ())]
        stated = max(abs(value) for value in (*expected, low, high) if math.isfinite(value))
        if parameter.unit.strip():
            size, reach = self._size(owner, key, parameter)
        else:
            size, reach = Size(*[stated or 1.0] * 3), _REACH
        far = max(size.most * reach, 10 * stated)
        stated_ends = math.isfinite(low) and (low, high) != (0, math.inf), math.isfinite(high)
        if (low, high) == (0, math.inf) and self._divides(owner, key):
            low = min([size.least, *filter(None, map(abs, expected))]) / _REACH
        if not 1 / _EXTREME < far < _EXTREME:
            cause = f"the range of {owner}.{key} would reach {far:.3g}, which is too extreme to compute with"
            raise InputError(cause, mend="Give the data in units that bring their values nearer to 1.")
        return replace(parameter, low=max(low, -far), high=min(high, far), stated_ends=stated_ends)

    def _size(self, owner: Instance | str, key: str, parameter: Parameter) -> tuple[Size, float]:
        """The size of the parameter's unit, over the ranges of any fitted powers, and how far to reach past it."""
        entities, declared = _entities(owner), self._declared(owner)
        ends = {name: (declared[name].low, declared[name].high) for name in named_exponents(parameter.unit)}
        sizes, reach = [], _REACH
        for powers in combinations(*ends.values()):
            unit = self._bound(parse_unit(parameter.unit, dict(zip(ends, powers, strict=True))) or {}, owner)
            size = self._sizes.of_unit(unit, entities)
            if isinstance(size, str):
                at = self._library.entities[owner_of(size) if size in self._variables else entities[0]].where
                mend = f"Or give it a range, with 'parameters: {{\"{owner}.{key}\": [LOW, HIGH]}}' in the library."
                raise unknown_size(f"{owner}.{key}", parameter.unit, size, (parameter.where, at), mend)
            sizes.append(size)
            reach = _RATE_REACH if any(map(is_time, unit)) else reach
        return merged(sizes) or sizes[0], reach

    def _bound(self, unit: Powers, owner: Instance | str) -> Powers:
        """The unit with full names for the variables of roles, or for the entity's own."""

        def full(label: str) -> str:
            if isinstance(owner, str):
                own = f"{owner}.{label}"
                return own if own in self._variables and not self._is_label(label, owner) else label
            process = self._library.processes[owner.process]
            return full_name(label, owner, process) if owner_of(label) in process.roles else label

        return product(({full(label): power}, 1) for label, power in unit.items())

    def _is_label(self, label: str, entity: str) -> bool:
        units = (parse_unit(variable.unit) for variable in self._library.entities[entity].variables.values())
        return is_time(label) or any(label in (unit or ()) for unit in units)

    def _divides(self, owner: Instance | str, key: str) -> bool:
        """Whether the parameter is in a divisor or a logarithm, where 0 has no meaning."""
        if isinstance(owner, Instance):
            return key in self._divisors[owner.process]
        kind = self._library.entities[owner].type
        return f"{owner}.{key}" in self._divisors[""] or any(
            f"{role}.{key}" in self._divisors[name]
            for name, process in self._library.processes.items()
            for role, types in process.roles.items()
            if kind in types
        )

    @cached_property
    def _entity_formulas(self) -> list[Expr]:
        return [formula for variable in self._variables.values() for _, formula in formulas_of(variable)]

    @cached_property
    def _divisors(self) -> dict[str, set[str]]:
        """The names in divisors and logarithms, for each process, and under "" for the entities' formulas."""
        found = {"": _in_divisors(self._entity_formulas)}
        for name, process in self._library.processes.items():
            found[name] = _in_divisors(_expressions(process))
            for equation in reversed(process.equations):
                if not equation.rate and equation.target in found[name]:
                    found[name].update(names(equation.expression))
        return found

    def _readable(self, text: str, owner: Instance | str) -> str:
        """The unit in the words of the data's headers or of the entities, where they have some."""
        written = parse_unit(text) or {}
        unit = product((self._spelt(label, owner), power) for label, power in self._bound(written, owner).items())
        return text if unit == written else unit_text(unit)

    def _spelt(self, label: str, owner: Instance | str) -> Powers:
        if label == TIME:
            return self._sizes.header_unit(TIME) or {label: 1}
        if label in self._variables:
            entity = owner_of(label)
            alone = len(self._library.entities[entity].variables) == 1
            return self._sizes.unit_of(label) or {entity if alone else label: 1}
        return self._sizes.unit_behind(label, _entities(owner)) or {label: 1}


def _entities(owner: Instance | str) -> tuple[str, ...]:
    return owner.entities if isinstance(owner, Instance) else (owner,)


def _expressions(process: Process) -> list[Expr]:
    return [expression for expression, _ in expressions_of(process)]


def _in_divisors(expressions: list[Expr]) -> set[str]:
    return set(names(*(node.args[-1] for node in walk(expressions) if node.op in ("div", "log", "log10"))))
