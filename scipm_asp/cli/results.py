"""The commands `report`, `simulate`, `profile` and `export`."""

import json
import math
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from scipm_asp.cli.app import JsonOption, RankOption, RunArgument, TimeOption, app, pairs
from scipm_asp.errors import InputError
from scipm_asp.export import FORMATS

ModelOption = Annotated[str, typer.Option(help="The model, by its rank or id.")]
ExperimentOption = Annotated[
    str | None, typer.Option(help="One experiment, by its name, its label or its number from 1.")
]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]


@app.command()
def report(
    folder: RunArgument,
    out: Annotated[Path | None, typer.Option(help="The page; by default report.html in the run folder.")] = None,
    model: ModelOption = "1",
    experiment: ExperimentOption = None,
    top: Annotated[int, typer.Option(min=0, help="How many models to list; 0 for all.")] = 10,
    rank: RankOption = None,
    figures: Annotated[Path | None, typer.Option(metavar="DIR", help="Also save each figure in this folder.")] = None,
    format: Annotated[str | None, typer.Option(help="The format of --figures: png (default), svg or pdf.")] = None,
    force: ForceOption = False,
) -> None:
    """Write a run as one HTML page, and print its path."""
    from scipm_asp.api import open_run

    if format and not figures:
        raise InputError("--format is for figures, and the page is always HTML", mend="Add --figures DIR.")
    run = open_run(folder, rank)
    print(run.report(out, model=model, experiment=experiment, top=top, force=force))
    if figures:
        print(*run.save_figures(figures, format or "png", model=model, experiment=experiment, force=force), sep="\n")


def _times(text: str | None) -> list[float] | str | None:
    """`START:STOP:STEP`, `START:STOP` or a list. Decimals keep 0.1 + 0.2 from being printed as 0.30000000000000004."""
    from scipm_asp.results.changes import check_count, finite

    if text is None or text == "data":
        return text
    if ":" not in text:
        return [math.inf if part.strip() == "inf" else finite("each of --times", part) for part in text.split(",")]
    start, stop, *steps = (Decimal(repr(finite("each part of --times", part))) for part in text.split(":"))
    step = steps[0] if steps else (stop - start) / 200
    if len(steps) > 1 or step <= 0 or stop < start:
        raise InputError(f"--times {text} is not a rising range", mend="Write START:STOP:STEP, such as 0:100:0.5.")
    check_count(count := int((stop - start) / step) + 1)
    return [float(start + k * step) for k in range(count)]


@app.command()
def simulate(
    folder: RunArgument,
    model: Annotated[str | None, typer.Option(help="The model, by its rank or id. By default the best.")] = None,
    top: Annotated[int | None, typer.Option(min=0, help="Average this many models by weight; 0 for all.")] = None,
    times: Annotated[str | None, typer.Option(help="START:STOP:STEP, a list such as 1,2,5, or 'data'.")] = None,
    experiment: ExperimentOption = None,
    start: Annotated[float | None, typer.Option(help="The time at which the initial values hold.")] = None,
    initial: Annotated[
        list[str] | None, typer.Option(metavar="STATE=VALUE", help="Change an initial value. Repeatable.")
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change a parameter, an input or a column. Repeatable."),
    ] = None,
    inputs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of times and new inputs or doses.")
    ] = None,
    time: TimeOption = None,
    band: Annotated[bool, typer.Option(help="Add the ends of a 95% band for each variable.")] = True,
    noise: Annotated[bool, typer.Option("--noise", help="Widen the band by the noise of a measurement.")] = False,
    rank: RankOption = None,
    out: Annotated[Path | None, typer.Option(help="Write the CSV here instead of printing it.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw it as a .png, .svg or .pdf.")] = None,
    force: ForceOption = False,
) -> None:
    """Simulate a stored model, or an average of the best, and print it as CSV."""
    from scipm_asp.api import open_run

    simulation = open_run(folder, rank).simulate(
        _times(times),
        model=model,
        top=top,
        experiment=experiment,
        start=start,
        initial=pairs(initial, "--initial"),
        parameters=pairs(set_, "--set"),
        inputs=inputs,
        time=time,
        band=band,
        noise=noise,
    )
    if plot:
        simulation.plot(plot, force=force)
        print(f"Wrote {plot}", file=sys.stderr)
    if out or not plot:
        _deliver(simulation.export(out, force=force))
    if simulation.failures:
        raise typer.Exit(1)


@app.command()
def profile(
    folder: RunArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A parameter, or a state for its initial value.")],
    model: ModelOption = "1",
    experiment: ExperimentOption = None,
    rank: RankOption = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .png, .svg or .pdf; by default profile.png in the run folder."),
    ] = None,
    as_json: JsonOption = False,
    force: ForceOption = False,
) -> None:
    """Hold one fitted value at a range of numbers, fit the rest again, and show how much worse the fit is."""
    from scipm_asp.api import open_run

    found = open_run(folder, rank).model(model).profile(name, experiment)
    print(json.dumps(found.to_dict(), ensure_ascii=False) if as_json else found, flush=True)
    if plot or not as_json:
        found.plot(path := plot or folder / "profile.png", force=force or not plot)
        print(f"Wrote {path}", file=sys.stderr)


def _deliver(result: str | Path) -> None:
    if isinstance(result, Path):
        print(f"Wrote {result}", file=sys.stderr)
    else:
        sys.stdout.write(result)


@app.command()
def export(
    folder: RunArgument,
    format: Annotated[str | None, typer.Option(help=f"{', '.join(FORMATS)}. By default from --out's ending.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write this file, or for PEtab this folder.")] = None,
    model: ModelOption = "1",
    experiment: ExperimentOption = None,
    set_: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Give a parameter that no measurement informs. Repeatable."),
    ] = None,
    initial: Annotated[
        list[str] | None, typer.Option(metavar="STATE=VALUE", help="The same for an initial value. Repeatable.")
    ] = None,
    rank: RankOption = None,
    force: ForceOption = False,
) -> None:
    """Write a model as SBML, PEtab, a SciPy script or LaTeX, or the ranking as CSV."""
    from scipm_asp.api import open_run

    run, parameters, starts = open_run(folder, rank), pairs(set_, "--set"), pairs(initial, "--initial")
    _deliver(
        run.export(
            out, format=format, model=model, experiment=experiment, parameters=parameters, initial=starts, force=force
        )
    )
