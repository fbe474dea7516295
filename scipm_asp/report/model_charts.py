"""The charts of one model."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import PRECISE, TIGHT
from scipm_asp.dynamics.system import reads
from scipm_asp.expressions.algebra import signed_sum
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import COMPARISONS, TIME, Expr, walk
from scipm_asp.fitting.residuals import Predictions
from scipm_asp.report.charts import Chart, Series
from scipm_asp.report.panels import Content, doses, limits, measured_chart, near_the_rest, points, time_chart
from scipm_asp.report.primitives import BLUE, COLOURS, GREY, ORANGE, PINK
from scipm_asp.report.scales import Axis
from scipm_asp.results.bands import Band, Bands, band_label, shares_of
from scipm_asp.results.captions import Captions
from scipm_asp.results.cases import at_times, cases, measured_times, smooth_times, variables
from scipm_asp.results.model import Model
from scipm_asp.results.run import Run
from scipm_asp.results.simulator import ACCUMULATED, Overrides, Request, Simulated, Simulator
from scipm_asp.structure import Instance

_DRAWS = 200  # for a band that is only looked at; the report is written after every search, and must be quick
_DRAWN = TIGHT._replace(
    tolerance=PRECISE.tolerance
)  # far finer than a pixel, and gives up no sooner than the scores do
_BAND_TIMES = 400  # about one for each pixel
_MOST_CURVES = 2 * len(COLOURS)  # in a panel: solid and dashed, after which two would look alike
_CROWDED = 0.04  # measurements are crowded if no gap is longer than this share of their experiment
_DECADES = 300.0  # measurements with noise in proportion get a log scale if they span this ratio


def _spell_times(model: Model) -> list[float]:
    """Times between those that conditions compare `t` with, so that a curve does not skip a brief spell."""
    system, values = model.system, model.values.parameters
    nodes = walk([*system.formulas.values(), *system.rates.values()])
    sides = [side for node in nodes if node.op in COMPARISONS and TIME in node.args for side in node.args]
    edges = np.unique(evaluate([side for side in sides if values.keys() >= set(reads(side))], values))
    return [early + share * (late - early) for early, late in pairwise(edges) for share in (0.05, 0.95)]


class ModelCharts:
    """A model on all its experiments or on one. They are simulated once, for all charts.

    If it is the best of a `run`, its bands also hold the doubt about its structure.
    """

    def __init__(self, model: Model, experiment: int | str | None = None, run: Run[Any] | None = None) -> None:
        self.model, self.cases, self._captions = model, cases(model, experiment), Captions(model)
        self._rivals = run if run and model.rank == 1 and len(run.models) > 1 else None
        self._variables, self._measured = model.prepared.problem.library.variables, model.prepared.measured
        self._summed = [name for name, own in self._measured.items() if own.variable.accumulate]
        self._names = [*variables(model.system), *(name + ACCUMULATED for name in self._summed)]
        self._flows: dict[tuple[str, Instance], Expr] = {
            (state, instance): signed_sum(term.otherwise(0) for term in terms if term.instance == instance)
            for state, terms in model.system.terms.items()
            for instance in dict.fromkeys(term.instance for term in terms)
        }
        spells = _spell_times(model)
        self._smooth = [self._request(k, smooth_times(case.experiment, spells)) for k, case in enumerate(self.cases)]

    def _request(self, k: int, time: Floats | None = None) -> Request:
        """An experiment on its own rows, or at other times and those that its totals need."""
        e = self.cases[k].experiment
        edges = {name: measured_times(e, name) for name in self._summed}
        asked = e if time is None else at_times(e, np.unique(np.concatenate([time, *edges.values()])))
        return Request(asked, self.cases[k].place, edges)

    @cached_property
    def _outcomes(self) -> list[Simulated]:
        return Simulator(self.model, self._names, Overrides(), self._flows).run(self._smooth, accuracy=_DRAWN)

    @cached_property
    def _bands(self) -> list[tuple[Floats, dict[str, Band]]]:
        bands = Bands(shares_of(self._rivals) if self._rivals else [(self.model, 1)], _DRAWS)
        if not bands.available:
            return []
        times = (request.experiment.time for request in self._smooth)
        requests = [self._request(k, np.append(t[:: len(t) // _BAND_TIMES + 1], t[-2:])) for k, t in enumerate(times)]
        names = [name for name in self._names if name not in self.model.system.inputs]
        return list(zip((r.experiment.time for r in requests), bands.of(requests, names, Overrides()), strict=True))

    @property
    def failures(self) -> list[tuple[str, str]]:
        """The experiments in which a curve ends early, with the reason."""
        pairs = zip(self.cases, self._outcomes, strict=True)
        return [(case.experiment.name, outcome.failure) for case, outcome in pairs if outcome.failure]

    @property
    def unknown(self) -> list[str]:
        """The variables that cannot be drawn, since they depend on values that no measurement informs."""
        return [name for name in self._names if name in self._outcomes[0].unknown]

    def flows(self) -> dict[tuple[str, Instance], Floats]:
        """What each instance gives to each state's rate, over all experiments."""
        return {key: np.concatenate([own.columns[key][0] for own in self._outcomes]) for key in self._flows}

    def _curve(self, k: int, key: Any, label: str, colour: str = BLUE) -> Series:
        return Series("line", label, colour, self._smooth[k].experiment.time, self._outcomes[k].columns[key][0])

    def _with_band(self, k: int, key: str, label: str, colour: str = BLUE) -> list[Series]:
        found = [self._curve(k, key, label, colour)]
        if self._bands and key in self._bands[k][1]:
            time, spread = self._bands[k][0], self._bands[k][1][key]
            found.insert(0, Series("band", band_label(bool(self._rivals)), BLUE, time, spread.low, spread.high))
        return found

    def _is_blank(self, k: int, name: str) -> bool:
        """Whether a variable is unknown, or is absent and stays so."""
        values = self._outcomes[k].columns[name]
        return name in self._outcomes[k].unknown or (name in self.cases[k].experiment.absent and not values.any())

    def _chart(self, names: Iterable[str], content: Content, baseline: bool = False) -> Chart:
        def shown(k: int, name: str) -> tuple[Axis, list[Series]]:
            return (Axis(""), []) if self._is_blank(k, name) else content(k, name)

        return time_chart(self._captions, self.cases, names, shown, baseline)

    def _key(self, name: str) -> str:
        """The quantity that a variable's measurements are compared with."""
        return name + ACCUMULATED * (name in self._summed)

    def _predictions(self, k: int, name: str) -> tuple[Predictions, Any]:
        """A variable's predictions on an experiment's rows, with NaN on held-out ones, and which rows are wild."""
        case, experiments = self.cases[k], self.model.prepared.problem.data.experiments
        first, count = sum(len(e.time) for e in experiments[: case.place]), len(case.experiment.time)
        columns = np.full((3, count), np.nan)
        columns[:, : case.fitted_rows] = [
            own[first:][: case.fitted_rows] for own in self.model.residuals.predictions[name]
        ]
        wild = np.isin(first + np.arange(count), [own.row for own in self.model.noise[name].wild])
        return Predictions(*columns), wild

    def _points(self, k: int, name: str, values: Floats) -> list[Series]:
        case, wild = self.cases[k], self._predictions(k, name)[1]
        placed = near_the_rest(values, wild)[wild]
        label = "set aside as wild" + ", and off the scale" * bool((placed != values[wild]).any())
        aside = [Series("crosses", label, PINK, case.experiment.time[wild], placed)]
        return points(case, name, np.where(wild, np.nan, values)) + aside * bool(wild.any())

    def _doses(self, k: int) -> list[Series]:
        e = self.cases[k].experiment
        return doses(e, e.start, e.time[-1])

    def fit(self) -> Chart:
        # A line through the one-step predictions is easier to follow, but would invent a course across a long gap.
        times = [np.unique(case.experiment.time[np.isfinite(case.experiment.time)]) for case in self.cases]
        crowded = all(len(own) > 1 and np.diff(own).max() < _CROWDED * np.ptp(own) for own in times)

        def content(k: int, name: str) -> tuple[Axis, list[Series]]:
            e, noise, everywhere = self.cases[k].experiment, self.model.noise[name], self._measured[name].values
            seen, curves = e.observed[name], self._with_band(k, self._key(name), "model, run freely")
            if name in self._summed:
                curves = [own.at(np.isin(own.x, measured_times(e, name))) for own in curves]
            log = self.model.prepared.loss.loss.logarithms or (
                bool(noise.relative_sd) and 0 < _DECADES * everywhere.min() < everywhere.max()
            )
            log = log and not (seen <= 0).any()
            ahead = Series(
                "thin" if crowded else "diamonds",
                "one step ahead",
                ORANGE,
                e.time,
                self._predictions(k, name)[0].one_step,
            )
            ahead = ahead.at(np.isfinite(ahead.y))
            series = [*curves[:-1], *[ahead] * bool(noise.correlated), *self._points(k, name, seen), *self._doses(k)]
            placed = near_the_rest(seen, self._predictions(k, name)[1])
            return Axis(self._captions.axis(name), log, limits(placed, curves, log)), [*series, curves[-1]]

        return measured_chart(self._captions, self.cases, self._measured, content)

    def residuals(self) -> Chart:
        loss, keys = self.model.prepared.loss, list(map(self._key, self._measured))
        # The fitted rows were simulated for the verdict.
        others = [k for k, case in enumerate(self.cases) if case.fitted_rows < len(case.experiment.time)]
        outcomes = Simulator(self.model, keys, Overrides()).run(list(map(self._request, others))) if others else []
        held_out = dict(zip(others, outcomes, strict=True))

        def content(k: int, name: str) -> tuple[Axis, list[Series]]:
            seen = self.cases[k].experiment.observed[name]
            simulated = held_out[k].columns[self._key(name)][0] if k in held_out else self._predictions(k, name)[0].free
            y = Axis("ln(data / model)" if loss.loss.logarithms else "data − model")
            return y, self._points(k, name, loss.compared(name, seen) - loss.compared(name, simulated))

        return measured_chart(self._captions, self.cases, self._measured, content, baseline=True)

    def standardised(self) -> Chart:
        """Only for the variables whose noise is not constant and independent: for others it repeats `residuals`."""

        def content(k: int, name: str) -> tuple[Axis, list[Series]]:
            predictions, wild = self._predictions(k, name)
            values = np.where(wild, np.nan, predictions.standardised)
            return Axis("residual / its sd"), points(self.cases[k], name, values)

        names = [
            name
            for name, own in self.model.noise.items()
            if self.model.prepared.auto and (own.correlated or own.relative_sd or own.sd is None)
        ]
        return measured_chart(self._captions, self.cases, names, content, baseline=True)

    def hidden(self) -> Chart:
        def content(k: int, name: str) -> tuple[Axis, list[Series]]:
            label, colour = {"state": ("hidden state", BLUE), "input": ("input", GREY)}.get(
                self._variables[name].kind, ("algebraic variable", COLOURS[2])
            )
            return Axis(self._captions.axis(name)), [*self._with_band(k, name, label, colour), *self._doses(k)]

        system = self.model.system
        changed = {state for event in system.events for state, _ in event.assignments}
        changed |= {state for case in self.cases for state in (*case.experiment.doses, *case.experiment.infusions)}
        idle = {state for state, terms in system.terms.items() if not terms} - changed  # their curves are flat
        return self._chart([name for name in variables(system) if name not in {*self._measured, *idle}], content)

    def contributions(self) -> Chart:
        acting = list(dict.fromkeys(instance for _, instance in self._flows))

        def content(k: int, state: str) -> tuple[Axis, list[Series]]:
            own, series = [instance for target, instance in self._flows if target == state], []
            flows, others = {instance: self._outcomes[k].columns[state, instance][0] for instance in own}, []
            if len(own) > _MOST_CURVES:
                by_size = sorted(own, key=lambda instance: -np.nansum(np.abs(flows[instance])))
                own, others = by_size[: len(COLOURS)], by_size[len(COLOURS) :]
            for instance in own:
                # An instance keeps its colour from panel to panel, as long as there are enough colours.
                turn, colour = divmod((acting if len(acting) <= len(COLOURS) else own).index(instance), len(COLOURS))
                curve = self._curve(k, (state, instance), str(instance), COLOURS[colour])
                series.append(curve._replace(style="dashes") if turn % 2 else curve)
            if others:
                total = np.sum([flows[instance] for instance in others], axis=0)
                series.append(Series("dashes", f"{len(others)} smaller ones together", GREY, series[0].x, total))
            return Axis("rate of change"), series

        chart = self._chart(dict.fromkeys(state for state, _ in self._flows), content, baseline=True)
        return chart._replace(one_legend=len(acting) <= len(COLOURS))
