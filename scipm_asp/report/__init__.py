"""A run, a model or a simulation for people to look at: an HTML page, or pictures."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.files import write_file
from scipm_asp.report.charts import Charts, simulation_chart
from scipm_asp.report.gallery import OF_MODEL, OF_RUN, all_figures
from scipm_asp.results.model import Model
from scipm_asp.results.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from scipm_asp.results.simulation import Simulation

REPORT = "report.html"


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
    text = page(run, Charts(run.model(model), experiment) if run.models else None, top)
    return write_file(run.folder / REPORT if path is None else path, text, force or path is None)


def save_figures(
    run: Run[Any], folder: str | Path, kind: str, model: int | str, experiment: int | str | None, force: bool
) -> list[Path]:
    from scipm_asp.report.pictures import save_all

    return save_all(all_figures(run, Charts(run.model(model), experiment)), Path(folder), kind, force)


def plot(
    run: Run[Any] | None, model: Model, name: str, path: str | Path | None, experiment: int | str | None, force: bool
) -> "Figure":
    """One figure by name. Those of a whole run need the `run`."""
    from scipm_asp.report.pictures import draw

    charts = Charts(model, experiment)
    if run and name in OF_RUN:
        return draw(OF_RUN[name](run, charts), path, force)
    if name not in OF_MODEL:
        raise unknown("figure", name, [*OF_MODEL, *(OF_RUN if run else ())])
    return draw(OF_MODEL[name](charts), path, force)


def plot_simulation(simulation: "Simulation", path: str | Path | None, force: bool) -> "Figure":
    from scipm_asp.report.pictures import draw

    return draw(simulation_chart(simulation), path, force)
