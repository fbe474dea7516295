"""Which column of a table holds the time, the experiment and each thing that a library reads."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack

from scipm_asp.data.header import is_value
from scipm_asp.data.names import bare, fold, listing, stem, time_unit, unit
from scipm_asp.data.table import Table
from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.tree import Expr, names
from scipm_asp.full_names import is_column, owner_of
from scipm_asp.library.kinds import processes_with_instances
from scipm_asp.library.types import BY_EXPERIMENT, Library, Process
from scipm_asp.resources import LIBRARIES

_TIME_NAMES = ("time", "t", "day", "days", "date", "hour", "hours", "year")  # that help to find a header
_TIME = re.compile(
    r"(second|minute|hour|day|week|month|year)s?|date([ _/]?time)?|timestamp|elapsed.*"
    r"|time[ _.,/].*|t ?/ ?(m?s|min|h|d)"
)
_TEMPERATURE = re.compile(r"(?i)[°º℃℉].*|deg.*|[cfk]|celsius|kelvin")
_NUMBERED = re.compile(r"(.+?)[ _.#-]*(?:(?<![^\W_])r|rep|replicate)?[ _.]?(\d\d?)")
# NONMEM's reserved columns. The first two say which rows are measurements, and the rest describe a dose or a sample.
_ROW_FLAGS = ("EVID", "MDV")
_ROW_DETAILS = ("CMT", "RATE", "DUR", "TINF", "ADDL", "II", "SS", "CENS", "BLQ", "BQL")


class TableOptions(TypedDict, total=False):
    """How tables are laid out.

    `time` names the time column, if that is not `time` or `t`. `by` is a column, or several, whose values split a
    table into experiments. In a long table, the column `names` says what each number in the column `values` measures.
    `sheet` is a workbook's sheet, by name or by number from 1.
    """

    time: str | None
    by: str | Sequence[str] | None
    names: str | None
    values: str | None
    sheet: str | int | None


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

    def __init__(self, library: Library, **options: Unpack[TableOptions]) -> None:
        by, labels, values = options.get("by") or (), options.get("names") or "", options.get("values") or ""
        if (labels or values) and (not labels or not values or fold(labels) == fold(values)):
            mend = "--names is the column that says what was measured, and --values the column of the numbers."
            raise InputError("a long table needs both --names and --values, as two columns", mend=mend)
        self.library, self.time = library, options.get("time")
        self.by = (by,) if isinstance(by, str) else tuple(dict.fromkeys(by))
        self.long = {"--names": labels, "--values": values} if labels else {}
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
            self._add_variable(name, tuple(library.entities[owner_of(name)].parameters))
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
        self.names = {use.column for use in self.uses} | {*self.by, *filter(None, [self.time])}
        self.names |= {name for spellings in self.implied.values() for name in spellings}
        self.titles = {*self.names, *self.long.values(), *_TIME_NAMES}
        self._folded = set(map(fold, self.names))

    def _add_variable(self, name: str, parameters: tuple[str, ...]) -> None:
        variable = self.variables[name]

        def read_by(formula: object, what: str) -> list[Use]:
            read = names(formula) if isinstance(formula, Expr) else []
            columns = [column for column in read if is_column(column)]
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

    def may_read(self, title: str) -> bool:
        """Whether a title is an expected name in some spelling, or that of one of its replicates."""
        numbered = _NUMBERED.fullmatch(stem(title))
        return not self._folded.isdisjoint((fold(title), stem(title), numbered and numbered[1]))

    def required(self, table: Table, option: str, name: str) -> int:
        """The position of the column that an option names."""
        if (at := _ColumnFinder(table, self.names).find(name)) is None:
            raise unknown(f"{option} column", name, filter(None, table.header), table.where())
        return at

    def time_column(self, table: Table) -> int:
        """The column `time`, else `t`, else the only one with a name such as `day` or `time_h`."""
        if self.time is not None:
            return self.required(table, "--time", self.time)
        header = _ColumnFinder(table, self.names)
        if (at := header.find("time")) is not None:
            return at
        likely = [
            at for at, title in enumerate(table.header) if _TIME.fullmatch(stem(title)) and not self.may_read(title)
        ]
        if (at := header.find("t")) is not None and not _TEMPERATURE.fullmatch(unit(table.header[at])):
            if table.header[at].startswith("t") or time_unit(unit(table.header[at])):
                return at
            likely.append(at)
        if len(likely) == 1:
            return likely[0]
        if likely:
            cause = f"the time may be any of the columns {listing(table.header[at] for at in likely)}"
            raise InputError(cause, table.where(), "Name it with --time.")
        mend = f"Call it 'time' or 't', or name it with --time. The columns are: {listing(table.header)}"
        raise InputError("no time column", table.where(), mend)

    def locate(self, table: Table) -> ColumnMap:
        header, time = _ColumnFinder(table, self.names), self.time_column(table)

        def found(columns: Iterable[tuple[str, str]]) -> dict[str, int]:
            return {key: at for key, column in columns if (at := header.find(column, {time})) is not None}

        by = found((column, column) for column in self.by)
        inputs = found((name, use.column) for name, use in self.inputs.items())
        named = found((use.column, use.column) for use in self.others)
        observed = {name: own for name, use in self.observed.items() if (own := header.replicates(use.column, {time}))}
        taken = {time, *by.values(), *inputs.values(), *(at for own in observed.values() for at in own)}
        for variable, spellings in self.implied.items():
            for name in spellings:
                if (own := header.replicates(name, taken)) and taken.isdisjoint(own):
                    observed[variable] = own
                    break
        reserved = found((column, column) for column in _ROW_FLAGS)
        if self.doses or reserved:
            reserved |= found((column, column) for column in _ROW_DETAILS)
        claimed = {*inputs.values(), *named.values(), *(at for own in observed.values() for at in own)}
        reserved = {key: at for key, at in reserved.items() if at not in claimed or key == "CMT"}
        return ColumnMap(time, tuple(by.values()), dict(sorted(observed.items())), inputs, named, reserved)


def _first_use(process: Process, column: str) -> Location | None:
    equations = (*process.equations, *(equation for event in process.events for equation in event.assignments))
    return next((equation.where for equation in equations if column in names(equation.expression)), process.where)


class _ColumnFinder:
    """Finds a name as it is written, else in another letter case, else with a unit after it."""

    def __init__(self, table: Table, names: set[str]) -> None:
        self.table, self.names = table, names
        self.positions: dict[tuple[int, str], list[int]] = {}
        self.numbered: dict[str, dict[int, int]] = {}
        for at, title in enumerate(table.header):
            for key in enumerate((title, fold(title), stem(title))):
                self.positions.setdefault(key, []).append(at)
            if found := _NUMBERED.fullmatch(stem(title)):
                self.numbered.setdefault(found[1], {})[at] = int(found[2])
        self.spellings: dict[str, set[str]] = {}
        for name in names:
            self.spellings.setdefault(fold(name), set()).add(name)

    def find(self, name: str, taken: Collection[int] = ()) -> int | None:
        found = self._matches(name, taken)
        if len(found) > 1:
            raise self._ambiguous(name, found)
        return found[0] if found else None

    def replicates(self, name: str, taken: Collection[int]) -> tuple[int, ...]:
        """A name's column, with those that continue it under a blank or the same title, or those that number it."""
        header, found = self.table.header, self._matches(name, taken)
        numbered = self.numbered.get(fold(name), {})
        numbered = {at: n for at, n in numbered.items() if at not in taken and stem(header[at]) not in self.spellings}
        counting = sorted(numbered.values()) == list(range(1, len(numbered) + 1))
        if not found:
            return tuple(numbered) if counting and len(numbered) > 1 else ()
        if counting and numbered and all(header[at] == f"{header[found[0]]}.{n}" for at, n in numbered.items()):
            return (found[0], *numbered)  # pandas' names for a repeated title
        run = [found[0]]
        for at in range(found[0] + 1, len(header)):
            if header[at] not in ("", header[found[0]]) or not any(map(is_value, self.table.columns[at])):
                break
            run.append(at)
        if not set(run).issuperset(found):
            raise self._ambiguous(name, found)
        return tuple(run)

    def _matches(self, name: str, taken: Collection[int]) -> list[int]:
        """A loose match never takes a column that is `taken`, or that bears another expected name exactly."""
        header = self.table.header
        for looseness, key in enumerate((name, fold(name), fold(name))):
            found = self.positions.get((looseness, key), [])
            if looseness:
                found = [
                    at for at in found if at not in taken and self.names & {header[at], bare(header[at])} <= {name}
                ]
            if found:
                rivals = {other for other in self.spellings.get(key, ()) if (0, other) not in self.positions} - {name}
                if looseness and rivals and bare(header[found[0]]) != name:
                    cause = f"column '{header[found[0]]}' may be '{name}' or '{min(rivals)}'"
                    raise InputError(cause, self.table.where(), "Write its name in the library's letter case.")
                return found
        return []

    def _ambiguous(self, name: str, found: list[int]) -> InputError:
        cause = f"'{name}' may be any of the columns {listing(self.table.header[at] for at in found)}"
        return InputError(cause, self.table.where(), "Give each column a name of its own.")
