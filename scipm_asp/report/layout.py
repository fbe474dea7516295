"""A chart to a drawing: where each panel, legend and text goes, and how each series is marked."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len, chop_cells

from scipm_asp.data.types import Floats
from scipm_asp.report.charts import Chart, Panel, Series
from scipm_asp.report.primitives import (
    GREY,
    LETTER_WIDTH,
    LINE_HEIGHT,
    TICK,
    Drawing,
    Frame,
    Label,
    Mark,
    Style,
    box,
    path,
    text_width,
)
from scipm_asp.report.scales import Scale, scale

_WIDTHS = {1: 540, 2: 470, 3: 375}  # of a panel with its margins, by the number of columns
_NARROW, _HEIGHT = 290, 190  # a panel's width in more columns than those, and its height inside the axes
_GAP, _SWATCH = 10, 24
_CROWD = 1000  # more markers than these in a panel hide one another, so those that nearly coincide are drawn once
_COLOUR = "its own"  # stands for the series' colour
_STYLES = {
    "line": Style(_COLOUR, width=1.7),
    "dashes": Style(_COLOUR, width=1.7, dashes=(6, 4)),
    "dots": Style(fill=_COLOUR, opacity=0.8, radius=2.3),
    "rings": Style(_COLOUR, width=1.3, radius=3),
    "thin": Style(_COLOUR, width=1.0),
    "diamonds": Style(fill=_COLOUR, opacity=0.9, radius=3, corners=[(0, -1), (1, 0), (0, 1), (-1, 0)]),
    "crosses": Style(_COLOUR, width=1.8, radius=4, corners=[(-1, -1), (1, 1), (0, 0), (1, -1), (-1, 1), (0, 0)]),
    "below": Style(_COLOUR, radius=3.5, corners=[(-1, -0.7), (1, -0.7), (0, 1)]),
    "above": Style(_COLOUR, radius=3.5, corners=[(-1, 0.7), (1, 0.7), (0, -1)]),
    "ticks": Style(_COLOUR, width=1.8, radius=7, corners=[(0, -1), (0, 1)]),
    "band": Style(fill=_COLOUR, opacity=0.2),
}


def _style(series: Series) -> Style:
    style = _STYLES[series.style]
    return style._replace(stroke=series.colour) if style.stroke == _COLOUR else style._replace(fill=series.colour)


def _wrapped(text: str, width: float) -> list[str]:
    """Lines that fit a width. They break at spaces, and inside a word only if that is too long by itself."""
    letters, lines = int(width / LETTER_WIDTH), list[str]()
    for word in (piece for whole in text.split() for piece in chop_cells(whole, letters)):
        if lines and cell_len(f"{lines[-1]} {word}") <= letters:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _thinned(x: Floats, y: Floats) -> NDArray[np.intp]:
    """Which points of a curve to keep: the lowest and highest in each half pixel, so that no spike is lost."""
    if len(x) <= _CROWD:
        return np.arange(len(x))
    column = np.floor(2 * x)
    order = np.lexsort((y, column))
    edges = np.flatnonzero(np.diff(column[order]))
    return np.unique(order[np.concatenate([[0, -1], edges, edges + 1])])


def _marks(series: Series, across: Scale, up: Scale) -> list[Mark]:
    style, x = _style(series), across.nearby(series.x)
    edges = [series.y] if series.upper is None else [series.y, series.upper]
    if series.style == "ticks":
        edges = [np.full(len(x), up.low)]
    if len(edges) == 2:  # a band may run off the axis, even to 0 on a log scale
        edges = [np.clip(edge, up.low, up.high) for edge in edges]
    edges = [up.nearby(edge) for edge in edges]
    seen, places = np.isfinite([x, *edges]).all(axis=0), across.pixels(x)
    if style.radius:
        kept = np.flatnonzero(seen)
        if len(kept) > _CROWD:
            spots = np.rint(places[kept] / 2) + 1j * np.rint(up.pixels(edges[0][kept]) / 2)
            kept = kept[np.unique(spots, return_index=True)[1]]
        return [Mark(x[kept], edges[0][kept], style)] if len(kept) else []
    marks = []
    for first, end in np.flatnonzero(np.diff(seen, prepend=False, append=False)).reshape(-1, 2):
        sides = [(first + _thinned(places[first:end], edge[first:end]), edge) for edge in edges]
        outline = [np.array([x[kept], edge[kept]])[:, ::way] for (kept, edge), way in zip(sides, (1, -1), strict=False)]
        xs, ys = np.concatenate(outline, axis=1)
        marks.append(Mark(xs, ys, style))
    return marks


def _legend(panels: Sequence[Panel], left: float, top: float, width: float) -> Drawing:
    """A sample of each labelled series, in as many rows as they need. Its height is that of the rows."""
    marks, labels, x, y, tallest = list[Mark](), list[Label](), 0.0, 0.0, 0.0
    for series in {own.label: own for panel in panels for own in panel.series if own.label}.values():
        lines, style = _wrapped(series.label, width - _SWATCH - _GAP), _style(series)
        length = _SWATCH + _GAP / 2 + max(map(text_width, lines))
        if x and x + length > width:
            x, y, tallest = 0, y + tallest, 0
        start, middle = left + x, top + y + LINE_HEIGHT / 2
        if series.style == "band":
            marks.append(box(start, middle - 5, _SWATCH, 10, "")._replace(style=style))
        else:
            ends = [_SWATCH / 2] if style.radius else [0, _SWATCH]
            marks.append(path([(start + end, middle) for end in ends], style))
        height = LINE_HEIGHT * len(lines)
        labels.append(Label(start + _SWATCH + _GAP / 2, top + y + height / 2, "\n".join(lines), "start"))
        x, tallest = x + length + _GAP, max(tallest, height + 2)
    return Drawing(width, y + tallest, marks, labels)


def _y_scale(panel: Panel) -> Scale:
    uppers = [series.upper for series in panel.series if series.upper is not None]
    return scale(panel.y, [*(series.y for series in panel.series), *uppers, np.zeros(int(panel.baseline))], _HEIGHT)


def _margin(panel: Panel, up: Scale) -> float:
    """The room that a panel's vertical axis needs for its label and its ticks."""
    ticks = max((text_width(text) for _, text in up.ticks), default=0)
    return LINE_HEIGHT * len(_wrapped(panel.y.label, _HEIGHT)) + _GAP / 2 + ticks + 2 * TICK


