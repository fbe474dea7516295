"""Numba's view of the job record, in which addresses are typed pointers."""

from typing import Any

from numba import types
from numba.extending import models, register_model

from scipm_asp.dynamics.kernel.lanes import POINTER, VECTOR, inlined, record_at
from scipm_asp.dynamics.kernel.layout import DTYPE, Job

_TYPES = {
    "int": types.int64,
    "float": types.float64,
    "Ints": types.CPointer(types.int32),
    "Doubles": types.CPointer(types.float64),
    "Vectors": POINTER,
    "Lanes": VECTOR,
}


class _JobType(types.Record):
    dtype = DTYPE

    def __init__(self) -> None:
        places: Any = DTYPE.fields
        fields: list[Any] = [
            (name, {"type": _TYPES[kind], "offset": places[name][1]}) for name, kind in Job.__annotations__.items()
        ]
        super().__init__(fields, DTYPE.itemsize, aligned=False)
        self.name = "job"  # the default lists every field, and would end up in every symbol


register_model(_JobType)(models.RecordModel)
job_at = record_at(_JobType())


@inlined
def slot(job: Job, experiment: int, column: int) -> int:
    """The unknown that a column stands for in an experiment."""
    return (experiment if column < job.local else job.experiments - 1) * job.local + column
