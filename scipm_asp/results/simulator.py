"""One model on some experiments, under its fitted values or many drawn ones, with a user's changes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Experiment, Floats
from scipm_asp.dynamics.compiled import TIGHT, Accuracy
from scipm_asp.dynamics.protocol import total, with_states
from scipm_asp.dynamics.system import Assembler, reads
from scipm_asp.dynamics.trajectories import ensemble
from scipm_asp.estimation.types import Values
from scipm_asp.estimation.unknowns import group_name
from scipm_asp.expressions.tree import Expr, symbol
from scipm_asp.fitting.held_out import parameters_in
from scipm_asp.results.cases import Case, cases
from scipm_asp.results.model import Model

ACCUMULATED = ".accumulated"  # ends the name of a rate's integral over an interval


class Request(NamedTuple):
    """An experiment with the times to report. It starts like the model's experiment at `place`.

    For each variable that accumulates, `edges` has the sorted times, among those, at which its total is reset.
    """

    experiment: Experiment
    place: int
    edges: Mapping[str, Floats] = {}


class Overrides(NamedTuple):
    """New initial values and parameters, by their full names."""

    initial: Mapping[str, float] = {}
    parameters: Mapping[str, float] = {}


class Simulated(NamedTuple):
    """Each quantity with a row for each set of values and a column for each time.

    They are NaN after a `failure`, and throughout if they depend on values that are `unknown`, which are named there.
    """

    columns: dict[Any, Floats]
    failure: str | None
    unknown: dict[Any, list[str]]


def _since_edges(totals: Floats, time: Floats, edges: Floats) -> Floats:
    order = np.argsort(time)
    at_edges = np.column_stack([np.zeros(len(totals)), totals[:, order[np.searchsorted(time[order], edges)]]])
    return totals - at_edges[:, np.searchsorted(edges, time)]


class Simulator:
    """Simulates the variables with these `names`, and any `more` expressions under their keys.

    A name may end with `ACCUMULATED`.
    """

    def __init__(
        self, model: Model, names: Sequence[str], overrides: Overrides, more: Mapping[Any, Expr] | None = None
    ) -> None:
        self._model, self._overrides, prepared = model, overrides, model.prepared
        self._summed = {name: name.removesuffix(ACCUMULATED) for name in names if name.endswith(ACCUMULATED)}
        assembler = prepared.assembler
        if overrides.parameters:
            assembler = Assembler(prepared.problem.library, prepared.scales, symbolic=True)
        system = assembler.system(model.structure, [*prepared.wanted, *(self._summed.get(n, n) for n in names)])
        formulas = {state: own for state, own in system.initial.items() if state not in overrides.initial}
        system = replace(system, initial=formulas, steady=system.steady - overrides.initial.keys())
        self._system = with_states(system, {total(rate): symbol(rate) for rate in self._summed.values()})
        self._quantities: dict[Any, Expr] = {
            name: symbol(total(self._summed[name]) if name in self._summed else name) for name in names
        } | dict(more or {})
        self._sources = cache(lambda key: self._system.influences(reads(self._quantities[key])))
        self._measured = self._system.influences([*prepared.measured, *map(total, self._summed.values())])

    def _given(self, experiment: Experiment, start: Case, values: Values) -> dict[str, Any]:
        """Every parameter and initial value in one experiment, with NaN for those that nothing tells."""
        parameters, changed = self._system.parameters, self._overrides.parameters
        problem = self._model.prepared.problem
        known = [*problem.data.experiments, *(problem.held_out.experiments if problem.held_out else ())][
            start.place
        ].initial
        found: dict[str, Any] = {name: own.low if own.fixed else np.nan for name, own in parameters.items()}
        new = {
            name: changed[key]
            for name, own in parameters.items()
            for key in (name, group_name(name, own, experiment))
            if key in changed
        }
        fitted = {name: own for name, own in self._model.system.parameters.items() if name not in new}
        found |= (
            parameters_in(experiment, replace(self._model.system, parameters=fitted), values) | start.experiment.initial
        )
        found |= dict.fromkeys(self._model.uninformed_by_experiment[start.place], np.nan) | known
        return found | new | dict(self._overrides.initial)

    def run(
        self, requests: Sequence[Request], values: Values | None = None, count: int = 1, accuracy: Accuracy = TIGHT
    ) -> list[Simulated]:
        """Simulate the fitted values, or else `values` whose numbers are arrays of `count`."""
        values = values or self._model.values
        starts = cases(self._model, values=values)
        given = [self._given(r.experiment, starts[r.place], values) for r in requests]
        alike, outcomes = defaultdict(list), {}
        for k, own in enumerate(given):
            alike[frozenset(name for name, value in own.items() if np.isnan(value).any())].append(k)
        for missing, places in alike.items():
            needs = {key: sorted(self._sources(key) & missing) for key in self._quantities} if missing else {}
            unknown = {key: names for key, names in needs.items() if names}
            keys = [key for key in self._quantities if key not in unknown]
            found = self._integrate([(requests[k].experiment, given[k]) for k in places], keys, accuracy)
            for k, (known, failure) in zip(places, found, strict=True):
                time, edges = requests[k].experiment.time, requests[k].edges
                columns = {key: np.broadcast_to(known.get(key, np.nan), (count, len(time))) for key in self._quantities}
                columns |= {name: _since_edges(columns[name], time, edges[rate]) for name, rate in self._summed.items()}
                outcomes[k] = Simulated(columns, failure, unknown)
        return [outcomes[k] for k in range(len(requests))]

    def _integrate(
        self, pairs: Sequence[tuple[Experiment, Mapping[str, Any]]], keys: list[Any], accuracy: Accuracy
    ) -> list[tuple[dict[Any, Floats], str | None]]:
        """A failure spoils as little as it can: no other experiment, and nothing measured if the state is not."""
        if not keys:
            return [({}, None)] * len(pairs)
        experiments, given = zip(*pairs, strict=True)
        quantities = [self._quantities[key] for key in keys]
        runs = ensemble(self._system, quantities, experiments, given, self._model.prepared.sizes, accuracy)
        failure = next((run.failure for run in runs if run.failure), None)
        if failure and len(pairs) > 1:
            return [self._integrate([pair], keys, accuracy)[0] for pair in pairs]
        stack, marks = np.array([run.values for run in runs]), np.cumsum([len(e.time) for e in experiments])[:-1]
        found = [dict(zip(keys, np.moveaxis(part, 2, 0), strict=True)) for part in np.split(stack, marks, axis=1)]
        safe = [key for key in keys if failure and self._sources(key) - {"t"} <= self._measured]
        if 0 < len(safe) < len(keys):
            found[0] |= self._integrate(pairs, safe, accuracy)[0][0]
        return [(own, failure) for own in found]
