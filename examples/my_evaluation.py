"""An evaluation for minimax, "my moves minus yours", in plain Python and compiled.

    --agent minimax:depth=5,evaluate=examples/my_evaluation.py::moves_compiled

An evaluation gives each seat a number, on any scale, and higher is better. It never sees a finished
game. This one is for TrapMove, where a turn is one move, and so for Knight Isolation.
"""

import numpy as np

from cornered.engine import State
from cornered.engine.kernels import (
    MAX_ACTIONS,
    is_in,
    kernel,
    legal_actions,
    local_array,
    local_copy,
)


def count_moves(state: State, seat: int) -> int:
    """How many moves the seat would have, if it were its turn."""
    position = state.position()
    pawn = position["pawns"][seat]
    if seat == state.player or pawn is None:
        return len(state.legal_actions())
    if pawn == "out" or None in position["pawns"]:  # no chips are dealt until all have started
        return 0
    its_turn = state.game.from_position(position | {"player": seat}, seed=0)
    return len(its_turn.legal_actions()) if its_turn.player == seat else 0


def moves_in_python(state: State) -> list[int]:
    moves = [count_moves(state, seat) for seat in range(state.game.num_players)]
    return [mine - (sum(moves) - mine) for mine in moves]


@kernel
def moves_compiled(rules, state, values):
    actions = local_array(MAX_ACTIONS, np.int16)
    its_turn = local_copy(state)  # the search still needs `state` as it is
    total = 0.0
    for seat in range(rules.players):
        its_turn.player = seat
        values[seat] = legal_actions(rules, its_turn, actions) if is_in(state, seat) else 0
        total += values[seat]
    for seat in range(rules.players):
        values[seat] -= total - values[seat]
