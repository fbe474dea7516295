"""The space of valid structures: enumerate, count, sample, move and explain. Only this part imports clingo."""

from scipm_asp.space.limits import own_asp
from scipm_asp.space.reasons import Requirement
from scipm_asp.space.space import Breakdown, Space
from scipm_asp.space.wording import brief, digits, some

__all__ = ["Breakdown", "Requirement", "Space", "brief", "digits", "own_asp", "some"]
