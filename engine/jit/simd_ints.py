"""Integers in SIMD lanes: of 64 bits, one for each of as many games, and of 16 bits for networks.

A `SimdInt` has `& | ^ ~ << >> + -`, with another or with a number that every lane gets. Its `<`,
`>` and `==` give all ones in the lanes where they hold, and it is true if any lane is not zero.
These are LLVM's portable vectors, so they become AVX2, AVX-512 or NEON.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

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

SimdInt = int  # what annotations call it
INT_LANES = 8  # lanes: two AVX2 registers hide each other's latency

_WORDS = ir.VectorType(ir.IntType(64), INT_LANES)
_BYTES = ir.VectorType(ir.IntType(8), 8 * INT_LANES)

_SHORTS = LanesType(types.int16)
_INTS, _HALF = vector_of(types.int32), vector_of(types.int16, LANES // 2)
_ROUNDER = 1.5 * 2**24  # floats of this size are even, and their low bits are half the rest
# For each byte: the places of its set bits, and then those of the others.
_PLACES = np.argsort(np.arange(256)[:, None] >> np.arange(8) & 1 ^ 1, kind="stable")


class SimdIntType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name=f"uint64x{INT_LANES}")


simd_int = SimdIntType()
register_model(SimdIntType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORDS))


def _shuffled(builder: Any, vector: Any, sources: list[int]) -> Any:
    places = ir.VectorType(cgutils.int32_t, len(sources))(sources)
    return builder.shuffle_vector(vector, vector, places)


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == simd_int:
        return value
    word = context.cast(builder, value, kind, types.uint64)
    first = builder.insert_element(_WORDS(ir.Undefined), word, cgutils.int32_t(0))
    return _shuffled(builder, first, [0] * INT_LANES)


def _define(operation: Any, emit: Callable[..., Any]) -> None:
    def typer(a: Any, b: Any) -> Any:
        fits = all(isinstance(each, SimdIntType | types.Integer) for each in (a, b))
        return simd_int if fits and simd_int in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    type_callable(operation)(lambda context: typer)
    for operands in (
        (SimdIntType, SimdIntType),
        (SimdIntType, types.Integer),
        (types.Integer, SimdIntType),
    ):
        lower_builtin(operation, *operands)(lower)


def _define_operators() -> None:
    for name, instruction in {
        "and": ir.IRBuilder.and_,
        "or": ir.IRBuilder.or_,
        "xor": ir.IRBuilder.xor,
        "add": ir.IRBuilder.add,
        "sub": ir.IRBuilder.sub,
        "lshift": ir.IRBuilder.shl,
        "rshift": ir.IRBuilder.lshr,
    }.items():
        for method in (f"__{name}__", f"__i{name}__"):
            _define(getattr(operator, method), instruction)
    _define(operator.lt, lambda build, a, b: build.sext(build.icmp_signed("<", a, b), _WORDS))
    _define(operator.gt, lambda build, a, b: build.sext(build.icmp_signed(">", a, b), _WORDS))
    _define(operator.eq, lambda build, a, b: build.sext(build.icmp_signed("==", a, b), _WORDS))

    def is_any(builder: Any, vector: Any) -> Any:
        flags = builder.bitcast(
            builder.icmp_unsigned("!=", vector, _WORDS(None)), ir.IntType(INT_LANES)
        )
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    for unary, result, emit in (
        (
            operator.invert,
            simd_int,
            lambda builder, vector: builder.xor(vector, _WORDS([-1] * INT_LANES)),
        ),
        (bool, types.boolean, is_any),
    ):
        _define_unary(unary, result, emit)


def _define_unary(operation: Any, result: Any, emit: Callable[..., Any]) -> None:
    type_callable(operation)(lambda context: lambda a: result if a == simd_int else None)
    lower_builtin(operation, SimdIntType)(lambda _, builder, __, values: emit(builder, *values))


_define_operators()


def _count_bits(builder: Any, vector: Any) -> Any:
    name = f"llvm.ctpop.v{vector.type.count}{vector.type.element}"
    kind = ir.FunctionType(vector.type, [vector.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


@primitive
def broadcast(typing_context: Any, word: Any) -> Any:
    """`broadcast(word)` has that word in every lane."""
    return simd_int(word), lambda context, build, _, values: _as_vector(
        context, build, word, *values
    )


@primitive
def lanes_of(typing_context: Any, words: Any) -> Any:
    """`lanes_of(words)` has a tuple's words in its lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _WORDS(None)
        for lane, word in enumerate(cgutils.unpack_tuple(builder, values[0])):
            vector = builder.insert_element(vector, word, cgutils.int32_t(lane))
        return vector

    return simd_int(types.UniTuple(types.uint64, INT_LANES)), emit


