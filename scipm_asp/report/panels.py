"""Panels against time, titled and labelled in the data's own words, for models and simulations alike."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.report.charts import Chart, Panel, Series
from scipm_asp.report.primitives import INK, RED
from scipm_asp.report.scales import Axis
from scipm_asp.results.captions import Captions
from scipm_asp.results.cases import Case


def _time_axis(label: str, experiment: Experiment, series: list[Series]) -> tuple[Axis, list[Series]]:
    """Time is on a log scale if most measurements would otherwise be crowded at the start."""
    later = experiment.time[experiment.time > 0]
    if experiment.start < 0 or len(later) < 6 or later[len(later) // 2] > later[-1] / 100:
        return Axis(label), series
    series = [own._replace(x=np.maximum(own.x, later[0] / 3)) for own in series]
    return Axis(label + "; 0 is at the left edge" * (experiment.start == 0), True), series


def points(case: Case, values: Floats) -> list[Series]:
    """A value on each row, with fitted and held-out rows apart."""
    time, cut = case.experiment.time, case.fitted_rows
    both = (
        Series("dots", "data", INK, time[:cut], values[:cut]),
        Series("rings", "held out", RED, time[cut:], values[cut:]),
    )
    return [series for series in both if np.isfinite(series.y).any()]


def limits(seen: Floats, simulated: Floats, log: bool) -> tuple[float, float] | None:
    """Limits that keep the measurements readable, if the simulation strays very far from them."""
    seen, simulated = seen[np.isfinite(seen)], simulated[np.isfinite(simulated)]
    if not seen.size or not simulated.size or not np.ptp(seen):
        return None
    reach = 5 * np.ptp(seen)
    low, high = (seen.min() / 100, seen.max() * 100) if log else (seen.min() - reach, seen.max() + reach)
    if low <= simulated.min() and simulated.max() <= high:
        return None
    return max(low, min(seen.min(), simulated.min())), min(high, max(seen.max(), simulated.max()))


def time_chart(
    captions: Captions,
    shown: Sequence[Case],
    names: Iterable[str],
    content: Callable[[int, str], tuple[Axis, list[Series]]],
    baseline: bool = False,
) -> Chart:
    """A panel for each experiment and variable that has series. `content` takes the experiment's place and the name."""
    names, panels = list(names), []
    by_rows = len(shown) > 1 and 1 < len(names) <= 4  # a row for each experiment, and a column for each variable
    for k, case in enumerate(shown):
        for name in names:
            y, series = content(k, name)
            if series:
                own, experiment = captions.name(name), case.experiment
                title = ", ".join([own] * (own not in y.label) + [experiment.name] * (len(shown) > 1))
                x, series = _time_axis(captions.time(experiment), experiment, series)
                panels.append(Panel(title, x, y, series, baseline))
    return Chart(panels, len(names) if by_rows else 2 if len(panels) == 4 else 3)
