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
from scipm_asp.data.columns import ExpectedColumns
from scipm_asp.data.types import Dataset
from scipm_asp.estimation.families import FAMILIES
from scipm_asp.estimation.measured import Measured
from scipm_asp.estimation.noise import VariableNoise
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.types import Problem, Values
from scipm_asp.estimation.unknowns import group_name
from scipm_asp.expressions.tree import Expr
from scipm_asp.fitting.types import Fit
from scipm_asp.library import dump_library, parse_library
from scipm_asp.library.load import parse_format_1
from scipm_asp.library.types import Library
from scipm_asp.store import Store
from scipm_asp.structure import Structure

_Count = Annotated[str, msgspec.Meta(pattern="^0x[0-9a-f]+$")]  # Python limits how many decimal digits it reads
_Line = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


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
    `origins` has each experiment's file, and the line of each variable's rows. `preferences` are the last weights
    of instances that the search learned.
    """

    structures: _Count | None = None
    size_penalties: list[float] = field(default_factory=list)
    counted_by_size: bool = False
    ending: Literal["finished", "stalled", "max-fits", "time-limit", "stopped", "unfinished"] = "unfinished"
    seconds: Annotated[float, msgspec.Meta(ge=0, le=1e12)] = 0.0
    first_stage: int = 0
    origins: list[tuple[str, dict[str, list[_Line]]]] = field(default_factory=list)
    preferences: dict[str, float] = field(default_factory=dict)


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
    expected = ExpectedColumns(library)
    started = {name for name, state in expected.states.items() if not isinstance(state.initial, Expr)}
    return variables.keys() >= {*data.columns, *data.fitted_initial} and all(
        e.inputs.keys() == inputs
        and e.constants.keys() >= {use.column for use in (*expected.constants, *expected.starting)}
        and e.groups.keys() >= {use.column for use in expected.groups}
        and e.row_values.keys() >= {use.column for name in data.columns for use in expected.noise.get(name, ())}
        and {*e.initial, *data.fitted_initial} >= started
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
    continues = settings.holdout is not None
    if held_out and held_out.columns.keys() != data.columns.keys():
        raise store.damaged("its held-out data do not match the fitted ones")
    if continues and (not held_out or len(held_out.experiments) != len(data.experiments)):
        raise store.damaged("it lacks held-out rows")
    return Problem(library, data, settings.loss, held_out, continues, settings.guesses_only), settings


def deviance_of_error(prepared: PreparedData, error: float) -> float:
    """Under a named loss, the error gives the likelihood."""
    return prepared.reference + prepared.observations * math.log(max(error, 1e-300))


def _is_noise_of(noise: VariableNoise, measured: Measured) -> bool:
    scales = [own for own in (noise.knee, noise.floor) if own is not None]
    return (
        noise.family in FAMILIES
        and all(0 < own < math.inf for own in scales)
        and (noise.carry != "dynamics" or measured.is_state)
        and (not noise.wild or set(noise.wild) < set(measured.rows.tolist()))
    )


def _fits_problem(values: Values, prepared: PreparedData, structure: Structure) -> bool:
    data, measured, noise = prepared.problem.data, prepared.measured.values(), values.noise_model
    parameters = prepared.system(structure).parameters.items()
    return (
        (not noise or (len(noise) == len(measured) and all(map(_is_noise_of, noise, measured))))
        and [own.keys() for own in values.initial] == [data.fitted_initial.keys()] * len(data.experiments)
        and values.parameters.keys() == {group_name(name, p, e) for name, p in parameters for e in data.experiments}
    )


def read_fit(store: Store, prepared: PreparedData, fit: Fit) -> Fit:
    """A stored fit, checked against its run, with what format 1 lacks."""
    library, values = prepared.problem.library, fit.values
    for process, entities in fit.structure:
        if process not in library.processes or not library.admits(process, entities):
            raise store.damaged("a fit has an instance that its library lacks")
    if values and not _fits_problem(values, prepared, fit.structure):
        raise store.damaged("a fit's values do not match its library and data")
    if store.format > 1:
        return fit
    deviance = deviance_of_error(prepared, fit.error)
    return fit._replace(deviance=deviance, nll=deviance / 2)
