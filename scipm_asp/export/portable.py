"""A model made ready for another program: plain identifiers, and a system that can be integrated."""

import copy
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from scipm_asp.dynamics.compiled import TIGHT
from scipm_asp.dynamics.system import System
from scipm_asp.dynamics.trajectories import ensemble
from scipm_asp.errors import InputError
from scipm_asp.estimation.unknowns import group_name
from scipm_asp.expressions.algebra import ONE, ZERO, add, mul, sub
from scipm_asp.expressions.tree import COMPARISONS, LOGIC, Expr, apply, call, symbol
from scipm_asp.fitting.held_out import parameters_in
from scipm_asp.full_names import FullName, is_of_instance
from scipm_asp.results.cases import Case
from scipm_asp.results.changes import finite
from scipm_asp.results.model import Model
from scipm_asp.results.names import full_name
from scipm_asp.results.notation import is_root, rewritten
from scipm_asp.results.symbols import GREEK

_log = logging.getLogger("scipm_asp")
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

    def of_names(self, names: Iterable[str]) -> dict[str, str]:
        """An identifier for each name. Of an instance's quantity, only so much is kept as tells it from the others."""
        options = {
            str(name): [name.key + name.group, str(name._replace(owner=name.process)), str(name)]
            if name.process
            else [str(name)]
            for name in map(FullName.parse, names)
        }
        uses = Counter(option for own in options.values() for option in set(own))
        return {name: self.new(next((x for x in own if uses[x] == 1), name)) for name, own in options.items()}


def quantities(system: System) -> list[str]:
    """Every name in a system but the time."""
    return [*system.states, *system.inputs, *system.formulas, *system.parameters, *system.constants]


def _condition(x: Expr) -> Expr:
    return x if x.op in (*COMPARISONS, *LOGIC) else call("gt", x, 0)


def _factor(x: Expr) -> Expr:
    """A condition as 1 or 0."""
    return apply("if", x, ONE, ZERO) if x.op in (*COMPARISONS, *LOGIC) else x


def _product(a: Expr, b: Expr) -> Expr:
    if ONE in (a, b) or ZERO in (a, b):
        return mul(a, b)
    if b.op == "div" and b.args[0] is ONE:
        return a / b.args[1]
    return a**2 if a is b else a * b


def _sum(a: Expr, b: Expr) -> Expr:
    return add(a, b) if ZERO in (a, b) else a - -b.value if b.op == "number" and b.value < 0 else a + b


_ORDINARY: dict[str, Callable[..., Expr]] = {
    "inverse": lambda x: 1 / x,
    "safe_inverse": lambda x: call("if", call("eq", x, 0), 0, 1 / x),
    "magnitude": lambda x: call("log", call("max", call("abs", x), 1e-300)),
    "power": lambda base, exponent, _: base**exponent,
    "root": lambda x: call("sqrt", x),
    "positive": lambda x: call("gt", x, 0),
    "add": _sum,
    "sub": lambda a, b: sub(a, b) if ZERO in (a, b) else a - b,
    "mul": _product,
    "div": lambda a, b: a if b is ONE else a / b,
    "sqrt": lambda x: x if x is ONE else call("sqrt", x),
    "log": lambda x: ZERO if x is ONE else call("log", x),
}


def ordinary(expression: Expr) -> Expr:
    """The expression without the primitives of derivatives, and without idle zeros and ones.

    It has the operation "real_power" for each power in which a negative base may have to count as 0.
    """

    def changed(node: Expr) -> Expr:
        if node.op == "if":
            return apply("if", _condition(node.args[0]), *map(_factor, node.args[1:]))
        if node.op in LOGIC or not node.args:
            return node
        args = list(map(_factor, node.args))
        node = _ORDINARY[node.op](*args) if node.op in _ORDINARY else apply(node.op, *args)
        return apply("real_power", *node.args) if node.op == "pow" and is_root(node) else node

    return rewritten(expression, changed)


def with_values(model: Model, parameters: Mapping[str, Any], initial: Mapping[str, Any]) -> Model:
    """The model with these values wherever no measurement informs them, and with all its levels of noise."""
    system, values, problem = model.system, model.values, model.problem
    ids = {name: [model.public_name(name)] for name in system.parameters}
    given = {full_name("parameter", key, ids, system.parameters): finite(key, x) for key, x in parameters.items()}
    given |= {full_name("state", key, {}, system.states): finite(key, x) for key, x in initial.items()}
    unknown = set().union(*model.uninformed_by_experiment)
    for name in sorted(given.keys() - unknown):
        mend = f"Set only what is unknown ({', '.join(sorted(unknown)) or 'nothing'}), and edit the file for the rest."
        raise InputError(f"the value of {name} is known", mend=mend)
    if not values.noise_model:  # a run of format 1 kept nothing of the noise
        vector = problem.vector(values)
        noise = problem.values(vector, problem.compiled().record(vector[None], TIGHT)[1].totals[0]).noise
        values = values._replace(noise=noise)
    changed = copy.copy(model)
    changed.values = values = copy.deepcopy(values)
    for e, starts, own in zip(model.experiments, values.initial, model.uninformed_by_experiment, strict=False):
        starts |= {state: given[state] for state in own & given.keys() & starts.keys()}
        for name in own & given.keys() & system.parameters.keys():
            values.parameters[group_name(name, system.parameters[name], e)] = given[name]
    for cached in "initial", "_uninformed_groups":
        vars(changed).pop(cached, None)
    changed.uninformed_by_experiment = [own - given.keys() for own in model.uninformed_by_experiment]
    return changed


def depending_on(system: System, unknown: Collection[str]) -> list[str]:
    """The states and formulas that these values affect."""
    names = [*system.states, *system.formulas] if unknown else []
    return [name for name in names if not system.influences([name]).isdisjoint(unknown)]


def _known(model: Model, unknown: set[str]) -> System:
    """The model's system, less all that depends on the `unknown` values."""
    system = model.system
    if not (lost := depending_on(system, unknown)):
        return system
    _log.warning(
        "Leaving out %s, since no measurement informs %s. To keep all, give values with --set or --initial.",
        ", ".join(name for name in lost if not is_of_instance(name)),
        ", ".join(map(model.public_name, sorted(unknown))),
    )
    names = [*model.prepared.wanted, *system.states, *(name for name in system.formulas if not is_of_instance(name))]
    return system.upstream(name for name in names if name not in lost)


def integrable(model: Model, shown: Sequence[Case], alone: bool = False) -> System:
    """The part of a model's system that is known, and that can be integrated in these experiments.

    Unless they stand `alone`, what is unknown in them is kept if it is known in another of the model's.
    """
    unknown = model.uninformed_by_experiment
    known = _known(model, set.intersection(*((unknown[case.place] for case in shown) if alone else unknown)))
    measured = known.upstream(model.prepared.wanted)
    if idle := [state for state in known.states if state not in measured.terms]:
        experiments = [case.experiment for case in shown]
        given = [parameters_in(experiment, known, model.values) for experiment in experiments]
        if failure := ensemble(known, list(map(symbol, idle)), experiments, given, model.prepared.sizes)[0].failure:
            message = "Leaving out %s, which no measurement depends on, since the simulation failed (%s)"
            _log.warning(message, ", ".join(idle), failure)
            return measured
    return known


def left_out(model: Model, system: System) -> list[str]:
    """The model's variables that an exported system lacks."""
    kept = {*system.states, *system.formulas}
    return [
        name for name in [*model.system.states, *model.system.formulas] if name not in kept and not is_of_instance(name)
    ]
