"""Panels against time, titled and labelled in the data's own words, for models and simulations alike."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.report.charts import CURVES, Chart, Panel, Series
from scipm_asp.report.primitives import GREEN, INK, RED
from scipm_asp.report.scales import Axis
from scipm_asp.results.captions import Captions
from scipm_asp.results.cases import Case, measured_times

Content = Callable[[int, str], tuple[Axis, list[Series]]]
_FEWEST_ENDPOINTS = 3  # experiments, for a curve across them
_OFF_SCALE, _EDGE = 2.0, 0.15  # in spans of the other values: how far out a wild one is off the scale, and its place
_ZERO_NOTE = "; 0 is at the left edge"  # of a log scale
_REST = 0.11, 0.15, 0.19  # where the state of rest is drawn, past the last time, as shares of the axis


def _at_rest(series: Series, left: float, middle: float, right: float) -> Series:
    """The series with its value at rest moved to a place of its own, as a short level stretch if it is a curve."""
    rests = np.isinf(series.x)
    if series.style not in CURVES or not rests.any():
        return series._replace(x=np.where(rests, middle, series.x))

    def moved(values: Floats) -> Floats:
        return np.append(values[~rests], [np.nan, values[rests][0], values[rests][0]])

    upper = None if series.upper is None else moved(series.upper)
    return series._replace(x=np.append(series.x[~rests], [np.nan, left, right]), y=moved(series.y), upper=upper)


def _time_axis(label: str, experiment: Experiment, series: list[Series]) -> tuple[Axis, list[Series]]:
    """Time is on a log scale if most measurements would otherwise be crowded at the start."""
    later, axis = experiment.time[(experiment.time > 0) & (experiment.time < np.inf)], Axis(label)
    if experiment.start >= 0 and len(later) >= 6 and later[len(later) // 2] <= later[-1] / 100:
        series = [own._replace(x=np.maximum(own.x, later[0] / 3)) for own in series]
        axis = Axis(label + _ZERO_NOTE * (experiment.start == 0), True)
    times = np.concatenate([own.x for own in series])
    if np.isinf(times).any():
        known = times[np.isfinite(times)] if np.isfinite(times).any() else np.array([experiment.start])
        first, last = float(known.min()), float(known.max())
        places = [last * (last / first) ** s if axis.log else last + s * (last - first or 1) for s in _REST]
        axis, series = axis._replace(rest=(last, places[1])), [_at_rest(own, *places) for own in series]
    return axis, series


def points(case: Case, name: str, values: Floats, label: str = "data") -> list[Series]:
    """A variable's value on each row, with fitted, held-out and censored rows apart."""
    time, sides = case.experiment.time, case.experiment.censored.get(name, 0)
    fitted = np.arange(len(time)) < case.fitted_rows
    kinds = (
        (Series("dots", label, INK, time, values), fitted & (sides == 0)),
        (Series("rings", "held out", RED, time, values), ~fitted & (sides == 0)),
        (Series("below", "below this limit", INK, time, values), (sides < 0) & np.ones_like(fitted)),
        (Series("above", "above this limit", INK, time, values), (sides > 0) & np.ones_like(fitted)),
    )
    return [own._replace(x=time[rows], y=values[rows]) for own, rows in kinds if np.isfinite(values[rows]).any()]


def near_the_rest(values: Floats, wild: NDArray[np.bool_]) -> Floats:
    """The values, with `wild` ones that would flatten all others moved to just beyond those."""
    rest = values[~wild & np.isfinite(values)]
    if not rest.size or not (span := np.ptp(rest)):
        return values
    far = wild & (np.maximum(values - rest.max(), rest.min() - values) > _OFF_SCALE * span)
    return np.where(far, values.clip(rest.min() - _EDGE * span, rest.max() + _EDGE * span), values)


def doses(experiment: Experiment, first: float, last: float) -> list[Series]:
    """When doses are given and infusions begin, between two times."""
    given = [own.time[own.amount != 0] for own in experiment.doses.values()]
    given += [own.time[np.diff(own.value, prepend=0) > 0] for own in experiment.infusions.values()]
    time = np.unique(np.concatenate([[], *given]))
    time = time[(time >= first) & (time <= last)]
    return [Series("ticks", "dose", GREEN, time, np.full(len(time), np.nan))] if len(time) else []


