"""How large each state is likely to be, which sets the integrator's absolute tolerance."""

import numpy as np

from scipm_asp.data.sizes import DataSizes
from scipm_asp.data.types import Dataset
from scipm_asp.dynamics.protocol import total
from scipm_asp.dynamics.timeline import measurements
from scipm_asp.library.types import Library


def typical_sizes(library: Library, data: Dataset) -> dict[str, float]:
    """For each state, from its measurements, initial values or doses, or else from the other states'."""
    variables = library.variables
    sizes = {name: 0.0 for name, variable in variables.items() if variable.kind == "state"}
    sizes |= {name: max(abs(bounds.low), abs(bounds.high)) / 10 for name, bounds in data.fitted_initial.items()}
    sizes |= {name: size.most for name, size in DataSizes(library, data).open_starts().items()}
    for experiment in data.experiments:
        doses = {name: float(np.abs(own.amount).max(initial=0.0)) for name, own in experiment.doses.items()}
        for given in experiment.initial, doses:
            sizes |= {name: max(abs(value), sizes.get(name, 0.0)) for name, value in given.items()}
    measured = {name: float(np.nanmax(np.abs(measurements(data, name)), initial=0.0)) for name in data.columns}
    for name, size in measured.items():
        if variables[name].accumulate:
            sizes[total(name)] = size
        elif name in sizes:
            sizes[name] = size or sizes[name]
    fallback = min(filter(None, sizes.values()), default=min(filter(None, measured.values()), default=1.0))
    return {name: size or fallback for name, size in sizes.items()}
