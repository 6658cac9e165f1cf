"""The loss, twice: in kernels for the network `net` on the CPU, and in PyTorch for all else.

    loss = value_weight value + z_loss log(sum(exp(logits)))² + policy

    self-play:  policy = cross_entropy(target, probabilities)
    PPO:        policy = -min(ratio A, clip(ratio) A) - entropy H + kl (ratio log ratio - ratio + 1)

PPO is by Schulman et al. (2017). Its `kl` term estimates KL(new, old). With that and the entropy
bonus, it is magnetic mirror descent with a uniform magnet (Sokota et al., 2023).

The value term's slope by each seat's share of the win is (share - target) / max(share, floor).
Above the floor that is the cross-entropy's, and it still holds for a module whose values are not
bounded.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cornered.agents.network.features import terms_at
from cornered.agents.network.model import (
    PolicyWorkspace,
    forward,
    policy_logits,
    softmax,
    write_shares,
)
from cornered.agents.network.module import call, name_of
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.record import Array, Float64, Record
from cornered.engine.jit.simd_floats import LANES
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.seats import is_in, seat_after
from cornered.engine.util.errors import CorneredError, needing, short_repr
from cornered.experiments.training.backward import AT_ONCE, Gradients, Transposed, backward, flush
from cornered.experiments.training.examples import Dense, Example, Examples, encode_example

with needing("train", "Training"):
    import torch
    from torch import Tensor

_NEGLIGIBLE = np.float32(1e-6)
_LEAST_SHARE = 1e-6  # in the logged cross-entropy
_NEVER = -1e4  # an illegal action's logit; minus infinity would make the entropy NaN


class Coefficients(NamedTuple):
    value_weight: float
    value_floor: float
    z_loss: float
    clip: float = 0.0
    entropy: float = 0.0
    kl: float = 0.0


class Sums(Record):
    """Over the examples so far, for the log."""

    examples: Float64
    value_loss: Float64
    policy_loss: Float64
    extra_loss: Float64
    # Over the steps of PPO that had a choice:
    steps: Float64
    policy_gradient_loss: Float64
    entropy_loss: Float64
    approx_kl: Float64
    clip_fraction: Float64


class LossWorkspace(Struct):
    """One thread's."""

    policy: PolicyWorkspace
    transposed: Transposed
    gradients: Gradients
    sums: Sums


@kernel
def _surrogate_slope(step: Example, log_probability: float, by: Coefficients, sums: Sums) -> float:
    """The loss's derivative by the logarithm of the action's probability."""
    log_ratio = log_probability - step.log_probability
    ratio = math.exp(log_ratio)
    bounded = min(ratio, 1 + by.clip) if step.advantage > 0 else max(ratio, 1 - by.clip)
    sums.steps += 1
    sums.policy_gradient_loss -= bounded * step.advantage
    sums.approx_kl += ratio - 1 - log_ratio
    sums.clip_fraction += abs(ratio - 1) > by.clip
    return by.kl * ratio * log_ratio - (ratio * step.advantage if bounded == ratio else 0.0)


@routine
def _add_policy_loss(work: LossWorkspace, examples: Examples, row: int, by: Coefficients) -> None:
    example, targets, policy = examples.records[row], examples.policy[row], work.policy
    legal, outputs = examples.legal[row, : example.choices], work.gradients.outputs
    policy_logits(policy.network, policy.cache, 0, legal, policy.logits)
    log_total, entropy, cross_entropy = softmax(policy, len(legal)), np.float32(0), np.float32(0)
    for place in range(len(legal)):
        entropy -= policy.probabilities[place] * (policy.logits[place] - log_total)
        cross_entropy -= targets[place] * (policy.logits[place] - log_total)
    work.sums.policy_loss += example.policy_weight * cross_entropy
    slope, bonus = -float(example.policy_weight), 0.0  # by the logarithm of a target's probability
    if example.is_step:
        slope = _surrogate_slope(example, policy.logits[example.place] - log_total, by, work.sums)
        bonus = by.entropy
        work.sums.entropy_loss -= float(entropy)
    shared = bonus * (entropy - log_total) + 2 * by.z_loss * log_total - slope
    layout, pawns, codes = examples.layout, policy.cache.pawns[0], policy.cache.codes[0]
    for place in range(len(legal)):
        own = policy.probabilities[place] * (bonus * policy.logits[place] + shared)
        by_logit = np.float32(own + slope * targets[place])
        # Tiny gradients are left out: they cost as much as any, and as denormals far more.
        if abs(by_logit) > _NEGLIGIBLE:
            head = layout.heads[unsigned(legal[place])]
            outputs[unsigned(head.verb)] += by_logit
            for seat in range(layout.players):
                for term in terms_at(layout, pawns, codes, head, seat):
                    outputs[unsigned(term)] += by_logit


