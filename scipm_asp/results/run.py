"""A run: the fits in a run folder, ranked."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar, overload

from scipm_asp.errors import InputError, Location
from scipm_asp.estimation.losses import LOSSES
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.results.held_back import EXAMINED, HeldBack, held_back
from scipm_asp.results.inputs import Notes, deviance_of_error, read_fit, read_inputs, with_origins
from scipm_asp.results.model import SCORES, Model, Standing, plain, score_of
from scipm_asp.results.ranking import Entry, check_rank, ranking
from scipm_asp.scoring import CRITERIA, Score, evidence_for, size_penalty
from scipm_asp.store import Store, Summary
from scipm_asp.structure import Structure

ESTIMATED = 10  # the models that get intervals in `to_dict`; each costs a few simulations
M = TypeVar("M", bound=Model)


class Models(Sequence[M]):
    """Ranked models, each read from the run folder when it is asked for."""

    def __init__(self, places: Sequence[tuple[Entry, Standing]], read: Callable[[Entry, Standing], M]) -> None:
        self.places, self._read = places, read

    def __len__(self) -> int:
        return len(self.places)

    @overload
    def __getitem__(self, index: int) -> M: ...
    @overload
    def __getitem__(self, index: slice) -> "Models[M]": ...
    def __getitem__(self, index: int | slice) -> "M | Models[M]":
        return Models(self.places[index], self._read) if isinstance(index, slice) else self._read(*self.places[index])

    def where(self, keep: Callable[[Structure], bool]) -> "Models[M]":
        """The models whose structures pass a test, with their ranks in the whole run."""
        return Models([place for place in self.places if keep(Structure.parse(place[0].structure))], self._read)

    def __repr__(self) -> str:
        return f"<{len(self)} models>"


class Run(Generic[M]):
    """What a search found, as it stood when the folder was opened. `rank` overrides the run's own criterion."""

    model_type: type[M] = Model  # type: ignore[assignment]

    def __init__(self, folder: str | Path, rank: str | None = None) -> None:
        self.folder = Path(folder)
        self._store = Store.open(self.folder)
        problem, self.settings = read_inputs(self._store)
        self.notes = notes = self._store.notes(Notes)
        self.problem = replace(problem, data=with_origins(problem.data, notes))
        self.library, self.data, self.search = self.problem.library, self.problem.data, self.settings.search
        if self.settings.loss not in LOSSES:
            cause = f"the run uses the loss '{self.settings.loss}', which this version lacks"
            raise InputError(cause, Location(str(self.folder)), "Upgrade.")
        self.rank = rank or self.settings.rank
        check_rank(self.rank, self.problem.held_out is not None)
        self.observations = self.data.observations
        self._entries = [Entry(s.id, s.structure, self._score(s), s.failure) for s in self._store.summaries()]
        self.structures = int(notes.structures, 16) if notes.structures else None
        self.ending: str = notes.ending
        self.seconds = notes.seconds
        self.fitted = len(self._entries)
        self.complete = self.fitted == self.structures
        self.failures = dict(Counter(sorted(e.failure for e in self._entries if e.failure)).most_common())
        self.failed = sum(self.failures.values())
        self._leaders: dict[str, M] = {}

    def _score(self, own: Summary) -> Score:
        nll = deviance_of_error(self.prepared, own.error) / 2 if own.nll is None else own.nll
        penalty = size_penalty(self.notes.size_penalties, own.structure.count("("))
        return Score(
            own.error, nll, own.k, own.noise_count, self.observations, self.settings.loss, penalty, own.test_error
        )

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return type(self), (self.folder, self.rank)

    @cached_property
    def prepared(self) -> PreparedData:
        return PreparedData(self.problem)

    @cached_property
    def models(self) -> Models[M]:
        """The models, best first. Failed fits are not among them."""
        return Models(ranking(self._entries, self.rank), self._read)

    def _read(self, entry: Entry, standing: Standing) -> M:
        if entry.id not in self._leaders:
            if (fit := self._store.fit(entry.id)) is None or not fit.values:
                raise self._store.damaged("a ranked fit has no values")
            model = self.model_type(
                self.prepared, read_fit(self._store, self.prepared, fit), standing, self.notes.size_penalties
            )
            model.run = self
            if (standing.rank or 0) > ESTIMATED:
                return model
            self._leaders[entry.id] = model  # with its intervals, which take time
        return self._leaders[entry.id]

    @cached_property
    def null(self) -> Score | None:
        """The scores of a constant in each experiment, under the best model's choice of noise."""
        from scipm_asp.fitting.null import null_fit

        fit = null_fit(self.prepared, self.best.problem.noise) if self.models else None
        return score_of(self.prepared, fit) if fit and fit.values else None

    @cached_property
    def held_back(self) -> list[HeldBack]:
        """The leading models that a range in the library keeps from first place, or from a better fit there."""
        return held_back(self.models[:EXAMINED], evidence_for(self.rank, self.settings.loss))

    def model(self, which: int | str = 1) -> M:
        """The model whose rank, counted from 1, or whose structure's id is `which`."""
        for entry, standing in self.models.places:
            if str(which) in (str(standing.rank), entry.id):
                return self._read(entry, standing)
        mend = f"Give a rank from 1 to {len(self.models)}, or a structure's id." if self.models else "No fit succeeded."
        raise InputError(f"the run has no model {which}", Location(str(self.folder)), mend)

    @property
    def best(self) -> M:
        return self.model(1)

    def scores(self, rank: str | None = None) -> list[tuple[Structure, float]]:
        """Every structure that was tried, with its score by `rank`: lower is better, and failures are inf."""
        check_rank(rank := rank or self.rank, self.problem.held_out is not None)
        scores = sorted((math.inf if e.failure else CRITERIA[rank].of(e.score), e.structure) for e in self._entries)
        return [(Structure.parse(structure), score) for score, structure in scores]

    def failed_structures(self) -> list[tuple[Structure, str]]:
        """Each structure that could not be fitted, with the reason."""
        return sorted((Structure.parse(e.structure), e.failure) for e in self._entries if e.failure)

    def support(self) -> dict[str, float]:
        """For each instance, the summed weight of the models that hold it, highest first."""
        found: dict[str, float] = defaultdict(float)
        for entry, standing in self.models.places:
            for label in filter(None, entry.structure.split("; ")):
                found[label] += standing.weight or 0.0
        return dict(sorted(found.items(), key=lambda pair: (-pair[1], pair[0])))

    def to_dict(self, models: Sequence[Model] | None = None) -> dict[str, Any]:
        """The run as `solve --json` prints it, with all models or the given ones."""
        listed = self.models if models is None else models
        return {
            **{name: getattr(self, name) for name in ("structures", "fitted", "failed", "complete", "observations")},
            **{name: getattr(self, name) for name in ("search", "rank", "ending", "failures", "seconds")},
            "loss": self.settings.loss,
            "folder": str(self.folder),
            "preferences": self.notes.preferences,
            "experiments": [experiment.name for experiment in self.data.experiments],
            "null": self.null and plain({name: getattr(self.null, name) for name in (*SCORES[:-1], "k")}),
            "models": [model.to_dict(estimates=k < ESTIMATED, profiles=k == 0) for k, model in enumerate(listed)],
        }

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.fitted:,} structures tried>"
