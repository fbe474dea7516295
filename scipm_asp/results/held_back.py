"""The models that would contend for first place, or fit better there, but for a range that the library states."""

from collections.abc import Iterable
from typing import NamedTuple

from scipm_asp.fitting.widening import Limit, widened
from scipm_asp.library.types import InitialRange
from scipm_asp.results.model import Model, score_of
from scipm_asp.scoring import Criterion

EXAMINED = 30  # of the first models; the range that matters is often in one that loses by far
_SECONDS = 1.0  # nominal, for all descents
_GAIN = 3.84  # in deviance: the data reject the limit at the 5% level
_CONTENDS = 6.0  # behind the best by this much, a model has a twentieth of its weight


class HeldBack(NamedTuple):
    """With its `limits` widened, the model of this `rank` would have this `score`, by the criterion of the weights."""

    rank: int
    limits: list[Limit]
    score: float


def _states_ranges(model: Model) -> bool:
    """Whether the library gives any of its ranges. Setting up a model's problem takes far longer than this test."""
    starts = (variable.initial for variable in model.prepared.problem.library.variables.values())
    stated = (any(parameter.stated_ends) for parameter in model.system.parameters.values())
    return any(stated) or any(isinstance(own, InitialRange) for own in starts)


def held_back(models: Iterable[Model], evidence: Criterion) -> list[HeldBack]:
    """Among `models`, of which the best comes first. Those that would score best come first."""
    found, spent, best = [], 0.0, None
    for model in models:
        own = evidence.of(model.score)
        best = own if best is None else best
        if spent < _SECONDS and _states_ranges(model) and (wider := widened(model.problem, model.values)):
            fit, limits, seconds = wider
            score, spent = evidence.of(score_of(model.prepared, fit, model.score.size_penalty)), spent + seconds
            if limits and score < min(own - _GAIN, best + _CONTENDS):
                found.append(HeldBack(model.rank or 0, limits, score))
    return sorted(found, key=lambda own: own.score)
