"""95% bands round a simulation, from doubt about the fitted values and the structure, and from noise if asked."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import PRECISE
from scipm_asp.estimation.types import Values
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import Expr, symbol
from scipm_asp.results.model import Model
from scipm_asp.results.ranking import weights_of
from scipm_asp.results.run import Run
from scipm_asp.results.simulator import ACCUMULATED, Overrides, Request, Simulator
from scipm_asp.structure import Structure

DRAWS = 400  # ten of them lie beyond each end, which puts an end within about 7% of its distance from the middle
SHARES = 50  # the weight is dealt to the models in so many equal shares, as each model has a cost of its own
_TAIL = 0.025
_ACCURACY = PRECISE._replace(tolerance=1e-6)
_BATCH = 5_000_000  # values that are simulated at once, unless one experiment has more
_FOR_NOISE = "sd"  # keys the simulated values that stated sds read

Shares = Sequence[tuple[Model, int]]


class Band(NamedTuple):
    """At each time, the draws' standard deviation and the ends of their middle 95%."""

    sd: Floats
    low: Floats
    high: Floats


def shares_of(run: Run[Any], top: int = 0, keep: Callable[[Structure], bool] | None = None) -> Shares:
    """The first `top` models, or all for 0, that pass the test `keep`, each with its whole shares of their weight."""
    models = (run.models.where(keep) if keep else run.models)[: top or None]
    reached = np.cumsum(weights_of([entry for entry, _ in models.places], run.rank))
    dealt = Counter(np.searchsorted(reached, (np.arange(SHARES) + 0.5) / SHARES).tolist())
    return [(models[place], count) for place, count in dealt.most_common()]


def _stacked(draws: Sequence[Values]) -> Values:
    """Many sets of values as one whose numbers are arrays."""

    def arrays(parts: Sequence[dict[str, float]]) -> dict[str, Any]:
        return {name: np.array([part[name] for part in parts]) for name in parts[0]}

    initial = [arrays(own) for own in zip(*(draw.initial for draw in draws), strict=True)]
    return draws[0]._replace(parameters=arrays([draw.parameters for draw in draws]), initial=initial)


def _spread(draws: Floats) -> Band:
    """A draw that could not be simulated may lie beyond either end. If too many may, the ends are not known."""
    ordered, failed = np.sort(draws, axis=0), np.isnan(draws).sum(axis=0)
    beyond, times = int(_TAIL * (len(draws) + 1)) - 1, np.arange(draws.shape[1])
    known = failed <= beyond
    with np.errstate(all="ignore"):
        middle = ordered[(len(draws) - failed) // 2 - 1, times]
        sd = np.where(np.isnan(draws), middle, draws).std(axis=0)
    parts = sd, ordered[np.maximum(beyond - failed, 0), times], ordered[-1 - beyond]
    return Band(*(np.where(known, part, np.nan) for part in parts))


def _batches(requests: Sequence[Request], width: int) -> Iterator[Sequence[Request]]:
    step = max(_BATCH // (width * max(len(request.experiment.time) for request in requests)), 1)
    return (requests[first : first + step] for first in range(0, len(requests), step))


def _stated_sds(model: Model) -> dict[str, Expr]:
    """The sds that a simulation can compute: those that read no error bars, of errors that do not carry over."""
    pairs = zip(model.prepared.measured.values(), model.problem.noise, strict=True)
    return {own.name: own.sd for own, noise in pairs if own.sd and not own.columns and not noise.carry}


def _with_noise(model: Model, columns: dict[Any, Floats], place: int, rng: np.random.Generator) -> dict[str, Floats]:
    """The observed variables among simulated `columns`, as they might be measured in the experiment at `place`."""
    found, stated = {}, _stated_sds(model)
    for name, own in model.prepared.measured.items():
        key = name + ACCUMULATED * own.variable.accumulate
        if name in stated:
            known = {read: columns[_FOR_NOISE, read] for read in own.sd_reads} | {own.quantity.name: columns[key]}
            scale = np.broadcast_to(evaluate([stated[name]], known)[0], columns[key].shape)
        else:
            scale = model.residuals.noise_scale(name, columns[key], place)
        found[key] = model.residuals.with_noise(name, columns[key], scale, rng)
    return found


class Bands:
    """Draws of the models' values, in proportion to their `shares`, of which the first is the largest.

    They are not `available` if that model's values were fitted but have no intervals, or were only guessed.
    """

    def __init__(self, shares: Shares, draws: int = DRAWS) -> None:
        each, leader = draws // sum(count for _, count in shares), shares[0][0]
        drawn = [(model, model.draws(each * count)) for model, count in shares]
        self.available = not leader.problem.unknowns or drawn[0][1][0] is not leader.values
        self._draws = [(model, _stacked(own), len(own)) for model, own in drawn]
        self.count = sum(count for _, _, count in self._draws)

    def of(
        self, requests: Sequence[Request], names: Sequence[str], overrides: Overrides, noise: bool = False
    ) -> list[dict[str, Band]]:
        """For each request, the spread of each variable. With `noise`, that of a measurement where it has any."""
        measured, rng = self._draws[0][0].prepared.measured, np.random.default_rng(0)
        more = {(_FOR_NOISE, read): symbol(read) for own in measured.values() for read in own.sd_reads if noise}
        simulators = [Simulator(model, names, overrides, more) for model, _, _ in self._draws]
        found = []
        for batch in _batches(requests, self.count * len(names)):
            parts: list[dict[str, list[Floats]]] = [{name: [] for name in names} for _ in batch]
            for simulator, (model, values, count) in zip(simulators, self._draws, strict=True):
                outcomes = simulator.run(batch, values, count, _ACCURACY)
                for own, request, (columns, _, _) in zip(parts, batch, outcomes, strict=True):
                    columns |= _with_noise(model, columns, request.place, rng) if noise else {}
                    for name in names:
                        own[name].append(columns[name])
            found += [{name: _spread(np.concatenate(rows)) for name, rows in own.items()} for own in parts]
        return found


def band_label(structure: bool, noise: bool = False) -> str:
    return f"95% band ({', '.join(['parameters', *['structure'] * structure, *['noise'] * noise])})"
