"""The `scipm-asp` command: each module here parses, calls the public API and prints."""

import io
import logging
import os
import sys

from scipm_asp.cli import check, importing, init, learn, results, solve, space  # noqa: F401
from scipm_asp.cli.app import app
from scipm_asp.errors import InputError


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up now, since a progress bar may have taken it over


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # matrices here are tiny, and idle threads spin
    sys.set_int_max_str_digits(0)  # exact counts can be longer than Python's default limit
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows gives pipes a code page, which lacks most letters
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    logger, messages = logging.getLogger("scipm_asp"), _Messages()
    logger.setLevel(logging.INFO)
    logger.addHandler(messages)
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        logger.removeHandler(messages)
