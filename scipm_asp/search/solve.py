"""From a library and data to a run folder full of fits."""

import hashlib
import json
import logging
import math
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from pathlib import Path

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.fitting.bench import Bench
from scipm_asp.fitting.types import Fit
from scipm_asp.results.inputs import Settings, write_inputs
from scipm_asp.results.ranking import check_rank
from scipm_asp.search.campaign import Campaign, Ended, Ending, Progress
from scipm_asp.search.guided import guided
from scipm_asp.search.sweep import sweep
from scipm_asp.search.workers import Workers
from scipm_asp.space import Space
from scipm_asp.store import Store
from scipm_asp.structure import Structure

MAX_FITS = 2000
RUNS = Path("scipm-runs")

# A strategy fits up to `campaign.planned` structures of the space through the campaign.
STRATEGIES: dict[str, Callable[[Campaign, Space], Ending]] = {
    "exhaustive": sweep,
    "guided": guided,
    "sample": lambda campaign, space: sweep(campaign, space.sample(campaign.planned, campaign.settings.seed)),
    "only": lambda campaign, space: sweep(campaign, map(Structure.parse, campaign.settings.only)),
}


class Search:
    """A search that is checked and has its run folder, ready to run or resume."""

    def __init__(
        self,
        bench: Bench,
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
        problem, library = bench.problem, bench.problem.library
        check_rank(rank, problem.held_out is not None)
        if search not in (choices := {"auto", *STRATEGIES} - {"only"}):
            raise unknown("search", search, choices)
        if not 0 < effort <= 1000 or seed < 0 or (max_fits is not None and max_fits < 1):
            raise InputError("effort must be above 0 and at most 1000, max-fits at least 1, and seed at least 0")
        if not any(process.equations for process in library.processes.values()):
            raise InputError("the library has no equations, so there is nothing to fit", Location(library.source))
        self._bench, self._space = bench, Space(library)
        chosen = sorted({str(self._space.require(structure)) for structure in only})
        if self._space.empty:
            raise InputError(self._space.why_empty(), Location(library.source))
        # Some users' rules leave no way to a count but a long enumeration, which few searches need.
        needs_count = not chosen and (search == "sample" or (search == "exhaustive" and not max_fits))
        size = self._space.count() if needs_count else self._space.count_if_quick()
        if chosen:
            search, max_fits = "only", len(chosen)
        elif search == "auto":
            search = "exhaustive" if size and size <= (max_fits or MAX_FITS) else "guided"
        self._planned = max_fits or (size if size and search == "exhaustive" else MAX_FITS)
        self._planned = min(self._planned, size or self._planned)
        limit = None if self._planned == size else self._planned
        self._settings = Settings(search, problem.loss, rank, seed, float(effort), limit, chosen, holdout)
        inputs = write_inputs(problem, self._settings, self._space.encodings)
        self.folder = Path(out) if out is not None else RUNS / _folder_name(library.source, inputs)
        self._store = Store.create(self.folder, inputs)
        resumed = bool(self._store.notes())
        self._store.note(structures=size and hex(size))  # hex, because Python limits how many decimal digits it reads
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
        began, store, notes = time.monotonic(), self._store, self._store.notes()
        deadline = math.inf if time_limit is None else began + time_limit
        workers = Workers(self._bench.problem, jobs, executor)
        campaign = Campaign(self._bench, self._settings, store, workers, self._planned, deadline, on_fit, on_progress)
        if notes.get("ending") in ("time-limit", "stopped"):
            store.note(ending="unfinished")  # which stands if this sitting is killed
        try:
            ending: str = STRATEGIES[self._settings.search](campaign, self._space)
            if campaign.tried >= self._planned:
                ending = "max-fits" if self._settings.max_fits and not self._settings.only else "finished"
        except Ended as early:
            ending = str(early)
        finally:
            workers.close()
        store.note(ending=ending, seconds=notes.get("seconds", 0.0) + time.monotonic() - began)


def _folder_name(source: str, inputs: dict[str, str]) -> str:
    """The same inputs give the same name, so that the same command resumes."""
    digest = hashlib.blake2b(json.dumps(inputs, sort_keys=True).encode(), digest_size=5).hexdigest()
    return f"{re.sub(r'[^A-Za-z0-9_-]', '', Path(source).stem)[:40] or 'run'}-{digest}"
