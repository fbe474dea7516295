"""`solve` and `open_run`, and the models and runs that they give, which can also draw and export themselves."""

import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from scipm_asp import results
from scipm_asp.data import describe, load_split
from scipm_asp.data.copies import without_copies
from scipm_asp.errors import InputError
from scipm_asp.estimation.losses import AUTO
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.types import Problem
from scipm_asp.exchange import Source, load_source
from scipm_asp.export import export
from scipm_asp.files import write_file
from scipm_asp.library import parse_items
from scipm_asp.library.types import Constraint, Library
from scipm_asp.results import profile, simulation
from scipm_asp.results.changes import Changes
from scipm_asp.results.model_text import model_text
from scipm_asp.results.summary import summary
from scipm_asp.results.verdict import cautions
from scipm_asp.scoring import default_rank
from scipm_asp.search.campaign import Progress
from scipm_asp.search.solve import Search
from scipm_asp.search.workers import dask_executor
from scipm_asp.space import Space
from scipm_asp.structure import Structure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Target = str | Path | None  # a file to write; one that exists is replaced only with `force=True`
Choice = int | str | None  # an experiment's name, or its number counted from 1


class Simulation(simulation.Simulation):
    """Simulated columns by name, ready for `pandas.DataFrame`."""

    def plot(self, path: Target = None, *, force: bool = False) -> "Figure":
        """A Matplotlib figure with a panel for each variable and experiment.

        It is also saved if there is a `path`. `force` replaces a file that exists.
        """
        from scipm_asp.report import plot_simulation

        return plot_simulation(self, path, force)

    def export(self, path: Target = None, *, force: bool = False) -> str | Path:
        """Write the columns as CSV, or without a `path` give the text. `force` replaces a file that exists."""
        from scipm_asp.export.tables import columns

        return columns(self) if path is None else write_file(path, columns(self), force)


