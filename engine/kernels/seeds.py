"""`derive_seed` for kernels, so that compiled play has the same seeds as play from Python.

It is BLAKE2b (RFC 7693) of one short block, with a digest of eight bytes.
"""

import numpy as np

from cornered.engine.jit.bits import NOTHING, bit_length, signed, unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import local_array
from cornered.engine.jit.record import Array, UInt64

NONE = -1  # in place of a name or a number that a purpose lacks

_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_ZERO, _X, _SLASH = b"0x/"
_START = np.array(
    [
        *(0x6A09E667F3BCC908, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1),
        *(0x510E527FADE682D1, 0x9B05688C2B3E6C1F, 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179),
    ],
    np.uint64,
)
_PARAMETERS = unsigned(0x01010008)  # no key, no tree, eight bytes out
_ORDERS = np.array(
    [
        [int(digit, 16) for digit in order]
        for order in (
            *("0123456789abcdef", "ea489fd61c02b753", "b8c052fdae367194", "7931dcbe265a40f8"),
            *("905724afe1bc683d", "2c6a0b834d75fe19", "c51fed4a0763928b", "db7ec13950f4862a"),
            *("6fe9b308c2d714a5", "a2847615fb9e3cd0", "0123456789abcdef", "ea489fd61c02b753"),
        )
    ],
    np.uint8,
)


def packed(name: str) -> int:
    """A purpose of up to seven letters, as the number that `derive_word` takes."""
    return int.from_bytes(name.encode(), "little")


@kernel
def _rotated(word: UInt64, places: int) -> UInt64:
    return word >> places | word << (64 - places)


@kernel
def _stir(pool: Array, step: int, first: UInt64, second: UInt64) -> None:
    """Mix a column of the 4×4 pool, or from step 4 on a diagonal, with two words of the text."""
    slant = step >> 2
    i, j = step & 3, 4 + (step + slant & 3)
    k, m = 8 + (step + 2 * slant & 3), 12 + (step + 3 * slant & 3)
    a = pool[i] + pool[j] + first
    d = _rotated(pool[m] ^ a, 32)
    c = pool[k] + d
    b = _rotated(pool[j] ^ c, 24)
    pool[i] = a + b + second
    pool[m] = _rotated(d ^ pool[i], 16)
    pool[k] = c + pool[m]
    pool[j] = _rotated(b ^ pool[k], 63)


@kernel
def _digest(text: Array, length: int) -> UInt64:
    pool = local_array(16, np.uint64)
    for index in range(16):
        pool[index] = _START[index & 7]
    pool[0] ^= _PARAMETERS
    pool[12] ^= unsigned(length)
    pool[14] = ~pool[14]
    for lap in range(12):
        for step in range(8):
            _stir(pool, step, text[_ORDERS[lap, 2 * step]], text[_ORDERS[lap, 2 * step + 1]])
    word: UInt64 = _START[0] ^ _PARAMETERS ^ pool[0] ^ pool[8]
    return word


@kernel
def _write(text: Array, at: int, letter: int) -> int:
    text[at >> 3] |= unsigned(letter) << 8 * (at & 7)
    return at + 1


@routine
def derive_word(seed: UInt64, name: int, first: int, second: int) -> UInt64:
    """`derive_seed(seed, name, first, second)`, without those that are NONE."""
    text = local_array(16, np.uint64)
    for index in range(16):
        text[index] = NOTHING
    at = _write(text, _write(text, 0, _ZERO), _X)
    for place in range(max(bit_length(seed) - 1, 0) // 4, -1, -1):
        at = _write(text, at, _HEX_DIGITS[signed(seed >> 4 * place) & 15])
    if name != NONE:
        at = _write(text, at, _SLASH)
        while name:
            at, name = _write(text, at, name & 255), name >> 8
    for number in (first, second):
        if number != NONE:
            at, unit = _write(text, at, _SLASH), 1
            while unit <= number // 10:
                unit *= 10
            while unit:
                at, unit = _write(text, at, _ZERO + number // unit % 10), unit // 10
    return _digest(text, at)
