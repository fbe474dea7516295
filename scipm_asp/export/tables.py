"""Rankings and simulations as CSV that a spreadsheet opens without running or changing anything."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from scipm_asp.results.run import Run
from scipm_asp.scoring import CRITERIA


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value  # or it would be a formula
    return value if value is not None and math.isfinite(value) else ""


def _csv(header: Iterable[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def ranking(run: Run[Any]) -> str:
    """Every structure that was tried, best first. `score` is what ranks them, and is blank for a failure."""
    criterion = CRITERIA[run.rank].of
    header = ["rank", "processes", "score", "error", "test_error", "bic", "aicc", "weight", "k", "tied_with", "failure"]
    header += ["nll", "aic", "ebic"]
    rows: list[list[Any]] = [
        [rank, structure, criterion(s), s.error, s.test_error, s.bic, s.aicc, weight, s.k, tied_with, ""]
        + [s.nll, s.aic, s.ebic]
        for (_, structure, s, _), (rank, weight, tied_with) in run.models.places
    ]
    rows += [["", str(structure), *[""] * 8, reason, *[""] * 3] for structure, reason in run.failed_structures()]
    return _csv(header, rows)


def columns(table: Mapping[str, NDArray[Any]]) -> str:
    cells = {name: column.tolist() for name, column in table.items()}
    cells["time"] = ["inf" if time == math.inf else time for time in cells["time"]]
    return _csv(table, zip(*cells.values(), strict=True))
