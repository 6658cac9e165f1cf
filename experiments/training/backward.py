"""Backpropagation through agents/network/model.py, as sparse as its forward pass.

A layer's gradient is a sum of outer products, each of a sparse vector and a dense one. They wait
until there are `AT_ONCE` examples, and then each row of the gradient is written only once.
"""

import numpy as np

from cornered.agents.network.features import Input, Inputs, add_inputs
from cornered.agents.network.layout import Layout
from cornered.agents.network.model import (
    BLOCKS,
    NUMBERS,
    TRUNK,
    WINDOWS,
    Matrices,
    Network,
    add_rows,
    multiply,
)
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import clear
from cornered.engine.jit.record import Array
from cornered.engine.jit.simd_floats import LANES, aligned_zeros, load_lanes, nonzero_lanes
from cornered.engine.jit.struct import Struct

AT_ONCE = 64  # examples, whose dense vectors then fit the CPU's first cache


class LayerGradient(Struct):
    total: Array  # (rows, columns)
    dense: Array  # (slots, columns) of the products that wait
    sparse: Inputs  # a stretch for each row: the slots that add to it, and their factors
    ends: Array  # of what each stretch holds


class Transposed(Struct):
    """The weights without their biases. `heads` has the policy's outputs and then the values."""

    trunk: Array
    residual: Array  # (blocks, width, width)
    heads: Array


class Gradients(Struct):
    """One thread's."""

    tower: LayerGradient
    numbers: LayerGradient
    trunk: LayerGradient
    residual: LayerGradient  # the rows of one block after those of another
    heads: LayerGradient  # transposed
    head_biases: Array
    outputs: Array  # of the loss, by each row of `heads`, for one example
    # Scratch.
    inputs: Inputs
    hidden: Array
    units: Array
    towers: Array


def new_transposed(layout: Layout, matrices: Matrices) -> Transposed:
    width, outputs = matrices.trunk.shape[1], matrices.policy.shape[1] + layout.players
    shapes = (width, layout.players * width), (matrices.blocks, width, width), (outputs, width)
    return Transposed(*(aligned_zeros(*shape) for shape in shapes))


def new_gradients(layout: Layout, matrices: Matrices, transposed: Transposed) -> Gradients:
    def layer(matrix: Array, each: int = 1) -> LayerGradient:
        rows, columns = matrix.reshape(-1, matrix.shape[-1]).shape
        stretch = each * AT_ONCE + 8  # no power of two, so the rows spread over the cache's sets
        total, dense = aligned_zeros(rows, columns), aligned_zeros(each * AT_ONCE, columns)
        ends = np.arange(0, rows * stretch, stretch, dtype=np.uint32)
        return LayerGradient(total, dense, Input.array(rows * stretch), ends)

    outputs, width = transposed.heads.shape
    return Gradients(
        tower=layer(matrices.tower, layout.players),
        numbers=layer(matrices.numbers),
        trunk=layer(matrices.trunk),
        residual=layer(matrices.residual, matrices.blocks),
        heads=layer(transposed.heads),
        head_biases=aligned_zeros(outputs),
        outputs=aligned_zeros(matrices.policy.shape[1] + LANES),
        inputs=Input.array(max(outputs, layout.players * width)),
        hidden=aligned_zeros(width),
        units=aligned_zeros(width),
        towers=aligned_zeros(layout.players * width),
    )


@routine
def _transpose(matrix: Array, into: Array) -> None:
    """As much of the matrix as fits, in strips, so that both stay in the cache."""
    rows, columns = min(len(into), matrix.shape[1]), min(into.shape[1], len(matrix))
    for first in range(0, columns, 16):
        for row in range(rows):
            for column in range(first, min(first + 16, columns)):
                into[unsigned(row), unsigned(column)] = matrix[unsigned(column), unsigned(row)]


@entry
def transpose(matrices: Matrices, into: Transposed) -> None:
    _transpose(matrices.trunk, into.trunk)
    for block in range(matrices.blocks):
        _transpose(matrices.residual[block], into.residual[block])
    _transpose(matrices.policy, into.heads)
    _transpose(matrices.value, into.heads[matrices.policy.shape[1] :])


def take_totals(parts: list[Gradients], into: Matrices, factor: float) -> None:
    """Add up the threads' gradients, times the factor, and leave theirs zero."""
    totals = [
        [*(getattr(part, name).total for name in Gradients._fields[:5]), part.head_biases]
        for part in parts
    ]
    for others in totals[1:]:
        for total, other in zip(totals[0], others, strict=True):
            total += other
    *layers, heads, biases = totals[0]
    for total, own in zip(
        layers, (into.tower, into.numbers, into.trunk, into.residual), strict=True
    ):
        np.multiply(total.reshape(own.shape), np.float32(factor), own)
    heads *= np.float32(factor)
    _write_heads(heads, biases * np.float32(factor), into)
    for each in totals:
        for total in each:
            total.fill(0)


