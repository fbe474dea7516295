"""All that decides a run's results, and how it is written to the run folder and read from it."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from typing import Annotated, Literal

import msgspec
import numpy as np

from scipm_asp.data import dump_dataset, parse_dataset
from scipm_asp.data.types import Dataset
from scipm_asp.estimation.families import FAMILIES
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.types import Problem
from scipm_asp.fitting.types import Fit
from scipm_asp.library import dump_library, parse_library
from scipm_asp.library.load import parse_format_1
from scipm_asp.library.types import Library
from scipm_asp.store import Store

_Count = Annotated[str, msgspec.Meta(pattern="^0x[0-9a-f]+$")]  # Python limits how many decimal digits it reads


@dataclass(frozen=True)
class Settings:
    """The options that can change a run's results. `search` is the strategy that was used, never "auto"."""

    search: Annotated[str, msgspec.Meta(pattern="^[a-z]+$")]
    loss: str
    rank: str
    seed: int
    effort: float
    max_fits: int | None
    only: list[str]
    holdout: float | None
    guesses_only: bool = False
    version: str = version("scipm-asp")


@dataclass(frozen=True)
class Notes:
    """Facts about a search as a whole.

    `structures` is the number of valid ones, and `size_penalties` what `ebic` adds for each size; where the structures
    could not be `counted_by_size`, all sets of instances stand in for them. The search began at `first_stage`.
    `origins` has each experiment's file, and the line of each variable's rows.
    """

    structures: _Count | None = None
    size_penalties: list[float] = field(default_factory=list)
    counted_by_size: bool = False
    ending: Literal["finished", "stalled", "max-fits", "time-limit", "stopped", "unfinished"] = "unfinished"
    seconds: float = 0.0
    first_stage: int = 0
    origins: list[tuple[str, dict[str, list[int]]]] = field(default_factory=list)


def origins(data: Dataset) -> list[tuple[str, dict[str, list[int]]]]:
    return [(e.file, {name: lines.tolist() for name, lines in e.lines.items()}) for e in data.experiments]


def with_origins(data: Dataset, notes: Notes) -> Dataset:
    if len(notes.origins) != len(data.experiments):
        return data
    experiments = (
        replace(e, file=file, lines={n: np.array(own, np.int32) for n, own in lines.items() if len(own) == len(e.time)})
        for e, (file, lines) in zip(data.experiments, notes.origins, strict=True)
    )
    return replace(data, experiments=tuple(experiments))


def dump_settings(settings: Settings) -> str:
    return json.dumps(asdict(settings), indent=1) + "\n"


def write_inputs(problem: Problem, settings: Settings, encodings: Mapping[str, str]) -> dict[str, str]:
    """The texts of a run's input files, by name."""
    return {
        "settings.json": dump_settings(settings),
        "library.yaml": dump_library(problem.library),
        "data.json": dump_dataset(problem.data),
        **({"held_out.json": dump_dataset(problem.held_out)} if problem.held_out else {}),
        **{f"encodings/{name}": text for name, text in encodings.items()},
    }


def _fits_library(data: Dataset, library: Library) -> bool:
    variables = library.variables
    inputs = {name for name, variable in variables.items() if variable.kind == "input"}
    return variables.keys() >= {*data.columns, *data.fitted_initial} and all(
        e.observed.keys() == data.columns.keys()
        and e.inputs.keys() == inputs
        and variables.keys() >= {*e.initial, *e.doses, *e.infusions}
        for e in data.experiments
    )


def read_inputs(store: Store) -> tuple[Problem, Settings]:
    texts, folder = store.inputs(), store.folder / "inputs"
    for name in {"settings.json", "library.yaml", "data.json"} - texts.keys():
        raise store.damaged(f"it has no {name}")
    settings = store.checked(texts["settings.json"], Settings, text=True)
    library = (parse_format_1 if store.format == 1 else parse_library)(
        texts["library.yaml"], str(folder / "library.yaml")
    )
    library = replace(library, encodings=folder / "encodings")
    data = parse_dataset(texts["data.json"])
    held_out = parse_dataset(texts["held_out.json"]) if "held_out.json" in texts else None
    if not all(_fits_library(own, library) for own in (data, held_out) if own):
        raise store.damaged("its data do not match its library")
    return Problem(
        library, data, settings.loss, held_out, settings.holdout is not None, settings.guesses_only
    ), settings


def deviance_of_error(prepared: PreparedData, error: float) -> float:
    """Under a named loss, the error gives the likelihood."""
    return prepared.reference + prepared.observations * math.log(max(error, 1e-300))


def read_fit(store: Store, prepared: PreparedData, fit: Fit) -> Fit:
    """A stored fit, checked against its run, with what format 1 lacks."""
    library, values = prepared.problem.library, fit.values
    for process, entities in fit.structure:
        if process not in library.processes or not library.admits(process, entities):
            raise store.damaged("a fit has an instance that its library lacks")
    if values:
        known = all(own.family in FAMILIES for own in values.noise_model) and len(values.noise_model) in (
            0,
            len(prepared.measured),
        )
        states, parameters = (
            prepared.problem.data.fitted_initial.keys(),
            prepared.system(fit.structure).parameters.keys(),
        )
        whole = len(values.initial) == len(prepared.problem.data.experiments) and all(
            own.keys() == states for own in values.initial
        )
        if not (known and whole and {name.partition("[")[0] for name in values.parameters} == parameters):
            raise store.damaged("a fit's values do not match its library and data")
    if store.format > 1:
        return fit
    deviance = deviance_of_error(prepared, fit.error)
    return fit._replace(deviance=deviance, nll=deviance / 2)
