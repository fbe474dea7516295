"""What a chart shows: series of numbers in panels. `layout` turns it into a drawing."""

from typing import Any, Literal, NamedTuple

from scipm_asp.data.types import Floats
from scipm_asp.report.scales import Axis

PAGE = 12  # the panels that are drawn together in the report and in saved files
CURVES = "line", "thin", "dashes", "band"


class Series(NamedTuple):
    """Points or a curve. A band lies between `y` and `upper`. NaN leaves a gap. Ticks stand on the time axis."""

    style: Literal["line", "thin", "dashes", "band", "dots", "rings", "diamonds", "crosses", "below", "above", "ticks"]
    label: str
    colour: str
    x: Floats
    y: Floats
    upper: Floats | None = None

    def at(self, rows: Any) -> "Series":
        return self._replace(x=self.x[rows], y=self.y[rows], upper=None if self.upper is None else self.upper[rows])


class Panel(NamedTuple):
    """One pair of axes. `baseline` draws a rule at zero. Without a `column`, it takes the next free place."""

    title: str
    x: Axis
    y: Axis
    series: list[Series]
    baseline: bool = False
    column: int | None = None


class Chart(NamedTuple):
    """Panels in rows of `columns`. If `one_legend`, a label means the same in all of them."""

    panels: list[Panel]
    columns: int = 3
    one_legend: bool = True

    def pages(self) -> list["Chart"]:
        return [self._replace(panels=self.panels[first : first + PAGE]) for first in range(0, len(self.panels), PAGE)]
