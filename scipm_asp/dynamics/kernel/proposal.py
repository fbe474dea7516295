"""A Levenberg-Marquardt step within bounds.

Each experiment's own unknowns are eliminated first, so the cost grows in step with the number of experiments.
"""

from scipm_asp.dynamics.kernel.functions import asinh, sinh
from scipm_asp.dynamics.kernel.job import slot
from scipm_asp.dynamics.kernel.lanes import compiled, inlined, some, spread, sqrt, where
from scipm_asp.dynamics.kernel.layout import Job, Lanes

_PIN = 1e14  # the weight that holds an unknown to a given move
_ATTEMPTS = 3


@inlined
def _place(job: Job, unknown: int) -> tuple[int, int]:
    """The experiment and column of an unknown. Shared ones count as the last experiment's."""
    experiment = min(unknown // max(job.local, 1), job.experiments - 1)
    return experiment, unknown - experiment * job.local


@inlined
def _solve(job: Job) -> None:
    """Solve the damped normal equations for `move`, keeping it as it is where `pinned`."""
    width, columns, reduced = job.width, job.columns, job.reduced
    for k in range(job.unknowns * width):
        reduced[k] = job.normal[k]
    for k in range(job.unknowns):
        row, i = reduced + k * width, _place(job, k)[1]
        unit = job.stretch[k] * job.span[k]
        damped = row[i] + job.damping * job.cost / (unit * unit)
        row[i] = damped + _PIN * damped * job.pinned[k]
        row[columns] -= where(job.pinned[k] > 0.0, _PIN * damped * job.move[k], 0.0)
    for k in range(job.unknowns):
        pivot, (experiment, i) = reduced + k * width, _place(job, k)
        pivot[i] = 1.0 / pivot[i]
        for j in range(i + 1, columns):
            row, share = reduced + slot(job, experiment, j) * width, pivot[j] * pivot[i]
            for column in range(j, columns + 1):
                row[column] -= share * pivot[column]
    for back in range(job.unknowns):
        k = job.unknowns - 1 - back
        row, (experiment, i) = reduced + k * width, _place(job, k)
        total = row[columns]
        for j in range(i + 1, columns):
            total += row[j] * job.move[slot(job, experiment, j)]
        job.move[k] = where(job.pinned[k] > 0.0, job.move[k], -total * row[i])


@inlined
def _pin_at_bounds(job: Job) -> bool:
    """Cut the move at the bounds, and say whether that changed it."""
    changed = False
    for k in range(job.unknowns):
        down, stretch = job.position[k], job.stretch[k]
        cut = min(max(job.move[k], -down * stretch), (job.span[k] - down) * stretch)
        outside = (job.pinned[k] == 0.0) & ((cut < job.move[k]) | (cut > job.move[k]))
        job.move[k], job.pinned[k] = cut, where(outside, 1.0, job.pinned[k])
        changed = changed or some(outside)
    return changed


@inlined
def _promise(job: Job) -> Lanes:
    """The fall in cost that the linear model expects of the move."""
    change = spread(0.0)
    for k in range(job.unknowns):
        row, (experiment, i) = job.normal + k * job.width, _place(job, k)
        total = row[job.columns] + 0.5 * row[i] * job.move[k]
        for j in range(i + 1, job.columns):
            total += row[j] * job.move[slot(job, experiment, j)]
        change += total * job.move[k]
    return -2.0 * change


@compiled
def propose(job: Job) -> None:
    """Set `trial_point` and `promised` from the best point so far."""
    for k in range(job.unknowns):
        point, knee, slope = job.point[k], job.knee[k], job.normal[k * job.width + job.columns]
        job.position[k] = asinh(point / knee) - job.origin[k]
        job.stretch[k] = sqrt(point * point + knee * knee)
        pressed = ((point <= job.low[k]) & (slope > 0.0)) | ((point >= job.high[k]) & (slope < 0.0))
        job.move[k], job.pinned[k] = 0.0, where(pressed, 1.0, 0.0)
    for _ in range(_ATTEMPTS):
        _solve(job)
        if not _pin_at_bounds(job):
            break
    job.promised = _promise(job)
    for k in range(job.unknowns):
        position, edge = job.position[k] + job.move[k] / job.stretch[k], 1e-12 * job.span[k]
        moved = job.knee[k] * sinh(position + job.origin[k])
        moved = where(position < edge, job.low[k], where(position > job.span[k] - edge, job.high[k], moved))
        job.trial_point[k] = where(moved == moved, min(max(moved, job.low[k]), job.high[k]), job.point[k])
