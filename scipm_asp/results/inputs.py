"""All that decides a run's results, and how it is written to the run folder."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

from scipm_asp.data import dump_dataset, parse_dataset
from scipm_asp.fitting.types import Problem
from scipm_asp.library import dump_library, parse_library


@dataclass(frozen=True)
class Settings:
    """The options that can change a run's results. `search` is the strategy that was used, never "auto"."""

    search: str
    loss: str
    rank: str
    seed: int
    effort: float
    max_fits: int | None
    only: list[str]
    holdout: float | None
    version: str = version("scipm-asp")


def write_inputs(problem: Problem, settings: Settings, encodings: Mapping[str, str]) -> dict[str, str]:
    """The texts of a run's input files, by name."""
    return {
        "settings.json": json.dumps(asdict(settings), indent=1) + "\n",
        "library.yaml": dump_library(problem.library),
        "data.json": dump_dataset(problem.data),
        **({"held_out.json": dump_dataset(problem.held_out)} if problem.held_out else {}),
        **{f"encodings/{name}": text for name, text in encodings.items()},
    }


def read_inputs(texts: Mapping[str, str], folder: Path) -> tuple[Problem, Settings]:
    settings = Settings(**json.loads(texts["settings.json"]))
    library = parse_library(texts["library.yaml"], str(folder / "inputs" / "library.yaml"))
    library = replace(library, encodings=folder / "inputs" / "encodings")
    held_out = parse_dataset(texts["held_out.json"]) if "held_out.json" in texts else None
    problem = Problem(library, parse_dataset(texts["data.json"]), settings.loss, held_out, settings.holdout is not None)
    return problem, settings
