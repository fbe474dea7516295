"""A figure with every choice made. `svg_writer` and `matplotlib_writer` write it out, and decide nothing.

Lengths are pixels, 96 to the inch. Places are counted right and down from the top left corner.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from rich.cells import cell_len

from scipm_asp.data.types import Floats
from scipm_asp.report.scales import Scale

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
INK, GREY, PALE = "#222222", "#8a9099", "#eef1f5"
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, INK)
FONTS = ("DejaVu Sans", "sans-serif")  # the first comes with Matplotlib
FONT_SIZE, LINE_HEIGHT = 12.0, 15.0
LETTER_WIDTH = 0.62 * FONT_SIZE  # generous, since the reader's font is not known
TICK = 4.0  # the length of a tick, and the space between it and its text

Points = Sequence[tuple[float, float]]


class Style(NamedTuple):
    """How a mark is drawn. With a `radius` each point gets a marker: a circle, or a polygon of these `corners`."""

    stroke: str = "none"
    fill: str = "none"
    width: float = 1.0
    dashes: tuple[float, ...] = ()
    opacity: float = 1.0
    radius: float = 0.0
    corners: Points = ()


class Mark(NamedTuple):
    """Markers, or else a line through the points, which is a polygon if it has a fill."""

    x: Floats
    y: Floats
    style: Style


class Label(NamedTuple):
    """Lines of text that are centred on `y`, and start, are centred or end at `x`. `upward` text is turned."""

    x: float
    y: float
    text: str
    anchor: Literal["start", "middle", "end"] = "middle"
    bold: bool = False
    upward: bool = False


class Frame(NamedTuple):
    """A pair of axes. Its marks are in the data's units, and are clipped to it."""

    left: float
    top: float
    x: Scale
    y: Scale
    marks: list[Mark]
    title: Label
    x_label: Label
    y_label: Label


class Drawing(NamedTuple):
    width: float
    height: float
    marks: list[Mark]
    labels: list[Label]
    frames: Sequence[Frame] = ()


def path(points: Points, style: Style) -> Mark:
    x, y = np.array(points, float).T
    return Mark(x, y, style)


def box(x: float, y: float, width: float, height: float, fill: str, stroke: str = "none") -> Mark:
    return path([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], Style(stroke, fill))


def text_width(text: str) -> float:
    return cell_len(text) * LETTER_WIDTH
