"""A level of the ladder is `net`, with a network and options that never change.

In a game without chance its first turn is random, or the strongest levels would often repeat a
game. Rated games begin after such turns.
"""

from typing import Any

from cornered.agents.ladder.levels import FrozenNetwork, ladder_of, ladders
from cornered.agents.net.agent import Net
from cornered.agents.net.compiled import NetState, NetWorkspace, choose_by_net, restart_net
from cornered.agents.network.weights import Weights, included_weights
from cornered.agents.search.searcher import choices_in
from cornered.agents.search.tree import Tree
from cornered.engine.game import Game
from cornered.engine.jit.bits import unsigned
from cornered.engine.kernels.seeds import NONE, derive_word
from cornered.engine.players.compiled import ActionHistory, AgentState, AgentView, choose, restart
from cornered.engine.util.checks import whole
from cornered.engine.util.errors import damaged
from cornered.engine.util.seeds import derive_seed
from cornered.engine.view import View

_MB = 64  # which no level fills, so that memory never decides an action


class LadderState(NetState):
    pass


restart.register(LadderState)(restart_net)


@choose.register(LadderState)
def choose_by_level(
    agent: LadderState, work: NetWorkspace, view: AgentView, count: int, history: ActionHistory
) -> int:
    rules = view.rules[0]
    if rules.has_chance or view.seen[0].turn >= rules.players:
        return choose_by_net(agent, work, view, count, history)
    return int(view.legal[derive_word(agent.seed, NONE, count, NONE) % unsigned(count)])


class Ladder(Net):
    def __init__(self, *, level: int) -> None:
        super().__init__(sims=0, mb=_MB)
        most = max(len(ladder.levels) for ladder in ladders().values())
        self._is_slow = level > 10
        self._level = whole("level", level, 1, most)

    def act(self, view: View) -> int:
        legal, game = choices_in(view), view.game
        if game.has_chance or view.turn >= game.num_players:
            return super().act(view)
        self.prepare(game)
        self._seconds = None
        return legal[derive_seed(self._seed, len(legal)) % len(legal)]

    @property
    def has_own_network(self) -> bool:
        return True

    def _weights_for(self, game: Game) -> Weights:
        network = _network_of(game)
        weights = included_weights(network.file)
        if weights.header.sha256 != network.sha256:
            raise damaged(weights.path, "it is not the network that the ladder was rated with")
        return weights

    def _constants(self, game: Game) -> tuple[float, float]:
        network = _network_of(game)
        return network.c, network.blend

    def _load(self, game: Game) -> list[Tree]:
        self._take_options(game)
        return super()._load(game)

    def _compiled(
        self, game: Game, copies: int, threads: int
    ) -> tuple[type[AgentState], Any] | None:
        self._take_options(game)
        self._game = None  # `act` must load its own game's options again
        compiled = super()._compiled(game, copies, 1)
        return compiled and (LadderState, compiled[1])

    def _take_options(self, game: Game) -> None:
        levels = ladder_of(game).levels
        level = levels[whole(f"level, in {game.name},", self._level, 1, len(levels)) - 1]
        self._sims, self._sample = level.sims, level.sample


def _network_of(game: Game) -> FrozenNetwork:
    return ladder_of(game).networks[game.num_players]
