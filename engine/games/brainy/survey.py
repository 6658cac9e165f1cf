"""What Brainy points out to a network."""

from cornered.engine.games.brainy.evaluation import FEATURES, features
from cornered.engine.games.brainy.rules import Rules, State, destinations
from cornered.engine.games.gotem.survey import BOARD_MARKS, mark_board
from cornered.engine.games.weights import write_features
from cornered.engine.jit.record import Array
from cornered.engine.kernels import interface

SURVEY = interface.Survey(marks=BOARD_MARKS, measures=len(FEATURES))


@interface.survey.register(Rules)
def survey(rules: Rules, state: State, seat: int, planes: Array, measures: Array) -> None:
    mark_board(rules, state, state.pawns[seat], destinations(rules, state, seat), planes)
    write_features(features(rules, state, seat)[1], measures)
