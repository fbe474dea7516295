"""The criteria that rank models."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from scipm_asp.estimation.losses import AUTO, LOSSES


class Score(NamedTuple):
    """All that ranking needs of a model, which has `n` observations.

    `model_k` counts the model's fitted values that can affect them, and `noise_count` those of the noise.
    `size_penalty` is what `ebic` adds for the number of structures that the model was chosen from.
    """

    error: float
    nll: float
    model_k: int
    noise_count: int
    n: int
    loss: str
    size_penalty: float = 0.0
    test_error: float | None = None

    @property
    def k(self) -> int:
        """The named losses leave the noise out, as all their models have the same."""
        return self.model_k + self.noise_count * (self.loss == AUTO)

    @property
    def deviance(self) -> float:
        if self.loss == AUTO:
            return 2 * self.nll
        return self.n * math.log(max(self.error / (1 if LOSSES[self.loss].scaled else self.n), 1e-300))

    @property
    def aic(self) -> float:
        return self.deviance + 2 * self.k

    @property
    def aicc(self) -> float:
        """Infinite where there are too few observations. The noise's values never cancel from the correction."""
        fitted = self.model_k + self.noise_count
        return self.deviance + 2 * fitted * self.n / (self.n - fitted - 1) if self.n > fitted + 1 else math.inf

    @property
    def bic(self) -> float:
        return self.deviance + self.k * math.log(self.n)

    @property
    def ebic(self) -> float:
        return self.bic + self.size_penalty


def size_penalties(counts: Sequence[int]) -> list[float]:
    """From the number of structures of each size, twice the logarithm of the number that are no larger."""
    return [2 * math.log(max(total, 1)) for total in accumulate(counts)]


def size_penalty(penalties: Sequence[float], size: int) -> float:
    return penalties[min(size, len(penalties) - 1)] if penalties else 0.0


class Criterion(NamedTuple):
    """A way to rank models. `evidence` names the criterion that gives their weights, and `guide` the search's.

    Where they are None, the loss's default does.
    """

    label: str
    of: Callable[[Score], float]
    evidence: str | None = None
    guide: str | None = None


CRITERIA = {
    "ebic": Criterion("EBIC", lambda score: score.ebic, "ebic", "ebic"),
    "bic": Criterion("BIC", lambda score: score.bic, "bic", "bic"),
    "aic": Criterion("AIC", lambda score: score.aic, "aic", "aic"),
    "aicc": Criterion("AICc", lambda score: score.aicc, "aicc", "aicc"),
    "nll": Criterion("nll", lambda score: score.nll, guide="nll"),
    "error": Criterion("error", lambda score: score.error, guide="error"),
    "test": Criterion("test error", lambda score: math.inf if score.test_error is None else score.test_error),
}


def default_rank(loss: str) -> str:
    return "ebic" if loss == AUTO else "bic"


def evidence_for(rank: str, loss: str) -> Criterion:
    return CRITERIA[CRITERIA[rank].evidence or default_rank(loss)]


def guide_for(rank: str, loss: str) -> Criterion:
    return CRITERIA[CRITERIA[rank].guide or default_rank(loss)]
