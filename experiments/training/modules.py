"""Cornered's two networks as PyTorch modules, with the interface that a user's has."""

import math

import numpy as np

from cornered.agents.network.conv import conv_layout
from cornered.agents.network.features import SCALAR_SCALE
from cornered.agents.network.layout import block_names, latest_feature_set, layout_of, shapes_of
from cornered.engine.game import Game
from cornered.engine.util.errors import needing
from cornered.experiments.training.start import first_weights

with needing("train", "Training"):
    import torch
    from torch import Tensor, nn
    from torch.nn.functional import pad, relu


class NetModule(nn.Module):
    """The network `net`, in PyTorch. Subclass it to add to it, as in docs/guides/ablation.md.

    Args:
        game: The game, as `model=` is given it.
        width: Of the layers.
        blocks: The number of residual blocks.
    """

    windows: Tensor
    cell_terms: Tensor
    code_terms: Tensor
    verbs: Tensor
    locations: Tensor
    bits: Tensor

    def __init__(
        self, game: Game, width: int = 128, blocks: int = 1, *, feature_set: int | None = None
    ) -> None:
        super().__init__()
        self.width, self._blocks = width, block_names(blocks)
        self._layout = layout = layout_of(game, feature_set or latest_feature_set(game))
        seed = int(torch.randint(2**62, ()))
        for name, each in first_weights(shapes_of(layout, width, blocks), seed).items():
            self.register_parameter(name, nn.Parameter(torch.from_numpy(each)))

        # For a pawn on each square, the square at each cell of its window, or `area` for none.
        covered = np.unpackbits(layout.window.view(np.uint8), axis=1, bitorder="little")
        pawns, squares = covered[:, : layout.area].nonzero()
        windows = np.full((layout.area, layout.cells), layout.area)
        windows[pawns, layout.cell_of[pawns, squares]] = squares
        heads = layout.heads
        strides = np.arange(layout.players)[:, None] * heads["stride"]
        tables = {
            "windows": windows,
            "cell_terms": strides[:, None] + heads["cells"] + layout.cell_of[:, heads["location"]],
            "code_terms": np.tile(strides + heads["codes"], 2),
            "verbs": heads["verb"],
            "locations": np.concatenate([heads["location"], heads["beyond"]]),
            "bits": 2 ** np.arange(layout.feature_planes)[::-1, None],
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table.astype(np.int64)), persistent=False)

    def forward(self, features: Tensor, masks: Tensor) -> tuple[Tensor, ...]:
        """The logits, the values, and the `(n, width)` units of the last hidden layer."""
        layout, size = self._layout, len(features)
        players, area = layout.players, layout.area
        sizes = [layout.planes * area, layout.counts, players * layout.seat_bytes]
        planes, counts, seats, scalars = torch.split(
            features, [*sizes, players * layout.scalars], 1
        )
        seats = seats.reshape(size, players, layout.seat_bytes)
        seats = pad(seats, (0, layout.feature_planes * area + layout.locations - layout.seat_bytes))
        pawn, own, others = torch.split(
            seats, [area, layout.feature_planes * area, layout.locations - area], 2
        )
        own = own.reshape(size, players, layout.feature_planes, area)
        is_placed, pawns = pawn.max(2)
        pawns = torch.where(is_placed > 0, pawns, layout.centre)

        planes = planes.reshape(size, 1, -1, area).expand(-1, players, -1, -1)
        planes = pad(_levels(torch.cat([planes, own], 2)), (0, 1))
        cells = self.windows[pawns][:, :, None].expand(-1, -1, planes.shape[2], -1)
        towers = (planes.gather(3, cells).flatten(2) @ self.get_parameter("tower")).flatten(1)
        numbers = torch.cat([_levels(counts), float(SCALAR_SCALE) * scalars], 1)
        hidden = relu(self._layer("trunk", relu(towers + self._layer("numbers", numbers))))
        for block in self._blocks:
            hidden = hidden + relu(self._layer(block, hidden))

        codes = torch.cat([(own * self.bits).sum(2), others], 2).long()
        terms = [self.cell_terms[place][pawns[:, place]] for place in range(players)]
        terms.append((self.code_terms + codes.index_select(2, self.locations)).flatten(1))
        outputs = self._layer("policy", hidden)
        logits = outputs.gather(1, torch.cat(terms, 1)).view(size, -1, len(self.verbs)).sum(1)
        shares = self._layer("value", hidden)[:, :players].softmax(1)
        values = (players * shares - 1) / (players - 1)
        return logits + outputs.index_select(1, self.verbs), values, hidden

    def _layer(self, name: str, inputs: Tensor) -> Tensor:
        matrix, bias = torch.split(getattr(self, name), [inputs.shape[1], 1])
        return torch.addmm(bias, inputs, matrix)


def _levels(counts: Tensor) -> Tensor:
    return (1 + counts).log2()


class ConvModule(nn.Module):
    """The network `conv`. agents/network/conv.py draws it, and plays it without PyTorch."""

    places: Tensor

    def __init__(self, game: Game, channels: int = 16, layers: int = 2) -> None:
        super().__init__()
        self._layout = layout = conv_layout(game, channels, layers)
        self.board = nn.Conv2d(layout.board[0], channels, 3, padding=1)
        self.counts = nn.Linear(layout.counts, channels)
        self.layers = nn.ModuleList(
            nn.Conv2d(channels, channels, 3, padding=1) for _ in range(layers)
        )
        self.squares = nn.Linear(channels, layout.kinds)
        self.summary = nn.Linear(2 * channels + layout.counts, layout.summary)
        self.others = nn.Linear(layout.summary, layout.others + 1)
        self.rivals = nn.Linear(layout.summary, layout.players - 1)
        self.action_bias = nn.Parameter(torch.zeros(len(layout.places)))
        self.register_buffer("places", torch.from_numpy(layout.places), persistent=False)
        with torch.no_grad():  # begin as a nearly uniform policy
            for head in self.squares, self.others, self.rivals:
                for parameter in head.parameters():
                    parameter.mul_(0.01)

    def forward(self, features: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        layout, planes = self._layout, math.prod(self._layout.board)
        board, counts = features[:, :planes], features[:, planes : planes + layout.counts].log1p()
        board = board.reshape(-1, *layout.board).contiguous(memory_format=torch.channels_last)
        squares = relu(self.board(board) + self.counts(counts)[:, :, None, None])
        for layer in self.layers:
            squares = squares + relu(layer(squares))
        squares = squares.permute(0, 2, 3, 1).flatten(1, 2)
        summary = relu(self.summary(torch.cat([squares.mean(1), squares.amax(1), counts], dim=1)))
        others = self.others(summary)
        outputs = torch.cat([self.squares(squares).flatten(1), others], dim=1)
        own = others[:, -1:]
        values = torch.cat([own, self.rivals(summary) - own / (layout.players - 1)], dim=1)
        return outputs.index_select(1, self.places) + self.action_bias, values
