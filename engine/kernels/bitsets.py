"""Sets of actions as rows of bits, and bits as the bytes of a mask or an observation."""

import numpy as np

from cornered.engine.jit.bits import ONE, Bitboard, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_array, write_64_bits
from cornered.engine.jit.record import Array


def words_for(actions: int) -> int:
    """One is spare, so that `put_bits` never has to look for the end."""
    return actions // 64 + 2


@kernel
def put_bits(words: Array, first: int, bits: Bitboard) -> None:
    """Add the members `first + n`, for each bit n."""
    words[unsigned(first >> 6)] |= bits << (first & 63)
    words[unsigned(first + 64 >> 6)] |= bits >> 1 >> (63 - (first & 63))


@kernel
def has_bit(words: Array, member: int) -> bool:
    return bool(words[unsigned(member >> 6)] >> (member & 63) & ONE)


@kernel
def write_bits(out: Array, at: int, bits: Bitboard, count: int) -> int:
    """Write `count` bits as bytes from index `at`, and return the index after them.

    Where there is room, zeros spill past the end, so write from front to back.
    """
    if at + 64 <= len(out):
        write_64_bits(out, at, bits)
    else:
        spread = local_array(64, np.uint8)
        write_64_bits(spread, 0, bits)
        for place in range(count):
            out[unsigned(at) + unsigned(place)] = spread[place]
    return at + count


@kernel
def write_mask(words: Array, mask: Array) -> None:
    if len(mask) < 64:
        write_bits(mask, 0, words[0], len(mask))
        return
    for word in range(len(mask) >> 6):
        write_64_bits(mask, 64 * word, words[word])
    at = len(mask) - 64  # the last bytes overlap those before, which beats writing them singly
    low, high = words[unsigned(at >> 6)], words[unsigned(at + 64 >> 6)]
    write_64_bits(mask, at, low >> (at & 63) | high << 1 << (63 - (at & 63)))
