"""A model made ready for another program: plain identifiers, and a system that can be integrated."""

import logging
import re
import unicodedata
from collections.abc import Collection, Sequence

from scipm_asp.dynamics.system import System
from scipm_asp.expressions.tree import Expr, apply
from scipm_asp.results.cases import Case
from scipm_asp.results.model import Model
from scipm_asp.results.notation import is_root, rewritten
from scipm_asp.results.simulator import Overrides, Request, Simulator
from scipm_asp.results.symbols import GREEK

GREEK_NAMES = {letter: name for name, letter in GREEK.items()}


class Identifiers:
    """Hands out ASCII names that differ from one another and, in any letter case, from the `reserved` words."""

    def __init__(self, reserved: Collection[str]) -> None:
        self._reserved, self._taken = {word.lower() for word in reserved}, set[str]()

    def new(self, text: str) -> str:
        plain = "".join(GREEK_NAMES.get(c, c) for c in unicodedata.normalize("NFKD", text))
        stem = "_".join(re.findall("[A-Za-z0-9]+", "".join(c for c in plain if not unicodedata.combining(c))))
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        name, number = stem + "_" * (stem.lower() in self._reserved), 1
        while name in self._taken:
            name = f"{stem}_{(number := number + 1)}"
        self._taken.add(name)
        return name

    def of_system(self, system: System, model: Model) -> dict[str, str]:
        """An identifier for each name in the system, after the short name that the model prints."""
        names = [*system.states, *system.inputs, *system.formulas, *system.parameters]
        return {name: self.new(model.short_names.get(name, name)) for name in names}


def guarded(expression: Expr) -> Expr:
    """The expression with the operation "root" for each power in which a negative base may have to count as 0."""
    return rewritten(expression, lambda node: apply("root", *node.args) if node.op == "pow" and is_root(node) else node)


def integrable(model: Model, shown: Sequence[Case]) -> System:
    """The model's system, less the states that no measurement depends on if one of those cannot be integrated."""
    whole, measured = model.system, model.system.upstream(model.prepared.measured)
    if idle := [state for state in whole.states if state not in measured.terms]:
        for outcome in Simulator(model, idle, Overrides()).run([Request(c.experiment, c.place) for c in shown]):
            if failure := outcome.failure or (outcome.unknown and "it needs values that no measurement informs"):
                message = "Leaving out %s, which no measurement depends on, since the simulation failed (%s)"
                logging.getLogger("scipm_asp").warning(message, ", ".join(idle), failure)
                return measured
    return whole
