"""What all searching agents share: their options, the slices in which they search, and reports."""

import functools
import inspect
import os
from abc import abstractmethod
from dataclasses import dataclass
from numbers import Real
from time import perf_counter
from typing import Any

from cornered.agents.search.budget import (
    MOST_WORK,
    TimePlan,
    TurnClock,
    allocating,
    checked_seconds,
    run_in_slices,
    seconds_for_turn,
)
from cornered.engine.game import Game
from cornered.engine.internal import state_array
from cornered.engine.jit.compiler import kernel
from cornered.engine.kernels.interface import actions_left
from cornered.engine.players.compiled import (
    ANALYSE,
    BEGIN,
    FINISH,
    RUN,
    SEARCHED,
    UNDECIDED,
    ActionHistory,
    AgentState,
    BuiltInAgent,
    Workspace,
)
from cornered.engine.util.checks import normalise, options_for
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.specs import format_spec
from cornered.engine.view import View, choices_in

AUTO = "auto"


# An agent remembers the options that it was given, since runs label it by them.


class RemembersOptions:
    """Notes the arguments of a subclass's constructor, whatever it then does with them."""

    given_options: dict[str, Any]  # defaults aside; a function stands as its name

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        build = cls.__init__

        @functools.wraps(build)
        def remembering(self: RemembersOptions, *args: Any, **kwargs: Any) -> None:
            if cls is not type(self) and not args:  # a subclass passes on what it does not know
                kwargs = options_for(type(self).__name__, functools.partial(build, self), kwargs)
            build(self, *args, **kwargs)
            if cls is type(self) and "_lock" not in vars(self):
                raise CorneredError(f"{cls.__name__}.__init__ must call super().__init__")
            # The outermost constructor finishes last, so its arguments are those that stay.
            self.given_options = _plain_options(
                inspect.signature(build).bind(self, *args, **kwargs)
            )

        cls.__init__ = remembering  # type: ignore[method-assign, assignment]

    def __repr__(self) -> str:
        return format_spec(type(self).__name__, self.given_options)


