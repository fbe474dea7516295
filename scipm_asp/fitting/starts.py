"""Where descents begin: at random, at related structures' values, or near the best so far."""

from collections.abc import Sequence

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.fitting.objective import Objective
from scipm_asp.fitting.types import Values

# The shares of random values that are drawn on the linear scale, and put at the top of their range, where optima
# often are. The rest are drawn on the search scale.
_LINEAR, _AT_TOP = 0.25, 0.2
_LIKE_DATA = 0.7  # the share of measured states' random initial values that are one of their measurements
_REDRAWN = 0.3
_JITTER = 0.03


def _namesake(name: str) -> str:
    """A parameter's name without its process."""
    return name[max(name.find("("), 0) :]


class Starts:
    def __init__(self, objective: Objective, seed: list[int]) -> None:
        self._objective, self._box, self._rng = objective, objective.box, np.random.default_rng(seed)

    def random(self, count: int, at_data: float) -> Floats:
        """In a share `at_data` of these, measured states begin at their first measurement."""
        box, first = self._box, self._objective.first_measured
        uniform, kind = self._rng.random((2, count, len(first)))
        values = np.where(kind < _LINEAR, box.low + uniform * (box.high - box.low), box.value(uniform))
        values = np.where(kind > 1 - _AT_TOP, box.high, values)
        if (measured := np.isfinite(first)).any():
            guess = np.where(kind < _LIKE_DATA, self._objective.quantiles(uniform), box.value(uniform))
            guess = np.where(self._rng.random((count, 1)) < at_data, first, guess)
            values = np.where(measured, guess, values)
        return box.clip(values)

    def hinted(self, hints: Sequence[Values], each: int) -> Floats:
        """Several starts for each hint, which keep its values and differ in those that it lacks.

        In the first two, these are as near 0 as they go, which as a rule switches off what they govern; in the others
        they are random. All but the first borrow some from a namesake on the same entities in another process.
        """
        objective = self._objective
        known = np.array([objective.vector(hint) for hint in hints])[:, None]
        wanted = [_namesake(name) for _, name in objective.unknowns]
        offers = [{_namesake(name): value for name, value in hint.parameters.items()} for hint in hints]
        borrowed = np.array([[offer.get(name, np.nan) for name in wanted] for offer in offers])[:, None]
        fresh = self.random(len(hints) * each, 1.0).reshape(len(hints), each, -1)
        fresh[:, :2] = 0.0
        borrows = self._rng.random(fresh.shape) < np.append([0, 1], np.linspace(1, 0.3, each - 2))[:, None]
        fresh = np.where(borrows & np.isfinite(borrowed), borrowed, fresh)
        starts = self._box.clip(np.where(np.isfinite(known), known, fresh)).reshape(-1, len(wanted))
        return np.array(list({start.tobytes(): start for start in starts}.values()))

    def jittered(self, values: Floats) -> Floats:
        spread = _JITTER * self._rng.uniform(0.3, 2, (len(values), 1))
        return self._box.value(self._box.position(values) + spread * self._rng.standard_normal(values.shape))

    def shaken(self, values: Floats) -> Floats:
        """The points, each with a few values drawn afresh."""
        order = self._rng.random(values.shape)
        redrawn = (order < _REDRAWN) | (order == order.min(axis=1, keepdims=True))
        return np.where(redrawn, self.random(len(values), 0.0), values)
