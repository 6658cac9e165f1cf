"""MCTS-Solver (Winands, Björnsson and Saito, 2008): proven results move up the search tree.

It works in games without chance, for any number of seats.
"""

import math

import numpy as np

from cornered.agents.search.tree import UNPROVEN, Node, Search, available, children_of, parent_of
from cornered.engine.jit.bits import popcount
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.kernels.seats import MAX_SEATS, BaseState


@kernel
def proven_share(winners: int, seat: int) -> float:
    return (winners >> seat & 1) / popcount(winners)


@kernel
def share_out(search: Search, winners: int) -> None:
    for seat in range(search.rules.players):
        search.shares[seat] = proven_share(winners, seat)


@kernel
def unless_proven(child: Node, score: float | np.float32) -> np.float32:
    """The score for `select`, but a proven win comes first, and a proven loss last."""
    if child.winners == UNPROVEN:
        return np.float32(score)
    share = proven_share(child.winners, child.seat)
    return np.float32(math.inf if share == 1 else share if share > 0 else -1.0)


@kernel
def winners_of(state: BaseState) -> int:
    winners = 0
    for seat in range(MAX_SEATS):
        winners |= (state.ranks[seat] == 1) << seat
    return winners


@kernel
def prove(search: Search, parent: Node) -> bool:
    """Give a node its best child's result, if that child wins outright or all are proven.

    A seat that does equally well whoever else wins may choose either way, so that proves nothing.
    """
    best, best_share, is_open, is_torn = UNPROVEN, -1.0, parent.is_partial, False
    for child in search.nodes[children_of(parent)]:
        if child.winners == UNPROVEN:
            is_open = True
            continue
        share = proven_share(child.winners, child.seat)
        if share > best_share:
            best, best_share, is_torn = child.winners, share, False
        is_torn |= share == best_share and child.winners != best
    if best_share == 1 or not (is_open or is_torn):
        parent.winners = best
    return parent.winners != UNPROVEN


@kernel
def keep_unproven(search: Search, count: int) -> int:
    """Narrow the available children to those that are not proven, and return how many."""
    kept = 0
    for place in range(count):
        search.available[kept] = search.available[place]
        kept += available(search, kept).winners == UNPROVEN
    return kept


@routine
def prove_path(search: Search, length: int) -> bool:
    """Carry the proof of the path's last node upward, and say whether it reaches the root."""
    while length and prove(search, parent_of(search, length - 1)):
        length -= 1
    return length == 0
