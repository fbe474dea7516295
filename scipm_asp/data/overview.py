"""What `check` says of a library's columns, noise and initial values, with or without data."""

import re
from collections.abc import Iterator

from scipm_asp.data.columns import ExpectedColumns
from scipm_asp.data.names import bare, listing, stem
from scipm_asp.data.summary import counted, describe
from scipm_asp.data.types import Dataset
from scipm_asp.expressions.text import LIBRARY_TEXT, to_text
from scipm_asp.expressions.tree import Expr
from scipm_asp.library.types import Library, Variable

_LISTED = 20
_SPREAD = r"(sd|se|sem|std|stdev|stderr|err|error|sigma)"
_DOSE = re.compile(r"amt|doses?|dosage")


def overview(library: Library, dataset: Dataset | None) -> dict[str, list[str]]:
    """Some lines under each heading. Without a `dataset`, they say which columns the library needs."""
    expected = ExpectedColumns(library)
    noise = [f"{name} is {text}" for name, variable in expected.variables.items() if (text := _noise(variable))]
    if dataset is None:
        return {"Columns needed": list(dict.fromkeys(map(str, expected.uses))), "Noise": noise}
    experiments = [
        f"{e.name}: {counted(e.observations, 'observation')}, time {e.start:g} to {e.time[-1]:g}"
        for e in dataset.experiments[:_LISTED]
    ]
    labels = {use.column: dict.fromkeys(e.groups[use.column] for e in dataset.experiments) for use in expected.groups}
    return {
        "Data": [*describe(dataset), *dict.fromkeys(f"{use}." for use in expected.others)],
        "Experiments": experiments
        + [f"and {more:,} more" for more in [len(dataset.experiments) - _LISTED] if more > 0],
        "Observations": [f"{dataset.observations:,}"],
        "Groups": [f"{column}: {listing(own)}" for column, own in labels.items()],
        "Noise": noise,
        "Initial values": [f"{name} {_initial(name, state, dataset)}" for name, state in expected.states.items()],
    }


def _formula(expression: Expr) -> str:
    return to_text(expression, dialect=LIBRARY_TEXT)


def _noise(variable: Variable) -> str:
    family, sd, correlated = variable.noise
    through = f" through the {correlated}" if isinstance(correlated, str) else ""
    parts = (family, sd and f"with sd {_formula(sd)}", correlated and f"correlated{through}")
    return ", ".join(part for part in parts if isinstance(part, str))


def _initial(name: str, state: Variable, dataset: Dataset) -> str:
    if state.steady:
        return "starts at rest"
    if isinstance(state.initial, Expr):
        return f"is {_formula(state.initial)}"
    if fitted := dataset.fitted_initial.get(name):
        return f"is fitted {'once' if fitted.shared else 'for each experiment'}, from {fitted.low:g} to {fitted.high:g}"
    return "is " + listing(dict.fromkeys(f"{experiment.initial[name]:g}" for experiment in dataset.experiments), 5)


def unused_column_advice(dataset: Dataset) -> Iterator[str]:
    """A sentence for each unused column whose name shows its purpose, and one for all the others."""
    others = []
    for column in dataset.unused_columns:
        if name := _spread_of(stem(column), dataset):
            setting = f"noise: {{family: normal, sd: {column if column.isidentifier() else f'{{column: {column!r}}}'}}}"
            yield f"the column '{column}' is not used. If it is the error of {name}, give that variable '{setting}'."
        elif _DOSE.fullmatch(stem(column)):
            yield f"the column '{column}' is not used. To add its amounts to a state, give that 'dose: {bare(column)}'."
        else:
            others.append(f"'{column}'")
    if others:
        subject = f"the column {others[0]} is" if len(others) == 1 else f"the columns {listing(others)} are"
        yield f"{subject} not used. If a column measures a variable, name it as that variable's 'observed'."


def _spread_of(title: str, dataset: Dataset) -> str | None:
    """The observed variable whose error bars a column such as `x_sd` seems to hold."""
    for name, column in dataset.columns.items():
        own = re.escape(stem(column).removesuffix("_mean"))
        alone = f"|{_SPREAD}" if len(dataset.columns) == 1 else ""
        if re.fullmatch(f"{own}[ _.]?{_SPREAD}|{_SPREAD}[ _.]?{own}{alone}", title):
            return name
    return None
