"""Numba's view of the records, in which addresses are typed pointers."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import models, register_model

from scipm_asp.dynamics.kernel.lanes import POINTER, VECTOR, inlined, record_at
from scipm_asp.dynamics.kernel.layout import Integrator, Optimiser, structure

_TYPES = {
    "int": types.int64,
    "float": types.float64,
    "Ints": types.CPointer(types.int32),
    "Doubles": types.CPointer(types.float64),
    "Vectors": POINTER,
    "Lanes": VECTOR,
}


class _RecordType(types.Record):
    def __init__(self, layout: type) -> None:
        self._storage = np.dtype(structure(layout))
        places: Any = self._storage.fields
        fields: list[Any] = [
            (name, {"type": _TYPES[kind], "offset": places[name][1]}) for name, kind in layout.__annotations__.items()
        ]
        super().__init__(fields, self._storage.itemsize, aligned=False)
        self.name = layout.__name__  # the default lists every field, and would end up in every symbol

    @property
    def dtype(self) -> Any:
        return self._storage


register_model(_RecordType)(models.RecordModel)
integrator_at, optimiser_at = record_at(_RecordType(Integrator)), record_at(_RecordType(Optimiser))


@inlined
def slot(fit: Optimiser, experiment: int, place: int) -> int:
    """The unknown at a place among those that an experiment sees."""
    return (experiment if place < fit.local else fit.experiments - 1) * fit.local + place
