"""Counting and finding bits, with one instruction each where the CPU has it.

Bitboards are uint64, and every other integer is signed. Numba turns a variable that holds both
into a float, which drops low bits: so use `NOTHING` and `ONE` beside bitboards, never 0 and 1.
"""

import os
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from cornered.engine.jit.compiler import kernel, primitive
from cornered.engine.jit.record import UInt64
from cornered.engine.jit.wide import Wide, low_half, wide_type

Bitboard = UInt64
unsigned = cast(Callable[[int], int], np.uint64)
signed = cast(Callable[[int], int], np.int64)
NOTHING = unsigned(0)
ONE = unsigned(1)

_WORD = ir.IntType(64)


_TRIPLE, _CPU, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_IS_PORTABLE = os.environ.get("CORNERED_PORTABLE", "0") not in ("", "0")
_SLOW_PDEP = "bdver4", "znver1", "znver2"  # there, hundreds of cycles

USES_PDEP = "+bmi2" in _FEATURES.split(",") and _CPU not in _SLOW_PDEP and not _IS_PORTABLE
USES_AVX2 = "+avx2" in _FEATURES.split(",")
USES_NEON = _TRIPLE.startswith(("aarch64", "arm64"))  # every 64-bit ARM CPU has it
USES_LANES = USES_AVX2 or USES_NEON  # older x86 vectors cannot shift each lane by its own count


def _counter(emit: Callable[[Any, Any], Any]) -> Callable[[int], int]:
    """A function from a bitboard or a wide integer to an int64."""

    def define(typing_context: Any, bits: Any) -> Any:
        def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.trunc(emit(builder, values[0]), _WORD)

        return types.int64(bits if bits == wide_type else types.uint64), call

    return cast(Callable[[int], int], primitive(define))


# LLVM supplies its own fallbacks for these on CPUs that lack the instructions.
popcount = _counter(lambda builder, bits: builder.ctpop(bits))
trailing_zeros = _counter(lambda builder, bits: builder.cttz(bits, cgutils.false_bit))
bit_length = _counter(
    lambda builder, bits: builder.sub(
        bits.type(bits.type.width), builder.ctlz(bits, cgutils.false_bit)
    )
)


@primitive
def reverse_bytes(typing_context: Any, bits: Any) -> Any:
    return types.uint64(types.uint64), lambda _, builder, __, values: builder.bswap(values[0])


@primitive
def _select(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    kind = typing_context.unify_types(if_true, if_false)
    return kind(types.boolean, kind, kind), emit


# `select(condition, a, b)` is `a if condition else b`, with no branch to mispredict.
select = cast(Callable[[bool, int, int], int], _select)


def _bmi2(instruction: str) -> Callable[[int, int], int]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, name = ir.FunctionType(_WORD, [_WORD, _WORD]), f"llvm.x86.bmi.{instruction}.64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    def define(typing_context: Any, source: Any, mask: Any) -> Any:
        return types.uint64(types.uint64, types.uint64), emit

    return cast(Callable[[int, int], int], primitive(define))


_deposit, _extract = _bmi2("pdep"), _bmi2("pext")


@kernel
def _nth_by_pdep(bits: Bitboard, n: int) -> Bitboard:
    return _deposit(ONE << n, bits)


@kernel
def _nth_by_halving(bits: Bitboard, n: int) -> Bitboard:
    start = 0
    for level in range(6):
        width = 32 >> level
        lower = popcount((bits >> start) & ((ONE << width) - ONE))
        start += select(n >= lower, width, 0)
        n -= select(n >= lower, lower, 0)
    return ONE << start


# `nth_bit(bits, n)` keeps only set bit number n, counting from 0. There must be such a bit.
nth_bit = _nth_by_pdep if USES_PDEP else _nth_by_halving


@kernel
def _compress_by_runs(bits: Bitboard, among: Bitboard) -> Bitboard:
    packed, length = NOTHING, 0
    while among:
        start = trailing_zeros(among)
        run = among & ~(among + (ONE << start))
        packed |= (bits & run) >> (start - length)
        length += popcount(run)
        among ^= run
    return packed


# `compress(bits, among)` numbers each bit by its place among those, which closes the gaps.
compress = _extract if USES_PDEP else _compress_by_runs


@kernel
def nth_wide_index(bits: Wide, n: int) -> int:
    """The index of set bit number n of a wide integer."""
    in_low_half = popcount(low_half(bits))
    is_high = n >= in_low_half
    half = select(is_high, low_half(bits >> 64), low_half(bits))
    return 64 * is_high + trailing_zeros(nth_bit(half, n - select(is_high, in_low_half, 0)))


@kernel
def bits_below(bits: Bitboard, bit: Bitboard) -> int:
    """How many of the bits lie below this one: the inverse of `nth_bit`."""
    return popcount(bits & (bit - ONE))
