"""The last levels of perft, where a wall traps nobody or ends the game."""

from cornered.engine.games.brainy import simd
from cornered.engine.games.brainy.rules import Rules, State, destinations
from cornered.engine.games.gotem.board import count_grooves, open_grooves, own_pawn
from cornered.engine.games.gotem.simd import toggle_each
from cornered.engine.jit.bits import NOTHING, popcount
from cornered.engine.jit.simd_ints import INT_LANES, broadcast, popcounts
from cornered.engine.kernels import interface
from cornered.engine.kernels.interface import NOT_COUNTED
from cornered.engine.kernels.simd import sum_lanes


@interface.count_sequences.register(Rules)
def count_sequences(rules: Rules, state: State, depth: int) -> int:
    grooves = count_grooves(open_grooves(state))
    is_last_turn = state.turn + 1 == rules.max_turns
    if state.bonus or is_last_turn or not 2 <= depth <= 3 - state.has_walled:
        return NOT_COUNTED
    if state.has_walled:
        return popcount(destinations(rules, state, state.player)) * grooves
    pawn, occupied, moves = (
        broadcast(own_pawn(state)),
        broadcast(state.occupied),
        broadcast(NOTHING),
    )
    for first in range(0, grooves, INT_LANES):
        boards, is_quiet, traps = toggle_each(state, open_grooves(state), first, grooves)
        if popcount(state.seats_in) > 2 and bool(traps):
            return NOT_COUNTED
        moves += popcounts(simd.destinations(rules, boards, pawn, occupied)) & is_quiet
    return sum_lanes(moves) * (grooves - 1 if depth == 3 else 1)
