"""Models and rankings for other tools."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.files import write_file, write_files

if TYPE_CHECKING:
    from scipm_asp.results import Model, Run


class Format(NamedTuple):
    """`writer` is `module.function` in this package. It takes a model and an experiment, or if `of_run` a run.

    A format that `simulates` can be given the values that no measurement informs. The writer of a `folder` takes a
    model alone, and gives the texts of several files by their names.
    """

    writer: str
    suffixes: tuple[str, ...]
    of_run: bool = False
    simulates: bool = True
    folder: bool = False


FORMATS = {
    "sbml": Format("sbml.sbml", (".xml", ".sbml")),
    "petab": Format("petab.petab", (), folder=True),
    "python": Format("script.script", (".py",)),
    "latex": Format("latex.latex", (".tex",), simulates=False),
    "csv": Format("tables.ranking", (".csv",), of_run=True, simulates=False),
}


def _format(name: str | None, path: str | Path | None) -> Format:
    if name is not None:
        if name.lower() not in FORMATS:
            raise unknown("format", name, FORMATS)
        return FORMATS[name.lower()]
    for found in FORMATS.values():
        if path is not None and Path(path).suffix.lower() in found.suffixes:
            return found
    choices = ", ".join(
        f"{name} ({found.suffixes[0] if found.suffixes else 'a folder'})" for name, found in FORMATS.items()
    )
    where = None if path is None else Location(str(path))
    raise InputError("it is not clear which format to write", where, f"Give a format, or a file's ending: {choices}")


def export(
    source: "Run[Any] | Model",
    path: str | Path | None,
    name: str | None,
    model: int | str,
    experiment: int | str | None,
    force: bool,
    parameters: Mapping[str, Any] | None,
    initial: Mapping[str, Any] | None,
) -> str | Path:
    """Write a file and give its path, or without a `path` give the text. `model` chooses one of a run's models."""
    from scipm_asp.export.portable import with_values
    from scipm_asp.results import Run

    chosen = _format(name, path)
    if chosen.of_run and not isinstance(source, Run):
        raise InputError("this format holds a whole run, not one model", mend="Use the run's `export`.")
    if chosen.of_run and (str(model) != "1" or experiment is not None):
        raise InputError("this format holds a whole run", mend="Choose no model or experiment.")
    if (parameters or initial) and not chosen.simulates:
        raise InputError("this format shows fitted values only", mend="Set no value.")
    if chosen.folder and (path is None or experiment is not None):
        mend = "Name a folder with --out (in Python, as the path), and choose no experiment."
        raise InputError("this format is a folder of files that holds all fitted experiments", mend=mend)
    module, function = chosen.writer.split(".")
    write = getattr(import_module(f"{__name__}.{module}"), function)
    if chosen.of_run:
        text = write(source)
    else:
        own = source.model(model) if isinstance(source, Run) else source
        own = with_values(own, parameters or {}, initial or {}) if chosen.simulates else own
        if chosen.folder and path is not None:
            return write_files(path, write(own), force)[0]
        text = write(own, experiment)
    return text if path is None else write_file(path, text, force)
