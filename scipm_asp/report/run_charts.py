"""The figures of a whole run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.report.charts import Chart, Panel, Series
from scipm_asp.report.primitives import BLUE, GREY, PALE, RED, Drawing, Label, Mark, box, text_width
from scipm_asp.report.scales import Axis
from scipm_asp.results.model import Model
from scipm_asp.results.run import Run

MOST_BARS = 40
_ROW, _GAP = 22, 10  # a bar with its space, and the space round all bars


def complexity(run: Run[Any], model: Model) -> Chart:
    """Every model's error, and its error on held-out data, against its number of fitted values."""
    scores = [entry.score for entry, _ in run.models.places]
    k = np.array([score.k for score in scores], float)

    def panel(title: str, errors: Floats, own: float) -> Panel:
        sizes = np.unique(k)
        lowest = np.array([errors[k == size].min() for size in sizes])
        series = [
            Series("dots", "a model", GREY, k, errors),
            Series("line", "lowest for its size", BLUE, sizes, lowest),
            Series("rings", f"model {model.rank}", RED, np.array([model.k]), np.array([own])),
        ]
        return Panel(
            "",
            Axis("fitted values, k", whole=True),
            Axis(title + f" ({run.settings.loss})" * (not run.prepared.auto), bool(errors.min() > 0)),
            series,
        )

    panels = [panel("error", np.array([score.error for score in scores]), model.error)]
    if model.test_error is not None:
        panels.append(panel("test error", np.array([score.test_error for score in scores], float), model.test_error))
    return Chart(panels)


def support_bars(support: Mapping[str, float], model: Model) -> Drawing:
    """The best supported instances, with those of the model in colour."""
    shown, own, length = list(support.items())[:MOST_BARS], set(model.processes), 320
    left, marks, labels = 20 + max((text_width(label) for label, _ in shown), default=0), list[Mark](), list[Label]()
    for k, (label, weight) in enumerate(shown):
        y = _GAP + _ROW * (k + 0.5)
        marks += (
            box(left, y - 7, length, 14, PALE),
            box(left, y - 7, length * weight, 14, BLUE if label in own else GREY),
        )
        labels += Label(left - 8, y, label, "end"), Label(left + length + 8, y, f"{weight:.3f}", "start")
    return Drawing(left + length + 60, 2 * _GAP + _ROW * len(shown), marks, labels)
