"""Sources to experiments, tied to a library's variables."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple, TypedDict, Unpack

import numpy as np

from scipm_asp.data.columns import ColumnMap, ExpectedColumns, Use, in_users_file, listing
from scipm_asp.data.conditions import read_constants, read_groups
from scipm_asp.data.doses import read_doses
from scipm_asp.data.initial import known_initial, start_time
from scipm_asp.data.measurements import with_measurements
from scipm_asp.data.names import bare, fold, unit
from scipm_asp.data.rows import ExperimentRows, common_times, mixed_times, split_table
from scipm_asp.data.tables import Source, Table, read_tables
from scipm_asp.data.types import Dataset, Doses, Experiment, Floats, Signal
from scipm_asp.errors import InputError, unknown
from scipm_asp.library.types import Library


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


class NewInputs(NamedTuple):
    """What a table says of an experiment to simulate, in the form that `Experiment` has.

    `dosed` has the states whose dose column the table has, even if it gives them nothing.
    """

    time: Floats
    inputs: dict[str, Signal]
    doses: dict[str, Doses]
    infusions: dict[str, Signal]
    dosed: tuple[str, ...]
    constants: dict[str, float]


def load_inputs(library: Library, source: Source, *, time: str | None = None, epoch: str | None = None) -> NewInputs:
    """A table's distinct times in order, and those inputs, doses and constants of the library that it has.

    `time` names the time column. Dates count from `epoch`.
    """
    reader = DatasetReader(library, time=time)
    expected = reader.expected
    (table,), (located,) = reader.open([source], "inputs")
    located = replace(located, observed={})
    (times,), _ = common_times([table], [located], epoch)
    (rows,) = split_table(table, located, times, reader.amounts(located))
    dosing = read_doses(rows, expected.states)
    start = start_time(rows, "first-row" if library.start is None else library.start, expected, dosing.given)
    dosed = tuple(name for name, v in expected.states.items() if v.dose and v.dose.column in located.named)
    signals, constants = reader.signals(rows, start), read_constants(rows, expected)
    return NewInputs(np.unique(rows.time), signals, dosing.doses, dosing.infusions, dosed, constants)


class DatasetReader:
    """Reads training sources, and then test sources in agreement with them."""

    def __init__(self, library: Library, **options: Unpack[TableOptions]) -> None:
        by = options.get("by") or ()
        self.library = library
        self.expected = ExpectedColumns(library, options.get("time"), [by] if isinstance(by, str) else by)
        self.names: Counter[str] = Counter()
        self.headers: dict[str, str] = {}

    def training(self, sources: Source | list[Source]) -> Dataset:
        """The experiments, as yet without ranges for their initial values."""
        tables, maps = self.open(sources, "data")
        columns: dict[str, str] = {}
        for table, located in zip(tables, maps, strict=True):
            header = table.cells.header
            if len(located.by) < len(self.expected.by):
                found = {fold(spelling(header[at])) for at in located.by for spelling in (str, bare)}
                lacking = next(name for name in self.expected.by if fold(name) not in found)
                raise unknown("--by column", lacking, filter(None, header), table.cells.where())
            columns = {name: header[replicates[0]] for name, replicates in located.observed.items()} | columns
        for name, use in self.expected.observed.items():
            if name not in columns:
                raise _no_column(tables[0], use)
        return self._dataset(tables, maps, dict(sorted(columns.items())), None)

    def test(self, sources: Source | list[Source], training: Dataset) -> Dataset:
        tables, maps = self.open(sources, "test")
        maps = [replace(m, observed={n: at for n, at in m.observed.items() if n in training.columns}) for m in maps]
        epoch = training.experiments[0].epoch
        dataset = self._dataset(tables, maps, training.columns, epoch)
        if dataset.experiments[0].epoch != epoch:
            raise mixed_times(tables[0])
        return dataset

    def open(self, sources: Source | list[Source], kind: str) -> tuple[list[Table], list[ColumnMap]]:
        tables = read_tables(sources, self.expected.titles, kind)
        maps = [self.expected.locate(table.cells) for table in tables]
        return [table.without_units(located.time) for table, located in zip(tables, maps, strict=True)], maps

    def amounts(self, located: ColumnMap) -> list[int]:
        """The columns whose values belong to their row's time, other than measurements and inputs."""
        uses = (*self.expected.doses, *self.expected.initial.values())
        found = [located.named[use.column] for use in uses if use.column in located.named]
        return [at for at in found if at not in located.measured]

    def signals(self, rows: ExperimentRows, start: float) -> dict[str, Signal]:
        variables, inputs = self.expected.variables, rows.columns.inputs
        return {name: rows.signal(at, variables[name].interpolate == "hold", start) for name, at in inputs.items()}

    def _dataset(
        self, tables: list[Table], maps: list[ColumnMap], columns: dict[str, str], epoch: str | None
    ) -> Dataset:
        for table, located in zip(tables, maps, strict=True):
            self._check_columns(table, located)
            self._check_units(table, located)
        times, epoch = common_times(tables, maps, epoch)
        experiments: list[Experiment] = []
        unused: set[str] = set()
        for table, located, time in zip(tables, maps, times, strict=True):
            prefix = f"{table.name}, " if len(tables) > 1 else ""
            parts = split_table(table, located, time, self.amounts(located), prefix)
            measured = [rows for rows in parts if rows.measured.any()]
            if not measured:
                titles = listing(table.cells.header[at] for at in located.measured)
                raise InputError("the table has no measurements", table.cells.where(), f"These are empty: {titles}")
            experiments += (self._experiment(rows, columns, epoch) for rows in measured)
            used = located.used
            unused.update(title for at, title in enumerate(table.cells.header) if title and at not in used)
        return Dataset(tuple(experiments), columns, {}, tuple(sorted(unused)), dict(sorted(self.headers.items())))

    def _check_columns(self, table: Table, located: ColumnMap) -> None:
        expected = self.expected
        for name, use in expected.inputs.items():
            if name not in located.inputs:
                raise _no_column(table, use)
        for use in (*expected.initial.values(), *expected.doses, *expected.groups):
            if use.column not in located.named:
                raise _no_column(table, use)
        noise = [use for name in located.observed for use in expected.noise[name]]
        for use in (*expected.constants, *expected.starting, *noise):
            if use.column not in located.named:
                raise self._unknown_name(table, use)
        if not located.observed:
            names = [*(use.column for use in expected.observed.values()), *(n[-1] for n in expected.implied.values())]
            raise InputError(
                f"no column holds an observed variable; the columns are: {listing(table.cells.header)}",
                table.cells.where(),
                f"Give a variable 'observed: COLUMN', or name a column one of: {listing(names)}"
                if names
                else "The library has no state or algebraic variable: give it entities and processes with equations.",
            )

    def _unknown_name(self, table: Table, use: Use) -> InputError:
        """A formula's name that nothing declares is taken for a column, so the slip may well be in the formula."""
        if not in_users_file(use.where):
            return _no_column(table, use)
        nearest = unknown("name", use.column, {*use.nearby, *filter(None, table.cells.header)}).mend
        return InputError(
            f"{use}, but is neither a parameter nor a column of {table.cells.file}",
            use.where,
            f"It may be a typo, or a parameter that is not declared under 'parameters'. {nearest}",
        )

    def _check_units(self, table: Table, located: ColumnMap) -> None:
        """Headers such as `time (h)` and `time (min)` must not pass as the same column."""
        observed = [(name, at) for name, replicates in located.observed.items() for at in replicates]
        for name, at in [("time", located.time), *observed, *located.inputs.items()]:
            title = table.cells.header[at]
            if not unit(self.headers.get(name, "")) and (unit(title) or name not in self.headers):
                self.headers[name] = title
            if unit(title) and fold(unit(title)) != fold(unit(self.headers[name])):
                cause = f"column '{title}' is '{self.headers[name]}' in another source"
                raise InputError(cause, table.cells.where(), "Use the same unit in all.")

    def _experiment(self, rows: ExperimentRows, variables: Collection[str], epoch: str | None) -> Experiment:
        expected = self.expected
        groups = read_groups(rows, expected)
        dosing = read_doses(rows, expected.states)
        start = start_time(rows, self.library.start, expected, dosing.given)
        experiment = Experiment(
            name=self._unique(rows.name),
            start=start,
            time=rows.time,
            observed={},
            inputs=self.signals(rows, start),
            initial={},
            epoch=epoch,
            doses=dosing.doses,
            infusions=dosing.infusions,
            constants=read_constants(rows, expected),
            groups=groups,
            file=rows.table.cells.file,
        )
        experiment = with_measurements(experiment, rows, dosing, expected, variables)
        return replace(experiment, initial=known_initial(rows, experiment, expected))

    def _unique(self, name: str) -> str:
        self.names[name] += 1
        return name if self.names[name] == 1 else self._unique(f"{name} ({self.names[name]})")


def _no_column(table: Table, use: Use) -> InputError:
    mend = unknown("column", use.column, filter(None, table.cells.header)).mend
    stated = f" ({use.where})" if in_users_file(use.where) else ""
    return InputError(f"no column '{use.column}', which {use.reason}{stated}", table.cells.where(), mend)
