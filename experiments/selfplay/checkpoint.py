"""All that a run needs to go on, in one safetensors file. Unlike a pickle, it runs no code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from cornered.agents.weights import Header, check_tensors, encode_weights, other_rules, read_weights
from cornered.engine.errors import CorneredError, damaged
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.experiments.selfplay.decisions import Decision
from cornered.experiments.selfplay.ratings import Point
from cornered.experiments.selfplay.settings import Settings

KIND, FORMAT = "selfplay checkpoint", 1

_FIELDS = "luck", "action", "begins_game", "favourites", "odds", "shares"


class Progress(Header, frozen=True, kw_only=True):
    rounds: Annotated[int, Meta(ge=0)]
    seconds: Annotated[float, Meta(ge=0)]
    losses: tuple[float, float] | None  # of the last round
    curve: Annotated[list[Point], Meta(min_length=1)]


def encode_checkpoint(progress: Progress, memory: Mapping[str, Array], decisions: Array) -> bytes:
    fields = {f"decisions/{name}": decisions[name] for name in _FIELDS}
    return encode_weights(progress, {**memory, **fields})


def read_progress(path: Path) -> Progress:
    return read_weights(path, KIND, FORMAT, Progress)[0]


def read_checkpoint(
    path: Path, game: Game, settings: Settings, like: Mapping[str, Array]
) -> tuple[Progress, dict[str, Array], Array]:
    """The progress, a learner's memory that is shaped like the given one, and the decisions."""
    progress, tensors = read_weights(path, KIND, FORMAT, Progress)
    if difference := other_rules(progress.game, game):
        raise CorneredError(f"{path} is for other rules: {difference}")
    if not all(point.fits(game.num_players) for point in progress.curve):
        raise damaged(path, "its matches do not fit the game")
    check_tensors(path, tensors, {name: each.shape for name, each in like.items()})
    decisions = Decision.array(min(progress.rounds, settings.window) * settings.decisions)
    for name in _FIELDS:
        field, key = decisions[name], f"decisions/{name}"
        check_tensors(path, tensors, {key: field.shape}, field.dtype.type)
        field[:] = tensors[key]
    return progress, tensors, decisions
