"""The loss of PPO (Schulman et al., 2017), and its gradient for a part of a minibatch.

    loss = -min(ratio A, clip(ratio) A) - entropy H + kl (ratio log ratio - ratio + 1)
           + value_weight cross_entropy(targets, values)

The `kl` term estimates KL(new, old). With it and the entropy bonus, this is magnetic mirror descent
with a uniform magnet (Sokota et al., 2023).
"""

import math
from typing import NamedTuple

import numpy as np

from cornered.agents.network.features import terms_at
from cornered.agents.network.policy import PolicyWorkspace, find_logits, softmax
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import local_array, local_copy
from cornered.engine.jit.record import Array, Float64, Record
from cornered.engine.jit.simd_floats import LANES
from cornered.engine.kernels.interface import MAX_ACTIONS, legal_actions
from cornered.engine.kernels.seats import BaseRules, BaseState, is_in, seat_after
from cornered.experiments.training.ppo.net.backward import (
    BLOCK,
    Gradients,
    Transposed,
    backward,
    flush,
)
from cornered.experiments.training.ppo.net.rollouts import Rollout, Transition, example_state

GUESS_WEIGHT = 0.25  # of the cross-entropy of a leaf's action
# Of the squared logarithm of the softmax's denominator. It keeps the best actions' logits within
# the limit that a search puts on them.
DRIFT_COST = 1e-3

_NEGLIGIBLE = np.float32(1e-6)


class Coefficients(NamedTuple):
    clip: float
    entropy: float
    kl: float
    value_weight: float


class Sums(Record):
    """Over the steps so far, for the log. All but the first are for steps with a choice."""

    value_loss: Float64
    policy_gradient_loss: Float64
    entropy_loss: Float64
    approx_kl: Float64
    clip_fraction: Float64


class LossWorkspace(NamedTuple):
    policy: PolicyWorkspace
    transposed: Transposed
    gradients: Gradients
    sums: Array  # one record


@kernel
def surrogate_slope(
    step: Transition, log_probability: float, by: Coefficients, sums: Sums
) -> float:
    """The loss's derivative by the logarithm of the action's probability."""
    log_ratio = log_probability - step.log_probability
    ratio = math.exp(log_ratio)
    bounded = min(ratio, 1 + by.clip) if step.advantage > 0 else max(ratio, 1 - by.clip)
    sums.policy_gradient_loss -= bounded * step.advantage
    sums.approx_kl += ratio - 1 - log_ratio
    sums.clip_fraction += abs(ratio - 1) > by.clip
    return by.kl * ratio * log_ratio - (ratio * step.advantage if bounded == ratio else 0.0)


@routine
def add_policy_loss(
    work: LossWorkspace, legal: Array, step: Transition, is_leaf: bool, by: Coefficients
) -> None:
    policy, sums, outputs = work.policy, work.sums[0], work.gradients.outputs
    log_total, entropy = softmax(policy, len(legal)), np.float32(0)
    for place in range(len(legal)):
        entropy -= policy.probabilities[place] * (policy.logits[place] - log_total)
    slope, bonus = -GUESS_WEIGHT, 0.0
    if not is_leaf:
        slope = surrogate_slope(step, policy.logits[step.place] - log_total, by, sums)
        bonus = by.entropy
        sums.entropy_loss -= entropy
    shared = bonus * (entropy - log_total) + 2 * DRIFT_COST * log_total - slope
    layout, pawns, codes = policy.network.layout, policy.cache.pawns[0], policy.cache.codes[0]
    for place in range(len(legal)):
        own = policy.probabilities[place] * (bonus * policy.logits[place] + shared)
        by_logit = np.float32(own + slope * (place == step.place))
        # Tiny gradients are left out: they cost as much as any, and as denormals far more.
        if abs(by_logit) > _NEGLIGIBLE:
            head = layout.heads[unsigned(legal[place])]
            outputs[unsigned(head.verb)] += by_logit
            for seat in range(layout.players):
                for term in terms_at(layout, pawns, codes, head, seat):
                    outputs[unsigned(term)] += by_logit


@kernel
def add_value_loss(
    rules: BaseRules,
    state: BaseState,
    observer: int,
    work: LossWorkspace,
    step: Transition,
    weight: float,
) -> float:
    shares, targets = work.policy.cache.shares[0], step.targets[observer]
    first, total, loss = len(work.gradients.outputs) - LANES, 0.0, 0.0
    for seat in range(rules.players):
        total += targets[seat] * is_in(state, seat)
    for place in range(rules.players):
        seat = seat_after(rules, observer, place)
        if is_in(state, seat):
            work.gradients.outputs[first + place] = weight * (total * shares[seat] - targets[seat])
            loss -= targets[seat] * math.log(shares[seat])
    return loss


@entry
def add_gradients(rollout: Rollout, examples: Array, work: LossWorkspace, by: Coefficients) -> None:
    """Add the gradients of these examples' losses to `work.gradients`."""
    rules, seen = rollout.rules[0], local_copy(rollout.states[0])
    legal = local_array(MAX_ACTIONS, np.int16)
    for number, example in enumerate(examples):
        at = example % len(rollout.states)
        step, observer = rollout.transitions[at], example_state(rollout, example, seen)
        count = legal_actions(rules, rollout.states[at], legal)
        find_logits(rules, seen, observer, work.policy, legal[:count])
        value_loss = add_value_loss(rules, seen, observer, work, step, by.value_weight)
        work.sums[0].value_loss += value_loss * (example == at)
        if count > 1:
            add_policy_loss(work, legal[:count], step, example != at, by)
        network, hidden = work.policy.network, work.policy.cache.hidden[0]
        backward(network, hidden, work.transposed, work.gradients, number % BLOCK)
        if (number + 1) % BLOCK == 0 or number + 1 == len(examples):
            flush(work.gradients)
