"""The chart of a simulation."""

from dataclasses import replace

import numpy as np

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.report.charts import Chart, Series
from scipm_asp.report.panels import doses, points, time_chart
from scipm_asp.report.primitives import BLUE
from scipm_asp.report.scales import Axis
from scipm_asp.results.cases import measured_times
from scipm_asp.results.simulation import Simulation
from scipm_asp.results.simulator import ACCUMULATED

_WIDEST = 10.0  # a band is cut where it leaves the curve and the data by so many times their size


def _intervals(experiment: Experiment, name: str) -> Floats:
    """For each row, the time since the variable was last measured."""
    edges = measured_times(experiment, name)
    spans = experiment.time - np.append(experiment.start, edges)[np.searchsorted(edges, experiment.time)]
    return np.where((spans > 0) & (spans < np.inf), spans, np.nan)


def _limits(series: list[Series]) -> tuple[float, float] | None:
    """Limits that keep the curve readable inside a vast band."""
    inner = np.concatenate([own.y for own in series if own.upper is None])
    outer = np.concatenate([inner, *(part for own in series if own.upper is not None for part in (own.y, own.upper))])
    reach = _WIDEST * np.abs(inner[np.isfinite(inner)]).max(initial=0)
    outer = outer[np.isfinite(outer)]
    return (max(outer.min(), -reach), min(outer.max(), reach)) if reach and np.abs(outer).max() > reach else None


def simulation_chart(simulation: Simulation) -> Chart:
    """Each variable in each experiment, beside the measurements of the same times."""
    courses, captions, legend = simulation.courses, simulation.captions, simulation.legend

    def content(k: int, name: str) -> tuple[Axis, list[Series]]:
        case, time, columns = courses[k]
        order, e, label, series = np.argsort(time, kind="stable"), case.experiment, captions.axis(name), []
        time = time[order]
        if np.isnan(columns[name]).all() or (name in e.absent and not columns[name].any()):
            return Axis(label), []
        if f"{name}.low" in columns:
            low, high = columns[f"{name}.low"][order], columns[f"{name}.high"][order]
            series.append(Series("band", legend.band(name), BLUE, time, low, high))
        if name in e.observed:
            seen = np.where((e.time >= time[0]) & (e.time <= time[-1]), e.observed[name], np.nan)
            if name + ACCUMULATED in columns:  # the curve is a rate, so a count is drawn as its interval's mean rate
                spans, label = _intervals(e, name), f"{label} per unit of time"
                case = case._replace(experiment=replace(e, time=e.time - np.nan_to_num(spans) / 2))
                seen = seen / spans
            series += points(case, name, seen, legend.data)
        series.append(Series("line" if len(time) > 1 else "dots", legend.curve, BLUE, time, columns[name][order]))
        return Axis(label, limits=_limits(series)), series + doses(e, time[0], time[-1])

    names = [name for name in simulation.names if not name.endswith(ACCUMULATED)]
    return time_chart(captions, [course.case for course in courses], names, content)
