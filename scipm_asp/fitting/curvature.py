"""The covariance of fitted values, from the curvature of the likelihood, with two corrections that real data need.

Each variable's noise counts only its own degrees of freedom. And where experiments disagree about the shared values by
more than their noise explains, the excess is added: it is measured by Bell and McCaffrey's (2002) cluster-robust
variance. Degrees of freedom are combined by Satterthwaite's rule.
"""

from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import PRECISE, CompiledModel, WeightedRows
from scipm_asp.estimation.problem import EstimationProblem

_RANGE_PRIOR = 1e-4  # the information that a range alone gives, as a multiple of 1 / width^2
_STIFFER = 100  # a value is identifiable if so many times that information does not halve its variance
_ROUNDING = 1e-13  # the share of an unknown's own information that is lost to rounding
_HELD = 1e30  # the information about a held unknown
_MANY = 1e6  # degrees of freedom of a noise level that is known
_LEAST_DOF = 0.5
_LEAST_BETWEEN = 2.0  # degrees of freedom between experiments; at 1, two flasks would allow any value at all
_MOST_CARRY = 0.6  # past this, the dynamics themselves make the state forget
_ABSORBED = 2.0  # independent errors that a fitted curve absorbs, beside one for each fitted value
_ALONE = 1 - 1e-6  # an experiment with more leverage than this in some direction is the only one that informs it


class Spread(NamedTuple):
    """For some quantities: the `plain` variance from the curvature, the corrected one and its degrees of freedom.

    `sample` is the number of measurements behind the noise levels that matter to each.
    """

    plain: Floats
    variance: Floats
    dof: Floats
    sample: Floats


class _Elimination:
    """The inverse of the normal matrix in parts, after each experiment's own unknowns are eliminated."""

    def __init__(self, residuals: WeightedRows, ridge: Floats, local: int, experiments: int) -> None:
        marks = np.searchsorted(residuals.experiment, np.arange(experiments + 1))
        self.rows = [slice(*marks[e : e + 2]) for e in range(experiments)]
        own, self.reduced = residuals.jacobian[:, :local], residuals.jacobian[:, local:].copy()
        ridges = ridge[: experiments * local].reshape(experiments, local, 1) * np.eye(local)
        self.own = _inverse(np.array([own[rows].T @ own[rows] for rows in self.rows]) + ridges)
        self.coupling = self.own @ np.array([own[rows].T @ self.reduced[rows] for rows in self.rows])
        self.own_influence = np.empty_like(own)
        for rows, inverse, coupling in zip(self.rows, self.own, self.coupling, strict=True):
            self.reduced[rows] -= own[rows] @ coupling
            self.own_influence[rows] = own[rows] @ inverse
        pulled = np.einsum("eli,elk,ekj->ij", self.coupling, ridges, self.coupling, optimize=len(ridge) > 50)
        self.shared = _inverse(self.reduced.T @ self.reduced + pulled + np.diag(ridge[experiments * local :]))
        self.influence = self.reduced @ self.shared
        self.leverage = (self.own_influence * own).sum(axis=1) + (self.influence * self.reduced).sum(axis=1)
        each = np.einsum("ell->el", self.own) + ((self.coupling @ self.shared) * self.coupling).sum(axis=2)
        self.variances = np.concatenate([each.ravel(), self.shared.diagonal()])


def _inverse(matrices: Floats) -> Floats:
    """Of positive definite matrices whose rows may be in very different units."""
    scale = 1 / np.sqrt(np.einsum("...ii->...i", matrices))
    both = scale[..., :, None] * scale[..., None, :]
    return np.linalg.inv(matrices * both) * both


def matrix_root(covariance: Floats) -> Floats:
    """R with R R' equal to a covariance, or to each of a stack."""
    scale = np.sqrt(np.maximum(np.einsum("...ii->...i", covariance), 1e-300))[..., :, None]
    values, vectors = np.linalg.eigh(covariance / scale / scale.swapaxes(-1, -2))
    return scale * vectors * np.sqrt(np.maximum(values, 0))[..., None, :]


