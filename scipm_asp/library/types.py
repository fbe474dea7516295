"""A library once it is read: merged, checked, and with every mapping sorted by name (roles keep their order)."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from scipm_asp.errors import Location
from scipm_asp.expressions.tree import Expr
from scipm_asp.structure import Instance

# Each family of priors, with the names of its arguments in order.
PRIORS = {
    "normal": ("mean", "sd"),
    "lognormal": ("median", "sd"),  # the sd of the natural logarithm
    "laplace": ("median", "scale"),
    "log-laplace": ("median", "scale"),
    "cauchy": ("median", "scale"),
    "gamma": ("shape", "scale"),
    "exponential": ("mean",),
    "rayleigh": ("scale",),
    "log-uniform": (),
}
NOISE_FAMILIES = ("normal", "lognormal", "student", "laplace", "log-laplace", "poisson", "negative-binomial")
BY_EXPERIMENT = "experiment"


class Prior(NamedTuple):
    """A density for a parameter: one of `PRIORS` with its arguments."""

    family: str
    arguments: tuple[float, ...]


@dataclass(frozen=True)
class Parameter:
    """A value to fit between `low` and `high`, or a fixed one where they are equal.

    An infinite end follows from the unit and the data. `by` is a column or `BY_EXPERIMENT`, and gives each group a
    value of its own. `id` is the name under which results give it, if not its full name. Once the ends are finite,
    `stated_ends` says whether the library gave the low and the high one. The 0 of a range up to `auto` does not count.
    """

    low: float
    high: float
    unit: str = ""
    description: str = ""
    where: Location | None = field(default=None, compare=False)
    guess: float | None = None
    prior: Prior | None = None
    by: str | None = None
    id: str | None = None
    stated_ends: tuple[bool, bool] = (True, True)

    @property
    def fixed(self) -> bool:
        return self.low == self.high


class InitialRange(NamedTuple):
    """An initial value to fit: for each experiment, or once for all if `shared`. Infinite ends follow from the data."""

    low: float
    high: float
    shared: bool = False


class Noise(NamedTuple):
    """How measurements scatter: one of `NOISE_FAMILIES`, or None to choose from the data.

    `sd` is fitted if it is None. Errors carry over through the "measurements" or the "dynamics", through whichever
    fits better if `correlated` is True, and not at all if it is False. None leaves that to the data too.
    """

    family: str | None = None
    sd: Expr | None = None
    correlated: bool | Literal["measurements", "dynamics"] | None = None


class Dose(NamedTuple):
    """The column of amounts that are added to a state, each multiplied by `factor`.

    Where the column `rate` is positive the amount is infused. With a `compartment`, only rows with that CMT count.
    """

    column: str
    factor: Expr | None = None
    rate: str | None = None
    compartment: str | None = None


@dataclass(frozen=True)
class Variable:
    """One entity's variable, with its type's settings and the entity's own merged.

    An "unset" variable is one that nothing sets and nothing reads. `default` is what an algebraic variable takes
    when it has no terms, and `default_stated` says that the library gave it. A text `initial` is "data" or a column's
    name. A `steady` state starts where the system comes to rest, and its `initial`, if any, is where that begins.

    An entity's formulas (`initial`, the noise's `sd`, a dose's `factor`) read variables and parameters by their full
    names. Their names without a dot, but for `t`, are data columns.
    """

    kind: Literal["state", "algebraic", "input", "unset"]
    combine: Literal["sum", "product", "min", "max"] = "sum"
    default: float = 0.0
    initial: float | InitialRange | str | Expr | None = None
    observed: str | None = None
    input: str | None = None
    interpolate: Literal["linear", "hold"] = "linear"
    unit: str = ""
    description: str = ""
    where: Location | None = field(default=None, compare=False)
    default_stated: bool = False
    steady: bool = False
    dose: Dose | None = None
    accumulate: bool = False
    noise: Noise = Noise()


@dataclass(frozen=True)
class EntityType:
    """What a type's entities have unless they say otherwise. Kinds belong to entities, so all here are "unset"."""

    variables: dict[str, Variable]
    parameters: dict[str, Parameter]
    description: str = ""
    where: Location | None = field(default=None, compare=False)
    traits: dict[str, float | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Entity:
    """`label` is a short symbol for equations and figures. `traits` become facts for users' rules."""

    type: str
    variables: dict[str, Variable]
    parameters: dict[str, Parameter]
    description: str = ""
    where: Location | None = field(default=None, compare=False)
    label: str = ""
    traits: dict[str, float | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Equation:
    """`target = expression`, or `d[target] = expression` if `rate`.

    The target and the symbols are as written: `Role.name`, or a bare name that is local to the instance, or `t`,
    or one of the process's `columns`.
    """

    target: str
    rate: bool
    expression: Expr
    where: Location | None = field(default=None, compare=False)


class Event(NamedTuple):
    """Whenever `when` turns from false to true, the target states take these equations' values, all at once."""

    when: Expr
    assignments: tuple[Equation, ...]


@dataclass(frozen=True)
class Process:
    """`roles` maps each role, in order, to the entity types that may fill it.

    A local name is set once, by an equation that comes before those that read it. `columns` are the bare names that
    are neither local nor parameters: data columns that are constant in each experiment.
    """

    roles: dict[str, tuple[str, ...]]
    parameters: dict[str, Parameter] = field(default_factory=dict)
    equations: tuple[Equation, ...] = ()
    when: Expr | None = None
    distinct: bool = True
    symmetric: tuple[str, ...] = ()
    description: str = ""
    where: Location | None = field(default=None, compare=False)
    events: tuple[Event, ...] = ()
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Derived:
    """A named formula of parameters, by their full names, that is reported with an interval."""

    expression: Expr
    unit: str = ""
    description: str = ""
    where: Location | None = field(default=None, compare=False)


class Argument(NamedTuple):
    """What an item says of one role."""

    kind: Literal["any", "entity", "qualifier"]
    name: str = "_"

    def __str__(self) -> str:
        if self.kind == "qualifier" and not self.name[0].isupper():
            return f"?{self.name}"
        plain = self.kind != "entity" or self.name[0].islower()
        return self.name if plain else f'"{self.name}"'


class Item(NamedTuple):
    """A process with one argument for each of its roles."""

    process: str
    arguments: tuple[Argument, ...]

    def __str__(self) -> str:
        if all(argument.kind == "any" for argument in self.arguments):
            return self.process
        return f"{self.process}({', '.join(map(str, self.arguments))})"


@dataclass(frozen=True)
class Constraint:
    type: str
    items: tuple[Item, ...]
    description: str = ""
    where: Location | None = field(default=None, compare=False)


class Rules(NamedTuple):
    """A user's ASP text, and the place of its first line. As elsewhere, the place does not count in comparisons."""

    text: str
    where: Location

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self.text == other.text

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.text)


@dataclass(frozen=True)
class Library:
    """Everything that defines a space of structures and their equations.

    `parameters` holds what is known about single instances, by instance and parameter name. `start` is a time,
    "first-row", or None if the library does not say. `encodings` is a folder that replaces the bundled encodings.
    `types` has the definition behind each name in `entity_types`.
    """

    source: str = field(compare=False)
    entity_types: tuple[str, ...]
    entities: dict[str, Entity]
    processes: dict[str, Process]
    constraints: dict[str, Constraint] = field(default_factory=dict)
    parameters: dict[tuple[Instance, str], Parameter] = field(default_factory=dict)
    rules: tuple[Rules, ...] = ()
    max_processes: int | None = None
    start: float | Literal["first-row"] | None = None
    encodings: Path | None = None
    max_processes_at: Location | None = field(default=None, compare=False)
    description: str = ""
    types: dict[str, EntityType] = field(default_factory=dict)
    derived: dict[str, Derived] = field(default_factory=dict)

    def admits(self, process: str, entities: tuple[str, ...]) -> bool:
        """Whether these entities have the types that a process's roles take."""
        roles, types = self.processes[process].roles, [self.entities[e].type for e in entities if e in self.entities]
        return len(roles) == len(entities) == len(types) and all(map(tuple.__contains__, roles.values(), types))

    @property
    def variables(self) -> dict[str, Variable]:
        """Every variable by its full name, `entity.variable`."""
        return {f"{e}.{name}": found for e, entity in self.entities.items() for name, found in entity.variables.items()}
