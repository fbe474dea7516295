"""Entities' traits as values that clingo can hold, and chemical formulas as counts of atoms."""

import re
from collections import Counter

from scipm_asp.errors import InputError, Location
from scipm_asp.library.types import Library

_LARGEST = 2**31 - 1  # of clingo's integers
_MOST_ATOMS = 10**7  # of one element in a formula, so that sums over a reaction stay below that
_PLAIN = str.maketrans("₀₁₂₃₄₅₆₇₈₉⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻−[]", "01234567890123456789+--()")
_CHARGE = re.compile(r"(?:[\^ ](\d{1,3})([+-])|\^?([+-])(\d{1,3})|\^?(\++|-+))$")
_TOKEN = re.compile(r"([A-Z][a-z]{0,2}|\))(\d{0,7})|\(")
_EXAMPLES = "Write it like H2O, Ca(OH)2, NH4+, SO4^2- or CuSO4·5H2O."


def trait_values(library: Library) -> dict[str, dict[str, float | str]]:
    """For each trait, the value of each entity that has it."""
    values: dict[str, dict[str, float | str]] = {}
    for name, entity in sorted(library.entities.items()):
        for trait, value in entity.traits.items():
            values.setdefault(trait, {})[name] = value
    return dict(sorted(values.items()))


def inexact(values: dict[str, float | str]) -> list[str]:
    """The entities whose value of a trait is a number that clingo cannot hold."""
    numbers = {name: value for name, value in values.items() if not isinstance(value, str)}
    return [name for name, value in numbers.items() if abs(value) > _LARGEST or value != int(value)]


def composition(formula: str, where: Location | None) -> dict[str, int]:
    """How many atoms of each element a formula has, and under "charge" its charge, if it has one."""
    text = re.sub("([⁰¹²³⁴⁵⁶⁷⁸⁹]+[⁺⁻])", r"^\1", formula.strip()).translate(_PLAIN)
    if re.fullmatch(r"[A-Z][a-z]?\d+[+-]|.*(\)\d|[A-Za-z]\d\d)[+-]", text):
        mend = "Put ^ before the charge, as in Ca^2+, SO4^2- or O2^-."
        raise InputError(f"in the formula '{formula}', the last digit could be a count or a charge", where, mend)
    total, charge = Counter[str](), 0
    if found := _CHARGE.search(text):
        size, signs = int(found[1] or found[4] or len(found[5])), found[2] or found[3] or found[5]
        text, charge = text[: found.start()], size if signs[0] == "+" else -size
    for part in re.split(r"[·*]", text) if (text, charge) != ("e", -1) else ():
        copies = re.match(r"\d{0,7}", part)[0]  # type: ignore[index]
        if not (atoms := _atoms(part[len(copies) :])):
            raise InputError(f"'{formula}' is not a chemical formula", where, _EXAMPLES)
        total.update({element: count * int(copies or 1) for element, count in atoms.items()})
    if max(total.values(), default=0) > _MOST_ATOMS:
        raise InputError(f"the formula '{formula}' has over {_MOST_ATOMS:,} atoms of one element", where)
    return dict(sorted(total.items())) | ({"charge": charge} if charge else {})


def _atoms(text: str) -> Counter[str] | None:
    """None if the text is not made of elements and brackets, each with a count or none."""
    groups, place = [Counter[str]()], 0
    while token := _TOKEN.match(text, place):
        place = token.end()
        if token[0] == "(":
            groups.append(Counter())
        elif token[2].startswith("0") or (token[1] == ")" and len(groups) == 1):  # C02 is a slip for CO2
            return None
        else:
            inner = groups.pop() if token[1] == ")" else {token[1]: 1}
            groups[-1].update({element: count * int(token[2] or 1) for element, count in inner.items()})
    return groups[0] if place == len(text) and len(groups) == 1 else None
