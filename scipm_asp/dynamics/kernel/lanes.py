"""Explicit SIMD for Numba: vectors of doubles with operators, pointers to them, and records that hold such pointers.

LLVM splits a vector into whatever registers the CPU has, so the same code serves AVX-512, AVX2, SSE2 and NEON.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from scipm_asp.dynamics.kernel.layout import BLOCK, LANES

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


def _decorator(**options: Any) -> Callable[..., Any]:
    """Numba would compile a function anew for each literal and each size of integer that it is called with."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = njit(**options, **_OPTIONS)(function)
        template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda args, keywords: template(
            tuple(types.int64 if isinstance(arg, types.Integer) else types.unliteral(arg) for arg in args), keywords
        )
        return dispatcher

    return decorate


compiled = _decorator(forceinline=False)  # stays a function of its own
inlined = _decorator(forceinline=True)


class _Native(types.Type):
    """A Numba type that is one LLVM value."""

    def __init__(self, name: str, native: ir.Type) -> None:
        super().__init__(name)
        self.native = native


class _Vector(_Native):
    pass


class _Mask(_Native):
    pass


class _Pointer(_Native):
    pass


class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Native) -> None:
        super().__init__(manager, kind, kind.native)


for _class in _Vector, _Mask, _Pointer:
    register_model(_class)(_Model)

VECTOR = _Vector("lanes", ir.VectorType(_DOUBLE, LANES))
POINTER = _Pointer("vectors", VECTOR.native.as_pointer())
_WIDE = _Vector("block", ir.VectorType(_DOUBLE, LANES * BLOCK))
_MASK = _Mask("mask", ir.VectorType(ir.IntType(1), LANES))
_BITS = ir.VectorType(_INT64, LANES)


_OVERLOADS: dict[Any, list[tuple[tuple[Any, ...], Any]]] = {}


def _overloads(function: Any) -> list[tuple[tuple[Any, ...], Any]]:
    """The list of argument classes and result types that Numba consults to type a call of `function`."""
    if function not in _OVERLOADS:
        known = _OVERLOADS[function] = []

        @infer
        class _Typing(AbstractTemplate):
            key = function

            def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
                for takes, gives in known:
                    if len(args) == len(takes) and all(map(isinstance, args, takes)):
                        return signature(gives or (_WIDE if _WIDE in args else VECTOR), *args)
                return None

        infer_global(function, types.Function(_Typing))
    return _OVERLOADS[function]


def _define(function: Any, takes: tuple[Any, ...], gives: Any, emit: Callable[..., Any]) -> Any:
    """Teach Numba `function` on arguments of the classes in `takes`, as `emit(builder, *values)`.

    With `gives` None, the arguments are first widened to the widest of them, and so is the result.
    """

    @lower_builtin(function, *takes)
    def _lower(context: Any, builder: Any, call: Any, args: Any) -> Any:
        if gives in (None, _MASK):
            count = call.return_type.native.count
            args = [arg if arg.type == _MASK.native else _widen(builder, arg, count) for arg in args]
        result = emit(builder, *args)
        return context.get_dummy_value() if gives is types.none else result

    _overloads(function).append((takes, gives))
    return function


def _native(name: str, takes: tuple[Any, ...], gives: Any, emit: Callable[..., Any]) -> Any:
    """A new function that exists in compiled code only."""

    def function(*args: Any) -> Any:
        raise TypeError(f"{name} runs in compiled code only")

    function.__name__ = function.__qualname__ = name
    return _define(function, takes, gives, emit)


def _widen(builder: Any, value: Any, count: int) -> Any:
    if value.type == _DOUBLE:
        value = builder.insert_element(ir.VectorType(_DOUBLE, 1)(ir.Undefined), value, _INT32(0))
    if value.type.count == count:
        return value
    return builder.shuffle_vector(
        value, value, ir.VectorType(_INT32, count)([k % value.type.count for k in range(count)])
    )


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(x.type, [x.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64"), [x])

    return emit


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _address(builder: Any, pointer: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index], inbounds=True), kind.as_pointer())


