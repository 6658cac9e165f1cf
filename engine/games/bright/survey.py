"""What Bright points out to a network."""

from cornered.engine.games.bright.evaluation import FEATURES, features, wall_targets
from cornered.engine.games.bright.rules import GHOST, MOVE, Rules, State, destinations, kind_due
from cornered.engine.games.gotem.board import walk
from cornered.engine.games.gotem.observation import write_plane
from cornered.engine.games.gotem.survey import BOARD_MARKS, mark_board
from cornered.engine.games.weights import write_features
from cornered.engine.jit.bits import NOTHING
from cornered.engine.jit.record import Array
from cornered.engine.kernels import interface

SURVEY = interface.Survey(marks=BOARD_MARKS + 1, measures=len(FEATURES))

_USUAL_MOVE = 2


@interface.survey.register(Rules)
def survey(rules: Rules, state: State, seat: int, planes: Array, measures: Array) -> None:
    pawn = state.pawns[seat]
    if seat == state.player and (kind_due(state) == MOVE or kind_due(state) == GHOST):
        reach = destinations(rules, state)
    else:
        reach = walk(state, pawn, _USUAL_MOVE)
    threatened = NOTHING  # by the cards that are in sight
    for other in range(rules.players):
        if other != seat:
            threatened |= wall_targets(rules, state, other)
    write_plane(rules, threatened, planes, mark_board(rules, state, pawn, reach, planes))
    write_features(features(rules, state, seat)[1], measures)
