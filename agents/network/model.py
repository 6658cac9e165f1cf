"""The network's forward pass. Every layer adds up the rows of its inputs that are not zero.

Unlike in NNUE, nothing is updated incrementally: a pawn's move shifts its whole window.
"""

import math
from collections.abc import Mapping

import numpy as np

from cornered.agents.network.features import (
    Encoding,
    Inputs,
    add_input,
    add_inputs,
    encode,
    new_encoding,
    new_inputs,
    number_inputs,
    pack_marks,
    terms_at,
    window_inputs,
)
from cornered.agents.network.layout import Layout
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.record import Array
from cornered.engine.jit.simd_floats import (
    LANES,
    add_scaled,
    aligned_zeros,
    load_lanes,
    positive_lanes,
    store_lanes,
)
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules, BaseState, is_in, seat_after

LOGIT_LIMIT = 30.0  # either way, so that float32 holds any sum of exponentials

# Each layer keeps its inputs, for backpropagation. There is a window for each place.
NUMBERS, TRUNK, RESIDUAL, HEADS, WINDOWS = range(5)

_ZERO = np.float32(0)


class Matrices(Struct):
    tower: Array
    numbers: Array
    trunk: Array
    residual: Array
    value: Array
    policy: Array


class Network(Struct):
    """The weights, and one thread's scratch space."""

    layout: Layout
    matrices: Matrices
    encoding: Encoding
    inputs: Inputs  # a row for each layer
    counts: Array  # of each layer's inputs
    outputs: Array


class EvalCache(Struct):
    """What is kept of each position that was evaluated, one to a slot.

    Most positions are never searched further, so the policy waits until it is wanted.
    """

    shares: Array  # (slots, MAX_SEATS) of the win
    hidden: Array  # (slots, width) the last hidden layer
    pawns: Array  # (slots, players)
    codes: Array  # (slots, players, spots)
    used: Array  # one number


def new_network(layout: Layout, tensors: Mapping[str, Array]) -> Network:
    matrices = Matrices(*(aligned_zeros(*tensors[name].shape) for name in Matrices._fields))
    for name, matrix in matrices._asdict().items():
        matrix[:] = tensors[name]
    return network_over(layout, matrices)


def network_over(layout: Layout, matrices: Matrices) -> Network:
    """New scratch space for weights that threads share."""
    outputs = aligned_zeros(max(matrix.shape[1] for matrix in matrices._asdict().values()))
    layers = WINDOWS + layout.players
    inputs = np.tile(new_inputs(layout, matrices.trunk.shape[1]), (layers, 1))
    counts = np.zeros(layers, np.int64)
    return Network(layout, matrices, new_encoding(layout), inputs, counts, outputs)


def new_eval_cache(network: Network, slots: int) -> EvalCache:
    layout = network.layout
    return EvalCache(
        shares=np.zeros((slots, MAX_SEATS), np.float32),
        hidden=aligned_zeros(slots, network.matrices.trunk.shape[1]),
        pawns=np.zeros((slots, layout.players), np.uint32),
        codes=np.zeros((slots, layout.players, layout.spots), np.uint8),
        used=np.zeros(1, np.int64),
    )


@routine
def add_rows(
    matrix: Array, inputs: Inputs, count: int, outputs: Array, first: int, end: int
) -> None:
    """`outputs += inputs @ matrix`, in the columns from `first` to before `end`."""
    width = matrix.shape[1]
    for column in range(first, end, LANES):
        total = load_lanes(outputs, column)
        for index in range(count):
            row = load_lanes(matrix, inputs[index].row * width + column)
            total = add_scaled(total, row, inputs[index].value)
        store_lanes(outputs, column, total)


@kernel
def multiply(
    matrix: Array, inputs: Inputs, count: int, outputs: Array, first: int, end: int
) -> None:
    for column in range(first, end):
        outputs[unsigned(column)] = 0
    add_rows(matrix, inputs, count, outputs, first, end)


