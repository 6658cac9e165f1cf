"""The agent `random`: every legal action is equally likely. It never changes between releases."""

from cornered.engine.game import Game
from cornered.engine.jit.rng import random_below
from cornered.engine.players.compiled import (
    ActionHistory,
    AgentState,
    BuiltInAgent,
    Workspace,
    begin,
)
from cornered.engine.view import View, choices_in


class RandomWorkspace(Workspace):
    pass


@begin.register(RandomWorkspace)
def choose_at_random(work: RandomWorkspace, agent: AgentState, history: ActionHistory) -> int:
    return int(work.legal[random_below(agent.rng, work.choice.count)])


class RandomAgent(BuiltInAgent):
    def _workspace(self, game: Game, copies: int = 1, threads: int = 1) -> Workspace:
        return RandomWorkspace.of(game)

    def _action_probabilities(self, view: View) -> dict[int, float]:
        legal = choices_in(view)
        return dict.fromkeys(legal, 1 / len(legal))
