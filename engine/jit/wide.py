"""A 128-bit unsigned integer for kernels, for boards of more than 64 squares.

It has `& | ^ ~ << >> - *` and a truth value. It never mixes with other numbers by itself.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from cornered.engine.jit.compiler import kernel, primitive
from cornered.engine.jit.record import Record, UInt64

Wide = int  # what annotations call it
_BITS = ir.IntType(128)


class WideType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="uint128")


wide_type = WideType()
register_model(WideType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))


def _define(operation: Any, operands: tuple[Any, ...], result: Any, emit: Any) -> None:
    def fits(*given: Any) -> Any:
        return result if all(map(isinstance, given, operands)) else None

    typer = (lambda a: fits(a)) if len(operands) == 1 else (lambda a, b: fits(a, b))
    type_callable(operation)(lambda context: typer)
    lower_builtin(operation, *operands)(lambda _, builder, __, values: emit(builder, *values))


def _define_operators() -> None:
    pair, shift = (WideType, WideType), (WideType, types.Integer)
    for name, operands, emit in (
        ("and", pair, lambda builder, a, b: builder.and_(a, b)),
        ("or", pair, lambda builder, a, b: builder.or_(a, b)),
        ("xor", pair, lambda builder, a, b: builder.xor(a, b)),
        ("sub", pair, lambda builder, a, b: builder.sub(a, b)),
        ("mul", pair, lambda builder, a, b: builder.mul(a, b)),
        ("lshift", shift, lambda builder, a, n: builder.shl(a, builder.zext(n, _BITS))),
        ("rshift", shift, lambda builder, a, n: builder.lshr(a, builder.zext(n, _BITS))),
    ):
        for method in (f"__{name}__", f"__i{name}__"):
            _define(getattr(operator, method), operands, wide_type, emit)
    _define(operator.invert, (WideType,), wide_type, lambda builder, a: builder.not_(a))
    _define(bool, (WideType,), types.boolean, lambda b, a: b.icmp_unsigned("!=", a, _BITS(0)))
    _define(
        operator.not_, (WideType,), types.boolean, lambda b, a: b.icmp_unsigned("==", a, _BITS(0))
    )


_define_operators()


@primitive
def widen(typing_context: Any, word: Any) -> Any:
    """`widen(word)` is the wide integer with this low half."""
    return wide_type(types.uint64), lambda _, builder, __, values: builder.zext(values[0], _BITS)


@primitive
def low_half(typing_context: Any, value: Any) -> Any:
    """`low_half(value)` is the low 64 bits."""
    word = ir.IntType(64)
    return types.uint64(wide_type), lambda _, builder, __, values: builder.trunc(values[0], word)


class Halves(Record):
    """A wide integer at rest in a record."""

    low: UInt64
    high: UInt64


@kernel
def load(halves: Halves) -> Wide:
    value: Wide = widen(halves.high) << 64 | widen(halves.low)
    return value


@kernel
def store(halves: Halves, value: Wide) -> None:
    halves.low = low_half(value)
    halves.high = low_half(value >> 64)


def get_halves(halves: Halves) -> int:
    """`load`, for Python."""
    return int(halves.high) << 64 | int(halves.low)


def set_halves(halves: Halves, value: int) -> None:
    """`store`, for Python."""
    halves.high, halves.low = divmod(value, 1 << 64)
