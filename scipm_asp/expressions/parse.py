"""Text to an expression tree, by the shunting-yard method. Nothing is executed and nothing recurses."""

import math
import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.expressions.tree import COMPARISONS, FUNCTIONS, LOGIC, Expr, apply, number, symbol

MAX_DEPTH = 150  # operations inside one another; pickling a tree recurses

NAME = r"[^\W\d]\w*"
NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(rf"(?P<number>{NUMBER})|(?P<name>{NAME}(?:\.{NAME})?)(?P<call>\s*\()?|\*\*|[<>=!]=|\S")
_INSTANCE_TOKEN = re.compile(rf"(?P<parameter>{NAME}\s*\([^()]*\)\.{NAME})|{_TOKEN.pattern}")

# What a formula pasted from a paper has in place of the plain signs.
_TYPESET = str.maketrans({"−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "≤": "<=", "≥": ">=", "≠": "!="})

_INFIX = {"or": "or", "and": "and", "<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_INFIX |= {"+": "add", "-": "sub", "*": "mul", "/": "div", "^": "pow", "**": "pow"}
_PREFIX = {"-": "neg", "not": "not"}
_LEVELS = (("or",), ("and",), ("not",), COMPARISONS, ("add", "sub"), ("mul", "div"), ("neg",), ("pow",))
PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS, 1) for op in ops}

_MENDS = {
    "=": "Compare with '=='. An equation has one '='.",
    "&": "Write 'and'.",
    "|": "Write 'or', or abs(...).",
    "!": "Write 'not'.",
    "[": "Group with round brackets. A rate d[...] can be set but not read.",
    "{": "Group with round brackets.",
    ",": "Write decimals with a point.",
    ";": "Give each equation a line of its own that starts with '- '.",
    "if": "Write piecewise(value, condition, otherwise), or put the condition in the process's 'when'.",
}

# Functions of other tools, and what to write here.
_OTHER_FUNCTIONS = {
    "ln": "The natural logarithm is 'log'.",
    "log2": "Write log(x) / log(2).",
    "tan": "Write sin(x) / cos(x).",
    "sinh": "Write (exp(x) - exp(-x)) / 2.",
    "cosh": "Write (exp(x) + exp(-x)) / 2.",
    "power": "Write x^y.",
    **dict.fromkeys(("delay", "lag"), "Delays are not supported. Pass the value through a chain of hidden states."),
    **dict.fromkeys(
        ("if", "ifelse", "where", "step", "heaviside", "sign"), "Write piecewise(value, condition, otherwise)."
    ),
}


class _Operand(NamedTuple):
    """`chain` is the right side of a comparison that a further one may continue, as in `a < b < c`."""

    tree: Expr
    depth: int = 0
    chain: "_Operand | None" = None


@dataclass
class _Bracket:
    """An open bracket, the function before it if any, and how many operands were waiting when it opened."""

    function: str
    waiting: int


def is_condition(expression: Expr) -> bool:
    """Whether the expression is true or false rather than a number."""
    return expression.op in COMPARISONS or expression.op in LOGIC


def parse_expression(text: str, where: Location | None = None, *, instances: bool = False) -> Expr:
    """Read the formula or condition in `text`, which stands at `where`.

    Symbols are `name` or `Role.name`, and with `instances` also `process(entity, ...).name`.
    """
    parser = _ExpressionParser(unicodedata.normalize("NFC", text).translate(_TYPESET), where)
    return parser.parse(_INSTANCE_TOKEN if instances else _TOKEN)


def excerpt(text: str) -> str:
    """A user's text on one short line, for a message."""
    line = " ".join(text.split())
    return line if len(line) <= 80 else line[:77] + "..."


class _ExpressionParser:
    def __init__(self, text: str, where: Location | None) -> None:
        self.text, self.where = text, where
        self.operands: list[_Operand] = []
        self.pending: list[str | _Bracket] = []

    def parse(self, tokens: re.Pattern[str]) -> Expr:
        complete = False
        for token in tokens.finditer(self.text):
            complete = self._after_operand(token) if complete else self._before_operand(token)
        if not complete:
            raise self._error("a value is missing at the end", "Finish the expression with a number or a name.")
        if self._reduce():
            raise self._error("a '(' is never closed", "Add the ')'.")
        return self.operands[0].tree

    def _before_operand(self, token: re.Match[str]) -> bool:
        """Take a token where a value should start, and say whether that completes the value."""
        word = token["name"] or token[0]
        if token["number"]:
            if not math.isfinite(float(word)):
                raise self._error(f"{excerpt(word)} is too large", "Numbers must be below 1.8e308.")
            self.operands.append(_Operand(number(float(word))))
            return True
        if token.lastgroup == "parameter":
            self.operands.append(_Operand(symbol(word)))
            return True
        if word in _PREFIX:
            self.pending.append(_PREFIX[word])
            self._open_after_keyword(token)
        elif word == "(":
            self._open("")
        elif token["name"] and word not in _INFIX:
            if not token["call"]:
                self.operands.append(_Operand(symbol(word)))
                return True
            self._open(self._function(word))
        elif word != "+":
            raise self._error(f"a value is missing before '{word}'", _MENDS.get(word, "Put a number or a name there."))
        return False

    def _after_operand(self, token: re.Match[str]) -> bool:
        word = token["name"] or token[0]
        if word in _INFIX:
            op = _INFIX[word]
            self._reduce(PRECEDENCE[op] + (op == "pow"))  # powers group from the right
            self.pending.append(op)
            self._open_after_keyword(token)
            return False
        bracket = self._reduce()
        if word == ")" and bracket:
            self._close(bracket)
            return True
        if word == "," and bracket and bracket.function:
            return False
        starts_value = token.lastgroup or word == "("
        mend = "To multiply, write '*'." if starts_value else "Remove it. The operators are + - * / ^."
        raise self._error(f"unexpected '{excerpt(word)}'", _MENDS.get(word, mend))

    def _function(self, name: str) -> str:
        known = (*FUNCTIONS, "pow", "piecewise")
        if name in known:
            return name
        error = unknown("function", name, known, self.where)
        mend = f"If {name} is a value to multiply by, write '{name} * ('. {error.mend}"
        raise self._error(error.cause, _OTHER_FUNCTIONS.get(name.lower(), mend))

    def _open(self, function: str) -> None:
        self.pending.append(_Bracket(function, len(self.operands)))

    def _open_after_keyword(self, token: re.Match[str]) -> None:
        """`and (`, `or (` and `not (` look like calls, so their token holds the bracket."""
        if token["call"]:
            self._open("")

    def _close(self, bracket: _Bracket) -> None:
        self.pending.pop()
        first, *rest = self.operands[bracket.waiting :]
        del self.operands[bracket.waiting :]
        name = bracket.function
        if name in ("min", "max"):
            if not rest:
                raise self._error(f"{name} takes two or more arguments", "Separate them with commas.")
            for other in rest:
                first = self._apply(name, first, other)
        elif name == "piecewise":
            first = self._piecewise([first, *rest])
        elif name:
            if len(rest) != (name == "pow"):
                wanted = "two arguments" if name == "pow" else "one argument"
                raise self._error(f"{name} takes {wanted}, not {len(rest) + 1}", "Check the commas.")
            first = self._apply(name, first, *rest)
        self.operands.append(first._replace(chain=None))

    def _piecewise(self, operands: list[_Operand]) -> _Operand:
        """As in SBML: the value before the first condition that holds, or else the last value."""
        alternating = all(is_condition(operand.tree) == bool(k % 2) for k, operand in enumerate(operands))
        if len(operands) < 3 or len(operands) % 2 == 0 or not alternating:
            cause = "piecewise takes pairs of a value and its condition, and then the value for all other cases"
            raise self._error(cause, "Write piecewise(value, condition, ..., otherwise).")
        result = operands.pop()
        while operands:
            result = self._apply("if", operands.pop(), operands.pop(), result)
        return result

    def _reduce(self, level: int = 0) -> _Bracket | None:
        """Apply the pending operators of at least this precedence, and return the bracket that stops that, if any."""
        while self.pending:
            op = self.pending[-1]
            if isinstance(op, _Bracket):
                return op
            if PRECEDENCE[op] < level:
                break
            self.pending.pop()
            right = self.operands.pop()
            if op in ("neg", "not"):
                self.operands.append(self._apply(op, right))
            elif op in COMPARISONS:
                self.operands.append(self._compare(op, self.operands.pop(), right))
            else:
                self.operands.append(self._apply(op, self.operands.pop(), right))
        return None

    def _compare(self, op: str, left: _Operand, right: _Operand) -> _Operand:
        result = self._apply(op, left.chain or left, right)
        return (self._apply("and", left, result) if left.chain else result)._replace(chain=right)

    def _apply(self, op: str, *operands: _Operand) -> _Operand:
        if op != "if" and any(is_condition(operand.tree) != (op in LOGIC) for operand in operands):
            if op in LOGIC:
                raise self._error(f"'{op}' is applied to a number", "Compare it first, as in 'x > 0'.")
            raise self._error("a comparison is used as a number", _MENDS["if"])
        depth = 1 + max(operand.depth for operand in operands)
        if depth > MAX_DEPTH:
            mend = "Split it into several equations with local names."
            raise self._error(f"more than {MAX_DEPTH} operations are nested or chained", mend)
        return _Operand(apply(op, *(operand.tree for operand in operands)), depth)

    def _error(self, cause: str, mend: str) -> InputError:
        return InputError(f"{cause} in '{excerpt(self.text)}'", self.where, mend)
