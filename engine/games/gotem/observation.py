"""The observation and feature planes that both variants share. See docs/reference/engine.md."""

from cornered.engine.games.gotem.board import BoardRules, BoardState, north
from cornered.engine.games.gotem.evaluation import safe_and_roomy, territory
from cornered.engine.jit.bits import Bitboard, compress, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array
from cornered.engine.kernels.bitsets import write_bits
from cornered.engine.kernels.seats import seat_after

WALL_PLANES = 4
BOARD_PLANES = 4


@kernel
def write_plane(rules: BoardRules, bits: Bitboard, out: Array, at: int) -> int:
    """Write one byte for each square from index `at`, and return the index after them."""
    return write_bits(out, at, compress(bits, rules.squares), rules.side * rules.side)


@kernel
def observe_board(rules: BoardRules, state: BoardState, seat: int, out: Array) -> int:
    """Write where a wall or the rim lies north, east, south and west, then each pawn."""
    at = 0
    for way_out in (
        state.open_north,
        state.open_east,
        north(state.open_north),
        state.open_east << 1,
    ):
        at = write_plane(rules, ~way_out, out, at)
    for places in range(rules.players):
        at = write_plane(rules, state.pawns[unsigned(seat_after(rules, seat, places))], out, at)
    return at


@kernel
def observe_turn(rules: BoardRules, state: BoardState, seat: int, out: Array, at: int) -> int:
    """Write whose turn it is, the turns left and the removes earned."""
    for places in range(rules.players):
        out[unsigned(at + places)] = state.player == seat_after(rules, seat, places)
    at += rules.players
    out[unsigned(at)] = min(rules.max_turns - state.turn, 255)
    out[unsigned(at + 1)] = state.bonus
    return at + 2


@kernel
def write_board_planes(
    rules: BoardRules, state: BoardState, pawn: Bitboard, reach: Bitboard, out: Array
) -> int:
    """Write the pawn's plane and the `BOARD_PLANES`, and return the index after them."""
    safe, roomy = safe_and_roomy(state)
    at = 0
    for squares in (pawn, ~safe, roomy, reach, territory(state, pawn)):
        at = write_plane(rules, squares, out, at)
    return at
