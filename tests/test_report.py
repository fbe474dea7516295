import re
import subprocess
import sys
from html.parser import HTMLParser
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import DECAY, HOSTILE, LEAKY, PLAIN, awkward_run, decay_data, decay_run
from typer.testing import CliRunner

from scipm_asp import InputError, Run, parse_library, solve
from scipm_asp.cli.app import app
from scipm_asp.export.latex import LATEX
from scipm_asp.expressions.parse import parse_expression
from scipm_asp.report import draw, page
from scipm_asp.report.charts import Chart, Panel, Series
from scipm_asp.report.layout import lay_out
from scipm_asp.report.model_charts import ModelCharts
from scipm_asp.report.scales import Axis
from scipm_asp.report.svg_writer import to_svg
from scipm_asp.results.notation import Typesetter


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return awkward_run(tmp_path_factory.mktemp("awkward"))


@pytest.fixture(scope="module")
def decay(tmp_path_factory):
    return decay_run(tmp_path_factory.mktemp("decay"), holdout=0.25)


def test_the_page_is_whole_offline_and_keeps_text_as_text(awkward):
    shown = Page(awkward.report())
    ids = {value for name, value in shown.attributes if name == "id"}
    assert ids >= {"fit", "residuals", "hidden", "contributions", "diagram", "equations", "parameters", "support"}
    assert all(value[1:] in ids for name, value in shown.attributes if name in ("href", "src"))
    assert not {"script", "link", "img"} & set(shown.tags)
    assert f"NO.c in =site {HOSTILE}" in shown.text
    assert re.search(r"tried 1 of [\d,]+ valid structures", shown.text)
    for markup in re.findall(r"<math.*?</math>", awkward.report().read_text("utf-8")):
        for part in ElementTree.fromstring(markup).iter():
            assert len(part) == 2 or part.tag not in ("mfrac", "msup", "msub")


def test_a_brief_spell_is_drawn(awkward):
    charts = ModelCharts(awkward.best, 1)
    (kick,) = (own for panel in charts.contributions().panels for own in panel.series if "kick" in own.label)
    assert not charts.failures and kick.y.max() == 100


def test_residuals_give_the_error_and_the_test_error(decay):
    panels, variance = ModelCharts(decay.best).residuals().panels, decay.prepared.loss.variances["tank.c"]
    for label, error in ("data", decay.best.error), ("held out", decay.best.test_error):
        residuals = np.concatenate([own.y for panel in panels for own in panel.series if own.label == label])
        assert np.mean(residuals**2) / variance == pytest.approx(error)


def test_contributions_add_up_to_the_change(decay):
    charts = ModelCharts(decay.best, 2)
    rates, curve = charts.contributions().panels[0].series, charts.fit().panels[0].series[-1]
    assert np.gradient(curve.y, curve.x)[1:-1] == pytest.approx(sum(rate.y for rate in rates)[1:-1], rel=1e-3)


def test_a_run_without_models_reports_its_failures(tmp_path):
    library = parse_library(DECAY.replace("-k * X.c", "log(-1 - X.c^2)"))
    run = solve(library, decay_data(), out=tmp_path, jobs=1)
    ((reason, count),) = run.failures.items()
    text = Page(run.report()).text
    assert f"{count} could not be fitted" in text and reason in text and "decay(tank); feed(tank, pump)" in text


def test_many_experiments_are_folded_and_capped(tmp_path, monkeypatch):
    run = decay_run(tmp_path, [decay_data(5 + k, seed=k) for k in range(30)], only=PLAIN)
    monkeypatch.setattr(page, "MOST_PANELS", 24)
    text = Page(run.report()).text
    assert "first 24 of 30 panels" in text
    assert text.count("median of 30,") == 1
    assert "first 24 of" not in Page(run.report(experiment=30)).text


def test_pictures_take_any_text_and_leave_pyplot_alone(awkward, tmp_path):
    figure = awkward.best.plot("fit", tmp_path / "fit.png", experiment=1)
    assert figure.axes[0].get_ylabel().replace("\n", " ") == f"a ({HOSTILE})"
    assert figure._repr_png_()[:4] == (tmp_path / "fit.png").read_bytes()[:4] == b"\x89PNG"
    assert figure.canvas.manager is None
    with pytest.raises(InputError, match="Did you mean 'residuals'"):
        awkward.best.plot("residual")


