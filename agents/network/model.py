"""The network's forward pass. Every layer adds up the rows of its inputs that are not zero.

The three kinds of layer are in float32 here. quantised.py has their versions for play.
"""

import math
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

import numpy as np

from cornered.agents.network.features import (
    Encoding,
    Inputs,
    add_inputs,
    encode,
    new_codes,
    new_encoding,
    new_inputs,
    pack_planes,
    terms_at,
    window_inputs,
    write_numbers,
)
from cornered.agents.network.layout import Layout, block_names, blocks_in, shapes_of
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng, random_fraction
from cornered.engine.jit.simd_floats import (
    LANES,
    add_scaled,
    aligned,
    aligned_zeros,
    at_least,
    in_whole_lanes,
    load_lanes,
    nonzero_lanes,
    store_lanes,
    zero_lanes,
)
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules, BaseState, is_in, seat_after

LOGIT_LIMIT = 30.0  # either way, so that float32 holds any sum of exponentials

# Each layer keeps its inputs, for backpropagation. Each place has a window.
NUMBERS, TRUNK, HEADS, WINDOWS = range(4)
BLOCKS = WINDOWS + MAX_SEATS

_OTHER_LAYERS = "tower", "numbers", "trunk", "value", "policy"

_LOWEST = np.float32(-40)  # of a logit below the highest: denormals are slow


class Matrices(Struct):
    tower: Array
    numbers: Array
    trunk: Array
    residual: Array  # (blocks, width + 1, width)
    value: Array
    policy: Array
    blocks: int

    @classmethod
    def of(cls, tensors: Mapping[str, Array]) -> Self:
        """A copy of a file's tensors."""
        blocks, width = block_names(blocks_in(tensors)), tensors["trunk"].shape[1]
        residual = np.reshape([tensors[name] for name in blocks], (-1, width + 1, width))
        others = {name: aligned(tensors[name]) for name in _OTHER_LAYERS}
        return cls(residual=aligned(residual), blocks=len(blocks), **others)

    def tensors(self) -> dict[str, Array]:
        """The same memory, named as in a file."""
        blocks = zip(block_names(self.blocks), self.residual, strict=True)
        return {name: getattr(self, name) for name in _OTHER_LAYERS} | dict(blocks)


class Network(Struct):
    """The weights, and one thread's scratch space."""

    layout: Layout
    matrices: Matrices
    encoding: Encoding
    numbers: Array
    inputs: Inputs  # a row for each layer
    counts: Array  # of each layer's inputs
    outputs: Array

    @classmethod
    def over(cls, layout: Layout, matrices: Matrices, **more: Any) -> Self:
        """New scratch space for weights that threads share."""
        width, layers = matrices.tower.shape[1], BLOCKS + matrices.blocks
        shapes = shapes_of(layout, width)
        return cls(
            layout,
            matrices,
            new_encoding(layout),
            numbers=aligned_zeros(in_whole_lanes(shapes["numbers"][0])),
            inputs=np.tile(new_inputs(layout, width), (layers, 1)),
            counts=np.zeros(layers, np.int64),
            outputs=aligned_zeros(max(columns for _, columns in shapes.values())),
            **more,
        )

    def copy(self) -> Self:
        """For another thread."""
        return self.over(self.layout, self.matrices)._replace(encoding=deepcopy(self.encoding))


class EvalCache(Struct):
    """What is kept of each position that was evaluated, one to a slot.

    Most positions are never searched further, so the policy waits until it is wanted.
    """

    shares: Array  # (slots, MAX_SEATS) of the win
    hidden: Array  # (slots, width) the last hidden layer
    pawns: Array  # (slots, players)
    codes: Array  # (slots, players, locations)


def new_network(layout: Layout, tensors: Mapping[str, Array]) -> Network:
    return Network.over(layout, Matrices.of(tensors))


