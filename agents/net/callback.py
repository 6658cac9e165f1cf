"""Search with a user's `evaluate(inputs, masks)`, which Python calls with many leaves at once.

A leaf is shown as the seat to act there sees it, in this simulation's determinization. With chance
a later simulation may find other legal actions at that node. It is then a leaf once more, since a
network's logits mean nothing for the actions that its mask ruled out. A module that Cornered has
trained is shown its leaves as Cornered's own network is: see search.py.

Where one tree has several leaves waiting, each counts as a loss for every seat on its path, so that
the next simulations go elsewhere. This is virtual loss (Chaslot, Winands and van den Herik, 2008).
"""

import itertools
import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from cornered.agents.net.search import (
    NetNode,
    ask_network,
    expand_root,
    find_logits,
    leaf_observer,
    recall,
    take_slot,
)
from cornered.agents.network.features import write_known_mask
from cornered.agents.search.simulation import end_simulation
from cornered.agents.search.tree import MAX_PATH, SCRATCH, Search, parent_of
from cornered.engine.game import Game
from cornered.engine.inputs import Inputs, write_inputs
from cornered.engine.internal import new_states
from cornered.engine.jit.bits import ONE, unsigned
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import assign
from cornered.engine.jit.record import Array, Bool, Int8, Int16, Record
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.bitsets import has_bit, words_for
from cornered.engine.kernels.seats import MAX_SEATS, BaseState, is_in, seat_after, share_for
from cornered.engine.players.agent import can_take
from cornered.engine.players.imports import function_named
from cornered.engine.util.errors import CorneredError, short_repr

Evaluate: TypeAlias = Callable[[Array, Array], Any]

_MOST_VALUE = 1.001  # which allows for rounding
_LOWEST_LOGIT = np.float32(-60)  # so that no prior is zero
_FINITE = np.float32(-1e38)


class Arguments(NamedTuple):
    inputs: Array  # observations or features
    masks: Array


class Outputs(NamedTuple):
    logits: Array
    values: Array


class Leaf(Record):
    is_repeat: Bool  # of another leaf in the same call
    observer: Int8
    count: Int16  # of the actions whose logits are kept
    length: Int16  # of its path; 0 for the root
    # Each node's place among its siblings. Its index changes when they get more.
    places: Annotated[list[int], np.int16, MAX_PATH]


class Callback(Struct):
    """The leaves that wait, with a row for each row of the inputs."""

    inputs: Inputs
    leaves: Array
    states: Array
    legal: Array  # (rows, actions)
    is_module: bool


class LogitCache(Struct):
    shares: Array  # (slots, MAX_SEATS) of the win
    logits: Array  # (slots, actions)
    known: Array  # (slots, words) with chance, a bit for each action that has a logit


def new_callback(game: Game, rows: int, inputs: Inputs, is_module: bool = False) -> Callback:
    legal = np.zeros((rows, game.num_actions), np.int16)
    return Callback(inputs, Leaf.array(rows), new_states(game, rows), legal, is_module)


def new_logit_cache(game: Game, slots: int) -> LogitCache:
    return LogitCache(
        np.zeros((slots, MAX_SEATS), np.float32),
        np.zeros((slots, game.num_actions), np.float32),
        np.zeros((slots, words_for(game.num_actions)), np.uint64),
    )


def new_arguments(game: Game, rows: int, inputs: Inputs) -> Arguments:
    """Each call gets its own, since the user may keep them."""
    return Arguments(inputs.empty(game, rows), np.zeros((rows, game.num_actions), np.int8))


def blank_outputs(game: Game, rows: int) -> Outputs:
    logits = np.zeros((rows, game.num_actions), np.float32)
    return Outputs(logits, np.zeros((rows, game.num_players), np.float32))


def find_evaluate(evaluate: object) -> Evaluate:
    function = function_named("evaluate", evaluate)
    if not can_take(function, 2):
        raise CorneredError("evaluate must take two arguments: observations and masks")
    return function


def ask(evaluate: Evaluate, game: Game, arguments: Arguments) -> Outputs:
    answer, rows = evaluate(*arguments), len(arguments.masks)
    if not isinstance(answer, tuple | list) or len(answer) != 2:
        raise CorneredError(f"evaluate must return (logits, values), not {short_repr(answer)}")
    logits = _floats("logits", answer[0], (rows, game.num_actions), "action")
    values = _floats("values", answer[1], (rows, game.num_players), "seat")
    if not (highest := logits.max()) < np.inf:
        raise CorneredError(
            f"evaluate returned {'NaN' if np.isnan(highest) else '+inf'} among its logits; "
            "each must be finite or -inf"
        )
    if not (worst := np.abs(values).max()) <= _MOST_VALUE:
        found = "NaN" if np.isnan(worst) else f"{values.flat[np.abs(values).argmax()]:g}"
        raise CorneredError(
            f"evaluate returned {found} among its values; each must be a return from -1 to 1"
        )
    return Outputs(logits, values)


def _floats(name: str, given: Any, shape: tuple[int, int], column: str) -> Array:
    if hasattr(given, "detach"):  # a PyTorch tensor; NumPy reads those of JAX by itself
        given = given.detach().cpu().float()
    try:
        with np.errstate(over="ignore"):  # the infinity is reported
            array = np.asarray(given).astype(np.float32, "C", "same_kind", copy=False)
    except (TypeError, ValueError):
        raise CorneredError(
            f"evaluate must return its {name} as an array of numbers, not {short_repr(given)}"
        ) from None
    if array.shape != shape:
        raise CorneredError(
            f"evaluate returned {name} of shape {array.shape}; they must have the shape {shape}, "
            f"with a row for each observation and a column for each {column}"
        )
    return np.require(array, requirements=["ALIGNED", "WRITEABLE"])  # one type for the kernels