@entry
def _write_heads(heads: Array, biases: Array, into: Matrices) -> None:
    outputs = into.policy.shape[1]
    _transpose(heads[:outputs], into.policy)
    _transpose(heads[outputs:], into.value)
    for output in range(outputs):
        into.policy[-1, output] = biases[output]
    for place in range(len(biases) - outputs):
        into.value[-1, place] = biases[outputs + place]


@routine
def add_product(layer: LayerGradient, slot: int, inputs: Inputs, count: int, first: int) -> None:
    """Add the outer product of these inputs and the slot's dense vector, at the next `flush`.

    The inputs' rows count from `first`.
    """
    for index in range(count):
        row, value = unsigned(first + inputs[index].row), inputs[index].value
        end = layer.ends[row]
        layer.sparse[end].row, layer.sparse[end].value = slot, value
        layer.ends[row] = end + 1


@routine
def flush_layer(layer: LayerGradient) -> None:
    stretch = len(layer.sparse) // max(len(layer.total), 1)
    for row in range(len(layer.total)):
        first, total = row * stretch, layer.total[row]
        count = layer.ends[row] - first
        if count:
            add_rows(layer.dense, layer.sparse[first:], count, total, 0, len(total))
            layer.ends[row] = first


@kernel
def flush(gradients: Gradients) -> None:
    flush_layer(gradients.tower)
    flush_layer(gradients.numbers)
    flush_layer(gradients.trunk)
    flush_layer(gradients.residual)
    flush_layer(gradients.heads)


@kernel
def list_nonzero(values: Array, listed: Inputs) -> int:
    count = 0
    for first in range(0, len(values), LANES):
        count = add_inputs(listed, count, values, first, nonzero_lanes(load_lanes(values, first)))
    return count


@routine
def backward(
    network: Network, hidden: Array, transposed: Transposed, gradients: Gradients, slot: int
) -> None:
    """Add the gradient of the last forward pass, whose `outputs` it uses up."""
    listed, counts, width = gradients.inputs, network.counts, len(hidden)
    count = list_nonzero(gradients.outputs, listed)
    for index in range(count):
        gradients.head_biases[listed[index].row] += listed[index].value
        gradients.outputs[listed[index].row] = 0
    for unit in range(width):
        gradients.heads.dense[slot, unit] = hidden[unit]
    add_product(gradients.heads, slot, listed, count, 0)
    multiply(transposed.heads, listed, count, gradients.hidden, 0, width)

    # A block's unit was active if it added something to the hidden units that it was given.
    units, blocks = gradients.units, network.matrices.blocks
    for unit in range(width):
        units[unit] = hidden[unit]
    for block in range(blocks - 1, -1, -1):
        given, known = network.inputs[BLOCKS + block], counts[BLOCKS + block]
        added = gradients.residual.dense[slot * blocks + block]
        for index in range(known - 1):
            units[given[index].row] -= given[index].value
        for unit in range(width):
            added[unit] = gradients.hidden[unit] if units[unit] > 0 else np.float32(0)
        count = list_nonzero(added, listed)
        add_product(gradients.residual, slot * blocks + block, given, known, block * (width + 1))
        add_rows(transposed.residual[block], listed, count, gradients.hidden, 0, width)
        clear(units)
        for index in range(known - 1):
            units[given[index].row] = given[index].value

    trunk = gradients.trunk.dense[slot]
    for unit in range(width):
        trunk[unit] = gradients.hidden[unit] if units[unit] > 0 else np.float32(0)
    count = list_nonzero(trunk, listed)
    active, towers = network.inputs[TRUNK], gradients.numbers.dense[slot]
    add_product(gradients.trunk, slot, active, counts[TRUNK], 0)
    multiply(transposed.trunk, listed, count, gradients.towers, 0, len(towers))

    clear(towers)
    for index in range(counts[TRUNK] - 1):
        towers[active[index].row] = gradients.towers[active[index].row]
    add_product(gradients.numbers, slot, network.inputs[NUMBERS], counts[NUMBERS], 0)
    for place in range(network.layout.players):
        own, layer = slot * network.layout.players + place, WINDOWS + place
        for unit in range(width):
            gradients.tower.dense[unsigned(own), unit] = towers[unsigned(place * width + unit)]
        add_product(gradients.tower, own, network.inputs[layer], counts[layer], 0)
