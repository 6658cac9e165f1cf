"""TrapMove's kernels. A turn is one move, then a draw.

Actions, with S squares: S starts, then S moves for each of the five chips.
"""

from typing import Annotated

import numpy as np

from cornered.engine.games.trapmove.moves import CHIPS, STRIDE, Reach, Rules, can_move, destinations
from cornered.engine.jit.bits import (
    NOTHING,
    ONE,
    nth_wide_index,
    popcount,
    select,
    trailing_zeros,
    unsigned,
)
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import assign, local_copy, write_bits
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng, random_below
from cornered.engine.jit.wide import Halves, Wide, load, low_half, store, widen
from cornered.engine.kernels import cards, interface
from cornered.engine.kernels.cards import HAND_SIZE, NO_CARD, CardState
from cornered.engine.kernels.seats import (
    MAX_SEATS,
    NOBODY,
    is_decided,
    is_over,
    next_seat,
    put_out,
    seat_after,
)

NOWHERE = -1


class State(CardState):
    deck: Annotated[list[int], np.int16, CHIPS]
    discard: Annotated[list[int], np.int16, CHIPS]
    free: Halves
    pawns: Annotated[list[int], np.int8, MAX_SEATS]  # cells; NOWHERE before the start, or once out


@kernel
def is_starting(state: State) -> bool:
    return state.pawns[state.player] == NOWHERE


@kernel
def holds(state: State, seat: int, chip: int) -> bool:
    hand = state.hands[seat]
    return (hand[0] == chip) | (hand[1] == chip) | (hand[2] == chip)


@kernel
def has_move(rules: Rules, state: State) -> bool:
    cell, hand = state.pawns[state.player], state.hands[state.player]
    # From the highest chip down, because a queen seldom needs a second look.
    for place in range(HAND_SIZE - 1, -1, -1):
        if hand[place] != NO_CARD and can_move(rules, cell, load(state.free), hand[place]):
            return True
    return False


@kernel
def begin_turn(rules: Rules, state: State) -> None:
    """Put out each seat in turn that cannot move, until one can or only one is left."""
    while not has_move(rules, state):
        cards.discard_hand(state, state.player)
        state.pawns[state.player] = NOWHERE
        put_out(state, 1 << state.player)
        if is_decided(state):
            state.player = NOBODY
            return
        state.player = next_seat(state, state.player)


@kernel
def end_turn(rules: Rules, state: State) -> None:
    state.turn += 1
    state.player = next_seat(state, state.player)
    begin_turn(rules, state)


@kernel
def occupy(rules: Rules, state: State, cell: int) -> None:
    state.pawns[state.player] = cell
    store(state.free, load(state.free) ^ load(rules.squares[cell].bit))


@kernel
def start_on(rules: Rules, state: State, cell: int) -> None:
    occupy(rules, state, cell)
    state.turn += 1
    state.player = next_seat(state, state.player)
    if state.player == 0:
        state.dealing = True
        state.draws_due = HAND_SIZE


@kernel
def move_to(rules: Rules, state: State, chip: int, cell: int) -> None:
    occupy(rules, state, cell)
    cards.give_up_card(state, chip)
    state.discard[chip] += 1
    if state.deck_size:
        state.draws_due = 1
    else:
        end_turn(rules, state)


@kernel
def list_squares(rules: Rules, squares: Wide, first: int, actions: Array, count: int) -> int:
    while squares:
        actions[unsigned(count)] = first + rules.numbers[trailing_zeros(squares)]
        squares &= squares - widen(ONE)
        count += 1
    return count


@interface.legal_actions.register(Rules)
def legal_actions(rules: Rules, state: State, actions: Array) -> int:
    if is_starting(state):
        return list_squares(rules, load(state.free), 0, actions, 0)
    reach = destinations(rules, state.pawns[state.player], load(state.free))
    count = 0
    for chip in range(CHIPS):
        if holds(state, state.player, chip):
            count = list_squares(rules, reach[chip], (1 + chip) * rules.area, actions, count)
    return count


