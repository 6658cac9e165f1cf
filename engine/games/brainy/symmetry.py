"""The canonical form of a two-player Brainy position, for the solver."""

from cornered.engine.games.gotem.board import (
    STRIDE,
    BoardRules,
    BoardState,
    count_grooves,
    open_grooves,
    region,
)
from cornered.engine.jit.bits import Bitboard, reverse_bytes, unsigned
from cornered.engine.jit.compiler import kernel

# The squares that change places with those 28, 14 and 7 bits below them: blocks of 4, 2 and 1.
_SWAPS = (
    (28, unsigned(0x0F0F0F0F00000000)),
    (14, unsigned(0x3333000033330000)),
    (7, unsigned(0x5500550055005500)),
)


@kernel
def transposed(bits: Bitboard) -> Bitboard:
    """Reflect in the diagonal through a1."""
    for distance, upper in _SWAPS:
        differ = (bits ^ bits << distance) & upper
        bits ^= differ | differ >> distance
    return bits


@kernel
def upside_down(bits: Bitboard, rows: int) -> Bitboard:
    flipped: Bitboard = reverse_bytes(bits) >> STRIDE * (STRIDE - rows)
    return flipped


@kernel
def canonicalise_board(rules: BoardRules, state: BoardState) -> None:
    """Keep only the count of the grooves that no pawn can reach, and take the least of the
    eight symmetric boards. With two players no wall is ever removed, so those grooves stay shut
    away and serve only to pass."""
    grooves = count_grooves(open_grooves(state))
    live = region(state, state.occupied)
    north, east = state.open_north & live, state.open_east & live
    turns_left = min(rules.max_turns - state.turn, grooves + 1)
    state.turn = turns_left << 8 | grooves

    first, second = state.pawns[0], state.pawns[1]
    least = first, second, north, east
    # Two reflections make a quarter turn, so seven in a row visit every other symmetry.
    for reflection in range(7):
        if reflection & 1:
            first, second = transposed(first), transposed(second)
            north, east = transposed(east), transposed(north)
        else:
            first, second = upside_down(first, rules.side), upside_down(second, rules.side)
            north, east = upside_down(north, rules.side - 1), upside_down(east, rules.side)
        if (first, second, north, east) < least:
            least = first, second, north, east
    state.pawns[0], state.pawns[1], state.open_north, state.open_east = least
    state.occupied = state.pawns[0] | state.pawns[1]
