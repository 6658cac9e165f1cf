"""Random games side by side in SIMD lanes, each until a seat has no move.

Lanes cannot cheaply look up each square's moves, so the board is shifted until the pawn is always
on the same bit. That shows the squares with higher bits. A second board, turned half round, shows
the others in the same way.
"""

from typing import NamedTuple

import numpy as np

from cornered.engine.games.trapmove.moves import CHIPS, JUMP, MAX_SIDE, WALK, Rules, walk_ends
from cornered.engine.games.trapmove.moves import STRIDE as ROW
from cornered.engine.games.trapmove.rules import begin_turn, play_random
from cornered.engine.jit.bits import NOTHING, ONE, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_array
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import STRIDE
from cornered.engine.jit.simd_ints import (
    INT_LANES,
    SimdInt,
    broadcast,
    extract_lane,
    load_ints,
    low_products,
    popcounts,
    store_ints,
)
from cornered.engine.jit.wide import load, low_half, store, widen
from cornered.engine.kernels import interface, simd_cards
from cornered.engine.kernels.cards import NO_CARD
from cornered.engine.kernels.seats import seat_after
from cornered.engine.kernels.simd import SEAT_WORDS, either, load_dice, nth_indices, randoms_below
from cornered.engine.kernels.simd_cards import DECK_WORDS, HAND_WORDS, MOST_CARDS, Cards, Hand

PAWN = 2  # its bit, since a walk may begin with two steps west; both boards are shifted up by this
LAST_CELL = (MAX_SIDE - 1) * (ROW + 1)


def _bits(*offsets: int) -> tuple[int, int]:
    high, low = divmod(sum(1 << PAWN + offset for offset in offsets), 1 << 64)
    return unsigned(low), unsigned(high)


EAST, NORTH_WEST, NORTH, NORTH_EAST = (
    _bits(*range(step, MAX_SIDE * step, step)) for step in (1, ROW - 1, ROW, ROW + 1)
)
KING = _bits(1, ROW - 1, ROW, ROW + 1)[0]
KNIGHT = _bits(ROW - 2, ROW + 2, 2 * ROW - 1, 2 * ROW + 1)[0]
TWO_WEST, TWO_EAST = _bits(ROW - 2)[0], _bits(ROW + 2)[0]


class Squares(NamedTuple):
    """A wide integer in each lane."""

    low: SimdInt
    high: SimdInt


Reach = tuple[Squares, Squares, Squares, Squares, Squares]


@kernel
def union(a: Squares, b: Squares) -> Squares:
    return Squares(a.low | b.low, a.high | b.high)


@kernel
def either_squares(condition: SimdInt, a: Squares, b: Squares) -> Squares:
    return Squares(either(condition, a.low, b.low), either(condition, a.high, b.high))


@kernel
def toggled(board: Squares, cell: SimdInt, lanes: SimdInt) -> Squares:
    bit, is_low = ONE << (cell + PAWN & 63) & lanes, cell + PAWN < 64
    return Squares(board.low ^ bit & is_low, board.high ^ bit & ~is_low)


@kernel
def seen_from(board: Squares, cell: SimdInt) -> Squares:
    low, high = either(cell < 64, board.low, board.high), board.high & (cell < 64)
    return Squares(low >> (cell & 63) | high << 1 << (~cell & 63), high >> (cell & 63))


@kernel
def slide(free: Squares, ray: tuple[int, int]) -> Squares:
    """Adding one carries along the ray's free squares, as far as the first that is not."""
    low = (free.low | ~ray[0]) + 1
    high = (free.high | ~ray[1]) - (low == 0)
    return Squares(free.low & ray[0] & ~low, free.high & ray[1] & ~high)


@kernel
def destinations(rules: Rules, board: Squares, cell: SimdInt) -> Reach:
    """Where each chip can go, among the squares with higher bits."""
    free, none = seen_from(board, cell), broadcast(NOTHING)
    # One spare column does not stop a jump of two from wrapping. 187 / 2048 is about 1 / ROW.
    column = cell - low_products(low_products(cell, broadcast(187)) >> 11, broadcast(ROW))
    wraps = (column == 0) & TWO_WEST | (column == MAX_SIDE - 1) & TWO_EAST
    jumps = Squares(free.low & KNIGHT & ~wraps, none)
    straight = union(slide(free, EAST), slide(free, NORTH))
    diagonal = union(slide(free, NORTH_WEST), slide(free, NORTH_EAST))
    if rules.chip2 == WALK:
        second = Squares(walk_ends(ONE << PAWN, free.low) & KNIGHT, none)
    else:
        second = jumps if rules.chip2 == JUMP else straight
    return Squares(free.low & KING, none), second, jumps, diagonal, union(straight, diagonal)