def _plain_options(call: inspect.BoundArguments) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for name, value in list(call.arguments.items())[1:]:
        parameter = call.signature.parameters[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            given |= value
        elif repr(value) != repr(parameter.default):
            given[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return {
        name: getattr(value, "__name__", type(value).__name__) if callable(value) else value
        for name, value in given.items()
        if name != "label" and (callable(value) or isinstance(value, Real | str | None))
    }


def is_auto(value: object) -> bool:
    return isinstance(value, str) and normalise(value) == AUTO


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One legal action, as the search saw it."""

    action: int
    value: float | None  # the expected return of the seat to act; None if not worked out
    visits: int  # simulations, or for minimax nodes, that began with it
    line: tuple[int, ...]  # the play expected from here, this action first
    proven: bool  # whether the value is exact
    probability: float | None = None  # by the policy, if a network guides the search


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """One search. Its `action`, `value`, `line` and `proven` are those of the best candidate."""

    candidates: tuple[Candidate, ...]  # every legal action, best first
    depth: int  # in turns: the last depth that minimax completed, or the deepest simulation
    nodes: int  # positions for minimax, simulations for tree search
    seconds: float
    returns: tuple[float, ...] | None = None  # expected after the best action, by seat

    @property
    def action(self) -> int:
        return self.candidates[0].action

    @property
    def value(self) -> float | None:
        return self.candidates[0].value

    @property
    def line(self) -> tuple[int, ...]:
        return self.candidates[0].line

    @property
    def proven(self) -> bool:
        return self.candidates[0].proven

    @property
    def visits(self) -> dict[int, int]:
        return {candidate.action: candidate.visits for candidate in self.candidates}


@kernel
def must_search(work: Workspace, agent: AgentState, history: ActionHistory) -> bool:
    """Note that the copy is to act, and say whether it has a choice."""
    choice, turn = work.choice, work.seen.turn
    goes_on = agent.latest_turn == turn and agent.latest_place + 1 == history.length
    agent.turns += choice.is_analysis or not (agent.turns and goes_on)
    agent.latest_turn, agent.latest_place = -1 if choice.is_analysis else turn, history.length
    choice.actions_left = actions_left(work.rules, work.seen)
    has_choice = choice.count > 1 or choice.is_analysis
    agent.searches += has_choice
    return has_choice


class Searcher(RemembersOptions, BuiltInAgent):
    _first_slice = 2
    _stretches_time = False  # on a bank, by how settled the root is
    _plan: TimePlan | None = None  # of the search at hand, if it does

    def __init__(self, ms: float | None, has_budget: bool) -> None:
        self._clock = None if ms is None else TurnClock(checked_seconds(ms))
        self._has_budget = has_budget  # without one it shares out the bank, if the game has one
        self._needs_python = ms is not None
        super().__init__()

    def reset(self, seed: int | None = None) -> None:
        """Forget all earlier play, and take a new seed."""
        super().reset(seed)
        self._turn_clock, self._clocked_turn = self._clock, 0
        self._previous: View | None = None  # the view of the last action
        self._seconds: float | None = None  # of the last search, if it chose the last action

    def act(self, view: View) -> int:
        """The action to play. One that is forced is returned at once, with no search."""
        choices_in(view)
        with self._lock:
            if view.game is not self._game:
                self.prepare(view.game)
            started = perf_counter()
            action, clock = self._begin(view, BEGIN), self._clock_for(view)
            if action == UNDECIDED:
                deadline = None if clock is None else self._deadline(clock, view, started)
                action = self._search(view, deadline)
                self._seconds = perf_counter() - started
            self._previous = view
            if clock is not None:
                clock.charge(self._plan.seconds if self._plan else perf_counter() - started)
            return action

    def analyse(self, view: View) -> Analysis:
        """Search with the whole budget, and give every action a value where it can."""
        choices_in(view)
        with self._lock:
            self.prepare(view.game)
            started, clock = perf_counter(), self._clock
            self._begin(view, BEGIN | ANALYSE)
            if clock is not None:
                clock.start_turn()
            self._search(view, None if clock is None else started + clock.allowance(1))
            self._seconds = perf_counter() - started
            return self._report(self._seconds)

    @property
    def analysis(self) -> Analysis | None:
        """The search behind the last action, or None if there was none."""
        with self._lock:
            return None if self._seconds is None else self._report(self._seconds)

    @abstractmethod
    def _report(self, seconds: float) -> Analysis:
        """What the last search found."""

    def _load(self, game: Game) -> None:
        self._previous = self._seconds = None
        with allocating():
            super()._load(game)

    def _begin(self, view: View, steps: int) -> int:
        self._previous = self._seconds = self._plan = None
        self._note_history(view)
        return self._step(self._work, view, steps)

    def _search(self, view: View, deadline: float | None) -> int:
        """The best action found by the deadline, or within the limit on simulations or nodes."""
        work = self._work
        run_in_slices(
            lambda amount: self._run(work, view, amount),
            self._work_limit(deadline),
            deadline,
            self._first_slice,
        )
        return self._step(work, view, FINISH)

    def _run(self, work: Any, view: View, amount: int) -> bool:
        return self._step(work, view, RUN, amount) == SEARCHED

    def _step(self, work: Workspace, view: View, steps: int, amount: int = 0) -> int:
        return self._think(work, self._state, state_array(view), self._history, steps, amount)

    def _work_limit(self, deadline: float | None) -> int:
        """The default count of simulations or nodes gives way to a share of the bank."""
        return self._work.limit if self._has_budget or deadline is None else MOST_WORK

    def _eagerness(self, view: View) -> float:
        """How many times as long this action should get as each later one of its turn."""
        return 1

    def _clock_for(self, view: View) -> TurnClock | None:
        bank = None if self._has_budget else view.bank()
        if bank is None and self._clock is None:
            return None
        if (turn := self._state["turns"].item()) != self._clocked_turn:
            self._clocked_turn = turn
            self._turn_clock = self._clock or TurnClock(seconds_for_turn(view, bank or 0))
            self._turn_clock.start_turn()
        return self._turn_clock

    def _deadline(self, clock: TurnClock, view: View, started: float) -> float:
        steps, limit = int(self._work.choice["actions_left"]), view.time_left()
        allowance = clock.allowance(steps, self._eagerness(view))
        allowance = allowance if limit is None else min(allowance, 0.9 * limit / steps)
        if self._stretches_time and clock is not self._clock:
            self._plan = TimePlan(started, allowance)
            return started + self._plan.longest(view, steps)
        return started + allowance

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_previous": None, "_seconds": None}


def analysis_for(agent: object, view: View) -> Analysis | None:
    """That of the action just chosen. A user's subclass may have chosen it without a search."""
    if isinstance(agent, Searcher) and agent._previous not in (None, view):  # noqa: SLF001
        return None
    analysis = getattr(agent, "analysis", None)
    return analysis if isinstance(analysis, Analysis) and analysis.candidates else None
