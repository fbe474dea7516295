"""A PEtab problem of version 1 or 2 to a network and its data."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from scipm_asp.errors import InputError, unknown
from scipm_asp.exchange.conditions import Period, Record, add_conditions
from scipm_asp.exchange.formulas import parse_formula
from scipm_asp.exchange.network import Network
from scipm_asp.exchange.observables import add_measurements
from scipm_asp.exchange.parameters import add_parameters
from scipm_asp.exchange.sbml import read_sbml
from scipm_asp.exchange.tables import Row, by_id, items, mapping, path_to, paths, read_rows, text_of
from scipm_asp.expressions.parse import excerpt
from scipm_asp.expressions.tree import Expr, symbol
from scipm_asp.library.nodes import Node

Conditions = dict[str, dict[str, Expr]]  # the value of each target, by condition


class Translation(NamedTuple):
    """A network, the rows of each experiment's data, and the parameter table."""

    network: Network
    data: dict[str, list[Record]]
    parameters: dict[str, Row]


def read_petab(document: Node) -> Translation:
    """Translate the problem that a PEtab YAML file describes."""
    files, version = _files(document)
    network = read_sbml(_model_file(files, document))
    network.lasting = version > 1
    for row in read_rows(paths(files.get("mapping_files")), "petabEntityId"):
        _add_alias(network, row)
    parameters = by_id(read_rows(paths(files.get("parameter_files")), "parameterId", "estimate"), "parameterId")
    add_parameters(network, parameters)

    measurements = read_rows(paths(files.get("measurement_files")), "observableId", "time", "measurement")
    if not measurements:
        raise InputError("the problem has no measurements", document.where)
    read_experiments = _experiments_1 if version == 1 else _experiments_2
    experiments, measured = read_experiments(files, measurements, network)
    data = add_conditions(network, experiments)
    observables = read_rows(paths(files.get("observable_files")), "observableId", "observableFormula", "noiseFormula")
    add_measurements(network, by_id(observables, "observableId"), measured, data, experiments)
    return Translation(network, data, parameters)


def _files(document: Node) -> tuple[dict[str, Node], int]:
    """The entries that name files, by the keys of version 2, and the version."""
    fields = mapping(document)
    version = text_of(fields["format_version"]) if "format_version" in fields else "1"
    if version.partition(".")[0] not in ("1", "2"):
        raise InputError(f"PEtab version '{version}' is not supported", fields["format_version"].where)
    for name, extension in (mapping(fields["extensions"]) if "extensions" in fields else {}).items():
        required = mapping(extension).get("required")
        if required is None or text_of(required).lower() != "false":
            raise InputError(f"the PEtab extension '{name}' is not supported", extension.where)
    problems = items(fields.get("problems"))
    if len(problems) > 1:
        raise InputError("a problem with several models is not supported", problems[1].where)
    if "parameter_file" in fields:
        fields["parameter_files"] = fields["parameter_file"]
    return fields | (mapping(problems[0]) if problems else {}), int(version[0])


def _model_file(files: Mapping[str, Node], document: Node) -> Path:
    locations = items(files.get("sbml_files"))
    for entry in mapping(files["model_files"]).values() if "model_files" in files else ():
        model = mapping(entry)
        if (language := text_of(model["language"]) if "language" in model else "sbml").lower() != "sbml":
            raise InputError(f"the model language '{language}' is not supported", entry.where, "Export it as SBML.")
        locations = locations + items(model.get("location"))
    if not locations:
        raise InputError("the problem names no SBML model", document.where)
    if len(locations) > 1:
        raise InputError("a problem with several models is not supported", locations[1].where)
    return path_to(text_of(locations[0]), locations[0].where)


def _add_alias(network: Network, row: Row) -> None:
    """Move a constant, such as a reaction's local parameter, to the id that the tables use for it."""
    alias = row.text("petabEntityId")
    if (name := row.text("modelEntityId", alias)) == alias:
        return
    if name not in network.ids:
        raise unknown("modelEntityId", name, network.ids, row.where)
    if alias in network.ids or name in network.rules or name in network.states:
        raise InputError(f"mapping '{alias}' to '{name}' is not supported", row.where, "Map a new id to a constant.")
    network.initial[alias], network.rules[name] = network.initial.pop(name), symbol(alias)


