"""The chart of a simulation."""

import numpy as np

from scipm_asp.report.charts import Chart, Series
from scipm_asp.report.panels import points, time_chart
from scipm_asp.report.primitives import BLUE
from scipm_asp.report.scales import Axis
from scipm_asp.results.simulation import Simulation


def simulation_chart(simulation: Simulation) -> Chart:
    """Each variable in each experiment, beside the measurements of the same times."""
    courses, captions = simulation.courses, simulation.captions

    def content(k: int, name: str) -> tuple[Axis, list[Series]]:
        course = courses[k]
        order, experiment = np.argsort(course.time), course.case.experiment
        time, columns, series = course.time[order], course.columns, []
        if f"{name}.low" in columns:
            low, high = columns[f"{name}.low"][order], columns[f"{name}.high"][order]
            series.append(Series("band", "95% of the models' weight", BLUE, time, low, high))
        if name in experiment.observed:
            within = (experiment.time >= time[0]) & (experiment.time <= time[-1])
            series += points(course.case, np.where(within, experiment.observed[name], np.nan))
        label = "weighted mean" if f"{name}.low" in columns else "simulation"
        series.append(Series("line" if len(time) > 1 else "dots", label, BLUE, time, columns[name][order]))
        return Axis(captions.axis(name)), series

    names = [name for name in courses[0].columns if name.count(".") == 1]
    return time_chart(captions, [course.case for course in courses], names, content)
