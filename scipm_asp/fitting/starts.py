"""Where descents begin: at random, at related structures' values, or near the best so far."""

import math
from collections.abc import Sequence

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.estimation.problem import EstimationProblem
from scipm_asp.estimation.types import Values
from scipm_asp.estimation.unknowns import Unknown
from scipm_asp.full_names import FullName

# The shares of random values that are drawn on the linear scale, and put at the top of their range, where optima
# often are. The rest are drawn on the search scale.
_LINEAR, _AT_TOP = 0.25, 0.2
_LIKE_DATA = 0.7  # the share of measured states' random initial values that are one of their measurements
_REDRAWN = 0.3
_JITTER = 0.03
_CALMING = 8  # decades
# Toward both ends of a range of so many decades, a parameter stops mattering, and a descent cannot bring it back. So
# each start draws such values from the middle of their ranges, out to a random share of the way.
_VAST, _LEAST_REACH = 4 * math.log(10), 0.3
_BOUNDLESS = 12 * math.log(10)  # a wider range stands for any value, and the nearest starts treat it as this wide
_FAVOUR = 2.5  # the power by which hops favour the better parents
_FEW = 2  # about so many values are redrawn in the smallest hop
_EDGE = 0.15  # of a range on the search scale
_HOP_SPREADS, _HOP_SHARES = (0.03, 0.15), (0.2, 0.7)
_RELATIVE_NOISE = 0.5  # where a parameter of an sd formula starts if it is a share of the value


def _namesake(name: str) -> str:
    """A parameter's name without its process."""
    return name.removeprefix(FullName.parse(name).process)


