"""The agent `random`: every legal action is equally likely. It never changes between releases."""

from typing import Any

from cornered.agents.search.searcher import choices_in
from cornered.engine.game import Game
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.record import Array, UInt64
from cornered.engine.jit.rng import Rng, random_below, rng_cell
from cornered.engine.kernels.seeds import NONE, derive_word
from cornered.engine.players.compiled import (
    ActionHistory,
    AgentState,
    AgentView,
    BuiltInAgent,
    choose,
    restart,
)
from cornered.engine.view import View


@entry
def pick_among(rng: Array, count: int) -> int:
    return random_below(rng[0], count)


class RandomState(AgentState):
    rng: Rng


@restart.register(RandomState)
def restart_random(agent: RandomState, seed: UInt64) -> None:
    agent.rng.counter = derive_word(seed, NONE, NONE, NONE)


@choose.register(RandomState)
def choose_at_random(
    agent: RandomState, _: Any, view: AgentView, count: int, history: ActionHistory
) -> int:
    return int(view.legal[random_below(agent.rng, count)])


class RandomAgent(BuiltInAgent):
    _is_slow = False

    def __init__(self) -> None:
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        self._rng = rng_cell(seed)

    def prepare(self, game: Game) -> None:
        pick_among.bind(self._rng, 1)

    def act(self, view: View) -> int:
        legal = choices_in(view)
        return legal[pick_among(self._rng, len(legal))]

    def _action_probabilities(self, view: View) -> dict[int, float]:
        legal = choices_in(view)
        return dict.fromkeys(legal, 1 / len(legal))

    def _compiled(self, game: Game, copies: int, threads: int) -> tuple[type[AgentState], Any]:
        return RandomState, 0

    def _shared_copy(self, game: Game) -> "RandomAgent":
        return RandomAgent()
