"""Drawing values that follow the likelihood, for the bands of forecasts.

Normal draws leave the curved valleys in which fitted values lie. So each draw is a short Markov chain from the optimum,
whose proposals keep the normal approximation (preconditioned Crank-Nicolson; Cotter and others, 2013): where that is
right all are accepted, and elsewhere the likelihood decides.
"""

from collections.abc import Callable

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import Accuracy
from scipm_asp.fitting.curvature import Curvature, Spread
from scipm_asp.fitting.profiles import fine_enough

_ACCURACY = Accuracy(tolerance=1e-5, floor=1e-5, steps=2000, ceiling=1e15, resolution=200, slides=5000)
_STRIDES = 6 * (1.0, 0.5, 0.2, 0.5)  # the share of each proposal that is new
_SECONDS = 2.0  # nominal, after which the chains end early
_WIDEST = 0.3  # the largest standard deviation of a proposal, as a share of the range on the search scale
_LEAST_DOF = 3.0
_CURVED = 3.0  # the multiple of the expected rise past which a draw has left the valley
_SHARES = 1.0, 0.7, 0.5, 0.3, 0.15  # of a shift, that are tried in turn
_RARE = 0.025  # the share of draws below a 95% interval


def draws(curvature: Curvature, spread: Spread, count: int, rng: np.random.Generator, sensitive: bool) -> Floats:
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

    accuracy = _ACCURACY if sensitive else fine_enough(problem, vector, _ACCURACY)
    least = problem.deviances(compiled.run(vector[None], accuracy).totals)[0]

    def rises(vectors: Floats) -> Floats:
        """In the sum of squares, as a multiple of the noise's variance."""
        with np.errstate(over="ignore"):
            return sample * np.expm1((problem.deviances(compiled.run(vectors, accuracy).totals) - least) / sample)

    # A chaotic system's valley is too narrow for any chain to move, so its draws are plain normal ones.
    normal, cost = sensitive * rng.standard_normal((count, len(vector))), np.zeros(count)
    for stride in () if sensitive else _STRIDES:
        trial = np.sqrt(1 - stride**2) * normal + stride * rng.standard_normal(normal.shape)
        position = positions(trial)
        # Past a bound, a value counts as on it, as an estimate would.
        beyond = (((position - position.clip(low, high)) * unit) ** 2 / spread.plain).sum(axis=1)
        with np.errstate(over="ignore"):
            trial_cost = (rises(values(position)) + beyond) / temperature - (trial**2).sum(axis=1)
        accepted = trial_cost < cost + 2 * rng.standard_exponential(count)
        normal[accepted], cost[accepted] = trial[accepted], trial_cost[accepted]
        if compiled.seconds > _SECONDS:
            break
    return _with_disagreement(curvature, values(positions(normal)), rises, rng)


def _with_disagreement(
    curvature: Curvature, drawn: Floats, rises: Callable[[Floats], Floats], rng: np.random.Generator
) -> Floats:
    """Shift draws by as much as experiments differ. A shift that leaves a curved valley is cut short."""
    box, vector, excess = curvature.problem.box, curvature.vector, curvature.disagreement()
    if not excess.size:
        return drawn
    between = max(len(curvature.problem.layout.place) - 1, _LEAST_DOF)  # few experiments tell little of that
    shift = rng.standard_normal((len(drawn), excess.shape[1])) @ excess.T
    shift *= np.sqrt(between / rng.chisquare(between, (len(drawn), 1)))
    # What the likelihood keeps above 0 falls in proportion, or a population could start at 0 and never appear.
    falls = (np.quantile(drawn, _RARE, axis=0) > 0) & (vector > 0) & (box.low >= 0) & (shift < 0)
    allowed = _CURVED * (np.maximum(rises(drawn), 1.0) + curvature.rise(shift))
    found, left = drawn.copy(), np.arange(len(drawn))
    for share in _SHARES:
        own, falling = share * shift[left], falls[left]
        fallen = drawn[left] * np.exp(np.where(falling, own, 0) / np.where(vector > 0, vector, 1))
        trial = box.clip(np.where(falling, fallen, drawn[left] + own))
        kept = rises(trial) <= allowed[left]
        found[left[kept]], left = trial[kept], left[~kept]
        if not len(left):
            break
    return found