@kernel
def hidden_inputs(before: Array, inputs: Inputs) -> int:
    """The units that pass a ReLU, and a 1 for the bias."""
    count = 0
    for first in range(0, len(before), LANES):
        count = add_inputs(inputs, count, before, first, positive_lanes(load_lanes(before, first)))
    return add_input(inputs, count, len(before), np.float32(1))


@routine
def apply_layer(matrix: Array, before: Array, inputs: Inputs, outputs: Array) -> int:
    """`outputs = relu(before) @ weights + bias`. Returns the count of inputs."""
    count = hidden_inputs(before[: len(matrix) - 1], inputs)
    multiply(matrix, inputs, count, outputs, 0, matrix.shape[1])
    return count


@routine
def forward(network: Network, cache: EvalCache, slot: int) -> None:
    """Fill the slot from the encoding, and leave each place's value logit in `outputs`."""
    layout, matrices, encoding = network.layout, network.matrices, network.encoding
    counts, outputs = network.counts, network.outputs
    hidden, pawns = cache.hidden[slot], cache.pawns[slot]
    pack_marks(layout, encoding, pawns, cache.codes[slot])
    inputs, width = network.inputs[NUMBERS], len(hidden)
    count = counts[NUMBERS] = number_inputs(layout, encoding, inputs)
    multiply(matrices.numbers, inputs, count, outputs, 0, layout.players * width)
    for place in range(layout.players):
        inputs = network.inputs[WINDOWS + place]
        count = window_inputs(layout, encoding, place, pawns[place], inputs)
        counts[WINDOWS + place] = count
        add_rows(matrices.tower, inputs, count, outputs[place * width :], 0, width)
    counts[TRUNK] = apply_layer(matrices.trunk, outputs, network.inputs[TRUNK], hidden)
    counts[RESIDUAL] = apply_layer(matrices.residual, hidden, network.inputs[RESIDUAL], outputs)
    for index in range(width):
        hidden[index] = max(hidden[index], _ZERO) + max(outputs[index], _ZERO)
    apply_layer(matrices.value, hidden, network.inputs[HEADS], outputs)


@kernel
def clamped(logit: float | np.float32) -> np.float32:
    # In this order a NaN, which absurd weights can give, comes out as the lower limit.
    return np.float32(min(logit, LOGIT_LIMIT) if logit > -LOGIT_LIMIT else -LOGIT_LIMIT)


@kernel
def evaluate(
    rules: BaseRules,
    state: BaseState,
    observer: int,
    network: Network,
    cache: EvalCache,
    slot: int,
) -> None:
    """Fill the slot from what the observer may know of an unfinished game."""
    encode(rules, state, observer, network.layout, network.encoding)
    forward(network, cache, slot)
    shares, total = cache.shares[slot], 0.0
    for place in range(rules.players):
        seat = seat_after(rules, observer, place)
        shares[seat] = math.exp(clamped(network.outputs[place])) * is_in(state, seat)
        total += shares[seat]
    for seat in range(rules.players):
        shares[seat] /= total


@routine
def policy_logits(
    network: Network, cache: EvalCache, slot: int, actions: Array, logits: Array
) -> None:
    """Write each action's logit, which has no limit, at the action's place."""
    first, end = len(network.outputs), 0
    for action in actions:
        head = network.layout.heads[unsigned(action)]
        first, end = min(first, head.first), max(end, head.end)
    first, end = first // LANES * LANES, (end + LANES - 1) // LANES * LANES
    inputs = network.inputs[HEADS]
    count = hidden_inputs(cache.hidden[slot], inputs)
    multiply(network.matrices.policy, inputs, count, network.outputs, first, end)
    for place in range(len(actions)):
        logits[place] = logit_of(network, cache, slot, actions[place])


@kernel
def logit_of(network: Network, cache: EvalCache, slot: int, action: int) -> np.float32:
    layout, outputs = network.layout, network.outputs
    head = layout.heads[unsigned(action)]
    logit = outputs[unsigned(head.verb)]
    for place in range(layout.players):
        for term in terms_at(layout, cache.pawns[slot], cache.codes[slot], head, place):
            logit += outputs[unsigned(term)]
    return np.float32(logit)
