"""The Typer application, and the options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from scipm_asp.errors import InputError
from scipm_asp.library.types import Library

app = typer.Typer(
    help="Find the mechanism behind a time series.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

LibraryArgument = Annotated[str, typer.Argument(metavar="LIBRARY", help="A YAML file, or a bundled library's name.")]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder that `solve` made.")]
RulesOption = Annotated[list[Path] | None, typer.Option("--rules", help="A file of extra ASP rules. Repeatable.")]
EncodingsOption = Annotated[Path | None, typer.Option("--encodings", help="A folder of edited encodings.")]
EntityOption = Annotated[
    list[str] | None, typer.Option("--entity", metavar="NAME=TYPE", help="Add an entity. Repeatable.")
]
TimeOption = Annotated[str | None, typer.Option("--time", help="The time column, if it is not 'time' or 't'.")]
ByOption = Annotated[str | None, typer.Option("--by", help="A column whose values split a file into experiments.")]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same result.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.callback()
def _commands() -> None:
    pass


def pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    """The values of a repeatable NAME=VALUE option."""
    found = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{option} {text} has no '='", mend=f"Write {option} NAME=VALUE.")
        found[name.strip()] = value.strip()
    return found


def read_library(source: str, rules: list[Path] | None, encodings: Path | None, entities: list[str] | None) -> Library:
    from scipm_asp.library import load_library

    return load_library(source, entities=pairs(entities, "--entity"), rules=rules or (), encodings=encodings)
