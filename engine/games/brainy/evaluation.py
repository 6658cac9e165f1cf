"""Brainy's evaluation."""

from cornered.engine.games.brainy.rules import Rules, State, stride
from cornered.engine.games.gotem.board import walk
from cornered.engine.games.gotem.evaluation import BOARD_FEATURES, board_features, role_row
from cornered.engine.games.weights import read_weights, weighted_score
from cornered.engine.jit.compiler import kernel
from cornered.engine.kernels import interface

FEATURES = BOARD_FEATURES
WEIGHTS = read_weights(__file__, FEATURES)


@kernel
def features(rules: Rules, state: State, seat: int) -> tuple[int, tuple[float, ...]]:
    """The row of weights for this seat, and the values of `FEATURES`."""
    pawn = state.pawns[seat]
    reach = walk(state, pawn, min(stride(rules, state, pawn), 4))
    return role_row(state, seat, not state.has_walled), board_features(state, pawn, reach)


interface.score.register(Rules)(weighted_score(features, WEIGHTS))
