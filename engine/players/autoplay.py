"""Finishes a game in compiled code, with a compiled agent in each seat."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.direct import CLOCK, Direct, clock_ticks, record_in
from cornered.engine.jit.memory import assign
from cornered.engine.jit.record import Array, Int64, Record, copy_of
from cornered.engine.jit.rng import Rng
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import apply, draw, random_item
from cornered.engine.kernels.seats import MAX_SEATS, is_over, returns
from cornered.engine.players.compiled import (
    ActionHistory,
    BuiltInAgent,
    CompiledAgent,
    action_at,
    decide,
    new_history,
    note_actions,
    reset,
)
from cornered.engine.state import State

# A compiled call cannot see Ctrl-C, so it ends after so many actions or draws, or nanoseconds.
_SLICE, _SLICE_TICKS = 1024, 50_000_000


def acts_briefly(agent: object) -> bool:
    """Whether it is built in, and Ctrl-C can wait for an action. If not, `act` costs it nothing."""
    return isinstance(agent, BuiltInAgent) and agent._most_work <= agent._brief_work


def is_searching(agent: BuiltInAgent) -> bool:
    """Ask once it is compiled or prepared: a level of the ladder depends on the game."""
    return agent._is_slow


class Progress(Record):
    history: ActionHistory
    rng: Rng
    turn: Int64  # the game's turn at the latest action,
    seat: Int64  # and who played it


class Table(Struct):
    rules: Array
    state: Array
    progress: Progress
    opening: ActionHistory  # before the agents take over
    clock: int
    # By seat.
    seeds: Array
    turns: Array
    seconds: Array
    returns: Array
    # Of the latest slice.
    actions: Array
    items: Array


@entry
def play_on(
    table: Table, agents: tuple[CompiledAgent, ...], start: Array, rng: Array, is_new: bool
) -> tuple[int, int, bool]:
    """Play a slice of the game. Returns its numbers of actions and draws, and whether it ended."""
    rules, state, progress = table.rules[0], table.state[0], table.progress
    history, actions, draws = progress.history, 0, 0
    if is_new:
        assign(state, record_in(start))
        assign(progress.rng, record_in(rng))
        assign(history, table.opening)
        progress.turn = -1
        for seat in range(rules.players):
            reset(agents[seat], 0, state, history, table.seeds[seat])
            table.turns[seat], table.seconds[seat] = 0, 0.0
    began = before = clock_ticks(table.clock)
    while not is_over(state) and max(actions, draws) < _SLICE and before - began < _SLICE_TICKS:
        seat = state.player
        if state.draws_due:
            table.items[draws] = random_item(rules, state, progress.rng)
            draw(rules, state, table.items[draws])
            draws += 1
            continue
        table.turns[seat] += progress.turn != state.turn or progress.seat != seat
        progress.turn, progress.seat = state.turn, seat
        decide(agents[seat], 0, state, history)
        table.actions[actions] = action_at(history, history.length - 1)
        apply(rules, state, table.actions[actions])
        actions += 1
        # One reading serves two actions. The seat pays some nanoseconds for `apply` and draws.
        now = clock_ticks(table.clock)
        table.seconds[seat] += (now - before) * 1e-9
        before = now
    if is_over(state):
        returns(rules, state, table.returns)
    return actions, draws, is_over(state)


class Played(NamedTuple):
    """A whole game, with its actions and draws by name."""

    actions: list[str]
    draws: list[str]
    returns: list[float]
    opening: int  # the actions before the agents took over
    # By seat, those of the agents.
    turns: list[int]
    seconds: list[float]


class Autoplayer:
    """It looks at no time limit. Between actions, it sees Ctrl-C."""

    _play: Any = None
    _start: State | None = None  # the games of a deal share one

    def __init__(self, game: Game) -> None:
        seats, self._history = game.num_players, new_history()
        self._table = Table(
            rules=game._rules,
            state=copy_of(game._start),
            progress=Progress.new(),
            opening=self._history.view(ActionHistory.dtype)[0],
            clock=CLOCK,
            seeds=np.zeros(seats, np.uint64),
            turns=np.zeros(seats, np.int64),
            seconds=np.zeros(seats),
            returns=np.zeros(seats),
            actions=np.zeros(_SLICE, np.intp),
            items=np.zeros(_SLICE, np.intp),
        )
        self._action_names = np.array(game._action_names, object)
        self._item_names = np.array(game.items, object)

    def prepare(self, example: CompiledAgent) -> None:
        """Compile now. One compilation serves all agents and numbers of players."""
        cells = Direct(self._table.state), Direct(Rng.array(1))
        self._play = play_on.bind(self._table, (example,) * MAX_SEATS, *cells, True)

    def finish(self, start: State, agents: Sequence[CompiledAgent], seeds: Sequence[int]) -> Played:
        """Play on from a state, which must not change, as `reset(seed)` and `act` would."""
        if self._play is None:
            self.prepare(agents[0])
        if start is not self._start:
            self._start, self._deal = start, start.draws
            self._opening = [self._action_names[action] for _, action in start._history]
            note_actions(self._history, start._history, 0, len(start._history))
        table, seated = self._table, (*agents, *agents)[:MAX_SEATS]
        table.seeds[:] = seeds
        actions, draws, is_new, has_ended = self._opening.copy(), self._deal.copy(), True, False
        while not has_ended:
            acted, drawn, has_ended = self._play(table, seated, start._cell, start._rng, is_new)
            actions += self._action_names.take(table.actions[:acted]).tolist()
            draws += self._item_names.take(table.items[:drawn]).tolist() if drawn else ()
            is_new = False
        turns, seconds = table.turns.tolist(), table.seconds.tolist()
        return Played(actions, draws, table.returns.tolist(), len(self._opening), turns, seconds)
