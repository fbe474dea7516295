"""PEtab's parameter table: values, bounds and priors."""

import math
from dataclasses import replace

from scipm_asp.errors import InputError, unknown
from scipm_asp.exchange.network import Network
from scipm_asp.exchange.tables import Row, to_number
from scipm_asp.expressions.tree import symbol
from scipm_asp.library.types import PRIORS, Parameter, Prior

_ESTIMATE = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
LOG_BASES = {"lin": 0.0, "log": 1.0, "log10": math.log(10)}  # the natural logarithm of each scale's base
_LOG_FAMILIES = {"logNormal": "lognormal", "log-normal": "lognormal", "logLaplace": "log-laplace"}
_LOG_FAMILIES["log-laplace"] = "log-laplace"
_ON_SCALE = {"parameterScaleUniform": "uniform", "parameterScaleNormal": "normal", "parameterScaleLaplace": "laplace"}
_COUNTS = {name: len(PRIORS[name]) for name in ("normal", "laplace", "cauchy", "gamma", "exponential", "rayleigh")}
_COUNTS |= dict.fromkeys(("uniform", "log-uniform", *_LOG_FAMILIES, *_ON_SCALE), 2) | {"chisquare": 1}


def add_parameters(network: Network, rows: dict[str, Row]) -> None:
    """Give the network the table's parameters, which replace the model's own values."""
    states = network.states
    for name, row in rows.items():
        if name in network.rules:
            raise InputError(f"'{name}' has an assignment rule, so it cannot be in the parameter table", row.where)
        if is_estimated(row):
            parameter = estimated(row)
        else:
            parameter = Parameter(_finite(row, "nominalValue"), _finite(row, "nominalValue"))
        own = f"{name}.initial" if name in states else name
        network.parameters[own] = parameter
        if name in states:
            network.initial[name] = symbol(own)
        else:
            network.initial.pop(name, None)
        if (title := row.text("parameterName", name)) != name:
            network.titles[own] = title


def is_estimated(row: Row) -> bool:
    if (flag := row.text("estimate").lower()) not in _ESTIMATE:
        raise unknown("value of 'estimate'", flag, _ESTIMATE, row.where)
    return _ESTIMATE[flag]


def _finite(row: Row, column: str) -> float:
    if not math.isfinite(value := row.number(column)):
        raise InputError(f"'{column}' must be finite", row.where)
    return value


def estimated(row: Row) -> Parameter:
    """The parameter of a row, as one that is fitted."""
    guess = _finite(row, "nominalValue") if "nominalValue" in row.cells else None
    bounded = Parameter(row.number("lowerBound"), row.number("upperBound"), guess=guess, id=row.text("parameterId"))
    parameter = _with_prior(bounded, row)
    if parameter.low > parameter.high:
        raise InputError(f"no value of '{parameter.id}' is within its bounds", row.where, "Check their order.")
    return Parameter(parameter.low, parameter.low) if parameter.fixed else parameter


def _with_prior(parameter: Parameter, row: Row) -> Parameter:
    kind, values = "objectivePriorType", "objectivePriorParameters"
    if "priorDistribution" in row.cells:
        kind, values = "priorDistribution", "priorParameters"
    if kind not in row.cells:
        return parameter
    family = row.choice(kind, _COUNTS)
    arguments = [to_number(text, values, row.where) for text in row.parts(values)]
    if not arguments and family.lower().endswith("uniform"):
        return parameter
    if len(arguments) != _COUNTS[family]:
        raise InputError(f"a {family} prior takes {_COUNTS[family]} values in '{values}'", row.where)
    base = LOG_BASES[row.choice("parameterScale", LOG_BASES, "lin")] if family in _ON_SCALE else 0
    family = _ON_SCALE.get(family, family)
    try:
        if family.endswith("uniform"):
            low, high = (math.exp(base * end) for end in arguments) if base else arguments
            prior = Prior(family, ()) if family in PRIORS else None
            return replace(parameter, low=max(low, parameter.low), high=min(high, parameter.high), prior=prior)
        return replace(parameter, prior=_prior(family, arguments, base, row))
    except OverflowError:
        raise InputError(f"the values in '{values}' are too large for logarithms", row.where) from None


def _prior(family: str, arguments: list[float], base: float, row: Row) -> Prior:
    """`base` is not 0 if the density is that of the parameter's logarithm."""
    if base and family == "laplace":
        raise InputError("a parameterScaleLaplace prior on a logarithmic scale is not supported", row.where)
    if base:
        # As a function of the value, a normal density of its logarithm is proportional to this log-normal one.
        mean, sd = (base * argument for argument in arguments)
        return Prior("lognormal", (math.exp(mean + sd**2), sd))
    if family in _LOG_FAMILIES:
        return Prior(_LOG_FAMILIES[family], (math.exp(arguments[0]), arguments[1]))
    if family == "chisquare":
        return Prior("gamma", (arguments[0] / 2, 2.0))
    return Prior(family, tuple(arguments))
