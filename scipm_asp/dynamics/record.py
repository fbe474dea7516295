"""Python's hold on one of the kernel's records. The kernel checks no bounds, so every array is checked here."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.kernel import layout
from scipm_asp.dynamics.kernel.layout import LANES

_ELEMENTS = {"Ints": np.dtype(np.int32), "Doubles": np.dtype(np.float64)}


class _Description(NamedTuple):
    storage: np.dtype[Any]
    shapes: dict[str, tuple[str | int, ...]]
    vectors: list[str]


@cache
def _describe(kind: type) -> _Description:
    def extent(word: str) -> str | int:
        return int(word) if word.isdigit() else getattr(layout, word) if word.isupper() else word

    pointers = [name for name in kind.__annotations__ if hasattr(kind, name)]
    shapes = {name: tuple(map(extent, getattr(kind, name).split(", "))) for name in pointers}
    return _Description(layout.storage(kind), shapes, [n for n in pointers if kind.__annotations__[n] == "Vectors"])


class Record:
    """A record of a kind in `layout`, with room for its vectors. `sizes` are those that its shapes name."""

    def __init__(self, kind: type, **sizes: int) -> None:
        self._kind, self._description = kind.__annotations__, _describe(kind)
        self._memory = np.zeros(1, self._description.storage)
        self.fields, self.address = self._memory[0], self._memory.ctypes.data
        self._sizes, self._arrays = dict[Any, int](), dict[str, Any]()
        self.resize(**sizes)
        lengths = {name: math.prod(self._shape(name)) for name in self._description.vectors}
        room = np.zeros((sum(lengths.values()) + 1) * LANES)
        address = room.ctypes.data
        offset = -address // 8 % LANES  # vectors start on a cache line
        for name, length in lengths.items():
            self._arrays[name], self.fields[name] = room[offset : offset + length * LANES], address + 8 * offset
            offset += length * LANES

    def _shape(self, name: str) -> tuple[int, ...]:
        sizes = self._sizes
        return tuple(
            [sizes[extent] if isinstance(extent, str) else extent for extent in self._description.shapes[name]]
        )

    def resize(self, **sizes: int) -> None:
        self._sizes |= sizes
        self.set(**{name: size for name, size in sizes.items() if name in self._kind})

    def set(self, **values: float) -> None:
        fields = self.fields
        for name, value in values.items():
            fields[name] = value

    def attach(self, **arrays: Any) -> None:
        """Point fields at arrays, and keep those alive."""
        for name, array in arrays.items():
            element, shape = _ELEMENTS[self._kind[name]], self._shape(name)
            if array.dtype != element or array.shape != shape or not array.flags.c_contiguous:
                raise TypeError(f"'{name}' must be contiguous {element} of shape {shape}: {array.dtype} {array.shape}")
            self._arrays[name], self.fields[name] = array, array.__array_interface__["data"][0]

    def vectors(self, name: str) -> Floats:
        """A view of some vectors, with the lanes last."""
        return self._arrays[name].reshape(*self._shape(name), LANES)
