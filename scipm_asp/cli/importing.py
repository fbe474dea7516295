"""The `import` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from scipm_asp.cli.app import app, shell_command


@app.command("import")
def import_(
    source: Annotated[
        Path, typer.Argument(metavar="FILE", help="A PEtab or PEtab Select problem's YAML file, or an SBML model.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write library.yaml and data.csv.")],
    optional: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Let the search leave out reactions such as 'v1*'. Repeatable."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write PEtab or SBML as a library that you can edit, with a process for each reaction."""
    from scipm_asp.exchange import import_model

    library, data, by, rank = import_model(source, folder, optional=optional or (), force=force)
    print(*filter(None, (library, data)), sep="\n")
    if data and by:
        command = shell_command("scipm-asp", "solve", library, data, "--by", by, *(("--rank", rank) if rank else ()))
        print(f"\nNext: {command}", file=sys.stderr)
    else:
        print(
            "\nNext: give ranges to the parameters to fit, and say what is 'observed'.",
            file=sys.stderr,
        )
