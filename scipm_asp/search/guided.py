"""Best-first search for spaces too large to fit whole. It starts small, and fits what the cheap scores favour."""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from scipm_asp.estimation.types import Values
from scipm_asp.fitting.types import Fit
from scipm_asp.search.campaign import Campaign, Ending
from scipm_asp.search.foresight import Foresight
from scipm_asp.search.refining import Relatives, choose_noise, refine
from scipm_asp.search.score_tests import Forecast
from scipm_asp.space import Space
from scipm_asp.structure import Structure

# Margins are in units of deviance, in which 6 is strong evidence.
_OPENINGS = 12
_SEEDS = 8  # further structures to begin from, where the openings may mislead
_SEED_STARTS = 8
_LEADER_STARTS = 16
_ROUND = 12  # the most promising structures, which are fitted first
_WIDE_ROUND = 60  # the next, which are fitted if those bring a climb's leader no gain
_PROMISING = 6.0  # how far a forecast may trail the best score, in the first of these
_CONCEIVABLE = 40.0  # and in the second. Forecasts are linear, so they can be far out
_GAIN = 0.5  # a smaller fall of a score does not count
_DRY_ROUNDS = 3  # without a gain, before a climb ends
_DRY_CLIMBS = 2  # without a better model, before the search ends
_COMBINATIONS = 8
_BLOATED = 6  # instances
_CHAOTIC_ROUND = 4  # stands for both rounds, since a chaotic model's fits are slow and its forecasts good


class Climb:
    """One line of the search. It expands its own best structures, so a fresh one is not outshone by the leader.

    Args:
        campaign: The search in progress.
        space: The valid structures.
        foresight: Its cheap scores.
        expanded: The structures that climbs have expanded, with their scores at that time. It is added to.
        starts: The fresh starts that every new structure gets.
    """

    def __init__(
        self, campaign: Campaign, space: Space, foresight: Foresight, expanded: dict[Structure, float], starts: int = 0
    ) -> None:
        self._campaign, self._space, self._foresight = campaign, space, foresight
        self._expanded, self._starts = expanded, starts
        self._merits, self._confirmed = dict[Structure, float](), set[Structure]()
        self.fitted: set[Structure] = set()

    @property
    def best(self) -> float:
        return min(self._merits.values(), default=math.inf)

    def fit(
        self, structures: Iterable[Structure], starts: int, warm_starts: Callable[[Structure], Sequence[Values]]
    ) -> list[Fit]:
        """Fit as many as the search has room for, and give their best fits so far, in order."""
        campaign, allowed = self._campaign, []
        room = campaign.planned - campaign.tried
        for structure in dict.fromkeys(structures):
            new = campaign.deviance(structure) is None
            if room >= new:
                room -= new
                allowed.append(structure)
        self.fitted.update(allowed)
        campaign.fit("Searching", allowed, max(starts, self._starts), warm_starts, screening=True)
        return self.adopt(fit for structure in allowed if (fit := campaign.known(structure)))

    def adopt(self, fits: Iterable[Fit]) -> list[Fit]:
        """Let the climb go on from these too, and give those that did not fail, in order."""
        found = sorted((fit for fit in fits if fit.values), key=self._campaign.merit)
        self._merits |= {fit.structure: self._campaign.merit(fit) for fit in found}
        return found

    def begin(self) -> None:
        """Fit the structures that the weak form favours, and small ones."""
        self._campaign.report("Scoring structures")
        seed, openings = self._campaign.settings.seed, self._foresight.openings(_OPENINGS)
        found = self.fit(openings, 0, lambda structure: [openings[structure]])
        if not found or not self._foresight.sees_all:
            self.fit(self._space.smallest(_SEEDS, seed), _SEED_STARTS, partial(Relatives(found).nearest, 1))
        self._confirm()
        # Later fits take their noise from these, and scores under different noise would mislead the climb.
        if not self._campaign.settings.guesses_only:
            choose_noise(self._campaign, set())
            self.adopt(fit for structure in list(self._merits) if (fit := self._campaign.known(structure)))

    def _confirm(self) -> None:
        """Give the two best fresh starts, since the forecasts of a model in a poor optimum mislead."""
        leaders = sorted(self._merits, key=self._merits.__getitem__)
        fits = [fit for structure in leaders[:_ROUND] if (fit := self._campaign.known(structure))]
        unsure = [structure for structure in leaders[:2] if structure not in self._confirmed]
        self._confirmed.update(unsure)
        self.fit(unsure, _LEADER_STARTS, partial(Relatives(fits).nearest, 2))

    def grow_smallest(self) -> None:
        """If the best opening is far larger than the smallest, it may be many wrong terms that mimic a few right ones.

        No few changes lead away from such a structure, so a line from the smallest goes first.
        """
        campaign = self._campaign
        smallest = min(self._merits, key=lambda structure: (len(structure), self._merits[structure]), default=None)
        if smallest is None:
            return
        [leader] = campaign.best(1)
        if leader.sensitive or len(leader.structure) < len(smallest) + _BLOATED:
            return
        small = Climb(campaign, self._space, self._foresight, self._expanded)
        small.adopt(filter(None, [campaign.known(smallest)]))
        small.run()
        self.adopt(campaign.best(_ROUND))

    def run(self) -> None:
        """Expand the best structures in turn, until that brings nothing."""
        dry = 0
        while dry < _DRY_ROUNDS and self._campaign.tried < self._campaign.planned:
            waiting = (s for s, merit in self._merits.items() if merit < self._expanded.get(s, math.inf) - _PROMISING)
            structure, before = min(waiting, key=self._merits.__getitem__, default=None), self.best
            if structure is None or (parent := self._campaign.known(structure)) is None:
                return
            self._expanded[structure] = self._merits[structure]
            self._expand(parent)
            dry = 0 if self.best < before - _GAIN else dry + 1

    def _expand(self, parent: Fit) -> None:
        merit, before = self._campaign.merit(parent), self.best
        forecasts = self._foresight.forecasts(parent)
        expected = {own: merit + forecast.rise for own, forecast in forecasts.items() if forecast}
        untested = [own for own in forecasts if own not in expected]
        expected |= {own: merit + rise for own, rise in self._foresight.guesses(parent, untested).items()}
        order, done = sorted(expected, key=expected.__getitem__), set[Structure]()

        def wanted(structure: Structure, margin: float) -> bool:
            """Whether it is promising and new. The leader also retries those that did worse than it forecasts."""
            known, hope = self._campaign.known(structure), expected.get(structure, merit)
            if known and structure not in done:
                self.adopt([known])
            stale = known is None or (merit <= before and self._campaign.merit(known) > max(hope, merit) + _PROMISING)
            return hope < before + margin and stale and structure not in done

        warm_starts = partial(_warm_starts, parent, forecasts)
        first = [structure for structure in order if wanted(structure, _PROMISING)]
        first = first[: _CHAOTIC_ROUND if parent.sensitive else _ROUND]
        found = self.fit(first, 0, warm_starts)
        done.update(first)
        if self.best > before - _GAIN and not parent.sensitive:
            # One form of a process in place of another is where a linear forecast errs most, so it has no margin.
            margins = {own: math.inf if _is_swap(parent.structure, own) else _CONCEIVABLE for own in order}
            rest = [own for own in order if merit <= before and forecasts[own] and wanted(own, margins[own])]
            rest = rest[:_WIDE_ROUND] + [own for own in untested if wanted(own, math.inf)]
            found = self.adopt(found + self.fit(rest, 0, warm_starts))
            winners = [fit for fit in found if self._campaign.merit(fit) < merit]
            self.fit(self._combinations(parent, winners), 0, partial(Relatives(winners).nearest, 2))
            if merit <= before:
                self._confirm()

    def _combinations(self, parent: Fit, winners: list[Fit]) -> list[Structure]:
        """The parent with the best two winning moves at once, the best three, and so on, where that is valid."""
        base, current, found = set(parent.structure), set(parent.structure), list[Structure]()
        for winner in winners:
            dropped, added = base - set(winner.structure), set(winner.structure) - base
            candidate = Structure((current - dropped) | added)
            if dropped <= current and len(found) < _COMBINATIONS and candidate in self._space:
                current = set(candidate)
                found.append(candidate)
        return found[1:]


