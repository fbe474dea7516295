"""Scores and starting values without simulating: each measured state's equation is a regression in integral form."""

import math
from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Dataset, Floats
from scipm_asp.dynamics.system import Assembler, System, reads
from scipm_asp.expressions.algebra import signed_sum
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr
from scipm_asp.search.integrals import Equations, Integrals
from scipm_asp.search.subsets import MAX_COLUMNS, Candidate, Regression, orthonormal
from scipm_asp.space import Space
from scipm_asp.space.graphs import components
from scipm_asp.structure import Instance, Structure

_WINDOWS = (4.0, 16.0, 16.0)  # in rows, for each pass. Later ones are weighted by the model of the one before
# Where rows are far apart, idle instances make up for the errors of the integrals. These costs keep them out.
_SURCHARGES = (8.0, 30.0, 100.0)
_DRAWS = 128  # of an instance's values, to find the shapes that its terms can take
_PLAUSIBLE = 32  # of those, whose effects are nearest in size to the changes in the data
_SHAPES = 4  # the most candidates for one instance
_COVERED = 1e-3  # a shape needs no candidate if another's columns leave out only this share of its square
_DECADES = 10  # below the far end of a range, that draws cover
_SUBSETS = 80  # of each block, that clingo chooses among
_STEP = 1e-6  # relative, for derivatives
_ITERATIONS = 12
_DAMPINGS = np.array([1e-9, 1e-5, 1e-3, 0.03, 1.0, 30.0])  # all are tried at once


class Estimate(NamedTuple):
    """A structure's score in weak form, lower being better, and the values of the parameters that bear on it."""

    structure: Structure
    score: float
    parameters: dict[str, float]


