"""A system's rates as functions of its parameters, evaluated on measured states and fitted to their changes."""

import math
from collections.abc import Mapping

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.system import System, reads
from scipm_asp.expressions.algebra import signed_sum
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr
from scipm_asp.search.integrals import Equations, Integrals

_DECADES = 10  # below the far end of a range, that draws cover
_STEP = 1e-6  # relative, for derivatives
_ITERATIONS = 20
_SETTLED = 0.3  # a fall of the deviance that is not worth another iteration
_DAMPINGS = np.array([1e-9, 1e-5, 3e-4, 1e-2, 0.3, 10.0])  # all are tried at once


class Rates:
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
        self.complete = all(len(own) == len(system.terms[state]) for state, own in terms.items())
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

    def slopes(self, values: Floats, state: str) -> dict[str, Floats]:
        """The derivatives by a measured state of those rates that read it, at the nodes."""
        step = _STEP * (np.abs(self._data[state]).mean() or 1.0)
        before, after = self.at(values[None]), self.at(values[None], {state: self._data[state] + step})
        slopes = {name: np.nan_to_num(after[name][0] - before[name][0], posinf=0, neginf=0) / step for name in after}
        return {name: slope for name, slope in slopes.items() if slope.any()}

    def fit(self, equations: Mapping[str, Equations], target: Floats, starts: Floats) -> tuple[Floats, Floats]:
        """The values whose changes are nearest to a target, and what they leave of it, or NaN if that is undefined.

        This is Levenberg-Marquardt from the best of some starts.
        """
        trials, square = np.clip(starts, self.low, self.high), math.inf
        values, left = trials[0], np.full_like(target, np.nan)
        for _ in range(_ITERATIONS):
            residuals = target - self.changes(trials, equations)
            squares = np.nan_to_num((residuals**2).sum(axis=1), nan=np.inf, posinf=np.inf)
            if not squares[best := np.argmin(squares)] < square:
                break
            settled = squares[best] > square * (1 - _SETTLED / len(target))
            values, left, square = trials[best], residuals[best], squares[best]
            if settled or not self.names:
                break
            trials = self._steps(equations, values, left)
        return values, left

    def _steps(self, equations: Mapping[str, Equations], values: Floats, left: Floats) -> Floats:
        """Steps of each damping, both plain and in logarithms, where products of values have straight valleys."""
        slopes = self.linearised(values, equations)[1]
        sizes = np.linalg.norm(slopes, axis=1)
        scale = np.where(np.isfinite(sizes) & (sizes > 0), 1 / sizes, 0)
        scaled = np.nan_to_num(slopes * scale[:, None])
        gram, downhill = scaled @ scaled.T + _DAMPINGS[:, None, None] * np.eye(len(values)), scaled @ left
        steps, held = np.zeros((2, len(_DAMPINGS), len(values)))
        for _ in range(3):  # values that would leave their range stop at its end, and the others make up for that
            free = 1 - held
            pinned = np.divide(steps * held, scale, out=np.zeros_like(steps), where=scale > 0)
            right = (downhill - np.einsum("dij,dj->di", gram, pinned)) * free
            system = gram * free[:, :, None] * free[:, None, :] + held[:, :, None] * np.eye(len(values))
            wanted = steps * held + np.linalg.solve(system, right[..., None])[..., 0] * scale
            steps = np.clip(wanted, self.low - values, self.high - values)
            held = np.maximum(held, steps != wanted)
        curved = np.where(values != 0, values * np.exp(np.clip(steps / values, -3, 3)), steps)
        return np.clip(np.vstack([values + steps, curved]), self.low, self.high)
