"""The models that could rank first on other data from the same kind of system."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from scipm_asp.structure import Instance, Structure

# A model's weight falls by a factor of e over this much of a criterion such as BIC, where within one data set it
# takes 2. The value gave the best transfer between series of two protists with 40 to 130 observations.
_SPREAD = 16
_SPREAD_PER_OBSERVATION = 1 / 8  # in long series, differences between data sets grow with the differences in fit
_EXAMINED = 3000  # of the best models, since each is compared with all that are better


def rival_weights(structures: Sequence[Structure], criterion: Mapping[Structure, float], n: int) -> np.ndarray:
    """For each structure, its share in the chance to rank first on other data.

    The best places of a ranking are crowded with one model and its useless additions, which hide the real rivals. So
    a model that contains a better one has no share (Occam's window: Madigan and Raftery, 1994). Near ties share alike.

    Args:
        structures: The structures of one run, of which at least one has a finite criterion.
        criterion: Each one's BIC or the like.
        n: The number of observations.
    """
    scores = np.array([criterion[structure] for structure in structures])
    weights, spread, best = np.zeros(len(scores)), max(_SPREAD, _SPREAD_PER_OBSERVATION * n), scores.min()
    better: list[frozenset[Instance]] = []
    for place in np.argsort(scores, kind="stable")[:_EXAMINED]:
        own = frozenset(structures[place])
        if not any(map(own.issuperset, better)):
            better.append(own)
            weights[place] = math.exp((best - scores[place]) / spread)
    return weights / weights.sum()
