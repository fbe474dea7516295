"""What is to be fitted, and the values that a fit finds. All of it can be pickled and sent to another machine."""

from dataclasses import dataclass
from typing import NamedTuple

from scipm_asp.data.types import Dataset
from scipm_asp.estimation.noise import NoiseModel
from scipm_asp.library.types import Library


@dataclass(frozen=True, eq=False)
class Problem:
    """What all fits of a run share.

    If `continues`, the held-out rows follow on from the fitted experiments. If `guesses_only`, the library's guesses
    are scored as they are.
    """

    library: Library
    data: Dataset
    loss: str = "auto"
    held_out: Dataset | None = None
    continues: bool = False
    guesses_only: bool = False


class Values(NamedTuple):
    """Fitted parameters, the fitted initial values of each experiment, and the noise's values under its model.

    A parameter with a value for each group has a name for each, as `group_name` gives it.
    """

    parameters: dict[str, float]
    initial: list[dict[str, float]]
    noise: dict[str, float] = {}
    noise_model: NoiseModel = ()
