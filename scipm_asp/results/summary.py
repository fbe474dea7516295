"""A run as the terminal prints it: how much was searched, the ranking, and one model with its verdict."""

from collections.abc import Iterable, Sequence
from typing import Any

from scipm_asp.estimation.losses import AUTO
from scipm_asp.results.model import Model
from scipm_asp.results.model_text import model_text
from scipm_asp.results.run import Run
from scipm_asp.results.symbols import entity_symbols, short_label
from scipm_asp.results.tables import figure
from scipm_asp.results.verdict import NULL, coverage, places, ranking_note
from scipm_asp.scoring import CRITERIA, evidence_for
from scipm_asp.structure import Instance
from scipm_asp.text_table import table

_WIDEST = 100  # letters of the first model's processes, which follow in full anyway
_PREFERENCES = 4
_MOST_IN_FULL = 3  # longer structures are easier to compare as changes to the first


def _ranking(run: Run[Any], models: Sequence[Model]) -> list[str]:
    listed, short = list(models), entity_symbols(run.library)
    structures = [set(model.structure) for model in listed]
    common = set.intersection(*structures) if len(listed) > 1 else set()
    as_changes = max(len(structure - common) for structure in structures) > _MOST_IN_FULL

    def labels(instances: Iterable[Instance], sign: str = "") -> list[str]:
        return [sign + short_label(instance, short) for instance in sorted(instances)]

    def processes(model: Model) -> str:
        own, first = set(model.structure), structures[0]
        changes = as_changes and model is not listed[0]
        names = labels(first - own, "-") + labels(own - first, "+") if changes else labels(own - common)
        if model is listed[0] and len("; ".join(names)) > _WIDEST:
            return "(listed below)"
        return "; ".join(names) or ("(nothing more)" if common else "(no processes)")

    # Where each sd is stated, as in a PEtab problem, nll can be compared with other programs' and published values.
    stated = all(run.library.variables[name].noise.sd for name in run.data.columns) and run.settings.loss == AUTO
    rows, shows_nll = [], stated or run.rank == "nll"
    for model, score, evidence in places(run, listed):
        test_error = figure(score.test_error) if run.problem.held_out else ""
        rank, weight, what = (
            (str(model.rank), f"{model.weight:.3f}", processes(model)) if model else ("-", "-", f"({NULL})")
        )
        tie = f"= {model.tied_with}" if model and model.tied_with else ""
        scores = [figure(score.error), test_error, f"{score.nll:.2f}" * shows_nll, f"{evidence:.1f}"]
        rows.append([rank, *scores, weight, str(score.k), tie, what])
    criterion = evidence_for(run.rank, run.settings.loss).label
    header = ["rank", "error", "test error", "nll", criterion, "weight", "k", "same fit"]
    last = "processes, then changes to them" if as_changes else "processes"
    lines = [f"Ranked by {CRITERIA[run.rank].label}:", table([*header, last], rows, right=range(8))]
    lines += [f"  Each also has: {'; '.join(labels(common))}"] * bool(common)
    named = sorted({entity for structure in structures for instance in structure for entity in instance.entities})
    if key := [f"{short[entity]} is {entity}" for entity in named if short[entity] != entity]:
        lines.append(f"  {'; '.join(key)}.")
    return lines + [f"  {note}" for note in [ranking_note(run)] if note]


def _preferences(run: Run[Any]) -> list[str]:
    """The strongest of the preferences that the search learned."""
    weights = run.notes.preferences
    strongest = sorted(weights, key=lambda label: -abs(weights[label]))[:_PREFERENCES]
    sides = {
        "for": [own for own in strongest if weights[own] < 0],
        "against": [own for own in strongest if weights[own] > 0],
    }
    lines = [f"  {side}: {'; '.join(labels)}" for side, labels in sides.items() if labels]
    return ["\n".join(["Preferences learned on the way, which only ordered the fits:", *lines])] if lines else []


def summary(run: Run[Any], models: Sequence[Model]) -> str:
    """The run with a table of these models, and the first of them in full."""
    parts = [coverage(run), *_preferences(run)]
    if run.failures:
        rows = [[f"{count:,}", reason] for reason, count in run.failures.items()]
        parts.append(f"{run.failed:,} could not be fitted:\n" + table(["structures", "reason"], rows, right={0}))
    if models:
        parts += ["\n".join(_ranking(run, models)), model_text(models[0])]
    elif run.models:
        parts.append("No model matches.")
    return "\n\n".join(parts)
