"""Python's hold on one of the kernel's records. The kernel checks no bounds, so every array is checked here."""

import ctypes
import math
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.kernel import layout
from scipm_asp.dynamics.kernel.layout import LANES, structure

_ELEMENTS = {"Ints": np.dtype(np.int32), "Doubles": np.dtype(np.float64)}
_NOTHING = ctypes.c_char * 0


def _address(array: Any) -> int:
    return ctypes.addressof(_NOTHING.from_buffer(array))  # several times as fast as NumPy's own ways


@cache
def _shapes(kind: type) -> dict[str, tuple[str | int, ...]]:
    def extent(word: str) -> str | int:
        return int(word) if word.isdigit() else getattr(layout, word) if word.isupper() else word

    pointers = [name for name in kind.__annotations__ if hasattr(kind, name)]
    return {name: tuple(map(extent, getattr(kind, name).split(", "))) for name in pointers}


class _Plan(NamedTuple):
    """Where each array of vectors begins in a record's room, in bytes, and how many vectors there are in all."""

    offsets: dict[str, int]
    vectors: int


@lru_cache(maxsize=1024)
def _plan(kind: type, sizes: tuple[tuple[str, int], ...]) -> _Plan:
    known, offsets, vectors = dict[Any, Any](sizes), {}, 0
    for name, shape in _shapes(kind).items():
        if kind.__annotations__[name] == "Vectors":
            offsets[name] = 8 * LANES * vectors
            vectors += math.prod(map(known.get, shape, shape))
    return _Plan(offsets, vectors)


class Record:
    """A record of a kind in `layout`, with room for its vectors. `sizes` are those that its shapes name."""

    def __init__(self, kind: type, **sizes: int) -> None:
        self._kind, self._shapes, self._plan = kind.__annotations__, _shapes(kind), _plan(kind, tuple(sizes.items()))
        self.fields: Any = structure(kind)()
        self.address, self._sizes, self._arrays = ctypes.addressof(self.fields), dict[Any, Any](), dict[str, Any]()
        self.resize(**sizes)
        room = np.zeros((self._plan.vectors + 1) * LANES)
        self._room = room[-_address(room) // 8 % LANES :]  # vectors start on a cache line
        address, fields = _address(self._room), self.fields
        for name, offset in self._plan.offsets.items():
            setattr(fields, name, address + offset)

    def _shape(self, name: str) -> tuple[int, ...]:
        extents = self._shapes[name]
        return tuple(map(self._sizes.get, extents, extents))

    def resize(self, **sizes: int) -> None:
        self._sizes |= sizes
        for name in sizes.keys() & self._kind.keys():
            setattr(self.fields, name, sizes[name])

    def attach(self, **arrays: Any) -> None:
        """Point fields at arrays, and keep those alive. What the kernel writes to must be contiguous."""
        for name, array in arrays.items():
            element, shape = _ELEMENTS[self._kind[name]], self._shape(name)
            if array.dtype != element or array.shape != shape:
                raise TypeError(f"'{name}' must be {element} of shape {shape}, not {array.dtype} {array.shape}")
            self._arrays[name] = own = array if array.flags.carray else array.copy()
            setattr(self.fields, name, _address(own))

    def vectors(self, name: str) -> Floats:
        """A view of some vectors, with the lanes last."""
        shape = *self._shape(name), LANES
        return self._room[self._plan.offsets[name] // 8 :][: math.prod(shape)].reshape(shape)
