"""One thread's share of a `BatchSearch`.

Cornered's network searches one position after another. A user's has a tree for each position, with
one leaf in each call. Those trees share one array of nodes and one cache, so memory grows only with
what they use.
"""

from typing import NamedTuple

from cornered.agents.net.callback import Arguments, Outputs, show_row, take_answers
from cornered.agents.search import gumbel
from cornered.agents.search.choice import best_action, sample_action
from cornered.agents.search.simulation import open_root, run_simulations, start_counting
from cornered.agents.search.tree import (
    MAX_PATH,
    UNPROVEN,
    Search,
    add_root,
    children_of,
    root_of,
)
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import assign, prefetch
from cornered.engine.jit.record import Array
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import hide, legal_actions
from cornered.engine.kernels.seats import return_of, seat_after


class Trees(Struct):
    """The search works on one tree at a time, and these keep the others."""

    search: Search
    progress: Array
    seen: Array


class Positions(NamedTuple):
    states: Array
    seeds: Array
    must_hide: bool


class Results(NamedTuple):
    """The arrays of `SearchResults`, which a kernel cannot take as a dataclass."""

    actions: Array
    policy: Array
    values: Array
    visits: Array


@kernel
def _begin_tree(search: Search, positions: Positions, index: int, number: int) -> None:
    if number == 0:
        search.usage.nodes, search.usage.slots = 0, 1
    assign(search.seen, positions.states[index])
    if positions.must_hide:
        hide(search.rules, search.seen, search.seen.player)
    search.progress.number, search.rng.counter = number, positions.seeds[index]
    add_root(search)
    start_counting(search)
    open_root(root_of(search), search)


@entry
def search_positions(
    search: Search, positions: Positions, results: Results, index: int, is_begun: bool, amount: int
) -> tuple[int, bool]:
    """Go on from a position, for so many simulations. Returns where it has stopped."""
    while amount > 0 and index < len(positions.states):
        if not is_begun:
            _begin_tree(search, positions, index, 0)
        left = search.limit - search.progress.simulations
        is_begun = not run_simulations(search, min(amount, left)) and amount < left
        amount -= left
        if not is_begun:
            _write_result(search, index, results)
            index += 1
    return index, is_begun


@kernel
def _enter_tree(trees: Trees, index: int) -> None:
    assign(trees.search.progress, trees.progress[index])
    assign(trees.search.seen, trees.seen[index])


@entry
def begin_trees(trees: Trees, positions: Positions, arguments: Arguments) -> None:
    search = trees.search
    for index in range(len(positions.states)):
        _begin_tree(search, positions, index, index)
        show_row(search, index, arguments)
        assign(trees.progress[index], search.progress)
        assign(trees.seen[index], search.seen)


@kernel
def _has_room(search: Search) -> bool:
    """For one more simulation. With chance, each node on its path may move all its children."""
    most = min(MAX_PATH, search.limit + 1) * search.rules.num_actions * search.rules.players
    return bool(search.usage.nodes + most <= len(search.nodes))


@kernel
def _advance_tree(search: Search, outputs: Outputs) -> bool:
    """Finish the leaf that waits, and search until another does. False if the nodes run out."""
    if not _has_room(search):
        return False
    take_answers(search, outputs)
    while not search.progress.waiting and search.progress.simulations < search.limit:
        if not _has_room(search):
            return False
        if run_simulations(search, 1):
            break
    return True


@kernel
def _fetch_ahead(trees: Trees, index: int, outputs: Outputs) -> None:
    """The network has pushed the trees out of the CPU's cache. Each part leads to the next."""
    nodes, network, roots = trees.search.nodes, trees.search.network, trees.search.root
    last = len(trees.progress) - 1

    ahead = min(index + 3, last)
    prefetch(network.leaves, ahead)
    prefetch(network.legal[ahead], 0)
    prefetch(nodes, ahead)
    prefetch(roots.halving, ahead)
    prefetch(roots.order[ahead], 0)

    ahead = min(index + 2, last)
    leaf, first = network.leaves[ahead], nodes[ahead].first_child
    for place in range(0, leaf.count, 2):
        prefetch(outputs.logits[ahead], network.legal[ahead, place])
    prefetch(roots.totals[ahead, leaf.places[0]], 0)
    prefetch(nodes, first + leaf.places[0])

    ahead = min(index + 1, last)
    child = nodes[nodes[ahead].first_child + network.leaves[ahead].places[0]]
    for place in range(child.children):  # the next simulation often goes the same way
        prefetch(nodes, child.first_child + place)


@routine
def _advance_all(trees: Trees, first: int, outputs: Outputs, arguments: Arguments) -> int:
    for index in range(max(first, 0), len(trees.progress)):
        _fetch_ahead(trees, index, outputs)
        _enter_tree(trees, index)
        has_room = _advance_tree(trees.search, outputs)
        assign(trees.progress[index], trees.search.progress)
        if not has_room:
            return index
        show_row(trees.search, index, arguments)
    return len(trees.progress)


@entry
def advance_trees(trees: Trees, first: int, outputs: Outputs, arguments: Arguments) -> int:
    """Returns the tree at which to go on once there are more nodes, or else how many there are."""
    return _advance_all(trees, first, outputs, arguments)  # which counts no references


@kernel
def _choose_by_visits(search: Search) -> tuple[int, int]:
    """The action to play, and the best child. In the policy too, a proof outweighs visits."""
    children, policy = search.nodes[children_of(root_of(search))], search.root.policy
    search.choice.count = legal_actions(search.rules, search.seen, search.legal)
    action, best = best_action(search), 0
    while children[best].action != action:
        best += 1
    total = 0.0
    for place in range(len(children)):
        child = children[place]
        if search.progress.is_proven:
            policy[place] = child.winners == children[best].winners
        else:
            is_lost = child.winners != UNPROVEN and gumbel.q_value(child) == 0
            policy[place] = 0 if is_lost else max(child.visits, place == best)
        total += policy[place]
    for place in range(len(children)):
        policy[place] /= total
    return sample_action(search, action) if search.sample else action, best


@routine
def _write_result(search: Search, index: int, results: Results) -> None:
    rules, children = search.rules, search.nodes[children_of(root_of(search))]
    if search.root.considered:
        best = gumbel.best_child(search)
        results.actions[index] = children[best].action
        gumbel.improve_policy(search)
    else:
        results.actions[index], best = _choose_by_visits(search)
    for place in range(len(children)):
        results.policy[index, children[place].action] = search.root.policy[place]
        results.visits[index, children[place].action] = children[place].visits
    for places in range(rules.players):
        seat = seat_after(rules, search.seen.player, places)
        share = search.cache.shares[root_of(search).slot, seat]
        if children[best].visits:  # it has none if all that were tried have lost
            share = gumbel.mean_share(search, best, seat)
        results.values[index, places] = return_of(rules, share)


@entry
def write_results(trees: Trees, results: Results) -> None:
    for index in range(len(trees.progress)):
        _enter_tree(trees, index)
        _write_result(trees.search, index, results)