@kernel
def _add_value_loss(work: LossWorkspace, examples: Examples, row: int, by: Coefficients) -> None:
    rules, example, state = examples.rules, examples.records[row], examples.states[row]
    shares, total = work.policy.cache.shares[0], 0.0
    slopes = work.gradients.outputs[len(work.gradients.outputs) - LANES :]
    for place in range(rules.players):
        seat = seat_after(rules, example.observer, place)
        share, target = shares[seat], example.shares[seat] * is_in(state, seat)
        slopes[place] = by.value_weight * (share - target) * share / max(share, by.value_floor)
        total += slopes[place]
        work.sums.value_loss -= target * math.log(max(share, _LEAST_SHARE))
    for place in range(rules.players):  # through the softmax
        slope = slopes[place] - total * shares[seat_after(rules, example.observer, place)]
        slopes[place] = slope * (abs(slope) > _NEGLIGIBLE)


@entry
def add_gradients(examples: Examples, count: int, work: LossWorkspace, by: Coefficients) -> None:
    """Add the gradients of these examples' losses to `work.gradients`."""
    network, cache = work.policy.network, work.policy.cache
    for row in range(count):
        example = examples.records[row]
        encode_example(examples, row, network.encoding)
        forward(network, cache, 0)
        write_shares(examples.rules, examples.states[row], example.observer, network, cache, 0)
        _add_value_loss(work, examples, row, by)
        if example.choices > 1 and (example.is_step or example.policy_weight):
            _add_policy_loss(work, examples, row, by)
        backward(network, cache.hidden[0], work.transposed, work.gradients, row % AT_ONCE)
        if (row + 1) % AT_ONCE == 0 or row + 1 == count:
            flush(work.gradients)
    work.sums.examples += count


@dataclass(frozen=True, kw_only=True)
class Batch:
    """What `loss(outputs, batch)` is given: tensors on the model's device, with a row for each
    example. Seats are counted from the one that observes, and all rows are under the example's
    symmetry.

    Attributes:
        features: `(n, feature_size)`, the model's input.
        masks: `(n, num_actions)`, the legal actions. At a leaf, all that the observer cannot
            rule out.
        policy: `(n, num_actions)`, the search's policy. In PPO, it marks the action taken.
        values: `(n, players)`, the returns that the values are trained on.
        advantages: `(n,)`, in PPO. Otherwise they are zeros.
        has_ended: `(n,)`, whether the end of the game is known. It is not if it lies beyond the
            rollout or the chunk, and the next two are then zeros.
        final_observations: `(n, observation_size)`, in which the game ended, as floats.
        results: `(n, players)`, the game's returns.
    """

    features: Tensor
    masks: Tensor
    policy: Tensor
    values: Tensor
    advantages: Tensor
    has_ended: Tensor
    final_observations: Tensor
    results: Tensor


