"""A drawing as inline SVG. Loading Matplotlib takes longer than a small search, so the report does without it."""

import numpy as np
from markupsafe import Markup, escape

from scipm_asp.data.types import Floats
from scipm_asp.report.primitives import (
    FONT_SIZE,
    FONTS,
    GREY,
    INK,
    LINE_HEIGHT,
    TICK,
    Drawing,
    Frame,
    Label,
    Mark,
    Style,
)


def _pairs(x: Floats, y: Floats, form: str = "%.1f %.1f ") -> str:
    return (form * len(x)) % tuple(np.column_stack([x, y]).ravel().tolist())


def _marker(style: Style) -> str:
    """The path of a marker, from its centre."""
    r = style.radius
    if not style.corners:
        return f"m-{r} 0a{r} {r} 0 1 0 {2 * r} 0a{r} {r} 0 1 0-{2 * r} 0"
    return "m" + _pairs(*np.diff(r * np.array(style.corners).T, prepend=0)) + "z"


def _path(steps: str, style: Style) -> str:
    dashes = f' stroke-dasharray="{" ".join(map(str, style.dashes))}"' if style.dashes else ""
    return (
        f'<path d="{steps}" stroke="{style.stroke}" fill="{style.fill}" stroke-width="{style.width}"'
        f' opacity="{style.opacity}"{dashes}/>'
    )


def _mark(mark: Mark) -> str:
    x, y, style = mark
    if style.radius:
        return _path(_pairs(x, y, "M%.1f %.1f" + _marker(style)), style)
    return _path("M" + _pairs(x, y) + "z" * (style.fill != "none"), style)


def _text(label: Label) -> str:
    lines, extra = label.text.splitlines(), ' font-weight="bold"' * label.bold
    if label.upward:
        extra += f' transform="rotate(-90 {label.x:.1f} {label.y:.1f})"'
    first = label.y + FONT_SIZE / 3 - LINE_HEIGHT * (len(lines) - 1) / 2
    return " ".join(
        f'<text x="{label.x:.1f}" y="{first + k * LINE_HEIGHT:.1f}" text-anchor="{label.anchor}"{extra}>'
        f"{escape(line)}</text>"
        for k, line in enumerate(lines)
    )


def _frame(frame: Frame) -> str:
    left, top, x, y = frame[:4]
    bottom = top + y.length
    rules, labels = f"M{left:.1f} {top:.1f}v{y.length}h{x.length:.1f}", [frame.title, frame.x_label, frame.y_label]
    for value, text in x.ticks:
        at = left + float(x.pixels(np.array(value)))
        rules += f"M{at:.1f} {bottom:.1f}v{TICK}"
        labels.append(Label(at, bottom + 2 * TICK + FONT_SIZE / 2, text))
    for value, text in y.ticks:
        at = bottom - float(y.pixels(np.array(value)))
        rules += f"M{left:.1f} {at:.1f}h-{TICK}"
        labels.append(Label(left - 2 * TICK, at, text, "end"))
    marks = "".join(_mark(Mark(x.pixels(own.x), y.length - y.pixels(own.y), own.style)) for own in frame.marks)
    clipped = f'<svg x="{left:.1f}" y="{top:.1f}" width="{x.length:.1f}" height="{y.length}">{marks}</svg>'
    return clipped + _path(rules, Style(GREY)) + "".join(map(_text, labels))


def to_svg(drawing: Drawing, title: str) -> Markup:
    """The drawing as an element of a page. `title` is what a screen reader says for it."""
    parts = [*map(_frame, drawing.frames), *map(_mark, drawing.marks), *map(_text, drawing.labels)]
    return Markup(
        f'<svg class="figure" viewBox="0 0 {drawing.width:.0f} {drawing.height:.0f}" width="{drawing.width:.0f}"'
        f' role="img" aria-label="{escape(title)}" font-family="{", ".join(FONTS)}" font-size="{FONT_SIZE}"'
        f' fill="{INK}" stroke-linejoin="round">{"".join(parts)}</svg>'
    )
