"""Bright's options and positions."""

from collections.abc import Iterator
from typing import Any

from cornered.engine.game import Game
from cornered.engine.games import rules_text
from cornered.engine.games.bright import components
from cornered.engine.games.bright.components import Recolouring, recolouring
from cornered.engine.games.bright.features import FEATURE_SET, summarise
from cornered.engine.games.bright.rules import (
    COLOURS,
    INSTRUCTION_BYTES,
    MAX_INSTRUCTIONS,
    Rules,
    State,
    carry_on,
)
from cornered.engine.games.gotem.features import WALL_PLANES
from cornered.engine.games.gotem.game import Board
from cornered.engine.games.hands import Pack
from cornered.engine.kernels.cards import MAX_HAND, NO_CARD
from cornered.engine.kernels.seats import NOBODY
from cornered.engine.positions import Position, seats_in
from cornered.engine.render.scene import CardFace, Look
from cornered.engine.symmetry import BoardSymmetry, Images, symmetries_of_board
from cornered.engine.util.checks import flag
from cornered.engine.util.errors import CorneredError


class Bright(Game):
    name = "bright"
    _state_type = State
    _position_keys = ("walls", "hands", "discard")
    _optional_keys = ("playing", "instructions", "bonus", "drawing")
    _describes_fields = True
    _feature_sets = (FEATURE_SET,)
    _has_item_features = True
    _shows_hands = True

    def __init__(
        self,
        *,
        players: int = 2,
        open_hands: bool = False,
        max_turns: int = 500,
        mosaic: object = components.DEFAULT_MOSAIC,
        deck: object = components.DEFAULT_DECK,
        double_trap: str = "draw",
        hand: int = MAX_HAND,
    ) -> None:
        rows = components.read_mosaic(mosaic)
        open_hands = flag("open_hands", open_hands)
        cards = self._cards = components.read_deck(deck)
        board = self._board = Board(len(rows), players, max_turns, double_trap)
        copies = {card.name: card.copies for card in cards}
        pack = self._pack = Pack("card", copies, board.players, open_hands, hand)
        self._colours = dict(zip(board.squares.values(), "".join(reversed(rows)), strict=True))

        rules = Rules.new()
        pack.fill(rules)
        board.fill(rules)
        rules.programs[: len(cards)] = [components.encode(card.instructions) for card in cards]
        rules.coloured[0] = rules.squares
        for colour, letter in enumerate(components.COLOUR_LETTERS, start=1):
            rules.coloured[colour] = sum(1 << s for s, c in self._colours.items() if c == letter)
        for card in range(len(cards)):
            summarise(rules, card)
        turn_counts = board.players + 2 + len(cards) + MAX_INSTRUCTIONS * INSTRUCTION_BYTES
        self._counts_before_hands = board.players + 2
        super().__init__(
            {
                "players": board.players,
                "open_hands": open_hands,
                "max_turns": board.max_turns,
                "mosaic": rows,
                "deck": tuple(map(tuple, cards)),
                "double_trap": board.double_trap,
                "hand": pack.hand,
            },
            rules,
            actions=[*board.actions, *(f"card {name}" for name in pack.names)],
            items=pack.names,
            planes=(WALL_PLANES + board.players + COLOURS, board.size, board.size),
            counts=turn_counts + pack.observation_size,
        )

    def _set_up(self, record: State) -> None:
        self._board.set_up(record)
        self._pack.set_up(record)
        record.playing, record.dealing, record.draws_due = NO_CARD, True, self._pack.hand

    def _describe(self, record: State) -> dict[str, Any]:
        return {
            **self._board.describe(record),
            **self._pack.describe(record),
            "playing": None if record.playing == NO_CARD else self.items[record.playing],
            "instructions": components.decode(int(record.to_do)),
        }

    def _restore(self, position: Position, record: State) -> None:
        self._board.restore(position, record)
        name = position.get("playing")
        in_play = [] if name is None else [self._pack.numbers[name]]
        sizes = self._pack.restore(position, record, in_play)
        if record.player != NOBODY and not record.dealing:
            for seat in seats_in(record, self.num_players):
                will_draw = seat == record.player and (in_play or record.draws_due)
                if not sizes[seat] and not will_draw:
                    raise CorneredError(f"seat {seat} is in, so it needs a card in its hand")
        left = components.read_instructions(position.get("instructions", []))
        if in_play:
            self._restore_card(in_play[0], left, record)
        elif left or record.bonus:
            raise CorneredError("instructions and a bonus need the card that is playing")
        else:
            record.playing = NO_CARD

    def _restore_card(self, card: int, left: tuple[str, ...], record: State) -> None:
        name, _, instructions = self._cards[card]
        if record.player == NOBODY or record.draws_due:
            raise CorneredError("no card is playing during a draw, or once the game is over")
        if left != instructions[len(instructions) - len(left) :] or not (left or record.bonus):
            raise CorneredError(f"instructions must be the end of {name}'s: {list(instructions)}")
        record.playing, record.to_do = card, components.encode(left)
        carry_on(self.rules, record)

    def _diagram(self, record: State) -> list[str]:
        return self._board.diagram(record, {s: c.lower() for s, c in self._colours.items()})

    def _rule_sections(self) -> rules_text.Sections:
        return rules_text.bright(self)

    def _look(self) -> Look:
        faces = {card.name: _face(card.instructions) for card in self._cards}
        return Look("Bright Got 'Em!", self.options["mosaic"], faces)

    def _with_any_hidden(self, position: Position) -> Position:
        return self._pack.with_any_hidden(position)

    def _spent_by(self, action: int) -> tuple[int, ...]:
        card = action - len(self._board.actions)
        return (card,) if card >= 0 else ()

    def _symmetries(self) -> Iterator[tuple[BoardSymmetry, Images]]:
        for symmetry in symmetries_of_board(self._board.size, self._board.size):
            if change := recolouring(symmetry, self.options["mosaic"], self._cards):
                actions = symmetry.actions(self._board.actions)
                cards = [len(actions) + card for card in change.cards]
                yield symmetry, Images(actions + cards, self._observation_images(symmetry, change))

    def _observation_images(self, symmetry: BoardSymmetry, change: Recolouring) -> list[int]:
        players = self.num_players
        images = symmetry.planes([*symmetry.sides, *range(WALL_PLANES, WALL_PLANES + players)])
        instruction = [0, *(1 + c for c in change.colours), *range(1 + COLOURS, INSTRUCTION_BYTES)]
        for part in (
            range(COLOURS * self._board.size**2),  # the mosaic is the same in every position
            range(players + 2),  # the turn
            *[change.cards] * (1 if self.has_secrets else players),  # the hands in sight
            change.cards,  # the discards
            range(players + 1),  # the sizes of the hands and the deck
            change.cards,  # the card being played
            *[instruction] * MAX_INSTRUCTIONS,
        ):
            images += [len(images) + place for place in part]
        return images


def _face(instructions: tuple[str, ...]) -> CardFace:
    """The instructions on two lines, on the colour of the first wall that has one."""
    half = (len(instructions) + 1) // 2
    lines = [", ".join(part) for part in (instructions[:half], instructions[half:]) if part]
    colours = (components.WALL_LETTERS.get(step) for step in instructions)
    return CardFace(lines, next(filter(None, colours), components.NO_COLOUR))
