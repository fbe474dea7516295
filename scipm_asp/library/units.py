"""Units as products of powers of labels, such as `prey/(predators time)` or `mg L-1 h-1`."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from scipm_asp.expressions.parse import NAME
from scipm_asp.expressions.text import number_text

Powers = dict[str, float]

TIME = "time"
_TIME_WORDS = re.compile(
    r"(time|(milli)?second|sec|minute|min|hour|hr|day|week|wk|month|year|yr|generation)s?|[shdy]|ms", re.IGNORECASE
)
_SUPERSCRIPT = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_POWER = rf"\s*\^\s*(?P<power>-?\d+(?:\.\d+)?|{NAME})|(?P<negative>-\d+)"
_TOKEN = re.compile(rf"\s*(?:(?P<sign>[(/*]|per\b)|(?P<label>\)|(?:[^\s()/*^-]|-(?=[^\W\d]))+)(?:{_POWER})?)")
_MAX_LENGTH = 200


def is_time(label: str) -> bool:
    """Whether `label` is `time`, or a unit of time. `S`, `H`, `D` and `Y` are more likely something else."""
    return bool(_TIME_WORDS.fullmatch(label)) and not (len(label) == 1 and label.isupper())


def product(factors: Iterable[tuple[Mapping[str, float], float]]) -> Powers:
    """The product of the `factors`, each a unit and the power to which it is raised."""
    total: Powers = {}
    for unit, exponent in factors:
        for label, power in unit.items():
            total[label] = total.get(label, 0) + power * exponent
    return {label: power for label, power in total.items() if abs(power) > 1e-9}


def parse_unit(text: str, exponents: Mapping[str, float] = {}) -> Powers | None:
    """The power of each label in `text`, or None if it is no unit. `exponents` are the values of powers with names.

    A space multiplies more tightly than `/` divides, so `mg/kg day` is `mg/(kg day)`.
    """
    text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub(r"^\g<0>", text)).replace("**", "^")
    text = text.translate(str.maketrans("−·⋅×", "-***")).strip()
    outer: list[tuple[Powers, int]] = []
    powers: Powers = {}
    sign, position = 1, 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if not token or len(text) > _MAX_LENGTH:
            return None
        position, label, written = token.end(), token["label"], token["power"] or token["negative"] or "1"
        if token["sign"] == "(":
            outer.append((powers, sign))
            powers, sign = {}, 1
        elif token["sign"]:
            sign = 1 if token["sign"] == "*" else -1
        elif (label == ")" and not outer) or (written.isidentifier() and written not in exponents):
            return None
        else:
            factor = powers if label == ")" else {} if label == "1" else {label: 1.0}
            powers, sign = outer.pop() if label == ")" else (powers, sign)
            power = exponents[written] if written in exponents else float(written)
            powers = product([(powers, 1), (factor, sign * power)])
    return None if outer or text.endswith(("/", "*")) else powers


def named_exponents(text: str) -> list[str]:
    """The names that stand as powers in the unit `text`."""
    return list(dict.fromkeys(re.findall(rf"(?:\^|\*\*)\s*({NAME})", text)))


def unit_text(powers: Mapping[str, float]) -> str:
    """A unit with these `powers`, written as in `mg/(L h)`."""

    def side(sign: int) -> list[str]:
        found = ((label, sign * power) for label, power in powers.items() if sign * power > 0)
        return [label if power == 1 else f"{label}^{number_text(float(power))}" for label, power in found]

    above, below = " ".join(side(1)), side(-1)
    if not below:
        return above
    return f"{above or 1}/{below[0]}" if len(below) == 1 else f"{above or 1}/({' '.join(below)})"