class Profile(profile.Profile):
    """How much worse the fit is with one value held away from its estimate. It prints as a table."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def plot(self, path: Target = None, *, force: bool = False) -> "Figure":
        """A Matplotlib figure, which is also saved if there is a `path`. `force` replaces a file that exists."""
        from scipm_asp.report import plot_profile

        return plot_profile(self, path, force)


class Model(results.Model):
    """A structure with fitted values. It prints, simulates, plots and exports itself."""

    def __str__(self) -> str:
        return model_text(self)

    @property
    def cautions(self) -> list[str]:
        """What a reader should know before trusting this model."""
        return cautions(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def simulate(self, times: Any = None, **changes: Unpack[Changes]) -> Simulation:
        """Simulate at these `times`, at the measured ones for "data", or by default at enough to draw a curve.

        The `changes` are keywords. `experiment` chooses one experiment. `initial` and `parameters` map names to new
        values; the second also takes inputs and columns. `inputs` is a table of new inputs or doses with its time in
        the column `time`, and `start` is when the initial values hold. The 95% band holds the doubt about the fitted
        values, and with `noise=True` that of a measurement too. `band=False` leaves it out.
        """
        return Simulation.of_model(self, times, changes)

    def profile(self, name: str, experiment: Choice = None) -> Profile:
        """The profile likelihood of the parameter or initial value with this `name`, which may be shortened.

        `experiment` says whose initial value is meant, where each has its own.
        """
        return Profile.of(self, name, experiment)

    def plot(
        self, figure: str = "fit", path: Target = None, *, experiment: Choice = None, force: bool = False
    ) -> "Figure":
        """A Matplotlib figure: "fit", "residuals", "standardised", "hidden", "contributions" or "diagram".

        `figure` names it, and `experiment` limits it to one. It is also saved if there is a `path`, as PNG, SVG or PDF.
        `force` replaces a file that exists.
        """
        from scipm_asp.report import plot

        return plot(None, self, figure, path, experiment, force)

    def export(
        self,
        path: Target = None,
        *,
        format: str | None = None,
        experiment: Choice = None,
        parameters: Mapping[str, float | str] | None = None,
        initial: Mapping[str, float | str] | None = None,
        force: bool = False,
    ) -> str | Path:
        """Write the model to `path`, or without one give the text. `force` replaces a file that exists.

        The `format` is "sbml", "python" or "latex", by default as the path's ending says; or "petab", whose path is a
        folder. `experiment` limits it to one. `parameters` and `initial` give values that no measurement informs. What
        depends on others is left out.
        """
        return export(self, path, format, 1, experiment, force, parameters, initial)


class Run(results.Run[Model]):
    """The ranked models of a search, and how much of the space it covered."""

    model_type = Model

    def __str__(self) -> str:
        return summary(self, self.models[:10])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def to_dict(self, models: Sequence[results.Model] | None = None) -> dict[str, Any]:
        """The run as `solve --json` prints it, with all `models` or the given ones, and the cautions on the first."""
        listed = self.models if models is None else models
        return super().to_dict(models) | {"cautions": cautions(listed[0]) if listed else []}

    def select(self, with_: Sequence[str] = (), without: Sequence[str] = ()) -> Sequence[Model]:
        """The ranked models that have all the items `with_` and none of those `without`."""
        if not with_ and not without:
            return self.models
        items = [parse_items(", ".join(texts), self.library) if texts else () for texts in (with_, without)]
        asked = Space(self.library).groups([Constraint("necessary", own) for own in items])
        wanted, banned = ([matched for group in groups for matched in group] for groups in asked)
        return self.models.where(
            lambda structure: (
                not any(matched.isdisjoint(structure) for matched in wanted)
                and all(matched.isdisjoint(structure) for matched in banned)
            )
        )

    def simulate(
        self,
        times: Any = None,
        *,
        model: int | str | None = None,
        top: int | None = None,
        **changes: Unpack[Changes],
    ) -> Simulation:
        """Simulate as `Model.simulate` does: the best model, another, or the weighted average of the `top` models.

        `times` and `changes` are as there. `model` is a rank or an id. Without one, the band also holds the doubt
        about the structure.
        """
        if model is not None and top is not None:
            raise InputError("a model and an average of the top models were both asked for", mend="Choose one.")
        if top is not None:
            return Simulation.of_average(self, top, times, changes)
        return Simulation.of_model(
            self.model(1 if model is None else model), times, changes, self if model is None else None
        )

    def plot(
        self, figure: str = "fit", path: Target = None, *, experiment: Choice = None, force: bool = False
    ) -> "Figure":
        """A `figure` of the best model, or "support" or "complexity" for the run.

        `path`, `experiment` and `force` are as for `Model.plot`.
        """
        from scipm_asp.report import plot

        return plot(self, self.best, figure, path, experiment, force)

    def report(
        self,
        path: Target = None,
        *,
        model: int | str = 1,
        experiment: Choice = None,
        top: int = 10,
        force: bool = False,
    ) -> Path:
        """Write the HTML report to `path`, by default into the run folder. `force` replaces a file that exists.

        It lists the `top` models, and shows the `model` of this rank or id in full, on one `experiment` or on all.
        """
        from scipm_asp.report import write_report

        return write_report(self, path, model, experiment, top, force)

    def save_figures(
        self,
        folder: str | Path,
        format: str = "png",
        *,
        model: int | str = 1,
        experiment: Choice = None,
        force: bool = False,
    ) -> list[Path]:
        """Save each of the report's figures into `folder`, in the `format` "png", "svg" or "pdf".

        `model`, `experiment` and `force` are as for `report`.
        """
        from scipm_asp.report import save_figures

        return save_figures(self, folder, format, model, experiment, force)

    def export(
        self,
        path: Target = None,
        *,
        format: str | None = None,
        model: int | str = 1,
        experiment: Choice = None,
        parameters: Mapping[str, float | str] | None = None,
        initial: Mapping[str, float | str] | None = None,
        force: bool = False,
    ) -> str | Path:
        """Export the `model` of this rank or id, or in the `format` "csv" the ranking.

        `path`, `experiment`, `parameters`, `initial` and `force` are as for `Model.export`.
        """
        return export(self, path, format, model, experiment, force, parameters, initial)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a search. `run` holds the fits that had finished."""

    def __init__(self, run: Run) -> None:
        super().__init__(f"finished fits are saved in {run.folder}")
        self.run = run


def _is_false(answer: object) -> bool:
    """A comparison of NumPy values gives NumPy's own False."""
    return answer is False or answer is np.False_


