"""One thread's share of a `BatchSearch`: a tree for each position, with one leaf in each call.

The trees share one array of nodes and one cache, so memory grows only with what they use.
"""

from typing import NamedTuple

from cornered.agents.net.external.evaluator import Inputs, Outputs
from cornered.agents.net.external.leaves import (
    NOTHING_LEFT,
    WAITING,
    ExternalSearch,
    Leaves,
    find_leaf,
    finish_leaf,
    retrace,
    show_root,
)
from cornered.agents.search import gumbel
from cornered.agents.search.puct import ANY_CHILD
from cornered.agents.search.tree import MAX_PATH, UNPROVEN, clear
from cornered.agents.search.treesearch import SearchWorkspace, best_of, rank_actions
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import assign, prefetch
from cornered.engine.jit.record import Array
from cornered.engine.kernels.interface import hide, legal_actions
from cornered.engine.kernels.seats import BaseRules, return_of, seat_after


class Trees(NamedTuple):
    """The first nodes are the roots. The `search` works on one tree at a time."""

    search: ExternalSearch
    common: SearchWorkspace  # with the same tree
    progress: Array  # for each tree
    seen: Array
    leaves: Leaves
    roots: gumbel.Root
    is_gumbel: bool


class Results(NamedTuple):
    """The arrays of `SearchResults`, which a kernel cannot take as a dataclass."""

    actions: Array
    policy: Array
    values: Array
    visits: Array


@kernel
def enter_tree(trees: Trees, index: int) -> None:
    tree = trees.search.tree
    trees.progress[index].used = tree.progress[0].used
    assign(tree.progress[0], trees.progress[index])
    assign(tree.seen[0], trees.seen[index])


@entry
def begin_trees(
    rules_cell: Array, trees: Trees, states: Array, must_hide: bool, seeds: Array, inputs: Inputs
) -> None:
    rules, tree = rules_cell[0], trees.search.tree
    tree.progress[0].used, trees.search.cache.used[0] = len(states), 1
    for index in range(len(states)):
        progress, seen = trees.progress[index], trees.seen[index]
        clear(progress)
        clear(tree.nodes[index])
        progress.root, progress.rng.counter = index, seeds[index]
        assign(seen, states[index])
        if must_hide:
            hide(rules, seen, seen.player)
        enter_tree(trees, index)
        show_root(rules, tree, trees.leaves, index, inputs, True)


@kernel
def _has_room(rules: BaseRules, trees: Trees) -> bool:
    """For one more simulation. With chance, each node on its path may move all its children."""
    tree = trees.search.tree
    most = min(MAX_PATH, trees.common.sims + 1) * rules.num_actions * rules.players
    return bool(tree.progress[0].used + most <= len(tree.nodes))


@kernel
def _advance_tree(
    rules: BaseRules, trees: Trees, index: int, outputs: Outputs, inputs: Inputs
) -> bool:
    """Finish the leaf that waits, and search until another does. False if the nodes run out."""
    search, tree, sims = trees.search, trees.search.tree, trees.common.sims
    leaf, progress = trees.leaves.records[index], tree.progress[0]
    root = gumbel.root_of(trees.roots, index)
    if leaf.is_waiting:
        if not _has_room(rules, trees):
            return False
        retrace(tree, leaf)
        finish_leaf(rules, search, trees.leaves, index, outputs)
        if leaf.length:
            gumbel.add_to_totals(rules, root, tree)
        else:
            gumbel.clear_totals(root, leaf.count)
            if trees.is_gumbel:
                gumbel.begin_halving(root, tree, sims)
    while progress.simulations < sims and (trees.is_gumbel or not progress.is_proven):
        if not _has_room(rules, trees):
            return False
        first = ANY_CHILD
        if trees.is_gumbel:
            child = gumbel.next_child(root, tree.nodes[gumbel.children_of_root(tree)])
            if child == gumbel.NO_CHILD:
                break
            first = tree.nodes[index].first_child + child
        outcome = find_leaf(rules, search, first, trees.leaves, index, inputs)
        if outcome == WAITING:
            return True
        if outcome == NOTHING_LEFT:
            break
        gumbel.add_to_totals(rules, root, tree)
    show_root(rules, tree, trees.leaves, index, inputs, False)
    return True


