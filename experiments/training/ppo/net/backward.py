"""Backpropagation through agents/network/model.py, as sparse as its forward pass.

A layer's gradient is a sum of outer products, each of a sparse vector and a dense one. They wait
until a block of examples is whole, and then each row of the gradient is written only once.
"""

from typing import NamedTuple

import numpy as np

from cornered.agents.network.features import Input, Inputs, add_inputs
from cornered.agents.network.layout import Layout
from cornered.agents.network.model import (
    NUMBERS,
    RESIDUAL,
    TRUNK,
    WINDOWS,
    Matrices,
    Network,
    add_rows,
    multiply,
)
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import clear
from cornered.engine.jit.record import Array
from cornered.engine.jit.simd_floats import LANES, aligned_zeros, load_lanes, nonzero_lanes

BLOCK = 64  # examples, whose dense vectors then fit the CPU's first cache


class LayerGradient(NamedTuple):
    total: Array  # (rows, columns)
    dense: Array  # (slots, columns) of the products that wait
    sparse: Inputs  # a stretch for each row: the slots that add to it, and their factors
    ends: Array  # of what each stretch holds


class Transposed(NamedTuple):
    """The weights without their biases. `heads` has the policy's outputs and then the values."""

    trunk: Array
    residual: Array
    heads: Array


class Gradients(NamedTuple):
    """One thread's."""

    tower: LayerGradient
    numbers: LayerGradient
    trunk: LayerGradient
    residual: LayerGradient
    heads: LayerGradient  # transposed
    head_biases: Array
    outputs: Array  # of the loss, by each row of `heads`, for one example
    # Scratch.
    inputs: Inputs
    hidden: Array
    towers: Array


def new_transposed(layout: Layout, matrices: Matrices) -> Transposed:
    width, outputs = matrices.trunk.shape[1], matrices.policy.shape[1] + layout.players
    shapes = (width, layout.players * width), (width, width), (outputs, width)
    return Transposed(*(aligned_zeros(*shape) for shape in shapes))


def transpose(matrices: Matrices, into: Transposed) -> None:
    policy, values = np.split(into.heads, [matrices.policy.shape[1]])
    into.trunk[:], into.residual[:] = matrices.trunk[:-1].T, matrices.residual[:-1].T
    policy[:], values[:] = matrices.policy[:-1].T, matrices.value[:-1, : len(values)].T


def new_gradients(layout: Layout, matrices: Matrices, transposed: Transposed) -> Gradients:
    def layer(matrix: Array, slots: int = BLOCK) -> LayerGradient:
        rows, columns = matrix.shape
        stretch = slots + 8  # no power of two, so that the rows spread over the cache's sets
        total, dense = aligned_zeros(rows, columns), aligned_zeros(slots, columns)
        ends = np.arange(0, rows * stretch, stretch, dtype=np.uint32)
        return LayerGradient(total, dense, Input.array(rows * stretch), ends)

    outputs, width = transposed.heads.shape
    return Gradients(
        tower=layer(matrices.tower, BLOCK * layout.players),
        numbers=layer(matrices.numbers),
        trunk=layer(matrices.trunk),
        residual=layer(matrices.residual),
        heads=layer(transposed.heads),
        head_biases=aligned_zeros(outputs),
        outputs=aligned_zeros(matrices.policy.shape[1] + LANES),
        inputs=Input.array(max(outputs, layout.players * width)),
        hidden=aligned_zeros(width),
        towers=aligned_zeros(layout.players * width),
    )


def take_totals(parts: list[Gradients], into: Matrices) -> None:
    """Add up the threads' gradients, and leave theirs zero."""
    totals = [[*(layer.total for layer in part[:5]), part.head_biases] for part in parts]
    for others in totals[1:]:
        for total, other in zip(totals[0], others, strict=True):
            total += other
    into.tower[:], into.numbers[:], into.trunk[:], into.residual[:], heads, biases = totals[0]
    outputs = into.policy.shape[1]
    players = len(biases) - outputs
    into.policy[:-1], into.value[:-1, :players] = heads[:outputs].T, heads[outputs:].T
    into.policy[-1], into.value[-1, :players] = biases[:outputs], biases[outputs:]
    for each in totals:
        for total in each:
            total.fill(0)


@routine
def add_product(layer: LayerGradient, slot: int, inputs: Inputs, count: int) -> None:
    """Add the outer product of these inputs and the slot's dense vector, at the next `flush`."""
    for index in range(count):
        row, value = inputs[index].row, inputs[index].value
        end = layer.ends[row]
        layer.sparse[end].row, layer.sparse[end].value = slot, value
        layer.ends[row] = end + 1


@routine
def flush_layer(layer: LayerGradient) -> None:
    stretch = len(layer.sparse) // len(layer.total)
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


@routine
def through_relu(after: Array, active: Inputs, count: int, before: Array, listed: Inputs) -> None:
    """Keep the gradient of only the active units, in `before` and as a list."""
    clear(before)
    for index in range(count):
        row = listed[index].row = active[index].row
        before[row] = listed[index].value = after[row]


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
    add_product(gradients.heads, slot, listed, count)
    multiply(transposed.heads, listed, count, gradients.hidden, 0, width)

    # hidden = relu(trunk) + relu(residual), so a residual unit is active if it added something.
    active, residual = network.inputs[RESIDUAL], gradients.residual.dense[slot]
    for unit in range(width):
        residual[unit] = hidden[unit]
    for index in range(counts[RESIDUAL] - 1):
        residual[active[index].row] -= active[index].value
    for unit in range(width):
        residual[unit] = gradients.hidden[unit] if residual[unit] > 0 else np.float32(0)
    count = list_nonzero(residual, listed)
    add_product(gradients.residual, slot, active, counts[RESIDUAL])
    add_rows(transposed.residual, listed, count, gradients.hidden, 0, width)

    count = counts[RESIDUAL] - 1
    through_relu(gradients.hidden, active, count, gradients.trunk.dense[slot], listed)
    active, towers = network.inputs[TRUNK], gradients.numbers.dense[slot]
    add_product(gradients.trunk, slot, active, counts[TRUNK])
    multiply(transposed.trunk, listed, count, gradients.towers, 0, len(towers))

    through_relu(gradients.towers, active, counts[TRUNK] - 1, towers, listed)
    add_product(gradients.numbers, slot, network.inputs[NUMBERS], counts[NUMBERS])
    for place in range(network.layout.players):
        own, layer = slot * network.layout.players + place, WINDOWS + place
        for unit in range(width):
            gradients.tower.dense[unsigned(own), unit] = towers[unsigned(place * width + unit)]
        add_product(gradients.tower, own, network.inputs[layer], counts[layer])
