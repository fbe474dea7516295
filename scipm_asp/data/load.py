"""Sources to experiments, tied to a library's variables."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from scipm_asp.data.columns import Ties, Wanted, listing
from scipm_asp.data.initial import fitted_initial, known_initial, start_time
from scipm_asp.data.names import fold, unit
from scipm_asp.data.series import Series, common_times, mixed_times, split_table
from scipm_asp.data.tables import Source, Table, read_tables
from scipm_asp.data.types import Dataset, Experiment, Floats, Signal
from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.library.types import Library


def load_data(
    library: Library, sources: Source | list[Source], *, time: str | None = None, by: str | None = None
) -> Dataset:
    """Read experiments to fit.

    A source is a path, a mapping of names to columns, a structured array or a pandas frame. Each is one experiment,
    unless the column `by` splits it. `time` names the time column, if that is not `time` or `t`.
    """
    reader = Reader(library, time, by)
    return reader.with_ranges(reader.training(sources))


def load_inputs(
    library: Library, source: Source, *, time: str | None = None, epoch: str | None = None
) -> tuple[Floats, dict[str, Signal]]:
    """A table's distinct times in order, and those of the library's inputs that it has. Dates count from `epoch`."""
    reader = Reader(library, time, None)
    (table,), (tied,) = reader.open([source], "inputs")
    tied = replace(tied, observed={}, initial={})
    (times,), _ = common_times([table], [tied], epoch)
    (series,) = split_table(table, tied, times)
    return np.unique(series.time), reader.signals(series)


class Reader:
    """Reads training sources, and then test sources in agreement with them."""

    def __init__(self, library: Library, time: str | None, by: str | None) -> None:
        self.start = library.start
        self.wanted = Wanted(library, time, by)
        self.states = {name: variable for name, variable in self.wanted.variables.items() if variable.kind == "state"}
        self.names: Counter[str] = Counter()
        self.units: dict[str, str] = {}

    def training(self, sources: Source | list[Source]) -> Dataset:
        """The experiments, as yet without ranges for their initial values."""
        tables, ties = self.open(sources, "data")
        columns: dict[str, str] = {}
        for table, tied in zip(tables, ties, strict=True):
            if self.wanted.by and tied.by is None:
                raise unknown("--by column", self.wanted.by, filter(None, table.cells.header), table.cells.where())
            columns = {name: table.cells.header[at] for name, at in tied.observed.items()} | columns
        for name, column in self.wanted.observed.items():
            if name not in columns:
                raise _no_column(tables[0], column, f"{name} is observed in", self.wanted.variables[name].where)
        return self._dataset(tables, ties, dict(sorted(columns.items())), None)

    def test(self, sources: Source | list[Source], training: Dataset) -> Dataset:
        tables, ties = self.open(sources, "test")
        ties = [replace(t, observed={n: at for n, at in t.observed.items() if n in training.columns}) for t in ties]
        epoch = training.experiments[0].epoch
        dataset = self._dataset(tables, ties, training.columns, epoch)
        if dataset.experiments[0].epoch != epoch:
            raise mixed_times(tables[0])
        return dataset

    def with_ranges(self, dataset: Dataset, mend: str = "Fill in the column, or remove it.") -> Dataset:
        for name, column in dataset.columns.items():
            if all(np.isnan(experiment.observed[name]).all() for experiment in dataset.experiments):
                raise InputError(f"column '{column}' has no measurement of {name} to fit", mend=mend)
        return replace(dataset, fitted_initial=fitted_initial(dataset.experiments, self.states))

    def open(self, sources: Source | list[Source], kind: str) -> tuple[list[Table], list[Ties]]:
        tables = read_tables(sources, self.wanted.expected, kind)
        ties = [self.wanted.tie(table.cells) for table in tables]
        return [table.without_units(tied.time) for table, tied in zip(tables, ties, strict=True)], ties

    def signals(self, series: Series) -> dict[str, Signal]:
        variables = self.wanted.variables
        return {
            name: series.signal(at, variables[name].interpolate == "hold") for name, at in series.ties.inputs.items()
        }

    def _dataset(self, tables: list[Table], ties: list[Ties], columns: dict[str, str], epoch: str | None) -> Dataset:
        for table, tied in zip(tables, ties, strict=True):
            self._check_columns(table, tied)
            self._check_units(table, tied)
        times, epoch = common_times(tables, ties, epoch)
        experiments: list[Experiment] = []
        unused: set[str] = set()
        for table, tied, time in zip(tables, ties, times, strict=True):
            parts = split_table(table, tied, time, f"{table.name}, " if len(tables) > 1 else "")
            measured = [s for s in parts if not all(np.isnan(s.values[at]).all() for at in tied.observed.values())]
            if not measured:
                titles = listing(table.cells.header[at] for at in tied.observed.values())
                raise InputError("the table has no measurements", table.cells.where(), f"These are empty: {titles}")
            experiments += (self._experiment(series, columns, epoch) for series in measured)
            used = tied.used
            unused.update(title for at, title in enumerate(table.cells.header) if title and at not in used)
        return Dataset(tuple(experiments), columns, {}, tuple(sorted(unused)))

    def _check_columns(self, table: Table, tied: Ties) -> None:
        wanted = self.wanted
        for role, columns, found in (
            ("input", wanted.inputs, tied.inputs),
            ("initial value", wanted.initial, tied.initial),
        ):
            for name, column in columns.items():
                if name not in found:
                    raise _no_column(table, column, f"{name} takes its {role} from", wanted.variables[name].where)
        if not tied.observed:
            names = [*wanted.observed.values(), *(names[-1] for names in wanted.implied.values())]
            raise InputError(
                f"no column holds an observed variable; the columns are: {listing(table.cells.header)}",
                table.cells.where(),
                f"Give a variable 'observed: COLUMN', or name a column one of: {listing(names)}"
                if names
                else "The library has no state or algebraic variable: give it entities and processes with equations.",
            )

    def _check_units(self, table: Table, tied: Ties) -> None:
        """Headers such as `time (h)` and `time (min)` must not pass as the same column."""
        for name, at in {"time": tied.time, **tied.observed, **tied.inputs}.items():
            title = table.cells.header[at]
            if unit(title) and fold(unit(title)) != fold(unit(self.units.setdefault(name, title))):
                cause = f"column '{title}' is '{self.units[name]}' in another source"
                raise InputError(cause, table.cells.where(), "Use the same unit in all.")

    def _experiment(self, series: Series, variables: Collection[str], epoch: str | None) -> Experiment:
        start = start_time(series, self.start, self.states)
        first = int(np.searchsorted(series.time, start))
        observed = {name: np.full(len(series.time) - first, np.nan) for name in variables}
        for name, at in series.ties.observed.items():
            if first and (early := np.flatnonzero(~np.isnan(series.values[at][:first]))).size:
                cause = f"{name} is measured at time {series.time[early[0]]:g}, before the library's 'start: {start:g}'"
                raise InputError(cause, series.where(early[0]), "Start earlier, or remove the measurement.")
            observed[name] = series.values[at][first:]
        initial = known_initial(series, start, self.states)
        name = self._unique(series.name)
        return Experiment(name, start, series.time[first:], observed, self.signals(series), initial, epoch)

    def _unique(self, name: str) -> str:
        self.names[name] += 1
        return name if self.names[name] == 1 else self._unique(f"{name} ({self.names[name]})")


def _no_column(table: Table, column: str, reason: str, stated: Location | None) -> InputError:
    mend = unknown("column", column, filter(None, table.cells.header)).mend
    return InputError(
        f"no column '{column}', which {reason}{f' ({stated})' if stated else ''}", table.cells.where(), mend
    )
