"""Columns that have one value in each experiment: constants, initial values and the labels of groups."""

import numpy as np

from scipm_asp.data.columns import ExpectedColumns, Use
from scipm_asp.data.rows import ExperimentRows
from scipm_asp.errors import InputError


def read_constants(rows: ExperimentRows, expected: ExpectedColumns) -> dict[str, float]:
    """The values of those columns of the table that equations, initial values and doses read."""
    named = rows.columns.named
    found = {use.column: _constant(rows, use) for use in expected.constants if use.column in named}
    starting = [use for use in expected.starting if use.column in named and use.column not in found]
    return dict(sorted((found | {use.column: starting_value(rows, use) for use in starting}).items()))


def _constant(rows: ExperimentRows, use: Use) -> float:
    values = rows.numbers(rows.columns.named[use.column])
    filled = values[~np.isnan(values)]
    if not filled.size:
        raise InputError(f"column {use}, but is empty in '{rows.name}'", rows.where(), "Fill it in.")
    other = ~np.isnan(values) & (values != filled[0])
    rows.refuse(
        other,
        f"column {use}, so it must be constant, but is {filled[0]:g} and {values[other.argmax()]:g} in '{rows.name}'",
        f"Split the experiments with --by, or make it a variable with 'input: {use.column}' if it changes in time.",
    )
    return float(filled[0])


def starting_value(rows: ExperimentRows, use: Use) -> float:
    """A column's value at the start. It may be repeated on every row, or be followed by gaps or zeros."""
    column = rows.columns.named[use.column]
    is_measured = column in rows.columns.measured
    values = rows.measurements(column) if is_measured else rows.numbers(column)
    filled = ~np.isnan(values)
    first = int(filled.argmax())
    if not filled.any() or (rows.measured & (rows.time < rows.time[first])).any():
        raise InputError(
            f"column {use}, but is empty in the earliest row of '{rows.name}'", rows.where(), "Fill it in."
        )
    value, later = float(values[first]), rows.time > rows.time[first]
    other = filled & (values != value) & ((values != 0) | is_measured)
    rows.refuse(
        other & ~later,
        f"column {use}, but is both {value:g} and {values[other.argmax()]:g} in the earliest rows of '{rows.name}'",
        "Split experiments with --by, or use 'initial: data' for replicates.",
    )
    if not is_measured and column not in rows.columns.inputs.values():
        everywhere = filled[rows.measured].all() and (values[rows.measured] != 0).all()
        second = other if everywhere else filled & later & (values != 0)
        rows.refuse(
            second,
            f"column {use}, but has a second value, {values[second.argmax()]:g}, later in '{rows.name}'",
            f"For repeated doses, give the state 'dose: {use.column}' and 'initial: 0'. Or split with --by.",
        )
    return value


def read_groups(rows: ExperimentRows, expected: ExpectedColumns) -> dict[str, str]:
    """The experiment's label in each column of the table that a parameter is `by`."""
    groups = {}
    for use in (use for use in expected.groups if use.column in rows.columns.named):
        column = rows.table.labels(rows.columns.named[use.column])
        labels = np.array([column[row] for row in rows.rows])
        if not (label := str(labels[(labels != "").argmax()])):
            raise InputError(f"column {use}, but is empty in '{rows.name}'", rows.where(), "Fill it in.")
        other = (labels != "") & (labels != label)
        cause = f"column {use}, but is both '{label}' and '{labels[other.argmax()]}' in the experiment '{rows.name}'"
        rows.refuse(other, cause, f"Add --by {use.column}, so that each experiment is in one group.")
        groups[use.column] = label
    return dict(sorted(groups.items()))
