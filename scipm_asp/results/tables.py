"""Numbers as tables print them."""

import math


def figure(value: float | None, digits: int = 4) -> str:
    """A number to so many significant digits, written in full up to a million."""
    if value is None or not math.isfinite(value):
        return "-"
    text = f"{value + 0.0:.{digits}g}"
    return f"{float(text):.0f}" if "e+" in text and abs(float(text)) < 1e6 else text
