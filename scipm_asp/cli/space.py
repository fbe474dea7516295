"""`count`, `list`, `facts` and `explain`: questions about the space of structures."""

import json
import sys
from fractions import Fraction
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from scipm_asp.cli.app import (
    EncodingsOption,
    EntityOption,
    JsonOption,
    LibraryArgument,
    RulesOption,
    SeedOption,
    app,
    read_library,
)
from scipm_asp.library.types import Library

if TYPE_CHECKING:
    from scipm_asp.space import Breakdown, Space

WithOption = Annotated[
    list[str] | None, typer.Option("--with", metavar="ITEMS", help="Only structures that have each of these.")
]
WithoutOption = Annotated[
    list[str] | None, typer.Option("--without", metavar="ITEMS", help="Only structures that have none of these.")
]


def _space(library: Library, with_: list[str] | None = None, without: list[str] | None = None) -> "Space":
    from scipm_asp.space import Space

    return Space(library).restrict(with_ or (), without or ())


def _share(part: int, whole: int) -> str:
    """A percentage that reads 0% or 100% only if it is exactly that."""
    if part in (0, whole):
        return "100%" if part else "0%"
    share = Fraction(100 * part, whole)
    return "<0.1%" if 10 * share < 1 else ">99.9%" if 10 * share > 999 else f"{float(share):.1f}%"


def _print_table(rows: list[tuple[str, ...]]) -> None:
    from scipm_asp.text_table import table

    print(table(rows[0], rows[1:], right=range(1, len(rows[0])), indent=0))


def _print_breakdown(found: "Breakdown") -> None:
    from scipm_asp.space import brief

    _print_table([("Unconstrained", brief(found.unconstrained)), ("Valid", brief(found.valid))])
    removals = [
        (requirement.name, brief(count), brief(count - found.valid), _share(count - found.valid, count))
        for requirement, count in found.without.items()
    ]
    if removals:
        print()
        _print_table([("Constraint", "Valid without it", "It removes", "Share"), *removals])
    print()
    shares = [(name, brief(count), _share(count, found.valid)) for name, count in found.holding.items()]
    _print_table([("Process", "Structures with it", "Share"), *shares])


@app.command()
def count(
    library: LibraryArgument,
    with_: WithOption = None,
    without: WithoutOption = None,
    breakdown: Annotated[
        bool, typer.Option("--breakdown", help="Show what each constraint removes, and each process's share.")
    ] = False,
    rules: RulesOption = None,
    encodings: EncodingsOption = None,
    entity: EntityOption = None,
) -> None:
    """Print the exact number of valid structures."""
    from scipm_asp.space import digits

    space = _space(read_library(library, rules, encodings, entity), with_, without)
    if breakdown:
        _print_breakdown(space.breakdown())
    else:
        print(digits(space.count()))


@app.command("list")
def list_structures(
    library: LibraryArgument,
    limit: Annotated[int | None, typer.Option("--limit", min=0, max=sys.maxsize, help="Stop after this many.")] = None,
    sample: Annotated[
        int | None, typer.Option("--sample", min=0, max=1_000_000, help="Draw this many uniformly, without repeats.")
    ] = None,
    seed: SeedOption = 0,
    with_: WithOption = None,
    without: WithoutOption = None,
    as_json: JsonOption = False,
    rules: RulesOption = None,
    encodings: EncodingsOption = None,
    entity: EntityOption = None,
) -> None:
    """Print the valid structures, one a line."""
    space = _space(read_library(library, rules, encodings, entity), with_, without)
    if space.empty:
        print("No structure is valid. `scipm-asp explain` says why.", file=sys.stderr)
    label = {instance: json.dumps(str(instance)) if as_json else str(instance) for instance in space.instances}
    start, between, end = ("[", ", ", "]\n") if as_json else ("", "; ", "\n")
    structures = islice(space if sample is None else space.sample(sample, seed), limit)
    sys.stdout.writelines(start + between.join(map(label.__getitem__, structure)) + end for structure in structures)


@app.command()
def facts(
    library: LibraryArgument, rules: RulesOption = None, encodings: EncodingsOption = None, entity: EntityOption = None
) -> None:
    """Print the library as ASP facts, with its rules, for plain clingo to run with the encodings."""
    sys.stdout.write(_space(read_library(library, rules, encodings, entity)).facts)


@app.command()
def explain(
    library: LibraryArgument,
    structure: Annotated[
        str | None, typer.Option("--structure", metavar='"a(x); b(y)"', help="Say which constraints this breaks.")
    ] = None,
    process: Annotated[
        list[str] | None, typer.Option("--process", metavar="ITEMS", help="Say why this is always or never chosen.")
    ] = None,
    rules: RulesOption = None,
    encodings: EncodingsOption = None,
    entity: EntityOption = None,
) -> None:
    """Say why no structure is valid, why one is not, or why a process is always or never chosen."""
    space = _space(read_library(library, rules, encodings, entity))
    if structure is not None:
        broken = space.why_invalid(structure)
        print(f"This structure is not valid. It breaks:\n{broken}" if broken else "This structure is valid.")
    if process:
        print(space.why_chosen(process))
    if structure is None and not process:
        print(space.why_empty() or "Some structures are valid. Ask about one with --structure, or use --process.")
