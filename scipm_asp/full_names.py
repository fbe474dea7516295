"""Building and taking apart names such as `algae.c` and `decay(x).k[temperature=20]`."""

import re
from typing import NamedTuple, Self

_PARTS = re.compile(r"(?:([^.(\[]+(?:\([^)]*\))?)\.)?(.*?)(\[.*=.*\])?", re.DOTALL)


class FullName(NamedTuple):
    """The `key` of a variable or parameter, with its `owner`: an entity, an instance's label, or a process's role.

    The time, a data column, a derived quantity and a name that is local to a process have no owner. `group` is empty
    or "[column=label]".
    """

    owner: str
    key: str
    group: str = ""

    @classmethod
    def parse(cls, name: str) -> Self:
        """Take a `name` apart. A column's header or a group's label may hold any brackets, and a label dots too."""
        parts = _PARTS.fullmatch(name)
        assert parts  # any text is a key
        return cls(*parts.groups(""))

    @property
    def base(self) -> str:
        """The name without its group."""
        return f"{self.owner}.{self.key}" if self.owner else self.key

    @property
    def process(self) -> str:
        """The process of the instance that owns it, or "" if none does."""
        process, bracket, _ = self.owner.partition("(")
        return process if bracket else ""

    def in_group(self, column: str, label: str) -> Self:
        """The name of its value in the experiments that have this `label` in this `column`."""
        return self._replace(group=f"[{column}={label}]")

    def __str__(self) -> str:
        return self.base + self.group


def owner_of(name: str) -> str:
    return FullName.parse(name).owner


def base_of(name: str) -> str:
    """The name without its group."""
    return FullName.parse(name).base


def is_of_instance(name: str) -> bool:
    """Whether an instance owns it, and not an entity."""
    return bool(FullName.parse(name).process)


def is_column(name: str) -> bool:
    """Whether a name in a system is a data column's."""
    return not owner_of(name) and name != "t"