@kernel
def count_held(hand: Hand, reach: Reach) -> tuple[SimdInt, ...]:
    """The moves of each chip, or none for a chip that is not in the hand."""
    kinds = ONE << (hand[0] & 63) | ONE << (hand[1] & 63) | ONE << (hand[2] & 63)
    return (
        _count(reach[0]) & (kinds & 1 > 0),
        _count(reach[1]) & (kinds & 2 > 0),
        _count(reach[2]) & (kinds & 4 > 0),
        _count(reach[3]) & (kinds & 8 > 0),
        _count(reach[4]) & (kinds & 16 > 0),
    )


@kernel
def _count(squares: Squares) -> SimdInt:
    count: SimdInt = popcounts(squares.low) + popcounts(squares.high)
    return count


@kernel
def random_move(
    hand: Hand, below: Reach, above: Reach, dice: SimdInt
) -> tuple[SimdInt, SimdInt, SimdInt]:
    """Whether there is a move; its chip; and how many cells it goes up, or down if negative."""
    lower, upper, total = count_held(hand, below), count_held(hand, above), broadcast(NOTHING)
    for chip in range(CHIPS):
        total += lower[chip] + upper[chip]
    # The chosen chip is the last whose moves begin at or before n.
    n = randoms_below(dice, total)
    chosen, place, down, up = broadcast(NOTHING), n - lower[0], below[0], above[0]
    for chip in range(1, CHIPS):
        n -= lower[chip - 1] + upper[chip - 1]
        is_later = n > -1
        chosen, place = chosen - is_later, either(is_later, n - lower[chip], place)
        down = either_squares(is_later, below[chip], down)
        up = either_squares(is_later, above[chip], up)
    # Both sets count outward from the pawn, so a negative place counts back from it.
    is_down = place < 0
    squares, place = either_squares(is_down, down, up), place ^ is_down
    in_low = popcounts(squares.low)
    is_low = place < in_low
    index = nth_indices(either(is_low, squares.low, squares.high), place - (in_low & ~is_low))
    distance = index + (64 & ~is_low) - PAWN
    return total > 0, chosen, (distance ^ is_down) - is_down


@kernel
def empty_boards(rules: Rules) -> tuple[Squares, Squares]:
    row, turned = widen((ONE << rules.width) - ONE) << MAX_SIDE - rules.width, widen(NOTHING)
    for number in range(MAX_SIDE - rules.height, MAX_SIDE):
        turned |= row << number * ROW + PAWN
    board = load(rules.board) << PAWN
    return (
        Squares(broadcast(low_half(board)), broadcast(low_half(board >> 64))),
        Squares(broadcast(low_half(turned)), broadcast(low_half(turned >> 64))),
    )


@interface.play_in_lanes.register(Rules)
def play_in_lanes(rules: Rules, states: Array, rngs: Array, steps: Array) -> None:
    if states[0].deck_size > MOST_CARDS:
        return
    pawns, is_playing = local_array(SEAT_WORDS, np.uint64), broadcast(~NOTHING)
    board, turned = empty_boards(rules)
    for seat in range(rules.players):
        for lane in range(INT_LANES):
            play_random(rules, states[lane], rngs[lane])
            pawns[seat * INT_LANES + lane] = states[lane].pawns[seat]
        board = toggled(board, load_ints(pawns, seat), is_playing)
        turned = toggled(turned, LAST_CELL - load_ints(pawns, seat), is_playing)
    cards = Cards(local_array(HAND_WORDS, np.uint64), local_array(DECK_WORDS, np.uint64), CHIPS)
    last_dice = dice = simd_cards.deal(rules, cards, states[0], load_dice(rngs))
    deck_size = states[0].deck_size - rules.players * rules.hand_size
    seat, turns = 0, broadcast(rules.players)
    while True:
        cell, dice = load_ints(pawns, seat), dice + STRIDE
        below, above = (
            destinations(rules, turned, LAST_CELL - cell),
            destinations(rules, board, cell),
        )
        can_move, chip, shift = random_move(simd_cards.hand_of(cards, seat), below, above, dice)
        is_playing &= can_move
        if not bool(is_playing):
            break
        cell += shift & is_playing
        store_ints(pawns, seat, cell)
        board, turned = (
            toggled(board, cell, is_playing),
            toggled(turned, LAST_CELL - cell, is_playing),
        )
        simd_cards.give_up_card(cards, seat, either(is_playing, chip, broadcast(NO_CARD)))
        if deck_size:
            dice += STRIDE
            simd_cards.draw_card(cards, seat, deck_size, dice, is_playing)
            deck_size -= 1
        last_dice, turns = either(is_playing, dice, last_dice), turns - is_playing
        seat = seat_after(rules, seat, 1)
    for lane in range(INT_LANES):
        state = states[lane]
        free = widen(extract_lane(board.high, lane)) << 64 | widen(extract_lane(board.low, lane))
        store(state.free, free >> PAWN)
        for seat in range(rules.players):
            state.pawns[seat] = pawns[seat * INT_LANES + lane]
        simd_cards.store_cards(rules, cards, lane, state)
        steps[lane] = state.turn = extract_lane(turns, lane)
        state.player, rngs[lane].counter = state.turn % rules.players, extract_lane(last_dice, lane)
        begin_turn(rules, state)
