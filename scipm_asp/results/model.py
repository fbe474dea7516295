"""A model: a structure with fitted values."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from scipm_asp.data.types import Experiment
from scipm_asp.dynamics.system import System, reads
from scipm_asp.errors import InputError, unknown
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.problem import EstimationProblem, estimation
from scipm_asp.estimation.types import Values
from scipm_asp.estimation.unknowns import group_name
from scipm_asp.expressions.text import to_text
from scipm_asp.fitting.residuals import Residuals
from scipm_asp.fitting.types import Fit
from scipm_asp.full_names import FullName, base_of, owner_of
from scipm_asp.results.diagnostics import Diagnostics, diagnostics
from scipm_asp.results.noise import NoiseSummary, noise_summaries
from scipm_asp.results.tables import figure
from scipm_asp.scoring import Criterion, Score, default_rank, evidence_for, size_penalty

if TYPE_CHECKING:
    from scipm_asp.fitting.profiles import BetterFit
    from scipm_asp.fitting.uncertainty import Covariance, Estimate, ProfileCurve, Uncertainty

SCORES = "error", "nll", "aic", "aicc", "bic", "ebic", "test_error"


class Standing(NamedTuple):
    """A model's place in a run. `tied_with` is the rank of the first model that fits equally well."""

    rank: int | None = None
    weight: float | None = None
    tied_with: int | None = None


