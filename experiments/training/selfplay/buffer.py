"""The replay buffer: the latest rounds of decisions. Their positions follow by replaying them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import numpy as np

from cornered.agents.network.features import draw_for_others
from cornered.agents.weights import check_tensors
from cornered.engine.game import Game
from cornered.engine.internal import new_states, rules_array, start_array
from cornered.engine.jit.bits import ONE, unsigned
from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.memory import assign, local_array, local_copy, prefetch
from cornered.engine.jit.record import Array, Bool, Int16, Record, UInt64
from cornered.engine.jit.rng import Rng, hash_word, random_below, random_fraction, scale_below
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import MAX_ACTIONS, apply, legal_actions
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules, BaseState, is_over
from cornered.engine.util.errors import damaged
from cornered.experiments.training.examples import Examples, random_seat_in
from cornered.experiments.training.selfplay.config import SelfplayConfig

TOP_ACTIONS = 16
WHOLE = 65_535  # a probability or a share of 1, in 16 bits

_FIELDS = "seed", "action", "begins_game", "top_actions", "probabilities", "shares"


class Decision(Record):
    """What self-play records of one action."""

    seed: UInt64  # of the draws that come before it
    action: Int16
    begins_game: Bool
    # The policy's target. The actions that are not listed share the rest equally.
    top_actions: Annotated[list[int], np.int16, TOP_ACTIONS]
    probabilities: Annotated[list[int], np.uint16, TOP_ACTIONS]
    # The values' target: each seat's share of the win, for each observer.
    shares: Annotated[Array, np.uint16, MAX_SEATS, MAX_SEATS]


class Ring(Struct):
    rules: BaseRules
    start: BaseState
    decisions: Array
    states: Array  # before each decision and its draws
    last: Array  # the index of the last decision of each one's game
    rng: Rng  # to copy


@kernel
def next_seed(decision: Decision) -> UInt64:
    """Of the draws that follow it."""
    return hash_word(decision.seed, ONE)


@kernel
def make_draws(rules: BaseRules, state: BaseState, rng: Rng, seed: UInt64) -> None:
    own = local_copy(rng)
    own.counter = seed
    draw_all(rules, state, own)


@entry
def _replay(ring: Ring, first: int, end: int) -> bool:
    """Fill in the states and `last`. Says whether all decisions were legal."""
    rules, state, legal = ring.rules, local_copy(ring.start), local_array(MAX_ACTIONS, np.int16)
    for index in range(first, end):
        decision, is_legal = ring.decisions[index], False
        if decision.begins_game:
            assign(state, ring.start)
        assign(ring.states[index], state)
        make_draws(rules, state, ring.rng, decision.seed)
        for place in range(0 if is_over(state) else legal_actions(rules, state, legal)):
            is_legal |= legal[place] == decision.action
        if not is_legal:
            return False
        apply(rules, state, decision.action)
    last = end - 1
    for index in range(end - 1, first - 1, -1):
        ring.last[index] = last
        last = index - 1 if ring.decisions[index].begins_game else last
    return True


@kernel
def _write_policy(decision: Decision, legal: Array, policy: Array) -> None:
    by_action, rest, listed = (
        local_array(MAX_ACTIONS, np.float32),
        1.0,
        min(len(legal), TOP_ACTIONS),
    )
    for place in range(listed):
        rest -= decision.probabilities[place] / WHOLE
    for action in legal:
        by_action[unsigned(action)] = rest / max(len(legal) - listed, 1)
    for place in range(listed):
        by_action[decision.top_actions[place] % MAX_ACTIONS] = decision.probabilities[place] / WHOLE
    for place in range(len(legal)):
        policy[place] = by_action[unsigned(legal[place])]


@entry
def write_examples(
    ring: Ring, first: int, count: int, leaf_share: float, seeds: Array, examples: Examples
) -> None:
    """Each seed picks one of `count` decisions, a symmetry, and the seat that observes.

    A search with chance evaluates its leaves from any seat's view, and before that seat's draw.
    So some examples are shown in that way.
    """
    rules, rng, state = ring.rules, local_copy(ring.rng), local_copy(ring.start)
    for row in range(len(seeds)):
        ahead = (first + scale_below(seeds[min(row + 4, len(seeds) - 1)], count)) % len(ring.states)
        prefetch(ring.decisions, ahead)
        prefetch(ring.states, ahead)
        index, rng.counter = (first + scale_below(seeds[row], count)) % len(ring.states), seeds[row]
        decision, example, seen = ring.decisions[index], examples.records[row], examples.states[row]
        assign(state, ring.states[index])
        make_draws(rules, state, rng, decision.seed)
        example.symmetry = random_below(rng, len(examples.action_images))
        if rules.has_chance and random_fraction(rng) < leaf_share:
            example.observer, rng.counter = random_seat_in(state, rng), decision.seed
            assign(seen, ring.states[index])
            draw_for_others(rules, seen, example.observer, rng)
        else:
            example.observer = state.player
            assign(seen, state)
        for seat in range(rules.players):
            example.shares[seat] = decision.shares[example.observer, seat] / WHOLE
        example.choices = legal_actions(rules, state, examples.legal[row])
        example.policy_weight = 1
        _write_policy(decision, examples.legal[row, : example.choices], examples.policy[row])
        if len(examples.last_states):
            last, ending = ring.decisions[ring.last[index]], examples.last_states[row]
            assign(ending, ring.states[ring.last[index]])
            make_draws(rules, ending, rng, last.seed)
            apply(rules, ending, last.action)
            make_draws(rules, ending, rng, next_seed(last))


class Buffer:
    """Each round has its place in a ring."""

    def __init__(self, game: Game, config: SelfplayConfig) -> None:
        self._config, size = config, config.window * config.decisions
        self.ring = Ring(
            rules_array(game)[0],
            start_array(game)[0],
            Decision.array(size),
            new_states(game, size),
            np.zeros(size, np.int32),
            Rng.new(),
        )
        self._size = 0  # of the part that is filled

    def recent(self, rounds: int) -> tuple[int, int]:
        """Where the decisions to learn from begin, after so many rounds, and how many there are.

        They are the later ones, because a young network soon outgrows its first games.
        """
        config = self._config
        span = min(
            max(int(config.window_share * rounds), config.least_window), rounds, config.window
        )
        return (rounds - span) % config.window * config.decisions, span * config.decisions

    def put(self, round_: int, decisions: Array) -> bool:
        """Store whole rounds from this one on. Says whether their games follow the rules."""
        first = round_ % self._config.window * self._config.decisions
        end = first + len(decisions)
        self.ring.decisions[first:end].view(np.uint8)[:] = decisions.view(np.uint8)
        self._size = max(self._size, end)
        return _replay(self.ring, first, end)

    def state(self) -> dict[str, Array]:
        return {f"decisions/{name}": self.ring.decisions[name][: self._size] for name in _FIELDS}

    def restore(self, path: Path, tensors: Mapping[str, Array], rounds: int) -> None:
        decisions = Decision.array(min(rounds, self._config.window) * self._config.decisions)
        for name in _FIELDS:
            field, key = decisions[name], f"decisions/{name}"
            check_tensors(path, tensors, {key: field.shape}, field.dtype.type)
            field[:] = tensors[key]
        if not self.put(0, decisions):
            raise damaged(path, "its games break the rules")
