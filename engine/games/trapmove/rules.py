"""TrapMove's kernels. A turn is one move, then a draw.

Actions, with S squares: S starts, then S moves for each of the five chips.
"""

from typing import Annotated

import numpy as np

from cornered.engine.games.trapmove.moves import (
    BISHOP,
    CHIPS,
    KING,
    KNIGHT,
    QUEEN,
    SECOND,
    Reach,
    Rules,
    destinations,
    second_can_move,
)
from cornered.engine.jit.bits import (
    NOTHING,
    ONE,
    Bitboard,
    compress,
    nth_wide_index,
    popcount,
    select,
    trailing_zeros,
    unsigned,
)
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import assign, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng, random_below
from cornered.engine.jit.wide import Halves, Wide, load, low_half, store, widen
from cornered.engine.kernels import cards, interface
from cornered.engine.kernels.bitsets import put_bits, write_bits
from cornered.engine.kernels.cards import CardState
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
def own_cell(state: State) -> int:
    return state.pawns[unsigned(state.player)]  # unsigned, so that no negative index is looked for


@kernel
def is_starting(state: State) -> bool:
    return own_cell(state) == NOWHERE


@kernel
def holds(state: State, seat: int, chip: int) -> bool:
    hand = state.hands[unsigned(seat)]
    kinds = 1 << (hand[0] & 63) | 1 << (hand[1] & 63) | 1 << (hand[2] & 63)
    return kinds >> chip & 1 != 0


@kernel
def has_move(rules: Rules, state: State) -> bool:
    cell, free, seat = own_cell(state), load(state.free), state.player
    first_steps, steps = rules.squares[unsigned(cell)].first_steps, widen(NOTHING)
    for chip, is_held in (  # the queen's first steps are the king's
        (KING, holds(state, seat, KING) | holds(state, seat, QUEEN)),
        (KNIGHT, holds(state, seat, KNIGHT)),
        (BISHOP, holds(state, seat, BISHOP)),
    ):
        steps |= select(is_held, load(first_steps[chip]), widen(NOTHING))
    return bool(steps & free) or (holds(state, seat, SECOND) and second_can_move(rules, cell, free))


@kernel
def go_out(state: State) -> None:
    """The player is out, and the turn passes on. Its square stays blocked."""
    cards.discard_hand(state, state.player)
    state.pawns[state.player] = NOWHERE
    put_out(state, 1 << state.player)
    state.player = NOBODY if is_decided(state) else next_seat(state, state.player)


@kernel
def begin_turn(rules: Rules, state: State) -> None:
    """Put out each seat in turn that cannot move, until one can or only one is left."""
    while not has_move(rules, state):
        go_out(state)
        if is_over(state):
            return


@kernel
def end_turn(rules: Rules, state: State) -> None:
    state.turn += 1
    state.player = next_seat(state, state.player)
    begin_turn(rules, state)


@kernel
def occupy(rules: Rules, state: State, cell: int) -> None:
    state.pawns[unsigned(state.player)] = cell
    store(state.free, load(state.free) ^ load(rules.squares[unsigned(cell)].bit))


@kernel
def deal_if_all_placed(rules: Rules, state: State) -> None:
    if not is_starting(state):
        state.dealing = True
        state.draws_due = rules.hand_size


@kernel
def start_on(rules: Rules, state: State, cell: int) -> None:
    occupy(rules, state, cell)
    state.turn += 1
    state.player = next_seat(state, state.player)
    deal_if_all_placed(rules, state)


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
    reach = destinations(rules, own_cell(state), load(state.free))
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


@interface.resign.register(Rules)
def resign(rules: Rules, state: State) -> None:
    was_starting = is_starting(state)
    state.turn += 1
    go_out(state)
    if is_over(state):
        return
    if was_starting:
        deal_if_all_placed(rules, state)
    else:
        begin_turn(rules, state)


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
    reach = destinations(rules, own_cell(state), free)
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
        state.player = next_seat(state, state.player)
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


interface.item_count.register(Rules)(cards.deck_count)
interface.hide.register(Rules)(cards.hide_hands)


@kernel
def numbered(rules: Rules, squares: Wide) -> tuple[Bitboard, Bitboard, int]:
    """Each half with a bit for each square's number, and how many squares the low half has."""
    low = compress(low_half(squares), rules.board.low)
    return low, compress(low_half(squares >> 64), rules.board.high), popcount(rules.board.low)


@kernel
def mark_squares(rules: Rules, squares: Wide, first: int, words: Array) -> None:
    low, high, in_low = numbered(rules, squares)
    put_bits(words, first, low)
    put_bits(words, first + in_low, high)


@interface.mark_legal.register(Rules)
def mark_legal(rules: Rules, state: State, words: Array) -> None:
    if is_starting(state):
        mark_squares(rules, load(state.free), 0, words)
        return
    reach = destinations(rules, own_cell(state), load(state.free))
    for chip in range(CHIPS):
        squares = select(holds(state, state.player, chip), reach[chip], widen(NOTHING))
        mark_squares(rules, squares, (1 + chip) * rules.area, words)


@kernel
def write_plane(rules: Rules, squares: Wide, out: Array, at: int) -> int:
    """Write one byte for each square from index `at`, and return the index after them."""
    low, high, in_low = numbered(rules, squares)
    return write_bits(out, write_bits(out, at, low, in_low), high, rules.area - in_low)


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
