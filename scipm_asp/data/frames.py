"""Mappings, structured arrays and data frames as tables, with each value written as a file would hold it."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np

from scipm_asp.data.table import Table
from scipm_asp.errors import InputError, Location


def as_text(value: Any) -> str:
    """A number comes back from its text exactly. Each kind of missing value is a blank."""
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    if isinstance(value, timedelta):
        return f"{value.days} days {clock(value - timedelta(value.days))}"
    if isinstance(value, str | bytes):
        return (value.decode(errors="replace") if isinstance(value, bytes) else value).strip()
    return "" if (text := str(value)) in ("nan", "None", "<NA>", "NaT") else text


def clock(duration: timedelta) -> str:
    """A duration as h:mm:ss."""
    minutes, rest = divmod(abs(duration), timedelta(minutes=1))
    return f"{'-' * (duration < timedelta())}{minutes // 60}:{minutes % 60:02}:{rest.total_seconds():09.6f}"


def read_frame(source: Any, name: str) -> Table:
    where = Location(f"<{name}>")
    named = [(" ".join(str(title).split()), _array(column)) for title, column in _named_columns(source, where)]
    for title, array in named:
        if array.ndim != 1 or array.shape != named[0][1].shape:
            cause = f"column '{title}' has shape {array.shape}"
            raise InputError(cause, where, "Every column must be one-dimensional, and as long as the others.")
    header = [re.sub(r"^Unnamed: \d+$", "", title) for title, _ in named]  # pandas' name for a blank title
    columns = [list(map(as_text, array.tolist())) for _, array in named]
    return Table(name, where.file, header, columns, np.arange(len(columns[0]) if columns else 0, dtype=np.int32))


def _named_columns(source: Any, where: Location) -> list[tuple[Any, Any]]:
    if isinstance(source, Mapping):
        return list(source.items())
    if isinstance(source, np.ndarray) and source.dtype.names:
        return [(name, source[name]) for name in source.dtype.names]
    if not hasattr(source, "columns") or not hasattr(source, "index"):
        mend = "Give a path, a mapping of names to columns, a structured array or a pandas frame, or a list of these."
        raise InputError(f"cannot read data from a value of type {type(source).__name__}", where, mend)
    columns = list(source.items())
    for level, name in enumerate(source.index.names):
        values = source.index.get_level_values(level)
        timed = str(values.dtype).startswith(("datetime", "timedelta", "period"))
        title = "time" if name is None and timed else name
        if title is not None and title not in source.columns:
            columns.append((title, values))
    return columns


def _array(column: Any) -> np.ndarray:
    """An array whose `tolist` gives Python's own numbers, dates and durations, and None where it is masked."""
    array = np.asanyarray(column, dtype=None if hasattr(column, "dtype") else object)
    return array.astype(f"{array.dtype.kind}8[us]") if array.dtype.kind in "mM" else array
