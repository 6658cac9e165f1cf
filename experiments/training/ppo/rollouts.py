"""Plays the batch with the policy, and gives each step its targets and its advantage."""

from typing import Annotated, Any

import numpy as np

from cornered.agents.network.features import draw_for_others, write_known_mask
from cornered.agents.network.model import EvalCache, find_logits, sample_place, softmax
from cornered.engine.envs.batch_kernels import Batch
from cornered.engine.game import Game
from cornered.engine.internal import new_states, rules_array
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.memory import assign, local_array, local_copy
from cornered.engine.jit.record import Array, Bool, Float32, Int8, Int16, Int32, Record
from cornered.engine.jit.rng import Rng, random_fraction
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import MAX_ACTIONS, apply, legal_actions
from cornered.engine.kernels.play import write_features
from cornered.engine.kernels.seats import (
    MAX_SEATS,
    NOBODY,
    BaseRules,
    BaseState,
    is_in,
    seat_after,
    share_for,
)
from cornered.experiments.training.examples import Examples, random_seat_in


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
    leaf_observer: Int8  # see `write_examples`; or NOBODY


class Rollout(Struct):
    rules: BaseRules
    leaf_share: float
    # (environments, steps)
    transitions: Array
    states: Array
    final_states: Array  # where a game has ended
    # For each environment:
    rngs: Array
    episode_steps: Array
    actions: Array

    def part(self, envs: range) -> "Rollout":
        arrays = {k: v for k, v in self._asdict().items() if isinstance(v, np.ndarray)}
        return self._replace(**{k: v[envs.start : envs.stop] for k, v in arrays.items()})


def new_rollout(game: Game, envs: int, length: int, leaf_share: float) -> Rollout:
    states, final_states = new_states(game, 2 * envs * length).reshape(2, envs, length)
    transitions = Transition.array(envs * length).reshape(envs, length)
    rules, (steps, actions) = rules_array(game)[0], np.zeros((2, envs), np.int64)
    return Rollout(
        rules, leaf_share, transitions, states, final_states, Rng.array(envs), steps, actions
    )


class Answers(Struct):
    """A module's outputs for each environment. It stands in for a `PolicyWorkspace`."""

    all_logits: Array
    values: Array
    cache: EvalCache
    logits: Array
    probabilities: Array


@kernel
def _predict(
    work: Any, rules: BaseRules, state: BaseState, observer: int, index: int, legal: Array
) -> None:
    find_logits(rules, state, observer, work, legal)


@_predict.register(Answers)
def _read_answer(
    work: Answers, rules: BaseRules, state: BaseState, observer: int, index: int, legal: Array
) -> None:
    for place in range(len(legal)):
        work.logits[place] = work.all_logits[index, unsigned(legal[place])]
    for place in range(rules.players):
        seat, share = (
            seat_after(rules, observer, place),
            share_for(rules, work.values[index, place]),
        )
        work.cache.shares[0, seat] = max(share, 0) * is_in(state, seat)


@kernel
def _seer(rules: BaseRules, state: BaseState, observer: int) -> int:
    """The seat whose view gives the observer's values."""
    is_own = observer != NOBODY and rules.has_secrets and is_in(state, observer)
    return observer if is_own else state.player


@entry
def show(batch: Batch, observer: int, features: Array, masks: Array) -> None:
    """A module's inputs for this observer, or with NOBODY for the seat to act."""
    rules, legal = batch.rules[0], local_array(MAX_ACTIONS, np.int16)
    for index in range(len(batch.states)):
        state = batch.states[index]
        write_features(rules, state, _seer(rules, state, observer), features[index])
        write_known_mask(rules, state, _seer(rules, state, observer), legal, masks[index])


@kernel
def _note_result(batch: Batch, rollout: Rollout, index: int, step: int) -> None:
    env, transition = batch.envs[index], rollout.transitions[index, step]
    transition.has_ended = env.has_ended
    transition.reward = env.reward if env.has_ended and not env.was_self_play else 0.0
    if env.has_ended:
        assign(rollout.final_states[index, step], batch.final_states[index])
        for seat in range(rollout.rules.players):
            transition.results[seat] = share_for(rollout.rules, env.returns[seat])


