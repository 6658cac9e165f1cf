"""One simulation of `net`: follow the policy and the values down the tree, and evaluate the leaf.

With chance, the searching seat is the observer throughout, so the network never sees the hidden
part of a determinization. The policy for another seat's choice is then a guess from outside.
"""

import math
from typing import NamedTuple

import numpy as np

from cornered.agents.network.features import draw_for_others
from cornered.agents.network.model import (
    EvalCache,
    Network,
    clamped,
    evaluate,
    new_eval_cache,
    policy_logits,
)
from cornered.agents.search.mcts_solver import share_out, winners_of
from cornered.agents.search.puct import (
    NODES_A_SLOT,
    SCRATCH,
    PuctNode,
    begin_simulation,
    end_simulation,
    expand,
    expand_root,
    first_child_for,
    slot_for,
)
from cornered.agents.search.tree import UNPROVEN, Tree, find_available, new_tree
from cornered.engine.game import Game
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import local_array, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.kernels.interface import MAX_ACTIONS, play_informed
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import BaseRules, BaseState, is_in, is_over, share_of

_PLAYOUT_SAMPLES = 4


class NetNode(PuctNode):
    pass


class NetSearch(NamedTuple):
    tree: Tree
    network: Network
    cache: EvalCache
    c: float  # how much to explore
    blend: float  # how much of a leaf's value is the result of a playout


def new_search(game: Game, network: Network, c: float, blend: float, size: int) -> NetSearch:
    """It takes so many bytes, apart from the network."""
    a_slot = sum(each[:1].nbytes for each in new_eval_cache(network, 1)._asdict().values())
    slots = max(2, size // (a_slot + NODES_A_SLOT * NetNode.dtype.itemsize))
    nodes = max(slots * NODES_A_SLOT, 1 + MAX_ACTIONS)
    return NetSearch(
        new_tree(game, nodes, NetNode), network, new_eval_cache(network, slots), c, blend
    )


@kernel
def evaluate_node(
    rules: BaseRules, state: BaseState, search: NetSearch, node: NetNode, seat: int
) -> None:
    """Fill in `tree.shares`, and cache the node's evaluation if there is room."""
    cache, slot = search.cache, slot_for(search, node)
    evaluate(rules, state, seat, search.network, cache, slot)
    for other in range(rules.players):
        search.tree.shares[other] = cache.shares[slot, other]


@expand.register(NetNode, inline=False)
def expand_by_policy(node: NetNode, rules: BaseRules, state: BaseState, search: NetSearch) -> int:
    tree, known = search.tree, node.children
    count = find_available(rules, state, tree, node)
    if node.children > known:
        actions, logits = local_array(MAX_ACTIONS, np.int16), local_array(MAX_ACTIONS, np.float32)
        new = tree.nodes[node.first_child + known : node.first_child + node.children]
        for place in range(len(new)):
            actions[place] = new[place].action
        policy_logits(search.network, search.cache, node.slot, actions[: len(new)], logits)
        for place in range(len(new)):
            new[place].prior = math.exp(clamped(logits[place]))
    return count


@routine
def blend_in_playout(rules: BaseRules, state: BaseState, tree: Tree, blend: float) -> None:
    rng = tree.progress[0].rng
    while not is_over(state):
        play_informed(rules, state, rng, _PLAYOUT_SAMPLES)
        draw_all(rules, state, rng)
    for seat in range(rules.players):
        tree.shares[seat] += blend * (share_of(state, seat) - tree.shares[seat])


@kernel
def evaluate_leaf(rules: BaseRules, state: BaseState, search: NetSearch, leaf: NetNode) -> None:
    tree = search.tree
    rng, observer = tree.progress[0].rng, tree.seen[0].player
    draw_for_others(rules, state, observer, rng)
    drawn = local_copy(state)
    draw_all(rules, drawn, rng)
    if is_over(drawn):
        share_out(rules, tree, winners_of(drawn))
    else:
        keeps_watching = rules.has_chance and is_in(state, observer)
        evaluate_node(rules, state, search, leaf, observer if keeps_watching else state.player)
        if search.blend > 0:
            blend_in_playout(rules, drawn, tree, search.blend)


@routine
def open_root(rules: BaseRules, search: NetSearch) -> int:
    """Evaluate the root, unless it was kept, and expand it. Returns how many children it has."""
    tree = search.tree
    root, state = tree.nodes[tree.progress[0].root], tree.seen[0]
    if root.slot == SCRATCH:
        search.cache.used[0] = 1
        evaluate_node(rules, state, search, root, state.player)
    return expand_root(rules, search)


@routine
def simulate_once(rules: BaseRules, search: NetSearch, first: int) -> bool:
    """One simulation through this child of the root. Says whether it has proven the root."""
    tree = search.tree
    state = local_copy(tree.seen[0])
    length = begin_simulation(rules, state, search, first)
    if length == 0:
        return True
    leaf = tree.nodes[tree.path[length - 1]]
    if leaf.winners == UNPROVEN:
        evaluate_leaf(rules, state, search, leaf)
    else:
        share_out(rules, tree, leaf.winners)
    return end_simulation(tree, length)


@entry
def simulate(rules_cell: Array, search: NetSearch, in_full: bool, simulations: int) -> bool:
    """Run so many simulations. Returns True once the root, or `in_full` every action, is proven."""
    rules, progress = rules_cell[0], search.tree.progress[0]
    if progress.simulations == 0:
        open_root(rules, search)
    for _ in range(simulations):
        done = progress.simulations
        if simulate_once(rules, search, first_child_for(search.tree, in_full, done)):
            if not in_full or progress.simulations == done:
                return True
            progress.is_proven = True
    return False