class Starts:
    """The noise's own unknowns always start at their values in `around`, or else at typical ones: `noise`."""

    def __init__(
        self, problem: EstimationProblem, seed: list[int], around: Values | None = None, central: bool = True
    ) -> None:
        self._problem, self._box, self._rng = problem, problem.box, np.random.default_rng(seed)
        measured, unknowns = problem.prepared.measured, problem.unknowns
        self._measured = {
            k: measured[u.name] for k, u in enumerate(unknowns) if u.kind == "initial" and u.name in measured
        }
        self._first = np.full(len(unknowns), np.nan)
        for k, own in self._measured.items():
            self._first[k] = own.first[unknowns[k].experiment or 0]
        self._guesses = np.array([np.nan if u.bounds.guess is None else u.bounds.guess for u in unknowns])
        self.noise = np.full(len(unknowns), np.nan)
        for k in np.flatnonzero(problem.of_noise).tolist():
            known = unknowns[k].of(around) if around and around.noise_model == problem.noise else np.nan
            self.noise[k] = next(v for v in (known, self._guesses[k], self._typical_noise(unknowns[k])) if v == v)
        self._vast = (self._box.low > 0) & (self._box.span > _VAST) & central
        self._guessed = bool(np.isfinite(self._guesses[~problem.of_noise]).any())

    def _typical_noise(self, unknown: Unknown) -> float:
        """For a parameter of an sd formula, the spread of the data that it describes."""
        readers = [own for own in self._problem.prepared.measured.values() if unknown.source in own.sd_reads]
        relative = any(
            own.variable.noise.family in ("lognormal", "log-laplace") or own.name in own.sd_reads for own in readers
        )
        spread = _RELATIVE_NOISE if relative or not readers else max(float(own.values.std()) for own in readers)
        return min(max(spread, unknown.bounds.low), unknown.bounds.high)

    def _finished(self, values: Floats) -> Floats:
        return self._box.clip(np.where(self._problem.of_noise, self.noise, values))

    def guessed(self) -> Floats:
        """The library's guesses, and for measured states their first measurement. NaN for the rest."""
        first = self._box.clip(self._first)
        return np.where(self._problem.held, self._box.low, np.where(np.isnan(self._guesses), first, self._guesses))

    def completed(self, known: Sequence[Values]) -> Floats:
        """These values as vectors, with guesses or random numbers for what they lack."""
        vectors = np.array([self._problem.vector(values) for values in known]).reshape(len(known), len(self._first))
        return (
            np.where(np.isnan(vectors), self.random(len(known), 1.0), vectors) if np.isnan(vectors).any() else vectors
        )

    def random(self, count: int, at_data: float) -> Floats:
        """In a share `at_data`, measured states begin at their first measurement. The first start has the guesses."""
        box, first = self._box, self._first
        uniform, kind = self._rng.random((2, count, len(first)))
        values = np.where(kind < _LINEAR, box.low + uniform * (box.high - box.low), box.value(uniform))
        values = np.where(kind > 1 - _AT_TOP, box.high, values)
        if self._vast.any():
            reach = self._rng.uniform(_LEAST_REACH, 1, (count, 1))
            reach = reach * np.minimum(_BOUNDLESS / box.span, 1) ** (reach < (1 + _LEAST_REACH) / 2)
            middle = box.position(np.sqrt(np.abs(box.low)) * np.sqrt(np.abs(box.high)))
            values = np.where(self._vast, box.value(middle + reach * (uniform - 0.5)), values)
        if (measured := np.isfinite(first)).any():
            guess = box.value(uniform)
            for k, own in self._measured.items():
                levels = own.sorted_means[(uniform[:, k] * len(own.sorted_means)).astype(int)]
                guess[:, k] = np.where(kind[:, k] < _LIKE_DATA, levels, guess[:, k])
            guess = np.where(self._rng.random((count, 1)) < at_data, first, guess)
            values = np.where(measured, guess, values)
        if self._guessed and at_data:
            values[:1] = np.where(np.isnan(guessed := self.guessed()), values[:1], guessed)
        return self._finished(values)

    def warm(self, warm_starts: Sequence[Values], each: int) -> Floats:
        """Several starts for each warm start, which keep its values and differ in those that it lacks.

        In the first two, these are as near 0 as they go, which as a rule switches off what they govern; in the others
        they are random. All but the first borrow some from a namesake on the same entities in another process.
        """
        problem = self._problem
        known = np.array([problem.vector(values) for values in warm_starts])[:, None]
        wanted = [_namesake(unknown.name) for unknown in problem.unknowns]
        offers = [{_namesake(name): value for name, value in values.parameters.items()} for values in warm_starts]
        borrowed = np.array([[offer.get(name, np.nan) for name in wanted] for offer in offers])[:, None]
        fresh = self.random(len(warm_starts) * each, 1.0).reshape(len(warm_starts), each, -1)
        fresh[:, :2] = np.where(np.isfinite(self._first), self._first, 0.0)
        borrows = self._rng.random(fresh.shape) < np.append([0, 1], np.linspace(1, 0.3, each - 2))[:, None]
        fresh = np.where(borrows & np.isfinite(borrowed), borrowed, fresh)
        starts = self._finished(np.where(np.isfinite(known), known, fresh)).reshape(-1, len(wanted))
        return np.array(list({start.tobytes(): start for start in starts}.values()))

    def calmed(self, values: Floats) -> Floats:
        """The points with their parameters ever nearer to 0, which as a rule slows the dynamics."""
        factors = np.logspace(-1, -_CALMING, len(values))[:, None]
        parameters = np.array([unknown.kind == "parameter" for unknown in self._problem.unknowns])
        return self._finished(np.where(parameters, factors * values, values))

    def jittered(self, values: Floats) -> Floats:
        spread = _JITTER * self._rng.uniform(0.3, 2, (len(values), 1))
        return self._box.value(self._box.position(values) + spread * self._rng.standard_normal(values.shape))

    def moved(self, parents: Floats, count: int) -> Floats:
        """Hops from some optima, best first. Each kind of hop has found optima that the others missed."""
        box, rng = self._box, self._rng
        positions = box.position(parents)
        chosen = (len(parents) * rng.random(count) ** _FAVOUR).astype(int)
        own, mate = positions[chosen], positions[rng.integers(len(parents), size=count)]
        drawn, order = box.position(self.random(count + 1, 0.3)[1:]), rng.random(own.shape)
        few = (order < _FEW / own.shape[1]) | (order == order.min(axis=1, keepdims=True))
        noise = rng.standard_normal(own.shape)
        hops = [
            np.where(few, drawn, own),
            np.where(order < _REDRAWN, drawn, own),
            own + rng.uniform(*_HOP_SPREADS, (count, 1)) * noise,
            own + rng.uniform(*_HOP_SHARES, (count, 1)) * (drawn - own),
            np.where((np.abs(own - 0.5) > 0.5 - _EDGE) & (order > _REDRAWN), drawn, own + _JITTER * noise * few),
            np.where(order < 0.5, own, mate) + _JITTER * noise,
        ]
        moved = np.array(hops)[np.arange(count) % len(hops), np.arange(count)]
        return np.where(self._problem.of_noise, parents[chosen], box.value(moved))
