"""The library's guesses, to be scored as they are."""

import numpy as np

from scipm_asp.data.columns import in_users_file
from scipm_asp.data.types import Floats
from scipm_asp.dynamics.compiled import TIGHT
from scipm_asp.errors import InputError
from scipm_asp.fitting.multistart import MultiStart
from scipm_asp.fitting.points import unjudged


def guessed_values(search: MultiStart) -> Floats:
    """A measured state starts at its first measurement. Only what the library leaves open of the noise is fitted."""
    problem, vector = search.problem, search.starts.guessed()
    given = np.array([u.kind == "parameter" and u.bounds.guess is not None for u in problem.unknowns], bool)
    free = problem.of_noise & ~given
    vector = np.where(free, search.starts.noise, vector)
    for unknown in (u for u, value in zip(problem.unknowns, vector, strict=True) if np.isnan(value)):
        what, mend = f"the initial {unknown.name}", "Give it a number."
        if unknown.kind == "parameter":
            what, mend = (
                unknown.name,
                f"""Add 'parameters: {{"{unknown.source}": {{guess: NUMBER}}}}' to the library.""",
            )
        where = unknown.bounds.where if in_users_file(unknown.bounds.where) else None
        raise InputError(f"--no-fit scores the guesses, but {what} has none", where, mend)
    if not free.any():
        return vector
    found = search.run(unjudged(vector[None]), TIGHT, True, held=~free, iterations=200, settled=1e-9, damping=0.1)
    return found.values[0] if found else vector
