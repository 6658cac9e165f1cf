"""The keys of a position that describe cards or chips: `hands`, `discard` and `drawing`."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from cornered.engine.kernels.cards import HIDDEN, MAX_HAND, NO_CARD, CardState
from cornered.engine.kernels.seats import MAX_SEATS, NOBODY, BaseRules
from cornered.engine.positions import Position, per_seat, seats_in
from cornered.engine.util.checks import check_choice, check_int, numbered, sequence
from cornered.engine.util.errors import CorneredError

MAX_COPIES = 1000


class Pack:
    """All the cards or chips of one game."""

    def __init__(
        self, noun: str, copies: dict[str, int], players: int, open_hands: bool, hand: object
    ) -> None:
        self.names = tuple(copies)
        self.numbers = numbered(noun, copies)
        self.hand = check_int("hand", hand, 1, MAX_HAND)
        self._noun = noun
        self._copies = list(copies.values())
        self._players = players
        if sum(self._copies) < self.hand * players:
            raise CorneredError(
                f"{players} players need at least {self.hand * players} {noun}s, "
                f"not {sum(self._copies)}"
            )
        self.has_chance = sum(count > 0 for count in self._copies) > 1
        self.has_secrets = self.has_chance and not open_hands
        hands_in_sight = 1 if self.has_secrets else players
        self.observation_size = (hands_in_sight + 1) * len(copies) + players + 1

    def fill(self, rules: BaseRules) -> None:
        rules.has_chance, rules.has_secrets = self.has_chance, self.has_secrets
        rules.hand_size = self.hand

    def set_up(self, record: CardState) -> None:
        self._lay_out(record, [], [], [])

    def describe(self, record: CardState) -> dict[str, Any]:
        discard = chain(*map(repeat, self.names, np.asarray(record.discard).tolist()))
        hands = np.asarray(record.hands).tolist()[: self._players]
        return {
            "hands": [self._describe_hand(hand) for hand in hands],
            "discard": sorted(discard),
            "drawing": ("deal" if record.dealing else "refill") if record.draws_due else None,
        }

    def restore(
        self, position: Position, record: CardState, in_play: Sequence[int] = ()
    ) -> list[int]:
        """Check and write the keys. Returns the size of each hand."""
        hands = [self._read("a hand", hand) for hand in per_seat(position, "hands", self._players)]
        still_in = seats_in(record, self._players)
        for seat, hand in enumerate(hands):
            if hand and seat not in still_in:
                raise CorneredError(f"seat {seat} is out, so its hand belongs in the discards")
            if len(hand) + len(in_play) * (seat == record.player) > self.hand:
                raise CorneredError(
                    f"seat {seat} has more {self._noun}s than a hand of {self.hand}"
                )
        self._lay_out(record, hands, self._read("discard", position["discard"]), in_play)
        sizes = [len(hand) for hand in hands]
        if position.get("drawing") is not None:
            self._restore_draw(
                check_choice("drawing", position["drawing"], ("deal", "refill")), sizes, record
            )
        return sizes

    def with_any_hidden(self, position: Position) -> Position:
        """What is malformed is left for `restore` to refuse."""
        hands, discard = position.get("hands"), position.get("discard")
        if not isinstance(hands, list) or not all(isinstance(x, list) for x in (*hands, discard)):
            return position
        unseen = Counter(dict(zip(self.names, self._copies, strict=True)))
        unseen.subtract(map(str, chain(*hands, position["discard"], [position.get("playing")])))
        spare = unseen.elements()
        filled = [[next(spare, None) if card is None else card for card in each] for each in hands]
        return {**position, "hands": filled}

    def _describe_hand(self, hand: list[int]) -> list[str | None]:
        seen = sorted(self.names[card] for card in hand if card < HIDDEN)
        return [*seen, *(None for card in hand if card == HIDDEN)]

    def _read(self, what: str, names: object) -> list[int]:
        cards = sequence(what, names)
        if any(card is None for card in cards):
            raise CorneredError(f"a {self._noun} is hidden; view.sample() makes a state of a view")
        return sorted(self.numbers[card] for card in cards)

    def _lay_out(
        self, record: CardState, hands: list[list[int]], discard: list[int], in_play: Sequence[int]
    ) -> None:
        discarded = Counter(discard)
        used = discarded + Counter(in_play) + Counter(card for hand in hands for card in hand)
        for card, copies in enumerate(self._copies):
            if used[card] > copies:
                raise CorneredError(
                    f"it has {used[card]} of {self.names[card]}, but the game has only {copies}"
                )
            record.deck[card], record.discard[card] = copies - used[card], discarded[card]
        record.deck_size = sum(self._copies) - used.total()
        for seat in range(MAX_SEATS):
            hand = hands[seat] if seat < len(hands) else []
            record.hands[seat] = hand + [NO_CARD] * (MAX_HAND - len(hand))

    def _restore_draw(self, kind: str, sizes: list[int], record: CardState) -> None:
        player = int(record.player)
        if player == NOBODY or sizes[player] == self.hand:
            raise CorneredError("drawing needs a player with room in its hand")
        record.dealing = kind == "deal"
        record.draws_due = self.hand - sizes[player] if record.dealing else 1
        still_in = seats_in(record, self._players)
        if record.dealing:
            is_dealt = all(sizes[seat] == self.hand for seat in still_in if seat < player)
            if not is_dealt or any(sizes[player + 1 :]):
                raise CorneredError("the deal fills every seat's hand in turn, from seat 0")
        if record.deck_size < (self.hand * len(still_in) - sum(sizes) if record.dealing else 1):
            raise CorneredError(f"too few {self._noun}s are left for the draws that are due")
