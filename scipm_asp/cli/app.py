"""The Typer application, and the options that several commands share."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import Annotated

import typer

from scipm_asp.errors import InputError
from scipm_asp.exchange import Source, load_source
from scipm_asp.library.types import Library

app = typer.Typer(
    help="Find the mechanism behind a time series.",
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["--help", "-h"]},
    pretty_exceptions_enable=False,
)

LibraryArgument = Annotated[
    str, typer.Argument(metavar="LIBRARY", help="A library's file or name, or a PEtab problem.")
]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder that `solve` made.")]
RulesOption = Annotated[list[Path] | None, typer.Option("--rules", help="A file of extra ASP rules. Repeatable.")]
EncodingsOption = Annotated[Path | None, typer.Option("--encodings", help="A folder of edited encodings.")]
EntityOption = Annotated[
    list[str] | None, typer.Option("--entity", metavar="NAME=TYPE", help="Add an entity. Repeatable.")
]
TimeOption = Annotated[str | None, typer.Option("--time", help="The time column, if it is not 'time' or 't'.")]
ByOption = Annotated[
    list[str] | None, typer.Option("--by", help="A column whose values split a file into experiments. Repeatable.")
]
NamesOption = Annotated[str | None, typer.Option("--names", help="In a long table, the column of what was measured.")]
ValuesOption = Annotated[str | None, typer.Option("--values", help="In a long table, the column of the measurements.")]
SheetOption = Annotated[str | None, typer.Option("--sheet", help="The sheet of a workbook, by name or number.")]
RANKS = "ebic, bic, aic, aicc, nll, error or test"  # written out, since the code that knows them is slow to import
RankOption = Annotated[str | None, typer.Option(help=f"{RANKS}. By default the run's own.")]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same result.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"scipm-asp {version('scipm-asp')}")
        raise typer.Exit


@app.callback()
def _commands(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


_PAIR = re.compile(r"((?:\[.*\]|[^=])*)(=)?(.*)", re.S)  # a group's name, as in `k[site=2]`, has a sign of its own


def pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    """The values of a repeatable NAME=VALUE option."""
    found: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = map(str.strip, _PAIR.fullmatch(text).groups(""))  # type: ignore[union-attr]
        if not equals:
            raise InputError(f"{option} {text} has no '='", mend=f"Write {option} NAME=VALUE.")
        if "=" in value:
            raise InputError(f"{option} {text} has more than one '='", mend=f"Repeat {option} for each NAME=VALUE.")
        if found.setdefault(name, value) != value:
            raise InputError(f"{option} gives '{name}' both '{found[name]}' and '{value}'", mend="Keep one.")
    return found


def require_entities(source: Source) -> Source:
    """A bundled library comes without entities, and so has nothing to fit until the user names some."""
    library = source.library
    if library.entity_types and not library.entities:
        types = ", ".join(library.entity_types)
        mend = f"Add --entity COLUMN=TYPE for each measured thing, or list them under 'entities:'. Types: {types}"
        raise InputError("the library has no entities", mend=mend)
    return source


def read_source(source: str, rules: list[Path] | None, encodings: Path | None, entities: list[str] | None) -> Source:
    return load_source(source, entities=pairs(entities, "--entity"), rules=rules or (), encodings=encodings)


def read_library(source: str, rules: list[Path] | None, encodings: Path | None, entities: list[str] | None) -> Library:
    return read_source(source, rules, encodings, entities).library


def shell_command(*words: str | Path) -> str:
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([str(word) for word in words])
