"""The run folder: one SQLite file with the inputs and every fit, and a readable copy of the inputs.

A search goes in numbered stages, and each attempt at a structure is kept under its stage. So a resumed run can replay
what was known before any stage, and makes the very choices that an unbroken one would.

Format 1 had no likelihoods. It is read through a view, and changed only when a search goes on in it.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from scipm_asp.errors import InputError, Location
from scipm_asp.estimation.types import Values
from scipm_asp.fitting.types import Fit
from scipm_asp.locking import sqlite_uri
from scipm_asp.structure import Structure

FORMAT = 2
FILE = "run.sqlite"
LATEST = 1 << 62  # a stage after all others
ELSEWHERE = "Choose another --out, or leave it out."
_APPLICATION = 0x53435041
_NEW_IN_2 = {
    "deviance": "REAL",
    "nll": "REAL",
    "noise_count": "INTEGER",
    "searches": "INTEGER",
    "repeats": "INTEGER",
    "seconds": "REAL",
    "sensitive": "INTEGER",
}
_SCHEMA = (
    "CREATE TABLE inputs (name TEXT PRIMARY KEY, text TEXT NOT NULL)",
    "CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
    """CREATE TABLE attempts (
        id TEXT, stage INTEGER, replaced INTEGER,
        structure TEXT, deviance REAL, error REAL, nll REAL, k INTEGER, noise_count INTEGER, fitted_values TEXT,
        starts INTEGER, agreeing INTEGER, test_error REAL, failure TEXT,
        searches INTEGER, repeats INTEGER, seconds REAL, sensitive INTEGER, PRIMARY KEY (id, stage))""",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)
_VIEW_OF_1 = """CREATE TEMP VIEW attempts AS SELECT *,
    NULL AS deviance, NULL AS nll, 0 AS noise_count, 0 AS searches, 0 AS repeats, 0.0 AS seconds,
    0 AS sensitive FROM main.attempts"""
_COLUMNS = ", ".join(Fit._fields).replace("values", "fitted_values")
_FIT_ROW = tuple[
    str,
    float | None,
    float,
    float | None,
    int,
    int,
    str | None,
    int,
    int,
    float | None,
    str | None,
    int,
    int,
    float,
    int,
]
_KNOWN = "stage < :before AND replaced >= :before"
_Checked = TypeVar("_Checked")


class Summary(NamedTuple):
    """A structure's best fit without its values. In format 1, `nll` is None."""

    id: str
    structure: str
    error: float
    nll: float | None
    k: int
    noise_count: int
    test_error: float | None
    failure: str | None


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.format = folder, FORMAT
        with self._reporting():
            self._db = sqlite3.connect(sqlite_uri(folder / FILE), uri=True, timeout=60, check_same_thread=False)
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute("PRAGMA temp_store = MEMORY")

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
        """Start a run with these input files, or open the run that the folder holds already."""
        with cls._writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            if not (folder / FILE).exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
                raise InputError("the folder holds other files", Location(str(folder)), ELSEWHERE)
            store = cls(folder)
            store._begin(inputs)
            store._check_format()
        return store

    @staticmethod
    @contextmanager
    def _writing(folder: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"cannot write the run folder: {error.strerror}", Location(str(folder)), ELSEWHERE
            ) from error

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            mend = "Is the disk full or read-only? Saved fits are safe, and the same command resumes the run."
            if "locked" in str(error):
                mend = "Another process holds this run. Stop it, or wait for it, and run the same command again."
            raise InputError(str(error), Location(str(self.folder / FILE)), mend) from error
        except sqlite3.DatabaseError as error:
            raise self.damaged(error) from error

    def damaged(self, cause: object) -> InputError:
        mend = "If it was copied, copy it again. Otherwise solve into another --out."
        return InputError(f"the run is damaged: {cause}", Location(str(self.folder / FILE)), mend)

    def checked(self, value: Any, kind: type[_Checked], text: bool = False) -> _Checked:
        """Something from the folder as data of this type, after reading it as JSON if it is `text`."""
        try:
            return msgspec.convert(json.loads(value) if text else value, kind)
        except (ValueError, TypeError, RecursionError, msgspec.ValidationError) as error:
            raise self.damaged(error) from error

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
        self.format = self._rows("PRAGMA user_version")[0][0]
        if self.format > FORMAT:
            raise InputError(
                f"the run has format {self.format}, and this version reads up to {FORMAT}", where, "Upgrade."
            )
        if self.format == 1:
            self._rows(_VIEW_OF_1)

    def _rows(self, query: str, **values: Any) -> list[tuple[Any, ...]]:
        with self._reporting():
            return self._db.execute(query, values).fetchall()

    def inputs(self) -> dict[str, str]:
        return self.checked(dict(self._rows("SELECT name, text FROM inputs")), dict[str, str])

    def write_copies(self, inputs: Mapping[str, str]) -> None:
        """Put the input files where people can read them."""
        with self._writing(self.folder):
            for name, text in inputs.items():
                (self.folder / "inputs" / name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / "inputs" / name).write_text(text, encoding="utf-8")

    def carry_on(self, inputs: Mapping[str, str], fits: Iterable[Fit]) -> None:
        """Begin a new search with these inputs, which knows these fits from the start. Earlier attempts are kept."""
        with self._reporting(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            if self.format == 1:
                self._db.execute("DROP VIEW temp.attempts")
                for name, kind in _NEW_IN_2.items():
                    self._db.execute(f"ALTER TABLE attempts ADD COLUMN {name} {kind}")
                self._db.execute(f"PRAGMA user_version = {FORMAT}")
            stage = self.stages()
            self._insert((stage, fit) for fit in fits)
            self._db.executemany("REPLACE INTO inputs VALUES (?, ?)", inputs.items())
            self._note({"first_stage": stage + 1, "ending": "unfinished"})
        self.format = FORMAT

    def stages(self) -> int:
        """The first stage that has no attempt, nor any after it."""
        return self.checked(self._rows("SELECT coalesce(max(stage), -1) + 1 FROM attempts")[0][0], int)

    def notes(self, kind: type[_Checked]) -> _Checked:
        rows = self._rows("SELECT name, json FROM notes")
        return self.checked({name: self.checked(text, Any, text=True) for name, text in rows}, kind)  # type: ignore[arg-type]

    def _note(self, notes: Mapping[str, Any]) -> None:
        self._db.executemany("REPLACE INTO notes VALUES (?, ?)", [(k, json.dumps(v)) for k, v in notes.items()])

    def note(self, **notes: Any) -> None:
        """Keep facts about the search as a whole."""
        with self._reporting(), self._db:
            self._note(notes)

    def _insert(self, attempts: Iterable[tuple[int, Fit]]) -> None:
        for stage, fit in attempts:
            key = fit.structure.id
            row = str(fit.structure), *fit[1:6], fit.values and json.dumps(fit.values), *fit[7:]
            self._db.execute(
                "UPDATE attempts SET replaced = ? WHERE id = ? AND stage < ? AND replaced = ?",
                (stage, key, stage, LATEST),
            )
            marks = ", ".join("?" * (3 + len(row)))
            self._db.execute(
                f"INSERT OR IGNORE INTO attempts (id, stage, replaced, {_COLUMNS}) VALUES ({marks})",
                (key, stage, LATEST, *row),
            )

    def save(self, attempts: Iterable[tuple[int, Fit]]) -> None:
        """Keep fits, each with its stage. They replace their structures' earlier ones."""
        with self._reporting(), self._db:
            self._insert(attempts)

    def _fits(self, condition: str, **values: Any) -> list[Fit]:
        found = []
        for row in self.checked(
            self._rows(f"SELECT {_COLUMNS} FROM attempts WHERE {condition}", **values), list[_FIT_ROW]
        ):
            fit = Fit(Structure.parse(row[0]), *row[1:])  # type: ignore[arg-type]
            found.append(fit._replace(values=self.checked(row[6], Values, text=True)) if row[6] else fit)
        return found

    def attempt(self, stage: int, key: str) -> Fit | None:
        """What a stage made of the structure with this id."""
        return next(iter(self._fits("id = :id AND stage = :stage", id=key, stage=stage)), None)

    def fit(self, key: str, before: int = LATEST) -> Fit | None:
        """The best fit of the structure with this id before a stage."""
        return next(iter(self._fits(f"id = :id AND {_KNOWN}", id=key, before=before)), None)

    def fits(self, before: int = LATEST) -> list[Fit]:
        """Each structure's best fit before a stage."""
        return self._fits(f"{_KNOWN} ORDER BY id", before=before)

    def summaries(self) -> list[Summary]:
        """Of each structure's best fit."""
        query = f"SELECT {', '.join(Summary._fields)} FROM attempts WHERE replaced = :latest"
        found = self.checked(self._rows(query, latest=LATEST), list[Summary])
        if self.format > 1 and any(own.nll is None for own in found):
            raise self.damaged("a fit has no likelihood")
        return found
