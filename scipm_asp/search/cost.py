"""How long fits will take, from the size of the problem. No clock is read, so the same inputs give the same plan."""

from statistics import mean

from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.space import Space

# Processor seconds for one screened fit, good to a factor of a few unless the equations are stiff.
_OVERHEAD = 0.02
_EACH_SENSITIVITY = 1e-5  # for each state and fitted value, at each time
_EXAMPLES = 3


def fit_seconds(prepared: PreparedData, space: Space, effort: float) -> float:
    """The processor time that a typical structure takes."""
    systems = [prepared.system(structure).upstream(prepared.wanted) for structure in space.scattered(_EXAMPLES)]
    sensitivities = mean(len(own.states) * (len(own.states) + len(own.parameters)) for own in systems)
    return _OVERHEAD + _EACH_SENSITIVITY * effort * len(prepared.timeline.time) * sensitivities
