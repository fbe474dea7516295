"""A variable in a file: reading its settings, laying them over its type's, and writing them back."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from scipm_asp.errors import InputError, Location
from scipm_asp.expressions.tree import Expr
from scipm_asp.library.formulas import Scope, Written, dump_formula
from scipm_asp.library.parameters import RANGE, UNIT, dump_range
from scipm_asp.library.syntax import (
    BOOLEAN,
    COLUMN,
    LABEL,
    NUMBER,
    NUMBER_LIKE,
    LocatedMapping,
    Syntax,
    choice,
    either,
    named,
    read_number,
    record,
)
from scipm_asp.library.types import NOISE_FAMILIES, Dose, InitialRange, Noise, Variable

_BLANK = Variable("unset")
_PLAIN_KEYS = ("observed", "input", "interpolate", "combine", "accumulate", "unit", "description")
_COUNTS = ("poisson", "negative-binomial")
_CORRELATIONS = ("measurements", "dynamics")


class _Steady(NamedTuple):
    start: Any = None


def _number_or_text(node: Any) -> float | Written:
    is_number = not node.value.strip() or NUMBER_LIKE.fullmatch(node.value.strip())
    return read_number(node) if is_number else Written(node.value, node.where)


def _initial_text(node: Any) -> Any:
    return _Steady() if node.value == "steady" else _number_or_text(node)


def _only_key(fields: LocatedMapping, keys: tuple[str, ...], where: Location) -> str:
    stated = [key for key in keys if fields.get(key) not in (None, False)]
    if len(stated) != 1:
        raise InputError(f"exactly one of {', '.join(map(repr, keys))} is needed here", where)
    return stated[0]


def _long_formula(fields: LocatedMapping, where: Location) -> Written:
    key = _only_key(fields, ("column", "formula"), where)
    return Written(fields[key], fields.at[key], key)


def _initial_range(ends: tuple[float, float], shared: bool | None = False) -> float | InitialRange:
    return ends[0] if ends[0] == ends[1] else InitialRange(*ends, bool(shared))


def _long_initial(fields: LocatedMapping, where: Location) -> Any:
    key = _only_key(fields, ("range", "column", "formula", *(["steady"] if "steady" in fields else [])), where)
    for extra, needed in ("shared", "range"), ("from", "steady"):
        if fields.get(extra) is not None and key != needed:
            raise InputError(f"'{extra}' goes with '{needed}'", fields.at[extra], "Remove it.")
    if key == "steady":
        return _Steady(fields.get("from"))
    return _initial_range(fields["range"], fields.get("shared")) if key == "range" else _long_formula(fields, where)


def _noise(fields: LocatedMapping, where: Location) -> Noise:
    sd, correlated = fields.get("sd"), fields.get("correlated")
    family = fields.get("family") or (None if sd is None else "normal")
    if sd is not None and family in _COUNTS:
        raise InputError(f"{family} noise has no 'sd'", fields.at["sd"], "Remove it. The spread follows the count.")
    if isinstance(sd, float) and sd <= 0:
        raise InputError("'sd' must be above 0", fields.at["sd"], "To fit it, leave it out.")
    if correlated and family not in (None, "normal", "lognormal"):
        mend = "Remove 'correlated', or use normal or lognormal noise."
        raise InputError(f"{family} noise cannot be correlated", fields.at["correlated"], mend)
    return Noise(family, sd, False if family and correlated is None else correlated)


_TEXT = Syntax("a number, a column, a formula", (str,), _number_or_text, {"type": ["number", "string"]})
_TEXT_KEYS = {"column": COLUMN.about("A column, whatever its name looks like."), "formula": LABEL.about("A formula.")}
_FORMULA = either(_TEXT, record("a column or a formula", _TEXT_KEYS).then(_long_formula))


def _initial(text: Syntax, **more: Syntax) -> Syntax:
    keys = {"range": RANGE, "shared": BOOLEAN.about("Fit one value for all experiments."), **_TEXT_KEYS, **more}
    return either(
        text, RANGE.then(lambda ends, _: _initial_range(ends)), record("an initial value", keys).then(_long_initial)
    )


_INITIAL = _initial(
    _TEXT._replace(convert=_initial_text, schema={**_TEXT.schema, "examples": ["data", "steady"]}),
    steady=BOOLEAN.about("Start where the system comes to rest."),
    **{"from": _initial(_TEXT).about("The value from which the system runs to rest.")},
)

_FAMILY = choice("noise", *NOISE_FAMILIES)
_CORRELATED = Syntax(
    "true, false, 'measurements' or 'dynamics'",
    (str,),
    lambda node: node.value.lower() if node.value.lower() in _CORRELATIONS else _read_correlated(node),
    {"enum": [True, False, *_CORRELATIONS]},
)


def _read_correlated(node: Any) -> Any:
    try:
        return BOOLEAN.read(node)
    except InputError:
        return choice("correlation", "true", "false", *_CORRELATIONS).read(node)


_NOISE = either(
    _FAMILY.as_field("family"),
    record(
        "a noise",
        {
            "family": _FAMILY.about("Chosen from the data if it is left out."),
            "sd": _FORMULA.about("A number, a column or a formula. Fitted if it is left out."),
            "correlated": _CORRELATED.about("Whether errors carry over from one time to the next, and through what."),
        },
    ),
).then(_noise)

_DOSE = either(
    COLUMN.as_field("column"),
    record(
        "a dose",
        {
            "column": COLUMN.about("The column of amounts."),
            "factor": _FORMULA.about("A number or a formula that multiplies each amount."),
            "rate": COLUMN.about("A column. Where it is above 0, the amount is infused at this rate."),
            "compartment": COLUMN.about("Only rows with this value in the column CMT count."),
        },
        required=("column",),
    ),
).then(lambda fields, _: Dose(*(fields.get(key) for key in Dose._fields)))

_VARIABLE = record(
    "a variable",
    {
        "initial": _INITIAL.about("At the start: a number, a range to fit, 'data', 'steady', a column or a formula."),
        "observed": COLUMN.about("The column that measures this variable."),
        "input": COLUMN.about("The column that drives this variable."),
        "dose": _DOSE.about("The column of amounts that are added to this state at their times."),
        "accumulate": BOOLEAN.about("The column measures this variable's integral since the previous measurement."),
        "noise": _NOISE.about("How the measurements scatter."),
        "interpolate": choice("interpolation", "linear", "hold").about("How an input runs between rows."),
        "combine": choice("way to combine", "sum", "product", "min", "max").about("How algebraic terms are merged."),
        "default": NUMBER.about("An algebraic variable's value when no chosen instance sets it."),
        "unit": UNIT,
    },
)
VARIABLES = named(_VARIABLE, "a mapping of variables", nullable=True)


def build_variable(fields: LocatedMapping, where: Location, scope: Scope, base: Variable = _BLANK) -> Variable:
    """The variable that `fields` state at `where`, with formulas read in `scope`, and other settings from `base`."""
    if fields.get("input") is not None:
        for key in ("observed", "dose", "accumulate", "noise"):
            if fields.get(key):
                mend = "An input is taken from the data as it is, and drives the model. Keep one of the two."
                raise InputError(f"a variable cannot be both 'input' and '{key}'", where, mend)
        base = replace(base, observed=None, dose=None, accumulate=False, noise=Noise())
    elif fields.get("observed") is not None or fields.get("dose"):
        base = replace(base, input=None)
    own = {key: getattr(_BLANK, key) if value is None else value for key, value in fields.items()}
    if "initial" in own:
        own["steady"] = isinstance(own["initial"], _Steady)
        start = own["initial"].start if own["steady"] else own["initial"]
        own["initial"] = scope.read(start) if isinstance(start, Written) else start
    if noise := fields.get("noise"):
        own["noise"] = noise._replace(sd=scope.expression(noise.sd))
    if dose := fields.get("dose"):
        own["dose"] = dose._replace(factor=scope.expression(dose.factor))
    if "default" in fields:
        own["default_stated"] = fields["default"] is not None
    variable = replace(base, **own, where=where)
    if variable.accumulate and variable.initial == "data":
        mend = "Its measurements are sums over time, so none is its value at the start. Give a number or a range."
        raise InputError("a variable with 'accumulate' cannot have 'initial: data'", where, mend)
    return variable if variable.default_stated else replace(variable, default=float(variable.combine == "product"))


def as_column(initial: Any, where: Location) -> Any:
    """An `initial` as it was read at `where`, with any text taken for a column's name."""
    if isinstance(initial, _Steady):
        return Written("steady", where, "column")
    return initial._replace(kind="column") if isinstance(initial, Written) else initial


