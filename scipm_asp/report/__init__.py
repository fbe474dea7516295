"""A run, a model or a simulation for people to look at: an HTML page, or pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.files import write_file
from scipm_asp.report.catalogue import OF_MODEL, OF_RUN, all_figures
from scipm_asp.report.charts import Chart
from scipm_asp.report.layout import lay_out
from scipm_asp.report.model_charts import ModelCharts
from scipm_asp.report.primitives import Drawing
from scipm_asp.report.profile_chart import profile_chart
from scipm_asp.report.simulation_chart import simulation_chart
from scipm_asp.results.model import Model
from scipm_asp.results.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from scipm_asp.results.profile import Profile
    from scipm_asp.results.simulation import Simulation

REPORT = "report.html"
MOST_PANELS = 100  # in one picture


def write_report(
    run: Run[Any], path: str | Path | None, model: int | str, experiment: int | str | None, top: int, force: bool
) -> Path:
    """Write the page. The one in the run folder is the run's own, and is always replaced."""
    from scipm_asp.report.page import page

    if top < 0:
        raise InputError(f"cannot list the top {top} models", mend="Give how many, or 0 for all.")
    if path is not None and Path(path).suffix.lower() not in (".html", ".htm", ""):
        mend = "End its name with .html. A browser can print it as PDF, and --figures DIR saves its pictures."
        raise InputError("the report is an HTML page", Location(str(path)), mend)
    text = page(run, ModelCharts(run.model(model), experiment, run) if run.models else None, top)
    return write_file(run.folder / REPORT if path is None else path, text, force or path is None)


def save_figures(
    run: Run[Any], folder: str | Path, kind: str, model: int | str, experiment: int | str | None, force: bool
) -> list[Path]:
    """Save each figure under its name, in numbered pages if it has many panels."""
    pages: dict[Path, Chart | Drawing] = {}
    for name, figure in all_figures(run, ModelCharts(run.model(model), experiment, run)).items():
        own: Sequence[Chart | Drawing] = figure.pages() if isinstance(figure, Chart) else [figure]
        for number, page in enumerate(own, 1):
            pages[Path(folder, f"{name}-{number}.{kind}" if len(own) > 1 else f"{name}.{kind}")] = page
    for path, page in pages.items():
        draw(page, path, force)
    return list(pages)


def draw(figure: Chart | Drawing, path: str | Path | None = None, force: bool = False) -> "Figure":
    """A figure as one picture, which is also saved if there is a `path`."""
    from scipm_asp.report.matplotlib_writer import to_figure

    kind = "png" if path is None else Path(path).suffix.lower().lstrip(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"cannot save a picture as '{kind}'", Location(str(path)), "Use png, svg or pdf.")
    if isinstance(figure, Chart) and not figure.panels:
        raise InputError("the model has nothing to show in this figure")
    if isinstance(figure, Chart) and len(figure.panels) > MOST_PANELS:
        cause = f"the picture would have {len(figure.panels):,} panels, and the limit is {MOST_PANELS}"
        raise InputError(cause, mend="Choose one experiment.")
    picture = to_figure(lay_out(figure))
    if path is not None:
        write_file(path, picture.content(kind), force)
    return picture


def plot(
    run: Run[Any] | None, model: Model, name: str, path: str | Path | None, experiment: int | str | None, force: bool
) -> "Figure":
    """One figure by name. Those of a whole run need the `run`."""
    charts = ModelCharts(model, experiment, run)
    if run and name in OF_RUN:
        return draw(OF_RUN[name](run, charts), path, force)
    if name not in OF_MODEL:
        raise unknown("figure", name, [*OF_MODEL, *(OF_RUN if run else ())])
    return draw(OF_MODEL[name](charts), path, force)


def plot_profile(profile: "Profile", path: str | Path | None, force: bool) -> "Figure":
    return draw(profile_chart(profile), path, force)


def plot_simulation(simulation: "Simulation", path: str | Path | None, force: bool) -> "Figure":
    return draw(simulation_chart(simulation), path, force)