def test_every_figure_is_saved(decay, tmp_path):
    paths = decay.save_figures(tmp_path, "svg", experiment=1)
    assert [p.stem for p in paths] == [
        "fit",
        "residuals",
        "hidden",
        "contributions",
        "diagram",
        "support",
        "complexity",
    ]
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in paths)


@pytest.mark.parametrize(
    "formula, typeset",
    [
        ("t - (t - 1)", r"t - \left(t - 1\right)"),
        ("t * -t", r"t \cdot \left(-t\right)"),
        ("(-2)^t", r"\left(-2\right)^{t}"),
        ("(t / 2)^2", r"\left(\frac{t}{2}\right)^{2}"),
        ("2e-7^t", r"\left(2 \cdot 10^{-7}\right)^{t}"),
        ("(t^2)^t", r"\left(t^{2}\right)^{t}"),
        ("-(t + 1) / t", r"-\frac{t + 1}{t}"),
    ],
)
def test_typeset_formulas_keep_their_meaning(decay, formula, typeset):
    assert Typesetter(decay.best, LATEX).text(parse_expression(formula)) == typeset


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.floats(), min_size=1, max_size=5), st.booleans())
def test_any_numbers_can_be_drawn(values, log):
    series = [Series(style, "", "red", np.arange(len(values)) * 1.0, np.array(values)) for style in ("line", "dots")]
    drawn = to_svg(lay_out(Chart([Panel("", Axis(""), Axis("", log), series)])), "")
    assert not re.search("nan|inf", drawn)
    ticks = [text.text for text in ElementTree.fromstring(drawn).iter("text") if text.get("text-anchor") == "end"]
    assert len(ticks) == len(set(ticks))


def test_a_long_curve_is_thinned_but_keeps_its_spike():
    y = np.where(np.arange(100_000) == 31_415, 1.0, 0.0)
    drawn = to_svg(lay_out(Chart([Panel("", Axis(""), Axis(""), [Series("line", "", "red", np.arange(1e5), y)])])), "")
    heights = re.search(r'd="M([^"]*)" stroke="red"', drawn)[1].split()[1::2]
    assert len(heights) < 2000 and len(set(heights)) == 2


@pytest.fixture
def solve_arguments(tmp_path):
    (tmp_path / "library.yaml").write_text(DECAY)
    np.savetxt(
        tmp_path / "data.csv", np.column_stack([*decay_data().values()]), "%g", ",", header="t,c,flow", comments=""
    )
    return [
        "solve",
        str(tmp_path / "library.yaml"),
        str(tmp_path / "data.csv"),
        "--jobs=1",
        f"--out={tmp_path / 'run'}",
    ]


def test_solve_writes_the_report_without_matplotlib(solve_arguments, tmp_path):
    code = "import sys; sys.modules['matplotlib'] = None; from scipm_asp.cli import main; main()"
    subprocess.run([sys.executable, "-c", code, *solve_arguments], check=True, capture_output=True)
    assert "tried all 2 valid structures" in Page(tmp_path / "run" / "report.html").text


def test_solve_survives_a_failing_report_and_can_skip_it(solve_arguments, monkeypatch):
    monkeypatch.setattr(Run, "report", lambda run: 1 / 0)
    result = CliRunner().invoke(app, solve_arguments)
    assert result.exit_code == 0 and "Model 1" in result.stdout and "could not be written" in result.stderr
    assert "could not be written" not in CliRunner().invoke(app, [*solve_arguments, "--no-report"]).stderr


@pytest.mark.parametrize("span", [2, 20])
def test_years_on_an_axis_are_written_in_full_and_keep_apart(span):
    years = np.linspace(1900, 1900 + span, 21)
    panel = Panel("hare", Axis("time"), Axis("prey"), [Series("dots", "data", "black", years, years)])
    picture = draw(Chart([panel, panel]))
    picture.draw_without_rendering()
    labels = picture.axes[0].get_xticklabels()
    assert 1900 in [float(label.get_text()) for label in labels]
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in pairwise(labels))


