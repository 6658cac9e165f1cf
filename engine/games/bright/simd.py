"""Random games side by side in SIMD lanes, each up to the turn of its first trap.

Until then the same seat is to act in every lane, and the decks have the same size.
"""

from typing import NamedTuple

import numpy as np

from cornered.engine.games.bright.rules import (
    GHOST,
    INSTRUCTION_BITS,
    REMOVE,
    WALL,
    Rules,
    argument,
)
from cornered.engine.games.gotem.board import closed_squares, open_grooves, south, step, walls
from cornered.engine.games.gotem.simd import (
    Boards,
    either_board,
    load_boards,
    random_square,
    store_board,
    toggle_nth_groove,
)
from cornered.engine.jit.bits import NOTHING
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_array
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import STRIDE
from cornered.engine.jit.simd_ints import (
    INT_LANES,
    SimdInt,
    broadcast,
    extract_lane,
    gather,
    load_ints,
    popcounts,
    store_ints,
)
from cornered.engine.kernels import interface, simd_cards
from cornered.engine.kernels.cards import NO_CARD
from cornered.engine.kernels.seats import seat_after
from cornered.engine.kernels.simd import SEAT_WORDS, either, load_dice, randoms_below
from cornered.engine.kernels.simd_cards import DECK_WORDS, HAND_WORDS, MOST_CARDS, Cards, Hand


class Turn(NamedTuple):
    """What a card's instructions change."""

    boards: Boards
    pawn: SimdInt
    dice: SimdInt
    actions: SimdInt  # of the game so far


@kernel
def random_card(hand: Hand, dice: SimdInt) -> SimdInt:
    """One of the different cards in the hand."""
    first, second, third = hand
    is_second_new = (first < second) & (second < NO_CARD)
    is_third_new = (second < third) & (third < NO_CARD)
    pick = randoms_below(dice, 1 - is_second_new - is_third_new)  # all ones is -1
    return either(pick == 0, first, either((pick == 1) & is_second_new, second, third))


@kernel
def wall_or_remove(
    rules: Rules, turn: Turn, to_do: SimdInt, is_wall: SimdInt, is_remove: SimdInt
) -> Turn:
    """With no groove to fill or no wall to remove, the instruction is skipped."""
    boards, squares = turn.boards, gather(rules.coloured, argument(to_do) & is_wall)
    standing = walls(rules, boards)
    grooves = (
        either(is_wall, boards.open_north & (squares | south(squares)), standing[0]),
        either(is_wall, boards.open_east & (squares | squares >> 1), standing[1]),
    )
    count = popcounts(grooves[0]) + popcounts(grooves[1])
    pick = randoms_below(turn.dice + STRIDE, count - is_remove)  # one more choice keeps every wall
    acts = (is_wall | is_remove) & (count > 0)
    boards = toggle_nth_groove(boards, grooves, pick, acts & (pick < count))
    return Turn(boards, turn.pawn, turn.dice + (acts & STRIDE), turn.actions - acts)


@kernel
def destinations(
    rules: Rules, boards: Boards, pawn: SimdInt, to_do: SimdInt, taken: SimdInt
) -> SimdInt:
    passable, is_ghost = open_grooves(boards), to_do & 0xFF == GHOST
    walked = reach = pawn
    steps, has_ghost = argument(to_do), bool(is_ghost)
    while bool(steps > 0):
        vacant = ~taken & (steps > 0)
        reach |= step(reach, passable) & vacant
        if has_ghost:
            reach |= step(walked & is_ghost, (rules.north_grooves, rules.east_grooves)) & vacant
            walked |= step(walked, passable) & vacant
        steps -= 1
    return reach


@kernel
def move(rules: Rules, turn: Turn, to_do: SimdInt, others: SimdInt) -> Turn:
    """In every lane that has an instruction left."""
    reach, acts = destinations(rules, turn.boards, turn.pawn, to_do, others), to_do > 0
    pawn = random_square(reach, turn.dice + STRIDE)
    return Turn(turn.boards, pawn, turn.dice + (acts & STRIDE), turn.actions - acts)


@interface.play_in_lanes.register(Rules)
def play_in_lanes(rules: Rules, states: Array, rngs: Array, steps: Array) -> None:
    start = states[0]
    if start.deck_size > MOST_CARDS:
        return
    pawns = local_array(SEAT_WORDS, np.uint64)
    cards = Cards(
        local_array(HAND_WORDS, np.uint64), local_array(DECK_WORDS, np.uint64), int(rules.num_items)
    )
    boards, occupied = load_boards(rules, start, pawns), broadcast(start.occupied)
    dice, seat = simd_cards.deal(rules, cards, start, load_dice(rngs)), 0
    deck_size = undealt = start.deck_size - rules.players * rules.hand_size
    is_playing, turns, actions = broadcast(~NOTHING), broadcast(NOTHING), broadcast(NOTHING)
    for _ in range(rules.max_turns - 1):
        card, pawn = (
            random_card(simd_cards.hand_of(cards, seat), dice + STRIDE),
            load_ints(pawns, seat),
        )
        turn, to_do = Turn(boards, pawn, dice + STRIDE, actions + 1), gather(rules.programs, card)
        while bool(to_do := to_do & is_playing):
            is_wall, is_remove = to_do & 0xFF == WALL, to_do & 0xFF == REMOVE
            if bool(is_wall | is_remove):
                turn = wall_or_remove(rules, turn, to_do, is_wall, is_remove)
                to_do = either(is_wall | is_remove, to_do >> INSTRUCTION_BITS, to_do)
            else:
                turn = move(rules, turn, to_do, occupied ^ pawn)
                to_do >>= INSTRUCTION_BITS
            is_playing &= (occupied ^ pawn | turn.pawn) & closed_squares(turn.boards) == 0
        if not bool(is_playing):
            break
        boards = either_board(is_playing, turn.boards, boards)
        occupied ^= (pawn ^ turn.pawn) & is_playing
        store_ints(pawns, seat, either(is_playing, turn.pawn, pawn))
        simd_cards.give_up_card(cards, seat, either(is_playing, card, broadcast(NO_CARD)))
        if deck_size == 0:
            simd_cards.reshuffle(rules, cards, start, is_playing)
            deck_size = undealt + 1
        dice = either(is_playing, turn.dice + STRIDE, dice)
        simd_cards.draw_card(cards, seat, deck_size, dice, is_playing)
        actions, turns = either(is_playing, turn.actions, actions), turns - is_playing
        seat, deck_size = seat_after(rules, seat, 1), deck_size - 1
    for lane in range(INT_LANES):
        store_board(rules, boards, pawns, turns, lane, states[lane])
        simd_cards.store_cards(rules, cards, lane, states[lane])
        steps[lane], rngs[lane].counter = extract_lane(actions, lane), extract_lane(dice, lane)
