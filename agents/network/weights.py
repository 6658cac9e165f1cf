"""A network's weights file, and the ones that come with Cornered."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Meta, field

from cornered.agents.network.layout import (
    MAX_BLOCKS,
    MAX_WIDTH,
    blocks_in,
    latest_feature_set,
    layout_of,
    shapes_of,
)
from cornered.agents.network.model import Network, new_network
from cornered.agents.network.quantised import quantise
from cornered.agents.network.transfer import source_game, transferred, with_sight_of
from cornered.agents.weights import (
    NET_FILE,
    POLICY_FILE,
    Header,
    check_tensors,
    encode_weights,
    file_in,
    other_rules,
    read_weights,
)
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.jit.simd_floats import LANES
from cornered.engine.registry import changed_options, has_default_rules, short_spec
from cornered.engine.util.errors import CorneredError, damaged
from cornered.engine.util.printing import for_shell

KIND, FORMAT = "selfplay network", 3  # whichever trainer wrote it
_TRAINED = Path(__file__).resolve().with_name("trained")  # an editable install is a tree of links
_TRANSFERS_WELL: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(
        ["players", "edge_counts", "double_trap", "chip2", "open_hands"], lambda _: True
    ),
    **dict.fromkeys(["width", "height"], lambda side: side >= 8),
    "size": lambda size: size >= 5,
    "mosaic": lambda rows: len(rows) >= 5,
    "max_turns": lambda turns: turns >= 100,
}


class NetHeader(Header, frozen=True, kw_only=True):
    latest_format: ClassVar[int] = FORMAT

    width: Annotated[int, Meta(ge=LANES, le=MAX_WIDTH, multiple_of=LANES)]
    rounds: int  # of self-play, or updates of PPO
    feature_set: Annotated[int, Meta(ge=1)] = field(default=1, name="survey")  # from format 2 on
    blocks: Annotated[int, Meta(ge=0, le=MAX_BLOCKS)] = 1  # from format 3 on


class Weights(NamedTuple):
    path: Path
    header: NetHeader
    tensors: Mapping[str, Array]  # float16, which halves the file and plays as well

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a file, or from a training run's folder."""
        path = file_in(path, NET_FILE, POLICY_FILE)
        return cls(path, *read_weights(path, {KIND: NetHeader}))

    @classmethod
    def of(cls, game: Game, feature_set: int, rounds: int, tensors: Mapping[str, Array]) -> Self:
        header = NetHeader(
            format=FORMAT,
            kind=KIND,
            game=game.spec,
            rounds=rounds,
            width=tensors["trunk"].shape[1],
            blocks=blocks_in(tensors),
            feature_set=feature_set,
        )
        halved = {name: each.astype(np.float16) for name, each in tensors.items()}
        return cls(Path(NET_FILE), header, halved)

    def encode(self) -> bytes:
        return encode_weights(self.header, self.tensors)

    def network_for(self, game: Game, transfer: bool = False, quantised: bool = False) -> Network:
        """With `transfer`, also for other rules whose inputs it can read."""
        source = self.source_for(game, transfer)
        layout, tensors = transferred(self.tensors, self.header.feature_set, source, game)
        return with_sight_of(
            source, game, (quantise if quantised else new_network)(layout, tensors)
        )

    def source_for(self, game: Game, transfer: bool) -> Game:
        """The game that it was trained for, if it can play this one."""
        header, trained_for = self.header, game
        if difference := other_rules(header.game, game):
            source = source_game(header.game, game)
            if source is None or not transfer:
                raise CorneredError(
                    f"{self.path} was trained for other rules: {difference}. "
                    + _ways_to_play(game, source is not None)
                )
            trained_for = source
        if header.feature_set > latest_feature_set(game):
            raise CorneredError(
                f"{self.path} needs a later Cornered, with feature set {header.feature_set}"
            )
        layout = layout_of(trained_for, header.feature_set)
        shapes = shapes_of(layout, header.width, header.blocks)
        check_tensors(self.path, self.tensors, shapes, np.float16)
        if blocks_in(self.tensors) != header.blocks:
            raise damaged(self.path, f"it has more blocks than {header.blocks}")
        return trained_for


def trained_path(game: Game) -> Path:
    return _TRAINED / f"{game.name}-{game.num_players}.safetensors"


def has_trained_weights(game: Game, transfer: bool = False) -> bool:
    if not trained_path(game).is_file():
        return False
    default_rules = f"{game.name}:players={game.num_players}"
    return has_default_rules(game) or (transfer and source_game(default_rules, game) is not None)


def trained_weights(game: Game, transfer: bool = False) -> Weights:
    if not has_trained_weights(game, transfer):
        raise CorneredError(
            "net comes with weights only for the three games' default rules. "
            + _ways_to_play(game, has_trained_weights(game, transfer=True))
        )
    return included_weights(trained_path(game).name)


@functools.cache
def included_weights(file: str) -> Weights:
    return Weights.read(_TRAINED / file)


def trained_weights_beat_mcts(game: Game) -> bool:
    """As far as docs/results/training.md has measured it."""
    if not has_trained_weights(game, transfer=True):
        return False
    return all(
        name in _TRANSFERS_WELL and _TRANSFERS_WELL[name](value)
        for name, value in changed_options(game.spec).items()
    )


def strongest_spec(game: Game, sims: int) -> str:
    if not trained_weights_beat_mcts(game):
        return f"mcts:sims={sims}"
    return f"net:sims={sims}" + ("" if has_trained_weights(game) else ",transfer=true")


def _ways_to_play(game: Game, can_transfer: bool) -> str:
    spec = for_shell(short_spec(game))
    first = (
        "With transfer=true it plays these too. Or train"
        if can_transfer
        else "Even with transfer=true it cannot read the inputs of these. Train"
    )
    return (
        f"{first} a network for them with `cornered train selfplay --game {spec} --out DIR`, "
        "and play it as net:path=DIR"
    )
