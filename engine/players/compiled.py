"""Agents that are written in kernels: `begin`, `run` and `finish` choose one action.

`act`, environments and tournaments all reach those through one entry, `think`. The class of the
agent's workspace picks their versions. A batch has many copies of one agent, each with its own
`AgentState`. The copies on one thread share the workspace, such as a search tree or a transposition
table, so a copy always plays its whole turn before another begins.
"""

import itertools
import struct
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.compiler import call_at, entry, kernel
from cornered.engine.jit.direct import CLOCK, Direct, clock_ticks, record_in
from cornered.engine.jit.memory import assign
from cornered.engine.jit.record import Array, Bool, Int64, Record, UInt64, copy_of
from cornered.engine.jit.rng import Rng
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import apply, draw, hide, legal_actions, random_item
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules, BaseState, is_over, returns
from cornered.engine.kernels.seeds import NONE, derive_word
from cornered.engine.state import State
from cornered.engine.util.seeds import derive_seed
from cornered.engine.view import View, choices_in

HISTORY_LENGTH = 256

# What `think` is to do, as bits.
BEGIN, RUN, FINISH, HIDE, ANALYSE = (1 << bit for bit in range(5))
# What it answers until there is an action.
UNDECIDED, SEARCHED = -1, -2

# A compiled call cannot see Ctrl-C, so it ends after so many actions or draws, or nanoseconds.
_SLICE, _SLICE_TICKS = 1024, 50_000_000


class ActionHistory(Record):
    """A game's latest actions, in a ring."""

    length: Int64  # of the whole game so far
    actions: Annotated[list[int], np.int16, HISTORY_LENGTH]


_set_length: Any = struct.Struct("q").pack_into
_FIRST_ACTION = 4  # in a history that is seen as int16


