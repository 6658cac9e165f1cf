"""Reads each game's levels from `levels.toml`, and their ratings from `ratings.json`."""

import functools
from pathlib import Path

import msgspec

from cornered.engine.game import Game
from cornered.engine.registry import has_default_rules, short_spec
from cornered.engine.util.errors import CorneredError, short_repr

_FOLDER = Path(__file__).resolve().parent  # an editable install is a tree of links
RATINGS = _FOLDER / "ratings.json"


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
