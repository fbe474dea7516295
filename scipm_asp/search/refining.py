"""Second looks: structures share optima, and effort is best spent near the top of the ranking."""

import heapq
import math
from collections.abc import Iterable
from functools import partial
from itertools import groupby

from scipm_asp.estimation.types import Values
from scipm_asp.fitting.types import Fit
from scipm_asp.search.campaign import Campaign
from scipm_asp.structure import Structure

PAGE = 2048  # structures in one stage
_SHARING_ROUNDS = 3
_SHARERS = 60
_WARM_STARTS = 8
_SURE = 0.25  # a leader gets new starts if fewer than this share of its starts reached its error
_CONFIRMING_ROUNDS = 3
_WORTH_SHARING = 1.1  # a structure starts from those whose error is at most this multiple of its own


class Relatives:
    """Fits whose values others may start from."""

    def __init__(self, fits: Iterable[Fit]) -> None:
        self._fits = [(frozenset(fit.structure), fit) for fit in fits]

    def nearest(self, count: int, structure: Structure, below: float = math.inf) -> list[Values]:
        """The values of the most similar other structures with a deviance below a limit, preferring the better."""
        own = frozenset(structure)
        offers = [
            (len(own ^ other), fit.deviance, k) for k, (other, fit) in enumerate(self._fits) if fit.deviance < below
        ]
        nearest = heapq.nsmallest(count, (offer for offer in offers if offer[0]))
        return [values for _, _, k in nearest if (values := self._fits[k][1].values)]

    def inside(self, structure: Structure) -> list[Structure]:
        own = frozenset(structure)
        return [fit.structure for other, fit in self._fits if other < own]


def leaders(campaign: Campaign, count: int) -> list[Fit]:
    """The best fits by score, and by deviance, since those hold the best values to share."""
    return list({fit.structure: fit for fit in campaign.best(count) + campaign.best(count, "deviance")}.values())


def _share(campaign: Campaign, improved: list[Fit]) -> None:
    """Restart the leaders from the values of these fits, and then of those that this improves."""
    for _ in range(_SHARING_ROUNDS):
        relatives = Relatives(improved)
        offers = {
            f.structure: relatives.nearest(_WARM_STARTS, f.structure, f.deviance + campaign.margin(_WORTH_SHARING))
            for f in leaders(campaign, _SHARERS)
        }
        improved = campaign.fit(
            "Sharing values", [s for s, warm_starts in offers.items() if warm_starts], 0, offers.__getitem__
        )


def _mend_supersets(campaign: Campaign) -> None:
    """Restart each structure that fits worse than one it contains from that one's values, smallest first."""
    relatives = Relatives(leaders(campaign, 100))
    for _, same_size in groupby(sorted(campaign.deviances(), key=lambda structure: (len(structure), structure)), len):
        better: dict[Structure, Structure] = {}
        for structure in same_size:
            parts = [Structure(structure[:k] + structure[k + 1 :]) for k in range(len(structure))]
            found = [(own, p) for p in parts + relatives.inside(structure) if (own := campaign.deviance(p)) is not None]
            if found and min(found)[0] < (campaign.deviance(structure) or 0.0) - campaign.margin(1 + 1e-4):
                better[structure] = min(found)[1]
        campaign.fit("Checking nested models", list(better), 0, partial(_values_of, campaign, better), True)


def _values_of(campaign: Campaign, sources: dict[Structure, Structure], structure: Structure) -> list[Values]:
    fit = campaign.known(sources[structure])
    return [fit.values] if fit and fit.values else []


def _no_warm_starts(structure: Structure) -> list[Values]:
    return []


def _doubtful(fit: Fit) -> bool:
    return fit.agreeing < _SURE * fit.starts


def _confirmed(fit: Fit) -> bool:
    """A few starts that agree say little until many have had the chance to do better."""
    return not _doubtful(fit) or (fit.agreeing >= 3 and fit.starts >= 100)


def _confirm(campaign: Campaign) -> None:
    """Polish the leaders to the end. While few starts have reached the best model's error, try many more."""
    for rounds_left in range(_CONFIRMING_ROUNDS, -1, -1):
        polished = [fit.structure for fit in campaign.best(min(5 + campaign.tried // 20, 30))]
        _share(campaign, campaign.fit("Polishing", polished, 0, _no_warm_starts))
        best = campaign.best(3)
        if not rounds_left or not best or _confirmed(best[0]):
            return
        unsure = [fit.structure for fit in best if not _confirmed(fit)]
        _share(campaign, campaign.fit("Confirming", unsure, 48, _no_warm_starts))


def refine(campaign: Campaign, screened: bool) -> None:
    """Give ever fewer leaders ever more starts, let the best values spread, and retry the doubtful."""
    if campaign.settings.guesses_only:
        return
    for count, starts in ((min(campaign.tried // 20, 500), 16), (30, 64)) if screened else ((1, 32),):
        fits = leaders(campaign, count)
        campaign.fit(
            "Refining", [fit.structure for fit in fits], starts, partial(Relatives(fits).nearest, _WARM_STARTS)
        )
    _share(campaign, leaders(campaign, _SHARERS))
    doubtful = [fit.structure for fit in leaders(campaign, 25) if _doubtful(fit)]
    _share(campaign, campaign.fit("Trying again", doubtful, 16, _no_warm_starts))
    _confirm(campaign)
    _mend_supersets(campaign)
