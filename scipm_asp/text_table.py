"""Tables as plain text. Nothing is wrapped or cut, so that output can be piped and pasted."""

from collections.abc import Collection, Sequence

from rich.cells import cell_len


def table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int] = (), indent: int = 2) -> str:
    """Aligned columns, leaving out the empty ones. Those at the places in `right` are aligned to the right."""
    lines = [header, *rows]
    widths = {k: max(cell_len(line[k]) for line in lines) for k in range(len(header)) if any(row[k] for row in rows)}

    def padded(k: int, cell: str) -> str:
        space = " " * (widths[k] - cell_len(cell))
        return space + cell if k in right else cell + space

    return "\n".join((" " * indent + "  ".join(padded(k, line[k]) for k in widths)).rstrip() for line in lines)
