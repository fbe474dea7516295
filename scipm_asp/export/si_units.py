"""Units that the library or a header names, in the base units of SBML."""

import re
from typing import NamedTuple

from scipm_asp.library.units import Powers, is_time

_PREFIXES = {"": 0, "k": 3, "d": -1, "c": -2, "m": -3, "μ": -6, "u": -6, "n": -9, "p": -12, "f": -15}
# Single capitals such as N, C, P and K are left out, since in this field they are elements.
_PREFIXED = {
    **{label: {"litre": 1} for label in ("l", "L")},
    **{label: {"mole": 1} for label in ("mol", "mole")},
    "M": {"mole": 1, "litre": -1},
    "g": {"gram": 1},
    "m": {"metre": 1},
    "Pa": {"pascal": 1},
    "J": {"joule": 1},
    "W": {"watt": 1},
}
_SECONDS = {"ms": 1e-3, "millisecond": 1e-3, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60}
_SECONDS |= dict.fromkeys(("h", "hr", "hour"), 3600) | dict.fromkeys(("d", "day"), 86400)
_SECONDS |= dict.fromkeys(("wk", "week"), 7 * 86400) | dict.fromkeys(("y", "yr", "year"), 365.25 * 86400)
_COUNTED = re.compile("(cell|individual|item|molecule|case)s?|ind|cfu|CFU|people")


class Factor(NamedTuple):
    """(multiplier * 10^scale * kind)^exponent."""

    kind: str
    exponent: float
    scale: int = 0
    multiplier: float = 1.0


def _factors(label: str) -> list[Factor] | None:
    if is_time(label):
        seconds = _SECONDS.get(label.lower()) or _SECONDS.get(label.lower().removesuffix("s"))
        return [Factor("second", 1, 0, seconds)] if seconds else None
    if _COUNTED.fullmatch(label):
        return [Factor("item", 1)]
    if label == "%":
        return [Factor("dimensionless", 1, -2)]
    if area_or_volume := re.fullmatch("([kdcmμu]?)m([23])", label):
        return [Factor("metre", int(area_or_volume[2]), _PREFIXES[area_or_volume[1]])]
    for prefix, scale in _PREFIXES.items():
        if label.startswith(prefix) and (kinds := _PREFIXED.get(label.removeprefix(prefix))):
            return [Factor(kind, power, scale * (power > 0)) for kind, power in kinds.items()]
    return None


def in_base_units(unit: Powers) -> list[Factor] | None:
    """A unit's factors, or None if it has a label whose size is not known, such as `prey`, `time` or `month`."""
    found = []
    for label, power in unit.items():
        if (factors := _factors(label)) is None:
            return None
        found += [factor._replace(exponent=factor.exponent * power) for factor in factors]
    return found or [Factor("dimensionless", 1)]
