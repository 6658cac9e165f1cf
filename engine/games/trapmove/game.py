"""TrapMove's options and positions."""

from collections.abc import Iterator, Sequence
from typing import Any

from cornered.engine.game import Game
from cornered.engine.games import rules_text
from cornered.engine.games.hands import MAX_COPIES, Pack
from cornered.engine.games.trapmove.features import FEATURE_SETS
from cornered.engine.games.trapmove.moves import CHIPS, MAX_SIDE, STRIDE, make_rules
from cornered.engine.games.trapmove.rules import NOWHERE, State, begin_turn
from cornered.engine.jit.wide import get_halves, set_halves
from cornered.engine.kernels.cards import MAX_HAND
from cornered.engine.kernels.seats import MAX_SEATS, NOBODY
from cornered.engine.positions import (
    OUT,
    BitNames,
    Position,
    read_pawns,
    read_set,
    seats_in,
    square_names,
)
from cornered.engine.render.scene import CardFace, Look
from cornered.engine.symmetry import BoardSymmetry, Images, symmetries_of_board
from cornered.engine.util.checks import Names, check_choice, check_int, flag, sequence
from cornered.engine.util.errors import CorneredError

READINGS = ("walk", "jump", "rook")
_CHIP_NAMES = tuple(f"chip{number}" for number in range(1, CHIPS + 1))


