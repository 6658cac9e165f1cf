"""The convolutional network `conv`, in NumPy, so that it plays without PyTorch.

    board planes -> 3×3 conv -> residual 3×3 convs -> a score for each kind of action on each square
    counts -------------^              |
       '------------------> mean and maximum -> summary -> scores of the other actions, and values

Sharing weights among the squares is what lets it learn a whole board in minutes.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Meta
from numpy.lib.stride_tricks import sliding_window_view

from cornered.agents.network.layout import targets_of
from cornered.agents.weights import POLICY_FILE, Header, check_rules, check_tensors
from cornered.engine.game import Game
from cornered.engine.internal import planes_shape
from cornered.engine.jit.record import Array

KIND, FORMAT = "ppo policy", 2  # whichever trainer wrote it
MAX_CHANNELS, MAX_LAYERS = 256, 32

_ROWS_AT_ONCE = 64  # so that the unfolded boards stay in the CPU's cache


@dataclass(frozen=True)
class ConvLayout:
    players: int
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
            "rivals": (
                self.players - 1,
                self.summary,
            ),  # what is added to an even share of its loss
        }
        return (
            {f"{name}.weight": shape for name, shape in weights.items()}
            | {f"{name}.bias": shape[:1] for name, shape in weights.items()}
            | {"action_bias": self.places.shape}
        )


def conv_layout(game: Game, channels: int, layers: int) -> ConvLayout:
    """Scores come square by square and kind by kind, and then those of the other actions."""
    _, rows, columns = planes_shape(game)
    found = [each and (f"{each.verb} {each.side}", each.square) for each in targets_of(game)]
    kinds = list(dict.fromkeys(each[0] for each in found if each)) or [""]
    others = iter(range(rows * columns * len(kinds), 2**31))
    places = [
        each[1] * len(kinds) + kinds.index(each[0]) if each else next(others) for each in found
    ]
    counts = game.observation_size - int(np.prod(planes_shape(game)))
    return ConvLayout(
        game.num_players,
        planes_shape(game),
        counts,
        channels,
        layers,
        len(kinds),
        found.count(None),
        np.array(places),
    )


class ConvHeader(Header, frozen=True, kw_only=True):
    latest_format: ClassVar[int] = FORMAT

    channels: Annotated[int, Meta(ge=1, le=MAX_CHANNELS)]
    layers: Annotated[int, Meta(ge=0, le=MAX_LAYERS)]
    steps: int  # of training


class ConvWeights(NamedTuple):
    path: Path
    header: ConvHeader
    tensors: Mapping[str, Array]

    @classmethod
    def of(cls, game: Game, steps: int, tensors: Mapping[str, Array]) -> Self:
        layers = sum(f"layers.{layer}.bias" in tensors for layer in range(MAX_LAYERS))
        shape: dict[str, Any] = {"channels": len(tensors["board.bias"]), "layers": layers}
        header = ConvHeader(format=FORMAT, kind=KIND, game=game.spec, steps=steps, **shape)
        return cls(Path(POLICY_FILE), header, tensors)

    def tensors_for(self, game: Game) -> dict[str, Array]:
        check_rules(self.path, self.header, game)
        shapes = conv_layout(game, self.header.channels, self.header.layers).shapes()
        tensors = with_rivals(self.tensors, game) if self.header.format == 1 else self.tensors
        check_tensors(self.path, tensors, shapes)
        return {name: tensors[name] for name in shapes}

    def evaluator(self, game: Game) -> "ConvEvaluator":
        layout = conv_layout(game, self.header.channels, self.header.layers)
        return ConvEvaluator(layout, self.tensors_for(game))


def with_rivals(tensors: Mapping[str, Array], game: Game) -> dict[str, Array]:
    """Format 1 has a value only for the seat that observes."""
    shape = game.num_players - 1, len(tensors.get("summary.bias", ()))
    weight, bias = np.zeros(shape, np.float32), np.zeros(shape[0], np.float32)
    return {**tensors, "rivals.weight": weight, "rivals.bias": bias}


class ConvEvaluator:
    def __init__(self, layout: ConvLayout, tensors: Mapping[str, Array]) -> None:
        self._layout = layout
        # Every weight becomes a matrix to multiply by; a 3×3 one takes a square's nine neighbours.
        self._tensors = {
            name: np.moveaxis(each, (0, 1), (-1, -2)).reshape(-1, len(each)).copy()
            if each.ndim > 1
            else each
            for name, each in tensors.items()
        }

    def __call__(self, features: Array, masks: Array) -> tuple[Array, Array]:
        """The logits and the values. It reads only the observation."""
        starts = range(0, len(features), _ROWS_AT_ONCE)
        parts = (self._forward(features[s : s + _ROWS_AT_ONCE]) for s in starts)
        logits, values = map(np.concatenate, zip(*parts, strict=True))
        return logits, values

    def _forward(self, features: Array) -> tuple[Array, Array]:
        layout, size, planes = self._layout, len(features), math.prod(self._layout.board)
        board, counts = features[:, :planes], features[:, planes : planes + layout.counts]
        board, counts = board.reshape(size, *layout.board).transpose(0, 2, 3, 1), np.log1p(counts)
        squares = self._conv("board", board) + self._linear("counts", counts)[:, None, None]
        squares = np.maximum(squares, 0)
        for layer in range(layout.layers):
            squares += np.maximum(self._conv(f"layers.{layer}", squares), 0)
        squares = squares.reshape(size, -1, layout.channels)
        summary = np.concatenate([squares.mean(axis=1), squares.max(axis=1), counts], axis=1)
        summary = np.maximum(self._linear("summary", summary), 0)
        others = self._linear("others", summary)
        outputs = np.concatenate([self._linear("squares", squares).reshape(size, -1), others], 1)
        own = others[:, -1:]
        rivals = self._linear("rivals", summary) - own / (layout.players - 1)
        values = np.concatenate([own, rivals], axis=1).clip(-1, 1)
        return outputs[:, layout.places] + self._tensors["action_bias"], values

    def _conv(self, name: str, squares: Array) -> Array:
        size, rows, columns, channels = squares.shape
        padded = np.zeros((size, rows + 2, columns + 2, channels), np.float32)
        padded[:, 1:-1, 1:-1] = squares
        around = sliding_window_view(padded, (3, 3, channels), axis=(1, 2, 3))
        return self._linear(name, around.reshape(size, rows, columns, -1))

    def _linear(self, name: str, inputs: Array) -> Array:
        outputs: Array = inputs @ self._tensors[f"{name}.weight"] + self._tensors[f"{name}.bias"]
        return outputs
