"""Fits a network to other rules of its game. Its weights are shared by all squares already.

The features depend on which hands are in sight, and a network misjudges values that it never met in
training. So it plays with the hands that it is used to seeing.
"""

import math
from collections.abc import Mapping

import numpy as np

from cornered.agents.network.features import Encoding, encode
from cornered.agents.network.layout import (
    Layout,
    latest_feature_set,
    layout_of,
    shapes_of,
    targets_of,
)
from cornered.agents.network.model import Network, encode_as_trained
from cornered.engine.game import Game
from cornered.engine.internal import other_hands_in, rules_array
from cornered.engine.jit.memory import local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng, rng_cell
from cornered.engine.kernels.interface import hide, key, resample
from cornered.engine.kernels.seats import BaseRules, BaseState
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.specs import parse_game_spec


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
