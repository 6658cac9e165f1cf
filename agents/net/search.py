"""The kernels of a search that a network guides, whether it is Cornered's network or a user's.

An evaluated node has a slot in the cache. It gets children only when a later simulation passes
through it, and most nodes never need them.

With chance, Cornered's network sees each leaf as the searching seat does, and so never sees the
hidden part of a determinization. The policy for another seat's choice is then only an estimate.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cornered.agents.network import model
from cornered.agents.search.mcts_solver import share_out, unless_proven, winners_of
from cornered.agents.search.simulation import make_draws, prepare_root
from cornered.agents.search.tree import (
    SCRATCH,
    Node,
    Search,
    add_children,
    are_equal,
    available,
    children_of,
    find_available,
    root_of,
)
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import assign, clear, local_array, local_copy
from cornered.engine.jit.record import Array, Bool, Float32, UInt32
from cornered.engine.jit.rng import hash_word
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import (
    MAX_ACTIONS,
    MAX_WORDS,
    hide,
    key,
    legal_actions,
    mark_legal,
    play_informed,
)
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import NOBODY, BaseState, is_in, is_over, share_of

# First-play urgency, as in Leela Zero: an untried action's value is its parent's, less
# FPU_REDUCTION * sqrt(the sum of the priors that have been tried).
FPU_REDUCTION = np.float32(0.15)

_PLAYOUT_SAMPLES = 4
_MOST_ENTRIES = 2**20  # of the table that finds a position's slot
_FIRST_CHILDREN, _GROWTH = 4, 4
_LEVELS_A_NAT = np.float32(256 / math.log(2))  # a logit's level rises by 256 as its prior doubles
_PLACE_BITS, _LAST_PLACE, _NO_RANK = 10, MAX_ACTIONS - 1, np.int32(-(2**31))
_ONE = np.float32(1)


class NetNode(Node):
    lacks_priors: Bool  # whether a user's network has ever had no logit for one of its children
    # While its children are in the order of their priors, and otherwise 0:
    total_prior: Float32  # of all its legal actions
    legal_key: UInt32  # a hash of them


def search_fields(
    network: Any,
    cache: Callable[[int], Any],
    slots: int,
    sims: int,
    c: float,
    blend: float = 0,
    temperature: float = 1,
    ranks_root: bool = False,
) -> dict[str, Any]:
    """Those of a `Search` with this network. `cache(slots)` makes its cache."""
    entries = 1 << min(8 * sims, slots, _MOST_ENTRIES).bit_length()
    table, keys = np.zeros(entries, np.int32), np.zeros(slots, np.uint64)
    settings = {"c": np.float32(c), "ranks_root": ranks_root, "table": table, "keys": keys}
    settings["inverse_temperature"] = np.float32(1 / temperature)
    settings["playouts"] = Playouts(float(blend)) if blend else Struct()
    return {"network": network, "cache": cache(slots), "slots": slots, "settings": settings}


@kernel
def leaf_observer(search: Search) -> int:
    """From whose view a network that Cornered has trained evaluates `search.undrawn`."""
    is_searcher = search.rules.has_chance and is_in(search.undrawn, search.seen.player)
    return search.seen.player if is_searcher else search.undrawn.player


# The class of `search.network` picks the versions of the next three. These are for Cornered's.


@routine
def ask_network(network: Any, search: Search, node: NetNode, state: BaseState) -> None:
    """Give the node a slot, and fill in `shares`.

    The position is the one before the searching seat's draws, so its value is their average.
    """
    rules, seen, observer = search.rules, local_copy(search.undrawn), leaf_observer(search)
    if rules.has_secrets:
        hide(rules, seen, observer)
    # Many orders of the same actions reach one position.
    keys, table = search.settings.keys, search.settings.table
    position = hash_word(key(rules, seen), unsigned(observer))
    entry = position & unsigned(len(table) - 1)
    slot = int(table[entry])
    if not (SCRATCH < slot < search.usage.slots and keys[unsigned(slot)] == position):
        slot = take_slot(search)
        table[entry], keys[slot] = slot, position
        model.evaluate(rules, search.undrawn, observer, network, search.cache, slot)
    node.slot = slot
    for seat in range(rules.players):
        search.shares[seat] = search.cache.shares[unsigned(slot), seat]


@kernel
def recall(network: Any, search: Search, node: NetNode, state: BaseState) -> bool:
    """Evaluate a node that has no slot on the way down, or say that it must be a leaf."""
    assign(search.undrawn, state)
    ask_network(network, search, node, state)
    return True


@kernel
def find_logits(network: Any, search: Search, node: NetNode, actions: Array, logits: Array) -> bool:
    """Write each action's logit at its place, or say that the node must be evaluated again."""
    model.policy_logits(network, search.cache, node.slot, actions, logits)
    for place in range(len(actions)):
        logits[place] = model.clamped(logits[place])
    return True


