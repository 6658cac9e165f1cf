"""The loss of loss.py in PyTorch, for a device other than the CPU."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cornered.agents.network.features import encode, list_terms, pack_marks
from cornered.agents.network.model import NUMBERS
from cornered.agents.network.policy import PolicyWorkspace
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.memory import local_array, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.kernels.interface import MAX_ACTIONS, legal_actions
from cornered.engine.kernels.seats import is_in, seat_after
from cornered.experiments.training.network.examples import Minibatch, spread_encoding, with_actions
from cornered.experiments.training.network.model import forward, log_totals_of
from cornered.experiments.training.ppo.net.loss import (
    DRIFT_COST,
    GUESS_WEIGHT,
    Coefficients,
    LossWorkspace,
)
from cornered.experiments.training.ppo.net.rollouts import Rollout, example_state


@entry
def fill_batch(rollout: Rollout, examples: Array, work: PolicyWorkspace, batch: Minibatch) -> int:
    """`odds` marks the actions that were taken. Returns the count of legal actions."""
    rules, seen, count = rollout.rules[0], local_copy(rollout.states[0]), 0
    layout, encoding = work.network.layout, work.network.encoding
    inputs, legal = work.network.inputs[NUMBERS], local_array(MAX_ACTIONS, np.int16)
    pawns, codes = work.cache.pawns[0], work.cache.codes[0]
    for number, example in enumerate(examples):
        at = example % len(rollout.states)
        step, observer = rollout.transitions[at], example_state(rollout, example, seen)
        encode(rules, seen, observer, layout, encoding)
        pack_marks(layout, encoding, pawns, codes)
        spread_encoding(layout, encoding, pawns, inputs, batch, number)
        for place in range(rules.players):
            seat = seat_after(rules, observer, place)
            batch.is_in[number, place] = is_in(seen, seat)
            batch.shares[number, place] = step.targets[observer, seat] * is_in(seen, seat)
        for place in range(legal_actions(rules, rollout.states[at], legal)):
            list_terms(layout, pawns, codes, legal[place], batch.terms[count])
            batch.owners[count], batch.odds[count] = number, place == step.place
            count += 1
    return count


def add_gradients_by_autograd(
    rollout: Rollout,
    examples: Array,
    work: LossWorkspace,
    by: Coefficients,
    weights: Mapping[str, Tensor],
    room: Minibatch,
) -> None:
    """Add the gradients of these examples' losses to the weights' `grad`."""

    def given(array: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(weights["tower"].device)

    size, steps = len(examples), rollout.transitions[examples % len(rollout.states)]
    batch = with_actions(room, fill_batch(rollout, examples, work.policy, room))
    batch = Minibatch._make([*(each[:size] for each in batch[:4]), *batch[4:]])
    log_shares, logits = forward(weights, batch)
    owners, has_choice = given(batch.owners), given(steps["has_choice"])
    highest = logits.new_zeros(size).scatter_reduce(
        0, owners.long(), logits.detach(), "amax", include_self=False
    )
    log_totals = highest + log_totals_of(logits - highest[owners], owners, size)
    logs = logits - log_totals[owners]
    entropy = logits.new_zeros(size).index_add(0, owners, -logs.exp() * logs)
    taken = logs[given(np.flatnonzero(batch.odds))]

    log_ratio = taken - given(steps["log_probability"])
    ratio, advantage = log_ratio.exp(), given(steps["advantage"])
    surrogate = torch.min(ratio * advantage, ratio.clamp(1 - by.clip, 1 + by.clip) * advantage)
    is_step = given(examples < len(rollout.states))
    own = by.kl * (ratio * log_ratio - ratio + 1) - surrogate - by.entropy * entropy
    policy = torch.where(is_step, own, -GUESS_WEIGHT * taken) + DRIFT_COST * log_totals.square()
    value = -(given(batch.shares) * log_shares).sum(1)
    torch.autograd.backward((policy * has_choice + by.value_weight * value).sum())

    figures: dict[str, Any] = {
        "policy_gradient_loss": -surrogate,
        "entropy_loss": -entropy,
        "approx_kl": ratio - 1 - log_ratio,
        "clip_fraction": (ratio - 1).abs() > by.clip,
    }
    for name, each in figures.items():
        work.sums[name] += each[is_step & has_choice].sum().item()
    work.sums["value_loss"] += value[is_step].sum().item()
