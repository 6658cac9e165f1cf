"""Lanes of int16, for quantised networks. Every CPU gets the same results.

A *factor* is an even int16, stored in both halves of an int32, which a load alone can broadcast.
NEON's multiplication doubles its product, so there a factor is stored halved.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from cornered.engine.jit.bits import USES_NEON
from cornered.engine.jit.compiler import primitive
from cornered.engine.jit.simd_floats import (
    FLOATS,
    LANES,
    LanesType,
    address_in,
    repeated,
    shuffled,
    vector_of,
)

_SHORTS = LanesType(types.int16)
_INTS, _HALF = vector_of(types.int32), vector_of(types.int16, LANES // 2)
_ROUNDER = 1.5 * 2**24  # floats of this size are even, and their low bits are half the rest
# For each byte: the places of its set bits, and then those of the others.
_PLACES = np.argsort(np.arange(256)[:, None] >> np.arange(8) & 1 ^ 1, kind="stable")


@primitive
def load_packed(typing_context: Any, array: Any, index: Any) -> Any:
    """`load_packed(array, index)` is 32 int16, and then their low bytes times 256.

    So 64 bytes give 64 lanes for one shift, where widening them would take two shuffles.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.load(address_in(context, builder, array, values, _HALF), align=2)
        return shuffled(builder, words, builder.shl(words, _HALF(8)), range(LANES))

    return _SHORTS(array, types.int64), emit


@primitive
def to_factors(typing_context: Any, lanes: Any) -> Any:
    """`to_factors(lanes)` rounds floats that int16 can hold."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves = builder.bitcast(builder.fadd(values[0], values[0].type(_ROUNDER)), _INTS)
        high = builder.shl(halves, _INTS(16 if USES_NEON else 17))
        return builder.or_(high, builder.lshr(high, _INTS(16)))

    return LanesType(types.int32)(FLOATS), emit


@primitive
def high_products(typing_context: Any, lanes: Any, factor: Any) -> Any:
    """`high_products(lanes, factor)` is `lanes * factor >> 16`, which is one instruction."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factors = builder.bitcast(repeated(builder, values[1], LANES // 2), values[0].type)
        wide = builder.mul(builder.sext(values[0], _INTS), builder.sext(factors, _INTS))
        high, most = builder.ashr(wide, _INTS(15 if USES_NEON else 16)), _INTS(2**15 - 1)
        if USES_NEON:  # it never saturates here, but LLVM knows the instruction by that
            high = builder.select(builder.icmp_signed("<", high, most), high, most)
        return builder.trunc(high, factors.type)

    return _SHORTS(_SHORTS, types.int32), emit


@primitive
def to_floats(typing_context: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(values[0], vector_of(types.float32))

    return FLOATS(_SHORTS), emit


@primitive
def list_bits(typing_context: Any, array: Any, count: Any, first: Any, bits: Any) -> Any:
    """`list_bits(array, count, first, bits)` appends `first + n` for each bit n, with no branch.

    The array is of uint16, with room for all 64. It returns the new count.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (target, end, start, word), eight = values, vector_of(types.uint16, 8)
        places = ir.ArrayType(eight, 256)([eight(row) for row in _PLACES.tolist()])
        table = cgutils.global_constant(builder.module, "places_of_bits", places)
        for at in range(0, 64, 8):
            byte = builder.and_(builder.lshr(word, word.type(at)), word.type(255))
            offset = repeated(builder, builder.trunc(start, eight.element), 8)
            found = builder.load(builder.gep(table, [byte.type(0), byte]))
            address = address_in(context, builder, array, (target, end), eight)
            builder.store(builder.add(found, builder.add(offset, eight(at))), address, align=2)
            end = builder.add(end, builder.ctpop(byte))
        return end

    return types.int64(array, types.int64, types.int64, types.uint64), emit
