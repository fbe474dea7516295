"""Numbers and tables as plain text. Nothing is wrapped or cut, so that output can be piped and pasted."""

import math
from collections.abc import Collection, Sequence


def figure(value: float | None, digits: int = 4) -> str:
    return "-" if value is None or not math.isfinite(value) else f"{value:.{digits}g}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> str:
    """Aligned columns, leaving out the empty ones."""
    lines = [header, *rows]
    widths = {k: max(len(line[k]) for line in lines) for k in range(len(header)) if any(row[k] for row in rows)}
    cells = ([line[k].rjust(w) if k in right else line[k].ljust(w) for k, w in widths.items()] for line in lines)
    return "\n".join(("  " + "  ".join(line)).rstrip() for line in cells)
