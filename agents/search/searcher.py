"""What all searching agents share: seeds, the clock and reports, in Python and in compiled code."""

import threading
from abc import abstractmethod
from time import perf_counter
from typing import Any, Self, TypeVar

from cornered.agents.search.analysis import Analysis
from cornered.agents.search.budget import (
    MOST_WORK,
    TurnClock,
    allocating,
    checked_seconds,
    seconds_for_turn,
)
from cornered.agents.search.options import RemembersOptions
from cornered.engine.game import Game
from cornered.engine.internal import actions_since, rules_array, start_array, state_array
from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.record import Array, Int64, UInt64
from cornered.engine.kernels.interface import actions_left
from cornered.engine.kernels.seeds import NONE, derive_word
from cornered.engine.players.compiled import ActionHistory, AgentState, AgentView, BuiltInAgent
from cornered.engine.util.errors import CorneredError, shown
from cornered.engine.util.seeds import derive_seed
from cornered.engine.view import View

Count = TypeVar("Count", bound=int | None)


def choices_in(view: View) -> list[int]:
    """The legal actions, or an error that says why there are none."""
    if not isinstance(view, View):
        raise CorneredError(f"an agent needs state.view(seat), not {shown(view)}")
    if legal := view.legal_actions():
        return legal
    if view.is_over:
        raise CorneredError("the game is over, so there is no action to choose")
    if view.is_chance:
        raise CorneredError(f"seat {view.player} must draw before anyone acts")
    raise CorneredError(f"this is seat {view.seat}'s view, but seat {view.player} is to act")


@entry
def count_actions_left(rules: Array, state: Array) -> int:
    return actions_left(rules[0], state[0])


class Searcher(RemembersOptions, BuiltInAgent):
    """A subclass builds its memory in `_load`, and thinks in `_search`."""

    _memory: Any  # for `_game`; left out of pickles, and built again when it is needed

    def __init__(self, ms: float | None, has_budget: bool) -> None:
        self._clock = None if ms is None else TurnClock(checked_seconds(ms))
        self._has_budget = has_budget  # without one it shares out the bank, if the game has one
        self._turn_clock = self._clock
        self._game: Game | None = None
        self._lock = threading.RLock()  # searches release the GIL, and there is one memory
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """Forget all earlier play, and take a new seed."""
        self._seed = derive_seed(seed)
        self._searches = self._turns = 0
        self._previous: View | None = None  # the view of the last action
        self._seconds: float | None = None  # of the last search, if it chose the last action

    def prepare(self, game: Game) -> None:
        """Compile and allocate now. Otherwise the first action does, before its clock starts."""
        with self._lock:
            if game is self._game or game == self._game:
                return
            self._game = self._memory = self._previous = self._seconds = None
            with allocating():
                self._memory = self._load(game)
            if self._clock is not None or not self._has_budget:
                count_actions_left.bind(rules_array(game), start_array(game))
            game.new_state(0).view(0).legal_actions()  # which `act` asks for
            self._game = game

    def act(self, view: View) -> int:
        """The action to play. One that is forced is returned at once, with no search."""
        legal = choices_in(view)
        with self._lock:
            self.prepare(view.game)
            started = perf_counter()
            if not self._continues_turn(view):
                self._start_turn()
                bank = None if self._has_budget else view.bank()
                self._turn_clock = (
                    self._clock if bank is None else TurnClock(seconds_for_turn(view, bank))
                )
            clock = self._turn_clock
            if len(legal) == 1:
                action, self._seconds = legal[0], None
            else:
                deadline = None if clock is None else started + self._allowance(clock, view)
                action = self._run_search(view, deadline, in_full=False)
                self._seconds = perf_counter() - started
            self._previous = view
            if clock is not None:
                clock.charge(perf_counter() - started)
            return action

    def analyse(self, view: View) -> Analysis:
        """Search with the whole budget, and give every action a value where it can."""
        choices_in(view)
        with self._lock:
            self.prepare(view.game)
            started = perf_counter()
            self._start_turn()
            self._previous = None
            deadline = None if self._clock is None else started + self._clock.allowance(1)
            self._run_search(view, deadline, in_full=True)
            self._seconds = perf_counter() - started
            return self._report(self._seconds)

    @property
    def analysis(self) -> Analysis | None:
        """The search behind the last action, or None if there was none."""
        with self._lock:
            return None if self._seconds is None else self._report(self._seconds)

    @abstractmethod
    def _load(self, game: Game) -> Any:
        """Allocate the memory for a game, and compile all that a search calls."""

    @abstractmethod
    def _search(self, view: View, deadline: float | None, in_full: bool) -> int:
        """The best action found by the deadline, or within the limit on simulations or nodes."""

    @abstractmethod
    def _report(self, seconds: float) -> Analysis:
        """What the last search found."""

    def _shared_copy(self, game: Game) -> Self:
        self.prepare(game)
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    def _eagerness(self, view: View) -> float:
        """How many times as long this action should get as each later one of its turn."""
        return 1

    def _work_limit(self, count: Count, deadline: float | None) -> Count | int:
        """The default count of simulations or nodes gives way to a share of the bank."""
        return count if self._has_budget or deadline is None else MOST_WORK

    def _run_search(self, view: View, deadline: float | None, in_full: bool) -> int:
        self._searches += 1
        self._seconds = None
        return self._search(view, deadline, in_full)

    def _start_turn(self) -> None:
        self._turns += 1
        if self._clock is not None:
            self._clock.start_turn()

    def _continues_turn(self, view: View) -> bool:
        before = self._previous
        return (
            before is not None
            and (before.seat, before.turn) == (view.seat, view.turn)
            and len(actions_since(before, view)) == 1
        )

    def _allowance(self, clock: TurnClock, view: View) -> float:
        steps = count_actions_left(rules_array(view.game), state_array(view))
        limit = view.time_left()
        allowance = clock.allowance(steps, self._eagerness(view))
        return allowance if limit is None else min(allowance, 0.9 * limit / steps)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(["_game", "_lock", "_memory", "_previous", "_seconds"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())


def analysis_for(agent: object, view: View) -> Analysis | None:
    """That of the action just chosen. A user's subclass may have chosen it without a search."""
    if isinstance(agent, Searcher) and agent._previous not in (None, view):  # noqa: SLF001
        return None
    analysis = getattr(agent, "analysis", None)
    return analysis if isinstance(analysis, Analysis) and analysis.candidates else None


class SearcherState(AgentState):
    """A `Searcher`'s counts of its turns and searches, for a copy in compiled code."""

    seed: UInt64
    searches: Int64
    turns: Int64
    latest_turn: Int64  # the game's turn at its latest action,
    latest_place: Int64  # and that action's place in the history


@kernel
def restart_searcher(agent: SearcherState, seed: UInt64) -> None:
    agent.seed = derive_word(seed, NONE, NONE, NONE)
    agent.searches = agent.turns = 0
    agent.latest_turn = NONE


@kernel
def must_search(agent: SearcherState, view: AgentView, count: int, history: ActionHistory) -> bool:
    """Note that the copy is to act, and say whether it has a choice."""
    turn = view.seen[0].turn
    agent.turns += agent.latest_turn != turn or agent.latest_place + 1 != history.length
    agent.latest_turn, agent.latest_place = turn, history.length
    agent.searches += count > 1
    return count > 1
