"""Training and held-out data, with nothing of the second in the first."""

from dataclasses import replace

import numpy as np

from scipm_asp.data.initial import mean_at
from scipm_asp.data.load import Reader
from scipm_asp.data.tables import Source
from scipm_asp.data.types import Dataset, Experiment
from scipm_asp.errors import InputError
from scipm_asp.library.types import Library


def load_split(
    library: Library,
    sources: Source | list[Source],
    *,
    time: str | None = None,
    by: str | None = None,
    holdout: float | None = None,
    test: Source | list[Source] | None = None,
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
    reader = Reader(library, time, by)
    whole = reader.training(sources)
    if holdout is not None:
        early, late = zip(*(_cut(experiment, holdout) for experiment in whole.experiments), strict=True)
        training = reader.with_ranges(replace(whole, experiments=early), "Hold out less, or remove the column.")
        return training, replace(training, experiments=late)
    training = reader.with_ranges(whole)
    if test is None:
        return training, None
    from_data = [name for name, state in reader.states.items() if state.initial == "data"]
    return training, _started(reader.test(test, training), training, from_data)


def _cut(experiment: Experiment, fraction: float) -> tuple[Experiment, Experiment]:
    measured = np.any([~np.isnan(column) for column in experiment.observed.values()], axis=0)
    times = np.unique(experiment.time[measured])
    if len(times) < 2:
        cause = f"'{experiment.name}' is measured at one time only, so none can be held out"
        raise InputError(cause, mend="Use --test with other experiments.")
    held = min(max(int(fraction * len(times) + 0.5), 1), len(times) - 1)
    cut = int(np.searchsorted(experiment.time, times[-held]))
    return _rows(experiment, slice(cut)), _rows(experiment, slice(cut, None))


def _rows(experiment: Experiment, rows: slice) -> Experiment:
    observed = {name: column[rows].copy() for name, column in experiment.observed.items()}
    return replace(experiment, time=experiment.time[rows].copy(), observed=observed)


def _started(test: Dataset, training: Dataset, from_data: list[str]) -> Dataset:
    """The test experiments with their own initial values, where those are measured."""
    own = [name for name, bounds in training.fitted_initial.items() if name in training.columns and not bounds.shared]
    experiments = tuple(_spend_first_measurements(experiment, own + from_data) for experiment in test.experiments)
    ranges = training.fitted_initial.items()
    remaining = {name: bounds for name, bounds in ranges if any(name not in e.initial for e in experiments)}
    test = replace(test, experiments=experiments, fitted_initial=remaining)
    if not test.observations:
        raise InputError("the test data have no measurement after their start time", mend="Add later rows.")
    return test


def _spend_first_measurements(experiment: Experiment, states: list[str]) -> Experiment:
    """A measurement that sets an initial value is predicted by every model, so it is not scored."""
    initial, observed = dict(experiment.initial), dict(experiment.observed)
    for name in states:
        if (mean := mean_at(experiment.start, experiment.time, observed[name])) is not None:
            initial[name] = mean
            observed[name] = np.where(experiment.time == experiment.start, np.nan, observed[name])
    return replace(experiment, initial=dict(sorted(initial.items())), observed=observed)
