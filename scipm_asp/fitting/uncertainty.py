"""How far to trust a model's values: intervals, profiles, the covariance, and draws for forecasts."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import chdtri, stdtrit

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.kernel.layout import LANES
from scipm_asp.estimation.problem import EstimationProblem
from scipm_asp.estimation.types import Values
from scipm_asp.expressions.derivative import partials, primitive
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr, names, walk
from scipm_asp.fitting.curvature import Curvature, Spread
from scipm_asp.fitting.profiles import BetterFit, End, Profiler
from scipm_asp.fitting.sampling import draws
from scipm_asp.full_names import FullName, base_of
from scipm_asp.library.types import BY_EXPERIMENT, Parameter

_LEVEL = 0.975  # the upper end of a 95% interval
_PROFILE_SECONDS = 1.5  # nominal, for all of a model's intervals
_PROFILED_INITIAL = 12  # where there are more initial values than this, they keep the quicker intervals
_ROUND_SIMULATIONS = 20  # about how many each end needs
_CURVE_POINTS, _SENSITIVE_CURVE_POINTS = 10, 25  # on each side of a drawn profile
_CURVE_REACH = 1.4  # as a multiple of the way to the interval's end
_SPAN_POINTS = 201  # across an interval, at which a derived quantity is computed in case it turns there


class Estimate(NamedTuple):
    """A fitted value with its standard error and 95% interval, which is cut to its range.

    `experiment` counts from 0, and is None for a value that all experiments share. A value that is not `determined` is
    not identifiable: it has no standard error, and only ranges limit its interval. If no measurement depends on it,
    it is NaN. There are no intervals where the model is `sliding`: a state is held at a `when` threshold from both
    sides. The interval's `method` is "profile" or "curvature".
    """

    name: str
    experiment: int | None
    value: float
    standard_error: float | None
    low: float
    high: float
    on_bound: bool
    determined: bool
    sliding: bool
    method: Literal["profile", "curvature"] = "curvature"

    @property
    def note(self) -> str:
        if math.isnan(self.value):
            return "unknown: no measurement depends on it"
        doubt = (
            "no interval: a state is held at a threshold"
            if self.sliding
            else "not identifiable" * (not self.determined)
        )
        return "; ".join(filter(None, ["on a bound" * self.on_bound, doubt]))


class ProfileCurve(NamedTuple):
    """The `rise` in deviance at each of `values` when all else is fitted again.

    The 95% interval, from `low` to `high`, is where the rise is under `threshold`.
    """

    name: str
    experiment: int | None
    value: float
    values: Floats
    rise: Floats
    threshold: float
    low: float
    high: float


class Covariance(NamedTuple):
    """`matrix` has a row and a column for each of `names`, and NaN in those of values that are not identifiable."""

    names: list[str]
    matrix: Floats


def _wald(value: Any, error: Any, quantile: Any) -> tuple[Any, Any]:
    """The wider, on each side, of the usual interval and the one on a logarithmic scale that turns linear near 0."""
    with np.errstate(all="ignore"):
        knee = 2 * error + 1e-300
        centre, reach = np.arcsinh(value / knee), quantile * error / np.hypot(value, knee)
        low, high = knee * np.sinh(centre - reach), knee * np.sinh(centre + reach)
        return np.fmin(low, value - quantile * error), np.fmax(high, value + quantile * error)


def _has_pole(formula: Expr, spans: Mapping[str, Floats]) -> bool:
    """Whether it divides by a function of one parameter that changes sign within that parameter's span."""
    divisors = [node.args[1] for node in walk([formula]) if node.op == "div" and len(names(node.args[1])) == 1]
    return any((own < 0).any() and (own > 0).any() for own in evaluate(divisors, spans))


