"""`check`: what was read, and what looks like a slip."""

from pathlib import Path
from typing import Annotated

import typer

from scipm_asp.cli.app import (
    ByOption,
    EncodingsOption,
    EntityOption,
    LibraryArgument,
    NamesOption,
    RulesOption,
    SheetOption,
    TimeOption,
    ValuesOption,
    app,
    read_source,
    require_entities,
)


@app.command()
def check(
    library: LibraryArgument,
    data: Annotated[list[Path] | None, typer.Argument(metavar="[DATA]...", help="A table for each experiment.")] = None,
    time: TimeOption = None,
    by: ByOption = None,
    names: NamesOption = None,
    values: ValuesOption = None,
    sheet: SheetOption = None,
    rules: RulesOption = None,
    encodings: EncodingsOption = None,
    entity: EntityOption = None,
) -> None:
    """Validate a library and its data, summarise them, and warn of likely slips."""
    from scipm_asp import checking

    loaded = read_source(library, rules, encodings, entity)
    loaded = require_entities(loaded) if data else loaded
    print(checking.check(loaded, data or None, time=time, by=by, names=names, values=values, sheet=sheet))
