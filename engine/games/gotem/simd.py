"""What both variants need to play in SIMD lanes. The steps of board.py work there too."""

from typing import NamedTuple

from cornered.engine.games.gotem.board import (
    BoardRules,
    BoardState,
    Grooves,
    closed_squares,
    count_grooves,
)
from cornered.engine.jit.bits import NOTHING
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array
from cornered.engine.jit.simd_ints import (
    INT_LANES,
    SimdInt,
    broadcast,
    extract_lane,
    popcounts,
    store_ints,
)
from cornered.engine.kernels.simd import either, lane_numbers, nth_bits, randoms_below


class Boards(NamedTuple):
    open_north: SimdInt
    open_east: SimdInt


@kernel
def load_boards(rules: BoardRules, start: BoardState, pawns: Array) -> Boards:
    """The same position in every lane. `pawns` gets a vector for each seat."""
    for seat in range(rules.players):
        store_ints(pawns, seat, broadcast(start.pawns[seat]))
    return Boards(broadcast(start.open_north), broadcast(start.open_east))


@kernel
def either_board(condition: SimdInt, if_true: Boards, if_false: Boards) -> Boards:
    return Boards(
        either(condition, if_true.open_north, if_false.open_north),
        either(condition, if_true.open_east, if_false.open_east),
    )


@kernel
def toggle_nth_groove(
    boards: Boards, grooves: tuple[SimdInt, SimdInt], n: SimdInt, lanes: SimdInt
) -> Boards:
    """In these lanes, put a wall in groove number n of the set, or remove the one there."""
    northern = popcounts(grooves[0])
    is_north = n < northern
    bit = nth_bits(either(is_north, grooves[0], grooves[1]), n - (northern & ~is_north)) & lanes
    return Boards(boards.open_north ^ bit & is_north, boards.open_east ^ bit & ~is_north)


@kernel
def toggle_each(
    state: BoardState, grooves: Grooves, first: int, choices: int
) -> tuple[Boards, SimdInt, SimdInt]:
    """A board for each choice from number `first` on; the lanes with no trap; and those with one.

    A choice past the last groove changes nothing.
    """
    boards = Boards(broadcast(state.open_north), broadcast(state.open_east))
    numbers, in_lanes = lane_numbers() + first, (broadcast(grooves[0]), broadcast(grooves[1]))
    boards = toggle_nth_groove(boards, in_lanes, numbers, numbers < count_grooves(grooves))
    is_quiet = state.occupied & closed_squares(boards) == 0
    return boards, is_quiet & (numbers < choices), ~is_quiet


@kernel
def random_square(squares: SimdInt, dice: SimdInt) -> SimdInt:
    return nth_bits(squares, randoms_below(dice, popcounts(squares)))


@kernel
def store_board(
    rules: BoardRules, boards: Boards, pawns: Array, turns: SimdInt, lane: int, state: BoardState
) -> None:
    """Put one lane's position into its state. Nobody is out, and a turn is about to begin."""
    state.open_north = extract_lane(boards.open_north, lane)
    state.open_east = extract_lane(boards.open_east, lane)
    state.turn, state.occupied = extract_lane(turns, lane), NOTHING
    state.player = state.turn % rules.players
    for seat in range(rules.players):
        state.pawns[seat] = pawns[seat * INT_LANES + lane]
        state.occupied |= state.pawns[seat]
