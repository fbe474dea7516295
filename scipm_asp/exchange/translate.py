"""A PEtab problem, a PEtab Select problem or an SBML model to the text of a library and a table of data."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from scipm_asp.exchange.build import EXPERIMENT, LibraryBuilder
from scipm_asp.exchange.conditions import Record
from scipm_asp.exchange.network import TIME
from scipm_asp.exchange.petab import read_petab
from scipm_asp.exchange.sbml import read_sbml
from scipm_asp.exchange.select import read_model_space, with_model_space
from scipm_asp.exchange.tables import mapping, read_document
from scipm_asp.expressions.text import number_text
from scipm_asp.gap_codes import CODES, NO_CODE
from scipm_asp.library import dump_library


class Translated(NamedTuple):
    """A library's text, the columns of its data, the one that splits those into experiments, and the criterion.

    `problem` is the YAML file of the PEtab problem behind it.
    """

    library: str
    data: dict[str, list[str]] | None = None
    by: str | None = None
    rank: str | None = None
    problem: Path | None = None


def translate_sbml(path: Path, optional: Iterable[str]) -> Translated:
    return Translated(dump_library(LibraryBuilder(read_sbml(path)).library(optional)))


def translate_petab(path: Path, optional: Iterable[str]) -> Translated:
    document = read_document(path)
    space = read_model_space(document) if "model_space_files" in mapping(document) else None
    problem = space.problem if space else path
    network, data, parameters = read_petab(read_document(problem))
    builder = LibraryBuilder(network)
    library = builder.library(optional)
    if space:
        library = with_model_space(library, space, parameters, builder.names)
    names = {name: builder.names[name] for name in (*network.columns, *network.inputs, *network.observed)}
    return Translated(dump_library(library), _columns(data, names), EXPERIMENT, space and space.rank, problem)


def _columns(data: Mapping[str, list[Record]], names: Mapping[str, str]) -> dict[str, list[str]]:
    rows = [(name, row) for name, own in data.items() for row in sorted(own, key=lambda row: row[TIME.name])]
    columns = {EXPERIMENT: [name for name, _ in rows]}
    for name, header in {TIME.name: "time", **names}.items():
        columns[header] = [_cell(row[name]) if name in row else "" for _, row in rows]
    return columns


def _cell(value: float) -> str:
    """In PEtab, -999 is a number like any other."""
    return number_text(value) + NO_CODE * (value in CODES)
