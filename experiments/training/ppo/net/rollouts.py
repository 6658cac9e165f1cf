"""Plays the batch with the policy, and gives each step its targets and its advantage."""

from typing import Annotated, NamedTuple

import numpy as np

from cornered.agents.network.features import draw_for_others
from cornered.agents.network.model import evaluate
from cornered.agents.network.policy import (
    PolicyWorkspace,
    best_place,
    find_logits,
    sample_place,
    softmax,
)
from cornered.engine.envs.batch_kernels import Batch, EnvState
from cornered.engine.game import Game
from cornered.engine.internal import new_states
from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.memory import assign, local_array, local_copy
from cornered.engine.jit.record import Array, Bool, Float32, Int8, Int16, Int32, Record
from cornered.engine.jit.rng import Rng, random_below
from cornered.engine.kernels.interface import MAX_ACTIONS, apply, legal_actions
from cornered.engine.kernels.seats import MAX_SEATS, NOBODY, BaseRules, BaseState, is_in, share_for
from cornered.experiments.training.network.examples import random_seat_in

_ONE_LEAF_IN = 8  # steps of a game with chance


class Transition(Record):
    """One step. Values are shares of the win, by seat."""

    seat: Int8
    place: Int16  # of the action among the legal ones
    action: Int16
    has_choice: Bool
    log_probability: Float32
    values: Annotated[Array, np.float32, MAX_SEATS]
    rng: Rng  # for the draws that follow
    episode_steps: Int32  # with this one
    has_ended: Bool
    reward: Float32  # the learner's return; 0 if it plays every seat
    results: Annotated[Array, np.float32, MAX_SEATS]
    advantage: Float32
    targets: Annotated[Array, np.float32, MAX_SEATS, MAX_SEATS]  # for each observer
    leaf_observer: Int8  # see `example_state`; or NOBODY


class Rollout(NamedTuple):
    """An environment's steps lie one after another."""

    rules: Array
    transitions: Array
    states: Array
    length: int
    # For each environment:
    rngs: Array
    episode_steps: Array
    actions: Array


def new_rollout(game: Game, rules: Array, envs: int, length: int) -> Rollout:
    transitions, states = Transition.array(envs * length), new_states(game, envs * length)
    episode_steps, actions = np.zeros((2, envs), np.int64)
    return Rollout(rules, transitions, states, length, Rng.array(envs), episode_steps, actions)


@kernel
def note_result(rules: BaseRules, env: EnvState, transition: Transition) -> None:
    transition.has_ended = env.has_ended
    transition.reward = env.reward if env.has_ended and not env.was_self_play else 0.0
    if env.has_ended:
        for seat in range(rules.players):
            transition.results[seat] = share_for(rules, env.returns[seat])


@entry
def act(
    batch: Batch, rollout: Rollout, work: PolicyWorkspace, step: int, first: int, end: int
) -> None:
    """Draw these environments' actions for one step of the rollout."""
    rules, legal = rollout.rules[0], local_array(MAX_ACTIONS, np.int16)
    for index in range(first, end):
        env, state, rng = batch.envs[index], batch.states[index], rollout.rngs[index]
        at = index * rollout.length + step
        count = legal_actions(rules, state, legal)
        find_logits(rules, state, state.player, work, legal[:count])
        log_total = softmax(work, count)
        place = sample_place(work, count, rng)

        new = rollout.transitions[at]
        assign(rollout.states[at], state)
        assign(new.rng, env.rng)
        new.seat, new.place, new.action = state.player, place, legal[place]
        new.has_choice, new.log_probability = count > 1, work.logits[place] - log_total
        for seat in range(rules.players):
            new.values[seat] = work.cache.shares[0, seat]
        new.episode_steps = 1 + (0 if env.has_ended else rollout.episode_steps[index])
        rollout.episode_steps[index] = new.episode_steps
        rollout.actions[index], new.leaf_observer = new.action, NOBODY
        if step:
            note_result(rules, env, rollout.transitions[at - 1])
            may_be_leaf = rules.has_chance and env.lineup[0] == NOBODY and not env.has_ended
            if may_be_leaf and random_below(rng, _ONE_LEAF_IN) == 0:
                new.leaf_observer = random_seat_in(state, rng)


@entry
def assign_targets(
    batch: Batch,
    rollout: Rollout,
    work: PolicyWorkspace,
    gamma: float,
    gae_lambda: float,
    first: int,
    end: int,
) -> None:
    """Generalised advantage estimation (Schulman et al., 2016), with a value for each seat.

        target(t) = γ ((1 - λ) value(t + 1) + λ target(t + 1)), or the result at a game's end
        advantage(t) = target(t) - value(t), for the seat that acts

    So no sign depends on whose turn it is. γ pulls a share towards 1 / players, a return of 0.
    Where hands are hidden, an observer uses only its own values, since the others ignore its hand.
    """
    rules = rollout.rules[0]
    for index in range(first, end):
        state, steps = batch.states[index], rollout.transitions[index * rollout.length :]
        note_result(rules, batch.envs[index], steps[rollout.length - 1])
        for observer in range(rules.players):
            if observer == 0 or rules.has_secrets:
                seer = observer if rules.has_secrets and is_in(state, observer) else state.player
                evaluate(rules, state, seer, work.network, work.cache, 0)
            for seat in range(rules.players):
                share = float(work.cache.shares[0, seat])
                for step in range(rollout.length - 1, -1, -1):
                    each = steps[step]
                    share = gamma * share + (1 - gamma) / rules.players
                    share = each.results[seat] if each.has_ended else share
                    each.targets[observer, seat] = share
                    if observer == seat == each.seat:
                        each.advantage = share - each.values[seat]
                    if each.seat == observer or not rules.has_secrets:
                        share += (1 - gae_lambda) * (each.values[seat] - share)


def filtered_steps(rollout: Rollout, share: float) -> Array:
    """The steps without that share of them whose advantages are nearest to zero.

    This is advantage filtering (Cusumano-Towner et al., 2025), with a quantile as the threshold.
    """
    sizes = np.abs(rollout.transitions["advantage"])
    return np.flatnonzero(sizes >= np.quantile(sizes, share, method="lower"))


def examples_of(rollout: Rollout, steps: Array) -> Array:
    """These steps, and then their leaves: the number of a leaf's step plus the count of all."""
    has_leaf = rollout.transitions["leaf_observer"][steps] != NOBODY
    return np.concatenate([steps, len(rollout.transitions) + steps[has_leaf]])


@kernel
def example_state(rollout: Rollout, example: int, state: BaseState) -> int:
    """Write the position that an example shows, and return its observer.

    A search with chance evaluates its leaves from any seat's view, and before that seat's draw.
    So some steps are also shown in that way, and the network learns to guess their action.
    """
    at = example % len(rollout.states)
    if example == at:
        assign(state, rollout.states[at])
        return state.player
    rules, before = rollout.rules[0], rollout.transitions[at - 1]
    observer: int = rollout.transitions[at].leaf_observer
    assign(state, rollout.states[at - 1])
    apply(rules, state, before.action)
    draw_for_others(rules, state, observer, local_copy(before.rng))
    return observer


@entry
def write_best_actions(
    rules_cell: Array, states: Array, work: PolicyWorkspace, rows: Array, actions: Array
) -> None:
    rules, legal = rules_cell[0], local_array(MAX_ACTIONS, np.int16)
    for row in rows:
        count = legal_actions(rules, states[row], legal)
        find_logits(rules, states[row], states[row].player, work, legal[:count])
        actions[row] = legal[best_place(work, count)]
