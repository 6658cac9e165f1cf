"""cards.py in SIMD lanes, for new games in which nobody is out yet.

A deck is a running total of its kinds, one byte for each. A lane that has stopped gets NO_CARD in
place of a card, which changes nothing.
"""

from typing import NamedTuple

from cornered.engine.jit.bits import NOTHING, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import STRIDE
from cornered.engine.jit.simd_ints import (
    INT_LANES,
    SimdInt,
    broadcast,
    bytes_at_most,
    load_ints,
    popcounts,
    repeat_byte,
    store_ints,
)
from cornered.engine.kernels.cards import MAX_HAND, NO_CARD, CardState
from cornered.engine.kernels.interface import MAX_ITEMS
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules
from cornered.engine.kernels.simd import either, randoms_below

MOST_CARDS = 127  # which a byte's total can count
HAND_WORDS = MAX_SEATS * MAX_HAND * INT_LANES
DECK_WORDS = MAX_ITEMS // 8 * INT_LANES

_ONES = unsigned(0x0101010101010101)
_PLACES = unsigned(0x0706050403020100)

Hand = tuple[SimdInt, SimdInt, SimdInt]


class Cards(NamedTuple):
    hands: Array  # HAND_WORDS: a vector for each place of each seat
    deck: Array  # DECK_WORDS: a vector for every eight kinds
    kinds: int


@kernel
def hand_of(cards: Cards, seat: int) -> Hand:
    at = seat * MAX_HAND
    return (
        load_ints(cards.hands, at),
        load_ints(cards.hands, at + 1),
        load_ints(cards.hands, at + 2),
    )


@kernel
def _set_hand(cards: Cards, seat: int, hand: Hand) -> None:
    for place in range(MAX_HAND):
        store_ints(cards.hands, seat * MAX_HAND + place, hand[place])


@kernel
def give_up_card(cards: Cards, seat: int, card: SimdInt) -> None:
    first, second, third = hand_of(cards, seat)
    first, second = either(first < card, first, second), either(second < card, second, third)
    _set_hand(cards, seat, (first, second, either(third < card, third, broadcast(NO_CARD))))


@kernel
def _leave_deck(cards: Cards, card: SimdInt) -> None:
    for word in range(cards.kinds + 7 >> 3):
        is_counted = bytes_at_most(
            repeat_byte(card), broadcast(_PLACES + _ONES * unsigned(8 * word))
        )
        store_ints(cards.deck, word, load_ints(cards.deck, word) - (is_counted & _ONES))


@kernel
def draw_card(cards: Cards, seat: int, deck_size: int, dice: SimdInt, draws: SimdInt) -> None:
    """In the lanes that `draws` marks, with dice that have already advanced."""
    pick, passed = repeat_byte(randoms_below(dice, broadcast(deck_size))), broadcast(NOTHING)
    for word in range(cards.kinds + 7 >> 3):
        passed |= bytes_at_most(load_ints(cards.deck, word), pick) & _ONES << word
    card = either(draws, popcounts(passed), broadcast(NO_CARD))
    _leave_deck(cards, card)
    first, second, third = hand_of(cards, seat)
    third = either(card < second, second, either(card < third, card, third))
    second = either(card < first, first, either(card < second, card, second))
    _set_hand(cards, seat, (either(card < first, card, first), second, third))


@kernel
def reshuffle(rules: BaseRules, cards: Cards, start: CardState, lanes: SimdInt) -> None:
    """In these lanes the deck becomes every card of the start that is in no hand."""
    total = 0
    for word in range(cards.kinds + 7 >> 3):
        totals = NOTHING
        for place in range(8):
            total += start.deck[8 * word + place] if 8 * word + place < cards.kinds else 0
            totals |= unsigned(total) << 8 * place
        store_ints(cards.deck, word, either(lanes, broadcast(totals), load_ints(cards.deck, word)))
    for place in range(rules.players * MAX_HAND):
        _leave_deck(cards, either(lanes, load_ints(cards.hands, place), broadcast(NO_CARD)))


@kernel
def deal(rules: BaseRules, cards: Cards, start: CardState, dice: SimdInt) -> SimdInt:
    """The first deal. Returns the dice after it."""
    for place in range(rules.players * MAX_HAND):
        store_ints(cards.hands, place, broadcast(NO_CARD))
    every_lane, deck_size = broadcast(~NOTHING), int(start.deck_size)
    reshuffle(rules, cards, start, every_lane)
    for seat in range(rules.players):
        for _ in range(rules.hand_size):
            dice += STRIDE
            draw_card(cards, seat, deck_size, dice, every_lane)
            deck_size -= 1
    return dice


@kernel
def store_cards(rules: BaseRules, cards: Cards, lane: int, state: CardState) -> None:
    """Put one lane's cards into its state, which has not been dealt yet."""
    before = 0
    for kind in range(cards.kinds):
        totals = cards.deck[unsigned((kind >> 3) * INT_LANES + lane)]
        copies = int(totals >> 8 * (kind & 7) & 0xFF) - before
        state.discard[unsigned(kind)] = state.deck[unsigned(kind)] - copies
        state.deck[unsigned(kind)] = copies
        before += copies
    state.deck_size, state.draws_due, state.dealing = before, 0, False
    for seat in range(rules.players):
        for place in range(MAX_HAND):
            card = cards.hands[unsigned((seat * MAX_HAND + place) * INT_LANES + lane)]
            state.hands[seat][place] = card
            if card != NO_CARD:
                state.discard[card] -= 1
