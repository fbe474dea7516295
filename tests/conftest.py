"""Settings and fixtures that all tests share."""

import itertools
import os

import pytest
from hypothesis import HealthCheck, settings

import scipm_asp

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # matrices here are tiny, and idle threads spin
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture
def solved(tmp_path):
    """`solve`, by default in this process and into a new folder."""
    folders = (tmp_path / f"run-{k}" for k in itertools.count())
    return lambda *inputs, **options: scipm_asp.solve(*inputs, **{"out": next(folders), "jobs": 1} | options)
