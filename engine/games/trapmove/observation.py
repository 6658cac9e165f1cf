"""What a learner is shown: observations, and the legal actions as a set of bits."""

from cornered.engine.games.trapmove.moves import (
    CHIPS,
    Rules,
    destinations,
)
from cornered.engine.games.trapmove.rules import NOWHERE, State, holds, is_starting, own_cell
from cornered.engine.jit.bits import (
    NOTHING,
    Bitboard,
    compress,
    popcount,
    select,
)
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array
from cornered.engine.jit.wide import Wide, load, low_half, widen
from cornered.engine.kernels import cards, interface
from cornered.engine.kernels.bitsets import put_bits, write_bits
from cornered.engine.kernels.seats import (
    seat_after,
)


@kernel
def numbered(rules: Rules, squares: Wide) -> tuple[Bitboard, Bitboard, int]:
    """Each half with a bit for each square's number, and how many squares the low half has."""
    low = compress(low_half(squares), rules.board.low)
    return low, compress(low_half(squares >> 64), rules.board.high), popcount(rules.board.low)


@kernel
def mark_squares(rules: Rules, squares: Wide, first: int, words: Array) -> None:
    low, high, in_low = numbered(rules, squares)
    put_bits(words, first, low)
    put_bits(words, first + in_low, high)


@interface.mark_legal.register(Rules)
def mark_legal(rules: Rules, state: State, words: Array) -> None:
    if is_starting(state):
        mark_squares(rules, load(state.free), 0, words)
        return
    reach = destinations(rules, own_cell(state), load(state.free))
    for chip in range(CHIPS):
        squares = select(holds(state, state.player, chip), reach[chip], widen(NOTHING))
        mark_squares(rules, squares, (1 + chip) * rules.area, words)


@kernel
def write_plane(rules: Rules, squares: Wide, out: Array, at: int) -> int:
    """Write one byte for each square from index `at`, and return the index after them."""
    low, high, in_low = numbered(rules, squares)
    return write_bits(out, write_bits(out, at, low, in_low), high, rules.area - in_low)


@interface.observe.register(Rules)
def observe(rules: Rules, state: State, seat: int, out: Array) -> None:
    write_plane(rules, load(state.free), out, 0)
    counts_at = (1 + rules.players) * rules.area
    for places in range(rules.players):
        other = seat_after(rules, seat, places)
        if state.pawns[other] != NOWHERE:
            out[(1 + places) * rules.area + rules.numbers[state.pawns[other]]] = 1
        out[counts_at + places] = state.player == other
    cards.observe_cards(rules, state, seat, out, counts_at + rules.players)
