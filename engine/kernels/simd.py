"""Choices in every SIMD lane, with the same results as one game at a time."""

import numpy as np

from cornered.engine.jit.bits import ONE, signed, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_array
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import SALT
from cornered.engine.jit.simd_ints import (
    INT_LANES,
    SimdInt,
    byte_counts,
    bytes_at_most,
    extract_lane,
    load_ints,
    low_products,
    popcounts,
    repeat_byte,
)
from cornered.engine.kernels.seats import MAX_SEATS

SEAT_WORDS = MAX_SEATS * INT_LANES  # for a vector a seat

_LANE_NUMBERS = np.arange(INT_LANES, dtype=np.uint64)
_LOW_HALF = unsigned(0xFFFFFFFF)
_PREFIXES = unsigned(0xFF7F3F1F0F070301)  # byte k keeps bits 0 to k


@kernel
def either(condition: SimdInt, if_true: SimdInt, if_false: SimdInt) -> SimdInt:
    return if_true & condition | if_false & ~condition


@kernel
def lane_numbers() -> SimdInt:
    numbers: SimdInt = load_ints(_LANE_NUMBERS, 0)
    return numbers


@kernel
def sum_lanes(vector: SimdInt) -> int:
    total = 0
    for lane in range(INT_LANES):
        total += signed(extract_lane(vector, lane))
    return total


@kernel
def load_dice(rngs: Array) -> SimdInt:
    """The counters of the lanes' generators."""
    counters = local_array(INT_LANES, np.uint64)
    for lane in range(INT_LANES):
        counters[lane] = rngs[lane].counter
    dice: SimdInt = load_ints(counters, 0)
    return dice


@kernel
def randoms_below(counters: SimdInt, n: SimdInt) -> SimdInt:
    """What `random_below` gives once it has advanced to these counters."""
    words = _mix(counters, counters ^ SALT)
    scaled: SimdInt = low_products(words >> 32, n) + (low_products(words, n) >> 32) >> 32
    return scaled


@kernel
def _mix(a: SimdInt, b: SimdInt) -> SimdInt:
    """`mix`, by long multiplication in halves."""
    lowest = low_products(a, b)
    first = low_products(a >> 32, b) + (lowest >> 32)
    second = low_products(a, b >> 32) + (first & _LOW_HALF)
    high = low_products(a >> 32, b >> 32) + (first >> 32) + (second >> 32)
    folded: SimdInt = high ^ (second << 32 | lowest & _LOW_HALF)
    return folded


@kernel
def nth_indices(bits: SimdInt, n: SimdInt) -> SimdInt:
    """Where set bit number n is: find its byte by running totals, then the bit in the same way."""
    totals = byte_counts(bits)
    for width in (8, 16, 32):
        totals += totals << width
    start = popcounts(bytes_at_most(totals, repeat_byte(n)))
    n -= totals << 8 >> (start & 63)
    totals = byte_counts(repeat_byte(bits >> (start & 63)) & _PREFIXES)
    found: SimdInt = start + (popcounts(bytes_at_most(totals, repeat_byte(n))) >> 3) & 63
    return found


@kernel
def nth_bits(bits: SimdInt, n: SimdInt) -> SimdInt:
    return ONE << nth_indices(bits, n)
