"""What an agent makes of a position: how it rates each action, and each seat's chances."""

import math
import threading
from typing import Any, NamedTuple, Self

from cornered.agents.network.predictor import expected_shares, load_network
from cornered.agents.network.weights import trained_weights_beat_mcts
from cornered.agents.search.analysis import Analysis
from cornered.agents.search.treesearch import TreeSearcher
from cornered.engine.game import Game
from cornered.engine.state import State
from cornered.engine.view import View
from cornered.experiments.analysis.reviewers import ActionReview, Analyst
from cornered.experiments.board.catalogue import Player, built_in, strongest
from cornered.experiments.stats.scales import shares_in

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
    return Advice(label, analysis.action, heat, _chances(view, analysis))


def _chances(view: View, analysis: Analysis) -> list[float]:
    """A search values only its own seat. The game's evaluation shares out the rest."""
    state = view.sample(0)
    state.apply(analysis.action)
    returns = state.evaluate()
    guesses = shares_in(returns)
    if analysis.value is not None:
        returns[view.seat] = min(max(analysis.value, -1), 1)
    own = max(shares_in(returns)[view.seat], 0)
    rivals = [seat for seat, rank in enumerate(state.ranks()) if rank == 1 and seat != view.seat]
    weights = {seat: max(guesses[seat], 1e-9) for seat in rivals}
    chances = {seat: (1 - own) * each / sum(weights.values()) for seat, each in weights.items()}
    chances[view.seat] = own if rivals else 1
    return [chances.get(seat, 0) for seat in range(len(returns))]


class Adviser:
    """An agent that takes no seat. It sees only what the seat to act may know."""

    def __init__(self, player: Player) -> None:
        self.label = player.label
        self._analyst = Analyst(player.build(), player.label, seed=1)
        self._lock = threading.Lock()

    @classmethod
    def usual(cls, game: Game) -> Self:
        return cls(built_in(f"{strongest(game)}:sims={_SIMS}", game))

    def review_action(self, state: State, action: int) -> ActionReview | None:
        with self._lock:
            return self._analyst.review_action(state, action)

    def consider(self, state: State) -> Advice:
        with self._lock:
            analysis = self._analyst.analyse(state)
        assert state.player is not None
        view = state.view(state.player)
        return advice_of(self.label, self._analyst.agent, view, analysis)


class Judge:
    """Gives all seats' chances in the same way at every turn, whoever is to act.

    A search cannot: it values only the seat to act. So an adviser judges only games for two.
    """

    def __init__(self, game: Game, adviser: Adviser | None = None) -> None:
        self._adviser = adviser if game.num_players == 2 else None
        self._network = None
        if self._adviser is not None:
            self.label = self._adviser.label
        elif trained_weights_beat_mcts(game):
            self._network = load_network(game, transfer=True)
            self.label = "the value network"
        else:
            self.label = "the game's evaluation function"

    def chances(self, state: State) -> list[float]:
        if self._adviser is not None:
            return self._adviser.consider(state).chances
        if self._network is None:
            return shares_in(state.evaluate())
        return expected_shares(self._network, state)
