"""Brainy's evaluation."""

from cornered.engine.games.brainy.rules import Rules, State, destinations
from cornered.engine.games.gotem.evaluation import BOARD_FEATURES, board_features, role_row
from cornered.engine.games.weights import read_weights, weighted_score
from cornered.engine.jit.compiler import kernel
from cornered.engine.kernels import interface

FEATURES = BOARD_FEATURES
WEIGHTS = read_weights(__file__, FEATURES)


@kernel
def features(rules: Rules, state: State, seat: int) -> tuple[int, tuple[float, ...]]:
    """The row of weights for this seat, and the values of `FEATURES`."""
    pawn, reach = state.pawns[seat], destinations(rules, state, seat)
    return role_row(state, seat, not state.has_walled), board_features(state, pawn, reach)


interface.score.register(Rules)(weighted_score(features, WEIGHTS))