class TrapMove(Game):
    name = "trapmove"
    _state_type = State
    _position_keys = ("blocked", "hands", "discard")
    _optional_keys = ("drawing",)
    _describes_fields = True
    _feature_sets = FEATURE_SETS
    _shows_hands = True

    def __init__(
        self,
        *,
        players: int = 2,
        width: int = 10,
        height: int = 10,
        chips: Sequence[int] = (20, 20, 20, 20, 20),
        chip2: str = "walk",
        open_hands: bool = False,
        hand: int = MAX_HAND,
    ) -> None:
        players = check_int("players", players, 2, 4)
        width, height = (
            check_int("width", width, 3, MAX_SIDE),
            check_int("height", height, 3, MAX_SIDE),
        )
        chips = tuple(
            check_int("a count in chips", n, 0, MAX_COPIES) for n in sequence("chips", chips)
        )
        if len(chips) != CHIPS:
            raise CorneredError(f"chips must have {CHIPS} counts, one a kind, not {len(chips)}")
        chip2, open_hands = check_choice("chip2", chip2, READINGS), flag("open_hands", open_hands)

        pack = self._pack = Pack(
            "chip", dict(zip(_CHIP_NAMES, chips, strict=True)), players, open_hands, hand
        )
        self._squares = square_names(width, height, STRIDE)
        self._names = BitNames(self._squares)
        rules = make_rules(width, height, READINGS.index(chip2))
        pack.fill(rules)
        self._board, self._counts_before_hands = get_halves(rules.board), players
        super().__init__(
            {
                "players": players,
                "width": width,
                "height": height,
                "chips": chips,
                "chip2": chip2,
                "open_hands": open_hands,
                "hand": pack.hand,
            },
            rules,
            actions=[
                f"{verb} {name}" for verb in ("start", *_CHIP_NAMES) for name in self._squares
            ],
            items=_CHIP_NAMES,
            planes=(1 + players, height, width),
            counts=players + pack.observation_size,
        )

    def _set_up(self, record: State) -> None:
        self._pack.set_up(record)
        self._lay_out(record, {}, 0)

    def _describe(self, record: State) -> dict[str, Any]:
        pawns = self._pawns(record)
        names = {seat: self._names.of_bit[1 << cell] for cell, seat in pawns.items()}
        still_in = seats_in(record, self.num_players)
        blocked = ~get_halves(record.free) & ~sum(1 << cell for cell in pawns)
        return {
            "pawns": [names.get(s) if s in still_in else OUT for s in range(self.num_players)],
            "blocked": self._names.names_in(blocked),
            **self._pack.describe(record),
        }

    def _restore(self, position: Position, record: State) -> None:
        squares = Names("square", self._squares)
        pawns, blocked = (
            read_pawns(position, record, squares),
            read_set(position, "blocked", squares),
        )
        for seat, cell in pawns.items():
            if blocked >> cell & 1:
                raise CorneredError(f"seat {seat} stands on a blocked square")
        self._lay_out(record, pawns, blocked)
        sizes = self._pack.restore(position, record)
        still_in = seats_in(record, self.num_players)
        if record.player == NOBODY:
            if len(still_in) != 1:
                raise CorneredError("player is null, but a finished game has exactly one seat in")
        elif len(pawns) < len(still_in):
            self._check_start(record, list(pawns), sizes)
        elif not record.draws_due:
            begin_turn(self.rules, record)

    def _check_start(self, record: State, placed: list[int], hand_sizes: list[int]) -> None:
        still_in = seats_in(record, self.num_players)
        if [*placed, record.player] != still_in[: len(placed) + 1]:
            raise CorneredError("pieces are placed in seat order, and player is the next to place")
        if any(hand_sizes) or record.draws_due:
            raise CorneredError("nobody draws a chip until every piece is placed")
        if get_halves(record.free).bit_count() < len(still_in) - len(placed):
            raise CorneredError("too few squares are free for the pieces still to be placed")
        if record.deck_size < self._pack.hand * len(still_in):
            raise CorneredError("too few chips are left in the bag for the deal")

    def _diagram(self, record: State) -> list[str]:
        width, free, pawns = self.options["width"], get_halves(record.free), self._pawns(record)
        lines = [
            f"{row + 1:>2} "
            + "".join(
                f"({pawns[cell]})" if cell in pawns else " . " if free >> cell & 1 else " # "
                for cell in range(row * STRIDE, row * STRIDE + width)
            )
            for row in reversed(range(self.options["height"]))
        ]
        return [*lines, "    " + "  ".join(name[0] for name in list(self._squares)[:width])]

    def _rule_sections(self) -> rules_text.Sections:
        return rules_text.trapmove(self)

    def _look(self) -> Look:
        chip2 = {"walk": "knight's walk", "jump": "knight's jump", "rook": "rook's slide"}
        second = chip2[self.options["chip2"]]
        moves = ("king's step", second, "knight's jump", "bishop's slide", "queen's slide")
        faces = {name: CardFace([move]) for name, move in zip(_CHIP_NAMES, moves, strict=True)}
        rows = ["." * self.options["width"]] * self.options["height"]
        return Look("TrapMove", rows, faces, "chip", "no chip in hand had a move")

    def _with_any_hidden(self, position: Position) -> Position:
        return self._pack.with_any_hidden(position)

    def _spent_by(self, action: int) -> tuple[int, ...]:
        chip = action // len(self._squares) - 1
        return (chip,) if chip >= 0 else ()

    def _symmetries(self) -> Iterator[tuple[BoardSymmetry, Images]]:
        # Every chip's move is its own mirror image: a walking knight may take either leg first.
        for symmetry in symmetries_of_board(self.options["width"], self.options["height"]):
            board = symmetry.planes(range(self._planes[0]))
            counts = range(len(board), self.observation_size)
            yield symmetry, Images(symmetry.actions(self._action_names), [*board, *counts])

    def _pawns(self, record: State) -> dict[int, int]:
        """The seat on each occupied cell."""
        return {int(cell): seat for seat, cell in enumerate(record.pawns) if cell != NOWHERE}

    def _lay_out(self, record: State, pawns: dict[int, int], blocked: int) -> None:
        record.pawns = [pawns.get(seat, NOWHERE) for seat in range(MAX_SEATS)]
        set_halves(record.free, self._board & ~blocked & ~sum(1 << cell for cell in pawns.values()))