def _is_swap(one: Structure, other: Structure) -> bool:
    """Whether they differ in just one process on the same entities."""
    changes = set(one) ^ set(other)
    return len(one) == len(other) and len(changes) == 2 and len({instance.entities for instance in changes}) == 1


def _warm_starts(parent: Fit, forecasts: dict[Structure, Forecast | None], structure: Structure) -> list[Values]:
    forecast = forecasts[structure]
    return [values for values in (forecast and forecast.values, parent.values) if values]


def _elsewhere(campaign: Campaign, space: Space, seed: int) -> list[Structure]:
    """Random valid structures of about the leader's size. Uniform ones would hold half of all that is optional."""
    rng, size = random.Random(seed), max((len(fit.structure) for fit in campaign.best(1)), default=1)
    found = []
    for _ in range(_SEEDS):
        order = rng.sample(space.instances, len(space.instances))
        found += space.propose(
            [], {one: (-1 if k < max(size, 2) else 1) - rng.random() / 2 for k, one in enumerate(order)}, 1
        )
    return found


def guided(campaign: Campaign, space: Space) -> Ending:
    """Climb from the openings, then from elsewhere while that finds better models."""
    foresight, expanded = Foresight(campaign, space), dict[Structure, float]()
    first = Climb(campaign, space, foresight, expanded)
    first.begin()
    opening = first.best
    first.grow_smallest()
    first.run()
    record, dry, climbs = first.best, 0, 0
    # If the weak form weighed every instance and came close, it has already looked over the whole space.
    # So have the score tests of a model that follows the data down to their noise, if each instance has one shape.
    follows = foresight.exact and any(map(campaign.leaves_only_noise, campaign.best(1)))
    surveyed = follows or (foresight.sees_all and opening < record + _CONCEIVABLE)
    while dry < _DRY_CLIMBS and not surveyed and campaign.tried < campaign.planned:
        climb, climbs = Climb(campaign, space, foresight, expanded), climbs + 1
        seeds = _elsewhere(campaign, space, campaign.settings.seed * 1000 + climbs)
        climb.fit(seeds, _SEED_STARTS, partial(Relatives(campaign.best(1)).nearest, 1))
        climb.run()
        record, dry = min(record, climb.best), 0 if climb.best < record - _GAIN else dry + 1
    refine(campaign, screened=False)
    # The second look may bring a new leader, whose neighbours nobody has tried.
    if any(campaign.merit(fit) < expanded.get(fit.structure, math.inf) - _PROMISING for fit in campaign.best(1)):
        first.adopt(leader := campaign.best(1))
        first.run()
        if campaign.best(1)[0].structure != leader[0].structure:
            refine(campaign, screened=False)
    return "stalled"
