"""What the solver needs to know of two-player Brainy: equal positions, and quick proofs."""

from cornered.engine.games.brainy.rules import Rules, State, destinations
from cornered.engine.games.gotem.board import (
    MOVER_WINS,
    STRIDE,
    count_grooves,
    exits,
    open_grooves,
    region,
    step,
)
from cornered.engine.games.gotem.features import safe_and_roomy
from cornered.engine.jit.bits import Bitboard, popcount, reverse_bytes, select, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.kernels import interface
from cornered.engine.kernels.seats import NOBODY, is_over, put_out

Board = tuple[Bitboard, Bitboard, Bitboard, Bitboard]  # the open grooves, then the two pawns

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
def reflected(board: Board) -> Board:
    north, east, first, second = board
    return transposed(east), transposed(north), transposed(first), transposed(second)


@kernel
def flipped(board: Board, side: int) -> Board:
    north, east, first, second = board
    return (
        upside_down(north, side - 1),
        upside_down(east, side),
        upside_down(first, side),
        upside_down(second, side),
    )


@kernel
def lesser(a: Board, b: Board) -> Board:
    """The board whose first pawn, or failing that its second, is on the lower square."""
    is_a = (a[2] < b[2]) | (a[2] == b[2]) & (a[3] <= b[3])
    return (
        select(is_a, a[0], b[0]),
        select(is_a, a[1], b[1]),
        select(is_a, a[2], b[2]),
        select(is_a, a[3], b[3]),
    )


@interface.canonicalise.register(Rules)
def canonicalise(rules: Rules, state: State) -> None:
    """Keep only the count of the grooves that no pawn can reach, and turn the board so that the
    pawns are nearest a1. With two players no wall is removed, so those grooves only serve to pass.
    """
    grooves = count_grooves(open_grooves(state))
    live = region(state, state.occupied)
    turns_left = min(rules.max_turns - state.turn, grooves + 1)
    state.turn = turns_left << 8 | grooves

    board = state.open_north & live, state.open_east & live, state.pawns[0], state.pawns[1]
    board = reflected(lesser(board, flipped(board, rules.side)))
    board = lesser(board, flipped(board, rules.side))
    board = lesser(board, reflected(board))
    state.open_north, state.open_east, state.pawns[0], state.pawns[1] = board
    state.occupied = board[2] | board[3]


@interface.take_plain_win.register(Rules)
def take_plain_win(rules: Rules, state: State) -> None:
    """The other pawn has one exit, and the wall that closes it wins."""
    if not is_over(state) and not state.has_walled:
        mine, theirs = state.pawns[state.player], state.pawns[1 - state.player]
        beyond = step(theirs, open_grooves(state))
        if popcount(beyond) == 1 and (
            beyond != mine or exits(state, mine) > 1 or rules.double_trap == MOVER_WINS
        ):
            put_out(state, 2 >> state.player)
            state.player = NOBODY


@interface.promise.register(Rules)
def promise(rules: Rules, state: State, seat: int) -> float:
    """Crowding the other pawn makes for short proofs. The weights minimise the nodes on 4×4."""
    safe, roomy = safe_and_roomy(state)
    mine, theirs = state.pawns[seat], state.pawns[1 - seat]
    near, their_near = step(mine, open_grooves(state)), step(theirs, open_grooves(state))
    reach = destinations(rules, state, 1 - seat)
    their_room = 8 * popcount(reach) + 12 * popcount(reach & safe) + 41 * popcount(reach & roomy)
    their_exits = 31 * popcount(their_near) + 12 * popcount(their_near & roomy)
    pressure = 7 * bool(near & theirs) + 50 * (not reach & safe)
    footing = 4 * popcount(near & safe) + 3 * popcount(near & roomy) - 7 * (popcount(near) == 2)
    return float(pressure + footing - 6 * popcount(near) - their_room - their_exits)