def new_eval_cache(network: Network, slots: int) -> EvalCache:
    layout = network.layout
    return EvalCache(
        shares=np.zeros((slots, MAX_SEATS), np.float32),
        hidden=aligned_zeros(slots, network.matrices.tower.shape[1]),
        pawns=np.zeros((slots, layout.players), np.uint32),
        codes=new_codes(layout, slots),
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
    for column in range(first, end, LANES):
        store_lanes(outputs, column, zero_lanes(np.float32))
    add_rows(matrix, inputs, count, outputs, first, end)


@routine
def apply_layer(
    network: Network, layer: int, matrix: Array, before: Array, outputs: Array, first: int, end: int
) -> None:
    """`outputs = relu(before) @ weights + bias` in these columns. The numbers pass no ReLU."""
    inputs, count, bias = network.inputs[layer], 0, len(matrix) - 1
    for row in range(0, bias, LANES):
        bits = nonzero_lanes(at_least(load_lanes(before, row), floor_of(layer)))
        count = add_inputs(inputs, count, before, row, bits)
    inputs[count].row, inputs[count].value = bias, 1
    network.counts[layer] = count + 1
    multiply(matrix, inputs, count + 1, outputs, first, end)


@kernel
def floor_of(layer: int) -> float:
    return -math.inf if layer == NUMBERS else 0.0


@kernel
def add_window(network: Network, place: int, pawn: int) -> None:
    """Add the tower's outputs for one seat to that seat's part of `outputs`."""
    inputs, tower = network.inputs[WINDOWS + place], network.matrices.tower
    count = window_inputs(network.layout, network.encoding, place, pawn, inputs, None)
    network.counts[WINDOWS + place] = count
    add_rows(tower, inputs, count, network.outputs[place * tower.shape[1] :], 0, tower.shape[1])


@kernel
def apply_block(network: Network, block: int, hidden: Array) -> None:
    matrix = network.matrices.residual[block]
    apply_layer(network, BLOCKS + block, matrix, hidden, network.outputs, 0, len(hidden))


@kernel
def apply_value(network: Network, hidden: Array) -> None:
    apply_layer(network, HEADS, network.matrices.value, hidden, network.outputs, 0, LANES)


@kernel
def apply_first_layer(network: Network, pawns: Array, codes: Array) -> None:
    """From the encoding to the trunk's inputs, which it leaves in `outputs`."""
    layout, matrices = network.layout, network.matrices
    pack_planes(layout, network.encoding, pawns, codes)
    write_numbers(layout, network.encoding, network.numbers)
    end = layout.players * matrices.tower.shape[1]
    apply_layer(network, NUMBERS, matrices.numbers, network.numbers, network.outputs, 0, end)
    for place in range(layout.players):
        add_window(network, place, pawns[place])


@routine
def forward(network: Network, cache: EvalCache, slot: int) -> None:
    """Fill the slot from the encoding, and leave each place's value logit in `outputs`."""
    matrices, outputs = network.matrices, network.outputs
    hidden, width = cache.hidden[slot], cache.hidden.shape[1]
    apply_first_layer(network, cache.pawns[slot], cache.codes[slot])
    apply_layer(network, TRUNK, matrices.trunk, outputs, hidden, 0, width)
    for unit in range(0, width, LANES):
        store_lanes(hidden, unit, at_least(load_lanes(hidden, unit), 0))
    for block in range(matrices.blocks):
        apply_block(network, block, hidden)
        for unit in range(0, width, LANES):
            added = at_least(load_lanes(outputs, unit), 0)
            store_lanes(hidden, unit, load_lanes(hidden, unit) + added)
    apply_value(network, hidden)


@kernel
def clamped(logit: float | np.float32) -> np.float32:
    # In this order a NaN, which absurd weights can give, comes out as the lower limit.
    return np.float32(min(logit, LOGIT_LIMIT) if logit > -LOGIT_LIMIT else -LOGIT_LIMIT)


@kernel
def encode_as_trained(
    encoding: Encoding, rules: BaseRules, state: BaseState, observer: int, layout: Layout
) -> None:
    """weights.py has a version for a network that is used to seeing more hands, or fewer."""
    encode(rules, state, observer, layout, encoding)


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
    encode_as_trained(network.encoding, rules, state, observer, network.layout)
    forward(network, cache, slot)
    write_shares(rules, state, observer, network, cache, slot)


@kernel
def write_shares(
    rules: BaseRules, state: BaseState, observer: int, network: Network, cache: EvalCache, slot: int
) -> None:
    """The softmax of the value logits, over the seats that are in."""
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
    layout, outputs, pawns, codes = (
        network.layout,
        network.outputs,
        cache.pawns[slot],
        cache.codes[slot],
    )
    first, end = len(outputs), 0
    for action in actions:
        head = layout.heads[unsigned(action)]
        first, end = min(first, head.first), max(end, head.end)
    policy = network.matrices.policy
    apply_layer(
        network,
        HEADS,
        policy,
        cache.hidden[slot],
        outputs,
        first & -LANES,
        end + LANES - 1 & -LANES,
    )
    for index in range(len(actions)):
        head = layout.heads[unsigned(actions[index])]
        logit = outputs[unsigned(head.verb)]
        for place in range(layout.players):
            cell, here, beyond = terms_at(layout, pawns, codes, head, place)
            logit = (
                logit
                + outputs[unsigned(cell)]
                + outputs[unsigned(here)]
                + outputs[unsigned(beyond)]
            )
        logits[index] = logit


# The policy with no search.


class PolicyWorkspace(Struct):
    network: Network
    cache: EvalCache  # of one slot
    # By place among the legal actions:
    logits: Array
    probabilities: Array


def new_policy_workspace(network: Network) -> PolicyWorkspace:
    logits = np.zeros(len(network.layout.heads), np.float32)
    return PolicyWorkspace(network, new_eval_cache(network, 1), logits, logits.copy())


@routine
def find_logits(
    rules: BaseRules, state: BaseState, observer: int, work: PolicyWorkspace, legal: Array
) -> None:
    """Fill in the logits of these actions, and in the cache each seat's share of the win."""
    evaluate(rules, state, observer, work.network, work.cache, 0)
    if len(legal) < 2:
        work.logits[0] = 0
        return
    policy_logits(work.network, work.cache, 0, legal, work.logits)


@kernel
def softmax(work: PolicyWorkspace, count: int) -> np.float32:
    """Fill in the probabilities, and return what each logit exceeds its logarithm by."""
    highest, total = work.logits[best_place(work, count)], np.float32(0)
    for place in range(count):
        work.probabilities[place] = math.exp(max(work.logits[place] - highest, _LOWEST))
        total += work.probabilities[place]
    scale = np.float32(1) / total
    for place in range(count):
        work.probabilities[place] *= scale
    return np.float32(highest + math.log(total))


@kernel
def sample_place(work: PolicyWorkspace, count: int, rng: Rng) -> int:
    """A place drawn by the probabilities."""
    left = random_fraction(rng)
    for place in range(count - 1):
        left -= work.probabilities[place]
        if left < 0:
            return place
    return count - 1


@kernel
def best_place(work: PolicyWorkspace, count: int) -> int:
    best = 0
    for place in range(count):
        if work.logits[place] > work.logits[best]:
            best = place
    return best


@kernel
def choose_place(work: PolicyWorkspace, count: int, temperature: float, rng: Rng) -> int:
    """A place drawn by the logits over the temperature."""
    best = best_place(work, count)
    if temperature == 0:
        return best
    highest = work.logits[best]
    for place in range(count):
        work.logits[place] = (work.logits[place] - highest) / temperature
    softmax(work, count)
    return sample_place(work, count, rng)
