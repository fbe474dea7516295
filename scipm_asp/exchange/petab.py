"""A PEtab problem of version 1 or 2 to a network and its data."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from scipm_asp.errors import InputError, unknown
from scipm_asp.exchange.conditions import Record, add_conditions
from scipm_asp.exchange.experiments import ExperimentReader
from scipm_asp.exchange.network import Network
from scipm_asp.exchange.observables import add_measurements, read_observables
from scipm_asp.exchange.parameters import add_parameters
from scipm_asp.exchange.sbml import read_sbml
from scipm_asp.exchange.tables import Row, by_id, items, mapping, path_to, paths, read_rows, text_of
from scipm_asp.expressions.tree import names, symbol
from scipm_asp.library.nodes import Node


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
    observables = read_observables(paths(files.get("observable_files")))
    outputs = names(*(formula for own in observables.values() for formula in (own.formula, own.sd)))
    reader = ExperimentReader(network, outputs, paths(files.get("condition_files")))
    if version == 1:
        experiments = reader.version_1(measurements)
    else:
        experiments = reader.version_2(measurements, paths(files.get("experiment_files")))
    data = add_conditions(network, experiments, document.where)
    add_measurements(network, observables, experiments, data)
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
