"""MCTS with implicit minimax backups (Lanctot, Winands, Pepels and Sturtevant, 2014).

Besides its average, each node keeps the minimax value of the network's evaluations below it.
Selection mixes the two. Play it as `examples/implicit_minimax.py::ImplicitMinimax:alpha=0.3`.
"""

import math
from typing import Annotated

import numpy as np

from cornered.agents import Net, available, children_of, puct_terms, unless_proven
from cornered.engine.kernels import MAX_SEATS, kernel

back_up_average = Net.back_up


class ImplicitMinimax(Net):
    """It takes the options of `net`, and `alpha`, the weight of the minimax value."""

    def __init__(self, *, alpha=0.3, **options):
        super().__init__(**options)
        self.alpha = float(alpha)

    def settings(self, game):
        return {"alpha": self.alpha}

    class Node(Net.Node):
        minimax: Annotated[list[float], np.float32, MAX_SEATS]  # each seat's share of the win

    @kernel
    def select(node, search, state, count):
        untried, c = puct_terms(node, search, state, count)
        best, highest = 0, -math.inf
        for place in range(count):
            child, value = available(search, place), untried
            if child.visits:
                difference = child.minimax[child.seat] - child.average
                value = child.average + search.settings.alpha * difference
            bonus = c * child.prior * math.sqrt(child.availability) / (1 + child.visits)
            score = unless_proven(child, value + bonus)
            if score > highest:
                best, highest = place, score
        return best

    @kernel
    def back_up(node, parent, search):
        back_up_average(node, parent, search)
        best, highest = node, -1.0
        for child in search.nodes[children_of(node)]:
            if child.visits and child.minimax[child.seat] > highest:  # each seat plays for itself
                best, highest = child, child.minimax[child.seat]
        for seat in range(search.rules.players):
            node.minimax[seat] = search.shares[seat] if highest < 0 else best.minimax[seat]
