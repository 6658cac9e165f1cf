"""All that a game of your own needs. See docs/guides/new-game.md."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.compiler import kernel
from cornered.engine.kernels.interface import hide, resign, score
from cornered.engine.kernels.seats import (
    MAX_SEATS,
    NOBODY,
    BaseRules,
    BaseState,
    end_turn,
    put_out,
)
from cornered.engine.positions import OUT, Position, seats_in
from cornered.engine.util.checks import check_int, flag, sequence
from cornered.engine.util.errors import CorneredError

__all__ = [
    "BaseRules",
    "BaseState",
    "CustomGame",
    "eliminate",
    "end_game",
    "end_turn",
    "hide",
    "resign",
    "score",
]


@kernel
def eliminate(state: BaseState, seat: int) -> None:
    """Put a seat out. Follow it with `end_turn` or `end_game`."""
    put_out(state, 1 << seat)


@kernel
def end_game(state: BaseState) -> None:
    """Stop here: the seats still in share the win."""
    state.player = NOBODY


class CustomGame(Game):
    """A game whose positions are simply the fields of its state."""

    state_type: ClassVar[type[BaseState]]

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "state_type"):
            cls._state_type, fields = cls.state_type, cls.state_type.dtype.names or ()
            shared = BaseState.dtype.names or ()
            own = [name for name in fields if name not in shared and not name.startswith("_")]
            if taken := {
                "pawns",
                "went_out",
                "hands",
                "discard",
                "bonus",
                "instructions",
            }.intersection(own):
                raise CorneredError(f"positions already use the key {min(taken)!r}; rename it")
            cls._position_keys, cls._optional_keys = tuple(own), ("draws_due",)

    def __init__(
        self,
        options: Mapping[str, Any],
        rules: BaseRules,
        *,
        actions: Sequence[str],
        planes: tuple[int, int, int],
        counts: int = 0,
        items: Sequence[str] = (),
    ) -> None:
        check_int("players", options.get("players"), 2, MAX_SEATS)
        rules.has_chance = bool(items) or bool(rules.has_secrets)  # to a search, a secret is chance
        super().__init__(options, rules, actions=actions, items=items, planes=planes, counts=counts)

    @abstractmethod
    def set_up(self, state: Any) -> None:
        """Fill in the first state, whose own fields are all zero."""

    @abstractmethod
    def is_valid(self, state: Any) -> bool:
        """Whether the kernels can safely play on from a state that a user's position gave."""

    @abstractmethod
    def diagram(self, state: Any) -> list[str]:
        """The board, as lines of text."""

    def _set_up(self, record: Any) -> None:
        self.set_up(record)

    def _diagram(self, record: Any) -> list[str]:
        return self.diagram(record)

    def _describe(self, record: Any) -> dict[str, Any]:
        still_in = seats_in(record, self.num_players)
        keys = [*self._position_keys, *(["draws_due"] if self.items else [])]
        return {
            "pawns": ["in" if seat in still_in else OUT for seat in range(self.num_players)],
            **{key: record[key].tolist() for key in keys},
        }

    def _restore(self, position: Position, record: Any) -> None:
        can_draw = bool(self.items) and record.player != NOBODY
        record.draws_due = check_int("draws_due", position.get("draws_due", 0), 0, 127 * can_draw)
        for key in self._position_keys:
            field = record.dtype[key]
            record[key] = _checked(key, position[key], field.base, field.shape)
        if not self.is_valid(record):
            raise CorneredError(f"no game of {self.name} can go on from it")


def _checked(key: str, value: object, kind: np.dtype[Any], shape: tuple[int, ...]) -> Any:
    if not shape:
        if kind == np.bool_:
            return flag(key, value)
        return check_int(key, value, np.iinfo(kind).min, np.iinfo(kind).max)
    if len(values := sequence(key, value)) != shape[0]:
        raise CorneredError(f"{key} needs {shape[0]} entries, not {len(values)}")
    return [_checked(key, each, kind, shape[1:]) for each in values]
