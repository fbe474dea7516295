"""Subset selection in a linear least-squares problem whose columns come in groups, one group for each candidate."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.structure import Instance, Structure

Subset = tuple[int, ...]  # sorted places of candidates

MAX_COLUMNS = 1500  # that callers should bring. Memory grows with the square of this
_RIDGE = 1e-11
_DEPENDENT = 1e-8  # a column adds nothing if no more than this share of its square lies outside those before it
_BEAM = 48  # subsets of each size that are expanded, if they are small enough for `_BEAM_COLUMNS`
_BEAM_COLUMNS = 4000
_SWEEPS = 3
_KEPT = 80  # subsets that a search gives
_REACH = 3  # how far above the best subset's size the search looks
_GROWTH = 40  # the most candidates that one search adds


class Candidate(NamedTuple):
    """An instance's `columns`: first its whole effect, then the directions in which its parameters can change that.

    `penalty` is what it adds to a score by being there. Unless it is `reversible`, its effect cannot change sign.
    """

    instance: Instance
    columns: Sequence[int]
    penalty: float
    reversible: bool


def orthonormal(gram: Floats) -> Floats:
    """The combinations of columns that Gram-Schmidt gives, from their products. Dependent columns are left out."""
    basis = np.zeros((len(gram), 0))
    for k in np.flatnonzero(np.diag(gram) > 0):
        column = np.eye(len(gram))[k] - basis @ (basis.T @ gram[k])
        if (square := column @ gram @ column) > _DEPENDENT * gram[k, k]:
            basis = np.column_stack([basis, column / np.sqrt(square)])
    return basis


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


class Regression:
    """Scores subsets of candidates: a deviance plus their penalties. Candidates of one instance exclude each other.

    Args:
        candidates: The candidates.
        gram: The products of all columns with each other.
        cross: The products of the columns with the target.
        deviance: The deviance of subsets, from how much of the target's square they explain.
    """

    def __init__(
        self, candidates: Sequence[Candidate], gram: Floats, cross: Floats, deviance: Callable[[Floats], Floats]
    ) -> None:
        self.candidates, self._deviance = candidates, deviance
        bases = [orthonormal(gram[np.ix_(own.columns, own.columns)]) for own in candidates]
        # Every group is made orthonormal and padded to one width, so that many subsets can be solved at once.
        self._width = width = max(1, *(basis.shape[1] for basis in bases))
        self._basis = np.zeros((len(gram), len(candidates) * width))
        for place, (own, basis) in enumerate(zip(candidates, bases, strict=True)):
            self._basis[own.columns, place * width : place * width + basis.shape[1]] = basis
        self._gram, self._cross = self._basis.T @ gram @ self._basis, cross @ self._basis
        np.fill_diagonal(self._gram, 1 + _RIDGE)
        self._penalties = np.array([own.penalty for own in candidates])
        self._one_way = np.array([not own.reversible for own in candidates])
        self._first = {own.instance: place for place, own in reversed(list(enumerate(candidates)))}
        self._owners = np.array([self._first[own.instance] for own in candidates])

    def _columns(self, members: np.ndarray) -> np.ndarray:
        return (members[..., None] * self._width + np.arange(self._width)).reshape(len(members), -1)

    def _solve(self, members: np.ndarray, right: Floats) -> Floats:
        columns = self._columns(members)
        return np.linalg.solve(self._gram[columns[:, :, None], columns[:, None, :]], right[columns])

    def scores(self, subsets: Sequence[Subset]) -> tuple[Floats, Floats]:
        """The scores of subsets of one size, and whether each needs an effect of the wrong sign."""
        members = np.array(subsets, int)
        solution = self._solve(members, self._cross[:, None])[..., 0]
        explained = (solution * self._cross[self._columns(members)]).sum(axis=1)
        reversed_ = ((solution[:, :: self._width] < 0) & self._one_way[members]).any(axis=1)
        return self._deviance(explained) + self._penalties[members].sum(axis=1), reversed_

    def coefficients(self, subset: Subset) -> Floats:
        """The least-squares factor of each of the given columns."""
        members = np.array([subset], int)
        return self._basis[:, self._columns(members)[0]] @ self._solve(members, self._cross[:, None])[0, :, 0]

    def _grown(self, subsets: Sequence[Subset], count: int) -> Iterable[Subset]:
        """The best subsets that have one more candidate than one of these, the best first."""
        members, shape = np.array(subsets, int), (len(subsets), -1, len(self.candidates), self._width)
        columns = self._columns(members)
        solved, rows, own = self._solve(members, self._gram), self._gram[columns], self._cross[columns]
        cross = (self._cross - np.einsum("sp,spc->sc", own, solved)).reshape(shape)[:, 0, :, :, None]
        before = (own * self._solve(members, self._cross[:, None])[..., 0]).sum(axis=1)
        shape = (len(subsets), columns.shape[1], *shape[2:])
        overlap = rows.reshape(shape).transpose(0, 2, 3, 1) @ solved.reshape(shape).transpose(0, 2, 1, 3)
        gram = (1 + 10 * _RIDGE) * np.eye(self._width) - overlap
        step = cross / gram if self._width == 1 else np.linalg.solve(gram, cross)
        scores = self._deviance(before[:, None] + (step * cross).sum(axis=(2, 3)))
        scores += self._penalties + self._penalties[members].sum(axis=1)[:, None]
        scores[(self._owners[members][:, :, None] == self._owners).any(axis=1)] = np.inf
        scores[(step[:, :, 0, 0] < 0) & self._one_way] = np.inf
        order = np.argsort(scores, axis=None, kind="stable")[: min(count, np.isfinite(scores).sum())]
        places = zip(*np.unravel_index(order, scores.shape), strict=True)
        return (tuple(sorted((*subsets[subset], int(added)))) for subset, added in places)

    def subset(self, instances: Iterable[Instance]) -> Subset:
        """The first candidate of each of these instances that has one."""
        return tuple(sorted(self._first[instance] for instance in instances if instance in self._first))

    def instances(self, subset: Subset) -> Structure:
        return Structure(self.candidates[place].instance for place in subset)

    def search(self, start: Subset, admits: Callable[[Structure], bool]) -> dict[Structure, tuple[float, Subset]]:
        """Good sets of instances with their scores and subsets, in order, by a beam search up and down the sizes.

        The best of each size is among them, since a limit on the size of structures may need it.

        Args:
            start: Where the search begins.
            admits: Whether instances may stand together.
        """
        beam = int(np.clip(_BEAM_COLUMNS // len(self._gram), 4, _BEAM))
        levels: dict[int, dict[Structure, tuple[float, Subset]]] = {}
        seen, expanded = set[Subset](), set[Subset]()

        def take(offers: Iterable[Subset], most: int, any_sign: bool = False) -> None:
            fresh = [subset for subset in dict.fromkeys(offers) if subset not in seen]
            seen.update(fresh)
            scores, reversed_ = self.scores(fresh) if fresh else (np.zeros(0), np.zeros(0))
            for place in np.argsort(scores, kind="stable"):
                if most and (any_sign or not reversed_[place]) and admits(own := self.instances(fresh[place])):
                    level, entry = levels.setdefault(len(own), {}), (float(scores[place]), fresh[place])
                    most -= own not in level
                    level[own] = min(entry, level.get(own, entry))

        def best_size() -> int:
            return min(levels, key=lambda size: min(levels[size].values()))

        def expand(size: int) -> None:
            leaders = [subset for _, subset in sorted(levels.get(size, {}).values())[:beam] if subset not in expanded]
            expanded.update(leaders)
            if leaders and size < min(best_size() + _REACH, len(start) + _GROWTH):
                take(self._grown(leaders, 8 * beam), beam)
            take((own[:k] + own[k + 1 :] for own in leaders for k in range(size)), beam)

        take([()], 1)
        take([start], 1, any_sign=True)
        size = len(start)
        for _ in range(_SWEEPS):
            while size <= max(levels):
                expand(size)
                size += 1
            while size > 0:
                size -= 1
                expand(size)
        found = sorted((entry, own) for level in levels.values() for own, entry in level.items())
        best_of_size = {min(level.values()) for level in levels.values()}
        return {own: entry for place, (entry, own) in enumerate(found) if place < _KEPT or entry in best_of_size}
