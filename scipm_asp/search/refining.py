"""Second looks: structures share optima, and effort is best spent near the top of the ranking."""

import heapq
import math
from collections.abc import Iterable
from functools import partial
from itertools import groupby

from scipm_asp.estimation.noise import NoiseModel
from scipm_asp.estimation.types import Values
from scipm_asp.fitting.noise_changes import open_variables
from scipm_asp.fitting.types import Fit
from scipm_asp.search.campaign import Campaign
from scipm_asp.search.confirming import Confirmation
from scipm_asp.structure import Structure

FEW = 100  # up to so many structures all get full effort at once; more are screened first
PAGE = 2048  # structures in one stage
_SHARING_ROUNDS = 3
_SHARERS = 60
_WARM_STARTS = 8
_WORTH_SHARING = 1.1  # a structure starts from those whose error is at most this multiple of its own
_SECOND_LOOK = 20, 500  # one in so many screened structures gets a full fit, and at most so many
_FULL_STARTS = 16
_NEIGHBOURS = 60  # of a leader, that get a full fit
_NESTING = 100  # leaders that larger structures are checked against
_POLISHED = 5, 30  # the fewest and the most leaders that are polished to the end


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
    relatives = Relatives(leaders(campaign, _NESTING))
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


def _fit_fully(campaign: Campaign, fits: list[Fit], sources: list[Fit]) -> list[Fit]:
    """Give a full fit to those that have only been screened."""
    screened = [fit.structure for fit in fits if fit.starts < 2 * _FULL_STARTS and not fit.searches]
    return campaign.fit("Refining", screened, _FULL_STARTS, partial(Relatives(sources).nearest, _WARM_STARTS))


def _neighbours(campaign: Campaign, leader: Fit) -> list[Fit]:
    """The tried structures that the leader reduces to by one instance, or that are one swap away, best first."""
    own = frozenset(leader.structure)
    near = sorted((d, s) for s, d in campaign.deviances().items() if len(s) <= len(own) and len(own.difference(s)) == 1)
    return [fit for _, structure in near[:_NEIGHBOURS] if (fit := campaign.known(structure))]


def choose_noise(campaign: Campaign, done: set[tuple[Structure, NoiseModel]]) -> None:
    """The leader chooses its noise, and then the others beside it, until the leader's choice stands.

    `done` has each structure with the leaders' choices that it has met.
    """
    while open_variables(campaign.prepared) and (best := campaign.best(1)) and best[0].values:
        noise = best[0].values.noise_model
        fits = best if (best[0].structure, noise) not in done else leaders(campaign, _SHARERS)
        if not (todo := [fit.structure for fit in fits if (fit.structure, noise) not in done]):
            return
        done.update((structure, noise) for structure in todo)
        campaign.fit("Choosing the noise", todo, 0, _no_warm_starts, screening=True)


def refine(campaign: Campaign, screened: bool) -> None:
    """Give the leaders of a screening full fits, let the best values spread, and search those that could win."""
    if campaign.settings.guesses_only:
        return
    if screened:
        fits = leaders(campaign, min(campaign.tried // _SECOND_LOOK[0], _SECOND_LOOK[1]))
        _fit_fully(campaign, fits, fits)
    met = set[tuple[Structure, NoiseModel]]()
    choose_noise(campaign, met)
    _share(campaign, leaders(campaign, _SHARERS))
    confirmation, seen = Confirmation(campaign), set[Structure]()
    while campaign.best(1):
        choose_noise(campaign, met)
        best = campaign.best(1)
        if best[0].structure not in seen and campaign.planned > FEW:
            seen.add(best[0].structure)
            _share(campaign, _fit_fully(campaign, _neighbours(campaign, best[0]), best))
        elif (improved := confirmation.step()) is not None:
            _share(campaign, improved)
        else:
            count = min(_POLISHED[0] + campaign.tried // _SECOND_LOOK[0], _POLISHED[1])
            _share(
                campaign, campaign.fit("Polishing", [fit.structure for fit in campaign.best(count)], 0, _no_warm_starts)
            )
            _mend_supersets(campaign)
            if campaign.best(1)[0].structure == best[0].structure:
                return
