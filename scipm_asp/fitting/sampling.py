"""Drawing values that follow the likelihood, for the bands of forecasts.

Normal draws leave the curved valleys in which fitted values lie. So each draw is a short Markov chain from the optimum,
whose proposals keep the normal approximation (preconditioned Crank-Nicolson; Cotter and others, 2013): where that is
right all are accepted, and elsewhere the likelihood decides.
"""

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import Accuracy
from scipm_asp.fitting.curvature import Curvature, Spread

_ACCURACY = Accuracy(tolerance=1e-5, floor=1e-5, steps=2000, ceiling=1e15, resolution=200, slides=5000)
_STRIDES = 6 * (1.0, 0.5, 0.2, 0.5)  # the share of each proposal that is new
_SECONDS = 2.0  # nominal, after which the chains end early
_WIDEST = 0.3  # the largest standard deviation of a proposal, as a share of the range on the search scale
_LEAST_DOF = 3.0
_RARE = 0.025  # the share of draws below a 95% interval


def draws(curvature: Curvature, spread: Spread, count: int, rng: np.random.Generator) -> Floats:
    """`count` vectors. The prior is flat on a logarithmic scale that turns linear within two standard errors of 0."""
    problem, vector = curvature.problem, curvature.vector
    box, compiled = problem.box, problem.compiled()
    knee = np.where((box.low <= 0) & curvature.identifiable, np.maximum(box.knee, 2 * np.sqrt(spread.plain)), box.knee)
    low, centre, high = (np.arcsinh(values / knee) for values in (box.low, vector, box.high))
    unit = np.hypot(vector, knee)
    parts = curvature.with_ridge(np.where(problem.held, 1e30, 1 / (_WIDEST * unit * (high - low + problem.held)) ** 2))
    dof = max(float(np.median(spread.dof)), _LEAST_DOF)
    sample, temperature = float(np.median(spread.sample)), curvature.mean_inflation * dof / rng.chisquare(dof, count)

    def positions(normal: Floats) -> Floats:
        return centre + np.sqrt(temperature)[:, None] * curvature.shifts(normal, parts) / unit * ~problem.held

    def values(position: Floats) -> Floats:
        return box.clip(knee * np.sinh(position.clip(low, high)))

    least = problem.deviances(compiled.run(vector[None], _ACCURACY).totals)[0]
    normal, cost = np.zeros((count, len(vector))), np.zeros(count)
    for stride in _STRIDES:
        trial = np.sqrt(1 - stride**2) * normal + stride * rng.standard_normal(normal.shape)
        position = positions(trial)
        # Past a bound, a value counts as on it, as an estimate would.
        rise = problem.deviances(compiled.run(values(position), _ACCURACY).totals) - least
        beyond = (((position - position.clip(low, high)) * unit) ** 2 / spread.plain).sum(axis=1)
        with np.errstate(over="ignore"):
            trial_cost = (sample * np.expm1(rise / sample) + beyond) / temperature - (trial**2).sum(axis=1)
        accepted = trial_cost < cost + 2 * rng.standard_exponential(count)
        normal[accepted], cost[accepted] = trial[accepted], trial_cost[accepted]
        if compiled.seconds > _SECONDS:
            break
    excess = curvature.disagreement()
    shift, drawn = rng.standard_normal((count, excess.shape[1])) @ excess.T, values(positions(normal))
    between = max(len(problem.layout.place) - 1, _LEAST_DOF)  # few experiments tell little of how much they differ
    shift *= np.sqrt(between / rng.chisquare(between, (count, 1)))
    # What the likelihood keeps above 0 falls in proportion, or a population could start at 0 and never appear.
    falls = (np.quantile(drawn, _RARE, axis=0) > 0) & (vector > 0) & (box.low >= 0) & (shift < 0)
    fallen = box.clip(drawn * np.exp(np.where(falls, shift, 0) / np.where(vector > 0, vector, 1)))
    return np.where(falls, fallen, box.clip(drawn + shift))