@kernel
def take_slot(search: Search) -> int:
    slot = search.usage.slots
    search.usage.slots += slot < search.slots
    return slot if slot < search.slots else SCRATCH


@kernel
def evaluate_by_network(leaf: NetNode, search: Search, state: BaseState) -> None:
    if are_equal(state, search.drawn):
        ask_network(search.network, search, leaf, state)
    else:
        _evaluate_elsewhere(leaf, search, state)
    _blend_in_playout(search.settings.playouts, search, state)


@routine
def _evaluate_elsewhere(leaf: NetNode, search: Search, state: BaseState) -> None:
    """A user's kernel has played on, so the leaf must not take this position's policy."""
    slot, undrawn = leaf.slot, local_copy(search.undrawn)
    make_draws(search, state, NOBODY)
    if is_over(state):
        share_out(search, winners_of(state))
    else:
        recall(search.network, search, leaf, state)
    leaf.slot = slot
    assign(search.undrawn, undrawn)


class Playouts(Struct):
    blend: float  # how much of a leaf's value is the result of one


@kernel
def _blend_in_playout(playouts: Any, search: Search, state: BaseState) -> None:
    """With no `Playouts`, none is compiled."""


@_blend_in_playout.register(Playouts, inline=False)
def _play_out(playouts: Playouts, search: Search, state: BaseState) -> None:
    while not is_over(state):
        play_informed(search.rules, state, search.rng, _PLAYOUT_SAMPLES)
        draw_all(search.rules, state, search.rng)
    for seat in range(search.rules.players):
        search.shares[seat] += playouts.blend * (share_of(state, seat) - search.shares[seat])


@kernel
def is_unevaluated(node: NetNode) -> bool:
    return not node.is_evaluated


@kernel
def evaluate_root(root: NetNode, search: Search) -> None:
    if root.slot == SCRATCH:
        assign(search.undrawn, search.seen)
        ask_network(search.network, search, root, search.seen)
    if not search.progress.waiting:
        expand_root(search)


@routine
def expand_root(search: Search) -> None:
    """Give it all its children, whose prior values are the policy's probabilities."""
    root, total = root_of(search), 0.0
    if not search.settings.ranks_root or (root.children and not root.total_prior):
        list_all(root, search, search.seen)
    elif root.is_partial or not root.children:
        root.legal_key = _legal_key(search, search.seen)
        _add_best_children(root, search, search.seen, MAX_ACTIONS)
    temperature = 1 / search.settings.inverse_temperature
    for child in search.nodes[children_of(root)]:
        child.prior_value = child.prior if temperature == 1 else child.prior**temperature
        total += child.prior_value
    for child in search.nodes[children_of(root)]:
        child.prior_value /= total
    prepare_root(search.root, search)


@kernel
def list_all(node: NetNode, search: Search, state: BaseState) -> int:
    """List a child for every legal action, each with its prior. Returns how many."""
    known, count = node.children, find_available(search, state, node)
    is_done = node.children == known and not (node.lacks_priors or node.total_prior)
    return count if is_done or _give_priors(node, search, count) else 0


@routine
def _give_priors(node: NetNode, search: Search, count: int) -> bool:
    actions, logits = local_array(MAX_ACTIONS, np.int16), local_array(MAX_ACTIONS, np.float32)
    new, passes = 0, search.nodes[node.first_child].availability * (node.total_prior > 0)
    for place in range(count):
        child = available(search, place)
        actions[unsigned(new)], child.availability = child.action, max(child.availability, passes)
        new += child.prior == 0
    node.total_prior = 0
    if new and not find_logits(search.network, search, node, actions[:new], logits):
        node.lacks_priors = True
        return False
    new = 0
    for place in range(count):
        if available(search, place).prior == 0:
            available(search, place).prior = math.exp(
                logits[new] * search.settings.inverse_temperature
            )
            new += 1
    return True


@kernel
def expand_all(node: NetNode, search: Search, state: BaseState) -> int:
    if node.slot == SCRATCH and not recall(search.network, search, node, state):
        return 0
    count = list_all(node, search, state)
    for place in range(count):
        available(search, place).availability += 1
    return count


