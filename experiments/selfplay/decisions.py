"""What self-play records of each action. Positions are not stored: they follow by replay."""

from typing import Annotated

import numpy as np

from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.memory import assign, local_array, local_copy
from cornered.engine.jit.record import Array, Bool, Int16, Record, UInt64
from cornered.engine.jit.rng import Rng
from cornered.engine.kernels.interface import MAX_ACTIONS, apply, legal_actions
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import MAX_SEATS, is_over

FAVOURITES = 16
WHOLE = 65_535  # a probability or a share of 1, in 16 bits


class Decision(Record):
    luck: UInt64  # the generator for the draws that come before it
    action: Int16
    begins_game: Bool
    # The policy's target. The actions that are not listed share the rest equally.
    favourites: Annotated[list[int], np.int16, FAVOURITES]
    odds: Annotated[list[int], np.uint16, FAVOURITES]
    # The values' target: each seat's share of the win, for each observer.
    shares: Annotated[Array, np.uint16, MAX_SEATS, MAX_SEATS]


@kernel
def is_among(action: int, actions: Array, count: int) -> bool:
    found = False
    for place in range(count):
        found |= actions[place] == action
    return found


@entry
def replay(rules_cell: Array, start: Array, decisions: Array, states: Array, rng: Array) -> bool:
    """Write the state before each decision and its draws. Says whether all were legal."""
    rules, state = rules_cell[0], local_copy(start[0])
    dice: Rng = rng[0]
    actions = local_array(MAX_ACTIONS, np.int16)
    for index in range(len(decisions)):
        decision = decisions[index]
        if decision.begins_game:
            assign(state, start[0])
        assign(states[index], state)
        dice.counter = decision.luck
        draw_all(rules, state, dice)
        if is_over(state) or not is_among(
            decision.action, actions, legal_actions(rules, state, actions)
        ):
            return False
        apply(rules, state, decision.action)
    return True
