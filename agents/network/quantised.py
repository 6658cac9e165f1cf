"""The network in integers, for play. Between its layers the numbers are float32.

A layer has 8-bit weights, and scales its inputs to 16 bits afresh for each position, as far as
the Cauchy-Schwarz inequality shows that no sum can overflow. So it needs no calibration.

The tower has 16-bit weights. As in NNUE's accumulator caches, each square keeps the tower's sums
for the last pawn that stood there, and only the inputs that have changed are added or taken away.
Integer sums are exact, so the results do not depend on what was evaluated before.
"""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from cornered.agents.network.features import window_inputs
from cornered.agents.network.layout import Layout
from cornered.agents.network.model import (
    BLOCKS,
    WINDOWS,
    Matrices,
    Network,
    add_window,
    apply_block,
    apply_layer,
    apply_value,
    floor_of,
)
from cornered.engine.jit.bits import NOTHING, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array
from cornered.engine.jit.simd_floats import (
    LANES,
    aligned,
    aligned_zeros,
    at_least,
    in_whole_lanes,
    load_lanes,
    nonzero_lanes,
    store_lanes,
    sum_of_lanes,
    zero_lanes,
)
from cornered.engine.jit.simd_ints import (
    high_products,
    list_bits,
    load_packed,
    to_factors,
    to_floats,
)
from cornered.engine.jit.struct import Struct

_MOST = 2**15 - 1
_SHRINK = 2.0**-32  # of a layer's inputs, so that float32 holds their squares whatever the weights
_TINY = np.float32(1e-36)


class QuantisedMatrix(Struct):
    """Each weight is in proportion to its int16, to its row's scale and to its column's.

    Each array's first axis is for the blocks. Other layers have one matrix there.
    """

    packed: Array  # (blocks, columns / LANES, rows, LANES / 2), for `load_packed`
    row_scales: Array
    column_scales: Array
    bias: Array
    norm: Array  # the Euclidean length to which the inputs are scaled


class QuantisedMatrices(Struct):
    tower: Array  # int16
    tower_scales: Array  # by column
    numbers: QuantisedMatrix
    trunk: QuantisedMatrix
    residual: QuantisedMatrix
    value: Array  # float32, transposed
    policy: QuantisedMatrix
    blocks: int


class QuantisedNetwork(Network):
    matrices: Any  # QuantisedMatrices
    rows: Array  # of a layer's inputs that are not zero
    scaled: Array  # by row
    factors: Array  # the same, rounded
    # For a pawn on each square:
    known: Array  # (area, words) the inputs that its sums hold
    sums: Array  # (area, width)

    @classmethod
    def over(cls, layout: Layout, matrices: Any, **more: Any) -> Self:
        width, planes = matrices.tower.shape[1], layout.planes + layout.feature_planes
        most = in_whole_lanes(
            max(layout.players * width, layout.counts + layout.players * layout.scalars)
        )
        return super().over(
            layout,
            matrices,
            rows=np.zeros(most, np.uint16),
            scaled=aligned_zeros(most),
            factors=aligned_zeros(most, dtype=np.int32),
            known=np.zeros((layout.area, planes * layout.window.shape[1]), np.uint64),
            sums=aligned_zeros(layout.area, width, dtype=np.int16),
            **more,
        )


def quantise(layout: Layout, tensors: Mapping[str, Array]) -> QuantisedNetwork:
    floats = Matrices.of(tensors)
    tower = floats.tower.astype(np.float64)
    largest_sums = np.maximum(tower.clip(min=0).sum(axis=0), -tower.clip(max=0).sum(axis=0))
    # Rounding adds at most a half to each weight, and at most doubles it.
    scales = largest_sums / max(_MOST - len(tower) / 2, _MOST / 2)
    matrices = QuantisedMatrices(
        tower=aligned(np.rint(_over(tower, scales)), np.int16),
        tower_scales=aligned(scales),
        numbers=_quantised(floats.numbers[None]),
        trunk=_quantised(floats.trunk[None]),
        residual=_quantised(floats.residual),
        value=aligned(floats.value.T[: layout.players]),
        policy=_quantised(floats.policy[None]),
        blocks=floats.blocks,
    )
    return QuantisedNetwork.over(layout, matrices)


def _over(weights: Array, scales: Array) -> Array:
    return weights / np.where(scales > 0, scales, 1)


