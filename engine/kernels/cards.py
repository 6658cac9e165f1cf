"""Hands, a deck and discards: Bright's cards and TrapMove's chips.

The deck is a count of each item, never an order, so no state knows its future draws.
"""

from typing import Annotated

import numpy as np

from cornered.engine.jit.bits import select, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_array
from cornered.engine.jit.record import Array, Bool, Int32
from cornered.engine.jit.rng import Rng, random_below
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules, BaseState, next_seat, seat_after

MAX_HAND = 3  # places in a hand; a smaller one leaves the last ones empty
# Both sort after every item.
HIDDEN = 126
NO_CARD = 127


class CardState(BaseState):
    """A game's own state declares `deck` and `discard` again, with their true length."""

    hands: Annotated[list[list[int]], np.int8, MAX_SEATS, MAX_HAND]  # each in ascending order
    deck: Annotated[list[int], np.int16, 0]  # in a view, the hidden cards are here too
    discard: Annotated[list[int], np.int16, 0]
    deck_size: Int32
    dealing: Bool  # whether the draws that are due belong to the first deal


@kernel
def deck_count(rules: BaseRules, state: CardState, item: int) -> int:
    return state.deck[item]


@kernel
def hand_size(state: CardState, seat: int) -> int:
    hand = state.hands[unsigned(seat)]
    return int(hand[0] != NO_CARD) + int(hand[1] != NO_CARD) + int(hand[2] != NO_CARD)


@kernel
def count_kinds(state: CardState, kinds: int) -> int:
    """How many different cards the deck has."""
    found = 0
    for item in range(kinds):
        found += state.deck[unsigned(item)] > 0
    return found


@kernel
def random_card_among(state: CardState, kinds: int, rng: Rng) -> int:
    """A uniformly random card of the deck, which must have one."""
    pick = random_below(rng, state.deck_size)
    card = 0
    for item in range(kinds):
        pick -= state.deck[unsigned(item)]
        card += pick >= 0
    return card


@kernel
def random_card(rules: BaseRules, state: CardState, rng: Rng) -> int:
    return random_card_among(state, rules.num_items, rng)


@kernel
def take_card(state: CardState, seat: int, card: int) -> None:
    """Move a card from the deck to the hand's last place, and sort it in."""
    state.deck[unsigned(card)] -= 1
    state.deck_size -= 1
    hand = state.hands[unsigned(seat)]
    first, second = hand[0], hand[1]
    hand[0] = min(first, card)
    hand[1] = max(first, min(second, card))
    hand[2] = max(second, card)


@kernel
def give_up_card(state: CardState, card: int) -> None:
    """Take a card out of the player's hand."""
    hand = state.hands[unsigned(state.player)]
    hand[0] = select(hand[0] < card, hand[0], hand[1])
    hand[1] = select(hand[1] < card, hand[1], hand[2])
    hand[2] = NO_CARD


@kernel
def discard_hand(state: CardState, seat: int) -> None:
    hand = state.hands[seat]
    for place in range(MAX_HAND):
        if hand[place] != NO_CARD:
            state.discard[hand[place]] += 1
            hand[place] = NO_CARD


@kernel
def draw_card(rules: BaseRules, state: CardState, card: int) -> None:
    """Make one draw that is due. In the first deal, a full hand passes the deal on."""
    take_card(state, state.player, card)
    state.draws_due -= 1
    if state.dealing and state.draws_due == 0 and state.seats_in >> (state.player + 1):
        state.player = next_seat(state, state.player)
        state.draws_due = rules.hand_size


@kernel
def hide_hands(rules: BaseRules, state: CardState, seat: int) -> None:
    """Return the other seats' cards to the deck, and leave a marker for each."""
    for other in range(rules.players):
        hand = state.hands[other]
        for place in range(MAX_HAND):
            if rules.has_secrets and other != seat and hand[place] < HIDDEN:
                state.deck[hand[place]] += 1
                state.deck_size += 1
                hand[place] = HIDDEN


@kernel
def deal_hidden(rules: BaseRules, state: CardState, rng: Rng) -> None:
    """Replace every marker with a random card from the deck."""
    for seat in range(rules.players):
        hand = state.hands[seat]
        hidden = 0
        for place in range(MAX_HAND):
            if hand[place] == HIDDEN:
                hand[place] = NO_CARD
                hidden += 1
        for _ in range(hidden):
            take_card(state, seat, random_card(rules, state, rng))


@kernel
def write_discards(state: CardState, kinds: int, out: Array, at: int) -> None:
    # The compiler cannot tell `out` from the state, so only a detour lets it do eight at once.
    eight = local_array(8, np.uint8)
    for first in range(0, kinds - 7, 8):
        for place in range(8):
            eight[place] = min(state.discard[unsigned(first + place)], 255)
        for place in range(8):
            out[unsigned(at + first + place)] = eight[place]
    for item in range(kinds & ~7, kinds):
        out[unsigned(at + item)] = min(state.discard[unsigned(item)], 255)


@kernel
def observe_cards(rules: BaseRules, state: CardState, seat: int, out: Array, at: int) -> int:
    """Write the hands in sight, the discards and the sizes, from index `at`; return their end."""
    hands_in_sight = 1 if rules.has_secrets else rules.players
    discards_at = at + hands_in_sight * rules.num_items
    sizes_at = discards_at + rules.num_items
    deck_size = state.deck_size
    for places in range(rules.players):
        hand = state.hands[unsigned(seat_after(rules, seat, places))]
        size = copies = 0
        before = NO_CARD
        for place in range(MAX_HAND):
            card = hand[place]
            size += card != NO_CARD
            deck_size -= card == HIDDEN
            # Reading `out` would wait for the memory. An empty place writes where the size will go.
            if places < hands_in_sight:
                copies, before = select(card == before, copies + 1, 1), card
                index = at + places * rules.num_items + card
                out[unsigned(select(card == NO_CARD, sizes_at + places, index))] = copies
        out[unsigned(sizes_at + places)] = size
    write_discards(state, rules.num_items, out, discards_at)
    out[sizes_at + rules.players] = min(deck_size, 255)
    return sizes_at + rules.players + 1
