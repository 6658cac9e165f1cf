"""What the network is shown of a position, and how that becomes its inputs."""

import numpy as np

from cornered.agents.network.layout import Head, Layout, shapes_of
from cornered.engine.jit.bits import NOTHING, ONE, Bitboard, trailing_zeros, unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import clear, local_copy
from cornered.engine.jit.record import Array, Float32, Record, UInt32
from cornered.engine.jit.rng import Rng
from cornered.engine.jit.simd_floats import (
    LANES,
    in_whole_lanes,
    load_lanes,
    nonzero_lanes,
    store_lanes,
    zero_lanes,
)
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import (
    draw,
    hide,
    legal_actions,
    observe,
    random_item,
    seat_features,
)
from cornered.engine.kernels.seats import BaseRules, BaseState, is_in, seat_after

_LEVELS = np.log2(1 + np.arange(256, dtype=np.float32))  # the input for each value of a byte
SCALAR_SCALE = np.float32(0.3)


class Encoding(Struct):
    features: Array  # bytes: the observation, and then each seat's pawn and feature planes
    scalars: Array  # (players, scalars)


class Input(Record):
    row: UInt32
    value: Float32


Inputs = Array  # of those that are not zero; whoever fills it returns how many there are


def new_encoding(layout: Layout) -> Encoding:
    seats = layout.players * (layout.feature_planes * layout.area + layout.locations)
    size = layout.planes * layout.area + layout.counts + seats
    scalars = np.zeros((layout.players, layout.scalars), np.float32)
    return Encoding(np.zeros(size + 64, np.uint8), scalars)  # which are read 64 at a time


def new_inputs(layout: Layout, width: int) -> Inputs:
    most = 1 + max(rows for rows, _ in shapes_of(layout, width).values())
    return Input.array(most)


@kernel
def draw_for_others(rules: BaseRules, state: BaseState, observer: int, rng: Rng) -> None:
    """Make the draws that are due, up to the observer's own.

    A network that evaluates the position before that draw gives the average over its luck.
    """
    while state.draws_due and state.player != observer:
        draw(rules, state, random_item(rules, state, rng))


@kernel
def write_known_mask(
    rules: BaseRules, state: BaseState, observer: int, legal: Array, mask: Array
) -> int:
    """Mark the actions that the observer cannot rule out: all, unless it is to act now.

    In that case they are also listed in `legal`, and their number is returned.
    """
    is_to_act = state.player == observer and not state.draws_due
    for action in range(len(mask)):
        mask[action] = not is_to_act
    count = legal_actions(rules, state, legal) if is_to_act else 0
    for place in range(count):
        mask[unsigned(legal[place])] = 1
    return count


@kernel
def seat_planes_at(layout: Layout, place: int) -> int:
    """Where the planes begin of the seat that is so many places after the observer."""
    a_seat = layout.feature_planes * layout.area + layout.locations
    return layout.planes * layout.area + layout.counts + place * a_seat


@routine
def encode(
    rules: BaseRules, state: BaseState, observer: int, layout: Layout, encoding: Encoding
) -> None:
    seen = local_copy(state)
    hide(rules, seen, observer)
    clear(encoding.features)
    clear(encoding.scalars)
    observe(rules, seen, observer, encoding.features)
    for place in range(rules.players):
        seat, scalars = seat_after(rules, observer, place), encoding.scalars[place]
        if is_in(seen, seat):
            seat_features(
                rules, seen, seat, encoding.features[seat_planes_at(layout, place) :], scalars
            )


def new_codes(layout: Layout, *leading: int) -> Array:
    return np.zeros((*leading, layout.players, in_whole_lanes(layout.locations)), np.uint8)


@kernel
def pack_planes(layout: Layout, encoding: Encoding, pawns: Array, codes: Array) -> None:
    """Write each seat's square, and its code for each location."""
    area, features = layout.area, encoding.features
    for place in range(layout.players):
        first, pawn = seat_planes_at(layout, place), area
        for square in range(0, area, LANES):
            bits = nonzero_lanes(load_lanes(features, first + square))
            if bits:
                pawn = min(pawn, square + trailing_zeros(bits))
            code = zero_lanes(np.uint8)
            for plane in range(1, 1 + layout.feature_planes):
                code += code + load_lanes(features, first + plane * area + square)
            store_lanes(codes, place * codes.shape[1] + square, code)
        pawns[place] = pawn if pawn < area else layout.centre
        for location in range(area, layout.locations):
            codes[place, unsigned(location)] = features[
                unsigned(first + layout.feature_planes * area + location)
            ]


@routine
def window_inputs(
    layout: Layout, encoding: Encoding, place: int, pawn: int, inputs: Inputs, known: Array | None
) -> int:
    """The observation's planes and one seat's feature planes, as they lie round its pawn.

    `known` has a bit for each input that was not zero when a pawn last stood on this square. With
    it, only the inputs that have come or gone since are listed, and it is brought up to date.
    """
    features, words, count = encoding.features, layout.window.shape[1], 0
    own, centre = seat_planes_at(layout, place) + (1 - layout.planes) * layout.area, unsigned(pawn)
    for plane in range(layout.planes + layout.feature_planes):
        first = plane * layout.area + (own if plane >= layout.planes else 0)
        for word in range(words):
            bits = nonzero_lanes(load_lanes(features, first + 64 * word))
            bits &= layout.window[centre, word]
            if known is not None:
                at = unsigned(plane * words + word)
                bits, known[at] = bits ^ known[at], bits
            while bits != NOTHING:
                square, new = 64 * word + trailing_zeros(bits), inputs[unsigned(count)]
                new.row = plane * layout.cells + layout.cell_of[centre, unsigned(square)]
                new.value = _LEVELS[features[unsigned(first + square)]]
                bits, count = bits & (bits - ONE), count + 1
    return count


@kernel
def add_inputs(inputs: Inputs, count: int, values: Array, first: int, bits: Bitboard) -> int:
    """Add those of 64 values that have a bit."""
    while bits != NOTHING:
        row, new = first + trailing_zeros(bits), inputs[unsigned(count)]
        new.row, new.value = row, values[unsigned(row)]
        bits, count = bits & (bits - ONE), count + 1
    return count


@kernel
def write_numbers(layout: Layout, encoding: Encoding, numbers: Array) -> None:
    """The observation's counts, and each seat's scalars."""
    for row in range(layout.counts):
        numbers[row] = _LEVELS[encoding.features[unsigned(layout.planes * layout.area + row)]]
    for index in range(encoding.scalars.size):
        numbers[unsigned(layout.counts + index)] = SCALAR_SCALE * encoding.scalars.flat[index]


@kernel
def terms_at(layout: Layout, pawns: Array, codes: Array, head: Head, place: int) -> tuple[int, ...]:
    """The outputs of the policy that one seat adds to an action's logit."""
    first, seat, location = place * head.stride, unsigned(place), unsigned(head.location)
    return (
        first + head.cells + layout.cell_of[pawns[seat], location],
        first + head.codes + codes[seat, location],
        first + head.codes + codes[seat, unsigned(head.beyond)],
    )