def test_both_writers_put_a_point_in_the_same_place():
    series = [Series("dots", "", "red", np.array([3.0, 40.0]), np.array([0.02, 700.0]))]
    chart = Chart([Panel("title", Axis("a long label " * 9), Axis("another " * 9, log=True), series)])
    axes, written = draw(chart).axes[0], ElementTree.fromstring(to_svg(lay_out(chart), "")).find("svg")
    spots = np.array(re.findall(r"M([\d.]+) ([\d.]+)", written.find("path").get("d")), float)
    spots += [float(written.get("x")), float(written.get("y"))]
    x, y = axes.transData.transform(axes.lines[0].get_xydata()).T * 96 / axes.figure.dpi
    assert np.column_stack([x, lay_out(chart).height - y]) == pytest.approx(spots, abs=0.2)


@pytest.mark.parametrize("name", ["fit", "contributions", "diagram"])
def test_no_text_is_cut_off(awkward, name):
    picture = awkward.best.plot(name)
    ink, (width, height) = picture.get_tightbbox(), picture.get_size_inches()
    assert 0 <= ink.x0 < ink.x1 <= width and 0 <= ink.y0 < ink.y1 <= height


@pytest.mark.filterwarnings("error")
def test_files_have_no_type_3_fonts_and_any_script_draws_quietly(tmp_path):
    chart = Chart([Panel("藻類", Axis("時間"), Axis("個体数"), [Series("dots", "", "red", np.ones(1), np.ones(1))])])
    for kind in "pdf", "png", "svg":
        draw(chart, tmp_path / f"chart.{kind}")
    assert b"Type3" not in (pdf := (tmp_path / "chart.pdf").read_bytes()) and b"FontFile2" in pdf
    assert "個体数" in (tmp_path / "chart.svg").read_text("utf-8")


def test_long_names_get_short_symbols_with_a_key(tmp_path):
    names = ["Paramecium_aurelia_volume", "Paramecium_aurelia_variant", "Didinium_nasutum"]
    library = parse_library(f"include: [population_dynamics]\nentities: {dict.fromkeys(names, 'prey')}")
    time = np.arange(8.0)
    data = {"time": time} | {name: 50 / (1 + 9 * np.exp(-time * (k + 1) / 2)) for k, name in enumerate(names)}
    only = "; ".join(f"logistic_growth({name})" for name in names)
    text = str(solve(library, data, only=only, out=tmp_path, jobs=1, effort=0.1).best)
    assert "d[Dn] = r_Dn * Dn * (1 - Dn / capacity_Dn)" in text and "d[Paraurvol] =" in text
    assert re.search(r"\n  Dn +Didinium_nasutum.c +state, column 'Didinium_nasutum'", text)
    assert re.search(r"\n  r_Dn +1\.5.*logistic_growth\(Didinium_nasutum\).r", text)


def test_a_value_that_only_nears_zero_is_printed_as_zero(decay):
    model = decay.model(LEAKY.id)
    leak = next(estimate for estimate in model.estimates if estimate.name == "leak(tank).k")
    model.estimates = [leak._replace(value=8.198e-54, low=0.0, high=0.1)]
    assert re.search(r"k_leak +0 +0 to 0.1 ", str(model))
    model.estimates = [leak._replace(value=8.198e-54, low=7e-54, high=9e-54)]
    assert "8.198e-54" in str(model)


def test_residuals_of_fitted_rows_and_of_a_test_file_give_their_errors(tmp_path):
    run = decay_run(tmp_path, only=PLAIN, test=decay_data(6, 2, seed=2))
    *fitted, tested = (panel.series[0].y for panel in ModelCharts(run.best).residuals().panels)
    for residuals, error in (np.concatenate(fitted), run.best.error), (tested[1:], run.best.test_error):
        assert np.mean(residuals**2) / run.prepared.loss.variances["tank.c"] == pytest.approx(error)


def test_many_contributions_to_one_state_are_summed(tmp_path):
    rates = {f"p{number}": number / 100 for number in range(1, 21)}
    processes = {name: {"relates": {"X": "pool"}, "equations": [f"d[X.c] = -{k} * X.c"]} for name, k in rates.items()}
    library = {"entity_types": {"pool": {"variables": ["c"]}}, "processes": processes, "entities": {"c": "pool"}}
    only = "; ".join(f"{name}(c)" for name in rates)
    run = solve(parse_library(str(library)), decay_data(), only=only, fit=False, out=tmp_path, jobs=1)
    ((*largest, rest),) = (panel.series for panel in ModelCharts(run.best).contributions().panels)
    assert [own.label for own in largest] == [f"p{number}(c)" for number in range(20, 13, -1)]
    assert rest.y == pytest.approx(largest[0].y * sum(range(14)) / 20)
