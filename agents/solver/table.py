"""The solver's table of proven bounds: one word an entry, eight entries a cache line.

    check: 54 bits | effort: 6 | upper + 1: 2 | lower + 1: 2

The line and the check come from separate hashes, so the chance that a lookup finds another
position's entry is about 2**-50, however large the table is.
"""

import numpy as np

from cornered.engine.jit.bits import NOTHING, ONE, bit_length, select, signed, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_copy, prefetch, words
from cornered.engine.jit.record import Array, Int64, Record, UInt64
from cornered.engine.jit.rng import hash_word, scale_below
from cornered.engine.kernels.interface import canonicalise
from cornered.engine.kernels.seats import BaseRules, BaseState

LOSS, DRAW, WIN = -1, 0, 1
_WAYS = 8
_DATA_BITS = 10
_SECOND_HASH = unsigned(0x9E3779B97F4A7C15)


class Address(Record):
    line: Int64  # the index of its first entry
    check: UInt64


def new_table(size: int) -> Array:
    entries = np.zeros(size // 8, np.uint64)
    aligned = entries[-entries.ctypes.data // 8 % _WAYS :]
    return aligned[: len(aligned) // _WAYS * _WAYS]


@kernel
def locate(rules: BaseRules, state: BaseState, table: Array, address: Address) -> None:
    canonical = local_copy(state)
    canonicalise(rules, canonical)
    first, second = NOTHING, _SECOND_HASH
    for word in words(canonical):
        first, second = hash_word(first, word), hash_word(second, word)
    address.line = _WAYS * scale_below(first, len(table) // _WAYS)
    address.check = second >> _DATA_BITS | ONE  # never zero, which marks a free entry
    prefetch(table, address.line)


@kernel
def bounds(table: Array, address: Address) -> tuple[int, int]:
    """The least and the most that the position can be worth."""
    data = WIN + 1 << 2 | LOSS + 1
    for way in range(_WAYS):
        entry = table[unsigned(address.line + way)]  # unsigned spares the test for a negative index
        data = select(entry >> _DATA_BITS == address.check, signed(entry), data)
    return (data & 3) - 1, (data >> 2 & 3) - 1


@kernel
def narrow(table: Array, address: Address, lower: int, upper: int, nodes: int) -> None:
    """Add to what is known, in place of the entry that took the least effort to prove."""
    known_lower, known_upper = bounds(table, address)
    victim, least = address.line, 64
    for slot in range(address.line, address.line + _WAYS):
        if table[slot] >> _DATA_BITS == address.check:
            victim = slot
            break
        if signed(table[slot]) >> 4 & 63 < least:
            victim, least = slot, signed(table[slot]) >> 4 & 63
    data = bit_length(nodes) << 4 | min(upper, known_upper) + 1 << 2 | max(lower, known_lower) + 1
    table[victim] = address.check << _DATA_BITS | unsigned(data)
