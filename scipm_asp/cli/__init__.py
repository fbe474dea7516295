"""The `scipm-asp` command: each module here parses, calls the public API and prints."""

import sys

from scipm_asp.cli import init  # noqa: F401
from scipm_asp.cli import space  # noqa: F401
from scipm_asp.cli.app import app
from scipm_asp.errors import InputError


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
