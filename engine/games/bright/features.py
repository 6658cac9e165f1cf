"""Bright's hand-designed features: the board, and what the cards in hand can do."""

import numpy as np

from cornered.engine.games.bright.rules import (
    GHOST,
    INSTRUCTION_BITS,
    MOVE,
    REMOVE,
    WALL,
    Rules,
    State,
    argument,
    destinations,
    is_move,
    kind_due,
)
from cornered.engine.games.gotem.board import (
    closed_squares,
    ghost_walk,
    open_grooves,
    own_pawn,
    step,
    walk,
)
from cornered.engine.games.gotem.features import (
    BOARD_FEATURES,
    BOARD_PLANES,
    board_features,
    role_row,
    safe_and_roomy,
    write_board_planes,
    write_plane,
)
from cornered.engine.games.weights import add_weighted, indicator, read_weights, weighted_score
from cornered.engine.jit.bits import (
    NOTHING,
    ONE,
    Bitboard,
    bits_below,
    popcount,
    trailing_zeros,
    unsigned,
)
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_array, local_copy, write_tuple
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import hash_word
from cornered.engine.kernels import interface
from cornered.engine.kernels.cards import MAX_HAND, NO_CARD
from cornered.engine.kernels.seats import is_in

FEATURES = (*BOARD_FEATURES, "at_mercy", "ghosts", "removes", "wild_walls", "longest_move")
WEIGHTS = read_weights(__file__, FEATURES)
_AT_MERCY = FEATURES.index("at_mercy")

FEATURE_SET = interface.FeatureSet(planes=BOARD_PLANES + 1, scalars=len(FEATURES))

_USUAL_MOVE = 2
_DISTANCES = 5  # that are told apart, from 0


# Those that the evaluation weighs.


@kernel
def wall_targets(rules: Rules, state: State, seat: int) -> Bitboard:
    """The squares beside which the seat's next wall may go."""
    if seat == state.player and state.playing != NO_CARD:
        return rules.coloured[argument(state.to_do)] if state.to_do & 0xFF == WALL else NOTHING
    squares = NOTHING
    for place in range(MAX_HAND):
        squares |= rules.summaries[state.hands[seat][place]].wall_targets
    return squares


@kernel
def others_wall_targets(rules: Rules, state: State, seat: int) -> Bitboard:
    squares = NOTHING
    for other in range(rules.players):
        if other != seat:
            squares |= wall_targets(rules, state, other)
    return squares


@kernel
def is_at_mercy(state: State, pawn: Bitboard, targets: Bitboard) -> bool:
    """Whether one wall beside a target would close the pawn in."""
    beyond = step(pawn, open_grooves(state))
    return (popcount(beyond) == 1) & (targets & (pawn | beyond) != NOTHING)


@kernel
def hand_features(rules: Rules, state: State, seat: int) -> tuple[float, float, float, float]:
    ghosts = removes = wild_walls = distance = 0
    for place in range(MAX_HAND):
        card = rules.summaries[state.hands[seat][place]]
        ghosts += card.is_ghost
        removes += card.has_remove
        wild_walls += card.wall_targets == rules.squares
        distance = max(distance, min(card.distance, 4))
    return float(ghosts), float(removes), float(wild_walls), float(distance)


@kernel
def features(rules: Rules, state: State, seat: int) -> tuple[int, tuple[float, ...]]:
    """The row of weights for this seat, and the values of `FEATURES`."""
    pawn, hand = state.pawns[seat], hand_features(rules, state, seat)
    is_moving = is_move(kind_due(state))
    if seat == state.player and is_moving:
        reach = destinations(rules, state)
    else:
        reach = walk(state, pawn, int(hand[-1]))
    at_mercy = indicator(is_at_mercy(state, pawn, others_wall_targets(rules, state, seat)))
    values = *board_features(state, pawn, reach), at_mercy, *hand
    return role_row(state, seat, not is_moving), values


@interface.score_last_actions.register(Rules, inline=False)
def score_last_moves(rules: Rules, state: State, after: State, cache: Array, scores: Array) -> bool:
    """The moves leave the same hands, and other cards and deals lead to the same boards."""
    if not is_move(kind_due(state)) or state.to_do >> INSTRUCTION_BITS:
        return False
    squares = destinations(rules, state)
    if squares & closed_squares(state):
        return False
    leaf, others = local_copy(after), state.occupied ^ own_pawn(state)
    board = hash_word(hash_word(hash_word(NOTHING, state.open_north), state.open_east), others)
    for seat in range(rules.players):
        if not is_in(after, seat):
            continue
        hand, targets = hand_features(rules, after, seat), others_wall_targets(rules, after, seat)
        row, distance = role_row(after, seat, True), int(hand[-1])
        own = NOTHING if seat == state.player else after.pawns[seat]
        first_key = hash_word(hash_word(board, own), unsigned(8 * row + distance))
        left = squares
        while left:
            number = trailing_zeros(left)
            square, left = ONE << number, left & left - ONE
            pawn, leaf.occupied = own or square, others | square
            key = first_key + unsigned(number)
            cached = cache[key & unsigned(len(cache) - 1)]
            if cached.key != key:
                values = board_features(leaf, pawn, walk(leaf, pawn, distance))
                cached.key, cached.score = key, add_weighted(0.0, WEIGHTS[row], 0, values)
            rest = indicator(is_at_mercy(leaf, pawn, targets)), *hand
            action = rules.first_move + bits_below(rules.squares, square)
            scores[action, seat] = add_weighted(cached.score, WEIGHTS[row], _AT_MERCY, rest)
    return True


def summarise(rules: Rules, card: int) -> None:
    """Fill in a card's summary from its instructions."""
    summary, program = rules.summaries[card], int(rules.programs[card])
    while program:
        kind, value = program & 0xFF, program >> 8 & 0xFF
        if kind == WALL:
            summary.wall_targets |= rules.coloured[value]
        elif kind == REMOVE:
            summary.has_remove = True
        else:
            summary.distance = max(summary.distance, value)
            summary.is_ghost |= kind == GHOST
        program >>= INSTRUCTION_BITS


interface.score.register(Rules)(weighted_score(features, WEIGHTS))


# Those that a network is shown.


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
