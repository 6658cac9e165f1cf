"""Brainy's options and positions."""

from collections.abc import Iterator
from typing import Any

from cornered.engine.game import Game
from cornered.engine.games import rules_text
from cornered.engine.games.brainy.features import FEATURE_SETS
from cornered.engine.games.brainy.rules import Rules, State
from cornered.engine.games.gotem.features import WALL_PLANES
from cornered.engine.games.gotem.game import Board
from cornered.engine.kernels.seats import NOBODY
from cornered.engine.positions import Position
from cornered.engine.render.scene import Look
from cornered.engine.symmetry import BoardSymmetry, Images, symmetries_of_board
from cornered.engine.util.checks import check_choice, flag, sequence
from cornered.engine.util.errors import CorneredError

_TURN = ["wall any", "move"]


class Brainy(Game):
    name = "brainy"
    _state_type = State
    _position_keys = ("walls",)
    _optional_keys = ("instructions", "bonus")
    _describes_fields = True
    _feature_sets = FEATURE_SETS

    def __init__(
        self,
        *,
        players: int = 2,
        size: int = 7,
        edge_counts: bool = True,
        max_turns: int = 500,
        double_trap: str = "draw",
    ) -> None:
        board = self._board = Board(size, players, max_turns, double_trap)
        options = {
            "players": board.players,
            "size": board.size,
            "edge_counts": flag("edge_counts", edge_counts),
            "max_turns": board.max_turns,
            "double_trap": board.double_trap,
        }
        rules = Rules.new(edge_counts=options["edge_counts"])
        board.fill(rules)
        planes = (WALL_PLANES + board.players, board.size, board.size)
        super().__init__(
            options, rules, actions=board.actions, planes=planes, counts=board.players + 4
        )

    def _set_up(self, record: State) -> None:
        self._board.set_up(record)

    def _describe(self, record: State) -> dict[str, Any]:
        left = [] if record.player == NOBODY else _TURN[int(record.has_walled) :]
        return self._board.describe(record) | {"instructions": left}

    def _restore(self, position: Position, record: State) -> None:
        self._board.restore(position, record)
        names = sequence("instructions", position.get("instructions", []))
        left = [check_choice("instruction", name, _TURN) for name in names]
        if left not in ([], _TURN, _TURN[1:]):
            raise CorneredError(f"instructions must be {_TURN} or {_TURN[1:]}")
        record.has_walled = record.player != NOBODY and left == _TURN[1:]
        if record.bonus and not record.has_walled:
            raise CorneredError(f"a bonus comes after the wall, so instructions is {_TURN[1:]}")

    def _diagram(self, record: State) -> list[str]:
        return self._board.diagram(record, {})

    def _symmetries(self) -> Iterator[tuple[BoardSymmetry, Images]]:
        for symmetry in symmetries_of_board(self._board.size, self._board.size):
            board = symmetry.planes([*symmetry.sides, *range(WALL_PLANES, self._planes[0])])
            counts = range(len(board), self.observation_size)
            yield symmetry, Images(symmetry.actions(self._board.actions), [*board, *counts])

    def _rule_sections(self) -> rules_text.Sections:
        return rules_text.brainy(self)

    def _look(self) -> Look:
        return Look("Brainy Got 'Em!", ["." * self._board.size] * self._board.size, {})
