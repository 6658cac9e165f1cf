"""Finishes a game in compiled code, with a copy of one built-in agent in each seat."""

from collections.abc import Sequence

import numpy as np

from cornered.engine.compiled import Mind, Trail, action_at, decide, restart
from cornered.engine.game import Game
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.record import Array
from cornered.engine.kernels.interface import apply, draw, random_item
from cornered.engine.kernels.seats import is_over
from cornered.engine.state import State
from cornered.engine.steps import Status

_SLICE = 1024  # actions, or draws, in one compiled call


@entry
def play_on(
    mind: Mind, cell: Array, rng: Array, seeds: Array, trail_cell: Array, log: Array, turns: Array
) -> tuple[int, int, Status]:
    """Play a slice of the game. The log's rows get who acted, the actions, who drew, the items."""
    rules, state, trail = mind.sight.rules[0], cell[0], trail_cell[0]
    if trail.length == 0:
        for seat in range(rules.players):
            restart(mind.memos[seat], seeds[seat])
            turns[0, seat], turns[1, seat] = 0, -1
    actions = draws = 0
    while not is_over(state) and max(actions, draws) < _SLICE:
        seat = state.player
        if state.draws_due:
            log[2, draws], log[3, draws] = seat, random_item(rules, state, rng[0])
            draw(rules, state, log[3, draws])
            draws += 1
        else:
            turns[0, seat] += turns[1, seat] != state.turn
            turns[1, seat] = state.turn
            decide(mind, seat, state, trail)
            log[0, actions], log[1, actions] = seat, action_at(trail, trail.length - 1)
            apply(rules, state, log[1, actions])
            actions += 1
    return actions, draws, (state.player, state.turn, state.draws_due)


class Autoplayer:
    """Takes `mind_of(agent, game, game.num_players)`. It sees neither a clock nor Ctrl-C."""

    def __init__(self, game: Game, mind: Mind) -> None:
        self._mind = mind
        self._seeds = np.zeros(game.num_players, np.uint64)
        self._trail = Trail.array(1)
        self._trail_length = self._trail["length"]
        self._log = np.zeros((4, _SLICE), np.int16)
        self._turns = np.zeros((2, game.num_players), np.int64)  # how many, and the latest
        self._scratch = self._seeds, self._trail, self._log, self._turns
        self._play = play_on.bind(mind, game._start, game.new_state(0)._rng, *self._scratch)

    def finish(self, state: State, seeds: Sequence[int]) -> list[int]:
        """Play to the end in place, as `reset(seed)` and `act` would. Returns the turns by seat."""
        self._seeds[:] = seeds
        self._trail_length[0] = 0
        self._turns[0] = 0
        items, log = state.game.items, self._log
        while not state.is_over:
            actions, draws, status = self._play(self._mind, state._cell, state._rng, *self._scratch)
            state._history += zip(*log[:2, :actions].tolist(), strict=True)
            for seat, item in zip(*log[2:, :draws].tolist(), strict=True):
                state._draws.append(items[item])
                state._draws_by_seat[seat].append(items[item])
            state._player, state._turn, state._draws_due = status
            state._legal = None
        turns: list[int] = self._turns[0].tolist()
        return turns
