"""PEtab's notation: its formulas, its tab-separated tables, and the parameter table."""

import math
from collections.abc import Iterable, Mapping, Sequence

from scipm_asp.export.portable import ordinary
from scipm_asp.expressions.text import ATOM, PLAIN, Dialect, Form, number_text, to_text
from scipm_asp.expressions.tree import Expr
from scipm_asp.library.types import Parameter

_BRACKETED = (ATOM, ATOM)
_FORMULA = Dialect(
    {**PLAIN.forms}
    | {op: Form(f"({{}} {sign} {{}})", needs=_BRACKETED) for op, sign in (("and", "&&"), ("or", "||"))}
    | {
        "not": Form("(!{})", needs=_BRACKETED),
        "asinh": Form("arcsinh({})"),
        "sqrt": Form("sqrt(max({}, 0))"),
        "real_power": Form("pow(max({}, 0), {})"),
        "if": Form("piecewise({1}, {0}, {2})"),
    }
)
_LOG_PRIORS = {"lognormal": "log-normal", "log-laplace": "log-laplace"}

Row = Sequence[str | float]


def formula(expression: Expr, ids: Mapping[str, str]) -> str:
    """An expression in PEtab's syntax, with these ids for its names."""
    return to_text(ordinary(expression), ids.__getitem__, _FORMULA)


def table(header: str, rows: Iterable[Row]) -> str:
    """The columns named in `header`. Cells hold only ids, numbers and formulas, so none needs quotes."""
    cells = ([cell if isinstance(cell, str) else number_text(float(cell)) for cell in row] for row in rows)
    return "".join("\t".join(row) + "\n" for row in (header.split(), *cells))


def parameter_table(parameters: Mapping[str, Parameter]) -> str:
    """Estimated parameters by id, each with its guess as the nominal value."""
    header = "parameterId lowerBound upperBound nominalValue estimate priorDistribution priorParameters"
    rows = ((name, own.low, own.high, own.guess or 0.0, "true", *_prior(own)) for name, own in parameters.items())
    return table(header, rows)


def _prior(parameter: Parameter) -> tuple[str, str]:
    if parameter.prior is None:
        return "", ""
    family, arguments = parameter.prior
    if family in _LOG_PRIORS:
        family, arguments = _LOG_PRIORS[family], (math.log(arguments[0]), arguments[1])
    return family, ";".join(map(number_text, arguments or (parameter.low, parameter.high)))
