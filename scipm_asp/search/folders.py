"""Choosing a run's folder, and going on from the fits that are there."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from scipm_asp.data.types import Dataset
from scipm_asp.errors import InputError, Location
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.problem import estimation
from scipm_asp.estimation.types import Problem
from scipm_asp.results.inputs import Settings, dump_settings, read_fit, read_inputs, write_inputs
from scipm_asp.store import ELSEWHERE, FORMAT, Store
from scipm_asp.structure import Structure

RUNS = Path("scipm-runs")


def _amount_aside(settings: Settings) -> Settings:
    """Without the settings that say how much to search. Enough fits turn any search into an exhaustive one."""
    return replace(settings, effort=1.0, max_fits=None, search="only" if settings.only else "exhaustive")


def _made_with(old: Settings, new: Settings) -> str:
    """A sentence that names the options of an earlier run which differ, if any do."""
    values = {name: getattr(old, name) for name in ("loss", "rank", "seed", "effort", "max_fits", "holdout")}
    options = [
        f"--{name.replace('_', '-')} {value}"
        for name, value in values.items()
        if value not in (None, getattr(new, name)) and not (name == "max_fits" and old.only)
    ]
    return f"It was made with {' '.join(options)}. " if options else ""


def _digest(value: object, size: int) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=size).hexdigest()


def _is_more(new: Settings, old: Settings) -> bool:
    """Whether the new settings ask for the same search with at least as much effort and as many fits."""
    if new.max_fits is None:
        more_fits = new.search in (old.search, "exhaustive") or old.max_fits is not None
    else:
        more_fits = new.search == old.search and old.max_fits is not None and new.max_fits >= old.max_fits
    return _amount_aside(new) == _amount_aside(old) and new.effort >= old.effort and more_fits


def _completed(stored: Problem, new: Problem) -> Problem:
    """A problem of format 1, with what that format did not keep taken from the new one. None of it changes a fit."""

    def completed(own: Dataset, other: Dataset | None) -> Dataset:
        if other is None or len(own.experiments) != len(other.experiments):
            return own
        pairs = zip(own.experiments, other.experiments, strict=True)
        experiments = tuple(replace(e, measured_until=same.measured_until) for e, same in pairs)
        return replace(own, experiments=experiments, headers=other.headers, unused_columns=other.unused_columns)

    held_out = stored.held_out and completed(stored.held_out, new.held_out)
    return replace(stored, data=completed(stored.data, new.data), held_out=held_out)


def open_store(
    prepared: PreparedData, settings: Settings, encodings: Mapping[str, str], out: str | Path | None
) -> Store:
    """The store for a search, in `out` or else in a folder whose name follows from the inputs.

    The same search resumes. One with more effort or fits goes on from the lesser one: in `out` itself, or else from a
    copy of the fits in its neighbour.
    """
    inputs = write_inputs(prepared.problem, settings, encodings)
    stem = re.sub(r"[^A-Za-z0-9_-]", "", Path(prepared.problem.library.source).stem)[:40] or "run"
    family = f"{stem}-{_digest(inputs | {'settings.json': dump_settings(_amount_aside(settings))}, 4)}"
    store = Store.create(
        Path(out) if out is not None else RUNS / f"{family}{_digest(inputs['settings.json'], 2)}", inputs
    )
    stored = store.inputs()
    if stored != inputs or store.format < FORMAT:
        problem, old = read_inputs(store)
        if store.format == 1:
            problem, old = _completed(problem, prepared.problem), replace(old, version=settings.version)
        own = {name.removeprefix("encodings/"): text for name, text in stored.items() if name.startswith("encodings/")}
        stored = write_inputs(
            problem, settings if _is_more(settings, old) else old, own if store.format > 1 else encodings
        )
        if changed := [name for name in sorted({*stored, *inputs}) if stored.get(name) != inputs.get(name)]:
            cause = f"the folder holds a run with a different {', '.join(changed)}"
            raise InputError(cause, Location(str(store.folder)), _made_with(old, settings) + ELSEWHERE)
        fits = [read_fit(store, prepared, fit) for fit in store.fits()]
        if store.format == 1:  # it did not count the levels of noise, which all structures share under its losses
            fits = [fit._replace(noise_count=estimation(prepared, Structure()).noise_count) for fit in fits]
        store.carry_on(inputs, fits)
    elif out is None and not store.stages():
        _copy_lesser(store, prepared, settings, inputs, family)
    store.write_copies(inputs)
    return store


def _copy_lesser(
    store: Store, prepared: PreparedData, settings: Settings, inputs: Mapping[str, str], family: str
) -> None:
    lesser = []
    for folder in sorted(RUNS.glob(f"{family}*")):
        try:
            other = Store.open(folder)
            old = other.checked(other.inputs().get("settings.json"), Settings, text=True)
            if (
                old != settings
                and _is_more(settings, old)
                and other.inputs() | {"settings.json": ""} == {**inputs, "settings.json": ""}
            ):
                lesser.append((old.effort, len(fits := other.fits()), [read_fit(other, prepared, fit) for fit in fits]))
        except InputError:
            continue  # a damaged neighbour costs only its head start
    if lesser:
        store.carry_on(inputs, max(lesser, key=lambda found: found[:2])[2])
