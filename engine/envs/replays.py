"""A batch's games as `State`s, for Python opponents and for a single environment's `state`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cornered.engine.envs.batch_kernels import RESIGN, Batch, add_action, read_history
from cornered.engine.game import Game
from cornered.engine.jit.direct import Direct
from cornered.engine.state import State

_NUMBERS = np.arange(RESIGN + 1).astype(object)


@dataclass(slots=True)
class Replay:
    """One episode. Its actions are played only when its state is asked for."""

    episode: int
    deal: int
    learner: int
    state: State | None = None
    unplayed: list[int] = field(default_factory=list)
    ready: set[int] = field(default_factory=set)  # the seats whose agents have been reset


class Replays:
    def __init__(self, game: Game, batch: Batch) -> None:
        self.__setstate__((game, batch, {}))

    def read(self, index: int) -> Replay:
        """Take in an environment's latest actions, which frees its history for more."""
        if self._read is None:
            self._read = read_history.bind(self._batch, 0, Direct(_NUMBERS))
        episode, deal, learner, actions = self._read(self._batch, index, _NUMBERS)
        if (replay := self._latest.get(index)) is None or replay.episode != episode:
            replay = self._latest[index] = Replay(episode, deal, learner)
        replay.unplayed += actions
        return replay

    def played(self, index: int) -> tuple[Replay, State]:
        """With its state, which is one object for the whole episode."""
        replay = self.read(index)
        state = replay.state = replay.state or self._game.new_state(replay.deal)
        for action in replay.unplayed:
            if action == RESIGN:
                state.resign()
            else:
                state.apply(action)
        replay.unplayed.clear()
        return replay, state

    def add(self, index: int, action: int) -> None:
        """Tell the batch of an action that has been played on a replay's state."""
        if self._add is None:
            self._add = add_action.bind(self._batch, 0, 0)
        self._add(self._batch, index, action)

    def __getstate__(self) -> tuple[Game, Batch, dict[int, Replay]]:
        return self._game, self._batch, self._latest

    def __setstate__(self, state: tuple[Game, Batch, dict[int, Replay]]) -> None:
        self._game, self._batch, self._latest = state
        self._read: Any = None
        self._add: Any = None
