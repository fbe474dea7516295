"""A drawing as a Matplotlib figure, for notebooks and for files. Nothing here touches pyplot's global state."""

import logging
import warnings
from functools import cache
from io import BytesIO
from typing import Any

from matplotlib import font_manager, rc_context
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.transforms import Affine2D

from scipm_asp.report.primitives import FONT_SIZE, FONTS, GREY, INK, LINE_HEIGHT, TICK, Drawing, Frame, Label, Mark

_POINT = 72 / 96  # of a pixel
_UNDATED: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
# Journals refuse Type 3 fonts, which are Matplotlib's default. In SVG, text stays text.
_SAVING: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "scipm-asp"}


class Picture(Figure):
    """A Matplotlib figure that embeds TrueType fonts, and shows itself in a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context(_SAVING), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # `_families` has said so, once
            super().savefig(*arguments, **options)

    def content(self, kind: str, dpi: int = 300) -> bytes:
        """The figure as a "png", "svg" or "pdf" file. The same figure always gives the same bytes."""
        buffer = BytesIO()
        self.savefig(buffer, format=kind, dpi=dpi, metadata=_UNDATED[kind])
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.content("png", dpi=96)


def _lacking(letters: frozenset[str], font: Any) -> frozenset[str]:
    glyphs = font_manager.get_font(font)
    return frozenset(letter for letter in letters if not glyphs.get_char_index(ord(letter)))


@cache
def _families(letters: frozenset[str]) -> list[str]:
    """The usual font, then installed ones for the letters that it lacks."""
    families, lacking = [FONTS[0]], _lacking(letters, font_manager.findfont(FONTS[0]))
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        if lacking and "Last Resort" not in font.name and (rest := _lacking(lacking, font.fname)) != lacking:
            families, lacking = [*families, font.name], rest
    if lacking:
        message = "No installed font has %s, so PNG and PDF show boxes there. Save as SVG, or install such a font."
        logging.getLogger("scipm_asp").info(message, " ".join(sorted(lacking)[:5]))
    return [*families, *FONTS[1:]]


def _artist(mark: Mark) -> Artist:
    x, y, style = mark
    width = style.width * _POINT
    if style.radius:
        corners = [(right, -down) for right, down in (*style.corners, *style.corners[:1])]
        marker: dict[str, Any] = {"marker": corners or "o", "ms": 2 * style.radius * _POINT, "mew": width}
        return Line2D(x, y, linestyle="", mec=style.stroke, mfc=style.fill, alpha=style.opacity, **marker)
    if style.fill != "none":
        return Polygon(list(zip(x, y, strict=True)), ec=style.stroke, fc=style.fill, lw=width, alpha=style.opacity)
    dashes: Any = (0, [length / style.width for length in style.dashes]) if style.dashes else "-"
    return Line2D(x, y, color=style.stroke, linewidth=width, linestyle=dashes, alpha=style.opacity)


def _lettering(label: Label, families: list[str]) -> dict[str, Any]:
    return {
        "ha": {"start": "left", "middle": "center", "end": "right"}[label.anchor],
        "va": "center",
        "fontfamily": families,
        "fontsize": FONT_SIZE * _POINT,
        "fontweight": "bold" if label.bold and families == [*FONTS] else "normal",  # other fonts may have no bold
        "linespacing": LINE_HEIGHT / FONT_SIZE,
        "color": INK,
        "parse_math": False,  # a user's `$` is a dollar sign
        "usetex": False,
    }


def _add_axes(picture: Picture, frame: Frame, drawing: Drawing, families: list[str]) -> None:
    left, top, x, y = frame[:4]
    bottom = drawing.height - top - y.length
    axes = picture.add_axes(
        (left / drawing.width, bottom / drawing.height, x.length / drawing.width, y.length / drawing.height)
    )
    axes.set(xscale="log" if x.log else "linear", yscale="log" if y.log else "linear")
    axes.set(xlim=(x.low, x.high), ylim=(y.low, y.high))
    for mark in frame.marks:
        axes.add_artist(_artist(mark))

    def place(label: Label) -> tuple[float, float]:
        return (label.x - left) / x.length, 1 - (label.y - top) / y.length

    for axis, scale, label in (axes.xaxis, x, frame.x_label), (axes.yaxis, y, frame.y_label):
        axis.set_ticks([value for value, _ in scale.ticks], [text for _, text in scale.ticks], fontfamily=families)
        axis.set_label_text(label.text, **_lettering(label, families))
        axis.set_label_coords(*place(label))
    axes.set_title(frame.title.text, y=place(frame.title)[1], x=0, pad=0, **_lettering(frame.title, families))
    axes.minorticks_off()
    axes.tick_params(length=TICK * _POINT, pad=TICK * _POINT, labelsize=FONT_SIZE * _POINT, color=GREY, labelcolor=INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)


def to_figure(drawing: Drawing) -> Picture:
    """The drawing as a figure, with a pair of Matplotlib's axes for each frame."""
    picture = Picture(figsize=(drawing.width / 96, drawing.height / 96))
    picture.set_layout_engine("none")
    labels = [*drawing.labels, *(label for f in drawing.frames for label in (f.title, f.x_label, f.y_label))]
    families = _families(frozenset(letter for label in labels for letter in label.text if letter.isprintable()))
    pixels = Affine2D().scale(1 / drawing.width, -1 / drawing.height).translate(0, 1) + picture.transFigure
    for frame in drawing.frames:
        _add_axes(picture, frame, drawing, families)
    for mark in drawing.marks:
        picture.add_artist(_artist(mark)).set(transform=pixels, zorder=1)
    for label in drawing.labels:
        picture.text(label.x, label.y, label.text, transform=pixels, **_lettering(label, families))
    return picture
