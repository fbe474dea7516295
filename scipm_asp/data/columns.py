"""Which column of a table holds the time, the experiment and each variable."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from scipm_asp.data.cells import Cells
from scipm_asp.data.names import bare, fold, stem
from scipm_asp.errors import InputError, unknown
from scipm_asp.library.types import Library

_TIME_NAMES = ("time", "t")


@dataclass(frozen=True)
class Ties:
    """Positions in one table's header. A variable whose column the table lacks is left out."""

    time: int
    by: int | None
    observed: dict[str, int]
    inputs: dict[str, int]
    initial: dict[str, int]

    @property
    def used(self) -> set[int]:
        split = [] if self.by is None else [self.by]
        return {self.time, *split, *self.observed.values(), *self.inputs.values(), *self.initial.values()}


class Wanted:
    """The column names that a library asks for, by variable."""

    def __init__(self, library: Library, time: str | None, by: str | None) -> None:
        self.time, self.by = time, by
        self.variables = dict(sorted(library.variables.items()))
        variables = self.variables.items()
        self.observed = {name: v.observed for name, v in variables if v.observed}
        self.inputs = {name: v.input for name, v in variables if v.input}
        self.initial = {
            name: v.initial
            for name, v in variables
            if v.kind == "state" and isinstance(v.initial, str) and v.initial != "data"
        }
        # The names that make a column observed although the library does not say so.
        self.implied = {
            name: [name] for name, v in variables if v.kind in ("state", "algebraic") and name not in self.observed
        }
        for name, entity in library.entities.items():
            states = [f"{name}.{variable}" for variable, v in entity.variables.items() if v.kind == "state"]
            if len(states) == 1 and states[0] in self.implied:
                self.implied[states[0]].append(name)
        stated = {
            *self.observed.values(),
            *self.inputs.values(),
            *self.initial.values(),
            *filter(None, (time, by)),
        }
        self.names = stated | {name for names in self.implied.values() for name in names}
        self.expected = self.names | set(_TIME_NAMES)

    def tie(self, cells: Cells) -> Ties:
        header = _Header(cells, self.names)
        time = self._time(header)
        by = header.find(self.by, {time}) if self.by else None
        observed, inputs, initial = (
            {name: at for name, column in columns.items() if (at := header.find(column, {time})) is not None}
            for columns in (self.observed, self.inputs, self.initial)
        )
        taken = {time, by, *observed.values(), *inputs.values()}
        for variable, names in self.implied.items():
            for name in names:
                if (at := header.find(name, taken)) is not None and at not in taken:
                    observed[variable] = at
                    break
        return Ties(time, by, dict(sorted(observed.items())), inputs, initial)

    def _time(self, header: "_Header") -> int:
        cells = header.cells
        if self.time is not None:
            if (at := header.find(self.time)) is None:
                raise unknown("time column", self.time, filter(None, cells.header), cells.where())
            return at
        for name in _TIME_NAMES:
            if (at := header.find(name)) is not None:
                return at
        mend = f"Call it 'time' or 't', or name it with --time. The columns are: {listing(cells.header)}"
        raise InputError("no time column", cells.where(), mend)


class _Header:
    """Finds a name as it is written, else in another letter case, else with a unit after it."""

    def __init__(self, cells: Cells, names: set[str]) -> None:
        self.cells, self.names = cells, names
        self.positions: dict[tuple[int, str], list[int]] = {}
        for at, title in enumerate(cells.header):
            for key in enumerate((title, fold(title), stem(title))):
                self.positions.setdefault(key, []).append(at)
        self.spellings: dict[str, set[str]] = {}
        for name in names:
            self.spellings.setdefault(fold(name), set()).add(name)

    def find(self, name: str, taken: Collection[int | None] = ()) -> int | None:
        """A loose match never takes a column that is `taken`, or that bears another wanted name exactly."""
        header = self.cells.header
        others = self.names - {name}
        for looseness, key in enumerate((name, fold(name), fold(name))):
            found = self.positions.get((looseness, key), [])
            if looseness:
                found = [at for at in found if at not in taken and others.isdisjoint((header[at], bare(header[at])))]
            if len(found) > 1:
                cause = f"'{name}' may be any of the columns {listing(header[at] for at in found)}"
                raise InputError(cause, self.cells.where(), "Give each column a name of its own.")
            if found:
                rivals = {other for other in self.spellings.get(key, ()) if (0, other) not in self.positions} & others
                if looseness and rivals and bare(header[found[0]]) != name:
                    cause = f"column '{header[found[0]]}' may be '{name}' or '{min(rivals)}'"
                    raise InputError(cause, self.cells.where(), "Write its name in the library's letter case.")
                return found[0]
        return None


def listing(names: Iterable[str], limit: int = 20) -> str:
    shown = [name for name in names if name]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")
