"""A model's equations and fitted values as a LaTeX document."""

import math
import re

from scipm_asp.export.portable import GREEK_NAMES
from scipm_asp.expressions.text import number_text
from scipm_asp.results.model import Model
from scipm_asp.results.notation import Part, Typesetter, has_roots, typeset
from scipm_asp.results.rows import estimate_rows, key_rows
from scipm_asp.results.symbols import GREEK, Symbol
from scipm_asp.results.verdict import cautions, data_notes, diagnostics_table

_LINE = 70  # about how many characters of mathematics fit on a line
_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "*": "{*}"}
    | {c: rf"\ensuremath{{{c}}}" for c in "<>|"}
    | {letter: rf"\ensuremath{{\{name}}}" for letter, name in GREEK_NAMES.items()}
    | {c: rf"\textsuperscript{{{plain}}}" for c, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)}
    | {c: rf"\textsubscript{{{plain}}}" for plain, c in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {"µ": r"\ensuremath{\mu}", "−": r"\ensuremath{-}"}
)
_SIGNS = {"add": "+", "sub": "-", "mul": r"\cdot", "lt": "<", "le": r"\le", "gt": ">", "ge": r"\ge"}
_SIGNS |= {"eq": "=", "ne": r"\ne", "and": r"\land", "or": r"\lor"}
_BRACKETS = r"\left({}\right)"


def _text(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text).translate(_ESCAPES)


def _symbol(symbol: Symbol) -> str:
    base, below = GREEK.get(symbol.base, symbol.base), ",".join(symbol.subscripts)
    if base in GREEK_NAMES:
        base = f"\\{GREEK_NAMES[base]}"
    elif not re.fullmatch("[A-Za-z]", base):
        base = rf"\textit{{{_text(base)}}}"
    return rf"{base}_{{\text{{{_text(below)}}}}}" if below else base


LATEX = typeset(
    {op: f"{{}} {sign} {{}}" for op, sign in _SIGNS.items()}
    | {op: f"\\{op}{_BRACKETS}" for op in ("exp", "sin", "cos", "tanh")}
    | {op: f"\\{op}" + _BRACKETS.format("{}, {}") for op in ("min", "max")}
    | {
        "log": r"\ln" + _BRACKETS,
        "log10": r"\log_{{10}}" + _BRACKETS,
        "neg": "-{}",
        "not": r"\lnot\left({}\right)",
        "div": r"\frac{{{}}}{{{}}}",
        "pow": "{}^{{{}}}",
        "sqrt": r"\sqrt{{{}}}",
        "abs": r"\left|{}\right|",
        "if": r"\begin{{cases}} {1} & \text{{if }} {0} \\ {2} & \text{{otherwise}} \end{{cases}}",
        "rate": r"\frac{{\mathrm{{d}}\,{}}}{{\mathrm{{d}}t}}",
        "new": "{{{}}}^+",
        "when": r"{} \quad \text{{when }} {}",
        "initial": "{}(t_0)",
    },
    _BRACKETS,
    lambda value: r"\infty" if math.isinf(value) else number_text(value),
    _symbol,
)


def _equation(left: str, parts: list[Part]) -> str:
    """An equation for `align`, broken between parts where it would overrun the line."""
    text, used = f"{left} &=", 0
    for part in parts:
        length = len(re.sub(r"\\[a-z]+|[{}_^ ]", "", part.text)) + 2
        if used and used + length > _LINE:
            text, used = text + " \\notag \\\\\n  &\\quad", 0
        text, used = " ".join(filter(None, [text, _SIGNS.get(part.sign), part.text])), used + length
    return text


def _breakable(text: str) -> str:
    """Text for a narrow column, in which a long name may break after each of its parts."""
    return r"\allowbreak{}".join(map(_text, re.split(r"(?<=[_(.])(?=[^\W\d])", text)))


def _table(columns: list[str | float], header: list[str], rows: list[list[str]]) -> list[str]:
    """A column is a letter, or the share of the line that its wrapped text gets."""
    wrapped = r">{{\raggedright\arraybackslash}}p{{{}\linewidth}}"
    form = "".join(column if isinstance(column, str) else wrapped.format(column) for column in columns)
    first, *body = (" & ".join(cells) + r" \\" for cells in [header, *rows])
    start = [r"{\small", rf"\begin{{longtable}}{{{form}}}", r"\hline", first, r"\hline"]
    return [*start, *body, r"\hline", r"\end{longtable}}"] if body else []


def _tables(model: Model, typesetter: Typesetter) -> list[str]:
    key = [
        [f"${row.symbol}$", _breakable(row.name), _breakable(row.meaning), _text(row.unit)]
        for row in key_rows(model, typesetter)
    ]
    values = []
    for row in estimate_rows(model, typesetter):
        interval = " to ".join(f"${end}$" for end in row.interval) + (f" ({_text(row.note)})" if row.note else "")
        values.append([f"${row.symbol}$", f"${row.value}$", interval.strip(), _text(row.unit), _breakable(row.name)])
    header, fits = diagnostics_table(model)
    return [
        *_table(["l", 0.27, 0.32, 0.14], ["Symbol", "Name", "What it is", "Unit"], key),
        *_table(["l", "r", 0.19, 0.12, 0.33], ["Symbol", "Value", r"95\% interval", "Unit", "Name"], values),
        *_table(
            [0.14, "r", *(0.135 if "autocorrelation" in title else 0.09 for title in header[2:])],
            [_text(title[0].upper() + title[1:]) for title in header],
            [[_breakable(name), *(_text(cell.replace("-", "−")) for cell in cells)] for name, *cells in fits],
        ),
    ]


def latex(model: Model, experiment: int | str | None) -> str:
    """A document that needs only amsmath, array, geometry and longtable. It covers all experiments."""
    typesetter = Typesetter(model, LATEX)
    error = f"${typesetter.value(model.error, 4)}$" + f" ({model.prepared.problem.loss})" * (not model.prepared.auto)
    criterion = model.evidence
    score = typesetter.value(criterion.of(model.score), 6)
    lines = [
        r"\documentclass{article}",
        r"\usepackage{amsmath,array,longtable}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\allowdisplaybreaks",
        r"\begin{document}",
        r"\raggedright",
        f"Processes: {_text(str(model.structure)) or 'none'}.",
        f"The error is {error} with {model.k} fitted values, and {criterion.label} is ${score}$.",
        *map(_text, data_notes(model)),
        r"\begin{align}",
        " \\\\\n".join(_equation(*equation) for equation in typesetter.equations()),
        r"\end{align}",
        *(["Under a fractional power or a root, a negative base counts as 0."] if has_roots(model.system) else []),
        *_tables(model, typesetter),
        *(rf"\par\textbf{{Caution.}} {_text(caution).replace('--', '-{}-')}" for caution in cautions(model)),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"
