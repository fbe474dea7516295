"""The full name behind what a user types for a parameter, a state or an input."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from scipm_asp.errors import InputError, unknown
from scipm_asp.full_names import FullName
from scipm_asp.results.model import Model
from scipm_asp.results.symbols import Symbols


def aliases(models: Sequence[Model]) -> dict[str, set[str]]:
    """For each full name, the symbol that the first model prints for it, and its `id`."""
    found = {name: {str(own)} for name, own in Symbols(models[0]).items()}
    for model in models:
        for name, parameter in model.system.parameters.items():
            found.setdefault(name, set()).update(filter(None, [parameter.id]))
    return found


def _spellings(name: str, others: Mapping[str, Collection[str]]) -> set[str]:
    """`monod(a,b).half`, `monod.half` and `half`; or `algae.c`, `c` and `algae`. Each is followed by any group."""
    parts = FullName.parse(name)
    short = [f"{parts.process}.{parts.key}" if parts.process else parts.owner, parts.key] if parts.owner else []
    return {f"{own}{parts.group}".replace(" ", "") for own in (parts.base, *short, *others.get(parts.base, ()))}


def full_name(kind: str, typed: str, others: Mapping[str, Collection[str]], *tiers: Iterable[str]) -> str:
    """The one name that `typed` spells, looking in each tier of names in turn. `others` are further spellings."""
    known = [sorted(set(tier)) for tier in tiers]
    everything = list(dict.fromkeys(name for tier in known for name in tier))
    tiered = ([name for name in tier if typed.replace(" ", "") in _spellings(name, others)] for tier in known)
    matches = [typed] if typed in everything else next(filter(None, tiered), [])
    printed = [name for name in matches if typed in others.get(name, ())]
    if not matches:
        raise unknown(kind, typed, everything)
    if len(printed or matches) > 1:
        raise InputError(f"'{typed}' could be more than one {kind}", mend=f"Write one of: {'; '.join(matches)}")
    return (printed or matches)[0]
