"""From a library and data to a run folder full of fits."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from pathlib import Path

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.fitting.types import Fit
from scipm_asp.results.inputs import Notes, Settings, origins
from scipm_asp.results.ranking import check_rank
from scipm_asp.scoring import size_penalties
from scipm_asp.search.campaign import Campaign, Ended, Ending, Progress
from scipm_asp.search.cost import fit_seconds
from scipm_asp.search.folders import open_store
from scipm_asp.search.guided import guided
from scipm_asp.search.sweep import FEW, exhaustive, sweep
from scipm_asp.search.workers import Workers
from scipm_asp.space import Space
from scipm_asp.structure import Structure

MAX_FITS = 2000
_AFFORDABLE = 600.0  # processor seconds, for which `auto` fits a whole space
_LARGEST = 1000  # instances in a structure, past which `ebic` adds no more where it cannot count

# A strategy fits up to `campaign.planned` structures of the space through the campaign.
STRATEGIES: dict[str, Callable[[Campaign, Space], Ending]] = {
    "exhaustive": exhaustive,
    "guided": guided,
    "sample": lambda campaign, space: sweep(
        campaign, space.sample(campaign.planned, campaign.settings.seed), campaign.planned
    ),
    "only": lambda campaign, space: sweep(campaign, map(Structure.parse, campaign.settings.only), campaign.planned),
}


class Search:
    """A search that is checked and has its run folder, ready to run or resume."""

    def __init__(
        self,
        prepared: PreparedData,
        *,
        search: str,
        rank: str,
        seed: int,
        effort: float,
        max_fits: int | None,
        only: Sequence[str | Structure],
        holdout: float | None,
        out: str | Path | None,
    ) -> None:
        problem, library = prepared.problem, prepared.problem.library
        check_rank(rank, problem.held_out is not None)
        if search not in (choices := {"auto", *STRATEGIES} - {"only"}):
            raise unknown("search", search, choices)
        if not 0 < effort <= 1000 or seed < 0 or (max_fits is not None and max_fits < 1):
            raise InputError("effort must be above 0 and at most 1000, max-fits at least 1, and seed at least 0")
        if not any(process.equations for process in library.processes.values()):
            raise InputError("the library has no equations, so there is nothing to fit", Location(library.source))
        self._prepared, self._space = prepared, Space(library)
        chosen = sorted({str(self._space.require(structure)) for structure in only})
        if self._space.empty:
            raise InputError(self._space.why_empty(), Location(library.source))
        # Some users' rules leave no way to a count but a long enumeration, which few searches need.
        needs_count = not chosen and (search == "sample" or (search == "exhaustive" and not max_fits))
        size = self._space.count() if needs_count else self._space.count_if_quick()
        if chosen:
            search, max_fits = "only", len(chosen)
        elif search == "auto":
            most = max_fits or MAX_FITS
            if not max_fits and size and FEW < size <= most:
                most = int(_AFFORDABLE / fit_seconds(prepared, self._space, effort))
            search = "exhaustive" if size and size <= most else "guided"
        self._planned = max_fits or (size if size and search == "exhaustive" else MAX_FITS)
        self._planned = min(self._planned, size or self._planned)
        limit = None if self._planned == size else self._planned
        self._settings = Settings(
            search, problem.loss, rank, seed, float(effort), limit, chosen, holdout, problem.guesses_only
        )
        self._store = open_store(prepared, self._settings, self._space.encodings, out)
        self.folder, resumed = self._store.folder, self._store.stages() > 0
        counts = self._space.counts_by_size()
        instances = len(self._space.instances)
        self._store.note(
            structures=size and hex(size),
            size_penalties=size_penalties(
                counts or [math.comb(instances, k) for k in range(min(instances, _LARGEST) + 1)]
            ),
            counted_by_size=bool(counts),
            origins=origins(problem.data),
        )
        self.notes = self._store.notes(Notes)
        logging.getLogger("scipm_asp").info("%s %s", "Resuming the run in" if resumed else "Saving to", self.folder)

    def run(
        self,
        *,
        jobs: int | None,
        executor: Executor | None,
        time_limit: float | None,
        on_fit: Callable[[Fit], object] | None,
        on_progress: Callable[[Progress], object] | None,
    ) -> None:
        began, store, notes = time.monotonic(), self._store, self.notes
        deadline = math.inf if time_limit is None else began + time_limit
        workers = Workers(self._prepared.problem, jobs, executor)
        campaign = Campaign(
            self._prepared, self._settings, notes, store, workers, self._planned, deadline, on_fit, on_progress
        )
        if notes.ending in ("time-limit", "stopped"):
            store.note(ending="unfinished")  # which stands if this sitting is killed
        try:
            ending: str = STRATEGIES[self._settings.search](campaign, self._space)
            if campaign.tried >= self._planned:
                ending = "max-fits" if self._settings.max_fits and not self._settings.only else "finished"
        except Ended as early:
            ending = str(early)
        finally:
            workers.close()
            campaign.save()
        store.note(ending=ending, seconds=notes.seconds + time.monotonic() - began)
