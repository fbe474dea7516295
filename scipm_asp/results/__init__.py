"""Runs and models, as read from a run folder."""

from scipm_asp.results.model import Model
from scipm_asp.results.run import Run

__all__ = ["Model", "Run"]
