"""The run folder: one SQLite file with the inputs and every fit, and a readable copy of the inputs.

A search goes in numbered stages, and each attempt at a structure is kept under its stage. So the search can ask what
was known before any stage, and a resumed run makes the very choices that an unbroken one would.
"""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

from scipm_asp.errors import InputError, Location
from scipm_asp.fitting.types import Fit, Values
from scipm_asp.structure import Structure

FORMAT = 1
FILE = "run.sqlite"
LATEST = 1 << 62  # a stage after all others
_APPLICATION = 0x53435041
_SCHEMA = (
    "CREATE TABLE inputs (name TEXT PRIMARY KEY, text TEXT NOT NULL)",
    "CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
    """CREATE TABLE attempts (
        id TEXT, stage INTEGER, replaced INTEGER, size INTEGER, score REAL,
        structure TEXT, error REAL, k INTEGER, starts INTEGER, agreeing INTEGER, test_error REAL, failure TEXT,
        fitted_values TEXT, PRIMARY KEY (id, stage))""",
    "CREATE INDEX by_score ON attempts (score, id)",
    "CREATE INDEX by_error ON attempts (error, id)",
    "CREATE INDEX by_size ON attempts (size, id)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)
_FIT = "SELECT structure, error, k, starts, agreeing, test_error, failure, fitted_values FROM attempts"
_KNOWN = "stage < :before AND replaced >= :before"


def _fit(row: tuple[Any, ...]) -> Fit:
    structure, error, k, starts, agreeing, test_error, failure, text = row
    values = Values(*json.loads(text)) if text else None
    return Fit(Structure.parse(structure), error, k, values, starts, agreeing, test_error, failure)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with self._reporting():
            self._db = sqlite3.connect(folder / FILE, timeout=60, check_same_thread=False)
            self._db.execute("PRAGMA synchronous = NORMAL")

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / FILE).is_file():
            raise InputError("this is not a run folder", Location(str(folder)), "Give the folder that `solve` named.")
        store = cls(folder)
        store._check_format()
        return store

    @classmethod
    def create(cls, folder: Path, inputs: Mapping[str, str]) -> Self:
        """Start a run with these input files, or resume it if the folder holds the same run."""
        where, elsewhere = Location(str(folder)), "Choose another --out, or leave it out."
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not (folder / FILE).exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
                raise InputError("the folder holds other files", where, elsewhere)
            store = cls(folder)
            store._begin(inputs)
            store._check_format()
            stored = store.inputs()
            if changed := [name for name in sorted({*stored, *inputs}) if stored.get(name) != inputs.get(name)]:
                raise InputError(f"the folder holds a run with a different {', '.join(changed)}", where, elsewhere)
            for name, text in inputs.items():
                (folder / "inputs" / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / "inputs" / name).write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write the run folder: {error.strerror}", where, elsewhere) from error
        return store

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            mend = "Is the disk full or read-only? Saved fits are safe, and the same command resumes the run."
            raise InputError(str(error), Location(str(self.folder / FILE)), mend) from error
        except sqlite3.DatabaseError as error:
            mend = "If it was copied, copy it again. Otherwise solve into another --out."
            raise InputError(f"the run is damaged: {error}", Location(str(self.folder / FILE)), mend) from error

    def _begin(self, inputs: Mapping[str, str]) -> None:
        with self._reporting(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            if not self._rows("SELECT 1 FROM sqlite_master"):
                for statement in _SCHEMA:
                    self._db.execute(statement)
                self._db.executemany("INSERT INTO inputs VALUES (?, ?)", inputs.items())

    def _check_format(self) -> None:
        where = Location(str(self.folder / FILE))
        if self._rows("PRAGMA application_id")[0][0] != _APPLICATION:
            raise InputError("this file holds no run", where)
        if (version := self._rows("PRAGMA user_version")[0][0]) > FORMAT:
            raise InputError(f"the run has format {version}, and this version reads up to {FORMAT}", where, "Upgrade.")

    def _rows(self, query: str, **values: Any) -> list[tuple[Any, ...]]:
        with self._reporting():
            return self._db.execute(query, values).fetchall()

    def inputs(self) -> dict[str, str]:
        return dict(self._rows("SELECT name, text FROM inputs"))

    def notes(self) -> dict[str, Any]:
        return {name: json.loads(text) for name, text in self._rows("SELECT name, json FROM notes")}

    def note(self, **notes: Any) -> None:
        """Keep facts about the search as a whole."""
        with self._reporting(), self._db:
            self._db.executemany("REPLACE INTO notes VALUES (?, ?)", [(k, json.dumps(v)) for k, v in notes.items()])

    def save(self, stage: int, fits: Iterable[tuple[Fit, float]]) -> None:
        """Keep fits, each with the score that steers the search. They replace their structures' earlier ones."""
        with self._reporting(), self._db:
            for fit, score in fits:
                key, text = fit.structure.id, fit.values and json.dumps(fit.values)
                self._db.execute(
                    "UPDATE attempts SET replaced = ? WHERE id = ? AND stage < ? AND replaced = ?",
                    (stage, key, stage, LATEST),
                )
                self._db.execute(
                    "INSERT OR IGNORE INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (key, stage, LATEST, len(fit.structure), score, str(fit.structure), fit.error, fit.k)
                    + (fit.starts, fit.agreeing, fit.test_error, fit.failure, text),
                )

    def attempt(self, stage: int, key: str) -> Fit | None:
        """What a stage made of the structure with this id."""
        rows = self._rows(f"{_FIT} WHERE id = :id AND stage = :stage", id=key, stage=stage)
        return _fit(rows[0]) if rows else None

    def fit(self, key: str, before: int = LATEST) -> Fit | None:
        """The best fit of the structure with this id before a stage."""
        rows = self._rows(f"{_FIT} WHERE id = :id AND {_KNOWN}", id=key, before=before)
        return _fit(rows[0]) if rows else None

    def error(self, key: str, before: int) -> float | None:
        rows = self._rows(f"SELECT error FROM attempts WHERE id = :id AND {_KNOWN}", id=key, before=before)
        return rows[0][0] if rows else None

    def best(self, by: Literal["score", "error"], count: int, before: int) -> list[Fit]:
        query = f"{_FIT} WHERE {_KNOWN} AND error < :infinite ORDER BY {by}, id LIMIT :count"
        return [_fit(row) for row in self._rows(query, before=before, infinite=math.inf, count=count)]

    def by_size(self, before: int, page: int) -> Iterator[list[tuple[Structure, float]]]:
        """Every structure that was tried and its error, smallest first, in pages of one size each."""
        size, last = 0, ""
        while True:
            query = f"SELECT size, id, structure, error FROM attempts WHERE (size, id) > (:size, :last) AND {_KNOWN}"
            rows = self._rows(f"{query} ORDER BY size, id LIMIT :page", size=size, last=last, before=before, page=page)
            if not rows:
                return
            rows = [row for row in rows if row[0] == rows[0][0]]
            size, last = rows[-1][:2]
            yield [(Structure.parse(row[2]), row[3]) for row in rows]

    def summaries(self) -> list[tuple[str, str, float, int, float | None, str | None]]:
        """The id, structure, error, k, test error and failure of each structure's best fit."""
        columns = "id, structure, error, k, test_error, failure"
        return self._rows(f"SELECT {columns} FROM attempts WHERE replaced = :latest", latest=LATEST)
