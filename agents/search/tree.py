"""The search tree: nodes in one array, with siblings side by side.

With hidden hands this is single-observer information-set MCTS (Cowling, Powley and Whitehouse,
2012). Each simulation draws a determinization: the unseen cards, dealt at random. One node stands
for all the positions that the same actions reach, so only some of its children are available on a
visit, and a child's availability count takes the place of its parent's visits.
"""

from typing import Any

import numpy as np

from cornered.engine.game import Game
from cornered.engine.internal import new_states
from cornered.engine.jit.bits import NOTHING, ONE, popcount, trailing_zeros, unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import assign, clear, local_array, words
from cornered.engine.jit.record import (
    Array,
    Bool,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    Record,
)
from cornered.engine.jit.rng import Rng
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.bitsets import has_bit
from cornered.engine.kernels.interface import MAX_ACTIONS, MAX_WORDS, legal_actions, mark_legal
from cornered.engine.kernels.seats import MAX_SEATS, BaseState
from cornered.engine.kernels.seeds import NONE
from cornered.engine.players.compiled import Workspace

MAX_PATH = 256
MOST_NODES = 2**31 - 1  # an index has 32 bits
UNPROVEN = 0
SCRATCH = 0  # the slot of a node that has none, and where a leaf is evaluated when none is left


class Node(Record):
    """Its 40 bytes decide when the tree of `uct` is full, so they are frozen with it."""

    first_child: Int32
    children: Int16
    is_partial: Bool  # whether some legal actions have no child yet
    action: Int16
    seat: Int8  # who plays the action
    visits: Int32
    availability: Int32  # visits to the parent on which this action was legal
    average: Float32  # that seat's share of the win, from 0 to 1
    prior_value: Float32  # what ranks it while it has no visits
    prior: Float32
    winners: Int8  # one bit for each seat that is proven to share the win, or UNPROVEN
    is_evaluated: Bool
    is_waiting: Bool  # for a user's network
    slot: Int32  # in the cache of evaluations


class Progress(Record):
    """Of one tree."""

    number: Int64  # among the trees that share the nodes
    root: Int64
    simulations: Int64
    length: Int64  # of this simulation's path
    deepest: Int64  # in turns
    waiting: Int64  # leaves
    is_proven: Bool  # the root
    rng: Rng


class Usage(Record):
    nodes: Int64
    slots: Int64


class RootStats(Record):
    """What the trees, one a thread, say of one action at the root."""

    visits: Int64
    wins: Float64
    prior_value: Float64
    winners: Int8
    proven_share: Float64
    score: Float64  # by which the actions are ranked


class Search(Workspace):
    """A tree, and all else that its kernels need. `seen` is the position at the root."""

    nodes: Array
    usage: Usage
    progress: Progress
    rng: Rng  # that of `progress`
    path: Array  # (MAX_PATH,) the nodes of this simulation
    available: Array  # (actions,) the children that `select` chooses among
    shares: Array  # (MAX_SEATS,) each seat's share of the win in this simulation
    drawn: BaseState  # the leaf,
    undrawn: BaseState  # and the same before the searching seat's own draws
    actions: Array  # (actions,) scratch
    stats: Array  # (actions,) RootStats
    wins: Array  # (actions, MAX_SEATS) in an analysis, the sum of `shares` for each root action
    # These have defaults.
    settings: Any  # of the four kernels
    root: Any  # its class picks how the root is searched
    reuse: Any  # its class picks whether the tree is kept
    solver: bool
    sample: float
    random_turns: int  # of a game, that are played without a search
    thread: int
    stream: int  # which tells its random numbers from those of other threads
    leaves: int  # that may wait at once
    # Only with a network.
    slots: int
    network: Any
    cache: Any
    belief: Any

    def memory(self) -> list[Array]:
        return self.belief.memory() if self.belief._fields else []


