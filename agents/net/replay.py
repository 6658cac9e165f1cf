"""Replays actions as one seat saw them, in states whose other hands are hidden.

The game's kernels need every hand, so each step guesses them, and then hides them again.
"""

import numpy as np

from cornered.agents.network.features import draw_for_others
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import assign, local_array, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng
from cornered.engine.kernels.cards import MAX_HAND, NO_CARD, CardState, hand_size, take_card
from cornered.engine.kernels.interface import (
    MAX_ACTIONS,
    apply,
    draw,
    hide,
    legal_actions,
    resample,
    resign,
)
from cornered.engine.kernels.seats import BaseRules, is_in, is_over

NO_ACTION = -1
_MOST_GUESSES = 1000


@kernel
def legal_with(rules: BaseRules, state: CardState, card: int, actions: Array) -> int:
    """The actions of the seat to act, if it held only this card."""
    holding = local_copy(state)
    hand = holding.hands[unsigned(state.player)]
    hand[0], hand[1], hand[2] = card, NO_CARD, NO_CARD
    return legal_actions(rules, holding, actions)


@routine
def may_be_legal(rules: BaseRules, state: CardState, seat: int, action: int, card: int) -> bool:
    """For all that the seat knows. The action spends this card, or NO_CARD."""
    hand, actions = state.hands[unsigned(seat)], local_array(MAX_ACTIONS, np.int16)
    if is_over(state):
        return False
    if card != NO_CARD:
        is_own = hand[0] == card or hand[1] == card or hand[2] == card
        is_unseen = state.deck[card] > 0 and hand_size(state, state.player) > 0
        if not (is_own if state.player == seat else is_unseen):
            return False
    is_listed = False
    for place in range(legal_with(rules, state, 0 if card == NO_CARD else card, actions)):
        is_listed |= actions[place] == action
    return is_listed


@routine
def skip_seat(rules: BaseRules, state: CardState, later: CardState, rng: Rng) -> bool:
    """Put out the seat to act, if it is out in the later position: it resigned, or had no move."""
    if is_over(state) or is_in(later, state.player):
        return False
    resample(rules, state, rng)
    resign(rules, state)
    hide(rules, state, later.player)
    return True


@routine
def advance(
    rules: BaseRules,
    state: CardState,
    undrawn: CardState,
    action: int,
    card: int,
    later: CardState,
    rng: Rng,
) -> bool:
    """Play the action and the draws that follow, if that can lead to the later position.

    The seat to act there is the one who sees. `undrawn` gets the position before its own draws.
    """
    seat, after = later.player, local_copy(state)
    for _ in range(_MOST_GUESSES):
        assign(after, state)
        if card != NO_CARD and state.player != seat:
            after.hands[unsigned(state.player)][hand_size(state, state.player) - 1] = NO_CARD
            take_card(after, state.player, card)
        if action != NO_ACTION:
            resample(rules, after, rng)
            apply(rules, after, action)
        draw_for_others(rules, after, seat, rng)
        assign(undrawn, after)
        while after.draws_due:
            drawn = _lowest_new_card(after.hands[unsigned(seat)], later.hands[unsigned(seat)])
            if drawn == NO_CARD or after.deck[drawn] == 0:
                break
            draw(rules, after, drawn)
            draw_for_others(rules, after, seat, rng)
        if not after.draws_due and after.seats_in & later.seats_in == later.seats_in:
            hide(rules, after, seat)
            hide(rules, undrawn, seat)
            assign(state, after)
            return True
    return False


@kernel
def _lowest_new_card(hand: list[int], later: list[int]) -> int:
    for place in range(MAX_HAND):
        if hand[place] != later[place]:
            return int(later[place])
    return NO_CARD
