"""A level of the ladder is `net`, with a network and options that never change.

In a game without chance its first turn is random, or the strongest levels would often repeat a
game. Rated games begin after such turns.
"""

from typing import Any

from cornered.agents.ladder.levels import ladder_of, ladders, network_of
from cornered.agents.net.agent import Constants, Net
from cornered.agents.net.search import expand_all
from cornered.agents.network.weights import Weights, included_weights
from cornered.agents.search.reuse import NEXT_ACTION
from cornered.engine.game import Game
from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import damaged

_MB = 128  # which no level fills, so that memory never decides an action


class Ladder(Net):
    _expand, _nodes_a_slot = expand_all, 48

    def __init__(self, *, level: int) -> None:
        super().__init__(sims=0, mb=_MB, quantised=False, belief=False)
        most = max(len(ladder.levels) for ladder in ladders().values())
        self._level, self._reuse = check_int("level", level, 1, most), NEXT_ACTION

    @property
    def has_own_network(self) -> bool:
        return True

    def _weights_for(self, game: Game) -> Weights:
        network = network_of(game, self._level)
        weights = included_weights(network.file)
        if weights.header.sha256 != network.sha256:
            raise damaged(weights.path, "it is not the network that the ladder was rated with")
        return weights

    def _constants(self, game: Game) -> Constants:
        network = network_of(game, self._level)
        return Constants(network.c, network.temperature, network.blend)

    def _fields(self, game: Game, size: int) -> dict[str, Any]:
        levels = ladder_of(game).levels
        level = levels[check_int(f"level, in {game.name},", self._level, 1, len(levels)) - 1]
        self._most_work = level.sims
        own = {"limit": level.sims, "sample": float(level.sample)}
        own["random_turns"] = 0 if game.has_chance else game.num_players
        return super()._fields(game, self._bytes) | own
