"""libSBML's formula trees to expressions, with a model's function definitions written out."""

import math
from typing import Any

import libsbml

from scipm_asp.errors import InputError, Location
from scipm_asp.exchange.functions import FALSE, REAL_POWER, TRUE, as_number, call, finite
from scipm_asp.exchange.network import TIME
from scipm_asp.expressions.parse import MAX_DEPTH
from scipm_asp.expressions.tree import Expr, number, substitute, symbol

_CONSTANTS = {
    libsbml.AST_NAME_TIME: TIME,
    libsbml.AST_NAME_AVOGADRO: number(6.02214179e23),  # the value that SBML Level 3 fixes
    libsbml.AST_CONSTANT_PI: number(math.pi),
    libsbml.AST_CONSTANT_E: number(math.e),
    libsbml.AST_CONSTANT_TRUE: TRUE,
    libsbml.AST_CONSTANT_FALSE: FALSE,
}
_OPERATIONS = {
    libsbml.AST_PLUS: "add",
    libsbml.AST_MINUS: "sub",
    libsbml.AST_TIMES: "mul",
    libsbml.AST_DIVIDE: "div",
    libsbml.AST_POWER: "pow",
    libsbml.AST_FUNCTION_POWER: "pow",
    libsbml.AST_RELATIONAL_LEQ: "le",
    libsbml.AST_RELATIONAL_GEQ: "ge",
    libsbml.AST_RELATIONAL_NEQ: "ne",
    libsbml.AST_FUNCTION_DELAY: "delay",  # a file may call these two anything
    libsbml.AST_FUNCTION_RATE_OF: "rateOf",
}


class MathReader:
    """Reads the formulas of one model."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.bodies: dict[str, Expr] = {}

    def read(self, node: Any, where: Location, depth: int = 0) -> Expr:
        if depth > MAX_DEPTH:
            raise InputError(f"more than {MAX_DEPTH} operations or function calls are nested", where)
        kind = node.getType()
        if kind == libsbml.AST_NAME:
            return symbol(node.getName())
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if node.isNumber():
            return finite(node.getValue(), where)
        arguments = [self.read(child, where, depth + 1) for child in _children(node)]
        if kind == libsbml.AST_FUNCTION:
            return self._call(node.getName(), arguments, where, depth)
        if kind == libsbml.AST_FUNCTION_LOG:
            arguments.reverse()  # MathML has the base first
        return call(_OPERATIONS.get(kind) or node.getName(), arguments, where)

    def _call(self, name: str, arguments: list[Expr], where: Location, depth: int) -> Expr:
        definition = self.model.getFunctionDefinition(name)
        if definition is None or definition.getBody() is None:
            raise InputError(f"the function '{name}' is not defined", where)
        own = [definition.getArgument(at).getName() for at in range(definition.getNumArguments())]
        if len(own) != len(arguments):
            raise InputError(f"the function '{name}' takes {len(own)} arguments, not {len(arguments)}", where)
        if name not in self.bodies and libsbml.formulaToL3String(definition.getMath()) == REAL_POWER:
            self.bodies[name] = call("pow", list(map(symbol, own)), where)
        elif name not in self.bodies:
            self.bodies[name] = self.read(definition.getBody(), where, depth + 1)
        return substitute(self.bodies[name], dict(zip(own, map(as_number, arguments), strict=True)))


def _children(node: Any) -> list[Any]:
    """A node's operands. A long sum or product may come as nested pairs, which are taken as one."""
    kind, later = node.getType(), []
    while kind in (libsbml.AST_PLUS, libsbml.AST_TIMES) and node.getNumChildren() == 2:
        if node.getChild(0).getType() != kind:
            break
        later.append(node.getChild(1))
        node = node.getChild(0)
    return [node.getChild(at) for at in range(node.getNumChildren())] + later[::-1]
