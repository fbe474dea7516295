"""The linear regression of some states' changes on the effects of all instances that act on them."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.search.integrals import Equations
from scipm_asp.search.rates import Rates
from scipm_asp.search.subsets import MAX_COLUMNS, Candidate, Regression, Subset, moved_values, orthonormal
from scipm_asp.space import Space
from scipm_asp.structure import Instance, Structure

_DRAWS = 128  # of an instance's values, to find the shapes that its effect can take
_PLAUSIBLE = 32  # of those, whose effects are nearest in size to the changes in the data
_SHAPES = 4  # the most candidates for one instance
_COVERED = 1e-3  # a shape needs no candidate if another's columns leave out only this share of its square
_OPPOSITE = -0.9  # the cosine between two of an instance's effects that shows that it can change sign


class WeakFit(NamedTuple):
    """A structure's score in weak form, lower being better, and the values of the parameters that bear on it."""

    structure: Structure
    score: float
    parameters: dict[str, float]


class _Shape(NamedTuple):
    """An instance linearised at some values. Its `columns` are its effect, then the derivative by each value."""

    instance: Instance
    values: Floats
    columns: Floats
    reversible: bool


def _deviance(rows: int, total: float, explained: Floats) -> Floats:
    return rows * np.log(np.maximum(total - explained, 1e-9 * total) / rows)


class Dictionary:
    """An instance that is nonlinear in its parameters stands in it with several shapes, or with one that suits a model.

    Args:
        rates: Each instance's own rates.
        equations: The equations of the states on which they act.
        model: The best structure so far, if any.
        seed: For the draws of parameter values.
    """

    def __init__(
        self, rates: Mapping[Instance, Rates], equations: Mapping[str, Equations], model: WeakFit | None, seed: int
    ) -> None:
        self._rates, self._equations, self._model, self._seed = rates, equations, model, seed
        self._target = target = np.concatenate([own.changes for own in equations.values()])
        self._effects = self._model_effects()
        self.linear = True  # whether each instance has but one shape, so that the regression is exact
        room = MAX_COLUMNS // sum(1 + len(own.names) for own in rates.values())
        shapes = [shape for instance in rates for shape in self._shapes(instance)[: max(room, 1)]]
        self.typical = {n: v for s in shapes[::-1] for n, v in zip(rates[s.instance].names, s.values, strict=True)}
        if not room:  # keep the model's instances, and those that are most like what it leaves
            left, held = target - sum(self._effects.values()), model.structure if model else ()
            shapes.sort(
                key=lambda s: (s.instance not in held, -abs(s.columns[0] @ left) / np.linalg.norm(s.columns[0]))
            )
        self._ends = np.cumsum([len(shape.columns) for shape in shapes])
        self._kept = shapes[: np.searchsorted(self._ends, MAX_COLUMNS, side="right")]
        self._subsets: dict[Structure, Subset] = {}

    def _model_values(self, instance: Instance) -> Floats:
        parameters = self._model.parameters if self._model else {}
        return np.array([parameters.get(name, np.nan) for name in self._rates[instance].names])

    def _model_effects(self) -> dict[tuple[str, ...], Floats]:
        """The effects of the model's instances, added up among those that act on the same states."""
        effects: dict[tuple[str, ...], Floats] = {}
        for instance in self._model.structure if self._model else ():
            if rates := self._rates.get(instance):
                effect = np.nan_to_num(rates.changes(self._model_values(instance)[None], self._equations)[0])
                effects[tuple(rates.rates)] = effects.get(tuple(rates.rates), 0) + effect
        return effects

    def _shape(self, instance: Instance, values: Floats, reversible: bool) -> _Shape:
        return _Shape(
            instance, values, np.vstack(self._rates[instance].linearised(values, self._equations)), reversible
        )

    def _shapes(self, instance: Instance) -> list[_Shape]:
        rates = self._rates[instance]
        draws = rates.draws(_DRAWS if rates.names else 1, np.random.default_rng(self._seed))
        effects = rates.changes(draws, self._equations)
        sizes = np.linalg.norm(effects, axis=1)
        distance = np.abs(np.log(sizes / np.linalg.norm(self._target)))
        order = np.argsort(distance, kind="stable")[: min(_PLAUSIBLE, np.isfinite(distance).sum())]
        draws, effects = draws[order], effects[order] / sizes[order, None]
        likeness, missing = np.round(effects @ effects.T, 9), np.ones(len(order))
        shapes: list[_Shape] = []
        while len(shapes) < _SHAPES and missing.max(initial=0) > _COVERED:
            self.linear &= not shapes
            if shapes and self._model and (adapted := self._adapted(shapes[0], draws)):
                return [adapted]
            place = np.argmax(likeness**16 @ missing * (missing > _COVERED))  # amid those that are not yet covered
            shapes.append(self._shape(instance, draws[place], bool(likeness[place].min() < _OPPOSITE)))
            basis = orthonormal(shapes[-1].columns @ shapes[-1].columns.T).T @ shapes[-1].columns
            missing = np.minimum(missing, 1 - ((effects @ basis.T) ** 2).sum(axis=1))
        return shapes

    def _adapted(self, shape: _Shape, draws: Floats) -> _Shape | None:
        """An instance as the model has it, or else fitted in place of the model's that act on the same states."""
        rates = self._rates[shape.instance]
        if self._model and shape.instance in self._model.structure:
            values = self._model_values(shape.instance)
        else:
            others = sum(effect for states, effect in self._effects.items() if states != tuple(rates.rates))
            values = rates.fit(self._equations, self._target - others, draws)[0]
        adapted = self._shape(shape.instance, values, shape.reversible)
        return adapted if np.isfinite(adapted.columns).all() and adapted.columns[0].any() else None

    def search(self, space: Space, penalties: Mapping[Instance, float]) -> dict[Structure, float]:
        """The scores of the best sets of instances that the space admits, in order. The empty set is among them."""
        if not self._kept:
            return {Structure(): 0.0}
        candidates = [
            Candidate(shape.instance, range(end - len(shape.columns), end), penalties[shape.instance], shape.reversible)
            for shape, end in zip(self._kept, self._ends, strict=False)
        ]
        design, target = np.vstack([shape.columns for shape in self._kept]), self._target
        deviance = partial(_deviance, len(target), float(target @ target))
        self._regression = Regression(candidates, design @ design.T, design @ target, deviance)
        found = self._regression.search(
            self._regression.subset(self._model.structure if self._model else ()), space.admits
        )
        self._subsets = {own: subset for own, (_, subset) in found.items()}
        return {own: score for own, (score, _) in found.items()}

    def values(self, structure: Structure) -> dict[str, float]:
        """Rough values for the best of the sets that `search` gave which this structure holds."""
        subset = next((subset for own, subset in self._subsets.items() if set(own) <= set(structure)), ())
        factors, found = self._regression.coefficients(subset) if subset else np.zeros(0), dict[str, float]()
        for place in subset:
            instance, values, columns, _ = self._kept[place]
            moved = moved_values(values, columns @ columns.T, factors[self._regression.candidates[place].columns])
            found.update(zip(self._rates[instance].names, moved.tolist(), strict=True))
        return found
