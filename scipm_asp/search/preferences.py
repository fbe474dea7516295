"""What the fits so far say of each instance. These are soft constraints: they order the work and rule nothing out."""

from collections.abc import Mapping

import numpy as np

from scipm_asp.structure import Instance, Structure

_FEWEST = 12  # fits from which anything is learned
_WORST = 50.0  # in units of deviance. All structures that trail by more count as equally bad
_RIDGE = 1.0  # as if one more fit had shown each instance to make no difference


def preferences(merits: Mapping[Structure, float]) -> dict[Instance, float]:
    """How much each instance tends to add to a score, by ridge regression. Below 0 it is preferred.

    Args:
        merits: The finite scores of some structures, on the scale of a deviance.
    """
    if len(merits) < _FEWEST:
        return {}
    held = [set(structure) for structure in merits]
    instances = sorted(set.union(*held) - set.intersection(*held))
    design = np.array([[instance in own for instance in instances] for own in held], float)
    design -= design.mean(axis=0)
    behind = np.minimum(np.array(list(merits.values())) - min(merits.values()), _WORST)
    weights = np.linalg.solve(design.T @ design + _RIDGE * np.eye(len(instances)), design.T @ behind)
    return dict(zip(instances, weights.tolist(), strict=True))
