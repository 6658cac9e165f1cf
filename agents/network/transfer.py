"""Fits a network to other rules of its game. Its weights are shared by all squares already."""

import math
from collections.abc import Mapping

import numpy as np

from cornered.agents.network.layout import Layout, latest_survey, layout_of, shapes_of
from cornered.agents.targets import targets_of
from cornered.engine.game import Game
from cornered.engine.internal import other_hands_in
from cornered.engine.jit.record import Array
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.specs import parse_game_spec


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
    tensors: Mapping[str, Array], survey: int, source: Game, game: Game
) -> dict[str, Array]:
    """An input that the network never had gets no weight."""
    old, new = layout_of(source, survey), layout_of(game, survey)
    width, hands = tensors["trunk"].shape[1], other_hands_in(game)
    windows = tensors["tower"].reshape(-1, old.cells, width)
    numbers = tensors["numbers"]
    if source.has_secrets != game.has_secrets:
        numbers = np.delete(numbers, other_hands_in(source), axis=0)
        numbers = np.insert(numbers, [hands.start] * (hands.stop - hands.start), 0, axis=0)
    cells, is_known = _nearest_cells(old, new)
    columns = _policy_columns(old, cells)
    policy = np.zeros(shapes_of(new, width)["policy"], np.float16)
    policy[:, : len(columns)] = tensors["policy"][:, columns]
    tower = (windows[:, cells] * is_known[:, None]).reshape(-1, width)
    return {**tensors, "tower": tower, "numbers": numbers, "policy": policy}


def _meanings(game: Game) -> object:
    """What must not change: the seats, the planes, the other counts and the kinds of action."""
    layout, hands = layout_of(game, latest_survey(game)), other_hands_in(game)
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
        columns += range(head["first"], head["marks"])
        for marks in range(head["marks"], head["end"], head["stride"]):
            sides, rest = divmod(head["stride"] - 2**old.marks, old.cells)
            first_cell = marks + 2**old.marks
            columns += range(marks, first_cell + rest)  # actions with no square have one cell
            columns += [first_cell + side * old.cells + c for side in range(sides) for c in cells]
    return columns
