"""Figures as inline SVG. Loading Matplotlib takes longer than a small search, so the page does without it."""

import math
from collections.abc import Iterable

import numpy as np
from markupsafe import Markup, escape

from scipm_asp.data.types import Floats
from scipm_asp.report.figures import Axis, Drawing, Label, Panel, Series

_WIDTH, _HEIGHT = 290, 170  # inside the axes
_LEFT, _TOP, _RIGHT, _BOTTOM = 64, 8, 16, 40
_STYLES = {
    "line": 'stroke-width="1.7"',
    "dashes": 'stroke-width="1.7" stroke-dasharray="6 4"',
    "dots": 'stroke-width="4.4" stroke-linecap="round" opacity=".75"',
    "rings": 'stroke-width="1.3"',
}


class _Scale:
    """Values to pixels along one axis."""

    def __init__(self, axis: Axis, columns: Iterable[Floats], length: int) -> None:
        self._axis, self._length = axis, length
        values = self._flat(np.array(axis.limits) if axis.limits else np.concatenate([[], *columns]))
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
        size = max(abs(low), abs(high))
        margin = 0.05 * (high - low) if high - low > max(1e-9 * size, 1e-290) else 0.1 * size + 0.5 * (size < 1e-290)
        margin = max(margin, 0.5 * axis.whole)
        self._low, self._high = low - margin, high + margin

    def _flat(self, values: Floats) -> Floats:
        values = np.where(np.abs(values) < 1e300, values, np.nan)
        return np.log10(np.where(values > 0, values, np.nan)) if self._axis.log else values

    def __call__(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            share = (self._flat(values) - self._low) / (self._high - self._low)
        return np.clip(share, -30, 30) * self._length

    def ticks(self) -> list[tuple[float, str]]:
        """Round values, each with its place and its text."""
        low, high = self._low, self._high
        if not self._axis.log:
            values = _round_values(low, high, self._axis.whole)
        elif high - low > 2:
            values = 10.0 ** _round_values(low, min(high, 300), whole=True)
        elif high - low > 0.8:
            values = np.outer(10.0 ** np.arange(math.floor(low), high), [1, 2, 5]).ravel()
        else:
            values = _round_values(10**low, 10**high, whole=False)
        places = zip(self(values).tolist(), values.tolist(), strict=True)
        return [(place, _tick_text(value)) for place, value in places if 0 <= place <= self._length]


def _round_values(low: float, high: float, whole: bool) -> Floats:
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = max(next(power * m for m in (1, 2, 5, 10, 20) if (high - low) / (power * m) <= 6), whole)
    return np.arange(math.ceil(low / step), math.floor(high / step) + 1, dtype=np.float64) * step


def _tick_text(value: float) -> str:
    if not value or 1e-3 <= abs(value) < 1e6:
        return f"{value:.11g}".replace("-", "−")
    digits, exponent = f"{value:.10e}".split("e")
    return f"{digits.rstrip('0').rstrip('.')}e{int(exponent)}".replace("-", "−")


def _pairs(x: Floats, y: Floats) -> str:
    return ("%.1f %.1f " * len(x)) % tuple(np.column_stack([x, y]).ravel().tolist())


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A long curve cut down to the lowest and highest point in each half pixel, so that no spike is lost."""
    if len(x) <= 4 * _WIDTH:
        return x, y
    column = np.floor(2 * x)
    order = np.lexsort((y, column))
    edges = np.flatnonzero(np.diff(column[order]))
    keep = np.unique(order[np.concatenate([[0, -1], edges, edges + 1])])
    return x[keep], y[keep]


def _mark(series: Series, x: Floats, y: Floats) -> str:
    seen = np.isfinite(x) & np.isfinite(y)
    if series.style in ("dots", "rings"):
        spots = np.unique(np.rint(x[seen] * 2) + 1j * np.rint(y[seen] * 2)) / 2
        if len(spots) > 1000:  # marks this close hide one another
            spots = np.unique(np.round(spots / 2)) * 2
        tail = "h0" if series.style == "dots" else "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0"
        path = "".join(f"M{spot.real:g} {spot.imag:g}{tail}" for spot in spots.tolist())
    else:
        edges = np.flatnonzero(np.diff(seen, prepend=False, append=False)).reshape(-1, 2)
        path = "".join(f"M{_pairs(*_thinned(x[a:b], y[a:b]))}" for a, b in edges)
    return f'<path d="{path}" stroke="{series.colour}" {_STYLES[series.style]}/>'


def _text(label: Label, extra: str = "") -> str:
    extra += ' font-weight="600"' * label.bold
    return (
        f'<text x="{label.x:.1f}" y="{label.y + 4:.1f}" text-anchor="{label.anchor}"{extra}>{escape(label.text)}</text>'
    )


def _svg(view: str, title: str, parts: Iterable[str], extra: str = "") -> Markup:
    return Markup(f'<svg viewBox="{view}" role="img" aria-label="{escape(title)}"{extra}>{"".join(parts)}</svg>')


def panel(own: Panel) -> Markup:
    """A panel without its title and legend, which are better left to HTML."""
    x = _Scale(own.x, (series.x for series in own.series), _WIDTH)
    y = _Scale(own.y, [*(series.y for series in own.series), np.zeros(int(own.baseline))], _HEIGHT)
    across, up = x.ticks(), [(_HEIGHT - place, text) for place, text in y.ticks()]
    grid = "".join([*(f"M{at:.1f} 0v{_HEIGHT}" for at, _ in across), *(f"M0 {at:.1f}h{_WIDTH}" for at, _ in up)])
    left = max(_LEFT, 24 + 7 * max((len(text) for _, text in up), default=0))
    parts = [f'<path class="grid" d="{grid}"/><path class="rule" d="M0 0v{_HEIGHT}h{_WIDTH}"/>']
    if own.baseline:
        parts.append(f'<path class="rule" d="M0 {_HEIGHT - y(np.zeros(1))[0]:.1f}h{_WIDTH}"/>')
    marks = "".join(_mark(series, x(series.x), _HEIGHT - y(series.y)) for series in own.series)
    parts.append(f'<svg width="{_WIDTH}" height="{_HEIGHT}">{marks}</svg>')  # an inner svg clips what it holds
    sparse = 2 if sum(len(text) + 1 for _, text in across) * 7 > _WIDTH else 1
    parts += [_text(Label(at, _HEIGHT + 11, text)) for at, text in across[::sparse]]
    parts += [_text(Label(-5, at, text, "end")) for at, text in up]
    parts.append(_text(Label(_WIDTH / 2, _HEIGHT + 28, own.x.label)))
    parts.append(_text(Label(-_HEIGHT / 2, 9 - left, own.y.label), ' transform="rotate(-90)"'))
    return _svg(f"{-left} {-_TOP} {left + _WIDTH + _RIGHT} {_TOP + _HEIGHT + _BOTTOM}", own.title, parts)


def swatch(series: Series) -> Markup:
    """A sample of a series, for a legend."""
    x = np.array([12.0] if series.style in ("dots", "rings") else [0.0, 24.0])
    return _svg("0 0 24 10", "", [_mark(series, x, np.full(len(x), 5.0))], ' class="swatch"')


def drawing(own: Drawing, title: str) -> Markup:
    parts = []
    for shape in own.shapes:
        path = "M" + _pairs(*np.transpose(shape.points)) + "z" * (shape.fill != "none")
        dashes = ' stroke-dasharray="4 3"' * shape.dashed
        parts.append(f'<path d="{path}" stroke="{shape.stroke}" style="fill:{shape.fill}"{dashes}/>')
    size = f' class="drawing" width="{own.width:.0f}"'
    return _svg(f"0 0 {own.width:.0f} {own.height:.0f}", title, [*parts, *map(_text, own.labels)], size)
