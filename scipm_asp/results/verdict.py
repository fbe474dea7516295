"""What a referee would ask of a run, in sentences and rows that the terminal and the report share."""

import math
import os
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from scipm_asp.data.names import time_unit
from scipm_asp.data.sizes import DataSizes
from scipm_asp.full_names import base_of
from scipm_asp.library.units import TIME, is_time, parse_unit
from scipm_asp.results.captions import Captions
from scipm_asp.results.model import Model
from scipm_asp.results.noise import noise_line
from scipm_asp.results.run import Run
from scipm_asp.results.tables import figure
from scipm_asp.scoring import Score, evidence_for
from scipm_asp.space import brief, some

ENDINGS = {
    "finished": "",
    "stalled": "It ended when it found nothing better for a long while.",
    "max-fits": "It ended at --max-fits.",
    "time-limit": "It was cut short by --time-limit; the same command goes on from here.",
    "stopped": "It was stopped by the callback.",
    "unfinished": "It has not finished; the same command goes on from here.",
}
NULL = "null model: a constant in each experiment"
_ADRIFT = 0.75  # of the one-step R², under which the free run's is worth a caution
_NO_EVIDENCE = 2.0  # a lead in the criterion that is "not worth more than a bare mention" (Kass and Raftery, 1995)
_CORRELATED = 0.4, 3.0  # an autocorrelation that is above the first, and so many standard errors, narrows intervals
_MOST_NAMED = 5


def coverage(run: Run[Any]) -> str:
    """How much of the space was tried, why the search ended, and what it left out of the data."""
    if run.structures is None:
        tried = f"{run.fitted:,} valid structures, of more than could be counted,"
    elif run.complete:
        tried = f"all {brief(run.structures)} valid structures" if run.structures > 1 else "the one valid structure"
    else:
        share = f"{Decimal(100 * run.fitted) / run.structures:.3g}"
        tried = f"{run.fitted:,} of {brief(run.structures)} valid structures ({share}%)"
    how = "The run" if run.search == "only" else f"The {run.search} search"
    unused = run.data.unused_columns and f"Columns not used: {some(run.data.unused_columns, ', ')}."
    sentences = f"{how} tried {tried} on {run.observations:,} observations.", ENDINGS[run.ending], unused
    return " ".join(sentence for sentence in sentences if sentence)


class Place(NamedTuple):
    """A row of the ranking. Without a `model` it is the null model's."""

    model: Model | None
    score: Score
    evidence: float


def places(run: Run[Any], models: Sequence[Model]) -> list[Place]:
    """These models in their order, with the null model before the first that it beats."""
    evidence = evidence_for(run.rank, run.settings.loss).of
    found = [Place(model, model.score, evidence(model.score)) for model in models]
    if null := run.null:
        before = next((k for k, place in enumerate(found) if evidence(null) < place.evidence), len(found))
        found.insert(before, Place(None, null, evidence(null)))
    return found


def ranking_note(run: Run[Any]) -> str:
    """What stands in for the counts that EBIC needs, if anything does."""
    if run.notes.counted_by_size or evidence_for(run.rank, run.settings.loss).label != "EBIC":
        return ""
    if not run.notes.size_penalties:
        return "This run has no counts of its structures by size, so EBIC is the same as BIC."
    return (
        "The valid structures could not be counted by size, so EBIC counts every set of instances in their place. "
        "That favours small structures a little more."
    )


def diagnostics_table(model: Model) -> tuple[list[str], list[list[str]]]:
    """The header, and a row for each observed variable."""

    def fixed(value: float | None, digits: int) -> str:
        return "" if value is None else f"{value:z.{digits}f}" if abs(value) < 100 else figure(value, 3)

    captions, logarithms = Captions(model), model.prepared.loss.loss.logarithms
    header = ["variable", "values", "R²", "RMS error" + " of ln" * logarithms, "autocorrelation"]
    header += ["one-step R²", "one-step autocorrelation"]
    rows = [
        [captions.name(name), str(own.observations), fixed(own.r_squared, 3), figure(own.rmse, 3)]
        + [fixed(own.autocorrelation, 2), fixed(own.one_step_r_squared, 3), fixed(own.one_step_autocorrelation, 2)]
        for name, own in model.diagnostics.items()
    ]
    shown = len(header) if any(row[-1] for row in rows) else -2
    return header[:shown], [row[:shown] for row in rows]


def data_notes(model: Model) -> list[str]:
    """The noise, and each way in which the data were not taken as they stand."""
    captions, data = Captions(model), model.prepared.problem.data
    names = {name: captions.name(name) for name in model.prepared.problem.library.variables}
    files = {e.file for e in data.experiments}
    # A report is passed on to others, so it names a folder only where two files cannot be told apart without it.
    place = os.path.basename if len(files) == len(set(map(os.path.basename, files))) and all(files) else str
    found = [noise_line(model.noise, names)] if model.prepared.auto else []
    wild = [
        f"{place(own.where)} ({names[n]} = {figure(own.value, 6)})"
        for n, noise in model.noise.items()
        for own in noise.wild
    ]
    if wild:
        found.append(f"Set aside as wild, far from all that the model and its noise allow: {'; '.join(wild)}.")
    fitted = " before the held-out rows" * model.prepared.problem.continues
    if absent := [f"{names[name]} in {e.name}" for e in data.experiments for name in e.absent]:
        found.append(f"Taken as absent, since the column is all zeros{fitted}: {some(absent, '; ')}.")
    if data.left_out:
        found.append(f"Left out, since every measurement is 0{fitted}: {some(data.left_out, '; ')}.")
    return found


