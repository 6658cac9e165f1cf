"""Keeping the part of a tree that is still ahead, from one action to the next."""

from cornered.agents.tree import UNPROVEN, Tree
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.memory import assign
from cornered.engine.jit.record import Array
from cornered.engine.view import View


def actions_between(earlier: View, later: View) -> list[int]:
    """The actions that lead from one view to the other; none if luck had a part, or none do."""
    game = later.game
    actions = [action for _, action in later._history[earlier._history_seen : later._history_seen]]
    if game.has_chance and earlier.turn != later.turn:
        return []
    state = earlier.sample(0)
    for action in actions:
        if action not in state.legal_actions():
            return []
        state.apply(action)
    return actions if state.view(later.seat)._cell.tobytes() == later._cell.tobytes() else []


@entry
def follow(tree: Tree, action: int) -> bool:
    """Make the root's child the root, if it has been expanded."""
    root = tree.nodes[tree.progress[0].root]
    for index in range(root.first_child, root.first_child + root.children):
        child = tree.nodes[index]
        if child.action == action and child.children:
            tree.progress[0].root = index
            child.winners = UNPROVEN  # the next simulation proves it again, and so finds the way
            return True
    return False


@entry
def compact(tree: Tree, spare: Array) -> None:
    """Free all that is not below the root. What the spare nodes cannot hold is cut off."""
    progress = tree.progress[0]
    assign(spare[0], tree.nodes[progress.root])
    scanned, used = 0, 1
    while scanned < used:
        node = spare[scanned]
        if used + node.children > len(spare):
            node.children = 0
        for place in range(node.children):
            assign(spare[used + place], tree.nodes[node.first_child + place])
        node.first_child = used
        used += node.children
        scanned += 1
    for index in range(used):
        assign(tree.nodes[index], spare[index])
    progress.root, progress.used = 0, used
