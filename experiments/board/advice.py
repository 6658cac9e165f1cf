"""What an agent makes of a position: how it rates each action, and each seat's chances."""

import math
import threading
from typing import Any, NamedTuple, Self

from cornered.agents.network.weights import strongest_spec
from cornered.agents.search.searcher import Analysis
from cornered.agents.search.treesearch import TreeSearcher
from cornered.engine.game import Game
from cornered.engine.state import State
from cornered.engine.view import View
from cornered.experiments.analysis.review import Analyst, chances_in
from cornered.experiments.board.catalogue import Player, built_in

_SIMS = 2000
_TEMPERATURE = 0.1  # a return this much worse is e times less warm


class Advice(NamedTuple):
    agent: str
    action: int
    heat: dict[int, float]  # by action; it sums to 1
    chances: list[float]  # by seat


def advice_of(label: str, agent: Any, view: View, analysis: Analysis) -> Advice:
    if isinstance(agent, TreeSearcher) and not analysis.proven:
        weights = {each.action: float(each.visits) for each in analysis.candidates}
    else:  # the effort that went into an action says nothing of its worth
        values = {e.action: e.value for e in analysis.candidates if e.value is not None}
        best = max(values.values(), default=0)
        weights = {a: math.exp((value - best) / _TEMPERATURE) for a, value in values.items()}
    total = sum(weights.values())
    heat = {a: weight / total for a, weight in weights.items()} if total else {analysis.action: 1.0}
    return Advice(label, analysis.action, heat, chances_in(analysis, view))


class Adviser:
    """An agent that takes no seat. It sees only what the seat to act may know."""

    def __init__(self, player: Player) -> None:
        self._analyst = Analyst(player.build(), player.label)
        self._lock = threading.Lock()

    @classmethod
    def usual(cls, game: Game) -> Self:
        return cls(built_in(strongest_spec(game, _SIMS)))

    def consider(self, state: State) -> Advice:
        with self._lock:
            analysis = self._analyst.analyse(state)
        assert state.player is not None
        view = state.view(state.player)
        return advice_of(self._analyst.label, self._analyst.agent, view, analysis)
