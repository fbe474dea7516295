"""Choosing a model's noise from the data, wherever the library leaves it open.

The residuals suggest a change: noise that grows with the value, errors that carry over, or a wild value. The model is
fitted again under it, and BIC decides. So a structure that explains a pattern competes with noise that explains it.
"""

from collections.abc import Iterable

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.estimation.noise import NoiseModel
from scipm_asp.estimation.problem import estimation
from scipm_asp.fitting.multistart import MultiStart
from scipm_asp.fitting.noise_changes import changes, open_variables
from scipm_asp.fitting.points import Points, unjudged
from scipm_asp.fitting.strategy import POLISH
from scipm_asp.structure import Structure

_ROUNDS = 4
_GAINS = 0.3, 0.8  # starts for a new gain or correlation
_DESCENT = {"iterations": 30, "settled": 2e-4, "damping": 0.3}
_TRIAL = POLISH._replace(tolerance=3e-5, floor=1e-5, resolution=100, slides=500)


def _proposals(search: MultiStart, vector: Floats) -> Iterable[list[NoiseModel]]:
    traces, results = search.compiled.record(vector[None], _TRIAL)
    return () if results.outcome[0] else changes(search.problem, vector, search.problem.predicted(traces[0]))


def _refitted(
    search: MultiStart, structure: Structure, noise: NoiseModel, vectors: Floats
) -> tuple[MultiStart, Points]:
    old = search.problem
    trial = MultiStart(estimation(old.prepared, structure, noise), [0])
    places = {(u.name, u.experiment): k for k, u in enumerate(old.unknowns)}
    source = np.array([places.get((u.name, u.experiment), -1) for u in trial.problem.unknowns], np.intp)
    rescaled = (
        trial.problem.of_noise
        & ~trial.problem.box.linear
        & any(a.knee != b.knee for a, b in zip(old.noise, noise, strict=True))
    )
    starts = np.where(
        (source >= 0) & ~rescaled,
        np.append(vectors, np.zeros((len(vectors), 1)), axis=1)[:, source],
        trial.starts.noise,
    )
    if (new := (source < 0) & trial.problem.box.linear).any():
        starts = np.concatenate([np.where(new, gain, starts) for gain in _GAINS])
    found = trial.run(unjudged(starts), _TRIAL, True, **_DESCENT)
    search.compiled.seconds += trial.seconds
    return trial, found


def with_better_noise(
    search: MultiStart, structure: Structure, field: Points, cutoff: float
) -> tuple[MultiStart, Points]:
    """The search under the best noise that can be found from these points, and its points there, best first.

    A model whose misfit is above `cutoff` keeps the noise that it has.
    """
    if not open_variables(search.problem.prepared) or not field or field.best > cutoff:
        return search, field
    tried, others = {search.problem.noise}, np.vstack([field.values[1:2], search.nudged_leaders[:2]])
    best = search.run(field[:1], _TRIAL, True, **_DESCENT) or field[:1]
    first = search
    for _ in range(_ROUNDS):
        for group in _proposals(search, best.values[0]):
            starts = np.vstack([best.values[:1], others]) if search is first else best.values[:4]
            trials = [
                _refitted(search, structure, noise, starts) for noise in dict.fromkeys(group) if noise not in tried
            ]
            tried.update(group)
            if trials and (winner := min(trials, key=lambda trial: trial[1].best))[1].best < best.best:
                search, best = winner
                break
        else:
            break
    return search, (best + field[1:] if search is first else best.distinct(search.problem.box))