class _Rates:
    """A system's rates of measured states, without the terms that read a hidden one."""

    def __init__(self, system: System, integrals: Integrals) -> None:
        self._data, self.formulas = integrals.values, dict[str, Expr]()
        known = {*system.parameters, *integrals.values}
        for name, formula in system.formulas.items():
            if known.issuperset(reads(formula)):
                known.add(name)
                self.formulas[name] = formula
        terms = {state: [term.otherwise(0) for term in system.terms[state]] for state in integrals.states}
        terms = {state: [term for term in own if known.issuperset(reads(term))] for state, own in terms.items()}
        self.rates = {state: signed_sum(own) for state, own in terms.items() if own}
        self.reads = {name for rate in self.rates.values() for name in reads(rate)}
        for name, formula in reversed(self.formulas.items()):
            self.reads.update(reads(formula) if name in self.reads else ())
        self.names = [name for name in system.parameters if name in self.reads]
        self.low = np.array([system.parameters[name].low for name in self.names])
        self.high = np.array([system.parameters[name].high for name in self.names])

    def at(self, values: Floats, data: Mapping[str, Floats] = {}) -> dict[str, Floats]:
        """The rates at the nodes, for each row of parameter values."""
        given = {**self._data, **data, **dict(zip(self.names, values.T[:, :, None], strict=True))}
        rates, shape = evaluate(self.rates.values(), given, self.formulas), (len(values), len(given["t"]))
        return {state: np.broadcast_to(rate, shape) for state, rate in zip(self.rates, rates, strict=True)}

    def changes(self, values: Floats, equations: Mapping[str, Equations]) -> Floats:
        """What the rates would do to the states of these equations, side by side, for each row of values."""
        rates = self.at(values)
        return np.hstack(
            [
                own.integrate(rates[state]) if state in rates else np.zeros((len(values), len(own.changes)))
                for state, own in equations.items()
            ]
        )

    def linearised(self, values: Floats, equations: Mapping[str, Equations]) -> tuple[Floats, Floats]:
        """The changes for one set of values, and their derivative by each."""
        steps = _STEP * np.maximum(np.abs(values), _STEP * np.minimum(self.high - self.low, 1))
        changes = self.changes(np.vstack([values, values + np.diag(steps)]), equations)
        return changes[0], np.nan_to_num((changes[1:] - changes[0]) / steps[:, None], posinf=0, neginf=0)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Random values, half of them even over the range and half even over its decades."""
        even, decade, kind, side = rng.random((4, count, len(self.names)))
        far = np.where((self.low < 0) & ((self.high <= 0) | (side < 0.5)), self.low, self.high)
        near = np.maximum(np.maximum(self.low, -self.high), 10.0**-_DECADES * np.abs(far))
        return np.where(kind < 0.5, self.low + even * (self.high - self.low), far * (near / np.abs(far)) ** decade)


def _deviance(rows: int, total: float, explained: Floats) -> Floats:
    return rows * np.log(np.maximum(total - explained, 1e-9 * total + 1e-300) / rows)


class WeakForm:
    """Proposes structures from the states that are measured.

    Args:
        space: The valid structures.
        data: The measurements.
        assembler: Gives the structures' equations.
        penalty: What a parameter and what an instance add to a score.
        seed: For the draws of parameter values.
    """

    def __init__(
        self, space: Space, data: Dataset, assembler: Assembler, penalty: tuple[float, float], seed: int
    ) -> None:
        variables = space.library.variables
        states = [name for name in sorted(data.columns) if variables[name].kind == "state"]
        self._integrals = Integrals(data, [name for name in states if not variables[name].accumulate])
        self._space, self._assembler, self._penalty, self._seed = space, assembler, penalty, seed
        alone = {one: _Rates(assembler.system(Structure([one])), self._integrals) for one in space.instances}
        self._alone = {instance: rates for instance, rates in alone.items() if rates.rates}
        self._equations: dict[str, Equations] = {}
        self.shapes: dict[str, float] = {}  # plausible values of each instance that can be judged

    @property
    def judges_all(self) -> bool:
        """Whether every instance acts on a measured state, and reads only what is measured."""
        return len(self._alone) == len(self._space.instances)

    def _cost(self, parameters: int, instances: int = 1) -> float:
        return self._penalty[0] * parameters + self._penalty[1] * instances

    def propose(self, count: int) -> list[Estimate]:
        """Up to so many valid structures, the most promising first. There are none if no instance can be judged."""
        model, earlier, rankings = None, list[Estimate](), list[list[Estimate]]()
        with np.errstate(all="ignore"):
            for number, window in enumerate(_WINDOWS if self._alone else (), 1):
                self._weigh(window, model)
                last = number == len(_WINDOWS)
                shares = {0.0: count, **dict.fromkeys(_SURCHARGES, 2)} if last else {_SURCHARGES[0]: 4}
                rankings = self._select(shares)
                if not rankings[0]:
                    break
                model = rankings[0][0]
                earlier += [] if last else [model]
        first = [ranking[0] for ranking in rankings if ranking] + earlier
        return list({one.structure: one for one in chain(first, *rankings[1:], *rankings[:1])}.values())[:count]

    def _weigh(self, window: float, model: Estimate | None) -> None:
        """Weight the equations, with the noise that a model carries into the rates and the misfit that it leaves."""
        integrals = self._integrals
        slopes: dict[str, dict[str, Floats]] = {state: {} for state in integrals.states}
        if model:
            rates = _Rates(self._assembler.system(model.structure), integrals)
            values = np.array([[model.parameters[name] for name in rates.names]])
            base = rates.at(values)
            for other in (state for state in integrals.states if state in rates.reads):
                step = _STEP * (np.abs(integrals.values[other]).mean() or 1.0)
                for state, rate in rates.at(values, {other: integrals.values[other] + step}).items():
                    if (slope := np.nan_to_num(rate[0] - base[state][0], posinf=0, neginf=0) / step).any():
                        slopes[state][other] = slope
        self._equations = {}
        for state in integrals.states:
            own = integrals.equations(state, window, slopes[state])
            left = own.changes - (rates.changes(values, {state: own})[0] if model else 0)
            scale = max(float(np.sqrt(np.mean(left**2))), 0.3) if model and len(left) else 1.0
            if own.changes.any():
                self._equations[state] = Equations(own.changes / scale, [(n, m / scale) for n, m in own.matrices])

    def _select(self, counts: Mapping[float, int]) -> list[list[Estimate]]:
        """For each surcharge on instances, so many structures that clingo proposes from the regressions, in order."""
        fed = {instance: [s for s in rates.rates if s in self._equations] for instance, rates in self._alone.items()}
        links: dict[int, list[int]] = {place: [] for place in range(len(self._equations))}
        states = list(self._equations)
        for own in fed.values():
            for state in own:
                links[states.index(state)] += map(states.index, own)
        blocks = []
        for places in components(links):
            equations = {states[place]: self._equations[states[place]] for place in sorted(places)}
            if subsets := self._regress([one for one, own in fed.items() if own and own[0] in equations], equations):
                blocks.append(subsets)
        processes, known, rankings = self._space.library.processes, dict[Structure, Estimate](), []
        for surcharge, count in counts.items():
            weights = {i: self._cost(len(processes[i.process].parameters)) + surcharge for i in self._space.instances}
            costs = [{own: score + surcharge * len(own) for own, (score, _) in block.items()} for block in blocks]
            structures = self._space.propose(costs, weights, count) if blocks else []
            for structure in structures:
                if structure not in known:
                    held = (next(b[own][1] for own in b if set(own) <= set(structure)) for b in blocks)
                    known[structure] = self.estimate(structure, ChainMap(*held))
            found = [known[structure] for structure in structures if math.isfinite(known[structure].score)]
            rankings.append(sorted(found, key=lambda one: one.score + surcharge * len(one.structure)))
        return rankings

    def _regress(
        self, instances: Sequence[Instance], equations: Mapping[str, Equations]
    ) -> dict[Structure, tuple[float, dict[str, float]]]:
        """The best subsets for the equations of one block, with scores and rough values, and last the empty one."""
        target = np.concatenate([own.changes for own in equations.values()])
        room = MAX_COLUMNS // (sum(1 + len(self._alone[one].names) for one in instances) or 1)
        shapes = [(one, *shape) for one in instances for shape in self._shapes(one, equations, target, room)]
        if not room:  # too many instances: keep those that are most like the changes
            shapes.sort(key=lambda shape: -abs(shape[2][0] @ target) / np.linalg.norm(shape[2][0]))
        ends = np.cumsum([len(columns) for _, _, columns, _ in shapes])
        if not (shapes := shapes[: np.searchsorted(ends, MAX_COLUMNS, side="right")]):
            return {}
        candidates = [
            Candidate(one, range(end - len(columns), end), self._cost(len(values)), reversible)
            for (one, values, columns, reversible), end in zip(shapes, ends, strict=False)
        ]
        design = np.vstack([columns for _, _, columns, _ in shapes])
        deviance = partial(_deviance, len(target), target @ target)
        regression = Regression(candidates, design @ design.T, design @ target, deviance)
        found = regression.search((), self._space.admits)
        best = sorted(found, key=found.__getitem__)
        # The best of each size are kept too, since a limit on the size of structures may need them.
        kept = {*best[:_SUBSETS], *{len(own): own for own in reversed(best)}.values()}
        subsets = {}
        for own in (own for own in best if own in kept):
            score, subset = found[own]
            factors, rough = regression.coefficients(subset), dict[str, float]()
            for place in subset:
                instance, values, columns, _ = shapes[place]
                moved = moved_values(values, columns @ columns.T, factors[candidates[place].columns])
                rough |= zip(self._alone[instance].names, moved.tolist(), strict=True)
            subsets[own] = score, rough
        return subsets

    def _shapes(
        self, instance: Instance, equations: Mapping[str, Equations], target: Floats, room: int
    ) -> list[tuple[Floats, Floats, bool]]:
        """Values around which an instance is linearised, each with its columns and whether its sign can change."""
        rates = self._alone[instance]
        draws = rates.draws(_DRAWS if rates.names else 1, np.random.default_rng(self._seed))
        effects = rates.changes(draws, equations)
        sizes = np.linalg.norm(effects, axis=1)
        distance = np.abs(np.log(sizes / np.linalg.norm(target)))
        order = np.argsort(distance, kind="stable")[: min(_PLAUSIBLE, np.isfinite(distance).sum())]
        draws, effects = draws[order], effects[order] / sizes[order, None]
        likeness, missing = effects @ effects.T, np.ones(len(order))
        shapes: list[tuple[Floats, Floats, bool]] = []
        while len(shapes) < np.clip(room, 1, _SHAPES) and missing.max(initial=0) > _COVERED:
            place = np.argmax(np.round(likeness**2, 9) ** 8 @ missing * (missing > _COVERED))  # amid the uncovered
            effect, slopes = rates.linearised(draws[place], equations)
            columns = np.vstack([effect, slopes])
            basis = orthonormal(columns @ columns.T).T @ columns
            missing = np.minimum(missing, 1 - ((effects @ basis.T) ** 2).sum(axis=1))
            shapes.append((draws[place], columns, bool(likeness[place].min() < -0.9)))
        if shapes:
            self.shapes |= zip(rates.names, shapes[0][0].tolist(), strict=True)
        return shapes

    def estimate(self, structure: Structure, start: Mapping[str, float]) -> Estimate:
        """Fit a structure in weak form by Levenberg-Marquardt, from the values that `start` has."""
        rates, equations = _Rates(self._assembler.system(structure), self._integrals), self._equations
        target = np.concatenate([own.changes for own in equations.values()])
        known = np.array([start.get(name, self.shapes.get(name, np.nan)) for name in rates.names])
        trials = rates.draws(_DRAWS if np.isnan(known).any() else 1, np.random.default_rng(self._seed))
        trials, square = np.clip(np.where(np.isnan(known), trials, known), rates.low, rates.high), math.inf
        values, left = trials[0], np.full_like(target, np.nan)
        for _ in range(_ITERATIONS):
            residuals = target - rates.changes(trials, equations)
            squares = np.nan_to_num((residuals**2).sum(axis=1), nan=np.inf, posinf=np.inf)
            if not squares[best := np.argmin(squares)] < square:
                break
            settled = squares[best] > square * (1 - 0.2 / len(target))
            values, left, square = trials[best], residuals[best], squares[best]
            if settled or not rates.names:
                break
            trials = self._steps(rates, values, left)
        ends = np.cumsum([len(own.changes) for own in equations.values()])
        deviance = sum(len(part) * np.log(np.mean(part**2) + 1e-12) for part in np.split(left, ends[:-1]))
        score = float(np.nan_to_num(deviance, nan=np.inf, posinf=np.inf)) + self._cost(len(values), len(structure))
        return Estimate(structure, score, dict(zip(rates.names, values.tolist(), strict=True)))

    def _steps(self, rates: _Rates, values: Floats, left: Floats) -> Floats:
        slopes = rates.linearised(values, self._equations)[1]
        downhill, sizes = slopes @ left, np.linalg.norm(slopes, axis=1)
        blocked = np.where(downhill > 0, values >= rates.high, values <= rates.low) | ~np.isfinite(sizes) | (sizes == 0)
        scale = np.where(blocked, 0, 1 / sizes)
        scaled = slopes * scale[:, None]
        damped = scaled @ scaled.T + _DAMPINGS[:, None, None] * np.eye(len(values))
        steps = np.linalg.solve(damped, (scaled @ left)[None, :, None])[..., 0] * scale
        return np.clip(values + steps, rates.low, rates.high)


def moved_values(values: Floats, gram: Floats, factors: Floats) -> Floats:
    """The values at which an instance has about the effect of its columns times their factors.

    Args:
        values: Where the instance was linearised.
        gram: The products of its columns, which are its effect and the derivatives of that by the values.
        factors: The factor of each column.
    """
    basis = orthonormal(gram[1:, 1:])
    scaling = basis @ basis.T @ gram[1:, 0]  # the change of the values that would double the effect
    share = float(gram[0] @ factors / gram[0, 0]) if gram[0, 0] else 1.0
    reshaping = factors[1:] + (factors[0] - share) * scaling
    # Most often the effect is a product of powers of the values, so it is scaled by scaling those.
    powers = np.divide(scaling, values, out=np.zeros_like(values), where=values != 0)
    rising = powers > 0.5
    if not share or not rising.any():
        return values + reshaping + (share - 1) * scaling
    scaled = np.where(np.abs(powers) > 0.5, np.sign(share) * abs(share) ** np.clip(np.round(powers), -1, 1), 1.0)
    return (values + reshaping / share) * scaled
