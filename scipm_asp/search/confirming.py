"""Whole searches for the structures that could win, until a better optimum is unlikely or the budget ends.

Effort follows doubt and stakes. The leader is searched until independent searches repeat its optimum. Another structure
is searched while the chance that it overtakes the leader is worth it: that falls with its gap and with its searches.
"""

import math

from scipm_asp.fitting.types import Fit
from scipm_asp.search.campaign import Attempt, Campaign
from scipm_asp.structure import Structure

_STARTS = 24
# A search ends after one generation without progress for each so many fitted values, within these limits. Where most
# starts agree, and for a rival, the fewest will do.
_VALUES_PER_GENERATION, _LEAST_PATIENCE, _MOST_PATIENCE = 4, 1, 5
# Nominal seconds for all leaders of one second look: so many for the square of their fitted values, within limits.
_SECONDS_PER_SQUARE, _LEAST_SECONDS, _MOST_SECONDS = 0.08, 1.0, 25.0
_LONE_SECONDS = 0.3  # nominal; a lone structure gets at least this much, and a leader of n structures 1 / n of it
_LONE_SEARCHES = 16  # which is enough however cheap they are; the nominal time leaves out what it costs to set one up
_RIVAL_SHARE = 0.4  # of the time that the search has taken so far, what the leader's rivals may take
_RIVAL_SECONDS = 0.1  # nominal, which they may take in any case
_RIVALS = 4  # in one stage
_CONSIDERED = 200
_GAIN = 0.25  # the usual fall in deviance for each observation when a better basin is found
_LEAST_GAIN = 5.0
_WORTH = 0.2  # the least chance of overtaking for which a rival is searched
# A rival is rough if a search lowers its deviance by so much, or fails to repeat its optimum. It is then searched until
# so many agree, for which there are so many further nominal seconds.
_ROUGH_FALL, _RIVAL_REPEATS, _ROUGH_SECONDS = 0.5, 3, 1.5


class Confirmation:
    """The budgets of one second look."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign, effort = campaign, campaign.settings.effort
        self._leaders_spent, self._rough = 0.0, set[Structure]()
        self._rival_seconds = max(
            _RIVAL_SHARE * (campaign.seconds - campaign.confirming_seconds) - campaign.confirming_seconds,
            _RIVAL_SECONDS * effort,
        )

    def _for_leader(self, fit: Fit) -> list[Attempt]:
        """As many independent searches as it still needs, and one that goes on from an optimum that none repeats."""
        campaign, effort = self._campaign, self._campaign.settings.effort
        needed = math.ceil(fit.repeats_needed * effort) - fit.repeats
        cheap = fit.seconds < _LONE_SECONDS * effort / campaign.tried and fit.searches < _LONE_SEARCHES * effort
        needed = max(needed, 2 * (fit.k > 0 and cheap))
        each = fit.seconds / (fit.searches + 1)
        left = effort * min(max(_SECONDS_PER_SQUARE * fit.k**2, _LEAST_SECONDS), _MOST_SECONDS) - self._leaders_spent
        count = min(needed, max(round(left / max(each, 1e-3)), not fit.searches), 2 * math.ceil(effort))
        patience = min(max(fit.k // _VALUES_PER_GENERATION * (not fit.smooth), _LEAST_PATIENCE), _MOST_PATIENCE)
        lone = fit.searches > 1 and fit.repeats < 2
        return [Attempt(fit.structure, _STARTS, patience, continues=lone and k == 0) for k in range(count)]

    def _rivals(self, leader: Fit, others: list[Fit]) -> list[Attempt]:
        campaign, effort = self._campaign, self._campaign.settings.effort
        usual = max(_GAIN * (campaign.prepared.thinned or campaign.prepared).observations, _LEAST_GAIN)
        # Where the leader leaves only independent noise, a larger rival that fits as well has no better basin to find.
        at_floor = campaign.leaves_only_noise(leader)
        chances: dict[Structure, float] = {}
        # Nor has any rival of a leader that follows a chaotic trajectory from start to end.
        for fit in () if leader.sensitive else others:
            if at_floor and fit.deviance < leader.deviance + _LEAST_GAIN and fit.k > leader.k:
                continue
            chance = math.exp(-max(campaign.gap(fit, leader), 0.0) / usual)
            if fit.structure in self._rough:
                wanted = fit.repeats < _RIVAL_REPEATS * effort and self._rival_seconds > -_ROUGH_SECONDS * effort
            else:
                wanted = fit.searches < effort and self._rival_seconds > 0
                chance /= max(fit.agreeing, 1)
            if fit.k and wanted and chance > _WORTH / effort:
                chances[fit.structure] = chance / (fit.searches + 1)
        chosen = sorted(chances, key=lambda structure: -chances[structure])[:_RIVALS]
        return [Attempt(structure, _STARTS, _LEAST_PATIENCE) for structure in chosen]

    def step(self) -> list[Fit] | None:
        """One stage of searches, and the fits that it improved. None when no search is worth its time."""
        campaign = self._campaign
        if not (best := campaign.best(_CONSIDERED)):
            return None
        leader, *others = best
        if not (attempts := self._for_leader(leader) + self._rivals(leader, others)):
            return None
        before = campaign.seconds
        improved = campaign.attempt("Confirming", attempts)
        for earlier in best:
            fit = campaign.known(earlier.structure) or earlier
            if fit.deviance < earlier.deviance - _ROUGH_FALL or fit.repeats < fit.searches:
                self._rough.add(fit.structure)
        own = (campaign.known(leader.structure) or leader).seconds - leader.seconds
        self._leaders_spent += own
        self._rival_seconds -= campaign.seconds - before - own
        campaign.confirming_seconds += campaign.seconds - before
        return improved