class Curvature:
    """The curvature of a `problem` at a `vector`. An unknown is not `identifiable` if only its range bounds it."""

    def __init__(self, problem: EstimationProblem, vector: Floats, residuals: WeightedRows) -> None:
        self.problem, self.vector, self._residuals = problem, vector, residuals
        self._local, self._experiments = problem.layout.local, len(problem.layout.place)
        information = np.zeros(len(vector))
        for experiment in range(self._experiments):
            rows = slice(*np.searchsorted(residuals.experiment, [experiment, experiment + 1]))
            information[problem.layout.seen_by(experiment)] += (residuals.jacobian[rows] ** 2).sum(axis=0)
        width = np.where(problem.held, 1.0, problem.box.high - problem.box.low)
        ridge = np.where(problem.held, _HELD * (1 + information), _RANGE_PRIOR / width**2 + _ROUNDING * information)
        self._parts = parts = self.with_ridge(ridge)
        self._stiffer = self.with_ridge(_STIFFER * ridge)
        self.identifiable = (parts.variances < 2 * self._stiffer.variances) & ~problem.held
        self._weigh_noise()
        self._compare_experiments()

    @classmethod
    def at(cls, problem: EstimationProblem, vector: Floats, compiled: CompiledModel) -> "Curvature | None":
        """None where there are too few measurements, or no derivatives to be had."""
        results = compiled.run(vector[None], PRECISE)
        if results.outcome[0] or compiled.slid or not len(vector):
            return None
        if problem.prepared.observations <= problem.k and problem.noise_count:
            return None
        residuals = compiled.residuals(vector, 1 / problem.variances(results.totals[0]), PRECISE)
        try:
            with np.errstate(over="raise"):
                return residuals and cls(problem, vector, residuals)
        except (FloatingPointError, np.linalg.LinAlgError):  # the derivatives are beyond floating point
            return None

    def with_ridge(self, ridge: Floats) -> _Elimination:
        return _Elimination(self._residuals, ridge, self._local, self._experiments)

    def unsquared_variances(self) -> Floats:
        """The plain variances from a factor of the whole Jacobian, and inf for what is not identifiable.

        In chaos, the normal matrix loses to rounding all but the directions in which errors grow.
        """
        problem, residuals = self.problem, self._residuals
        jacobian = np.zeros((len(residuals.value), len(self.vector)))
        for experiment, rows in enumerate(self._parts.rows):
            jacobian[rows, problem.layout.seen_by(experiment)] = residuals.jacobian[rows]
        width = np.where(problem.held, 1.0, problem.box.high - problem.box.low)
        jacobian *= width * ~problem.held
        loose, stiff = (
            (np.linalg.inv(np.linalg.qr(np.vstack([jacobian, ridge**0.5 * np.eye(len(width))]), "r")) ** 2).sum(axis=1)
            for ridge in (_RANGE_PRIOR, _STIFFER * _RANGE_PRIOR)
        )
        return np.where(loose < 2 * stiff, loose * width**2, np.inf)

    def _weigh_noise(self) -> None:
        """Group the rows by the noise level that they share, and find each level's bias and degrees of freedom."""
        problem, residuals = self.problem, self._residuals
        pools, variables = problem.sources(residuals.action)
        misweighted = not problem.prepared.loss.loss.own_noise
        keys = np.where((pools == 0) | misweighted, len(problem.counts) + variables, pools)
        _, first, self._group = np.unique(keys, return_index=True, return_inverse=True)
        spent, measured = np.bincount(self._group, self._parts.leverage), list(problem.prepared.measured.values())
        self._inflation, self._dof, self._sample = np.ones(len(first)), *np.full((2, len(first)), _MANY)
        for group, (pool, variable) in enumerate(zip(pools[first], variables[first], strict=True)):
            rows = self._group == group
            if variable < 0 or not (pool or problem.fits_noise_of(measured[variable])):
                continue
            n = rows.sum() if misweighted else problem.counts[pool] if pool else len(measured[variable].rows)
            dof = max(n - spent[group], _LEAST_DOF)
            squares = max((residuals.value[rows] ** 2).sum(), _ROUNDING) if misweighted and dof > 1 else n
            self._inflation[group], self._dof[group], self._sample[group] = squares / dof, dof, n
            if carry := min(problem.carry_over(variable, self.vector), _MOST_CARRY):
                # Such errors are worth fewer independent ones, and the fitted curve absorbs a part of them.
                effective = max(n * (1 - carry) / (1 + carry), spent[group] + 1)
                self._dof[group] = min(max(effective, _LEAST_BETWEEN), dof)
                self._inflation[group] *= 1 + _ABSORBED * max(1 / effective - 1 / n, 0.0)

    def _compare_experiments(self) -> None:
        """How far each experiment pulls the shared values, and the covariance that its noise alone would give that."""
        parts, root = self._parts, matrix_root(self._parts.shared)
        self._pulls, self._expected = np.zeros((0, len(root))), list[Floats]()
        pulls = []
        for rows in parts.rows if self._experiments > 1 else ():
            left, singular, right = np.linalg.svd(parts.reduced[rows] @ root, full_matrices=False)
            compared = singular**2 < _ALONE
            directions = root @ right[compared].T * singular[compared]
            pulls.append(
                directions @ (left[:, compared].T @ self._residuals.value[rows] / np.sqrt(1 - singular[compared] ** 2))
            )
            self._expected.append(directions)
        self._pulls = np.array(pulls).reshape(len(pulls), len(root))

    def _corrected(self, plain: Floats, influence: Floats, group: Any) -> Spread:
        shares = np.zeros((len(self._dof), influence.shape[1]))
        np.add.at(shares, group, influence**2)
        shares = (shares + 1e-300) / (shares + 1e-300).sum(axis=0)
        inflation = self._inflation @ shares
        dof = inflation**2 / ((self._inflation**2 / self._dof) @ shares**2)
        return Spread(plain, plain * inflation, dof, 1 / ((1 / self._sample) @ shares**2))

    def of_shared(self, gradients: Floats) -> Spread:
        """The spread of functions of the shared unknowns, given a column of derivatives for each."""
        parts = self._parts
        found = self._corrected(
            ((parts.shared @ gradients) * gradients).sum(axis=0), parts.influence @ gradients, self._group
        )
        if not self._expected:
            return found
        expected = np.array([((own.T @ gradients) ** 2).sum(axis=0) for own in self._expected])
        scale = np.maximum(found.plain, 1e-300)
        expected, seen = expected / scale + 1e-100, ((self._pulls @ gradients) ** 2).sum(axis=0) / scale
        inflation = found.variance / scale + 1e-100
        excess = np.maximum(seen - expected.sum(axis=0) * inflation, 0.0)
        between = np.maximum(expected.sum(axis=0) ** 2 / (expected**2).sum(axis=0) - 1, _LEAST_BETWEEN)
        dof = (inflation + excess) ** 2 / (inflation**2 / found.dof + excess**2 / between)
        return found._replace(variance=found.variance + excess * scale, dof=np.minimum(dof, found.dof))

    def of_unknowns(self) -> Spread:
        parts, local = self._parts, self._local
        each = [
            self._corrected(parts.variances[e * local : (e + 1) * local], parts.own_influence[rows], self._group[rows])
            for e, rows in enumerate(parts.rows if local else ())
        ]
        return Spread(*map(np.concatenate, zip(*each, self.of_shared(np.eye(len(parts.shared))), strict=True)))

    def times(self, vectors: Floats, parts: _Elimination | None = None) -> Floats:
        """The plain covariance times each column of a matrix."""
        parts, own = parts or self._parts, self._experiments * self._local
        local = vectors[:own].reshape(self._experiments, self._local, vectors.shape[1])
        shared = parts.shared @ (vectors[own:] - np.einsum("eli,elm->im", parts.coupling, local))
        return np.vstack([(parts.own @ local - parts.coupling @ shared).reshape(own, vectors.shape[1]), shared])

    def fixes(self, gradient: Floats) -> bool:
        """Whether the data, and not the ranges, bound the function with this column of derivatives."""
        return bool(
            (gradient * self.times(gradient)).sum() <= 2 * (gradient * self.times(gradient, self._stiffer)).sum()
        )

    def shifts(self, normal: Floats, parts: _Elimination) -> Floats:
        """Rows of standard normal numbers as rows with the covariance of an elimination."""
        own = self._experiments * self._local
        shared = matrix_root(parts.shared) @ normal[:, own:].T
        local = matrix_root(parts.own) @ normal[:, :own].T.reshape(self._experiments, self._local, len(normal))
        return np.vstack([(local - parts.coupling @ shared).reshape(own, len(normal)), shared]).T

    def disagreement(self) -> Floats:
        """Columns whose squares add up to the covariance that comes from experiments differing, over all unknowns."""
        parts, root = self._parts, matrix_root(self._parts.shared)
        if not self._expected:
            return np.zeros((len(self.vector), 0))
        expected = sum(own @ own.T for own in self._expected) * self.mean_inflation
        scale = np.sqrt(parts.shared.diagonal())[:, None]
        whiten = np.linalg.pinv(root / scale) / scale.T
        values, vectors = np.linalg.eigh(whiten @ (self._pulls.T @ self._pulls - expected) @ whiten.T)
        shared = root @ vectors[:, values > 0] * np.sqrt(values[values > 0])
        return np.vstack([(-parts.coupling @ shared).reshape(self._experiments * self._local, shared.shape[1]), shared])

    def rise(self, shifts: Floats) -> Floats:
        """The expected rise in the sum of squares for each row, if each experiment's own unknowns follow the shared."""
        shared, reduced = shifts[:, self._experiments * self._local :], self._parts.reduced
        return ((shared @ (reduced.T @ reduced)) * shared).sum(axis=1)

    @property
    def mean_inflation(self) -> float:
        """The correction for the noise levels' degrees of freedom, averaged over the fitted directions."""
        return float(np.average(self._inflation[self._group], weights=np.abs(self._parts.leverage) + 1e-300))