def open_run(folder: str | Path, rank: str | None = None) -> Run:
    """Read a run `folder`, finished or not. `rank` ranks it by another criterion than its own."""
    return Run(folder, rank)


def solve(
    library: Library | Source | str | Path,
    data: Any = None,
    *,
    time: str | None = None,
    by: str | Sequence[str] | None = None,
    names: str | None = None,
    values: str | None = None,
    sheet: str | int | None = None,
    search: str = "auto",
    max_fits: int | None = None,
    time_limit: float | None = None,
    only: str | Structure | Sequence[str | Structure] | None = None,
    loss: str = "auto",
    fit: bool = True,
    rank: str | None = None,
    test: Any = None,
    holdout: float | None = None,
    effort: float = 1.0,
    seed: int = 0,
    out: str | Path | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    on_model: Callable[[Model], object] | None = None,
    on_progress: Callable[[Progress], object] | None = None,
) -> Run:
    """Fit the library's valid structures to the data, and rank them.

    Args:
        library: A `Library`, its file or its bundled name; or a PEtab problem, which brings its own data.
        data: A path, a data frame or a mapping of columns, or a list of those: one for each experiment.
        time: The time column, if its name does not show it.
        by: A column, or several, whose values split a table into experiments.
        names: In a long table, the column that says what was measured.
        values: In a long table, the column of numbers.
        sheet: A workbook's sheet, by name or by number from 1.
        search: "auto", "exhaustive", "guided" or "sample".
        max_fits: The most structures to try; by default 2,000, unless the search is exhaustive.
        time_limit: The seconds after which the search ends.
        only: The structures to fit in place of a search, each written like "a(x); b(y)".
        loss: "auto" for maximum likelihood with noise as stated or chosen, or "gaussian", "log", "nmse" or "sse".
        fit: If False, the library's guesses are scored as they are.
        rank: "ebic", "bic", "aic", "aicc", "nll", "error" or "test". By default it is a PEtab Select problem's own,
            else "ebic", or "bic" under a named loss.
        test: Experiments to score but not fit, given as `data` are.
        holdout: The last share of each experiment, to score but not fit.
        effort: Multiplies the work on each fit. A higher one goes on from the saved fits.
        seed: Decides all random draws.
        out: The run folder; by default one under `scipm-runs`. The same call resumes from it.
        jobs: The number of worker processes; by default one for each core.
        executor: Runs the fits in place of those processes.
        scheduler: The address of a Dask scheduler that does so.
        on_model: Gets each model when it is scored, and again if a refit improves it. Returning False stops the search.
        on_progress: Gets the search's progress a few times a second.
    """
    if (jobs is not None and jobs < 1) or (time_limit is not None and not time_limit > 0):
        raise InputError("jobs must be at least 1, and time-limit above 0")
    library, data, by, own_rank = load_source(library).with_data(data, by)
    if data is None:
        raise InputError("no data were given", mend="Name one or more data files after the library.")
    rank = rank or own_rank or default_rank(loss)
    fitted, held_out = load_split(
        library, data, time=time, by=by, names=names, values=values, sheet=sheet, holdout=holdout, test=test
    )
    if loss == AUTO:  # copies would pass for measurements with no noise of their own
        fitted = without_copies(fitted, [name for name in fitted.columns if not library.variables[name].noise.sd])
    for line in describe(fitted, held_out):
        logging.getLogger("scipm_asp").info("%s", line)
    prepared = PreparedData(
        Problem(library, fitted, loss, held_out, continues=holdout is not None, guesses_only=not fit)
    )
    chosen = [only] if isinstance(only, str | Structure) else only or ()
    job = Search(
        prepared,
        search=search,
        rank=rank,
        seed=seed,
        effort=effort,
        max_fits=max_fits,
        only=chosen,
        holdout=holdout,
        out=out,
    )
    on_fit = (
        (lambda found: not _is_false(on_model(Model(prepared, found, None, job.notes.size_penalties))))
        if on_model
        else None
    )
    try:
        with dask_executor(scheduler) if scheduler else nullcontext(executor) as where:
            job.run(jobs=jobs, executor=where, time_limit=time_limit, on_fit=on_fit, on_progress=on_progress)
    except KeyboardInterrupt:
        raise Interrupted(Run(job.folder)) from None
    return Run(job.folder)
