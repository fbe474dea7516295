"""How a column's name is compared with a name that the user gave elsewhere."""

import re
import unicodedata
from collections.abc import Iterable

_UNIT = re.compile(r"(?<=.)[(\[]([^(\[]*)[)\]]$")
_TIME_UNITS = {
    "ms": "msec millisecond milliseconds",
    "s": "sec secs second seconds",
    "min": "mins minute minutes",
    "h": "hr hrs hour hours hpi",
    "d": "day days dpi",
    "wk": "wks week weeks",
    "mo": "month months",
    "yr": "y a yrs year years",
    "gen": "generation generations",
}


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


def with_unit(name: str, own: str) -> str:
    return f"{bare(name)} ({re.sub(r'[][()]', '', own).strip()})"


def time_unit(text: str) -> str | None:
    """One spelling for a unit of time, or None if the text is no such unit."""
    word = fold(text).removesuffix(".")
    return next((symbol for symbol, words in _TIME_UNITS.items() if word in (symbol, *words.split())), None)


def unit_of_time(title: str) -> str:
    """The unit in the title of a column of times, also as in `t / min`, `time_h` or `days`."""
    word = re.sub(r"(?i)^(t ?/|time[ _.,/]+(in )?) ?", "", title)
    return unit(title) or (word.lower().removesuffix("s" * (len(word) > 2)) if time_unit(word) else "")


def listing(names: Iterable[str], limit: int = 20) -> str:
    shown = [name for name in names if name]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")
