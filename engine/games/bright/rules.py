"""Bright's kernels. A turn is a card, then its instructions, then a draw.

An instruction takes 16 bits: its kind in the low byte, and its colour or distance in the high one.
A card's instructions share one word, the first of them lowest.
"""

from typing import Annotated

import numpy as np

from cornered.engine.games.gotem import board
from cornered.engine.games.gotem.board import BoardRules, BoardState, Grooves
from cornered.engine.games.gotem.features import observe_board, observe_turn, write_plane
from cornered.engine.jit.bits import NOTHING, ONE, Bitboard, bit_length, select, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array, Bool, Int8, Int64, Record
from cornered.engine.kernels import cards, interface
from cornered.engine.kernels.bitsets import put_bits
from cornered.engine.kernels.cards import MAX_HAND, NO_CARD, CardState
from cornered.engine.kernels.interface import MAX_ITEMS
from cornered.engine.kernels.seats import is_in, next_seat

CHOOSE_CARD, WALL, MOVE, GHOST, REMOVE = range(5)
INSTRUCTION_BITS = 16
MAX_INSTRUCTIONS = 4
COLOURS = 4  # numbered from 1; 0 is "any"
# In an observation: five kinds of wall, move, ghost, remove, and the distance.
INSTRUCTION_BYTES = COLOURS + 5


class Summary(Record):
    """What a card can do, for the evaluation."""

    wall_targets: Bitboard  # the squares beside which it can put a wall
    distance: Int8
    is_ghost: Bool
    has_remove: Bool


class Rules(BoardRules):
    summaries: Annotated[list[Summary], Summary, NO_CARD + 1]  # blank for an empty place
    programs: Annotated[list[int], np.int64, MAX_ITEMS]  # each card's instructions
    coloured: Annotated[list[int], np.uint64, 1 + COLOURS]  # the squares of each colour


class State(BoardState, CardState):
    deck: Annotated[list[int], np.int16, MAX_ITEMS]
    discard: Annotated[list[int], np.int16, MAX_ITEMS]
    playing: Int8  # the card on the table, or NO_CARD
    to_do: Int64  # its instructions that are left


@kernel
def kind_due(state: State) -> int:
    return REMOVE if state.bonus else state.to_do & 0xFF


@kernel
def is_move(kind: int) -> bool:
    return (kind == MOVE) | (kind == GHOST)


@kernel
def argument(instructions: int) -> int:
    return instructions >> 8 & 0xFF


@kernel
def grooves_beside(rules: Rules, state: State, colour: int) -> Grooves:
    """The empty grooves beside a square of this colour."""
    squares = rules.coloured[colour]
    return (
        state.open_north & (squares | board.south(squares)),
        state.open_east & (squares | squares >> 1),
    )


@kernel
def destinations(rules: Rules, state: State) -> Bitboard:
    pawn = board.own_pawn(state)
    if kind_due(state) == GHOST:
        return board.ghost_walk(rules, state, pawn, argument(state.to_do))
    return board.walk(state, pawn, argument(state.to_do))


@kernel
def must_skip(rules: Rules, state: State) -> bool:
    """Whether the next instruction has no groove to fill or no wall to remove."""
    kind = kind_due(state)
    if kind == WALL:
        return board.count_grooves(grooves_beside(rules, state, argument(state.to_do))) == 0
    return kind == REMOVE and board.count_grooves(board.walls(rules, state)) == 0


@kernel
def tick_off(state: State) -> None:
    if state.bonus:
        state.bonus -= 1
    else:
        state.to_do >>= INSTRUCTION_BITS


@kernel
def discard_played(state: State) -> None:
    state.discard[unsigned(state.playing)] += 1
    state.playing = NO_CARD
    state.to_do = 0


@kernel
def reshuffle(rules: Rules, state: State) -> None:
    for card in range(rules.num_items):
        state.deck[card] = state.discard[card]
        state.deck_size += state.discard[card]
        state.discard[card] = 0


@kernel
def carry_on(rules: Rules, state: State) -> None:
    """Go to the next instruction that has an action, or else to the draw."""
    while must_skip(rules, state):
        tick_off(state)
    if kind_due(state) == CHOOSE_CARD:
        discard_played(state)
        if state.deck_size == 0:
            reshuffle(rules, state)
        state.draws_due = 1


@kernel
def lay_card(rules: Rules, state: State, card: int) -> None:
    cards.give_up_card(state, card)
    state.playing = card
    state.to_do = rules.programs[unsigned(card)]


