"""Best-first search through the valid neighbours of the best structures, for spaces too large to fit whole."""

import math
from collections.abc import Sequence
from functools import partial

from scipm_asp.fitting.types import Fit
from scipm_asp.search.campaign import Campaign, Ending
from scipm_asp.search.refining import Relatives, refine
from scipm_asp.space import Space
from scipm_asp.structure import Structure

_SEEDS = 16  # structures to begin from, and again after each dry spell
_ROUND = 48  # the fewest structures in a stage, to keep workers busy
_NEIGHBOURS = 200
_DRY_SPELL = 3  # rounds without a better model before the search looks elsewhere
_DRY_SPELLS = 2  # before it ends


class _Climb:
    """One line of the search. It expands its own best structures, so a fresh one is not outshone by the leader."""

    def __init__(self, campaign: Campaign, space: Space, expanded: dict[Structure, float]) -> None:
        self._campaign, self._space, self._expanded = campaign, space, expanded
        self._scores: dict[Structure, float] = {}

    def fit(self, activity: str, structures: Sequence[Structure], starts: int, parents: list[Fit]) -> list[Fit]:
        campaign, allowed = self._campaign, []
        room = campaign.planned - campaign.tried
        for structure in dict.fromkeys(structures):
            new = campaign.deviance(structure) is None
            if room >= new:
                room -= new
                allowed.append(structure)
        news = campaign.fit(activity, allowed, starts, partial(Relatives(parents).nearest, 2), screening=True)
        self._scores |= {fit.structure: campaign.score(fit) for fit in news}
        return sorted(news, key=campaign.score)

    @property
    def best(self) -> float:
        return min(self._scores.values(), default=math.inf)

    def _leaders(self) -> list[Structure]:
        return sorted(self._scores, key=self._scores.__getitem__)

    def step(self) -> bool:
        """Fit the neighbours of the best structures not yet expanded, and say whether there were any."""
        campaign, parents, todo = self._campaign, list[Fit](), dict[Structure, None]()
        for structure in self._leaders():
            parent = campaign.known(structure)
            if parent is None or parent.deviance > self._expanded.get(structure, math.inf) + campaign.margin(0.9):
                continue
            self._expanded[structure] = parent.deviance
            parents.append(parent)
            for neighbour in self._space.neighbours(structure, limit=_NEIGHBOURS, seed=campaign.settings.seed):
                # The leader's neighbours get another try even if a poorer parent has proposed them before.
                if campaign.deviance(neighbour) is None or campaign.score(parent) <= self.best:
                    todo[neighbour] = None
            if len(todo) >= _ROUND:
                break
        if not parents:
            return False
        before = self.best
        news = self.fit("Searching", list(todo), 0, parents)
        winners = [fit for fit in news if campaign.score(fit) < campaign.score(parents[0])]
        self.fit("Searching", self._combinations(parents[0], winners), 0, winners)
        if self.best < before:
            self.fit("Searching", self._leaders()[:2], 16, news)
        return True

    def _combinations(self, parent: Fit, winners: list[Fit]) -> list[Structure]:
        """The parent with the best two winning moves at once, the best three, and so on, where that is valid."""
        base, current, found = set(parent.structure), set(parent.structure), list[Structure]()
        for winner in winners:
            dropped, added = base - set(winner.structure), set(winner.structure) - base
            candidate = Structure((current - dropped) | added)
            if dropped <= current and len(found) < 8 and candidate in self._space:
                current = set(candidate)
                found.append(candidate)
        return found[1:]


def guided(campaign: Campaign, space: Space) -> Ending:
    expanded: dict[Structure, float] = {}
    record, spells, climbs = math.inf, 0, 0
    while spells < _DRY_SPELLS and campaign.tried < campaign.planned:
        climb, seed = _Climb(campaign, space, expanded), campaign.settings.seed * 1000 + climbs
        seeds = space.scattered(_SEEDS, seed) + ([] if climbs else space.smallest(_SEEDS // 2, seed))
        climb.fit("Searching", seeds, 8, campaign.best(1))
        dry = 0
        while dry < _DRY_SPELL and campaign.tried < campaign.planned:
            before = climb.best
            if not climb.step():
                break
            dry = 0 if _gained(before, climb.best) else dry + 1
        spells = 0 if _gained(record, climb.best) else spells + 1
        record, climbs = min(record, climb.best), climbs + 1
    refine(campaign, screened=False)
    return "stalled"


def _gained(before: float, after: float) -> bool:
    return after < before and not math.isclose(before, after, rel_tol=1e-4)
