"""Bright's evaluation: the board, and what the cards in hand can do."""

from cornered.engine.games.bright.rules import (
    GHOST,
    INSTRUCTION_BITS,
    REMOVE,
    WALL,
    Rules,
    State,
    argument,
    destinations,
    is_move,
    kind_due,
)
from cornered.engine.games.gotem.board import exits, open_grooves, step, walk
from cornered.engine.games.gotem.evaluation import BOARD_FEATURES, board_features, role_row
from cornered.engine.games.weights import indicator, read_weights, weighted_score
from cornered.engine.jit.bits import NOTHING, Bitboard
from cornered.engine.jit.compiler import kernel
from cornered.engine.kernels import interface
from cornered.engine.kernels.cards import MAX_HAND, NO_CARD

FEATURES = (*BOARD_FEATURES, "at_mercy", "ghosts", "removes", "wild_walls", "longest_move")
WEIGHTS = read_weights(__file__, FEATURES)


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
def features(rules: Rules, state: State, seat: int) -> tuple[int, tuple[float, ...]]:
    """The row of weights for this seat, and the values of `FEATURES`."""
    pawn = state.pawns[seat]
    ghosts = removes = wild_walls = distance = 0
    for place in range(MAX_HAND):
        card = rules.summaries[state.hands[seat][place]]
        ghosts += card.is_ghost
        removes += card.has_remove
        wild_walls += card.wall_targets == rules.squares
        distance = max(distance, min(card.distance, 4))
    is_moving = is_move(kind_due(state))
    if seat == state.player and is_moving:
        reach = destinations(rules, state)
    else:
        reach = walk(state, pawn, distance)
    is_at_mercy = False
    if exits(state, pawn) == 1:
        beside_exit = pawn | step(pawn, open_grooves(state))
        for other in range(rules.players):
            is_at_mercy |= (
                other != seat and wall_targets(rules, state, other) & beside_exit != NOTHING
            )
    hand = indicator(is_at_mercy), float(ghosts), float(removes), float(wild_walls), float(distance)
    return role_row(state, seat, not is_moving), board_features(state, pawn, reach) + hand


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