def answer_together(game: Game, module: Evaluate, waiting: list[tuple[Search, int]]) -> None:
    """One call for several searches, in each of which so many leaves wait."""
    ends = list(itertools.accumulate(rows for _, rows in waiting))
    spans = [
        (search, slice(end - rows, end)) for (search, rows), end in zip(waiting, ends, strict=True)
    ]
    inputs, masks = arguments = new_arguments(game, ends[-1], waiting[0][0].network.inputs)
    show = show_leaves.bind(waiting[0][0], arguments)
    for search, span in spans:
        show(search, Arguments(inputs[span], masks[span]))
    logits, values = outputs = Outputs(*map(np.ascontiguousarray, module(inputs, masks)))
    answer = answer_leaves.bind(waiting[0][0], outputs)
    for search, span in spans:
        answer(search, Outputs(logits[span], values[span]))


@ask_network.register(Callback)
def _wait_for_answer(network: Callback, search: Search, node: NetNode, state: BaseState) -> None:
    progress = search.progress
    row = progress.number + progress.waiting
    leaf, leaf_state = network.leaves[row], network.states[row]
    assign(leaf_state, search.undrawn if network.is_module else state)
    leaf.observer = leaf_observer(search) if network.is_module else state.player
    leaf.length, leaf.is_repeat = progress.length, node.is_waiting and not search.rules.has_chance
    for place in range(progress.length):
        leaf.places[place] = search.path[place] - parent_of(search, place).first_child
    node.is_waiting = True
    progress.waiting += 1
    _add_virtual_losses(search, 1)


@recall.register(Callback)
def _be_a_leaf(network: Callback, search: Search, node: NetNode, state: BaseState) -> bool:
    return False


@find_logits.register(Callback)
def _read_logits(
    network: Callback, search: Search, node: NetNode, actions: Array, logits: Array
) -> bool:
    cached, known, are_known = search.cache.logits[node.slot], search.cache.known[node.slot], True
    for place in range(len(actions)):
        logits[place] = cached[unsigned(actions[place])]
    for action in actions[: len(actions) * search.rules.has_chance]:
        are_known &= has_bit(known, action)
    return are_known


@kernel
def _add_virtual_losses(search: Search, losses: int) -> None:
    """A negative number takes them back."""
    for place in range(search.progress.length * (search.leaves > 1)):
        node = search.nodes[search.path[place]]
        wins = node.average * node.visits
        node.visits += losses
        node.average = min(wins / max(node.visits, 1), 1) * (node.visits > 0)


@routine
def show_row(search: Search, row: int, arguments: Arguments) -> None:
    """A spare row shows the root, so that the network always gets the same shape."""
    network, mask = search.network, arguments.masks[row]
    is_waiting = row < search.progress.number + search.progress.waiting
    rules, leaf, legal = search.rules, network.leaves[row], network.legal[row]
    state = network.states[row] if is_waiting else search.seen
    observer = leaf.observer if is_waiting else state.player
    leaf.count = write_known_mask(rules, state, observer, legal, mask)
    if network.is_module and rules.has_chance:  # other draws will make other actions legal
        leaf.count = rules.num_actions
        for action in range(rules.num_actions):
            legal[action] = action
    write_inputs(network.inputs, rules, state, observer, arguments.inputs[row])


@routine
def take_answers(search: Search, outputs: Outputs) -> None:
    """Cache the network's answer for each leaf of this tree that waits, and back it up."""
    rules, progress, network = search.rules, search.progress, search.network
    for row in range(progress.number, progress.number + progress.waiting):
        leaf, state = network.leaves[row], network.states[row]
        progress.length = leaf.length
        for place in range(leaf.length):
            search.path[place] = parent_of(search, place).first_child + leaf.places[place]
        _add_virtual_losses(search, -1)
        if leaf.is_repeat:
            continue
        node = parent_of(search, leaf.length)
        node.is_waiting = False
        _cache_logits(search, node, network.legal[row, : leaf.count], outputs.logits[row])
        for places in range(rules.players):
            seat = seat_after(rules, leaf.observer, places)
            share = share_for(rules, outputs.values[row, places])
            search.shares[seat] = min(max(share, 0), 1) * is_in(state, seat)
            search.cache.shares[node.slot, seat] = search.shares[seat]
        if leaf.length:
            end_simulation(search)
        else:
            expand_root(search)
    progress.waiting = 0


@kernel
def _cache_logits(search: Search, node: NetNode, legal: Array, logits: Array) -> None:
    is_new, top, log_total = node.slot == SCRATCH, _FINITE, np.float32(0)
    node.slot = take_slot(search) if is_new else node.slot
    cached, known = search.cache.logits[node.slot], search.cache.known[node.slot]
    for action in legal:
        top = max(top, logits[unsigned(action)])
    if search.rules.has_chance:  # siblings' priors may then come from different calls
        total = np.float32(0)
        for word in range(len(known) * is_new):
            known[word] = 0
        for action in legal:
            total += math.exp(logits[unsigned(action)] - top)
            known[unsigned(action >> 6)] |= ONE << (action & 63)
        log_total = np.float32(math.log(max(total, np.float32(1))))
    for action in legal:
        cached[unsigned(action)] = max(logits[unsigned(action)] - top - log_total, _LOWEST_LOGIT)


@entry
def show_leaves(search: Search, arguments: Arguments) -> None:
    for row in range(len(arguments.masks)):
        show_row(search, row, arguments)


@entry
def answer_leaves(search: Search, outputs: Outputs) -> None:
    take_answers(search, outputs)
