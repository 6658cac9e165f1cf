"""Training examples, as both methods write them, and the inputs that they give a network."""

import random
from typing import Annotated

import numpy as np

from cornered.agents.network.features import (
    Encoding,
    encode,
    new_encoding,
    seat_planes_at,
    write_known_mask,
)
from cornered.agents.network.layout import Layout
from cornered.engine.game import Game
from cornered.engine.internal import new_states, rules_array, state_array, symmetries_of
from cornered.engine.jit.bits import popcount, unsigned
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import clear, local_array
from cornered.engine.jit.record import Array, Bool, Float32, Int8, Int16, Record
from cornered.engine.jit.rng import Rng, random_below
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import MAX_ACTIONS, observe
from cornered.engine.kernels.seats import (
    MAX_SEATS,
    BaseRules,
    BaseState,
    is_in,
    is_over,
    next_seat,
    return_of,
    seat_after,
    share_of,
)
from cornered.engine.state import State


class Example(Record):
    observer: Int8
    symmetry: Int8  # 0 leaves it as it is
    choices: Int16  # the legal actions
    shares: Annotated[Array, np.float32, MAX_SEATS]  # the values' target, by seat
    policy_weight: Float32  # of the cross-entropy with its row of `policy`
    # For a step of PPO, which has the clipped loss instead:
    is_step: Bool
    place: Int16  # of its action among the legal ones
    advantage: Float32
    log_probability: Float32


class Examples(Struct):
    """Room for a part of a minibatch."""

    rules: BaseRules
    records: Array
    states: Array  # as the observer is shown them: perhaps before its own draws
    legal: Array  # (examples, actions)
    policy: Array  # the target, by place among the legal actions
    last_states: Array  # of each one's game, if a user's loss may want them. Not all are over.
    layout: Layout
    # For each symmetry, where it takes every byte of an encoding, and every action.
    byte_images: Array
    action_images: Array
    upright: Encoding  # scratch


def new_examples(game: Game, layout: Layout, size: int, has_last_states: bool) -> Examples:
    return Examples(
        rules_array(game)[0],
        Example.array(size),
        new_states(game, size),
        np.zeros((size, game.num_actions), np.int16),
        np.zeros((size, game.num_actions), np.float32),
        new_states(game, size * has_last_states),
        layout,
        *_symmetries(game, layout),
        new_encoding(layout),
    )


def _symmetries(game: Game, layout: Layout) -> tuple[Array, Array]:
    locations, pictures, actions = layout.heads["location"], [], []
    for symmetry, images in symmetries_of(game):
        others = locations[np.array(images.actions)][locations >= layout.area]
        own = [
            *symmetry.planes(range(1 + layout.feature_planes)),
            *(layout.feature_planes * layout.area + others),
        ]
        features = list(images.observation)
        for _ in range(layout.players):
            features += [len(features) + at for at in own]
        pictures.append(features)
        actions.append(images.actions)
    size = game.observation_size + layout.players * (
        layout.feature_planes * layout.area + layout.locations
    )
    return (
        np.array(pictures or [[*range(size)]], np.uint32),
        np.array(actions or [range(game.num_actions)], np.int16),
    )


@kernel
def random_seat_in(state: BaseState, rng: Rng) -> int:
    seat: int = state.player
    for _ in range(random_below(rng, popcount(state.seats_in))):
        seat = next_seat(state, seat)
    return seat


@routine
def encode_example(examples: Examples, row: int, encoding: Encoding) -> None:
    """Under its symmetry, which it also applies to the legal actions."""
    example, upright, legal = examples.records[row], examples.upright, examples.legal[row]
    rules, state, layout = examples.rules, examples.states[row], examples.layout
    if example.symmetry == 0:
        encode(rules, state, example.observer, layout, encoding)
        return
    encode(rules, state, example.observer, layout, upright)
    images, turned, features = (
        examples.byte_images[example.symmetry],
        encoding.features,
        upright.features,
    )
    for index in range(len(images)):
        turned[images[index]] = features[index]
    for index in range(upright.scalars.size):
        encoding.scalars.flat[index] = upright.scalars.flat[index]
    for place in range(example.choices):
        legal[place] = examples.action_images[example.symmetry, unsigned(legal[place])]


