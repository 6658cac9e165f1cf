"""Bright's hand-designed features for a network."""

import numpy as np

from cornered.engine.games.bright.evaluation import FEATURES, features, wall_targets
from cornered.engine.games.bright.rules import GHOST, MOVE, Rules, State, destinations, kind_due
from cornered.engine.games.gotem.board import ghost_walk, open_grooves, step, walk
from cornered.engine.games.gotem.evaluation import safe_and_roomy
from cornered.engine.games.gotem.observation import BOARD_PLANES, write_board_planes, write_plane
from cornered.engine.jit.bits import NOTHING, Bitboard, popcount
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_array, write_tuple
from cornered.engine.jit.record import Array
from cornered.engine.kernels import interface

FEATURE_SET = interface.FeatureSet(planes=BOARD_PLANES + 1, scalars=len(FEATURES))

_USUAL_MOVE = 2
_DISTANCES = 5  # that are told apart, from 0


@kernel
def refuge(state: State, reach: Bitboard) -> int:
    """From 0 to 7: how good the best squares in reach are, and how many."""
    safe, roomy = safe_and_roomy(state)
    if reach & roomy:
        return 3 + min((popcount(reach & roomy) + 1) // 2, 4)
    return min((popcount(reach & safe) + 1) // 2, 3)


@kernel
def write_card_features(rules: Rules, state: State, pawn: Bitboard, out: Array) -> None:
    """For each card: how many of the pawn's exits it could wall, and its move's refuge."""
    refuges, reach = local_array(_DISTANCES, np.int64), pawn
    for distance in range(_DISTANCES):
        refuges[distance] = refuge(state, reach)
        reach |= step(reach, open_grooves(state)) & ~state.occupied
    haunt = refuge(state, ghost_walk(rules, state, pawn, _USUAL_MOVE))
    exits = step(pawn, open_grooves(state))
    for card in range(rules.num_items):
        summary = rules.summaries[card]
        threat = popcount(exits if summary.wall_targets & pawn else exits & summary.wall_targets)
        escape = haunt if summary.is_ghost else refuges[min(summary.distance, _DISTANCES - 1)]
        out[card] = 8 * min(threat, 3) + escape


@interface.seat_features.register(Rules)
def seat_features(rules: Rules, state: State, seat: int, planes: Array, scalars: Array) -> None:
    pawn = state.pawns[seat]
    if seat == state.player and (kind_due(state) == MOVE or kind_due(state) == GHOST):
        reach = destinations(rules, state)
    else:
        reach = walk(state, pawn, _USUAL_MOVE)
    threatened = NOTHING  # by the cards that are in sight
    for other in range(rules.players):
        if other != seat:
            threatened |= wall_targets(rules, state, other)
    at = write_plane(
        rules, threatened, planes, write_board_planes(rules, state, pawn, reach, planes)
    )
    write_card_features(rules, state, pawn, planes[at + 1 :])  # after `keep`
    write_tuple(scalars, features(rules, state, seat)[1])
