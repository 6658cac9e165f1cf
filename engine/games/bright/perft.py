"""The last levels of perft, for the usual turn: a card, a wall or a remove, and a move."""

from cornered.engine.games.bright import simd
from cornered.engine.games.bright.rules import (
    INSTRUCTION_BITS,
    REMOVE,
    WALL,
    Rules,
    State,
    argument,
    grooves_beside,
    is_move,
    is_new_card,
)
from cornered.engine.games.gotem.board import (
    Grooves,
    closed_squares,
    count_grooves,
    own_pawn,
    walls,
)
from cornered.engine.games.gotem.simd import toggle_each
from cornered.engine.jit.bits import NOTHING, popcount, unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.simd_ints import INT_LANES, broadcast, popcounts
from cornered.engine.kernels import interface
from cornered.engine.kernels.cards import MAX_HAND, count_kinds
from cornered.engine.kernels.interface import NOT_COUNTED
from cornered.engine.kernels.seats import next_seat
from cornered.engine.kernels.simd import sum_lanes


@kernel
def count_next_cards(rules: Rules, state: State) -> int:
    """The draws that end this turn, times the cards that the next seat may play."""
    if state.deck_size == 0 or state.turn + 1 == rules.max_turns:
        return NOT_COUNTED
    hand = state.hands[unsigned(next_seat(state, state.player))]
    return count_kinds(state, rules.num_items) * (1 + is_new_card(hand, 1) + is_new_card(hand, 2))


@kernel
def count_from(rules: Rules, state: State, to_do: int, depth: int) -> int:
    """For instructions that begin with a wall or a remove."""
    kind, after = to_do & 0xFF, to_do >> INSTRUCTION_BITS
    grooves = grooves_beside(rules, state, argument(to_do)) if kind == WALL else walls(rules, state)
    choices = count_grooves(grooves) + (kind == REMOVE)
    if is_move(kind) or count_grooves(grooves) == 0:
        return NOT_COUNTED
    if depth == 1:
        return choices
    is_last = after >> INSTRUCTION_BITS == 0
    if not is_move(after & 0xFF) or depth > 2 + is_last:
        return NOT_COUNTED
    return count_with_move(rules, state, grooves, choices, after, depth)


@routine
def count_with_move(
    rules: Rules, state: State, grooves: Grooves, choices: int, after: int, depth: int
) -> int:
    """Each choice of groove with the moves `after` it, and at depth 3 the next cards too."""
    pawn, taken, moves = broadcast(own_pawn(state)), broadcast(state.occupied), broadcast(NOTHING)
    for first in range(0, choices, INT_LANES):
        boards, is_quiet, traps = toggle_each(state, grooves, first, choices)
        reach = simd.destinations(rules, boards, pawn, broadcast(after), taken)
        if depth == 3:  # a ghost can trap itself
            traps |= reach & closed_squares(boards)
            reach &= ~closed_squares(boards)
        if popcount(state.seats_in) > 2 and bool(traps):
            return NOT_COUNTED
        moves += popcounts(reach) & is_quiet
    factor = count_next_cards(rules, state) if depth == 3 else 1
    return NOT_COUNTED if factor == NOT_COUNTED else sum_lanes(moves) * factor


@interface.count_sequences.register(Rules)
def count_sequences(rules: Rules, state: State, depth: int) -> int:
    if state.bonus or depth > 4 or (depth == 1 and not state.to_do):
        return NOT_COUNTED
    if state.to_do:
        return count_from(rules, state, state.to_do, depth)
    hand, total = state.hands[unsigned(state.player)], 0
    for place in range(MAX_HAND):
        if place == 0 or is_new_card(hand, place):
            count = count_from(rules, state, rules.programs[unsigned(hand[place])], depth - 1)
            if count == NOT_COUNTED:
                return NOT_COUNTED
            total += count
    return total
