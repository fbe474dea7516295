"""Fitting every structure of a stream: the whole space, a uniform sample, or a user's list."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

from scipm_asp.search.campaign import Campaign, Ending
from scipm_asp.search.cost import fit_seconds
from scipm_asp.search.foresight import Foresight
from scipm_asp.search.guided import Climb
from scipm_asp.search.refining import FEW, PAGE, Relatives, leaders, refine
from scipm_asp.space import Space
from scipm_asp.structure import Structure

_HANDFUL = 32  # past this, screening pays if the weak form is sure to find the leaders first
_STARTS, _SCREENING_STARTS = 16, 8
_RELATIVES = 50  # leaders, whose values others start from and whose neighbours come early
_NEIGHBOURS = 50  # of each
_LONG = 120.0  # seconds of fits, before which the leaders so far get their second look, in case the run is cut short


def sweep(campaign: Campaign, structures: Iterable[Structure], count: int, screened: bool = False) -> Ending:
    """Fit so many in ever larger stages, so that later ones can start from the best values of earlier ones.

    They are `screened` in any case if there are more than a few.
    """
    stream = (structure for _, structure in zip(range(count), structures, strict=False))
    screened, size = screened or campaign.planned > FEW, FEW
    while stage := list(islice(stream, size)):
        warm_starts = partial(Relatives(leaders(campaign, _RELATIVES)).nearest, 2)
        campaign.fit("Fitting", stage, _SCREENING_STARTS if screened else _STARTS, warm_starts, screening=screened)
        size = min(2 * size, PAGE)
    refine(campaign, campaign.planned > FEW)
    return "finished"


def exhaustive(campaign: Campaign, space: Space) -> Ending:
    """Fit the whole space, the promising structures first, so that a run that is cut short is of use too."""
    foresight, settings = Foresight(campaign, space), campaign.settings
    if campaign.planned <= FEW and not settings.max_fits and not (campaign.planned > _HANDFUL and foresight.exact):
        # They are one stage, whose order changes no fit. It is worth finding only if the stage may be cut.
        order = _promising_first(foresight, space, campaign.planned) if campaign.deadline < math.inf else space
        return sweep(campaign, order, campaign.planned)
    climb = Climb(campaign, space, foresight, {}, _SCREENING_STARTS)
    climb.begin()
    climb.run()
    if campaign.planned - campaign.tried > _LONG / fit_seconds(campaign.prepared, space, settings.effort):
        refine(campaign, screened=False)
    best = campaign.best(_RELATIVES)
    near = (own for fit in best for own in space.neighbours(fit.structure, _NEIGHBOURS, settings.seed))
    # A run that goes on from a lesser one fits that one's structures again, with its own effort.
    earlier, done = list(campaign.deviances()), climb.fitted
    rest = _once_each(chain(earlier, near), space, done)
    return sweep(campaign, rest, campaign.planned - len(done), screened=True)


def _promising_first(foresight: Foresight, space: Space, size: int) -> Iterator[Structure]:
    return _once_each(chain(foresight.openings(size), space.scattered(size)), space, set())


def _once_each(first: Iterable[Structure], rest: Iterable[Structure], done: set[Structure]) -> Iterator[Structure]:
    """Those that are not `done`. Only the first are remembered, so that memory does not grow with the rest."""
    seen = set(done)
    for structure in first:
        if structure not in seen:
            seen.add(structure)
            yield structure
    yield from (structure for structure in rest if structure not in seen)