def limits(seen: Floats, drawn: Iterable[Series], log: bool) -> tuple[float, float] | None:
    """Limits that keep the measurements readable, if the curves or their bands stray very far from them."""
    simulated = np.concatenate([part for own in drawn for part in (own.y, own.upper) if part is not None])
    seen, simulated = seen[np.isfinite(seen)], simulated[np.isfinite(simulated)]
    if not seen.size or not simulated.size or not np.ptp(seen):
        return None
    reach = 2 * np.ptp(seen)
    low, high = (seen.min() / 10, seen.max() * 10) if log else (seen.min() - reach, seen.max() + reach)
    if low <= simulated.min() and simulated.max() <= high:
        return None
    return max(low, min(seen.min(), simulated.min())), min(high, max(seen.max(), simulated.max()))


def _title(name: str, y: Axis, *more: str) -> str:
    return ", ".join([name] * (name not in y.label) + [*more])


def time_chart(
    captions: Captions, shown: Sequence[Case], names: Iterable[str], content: Content, baseline: bool = False
) -> Chart:
    """A panel for each experiment and variable that has series. `content` takes the experiment's place and the name."""
    names, panels = list(names), []
    for k, case in enumerate(shown):
        for column, name in enumerate(names):
            y, series = content(k, name)
            if series:
                title = _title(captions.name(name), y, *[case.experiment.name] * (len(shown) > 1))
                x, series = _time_axis(captions.time(case.experiment), case.experiment, series)
                panels.append(Panel(title, x, y, series, baseline, column))
    # Each variable gets a column, unless that leaves too many gaps.
    if len(shown) > 1 and 1 < len(names) <= 4 and len(panels) > len(shown) * len(names) / 2:
        return Chart(panels, len(names))
    return _in_turn(panels)


def _in_turn(panels: Sequence[Panel]) -> Chart:
    return Chart([panel._replace(column=None) for panel in panels], 2 if len(panels) == 4 else 3)


def _treatment(captions: Captions, experiments: Sequence[Experiment]) -> tuple[Axis, Floats] | None:
    """The one constant or input that tells the experiments apart, if there is one."""
    found = {name: [e.constants[name] for e in experiments] for name in experiments[0].constants}
    found |= {captions.axis(name): [e.inputs[name].value[-1] for e in experiments] for name in experiments[0].inputs}
    varied = [(label, np.array(own)) for label, own in found.items() if len(set(own)) > 1]
    if len(varied) != 1:
        return None
    label, values = varied[0]
    if values.min() < 0 or values.max() < 100 * (least := values[values > 0].min()):
        return Axis(label), values
    return Axis(label + _ZERO_NOTE * (not values.all()), True), np.maximum(values, least / 3)


def _endpoint_panel(captions: Captions, shown: Sequence[Case], name: str, content: Content) -> Panel | None:
    """A variable across the experiments, if several measure it, all at one and the same time."""
    times = {k: at for k, case in enumerate(shown) if len(at := measured_times(case.experiment, name))}
    if len(times) < _FEWEST_ENDPOINTS or len(moments := np.unique(np.concatenate(list(times.values())))) > 1:
        return None
    treatment = _treatment(captions, [shown[k].experiment for k in times])
    x, places = treatment or (Axis("experiment", whole=True), np.array(list(times)) + 1.0)
    parts, axes = defaultdict(list), []
    for place, k in sorted(zip(places.tolist(), times, strict=True)):
        y, series = content(k, name)
        axes.append(y)
        for own in (own for own in series if own.style != "ticks"):
            own = own.at(np.flatnonzero(own.x >= moments[0])[: 1 if own.style in CURVES else None])
            parts[own[:3]].append([np.full(len(own.y), place), own.y, own.y if own.upper is None else own.upper])
    joined = [Series(*key, *np.concatenate(own, axis=1)) for key, own in parts.items()]
    y, when = Axis(axes[0].label, all(axis.log for axis in axes)), f"time {moments[0]:g}"
    title = _title(captions.name(name), y, "at rest" if np.isinf(moments[0]) else when)
    return Panel(title, x, y, [own if own.style == "band" else own._replace(upper=None) for own in joined])


def measured_chart(
    captions: Captions, shown: Sequence[Case], names: Iterable[str], content: Content, baseline: bool = False
) -> Chart:
    """As `time_chart`, but only where a variable is measured. A dose and its response share one panel."""

    def where_measured(k: int, name: str) -> tuple[Axis, list[Series]]:
        return content(k, name) if len(measured_times(shown[k].experiment, name)) else (Axis(""), [])

    across = {name: _endpoint_panel(captions, shown, name, content) for name in names}
    chart = time_chart(captions, shown, [name for name in across if not across[name]], where_measured, baseline)
    endpoints = [panel._replace(baseline=baseline) for panel in across.values() if panel and panel.series]
    return _in_turn([*chart.panels, *endpoints]) if endpoints else chart