def _change(network: Network, target: str, value: str, row: Row) -> tuple[str, Expr]:
    """What a condition sets, once that is known to be allowed."""
    formula = parse_formula(value, row.where)
    network.check_names([(formula, row.where)])
    target, formula = network.assignment(target, formula)
    if target in network.rules or target in network.parameters:
        reason = "has an assignment rule" if target in network.rules else "is in the parameter table"
        raise InputError(f"a condition cannot set '{target}', which {reason}", row.where)
    network.initial.setdefault(target, None)  # it may be a parameter that only observables read
    network.places.setdefault(target, row.where)
    return target, formula


def _check_id(name: str, row: Row) -> None:
    if not name.isidentifier():
        raise InputError(
            f"'{excerpt(name)}' is not an id", row.where, "Use letters, digits and '_', but no digit first."
        )


def _condition(conditions: Conditions, name: str, row: Row) -> dict[str, Expr]:
    if name not in conditions:
        raise unknown("condition", name, conditions, row.where)
    return conditions[name]


def _experiments_1(
    files: Mapping[str, Node], measurements: list[Row], network: Network
) -> tuple[dict[str, list[Period]], dict[str, list[Row]]]:
    """The periods and the measurements of each pair of a pre-equilibration and a simulation condition."""
    conditions: Conditions = {}
    for name, row in by_id(read_rows(paths(files.get("condition_files")), "conditionId"), "conditionId").items():
        _check_id(name, row)
        targets = [column for column in row.cells if column not in ("conditionId", "conditionName")]
        conditions[name] = dict(_change(network, target, row.cells[target], row) for target in targets)
    pairs = defaultdict(list)
    for row in measurements:
        pairs[row.text("preequilibrationConditionId", ""), row.text("simulationConditionId")].append(row)
    uses = Counter(during for _, during in pairs)
    experiments, measured = {}, {}
    for (before, during), rows in pairs.items():
        name = f"{during} after {before}" if before and uses[during] > 1 else during
        steps = [(-math.inf, before), (0.0, during)] if before else [(0.0, during)]
        experiments[name] = [Period(time, _condition(conditions, own, rows[0])) for time, own in steps]
        measured[name] = rows
    return experiments, measured


def _experiments_2(
    files: Mapping[str, Node], measurements: list[Row], network: Network
) -> tuple[dict[str, list[Period]], dict[str, list[Row]]]:
    """The periods and the measurements of each experiment that has measurements."""
    conditions: Conditions = defaultdict(dict)
    for row in read_rows(paths(files.get("condition_files")), "conditionId", "targetId", "targetValue"):
        change = _change(network, row.text("targetId"), row.text("targetValue"), row)
        _join(conditions[row.text("conditionId")], dict([change]), row)
    steps: dict[str, dict[float, dict[str, Expr]]] = defaultdict(lambda: defaultdict(dict))
    for row in read_rows(paths(files.get("experiment_files")), "experimentId", "time"):
        if row.number("time") == math.inf:
            raise InputError("a period cannot start at time inf", row.where)
        _check_id(row.text("experimentId"), row)
        changes = steps[row.text("experimentId")][row.number("time")]
        if "conditionId" in row.cells:
            _join(changes, _condition(conditions, row.text("conditionId"), row), row)
    experiments, measured = {}, defaultdict(list)
    for row in measurements:
        if (name := row.text("experimentId", "")) and name not in steps:
            raise unknown("experiment", name, steps, row.where)
        measured[name].append(row)
    for name in measured:
        periods = [Period(time, changes) for time, changes in sorted(steps.get(name, {}).items())]
        experiments[name] = periods if periods and periods[-1].time > -math.inf else [*periods, Period(0.0, {})]
    return experiments, measured


def _join(changes: dict[str, Expr], more: dict[str, Expr], row: Row) -> None:
    for target in changes.keys() & more.keys():
        raise InputError(f"'{target}' is set twice at one time", row.where, "Remove one.")
    changes |= more
