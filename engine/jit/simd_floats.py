"""A row of 64 numbers that kernels keep in vector registers, however wide this CPU's are.

Lanes have `+` and `*`, with others of their type or with a number on the right. Integers wrap.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from cornered.engine.jit.compiler import primitive
from cornered.engine.jit.record import Array

LANES = 64  # of float32: four AVX-512 registers, eight of AVX2, or sixteen of NEON

_CACHE_LINE = 64


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(name=f"{element}x{LANES}")


def vector_of(element: Any, count: int = LANES) -> Any:
    is_float = element == types.float32
    return ir.VectorType(ir.FloatType() if is_float else ir.IntType(element.bitwidth), count)


register_model(LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, vector_of(kind.element))
)
FLOATS = LanesType(types.float32)


def in_whole_lanes(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int, dtype: Any = np.float32) -> Array:
    """They begin on a cache line, so that no load straddles two."""
    size = np.dtype(dtype).itemsize * int(np.prod(shape))
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    zeros: Array = memory[start : start + size].view(dtype).reshape(shape)
    return zeros


def aligned(array: Array, dtype: Any = np.float32) -> Array:
    copy = aligned_zeros(*array.shape, dtype=dtype)
    copy[:] = array
    return copy


def shuffled(builder: Any, first: Any, second: Any, sources: Any) -> Any:
    return builder.shuffle_vector(first, second, vector_of(types.int32, len(sources))([*sources]))


def repeated(builder: Any, number: Any, count: int = LANES) -> Any:
    one = builder.insert_element(ir.VectorType(number.type, 1)(None), number, cgutils.int32_t(0))
    return shuffled(builder, one, one, [0] * count)


def address_in(context: Any, builder: Any, kind: Any, values: Any, vector: Any) -> Any:
    """The values begin with an array and an index."""
    data = context.make_array(kind)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


def _is_contiguous(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


def _define(operation: Any, of_floats: Callable[..., Any], of_ints: Callable[..., Any]) -> None:
    def typer(a: Any, b: Any) -> Any:
        return a if isinstance(a, LanesType) and (a == b or isinstance(b, types.Number)) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (kind, other), (a, b) = signature.args, values
        if other != kind:
            b = repeated(builder, context.cast(builder, b, other, kind.element))
        return (of_floats if kind == FLOATS else of_ints)(builder, a, b)

    type_callable(operation)(lambda context: typer)
    for right in (LanesType, types.Number):
        lower_builtin(operation, LanesType, right)(lower)


_define(operator.add, ir.IRBuilder.fadd, ir.IRBuilder.add)
_define(operator.iadd, ir.IRBuilder.fadd, ir.IRBuilder.add)
_define(operator.mul, ir.IRBuilder.fmul, ir.IRBuilder.mul)


@primitive
def zero_lanes(typing_context: Any, element: Any) -> Any:
    """`zero_lanes(np.int16)` has a zero of that type in every lane."""
    return LanesType(element.dtype)(element), lambda *_: vector_of(element.dtype)(None)


@primitive
def load_lanes(typing_context: Any, array: Any, index: Any) -> Any:
    """`load_lanes(array, index)` is `array.flat[index : index + LANES]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_in(context, builder, array, values, vector_of(array.dtype))
        return builder.load(address, align=1)

    return (LanesType(array.dtype)(array, types.int64), emit) if _is_contiguous(array) else None


@primitive
def store_lanes(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`store_lanes(array, index, lanes)` is the reverse of `load_lanes`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_in(context, builder, array, values, values[2].type)
        builder.store(values[2], address, align=1)
        return context.get_dummy_value()

    is_valid = _is_contiguous(array) and lanes == LanesType(array.dtype)
    return (types.none(array, types.int64, lanes), emit) if is_valid else None


@primitive
def add_scaled(typing_context: Any, total: Any, lanes: Any, factor: Any) -> Any:
    """`add_scaled(total, lanes, factor)` is `total + lanes * factor`, fused where the CPU can."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(fused, [values[1], repeated(builder, values[2]), values[0]])

    return FLOATS(FLOATS, FLOATS, types.float32), emit


@primitive
def at_least(typing_context: Any, lanes: Any, least: Any) -> Any:
    """`at_least(lanes, least)` raises what is lower, or NaN, to that number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floor = repeated(builder, values[1])
        return builder.select(builder.fcmp_ordered(">", values[0], floor), values[0], floor)

    return FLOATS(FLOATS, types.float32), emit


@primitive
def sum_of_lanes(typing_context: Any, lanes: Any) -> Any:
    """`sum_of_lanes(lanes)` adds them in the same order on every CPU."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = values[0]
        while half := total.type.count // 2:
            halves = (shuffled(builder, total, total, range(at, at + half)) for at in (0, half))
            total = builder.fadd(*halves)
        return builder.extract_element(total, cgutils.int32_t(0))

    return types.float32(FLOATS), emit


@primitive
def nonzero_lanes(typing_context: Any, lanes: Any) -> Any:
    """`nonzero_lanes(lanes)` has a bit for each lane that is neither zero nor NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compare = builder.fcmp_ordered if lanes == FLOATS else builder.icmp_unsigned
        return builder.bitcast(compare("!=", values[0], values[0].type(None)), ir.IntType(LANES))

    return types.uint64(lanes), emit
