"""The files of a self-play run. Unlike a pickle, its safetensors checkpoint runs no code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from cornered.agents.network.weights import Weights
from cornered.agents.weights import NET_FILE, Header, check_tensors, encode_weights, read_weights
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.util.errors import damaged
from cornered.experiments.training.resuming import (
    MAX_CHECKPOINT_BYTES,
    ResumableFolder,
    read_checkpoint_file,
)
from cornered.experiments.training.selfplay.buffer import Decision
from cornered.experiments.training.selfplay.ratings import RatingPoint
from cornered.experiments.training.selfplay.results import SelfplayResults
from cornered.experiments.training.selfplay.settings import FORMAT as SETTINGS_FORMAT
from cornered.experiments.training.selfplay.settings import SelfplaySettings

KIND, FORMAT = "selfplay checkpoint", 1

_FIELDS = "luck", "action", "begins_game", "favourites", "odds", "shares"

SETTINGS = "selfplay.json"


class SelfplayCheckpoint(Header, frozen=True, kw_only=True):
    rounds: Annotated[int, Meta(ge=0)]
    seconds: Annotated[float, Meta(ge=0)]
    losses: tuple[float, float] | None  # of the last round
    curve: Annotated[list[RatingPoint], Meta(min_length=1)]


def encode_checkpoint(
    progress: SelfplayCheckpoint, memory: Mapping[str, Array], decisions: Array
) -> bytes:
    fields = {f"decisions/{name}": decisions[name] for name in _FIELDS}
    return encode_weights(progress, {**memory, **fields})


def read_progress(path: Path) -> SelfplayCheckpoint:
    return read_weights(path, {KIND: SelfplayCheckpoint}, MAX_CHECKPOINT_BYTES)[0]


def read_checkpoint(
    path: Path, game: Game, settings: SelfplaySettings, like: Mapping[str, Array]
) -> tuple[SelfplayCheckpoint, dict[str, Array], Array]:
    """The progress, a learner's memory that is shaped like the given one, and the decisions."""
    progress, tensors = read_checkpoint_file(path, KIND, SelfplayCheckpoint, game)
    if not all(point.fits(game.num_players) for point in progress.curve):
        raise damaged(path, "its matches do not fit the game")
    check_tensors(path, tensors, {name: each.shape for name, each in like.items()})
    decisions = Decision.array(min(progress.rounds, settings.window) * settings.decisions)
    for name in _FIELDS:
        field, key = decisions[name], f"decisions/{name}"
        check_tensors(path, tensors, {key: field.shape}, field.dtype.type)
        field[:] = tensors[key]
    return progress, tensors, decisions


class SelfplayFolder(ResumableFolder[SelfplaySettings]):
    _weights_file, _weights_noun = NET_FILE, "network"
    _curve_name = "rating"
    _packages = ("torch",)

    def __init__(self, path: Path, game: Game) -> None:
        super().__init__(path, "a self-play job", SETTINGS, (SelfplaySettings, SETTINGS_FORMAT))
        self._game = game

    def save_state(
        self, progress: SelfplayCheckpoint, memory: Mapping[str, Array], decisions: Array
    ) -> None:
        self._write_checkpoint(encode_checkpoint(progress, memory, decisions))

    def save_results(self, weights: Weights, curve: list[RatingPoint]) -> None:
        self._write_results(weights.encode(), SelfplayResults(self._game, self.path, curve))
