"""The network's policy with no search."""

import math

import numpy as np

from cornered.agents.network.model import (
    EvalCache,
    Network,
    evaluate,
    new_eval_cache,
    policy_logits,
)
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng, random_fraction
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.seats import BaseRules, BaseState

_LOWEST = np.float32(-40)  # of a logit below the highest: denormals are slow


class PolicyWorkspace(Struct):
    network: Network
    cache: EvalCache  # of one slot
    # By place among the legal actions:
    logits: Array
    probabilities: Array


def new_policy_workspace(network: Network) -> PolicyWorkspace:
    logits = np.zeros(len(network.layout.heads), np.float32)
    return PolicyWorkspace(network, new_eval_cache(network, 1), logits, logits.copy())


@routine
def find_logits(
    rules: BaseRules, state: BaseState, observer: int, work: PolicyWorkspace, legal: Array
) -> None:
    """Fill in the logits of these actions, and in the cache each seat's share of the win."""
    evaluate(rules, state, observer, work.network, work.cache, 0)
    if len(legal) < 2:
        work.logits[0] = 0
        return
    policy_logits(work.network, work.cache, 0, legal, work.logits)


@kernel
def softmax(work: PolicyWorkspace, count: int) -> np.float32:
    """Fill in the probabilities, and return what each logit exceeds its logarithm by."""
    highest, total = work.logits[best_place(work, count)], np.float32(0)
    for place in range(count):
        work.probabilities[place] = math.exp(max(work.logits[place] - highest, _LOWEST))
        total += work.probabilities[place]
    scale = np.float32(1) / total
    for place in range(count):
        work.probabilities[place] *= scale
    return np.float32(highest + math.log(total))


@kernel
def sample_place(work: PolicyWorkspace, count: int, rng: Rng) -> int:
    """A place drawn by the probabilities."""
    left = random_fraction(rng)
    for place in range(count - 1):
        left -= work.probabilities[place]
        if left < 0:
            return place
    return count - 1


@kernel
def best_place(work: PolicyWorkspace, count: int) -> int:
    best = 0
    for place in range(count):
        if work.logits[place] > work.logits[best]:
            best = place
    return best


@kernel
def choose_place(work: PolicyWorkspace, count: int, temperature: float, rng: Rng) -> int:
    """A place drawn by the logits over the temperature."""
    best = best_place(work, count)
    if temperature == 0:
        return best
    highest = work.logits[best]
    for place in range(count):
        work.logits[place] = (work.logits[place] - highest) / temperature
    softmax(work, count)
    return sample_place(work, count, rng)
