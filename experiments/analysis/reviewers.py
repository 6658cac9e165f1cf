"""The two ways to put a value on a position: a searching agent, and the solver."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cornered.agents import Analysis, Solution, solve
from cornered.engine.players.agent import Adapter
from cornered.engine.state import State
from cornered.engine.util.errors import CorneredError, shown


@dataclass(frozen=True)
class ActionReview:
    """What an action gave up, as the seat that played it could have known."""

    best_action: int
    best_value: float
    played_value: float


Reviewer = Callable[[State, int], ActionReview | None]


class Analyst:
    """An agent that can analyse. Each position is searched afresh, with the same seed."""

    def __init__(self, agent: Any, label: str, seed: int) -> None:
        self.agent, self._seed = agent, seed
        if not callable(getattr(self.agent, "analyse", None)):
            raise CorneredError(
                f"the agent {shown(label)} cannot analyse; choose mcts, minimax, net, uct or "
                "greedy, or give yours a method analyse(view)"
            )

    def analyse(self, state: State) -> Analysis:
        if state.player is None:
            raise CorneredError("the game is over, so there is nothing to analyse")
        adapter = Adapter(self.agent)
        adapter.reset(self._seed)
        adapter.prepare(state.game)
        analysis = self.agent.analyse(state.view(state.player))
        if not isinstance(analysis, Analysis):
            raise CorneredError(f"analyse(view) must return an Analysis, not {shown(analysis)}")
        return analysis

    def review_action(self, state: State, action: int) -> ActionReview | None:
        analysis = self.analyse(state)
        played = next((each.value for each in analysis.candidates if each.action == action), None)
        if action != analysis.action and (deeper := self._value_after(state, action)) is not None:
            played = deeper
        if analysis.value is None or played is None:
            return None
        return ActionReview(analysis.action, analysis.value, played)

    def _value_after(self, state: State, action: int) -> float | None:
        """From a search of its own, since a search hardly looks at an action that it dislikes.

        None if that search would know more than the seat did, or would not give the seat's value.
        """
        game, after = state.game, state.clone()
        after.apply(action, draw=False)
        if after.is_over or after.is_chance:
            return None
        is_same_seat = after.player == state.player and after.ranks() == state.ranks()
        if not is_same_seat and (game.has_secrets or game.num_players > 2):
            return None
        value = self.analyse(after).value
        return value if value is None or after.player == state.player else -value


@dataclass(frozen=True)
class Prover:
    """The solver, with its limits for each position."""

    nodes: int | None
    ms: float | None
    mb: float

    def solve(self, state: State) -> Solution:
        return solve(state, nodes=self.nodes, ms=self.ms, mb=self.mb)

    def review_action(self, state: State, action: int) -> ActionReview | None:
        best = self.solve(state)
        if best.value is None or best.action is None or state.player is None:
            return None
        if action == best.action or best.value == -1:
            return ActionReview(action, best.value, best.value)
        after = state.clone()
        after.apply(action)
        if after.is_over:
            return ActionReview(best.action, best.value, after.returns()[state.player])
        value = self.solve(after).value
        if value is None:
            return None
        return ActionReview(
            best.action, best.value, value if after.player == state.player else -value
        )