def new_history() -> Array:
    """An `ActionHistory` as int16, since Python writes a record slowly."""
    return np.zeros(ActionHistory.dtype.itemsize // 2, np.int16)


def note_actions(history: Array, played: list[tuple[int, int]], noted: int, end: int) -> None:
    """Bring it from one length to the other, with these seats and actions."""
    for place in range(max(noted, end - HISTORY_LENGTH), end):
        history[_FIRST_ACTION + place % HISTORY_LENGTH] = played[place][1]
    _set_length(history, 0, end)


class AgentState(Record):
    """What one copy of an agent remembers between its actions."""

    number: Int64  # among the copies that share a workspace
    rng: Rng  # a search only reads it, as its seed
    searches: Int64
    turns: Int64
    latest_turn: Int64  # the game's turn at its latest action,
    latest_place: Int64  # and that action's place in the history
    searched_turn: Int64  # its own count of turns at its latest search


class Choice(Record):
    count: Int64  # of legal actions
    actions_left: Int64  # in the turn, as far as a search can tell
    is_analysis: Bool


class Workspace(Struct):
    """What a copy is shown when it is to act. Each agent's subclass adds its memory."""

    rules: BaseRules
    seen: BaseState  # with all that the seat may not know erased
    legal: Array  # (actions,)
    choice: Choice
    limit: int  # of simulations or nodes for one action

    @classmethod
    def of(cls, game: Game, limit: int = 0, **fields: Any) -> Self:
        seen, legal = copy_of(game._start)[0], np.zeros(game.num_actions, np.int16)
        return cls(game.rules, seen, legal, Choice.new(), limit, **fields)

    def memory(self) -> list[Array]:
        """What its copies have learnt in their games, which a pickle must keep."""
        return []


@kernel
def begin(work: Workspace, agent: AgentState, history: ActionHistory) -> int:
    """The action, or UNDECIDED if a search is now ready to run."""
    return int(work.legal[0])


@kernel
def run(work: Workspace, amount: int) -> bool:
    """Search so many more simulations or nodes, and say whether nothing is left to search."""
    return True


@kernel
def finish(work: Workspace) -> int:
    """The action that the search has chosen so far."""
    return int(work.legal[0])


@entry
def think(work: Workspace, agent: Any, state: Any, history: Any, steps: int, amount: int) -> int:
    if steps & BEGIN:
        work.choice.count = legal_actions(work.rules, record_in(state), work.legal)
        work.choice.is_analysis = steps & ANALYSE != 0
        assign(work.seen, record_in(state))
        if steps & HIDE:
            hide(work.rules, work.seen, work.seen.player)
        action = begin(work, record_in(agent), record_in(history))
        if action != UNDECIDED:
            return action
    is_searched = steps & RUN != 0 and run(work, amount)
    return finish(work) if steps & FINISH else SEARCHED if is_searched else UNDECIDED


def _examples(game: Game, work: Workspace) -> tuple[Any, ...]:
    return work, *map(Direct, (AgentState.array(1), game._start, ActionHistory.array(1))), 0, 0


class BuiltInAgent(ABC):
    """The Python side of such an agent. Its workspace is left out of pickles."""

    _most_work = 0  # simulations or nodes for one action
    _brief_work = 20_000  # as many as Ctrl-C can wait for
    _needs_python = False  # for a clock, threads or a user's function

    _game: Game | None = None
    _work: Any  # for `_game`
    _think: Callable[..., int]

    def __init__(self) -> None:
        self._lock = threading.RLock()  # kernels release the GIL, and there is one workspace
        self._number, self._numbers = 0, itertools.count(1)
        self.reset()

    @property
    def _is_slow(self) -> bool:
        return self._most_work > 0

    def reset(self, seed: int | None = None) -> None:
        """Forget all earlier play, and take a new seed."""
        words = np.zeros(AgentState.dtype.itemsize // 8, np.uint64)
        words[:2] = self._number, derive_seed(seed)
        self._state = np.frombuffer(words, AgentState.dtype)
        self._history, self._noted = new_history(), 0

    def prepare(self, game: Game) -> None:
        """Compile and allocate now. Otherwise the first action does, before its clock starts."""
        with self._lock:
            if game is not self._game and game != self._game:
                self._game = self._work = None
                self._load(game)
                game.new_state(0).view(0).legal_actions()  # which `act` asks for
                self._game = game

    def act(self, view: View) -> int:
        choices_in(view)
        with self._lock:
            if view._game is not self._game:
                self.prepare(view._game)
            return self._think(self._work, self._state, view._cell, self._history, BEGIN, 0)

    @abstractmethod
    def _workspace(self, game: Game, copies: int = 1, threads: int = 1) -> Workspace:
        """For so many copies, on one of so many threads that share the agent's memory."""

    def _load(self, game: Game) -> None:
        self._work = self._workspace(game)
        self._think = think.bind(*_examples(game, self._work))

    def _note_history(self, view: View) -> None:
        """Add the actions since the last view."""
        note_actions(self._history, view._history, self._noted, view._history_seen)
        self._noted = view._history_seen

    def _shared_copy(self, game: Game) -> Self:
        """A copy for play from Python, which shares this agent's workspace."""
        self.prepare(game)
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), _number=next(self._numbers))
        copy.reset()
        return copy

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(["_game", "_work", "_think", "_lock", "_numbers"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())
        self._numbers = itertools.count(self._number + 1)


def is_built_in_agent(agent: object) -> bool:
    """Or a user's subclass of one that plays through our methods alone."""
    if not isinstance(agent, BuiltInAgent) or hasattr(agent, "finish"):
        return False
    methods = (getattr(type(agent), name) for name in ("act", "reset", "prepare"))
    return all(method.__module__.startswith("cornered.") for method in methods)


class CompiledAgent(Struct):
    """An agent's copies on one thread, behind a function pointer. All agents have this one type,
    so whatever plays them is compiled once for each game."""

    function: int
    address: int  # of the workspace
    limit: int
    states: Array
    _work: Workspace
    _arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        # A workspace is large, and most of it can be done without.
        return compile_agent, self._arguments, [self.states, *self._work.memory()]

    def __setstate__(self, kept: list[Array]) -> None:
        for array, values in zip([self.states, *self._work.memory()], kept, strict=True):
            array[:] = values


def compile_agent(agent: Any, game: Game, copies: int, threads: int = 1) -> CompiledAgent | None:
    """So many copies of the agent, on one of so many threads; None if it must play from Python.

    With None for the agent, it is a stand-in that must never be called.
    """
    if agent is None:
        work, function = Workspace.of(game), 0
    elif is_built_in_agent(agent) and not agent._needs_python:
        work = agent._workspace(game, copies, threads)
        function = think.address(*_examples(game, work))
    else:
        return None
    states, arguments = AgentState.array(copies), (agent, game, copies, threads)
    states["number"] = np.arange(copies)
    return CompiledAgent(function, work._address, work.limit, states, work, arguments)


@kernel
def extend(history: ActionHistory, action: int) -> None:
    history.actions[history.length & (HISTORY_LENGTH - 1)] = action
    history.length += 1


@kernel
def action_at(history: ActionHistory, place: int) -> int:
    return history.actions[place & (HISTORY_LENGTH - 1)]


@kernel
def reset(
    agent: CompiledAgent, copy: int, state: BaseState, history: ActionHistory, seed: UInt64
) -> None:
    """A copy's `reset(seed)`."""
    own = agent.states[copy]
    own.rng.counter = derive_word(seed, NONE, NONE, NONE)
    own.searches = own.turns = own.searched_turn = 0


@kernel
def decide(agent: CompiledAgent, copy: int, state: BaseState, history: ActionHistory) -> None:
    """Show a copy what the seat to act may know, and add its choice to the history."""
    steps, own = BEGIN | HIDE | RUN | FINISH, agent.states[copy]
    extend(
        history, call_at(agent.function, (agent.address, own, state, history, steps, agent.limit))
    )


# Finishing a game in compiled code, with a compiled agent in each seat.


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
