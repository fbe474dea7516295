"""Which structures are worth a fit, and from which values. This only orders the work: it ranks no model."""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from scipm_asp.estimation.types import Values
from scipm_asp.fitting.types import Fit
from scipm_asp.search.campaign import Campaign
from scipm_asp.search.preferences import preferences
from scipm_asp.search.score_tests import Forecast, ScoreTests
from scipm_asp.search.weak_form import WeakForm
from scipm_asp.space import Space
from scipm_asp.structure import Instance, Structure

_NEIGHBOURS = 200
_PROPOSALS = 24
_MOST_COLUMNS = 600  # of sensitivities in one simulation
_MOST_CELLS = 10_000_000  # of those columns times the observations
_LESSONS = 500  # leaders, from which preferences are learned
_REMEMBERED = 50  # leaders, whose values are typical of their instances


@contextmanager
def _at_no_risk() -> Iterator[None]:
    """Scores that overflow or meet a singular matrix are done without. That costs fits, but changes none.

    Their matrices are so small that more threads would only wait for each other.
    """
    with np.errstate(all="ignore"), threadpool_limits(1, "blas"), suppress(np.linalg.LinAlgError):
        yield


class Foresight:
    """The cheap scores of a search in progress."""

    def __init__(self, campaign: Campaign, space: Space) -> None:
        self._campaign, self._space, self._prepared = campaign, space, campaign.prepared
        self._seed, processes = campaign.settings.seed, space.library.processes
        self._fitted = {
            instance: sum(not own.fixed for own in processes[instance.process].parameters.values())
            for instance in space.instances
        }
        self._typical: dict[str, float] = {}

    def _penalties(self, each_value: float, each_instance: float) -> dict[Instance, float]:
        return {instance: each_instance + each_value * count for instance, count in self._fitted.items()}

    @cached_property
    def _weak_form(self) -> WeakForm:
        penalties = self._penalties(math.log(self._prepared.observations), math.log(len(self._fitted) or 1))
        return WeakForm(self._space, self._prepared.problem.data, self._prepared.assembler, penalties, self._seed)

    @property
    def sees_all(self) -> bool:
        """Whether the openings have weighed every instance, as they can if all act on measured states."""
        return self._weak_form.complete and self._weak_form.judges_all

    @property
    def exact(self) -> bool:
        """Whether, as well, each instance has at most one value to fit, so that no opening rests on a poor optimum."""
        return max(self._fitted.values(), default=0) <= 1 and self.sees_all

    def openings(self, count: int) -> dict[Structure, Values]:
        """Up to so many structures that suit the measured states' changes, the most promising first."""
        with _at_no_risk():
            found = self._weak_form.propose(count)
            self._typical = self._weak_form.typical
            return {estimate.structure: Values(estimate.parameters, []) for estimate in found}
        return {}

    def forecasts(self, model: Fit) -> dict[Structure, Forecast | None]:
        """The model's valid neighbours, and promising structures further off. None stands where no test applies."""
        neighbours = self._space.neighbours(model.structure, _NEIGHBOURS, self._seed)
        with _at_no_risk():
            if tests := self._tests(model):
                structures = dict.fromkeys(neighbours + tests.propose(self._space, _PROPOSALS))
                return {own: tests.forecast(own) for own in structures if own != model.structure}
        return dict.fromkeys(neighbours)

    def guesses(self, model: Fit, structures: Sequence[Structure]) -> dict[Structure, float]:
        """How much the scores of structures that have no forecast may exceed a model's, by learned preferences."""
        fits = self._campaign.best(_LESSONS) if structures else []
        if not (
            weights := preferences(
                {fit.structure: own for fit in fits if math.isfinite(own := self._campaign.merit(fit))}
            )
        ):
            return {}
        listed = sorted(weights.items(), key=lambda pair: pair[1])
        self._campaign.store.note(preferences={str(instance): round(weight, 1) for instance, weight in listed})
        base = sum(weights.get(instance, 0.0) for instance in model.structure)
        return {own: sum(weights.get(instance, 0.0) for instance in own) - base for own in structures}

    @cached_property
    def _optional(self) -> list[Instance]:
        space = self._space
        return [instance for instance in space.instances if space.admits([instance]) and not space.needs(instance)]

    def _tests(self, model: Fit) -> ScoreTests | None:
        held = [instance for instance in self._optional if instance in model.structure]
        absent = [instance for instance in self._optional if instance not in model.structure]
        seed = self._seed * 1_000_003 + self._campaign.stage
        random.Random(seed).shuffle(absent)  # if not all fit in, others get their turn next time
        if (room := min(_MOST_COLUMNS, _MOST_CELLS // self._prepared.observations - model.k)) < 0:
            return None
        absent = absent[: room // (1 + max(self._fitted.values(), default=0))]
        typical = dict(self._typical)
        for fit in reversed(self._campaign.best(_REMEMBERED)):
            typical |= {name: value for name, value in fit.values.parameters.items() if value} if fit.values else {}
        merit = self._campaign.merit(model)
        each_value = merit - self._campaign.merit(model._replace(k=model.k - 1))
        each_instance = merit - self._campaign.merit(model._replace(structure=Structure(model.structure[1:])))
        penalties = self._penalties(*(own if math.isfinite(own) else 0.0 for own in (each_value, each_instance)))
        # An absent instance may be undefined at the model's states. Then at least the removals are tested.
        tests = ScoreTests.at(self._prepared, model, held + sorted(absent), typical, penalties, seed)
        return tests or ScoreTests.at(self._prepared, model, held, typical, penalties, seed)