def torch_loss(
    run: Callable[[Tensor, Tensor], tuple[Any, ...]],
    records: Array,
    dense: Dense,
    by: Coefficients,
    *,
    device: torch.device,
    is_net: bool,
    acting: Callable[[Tensor, Tensor], Tensor] | None,
    extra_loss: Callable[..., Any] | None,
    sums: Any,
    is_trial: bool,
) -> Tensor:
    """The sum of the examples' losses. `run(features, masks)` gives the model's outputs.

    `acting` gives its logits in play, if those differ. PPO's ratio then has their value, or it
    would take dropout's noise for a change of the policy.
    """

    def given(array: Array) -> Tensor:
        return torch.from_numpy(array).to(device)

    def field(name: str) -> Tensor:
        return given(records[name].copy())

    features, masks, policy, targets = map(
        given, (dense.features, dense.masks, dense.policy, dense.shares)
    )
    known_masks, has_steps = given(dense.known_masks), records["is_step"].any()
    in_play = acting(features, known_masks).float() if acting and has_steps else None
    outputs, players = run(features, known_masks), targets.shape[1]

    shares = (outputs[1].float() * (players - 1) + 1) / players
    if is_net:  # its kernels give no share to a seat that is out
        shares = (shares + _LEAST_SHARE) * given(dense.is_in)
        shares = shares / shares.sum(1, keepdim=True)
    value = ((shares - targets).square() / 2 / shares.detach().clamp(min=by.value_floor)).sum()

    logits = outputs[0].float().masked_fill(~masks, -math.inf)
    has_choice, log_totals = field("choices") > 1, logits.logsumexp(1)
    logs = (logits - log_totals[:, None]).clamp(min=_NEVER)
    cross_entropy, is_step = -(policy * logs).sum(1), field("is_step") & has_choice
    figures = {
        "value_loss": -(targets * shares.clamp(min=_LEAST_SHARE).log()).sum(),
        "policy_loss": (field("policy_weight") * cross_entropy).sum(),
    }
    has_policy = is_step | (has_choice & (field("policy_weight") > 0))
    total: Tensor = by.value_weight * value + figures["policy_loss"]
    total += by.z_loss * (log_totals.square() * has_policy).sum()
    if has_steps:
        taken = -cross_entropy
        if in_play is not None:
            played = in_play.masked_fill(~masks, -math.inf).log_softmax(1).clamp(min=_NEVER)
            taken = taken - taken.detach() + (policy * played).sum(1)
        log_ratio = torch.where(is_step, taken - field("log_probability"), 0)
        ratio, advantage = log_ratio.exp(), field("advantage") * is_step
        surrogate = torch.min(ratio * advantage, ratio.clamp(1 - by.clip, 1 + by.clip) * advantage)
        figures |= {
            "steps": is_step.sum(),
            "policy_gradient_loss": -surrogate.sum(),
            "entropy_loss": ((logs.softmax(1) * logs).sum(1) * is_step).sum(),
            "approx_kl": (ratio - 1 - log_ratio).sum(),
            "clip_fraction": ((ratio - 1).abs() > by.clip).sum(),
        }
        total += figures["policy_gradient_loss"] + by.entropy * figures["entropy_loss"]
        total += by.kl * (ratio * log_ratio - ratio + 1).sum()

    if extra_loss is not None:
        batch = Batch(
            features=features,
            masks=masks,
            policy=policy,
            values=(players * targets - 1) / (players - 1),
            advantages=field("advantage"),
            has_ended=given(dense.has_ended),
            final_observations=given(dense.final_observations),
            results=given(dense.results),
        )
        figures["extra_loss"] = len(records) * _checked_term(extra_loss, outputs, batch, is_trial)
        total += figures["extra_loss"]
    found = torch.stack([each.detach().float() for each in figures.values()]).tolist()
    for name, figure in zip(["examples", *figures], [len(records), *found], strict=True):
        sums[name] += figure
    return total


def _checked_term(
    loss: Callable[..., Any], outputs: tuple[Any, ...], batch: Batch, is_trial: bool
) -> Tensor:
    name = f"{name_of(loss)}(outputs, batch)"
    term = call(name, loss, outputs, batch)
    if not (isinstance(term, Tensor) and term.numel() == 1):
        found = (
            f"one of shape {tuple(term.shape)}" if isinstance(term, Tensor) else short_repr(term)
        )
        raise CorneredError(
            f"{name} must return a tensor of one number, such as a mean, not {found}"
        )
    if is_trial and not term.requires_grad:
        raise CorneredError(f"{name} has no gradient: it must be computed from the outputs")
    return term.reshape(()).to(batch.values.device)