@kernel
def expand_best_first(node: NetNode, search: Search, state: BaseState) -> int:
    """List the children that were tried, and the next by prior. PUCT would select no other.

    That holds until a determinization gives the node other legal actions.
    """
    is_ranked = node.total_prior > 0 or node.children == 0
    legal_key = _legal_key(search, state) if is_ranked else 0
    if node.children and not (is_ranked and node.legal_key == legal_key):
        return expand_all(node, search, state)
    if node.slot == SCRATCH and not recall(search.network, search, node, state):
        return 0
    children, node.legal_key = search.nodes[children_of(node)], legal_key
    if len(children) == 0 or (node.is_partial and children[len(children) - 1].visits):
        wanted = max(_FIRST_CHILDREN, _GROWTH * len(children))
        if not _add_best_children(node, search, state, wanted):
            return 0
        children = search.nodes[children_of(node)]
    passes = children[0].availability + 1
    for place in range(len(children)):
        search.available[place], children[place].availability = node.first_child + place, passes
        if not children[place].visits:
            return place + 1
    return len(children)


@kernel
def _legal_key(search: Search, state: BaseState) -> int:
    if not search.rules.has_chance:
        return 0
    words, digest = local_array(MAX_WORDS, np.uint64), unsigned(state.player)
    clear(words)
    mark_legal(search.rules, state, words)
    for word in range((search.rules.num_actions + 63) >> 6):
        digest = hash_word(digest, words[word])
    return int(np.uint32(digest))


@routine
def _add_best_children(node: NetNode, search: Search, state: BaseState, most: int) -> bool:
    """Until it has so many. A rank is an action's level and then its place, as one integer, so
    that LLVM finds the highest in vectors."""
    actions, logits = local_array(MAX_ACTIONS, np.int16), local_array(MAX_ACTIONS, np.float32)
    ranks, priors = local_array(MAX_ACTIONS, np.int32), local_array(MAX_ACTIONS, np.float32)
    count, known = legal_actions(search.rules, state, actions), node.children
    if not find_logits(search.network, search, node, actions[:count], logits):
        return False
    for place in range(count):
        logits[place] *= search.settings.inverse_temperature
        ranks[place] = np.int32(logits[place] * _LEVELS_A_NAT) << _PLACE_BITS | _LAST_PLACE - place
    wanted, rank, total = min(count, most), ~_NO_RANK, 0.0
    for child in range(wanted):
        above, rank = np.int32(rank), _NO_RANK
        for place in range(count):
            rank = max(rank, ranks[place] if ranks[place] < above else _NO_RANK)
        best = _LAST_PLACE - (rank & _LAST_PLACE)
        search.actions[child], priors[child] = actions[best], math.exp(logits[best])
        total += priors[child]
    if not add_children(search, node, state.player, search.actions[known:wanted]):
        return False
    for child in range(known, wanted):
        search.nodes[unsigned(node.first_child + child)].prior = priors[child]
    node.is_partial = wanted < count
    rest = _priors_below(ranks[:count], int(rank)) if node.is_partial else 0.0
    node.total_prior = total + priors[wanted - 1] * rest
    return True


@kernel
def _priors_below(ranks: Array, rank: int) -> float:
    """Their sum, over the prior of this rank, to within 5%: from 0 to 1, 2 ** -x is near
    0.96 * (1 - x / 2)."""
    total, above = np.int32(0), np.int32(rank)
    for place in range(len(ranks)):
        levels = np.int32(np.int32(above - ranks[place]) >> _PLACE_BITS)
        halvings, fraction = min(np.int32(levels >> 8), np.int32(31)), np.int32(levels & 255)
        prior = np.int32(np.int32(512 - fraction << 11) >> halvings)
        total = np.int32(total + (prior if ranks[place] < above else np.int32(0)))
    return float(total * (0.96 / 2**20))


@kernel
def puct_terms(node: NetNode, search: Search, state: BaseState, count: int) -> tuple[Any, Any]:
    """The value of an untried child, and `c` over the sum of the priors."""
    priors, tried, visits = np.float32(0), np.float32(0), _ONE
    wins = search.cache.shares[unsigned(node.slot), unsigned(state.player)]
    for place in range(count):
        child = available(search, place)
        priors += child.prior
        tried += child.prior * np.float32(child.visits > 0)
        visits += np.float32(child.visits)
        wins += np.float32(child.visits) * child.average
    priors = np.float32(node.total_prior) if node.total_prior else priors
    return wins / visits - FPU_REDUCTION * math.sqrt(tried / priors), search.settings.c / priors


@kernel
def select_by_puct(node: NetNode, search: Search, state: BaseState, count: int) -> int:
    """PUCT (Rosin, 2011), in AlphaZero's form: the available child with the highest score.

    score = value + c * prior * sqrt(availability) / (1 + visits)
    """
    if count == 1:
        return 0
    untried, c_puct = puct_terms(node, search, state, count)
    best, highest = 0, np.float32(-2)
    for place in range(count):
        child = available(search, place)
        exploration = math.sqrt(np.float32(child.availability)) / np.float32(1 + child.visits)
        score = (child.average if child.visits else untried) + c_puct * child.prior * exploration
        score = unless_proven(child, score)
        if score > highest:
            best, highest = place, score
    return best
