"""Which column of a table holds the time, the experiment and each thing that a library reads."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from scipm_asp.data.cells import Cells
from scipm_asp.data.names import bare, fold, stem
from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.tree import Expr, names
from scipm_asp.library.kinds import processes_with_instances
from scipm_asp.library.types import BY_EXPERIMENT, Library, Process
from scipm_asp.resources import LIBRARIES

_TIME_NAMES = ("time", "t")
# NONMEM's reserved columns. The first two say which rows are measurements, and the rest describe doses.
_ROW_FLAGS = ("EVID", "MDV")
_DOSE_DETAILS = ("CMT", "RATE", "DUR", "TINF", "ADDL", "II", "SS")


def in_users_file(where: Location | None) -> bool:
    return where is not None and not Path(where.file).is_relative_to(LIBRARIES)


class Use(NamedTuple):
    """Why a library needs a column. `reason` completes "the column ...", and `where` is the place that says so.

    If a formula reads the column, `nearby` has the other names that the formula may have meant.
    """

    column: str
    reason: str
    where: Location | None
    nearby: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"'{self.column}' {self.reason}"


@dataclass(frozen=True)
class ColumnMap:
    """Positions in one table's header. What the table lacks is left out.

    `observed` and `inputs` go by variable. `named` has the other columns that the library reads, by the library's
    spelling, and `reserved` has NONMEM's columns.
    """

    time: int
    by: tuple[int, ...]
    observed: dict[str, tuple[int, ...]]
    inputs: dict[str, int]
    named: dict[str, int]
    reserved: dict[str, int]

    @property
    def measured(self) -> list[int]:
        return [at for replicates in self.observed.values() for at in replicates]

    @property
    def used(self) -> set[int]:
        others = (*self.inputs.values(), *self.named.values(), *self.reserved.values())
        return {self.time, *self.by, *self.measured, *others}


class ExpectedColumns:
    """The columns that a library and the options ask for."""

    def __init__(self, library: Library, time: str | None = None, by: Sequence[str] = ()) -> None:
        self.library, self.time, self.by = library, time, tuple(dict.fromkeys(by))
        self.variables = dict(sorted(library.variables.items()))
        self.states = {name: v for name, v in self.variables.items() if v.kind == "state"}
        self.observed: dict[str, Use] = {}
        self.inputs: dict[str, Use] = {}
        self.initial: dict[str, Use] = {}
        self.doses: list[Use] = []
        self.starting: list[Use] = []  # read by the formulas of initial values
        self.constants: list[Use] = []
        self.noise: dict[str, list[Use]] = {}
        for name in self.variables:
            self._add_variable(name, tuple(library.entities[name.partition(".")[0]].parameters))
        processes = processes_with_instances(library)
        for name, process in processes.items():
            nearby = (*process.parameters, *(equation.target for equation in process.equations))
            self.constants += (Use(c, f"is read by '{name}'", _first_use(process, c), nearby) for c in process.columns)
        parameters = [
            *((key, p) for owner in processes.values() for key, p in owner.parameters.items()),
            *((key, p) for owner in library.entities.values() for key, p in owner.parameters.items()),
            *((key, p) for (_, key), p in library.parameters.items()),
        ]
        self.groups = [
            Use(p.by, f"groups the parameter '{key}'", p.where)
            for key, p in parameters
            if p.by and p.by != BY_EXPERIMENT
        ]
        # The names that make a column observed although the library does not say so.
        self.implied = {
            name: [name]
            for name, v in self.variables.items()
            if v.kind in ("state", "algebraic") and name not in self.observed
        }
        for name, entity in library.entities.items():
            states = [f"{name}.{variable}" for variable, v in entity.variables.items() if v.kind == "state"]
            states = states or [f"{name}.{variable}" for variable, v in entity.variables.items() if v.accumulate]
            if len(states) == 1 and states[0] in self.implied:
                self.implied[states[0]].append(name)
        self.names = {use.column for use in self.uses} | {*self.by, *filter(None, [time])}
        self.names |= {name for spellings in self.implied.values() for name in spellings}
        self.titles = self.names | set(_TIME_NAMES)

    def _add_variable(self, name: str, parameters: tuple[str, ...]) -> None:
        variable = self.variables[name]

        def read_by(formula: object, what: str) -> list[Use]:
            read = names(formula) if isinstance(formula, Expr) else []
            columns = [column for column in read if "." not in column and column != "t"]
            return [Use(column, f"is read by the {what} of {name}", variable.where, parameters) for column in columns]

        if variable.observed:
            self.observed[name] = Use(variable.observed, f"observes {name}", variable.where)
        if variable.input:
            self.inputs[name] = Use(variable.input, f"drives {name}", variable.where)
        self.noise[name] = read_by(variable.noise.sd, "noise")
        if variable.kind != "state":
            return
        if isinstance(variable.initial, str) and variable.initial != "data":
            self.initial[name] = Use(variable.initial, f"gives the initial value of {name}", variable.where)
        self.starting += read_by(variable.initial, "initial value")
        if dose := variable.dose:
            self.doses.append(Use(dose.column, f"gives the doses of {name}", variable.where))
            self.doses += [Use(dose.rate, f"gives the infusion rates of {name}", variable.where)] if dose.rate else []
            self.constants += read_by(dose.factor, "dose")

    @property
    def others(self) -> list[Use]:
        """The uses of columns that are neither measurements nor inputs."""
        noise = [use for own in self.noise.values() for use in own]
        return [*self.initial.values(), *self.doses, *self.starting, *self.constants, *noise, *self.groups]

    @property
    def uses(self) -> list[Use]:
        return [*self.observed.values(), *self.inputs.values(), *self.others]

    def locate(self, cells: Cells) -> ColumnMap:
        header = _Header(cells, self.names)
        time = self._time(header)

        def found(columns: Iterable[tuple[str, str]]) -> dict[str, int]:
            return {key: at for key, column in columns if (at := header.find(column, {time})) is not None}

        by = found((column, column) for column in self.by)
        observed = found((name, use.column) for name, use in self.observed.items())
        inputs = found((name, use.column) for name, use in self.inputs.items())
        named = found((use.column, use.column) for use in self.others)
        taken = {time, *by.values(), *observed.values(), *inputs.values()}
        for variable, spellings in self.implied.items():
            for name in spellings:
                if (at := header.find(name, taken)) is not None and at not in taken:
                    observed[variable] = at
                    break
        reserved = found((column, column) for column in _ROW_FLAGS)
        if self.doses or reserved:
            reserved |= found((column, column) for column in _DOSE_DETAILS)
        claimed = {*observed.values(), *inputs.values(), *named.values()}
        reserved = {key: at for key, at in reserved.items() if at not in claimed or key == "CMT"}
        replicates: dict[str, tuple[int, ...]] = {name: (at,) for name, at in sorted(observed.items())}
        return ColumnMap(time, tuple(by.values()), replicates, inputs, named, reserved)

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


def _first_use(process: Process, column: str) -> Location | None:
    equations = (*process.equations, *(equation for event in process.events for equation in event.assignments))
    return next((equation.where for equation in equations if column in names(equation.expression)), process.where)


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
