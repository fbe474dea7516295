"""A model: a structure with fitted values."""

import math
from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from scipm_asp.data.types import Experiment
from scipm_asp.dynamics.system import System
from scipm_asp.expressions.text import to_text
from scipm_asp.fitting.bench import Bench
from scipm_asp.fitting.types import Fit
from scipm_asp.results.tables import figure
from scipm_asp.scoring import Score

if TYPE_CHECKING:
    from scipm_asp.fitting.uncertainty import Estimate


class Standing(NamedTuple):
    """A model's place in a run. `tied_with` is the rank of the first model that has the same error."""

    rank: int | None = None
    weight: float | None = None
    tied_with: int | None = None


class Model:
    """A structure with fitted values, its scores and its equations.

    `rank`, `weight` and `tied_with` are None for a model that is handed over while the search still runs.
    """

    def __init__(self, bench: Bench, fit: Fit, standing: Standing | None = None) -> None:
        if fit.values is None:
            raise ValueError(f"a failed fit is no model: {fit.failure}")
        self.bench, self.values, self.structure = bench, fit.values, fit.structure
        self.error, self.k, self.test_error = fit.error, fit.k, fit.test_error
        self.starts, self.agreeing = fit.starts, fit.agreeing
        self.rank, self.weight, self.tied_with = standing or Standing()
        score = Score(fit.error, fit.k, bench.observations, bench.problem.loss, fit.test_error)
        self.score, self.bic, self.aicc = score, score.bic, score.aicc

    @property
    def processes(self) -> list[str]:
        return self.structure.labels

    @property
    def parameters(self) -> dict[str, float]:
        """Every fitted parameter that the equations read."""
        return dict(self.values.parameters)

    @property
    def initial(self) -> list[dict[str, float]]:
        """For each experiment, the initial value of every state."""
        return [experiment.initial for experiment in self.experiments]

    @property
    def experiments(self) -> list[Experiment]:
        """The fitted experiments, with every initial value set."""
        pairs = zip(self.bench.problem.data.experiments, self.values.initial, strict=True)
        return [replace(e, initial=dict(sorted((e.initial | fitted).items()))) for e, fitted in pairs]

    @cached_property
    def system(self) -> System:
        return self.bench.assembler.system(self.structure, keep=self.bench.yardstick.outputs)

    @cached_property
    def estimates(self) -> list["Estimate"]:
        """Each fitted value with its standard error and 95% interval."""
        from scipm_asp.fitting.uncertainty import estimates

        return estimates(self.bench, self.structure, self.values)

    @cached_property
    def short_names(self) -> dict[str, str]:
        """For each instance's own quantity, the first that is unambiguous of `name`, `process.name` and in full."""
        full = [name for name in [*self.system.parameters, *self.system.formulas] if "(" in name]
        options = {name: (name.rpartition(".")[2], name[: name.index("(")] + name[name.rindex(".") :]) for name in full}
        uses = Counter(option for own in options.values() for option in own)
        uses.update(["t", *self.system.terms, *self.system.formulas, *self.system.parameters, *self.system.inputs])
        return {name: next((option for option in own if uses[option] == 1), name) for name, own in options.items()}

    @property
    def equations(self) -> list[str]:
        """The algebraic equations in the order of computation, then each state's rate, in full names."""
        return [
            *(f"{target} = {to_text(formula)}" for target, formula in self.system.formulas.items()),
            *(f"d[{state}] = {to_text(rate)}" for state, rate in self.system.rates.items()),
        ]

    def to_dict(self, estimates: bool = False) -> dict[str, Any]:
        """The model as `solve --json` prints it. An infinite score becomes None."""
        scores = {"error": self.error, "bic": self.bic, "aicc": self.aicc, "test_error": self.test_error}
        return {
            "rank": self.rank,
            "id": self.structure.id,
            "processes": self.processes,
            **{name: None if score == math.inf else score for name, score in scores.items()},
            "k": self.k,
            "weight": self.weight,
            "tied_with": self.tied_with,
            "starts": self.starts,
            "agreeing": self.agreeing,
            "parameters": self.parameters,
            "initial": self.initial,
            "equations": self.equations,
            **({"estimates": [estimate._asdict() for estimate in self.estimates]} if estimates else {}),
        }

    def __repr__(self) -> str:
        return f"<Model {self.rank or 'unranked'}, error {figure(self.error)}: {self.structure}>"
