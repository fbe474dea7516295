"""Free-running fits of chaotic systems, by a growing horizon.

A chaotic system's true trajectory lies in a basin far too narrow to hit. So the simulation is nudged to the data only
after a horizon, which moves from each experiment's start to its end, and each descent begins where the last one ended.
Without this, such a system passes for one with noise in its dynamics, where idle processes gain by damping the errors.
"""

import math

import numpy as np

from scipm_asp.dynamics.compiled import PRECISE
from scipm_asp.estimation.noise import NoiseModel, nudged
from scipm_asp.estimation.problem import estimation
from scipm_asp.fitting.multistart import FIELD, OTHER_BASIN, MultiStart, misfit
from scipm_asp.fitting.noise_choice import with_best_noise
from scipm_asp.fitting.points import Points, unjudged
from scipm_asp.fitting.strategy import ROUGH
from scipm_asp.fitting.types import Fit, Leader, Task
from scipm_asp.structure import Structure

_ACCURACY = ROUGH._replace(tolerance=1e-5)
_DESCENT = {"iterations": 30, "settled": 3e-4, "damping": 0.01, "nudging": 0.7}  # the valley is narrow and curved
_SETBACK = 1.06  # the multiple of the misfit which shows that the model cannot follow the data without nudging
_KNEES = 100, 10, 1  # as multiples of those that are aimed at
_SHORTEST = 0.02  # share of an experiment, by which the horizon must be able to move
# A simulation has lost a trajectory at this multiple of its misfit. On very precise data any loose integration has
# that, so the misfit must also be large in itself.
_ASTRAY, _LEAST_ASTRAY = 2.0, 0.01


def may_be_chaotic(search: MultiStart, task: Task, earlier: Fit, best: float) -> bool:
    """Whether a growing horizon could change the winner. It costs about as much as the rest of an attempt."""
    leader, problem = task.leader, search.problem
    if search.sensitive or not task.explores or not leader:
        return task.patience > 0
    if leader.sensitive:
        return not earlier.sensitive and earlier.k <= leader.k  # which holds for a first fit too
    if earlier.deviance == leader.deviance:
        return task.starts > 0
    lead, own, led = float(misfit(problem.prepared, leader.deviance)), set(task.structure), set(leader.structure)
    if not nudged(leader.noise) and (own < led or own > led):
        return best > OTHER_BASIN * lead  # the leader may owe its place to luck alone
    return nudged(problem.noise) and problem.k <= leader.k and best < lead


def on_track(search: MultiStart, task: Task) -> tuple[MultiStart, Points] | None:
    """A search under a chaotic leader's noise, and where it ends, if a warm start has the leader's trajectory already.

    That is so where a process is only added.
    """
    if not task.warm_starts or not task.leader or not task.leader.sensitive:
        return None
    prepared = search.problem.prepared
    track = search.on(estimation(prepared, task.structure, task.leader.noise))
    track.sensitive = True
    starts = track.run(unjudged(track.starts.warm(task.warm_starts, 2)[:FIELD]), PRECISE, True)
    if not starts.best < _ASTRAY * misfit(prepared, task.leader.deviance):
        return None
    return track, track.run(starts[:1], PRECISE, True, **_DESCENT | {"nudging": 0.0})


def _toward(search: MultiStart, structure: Structure, point: Points, noise: NoiseModel) -> tuple[MultiStart, Points]:
    """The free-running optimum under another noise. Its knees come down by degrees, as each narrows the valley."""
    for factor in _KNEES if any(one.knee for one in noise) else _KNEES[-1:]:
        own = tuple(one._replace(knee=one.knee and factor * one.knee, carry=None, environmental=False) for one in noise)
        search, before = search.on(estimation(search.problem.prepared, structure, own)), search.problem
        point = search.run(unjudged(search.taking(before, point.values)), PRECISE, True, **_DESCENT | {"nudging": 0.0})
    return search, point


def _lengthen(search: MultiStart, structure: Structure, best: Points) -> tuple[MultiStart, Points] | None:
    """A search under the stated noise, and its free-running optimum, if it has one that may beat the `best` so far."""
    prepared, noise = search.problem.prepared, search.problem.noise
    if not search.nudges or not search.strategy.horizons or nudged(prepared.stated_noise):
        return None
    if not nudged(noise) and best.best < search.run(best[:1], ROUGH, True, nudging=_DESCENT["nudging"]).best:
        return None  # nudging only adds noise to a trajectory that follows the data already
    stated = tuple(own._replace(wild=chosen.wild) for own, chosen in zip(prepared.stated_noise, noise, strict=True))
    free = search.on(estimation(prepared, structure, stated))
    starts = free.taking(search.problem, np.vstack([best.values[:2], search.nudged_leaders])[:FIELD])
    point = free.run(free.descend(unjudged(starts), search.strategy.nudged[:1])[:1], ROUGH, True, **_DESCENT)
    least, horizon, stride = point.best, 0.0, 1 / search.strategy.horizons
    while horizon < 1:
        found = free.run(point, _ACCURACY, True, horizon=min(horizon + stride, 1), **_DESCENT)
        if found.best < _SETBACK * least:
            point, least, horizon = found, min(least, found.best), horizon + stride
        elif (stride := stride / 2) < _SHORTEST:
            return None
    free.sensitive = free.run(point, ROUGH, True).best > max(_ASTRAY * point.best, _LEAST_ASTRAY)
    return free, point


def free_running(search: MultiStart, task: Task, best: Points) -> tuple[MultiStart, Points] | None:
    """The optimum that a growing horizon finds, if any, with the search under the noise that is chosen there."""
    structure, leader = task.structure, task.leader
    if not (found := _lengthen(search, structure, best)):
        return None
    free, point = found
    if leader and (leader.sensitive or not nudged(leader.noise)):
        return with_best_noise(*_toward(free, structure, point, leader.noise), structure, leader)
    # A nudged leader's noise would lead back to nudging.
    return with_best_noise(free, point, structure, Leader(structure, math.inf, 0, free.problem.noise))
