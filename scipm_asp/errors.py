"""Errors that say where the user's input went wrong and how to mend it."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple


class Location(NamedTuple):
    """A place in a user's file. Lines count from 1."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class InputError(ValueError):
    """Bad input: the cause, where it is, and a likely mend."""

    def __init__(self, cause: str, where: Location | None = None, mend: str = "") -> None:
        super().__init__(cause, where, mend)
        self.cause, self.where, self.mend = cause, where, mend

    def __str__(self) -> str:
        place = f"{self.where}: " if self.where else ""
        return place + self.cause + (f"\n  {self.mend}" if self.mend else "")


def unknown(kind: str, name: str, known: Iterable[str], where: Location | None = None) -> InputError:
    """The error for a name that is not among `known`, pointing to the nearest one that is."""
    names = sorted(known)
    folded = {other.casefold(): other for other in names}
    if close := get_close_matches(name.casefold(), folded, n=1):
        mend = f"Did you mean '{folded[close[0]]}'?"
    else:
        mend = f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}" if names else ""
    return InputError(f"unknown {kind} '{name}'", where, mend)
