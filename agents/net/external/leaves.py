"""A simulation in two halves: down to a leaf, and up again once the network has answered.

A leaf is shown as the seat to act there sees it, in this simulation's determinization. With chance
a later simulation may find other legal actions at that node. It is then a leaf once more, since a
network's logits mean nothing for the actions that its mask ruled out.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from cornered.agents.net.external.evaluator import Inputs, Outputs
from cornered.agents.search.mcts_solver import parent_of, share_out, winners_of
from cornered.agents.search.puct import (
    SCRATCH,
    PuctNode,
    begin_simulation,
    end_simulation,
    expand,
    expand_root,
    slot_for,
)
from cornered.agents.search.tree import MAX_PATH, UNPROVEN, Tree, find_available, new_tree
from cornered.engine.game import Game
from cornered.engine.jit.bits import ONE, unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import local_copy
from cornered.engine.jit.record import Array, Bool, Int8, Int16, Record
from cornered.engine.kernels.bitsets import has_bit, words_for
from cornered.engine.kernels.interface import legal_actions, observe
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import (
    MAX_SEATS,
    BaseRules,
    BaseState,
    is_over,
    seat_after,
    share_for,
)

WAITING, ENDED, NOTHING_LEFT = range(3)  # how the first half of a simulation ends

_LOWEST_LOGIT = np.float32(-60)  # so that no prior is zero
_FINITE = np.float32(-1e38)


class ExternalNode(PuctNode):
    is_waiting: Bool  # for the network


class LogitCache(NamedTuple):
    shares: Array  # (slots, MAX_SEATS) of the win
    logits: Array  # (slots, actions)
    known: Array  # (slots, words) with chance, a bit for each action that has a logit
    used: Array  # one number


class ExternalSearch(NamedTuple):
    tree: Tree
    cache: LogitCache
    c: float


class Leaf(Record):
    """A position that is with the network."""

    is_waiting: Bool
    is_repeat: Bool  # of another leaf in the same call
    seat: Int8
    seats_in: Int8
    count: Int16  # of legal actions
    length: Int16  # of its path; 0 for the root
    # Each node's place among its siblings. Its index changes when they get more.
    places: Annotated[list[int], np.int16, MAX_PATH]


class Leaves(NamedTuple):
    """A row for each row of the network's inputs."""

    records: Array
    legal: Array  # (rows, actions)


def new_external_search(game: Game, c: float, nodes: int, slots: int) -> ExternalSearch:
    cache = LogitCache(
        np.zeros((slots, MAX_SEATS), np.float32),
        np.zeros((slots, game.num_actions), np.float32),
        np.zeros((slots, words_for(game.num_actions)), np.uint64),
        np.ones(1, np.int64),
    )
    return ExternalSearch(new_tree(game, nodes, ExternalNode), cache, c)


def new_leaves(game: Game, rows: int) -> Leaves:
    return Leaves(Leaf.array(rows), np.zeros((rows, game.num_actions), np.int16))


@expand.register(ExternalNode)
def expand_by_logits(
    node: ExternalNode, rules: BaseRules, state: BaseState, search: ExternalSearch
) -> int:
    tree, is_new = search.tree, node.children == 0
    count = find_available(rules, state, tree, node)
    for place in range(count if is_new or rules.has_chance else 0):
        child = tree.nodes[unsigned(tree.available[place])]
        if child.prior == 0:
            if rules.has_chance and not has_bit(search.cache.known[node.slot], child.action):
                return 0
            child.prior = math.exp(search.cache.logits[node.slot, unsigned(child.action)])
    return count


@routine
def show(rules: BaseRules, state: BaseState, leaves: Leaves, row: int, inputs: Inputs) -> None:
    leaf, legal, mask = leaves.records[row], leaves.legal[row], inputs.masks[row]
    leaf.seat, leaf.seats_in = state.player, state.seats_in
    leaf.count = legal_actions(rules, state, legal)
    for place in range(leaf.count):
        mask[unsigned(legal[place])] = 1
    observe(rules, state, state.player, inputs.observations[row])


