"""The last two levels of perft: each move, and the next seat's answers to it."""

from cornered.engine.games.trapmove.moves import (
    BISHOP,
    CHIPS,
    KING,
    KNIGHT,
    QUEEN,
    SECOND,
    Rules,
    destinations,
)
from cornered.engine.games.trapmove.rules import State, holds, is_starting, own_cell
from cornered.engine.jit.bits import ONE, popcount, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.wide import Wide, load, widen
from cornered.engine.kernels import interface
from cornered.engine.kernels.cards import count_kinds
from cornered.engine.kernels.interface import NOT_COUNTED
from cornered.engine.kernels.seats import next_seat


@kernel
def count_answers(rules: Rules, state: State, seat: int, cell: int, free: Wide) -> int:
    """Each branch finds only its own chip's squares, and none of them mispredicts here."""
    total = 0
    if holds(state, seat, KING):
        total += popcount(destinations(rules, cell, free)[KING])
    if holds(state, seat, SECOND):
        total += popcount(destinations(rules, cell, free)[SECOND])
    if holds(state, seat, KNIGHT):
        total += popcount(destinations(rules, cell, free)[KNIGHT])
    if holds(state, seat, BISHOP):
        total += popcount(destinations(rules, cell, free)[BISHOP])
    if holds(state, seat, QUEEN):
        total += popcount(destinations(rules, cell, free)[QUEEN])
    return total


@interface.count_sequences.register(Rules)
def count_sequences(rules: Rules, state: State, depth: int) -> int:
    if depth != 2 or is_starting(state):
        return NOT_COUNTED
    free, other, total = load(state.free), next_seat(state, state.player), 0
    reach, cell = destinations(rules, own_cell(state), free), state.pawns[unsigned(other)]
    for chip in range(CHIPS):
        squares = reach[chip]
        while holds(state, state.player, chip) and bool(squares):
            later = squares & squares - widen(ONE)
            answers = count_answers(rules, state, other, cell, free ^ squares ^ later)
            if answers == 0 and popcount(state.seats_in) > 2:
                return NOT_COUNTED
            total, squares = total + answers, later
    return total * max(count_kinds(state, CHIPS), 1)
