"""The kernels that a game supplies. Search, playouts and batches are written against these.

A game gives its version of one with `@interface.apply.register(Rules)`. The bodies here are the
defaults: a game without chance or secrets needs only `legal_actions`, `apply` and `observe`.
No kernel checks its arguments.
"""

from typing import NamedTuple

import numpy as np

from cornered.engine.jit.bits import NOTHING, ONE
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import local_array, words
from cornered.engine.jit.record import Array, Float64, Record, UInt64
from cornered.engine.jit.rng import Rng, hash_word, random_below
from cornered.engine.kernels.bitsets import put_bits, words_for
from cornered.engine.kernels.seats import BaseRules, BaseState, end_turn, put_out

MAX_ACTIONS = 1024
MAX_WORDS = words_for(MAX_ACTIONS)
MAX_ITEMS = 64
NOT_COUNTED = -1


class FeatureSet(NamedTuple):
    """How much a game's `seat_features` writes."""

    planes: int  # after the pawn's own
    scalars: int


class CachedScore(Record):
    key: UInt64
    score: Float64


@kernel
def legal_actions(rules: BaseRules, state: BaseState, actions: Array) -> int:
    """Write the legal actions in ascending order, and return how many there are.

    The game must not be over, and no draw may be due. There is always at least one.
    """
    raise NotImplementedError("this game has no legal_actions kernel")


@kernel
def apply(rules: BaseRules, state: BaseState, action: int) -> None:
    """Play a legal action. Any draws that follow are left due."""
    raise NotImplementedError("this game has no apply kernel")


@kernel
def observe(rules: BaseRules, state: BaseState, seat: int, observation: Array) -> None:
    """Write what the seat may know into a uint8 array that is all zero."""
    raise NotImplementedError("this game has no observe kernel")


@kernel
def resign(rules: BaseRules, state: BaseState) -> None:
    """The seat to act goes out, and its turn ends. Any draws that follow are left due."""
    put_out(state, 1 << state.player)
    end_turn(state)


@kernel
def mark_legal(rules: BaseRules, state: BaseState, words: Array) -> None:
    """`legal_actions` as a set of bits, in words that are all zero."""
    actions = local_array(MAX_ACTIONS, np.int16)
    for place in range(legal_actions(rules, state, actions)):
        put_bits(words, actions[place], ONE)


@kernel
def count_sequences(rules: BaseRules, state: BaseState, depth: int) -> int:
    """Perft to a depth of 1 or more, where the game has a quick way; otherwise NOT_COUNTED."""
    return NOT_COUNTED


@kernel
def play_random(rules: BaseRules, state: BaseState, rng: Rng) -> int:
    """Play a uniformly random legal action, and return it."""
    actions = local_array(MAX_ACTIONS, np.int16)
    action: int = actions[random_below(rng, legal_actions(rules, state, actions))]
    apply(rules, state, action)
    return action


@kernel
def play_ahead(rules: BaseRules, state: BaseState, rng: Rng) -> int:
    """Play one or more actions just as `play_random` would, and return how many."""
    play_random(rules, state, rng)
    return 1


@kernel
def play_in_lanes(rules: BaseRules, states: Array, rngs: Array, steps: Array) -> None:
    """Play a new game in each SIMD lane, just as `playout` would, for as long as that is quick.

    It writes the actions that each game took; they are all zero so far.
    """


@kernel
def play_informed(rules: BaseRules, state: BaseState, rng: Rng, samples: int) -> int:
    """Play the best of so many random actions, by a very quick rule of thumb, and return it."""
    return play_random(rules, state, rng)


@kernel
def item_count(rules: BaseRules, state: BaseState, item: int) -> int:
    """How many copies of the item the draw that is due could bring."""
    return 0


@kernel
def random_item(rules: BaseRules, state: BaseState, rng: Rng) -> int:
    """An item for the draw that is due, with the probability that `item_count` gives."""
    total = 0
    for item in range(rules.num_items):
        total += item_count(rules, state, item)
    pick = random_below(rng, total)
    chosen = 0
    for item in range(rules.num_items):
        pick -= item_count(rules, state, item)
        chosen += pick >= 0
    return chosen


@kernel
def draw(rules: BaseRules, state: BaseState, item: int) -> None:
    """The player draws this item."""


@kernel
def hide(rules: BaseRules, state: BaseState, seat: int) -> None:
    """Erase what the seat may not know, for `observe`, `seat_features` or `resample` alone."""


@kernel
def resample(rules: BaseRules, state: BaseState, rng: Rng) -> None:
    """Fill in what `hide` erased, uniformly among all that fits what is left."""


@kernel
def score(rules: BaseRules, state: BaseState, scores: Array) -> None:
    """Estimate the log-odds of winning of each seat still in, in an unfinished game."""
    for seat in range(rules.players):
        scores[seat] = 0.0


@kernel
def score_last_actions(
    rules: BaseRules, state: BaseState, after: BaseState, cache: Array, scores: Array
) -> bool:
    """Write exactly what `score` would after each legal action, in the row of `scores` for it.

    `after` follows one of the actions, and the draws that end its turn; all get the same draws.
    `cache` is an array of `CachedScore`, as long as a power of two. Where the game has no quick
    way, or some action does not end the turn with the same seats in, it returns False.
    """
    return False


@kernel
def seat_features(
    rules: BaseRules, state: BaseState, seat: int, planes: Array, scalars: Array
) -> None:
    """Write the hand-designed features of a seat that is still in, after `hide` for any seat.

    The planes, all zero so far, get the seat's pawn, then the feature planes, and then a byte with
    as many bits for each action that names no square. Training turns the planes with the board and
    keeps the scalars, so those should not depend on direction. Trained weights rely on all of it,
    so better features are a new `FeatureSet`. The length of `scalars` tells which one is wanted.
    """


@kernel
def actions_left(rules: BaseRules, state: BaseState) -> int:
    """About how many actions the turn still has, the next included, for sharing out its time."""
    return 1


@kernel
def canonicalise(rules: BaseRules, state: BaseState) -> None:
    """For two players and no chance: rewrite the state, so that positions which are the same in
    effect become equal. The result is only hashed, never played."""


@kernel
def take_plain_win(rules: BaseRules, state: BaseState) -> None:
    """For two players and no chance: if it is plain that the seat to act wins, put the other out.

    It only saves the solver work, so it may miss any win.
    """


@kernel
def promise(rules: BaseRules, state: BaseState, seat: int) -> float:
    """For two players and no chance: how quickly the solver may hope to prove that the seat has
    done well to move here. The higher the quicker."""
    scores = local_array(2, np.float64)
    score(rules, state, scores)
    return float(scores[seat] - scores[1 - seat])


@kernel
def key(rules: BaseRules, state: BaseState) -> UInt64:
    """A 64-bit hash of the position."""
    digest = NOTHING
    for word in words(state):
        digest = hash_word(digest, word)
    return digest
