"""One simulation of Monte Carlo tree search, for every agent that grows a tree.

The node's type picks the versions of the kernels that it calls, when it is compiled, as in mctx.
Users may replace the first four.
"""

from typing import Any

from numba import types

from cornered.agents.search.mcts_solver import keep_unproven, prove_path, share_out, winners_of
from cornered.agents.search.tree import (
    MAX_PATH,
    UNPROVEN,
    Node,
    Search,
    available,
    find_available,
    parent_of,
    root_of,
)
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import kernel, primitive, routine
from cornered.engine.jit.memory import assign, local_copy
from cornered.engine.kernels.interface import apply, draw, random_item, resample
from cornered.engine.kernels.seats import NOBODY, BaseState, is_over
from cornered.engine.players.compiled import run
from cornered.engine.util.errors import CorneredError

ANY_CHILD, NO_CHILD, NOT_YET = -1, -2, -3
_NO_PLACE = "select must return a place: a whole number from 0 to count - 1"
_NO_SHARES = "evaluate must write a number from 0 to 1 for each seat to search.shares"


@kernel
def determinize(root: Node, search: Search, state: BaseState) -> None:
    """Fill in what the searching seat cannot see, in a copy of the root's position."""


@kernel
def select(node: Node, search: Search, state: BaseState, count: int) -> int:
    """The place of the child to go to, among so many that are available."""
    return 0


@kernel
def evaluate(leaf: Node, search: Search, state: BaseState) -> None:
    """Fill in `search.shares` for a position in which a seat is to act."""


@kernel
def back_up(node: Node, parent: Node, search: Search) -> None:
    """Take in `search.shares`. It is called for each node on the path, from the leaf upward."""


@kernel
def determinize_uniformly(root: Node, search: Search, state: BaseState) -> None:
    if search.rules.has_secrets:
        resample(search.rules, state, search.rng)


@kernel
def back_up_average(node: Node, parent: Node, search: Search) -> None:
    node.visits += 1
    node.average += (search.shares[unsigned(node.seat)] - node.average) / node.visits


@kernel
def expand(node: Node, search: Search, state: BaseState) -> int:
    """List the children to select among, and count that they were available. Returns how many.

    With none, the node is this simulation's leaf.
    """
    count = find_available(search, state, node)
    for place in range(count):
        available(search, place).availability += 1
    return count


@kernel
def is_leaf(node: Node) -> bool:
    return node.visits == 0


@kernel
def open_root(root: Node, search: Search) -> None:
    """What the root needs before the first simulation."""


@kernel
def follow_game(belief: Any, copy: int, is_new: bool, seen: BaseState, history: Any) -> None:
    """Called at each decision of a copy of the agent. The belief's class picks the version."""


# The class of `search.root` picks the versions of the next three.


@kernel
def prepare_root(root: Any, search: Search) -> None:
    """Called once a network has given the root's children their priors."""


@kernel
def next_child(root: Any, search: Search) -> int:
    """The place of the root's child to go through, or ANY_CHILD.

    NO_CHILD ends the search, and NOT_YET asks for the answers to the leaves that wait.
    """
    progress, node = search.progress, root_of(search)
    if not search.choice.is_analysis:
        return NO_CHILD if progress.is_proven else ANY_CHILD
    # Every action gets a value, however little a network's policy likes it.
    begun = progress.simulations + progress.waiting
    return begun if search.slots and begun < node.children else ANY_CHILD


@kernel
def note_simulation(root: Any, search: Search) -> None:
    """Called after each simulation is backed up."""


@kernel
def start_counting(search: Search) -> None:
    progress = search.progress
    progress.simulations = progress.length = progress.deepest = progress.waiting = 0
    progress.is_proven = False


@routine
def make_draws(search: Search, state: BaseState, until_seat: int) -> None:
    while state.draws_due and state.player != until_seat:
        draw(search.rules, state, random_item(search.rules, state, search.rng))


@primitive
def _whole(typing_context: Any, place: Any) -> Any:
    if not isinstance(place, types.Integer):
        raise CorneredError(f"{_NO_PLACE}, not a value of the type {place}")
    return types.int64(types.int64), lambda context, builder, signature, values: values[0]


@primitive
def _nothing(typing_context: Any, result: Any) -> Any:
    if result != types.none:
        raise CorneredError(f"{_NO_SHARES}, and return nothing")
    return types.none(result), lambda context, builder, signature, values: values[0]


@kernel
def descend(search: Search, state: BaseState, first: int) -> int:
    """Play down to a node that is new or proven, but leave its draws due. Returns how far."""
    rules, node, length = search.rules, root_of(search), 0
    while length < MAX_PATH and not is_over(state):
        if length == 0 and first != ANY_CHILD:
            index = node.first_child + first
        else:
            count = expand(node, search, state)
            if length == 0 and search.progress.is_proven:
                count = keep_unproven(search, count)
            if count == 0:
                break
            place = _whole(select(node, search, state, count))
            if not 0 <= place < count:
                raise CorneredError(_NO_PLACE)
            index = search.available[unsigned(place)]
        search.path[length], node = index, search.nodes[unsigned(index)]
        length += 1
        apply(rules, state, node.action)
        if rules.has_chance and is_leaf(node):
            break
        if state.draws_due:
            make_draws(search, state, NOBODY)
        if search.solver and not rules.has_chance and is_over(state):
            node.winners = winners_of(state)
        if is_leaf(node) or node.winners != UNPROVEN:
            break
    return length


@routine
def end_simulation(search: Search) -> None:
    """Back up `shares` along the path, and prove what can be proven."""
    progress, length = search.progress, search.progress.length
    for seat in range(search.rules.players):
        if not abs(search.shares[seat] - 0.5) < 0.501:
            raise CorneredError(_NO_SHARES)
    root_of(search).visits += 1
    if search.choice.is_analysis:
        for seat in range(search.rules.players):
            search.wins[parent_of(search, 1).action, seat] += search.shares[seat]
    for place in range(length, 0, -1):
        back_up(parent_of(search, place), parent_of(search, place - 1), search)
    progress.simulations += 1
    note_simulation(search.root, search)
    if parent_of(search, length).winners != UNPROVEN and prove_path(search, length):
        progress.is_proven = True


@kernel
def simulate(search: Search, first: int) -> bool:
    """One simulation through this child of the root. False if there is nothing left to search.

    If its leaf is left waiting for a user's network, whoever takes the answer ends it.
    """
    progress, state = search.progress, local_copy(search.seen)
    determinize(root_of(search), search, state)
    progress.length = descend(search, state, first)
    if progress.length == 0:
        return False
    make_draws(search, state, search.seen.player)
    assign(search.undrawn, state)
    make_draws(search, state, NOBODY)
    progress.deepest = max(progress.deepest, state.turn - search.seen.turn)
    leaf, waiting = parent_of(search, progress.length), progress.waiting
    winners = winners_of(state) if is_over(state) else leaf.winners
    if winners == UNPROVEN:
        assign(search.drawn, state)
        _nothing(evaluate(leaf, search, state))
        leaf.is_evaluated = True
    else:
        share_out(search, winners)
    if progress.waiting == waiting:
        end_simulation(search)
    return True


@run.register(Search, inline=False)
def run_simulations(search: Search, amount: int) -> bool:
    """It stops early when as many leaves wait as can."""
    for _ in range(amount):
        if search.progress.waiting == search.leaves:
            break
        first = next_child(search.root, search)
        if first == NOT_YET:
            break
        if first == NO_CHILD or not simulate(search, first):
            return True
    return False
