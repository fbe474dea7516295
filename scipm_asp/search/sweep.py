"""Fitting every structure of a stream: the whole space, a uniform sample, or a user's list."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

from scipm_asp.search.campaign import Campaign, Ending
from scipm_asp.search.refining import PAGE, Relatives, leaders, refine
from scipm_asp.structure import Structure

_FEW = 100  # up to so many structures all get full effort at once; more are screened first


def sweep(campaign: Campaign, structures: Iterable[Structure]) -> Ending:
    """Fit them in ever larger stages, so that later ones can start from the best values of earlier ones."""
    stream = (structure for _, structure in zip(range(campaign.planned), structures, strict=False))
    screened, size = campaign.planned > _FEW, _FEW
    while stage := list(islice(stream, size)):
        warm_starts = partial(Relatives(leaders(campaign, 50)).nearest, 2)
        campaign.fit("Fitting", stage, 8 if screened else 16, warm_starts, screening=screened)
        size = min(2 * size, PAGE)
    if not campaign.settings.guesses_only:
        refine(campaign, screened)
    return "finished"
