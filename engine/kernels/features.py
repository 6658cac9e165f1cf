"""A seat's features as one row of floats. docs/reference/engine.md has the layout."""

import numpy as np

from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import bytes_of, clear, local_array, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.kernels.interface import hide, observe, seat_features
from cornered.engine.kernels.seats import BaseRules, BaseState, is_in, seat_after

_CHUNK = 64


@routine
def write_features(rules: BaseRules, state: BaseState, seat: int, out: Array) -> None:
    """Write the seat's `view.features()` into a contiguous float32 array of `game.feature_size`."""
    seen, plane_bytes, scalars = local_copy(state), rules.seat_plane_bytes, rules.seat_scalars
    hide(rules, seen, seat)
    clear(out)
    # The bytes are written into the last quarter of the memory that they will fill as floats.
    size = rules.observation_bytes + rules.players * plane_bytes
    values = bytes_of(out)[3 * size : 4 * size]
    observe(rules, seen, seat, values)
    for place in range(rules.players):
        other = seat_after(rules, seat, place)
        if is_in(seen, other):
            planes = values[rules.observation_bytes + place * plane_bytes :]
            seat_features(rules, seen, other, planes, out[size + place * scalars :][:scalars])
    _widen(values, out)


@kernel
def _widen(values: Array, out: Array) -> None:
    """The two overlap, so only a copy on the stack lets LLVM use vectors."""
    chunk, whole = local_array(_CHUNK, np.uint8), len(values) // _CHUNK * _CHUNK
    for first in range(0, whole, _CHUNK):
        for index in range(_CHUNK):
            chunk[index] = values[unsigned(first + index)]
        for index in range(_CHUNK):
            out[unsigned(first + index)] = chunk[index]
    for index in range(whole, len(values)):
        out[unsigned(index)] = values[unsigned(index)]