@entry
def act(batch: Batch, rollout: Rollout, step: int, work: Any, first: int, end: int) -> None:
    """Draw these environments' actions for one step of the rollout, from among the legal ones."""
    rules, legal = rollout.rules, local_array(MAX_ACTIONS, np.int16)
    for index in range(first, end):
        env, state, rng = batch.envs[index], batch.states[index], rollout.rngs[index]
        count = legal_actions(rules, state, legal)
        _predict(work, rules, state, state.player, index, legal[:count])
        log_total = softmax(work, count)
        place = sample_place(work, count, rng)

        new = rollout.transitions[index, step]
        assign(rollout.states[index, step], state)
        assign(new.rng, env.rng)
        new.seat, new.place, new.action = state.player, place, legal[place]
        new.has_choice, new.log_probability = count > 1, work.logits[place] - log_total
        for seat in range(rules.players):
            new.values[seat] = work.cache.shares[0, seat]
        new.episode_steps = 1 + (0 if env.has_ended else rollout.episode_steps[index])
        rollout.episode_steps[index] = new.episode_steps
        rollout.actions[index], new.leaf_observer = new.action, NOBODY
        if step:
            _note_result(batch, rollout, index, step - 1)
            may_be_leaf = rules.has_chance and env.lineup[0] == NOBODY and not env.has_ended
            if may_be_leaf and random_fraction(rng) < rollout.leaf_share:
                new.leaf_observer = random_seat_in(state, rng)


@entry
def assign_targets(
    batch: Batch,
    rollout: Rollout,
    observer: int,
    gamma: float,
    gae_lambda: float,
    work: Any,
    first: int,
    end: int,
) -> None:
    """Generalised advantage estimation (Schulman et al., 2016), with a value for each seat.

        target(t) = γ ((1 - λ) value(t + 1) + λ target(t + 1)), or the result at a game's end
        advantage(t) = target(t) - value(t), for the seat that acts

    So no sign depends on whose turn it is. γ pulls a share towards 1 / players, a return of 0.
    Where hands are hidden, an observer uses only its own values, since the others ignore its hand.
    Elsewhere NOBODY stands for all observers.
    """
    rules, no_actions = rollout.rules, local_array(1, np.int16)[:0]
    for index in range(first, end):
        state, steps = batch.states[index], rollout.transitions[index]
        _note_result(batch, rollout, index, len(steps) - 1)
        _predict(work, rules, state, _seer(rules, state, observer), index, no_actions)
        for seat in range(rules.players):
            share = float(work.cache.shares[0, seat])
            for step in range(len(steps) - 1, -1, -1):
                each = steps[step]
                share = gamma * share + (1 - gamma) / rules.players
                share = each.results[seat] if each.has_ended else share
                each.targets[max(observer, 0), seat] = share
                if observer == NOBODY or observer == each.seat:
                    if seat == each.seat:
                        each.advantage = share - each.values[seat]
                    share += (1 - gae_lambda) * (each.values[seat] - share)


@entry
def write_examples(
    rollout: Rollout, leaf_weight: float, numbers: Array, examples: Examples
) -> None:
    """A number is that of a step, or for the step's leaf that plus the count of all steps.

    A search with chance evaluates its leaves from any seat's view, and before that seat's draw.
    So some steps are also shown in that way, and the network learns to predict their action.
    """
    rules, size, length = rollout.rules, rollout.states.size, rollout.states.shape[1]
    for row in range(len(numbers)):
        index, at = divmod(numbers[row] % size, length)
        steps, states = rollout.transitions[index], rollout.states[index]
        step, example, seen = steps[at], examples.records[row], examples.states[row]
        example.is_step = numbers[row] < size
        if example.is_step:
            example.observer, example.policy_weight = step.seat, 0
            assign(seen, states[at])
        else:
            example.observer, example.policy_weight = step.leaf_observer, leaf_weight
            assign(seen, states[at - 1])
            apply(rules, seen, steps[at - 1].action)
            draw_for_others(rules, seen, example.observer, local_copy(steps[at - 1].rng))
        for seat in range(rules.players):
            example.shares[seat] = step.targets[example.observer * rules.has_secrets, seat]
        example.choices = legal_actions(rules, states[at], examples.legal[row])
        example.place, example.log_probability = step.place, step.log_probability
        example.advantage = step.advantage * example.is_step
        for place in range(example.choices):
            examples.policy[row, place] = place == step.place
        if len(examples.last_states):
            while at < length - 1 and not steps[at].has_ended:
                at += 1
            ending = rollout.final_states[index] if steps[at].has_ended else states
            assign(examples.last_states[row], ending[at])
