"""Random actions and turns, without listing the choices."""

from cornered.engine.games.bright.rules import (
    CHOOSE_CARD,
    MOVE,
    REMOVE,
    WALL,
    Rules,
    State,
    after_action,
    argument,
    carry_on,
    destinations,
    grooves_beside,
    is_new_card,
    kind_due,
    lay_card,
    tick_off,
)
from cornered.engine.games.gotem import board
from cornered.engine.jit.bits import select, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.rng import Rng, random_below
from cornered.engine.kernels import interface


@kernel
def play_random_card(rules: Rules, state: State, rng: Rng) -> int:
    hand = state.hands[unsigned(state.player)]
    pick = random_below(rng, 1 + is_new_card(hand, 1) + is_new_card(hand, 2))
    card = hand[unsigned(select(is_new_card(hand, 1), pick, 2 * pick))]
    lay_card(rules, state, card)
    carry_on(rules, state)
    return rules.keep + 1 + card


@interface.play_random.register(Rules)
def play_random(rules: Rules, state: State, rng: Rng) -> int:
    kind = kind_due(state)
    if kind == CHOOSE_CARD:
        return play_random_card(rules, state, rng)
    if kind == WALL:
        grooves = grooves_beside(rules, state, argument(state.to_do))
        action = board.random_wall(rules, state, grooves, rng)
    elif kind == REMOVE:
        action = board.random_remove(rules, state, rng)
    else:
        action = board.random_move(rules, state, destinations(rules, state), rng)
    tick_off(state)
    after_action(rules, state)
    return action


@interface.play_ahead.register(Rules)
def play_ahead(rules: Rules, state: State, rng: Rng) -> int:
    """Most turns are a card, a wall that traps nobody, and a plain move: those go straight on."""
    if kind_due(state) != CHOOSE_CARD:
        play_random(rules, state, rng)
        return 1
    play_random_card(rules, state, rng)
    if kind_due(state) != WALL:
        return 1
    board.random_wall(rules, state, grooves_beside(rules, state, argument(state.to_do)), rng)
    tick_off(state)
    if kind_due(state) != MOVE or state.occupied & board.closed_squares(state):
        after_action(rules, state)
        return 2
    board.random_move(rules, state, destinations(rules, state), rng)
    tick_off(state)
    carry_on(rules, state)
    return 3
