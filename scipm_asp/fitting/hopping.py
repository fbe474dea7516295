"""Basin hopping in a population: the best optima so far are moved, the moved points descend, and the best are kept."""

import numpy as np

from scipm_asp.fitting.multistart import FIELD, MultiStart
from scipm_asp.fitting.points import Points, unjudged

_SAME = 0.1  # optima whose deviances differ by less are taken for one, so that a flat valley cannot fill the population
_PROGRESS = 0.6  # the fall in deviance, and for large data the share of the misfit, that a generation must bring
_PROGRESS_SHARE = 2e-3


def _population(search: MultiStart, points: Points) -> Points:
    points, step = points.ranked(), _SAME / search.problem.prepared.observations
    return points[np.diff(np.log(points.misfits), prepend=-np.inf) > step][: search.strategy.parents]


def hop(search: MultiStart, points: Points, patience: int, seconds: float) -> Points:
    """The best optima, after `patience` generations without progress or when the search has taken so many `seconds`."""
    strategy, idle = search.strategy, 0
    progress = 1 + max(_PROGRESS / search.problem.prepared.observations, _PROGRESS_SHARE)
    population = _population(search, search.descend(points, strategy.race[1:]) or points)
    while population and strategy.children and idle < patience and search.work.seconds < seconds:
        children = unjudged(search.starts.moved(population.values, strategy.children))
        if search.nudges:
            children = search.descend(children[:FIELD], strategy.warm_nudged) + children[FIELD:]
        found = search.descend(children, strategy.race)
        idle = 0 if found.best * progress < population.best else idle + 1
        population = _population(search, population + found)
    return population
