"""The memory of a minimax search.

The recursion is an explicit stack of frames. That lets a search stop for the clock, or for an
evaluation written in Python, and carry on where it was.

A two-level transposition table (Breuker et al., 1996): the deepest result, and the latest.
"""

from typing import Annotated

import numpy as np

from cornered.engine.game import Game
from cornered.engine.internal import new_states
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import (
    Array,
    Bool,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    Record,
    UInt64,
)
from cornered.engine.jit.rng import Rng, scale_below
from cornered.engine.kernels.interface import MAX_ITEMS, CachedScore
from cornered.engine.kernels.seats import MAX_SEATS
from cornered.engine.players.compiled import Workspace

MAX_PLY = 256
MAX_DETERMINIZATIONS = MAX_ITEMS
MAX_LINE = 24
NO_ACTION = -1
_CACHED_SCORES = 1 << 14

# Values are shares of the win, from 0 to 1. Each turn moves a result this much toward a draw, so
# that faster wins and slower losses score higher; an evaluation is never as sure as DECISIVE.
DELAY = 1e-6
DECISIVE = 5e-4
BELOW_ALL, ABOVE_ALL = -1.0, 2.0

CHOICE, DRAW, DETERMINIZATION = range(3)  # the kinds of frame

EXACT, AT_LEAST, AT_MOST = range(3)
FINAL = 4  # added to a bound that holds at any depth


class Line(Record):
    length: Int16
    actions: Annotated[list[int], np.int16, MAX_LINE]


class Frame(Record):
    kind: Int8
    branches: Int32  # actions, or outcomes of chance
    tried: Int32
    current: Int32  # the outcome that is being searched
    alpha: Float64  # the window, as the root's seat sees it
    beta: Float64
    first_alpha: Float64
    first_beta: Float64
    values: Annotated[list[float], np.float64, MAX_SEATS]  # the best so far, or the expectation
    key: UInt64
    best_action: Int16
    table_action: Int16  # the table's best action
    table_depth: Int8
    estimates_before: Int64
    killer: Int16  # the last action that cut off a search at this height
    line: Line


class ChanceOutcome(Record):
    """One branch of chance, with what is known of its value."""

    number: Int64  # of the item or the determinization
    probability: Float64
    lower: Float64
    upper: Float64


class TableEntry(Record):
    """A slot of the transposition table."""

    key: UInt64
    value: Float64
    stamp: Int32  # the turn's search that wrote it; all others' entries count as empty
    action: Int16
    depth: Int8
    bound: Int8


class RootAction(Record):
    value: Float64
    is_exact: Bool
    nodes: Int64
    line: Line


class Control(Record):
    seat: Int64
    max_n: Bool  # every seat plays for itself; otherwise all play against `seat`
    multi_pv: Bool  # whether each action at the root gets an exact value
    determinizations: Int64
    determinization: Int64  # the one that is being searched
    rng: Rng
    stamp: Int32
    max_depth: Int64
    depth: Int64  # of this iteration, in turns
    horizon: Int64  # the turn at which it stops
    completed: Int64
    estimates: Int64  # values in this iteration that a deeper search might change
    nodes: Int64
    nodes_before: Int64  # when the search of the current root action began
    top: Int64
    is_returning: Bool  # whether the top frame has its values
    best_action: Int64
    completed_best: Int64  # if `multi_pv`, the best action of the last complete iteration


class MinimaxSearch(Workspace):
    function: int  # the address of a `search_with`, or 0 for an evaluation in Python
    control: Array  # one Control
    frames: Array  # (MAX_PLY,)
    states: Array  # (MAX_PLY,) the position of each frame
    actions: Array  # (MAX_PLY, actions) those tried come first
    outcomes: Array  # (MAX_PLY, outcomes)
    determinizations: Array  # (determinizations,) the root, with the unseen dealt in different ways
    history: Array  # (MAX_SEATS, actions) how often each action has been best
    roots: Array  # (actions,) RootAction
    completed_roots: Array  # (actions,) if `multi_pv`, the roots after the last complete iteration
    table: Array
    values: Array  # (MAX_SEATS,) what the evaluation says of the top frame
    # Only `greedy` has these two, which `with_score_cache` adds.
    cache: Array  # CachedScore
    leaves: Array  # (actions, seats) what the evaluation says after each of a frame's actions


def new_search(game: Game, determinizations: int, size: int) -> MinimaxSearch:
    """Memory of at most `size` bytes: the table gets what the stack leaves."""
    search = MinimaxSearch.of(
        game,
        function=0,
        table=TableEntry.array(0),
        control=Control.array(1),
        frames=Frame.array(MAX_PLY),
        states=new_states(game, MAX_PLY),
        actions=np.zeros((MAX_PLY, game.num_actions), np.int16),
        outcomes=ChanceOutcome.array(MAX_PLY * max(determinizations, len(game.items))).reshape(
            MAX_PLY, -1
        ),
        determinizations=new_states(game, determinizations),
        history=np.zeros((MAX_SEATS, game.num_actions), np.int64),
        roots=RootAction.array(game.num_actions),
        completed_roots=RootAction.array(game.num_actions),
        values=np.zeros(game.num_players),
        cache=CachedScore.array(0),
        leaves=np.zeros((0, game.num_players)),
    )
    arrays = (
        each for each in search._asdict().values() if np.ndim(each) and each is not search.legal
    )
    slots = (size - sum(array.nbytes for array in arrays)) // TableEntry.dtype.itemsize
    return search._replace(table=TableEntry.array(max(slots // 2, 1) * 2))


def with_score_cache(game: Game, search: MinimaxSearch) -> MinimaxSearch:
    """For a search of one turn with the game's own evaluation. The table keeps its size."""
    leaves = np.zeros((game.num_actions, game.num_players))
    return search._replace(cache=CachedScore.array(_CACHED_SCORES), leaves=leaves)


@kernel
def probe(search: MinimaxSearch, frame: Frame, depth: int) -> bool:
    """Note the best action of an earlier search, and say whether its value settles this one."""
    control = search.control[0]
    first = 2 * scale_below(frame.key, len(search.table) // 2)
    frame.table_action, frame.table_depth = NO_ACTION, 0
    for slot in range(first, first + 2):
        entry = search.table[slot]
        if entry.key == frame.key and entry.stamp == control.stamp:
            frame.table_action = entry.action
            frame.table_depth = entry.depth
            bound, is_final = entry.bound & ~FINAL, entry.bound & FINAL != 0
            if control.max_n or (entry.depth < depth and not is_final):
                return False
            # An exact value inside the window is searched again, to get its line.
            is_too_low = bound != AT_LEAST and entry.value <= frame.alpha
            is_too_high = bound != AT_MOST and entry.value >= frame.beta
            if is_too_low or is_too_high:
                frame.values[control.seat] = entry.value
                control.estimates += not is_final
            return bool(is_too_low or is_too_high)
    return False


@kernel
def store(search: MinimaxSearch, frame: Frame, depth: int) -> None:
    control = search.control[0]
    slot = 2 * scale_below(frame.key, len(search.table) // 2)
    deepest = search.table[slot]
    is_kept = deepest.stamp == control.stamp and deepest.depth > depth
    entry = search.table[slot + is_kept]
    entry.key, entry.stamp, entry.depth = frame.key, control.stamp, depth
    entry.action, entry.value = frame.best_action, frame.values[control.seat]
    if entry.value <= frame.first_alpha:
        entry.bound = AT_MOST
    else:
        entry.bound = AT_LEAST if entry.value >= frame.first_beta else EXACT
    if control.estimates == frame.estimates_before:
        entry.bound |= FINAL