def new_search(game: Game, node: type[Node], nodes: int, **fields: Any) -> Search:
    """The `settings` are a dict."""
    progress, actions = Progress.new(), game.num_actions
    fields["settings"] = Struct(**fields["settings"])
    defaults: dict[str, Any] = {
        **dict.fromkeys(["root", "reuse", "network", "cache", "belief"], Struct()),
        **{"solver": True, "sample": 0.0, "random_turns": 0, "thread": 0, "stream": NONE},
        **{"leaves": 1, "slots": 0, "stats": RootStats.array(actions)},
    }
    return Search.of(
        game,
        nodes=node.array(min(max(nodes, 1 + MAX_ACTIONS), MOST_NODES)),
        usage=Usage.new(),
        progress=progress,
        rng=progress["rng"],  # type: ignore[index]
        path=np.zeros(MAX_PATH, np.int32),
        available=np.zeros(actions + 1, np.int32),
        shares=np.zeros(MAX_SEATS),
        wins=np.zeros((actions, MAX_SEATS)),
        drawn=new_states(game, 1)[0],
        undrawn=new_states(game, 1)[0],
        actions=np.zeros(actions, np.int16),
        **defaults | fields,
    )


@kernel
def root_of(search: Search) -> Any:
    return search.nodes[unsigned(search.progress.root)]


@kernel
def available(search: Search, place: int) -> Any:
    """One of the children that `select` chooses among."""
    return search.nodes[unsigned(search.available[unsigned(place)])]


@kernel
def children_of(node: Node) -> slice:
    """Of `search.nodes`: all that the node has so far."""
    return slice(node.first_child, node.first_child + node.children)


@kernel
def parent_of(search: Search, place: int) -> Any:
    """The parent of the node at this place on the path."""
    return search.nodes[unsigned(search.path[place - 1] if place else search.progress.root)]


@kernel
def are_equal(first: Record, second: Record) -> bool:
    differences = NOTHING
    for index in range(len(words(first))):
        differences |= words(first)[index] ^ words(second)[index]
    return not differences


@kernel
def add_root(search: Search) -> None:
    """Begin another tree, after the nodes that are in use."""
    search.progress.root = search.usage.nodes
    search.usage.nodes += 1
    clear(words(root_of(search)))


@kernel
def clear_tree(search: Search) -> None:
    """Start again from a bare root, with no evaluation cached."""
    search.usage.nodes, search.usage.slots = 0, 1
    add_root(search)


@kernel
def find_available(search: Search, state: BaseState, parent: Node) -> int:
    """List the legal children in `available`, adding any that are missing; return how many.

    In a full tree a node that lacks a child has none available.
    """
    if search.rules.has_chance or parent.is_partial or not parent.children:
        return _match_children(search, state, parent)
    listed, first = search.available, parent.first_child
    for place in range(parent.children):
        listed[place] = first + place
    return parent.children


@routine
def _match_children(search: Search, state: BaseState, parent: Node) -> int:
    actions, listed, found = search.actions, search.available, 0
    if parent.children:
        wanted, missing = local_array(MAX_WORDS, np.uint64), 0
        clear(wanted)
        mark_legal(search.rules, state, wanted)
        for index in range(parent.first_child, parent.first_child + parent.children):
            child = search.nodes[unsigned(index)]  # with no branch, which would often mispredict
            listed[unsigned(found)] = index
            found += has_bit(wanted, child.action) & (child.seat == state.player)
        used = search.rules.num_actions + 63 >> 6
        for word in range(used):
            missing += popcount(wanted[word])
        if missing == found:
            return found
        for place in range(found):
            action = available(search, place).action
            wanted[unsigned(action >> 6)] ^= ONE << (action & 63)
        missing = 0
        for word in range(used):
            while wanted[word]:
                actions[unsigned(missing)] = 64 * word + trailing_zeros(wanted[word])
                wanted[word] &= wanted[word] - ONE
                missing += 1
    else:
        missing = legal_actions(search.rules, state, actions)
    before, known = parent.first_child, parent.children
    if not add_children(search, parent, state.player, actions[:missing]):
        return 0
    for place in range(found):
        listed[place] += parent.first_child - before
    for place in range(missing):
        listed[unsigned(found + place)] = parent.first_child + known + place
    parent.is_partial = False
    return found + missing


@routine
def add_children(search: Search, parent: Node, seat: int, actions: Array) -> bool:
    """Move the children to the end of the array, and add these after them, if there is room."""
    nodes, first, known = search.nodes, search.usage.nodes, parent.children
    if first + known + len(actions) > len(nodes):
        return False
    for place in range(known):
        assign(nodes[unsigned(first + place)], nodes[unsigned(parent.first_child + place)])
    for place in range(len(actions)):
        child = nodes[unsigned(first + known + place)]
        clear(words(child))
        child.action, child.seat = actions[place], seat
    parent.first_child, parent.children = first, known + len(actions)
    search.usage.nodes += parent.children
    return True
