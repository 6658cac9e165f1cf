"""The feature planes that both variants have."""

from cornered.engine.games.gotem.board import BoardRules, BoardState
from cornered.engine.games.gotem.evaluation import safe_and_roomy, territory
from cornered.engine.games.gotem.observation import write_plane
from cornered.engine.jit.bits import Bitboard
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array

BOARD_PLANES = 4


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