@kernel
def show_root(
    rules: BaseRules, tree: Tree, leaves: Leaves, row: int, inputs: Inputs, is_waiting: bool
) -> None:
    """It also fills a spare row, so that the network always gets the same shape."""
    leaves.records[row].is_waiting, leaves.records[row].length = is_waiting, 0
    show(rules, tree.seen[0], leaves, row, inputs)


@kernel
def find_leaf(
    rules: BaseRules, search: ExternalSearch, first: int, leaves: Leaves, row: int, inputs: Inputs
) -> int:
    """Begin a simulation through this child of the root. At the end of a game, finish it too."""
    tree, leaf = search.tree, leaves.records[row]
    state = local_copy(tree.seen[0])
    length = begin_simulation(rules, state, search, first)
    if length == 0:
        return NOTHING_LEFT
    node = tree.nodes[tree.path[length - 1]]
    draw_all(rules, state, tree.progress[0].rng)
    if node.winners != UNPROVEN or is_over(state):
        share_out(rules, tree, winners_of(state) if node.winners == UNPROVEN else node.winners)
        tree.progress[0].is_proven |= end_simulation(tree, length)
        return ENDED
    leaf.is_waiting, leaf.length = True, length
    leaf.is_repeat, node.is_waiting = node.is_waiting and not rules.has_chance, True
    for place in range(length):
        leaf.places[place] = tree.path[place] - parent_of(tree, place).first_child
    show(rules, state, leaves, row, inputs)
    return WAITING


@kernel
def retrace(tree: Tree, leaf: Leaf) -> None:
    """Make the leaf's path the tree's again."""
    for place in range(leaf.length):
        tree.path[place] = parent_of(tree, place).first_child + leaf.places[place]


@kernel
def _cache_logits(rules: BaseRules, legal: Array, logits: Array, cached: Array) -> None:
    top = _FINITE
    for action in legal:
        top = max(top, logits[unsigned(action)])
    log_total = np.float32(0)
    if rules.has_chance:  # siblings' priors may then come from different calls
        total = np.float32(0)
        for action in legal:
            total += math.exp(logits[unsigned(action)] - top)
        log_total = np.float32(math.log(max(total, np.float32(1))))
    for action in legal:
        cached[unsigned(action)] = max(logits[unsigned(action)] - top - log_total, _LOWEST_LOGIT)


@kernel
def _mark_known(legal: Array, known: Array, is_new: bool) -> None:
    for word in range(len(known) * is_new):
        known[word] = 0
    for action in legal:
        known[unsigned(action >> 6)] |= ONE << (action & 63)


@kernel
def finish_leaf(
    rules: BaseRules, search: ExternalSearch, leaves: Leaves, row: int, outputs: Outputs
) -> None:
    """Take the network's answer for a leaf that has been retraced, and back it up."""
    tree, cache, leaf = search.tree, search.cache, leaves.records[row]
    node = tree.nodes[tree.path[leaf.length - 1] if leaf.length else tree.progress[0].root]
    is_new, slot = node.slot == SCRATCH, slot_for(search, node)
    leaf.is_waiting = node.is_waiting = False
    legal = leaves.legal[row, : leaf.count]
    _cache_logits(rules, legal, outputs.logits[row], cache.logits[slot])
    if rules.has_chance:
        _mark_known(legal, cache.known[slot], is_new)
    for places in range(rules.players):
        seat = seat_after(rules, leaf.seat, places)
        share = share_for(rules, outputs.values[row, places])
        tree.shares[seat] = min(max(share, 0), 1) * (leaf.seats_in >> seat & 1)
        cache.shares[slot, seat] = tree.shares[seat]
    if leaf.length == 0:
        expand_root(rules, search)
    else:
        tree.progress[0].is_proven |= end_simulation(tree, leaf.length)
