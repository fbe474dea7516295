"""Find the mechanism behind a time series.

Each public name is imported when it is first used, so that counting never waits for the fitter to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scipm_asp.api import Interrupted, Model, Run, open_run, solve
    from scipm_asp.checking import check
    from scipm_asp.errors import InputError
    from scipm_asp.exchange import import_model, load_library
    from scipm_asp.learning import evaluate, learn
    from scipm_asp.library import parse_library
    from scipm_asp.library.types import Library
    from scipm_asp.space import Space
    from scipm_asp.structure import Structure

__all__ = [
    "InputError",
    "Interrupted",
    "Library",
    "Model",
    "Run",
    "Space",
    "Structure",
    "check",
    "evaluate",
    "import_model",
    "learn",
    "load_library",
    "open_run",
    "parse_library",
    "solve",
]
# The lightest come first.
_HOMES = ("errors", "structure", "exchange", "library", "library.types", "space", "checking", "api", "learning")


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{home}"), name, None):
            return found
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