@kernel
def after_action(rules: Rules, state: State) -> None:
    if board.trap(rules, state):
        for seat in range(rules.players):
            if not is_in(state, seat):
                cards.discard_hand(state, seat)
        if board.is_turn_cut_short(state):
            discard_played(state)
            board.end_turn(rules, state)
            return
    carry_on(rules, state)


@kernel
def is_new_card(hand: list[int], place: int) -> bool:
    """Whether the second or third place of a hand holds a card unlike the one before."""
    return (hand[place] != NO_CARD) & (hand[place] != hand[place - 1])


@interface.legal_actions.register(Rules)
def legal_actions(rules: Rules, state: State, actions: Array) -> int:
    kind = kind_due(state)
    if kind == WALL:
        return board.list_grooves(
            rules, grooves_beside(rules, state, argument(state.to_do)), 0, actions
        )
    if kind == REMOVE:
        return board.list_removes(rules, state, actions)
    if kind != CHOOSE_CARD:
        return board.list_moves(rules, destinations(rules, state), actions)
    hand = state.hands[unsigned(state.player)]
    count = 0
    for place in range(MAX_HAND):
        if place == 0 or is_new_card(hand, place):
            actions[count] = rules.keep + 1 + hand[place]
            count += 1
    return count


@interface.mark_legal.register(Rules)
def mark_legal(rules: Rules, state: State, words: Array) -> None:
    kind = kind_due(state)
    if kind == WALL:
        board.mark_grooves(rules, grooves_beside(rules, state, argument(state.to_do)), 0, words)
    elif kind == REMOVE:
        board.mark_removes(rules, state, words)
    elif kind != CHOOSE_CARD:
        board.mark_moves(rules, destinations(rules, state), words)
    else:
        hand, kinds = state.hands[unsigned(state.player)], NOTHING
        for place in range(MAX_HAND):
            kinds |= select(hand[place] == NO_CARD, NOTHING, ONE << (hand[place] & 63))
        put_bits(words, rules.keep + 1, kinds)


@interface.apply.register(Rules)
def apply(rules: Rules, state: State, action: int) -> None:
    if action > rules.keep:
        lay_card(rules, state, action - rules.keep - 1)
    else:
        board.change_board(rules, state, action)
        tick_off(state)
    after_action(rules, state)


@interface.resign.register(Rules)
def resign(rules: Rules, state: State) -> None:
    board.put_player_out(state)
    cards.discard_hand(state, state.player)
    if state.playing != NO_CARD:
        discard_played(state)
    board.end_turn(rules, state)


@interface.draw.register(Rules)
def draw(rules: Rules, state: State, card: int) -> None:
    cards.draw_card(rules, state, card)
    if not state.dealing:
        board.end_turn(rules, state)
    elif state.draws_due == 0:
        state.dealing = False
        state.player = next_seat(state, state.player)


@interface.actions_left.register(Rules)
def actions_left(rules: Rules, state: State) -> int:
    if kind_due(state) == CHOOSE_CARD:
        return 3
    return state.bonus + (bit_length(state.to_do) + INSTRUCTION_BITS - 1) // INSTRUCTION_BITS


@interface.observe.register(Rules)
def observe(rules: Rules, state: State, seat: int, out: Array) -> None:
    at = observe_board(rules, state, seat, out)
    for colour in range(1, 1 + COLOURS):
        at = write_plane(rules, rules.coloured[colour], out, at)
    at = observe_turn(rules, state, seat, out, at)
    at = cards.observe_cards(rules, state, seat, out, at)
    # With no card on the table, a zero goes where there is one already.
    is_playing = state.playing != NO_CARD
    out[unsigned(at + select(is_playing, state.playing, 0))] = is_playing
    at += rules.num_items
    to_do = state.to_do
    for _ in range(MAX_INSTRUCTIONS):  # a fixed count and no branches, so nothing mispredicts
        kind, is_wall = to_do & 0xFF, to_do & 0xFF == WALL
        out[unsigned(at + select(is_wall, argument(to_do), COLOURS + kind - WALL))] = kind != 0
        out[unsigned(at + INSTRUCTION_BYTES - 1)] = select(is_wall, 0, argument(to_do))
        at += INSTRUCTION_BYTES
        to_do >>= INSTRUCTION_BITS


interface.item_count.register(Rules)(cards.deck_count)
interface.random_item.register(Rules)(cards.random_card)
interface.hide.register(Rules)(cards.hide_hands)
interface.resample.register(Rules)(cards.deal_hidden)
