"""MathML, which browsers typeset with no script and no download."""

import math

from markupsafe import escape

from scipm_asp.expressions.text import number_text
from scipm_asp.results.notation import typeset
from scipm_asp.results.symbols import GREEK, Symbol

SIGNS = {"add": "+", "sub": "−", "mul": "⋅", "lt": "&lt;", "le": "≤", "gt": "&gt;", "ge": "≥", "eq": "=", "ne": "≠"}
_BRACKETS = "<mrow><mo>(</mo>{}<mo>)</mo></mrow>"
_WORD = '<mo lspace=".4em" rspace=".4em">{}</mo>'
_D = '<mo lspace="0" rspace=".15em">d</mo>'
_CASES = (
    f"<mrow><mo>{{{{</mo><mtable><mtr><mtd>{{1}}</mtd><mtd>{_WORD.format('if')}{{0}}</mtd></mtr>"
    f"<mtr><mtd>{{2}}</mtd><mtd>{_WORD.format('otherwise')}</mtd></mtr></mtable></mrow>"
)


def _call(name: str, arguments: str = "{}") -> str:
    return f"<mrow>{name}{_BRACKETS.format(arguments)}</mrow>"


def _symbol(symbol: Symbol) -> str:
    base, below = f"<mi>{escape(GREEK.get(symbol.base, symbol.base))}</mi>", escape(",".join(symbol.subscripts))
    return f"<msub>{base}<mtext>{below}</mtext></msub>" if below else base


MATHML = typeset(
    {op: f"<mrow>{{}}<mo>{sign}</mo>{{}}</mrow>" for op, sign in SIGNS.items()}
    | {op: f"<mrow>{{}}{_WORD.format(op)}{{}}</mrow>" for op in ("and", "or", "when")}
    | {op: _call(f"<mi>{op}</mi>") for op in ("exp", "sin", "cos", "tanh")}
    | {op: _call(f"<mi>{op}</mi>", "{}<mo>,</mo>{}") for op in ("min", "max")}
    | {
        "log": _call("<mi>ln</mi>"),
        "log10": _call("<msub><mi>log</mi><mn>10</mn></msub>"),
        "neg": "<mrow><mo>−</mo>{}</mrow>",
        "not": f"<mrow>{_WORD.format('not')}{{}}</mrow>",
        "div": "<mfrac>{}{}</mfrac>",
        "pow": "<msup>{}{}</msup>",
        "sqrt": "<msqrt>{}</msqrt>",
        "abs": "<mrow><mo>|</mo>{}<mo>|</mo></mrow>",
        "if": _CASES,
        "rate": f"<mfrac><mrow>{_D}{{}}</mrow><mrow>{_D}<mi>t</mi></mrow></mfrac>",
        "new": "<msup>{}<mo>+</mo></msup>",
        "initial": _call("{}", "<msub><mi>t</mi><mn>0</mn></msub>"),
    },
    _BRACKETS,
    lambda value: f"<mn>{'∞' if math.isinf(value) else number_text(value)}</mn>",
    _symbol,
)
