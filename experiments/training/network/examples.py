"""Training examples as dense arrays, which is how PyTorch takes them."""

from typing import NamedTuple

import numpy as np

from cornered.agents.network.features import Encoding, Inputs, window_inputs, write_numbers
from cornered.agents.network.layout import TERMS_A_SEAT, Layout, shapes_of
from cornered.engine.jit.bits import popcount
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import clear
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng, random_below
from cornered.engine.kernels.seats import BaseState, next_seat


class Minibatch(NamedTuple):
    """Seats are counted from each example's observer."""

    windows: Array  # (examples, players, inputs)
    numbers: Array  # (examples, inputs)
    is_in: Array  # (examples, players)
    shares: Array  # (examples, players)
    # For the legal actions of all the examples, one after another:
    owners: Array  # the example
    terms: Array  # (actions, terms) the outputs of the policy that add up to its logit
    odds: Array


def new_minibatch(layout: Layout, width: int, examples: int) -> Minibatch:
    shapes, players, most = shapes_of(layout, width), layout.players, examples * len(layout.heads)
    return Minibatch(
        windows=np.zeros((examples, players, shapes["tower"][0]), np.float32),
        numbers=np.zeros((examples, shapes["numbers"][0]), np.float32),
        is_in=np.zeros((examples, players), np.bool_),
        shares=np.zeros((examples, players), np.float32),
        owners=np.zeros(most, np.int64),
        terms=np.zeros((most, 1 + TERMS_A_SEAT * players), np.int64),
        odds=np.zeros(most, np.float32),
    )


def with_actions(batch: Minibatch, count: int) -> Minibatch:
    """Without the room for more legal actions than these."""
    return batch._replace(
        owners=batch.owners[:count], terms=batch.terms[:count], odds=batch.odds[:count]
    )


@kernel
def spread_out(inputs: Inputs, count: int, dense: Array) -> None:
    clear(dense)
    for index in range(count):
        dense[inputs[index].row] = inputs[index].value


@kernel
def spread_encoding(
    layout: Layout, encoding: Encoding, pawns: Array, inputs: Inputs, batch: Minibatch, example: int
) -> None:
    write_numbers(layout, encoding, batch.numbers[example])
    batch.numbers[example, -1] = 1  # for the bias
    for place in range(layout.players):
        count = window_inputs(layout, encoding, place, pawns[place], inputs, None)
        spread_out(inputs, count, batch.windows[example, place])


@kernel
def random_seat_in(state: BaseState, rng: Rng) -> int:
    seat: int = state.player
    for _ in range(random_below(rng, popcount(state.seats_in))):
        seat = next_seat(state, seat)
    return seat
