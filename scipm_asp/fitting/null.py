"""The null model: each observed variable is a constant in each experiment."""

from dataclasses import replace

import numpy as np

from scipm_asp.dynamics.compiled import TIGHT
from scipm_asp.estimation.noise import NoiseModel
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.problem import EstimationProblem
from scipm_asp.expressions.algebra import ZERO
from scipm_asp.fitting.fit import scored
from scipm_asp.fitting.multistart import MultiStart
from scipm_asp.fitting.points import unjudged
from scipm_asp.fitting.types import Fit
from scipm_asp.library.types import InitialRange
from scipm_asp.structure import Structure

_REACH = 3.0  # how far a constant may lie from 0, as a multiple of the largest measurement


def null_fit(prepared: PreparedData, noise: NoiseModel) -> Fit:
    """Its fit under a choice of `noise`. A variable that accumulates does so at a constant rate.

    One that each experiment measures at one time only, as in a dose-response curve, has one constant for them all.
    """
    base, timeline, experiments = prepared.system(Structure()), prepared.timeline, prepared.problem.data.experiments
    states = [*prepared.measured, *(state for state in base.states if state not in prepared.measured)]
    system = replace(
        base,
        terms=dict.fromkeys(states, ()),
        formulas={name: formula for name, formula in base.formulas.items() if name not in prepared.measured},
        initial={state: base.initial.get(state, ZERO) for state in states if state not in prepared.measured},
        dose_factors=dict.fromkeys(states, ZERO),
        steady=frozenset(),
    )
    ranges, means = {}, {}
    for name, own in prepared.measured.items():
        places = timeline.experiment_of(own.stops)
        spans = [
            timeline.time[own.stops[places == e]].max(initial=x.start) - x.start for e, x in enumerate(experiments)
        ]
        shares = np.array(spans) if own.variable.accumulate else np.bincount(places, minlength=len(experiments))
        means[name] = np.bincount(places, own.values, len(experiments)) / np.where(shares > 0, shares, 1)
        reach = _REACH * float(np.abs(means[name] if own.variable.accumulate else own.values).max()) or 1.0
        unmeasured = dict.fromkeys(set(range(len(experiments))) - set(places.tolist()), 0.0)
        shared = len(set(own.stops.tolist())) == len(set(places.tolist()))
        ranges[name] = InitialRange(-reach if own.values.min() < 0 else 0.0, reach, shared), unmeasured
    search = MultiStart(EstimationProblem(prepared, system, noise, ranges), [0])
    start = search.starts.random(1, 1.0)
    for k, unknown in enumerate(search.problem.unknowns):
        if unknown.kind == "initial":
            own_means = means[unknown.name]
            start[0, k] = own_means.mean() if unknown.experiment is None else own_means[unknown.experiment]
    found = search.run(
        unjudged(search.problem.box.clip(start)), TIGHT, True, iterations=200, settled=1e-9, damping=1e-3
    )
    return (
        scored(search, Fit(Structure()), found.values[0], held_out=False)
        if found
        else Fit(Structure(), failure="undefined")
    )
