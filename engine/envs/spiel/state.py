"""A state as OpenSpiel sees it. A draw is a chance node, and its outcomes number `game.items`."""

import random
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import pyspiel

from cornered.engine.envs.spiel.observers import no_information_state_tensor
from cornered.engine.redealing import apply_number, first_state, redealt
from cornered.engine.state import State
from cornered.engine.util.checks import check_int
from cornered.engine.util.seeds import derive_seed

_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)


class SpielState(pyspiel.State):  # type: ignore[misc]
    def __init__(self, game: Any) -> None:
        super().__init__(game)
        self.inner = first_state(game.game)

    def game_state(self, seed: int | None = None) -> State:
        """A copy as Cornered's own state, for its agents and records. The seed is for its draws."""
        return self.inner.clone(derive_seed(None) if seed is None else seed)

    def current_player(self) -> int:
        state = self.inner
        if state.player is None:
            return _TERMINAL
        return _CHANCE if state.is_chance else state.player

    def is_terminal(self) -> bool:
        return self.inner.is_over

    def returns(self) -> list[float]:
        return self.inner.returns()

    def chance_outcomes(self) -> list[tuple[int, float]]:
        counts = self.inner._item_counts()
        total = sum(counts)
        return [(item, count / total) for item, count in enumerate(counts) if count]

    def information_state_tensor(self, player: int | None = None) -> NoReturn:
        raise no_information_state_tensor()

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> Any:
        """A state, with a full history, that the player cannot tell from this one."""
        game = self.inner.game
        seat = check_int("player", player, 0, game.num_players - 1)
        if not game.has_secrets:
            return self.clone()
        history = redealt(game, self.inner._events([seat]), seat, random.Random(sampler()))
        return replayed(self.get_game(), history)

    def _legal_actions(self, player: int) -> list[int]:
        return self.inner.legal_actions()

    def _apply_action(self, action: int) -> None:
        apply_number(self.inner, action)

    def _action_to_string(self, player: int, action: int) -> str:
        game = self.inner.game
        if player == _CHANCE:
            return (
                f"draw {game.items[check_int('a chance outcome', action, 0, len(game.items) - 1)]}"
            )
        return game.action_name(action)

    def __str__(self) -> str:
        return str(self.inner)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return replayed, (self.get_game(), self.history())


def replayed(game: Any, history: Iterable[int]) -> Any:
    state = game.new_initial_state()
    for number in history:
        state.apply_action(number)
    return state
