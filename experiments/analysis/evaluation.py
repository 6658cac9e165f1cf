"""The two ways to find each seat's chances in a position: a searching agent, and the solver."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from cornered.agents import Analysis, Solution, solve
from cornered.engine.players.agent import Adapter
from cornered.engine.state import State
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.view import View
from cornered.experiments.stats.scales import shares_in


class Evaluation(NamedTuple):
    """From what the seat to act may know."""

    chances: list[float]  # each seat's expected share of the win
    line: tuple[int, ...]  # the best actions of this turn, as far as they are known
    is_proven: bool = False


class Analyst:
    """An agent that can analyse. Each position is searched afresh, with the same seed."""

    def __init__(self, agent: Any, label: str, seed: int = 1) -> None:
        self.agent, self.label, self._seed = agent, label, seed
        if not callable(getattr(self.agent, "analyse", None)):
            raise CorneredError(
                f"the agent {short_repr(label)} cannot analyse; choose mcts, minimax, net, uct or "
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
            raise CorneredError(
                f"analyse(view) must return an Analysis, not {short_repr(analysis)}"
            )
        return analysis

    def evaluate(self, state: State) -> Evaluation:
        analysis = self.analyse(state)
        assert state.player is not None
        return Evaluation(chances_in(analysis, state.view(state.player)), (analysis.action,))


@dataclass(frozen=True)
class Prover:
    """The solver, with its limits for each position."""

    nodes: int | None
    ms: float | None
    mb: float

    def solve(self, state: State) -> Solution:
        return solve(state, nodes=self.nodes, ms=self.ms, mb=self.mb)

    def evaluate(self, state: State) -> Evaluation | None:
        if (solution := self.solve(state)).value is None:
            return None
        value = solution.value if state.player == 0 else -solution.value
        return Evaluation(shares_in([value, -value]), solution.line, is_proven=True)


def chances_in(analysis: Analysis, view: View) -> list[float]:
    """If a search values only its own seat, the game's evaluation shares out the rest."""
    if analysis.returns is not None:
        return shares_in(analysis.returns)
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