def plain(value: Any) -> Any:
    """A value for JSON, with None for each number that is infinite or unknown."""
    if isinstance(value, dict):
        return {key: plain(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return [plain(own) for own in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def score_of(prepared: PreparedData, fit: Fit, penalty: float = 0.0) -> Score:
    n, loss = prepared.observations, prepared.problem.loss
    return Score(fit.error, fit.nll, fit.k, fit.noise_count, n, loss, penalty, fit.test_error)


class Model:
    """A structure with fitted values, its scores and its equations.

    `run`, `rank`, `weight` and `tied_with` are None for a model that is handed over while the search still runs.
    """

    run: Any = None  # the `Run` that ranked it

    def __init__(
        self, prepared: PreparedData, fit: Fit, standing: Standing | None = None, size_penalties: Sequence[float] = ()
    ) -> None:
        if fit.values is None:
            raise ValueError(f"a failed fit is no model: {fit.failure}")
        self.prepared, self.values, self.structure = prepared, fit.values, fit.structure
        self.starts, self.agreeing, self.confirmed = fit.starts, fit.agreeing, fit.confirmed
        self.searches, self.repeats, self._sensitive = fit.searches, fit.repeats, bool(fit.sensitive)
        self.rank, self.weight, self.tied_with = standing or Standing()
        self.score = score = score_of(prepared, fit, size_penalty(size_penalties, len(fit.structure)))
        self.error, self.nll, self.k, self.test_error = score.error, score.nll, score.k, score.test_error
        self.aic, self.aicc, self.bic, self.ebic = score.aic, score.aicc, score.bic, score.ebic

    def __getstate__(self) -> dict[str, Any]:
        """Without the run, which needs its folder, and the compiled code, which belongs to this process."""
        return {name: own for name, own in vars(self).items() if name not in ("run", "problem", "_uncertainty")}

    @property
    def evidence(self) -> Criterion:
        """The criterion that gives its weight."""
        return evidence_for(self.run.rank if self.run else default_rank(self.score.loss), self.score.loss)

    @property
    def processes(self) -> list[str]:
        return self.structure.labels

    @cached_property
    def system(self) -> System:
        return self.prepared.system(self.structure)

    @cached_property
    def problem(self) -> EstimationProblem:
        return estimation(self.prepared, self.structure, self.values.noise_model)

    def public_name(self, name: str) -> str:
        """A fitted value's name in results: its parameter's `id` if it has one, and else its full name."""
        parts = FullName.parse(name)
        parameter = self.system.parameters.get(parts.base)
        return parameter.id + parts.group if parameter and parameter.id else name

    @cached_property
    def _uninformed_groups(self) -> set[str]:
        pairs = zip(self.prepared.problem.data.experiments, self.uninformed_by_experiment, strict=False)
        grouped = {name: parameter for name, parameter in self.system.parameters.items() if parameter.by}
        return {group_name(name, grouped[name], e) for e, own in pairs for name in own & grouped.keys()}

    @property
    def parameters(self) -> dict[str, float]:
        """Every fitted parameter that the equations read. One that no measurement depends on is NaN."""
        named = self.values.parameters.items()
        return {self.public_name(n): math.nan if n in self._uninformed_groups else x for n, x in named}

    @cached_property
    def uninformed(self) -> list[str]:
        """The fitted parameters and the states with fitted initial values that no measurement depends on."""
        informed = self.system.influences(self.prepared.wanted)
        return [
            name
            for name in [*self.system.parameters, *self.prepared.problem.data.fitted_initial]
            if name not in informed
        ]

    @cached_property
    def uninformed_by_experiment(self) -> list[set[str]]:
        """For each experiment, fitted ones first, what is `uninformed` and what has such a value in its group alone.

        That happens where a variable is not measured in all experiments.
        """
        problem, parameters = self.prepared.problem, self.system.parameters
        fitted, ranges = problem.data.experiments, problem.data.fitted_initial
        informed = self.prepared.informed(self.system)
        open_ = self.values.parameters.keys() - {
            group_name(name, parameters[name], e)
            for e, own in zip(fitted, informed, strict=True)
            for name in own & parameters.keys()
        }
        others = problem.held_out.experiments if problem.held_out and not problem.continues else ()
        return [
            {name for name, parameter in parameters.items() if group_name(name, parameter, e) in open_}
            | {*self.uninformed, *(state for state, bounds in ranges.items() if not bounds.shared and state not in own)}
            - e.initial.keys()
            for e, own in zip([*fitted, *others], [*informed, *[set(ranges)] * len(others)], strict=True)
        ]

    @cached_property
    def initial(self) -> list[dict[str, float]]:
        """For each experiment, the initial value of every state."""
        from scipm_asp.fitting.held_out import starting_states

        experiments = self.experiments
        worked_out = starting_states(self.prepared, self.system, self.values, experiments)
        for own, unknown_there in zip(worked_out, self.uninformed_by_experiment, strict=False):
            own |= dict.fromkeys(unknown_there.difference(self.uninformed, self.system.parameters), math.nan)
        return [dict(sorted((e.initial | own).items())) for e, own in zip(experiments, worked_out, strict=True)]

    @property
    def experiments(self) -> list[Experiment]:
        """The fitted experiments, with every initial value that is not a formula."""
        pairs = zip(self.prepared.problem.data.experiments, self.values.initial, strict=True)
        return [replace(e, initial=dict(sorted((fitted | e.initial).items()))) for e, fitted in pairs]

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(self.problem, self.values)

    @cached_property
    def noise(self) -> dict[str, NoiseSummary]:
        """Each observed variable's noise, as stated or chosen, with its fitted values."""
        return noise_summaries(self.problem, self.values)

    @cached_property
    def diagnostics(self) -> dict[str, Diagnostics]:
        """Each observed variable's R², error and residual autocorrelation."""
        return diagnostics(self.problem, self.residuals.predictions)

    @cached_property
    def _uncertainty(self) -> "Uncertainty":
        from scipm_asp.fitting.uncertainty import Uncertainty  # which loads SciPy

        return Uncertainty(self.problem, self.values, self._sensitive)

    @cached_property
    def estimates(self) -> list["Estimate"]:
        """Each fitted value with its standard error and 95% interval, from its profile where time allows."""
        return list(map(self._if_informed, self._uncertainty.estimates(profiles=True)))

    @cached_property
    def quick_estimates(self) -> list["Estimate"]:
        """The same with intervals from the curvature alone."""
        return list(map(self._if_informed, self._uncertainty.estimates(profiles=False)))

    def _if_informed(self, estimate: "Estimate") -> "Estimate":
        """Without the number that only fills the place of a value which no measurement depends on."""
        unknown = self.uninformed if estimate.experiment is None else self.uninformed_by_experiment[estimate.experiment]
        if base_of(estimate.name) in unknown or estimate.name in self._uninformed_groups:
            return estimate._replace(value=math.nan)
        return estimate

    @property
    def better_fit(self) -> "BetterFit | None":
        """A fit that beats this one, if the profiles behind `estimates` came across any."""
        return self._uncertainty.better_fit

    def _derived(self, estimates: list["Estimate"]) -> list["Estimate"]:
        found, parameters, experiments = [], self.system.parameters, self.prepared.problem.data.experiments
        for name, derived in self.prepared.problem.library.derived.items():
            owners = set(map(owner_of, reads(derived.expression)))
            formula = self.prepared.assembler.bound(derived.expression)
            if parameters.keys() >= set(reads(formula)) and owners <= {
                *self.processes,
                *self.prepared.problem.library.entities,
            }:
                groups = {tuple(group_name(own, parameters[own], e) for own in reads(formula)) for e in experiments}
                for sources in sorted(groups):
                    label = name + "".join(dict.fromkeys(FullName.parse(own).group for own in sources))
                    found.append(
                        self._uncertainty.derived(
                            label, formula, dict(zip(reads(formula), sources, strict=True)), estimates
                        )
                    )
        return found

    @cached_property
    def derived(self) -> list["Estimate"]:
        """The library's derived quantities that this model has the parameters for, with their 95% intervals."""
        return self._derived(self.estimates) if self.prepared.problem.library.derived else []

    @cached_property
    def covariance(self) -> "Covariance":
        """The covariance of the fitted values: their `names`, and the `matrix`."""
        found = self._uncertainty.covariance()
        return found._replace(names=list(map(self.public_name, found.names)))

    def profile_of(self, name: str, experiment: int | None = None) -> "ProfileCurve":
        """The profile of the estimate with this full `name` and `experiment`."""
        values = {(estimate.name, estimate.experiment): estimate.value for estimate in self.quick_estimates}
        if (name, experiment) not in values:
            raise unknown("fitted value", name, self.values.parameters)
        if self.prepared.problem.guesses_only:
            raise InputError("nothing was fitted, so there is no profile", mend="Solve again without --no-fit.")
        if math.isnan(values[name, experiment]) or not (found := self._uncertainty.profile(name, experiment)):
            raise InputError(
                f"{name} has no profile", mend="It is a noise level, or the measurements say nothing about it."
            )
        return found

    def draws(self, count: int, seed: int = 0) -> list[Values]:
        """`count` sets of values that follow the likelihood. The same `seed` gives the same ones."""
        return self._uncertainty.draws(count, seed)

    @property
    def equations(self) -> list[str]:
        """The algebraic equations in the order of computation, each state's rate, and the events, in full names."""
        return [
            *(f"{target} = {to_text(formula)}" for target, formula in self.system.formulas.items()),
            *(f"d[{state}] = {to_text(rate)}" for state, rate in self.system.rates.items()),
            *(
                f"when {to_text(event.when)}: {state} = {to_text(value)}"
                for event in self.system.events
                for state, value in event.assignments
            ),
        ]

    def to_dict(self, estimates: bool = False, profiles: bool = True) -> dict[str, Any]:
        """The model as `solve --json` prints it, with `estimates` if asked, which come from `profiles` or not."""
        found = {
            "rank": self.rank,
            "id": self.structure.id,
            "processes": self.processes,
            **{
                name: getattr(self, name)
                for name in (
                    *SCORES,
                    "k",
                    "weight",
                    "tied_with",
                    "starts",
                    "agreeing",
                    "searches",
                    "repeats",
                    "confirmed",
                )
            },
            "parameters": self.parameters,
            "initial": self.initial,
            "equations": self.equations,
        }
        if estimates:
            own = self.estimates if profiles else self.quick_estimates
            found["noise"] = {name: summary._asdict() for name, summary in self.noise.items()}
            found["diagnostics"] = {name: row._asdict() for name, row in self.diagnostics.items()}
            found["estimates"] = [estimate._replace(name=self.public_name(estimate.name))._asdict() for estimate in own]
            found["derived"] = [estimate._asdict() for estimate in self._derived(own)]
        return plain(found)

    def __repr__(self) -> str:
        return f"<Model {self.rank or 'unranked'}, error {figure(self.error)}: {self.structure}>"
