"""Finishes a game in compiled code, with a copy of one built-in agent in each seat."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.record import Array
from cornered.engine.kernels.interface import apply, draw, random_item
from cornered.engine.kernels.seats import is_over
from cornered.engine.players.compiled import (
    ActionHistory,
    CompiledAgent,
    action_at,
    decide,
    reset,
)
from cornered.engine.state import State

_SLICE = 1024  # actions, or draws, in one compiled call


@entry
def play_on(
    rules_cell: Array,
    agent: CompiledAgent,
    cell: Array,
    rng: Array,
    seeds: Array,
    history_cell: Array,
    log: Array,
    turns: Array,
) -> tuple[int, int, tuple[int, int, int]]:
    """Play a slice of the game. The log's two rows get the actions, and the items drawn."""
    rules, state, history = rules_cell[0], cell[0], history_cell[0]
    if history.length == 0:
        for seat in range(rules.players):
            reset(agent, seat, state, history, seeds[seat])
            turns[0, seat], turns[1, seat] = 0, -1
    actions = draws = 0
    while not is_over(state) and max(actions, draws) < _SLICE:
        seat = state.player
        if state.draws_due:
            log[1, draws] = random_item(rules, state, rng[0])
            draw(rules, state, log[1, draws])
            draws += 1
        else:
            turns[0, seat] += turns[1, seat] != state.turn
            turns[1, seat] = state.turn
            decide(agent, seat, state, history)
            log[0, actions] = action_at(history, history.length - 1)
            apply(rules, state, log[0, actions])
            actions += 1
    return actions, draws, (state.player, state.turn, state.draws_due)


class Played(NamedTuple):
    """A whole game, with its actions and draws by name."""

    actions: list[str]
    draws: list[str]
    returns: list[float]
    turns: list[int]  # by seat, those of the agents


class Autoplayer:
    """Takes `compile_agent(agent, game, game.num_players)`. It sees neither a clock nor Ctrl-C."""

    def __init__(self, game: Game, agent: CompiledAgent) -> None:
        self._agent = agent
        self._seeds = np.zeros(game.num_players, np.uint64)
        self._history = ActionHistory.array(1)
        self._history_length = self._history["length"]
        self._actions, self._items = log = np.zeros((2, _SLICE), np.intp)
        self._action_names = np.array(game._action_names, object)
        self._item_names = np.array(game.items, object)
        self._turns = np.zeros((2, game.num_players), np.int64)  # how many, and the latest
        self._scratch = self._seeds, self._history, log, self._turns
        self._play = play_on.bind(
            game._rules, agent, game._start, game.new_state(0)._rng, *self._scratch
        )

    def finish(self, start: State, seeds: Sequence[int]) -> Played:
        """Play on from a state, which is left as it is, as `reset(seed)` and `act` would."""
        self._seeds[:] = seeds
        self._history_length[0] = 0
        self._turns[0] = 0
        state = start.clone()
        actions = [self._action_names[action] for _, action in state.history]
        draws = state.draws
        while not state.is_over:
            acted, drawn, status = self._play(
                state.game._rules, self._agent, state._cell, state._rng, *self._scratch
            )
            actions += self._action_names.take(self._actions[:acted]).tolist()
            draws += self._item_names.take(self._items[:drawn]).tolist()
            state._player, state._turn, state._draws_due = status
        return Played(actions, draws, state.returns(), self._turns[0].tolist())
