"""Every figure by name, for the report, for files and for `plot`."""

from collections.abc import Callable
from typing import Any

from scipm_asp.report.charts import Chart
from scipm_asp.report.diagram import diagram
from scipm_asp.report.model_charts import ModelCharts
from scipm_asp.report.primitives import Drawing
from scipm_asp.report.run_charts import complexity, support_bars
from scipm_asp.results.run import Run

OF_MODEL: dict[str, Callable[[ModelCharts], Chart | Drawing]] = {
    "fit": ModelCharts.fit,
    "residuals": ModelCharts.residuals,
    "standardised": ModelCharts.standardised,
    "hidden": ModelCharts.hidden,
    "contributions": ModelCharts.contributions,
    "diagram": lambda charts: diagram(charts.model, charts.flows()),
}
OF_RUN: dict[str, Callable[[Run[Any], ModelCharts], Chart | Drawing]] = {
    "support": lambda run, charts: support_bars(run.support(), charts.model),
    "complexity": lambda run, charts: complexity(run, charts.model),
}


def all_figures(run: Run[Any], charts: ModelCharts) -> dict[str, Chart | Drawing]:
    """The figures that have something to show."""
    found = {name: make(charts) for name, make in OF_MODEL.items()}
    found |= {name: make(run, charts) for name, make in OF_RUN.items()}
    return {name: own for name, own in found.items() if (own.panels if isinstance(own, Chart) else own.labels)}