def _quantised(matrices: Array) -> QuantisedMatrix:
    weights, bias = matrices[:, :-1].astype(np.float64), matrices[:, -1]
    blocks, rows, columns = weights.shape
    row_scales = np.sqrt(np.square(weights).mean(axis=2))
    weights = _over(weights, row_scales[:, :, None])
    column_scales = np.abs(weights).max(axis=1, initial=0) / 127
    weights = _over(weights, column_scales[:, None])
    halves = weights.reshape(blocks, rows, columns // LANES, 2, LANES // 2)
    # A word's low byte is another column's weight, which the rounding of its high byte allows for.
    low = np.rint(halves[..., 1, :])
    low_byte = low + 256 * (low < 0)
    words = 256 * np.rint(halves[..., 0, :] - low_byte / 256) + low_byte
    longest = np.linalg.norm([words, 256 * low], axis=2).max(axis=(0, 2, 3), initial=2**16)
    # Each product and each input is rounded by at most 1.
    norm = 2**16 * (_MOST - rows) / longest - math.sqrt(rows) - 1
    return QuantisedMatrix(
        packed=aligned(words.swapaxes(1, 2), np.int16),
        row_scales=aligned(np.pad(_SHRINK * row_scales, [(0, 0), (0, -rows % LANES)])),
        column_scales=aligned(256 / _SHRINK / norm[:, None] * column_scales),
        bias=aligned(bias),
        norm=norm.astype(np.float32),
    )


@apply_layer.register(QuantisedNetwork, inline=False)
def apply_quantised_layer(
    network: QuantisedNetwork,
    layer: int,
    matrix: QuantisedMatrix,
    before: Array,
    outputs: Array,
    first: int,
    end: int,
) -> None:
    rows, factors, count, squares = network.rows, network.factors, 0, zero_lanes(np.float32)
    block = unsigned(max(layer - BLOCKS, 0))
    packed, row_scales, norm = matrix.packed[block], matrix.row_scales[block], matrix.norm[block]
    for row in range(0, len(row_scales), LANES):
        scaled = at_least(load_lanes(before, row), floor_of(layer)) * load_lanes(row_scales, row)
        store_lanes(network.scaled, row, scaled)
        count = list_bits(rows, count, row, nonzero_lanes(scaled))
        squares += scaled * scaled
    length = math.sqrt(sum_of_lanes(squares) + _TINY)
    for row in range(0, len(row_scales), LANES):
        store_lanes(factors, row, to_factors(load_lanes(network.scaled, row) * (norm / length)))
    for column in range(first, end, LANES):
        total = zero_lanes(np.int16) + (count >> 1)  # since each product is rounded down
        start = column * packed.shape[1] >> 1
        for index in range(count):
            weights = load_packed(packed, start + rows[index] * (LANES // 2))
            total += high_products(weights, factors[rows[index]])
        products = to_floats(total) * length * load_lanes(matrix.column_scales[block], column)
        store_lanes(outputs, column, products + load_lanes(matrix.bias[block], column))


@apply_block.register(QuantisedNetwork)
def apply_quantised_block(network: QuantisedNetwork, block: int, hidden: Array) -> None:
    matrix = network.matrices.residual
    apply_layer(network, BLOCKS + block, matrix, hidden, network.outputs, 0, len(hidden))


@apply_value.register(QuantisedNetwork)
def apply_dense_value(network: QuantisedNetwork, hidden: Array) -> None:
    """With so few outputs, floats are quicker."""
    value, width = network.matrices.value, len(hidden)
    for place in range(network.layout.players):
        total = zero_lanes(np.float32)
        for unit in range(0, width, LANES):
            total += load_lanes(hidden, unit) * load_lanes(value, place * (width + 1) + unit)
        network.outputs[place] = sum_of_lanes(total) + value[place, width]


@kernel
def has_large_bytes(features: Array, size: int) -> bool:
    """Whether any of the first bytes is above 1."""
    found = NOTHING
    for first in range(0, size, LANES):
        lanes = load_lanes(features, first)
        large = nonzero_lanes(lanes) & nonzero_lanes(lanes + -1)
        found |= large << max(first + LANES - size, 0)
    return found != NOTHING


@add_window.register(QuantisedNetwork)
def add_quantised_window(network: QuantisedNetwork, place: int, pawn: int) -> None:
    layout, inputs, tower = network.layout, network.inputs[WINDOWS], network.matrices.tower
    known, width = network.known[pawn], tower.shape[1]
    # The sums count an input once. A plane that holds counts needs all its inputs, to add the rest.
    has_counts = has_large_bytes(network.encoding.features, layout.planes * layout.area)
    for word in range(len(known) * has_counts):
        known[word] = 0
    count = window_inputs(layout, network.encoding, place, pawn, inputs, known)
    for column in range(0, width, LANES):
        total = load_lanes(network.sums, pawn * width + column) * (1 - has_counts)
        for index in range(count):
            sign = 1 if inputs[index].value > 0 else -1
            total += load_lanes(tower, inputs[index].row * width + column) * sign
        store_lanes(network.sums, pawn * width + column, total)
        own, at = to_floats(total), place * width + column
        for index in range(count * has_counts):
            weights = to_floats(load_lanes(tower, inputs[index].row * width + column))
            own += weights * (inputs[index].value - 1)
        own = own * load_lanes(network.matrices.tower_scales, column)
        store_lanes(network.outputs, at, load_lanes(network.outputs, at) + own)
