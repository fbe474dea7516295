"""Every figure by name, for the page, for files and for `plot`."""

from collections.abc import Callable
from typing import Any

from scipm_asp.report.charts import Charts, complexity
from scipm_asp.report.drawings import diagram, support_bars
from scipm_asp.report.figures import Chart, Drawing
from scipm_asp.results.run import Run

OF_MODEL: dict[str, Callable[[Charts], Chart | Drawing]] = {
    "fit": Charts.fit,
    "residuals": Charts.residuals,
    "hidden": Charts.hidden,
    "contributions": Charts.contributions,
    "diagram": lambda charts: diagram(charts.model, charts.flows()),
}
OF_RUN: dict[str, Callable[[Run[Any], Charts], Chart | Drawing]] = {
    "support": lambda run, charts: support_bars(run.support(), charts.model),
    "complexity": lambda run, charts: complexity(run, charts.model),
}


def all_figures(run: Run[Any], charts: Charts) -> dict[str, Chart | Drawing]:
    """The figures that have something to show."""
    found = {name: make(charts) for name, make in OF_MODEL.items()}
    found |= {name: make(run, charts) for name, make in OF_RUN.items()}
    return {name: own for name, own in found.items() if (own.groups if isinstance(own, Chart) else own.labels)}
