"""Files, mappings, structured arrays and data frames behind one face."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.cells import Cells, read_cells
from scipm_asp.data.dates import Dates, are_dates, parse_dates
from scipm_asp.data.layout import is_value
from scipm_asp.data.numbers import MISSING, not_a_number
from scipm_asp.data.types import Floats, Integers
from scipm_asp.errors import InputError, Location

Source = Any  # A path, a mapping of names to columns, a structured array or a data frame.


@dataclass(frozen=True)
class Table:
    """A source's columns by position. Those that came as numbers or dates are in `arrays`, and the rest are text."""

    name: str
    cells: Cells
    arrays: dict[int, NDArray[Any]] = field(default_factory=dict)

    _parsed: dict[int, tuple[Floats, Integers]] = field(default_factory=dict, init=False)
    _labels: dict[int, list[str]] = field(default_factory=dict, init=False)

    @cached_property
    def lines(self) -> Integers:
        """Each row's line in the file, or 0."""
        size = max(len(column) for columns in (self.cells.columns, self.arrays.values()) for column in columns)
        return np.zeros(size, np.int32) if self.cells.lines is None else np.array(self.cells.lines, np.int32)

    def _as_numbers(self, column: int, texts: list[str]) -> Floats:
        columns = [texts if at == column else own for at, own in enumerate(self.cells.columns)]
        return replace(self.cells, columns=columns).numbers(column)

    def limits(self, column: int) -> tuple[Floats, Integers]:
        """A column's numbers, and the side of each: -1 for `<`, -2 for `<=`, 1 for `>`, 2 for `>=`, and else 0."""
        if column not in self._parsed:
            side = np.zeros(len(self.lines), np.int32)
            if column not in self.arrays:
                texts = list(self.cells.columns[column])
                for row, text in enumerate(texts):
                    if found := re.match(r"(<=|>=|[<>≤≥]) *(?=[-+−.,\d])", text):
                        side[row] = {"<": -1, ">": 1, "<=": -2, "≤": -2}.get(found[1], 2)
                        texts[row] = text[found.end() :]
                values = self._as_numbers(column, texts)
            elif self.arrays[column].dtype.kind in "mM":
                raise InputError(f"column '{self.cells.header[column]}' holds times, not numbers", self.cells.where())
            else:
                values = self.arrays[column].astype(np.float64)
            for row in np.flatnonzero(np.isinf(values))[:1]:
                raise not_a_number(str(values[row]), self.cells.header[column], self.cells.where(int(row)))
            self._parsed[column] = np.where(np.isnan(values), np.nan, values + 0.0), side
        return self._parsed[column]

    def numbers(self, column: int) -> Floats:
        """A column with NaN for gaps, and with one bit pattern for zero and one for NaN."""
        values, side = self.limits(column)
        for row in np.flatnonzero(side)[:1]:
            raise not_a_number(self.cells.columns[column][row], self.cells.header[column], self.cells.where(int(row)))
        return values

    def times(self, column: int) -> Floats | Dates:
        array = self.arrays.get(column)
        if array is None and are_dates(self.cells.columns[column]):
            return parse_dates(self.cells.columns[column], self.cells.where)
        if array is not None and array.dtype.kind == "M":
            return array.astype("datetime64[us]")
        if array is not None and array.dtype.kind == "m":
            return array / np.timedelta64(1, "D")
        texts = self.cells.columns[column] if array is None else _texts(array)
        at_rest = np.array([text.casefold() in ("inf", "+inf", "infinity", "∞") for text in texts], bool)
        if not at_rest.any():
            return self.numbers(column)
        finite = ["" if rest else text for text, rest in zip(texts, at_rest, strict=True)]
        return np.where(at_rest, np.inf, self._as_numbers(column, finite) + 0.0)

    def labels(self, column: int) -> list[str]:
        """A column as text. `NA` and `none` are labels like any other, so only a blank is a gap."""
        if column not in self._labels:
            texts = _texts(self.arrays[column]) if column in self.arrays else self.cells.columns[column]
            labels = {text: _label(text) for text in set(texts)}
            self._labels[column] = [labels[text] for text in texts]
        return self._labels[column]

    def without_units(self, time: int) -> "Table":
        """The table without a row of units under its header, if it has one."""
        cells = self.cells
        if cells.lines is None or len(cells.lines) < 2:
            return self
        first = [column[0] for column in cells.columns]
        if (
            any(map(is_value, first))
            or any(map(str.isdigit, first[time]))
            or first[time].casefold() in MISSING | {"inf"}
        ):
            return self
        columns = [column[1:] for column in cells.columns]
        return replace(self, cells=replace(cells, columns=columns, lines=cells.lines[1:]))


def read_tables(sources: Source | list[Source], expect: Iterable[str], kind: str = "data") -> list[Table]:
    """One table for each source. `kind` names those that are not files."""
    listed = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not listed:
        raise InputError(f"no {kind} source was given", mend="Name at least one file.")
    tables, seen = [], set()
    for number, source in enumerate(listed, 1):
        if isinstance(source, str | os.PathLike):
            path = Path(source)
            tables.append(Table(path.stem, read_cells(path, expect)))
            if path.resolve() in seen:
                raise InputError("this file is given twice", Location(str(path)), "Each measurement may count once.")
            seen.add(path.resolve())
        else:
            tables.append(_from_memory(source, f"{kind} {number}" if len(listed) > 1 else kind))
    return tables


def _label(text: str) -> str:
    """One spelling for labels that mean the same: 1 and 1.0, or text that differs only in how it is encoded."""
    whole = re.fullmatch(r"(-?\d+)[.,]0", text)
    return whole[1] if whole else " ".join(unicodedata.normalize("NFC", text).split())


def _from_memory(source: Source, name: str) -> Table:
    where = Location(f"<{name}>")
    named = [(str(title).strip(), _array(column)) for title, column in _named_columns(source, where)]
    for title, array in named:
        if array.ndim != 1 or array.shape != named[0][1].shape:
            cause = f"column '{title}' has shape {array.shape}"
            raise InputError(cause, where, "Every column must be one-dimensional, and as long as the others.")
    arrays = {at: array for at, (_, array) in enumerate(named) if array.dtype.kind in "biufmM"}
    columns = [[] if at in arrays else _texts(array) for at, (_, array) in enumerate(named)]
    return Table(name, Cells(where.file, [title for title, _ in named], columns), arrays)


def _named_columns(source: Source, where: Location) -> list[tuple[Any, Any]]:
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


def _array(column: Any) -> NDArray[Any]:
    if isinstance(column, np.ndarray) and hasattr(column, "mask"):
        return np.array(column.tolist(), dtype=object)  # Masked cells become None.
    try:
        return np.asarray(column)
    except ValueError:
        return np.asarray(column, dtype=object)


def _texts(array: NDArray[Any]) -> list[str]:
    """Values as a file would hold them, with a blank for each kind of missing value."""
    texts = array.astype(str).tolist() if array.dtype.kind != "O" else map(str, array)
    return ["" if text in ("nan", "None", "<NA>", "NaT") else text.strip() for text in texts]
