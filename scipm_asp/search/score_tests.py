"""What would dropping and adding instances do to a fitted model? One simulation with sensitivities tells.

For one added instance this is the score test, and for one dropped the Wald test. It needs no state to be measured.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import PRECISE, Accuracy
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.problem import EstimationProblem
from scipm_asp.estimation.types import Values
from scipm_asp.fitting.starts import Starts
from scipm_asp.fitting.types import Fit
from scipm_asp.full_names import is_of_instance, owner_of
from scipm_asp.search.gates import gate, gated
from scipm_asp.search.subsets import Candidate, Regression, moved_values
from scipm_asp.space import Space
from scipm_asp.structure import Instance, Structure

_AJAR = 1e-30  # the gate of an absent instance: it has no effect, yet its parameters have derivatives
_ACCURACY = Accuracy(tolerance=1e-5, floor=1e-6, steps=5000, ceiling=1e15)
_RANK = 1e-7  # singular values below this share of the largest count as 0
_AT_BOUND = 1e-9  # of a range on the search scale


class Forecast(NamedTuple):
    """How much a structure's score would exceed the model's, and values to start its fit from."""

    rise: float
    values: Values


class ScoreTests:
    """A linear regression in which a model's instances, and others, are candidates. Build it with `at`."""

    def __init__(
        self,
        model: Fit,
        problem: EstimationProblem,
        vector: Floats,
        residuals: Floats,
        jacobian: Floats,
        changed: Mapping[Instance, set[str]],
        penalties: Mapping[Instance, float],
    ) -> None:
        assert model.values
        self._model, self._values, self._problem, self._vector = model, model.values, problem, vector
        self._changed, self._penalties, unknowns = changed, penalties, problem.unknowns
        owned: dict[str, list[int]] = {str(instance): [] for instance in changed}
        position, fitted = problem.box.position(vector), np.isfinite(problem.vector(model.values))
        movable = ~problem.held & ~problem.of_noise & ~(fitted & (np.abs(position - 0.5) > 0.5 - _AT_BOUND))
        places, self._others = {unknown.name: place for place, unknown in enumerate(unknowns)}, list[int]()
        for place, unknown in enumerate(unknowns):
            if movable[place] and (own := owned.get(owner_of(unknown.source))) is not None:
                own.append(place)
            elif movable[place] and fitted[place]:
                self._others.append(place)
        candidates, target = [], -residuals
        for instance in (instance for instance in changed if gate(instance) in places):
            lead = places[gate(instance)]
            own = [place for place in owned[str(instance)] if place != lead]
            if instance in model.structure:
                target = target + jacobian[:, lead]
            else:
                jacobian[:, own] /= _AJAR
            reversible = any(not is_of_instance(name) for name in changed[instance]) or (problem.box.low[own] < 0).any()
            candidates.append(Candidate(instance, [lead, *own], penalties[instance], bool(reversible)))
        # The other fitted values, such as initial ones, are in every subset. What they can explain is taken out.
        sizes = np.linalg.norm(jacobian[:, self._others], axis=0) + 1e-300
        whole = np.column_stack([jacobian, target])
        absorbed = np.linalg.lstsq(jacobian[:, self._others] / sizes, whole, rcond=_RANK)[0] / sizes[:, None]
        self._absorbed, whole = absorbed, whole - jacobian[:, self._others] @ absorbed
        self._gram = gram = whole.T @ whole
        self._regression = Regression(candidates, gram[:-1, :-1], gram[-1, :-1], np.negative)
        self._tested = {candidate.instance for candidate in candidates}
        self._base = self._score(model.structure)

    @classmethod
    def at(
        cls,
        prepared: PreparedData,
        model: Fit,
        tested: Sequence[Instance],
        typical: Mapping[str, float],
        penalties: Mapping[Instance, float],
        seed: int,
    ) -> Self | None:
        """The tests of a model, or None if its sensitivities cannot be computed.

        Args:
            prepared: The data.
            model: A fit with values.
            tested: The instances that could be dropped or added.
            typical: Values of absent instances' parameters, around which they are linearised. The rest are drawn.
            penalties: What each instance adds to a score by being there.
            seed: For those draws.
        """
        assert model.values
        system, changed = gated(prepared.system, model.structure, tested)
        problem = EstimationProblem(prepared, system, model.values.noise_model or prepared.stated_noise)
        gates = {gate(instance): 1.0 if instance in model.structure else _AJAR for instance in changed}
        known = {name: value for name, value in model.values.parameters.items() if value == value}
        [vector] = Starts(problem, [seed]).completed([model.values._replace(parameters={**typical, **known, **gates})])
        compiled, accuracy = problem.compiled(), PRECISE if model.sensitive else _ACCURACY
        results = compiled.run(vector[None], accuracy)
        rows = (
            None
            if results.outcome[0]
            else compiled.residuals(vector, 1 / problem.variances(results.totals[0]), accuracy)
        )
        if rows is None or not any(unknown.name in gates for unknown in problem.unknowns):
            return None
        jacobian = np.zeros((len(rows.value), len(vector)))
        for experiment in np.unique(rows.experiment):
            own = rows.experiment == experiment
            jacobian[np.ix_(own, problem.layout.seen_by(experiment))] = rows.jacobian[own]
        return cls(model, problem, vector, rows.value, jacobian, changed, penalties)

    def _score(self, structure: Structure) -> float:
        untested = sum(self._penalties[instance] for instance in structure if instance not in self._tested)
        return float(self._regression.scores([self._regression.subset(structure)])[0][0]) + untested

    def propose(self, space: Space, count: int) -> list[Structure]:
        """The valid structures with the best forecasts, however many changes away, as clingo finds them."""
        model = self._model.structure
        found = self._regression.search(self._regression.subset(model), space.admits)
        # An instance of the model that has no test is wanted, since nothing says that it can go.
        weights = {i: -own if i in model and i not in self._tested else own for i, own in self._penalties.items()}
        return space.propose([{own: score for own, (score, _) in found.items()}], weights, count)

    def forecast(self, structure: Structure) -> Forecast | None:
        """None if a change has no test, or if two act on one algebraic variable, where effects do not add up."""
        changes = sorted(set(structure) ^ set(self._model.structure))
        quantities = [name for instance in changes for name in self._changed.get(instance, ())]
        if not self._tested.issuperset(changes) or len(quantities) > len(set(quantities)):
            return None
        regression = self._regression
        subset = regression.subset(structure)
        factors = regression.coefficients(subset)
        # An effect that would need the wrong sign is left at nothing.
        idle = {
            c.instance
            for k in subset
            if not (c := regression.candidates[k]).reversible
            and self._gram[c.columns[0], c.columns] @ factors[c.columns] < 0
        }
        if idle:
            subset = regression.subset(set(structure) - idle)
            factors = regression.coefficients(subset)
        rise = (
            self._score(Structure(set(structure) - idle))
            + sum(self._penalties[one] for one in sorted(idle))
            - self._base
        )
        vector, moved = self._vector.copy(), list(self._others)
        vector[moved] += self._absorbed[:, -1] - self._absorbed[:, :-1] @ factors
        for place in subset:
            columns = list(regression.candidates[place].columns)
            vector[columns[1:]] = moved_values(
                vector[columns[1:]], self._gram[np.ix_(columns, columns)], factors[columns]
            )
            moved += columns[1:]
        return Forecast(rise, self._with(self._problem.box.clip(vector), moved))

    def _with(self, vector: Floats, places: list[int]) -> Values:
        """The model's values, with those at these places of a vector."""
        parameters, initial = dict(self._values.parameters), [dict(own) for own in self._values.initial]
        for place in places:
            unknown = self._problem.unknowns[place]
            everywhere = initial if unknown.experiment is None else [initial[unknown.experiment]]
            for own in everywhere if unknown.kind == "initial" else [parameters]:
                own[unknown.name] = float(vector[place])
        return self._values._replace(parameters=parameters, initial=initial)
