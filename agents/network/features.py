"""What the network is shown of a position, and how that becomes its inputs."""

import numpy as np

from cornered.agents.network.layout import TERMS_A_SEAT, Head, Layout, shapes_of
from cornered.engine.jit.bits import NOTHING, ONE, Bitboard, trailing_zeros, unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import local_copy, read_64_bits
from cornered.engine.jit.record import Array, Float32, Record, UInt32
from cornered.engine.jit.rng import Rng
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import draw, hide, observe, random_item, survey
from cornered.engine.kernels.seats import BaseRules, BaseState, is_in, seat_after

_LEVELS = np.log2(1 + np.arange(256, dtype=np.float32))  # the input for each value of a byte
_MEASURE_SCALE = np.float32(0.3)


class Encoding(Struct):
    features: Array  # bytes: the observation, and then each seat's pawn and marks
    measures: Array  # (players, measures)


class Input(Record):
    row: UInt32
    value: Float32


Inputs = Array  # of those that are not zero; whoever fills it returns how many there are


def new_encoding(layout: Layout) -> Encoding:
    surveys = layout.players * (layout.marks * layout.area + layout.spots)
    size = layout.planes * layout.area + layout.counts + surveys
    measures = np.zeros((layout.players, layout.measures), np.float32)
    return Encoding(np.zeros(size + 64, np.uint8), measures)  # which are read 64 at a time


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
def survey_at(layout: Layout, place: int) -> int:
    """Where the planes begin of the seat that is so many places after the observer."""
    a_seat = layout.marks * layout.area + layout.spots
    return layout.planes * layout.area + layout.counts + place * a_seat


@routine
def encode(
    rules: BaseRules, state: BaseState, observer: int, layout: Layout, encoding: Encoding
) -> None:
    seen = local_copy(state)
    hide(rules, seen, observer)
    for index in range(len(encoding.features)):
        encoding.features[index] = 0
    observe(rules, seen, observer, encoding.features)
    for place in range(rules.players):
        seat, measures = seat_after(rules, observer, place), encoding.measures[place]
        for index in range(len(measures)):
            measures[index] = 0
        if is_in(seen, seat):
            survey(rules, seen, seat, encoding.features[survey_at(layout, place) :], measures)


@kernel
def pack_marks(layout: Layout, encoding: Encoding, pawns: Array, codes: Array) -> None:
    """Write each seat's square, and for each seat and spot the set of marks there as bits."""
    area = layout.area
    for place in range(layout.players):
        planes, own = encoding.features[survey_at(layout, place) :], codes[place]
        pawn = 0
        for square in range(area):
            pawn += planes[square] * (square + 1)
            own[square] = 0
        pawns[place] = pawn - 1 if pawn else layout.centre
        for mark in range(layout.marks):
            plane = planes[(1 + mark) * area :]
            for square in range(area):
                own[square] += own[square] + plane[square]
        for spot in range(area, layout.spots):
            own[spot] = planes[layout.marks * area + spot]


@kernel
def add_input(inputs: Inputs, count: int, row: int, value: float | np.float32) -> int:
    """Add an input unless it is zero, with no branch to mispredict. Returns the new count."""
    inputs[unsigned(count)].row, inputs[unsigned(count)].value = row, value
    return count + (value != 0)


@kernel
def window_inputs(layout: Layout, encoding: Encoding, place: int, pawn: int, inputs: Inputs) -> int:
    """The observation's planes and one seat's marks, as they lie round its pawn."""
    features, window, cells = encoding.features, layout.window[pawn], layout.cell_of[pawn]
    marks, count = survey_at(layout, place) + (1 - layout.planes) * layout.area, 0
    for plane in range(layout.planes + layout.marks):
        first = plane * layout.area + (marks if plane >= layout.planes else 0)
        for word in range(len(window)):
            bits = read_64_bits(features, first + 64 * word) & window[word]
            while bits != NOTHING:
                square, new = 64 * word + trailing_zeros(bits), inputs[unsigned(count)]
                new.row = plane * layout.cells + cells[unsigned(square)]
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
def number_inputs(layout: Layout, encoding: Encoding, inputs: Inputs) -> int:
    """The observation's counts, each seat's measures, and a 1 for the bias."""
    counts, count = encoding.features[layout.planes * layout.area :], 0
    for row in range(layout.counts):
        count = add_input(inputs, count, row, _LEVELS[counts[row]])
    row = layout.counts
    for place in range(layout.players):
        for index in range(layout.measures):
            count = add_input(inputs, count, row, _MEASURE_SCALE * encoding.measures[place, index])
            row += 1
    return add_input(inputs, count, row, np.float32(1))


@kernel
def terms_at(layout: Layout, pawns: Array, codes: Array, head: Head, place: int) -> tuple[int, ...]:
    """The outputs of the policy that one seat adds to an action's logit."""
    first, seat, spot = place * head.stride, unsigned(place), unsigned(head.spot)
    return (
        first + head.cells + layout.cell_of[pawns[seat], spot],
        first + head.marks + codes[seat, spot],
        first + head.marks + codes[seat, unsigned(head.beyond)],
    )


@kernel
def list_terms(layout: Layout, pawns: Array, codes: Array, action: int, terms: Array) -> None:
    """Write which outputs of the policy add up to the action's logit."""
    head = layout.heads[action]
    terms[0] = head.verb
    for place in range(layout.players):
        for index, term in enumerate(terms_at(layout, pawns, codes, head, place)):
            terms[1 + TERMS_A_SEAT * place + index] = term
