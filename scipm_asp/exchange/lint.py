"""What the `petab` package's own linter says of a problem. That package is slow to import, so only `check` asks."""

import logging
import warnings
from importlib.util import find_spec
from logging.handlers import BufferingHandler
from pathlib import Path

_MOST_FINDINGS = 1_000_000


def lint(problem: Path) -> list[str]:
    """The errors that the linter finds in the PEtab problem with this YAML file."""
    if find_spec("petab") is None:
        return ["it is not installed. Add it with: pip install 'scipm-asp[petab]'"]
    logger, handler = logging.getLogger("petab"), BufferingHandler(_MOST_FINDINGS)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings(action="ignore"):
            _validate(problem)
    except Exception as error:  # it reports some faults by raising, with no common type
        logger.error("%s", error)
    finally:
        logger.removeHandler(handler)
    found = (" ".join(record.getMessage().split()) for record in handler.buffer if record.levelno >= logging.ERROR)
    return [message for message in found if message != "Not OK"]


def _validate(problem: Path) -> None:
    from petab import v1, v2, versions

    if versions.get_major_version(problem) == 1:
        v1.lint_problem(v1.Problem.from_yaml(problem))
    else:
        v2.Problem.from_yaml(problem).validate().log()
