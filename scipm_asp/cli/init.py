"""The commands that help to start a library: `init` and `schema`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from scipm_asp.cli.app import app, shell_command


@app.command()
def init(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="An example, or 'encodings'. Omit it to list them.")
    ] = None,
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="Where to copy it. Default: ./NAME")] = None,
) -> None:
    """Copy a bundled example, or the encodings, into a folder. Nothing is overwritten."""
    from scipm_asp import library

    if name is None:
        for example, description in library.examples().items():
            print(f"{example:21}{description.partition('?')[0]}?")
        print(f"{'encodings':21}The .lp files that define the constraints, to edit.")
        print("\nCopy one with: scipm-asp init NAME [DIR]", file=sys.stderr)
        return
    copies = library.init(name, folder)
    print(*copies, sep="\n")
    if name == "encodings":
        print(f"\nTo use them, add to any command: {shell_command('--encodings', copies[0].parent)}", file=sys.stderr)
    else:
        print(f"\nNext: {shell_command('scipm-asp', 'solve', *copies)}", file=sys.stderr)


@app.command()
def schema() -> None:
    """Print the JSON Schema of library files, with which editors complete and check them."""
    from scipm_asp.library import library_schema

    print(json.dumps(library_schema(), indent=2))
