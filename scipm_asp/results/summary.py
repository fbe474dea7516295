"""A run in words: how much was searched, the ranking, and the best model."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from scipm_asp.results.model import Model
from scipm_asp.results.model_text import model_text
from scipm_asp.results.run import Run
from scipm_asp.results.tables import figure
from scipm_asp.scoring import CRITERIA, evidence_for
from scipm_asp.space import brief, some
from scipm_asp.text_table import table

ENDINGS = {
    "finished": "",
    "stalled": "It ended when it found nothing better for a long while.",
    "max-fits": "It ended at --max-fits.",
    "time-limit": "It was cut short by --time-limit; the same command goes on from here.",
    "stopped": "It was stopped by the callback.",
    "unfinished": "It has not finished; the same command goes on from here.",
}
_NO_BETTER_THAN_THE_MEAN = 0.999  # the mean has a scaled error of 1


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


def cautions(run: Run[Any]) -> list[str]:
    """What a reader should know before trusting the best model."""
    if not run.models:
        return []
    best, found = run.best, []
    if best.k >= run.observations - 1:
        found.append(
            "The best model has about as many fitted values as there are observations, so its fit shows nothing."
        )
    if run.prepared.loss.loss.scaled and best.error > _NO_BETTER_THAN_THE_MEAN:
        found.append(
            "The best model fits no better than the data's mean. "
            "Check the entities' types, the initial values and the parameters' ranges."
        )
    if best.k and best.agreeing < 2:
        found.append("Only one start reached the best model's error. A higher --effort may find a lower one.")
    return found


def _ranking(run: Run[Any], models: Sequence[Model]) -> list[str]:
    listed, evidence = list(models), evidence_for(run.rank, run.settings.loss)
    structures = [set(model.structure) for model in listed]
    common = set.intersection(*structures) if len(listed) > 1 else set()
    # Long structures are easier to compare as changes to the first.
    as_changes = max(len(structure - common) for structure in structures) > 3
    rows = []
    for model, structure in zip(listed, structures, strict=True):
        if as_changes and model is not listed[0]:
            changes = [("-", structures[0] - structure), ("+", structure - structures[0])]
            names = [f"{sign}{instance}" for sign, instances in changes for instance in sorted(instances)]
        else:
            names = [str(instance) for instance in sorted(structure - common)]
        rows.append(
            [str(model.rank), figure(model.error), figure(model.test_error) if run.problem.held_out else ""]
            + [f"{evidence.of(model.score):.1f}", f"{model.weight:.3f}", str(model.k)]
            + [
                f"= {model.tied_with}" if model.tied_with else "",
                "; ".join(names) or ("(nothing more)" if common else "(no processes)"),
            ]
        )
    header = ["rank", "error", "test error", evidence.label, "weight", "k", "same error"]
    last = "processes, then changes to them" if as_changes else "processes"
    lines = [f"Ranked by {CRITERIA[run.rank].label}:", table([*header, last], rows, right=range(7))]
    return lines + ([f"  Each also has: {'; '.join(map(str, sorted(common)))}"] if common else [])


def summary(run: Run[Any], models: Sequence[Model]) -> str:
    """The run with a table of these models, and the first of them in full."""
    parts = [coverage(run)]
    if run.failures:
        rows = [[f"{count:,}", reason] for reason, count in run.failures.items()]
        parts.append(f"{run.failed:,} could not be fitted:\n" + table(["structures", "reason"], rows, right={0}))
    if models:
        parts += ["\n".join(_ranking(run, models)), model_text(models[0]), *cautions(run)]
    elif run.models:
        parts.append("No model matches.")
    return "\n\n".join(parts)
