"""How well each pawn stands."""

from cornered.engine.games.gotem.board import BoardRules, BoardState, exits, walk
from cornered.engine.jit.bits import popcount
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array


@kernel
def score_pawns(rules: BoardRules, state: BoardState, scores: Array) -> None:
    """Exits, and the room within three steps."""
    for seat in range(rules.players):
        pawn = state.pawns[seat]
        scores[seat] = 0.5 * exits(state, pawn) + 0.1 * popcount(walk(state, pawn, 3))
