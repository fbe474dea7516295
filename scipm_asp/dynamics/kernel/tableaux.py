"""Runge-Kutta methods as data.

In each, the first stage is explicit and the last is the new point, so its slope starts the next step.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

MOST_STAGES = 7
STAGES, DIAGONAL, NODES, ERRORS, COEFFICIENTS = 0, 1, 2, 2 + MOST_STAGES, 2 + 2 * MOST_STAGES


def _pack(rows: Sequence[Sequence[float]], diagonal: float, embedded: Sequence[float]) -> NDArray[np.float64]:
    stages, matrix = len(rows) + 1, np.zeros((MOST_STAGES, MOST_STAGES))
    for stage, row in enumerate(rows, start=1):
        matrix[stage, : stage + 1] = *row, diagonal
    errors = matrix[stages - 1] - np.pad(embedded, (0, MOST_STAGES - stages))
    return np.concatenate([[stages, diagonal], matrix.sum(axis=1), errors, matrix.ravel()])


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

# Kennedy and Carpenter (2003), the implicit half of ARK4(3)6L[2]SA: order 4(3), L-stable.
IMPLICIT = _pack(
    [
        [1 / 4],
        [8611 / 62500, -1743 / 31250],
        [5012029 / 34652500, -654441 / 2922500, 174375 / 388108],
        [15267082809 / 155376265600, -71443401 / 120774400, 730878875 / 902184768, 2285395 / 8070912],
        [82889 / 524892, 0, 15625 / 83664, 69875 / 102672, -2260 / 8211],
    ],
    1 / 4,
    [4586570599 / 29645900160, 0, 178811875 / 945068544, 814220225 / 1159782912, -3700637 / 11593932, 61727 / 225920],
)
