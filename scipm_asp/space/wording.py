"""Puts counts and long lists into words."""

from collections.abc import Iterable
from decimal import Decimal


def digits(number: int) -> str:
    """A whole number in full. `str` refuses more than 4,300 digits."""
    return str(Decimal(number))


def brief(number: int) -> str:
    """A count for a sentence or a table: in full while it is easy to read, and else marked as rounded."""
    return f"{number:,}" if number < 10**15 else f"about {Decimal(number):.3e}".replace("e+", "e")


def some(things: Iterable[object], separator: str = "; ", most: int = 6) -> str:
    """The first few, and how many more there are."""
    texts = [str(thing) for thing in things]
    return separator.join(texts if len(texts) <= most else [*texts[:most], f"and {len(texts) - most:,} more"])
