"""Scores and starting values without simulating: each measured state's equation is a regression in integral form."""

import math
import random
from collections import ChainMap
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, zip_longest

import numpy as np

from scipm_asp.data.types import Dataset, Floats
from scipm_asp.dynamics.system import Assembler
from scipm_asp.search.dictionary import Dictionary, WeakFit
from scipm_asp.search.integrals import Equations, Integrals
from scipm_asp.search.rates import Rates
from scipm_asp.space import Space
from scipm_asp.space.graphs import components
from scipm_asp.structure import Instance, Structure

_MEMORIES = (4.0, 8.0, 16.0, 16.0)  # in rows, for each pass. Later ones are weighted by the model of the one before
# Where rows are far apart, idle instances make up for the errors of the integrals. These costs keep them out.
_SURCHARGES = (8.0, 30.0, 100.0)
_STRIDE = 4  # rows for each window, in a second look at the data
_SMOOTHED = 60  # the fewest rows that leave enough such windows
_MOST_INSTANCES = 1500  # that are judged, since each takes some hundredths of a second
_DRAWS = 128  # of the values that a fit is not given
_CLIMB = 300  # the most neighbours that are fitted to mend what the linear regressions got wrong
_LEAST_MISFIT = 0.3  # in units of the noise, so that no one equation decides everything


def _charged(surcharge: float, estimate: WeakFit) -> float:
    return estimate.score + surcharge * len(estimate.structure)


