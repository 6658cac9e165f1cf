"""The shape of the network, which the kernels and PyTorch both follow.

    the window round each pawn -> tower, shared by the seats --.
    counts and measures -------> numbers ----------------------+-> trunk -> residual -> value
                                                                                   '--> policy

An action's logit is a sum of the policy's outputs: one for its verb and, for each seat, one for
where it falls from that seat's pawn and two for the marks on the squares that it touches. So a
trap that is learnt in one corner is known all over the board.
"""

from typing import NamedTuple

import numpy as np

from cornered.agents.targets import Target, targets_of
from cornered.engine.game import Game
from cornered.engine.jit.lanes import LANES, in_whole_lanes
from cornered.engine.jit.record import Array

MAX_WIDTH = 1024
NO_SQUARE = 2**31
TERMS_A_SEAT = 3

_SIDES = ("", "n", "e")
_LEAST_RADIUS = 3


class Layout(NamedTuple):
    """Seats are counted from the observer, as in an observation."""

    players: int
    area: int
    planes: int  # of the observation
    counts: int  # which follow them
    marks: int
    measures: int
    cells: int  # of a window
    centre: int  # the square that stands in for a pawn which is not on the board
    # For a pawn on each square:
    in_sight: Array  # (area,) how many squares its window covers
    window: Array  # (area, cells) those squares
    cell_of: Array  # (area, area) the window's nearest cell to each square
    # For each action:
    verbs: Array  # its own output
    squares: Array  # (actions, 2) the two sides of its groove, its square twice, or NO_SQUARE
    sides: Array  # the first output for that side of a square, among a seat's outputs
    # Of the policy's outputs:
    first_seat: int
    seat_outputs: int  # one for each set of marks, and then one for each side of each cell


def layout_of(game: Game) -> Layout:
    planes, rows, columns = game._planes
    marks, measures = game._survey
    # With no survey the window stays in the centre, and must cover the whole board from there.
    radius = max(_LEAST_RADIUS, (max(rows, columns) - bool(marks)) // 2)
    across, area = 2 * radius + 1, rows * columns
    places = np.stack(np.divmod(np.arange(area), columns), axis=1)
    offsets = places[None] - places[:, None]
    is_in_sight = np.abs(offsets).max(axis=2) <= radius

    targets = targets_of(game)
    names = [game.action_name(a) if t is None else t.verb for a, t in enumerate(targets)]
    verbs = {name: number for number, name in enumerate(dict.fromkeys(names), start=1)}
    sides = np.array([_SIDES.index(target.side) if target else 0 for target in targets])
    return Layout(
        players=game.num_players,
        area=area,
        planes=planes,
        counts=game.observation_size - planes * area,
        marks=marks,
        measures=measures,
        cells=across**2,
        centre=rows // 2 * columns + columns // 2,
        in_sight=_table(is_in_sight.sum(axis=1)),
        window=_table(np.argsort(~is_in_sight, axis=1, kind="stable")[:, : across**2]),
        cell_of=_table((offsets.clip(-radius, radius) + radius) @ (across, 1)),
        verbs=_table([verbs[name] for name in names]),
        squares=_table([_squares_of(target, columns, area) for target in targets]),
        sides=_table(2**marks + sides * across**2),
        first_seat=1 + len(verbs),  # output 0 fills the other terms of an action with no square
        seat_outputs=2**marks + (1 + int(sides.max())) * across**2,
    )


def shapes_of(layout: Layout, width: int) -> dict[str, tuple[int, int]]:
    """Each layer's matrix, as (inputs, outputs). In all but the tower the last row is a bias."""
    players = layout.players
    return {
        "tower": (layout.cells * (layout.planes + layout.marks), width),
        "numbers": (layout.counts + players * layout.measures + 1, players * width),
        "trunk": (players * width + 1, width),
        "residual": (width + 1, width),
        "value": (width + 1, LANES),
        "policy": (width + 1, in_whole_lanes(layout.first_seat + players * layout.seat_outputs)),
    }


def _squares_of(target: Target | None, columns: int, area: int) -> tuple[int, int]:
    if target is None:
        return NO_SQUARE, NO_SQUARE
    beyond = target.square + {"": 0, "n": columns, "e": 1}[target.side]
    return target.square, beyond if beyond < area else target.square


def _table(values: object) -> Array:
    return np.ascontiguousarray(values, np.uint32)  # spares kernels a check for negative indices