def _frame(panel: Panel, up: Scale, left: float, top: float, width: float) -> Frame:
    across = scale(panel.x, (series.x for series in panel.series), width)
    while sum(text_width(text) + _GAP for _, text in across.ticks) > width and len(across.ticks) > 1:
        across = across._replace(ticks=across.ticks[::-2][::-1])
    marks = [mark for series in panel.series for mark in _marks(series, across, up)]
    if panel.baseline:
        marks.insert(0, path([(across.low, 0), (across.high, 0)], Style(GREY)))
    title, below, beside = _title(panel, width), _wrapped(panel.x.label, width), _wrapped(panel.y.label, _HEIGHT)
    under = top + _HEIGHT + 2 * TICK + LINE_HEIGHT * (1 + len(below) / 2)
    outside = left - _margin(panel, up) + LINE_HEIGHT * len(beside) / 2
    return Frame(
        *(left, top, across, up, marks),
        Label(left, top - TICK - LINE_HEIGHT * len(title) / 2, "\n".join(title), "start", bold=True),
        Label(left + width / 2, under, "\n".join(below)),
        Label(outside, top + _HEIGHT / 2, "\n".join(beside), upward=True),
    )


def _title(panel: Panel, width: float) -> list[str]:
    return _wrapped(panel.title, width / 1.1)  # bold letters are wider


def _rows(panels: Sequence[Panel], columns: int) -> list[list[tuple[int, int]]]:
    """For each row, the column and the number of each of its panels."""
    rows, last = list[list[tuple[int, int]]](), columns - 1
    for number, panel in enumerate(panels):
        column = (last + 1) % columns if panel.column is None else panel.column
        rows += [[]] * (column <= last)
        rows[-1].append((last := column, number))
    return rows


def lay_out(figure: Chart | Drawing) -> Drawing:
    """A figure ready to be written. Text is wrapped, and the margins grow to hold it."""
    if isinstance(figure, Drawing):
        return figure
    panels, columns = figure.panels, figure.columns
    rows = _rows(panels, columns)
    columns = 1 + max(column for row in rows for column, _ in row)
    scales = [_y_scale(panel) for panel in panels]
    margin = _GAP + max(map(_margin, panels, scales))
    width = max(_WIDTHS.get(columns, _NARROW) - margin - 2 * _GAP, _HEIGHT)
    step = margin + width + 2 * _GAP
    legends = [_legend(panels, margin, _GAP / 2, columns * step - margin)] * figure.one_legend
    frames, top = list[Frame](), sum(legend.height + _GAP / 2 for legend in legends)
    for places in rows:
        row = [(margin + column * step, panels[number], scales[number]) for column, number in places]
        top += _GAP + LINE_HEIGHT * max(len(_title(panel, width)) for _, panel, _ in row)
        frames += [_frame(panel, up, left, top, width) for left, panel, up in row]
        top += _HEIGHT + 3 * TICK + LINE_HEIGHT * (1 + max(len(_wrapped(panel.x.label, width)) for _, panel, _ in row))
        if not figure.one_legend:
            own = [_legend([panel], left, top, width) for left, panel, _ in row]
            legends, top = legends + own, top + max(legend.height for legend in own)
    marks = [mark for legend in legends for mark in legend.marks]
    return Drawing(columns * step, top + TICK, marks, [label for legend in legends for label in legend.labels], frames)
