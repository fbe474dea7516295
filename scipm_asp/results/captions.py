"""What variables and time are called on axes and in tables: in the data's own words, where it has any."""

import re

from scipm_asp.data.names import bare
from scipm_asp.data.types import Experiment
from scipm_asp.full_names import FullName
from scipm_asp.results.model import Model
from scipm_asp.results.symbols import stands_for_entity

# The bundled libraries cannot know a user's units, and name the kind of quantity in their place.
KINDS = frozenset({"biomass", "concentration", "dose", "level", "light", "nutrient", "predators", "prey", "time"})


class Captions:
    """The captions of one run's variables."""

    def __init__(self, model: Model) -> None:
        self._library, data = model.prepared.problem.library, model.prepared.problem.data
        self._variables = self._library.variables
        inputs = {name: variable.input for name, variable in self._variables.items() if variable.input}
        self.columns = inputs | data.headers | data.columns
        self.headers = self.columns | data.headers

    def name(self, variable: str) -> str:
        """The entity's label or name, the variable's own, or both, whichever is needed to tell it from the others."""
        entity, key, _ = FullName.parse(variable)
        own = self._library.entities[entity].label or entity
        if stands_for_entity(self._library, variable):
            return own
        return key if len(self._library.entities) == 1 else f"{own}.{key}"

    def unit(self, variable: str) -> str:
        """The unit in the variable's header, or else the library's if that is a real one."""
        stated, header = self._variables[variable].unit, self.headers.get(variable, "")
        if bare(header) != header:
            return header.removeprefix(bare(header)).strip()[1:-1]
        return "" if KINDS.intersection(re.findall(r"\w+", stated)) else stated

    def axis(self, variable: str) -> str:
        """The variable's header or else its name, with its unit."""
        header, unit = self.headers.get(variable), self.unit(variable)
        one_of_several = f"{header}, " in self.columns.get(variable, "")  # as `algae_1` is
        text = header if header and not one_of_several else self.name(variable)
        return f"{text} ({unit})" if unit and bare(text) == text else text

    def time(self, experiment: Experiment) -> str:
        return f"days since {experiment.epoch}" if experiment.epoch else self.headers.get("time", "time")
