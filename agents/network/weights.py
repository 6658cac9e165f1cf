"""A network's weights: their file, those that come with Cornered, and their fit to other rules."""

import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Meta, field

from cornered.agents.network.features import Encoding, encode
from cornered.agents.network.layout import (
    MAX_BLOCKS,
    MAX_WIDTH,
    Layout,
    blocks_in,
    latest_feature_set,
    layout_of,
    shapes_of,
    targets_of,
)
from cornered.agents.network.model import Network, encode_as_trained, new_network
from cornered.agents.network.quantised import quantise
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
from cornered.engine.internal import other_hands_in, rules_array
from cornered.engine.jit.memory import local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng, rng_cell
from cornered.engine.jit.simd_floats import LANES
from cornered.engine.kernels.interface import hide, key, resample
from cornered.engine.kernels.seats import BaseRules, BaseState
from cornered.engine.registry import changed_options, has_default_rules, short_spec
from cornered.engine.util.errors import CorneredError, damaged
from cornered.engine.util.printing import for_shell
from cornered.engine.util.specs import parse_game_spec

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


# Transfer to other rules of the game, which is possible since all squares share their weights.
# The features depend on which hands are in sight, and a network misjudges values that it never met
# in training. So it plays with the hands that it is used to seeing.


class OtherSight(Encoding):
    rules: BaseRules  # those of the game, but with the hands as open as they were in training
    rng: Rng


@encode_as_trained.register(OtherSight)
def encode_with_other_sight(
    encoding: OtherSight, rules: BaseRules, state: BaseState, observer: int, layout: Layout
) -> None:
    seen, rng = local_copy(state), local_copy(encoding.rng)
    if rules.has_secrets:  # they are sampled, in the same way whenever the position is met
        hide(rules, seen, observer)
        rng.counter = key(rules, seen)
        resample(rules, seen, rng)
    encode(encoding.rules, seen, observer, layout, encoding)


def with_sight_of(source: Game, game: Game, network: Network) -> Network:
    if source.has_secrets == game.has_secrets:
        return network
    rules = rules_array(game).copy()
    rules["has_secrets"] = source.has_secrets
    fields = network.encoding._asdict()
    return network._replace(encoding=OtherSight(**fields, rules=rules[0], rng=rng_cell(0)[0]))


def source_game(spec: str, game: Game) -> Game | None:
    """The game of a stored spec, if its inputs and outputs mean the same as this game's."""
    name, options = parse_game_spec(spec)
    if name != game.name:
        return None
    try:
        source = type(game)(**options)
    except (CorneredError, TypeError, ValueError):  # a user's game may raise the others
        return None
    return source if _meanings(source) == _meanings(game) else None


def transferred(
    tensors: Mapping[str, Array], feature_set: int, source: Game, game: Game
) -> tuple[Layout, dict[str, Array]]:
    """For the game's board, but the source's hands. A cell that is new gets no weight."""
    old, width = layout_of(source, feature_set), tensors["trunk"].shape[1]
    if source is game:
        return old, dict(tensors)
    new = layout_of(game, feature_set)._replace(counts=old.counts)
    windows = tensors["tower"].reshape(-1, old.cells, width)
    cells, is_known = _nearest_cells(old, new)
    columns = _policy_columns(old, cells)
    policy = np.zeros(shapes_of(new, width)["policy"], np.float16)
    policy[:, : len(columns)] = tensors["policy"][:, columns]
    tower = (windows[:, cells] * is_known[:, None]).reshape(-1, width)
    return new, {**tensors, "tower": tower, "policy": policy}


def _meanings(game: Game) -> object:
    """What must not change: the seats, the planes, the other counts and the kinds of action."""
    layout, hands = layout_of(game, latest_feature_set(game)), other_hands_in(game)
    verbs = dict.fromkeys(
        (target.verb, target.side) if target else game.action_name(action)
        for action, target in enumerate(targets_of(game))
    )
    counts = layout.counts - (hands.stop - hands.start)
    return layout.players, layout.planes, counts, tuple(game.items), list(verbs)


def _nearest_cells(old: Layout, new: Layout) -> tuple[Array, Array]:
    """For each cell of the new window: the nearest of the old, and whether that is the same."""
    before, after = math.isqrt(old.cells) // 2, math.isqrt(new.cells) // 2
    offsets = np.indices((2 * after + 1,) * 2).reshape(2, -1).T - after
    cells = (offsets.clip(-before, before) + before) @ (2 * before + 1, 1)
    return cells, np.abs(offsets).max(axis=1) <= before


def _policy_columns(old: Layout, cells: Array) -> list[int]:
    """For each output of the new policy, the old one that it copies."""
    columns: list[int] = []
    for head in {head["first"]: head for head in old.heads}.values():
        columns += range(head["first"], head["codes"])
        for first_code in range(head["codes"], head["end"], head["stride"]):
            sides, rest = divmod(head["stride"] - 2**old.feature_planes, old.cells)
            first_cell = first_code + 2**old.feature_planes
            columns += range(first_code, first_cell + rest)  # actions with no square have one cell
            columns += [first_cell + side * old.cells + c for side in range(sides) for c in cells]
    return columns
