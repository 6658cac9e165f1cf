"""Agents that play inside compiled code, and choose there just as their `act` does.

A batch has many copies of one agent. Each has its own `AgentState`, whose class picks the agent's
versions of `restart` and `choose`. The copies on one thread share a workspace, such as a search
tree or a transposition table, so a copy always plays its whole turn before another begins.
"""

from abc import ABC, abstractmethod
from typing import Annotated, Any

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.bits import NOTHING, unsigned
from cornered.engine.jit.compiler import call_at, entry, kernel
from cornered.engine.jit.direct import Direct, record_in
from cornered.engine.jit.memory import assign
from cornered.engine.jit.record import Array, Int64, Record, UInt64, copy_of
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import hide, legal_actions
from cornered.engine.kernels.seats import BaseState
from cornered.engine.players.agent import Agent
from cornered.engine.players.spec import is_ours

HISTORY_LENGTH = 256


class ActionHistory(Record):
    """A game's latest actions, in a ring."""

    length: Int64  # of the whole game so far
    actions: Annotated[list[int], np.int16, HISTORY_LENGTH]


class AgentState(Record):
    """What one copy of an agent remembers between its actions. Each agent has a subclass."""

    number: Int64  # among the copies that share a workspace


class AgentView(Struct):
    """What a copy is shown when it is to act."""

    rules: Array  # one record
    seen: Array  # one state record, with all that the seat may not know erased
    legal: Array  # (actions,) of which `choose` is told how many are filled


class Copies(Struct):
    """An agent's copies on one thread."""

    states: Array
    workspace: Any
    agent_view: AgentView  # Numba reserves the attribute `view`


class CompiledAgent(Struct):
    """`Copies` behind a function pointer. All agents have this one type, so whatever plays them is
    compiled once for each game."""

    function: int
    address: int
    _copies: Copies
    _game: Game

    def __reduce__(self) -> tuple[Any, ...]:
        return _behind_pointer, (self._game, self._copies)


class BuiltInAgent(ABC):
    """What batches ask of the project's own agents. A user's subclass plays through `act`."""

    _is_slow = True  # whether a batch of its choices can take long enough to need Ctrl-C

    @abstractmethod
    def _compiled(
        self, game: Game, copies: int, threads: int
    ) -> tuple[type[AgentState], Any] | None:
        """Its `AgentState` class and one thread's workspace; None if its options need Python."""

    @abstractmethod
    def _shared_copy(self, game: Game) -> Agent:
        """A copy for play from Python, which shares this agent's memory as a workspace."""


def is_built_in_agent(agent: object) -> bool:
    return isinstance(agent, BuiltInAgent) and is_ours(agent)


def new_compiled_agent(
    game: Game, agent_state: type[AgentState], workspace: Any, copies: int
) -> CompiledAgent:
    states = agent_state.array(copies)
    states["number"] = np.arange(copies)
    view = AgentView(game._rules, copy_of(game._start), np.zeros(game.num_actions, np.int16))
    return _behind_pointer(game, Copies(states, workspace, view))


def _behind_pointer(game: Game, copies: Copies) -> CompiledAgent:
    cells = Direct(game._start), Direct(ActionHistory.array(1))
    function = think.address(copies, 0, *cells, 0, unsigned(0))
    return CompiledAgent(function, copies._address, copies, game)


def compile_agent(agent: Any, game: Game, copies: int, threads: int = 1) -> CompiledAgent | None:
    """So many copies of the agent, on one of so many threads; None if it must play from Python."""
    compiled = agent._compiled(game, copies, threads) if is_built_in_agent(agent) else None
    return None if compiled is None else new_compiled_agent(game, compiled[0], compiled[1], copies)


@kernel
def restart(agent_state: AgentState, seed: UInt64) -> None:
    """The agent's `reset`."""


@kernel
def choose(
    agent_state: AgentState, workspace: Any, view: AgentView, count: int, history: ActionHistory
) -> int:
    """The agent's `act`, among the first `count` of `view.legal`."""
    return int(view.legal[0])  # never called: it stands in for a batch with no compiled opponent


@kernel
def extend(history: ActionHistory, action: int) -> None:
    history.actions[history.length & (HISTORY_LENGTH - 1)] = action
    history.length += 1


@kernel
def action_at(history: ActionHistory, place: int) -> int:
    return history.actions[place & (HISTORY_LENGTH - 1)]


@entry
def think(copies: Copies, copy: int, cell: Any, history: Any, steps: int, amount: UInt64) -> int:
    return _think(copies, copy, record_in(cell), record_in(history), steps, amount)


@kernel
def _think(
    copies: Copies, copy: int, state: BaseState, history: ActionHistory, steps: int, amount: UInt64
) -> int:
    if steps == 0:
        restart(copies.states[copy], amount)
        return 0
    view = copies.agent_view
    count = legal_actions(view.rules[0], state, view.legal)
    assign(view.seen[0], state)
    hide(view.rules[0], view.seen[0], state.player)
    return choose(copies.states[copy], copies.workspace, view, count, history)


@kernel
def reset(
    agent: CompiledAgent, copy: int, state: BaseState, history: ActionHistory, seed: UInt64
) -> None:
    """A copy's `reset(seed)`."""
    call_at(agent.function, (agent.address, copy, state, history, 0, unsigned(seed)))


@kernel
def decide(agent: CompiledAgent, copy: int, state: BaseState, history: ActionHistory) -> None:
    """Show a copy what the seat to act may know, and add its choice to the history."""
    extend(history, call_at(agent.function, (agent.address, copy, state, history, 1, NOTHING)))
