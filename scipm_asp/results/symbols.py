"""Short symbols for a model's quantities, so that its equations fit on a page whatever their names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count
from typing import NamedTuple

from scipm_asp.data.names import bare
from scipm_asp.full_names import FullName, is_of_instance
from scipm_asp.library.types import Library
from scipm_asp.results.model import Model
from scipm_asp.structure import Instance

LONGEST = 10  # a longer name is abbreviated; common words such as "efficiency" are not

# Letters that look like Latin ones are left out, as they are in TeX.
_LETTERS = {unicodedata.name(c).split()[-1].replace("LAMDA", "LAMBDA"): c for c in "αβγδεζηθικλμνξπρστυφχψω"}
GREEK = {name.lower(): letter for name, letter in _LETTERS.items()}
GREEK |= {name.title(): letter.upper() for name, letter in _LETTERS.items() if letter.upper() in "ΓΔΘΛΞΠΣΥΦΨΩ"}


class Symbol(NamedTuple):
    base: str
    subscripts: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "_".join([self.base, *self.subscripts])


def _symbol(name: str, *subscripts: str) -> Symbol:
    """What follows a letter and an underscore, as in `K_m`, is a subscript too."""
    letter, _, rest = name.partition("_")
    return (
        Symbol(letter, (rest, *subscripts))
        if rest and len(GREEK.get(letter, letter)) == 1
        else Symbol(name, subscripts)
    )


def _unambiguous(choices: Mapping[str, list[Symbol]], taken: Iterable[Symbol] = ()) -> dict[str, Symbol]:
    """For each name the first of its choices that no other name could have, or else its first with a number."""

    def looks(symbol: Symbol) -> str:
        return str(symbol._replace(base=GREEK.get(symbol.base, symbol.base)))

    wishes = (text for own in choices.values() for text in set(map(looks, own)))
    uses, found = Counter(["t", *map(looks, taken), *wishes]), {}
    for name, own in choices.items():
        numbered = (Symbol(own[0].base, (*own[0].subscripts, str(number))) for number in count(1))
        unique = next((symbol for symbol in own if uses[looks(symbol)] == 1), None)
        found[name] = unique or next(symbol for symbol in numbered if not uses[looks(symbol)])
        uses[looks(found[name])] = 1
    return found


def _abbreviations(name: str) -> list[Symbol]:
    """`Paramecium_caudatum` gives `Pc`, then `Parcau`; `phytoplankton` gives `phy`, then `phytop`."""
    if len(name) <= LONGEST:
        return [Symbol(name)]
    words = re.findall(r"\d+|[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])", name) or [name]
    sizes = (3, 6) if len(words) == 1 else (1, 3)
    return [Symbol("".join(word if word.isdigit() else word[:size] for word in words)[:LONGEST]) for size in sizes]


def _shortened(names: Iterable[str]) -> dict[str, str]:
    """Short names stay as they are, and no abbreviation is taken for one of them."""
    choices = {name: _abbreviations(name) for name in sorted(set(names))}
    return {name: name if len(name) <= LONGEST else str(own) for name, own in _unambiguous(choices).items()}


def _word(column: str) -> str:
    return re.sub(r"\W+", "_", bare(column)).strip("_") or "column"


def entity_symbols(library: Library) -> dict[str, str]:
    """What stands for each entity: its label, or its name, abbreviated if it is long. No two are the same."""
    short = _shortened(library.entities)
    choices = {name: [Symbol(entity.label or short[name])] for name, entity in library.entities.items()}
    counts = Counter(own[0] for own in choices.values())
    return {
        name: str(own if counts[choices[name][0]] > 1 else choices[name][0])
        for name, own in _unambiguous(choices).items()
    }


def short_label(instance: Instance, entities: Mapping[str, str]) -> str:
    """An instance's label, with the symbols of its entities."""
    return str(instance._replace(entities=tuple(entities[entity] for entity in instance.entities)))


def stands_for_entity(library: Library, name: str) -> bool:
    """Whether a variable is its entity's only one, or its only state, so that the entity's name can mean it."""
    entity, key, _ = FullName.parse(name)
    variables = library.entities[entity].variables
    return [key] in (list(variables), [own for own, variable in variables.items() if variable.kind == "state"])


class Symbols(dict[str, Symbol]):
    """For each name in a model's system, the shortest symbol that could mean nothing else."""

    def __init__(self, model: Model) -> None:
        system, self._library = model.system, model.prepared.problem.library
        names = [*system.states, *system.formulas, *system.inputs, *system.parameters]
        self.entities = entity_symbols(self._library)
        self._keys = _shortened([*(FullName.parse(name).key for name in names), *map(_word, system.constants)])
        if len(self._library.entities) == 1:  # as in an imported model, whose users know each quantity by its name
            self._keys = {key: key for key in self._keys}
        self._ids = {name: parameter.id for name, parameter in system.parameters.items() if parameter.id}
        self._processes = _shortened(instance.process for instance in model.structure)
        columns = {name: [_symbol(self._keys[_word(name)])] for name in system.constants}
        variables = self._library.variables
        first = _unambiguous(
            {n: self._choices(n) for n in names if n in variables and stands_for_entity(self._library, n)}
        )
        others = _unambiguous({n: self._choices(n) for n in names if n not in first} | columns, first.values())
        super().__init__(first | others, t=Symbol("t"))

    def _choices(self, name: str) -> list[Symbol]:
        owner, key, _ = FullName.parse(name)
        key = self._ids.get(name) or self._keys[key]
        if is_of_instance(name):
            instance = Instance.parse(owner)
            entities = [self.entities[entity] for entity in instance.entities]
            process = self._processes[instance.process]
            return [_symbol(key, *marks) for marks in ((), entities, [process], [process, *entities])]
        entity = self.entities[owner]
        return [_symbol(entity if stands_for_entity(self._library, name) else key), _symbol(key, entity)]

    def instance(self, instance: Instance) -> str:
        return short_label(instance, self.entities)