def _store(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    value = _widen(builder, value, LANES) if value.type == _DOUBLE else value
    builder.store(value, _address(builder, pointer, index, value.type), align=8)


def _loader(kind: _Vector) -> Callable[..., Any]:
    return lambda builder, pointer, index: builder.load(_address(builder, pointer, index, kind.native), align=8)


def _shift(name: str) -> Callable[..., Any]:
    """Move a double's bits by the width of its mantissa, which turns an integer into an exponent or back."""
    return lambda b, x: b.bitcast(getattr(b, name)(b.bitcast(x, _BITS), _BITS([52] * LANES)), x.type)


def _bitwise(name: str) -> Callable[..., Any]:
    return lambda b, x, y: b.bitcast(getattr(b, name)(b.bitcast(x, _BITS), b.bitcast(y, _BITS)), x.type)


for _pair in (_Vector, _Vector), (_Vector, types.Float), (types.Float, _Vector):
    for _name, _native_name in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
        _define(getattr(operator, _name), _pair, None, _arithmetic(_native_name))
        _define(getattr(operator, f"i{_name}"), _pair, None, _arithmetic(_native_name))
    for _name, _sign in ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "=="):
        _define(getattr(operator, _name), _pair, _MASK, _comparison(_sign))
    _define(min, _pair, None, lambda b, x, y: b.select(b.fcmp_ordered("<", y, x), y, x))  # NaN in x is kept
    _define(max, _pair, None, lambda b, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))
for _name in "and_", "or_", "xor":
    _define(getattr(operator, _name), (_Mask, _Mask), _MASK, getattr(ir.IRBuilder, _name))
_define(operator.invert, (_Mask,), _MASK, ir.IRBuilder.not_)
_define(operator.neg, (_Vector,), None, ir.IRBuilder.fneg)
_define(abs, (_Vector,), None, _llvm("fabs"))
_define(operator.getitem, (_Vector, types.Integer), types.float64, ir.IRBuilder.extract_element)
_define(operator.getitem, (_Pointer, types.Integer), VECTOR, _loader(VECTOR))
_define(operator.add, (_Pointer, types.Integer), POINTER, lambda b, p, k: _address(b, p, k, VECTOR.native))
for _stored in _Vector, types.Float:
    _define(operator.setitem, (_Pointer, types.Integer, _stored), types.none, _store)

spread = _native("spread", (types.Float,), None, lambda builder, x: x)
widen = _native("widen", (_Vector,), _WIDE, lambda builder, x: _widen(builder, x, LANES * BLOCK))
block = _native("block", (_Pointer, types.Integer), _WIDE, _loader(_WIDE))
vector_at = _native(
    "vector_at", (types.CPointer, types.Integer), POINTER, lambda b, p, k: _address(b, p, k, VECTOR.native)
)
_INTS = types.CPointer(types.int32)
ints_at = _native("ints_at", (types.CPointer, types.Integer), _INTS, lambda b, p, k: b.gep(p, [k], inbounds=True))
doubles = _native(
    "doubles", (_Pointer,), types.CPointer(types.float64), lambda b, p: b.bitcast(p, _DOUBLE.as_pointer())
)
some = _native("some", (_Mask,), types.boolean, lambda b, m: cgutils.is_not_null(b, b.bitcast(m, ir.IntType(LANES))))
where = _native("where", (_Mask, _Vector, _Vector), None, ir.IRBuilder.select)
for _choices in (_Vector, types.Float), (types.Float, _Vector), (types.Float, types.Float):
    _define(where, (_Mask, *_choices), None, ir.IRBuilder.select)
sqrt, libm_sin, libm_cos = (_native(name, (_Vector,), None, _llvm(name)) for name in ("sqrt", "sin", "cos"))
into_exponent, from_exponent = (_native(name, (_Vector,), None, _shift(name)) for name in ("shl", "lshr"))
bits_and, bits_or = (_native(name, (_Vector, types.Float), None, _bitwise(name)) for name in ("and_", "or_"))


def record_at(kind: Any) -> Any:
    """The function that views an address as a record of this Numba type."""
    return _native(
        "record_at",
        (types.Integer,),
        kind,
        lambda b, at: b.inttoptr(at, ir.ArrayType(ir.IntType(8), kind.size).as_pointer()),
    )
