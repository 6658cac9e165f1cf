"""What OpenSpiel's observers show: a position, or with perfect recall the log that led to it."""

from typing import Any

import numpy as np
import pyspiel

from cornered.engine.events import event_lines, seen_by
from cornered.engine.game import Game
from cornered.engine.render.text import render
from cornered.engine.state import State
from cornered.engine.util.errors import CorneredError

_PRIVATE = pyspiel.PrivateInfoType


def no_information_state_tensor() -> CorneredError:
    """OpenSpiel itself would give an empty one, on which an algorithm trains without complaint."""
    return CorneredError(
        "these games have no information state tensor; use observation_tensor, which shows the "
        "present position only, or information_state_string"
    )


class Observer:
    """Every kind has a string. The usual observation also has a tensor: the view's observation."""

    def __init__(self, game: Game, kind: Any) -> None:
        self._game = game
        self._is_public, self._recalls = kind.public_info, kind.perfect_recall
        self._private = kind.private_info
        is_usual = self._is_public and self._private == _PRIVATE.SINGLE_PLAYER and not self._recalls
        self.tensor = np.zeros(game.observation_size, np.float32) if is_usual else None
        self.dict = {"observation": self.tensor} if is_usual else {}

    def set_from(self, state: Any, player: int) -> None:
        if self.tensor is not None:
            self.tensor[:] = state.inner.view(player).observation()

    def string_from(self, state: Any, player: int) -> str:
        seats = {
            _PRIVATE.NONE: [],
            _PRIVATE.SINGLE_PLAYER: [player],
            _PRIVATE.ALL_PLAYERS: list(range(self._game.num_players)),
        }[self._private]
        describe = self._memory if self._recalls else self._position
        lines = describe(state.inner, seats)
        return seen_by(player, lines) if len(seats) == 1 else "\n".join(lines)

    def _memory(self, state: State, seats: list[int]) -> list[str]:
        events = state._events(seats)
        if not self._is_public:
            is_secret = self._game.has_secrets
            events = [e for e in events if is_secret and e.kind == "draws" and e.seat in seats]
        return list(event_lines(self._game, events))

    def _position(self, state: State, seats: list[int]) -> list[str]:
        game, position = self._game, state.position()
        if not self._is_public:
            return [f"{seat} holds {position['hands'][seat]}" for seat in seats if game.has_secrets]
        if game.has_secrets:
            position["hands"] = [
                hand if seat in seats else [None] * len(hand)
                for seat, hand in enumerate(position["hands"])
            ]
        return [render(game._diagram(state.kernel_state()), position)]
