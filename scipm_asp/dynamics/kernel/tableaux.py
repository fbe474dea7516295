"""Runge-Kutta methods as data.

In each, the first stage is explicit and the last is the new point, so its slope starts the next step.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

MOST_STAGES = 7
STAGES, DIAGONAL, NODES, ERRORS, COEFFICIENTS = 0, 1, 2, 2 + MOST_STAGES, 2 + 2 * MOST_STAGES
RECURRENCE = COEFFICIENTS + MOST_STAGES**2


def _recurrence(matrix: NDArray[np.float64], diagonal: float) -> NDArray[np.float64]:
    """The known part of each implicit stage, in terms of the start, its slope times the stride, and earlier stages."""
    found, moves = np.zeros_like(matrix), np.eye(MOST_STAGES, k=1)
    for stage in range(1, MOST_STAGES if diagonal else 0):
        found[stage] = np.eye(MOST_STAGES)[0] + matrix[stage, :stage] @ moves[:stage] / diagonal
        moves[stage] -= found[stage]
    return found


def _pack(rows: Sequence[Sequence[float]], diagonal: float, embedded: Sequence[float]) -> NDArray[np.float64]:
    stages, matrix = len(rows) + 1, np.zeros((MOST_STAGES, MOST_STAGES))
    for stage, row in enumerate(rows, start=1):
        matrix[stage, : stage + 1] = *row, diagonal
    errors = matrix[stages - 1] - np.pad(embedded, (0, MOST_STAGES - stages))
    return np.concatenate([[stages, diagonal], matrix.sum(axis=1), errors, *matrix, *_recurrence(matrix, diagonal)])


# Bogacki and Shampine (1989), order 3(2), for data so dense that the stops set the step size.
LIGHT = _pack([[1 / 2], [0, 3 / 4], [2 / 9, 1 / 3, 4 / 9]], 0.0, [7 / 24, 1 / 4, 1 / 3, 1 / 8])

# Dormand and Prince (1980), order 5(4).
EXPLICIT = _pack(
    [
        [1 / 5],
        [3 / 40, 9 / 40],
        [44 / 45, -56 / 15, 32 / 9],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    ],
    0.0,
    [5179 / 57600, 0, 7571 / 16695, 393 / 640, -92097 / 339200, 187 / 2100, 1 / 40],
)

# Kennedy and Carpenter (2019), ESDIRK5(4)7L[2]SA2: order 5(4), L-stable. Its first two columns are equal. Their method
# of order 4(3) with seven stages takes fewer steps, but its estimate misses errors of 100 times the tolerance.
IMPLICIT = _pack(
    [
        [23 / 125],
        [791020047304 / 3561426431547] * 2,
        [-158159076358 / 11257294102345] * 2 + [-85517644447 / 5003708988389],
        [-1653327111580 / 4048416487981] * 2 + [1514767744496 / 9099671765375, 14283835447591 / 12247432691556],
        [-4540011970825 / 8418487046959] * 2
        + [-1790937573418 / 7393406387169, 10819093665085 / 7266595846747, 4109463131231 / 7386972500302],
        [-188593204321 / 4778616380481] * 2
        + [2809310203510 / 10304234040467, 1021729336898 / 2364210264653]
        + [870612361811 / 2470410392208, -1307970675534 / 8059683598661],
    ],
    23 / 125,
    [-582099335757 / 7214068459310] * 2
    + [615023338567 / 3362626566945, 3192122436311 / 6174152374399]
    + [6156034052041 / 14430468657929, -1011318518279 / 9693750372484, 1914490192573 / 13754262428401],
)
