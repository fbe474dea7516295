"""A model and its data as a Python script that needs only NumPy and SciPy."""

import keyword
import math
import textwrap
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import TIGHT
from scipm_asp.estimation.losses import NOISE_FLOOR
from scipm_asp.export.portable import Identifiers, guarded, integrable
from scipm_asp.expressions.parse import PRECEDENCE
from scipm_asp.expressions.text import ATOM, PLAIN, Dialect, Form, number_text, to_text
from scipm_asp.expressions.tree import Expr, names
from scipm_asp.results.cases import cases
from scipm_asp.results.model import Model

_RESERVED = (*keyword.kwlist, "t", "np", "inf", "real_power", "states", "inputs", "parameters", "variables", "rates")
_PYTHON = Dialect(
    {**PLAIN.forms}
    | {op: Form(f"np.{op}({{}})") for op in ("exp", "log", "log10", "abs", "sin", "cos", "tanh")}
    | {op: Form(f"np.{op}imum({{}}, {{}})") for op in ("min", "max")}
    | {
        "sqrt": Form("real_power({}, 0.5)"),
        "root": Form("real_power({}, {})"),
        "pow": Form("{}**{}", PRECEDENCE["pow"], (ATOM, PRECEDENCE["pow"])),
    },
    number_text,
)


def _numbers(values: Floats) -> str:
    text = ", ".join("nan" if math.isnan(value) else number_text(value) for value in values.tolist())
    lines = textwrap.wrap(text, 104, break_on_hyphens=False)
    return f"[{text}]" if len(text) < 70 else "[\n" + "".join(f"{' ' * 16}{line}\n" for line in lines) + " " * 12 + "]"


def script(model: Model, experiment: int | str | None) -> str:
    """A script that simulates all experiments, or one, and computes the error from the data that it holds."""
    shown, yardstick = cases(model, experiment), model.prepared.loss
    system = integrable(model, shown)
    ids = {"t": "t"} | Identifiers(_RESERVED).of_system(system, model)

    def code(expression: Expr) -> str:
        return to_text(guarded(expression), ids.__getitem__, _PYTHON)

    # Users' free text enters only through `repr`; all else is numbers and names that are identifiers.
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters.update(repr=repr, code=code, numbers=_numbers)
    return environment.from_string(files(__package__).joinpath("script.jinja").read_text("utf-8")).render(
        model=model,
        system=system,
        ids=ids,
        cases=shown,
        whole=len(shown) == len(cases(model)),
        loss=model.prepared.problem.loss,
        yardstick=yardstick,
        variances=yardstick.variances,
        noise_floor=NOISE_FLOOR,
        resolution=TIGHT.resolution if "t" in names(*system.formulas.values(), *system.rates.values()) else None,
    )
