"""The commands `solve` and `show`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scipm_asp.cli.app import (
    RANKS,
    ByOption,
    EncodingsOption,
    EntityOption,
    JsonOption,
    LibraryArgument,
    NamesOption,
    RankOption,
    RulesOption,
    RunArgument,
    SeedOption,
    SheetOption,
    TimeOption,
    ValuesOption,
    app,
    read_source,
    require_entities,
)
from scipm_asp.cli.progress import showing_progress
from scipm_asp.errors import InputError

if TYPE_CHECKING:
    from scipm_asp.api import Model, Run

TopOption = Annotated[int, typer.Option(min=0, help="How many models to print; 0 for all.")]


def _print(run: "Run", models: "Sequence[Model]", top: int, as_json: bool) -> None:
    from scipm_asp.results.summary import summary

    models = models[: top or None]
    print(json.dumps(run.to_dict(models), ensure_ascii=False) if as_json else summary(run, models), flush=True)


def _write_report(run: "Run") -> None:
    try:
        print(f"Report: {run.report()}", file=sys.stderr)
    except Exception as error:  # the results are printed and saved, so whatever went wrong must not fail the search
        print(f"warning: the fits are saved, but the report could not be written: {error}", file=sys.stderr)


@app.command()
def solve(
    library: LibraryArgument,
    data: Annotated[
        list[Path] | None, typer.Argument(metavar="[DATA]...", help="CSV files or workbooks, one for each experiment.")
    ] = None,
    search: Annotated[str, typer.Option(help="auto, exhaustive, guided or sample.")] = "auto",
    max_fits: Annotated[
        int | None, typer.Option(min=1, help="The most structures to try: 2000 unless exhaustive.")
    ] = None,
    time_limit: Annotated[float | None, typer.Option(metavar="SECONDS", help="End the search after this long.")] = None,
    only: Annotated[list[str] | None, typer.Option(help='Fit just this structure: "a(x); b(y)". Repeatable.')] = None,
    loss: Annotated[str, typer.Option(help="auto, gaussian, nmse, sse or log.")] = "auto",
    fit: Annotated[bool, typer.Option(help="With --no-fit, score the library's guesses as they are.")] = True,
    rank: Annotated[str | None, typer.Option(help=f"{RANKS}. By default ebic, or bic under a named loss.")] = None,
    test: Annotated[list[Path] | None, typer.Option(help="An experiment to score but not fit. Repeatable.")] = None,
    holdout: Annotated[
        float | None, typer.Option(help="The last share of each experiment, to score but not fit.")
    ] = None,
    effort: Annotated[float, typer.Option(help="Multiplies the work on each fit, for a surer optimum.")] = 1.0,
    top: TopOption = 10,
    jobs: Annotated[int | None, typer.Option(min=1, help="Worker processes; by default one for each core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Fit on this Dask scheduler.")] = None,
    out: Annotated[Path | None, typer.Option(help="The run folder; by default one under scipm-runs.")] = None,
    seed: SeedOption = 0,
    time: TimeOption = None,
    by: ByOption = None,
    names: NamesOption = None,
    values: ValuesOption = None,
    sheet: SheetOption = None,
    rules: RulesOption = None,
    encodings: EncodingsOption = None,
    entity: EntityOption = None,
    report: Annotated[bool, typer.Option(help="Write report.html into the run folder.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Fit the library's valid structures to data, and rank them."""
    from scipm_asp import api

    try:
        with showing_progress() as on_progress:
            run = api.solve(
                require_entities(read_source(library, rules, encodings, entity)),
                data or None,
                time=time,
                by=by,
                names=names,
                values=values,
                sheet=sheet,
                search=search,
                max_fits=max_fits,
                time_limit=time_limit,
                only=only,
                loss=loss,
                fit=fit,
                rank=rank,
                test=test or None,
                holdout=holdout,
                effort=effort,
                seed=seed,
                out=out,
                jobs=jobs,
                scheduler=scheduler,
                on_progress=on_progress,
            )
    except api.Interrupted as interrupted:
        _print(interrupted.run, interrupted.run.models, top or 10, as_json)
        raise typer.Exit(130) from None
    try:
        _print(run, run.models, top, as_json)
    finally:  # also when `head` has closed the pipe
        if report:
            _write_report(run)
    if not run.models:
        raise typer.Exit(1)


@app.command()
def show(
    folder: RunArgument,
    top: TopOption = 10,
    rank: RankOption = None,
    model: Annotated[str | None, typer.Option(help="Show just this model, by its rank or id.")] = None,
    with_: Annotated[list[str] | None, typer.Option("--with", help="Only models with this item. Repeatable.")] = None,
    without: Annotated[list[str] | None, typer.Option(help="Only models without this item. Repeatable.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="List the structures that could not be fitted.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List and filter the models of a run, finished or not."""
    from scipm_asp.api import open_run

    if sum(map(bool, (failed, model, with_ or without))) > 1:
        raise InputError("--failed, --model and the filters --with and --without exclude each other", mend="Give one.")
    run = open_run(folder, rank)
    if failed:
        for structure, reason in run.failed_structures():
            print(
                json.dumps({"processes": structure.labels, "reason": reason}) if as_json else f"{structure}\t{reason}"
            )
        return
    _print(run, [run.model(model)] if model else run.select(with_ or (), without or ()), top, as_json)
