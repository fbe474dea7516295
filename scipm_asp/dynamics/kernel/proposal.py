"""A Levenberg-Marquardt step within bounds.

Each experiment's own unknowns are eliminated first, so the cost grows in step with the number of experiments.
"""

from scipm_asp.dynamics.kernel.functions import TINY, asinh, sinh
from scipm_asp.dynamics.kernel.lanes import compiled, inlined, some, spread, sqrt, where
from scipm_asp.dynamics.kernel.layout import Lanes, Optimiser
from scipm_asp.dynamics.kernel.records import slot

_PIN = 1e14  # the weight that holds an unknown to a given move
_ATTEMPTS = 3


@inlined
def _place(fit: Optimiser, unknown: int) -> tuple[int, int]:
    """The experiment and column of an unknown. Shared ones count as the last experiment's."""
    experiment = min(unknown // max(fit.local, 1), fit.experiments - 1)
    return experiment, unknown - experiment * fit.local


@inlined
def _solve(fit: Optimiser) -> None:
    """Solve the damped normal equations for `move`, keeping it as it is where `pinned`."""
    width, columns, reduced = fit.width, fit.breadth, fit.reduced
    for k in range(fit.unknowns * width):
        reduced[k] = fit.normal[k]
    for k in range(fit.unknowns):
        row, i = reduced + k * width, _place(fit, k)[1]
        unit = fit.stretch[k] * fit.span[k]
        damped = row[i] + fit.damping * fit.deviance / (unit * unit) + TINY
        row[i] = damped + _PIN * damped * fit.pinned[k]
        row[columns] -= where(fit.pinned[k] > 0.0, _PIN * damped * fit.move[k], 0.0)
    for k in range(fit.unknowns):
        pivot, (experiment, i) = reduced + k * width, _place(fit, k)
        pivot[i] = 1.0 / pivot[i]
        for j in range(i + 1, columns):
            row, share = reduced + slot(fit, experiment, j) * width, pivot[j] * pivot[i]
            for column in range(j, columns + 1):
                row[column] -= share * pivot[column]
    for back in range(fit.unknowns):
        k = fit.unknowns - 1 - back
        row, (experiment, i) = reduced + k * width, _place(fit, k)
        total = row[columns]
        for j in range(i + 1, columns):
            total += row[j] * fit.move[slot(fit, experiment, j)]
        fit.move[k] = where(fit.pinned[k] > 0.0, fit.move[k], -total * row[i])


@inlined
def _pin_at_bounds(fit: Optimiser) -> bool:
    """Cut the move at the bounds, and say whether that changed it."""
    changed = False
    for k in range(fit.unknowns):
        down, stretch = fit.position[k], fit.stretch[k]
        cut = min(max(fit.move[k], -down * stretch), (fit.span[k] - down) * stretch)
        outside = (fit.pinned[k] == 0.0) & ((cut < fit.move[k]) | (cut > fit.move[k]))
        fit.move[k], fit.pinned[k] = cut, where(outside, 1.0, fit.pinned[k])
        changed = changed or some(outside)
    return changed


@inlined
def _promise(fit: Optimiser) -> Lanes:
    """The fall in cost that the linear model expects of the move."""
    change = spread(0.0)
    for k in range(fit.unknowns):
        row, (experiment, i) = fit.normal + k * fit.width, _place(fit, k)
        total = row[fit.breadth] + 0.5 * row[i] * fit.move[k]
        for j in range(i + 1, fit.breadth):
            total += row[j] * fit.move[slot(fit, experiment, j)]
        change += total * fit.move[k]
    return -2.0 * change


@compiled
def propose(fit: Optimiser) -> None:
    """Set `trial_point` and `promised` from the best point so far."""
    for k in range(fit.unknowns):
        point, knee, slope = fit.point[k], fit.knee[k], fit.normal[k * fit.width + fit.breadth]
        fit.position[k] = asinh(point / knee) - fit.origin[k]
        fit.stretch[k] = sqrt(point * point + knee * knee)
        pressed = ((point <= fit.low[k]) & (slope > 0.0)) | ((point >= fit.high[k]) & (slope < 0.0))
        fit.move[k], fit.pinned[k] = 0.0, where(pressed, 1.0, fit.held[k])
    for _ in range(_ATTEMPTS):
        _solve(fit)
        if not _pin_at_bounds(fit):
            break
    fit.promised = _promise(fit)
    for k in range(fit.unknowns):
        position, edge = fit.position[k] + fit.move[k] / fit.stretch[k], 1e-12 * fit.span[k]
        moved = fit.knee[k] * sinh(position + fit.origin[k])
        moved = where(position < edge, fit.low[k], where(position > fit.span[k] - edge, fit.high[k], moved))
        free = (moved == moved) & (fit.held[k] == 0.0)
        fit.trial_point[k] = where(free, min(max(moved, fit.low[k]), fit.high[k]), fit.point[k])
