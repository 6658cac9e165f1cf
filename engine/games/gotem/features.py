"""What both variants show of a position: the observation, feature planes and a pawn's features."""

from cornered.engine.games.gotem.board import (
    BoardRules,
    BoardState,
    exits,
    north,
    open_grooves,
    region,
    step,
)
from cornered.engine.games.weights import ROOTS, indicator, weights_row
from cornered.engine.jit.bits import Bitboard, compress, popcount, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array
from cornered.engine.kernels.bitsets import write_bits
from cornered.engine.kernels.seats import seat_after

WALL_PLANES = 4
BOARD_PLANES = 4
ROLES = 4
BOARD_FEATURES = (
    "constant",
    "one_exit",
    "two_exits",
    "three_exits",
    "no_safe_square_in_reach",
    "no_roomy_square_in_reach",
    "safe_in_reach",
    "roomy_in_reach",
    "safe_nearby",
    "roomy_nearby",
    "safe_in_region",
    "roomy_in_region",
    "safe_territory",
    "roomy_territory",
    "shut_off",
)
_NEARBY = 3  # steps beyond reach
_CONTEST = 6  # steps in the race for territory


# The observation and the feature planes. See docs/reference/engine.md.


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


# The features of a pawn's place that both evaluations weigh: exits, mobility and territory.


@kernel
def role_row(state: BoardState, seat: int, is_wall_due: bool) -> int:
    """The seat waits or plays, and this turn's wall is still to come or not."""
    return weights_row(state, 2 * (seat == state.player) + (not is_wall_due), ROLES)


@kernel
def safe_and_roomy(state: BoardState) -> tuple[Bitboard, Bitboard]:
    """The squares with two exits or more, which one wall cannot close, and with three or more."""
    up, down = state.open_north, north(state.open_north)
    right, left = state.open_east, state.open_east << 1
    safe = up & down | right & left | (up | down) & (right | left)
    return safe, up & down & (right | left) | right & left & (up | down)


@kernel
def territory(state: BoardState, pawn: Bitboard) -> Bitboard:
    """The squares that this pawn can reach before any other."""
    mine, theirs = pawn, state.occupied ^ pawn
    for _ in range(_CONTEST):
        theirs |= step(theirs, open_grooves(state)) & ~mine
        mine |= step(mine, open_grooves(state)) & ~theirs
    return mine


@kernel
def board_features(state: BoardState, pawn: Bitboard, reach: Bitboard) -> tuple[float, ...]:
    """The values of `BOARD_FEATURES`, for a pawn that can get to `reach` in one move."""
    safe, roomy = safe_and_roomy(state)
    ways_out = exits(state, pawn)
    nearby = reach
    for _ in range(_NEARBY):
        nearby |= step(nearby, open_grooves(state)) & ~state.occupied
    whole, own = region(state, nearby), territory(state, pawn)
    return (
        1.0,
        indicator(ways_out == 1),
        indicator(ways_out == 2),
        indicator(ways_out == 3),
        indicator(not reach & safe),
        indicator(not reach & roomy),
        ROOTS[popcount(reach & safe)],
        ROOTS[popcount(reach & roomy)],
        ROOTS[popcount(nearby & safe)],
        ROOTS[popcount(nearby & roomy)],
        ROOTS[popcount(whole & safe)],
        ROOTS[popcount(whole & roomy)],
        ROOTS[popcount(own & safe)],
        ROOTS[popcount(own & roomy)],
        indicator(whole & state.occupied == pawn),
    )
