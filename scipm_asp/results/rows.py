"""The rows of a model's tables, for the terminal, the report and LaTeX alike."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from scipm_asp.expressions.text import to_text
from scipm_asp.full_names import base_of
from scipm_asp.library.types import Variable
from scipm_asp.results.captions import Captions
from scipm_asp.results.model import Model
from scipm_asp.results.notation import Typesetter
from scipm_asp.results.symbols import Symbol
from scipm_asp.results.tables import figure

if TYPE_CHECKING:
    from scipm_asp.fitting.uncertainty import Estimate

MOST_INITIAL = 4  # a state with more fitted initial values gets one row for them all
MOST_GROUPS = 12  # the same for a parameter that differs by group
_NEGLIGIBLE = 1e-9  # of a value's interval; the fitter nears a bound of 0 in logarithms, and may never reach it


class EstimateRow(NamedTuple):
    """A fitted value. `symbol`, `value` and the two ends of `interval` are in the typesetter's notation."""

    symbol: str
    value: str
    interval: tuple[str, ...]
    unit: str
    name: str
    description: str
    note: str


class KeyRow(NamedTuple):
    """What the symbol of a variable, or of an instance's own quantity, stands for."""

    symbol: str
    name: str
    meaning: str
    unit: str
    description: str


def rounded_to_zero(numbers: Iterable[float], low: float, high: float) -> list[float]:
    """The numbers, with 0 for those that an interval from `low` to `high` cannot tell from 0."""
    tiny = _NEGLIGIBLE * (high - low if math.isfinite(high - low) else _NEGLIGIBLE) if low <= 0 <= high else 0
    return [0.0 if abs(number) < tiny else number for number in numbers]


def _as_shown(estimate: "Estimate") -> "Estimate":
    if math.isnan(estimate.value):
        return estimate
    value, low, high = rounded_to_zero((estimate.value, estimate.low, estimate.high), estimate.low, estimate.high)
    return estimate._replace(
        value=value, low=low, high=high, on_bound=estimate.on_bound or value in (low, high) and value != estimate.value
    )


def _together(row: EstimateRow, own: list["Estimate"], typesetter: Typesetter) -> EstimateRow:
    """One row for a value in many experiments or groups."""
    values, notes = [estimate.value for estimate in own], Counter(estimate.note for estimate in own if estimate.note)
    spread = f"median of {len(own)}, from {figure(min(values))} to {figure(max(values))}"
    note = "; ".join([spread, *(f"{count} {note}" for note, count in notes.items())])
    return row._replace(value=typesetter.value(median(values), 4), note=note)


def _heading(model: Model, name: str, typesetter: Typesetter) -> tuple[EstimateRow, int]:
    """What all rows of a fitted or derived value share, and the most rows that it gets."""
    if parameter := model.system.parameters.get(name):
        return EstimateRow(
            typesetter.names[name], "", (), parameter.unit, model.public_name(name), parameter.description, ""
        ), MOST_GROUPS
    if derived := model.prepared.problem.library.derived.get(name):
        return EstimateRow(
            typesetter.symbol(Symbol(name)), "", (), derived.unit, f"derived: {name}", derived.description, ""
        ), MOST_GROUPS
    unit = Captions(model).unit(name)
    return EstimateRow(typesetter.of_state("initial", name), "", (), unit, name, "Initial value", ""), MOST_INITIAL


def estimate_rows(model: Model, typesetter: Typesetter) -> list[EstimateRow]:
    """The fitted values, then the derived ones. An initial value's symbol is its state's at the start time."""
    problem, by_name, rows = model.prepared.problem, defaultdict(list), []
    for estimate in (*model.estimates, *model.derived):
        by_name[base_of(estimate.name)].append(_as_shown(estimate))
    for name, own in by_name.items():
        row, most = _heading(model, name, typesetter)
        if all(math.isnan(estimate.value) for estimate in own):
            rows.append(row._replace(value=typesetter.value(math.nan, 1), note=own[0].note))
            continue
        if len(own) > most:
            rows.append(_together(row, own, typesetter))
            continue
        for estimate in own:
            interval = tuple(typesetter.value(end, 4) for end in (estimate.low, estimate.high) if estimate.determined)
            where = row.name + estimate.name.removeprefix(name)
            if estimate.experiment is not None and len(problem.data.experiments) > 1:
                where += f" in {problem.data.experiments[estimate.experiment].name}"
            note = "not fitted" if problem.guesses_only else estimate.note
            rows.append(
                row._replace(value=typesetter.value(estimate.value, 6), interval=interval, name=where, note=note)
            )
    return rows


def _span(values: list[float]) -> str:
    low, high = rounded_to_zero((min(values), max(values)), 0, max(map(abs, values)))
    return " to ".join(dict.fromkeys(figure(end, 6) for end in (low, high)))


def _meaning(model: Model, name: str, variable: Variable, header: str | None, typesetter: Typesetter) -> str:
    kind = {"state": "state", "input": "input"}.get(variable.kind, "algebraic variable")
    parts = [kind, f"{'its totals are ' * variable.accumulate}column '{header}'"] if header else [f"hidden {kind}"]
    values = [own[name] for own in model.initial if math.isfinite(own.get(name, math.nan))]
    if variable.steady:
        parts.append("starts at rest" + (f" ({_span(values)})" if values else ""))
    elif values and name not in model.prepared.problem.data.fitted_initial:
        parts.append(f"starts at {_span(values)}")
    if variable.dose:
        factor = model.system.dose_factors.get(name)
        times = f" times {to_text(factor, lambda own: str(typesetter.symbols[own]))}" if factor else ""
        parts.append(f"gets the doses in '{variable.dose.column}'{times}")
    return ", ".join(parts)


def key_rows(model: Model, typesetter: Typesetter) -> list[KeyRow]:
    """The symbols that are not fitted values: states, algebraic quantities, inputs and constant columns."""
    problem, system, captions, rows = model.prepared.problem, model.system, Captions(model), []
    variables = problem.library.variables
    for name in (*system.states, *system.formulas, *system.inputs):
        if variable := variables.get(name):
            meaning = _meaning(model, name, variable, captions.columns.get(name), typesetter)
            rows.append(KeyRow(typesetter.names[name], name, meaning, captions.unit(name), variable.description))
        else:
            rows.append(KeyRow(typesetter.names[name], name, "local to its process", "", ""))
    for name in system.constants:
        span = _span([experiment.constants[name] for experiment in problem.data.experiments])
        rows.append(KeyRow(typesetter.names[name], name, f"column, constant in each experiment: {span}", "", ""))
    return rows
