"""The `learn` command."""

from pathlib import Path
from typing import Annotated

import typer

from scipm_asp.cli.app import EncodingsOption, EntityOption, LibraryArgument, RankOption, RulesOption, app, read_library


@app.command()
def learn(
    library: LibraryArgument,
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Run folders, or CSV files with 'processes' and 'score'.")
    ],
    rank: RankOption = None,
    recall: Annotated[
        float, typer.Option(help="The share of the best models to keep. Lower cuts more, higher is safer.")
    ] = 0.9,
    beam: Annotated[int, typer.Option(min=1, help="The width of the search.")] = 10,
    support: Annotated[int, typer.Option(min=1, help="The fewest models that a constraint must hold for.")] = 5,
    tie_entities: Annotated[
        bool, typer.Option(help="Let constraints name entities. Turn it off to use them on other entities.")
    ] = True,
    evaluate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Learn nothing, but measure this file's constraints.")
    ] = None,
    rules: RulesOption = None,
    encodings: EncodingsOption = None,
    entity: EntityOption = None,
) -> None:
    """Learn constraints from ranked models, as YAML to include. They are heuristics: test them on other data."""
    from scipm_asp import learning

    loaded = read_library(library, rules, encodings, entity)
    if evaluate:
        result = learning.evaluate(loaded, evaluate, runs, rank=rank)
    else:
        result = learning.learn(
            loaded, runs, rank=rank, recall=recall, beam=beam, support=support, tie_entities=tie_entities
        )
    print(result)