def _against_null(model: Model, subject: str) -> list[str]:
    evidence, null = model.evidence, model.run and model.run.null
    advice = "Check the entities' types, the initial values and the ranges, or add processes."
    if null and evidence.of(model.score) > evidence.of(null) - _NO_EVIDENCE:
        scores = f"{evidence.label} {evidence.of(model.score):.1f} against {evidence.of(null):.1f}"
        return [
            f"{subject} is no better than the null model, a constant in each experiment ({scores}). "
            f"The data do not support its mechanism, whatever its weight. {advice}"
        ]
    captions = Captions(model)
    poor = [captions.name(name) for name, own in model.diagnostics.items() if own.r_squared <= 0]
    comparable = not any(own.wild for own in model.noise.values())  # errors include wild values, which R² does not
    if not poor and not (null and comparable and model.error >= null.error):
        diagnostics = model.diagnostics.items()
        adrift = [captions.name(n) for n, own in diagnostics if own.r_squared < _ADRIFT * (own.one_step_r_squared or 0)]
        advice = "A process may be missing, or the experiments may differ. Do not trust a long forecast."
        return [f"{subject} follows {some(adrift, ' and ')} well only one step ahead. {advice}"] if adrift else []
    what = f"follows {some(poor, ' and ')}" if poor else "fits"
    if any(own.correlated for own in model.noise.values()):
        advice = "It beats the null model only in predicting one step ahead. Do not trust a longer forecast."
    return [f"{subject}, run freely, {what} no better than a constant does. {advice}"]


def _correlated(model: Model) -> list[str]:
    least, errors = _CORRELATED
    names = [
        Captions(model).name(name)
        for name, own in model.diagnostics.items()
        if own.one_step_autocorrelation is None
        and own.autocorrelation > max(least, errors / math.sqrt(max(own.observations, 1)))
    ]
    advice = "A process may be missing." if model.prepared.auto else "Without --loss, the fit allows for that."
    sentence = f"The residuals of {some(names, ', ')} are correlated, so intervals and weights are too confident."
    return [f"{sentence} {advice}"] if names else []


def _ranges(run: Run[Any]) -> list[str]:
    evidence, found = evidence_for(run.rank, run.settings.loss), dict[str, str]()
    for rank, limits, score in run.held_back:
        ends = " and ".join(
            f"the {'upper' if own.upper else 'lower'} limit {figure(own.end)} of "
            + ("the initial " if own.name in run.library.variables else "")
            + own.name
            for own in limits
        )
        found.setdefault(
            ends,
            f"Model {rank} is held back by {ends}. With a wider range its {evidence.label} would be {score:.1f} or "
            f"less, and the best is now {evidence.of(run.best.score):.1f}. If the limit is not certain, widen it.",
        )
    return list(found.values())[:_MOST_NAMED]


def _units_of_time(model: Model) -> list[str]:
    """Only the user knows whether an equation converts a unit of time that is not the data's."""
    problem = model.prepared.problem
    own = next(filter(None, map(time_unit, DataSizes(problem.library, problem.data).header_unit(TIME) or ())), None)
    units = {model.public_name(name): parameter.unit for name, parameter in model.system.parameters.items()}
    units |= {name: problem.library.derived[name].unit for name in (base_of(found.name) for found in model.derived)}
    others = [
        f"{name} ({unit})"
        for name, unit in units.items()
        if (labels := set(map(time_unit, filter(is_time, parse_unit(unit) or ()))) - {None}) and own not in labels
    ]
    advice = f"Nothing is converted: unless your equations do that, read '{own}' as the time in these units."
    return [f"The data's time is in '{own}', unlike that of {some(others, ', ')}. {advice}"] if own and others else []


def cautions(model: Model) -> list[str]:
    """What a reader should know before trusting a model. The null model and the ranges are judged only in a run."""
    library = model.prepared.problem.library
    if model.prepared.problem.guesses_only:
        return ["Nothing was fitted: these are the scores of the library's guesses."]
    subject, found = {None: "The model", 1: "The best model"}.get(model.rank, f"Model {model.rank}"), []
    if model.k >= model.score.n - 1:
        found.append(f"{subject} has about as many fitted values as there are observations, so its fit shows nothing.")
    found += _against_null(model, subject) + (_ranges(model.run) if model.run else [])
    found += _correlated(model) + _units_of_time(model)
    if better := model.better_fit:
        name = "the initial " * (better.name in library.variables) + model.public_name(better.name)
        found.append(
            f"{subject} is not at its optimum: with {name} near {figure(better.value)}, its deviance is lower by "
            f"{better.fall:.1f} or more. Its values, intervals and scores are therefore wrong, and so may be its rank. "
            "Solve again with a higher --effort."
        )
    elif model.rank and not model.confirmed:
        found.append(
            f"{subject}'s optimum is unconfirmed: too few independent searches have repeated it. "
            "A higher --effort may find a better one."
        )
    return found
