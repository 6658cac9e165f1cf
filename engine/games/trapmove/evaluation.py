"""TrapMove's evaluation: moves now, moves with chips yet to be drawn, and territory."""

from cornered.engine.games.trapmove.moves import CHIPS, Rules, destinations, sideways, up_and_down
from cornered.engine.games.trapmove.rules import NOWHERE, State, holds, is_starting
from cornered.engine.games.weights import (
    ROOTS,
    indicator,
    read_weights,
    weighted_score,
    weights_row,
)
from cornered.engine.jit.bits import NOTHING, popcount
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.wide import Wide, load, widen
from cornered.engine.kernels import interface
from cornered.engine.kernels.cards import MAX_HAND

ROLES = 2  # waiting, and to play
FEATURES = (
    "constant",
    "no_move",
    "one_destination",
    "destinations",
    "usable_kinds_in_hand",
    "usable_kinds",
    "king_squares",
    "knight_squares",
    "diagonal_squares",
    "chip1_in_hand",
    "chip2_in_hand",
    "chip3_in_hand",
    "chip4_in_hand",
    "two_moves_away",
    "nearby",
    "roomy_nearby",
    "territory",
    "roomy_territory",
)
WEIGHTS = read_weights(__file__, FEATURES)
_CONTEST = 4  # king's steps in the race for territory


@kernel
def spread(squares: Wide) -> Wide:
    """The squares, and all within a king's step."""
    squares |= sideways(squares)
    return squares | up_and_down(squares)


@kernel
def race(rules: Rules, state: State, seat: int, cell: int) -> tuple[Wide, Wide]:
    """The squares near this cell, and those of them that the seat can reach before any other."""
    free, theirs = load(state.free), widen(NOTHING)
    for other in range(rules.players):
        if other != seat and state.pawns[other] != NOWHERE:
            theirs |= load(rules.squares[state.pawns[other]].bit)
    nearby = mine = load(rules.squares[cell].bit)
    for _ in range(_CONTEST):
        theirs = spread(theirs) & free & ~mine
        mine = spread(mine) & free & ~theirs
        nearby = spread(nearby) & free
    return nearby, mine


@kernel
def features(rules: Rules, state: State, seat: int) -> tuple[int, tuple[float, ...]]:
    """The row of weights for this seat, and the values of `FEATURES`."""
    free = load(state.free)
    # A piece that is still to be placed may expect a square near the centre.
    is_placed = state.pawns[seat] != NOWHERE
    cell = state.pawns[seat] if is_placed else rules.cells[(rules.area + rules.width) // 2]
    moves = destinations(rules, cell, free)
    reach = widen(NOTHING)
    awaits_deal = state.dealing or is_starting(state)
    usable = usable_in_hand = 0
    for chip in range(CHIPS):
        usable += bool(moves[chip])
        if holds(state, seat, chip) or awaits_deal:
            reach |= moves[chip]
            usable_in_hand += bool(moves[chip])

    nearby, mine = race(rules, state, seat, cell)
    # Squares with a free neighbour both across and along, from which most chips can move.
    roomy = free & sideways(free) & up_and_down(free)

    return weights_row(state, seat == state.player, ROLES), (
        1.0,
        indicator(not reach),
        indicator(popcount(reach) == 1),
        ROOTS[popcount(reach)],
        float(usable_in_hand),
        float(usable),
        ROOTS[popcount(moves[0])],
        ROOTS[popcount(moves[2])],
        ROOTS[popcount(moves[3])],
        copies_in_hand(state, seat, 0),
        copies_in_hand(state, seat, 1),
        copies_in_hand(state, seat, 2),
        copies_in_hand(state, seat, 3),
        ROOTS[popcount(spread(reach) & free)],
        ROOTS[popcount(nearby)],
        ROOTS[popcount(nearby & roomy)],
        ROOTS[popcount(mine)],
        ROOTS[popcount(mine & roomy)],
    )


@kernel
def copies_in_hand(state: State, seat: int, chip: int) -> float:
    copies = 0
    for place in range(MAX_HAND):
        copies += state.hands[seat][place] == chip
    return float(copies)


interface.score.register(Rules)(weighted_score(features, WEIGHTS))
