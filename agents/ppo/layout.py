"""The shape of a policy's network, which NumPy and PyTorch both follow.

    board planes -> 3×3 conv -> residual 3×3 convs -> a score for each kind of action on each square
    counts -------------^              |
       '------------------> mean and maximum -> summary -> scores of the other actions, and a value

Sharing weights among the squares is what lets it learn a whole board in minutes.
"""

import re
from dataclasses import dataclass

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.record import Array

MAX_CHANNELS, MAX_LAYERS = 256, 32

_ON_A_SQUARE = re.compile(r"(?P<verb>\S+) (?P<column>[a-z])(?P<row>\d+)(?P<side>[ne]?)")


@dataclass(frozen=True)
class Layout:
    board: tuple[int, int, int]  # planes, rows and columns
    counts: int
    channels: int
    layers: int  # residual ones
    kinds: int  # of actions on a square, such as `move` or `wall ..n`
    others: int  # actions that name no square
    places: Array  # for each action, the place of its score among all the network's outputs

    @property
    def summary(self) -> int:
        return 4 * self.channels

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every tensor of a policy, named and shaped as PyTorch has it."""
        wide = self.channels
        weights = {
            "board": (wide, self.board[0], 3, 3),
            "counts": (wide, self.counts),
            **{f"layers.{layer}": (wide, wide, 3, 3) for layer in range(self.layers)},
            "squares": (self.kinds, wide),
            "summary": (self.summary, 2 * wide + self.counts),
            "others": (self.others + 1, self.summary),  # the last output is the value
        }
        return (
            {f"{name}.weight": shape for name, shape in weights.items()}
            | {f"{name}.bias": shape[:1] for name, shape in weights.items()}
            | {"action_bias": self.places.shape}
        )


def layout_of(game: Game, channels: int, layers: int) -> Layout:
    """Scores come square by square and kind by kind, and then those of the other actions."""
    _, rows, columns = game._planes
    found = [_kind_and_square(game.action_name(a), rows, columns) for a in range(game.num_actions)]
    kinds = list(dict.fromkeys(each[0] for each in found if each)) or [""]
    others = iter(range(rows * columns * len(kinds), 2**31))
    places = [
        each[1] * len(kinds) + kinds.index(each[0]) if each else next(others) for each in found
    ]
    counts = game.observation_size - int(np.prod(game._planes))
    return Layout(
        game._planes, counts, channels, layers, len(kinds), found.count(None), np.array(places)
    )


def _kind_and_square(action: str, rows: int, columns: int) -> tuple[str, int] | None:
    match = _ON_A_SQUARE.fullmatch(action)
    if match is None or match["verb"] == "card":  # a user's card may be named like a square
        return None
    row, column = int(match["row"]) - 1, ord(match["column"]) - ord("a")
    if not (0 <= row < rows and column < columns):
        return None
    return f"{match['verb']} {match['side']}", row * columns + column