def dump_variable(variable: Variable, members: Collection[str]) -> dict[str, Any]:
    """What a file must say to get `variable`, in an entity with these `members`."""
    fields = {key: getattr(variable, key) for key in _PLAIN_KEYS if getattr(variable, key) != getattr(_BLANK, key)}
    initial: Any = variable.initial
    if isinstance(initial, InitialRange):
        ends = dump_range(initial.low, initial.high)
        initial = {"range": ends, "shared": True} if initial.shared else ends
    elif initial is not None:
        initial = dump_formula(initial, members)
    if variable.steady:
        initial = "steady" if initial is None else {"steady": True, "from": initial}
    if initial is not None:
        fields["initial"] = initial
    if variable.dose:
        fields["dose"] = _shortest(variable.dose._asdict(), "column", members)
    if (noise := variable.noise) != Noise():
        implied = noise.family and noise.correlated is False
        fields["noise"] = _shortest(noise._asdict() | ({"correlated": None} if implied else {}), "family", members)
    return fields | ({"default": variable.default} if variable.default_stated else {})


def _shortest(fields: dict[str, Any], main: str, members: Collection[str]) -> Any:
    stated = {key: value for key, value in fields.items() if value is not None}
    stated |= {key: dump_formula(value, members) for key, value in stated.items() if isinstance(value, Expr)}
    return stated[main] if list(stated) == [main] else stated
