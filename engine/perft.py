"""Perft: counts the sequences of legal actions, to check and to time move generation.

Compiled loops do not see Ctrl-C, so each call returns after a slice of the work.
"""

import numpy as np

from cornered.engine.jit.compiler import entry
from cornered.engine.jit.memory import assign
from cornered.engine.jit.record import Array, Int64, Record
from cornered.engine.kernels.interface import (
    MAX_ITEMS,
    NOT_COUNTED,
    apply,
    count_sequences,
    draw,
    item_count,
    legal_actions,
)
from cornered.engine.kernels.seats import BaseRules, is_over
from cornered.engine.state import State
from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, short_repr

MAX_PERFT_DEPTH = 200

_SLICE = 1 << 17  # steps in one compiled call


class _Level(Record):
    """One level of perft's stack."""

    actions_left: Int64
    branches: Int64  # still to try; UNLISTED before the first visit


_UNLISTED = -1


def perft(state: State, depth: int) -> int:
    """Count the sequences of exactly `depth` actions. A draw before an action branches on each
    distinct item."""
    if not isinstance(state, State):
        raise CorneredError(f"perft needs a state, not {short_repr(state)}")
    depth = check_int("depth", depth, 0, MAX_PERFT_DEPTH)
    if depth == 0:
        return 1
    height = 2 * depth + 1
    states = np.frombuffer(bytearray(state._cell.tobytes() * height), state._cell.dtype)
    choices = np.empty((height, max(state.game.num_actions, MAX_ITEMS)), np.int16)
    levels = _Level.array(height)
    levels["actions_left"], levels["branches"] = depth, _UNLISTED
    total = top = 0
    while top >= 0:
        if top == len(states) - 1:  # any number of draws may come between two actions
            states, choices, levels = (np.concatenate([a, a]) for a in (states, choices, levels))
        found, top = walk_tree(state.game.rules, states, choices, levels, top)
        total += found
    return total


@entry
def walk_tree(
    rules: BaseRules, states: Array, choices: Array, levels: Array, top: int
) -> tuple[int, int]:
    """Walk a slice of the tree; return the sequences found and the new top of the stack."""
    found = 0
    for _ in range(_SLICE):
        state, level = states[top], levels[top]
        if level.branches == _UNLISTED:
            level.branches = 0
            if state.draws_due:
                for item in range(rules.num_items):
                    choices[top, level.branches] = item
                    level.branches += item_count(rules, state, item) > 0
            elif not is_over(state):
                count = count_sequences(rules, state, level.actions_left)
                if count == NOT_COUNTED:
                    count = legal_actions(rules, state, choices[top])
                    level.branches = count if level.actions_left > 1 else 0
                found += 0 if level.branches else count
        if level.branches == 0:
            top -= 1
            if top < 0:
                break
            continue
        level.branches -= 1
        child = states[top + 1]
        assign(child, state)
        if state.draws_due:
            draw(rules, child, choices[top, level.branches])
        else:
            apply(rules, child, choices[top, level.branches])
        top += 1
        levels[top].actions_left = level.actions_left - (state.draws_due == 0)
        levels[top].branches = _UNLISTED
        if top == len(states) - 1:
            break
    return found, top
