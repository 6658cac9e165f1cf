"""The shape of the network, which the kernels and PyTorch both follow.

    the window round each pawn -> tower, shared by the seats --.
    counts and measures -------> numbers ----------------------+-> trunk -> blocks -> value
                                                                                 '--> policy

A block is residual: it adds relu(layer(hidden)) to the hidden units.

An action's logit is a sum of the policy's outputs: one for its verb and, for each seat, one for
where it falls from that seat's pawn and two for the marks on the spots that it touches. So a trap
that is learnt in one corner is known all over the board.

The spots are the squares, and after them one for each action that names no square.
"""

from collections.abc import Mapping

import numpy as np

from cornered.agents.targets import Target, targets_of
from cornered.engine.game import Game
from cornered.engine.internal import planes_shape, rules_array, surveys_of
from cornered.engine.jit.record import Array, Int32, Record
from cornered.engine.jit.simd_floats import LANES, in_whole_lanes
from cornered.engine.jit.struct import Struct
from cornered.engine.util.checks import check_int

MAX_WIDTH, MAX_BLOCKS = 1024, 16

_LEAST_RADIUS = 3
# By game and survey. These measures tell so much that a wider window would only be slower.
_SMALL_WINDOWS = {("trapmove", 2): 2}


class Head(Record):
    """Where an action's terms are among the policy's outputs."""

    spot: Int32
    beyond: Int32  # the spot across its groove, or else the same
    verb: Int32
    marks: Int32  # for the observer: the first of one output for each set of marks,
    cells: Int32  # and the first of one for each cell
    stride: Int32  # from one seat's outputs to the next's
    first: Int32  # all of them lie from here
    end: Int32  # to before here


class Layout(Struct):
    """Seats are counted from the observer, as in an observation."""

    players: int
    area: int
    spots: int
    planes: int  # of the observation
    counts: int  # which follow them
    marks: int
    measures: int
    seat_bytes: int  # of a seat's planes in `view.features()`, which leaves out a last few zeros
    cells: int  # of a window
    centre: int  # the square that stands in for a pawn which is not on the board
    heads: Array  # by action
    # For a pawn on each square:
    window: Array  # (area, words) the squares that its window covers, 64 to a word
    cell_of: Array  # (area, spots) the window's nearest cell to each square, and otherwise 0


def latest_survey(game: Game) -> int:
    return len(surveys_of(game))


def layout_of(game: Game, survey: int) -> Layout:
    """For a network that reads this version of the game's survey."""
    planes, rows, columns = planes_shape(game)
    marks, measures = surveys_of(game)[check_int("survey", survey, 1, latest_survey(game)) - 1]
    # With no survey the window stays in the centre, and must cover the whole board from there.
    radius = max(_LEAST_RADIUS, (max(rows, columns) - bool(marks)) // 2)
    radius = _SMALL_WINDOWS.get((game.name, survey), radius) if marks else radius
    across, area, squareless = 2 * radius + 1, rows * columns, targets_of(game).count(None)
    places = np.stack(np.divmod(np.arange(area), columns), axis=1)
    offsets = places[None] - places[:, None]
    is_in_window = np.pad(np.abs(offsets).max(axis=2) <= radius, [(0, 0), (0, -area % 64)])
    cell_of = (offsets.clip(-radius, radius) + radius) @ (across, 1)
    return Layout(
        players=game.num_players,
        area=area,
        spots=area + squareless,
        planes=planes,
        counts=game.observation_size - planes * area,
        marks=marks,
        measures=measures,
        seat_bytes=int(rules_array(game)[0].survey_bytes)
        - (surveys_of(game)[-1].marks - marks) * area,
        cells=across**2,
        centre=rows // 2 * columns + columns // 2,
        heads=_heads_of(game, across**2, marks),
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
        "tower": (layout.cells * (layout.planes + layout.marks), width),
        "numbers": (layout.counts + players * layout.measures + 1, players * width),
        "trunk": (players * width + 1, width),
        **dict.fromkeys(block_names(blocks), (width + 1, width)),
        "value": (width + 1, LANES),
        "policy": (width + 1, in_whole_lanes(int(layout.heads["end"].max()))),
    }


def blocks_in(tensors: Mapping[str, Array]) -> int:
    return sum(name in tensors for name in block_names(MAX_BLOCKS))


def _heads_of(game: Game, cells: int, marks: int) -> Array:
    """The outputs come family by family, so that a choice needs only one stretch of them."""
    _, rows, columns = planes_shape(game)
    area, targets = rows * columns, targets_of(game)
    heads = Head.array(len(targets))
    families: dict[str | None, dict[int, Target]] = {}
    for action, target in enumerate(targets):
        family = families.setdefault(_family_of(target), {})
        family[action] = target or Target(game.action_name(action), area + len(family), "")
    first, mark_sets = 0, 2**marks
    for name, family in families.items():
        verbs = list(dict.fromkeys(target.verb for target in family.values()))
        sides = sorted({target.side for target in family.values()})
        stride = mark_sets + (1 if name is None else len(sides) * cells)
        end = first + len(verbs) + game.num_players * stride
        first_mark = first + len(verbs)
        for action, target in family.items():
            beyond = target.square + {"": 0, "n": columns, "e": 1}[target.side]
            heads["spot"][action] = target.square
            heads["beyond"][action] = beyond if beyond < area else target.square
            heads["verb"][action] = first + verbs.index(target.verb)
            heads["cells"][action] = first_mark + mark_sets + sides.index(target.side) * cells
        actions = list(family)
        heads["marks"][actions], heads["stride"][actions] = first_mark, stride
        heads["first"][actions], heads["end"][actions] = first, end
        first = end
    return heads


def _family_of(target: Target | None) -> str | None:
    """All the ways of moving to a square are alike, but a wall's opposite is its removal."""
    return target and (target.verb if target.side else "")
