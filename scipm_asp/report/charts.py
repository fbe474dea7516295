"""The charts of a model, a simulation and a run."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.dynamics.system import reads
from scipm_asp.expressions.algebra import signed_sum
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import COMPARISONS, TIME, Expr, symbol, walk
from scipm_asp.library.types import Library
from scipm_asp.report.figures import BLUE, COLOURS, GREY, INK, RED, Axis, Chart, Panel, Series
from scipm_asp.results.cases import Case, cases, smooth_times, trace, variables
from scipm_asp.results.model import Model
from scipm_asp.results.run import Run
from scipm_asp.results.simulation import Course, Simulation
from scipm_asp.structure import Instance


def _panel(title: str, experiment: Experiment, y: Axis, series: list[Series], baseline: bool = False) -> Panel:
    """A panel against time, on a log scale if most measurements would otherwise be crowded at the start."""
    label = f"days since {experiment.epoch}" if experiment.epoch else "time"
    later = experiment.time[experiment.time > 0]
    if experiment.start < 0 or len(later) < 6 or later[len(later) // 2] > later[-1] / 100:
        return Panel(title, Axis(label), y, series, baseline)
    series = [own._replace(x=np.maximum(own.x, later[0] / 3)) for own in series]
    return Panel(title, Axis(label + (" (0 is at the left edge)" * (experiment.start == 0)), True), y, series, baseline)


def _points(case: Case, values: Floats) -> list[Series]:
    """A value on each row, with fitted and held-out rows apart."""
    time, cut = case.experiment.time, case.fitted_rows
    both = (
        Series("dots", "data", INK, time[:cut], values[:cut]),
        Series("rings", "held out", RED, time[cut:], values[cut:]),
    )
    return [series for series in both if np.isfinite(series.y).any()]


def _chart(
    shown: Sequence[Case], names: Iterable[str], panel: Callable[[int, str, str], Panel | None], one_legend: bool = True
) -> Chart:
    """A panel for each experiment's place and each name, given its title, grouped by whichever there are fewer of."""
    names, groups = list(names), defaultdict(list)
    for k, case in enumerate(shown):
        for name in names:
            own = case.experiment.name
            if found := panel(k, name, f"{name}, {own}" if len(shown) > 1 else name):
                heading = "" if min(len(shown), len(names)) == 1 else name if len(names) < len(shown) else own
                groups[heading].append(found)
    return Chart(dict(groups), one_legend)


def _spell_times(model: Model) -> list[float]:
    """Times between those that conditions compare `t` with, so that a curve does not skip a brief spell."""
    system, values = model.system, model.parameters
    nodes = walk([*system.formulas.values(), *system.rates.values()])
    sides = [side for node in nodes if node.op in COMPARISONS and TIME in node.args for side in node.args]
    edges = np.unique(evaluate([side for side in sides if values.keys() >= set(reads(side))], values))
    return [early + share * (late - early) for early, late in pairwise(edges) for share in (0.05, 0.95)]


