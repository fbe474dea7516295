"""The charts of one model."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.system import reads
from scipm_asp.expressions.algebra import signed_sum
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import COMPARISONS, TIME, Expr, symbol, walk
from scipm_asp.report.charts import Chart, Series
from scipm_asp.report.panels import limits, points, time_chart
from scipm_asp.report.primitives import BLUE, COLOURS, GREY
from scipm_asp.report.scales import Axis
from scipm_asp.results.captions import Captions
from scipm_asp.results.cases import cases, smooth_times, trace, variables
from scipm_asp.results.model import Model
from scipm_asp.structure import Instance


def _spell_times(model: Model) -> list[float]:
    """Times between those that conditions compare `t` with, so that a curve does not skip a brief spell."""
    system, values = model.system, model.parameters
    nodes = walk([*system.formulas.values(), *system.rates.values()])
    sides = [side for node in nodes if node.op in COMPARISONS and TIME in node.args for side in node.args]
    edges = np.unique(evaluate([side for side in sides if values.keys() >= set(reads(side))], values))
    return [early + share * (late - early) for early, late in pairwise(edges) for share in (0.05, 0.95)]


class ModelCharts:
    """A model on all its experiments or on one. They are simulated once, for all charts."""

    def __init__(self, model: Model, experiment: int | str | None = None) -> None:
        self.model, self.cases = model, cases(model, experiment)
        self._variables, self._loss = model.prepared.problem.library.variables, model.prepared.loss
        self._captions = Captions(model)
        self._times = [smooth_times(case.experiment, _spell_times(model)) for case in self.cases]
        self._quantities: dict[Any, Expr] = {name: symbol(name) for name in variables(model.system)}
        for state, terms in model.system.terms.items():
            for instance in dict.fromkeys(term.instance for term in terms):
                self._quantities[state, instance] = signed_sum(t.otherwise(0) for t in terms if t.instance == instance)

    @cached_property
    def _traces(self) -> list[tuple[dict[Any, Floats], str | None]]:
        smooth = [replace(case.experiment, time=time) for case, time in zip(self.cases, self._times, strict=True)]
        found = trace(self.model, smooth, list(self._quantities.values()))
        return [(dict(zip(self._quantities, values.T, strict=True)), failure) for values, failure in found]

    @property
    def failures(self) -> list[tuple[str, str]]:
        """The experiments in which a curve ends early, with the reason."""
        return [(case.experiment.name, why) for case, (_, why) in zip(self.cases, self._traces, strict=True) if why]

    def flows(self) -> dict[tuple[str, Instance], Floats]:
        """What each instance gives to each state's rate, over all experiments."""
        keys = [key for key in self._quantities if not isinstance(key, str)]
        return {key: np.concatenate([values[key] for values, _ in self._traces]) for key in keys}

    def _curve(self, k: int, key: Any, label: str = "", colour: str = BLUE) -> Series:
        return Series("line", label, colour, self._times[k], self._traces[k][0][key])

    def fit(self) -> Chart:
        def content(k: int, name: str) -> tuple[Axis, list[Series]]:
            case, curve = self.cases[k], self._curve(k, name, "model")
            seen = case.experiment.observed[name]
            log = self._loss.loss.logarithms and not (seen <= 0).any()
            return Axis(self._captions.axis(name), log, limits(seen, curve.y, log)), [*points(case, seen), curve]

        return time_chart(self._captions, self.cases, self._loss.noise, content)

    def residuals(self) -> Chart:
        def content(k: int, name: str) -> tuple[Axis, list[Series]]:
            case, compared = self.cases[k], self._loss.compared
            simulated = self._curve(k, name).y[np.searchsorted(self._times[k], case.experiment.time)]
            y = Axis("ln(data / model)" if self._loss.loss.logarithms else "data − model")
            return y, points(case, compared(name, case.experiment.observed[name]) - compared(name, simulated))

        return time_chart(self._captions, self.cases, self._loss.noise, content, baseline=True)

    def hidden(self) -> Chart:
        def content(k: int, name: str) -> tuple[Axis, list[Series]]:
            label, colour = {"state": ("hidden state", BLUE), "input": ("input", GREY)}.get(
                self._variables[name].kind, ("algebraic variable", COLOURS[2])
            )
            return Axis(self._captions.axis(name)), [self._curve(k, name, label, colour)]

        system = self.model.system
        idle = {state for state, terms in system.terms.items() if not terms}  # their curves are flat
        names = [name for name in variables(system) if name not in {*self._loss.noise, *idle}]
        return time_chart(self._captions, self.cases, names, content)

    def contributions(self) -> Chart:
        flows = [key for key in self._quantities if not isinstance(key, str)]
        acting = list(dict.fromkeys(instance for _, instance in flows))

        def content(k: int, state: str) -> tuple[Axis, list[Series]]:
            own, series = [instance for target, instance in flows if target == state], []
            for instance in own:
                # An instance keeps its colour from panel to panel, as long as there are enough colours.
                turn, colour = divmod((acting if len(acting) <= len(COLOURS) else own).index(instance), len(COLOURS))
                curve = self._curve(k, (state, instance), str(instance), COLOURS[colour])
                series.append(curve._replace(style="dashes") if turn % 2 else curve)
            return Axis("rate of change"), series

        chart = time_chart(self._captions, self.cases, dict.fromkeys(s for s, _ in flows), content, baseline=True)
        return chart._replace(one_legend=len(acting) <= len(COLOURS))
