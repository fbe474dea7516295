"""The global strategy as data: the descents that starts go through, and how many of them go on after each.

`benchmarks/strategy.py` measures what is lost without each stage.
"""

from typing import NamedTuple

from scipm_asp.dynamics.compiled import Accuracy

GLANCE = Accuracy(tolerance=2e-2, floor=1e-2, steps=25, ceiling=1e12, rationed=True)  # only to screen random draws
ROUGH = Accuracy(tolerance=1e-3, floor=1e-3, steps=600, ceiling=1e12)
POLISH = Accuracy(tolerance=2e-6, floor=1e-6, steps=5000, ceiling=1e15, resolution=400, slides=20_000)


class Descent(NamedTuple):
    """A bout of Levenberg-Marquardt for the best `share` of a field, which ends when it gains under `settled`.

    After each measurement, states move the share `nudging` of the way to it. Unless the descent is `final`, the noise
    keeps its first values. A high `damping` keeps the first steps from running to the ends of the ranges.
    """

    iterations: int
    settled: float = 3e-3
    damping: float = 3.0
    nudging: float = 0.0
    final: bool = False
    share: float = 1.0
    tolerance: float = ROUGH.tolerance


class Strategy(NamedTuple):
    """The stages of an attempt. One that is empty, or 0, is left out."""

    # Nudging smooths the error surface of cycles, and is let go by degrees.
    nudged: tuple[Descent, ...] = (
        Descent(10, 1e-2, nudging=1.0),
        Descent(4, 1e-2, nudging=0.4),
        Descent(5, 1e-2, nudging=0.15),
        Descent(5, 1e-2, nudging=0.05),
    )
    # Free descents do better for structures that cannot follow the data.
    plain: tuple[Descent, ...] = (Descent(7),)
    released: tuple[Descent, ...] = (Descent(10), Descent(10, final=True, share=0.5))
    # A new process shifts the cycles, so another structure's values are nudged too.
    warm_nudged: tuple[Descent, ...] = (Descent(5, 1e-2, nudging=0.3),)
    warm: tuple[Descent, ...] = (Descent(10, final=True),)
    # Basin hopping: each generation moves the best optima so far, and the moved points race.
    children: int = 24
    parents: int = 8
    race: tuple[Descent, ...] = (
        Descent(12, 2e-3, 1.0, final=True),
        Descent(20, 5e-4, 0.1, final=True, share=2 / 3),
        Descent(40, 1e-4, 0.03, final=True, share=1 / 2, tolerance=2e-4),
    )
    # The leaders of a quick attempt go on to the bottom of their basins.
    settling: Descent = Descent(25, 6e-4, 0.3, final=True)
    # The steps in which a leader is freed of nudging from each experiment's start to its end, in case it is chaotic.
    horizons: int = 10
    # The multiple of the best point's integration steps past which a point leaves a race.
    harder: float = 3.0
    # Random draws that are screened for each start.
    draws: int = 4
    # Whether values with vast ranges are drawn from the middle, where they matter.
    central: bool = True


STRATEGY = Strategy()
