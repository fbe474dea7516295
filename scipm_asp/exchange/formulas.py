"""PEtab's formulas to expressions.

The `petab` package's parser takes seconds to import, and libSBML's reads `a^b^c`, `log(a, b)` and `pi` otherwise than
PEtab's specification does. The tests compare this one with the former.
"""

import re

from scipm_asp.errors import InputError, Location
from scipm_asp.exchange.functions import FALSE, TRUE, as_number, call, finite
from scipm_asp.exchange.network import TIME
from scipm_asp.expressions.parse import MAX_DEPTH, NAME, NUMBER, excerpt
from scipm_asp.expressions.tree import Expr, symbol

_TOKEN = re.compile(rf"{NUMBER}|{NAME}|\*\*|&&|\|\||[<>=!]=|\S")
_WORDS = {"time": TIME, "true": TRUE, "false": FALSE}

# From the loosest to the tightest. All group from the left.
_LEVELS = (
    {"&&": "and", "||": "or"},
    {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"},
    {"+": "add", "-": "sub"},
    {"*": "mul", "/": "div"},
)
_INFIX = {sign: (level, op) for level, signs in enumerate(_LEVELS) for sign, op in signs.items()}
_PREFIX = {"+": "add", "-": "sub", "!": "not"}


def parse_formula(text: str, where: Location) -> Expr:
    """The numeric value of a formula in a PEtab table."""
    parser = _Parser(text, where)
    value = parser.expression()
    parser.expect("")
    return as_number(value)


class _Parser:
    def __init__(self, text: str, where: Location) -> None:
        self.text, self.where, self.depth = text, where, 0
        self.tokens = ["", *_TOKEN.findall(text)[::-1]]

    def expression(self, lowest: int = 0) -> Expr:
        value = self._operand()
        while (sign := self.tokens[-1]) in _INFIX and _INFIX[sign][0] >= lowest:
            level, op = _INFIX[sign]
            operands = [value]
            while self._takes(sign):
                operands.append(self.expression(level + 1))
                if op not in ("add", "mul"):
                    break
            value = call(op, operands, self.where)
        return value

    def expect(self, token: str) -> None:
        if not self._takes(token):
            raise self._unexpected(self.tokens[-1])

    def _takes(self, token: str) -> bool:
        if found := self.tokens[-1] == token:
            self.tokens.pop()
        return found

    def _operand(self) -> Expr:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise InputError(f"more than {MAX_DEPTH} operations are nested in '{excerpt(self.text)}'", self.where)
        token = self.tokens.pop()
        if token in _PREFIX:
            value = call(_PREFIX[token], [self._operand()], self.where)
        else:
            value = self._atom(token)
            if self._takes("^") or self._takes("**"):
                value = call("pow", [value, self._operand()], self.where)
        self.depth -= 1
        return value

    def _atom(self, token: str) -> Expr:
        if token == "(":
            value = self.expression()
            self.expect(")")
            return value
        if re.fullmatch(NUMBER, token) or token.lower() in ("inf", "nan"):
            return finite(float(token), self.where)
        if not re.fullmatch(NAME, token):
            raise self._unexpected(token)
        if not self._takes("("):
            return _WORDS.get(token) or symbol(token)
        arguments = [self.expression()]
        while self._takes(","):
            arguments.append(self.expression())
        self.expect(")")
        return call(token, arguments, self.where)

    def _unexpected(self, token: str) -> InputError:
        cause = f"unexpected '{token}' in" if token else "something is missing at the end of"
        return InputError(f"{cause} the formula '{excerpt(self.text)}'", self.where)
