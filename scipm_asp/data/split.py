"""Training and held-out data, with nothing of the second in the first."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from scipm_asp.data.columns import ExpectedColumns, TableOptions
from scipm_asp.data.initial import at_start, before_rest, check_same_start, fitted_initial, mean_at_start
from scipm_asp.data.load import DatasetReader
from scipm_asp.data.measurements import absent_states, check_families, without
from scipm_asp.data.sources import TableSource
from scipm_asp.data.types import Dataset, Experiment
from scipm_asp.errors import InputError, Location
from scipm_asp.library.types import Library


def load_data(library: Library, sources: TableSource | list[TableSource], **options: Unpack[TableOptions]) -> Dataset:
    """Read experiments to fit.

    A source is a path, a mapping of names to columns, a structured array or a pandas frame. Each is one experiment,
    unless the option `by` splits it. See `TableOptions`.
    """
    return load_split(library, sources, **options)[0]


def load_split(
    library: Library,
    sources: TableSource | list[TableSource],
    *,
    holdout: float | None = None,
    test: TableSource | list[TableSource] | None = None,
    **options: Unpack[TableOptions],
) -> tuple[Dataset, Dataset | None]:
    """Read data to fit, and data to test on: the last `holdout` fraction of each experiment, or the `test` sources.

    Held-out rows continue the training experiments, in the same order and from the same start. Test experiments
    stand alone: their `initial` also has the values that their own first measurements give, and `fitted_initial`
    has the states that at least one of them lacks.
    """
    if holdout is not None and test is not None:
        raise InputError("--holdout and --test cannot be used together", mend="Choose one of them.")
    if holdout is not None and not 0 < holdout < 1:
        raise InputError(f"--holdout must be between 0 and 1, not {holdout:g}", mend="0.25 holds out the last quarter.")
    reader = DatasetReader(library, **options)
    expected, whole = reader.expected, reader.training(sources)
    if holdout is not None:
        return _held_out(whole, holdout, expected)
    training = _to_fit(_without_absent(whole, expected), expected, "Fill in the column, or remove it.")
    if test is None:
        return training, None
    return training, _started(_without_absent(reader.test(test, whole), expected), training, expected)


def _without_absent(dataset: Dataset, expected: ExpectedColumns) -> Dataset:
    """The dataset without the zeros of what is absent, and without the experiments that hold nothing else."""
    experiments = [without(e, absent_states(e, expected.states)) for e in dataset.experiments]
    for experiment in experiments:
        check_families(experiment, expected.variables)
    return _with_experiments(dataset, [experiment for experiment in experiments if experiment.observations])


def _with_experiments(dataset: Dataset, experiments: list[Experiment]) -> Dataset:
    if not experiments:
        cause = "every measurement is 0, which means that nothing is there to fit"
        raise InputError(cause, Location(dataset.experiments[0].file), "Check that the right columns are observed.")
    kept = {experiment.name for experiment in experiments}
    empty = [e.name for e in dataset.experiments if e.name not in kept]
    return replace(dataset, experiments=tuple(experiments), left_out=(*dataset.left_out, *empty))


def _to_fit(dataset: Dataset, expected: ExpectedColumns, mend: str) -> Dataset:
    """The dataset with ranges for its initial values. What is absent wherever it was measured is not observed."""
    experiments, columns = dataset.experiments, dict(dataset.columns)
    for name, column in dataset.columns.items():
        if all(np.isnan(experiment.observed[name]).all() for experiment in experiments):
            if not any(name in experiment.absent for experiment in experiments):
                raise InputError(
                    f"column '{column}' has no measurement of {name} to fit", Location(experiments[0].file), mend
                )
            del columns[name]
    dataset = _observing(dataset, columns)
    return replace(dataset, fitted_initial=fitted_initial(dataset, expected.library, expected.states))


def _observing(dataset: Dataset, columns: dict[str, str]) -> Dataset:
    experiments = [
        replace(
            e,
            observed={name: e.observed[name] for name in columns},
            censored={name: sides for name, sides in e.censored.items() if name in columns},
        )
        for e in dataset.experiments
    ]
    return replace(dataset, experiments=tuple(experiments), columns=columns)


def _held_out(whole: Dataset, fraction: float, expected: ExpectedColumns) -> tuple[Dataset, Dataset]:
    """What is absent is judged on the early rows alone, so that the late ones have no effect on the fit."""
    pairs = [_cut(experiment, fraction, expected) for experiment in whole.experiments]
    early = _without_absent(replace(whole, experiments=tuple(first for first, _ in pairs)), expected)
    training = _to_fit(early, expected, "Hold out less, or remove the column.")
    rest = {late.name: late for _, late in pairs}
    late = tuple(without(rest[experiment.name], experiment.absent) for experiment in training.experiments)
    for experiment in late:
        check_families(experiment, expected.variables)
    return training, _observing(replace(training, experiments=late), training.columns)


def _cut(experiment: Experiment, fraction: float, expected: ExpectedColumns) -> tuple[Experiment, Experiment]:
    measured = np.any([~np.isnan(column) for column in experiment.observed.values()], axis=0)
    times = np.unique(experiment.time[measured])
    if len(times) < 2:
        cause = f"'{experiment.name}' is measured at one time only, so none can be held out"
        raise InputError(cause, mend="Use --test with other experiments.")
    held = min(max(int(fraction * len(times) + 0.5), 1), len(times) - 1)
    cut = int(np.searchsorted(experiment.time, times[-held]))
    early, late = some_rows(experiment, slice(cut)), some_rows(experiment, slice(cut, None))
    previous = {name: early.time[~np.isnan(column)] for name, column in early.observed.items()}
    until = {name: float(own[-1]) for name, own in previous.items() if own.size}
    initial = experiment.initial | before_rest(early, expected)
    return replace(early, initial=initial), replace(late, initial=initial, measured_until=until)


def some_rows(experiment: Experiment, rows: slice | NDArray[np.bool_]) -> Experiment:
    turn = experiment.turn
    return replace(
        experiment,
        time=experiment.time[rows].copy(),
        turn=turn[rows].copy() if turn is not None and turn[rows].any() else None,
        observed={name: column[rows].copy() for name, column in experiment.observed.items()},
        censored={name: sides[rows].copy() for name, sides in experiment.censored.items() if sides[rows].any()},
        row_values={name: column[rows].copy() for name, column in experiment.row_values.items()},
        lines={name: lines[rows].copy() for name, lines in experiment.lines.items()},
    )


def _started(test: Dataset, training: Dataset, expected: ExpectedColumns) -> Dataset:
    """The test experiments with their own initial values, where those are measured."""
    ranges, states = training.fitted_initial, expected.states
    absent = {name for experiment in training.experiments for name in experiment.absent if states[name].initial != 0}
    own = [name for name in test.columns if (not ranges[name].shared if name in ranges else name in absent)]
    own += (name for name, state in states.items() if state.initial == "data")
    experiments = [
        _spend_first_measurements(e, [name for name in own if not states[name].steady]) for e in test.experiments
    ]
    for experiment in experiments:
        _check_against(training, experiment)
    experiments = [
        replace(e, initial=dict.fromkeys(sorted(absent - ranges.keys()), 0.0) | e.initial) for e in experiments
    ]
    remaining = {name: bounds for name, bounds in ranges.items() if any(name not in e.initial for e in experiments)}
    test = _observing(replace(test, experiments=tuple(experiments), fitted_initial=remaining), training.columns)
    if not test.observations:
        raise InputError("the test data have no measurement after their start time", mend="Add later rows.")
    return test


def _check_against(training: Dataset, experiment: Experiment) -> None:
    """Refuse a test experiment to which the fitted values do not apply."""
    for name, bounds in training.fitted_initial.items():
        if bounds.shared and name not in experiment.initial:
            check_same_start([next(e for e in training.experiments if name not in e.initial), experiment], name)
    for column, label in experiment.groups.items():
        if all(fitted.groups[column] != label for fitted in training.experiments):
            cause = f"'{experiment.name}' has {column} '{label}', for which no value is fitted"
            raise InputError(cause, Location(experiment.file), "Test on groups that the training data have too.")


def _spend_first_measurements(experiment: Experiment, states: list[str]) -> Experiment:
    """A measurement that sets an initial value is predicted by every model, so it is not scored."""
    initial, observed = dict(experiment.initial), dict(experiment.observed)
    for name in states:
        if (mean := mean_at_start(experiment, name)) is not None:
            initial[name] = mean
            observed[name] = np.where(at_start(experiment, name), np.nan, observed[name])
    return replace(experiment, initial=dict(sorted(initial.items())), observed=observed)
