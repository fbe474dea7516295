"""A first or last measurement that breaks with its neighbours.

A curve bends to meet a wild value at its end, so no residual shows it. It must be suspected from the data alone.
"""

from typing import Any

import numpy as np

from scipm_asp.data.types import Floats

_WINDOW = 8  # measurements from an end
_ODD = 8.0  # times the neighbours' median miss, which is about five standard deviations


def _oddness(time: Floats, values: Floats) -> float:
    """How far the first value misses the line through the next two, as a multiple of what later values do."""
    slopes = np.diff(values) / np.diff(time)
    misses = np.abs(np.diff(slopes) * np.diff(time)[:-1])
    return float(misses[0] / usual) if (usual := np.median(misses[1:])) > 1e-9 * misses[0] else 0.0


def odd_end(experiment: Any, time: Floats, values: Floats) -> int | None:
    """The place of the oddest end of an experiment, if any is odd. Among positive values, so must its logarithm be."""
    found = {}
    for places in np.split(np.arange(len(time)), np.flatnonzero(np.diff(experiment)) + 1):
        for own in (places[:_WINDOW], places[::-1][:_WINDOW]) if len(places) >= _WINDOW else ():
            if np.diff(time[own]).all():  # replicates give each other away
                scales = [values[own], np.log(values[own])] if (values[own] > 0).all() else [values[own]]
                found[int(own[0])] = min(_oddness(time[own], scale) for scale in scales)
    return max((place for place in found if found[place] > _ODD), key=found.__getitem__, default=None)
