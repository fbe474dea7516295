"""Instances and structures as plain values, free of clingo, that can be stored and sent to other machines."""

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from scipm_asp.errors import InputError, Location

_LABEL = re.compile(r"\s*(\w+)\s*(?:\(([^()]*)\))?\s*")


class Instance(NamedTuple):
    """A process bound to one entity for each of its roles."""

    process: str
    entities: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.process}({', '.join(self.entities)})"

    @classmethod
    def parse(cls, label: str, where: Location | None = None) -> Self:
        """Read a label such as `monod(nasutum, aurelia)`. This does not check that a library has the instance."""
        match = _LABEL.fullmatch(label)
        if not match:
            mend = "Write process(entity, ...), with ';' between instances."
            raise InputError(f"'{label.strip()}' is not an instance", where, mend)
        names = (name.strip().strip("\"'") for name in (match[2] or "").split(","))
        return cls(match[1], tuple(name for name in names if name))


class Structure(tuple[Instance, ...]):
    """A set of instances, kept sorted so that equal structures print and hash alike."""

    __slots__ = ()

    def __new__(cls, instances: Iterable[Instance] = ()) -> Self:
        return super().__new__(cls, sorted(set(instances)))

    @classmethod
    def parse(cls, text: str, where: Location | None = None) -> Self:
        """Read a `text` of labels joined by semicolons. An error points to `where`."""
        return cls(Instance.parse(label, where) for label in text.split(";") if label.strip())

    @property
    def labels(self) -> list[str]:
        return [str(instance) for instance in self]

    @property
    def id(self) -> str:
        """A name that depends on the instances alone."""
        return hashlib.blake2b(str(self).encode(), digest_size=8).hexdigest()

    def __str__(self) -> str:
        return "; ".join(self.labels)

    def __repr__(self) -> str:
        return f"Structure.parse({str(self)!r})"
