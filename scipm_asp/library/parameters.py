"""A parameter in a file: reading it, replacing an earlier one, and writing it back."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.parse import excerpt
from scipm_asp.expressions.text import number_text
from scipm_asp.full_names import FullName
from scipm_asp.library.nodes import Node
from scipm_asp.library.syntax import (
    COLUMN,
    LABEL,
    NAME,
    NUMBER,
    TEXT,
    LocatedMapping,
    Syntax,
    dashed,
    either,
    mismatch,
    named,
    read_number,
    record,
    sequence,
)
from scipm_asp.library.types import PRIORS, Parameter, Prior
from scipm_asp.library.units import named_exponents, parse_unit

AUTO = "auto"
_BLANK = Parameter(0.0, math.inf)
_FITTING_KEYS = ("guess", "prior", "by")
_KEYS = ("unit", "description", *_FITTING_KEYS, "id")
_SIGNED_PRIORS = ("normal", "laplace", "cauchy")


def _range(ends: list[float | None], where: Location) -> tuple[float, float]:
    if len(ends) != 2:
        raise InputError(f"a range has two numbers, not {len(ends)}", where, "Write [low, high], with decimal points.")
    low, high = -math.inf if ends[0] is None else ends[0], math.inf if ends[1] is None else ends[1]
    if low > high:
        first, second = number_text(low), number_text(high)
        raise InputError(f"the range [{first}, {second}] runs backwards", where, f"Write [{second}, {first}].")
    if any(abs(end or 0) > 1e30 for end in ends) or 0 < high - low < 1e-100:
        cause = "a range must lie between -1e30 and 1e30, and be at least 1e-100 wide"
        raise InputError(cause, where, "Give the values that are plausible, or change the units.")
    return low, high


def _prior(family: str, arguments: list[float | None], where: Location) -> Prior:
    if family not in PRIORS:
        raise unknown("prior", family, PRIORS, where)
    labels, given = PRIORS[family], [value for value in arguments if value is not None]
    if not len(given) == len(arguments) == len(labels):
        raise InputError(f"the prior {family} takes {' and '.join(labels) or 'no values'}", where, _usage(family))
    for place, (label, value) in enumerate(zip(labels, given, strict=True)):
        if value <= 0 and (place or family not in _SIGNED_PRIORS):
            raise InputError(f"the {label} of the prior {family} must be above 0", where, _usage(family))
    return Prior(family, tuple(given))


def _usage(family: str) -> str:
    return f"Write {family}({', '.join(PRIORS[family])})."


def _prior_text(node: Any) -> Prior:
    match = re.fullmatch(r"([^()]+)(?:\(([^()]*)\))?", node.value.strip())
    if not match:
        raise mismatch("a prior such as normal(1, 0.2)", node)
    texts = match[2].split(",") if (match[2] or "").strip() else []
    return _prior(dashed(match[1]), [read_number(Node(text, node.where)) for text in texts], node.where)


def _prior_fields(fields: LocatedMapping, where: Location) -> Prior:
    family = dashed(fields["family"])
    keys = dict.fromkeys([*PRIORS.get(family, ()), *(key for key in fields if key not in ("family", "description"))])
    return _prior(family, [fields.get(key) for key in keys], where)


UNIT = LABEL.about("A label. Nothing is converted.")

_END = Syntax(
    "a number or 'auto'",
    (str,),
    lambda node: None if node.value.strip().lower() == AUTO else read_number(node),
    {"anyOf": [NUMBER.schema, {"const": AUTO}]},
)
RANGE = (
    sequence(_END, "a range [low, high]", minItems=2, maxItems=2)
    .then(_range)
    .about("Fitted in [low, high]. An end that is 'auto' follows from the unit and the data.")
)
_PRIOR = either(
    TEXT._replace(convert=_prior_text),
    record(
        "a prior",
        {"family": TEXT.about(f"One of {', '.join(PRIORS)}.")}
        | {label: NUMBER for labels in PRIORS.values() for label in labels},
        required=("family",),
    ).then(_prior_fields),
)
PARAMETER = either(
    NUMBER.as_field("value"),
    RANGE.as_field("range"),
    record(
        "a parameter",
        {
            "range": RANGE,
            "value": NUMBER.about("Fixed."),
            "unit": LABEL.about("Such as 1/day or P.c/time. Without a range, it gives one from the sizes of the data."),
            "guess": NUMBER.about("One of the starts of each fit."),
            "prior": _PRIOR.about("A density that is added to the likelihood, such as normal(1, 0.2)."),
            "by": COLUMN.about("A column, or 'experiment'. Each group has a value of its own."),
            "id": NAME.about("The name in results, in place of the full name."),
        },
    ),
)
PARAMETERS = named(PARAMETER, "a mapping of parameters such as {rate: [0, 1]}")


def build_parameter(fields: LocatedMapping, where: Location, base: Parameter | None = None) -> Parameter:
    """The parameter that `fields` state at `where`. What they leave out is kept from `base`, as far as it applies."""
    value, ends = fields.get("value"), fields.get("range")
    if (value is None) == (ends is None) and (ends or not (base or fields.get("unit"))):
        mend = "A range is fitted; a value is fixed. With a 'unit' alone, the range follows from the data."
        raise InputError("a parameter needs either 'range' or 'value'", where, mend)
    kept = base or _BLANK
    low, high = ends or ((kept.low, kept.high) if value is None else (value, value))
    if low == high:
        kept = replace(kept, guess=None, prior=None, by=None)
    stated = {key: getattr(_BLANK, key) if fields[key] is None else fields[key] for key in _KEYS if key in fields}
    parameter = replace(kept, low=low, high=high, where=where, **stated)
    _check(parameter, fields.at)
    return parameter


def _check(parameter: Parameter, at: Mapping[str, Location]) -> None:
    low, high, where = parameter.low, parameter.high, parameter.where
    for key in _FITTING_KEYS:
        if parameter.fixed and getattr(parameter, key) is not None:
            raise InputError(f"a fixed parameter cannot have '{key}'", at[key], "Give it a 'range', so it is fitted.")
    if math.isinf(high - low):
        if not (parameter.unit.strip() or parameter.guess is not None or parameter.prior):
            raise InputError("a range with 'auto' needs a 'unit'", where, "Write {range: [0, auto], unit: 1/time}.")
        if parse_unit(parameter.unit, dict.fromkeys(named_exponents(parameter.unit), 1)) is None:
            mend = "Write labels with spaces, '/', brackets and powers, as in mg/(l h) or m^2/time. Or give a range."
            raise InputError(f"cannot read the unit '{excerpt(parameter.unit)}'", at.get("unit", where), mend)
    family = parameter.prior and parameter.prior.family
    if family and family not in _SIGNED_PRIORS and (low if family == "log-uniform" else high) <= 0:
        mend = "Give a range above 0, or another prior."
        raise InputError(f"the prior {family} is for values above 0", at.get("prior", where), mend)


def check_units(parameters: Mapping[str, Parameter], members: Mapping[str, Collection[str]]) -> None:
    """What a unit of `parameters` names must exist, if a range follows from it. `members` are the roles' variables."""
    for parameter in (parameter for parameter in parameters.values() if math.isinf(parameter.high - parameter.low)):
        powers = named_exponents(parameter.unit)
        for name in powers:
            if name not in parameters or math.isinf(parameters[name].high - parameters[name].low) or len(powers) > 4:
                cause = f"cannot use '{name}' as a power in the unit '{excerpt(parameter.unit)}'"
                raise InputError(
                    cause, parameter.where, "Up to four powers can be parameters beside this one, with ranges."
                )
        for label in parse_unit(parameter.unit, dict.fromkeys(powers, 1)) or ():
            role, member, _ = FullName.parse(label)
            if role in members and member not in members[role]:
                raise unknown(f"variable of {role}", member, members[role], parameter.where)


def dump_range(low: float, high: float) -> tuple[float | str, ...]:
    return tuple(AUTO if math.isinf(end) else end for end in (low, high))


def dump_parameter(parameter: Parameter, base: Parameter = _BLANK) -> Any:
    """What a file must say to get `parameter` in place of `base`."""
    short = parameter.low if parameter.fixed else dump_range(parameter.low, parameter.high)
    fields = {}
    for key in _KEYS:
        value, blank = getattr(parameter, key), getattr(_BLANK, key)
        if value != getattr(base, key) and not (parameter.fixed and key in _FITTING_KEYS):
            fields[key] = None if value == blank else value
    if prior := fields.get("prior"):
        fields["prior"] = f"{prior.family}({', '.join(map(number_text, prior.arguments))})"
    return {"value" if parameter.fixed else "range": short, **fields} if fields else short
