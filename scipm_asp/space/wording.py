"""Puts counts and reasons into words."""

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal

from scipm_asp.space.reasons import Demand

_SHOWN = 6


def digits(number: int) -> str:
    """A whole number in full. `str` refuses more than 4,300 digits."""
    return str(Decimal(number))


def brief(number: int) -> str:
    """A count for a sentence or a table: in full while it is easy to read, and else marked as rounded."""
    return f"{number:,}" if number < 10**15 else f"about {Decimal(number):.3e}".replace("e+", "e")


def some(things: Iterable[object], separator: str = "; ") -> str:
    """The first few, and how many more there are."""
    texts = [str(thing) for thing in things]
    more = f" and {len(texts) - _SHOWN:,} more" if len(texts) > _SHOWN else ""
    return separator.join(texts[:_SHOWN]) + more


def listing(demands: Mapping[Demand, list[int]], detail: Callable[[Demand, int], str]) -> str:
    """A line for each demand, and below it one for each of its first few breaches."""
    lines = []
    for demand, atoms in demands.items():
        lines.append(f"  {demand.where}: {demand}" if demand.where else f"  {demand}")
        lines += (f"    {text}" for atom in atoms[:_SHOWN] if (text := detail(demand, atom)))
        if len(atoms) > _SHOWN:
            lines.append(f"    and {len(atoms) - _SHOWN:,} more")
    return "\n".join(lines)
