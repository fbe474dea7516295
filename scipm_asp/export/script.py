"""A model and its data as a Python script that needs only NumPy and SciPy.

Every formula in it is printed from the expressions that the fit used. Text from a run enters only through `repr`.
"""

import keyword
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, StrictUndefined

from scipm_asp.dynamics.protocol import PACE, protocol, total, with_states
from scipm_asp.dynamics.timeline import END_OF_TIME, infusion, lay_out
from scipm_asp.estimation.carry import MEAN
from scipm_asp.estimation.losses import MEASURED, SIDE, SIMULATED, ScaledLoss, sum_of_squares
from scipm_asp.estimation.unknowns import group_name
from scipm_asp.export.portable import Identifiers, depending_on, integrable, left_out, ordinary, quantities
from scipm_asp.export.python_code import code, in_steps, with_special_functions
from scipm_asp.export.switches import slope, watch
from scipm_asp.expressions.text import number_text
from scipm_asp.expressions.tree import COMPARISONS, Expr, apply, names, number, substitute
from scipm_asp.fitting.held_out import parameters_in
from scipm_asp.full_names import is_of_instance
from scipm_asp.results.cases import Case, cases
from scipm_asp.results.model import Model
from scipm_asp.results.notation import rewritten

_RESERVED = (*keyword.kwlist, "t", "np", "special", "inf", "nan", "real_power", "held", "states", "given", "values")
_RESERVED += ("rates", "variables", "pairs", "sum", "zip", "measured", "simulated", "side", "time", "turn")
_KEYS = {PACE: "started"}
_WIDTH = 116
_FEWEST_STEPS = 2000  # where equations read the time: a pulse such as sin(t)^400 has no switch to find it by


def _literal(value: Any, indent: int = 0) -> str:
    """Plain data as Python, on as many lines as it needs."""
    if isinstance(value, str | bool | None):
        return repr(value)
    if not isinstance(value, Mapping | Sequence | np.ndarray):
        return number_text(float(value))
    margin = " " * (indent + 4)
    if isinstance(value, Mapping):
        items, ends = [f"{key!r}: {_literal(own, indent + 4)}" for key, own in value.items()], "{}"
    else:
        items, ends = [_literal(own, indent + 4) for own in value], "[]"
    if len(line := ", ".join(items)) < 70 and "\n" not in line:
        return ends[0] + line + ends[1]
    numbers = not isinstance(value, Mapping) and all(isinstance(own, float | np.number) for own in value)
    lines = textwrap.wrap(line, _WIDTH - indent, break_on_hyphens=False) if numbers else [f"{own}," for own in items]
    return "".join([ends[0], "\n", *(f"{margin}{own}\n" for own in lines), " " * indent, ends[1]])


class _Function(NamedTuple):
    """The body of a function of `values`: its statements, and the code of each result."""

    statements: list[str]
    results: list[str]


class _LikelihoodTerm(NamedTuple):
    """One action of the likelihood. Its results are the deviance, the rest, and the new value of each of `states`."""

    name: str
    variable: str
    pool: str | None
    states: list[str]
    arguments: list[str]
    body: _Function


