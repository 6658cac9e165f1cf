"""Keeping the part of a tree that is still ahead, from one action to the next.

The copies of an agent take turns at one tree, and each stashes its own in between.
"""

from typing import Any

import numpy as np

from cornered.agents.search.simulation import make_draws
from cornered.agents.search.tree import SCRATCH, UNPROVEN, Node, Search, children_of, root_of
from cornered.engine.game import Game
from cornered.engine.internal import new_states
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import assign, local_copy
from cornered.engine.jit.record import Array, Int64, Record
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import apply, hide, key, resample
from cornered.engine.kernels.seats import NOBODY, is_over
from cornered.engine.kernels.seeds import NONE
from cornered.engine.players.compiled import HISTORY_LENGTH, ActionHistory, AgentState, action_at

# How far a tree is kept. With chance it never outlasts the turn, nor does it for NEXT_ACTION.
NEVER, NEXT_ACTION, GAME = range(3)

_SPARE_PART = 5  # one node in so many is set aside for compacting


class KeptTree(Record):
    """A copy's latest search."""

    place: Int64  # in the history
    turns: Int64  # the copy's count
    chosen: Int64  # the action, or NONE until the search has finished
    stashed: Int64  # nodes


class Reuse(Struct):
    reach: int
    spare: Array  # nodes
    holder: Array  # two numbers: the copy whose tree is in the search, or NONE, and its row
    # A row for each copy, or just one if trees are not stashed.
    trees: Array
    positions: Array  # at the root
    stashes: Array  # (rows, nodes)


class ReuseWithStashes(Reuse):
    """Only for this is the swapping of trees compiled."""


def new_reuse(game: Game, reach: int, node: type[Node], nodes: int, copies: int) -> tuple[Any, int]:
    """It shares so many nodes with the tree. Returns how many are left for that too."""
    if reach == NEVER:
        return Struct(), nodes
    rows = copies if reach == GAME and not game.has_chance else 1
    for_each = nodes // 2 // rows if rows > 1 else 0
    nodes -= for_each * rows
    spare = nodes // _SPARE_PART
    stashes = node.array(rows * for_each).reshape(rows, for_each)
    holder, trees = np.array([NONE, 0]), KeptTree.array(rows)
    reuse = (ReuseWithStashes if for_each else Reuse)(
        reach, node.array(spare), holder, trees, new_states(game, rows), stashes
    )
    return reuse, nodes - spare


@kernel
def keep_tree(reuse: Any, search: Search, agent: AgentState, history: ActionHistory) -> bool:
    """Move the root to the position in view, and say whether the tree reaches that far."""
    search.usage.slots = 1
    return False


@kernel
def note_choice(reuse: Any, action: int) -> None:
    pass


@note_choice.register(Reuse)
def _note_choice(reuse: Reuse, action: int) -> None:
    reuse.trees[reuse.holder[1]].chosen = action


@keep_tree.register(Reuse, inline=False)
def _keep_tree(reuse: Reuse, search: Search, agent: AgentState, history: ActionHistory) -> bool:
    is_holder, has_stash = reuse.holder[0] == agent.number, reuse.stashes.shape[1] > 0
    row, usage = agent.number * has_stash, search.usage
    if not is_holder:
        _swap_trees(reuse, search, row)
    kept, reuse.holder[0], reuse.holder[1] = reuse.trees[row], agent.number, row
    is_kept = (is_holder or kept.stashed > 0) and agent.searches > 1 and kept.chosen != NONE
    is_kept = is_kept and _follow_history(reuse, search, agent, history)
    # After another seat's turn little is left to copy, and a small tree stays in the CPU's cache.
    if is_kept and (kept.turns != agent.turns or usage.nodes > len(search.nodes) // 2):
        _restore(search, reuse.spare, _stash(search, reuse.spare))  # which frees all the rest
    # Without chance an evaluation depends on the position alone, so it stays good for the game.
    is_cache_good = is_holder and agent.searches > 1 and (is_kept or not search.rules.has_chance)
    if search.slots and (not is_cache_good or usage.slots > search.slots // 2):
        usage.slots = 1
        for index in range(usage.nodes * is_kept):
            search.nodes[index].slot = SCRATCH
    kept.place, kept.turns, kept.chosen = history.length, agent.turns, NONE
    assign(reuse.positions[row], search.seen)
    return is_kept


@kernel
def _follow_history(
    reuse: Reuse, search: Search, agent: AgentState, history: ActionHistory
) -> bool:
    """`act` may get any view, so it checks that the actions since the last search lead there."""
    rules, kept, before = (
        search.rules,
        reuse.trees[reuse.holder[1]],
        reuse.positions[reuse.holder[1]],
    )
    count, is_within_turn = history.length - kept.place, reuse.reach < GAME or rules.has_chance
    if search.choice.is_analysis or not 0 < count <= HISTORY_LENGTH:
        return False
    if is_within_turn and kept.turns != agent.turns:
        return False
    if reuse.reach == NEXT_ACTION and (count > 1 or action_at(history, kept.place) != kept.chosen):
        return False
    state = local_copy(before)
    if rules.has_secrets:
        resample(rules, state, search.rng)
    for place in range(kept.place, history.length):
        if not _follow(search, action_at(history, place)):
            return False
        apply(rules, state, root_of(search).action)
        if not rules.has_chance:
            make_draws(search, state, NOBODY)
        # A seat that goes out shows its hand, which the tree has only sampled.
        has_moved_on = state.turn != before.turn or state.seats_in != before.seats_in
        if state.draws_due or is_over(state) or (is_within_turn and has_moved_on):
            return False
    if rules.has_secrets and key(rules, state) != key(rules, search.seen):  # or else it peeks
        hide(rules, state, search.seen.player)
    return key(rules, state) == key(rules, search.seen)


@kernel
def _follow(search: Search, action: int) -> bool:
    """Make the root's child the root, if it has been expanded."""
    root = root_of(search)
    for index in range(root.first_child, root.first_child + root.children):
        child = search.nodes[index]
        if child.action == action and child.children:
            search.progress.root = index
            child.winners = UNPROVEN  # the next simulation proves it again, and so finds the way
            return True
    return False


@kernel
def _swap_trees(reuse: Reuse, search: Search, row: int) -> None:
    """Bring out the tree of this row, if trees are stashed."""


@_swap_trees.register(ReuseWithStashes)
def _stash_and_restore(reuse: Reuse, search: Search, row: int) -> None:
    if reuse.holder[0] != NONE:
        old = reuse.trees[reuse.holder[1]]
        for child in search.nodes[children_of(root_of(search))]:
            child.children *= child.action == old.chosen
        old.stashed = _stash(search, reuse.stashes[reuse.holder[1]])
    _restore(search, reuse.stashes[row], reuse.trees[row].stashed)


@routine
def _stash(search: Search, nodes: Array) -> int:
    """Copy the root and all below it, and return how many nodes. What has no room is cut off."""
    assign(nodes[0], root_of(search))
    scanned, used = 0, 1
    while scanned < used:
        node = nodes[scanned]
        if used + node.children > len(nodes):
            node.children = 0
        for place in range(node.children):
            assign(nodes[used + place], search.nodes[node.first_child + place])
        node.first_child = used
        used += node.children
        scanned += 1
    return used


@routine
def _restore(search: Search, nodes: Array, used: int) -> None:
    for index in range(used):
        assign(search.nodes[index], nodes[index])
    search.progress.root, search.usage.nodes = 0, used
