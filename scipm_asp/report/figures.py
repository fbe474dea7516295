"""Figures as plain data, which `svg` draws for the page and `pictures` draws with Matplotlib."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from scipm_asp.data.types import Floats

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
INK, GREY, PALE = "#222222", "#8a9099", "#eef1f5"
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, INK)
FONT_SIZE = 12.0
LETTER_WIDTH = 0.62 * FONT_SIZE  # generous, since the reader's font is not known


class Series(NamedTuple):
    """Points or a curve. A band lies between `y` and `upper`. NaN leaves a gap."""

    style: Literal["line", "dashes", "dots", "rings", "band"]
    label: str
    colour: str
    x: Floats
    y: Floats
    upper: Floats | None = None


class Axis(NamedTuple):
    """Without `limits`, an axis spans all the series."""

    label: str
    log: bool = False
    limits: tuple[float, float] | None = None
    whole: bool = False  # has ticks at whole numbers only


class Panel(NamedTuple):
    """One pair of axes. `baseline` draws a rule at zero."""

    title: str
    x: Axis
    y: Axis
    series: list[Series]
    baseline: bool = False


class Chart(NamedTuple):
    """Panels in groups, by heading. If `one_legend`, a label means the same in all of them."""

    groups: dict[str, list[Panel]]
    one_legend: bool = True

    @property
    def panels(self) -> list[Panel]:
        return [panel for group in self.groups.values() for panel in group]


class Shape(NamedTuple):
    """A filled polygon, or without a `fill` an open line. Units are pixels, right and down from the top left."""

    points: Sequence[tuple[float, float]]
    stroke: str = "none"
    fill: str = "none"
    dashed: bool = False


class Label(NamedTuple):
    """Text that is centred on `y`, and starts, is centred or ends at `x`."""

    x: float
    y: float
    text: str
    anchor: Literal["start", "middle", "end"] = "middle"
    bold: bool = False


class Drawing(NamedTuple):
    width: float
    height: float
    shapes: list[Shape]
    labels: list[Label]


def box(x: float, y: float, width: float, height: float, fill: str, stroke: str = "none") -> Shape:
    return Shape([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], stroke, fill)


def legend(panels: Sequence[Panel]) -> list[Series]:
    """One series for each label."""
    return list({series.label: series for panel in panels for series in panel.series if series.label}.values())