class Charts:
    """A model on all its experiments or on one. They are simulated once, for all charts."""

    def __init__(self, model: Model, experiment: int | str | None = None) -> None:
        self.model, self.cases = model, cases(model, experiment)
        self._variables, self._yardstick = model.bench.problem.library.variables, model.bench.yardstick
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
        def panel(k: int, name: str, title: str) -> Panel:
            case, curve = self.cases[k], self._curve(k, name, "model")
            seen = case.experiment.observed[name]
            log = self._yardstick.loss.logarithms and not (seen <= 0).any()
            y = Axis(self._variables[name].unit, log, _near(seen, curve.y, log))
            return _panel(title, case.experiment, y, [*_points(case, seen), curve])

        return _chart(self.cases, self._yardstick.outputs, panel)

    def residuals(self) -> Chart:
        def panel(k: int, name: str, title: str) -> Panel | None:
            case, compared = self.cases[k], self._yardstick.compared
            simulated = self._curve(k, name).y[np.searchsorted(self._times[k], case.experiment.time)]
            points = _points(case, compared(name, case.experiment.observed[name]) - compared(name, simulated))
            y = Axis("ln(data / model)" if self._yardstick.loss.logarithms else "data − model")
            return _panel(title, case.experiment, y, points, True) if points else None

        return _chart(self.cases, self._yardstick.outputs, panel)

    def hidden(self) -> Chart:
        def panel(k: int, name: str, title: str) -> Panel:
            variable = self._variables[name]
            label, colour = {"state": ("hidden state", BLUE), "input": ("input", GREY)}.get(
                variable.kind, ("algebraic variable", COLOURS[2])
            )
            return _panel(title, self.cases[k].experiment, Axis(variable.unit), [self._curve(k, name, label, colour)])

        system = self.model.system
        idle = {state for state, terms in system.terms.items() if not terms}  # their curves are flat
        return _chart(self.cases, [n for n in variables(system) if n not in {*self._yardstick.outputs, *idle}], panel)

    def contributions(self) -> Chart:
        flows = [key for key in self._quantities if not isinstance(key, str)]
        acting = list(dict.fromkeys(instance for _, instance in flows))

        def panel(k: int, state: str, title: str) -> Panel:
            own, series = [instance for target, instance in flows if target == state], []
            for instance in own:
                # An instance keeps its colour from panel to panel, as long as there are enough colours.
                turn, colour = divmod((acting if len(acting) <= len(COLOURS) else own).index(instance), len(COLOURS))
                curve = self._curve(k, (state, instance), str(instance), COLOURS[colour])
                series.append(curve._replace(style="dashes") if turn % 2 else curve)
            return _panel(title, self.cases[k].experiment, Axis("rate of change"), series, True)

        return _chart(self.cases, dict.fromkeys(state for state, _ in flows), panel, one_legend=False)


def _near(seen: Floats, simulated: Floats, log: bool) -> tuple[float, float] | None:
    """Limits that keep the measurements readable, if the simulation strays very far from them."""
    seen, simulated = seen[np.isfinite(seen)], simulated[np.isfinite(simulated)]
    if not seen.size or not simulated.size or not np.ptp(seen):
        return None
    reach = 5 * np.ptp(seen)
    low, high = (seen.min() / 100, seen.max() * 100) if log else (seen.min() - reach, seen.max() + reach)
    if low <= simulated.min() and simulated.max() <= high:
        return None
    return max(low, min(seen.min(), simulated.min())), min(high, max(seen.max(), simulated.max()))


def _course_panel(library: Library, course: Course, name: str, title: str) -> Panel:
    order, experiment = np.argsort(course.time), course.case.experiment
    time, columns, series = course.time[order], course.columns, []
    if f"{name}.low" in columns:
        low, high = columns[f"{name}.low"][order], columns[f"{name}.high"][order]
        series.append(Series("band", "95% of the models' weight", BLUE, time, low, high))
    if name in experiment.observed:
        within = (experiment.time >= time[0]) & (experiment.time <= time[-1])
        series += _points(course.case, np.where(within, experiment.observed[name], np.nan))
    label = "weighted mean" if f"{name}.low" in columns else "simulation"
    series.append(Series("line" if len(time) > 1 else "dots", label, BLUE, time, columns[name][order]))
    return _panel(title, experiment, Axis(library.variables[name].unit), series)


def simulation_chart(simulation: Simulation) -> Chart:
    courses, library = simulation.courses, simulation.library
    names = [name for name in courses[0].columns if name.count(".") == 1]
    return _chart([c.case for c in courses], names, lambda k, *names: _course_panel(library, courses[k], *names))


def complexity(run: Run[Any], model: Model) -> Chart:
    """Every model's error, and its error on held-out data, against its number of fitted values."""
    scores = [entry.score for entry, _ in run.models.places]
    k = np.array([score.k for score in scores], float)

    def panel(title: str, errors: Floats, own: float) -> Panel:
        sizes = np.unique(k)
        lowest = np.array([errors[k == size].min() for size in sizes])
        series = [
            Series("dots", "a model", GREY, k, errors),
            Series("line", "lowest for its size", BLUE, sizes, lowest),
            Series("rings", f"model {model.rank}", RED, np.array([model.k]), np.array([own])),
        ]
        return Panel(
            title,
            Axis("fitted values, k", whole=True),
            Axis(f"{title} ({run.settings.loss})", bool(errors.min() > 0)),
            series,
        )

    panels = [panel("error", np.array([score.error for score in scores]), model.error)]
    if model.test_error is not None:
        panels.append(panel("test error", np.array([score.test_error for score in scores], float), model.test_error))
    return Chart({"": panels})