class Dense(Struct):
    """The examples as arrays for PyTorch. Seats are counted from each one's observer."""

    features: Array
    known_masks: Array
    masks: Array
    policy: Array
    shares: Array
    is_in: Array
    has_ended: Array
    results: Array
    final_observations: Array
    encoding: Encoding  # scratch


def new_dense(game: Game, examples: Examples, size: int) -> Dense:
    """A user's loss may keep what it is given, so each minibatch has its own."""
    layout, actions, seats = examples.layout, (size, game.num_actions), (size, game.num_players)
    a_seat = layout.seat_bytes + layout.scalars
    final = size, game.observation_size * bool(len(examples.last_states))
    return Dense(
        features=np.empty((size, game.observation_size + layout.players * a_seat), np.float32),
        known_masks=np.zeros(actions, np.bool_),
        masks=np.zeros(actions, np.bool_),
        policy=np.zeros(actions, np.float32),
        shares=np.zeros(seats, np.float32),
        is_in=np.zeros(seats, np.bool_),
        has_ended=np.zeros(size, np.bool_),
        results=np.zeros(seats, np.float32),
        final_observations=np.zeros(final, np.float32),
        encoding=new_encoding(layout),
    )


@kernel
def _copy(source: Array, target: Array, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@kernel
def _write_ending(examples: Examples, row: int, dense: Dense) -> None:
    rules, example, state = examples.rules, examples.records[row], examples.last_states[row]
    observation, images = dense.encoding.features, examples.byte_images[example.symmetry]
    dense.has_ended[row] = True
    clear(observation)
    observe(rules, state, example.observer, observation)
    for index in range(rules.observation_bytes):
        dense.final_observations[row, images[index]] = observation[index]
    for place in range(rules.players):
        share = share_of(state, seat_after(rules, example.observer, place))
        dense.results[row, place] = return_of(rules, share)


@entry
def write_dense(examples: Examples, dense: Dense) -> None:
    rules, encoding, layout = examples.rules, dense.encoding, examples.layout
    scratch = local_array(MAX_ACTIONS, np.int16)
    for row in range(len(dense.features)):
        example, state, features = examples.records[row], examples.states[row], dense.features[row]
        encode_example(examples, row, encoding)
        _copy(encoding.features, features, rules.observation_bytes)
        planes = features[rules.observation_bytes :]
        scalars = planes[rules.players * layout.seat_bytes :]
        for place in range(rules.players):
            own = encoding.features[seat_planes_at(layout, place) :]
            _copy(own, planes[place * layout.seat_bytes :], layout.seat_bytes)
            _copy(encoding.scalars[place], scalars[place * layout.scalars :], layout.scalars)
        for place in range(example.choices):
            dense.masks[row, examples.legal[row, place]] = True
            dense.policy[row, examples.legal[row, place]] = examples.policy[row, place]
        if write_known_mask(rules, state, example.observer, scratch, dense.known_masks[row]):
            for action in range(rules.num_actions):  # under the symmetry
                dense.known_masks[row, action] = dense.masks[row, action]
        for place in range(rules.players):
            seat = seat_after(rules, example.observer, place)
            dense.is_in[row, place] = is_in(state, seat)
            dense.shares[row, place] = example.shares[seat] * is_in(state, seat)
        if len(examples.last_states) and is_over(examples.last_states[row]):
            _write_ending(examples, row, dense)


def write_random_examples(game: Game, examples: Examples, count: int) -> None:
    """From the start of random games, with even targets. Every second one's game has an end."""
    for row in range(count):
        state, example = game.new_state(row), examples.records[row]
        legal = state.legal_actions()
        examples.states[row], examples.legal[row, : len(legal)] = state_array(state)[0], legal
        example["observer"], example["choices"] = state.player, len(legal)
        example["shares"], example["policy_weight"] = 1 / game.num_players, 1
        example["advantage"] = row % 3 - 1
        examples.policy[row] = 1 / len(legal)
        if len(examples.last_states):
            examples.last_states[row] = state_array(state if row % 2 else random_game(game, row))[0]


def random_game(game: Game, seed: int) -> State:
    state, rng = game.new_state(seed), random.Random(seed)
    while not state.is_over:
        state.apply(rng.choice(state.legal_actions()))
    return state
