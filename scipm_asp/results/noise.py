"""A model's noise in numbers and in words."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from scipm_asp.errors import Location
from scipm_asp.estimation.families import FAMILIES
from scipm_asp.estimation.noise import noise_name
from scipm_asp.estimation.problem import EstimationProblem
from scipm_asp.estimation.types import Values


class WildValue(NamedTuple):
    """A measurement that was set aside. `row` counts over the fitted experiments in turn."""

    row: int
    experiment: str
    time: float
    value: float
    where: str


class NoiseSummary(NamedTuple):
    """One variable's noise. `stated` says whether the library or the loss gave its `family`.

    A fitted noise level is sqrt(`sd`^2 + (`relative_sd` value)^2), and is that of the one-step errors where those are
    `correlated` through the "dynamics", the "measurements" or "both". `gain` and `correlation` are those at the
    usual gap. Where the noise is `environmental`, both fall with the value, and are given at the largest.
    Negative-binomial counts have the variance mean + `dispersion` mean^2.
    """

    family: str
    stated: bool
    sd: float | None
    relative_sd: float | None
    dispersion: float | None
    correlated: str | None
    gain: float | None
    correlation: float | None
    wild: list[WildValue]
    environmental: bool = False

    def __str__(self) -> str:
        parts = [f"{self.sd:.3g}"] if self.sd else []
        parts += [f"{100 * self.relative_sd:.3g}% of the value"] if self.relative_sd else []
        level = (
            f", sd {' and '.join(parts)}" if parts else f", dispersion {self.dispersion:.3g}" if self.dispersion else ""
        )
        ways = [f"the dynamics (gain {self.gain:.2f})"] if self.gain is not None else []
        ways += [f"the measurements (correlation {self.correlation:.2f})"] if self.correlation is not None else []
        carried = f"carried over through {' and '.join(ways)}" if ways else "independent"
        return f"{self.family}{level}{' at the largest value' * self.environmental}, {carried}"


def _wild_value(problem: EstimationProblem, name: str, row: int) -> WildValue:
    experiments = problem.prepared.problem.data.experiments
    marks = np.cumsum([0, *(len(e.time) for e in experiments)])
    place = int(np.searchsorted(marks, row, side="right")) - 1
    e, at = experiments[place], row - marks[place]
    line = int(e.lines[name][at]) if e.file and name in e.lines else 0  # a table in memory has no lines
    where = str(Location(e.file, line)) if line else f"{e.name} at time {e.time[at]:g}"
    return WildValue(row, e.name, float(e.time[at]), float(e.observed[name][at]), where)


def noise_summaries(problem: EstimationProblem, values: Values) -> dict[str, NoiseSummary]:
    found = {}
    for (name, measured), noise in zip(problem.prepared.measured.items(), problem.noise, strict=True):
        own = {key: values.noise.get(noise_name(name, key)) for key in ("sd", "dispersion", "gain", "correlation")}
        level, stated = own["sd"], bool(measured.variable.noise.family) or not problem.prepared.auto
        logarithmic = bool(noise.floor) or noise.knee == measured.proportional_knee
        family = "lognormal" if logarithmic and not FAMILIES[noise.family].logarithmic else noise.family
        sd = None if logarithmic or level is None else level * (noise.knee or 1)
        wild = [_wild_value(problem, name, row) for row in noise.wild]
        relative = level if noise.knee or noise.floor else None
        found[name] = NoiseSummary(
            family,
            stated,
            sd,
            relative,
            own["dispersion"],
            noise.carry,
            own["gain"],
            own["correlation"],
            wild,
            noise.environmental,
        )
    return found


def noise_line(noise: Mapping[str, NoiseSummary], names: Mapping[str, str]) -> str:
    """What was chosen, in one line, with each variable under its name in `names`."""
    how = "as stated" if all(own.stated for own in noise.values()) else "chosen from the data"
    return f"Noise, {how}: " + "; ".join(f"{names.get(name, name)}: {own}" for name, own in noise.items()) + "."