class WeakForm:
    """Proposes structures from the states that are measured.

    Args:
        space: The valid structures.
        data: The measurements.
        assembler: Gives the structures' equations.
        penalties: What each instance adds to a score by being there.
        seed: For the draws of parameter values.
    """

    def __init__(
        self, space: Space, data: Dataset, assembler: Assembler, penalties: Mapping[Instance, float], seed: int
    ) -> None:
        variables = space.library.variables
        states = [name for name in sorted(data.columns) if variables[name].kind == "state"]
        self._integrals = Integrals(data, [name for name in states if not variables[name].accumulate])
        self._space, self._assembler, self._penalties, self._seed = space, assembler, penalties, seed
        some = random.Random(seed).sample(space.instances, min(len(space.instances), _MOST_INSTANCES))
        alone = {instance: self._rates(Structure([instance])) for instance in sorted(some)}
        self._alone = {instance: rates for instance, rates in alone.items() if rates.rates}
        self.judges_all = len(self._alone) == len(space.instances)
        self._equations: dict[str, Equations] = {}
        self._exact = False
        self.typical: dict[str, float] = {}  # plausible values of the instances that can be judged
        # Whether the measurements are of states alone, and their rates read no others.
        self.complete = len(self._integrals.states) == len(data.columns) and self._rates(Structure(alone)).complete

    def _rates(self, structure: Structure) -> Rates:
        return Rates(self._assembler.system(structure), self._integrals)

    def propose(self, count: int) -> list[WeakFit]:
        """Up to so many valid structures, the most promising first. There are none if no instance can be judged."""
        with np.errstate(all="ignore"):
            smooth = self._ranked(count // 2, _STRIDE, climb=False) if self._integrals.longest >= _SMOOTHED else []
            plain = self._ranked(count, 1, climb=self.complete)
        found = [own for pair in zip_longest(plain, smooth[: count // 2]) for own in pair if own]
        return [own for k, own in enumerate(found) if all(own.structure != e.structure for e in found[:k])][:count]

    def _ranked(self, count: int, stride: int, climb: bool) -> list[WeakFit]:
        """The best structure, then sparser ones, then the next best."""
        models: list[WeakFit] = []
        for memory in _MEMORIES if self._alone else ():
            self._weigh(memory, stride, models[-1] if models else None)
            if not self._equations:
                return []
            before = [self.estimate(model.structure, model.parameters) for model in models[-1:]]
            if not (found := list(chain(*self._select({0.0: 4, _SURCHARGES[0]: 2}, *before), before))):
                break
            models.append(min(found, key=partial(_charged, _SURCHARGES[0])))
            if before and models[-1].structure == before[0].structure:
                break
        if not models:
            return []
        best, *sparser = self._select({0.0: count, **dict.fromkeys(_SURCHARGES, 1)}, models[-1])
        if climb and not self._exact:
            best = self._climb([*best, models[-1]])
        return list({own.structure: own for own in (*best[:1], *chain(*sparser), models[-1], *best)}.values())

    def _weigh(self, memory: float, stride: int, model: WeakFit | None) -> None:
        """Weight the equations, with the noise that a model carries into the rates and the misfit that it leaves."""
        integrals, rates = self._integrals, self._rates(model.structure if model else Structure())
        values = np.array([model.parameters[name] for name in rates.names] if model else [])
        slopes: dict[str, dict[str, Floats]] = {state: {} for state in integrals.states}
        for other in (state for state in integrals.states if state in rates.reads):
            for state, slope in rates.slopes(values, other).items():
                slopes[state][other] = slope
        self._equations = {}
        for state in integrals.states:
            if (own := integrals.equations(state, memory, stride, slopes[state])).changes.any():
                left = own.changes - rates.changes(values[None], {state: own})[0]
                scale = max(float(np.sqrt(np.mean(left**2))), _LEAST_MISFIT) if model else 1.0
                self._equations[state] = Equations(own.changes / scale, [(n, m / scale) for n, m in own.matrices])

    def _dictionaries(self, model: WeakFit | None) -> Iterator[Dictionary]:
        """One for each block of equations that share instances."""
        places = {state: place for place, state in enumerate(self._equations)}
        fed = {one: [places[state] for state in rates.rates if state in places] for one, rates in self._alone.items()}
        links: dict[int, list[int]] = {}
        for own in fed.values():
            for place in own:
                links.setdefault(place, []).extend(own)
        for block in map(set, components(links)):
            rates = {instance: self._alone[instance] for instance, own in fed.items() if block.intersection(own)}
            equations = {state: own for state, own in self._equations.items() if places[state] in block}
            yield Dictionary(rates, equations, model, self._seed)

    def _select(self, counts: Mapping[float, int], model: WeakFit | None = None) -> list[list[WeakFit]]:
        """For each surcharge on instances, so many structures that clingo proposes from the regressions, in order."""
        dictionaries, known, rankings = list(self._dictionaries(model)), dict[Structure, WeakFit](), []
        blocks = [dictionary.search(self._space, self._penalties) for dictionary in dictionaries]
        self.typical = dict(ChainMap(*(dictionary.typical for dictionary in dictionaries)))
        self._exact = all(own.linear for own in dictionaries) and self.judges_all
        for surcharge, count in counts.items():
            weights = {instance: penalty + surcharge for instance, penalty in self._penalties.items()}
            costs = [{own: score + surcharge * len(own) for own, score in block.items()} for block in blocks]
            structures = self._space.propose(costs, weights, count) if blocks else []
            for structure in structures:
                if structure not in known:
                    known[structure] = self.estimate(structure, ChainMap(*(d.values(structure) for d in dictionaries)))
            found = [known[structure] for structure in structures if math.isfinite(known[structure].score)]
            rankings.append(sorted(found, key=partial(_charged, surcharge)))
        return rankings

    def _climb(self, estimates: list[WeakFit]) -> list[WeakFit]:
        """These and others, in order. Each move to a valid neighbour is tried in turn, and made if it helps."""
        found = {estimate.structure: estimate for estimate in estimates}
        best, most, origin = min(estimates, key=partial(_charged, 0)), len(found) + _CLIMB, None
        while origin != best.structure and len(found) < most:
            origin = best.structure
            neighbours = self._space.neighbours(origin, most - len(found), self._seed)
            for neighbour in sorted(neighbours, key=len):
                structure = Structure(set(best.structure) ^ set(origin) ^ set(neighbour))
                if structure not in found and structure in self._space:
                    found[structure] = self.estimate(structure, best.parameters)
                    best = min(best, found[structure], key=partial(_charged, 0))
        return sorted((own for own in found.values() if math.isfinite(own.score)), key=partial(_charged, 0))

    def estimate(self, structure: Structure, start: Mapping[str, float]) -> WeakFit:
        """Fit a structure in weak form, from the values that `start` has."""
        rates, equations = self._rates(structure), self._equations
        target = np.concatenate([own.changes for own in equations.values()])
        known = np.array([start.get(name, np.nan) for name in rates.names])
        starts = rates.draws(_DRAWS if np.isnan(known).any() else 1, np.random.default_rng(self._seed))
        starts[0] = [self.typical.get(name, drawn) for name, drawn in zip(rates.names, starts[0], strict=True)]
        values, left = rates.fit(equations, target, np.where(np.isnan(known), starts, known))
        ends = np.cumsum([len(own.changes) for own in equations.values()])
        deviance = sum(len(part) * np.log(np.mean(part**2) + 1e-12) for part in np.split(left, ends[:-1]))
        score = float(np.nan_to_num(deviance, nan=np.inf, posinf=np.inf)) + sum(
            map(self._penalties.__getitem__, structure)
        )
        return WeakFit(structure, score, dict(zip(rates.names, values.tolist(), strict=True)))
