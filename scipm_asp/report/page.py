"""The report: one HTML page that needs no other file, no script and no network."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from scipm_asp.report.catalogue import all_figures
from scipm_asp.report.charts import PAGE
from scipm_asp.report.layout import lay_out
from scipm_asp.report.mathml import MATHML, SIGNS
from scipm_asp.report.model_charts import ModelCharts
from scipm_asp.report.run_charts import MOST_BARS
from scipm_asp.report.svg_writer import to_svg
from scipm_asp.results.model import Model
from scipm_asp.results.notation import Typesetter, has_roots
from scipm_asp.results.rows import estimate_rows, key_rows
from scipm_asp.results.run import Run
from scipm_asp.results.tables import figure
from scipm_asp.results.verdict import NULL, cautions, coverage, data_notes, diagnostics_table, places, ranking_note
from scipm_asp.scoring import CRITERIA, evidence_for

MOST_PANELS = 300  # in one chart
_EXAMPLES = 5  # structures that are named for each reason of failure


def _ranking(run: Run[Any], top: int) -> list[dict[str, Any]]:
    """Each of the top models, with how its processes differ from the best's, and the null model."""
    best, rows = run.best.processes, []
    for place in places(run, run.models[: top or None]):
        own = place.model.processes if place.model else best
        changes = {"added": [x for x in own if x not in best], "dropped": [x for x in best if x not in own]}
        rows.append(place._asdict() | changes)
    return rows


def _failures(run: Run[Any]) -> list[tuple[str, int, list[str]]]:
    failed = run.failed_structures()
    return [
        (reason, count, [str(structure) for structure in [s for s, why in failed if why == reason][:_EXAMPLES]])
        for reason, count in run.failures.items()
    ]


def _of_model(run: Run[Any], charts: ModelCharts, top: int) -> dict[str, Any]:
    model: Model = charts.model
    typesetter = Typesetter(model, MATHML)
    return {
        "figures": all_figures(run, charts),
        "cautions": cautions(model),
        "data_notes": data_notes(model),
        "diagnostics": diagnostics_table(model),
        "null": NULL,
        "ranking_note": ranking_note(run),
        "unknown": charts.unknown,
        "cut_short": charts.failures,
        "ranking": _ranking(run, top),
        "equations": typesetter.equations(),
        "roots": has_roots(model.system),
        "estimates": estimate_rows(model, typesetter),
        "key": key_rows(model, typesetter),
        "symbols": typesetter.symbols,
        "more_support": list(run.support().items())[MOST_BARS:],
    }


def page(run: Run[Any], charts: ModelCharts | None, top: int) -> str:
    """The page of a run, with one model in full if it has any."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(
        figure=figure,
        commas="{:,}".format,
        math=lambda text: Markup(
            f'<math displaystyle="true">{text}</math>' if text.startswith("<") else text
        ),  # `MATHML` has escaped the names
        operator=lambda op: f'<mo form="infix">{SIGNS[op]}</mo>' if op else "",
    )
    folder = files(__package__)
    return environment.from_string(folder.joinpath("page.html").read_text("utf-8")).render(
        style=Markup(folder.joinpath("page.css").read_text("utf-8")),
        svg=lambda figure, title: to_svg(lay_out(figure), title),
        most_pages=MOST_PANELS // PAGE,
        most_panels=MOST_PANELS,
        run=run,
        name=run.folder.resolve().name,
        coverage=coverage(run),
        criterion=CRITERIA[run.rank].label,
        evidence=evidence_for(run.rank, run.settings.loss).label,
        failures=_failures(run),
        model=charts and charts.model,
        **(_of_model(run, charts, top) if charts else {}),
    )