class Uncertainty:
    """The uncertainty of these `values` of a `problem`, whose trajectory may be `sensitive`, as in chaos."""

    def __init__(self, problem: EstimationProblem, values: Values, sensitive: bool = False) -> None:
        self.problem, self.values, self._vector = problem, values, problem.vector(values)
        self._sensitive = sensitive
        self._compiled = problem.compiled(expected_information=True)
        fitted = not problem.prepared.problem.guesses_only
        self._curvature = Curvature.at(problem, self._vector, self._compiled) if fitted else None
        self._places = {(u.name, u.experiment): k for k, u in enumerate(problem.unknowns)}

    @cached_property
    def _spread(self) -> Spread:
        if not self._curvature:
            return Spread(*np.full((4, len(self._vector)), math.inf))
        found = self._curvature.of_unknowns()
        if self._sensitive:
            plain = self._curvature.unsquared_variances()
            return found._replace(
                plain=np.where(plain < math.inf, plain, found.plain), variance=found.variance * plain / found.plain
            )
        return found._replace(variance=np.where(self._curvature.identifiable, found.variance, math.inf))

    @cached_property
    def _quick_ends(self) -> Floats:
        box, error = self.problem.box, np.sqrt(self._spread.variance)
        return box.clip(np.array(_wald(self._vector, error, stdtrit(np.minimum(self._spread.dof, 1e6), _LEVEL))))

    def _threshold(self, k: int) -> float:
        """The rise in deviance at which the interval has the corrected width where the likelihood is quadratic."""
        plain, variance, dof, sample = (float(part[k]) for part in self._spread)
        assert self._curvature
        inflation = variance / plain if variance < math.inf else self._curvature.mean_inflation
        return sample * math.log1p(float(stdtrit(dof, _LEVEL)) ** 2 * inflation / sample)

    def _ends(self, profiler: Profiler, unknowns: list[int]) -> list[End]:
        assert self._curvature
        box, ends = self.problem.box, list[End]()
        unit = np.hypot(self._vector, box.knee) * box.span
        chosen = (np.arange(len(unit))[:, None] == unknowns).astype(float)
        paths = (
            self._curvature.times(chosen, self._curvature.with_ridge(1 / unit**2 + 1e30 * self.problem.held))
            / unit[:, None]
        )
        for k, path in zip(unknowns, paths.T, strict=True):
            threshold = self._threshold(k)
            reach = math.sqrt(threshold * self._spread.plain[k]) / unit[k]
            ends += (profiler.end(k, sign, threshold, reach, path / path[k]) for sign in (-1, 1))
        return ends

    @cached_property
    def _profiler(self) -> Profiler:
        return Profiler(self.problem, self._vector)

    @cached_property
    def better_fit(self) -> BetterFit | None:
        """A fit that beats this one, if the profiles behind the intervals came across any."""
        return self._profiler.better_fit() if self._curvature and self._profile_ends else None

    @cached_property
    def _profile_ends(self) -> dict[int, tuple[End, End]]:
        """The ends of the intervals that profiles give within their time."""
        unknowns = self.problem.unknowns
        wanted = [k for k, u in enumerate(unknowns) if u.kind != "noise" and not u.bounds.fixed]
        if sum(unknowns[k].kind == "initial" for k in wanted) > _PROFILED_INITIAL:
            wanted = [k for k in wanted if unknowns[k].kind != "initial"]
        if not self._curvature or not wanted or self._sensitive:
            return {}
        profiler, found = self._profiler, {}
        affordable = int(_PROFILE_SECONDS * LANES / (2 * _ROUND_SIMULATIONS * profiler.cost + 1e-9))
        # Where time is short, it goes to the values whose curvature is the least reliable guide.
        wanted = sorted(wanted, key=lambda k: -self._spread.plain[k] / (self._vector[k] ** 2 + 1e-300))[:affordable]
        if len(wanted) >= min(LANES // 2, len(unknowns)) or affordable > len(wanted):
            ends = self._ends(profiler, wanted)
            profiler.find(ends, 2 * _PROFILE_SECONDS)
            pairs = zip(ends[::2], ends[1::2], strict=True)
            found = {a.unknown: (a, b) for a, b in pairs if a.found and b.found}
        return found

    def _level(self, name: str, value: float, bounds: Parameter) -> tuple[float, float, float]:
        """A noise level that was found in closed form has a chi-squared distribution."""
        counts = dict(zip((pool.name for pool in self.problem.likelihood.pools), self.problem.counts, strict=True))
        if name not in counts or not self._curvature:
            return math.inf, bounds.low, bounds.high
        dof = max(counts[name] * (1 - self.problem.k / self.problem.prepared.observations), 1.0)
        low, high = (value * math.sqrt(counts[name] / chdtri(dof, tail)) for tail in (1 - _LEVEL, _LEVEL))
        return value / math.sqrt(2 * dof), max(low, bounds.low), min(high, bounds.high)

    def _estimate(self, name: str, experiment: int | None, value: float, bounds: Parameter, profiles: bool) -> Estimate:
        k = self._places.get((name, experiment))
        profiled = profiles and k in self._profile_ends
        if k is None:
            error, low, high = self._level(name, value, bounds)
        else:
            error = math.sqrt(self._spread.variance[k])
            low, high = (
                map(self._profiler.value, self._profile_ends[k]) if profiled else self._quick_ends[:, k].tolist()
            )
        ends = [low > bounds.low, high < bounds.high]
        if profiled and k is not None and error == math.inf:
            # Along a flat ridge, as for a product of two values, an end may be set by the other value's range alone.
            pairs = zip(ends, self._profile_ends[k], strict=True)
            ends = [own and not self._profiler.ends_a_ridge(end) for own, end in pairs]
        determined = all(ends) or (any(ends) and (error < math.inf or value in (bounds.low, bounds.high)))
        known = error if determined and error < math.inf else None
        on_bound, method = value in (bounds.low, bounds.high), "profile" if profiled else "curvature"
        return Estimate(name, experiment, value, known, low, high, on_bound, determined, self._compiled.slid, method)  # type: ignore[arg-type]

    def estimates(self, profiles: bool) -> list[Estimate]:
        """Every fitted value: the parameters and shared initial values, then each experiment's own."""
        problem, values, data = self.problem, self.values, self.problem.prepared.problem.data
        found = [
            self._estimate(name, None, value, problem.system.parameters[base_of(name)], profiles)
            for name, value in values.parameters.items()
        ]
        own = {
            (state, None if bounds.shared else e): (initial[state], Parameter(bounds.low, bounds.high))
            for e, initial in enumerate(values.initial)
            for state, bounds in data.fitted_initial.items()
            if state not in data.experiments[e].initial
        }
        return found + [
            self._estimate(*key, *own[key], profiles) for key in sorted(own, key=lambda key: key[1] is not None)
        ]

    def derived(self, name: str, formula: Expr, symbols: Mapping[str, str], estimates: list[Estimate]) -> Estimate:
        """A `formula` of parameters, each of which has its value under its name in `symbols`."""
        own = {estimate.name: estimate for estimate in estimates}
        point = {key: own[source].value for key, source in symbols.items()}
        slopes = partials(primitive(formula))
        value, *gradient = map(float, evaluate([formula, *slopes.values()], point))
        unbounded = Estimate(name, None, value, None, -math.inf, math.inf, False, False, self._compiled.slid)
        if not symbols:
            return unbounded._replace(standard_error=0.0, low=value, high=value, determined=True)
        places = [self._places.get((symbols[key], None)) for key in slopes]
        if not self._curvature or None in places or not np.isfinite([value, *gradient]).all():
            return unbounded
        whole, shared = (
            np.zeros((len(self._vector), 1)),
            len(self._vector) - self.problem.layout.breadth + self.problem.layout.local,
        )
        whole[places, 0] = gradient  # type: ignore[index]
        direction = self._curvature.times(whole)[:, 0]
        if not self._curvature.fixes(whole):
            return unbounded
        spread = self._curvature.of_shared(whole[shared:])
        plain = float(direction @ whole[:, 0])
        error = math.sqrt(plain * spread.variance[0] / spread.plain[0] if spread.plain[0] else plain)
        quantile = float(stdtrit(spread.dof[0], _LEVEL))
        spans = {key: np.linspace(own[source].low, own[source].high, _SPAN_POINTS) for key, source in symbols.items()}
        if _has_pole(formula, spans):
            return unbounded
        if len(symbols) == 1:  # its one parameter's interval carries over
            reached = np.append(evaluate([formula], spans)[0], value)
        else:
            reached = np.array(_wald(value, error, quantile))
        low, high = float(np.nanmin(reached)), float(np.nanmax(reached))
        on_bound = all(own[source].on_bound for source in symbols.values())
        return unbounded._replace(standard_error=error, low=low, high=high, on_bound=on_bound, determined=True)

    def profile(self, name: str, experiment: int | None) -> ProfileCurve | None:
        """None if the value has no profile: the kernel does not fit it, or there is no curvature to begin from."""
        if (k := self._places.get((name, experiment))) is None or not self._curvature or self.problem.held[k]:
            return None
        profiler, box = Profiler(self.problem, self._vector, self._sensitive), self.problem.box
        ends = self._ends(profiler, [k])
        paths = [end.direction for end in ends]
        if not self._sensitive:  # only short steps can follow a chaotic valley, so there the curvature gives the ends
            profiler.find(ends, math.inf)
        each_side = _SENSITIVE_CURVE_POINTS if self._sensitive else _CURVE_POINTS
        steps = np.array([end.sign * min(_CURVE_REACH * end.distance, end.room) / each_side for end in ends])
        here, moves = np.tile(profiler.centre, (2, 1)), np.array(paths) * np.abs(steps)[:, None]
        points = {float(self._vector[k]): 0.0}
        for count in range(1, each_side + 1):
            starts = np.vstack([here + moves, here])
            starts[:, k] = profiler.centre[k] + count * np.tile(steps, 2)
            rises, positions = profiler.rises(starts, [k] * 4)
            best = np.arange(2) + 2 * (rises[2:] < rises[:2])
            here, moves = positions[best], positions[best] - here
            points = dict(zip(box.value(here)[:, k].tolist(), rises[best].tolist(), strict=True)) | points
        values, rise = np.array(sorted(points.items())).T
        low, high = self._quick_ends[:, k].tolist() if self._sensitive else map(profiler.value, ends)
        return ProfileCurve(name, experiment, float(self._vector[k]), values, rise, self._threshold(k), low, high)

    def covariance(self) -> Covariance:
        """Over the fitted values of the model, with the squared standard errors on its diagonal."""
        unknowns, experiments = self.problem.unknowns, self.problem.prepared.problem.data.experiments
        shown = [k for k, u in enumerate(unknowns) if u.kind != "noise" and not u.bounds.fixed]
        labels = [
            u.name
            if u.experiment is None or len(experiments) == 1
            else str(FullName.parse(u.name).in_group(BY_EXPERIMENT, experiments[u.experiment].name))
            for u in map(unknowns.__getitem__, shown)
        ]
        if not self._curvature:
            return Covariance(labels, np.full((len(shown), len(shown)), math.nan))
        excess = self._curvature.disagreement()[shown]
        chosen = (np.arange(len(unknowns))[:, None] == shown).astype(float)
        matrix = self._curvature.times(chosen)[shown] * self._curvature.mean_inflation + excess @ excess.T
        variance = self._spread.variance[shown]
        scale = np.sqrt(np.where(variance < math.inf, variance, math.nan) / matrix.diagonal())
        return Covariance(labels, (matrix + matrix.T) / 2 * np.outer(scale, scale))

    def draws(self, count: int, seed: int) -> list[Values]:
        """Values that follow the likelihood. They are all the fitted ones where there is no curvature."""
        if not self._curvature:
            return [self.values] * count
        vectors = draws(self._curvature, self._spread, count, np.random.default_rng(seed), self._sensitive)
        return [self.problem.replaced(self.values, vector) for vector in vectors]
