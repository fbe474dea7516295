"""The profile likelihood of one fitted value, by any name that means it."""

import math
from typing import Any, Self

import numpy as np

from scipm_asp.errors import InputError
from scipm_asp.fitting.profiles import LEAST_FALL
from scipm_asp.full_names import base_of
from scipm_asp.results.captions import Captions
from scipm_asp.results.cases import cases
from scipm_asp.results.model import Model, plain
from scipm_asp.results.names import aliases, full_name
from scipm_asp.results.rows import rounded_to_zero
from scipm_asp.results.tables import figure
from scipm_asp.text_table import table

_BAR = 20  # letters for a rise as large as the threshold


class Profile:
    """The `rise` in deviance (twice the negative log-likelihood) at each of `values`, with all else fitted again.

    `name` and `unit` say what is held, and `value` is its estimate. The 95% interval, from `low` to `high`, is where
    the rise is under `threshold`. `closed` says for each end whether the data set it, and not the range.
    """

    def __init__(self, model: Model, name: str, experiment: int | None) -> None:
        found, data = model.profile_of(name, experiment), model.prepared.problem.data
        self.values, self.rise, self.threshold = found.values, found.rise, found.threshold
        self.value, self.low, self.high = found.value, found.low, found.high
        parameter = model.system.parameters.get(base_of(name))
        bounds = parameter or data.fitted_initial[name]
        self.closed = self.low > bounds.low, self.high < bounds.high
        self.unit = parameter.unit if parameter else Captions(model).unit(name)
        self.name = model.public_name(name) if parameter else f"initial {name}"
        if experiment is not None and len(data.experiments) > 1:
            self.name += f" in {data.experiments[experiment].name}"

    @classmethod
    def of(cls, model: Model, typed: str, experiment: int | str | None) -> Self:
        """The profile of the parameter or initial value that `typed` spells. `experiment` chooses an initial value."""
        estimates, spellings = model.quick_estimates, aliases([model])
        parameters, states = model.values.parameters, model.prepared.problem.data.fitted_initial
        if base_of(typed) in model.prepared.problem.library.derived and not any(
            typed in own for own in spellings.values()
        ):
            mend = "Profile one of its parameters. 'show' prints its interval."
            raise InputError(f"{typed} is derived, not fitted, so it has no profile", mend=mend)
        grouped = [name for name, own in model.system.parameters.items() if own.by]
        name = full_name("fitted value", typed.removeprefix("initial "), spellings, parameters, states, grouped)
        if name in grouped:
            own = "; ".join(key for key in parameters if key.startswith(f"{name}["))
            raise InputError(f"{name} has a value for each group", mend=f"Write one of: {own}")
        places = [estimate.experiment for estimate in estimates if estimate.name == name]
        if experiment is not None and places != [None]:
            places = [place for place in places if place == cases(model, experiment)[0].place]
        if len(places) != 1:
            how = "is fitted for each experiment" if places else "is not fitted in that experiment"
            raise InputError(f"the initial {name} {how}", mend="Choose one that fits it, with --experiment.")
        return cls(model, name, places[0])

    def to_dict(self) -> dict[str, Any]:
        """The profile as `profile --json` prints it."""
        scalars = {key: getattr(self, key) for key in ("name", "unit", "value", "low", "high", "closed", "threshold")}
        return plain(scalars | {"values": self.values.tolist(), "rise": self.rise.tolist()})

    def __str__(self) -> str:
        value, low, high, *values = rounded_to_zero(
            [self.value, self.low, self.high, *self.values], self.low, self.high
        )
        lines = [f"{self.name} = {figure(value, 6)} {self.unit}".strip()]
        lines += [f"95% interval {figure(low)} to {figure(high)}, where the rise is under {self.threshold:.2f}."]
        for side, closed in zip(("below", "above"), self.closed, strict=True):
            lines += [f"The data do not bound it from {side}: the interval ends where its range does."] * (not closed)
        if self.rise.min() < -LEAST_FALL:
            better = figure(values[int(np.argmin(self.rise))])
            lines.append(f"The fit is better near {better}, so the search missed the optimum. Use a higher --effort.")
        rows = []
        for at, rise in zip(values, self.rise.tolist(), strict=True):
            length = round(_BAR * min(max(rise / self.threshold, 0), 2))
            bar = ("#" * length).ljust(_BAR)
            rows.append([figure(at, 5), f"{rise:z.2f}" if rise < math.inf else "fails", f"{bar[:_BAR]}|{bar[_BAR:]}"])
        return "\n".join(
            [*lines, "", table(["value", "rise in deviance", "| 95%".rjust(_BAR + 5)], rows, right={0, 1})]
        )

    def __repr__(self) -> str:
        return f"<Profile of {self.name}: {figure(self.low)} to {figure(self.high)}>"