@interface.apply.register(Rules)
def apply(rules: Rules, state: State, action: int) -> None:
    cell = rules.cells[action % rules.area]
    if action < rules.area:
        start_on(rules, state, cell)
    else:
        move_to(rules, state, action // rules.area - 1, cell)


@kernel
def move_number(rules: Rules, chip: int, cell: int) -> int:
    return (1 + chip) * rules.area + rules.numbers[cell]


@kernel
def count_moves(state: State, reach: Reach) -> int:
    total = 0
    for chip in range(CHIPS):
        total += holds(state, state.player, chip) * popcount(reach[chip])
    return total


@kernel
def nth_move(state: State, reach: Reach, n: int) -> tuple[int, int]:
    """The chip and the cell of move number n."""
    # The chosen chip is the last whose moves begin at or before n.
    chosen, place, squares = 0, 0, widen(NOTHING)
    for chip in range(CHIPS):
        chosen = select(n >= 0, chip, chosen)
        place = select(n >= 0, n, place)
        squares = select(n >= 0, reach[chip], squares)
        n -= holds(state, state.player, chip) * popcount(reach[chip])
    return chosen, nth_wide_index(squares, place)


@interface.play_random.register(Rules)
def play_random(rules: Rules, state: State, rng: Rng) -> int:
    free = load(state.free)
    if is_starting(state):
        cell = nth_wide_index(free, random_below(rng, popcount(free)))
        start_on(rules, state, cell)
        return rules.numbers[cell]
    reach = destinations(rules, state.pawns[state.player], free)
    chip, cell = nth_move(state, reach, random_below(rng, count_moves(state, reach)))
    move_to(rules, state, chip, cell)
    return move_number(rules, chip, cell)


@interface.random_item.register(Rules)
def random_chip(rules: Rules, state: State, rng: Rng) -> int:
    return cards.random_card_among(state, CHIPS, rng)


@interface.draw.register(Rules)
def draw(rules: Rules, state: State, chip: int) -> None:
    cards.draw_card(rules, state, chip)
    if not state.dealing:
        end_turn(rules, state)
    elif state.draws_due == 0:
        state.dealing = False
        state.player = 0
        begin_turn(rules, state)


@interface.resample.register(Rules)
def resample(rules: Rules, state: State, rng: Rng) -> None:
    """Deal again until the seat to act has a move: everyone can see that it is still in."""
    erased = local_copy(state)
    cards.deal_hidden(rules, state, rng)
    if not (is_over(state) or state.draws_due or is_starting(state)):
        while not has_move(rules, state):
            assign(state, erased)
            cards.deal_hidden(rules, state, rng)


@kernel
def write_plane(rules: Rules, squares: Wide, out: Array, at: int) -> int:
    """Write one byte for each square from index `at`, and return the index after them.

    A few zeros spill past the end, so planes are written from front to back.
    """
    width = rules.width
    for _ in range(rules.height):
        row = low_half(squares) & ((ONE << STRIDE) - ONE)
        write_bits(out, at, row)
        write_bits(out, at + 8, row >> 8)
        squares = squares >> STRIDE
        at += width
    return at


@interface.observe.register(Rules)
def observe(rules: Rules, state: State, seat: int, out: Array) -> None:
    write_plane(rules, load(state.free), out, 0)
    counts_at = (1 + rules.players) * rules.area
    for places in range(rules.players):
        other = seat_after(rules, seat, places)
        if state.pawns[other] != NOWHERE:
            out[(1 + places) * rules.area + rules.numbers[state.pawns[other]]] = 1
        out[counts_at + places] = state.player == other
    cards.observe_cards(rules, state, seat, out, counts_at + rules.players)


interface.item_count.register(Rules)(cards.deck_count)
interface.hide.register(Rules)(cards.hide_hands)
