"""How a column's name is compared with a name that the user gave elsewhere."""

import re
import unicodedata

_UNIT = re.compile(r"(?<=.)[(\[]([^(\[]*)[)\]]$")


def fold(name: str) -> str:
    """A name without its letter case, and with one spelling for accents and spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def bare(name: str) -> str:
    """A name without a closing unit, as in `Time (h)`."""
    return _UNIT.sub("", name).strip()


def stem(name: str) -> str:
    return fold(bare(name))


def unit(name: str) -> str:
    found = _UNIT.search(name)
    return found[1].strip() if found else ""