def _swapping(distance: int) -> Any:
    def define(typing_context: Any, vector: Any) -> Any:
        sources = [lane ^ distance for lane in range(INT_LANES)]
        return simd_int(simd_int), lambda _, build, __, values: _shuffled(build, values[0], sources)

    return primitive(define)


swap_neighbours, swap_halves = _swapping(1), _swapping(INT_LANES // 2)


@primitive
def extract_lane(typing_context: Any, vector: Any, lane: Any) -> Any:
    """`extract_lane(vector, lane)` is that lane's word."""
    signature = types.uint64(simd_int, types.int64)
    return signature, lambda _, builder, __, values: builder.extract_element(*values)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _WORDS.as_pointer()), [index])


@primitive
def load_ints(typing_context: Any, array: Any, index: Any) -> Any:
    """`load_ints(array, index)` is vector number `index` in an array of uint64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8)

    return simd_int(array, types.int64), emit


@primitive
def store_ints(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """`store_ints(array, index, vector)` is the reverse of `load_ints`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)
        return context.get_dummy_value()

    return types.none(array, types.int64, simd_int), emit


@primitive
def gather(typing_context: Any, array: Any, indices: Any) -> Any:
    """`gather(array, indices)` has each lane's own element of an array of 64-bit words."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, result = context.make_array(array)(context, builder, values[0]).data, _WORDS(None)
        for lane in map(cgutils.int32_t, range(INT_LANES)):
            word = builder.load(builder.gep(data, [builder.extract_element(values[1], lane)]))
            result = builder.insert_element(result, word, lane)
        return result

    return simd_int(array, simd_int), emit


@primitive
def popcounts(typing_context: Any, vector: Any) -> Any:
    """`popcounts(vector)` counts the bits of each lane."""
    return simd_int(simd_int), lambda _, builder, __, values: _count_bits(builder, *values)


@primitive
def low_products(typing_context: Any, a: Any, b: Any) -> Any:
    """`low_products(a, b)` multiplies the low 32 bits of each lane, which is all that AVX2 can."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.mul(
            *(builder.and_(each, _WORDS([2**32 - 1] * INT_LANES)) for each in values)
        )

    return simd_int(simd_int, simd_int), emit


def _by_bytes(emit: Callable[..., Any]) -> Callable[..., Any]:
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = emit(builder, *(builder.bitcast(each, _BYTES) for each in values))
        return builder.bitcast(result, _WORDS)

    return call


@primitive
def byte_counts(typing_context: Any, vector: Any) -> Any:
    """`byte_counts(vector)` counts the bits of each byte."""
    return simd_int(simd_int), _by_bytes(_count_bits)


@primitive
def repeat_byte(typing_context: Any, vector: Any) -> Any:
    """`repeat_byte(vector)` fills each lane with its lowest byte."""
    lowest = [place // 8 * 8 for place in range(8 * INT_LANES)]
    return simd_int(simd_int), _by_bytes(lambda builder, each: _shuffled(builder, each, lowest))


@primitive
def bytes_at_most(typing_context: Any, a: Any, b: Any) -> Any:
    """`bytes_at_most(a, b)` is all ones in each byte where a <= b. Bytes must be below 128."""

    def emit(builder: Any, first: Any, second: Any) -> Any:
        return builder.sext(builder.icmp_signed("<=", first, second), _BYTES)

    return simd_int(simd_int, simd_int), _by_bytes(emit)


# Lanes of int16, with the same results on every CPU. A *factor* is an even int16, stored in both
# halves of an int32, which a load alone can broadcast. NEON's multiplication doubles its product,
# so there a factor is stored halved.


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
