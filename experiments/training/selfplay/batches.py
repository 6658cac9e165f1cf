"""Turns decisions into training examples, each from a random seat's view and a random symmetry."""

from typing import NamedTuple

import numpy as np

from cornered.agents.network.features import (
    Encoding,
    Inputs,
    draw_for_others,
    encode,
    list_terms,
    new_codes,
    new_encoding,
    new_inputs,
    pack_marks,
)
from cornered.agents.network.layout import Layout
from cornered.engine.game import Game
from cornered.engine.internal import rules_array, symmetries_of
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import assign, local_array, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng, random_below
from cornered.engine.kernels.interface import MAX_ACTIONS, legal_actions
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import BaseRules, BaseState, is_in, seat_after
from cornered.experiments.training.network.examples import (
    Minibatch,
    new_minibatch,
    random_seat_in,
    spread_encoding,
    with_actions,
)
from cornered.experiments.training.selfplay.buffer import FAVOURITES, WHOLE, Buffer, Decision

_ONE_ROOT_IN = 4  # examples of a game with chance; the rest are seen as a search sees its leaves


class BatchWorkspace(NamedTuple):
    layout: Layout
    batch: Minibatch
    # For each symmetry:
    feature_images: Array
    action_images: Array
    # Scratch.
    upright: Encoding
    turned: Encoding
    inputs: Inputs
    pawns: Array
    codes: Array


def new_batch_workspace(game: Game, layout: Layout, width: int, examples: int) -> BatchWorkspace:
    upright, players = new_encoding(layout), layout.players
    return BatchWorkspace(
        layout,
        new_minibatch(layout, width, examples),
        *_symmetries(game, layout),
        upright=upright,
        turned=Encoding(upright.features.copy(), upright.measures),
        inputs=new_inputs(layout, width),
        pawns=np.zeros(players, np.uint32),
        codes=new_codes(layout),
    )


def _symmetries(game: Game, layout: Layout) -> tuple[Array, Array]:
    """Where each takes every byte of the features, and every action."""
    spots, pictures, actions = layout.heads["spot"], [], []
    for symmetry, images in symmetries_of(game):
        others = spots[np.array(images.actions)][spots >= layout.area]
        survey = [*symmetry.planes(range(1 + layout.marks)), *(layout.marks * layout.area + others)]
        features = list(images.observation)
        for _ in range(layout.players):
            features += [len(features) + at for at in survey]
        pictures.append(features)
        actions.append(images.actions)
    return (
        np.array(pictures or [[*range(len(new_encoding(layout).features))]], np.uint32),
        np.array(actions or [range(game.num_actions)], np.uint32),
    )


def draw_batch(
    game: Game, buffer: Buffer, rounds: int, work: BatchWorkspace, rng: Array
) -> Minibatch:
    """Random examples, which the next call overwrites."""
    recent, batch = buffer.recent(rounds), work.batch
    count = fill_batch(rules_array(game), buffer.decisions, buffer.states, recent, work, rng)
    return with_actions(batch, count)


@routine
def write_inputs(
    rules: BaseRules,
    state: BaseState,
    observer: int,
    symmetry: int,
    work: BatchWorkspace,
    example: int,
) -> None:
    layout, batch, turned, inputs = work.layout, work.batch, work.turned, work.inputs
    encode(rules, state, observer, layout, work.upright)
    images = work.feature_images[symmetry]
    for index in range(len(images)):
        turned.features[images[index]] = work.upright.features[index]
    pack_marks(layout, turned, work.pawns, work.codes)
    spread_encoding(layout, turned, work.pawns, inputs, batch, example)
    for place in range(rules.players):
        batch.is_in[example, place] = is_in(state, seat_after(rules, observer, place))


@kernel
def write_policy(
    decision: Decision, legal: Array, symmetry: int, work: BatchWorkspace, example: int, at: int
) -> None:
    """Write the legal actions from row `at`."""
    batch, rest, listed = work.batch, 1.0, min(len(legal), FAVOURITES)
    for place in range(listed):
        rest -= decision.odds[place] / WHOLE
    for action in legal:
        odds = rest / (len(legal) - listed) if listed < len(legal) else 0.0
        for place in range(listed):
            if decision.favourites[place] == action:
                odds = decision.odds[place] / WHOLE
        image = work.action_images[symmetry, action]
        list_terms(work.layout, work.pawns, work.codes, image, batch.terms[at])
        batch.owners[at], batch.odds[at] = example, odds
        at += 1


@routine
def write_example(
    rules: BaseRules,
    decision: Decision,
    before: BaseState,
    work: BatchWorkspace,
    rng: Rng,
    example: int,
    at: int,
) -> int:
    """Returns how many legal actions it has."""
    state, seen, draw_rng = local_copy(before), local_copy(before), local_copy(rng)
    draw_rng.counter = decision.luck
    draw_all(rules, state, draw_rng)
    observer = state.player
    if rules.has_chance and random_below(rng, _ONE_ROOT_IN):
        observer, draw_rng.counter = random_seat_in(state, rng), decision.luck
        draw_for_others(rules, seen, observer, draw_rng)
    else:
        assign(seen, state)
    symmetry = random_below(rng, len(work.action_images))
    write_inputs(rules, seen, observer, symmetry, work, example)
    for place in range(rules.players):
        seat = seat_after(rules, observer, place)
        work.batch.shares[example, place] = decision.shares[observer, seat] / WHOLE
    legal = local_array(MAX_ACTIONS, np.int16)
    count = legal_actions(rules, state, legal)
    write_policy(decision, legal[:count], symmetry, work, example, at)
    return count


@entry
def fill_batch(
    rules_cell: Array,
    decisions: Array,
    states: Array,
    recent: tuple[int, int],
    work: BatchWorkspace,
    rng: Array,
) -> int:
    at = 0
    for example in range(len(work.batch.shares)):
        index = (recent[0] + random_below(rng[0], recent[1])) % len(decisions)
        at += write_example(
            rules_cell[0], decisions[index], states[index], work, rng[0], example, at
        )
    return at
