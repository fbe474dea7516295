"""Sources to experiments, tied to a library's variables."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple, Unpack

import numpy as np

from scipm_asp.data.columns import ColumnMap, ExpectedColumns, TableOptions, Use, in_users_file
from scipm_asp.data.conditions import read_constants, read_groups
from scipm_asp.data.doses import read_doses
from scipm_asp.data.initial import known_initial, start_time
from scipm_asp.data.measurements import long_intervals, with_measurements
from scipm_asp.data.names import fold, listing, time_unit, unit, unit_of_time
from scipm_asp.data.pooling import check_calendar, check_clock, check_labels, check_replicates, long_table_mend
from scipm_asp.data.rows import ExperimentRows, common_times, mixed_times, split_table
from scipm_asp.data.sources import TableSource, read_tables
from scipm_asp.data.table import Table
from scipm_asp.data.tidy import tidied
from scipm_asp.data.times import read_times
from scipm_asp.data.types import Dataset, Doses, Experiment, Floats, Signal
from scipm_asp.errors import InputError, unknown
from scipm_asp.library.types import Library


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
    groups: dict[str, str]


def load_inputs(
    library: Library,
    source: TableSource,
    *,
    time: str | None = None,
    epoch: str | None = None,
    headers: Mapping[str, str] = {},
) -> NewInputs:
    """The times of a table's rows and doses in order, and the library's inputs, doses, constants and groups in it.

    `time` names the time column. Dates count from `epoch`. Units must be those in the fitted data's `headers`.
    """
    reader = DatasetReader(library, time=time)
    expected = reader.expected
    (table,), (located,) = reader.open([source], "inputs")
    located = replace(located, observed={})
    read, reader.headers = read_times(table, located.time), dict(headers)
    reader.check_units(table, located, read.title)
    (times,), own_epoch = common_times([table], [read.values], epoch)
    if headers and own_epoch and not epoch:
        raise mixed_times(table)
    (rows,) = split_table(table, located, times, reader.amounts(located))
    dosing = read_doses(rows, expected.states)
    start = start_time(rows, "first-row" if library.start is None else library.start, expected, dosing.given)
    dosed = tuple(name for name, v in expected.states.items() if v.dose and v.dose.column in located.named)
    signals, constants = reader.signals(rows, start), read_constants(rows, expected)
    later = [*(own.time for own in dosing.doses.values()), *(own.time[1:] for own in dosing.infusions.values())]
    time_points = np.unique(np.concatenate([rows.time, *later]))
    return NewInputs(
        time_points, signals, dosing.doses, dosing.infusions, dosed, constants, read_groups(rows, expected)
    )


class DatasetReader:
    """Reads training sources, and then test sources in agreement with them."""

    def __init__(self, library: Library, **options: Unpack[TableOptions]) -> None:
        self.library, self.sheet = library, options.get("sheet")
        self.expected = ExpectedColumns(library, **options)
        self.names: Counter[str] = Counter()
        self.headers: dict[str, str] = {}

    def training(self, sources: TableSource | list[TableSource]) -> Dataset:
        """The experiments, as yet without ranges for their initial values."""
        tables, maps = self.open(sources, "data")
        columns: dict[str, str] = {}
        for table, located in zip(tables, maps, strict=True):
            for name in self.expected.by:
                self.expected.required(table, "--by", name)
            titles = {
                name: listing(dict.fromkeys(table.header[at] for at in own)) for name, own in located.observed.items()
            }
            columns = titles | columns
        if self.sheet is not None and all(table.delimiter or not table.header_line for table in tables):
            raise InputError("--sheet is given, but no file is a workbook", tables[0].where(), "Leave it out.")
        for name, use in self.expected.observed.items():
            if name not in columns:
                raise self._no_column(tables[0], use)
        return self._dataset(tables, maps, dict(sorted(columns.items())), None)

    def test(self, sources: TableSource | list[TableSource], training: Dataset) -> Dataset:
        tables, maps = self.open(sources, "test")
        maps = [replace(m, observed={n: at for n, at in m.observed.items() if n in training.columns}) for m in maps]
        epoch = training.experiments[0].epoch
        dataset = self._dataset(tables, maps, training.columns, epoch)
        if dataset.experiments[0].epoch != epoch:
            raise mixed_times(tables[0])
        return dataset

    def open(self, sources: TableSource | list[TableSource], kind: str) -> tuple[list[Table], list[ColumnMap]]:
        opened = [
            tidied(table, self.expected) for table in read_tables(sources, self.expected.titles, kind, self.sheet)
        ]
        return [table for table, _ in opened], [located for _, located in opened]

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
        read = []
        for table, located in zip(tables, maps, strict=True):
            self._check_columns(table, located)
            read.append(read_times(table, located.time))
            self.check_units(table, located, read[-1].title)
            check_replicates(table, located)
        times, epoch = common_times(tables, [own.values for own in read], epoch)
        experiments: list[Experiment] = []
        unused: set[str] = set()
        for table, located, time, own in zip(tables, maps, times, read, strict=True):
            prefix = f"{table.name}, " if len(tables) > 1 else ""
            parts = split_table(table, located, time, self.amounts(located), prefix)
            measured = [rows for rows in parts if rows.measured.any()]
            if not measured:
                titles = listing(table.header[at] for at in located.measured)
                raise InputError("the table has no measurements", table.where(), f"These are empty: {titles}")
            for rows in measured:
                check_labels(rows, self.expected)
                if own.clock:
                    check_clock(rows)
                elif epoch is None:
                    check_calendar(rows, own.title)
                experiments.append(self._experiment(rows, columns, epoch))
            used = located.used
            unused.update(title for at, title in enumerate(table.header) if title and at not in used)
        notes = tuple(dict.fromkeys(note for table in tables for note in table.notes))
        headers = dict(sorted(self.headers.items()))
        return Dataset(tuple(experiments), columns, {}, tuple(sorted(unused)), headers, notes=notes)

    def _check_columns(self, table: Table, located: ColumnMap) -> None:
        expected = self.expected
        for name, use in expected.inputs.items():
            if name not in located.inputs:
                raise self._no_column(table, use)
        for use in (*expected.initial.values(), *expected.doses, *expected.groups):
            if use.column not in located.named:
                raise self._no_column(table, use)
        noise = [use for name in located.observed for use in expected.noise[name]]
        for use in (*expected.constants, *expected.starting, *noise):
            if use.column not in located.named:
                raise self._unknown_name(table, use)
        if not located.observed:
            names = [*(use.column for use in expected.observed.values()), *(n[-1] for n in expected.implied.values())]
            raise InputError(
                f"no column holds an observed variable; the columns are: {listing(table.header)}",
                table.where(),
                f"Give a variable 'observed: COLUMN', or name a column one of: {listing(names)}"
                + (f"\n  {long}" if (long := long_table_mend(table, expected)) else "")
                if names
                else "The library has no state or algebraic variable: give it entities and processes with equations.",
            )

    def _unknown_name(self, table: Table, use: Use) -> InputError:
        """A formula's name that nothing declares is taken for a column, so the slip may well be in the formula."""
        if not in_users_file(use.where):
            return self._no_column(table, use)
        nearest = unknown("name", use.column, {*use.nearby, *filter(None, table.header)}).mend
        return InputError(
            f"{use}, but is neither a parameter nor a column of {table.file}",
            use.where,
            f"It may be a typo, or a parameter that is not declared under 'parameters'. {nearest}",
        )

    def check_units(self, table: Table, located: ColumnMap, time_title: str) -> None:
        """Headers such as `time (h)` and `time (min)` must not pass as the same column."""
        titles = [(name, table.header[at]) for name, own in located.observed.items() for at in own if table.header[at]]
        titles += ((name, table.header[at]) for name, at in located.inputs.items())
        for name, title in [("time", time_title), *titles]:
            unit_in = unit_of_time if name == "time" else unit
            if not unit_in(self.headers.get(name, "")) and (unit_in(title) or name not in self.headers):
                self.headers[name] = title
            if len({time_unit(own) or fold(own) for own in map(unit_in, (title, self.headers[name])) if own}) > 1:
                cause = f"column '{title}' has another unit than '{self.headers[name]}', which was read before it"
                raise InputError(cause, table.where(), "Use the same unit in all.")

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
            file=rows.table.file,
        )
        experiment = with_measurements(experiment, rows, dosing, expected, variables)
        rows.table.notes.extend(long_intervals(experiment, expected.variables))
        return replace(experiment, initial=known_initial(rows, experiment, expected))

    def _unique(self, name: str) -> str:
        self.names[name] += 1
        return name if self.names[name] == 1 else self._unique(f"{name} ({self.names[name]})")

    def _no_column(self, table: Table, use: Use) -> InputError:
        mend = long_table_mend(table, self.expected) or unknown("column", use.column, filter(None, table.header)).mend
        mend = mend.replace("Choose from:", "Add it, or rename the column that holds this. The columns are:")
        stated = f" ({use.where})" if in_users_file(use.where) else ""
        return InputError(f"no column '{use.column}', which {use.reason}{stated}", table.where(), mend)
