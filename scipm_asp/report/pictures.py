"""Figures drawn by Matplotlib, for notebooks and for files. Nothing here touches pyplot's global state."""

import math
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from scipm_asp.errors import InputError, Location
from scipm_asp.files import write_file
from scipm_asp.report.figures import FONT_SIZE, GREY, Chart, Drawing, Panel, Series

MOST_PANELS = 100  # in one picture
_PAGE = 12  # panels in each of the files that a chart is saved as
_UNDATED: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a user's `$` is a dollar sign
_STYLES: dict[str, dict[str, Any]] = {
    "line": {},
    "dashes": {"linestyle": "--"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 3.5, "markeredgewidth": 0, "alpha": 0.75},
    "rings": {"linestyle": "", "marker": "o", "markersize": 5, "fillstyle": "none"},
}


class Picture(Figure):
    """A Matplotlib figure that shows itself in a notebook, whether or not pyplot was imported."""

    def _repr_png_(self) -> bytes:
        return _content(self, "png", dpi=100)


def _content(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    """The same figure always gives the same bytes."""
    buffer = BytesIO()
    with rc_context({"svg.hashsalt": "scipm-asp"}):
        figure.savefig(buffer, format=kind, dpi=dpi, metadata=_UNDATED[kind])
    return buffer.getvalue()


def _draw_series(axes: Axes, series: Series) -> Any:
    if series.upper is not None:
        return axes.fill_between(series.x, series.y, series.upper, color=series.colour, alpha=0.2, linewidth=0)
    crowd = len(series.x) > 5000  # as vectors, so many marks make a file that editors cannot open
    return axes.plot(series.x, series.y, color=series.colour, rasterized=crowd, **_STYLES[series.style])[0]


def _draw_panel(axes: Axes, panel: Panel) -> dict[str, Any]:
    """Draw a panel, and give the artist behind each label."""
    axes.set(xscale="log" if panel.x.log else "linear", yscale="log" if panel.y.log else "linear")
    if panel.baseline:
        axes.axhline(0, color=GREY, linewidth=0.8)
    artists = {series.label: _draw_series(axes, series) for series in panel.series}
    axes.set_title(panel.title, fontsize="medium", loc="left", **_PLAIN)
    axes.set_xlabel(panel.x.label, **_PLAIN)
    axes.set_ylabel(panel.y.label, **_PLAIN)
    axes.spines[["top", "right"]].set_visible(False)
    if panel.y.limits:
        axes.set_ylim(panel.y.limits)
    if not panel.x.log:  # few ticks, written in full, so that years fit and read as years
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=panel.x.whole, min_n_ticks=1))
        axes.ticklabel_format(axis="x", useOffset=False)
    return artists


def _legend(owner: Figure | Axes, artists: Mapping[str, Any], **place: Any) -> None:
    for text in owner.legend(artists.values(), artists, frameon=False, fontsize="small", **place).get_texts():
        text.set(**_PLAIN)


def _of_panels(panels: Sequence[Panel], one_legend: bool) -> Picture:
    columns = 2 if len(panels) == 4 else min(len(panels), 3 if len(panels) <= 24 else 5)
    rows, artists = math.ceil(len(panels) / columns), dict[str, Any]()
    height = 2.9 + (0 if one_legend else 0.2 * max(len(panel.series) for panel in panels))
    picture = Picture(figsize=(4 * columns + 1, height * rows + 0.4), layout="constrained")
    for k, panel in enumerate(panels):
        axes = picture.add_subplot(rows, columns, k + 1)
        artists |= (own := _draw_panel(axes, panel))
        if not one_legend:
            _legend(axes, own, loc="upper left", bbox_to_anchor=(0, -0.24), borderaxespad=0)
    if one_legend:
        _legend(picture, artists, loc="outside upper right", ncols=2 * columns)
    return picture


def _of_drawing(drawing: Drawing) -> Picture:
    picture = Picture(figsize=(drawing.width / 96, drawing.height / 96))
    axes = picture.add_axes((0, 0, 1, 1), xlim=(0, drawing.width), ylim=(drawing.height, 0))
    axes.set_axis_off()
    for points, stroke, fill, dashed in drawing.shapes:
        style = "--" if dashed else "-"
        axes.add_patch(Polygon(points, closed=fill != "none", edgecolor=stroke, facecolor=fill, linestyle=style))
    for x, y, text, anchor, bold in drawing.labels:
        align, weight = {"start": "left", "middle": "center", "end": "right"}[anchor], "bold" if bold else "normal"
        axes.text(x, y, text, ha=align, va="center", fontsize=FONT_SIZE * 72 / 96, fontweight=weight, **_PLAIN)
    return picture


def _kind(path: Path) -> str:
    if (kind := path.suffix.lower().lstrip(".")) not in _UNDATED:
        raise InputError(f"cannot save a picture as '{kind}'", Location(str(path)), "Use png, svg or pdf.")
    return kind


def draw(figure: Chart | Drawing, path: str | Path | None = None, force: bool = False) -> Picture:
    """A figure as one picture, which is also saved if there is a `path`."""
    kind = "" if path is None else _kind(Path(path))
    if isinstance(figure, Drawing):
        picture = _of_drawing(figure)
    elif 0 < len(figure.panels) <= MOST_PANELS:
        picture = _of_panels(figure.panels, figure.one_legend)
    elif figure.panels:
        cause = f"the picture would have {len(figure.panels):,} panels, and the limit is {MOST_PANELS}"
        raise InputError(cause, mend="Choose one experiment.")
    else:
        raise InputError("the model has nothing to show in this figure")
    if path is not None:
        write_file(path, _content(picture, kind), force)
    return picture


def save_all(figures: Mapping[str, Chart | Drawing], folder: Path, kind: str, force: bool) -> list[Path]:
    """Save each figure under its name, in numbered pages if it has many panels."""
    pages: dict[Path, Chart | Drawing] = {}
    for name, figure in figures.items():
        if isinstance(figure, Drawing) or len(figure.panels) <= _PAGE:
            pages[folder / f"{name}.{kind}"] = figure
            continue
        for number, first in enumerate(range(0, len(figure.panels), _PAGE), 1):
            pages[folder / f"{name}-{number}.{kind}"] = figure._replace(groups={"": figure.panels[first:][:_PAGE]})
    for path, figure in pages.items():
        draw(figure, path, force)
    return list(pages)