@kernel
def _fetch_ahead(trees: Trees, index: int, outputs: Outputs) -> None:
    """The network has pushed the trees out of the CPU's cache. Each part leads to the next."""
    nodes, leaves, roots = trees.search.tree.nodes, trees.leaves, trees.roots
    last, most = len(trees.progress) - 1, len(roots.scores)

    ahead = min(index + 3, last)
    prefetch(leaves.records, ahead)
    prefetch(leaves.legal[ahead], 0)
    prefetch(nodes, ahead)
    prefetch(roots.halving, ahead)
    prefetch(roots.order, ahead * most)

    ahead = min(index + 2, last)
    leaf, first = leaves.records[ahead], nodes[ahead].first_child
    for place in range(0, leaf.count, 2):
        prefetch(outputs.logits[ahead], leaves.legal[ahead, place])
    prefetch(roots.totals[ahead * most + leaf.places[0]], 0)
    prefetch(nodes, first + leaf.places[0])

    ahead = min(index + 1, last)
    child = nodes[nodes[ahead].first_child + leaves.records[ahead].places[0]]
    for place in range(child.children):  # the next simulation often goes the same way
        prefetch(nodes, child.first_child + place)


@routine
def _advance_all(
    rules: BaseRules, trees: Trees, first: int, outputs: Outputs, inputs: Inputs
) -> int:
    for index in range(max(first, 0), len(trees.progress)):
        _fetch_ahead(trees, index, outputs)
        enter_tree(trees, index)
        has_room = _advance_tree(rules, trees, index, outputs, inputs)
        assign(trees.progress[index], trees.search.tree.progress[0])
        if not has_room:
            return index
    return len(trees.progress)


@entry
def advance_trees(
    rules_cell: Array, trees: Trees, first: int, outputs: Outputs, inputs: Inputs
) -> int:
    """Returns the tree at which to go on once there are more nodes, or else how many there are."""
    return _advance_all(rules_cell[0], trees, first, outputs, inputs)  # which counts no references


@kernel
def _choose_by_visits(rules: BaseRules, trees: Trees, policy: Array) -> tuple[int, int]:
    """The action to play, and the best child. In the policy too, a proof outweighs visits."""
    work, tree = trees.common, trees.search.tree
    children = tree.nodes[gumbel.children_of_root(tree)]
    legal = tree.actions[: legal_actions(rules, tree.seen[0], tree.actions)]
    action, best = best_of(work, legal), 0
    best_action = rank_actions(work.root_stats, legal, work.scores)
    while children[best].action != best_action:
        best += 1
    total = 0.0
    for place in range(len(children)):
        child = children[place]
        if tree.progress[0].is_proven:
            policy[place] = child.winners == children[best].winners
        else:
            is_lost = child.winners != UNPROVEN and gumbel.q_value(child) == 0
            policy[place] = 0 if is_lost else max(child.visits, place == best)
        total += policy[place]
    for place in range(len(children)):
        policy[place] /= total
    return action, best


@routine
def _write_result(rules: BaseRules, trees: Trees, index: int, results: Results) -> None:
    enter_tree(trees, index)
    root, tree = gumbel.root_of(trees.roots, index), trees.search.tree
    children = tree.nodes[gumbel.children_of_root(tree)]
    if trees.is_gumbel:
        best = gumbel.best_child(root, children)
        results.actions[index] = children[best].action
        gumbel.improve_policy(trees.search, root, children)
    else:
        results.actions[index], best = _choose_by_visits(rules, trees, root.policy)
    for place in range(len(children)):
        results.policy[index, children[place].action] = root.policy[place]
        results.visits[index, children[place].action] = children[place].visits
    for places in range(rules.players):
        seat = seat_after(rules, tree.seen[0].player, places)
        share = trees.search.cache.shares[tree.nodes[index].slot, seat]
        if children[best].visits:  # it has none if all that were tried have lost
            share = gumbel.mean_share(root, children, best, seat)
        results.values[index, places] = return_of(rules, share)


@entry
def write_results(rules_cell: Array, trees: Trees, results: Results) -> None:
    for index in range(len(trees.progress)):
        _write_result(rules_cell[0], trees, index, results)
