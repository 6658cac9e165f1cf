"""The shape of the network, which the kernels and PyTorch both follow.

    the window round each pawn -> tower, shared by the seats --.
    counts and scalars -------> numbers ----------------------+-> trunk -> blocks -> value
                                                                                 '--> policy

A block is residual: it adds relu(layer(hidden)) to the hidden units.

An action's logit is a sum of the policy's outputs: one for its verb and, for each seat, one for
where it falls from that seat's pawn and two for the codes of the locations that it touches. So a
trap that is learnt in one corner is known all over the board.

The locations are the squares, and after them one for each action that names no square. A
location's code has one bit from each of the seat's feature planes.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cornered.engine.game import Game
from cornered.engine.internal import feature_sets_of, planes_shape, rules_array
from cornered.engine.jit.record import Array, Int32, Record
from cornered.engine.jit.simd_floats import LANES, in_whole_lanes
from cornered.engine.jit.struct import Struct
from cornered.engine.util.checks import check_int

_ON_A_SQUARE = re.compile(r"(?P<verb>\S+) (?P<column>[a-z])(?P<row>\d+)(?P<side>[ne]?)")
MAX_WIDTH, MAX_BLOCKS = 1024, 16

_LEAST_RADIUS = 3
# By game and feature set. These scalars tell so much that a wider window would only be slower.
_SMALL_WINDOWS = {("trapmove", 2): 2}


class Target(NamedTuple):
    verb: str
    square: int  # its place in a plane of the observation
    side: str  # "n" or "e" for a groove, and empty for the square itself


def targets_of(game: Game) -> list[Target | None]:
    """By action; None for one that names no square."""
    _, rows, columns = planes_shape(game)
    return [_target(game.action_name(action), rows, columns) for action in range(game.num_actions)]


def _target(action: str, rows: int, columns: int) -> Target | None:
    match = _ON_A_SQUARE.fullmatch(action)
    if match is None or match["verb"] == "card":  # a user's card may be named like a square
        return None
    row, column = int(match["row"]) - 1, ord(match["column"]) - ord("a")
    if not (0 <= row < rows and column < columns):
        return None
    return Target(match["verb"], row * columns + column, match["side"])


class Head(Record):
    """Where an action's terms are among the policy's outputs."""

    location: Int32
    beyond: Int32  # the location across its groove, or else the same
    verb: Int32
    codes: Int32  # for the observer: the first of one output for each code,
    cells: Int32  # and the first of one for each cell
    stride: Int32  # from one seat's outputs to the next's
    first: Int32  # all of them lie from here
    end: Int32  # to before here


class Layout(Struct):
    """Seats are counted from the observer, as in an observation."""

    players: int
    area: int
    locations: int
    planes: int  # of the observation
    counts: int  # which follow them
    feature_planes: int  # of each seat, after its pawn's
    scalars: int
    seat_bytes: int  # of a seat's planes in `view.features()`, which leaves out a last few zeros
    cells: int  # of a window
    centre: int  # the square that stands in for a pawn which is not on the board
    heads: Array  # by action
    # For a pawn on each square:
    window: Array  # (area, words) the squares that its window covers, 64 to a word
    cell_of: Array  # (area, locations) the window's nearest cell to each square, and otherwise 0


def latest_feature_set(game: Game) -> int:
    return len(feature_sets_of(game))


def layout_of(game: Game, feature_set: int) -> Layout:
    """For a network that reads this version of the game's features."""
    planes, rows, columns = planes_shape(game)
    sizes = feature_sets_of(game)
    feature_planes, scalars = sizes[check_int("feature_set", feature_set, 1, len(sizes)) - 1]
    # With no features the window stays in the centre, and must cover the whole board from there.
    radius = max(_LEAST_RADIUS, (max(rows, columns) - bool(feature_planes)) // 2)
    radius = _SMALL_WINDOWS.get((game.name, feature_set), radius) if feature_planes else radius
    across, area, squareless = 2 * radius + 1, rows * columns, targets_of(game).count(None)
    places = np.stack(np.divmod(np.arange(area), columns), axis=1)
    offsets = places[None] - places[:, None]
    is_in_window = np.pad(np.abs(offsets).max(axis=2) <= radius, [(0, 0), (0, -area % 64)])
    cell_of = (offsets.clip(-radius, radius) + radius) @ (across, 1)
    return Layout(
        players=game.num_players,
        area=area,
        locations=area + squareless,
        planes=planes,
        counts=game.observation_size - planes * area,
        feature_planes=feature_planes,
        scalars=scalars,
        seat_bytes=int(rules_array(game)[0].seat_plane_bytes)
        - (sizes[-1].planes - feature_planes) * area,
        cells=across**2,
        centre=rows // 2 * columns + columns // 2,
        heads=_heads_of(game, across**2, feature_planes),
        window=np.packbits(is_in_window, axis=1, bitorder="little").view(np.uint64),
        # Unsigned, which spares kernels a check for negative indices.
        cell_of=np.pad(cell_of, [(0, 0), (0, squareless)]).astype(np.uint32),
    )


def block_names(blocks: int) -> list[str]:
    return [f"residual{block + 1}" if block else "residual" for block in range(blocks)]


def shapes_of(layout: Layout, width: int, blocks: int = 1) -> dict[str, tuple[int, int]]:
    """Each layer's matrix, as (inputs, outputs). In all but the tower the last row is a bias."""
    players = layout.players
    return {
        "tower": (layout.cells * (layout.planes + layout.feature_planes), width),
        "numbers": (layout.counts + players * layout.scalars + 1, players * width),
        "trunk": (players * width + 1, width),
        **dict.fromkeys(block_names(blocks), (width + 1, width)),
        "value": (width + 1, LANES),
        "policy": (width + 1, in_whole_lanes(int(layout.heads["end"].max()))),
    }


def blocks_in(tensors: Mapping[str, Array]) -> int:
    return sum(name in tensors for name in block_names(MAX_BLOCKS))


def _heads_of(game: Game, cells: int, feature_planes: int) -> Array:
    """The outputs come family by family, so that a choice needs only one stretch of them."""
    _, rows, columns = planes_shape(game)
    area, targets = rows * columns, targets_of(game)
    heads = Head.array(len(targets))
    families: dict[str | None, dict[int, Target]] = {}
    for action, target in enumerate(targets):
        family = families.setdefault(_family_of(target), {})
        family[action] = target or Target(game.action_name(action), area + len(family), "")
    first, num_codes = 0, 2**feature_planes
    for name, family in families.items():
        verbs = list(dict.fromkeys(target.verb for target in family.values()))
        sides = sorted({target.side for target in family.values()})
        stride = num_codes + (1 if name is None else len(sides) * cells)
        end = first + len(verbs) + game.num_players * stride
        first_code = first + len(verbs)
        for action, target in family.items():
            beyond = target.square + {"": 0, "n": columns, "e": 1}[target.side]
            heads["location"][action] = target.square
            heads["beyond"][action] = beyond if beyond < area else target.square
            heads["verb"][action] = first + verbs.index(target.verb)
            heads["cells"][action] = first_code + num_codes + sides.index(target.side) * cells
        actions = list(family)
        heads["codes"][actions], heads["stride"][actions] = first_code, stride
        heads["first"][actions], heads["end"][actions] = first, end
        first = end
    return heads


def _family_of(target: Target | None) -> str | None:
    """All the ways of moving to a square are alike, but a wall's opposite is its removal."""
    return target and (target.verb if target.side else "")
