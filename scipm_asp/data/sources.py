"""Files, workbooks and data frames behind one face."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from scipm_asp.data.frames import read_frame
from scipm_asp.data.names import stem
from scipm_asp.data.table import Table
from scipm_asp.data.text import read_delimited
from scipm_asp.data.workbooks import is_workbook, read_workbook
from scipm_asp.errors import InputError, Location

TableSource = Any  # A path, a mapping of names to columns, a structured array or a data frame.


def read_table(path: str | os.PathLike[str], expect: Iterable[str] = (), sheet: str | int | None = None) -> Table:
    """A file's table. `expect` has likely titles, which tell the header from other text. `sheet` is a workbook's."""
    path, names = Path(path), set(map(stem, expect))
    return read_workbook(path, names, sheet) if is_workbook(path) else read_delimited(path, names)


def read_tables(
    sources: TableSource | list[TableSource], expect: Iterable[str], kind: str, sheet: str | int | None
) -> list[Table]:
    """One table for each source. `kind` names those that are not files."""
    listed = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not listed:
        raise InputError(f"no {kind} source was given", mend="Name at least one file.")
    tables, seen = [], set()
    for number, source in enumerate(listed, 1):
        if isinstance(source, str | os.PathLike):
            tables.append(read_table(source, expect, sheet))
            if (path := Path(source).resolve()) in seen:
                raise InputError("this file is given twice", Location(str(source)), "Each measurement may count once.")
            seen.add(path)
        else:
            tables.append(read_frame(source, f"{kind} {number}" if len(listed) > 1 else kind))
    return tables
