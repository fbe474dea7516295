"""The rows of a model's tables, for the terminal, the report and LaTeX alike."""

import math
from collections import Counter, defaultdict
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from scipm_asp.results.captions import Captions
from scipm_asp.results.model import Model
from scipm_asp.results.notation import Typesetter
from scipm_asp.results.tables import figure

if TYPE_CHECKING:
    from scipm_asp.fitting.uncertainty import Estimate

MOST_INITIAL = 4  # a state with more fitted initial values gets one row for them all
_NEGLIGIBLE = 1e-9  # of a value's interval; the fitter nears a bound of 0 in logarithms, and may never reach it


class Row(NamedTuple):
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


def _rounded(estimate: "Estimate") -> "Estimate":
    """The estimate with 0 for each number that its interval cannot tell from 0."""
    width = estimate.high - estimate.low
    tiny = _NEGLIGIBLE * (width if math.isfinite(width) else _NEGLIGIBLE)
    if not estimate.low <= 0 <= estimate.high:
        return estimate
    value, low, high = (0.0 if abs(x) < tiny else x for x in (estimate.value, estimate.low, estimate.high))
    return estimate._replace(value=value, low=low, high=high)


def _together(row: Row, own: list["Estimate"], typesetter: Typesetter) -> Row:
    """One row for a value in many experiments."""
    values, notes = [estimate.value for estimate in own], Counter(estimate.note for estimate in own if estimate.note)
    spread = f"median of {len(own)} experiments, from {figure(min(values))} to {figure(max(values))}"
    note = "; ".join([spread, *(f"{count} {note}" for note, count in notes.items())])
    return row._replace(value=typesetter.value(median(values), 4), note=note)


def estimate_rows(model: Model, typesetter: Typesetter) -> list[Row]:
    """The fitted values. An initial value's symbol is its state's at the start time."""
    captions, experiments, rows = Captions(model), model.prepared.problem.data.experiments, []
    by_name = defaultdict(list)
    for estimate in model.estimates:
        by_name[estimate.name].append(_rounded(estimate))
    for name, own in by_name.items():
        if parameter := model.system.parameters.get(name):
            unit = captions.in_time_unit(parameter.unit)
            row = Row(typesetter.names[name], "", (), unit, name, parameter.description, "")
        else:
            row = Row(typesetter.of_state("initial", name), "", (), captions.unit(name), name, "Initial value", "")
        if len(own) > MOST_INITIAL:
            rows.append(_together(row, own, typesetter))
            continue
        for estimate in own:
            interval = tuple(typesetter.value(end, 4) for end in (estimate.low, estimate.high) if estimate.determined)
            alone = estimate.experiment is None or len(experiments) == 1
            where = name if alone else f"{name} in {experiments[estimate.experiment or 0].name}"
            value = typesetter.value(estimate.value, 6)
            rows.append(row._replace(value=value, interval=interval, name=where, note=estimate.note))
    return rows


def key_rows(model: Model, typesetter: Typesetter) -> list[KeyRow]:
    """The symbols that are not fitted values: states, algebraic quantities and inputs."""
    problem, system, captions, rows = model.prepared.problem, model.system, Captions(model), []
    variables, initial = problem.library.variables, model.initial
    for name in (*system.states, *system.formulas, *system.inputs):
        if name not in variables:
            rows.append(KeyRow(typesetter.names[name], name, "local to its process", "", ""))
            continue
        variable, header = variables[name], captions.headers.get(name)
        meaning = {"state": "state", "input": "input"}.get(variable.kind, "algebraic variable")
        meaning = f"{meaning}, column '{header}'" if header else f"hidden {meaning}"
        if name not in problem.data.fitted_initial and (values := [own[name] for own in initial if name in own]):
            meaning += ", starts at " + " to ".join(dict.fromkeys(figure(end(values), 6) for end in (min, max)))
        rows.append(KeyRow(typesetter.names[name], name, meaning, captions.unit(name), variable.description))
    return rows