class _Script:
    """What the template reads."""

    def __init__(self, model: Model, shown: list[Case]) -> None:
        self.model, self.shown, self.whole = model, shown, len(shown) == len(cases(model))
        self.likelihood, experiments = model.problem.likelihood, [case.experiment for case in shown]
        known = integrable(model, shown)
        self.left_out, self.unknown = left_out(model, known), model.uninformed_by_experiment
        timeline = lay_out(experiments, bool(known.steady), bool(known.events))
        self.system = system = protocol(with_states(known, self.likelihood.states), timeline).system
        self.accumulated = {n: total(n) for n, own in model.prepared.measured.items() if own.variable.accumulate}
        self.reported = [name for name in [*known.states, *known.formulas] if not is_of_instance(name)]
        self.reported += self.accumulated.values()
        self.dosed = [state for state in timeline.doses if state in system.terms]
        self.rests = bool(system.steady) or any(math.isinf(e.time[-1]) for e in experiments)
        sloping = {name for name in known.inputs if not experiments[0].inputs[name].hold}
        self.watch, self.slopes = watch(system, sloping), {name: slope(name) for name in sorted(sloping)}
        self.given = [*system.inputs, *system.parameters, *system.constants]
        self.given += [PACE] if PACE in names(*system.rates.values()) else []
        self.reads_time = "t" in names(*system.formulas.values(), *system.rates.values())
        self._identifiers = identifiers = Identifiers(_RESERVED)
        self.ids = identifiers.of_names([*quantities(system), *self.likelihood.unknowns, *self.slopes.values()])
        self.ids |= {"t": "t", PACE: identifiers.new("started"), MEAN.name: "measured"}
        self.ids |= {SIMULATED.name: "simulated", MEASURED.name: "measured", SIDE.name: "side"}
        self._part = cache(lambda place: identifiers.new(f"part_{place}"))
        self._conditions: dict[Expr, int] = {}
        self.terms: list[_LikelihoodTerm] = []
        self.agendas: list[list[tuple[str, dict[str, Any]]]] = [[] for _ in shown]
        if self.whole:
            self._write_likelihood()

    def _id(self, name: str) -> str:
        self.ids[name] = self.ids.get(name) or self._identifiers.new(name)
        return self.ids[name]

    @staticmethod
    def key(name: str) -> str:
        return repr(_KEYS.get(name, name))

    def equation(self, expression: Expr) -> str:
        """The code of a rate or formula, with its conditions numbered so that the integrator can hold them."""

        def held(node: Expr) -> Expr:
            if node.op not in COMPARISONS or node.args[0].name == PACE:
                return node
            return apply("held", number(self._conditions.setdefault(node, len(self._conditions))), node)

        return code(rewritten(ordinary(expression), held), self.ids)

    def function(self, expressions: Iterable[Expr], arguments: Iterable[str] = ()) -> _Function:
        roots, own = list(expressions), set(arguments)
        read = [f"{self._id(name)} = values[{self.key(name)}]" for name in names(*roots) if name not in own]
        statements, results = in_steps(roots, self.ids, self._part)
        return _Function([*read, *statements], results)

    def _write_likelihood(self) -> None:
        likelihood, prepared = self.likelihood, self.model.prepared
        timeline, fitted = prepared.timeline, prepared.problem.data.experiments
        times = np.concatenate([e.time for e in fitted])
        turns = np.concatenate([np.zeros(len(e.time)) if e.turn is None else e.turn for e in fitted])
        for place in np.argsort([entries.order for entries in likelihood.entries], kind="stable").tolist():
            (action, data), stops = likelihood.sources[place], likelihood.entries[place].stops
            if action.pool < 0 and not action.assignments:
                continue
            parts = [action.deviance, action.rest, *(value for _, value in action.assignments)]
            plain = {name: number(1) for name, column in data.items() if name != MEAN.name and (column == 1).all()}
            parts = [substitute(with_special_functions(part), plain) for part in parts]
            columns = {self._id(name): data[name] for name in names(*parts) if name in data}
            variable = list(prepared.measured)[likelihood.variable_of[place]]
            name = self._identifiers.new(f"{'update' if action.pool < 0 else 'score'} {variable}")
            pool = likelihood.pools[action.pool].name if action.pool > 0 else None
            states = [state for state, _ in action.assignments]
            self.terms.append(_LikelihoodTerm(name, variable, pool, states, list(columns), self.function(parts, data)))
            rows = np.searchsorted(timeline.row_stop, stops)
            columns = {"time": times[rows], **({"turn": turns[rows]} if turns.any() else {}), **columns}
            for experiment in np.unique(owners := timeline.experiment_of(stops)).tolist():
                self.agendas[experiment].append((name, {k: own[owners == experiment] for k, own in columns.items()}))

    def parameters(self) -> dict[str, tuple[float, str]]:
        """Each value with its unit."""
        system, values, found = self.system, self.model.values, {}
        for experiment, *_ in self.shown:
            for name, value in parameters_in(experiment, system, values).items():
                found[group_name(name, system.parameters[name], experiment)] = value, system.parameters[name].unit
        return found | {name: (value, "") for name, value in values.noise.items() if self.whole}

    def pools(self) -> dict[str, float]:
        return {pool.name: n for pool, n in zip(self.likelihood.pools, self.likelihood.counts, strict=True) if n}

    def sizes(self) -> list[float]:
        sizes = self.model.prepared.sizes
        return [float(f"{sizes.get(state, min(sizes.values(), default=1)):.3g}") for state in self.system.states]

    def experiment(self, case: Case) -> dict[str, Any]:
        """An experiment as plain data, with only the keys that the model has a use for."""
        e, system = case.experiment, self.system
        inputs = {name: list(e.inputs[name]) for name in system.inputs if name in e.inputs}
        for state in system.states:
            if infusion(state) in system.inputs:
                time, rate, _ = e.infusions.get(state) or ((), (), True)
                inputs[infusion(state)] = [[-math.inf, *time], [0.0, *rate], True]
        doses = [
            [time, turn, state, amount]
            for state in self.dosed
            for time, amount, turn in zip(*e.doses.get(state, ()), strict=True)
        ]
        found = {
            "name": e.name,
            "start": e.start,
            "initial": {state: e.initial[state] for state in system.states if state not in system.initial},
            "fitted_rows": case.fitted_rows,
            "time": e.time,
            "observed": e.observed,
            "inputs": inputs,
        }
        more = {
            "turn": e.turn if e.turn is not None and e.turn.any() else [],
            "unknown": [name for name in depending_on(system, self.unknown[case.place]) if name in self.reported],
            "censored": e.censored,
            "doses": doses,
            "constants": {name: e.constants[name] for name in system.constants},
            "groups": {name: group_name(name, own, e) for name, own in system.parameters.items() if own.by},
        }
        return found | {key: value for key, value in more.items() if len(value)}

    def error(self, held_out: bool) -> _Function | None:
        """The function of `pairs` that gives the error on the fitted or the held-out rows, if there are any."""
        prepared, statements = self.model.prepared, []
        loss: ScaledLoss = prepared.held_out_loss if held_out else prepared.loss
        rows = [(e, slice(count, None) if held_out else slice(count)) for e, count, _ in self.shown]
        counts = {name: sum(int(np.isfinite(e.observed[name][own]).sum()) for e, own in rows) for name in loss.noise}
        counts = {name: count for name, count in counts.items() if count}
        for name in counts:
            square = loss.square(name, any(name in e.censored for e, _ in rows))
            result = code(ordinary(square), self.ids)
            over = f"for simulated, measured, side in pairs[{name!r}]"
            statements.append(f"{self._id(sum_of_squares(name))} = sum({result} {over})")
        if not counts:
            return None
        steps, results = in_steps([loss.formula(counts)], self.ids, self._part)
        return _Function(statements + steps, results)

    def switches(self) -> _Function:
        switches, angles = self.watch
        return self.function([*(own.level for own in switches), *(own.speed for own in switches), *angles])


def script(model: Model, experiment: int | str | None) -> str:
    """A script that simulates all experiments, or one, and computes the scores from the data that it holds."""
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters.update(literal=_literal)
    own = _Script(model, cases(model, experiment))
    return environment.from_string(files(__package__).joinpath("script.jinja").read_text("utf-8")).render(
        script=own, model=model, system=own.system, ids=own.ids, end_of_time=END_OF_TIME, resolution=_FEWEST_STEPS
    )
