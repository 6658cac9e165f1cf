"""The ladder: its levels from `levels.toml`, their ratings from `ratings.json`, and its agent."""

import functools
from pathlib import Path
from typing import Any

import msgspec

from cornered.agents.net.agent import Constants, Net
from cornered.agents.net.search import expand_all
from cornered.agents.network.weights import Weights, included_weights
from cornered.agents.search.reuse import NEXT_ACTION
from cornered.engine.game import Game
from cornered.engine.registry import has_default_rules, short_spec
from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, damaged, short_repr

_FOLDER = Path(__file__).resolve().parent  # an editable install is a tree of links
RATINGS = _FOLDER / "ratings.json"
_MB = 128  # which no level fills, so that memory never decides an action


class Level(msgspec.Struct, frozen=True):
    """The options of `net`."""

    sims: int
    sample: float


class FrozenNetwork(msgspec.Struct, frozen=True):
    players: int
    file: str  # in network/trained/
    sha256: str  # of its tensors
    c: float
    temperature: float = 1.0
    blend: float = 0.0
    first_level: int = 1


class GameLadder(msgspec.Struct, frozen=True):
    levels: list[Level]  # from level 1
    networks: list[FrozenNetwork]  # in the order of their first levels


class Step(msgspec.Struct, frozen=True):
    """A level's lead over the one below it, with its 95% interval."""

    games: int
    elo: float
    low: float
    high: float
    scale: int = 1  # the first version that had it


class Scale(msgspec.Struct, frozen=True):
    """`ratings.json`. Its version grows when levels are added on top."""

    version: int
    seed: int
    steps: dict[str, list[Step]]  # by game


@functools.cache
def ladders() -> dict[str, GameLadder]:
    return msgspec.toml.decode((_FOLDER / "levels.toml").read_bytes(), type=dict[str, GameLadder])


@functools.cache
def scale() -> Scale:
    return msgspec.json.decode(RATINGS.read_bytes(), type=Scale)


def has_ladder(game: Game) -> bool:
    return game.name in ladders() and has_default_rules(game)


def ladder_of(game: Game) -> GameLadder:
    if not has_ladder(game):
        raise CorneredError(
            "the ladder is only for the three games' default rules, not "
            f"{short_repr(short_spec(game))}"
        )
    return ladders()[game.name]


def network_of(game: Game, level: int) -> FrozenNetwork:
    networks = [each for each in ladder_of(game).networks if each.players == game.num_players]
    return [each for each in networks if each.first_level <= level][-1]


def ratings_of(game: Game, version: int | None = None) -> list[int]:
    """By level, on this version of the scale or the newest. Level 0 is `random`."""
    ladder_of(game)
    if game.num_players != 2:
        raise CorneredError(f"the ladder has ratings for 2 players, not for {game.num_players}")
    version = version or scale().version
    leads = [step.elo for step in scale().steps[game.name] if step.scale <= version]
    return [round(sum(leads[:level])) for level in range(len(leads) + 1)]


def spec_of_level(level: int) -> str:
    return f"ladder:level={level}" if level else "random"


class Ladder(Net):
    """A level is `net`, with a network and options that never change.

    In a game without chance its first turn is random, or the strongest levels would often repeat a
    game. Rated games begin after such turns.
    """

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
