"""The root of a search by Gumbel AlphaZero (Danihelka et al., 2022).

Sequential halving picks among actions that are sampled without replacement, and the improved policy
is softmax(logit + sharpness × value). It works with fewer simulations than there are actions.
The caller runs the simulations, through each `next_child` in turn.
"""

import math
from typing import NamedTuple

import numpy as np

from cornered.agents.search.mcts_solver import proven_share
from cornered.agents.search.puct import PuctSearch
from cornered.agents.search.tree import UNPROVEN, Node, Tree
from cornered.engine.game import Game
from cornered.engine.jit.bits import bit_length, select, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array, Int64, Record
from cornered.engine.jit.rng import random_fraction
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules

NO_CHILD = -1


class Halving(Record):
    running: Int64  # children that are still in the running
    phases: Int64  # that are left, this one included
    sims: Int64  # for those phases
    each: Int64  # simulations for each child in this phase
    place: Int64  # in `order`, of the child whose turn it is
    visits: Int64  # of that child, in this phase


class Root(NamedTuple):
    """Arrays have one row for each child of the root."""

    considered: int
    sharpness: float
    noise: float  # the scale of the Gumbel noise
    halving: Array  # one record
    order: Array  # the children, with those that are still in the running first
    draws: Array  # its logit plus Gumbel noise
    totals: Array  # each seat's share, summed over its simulations
    scores: Array
    policy: Array  # the improved one


def new_root(game: Game, considered: int, sharpness: float, noise: float, trees: int = 1) -> Root:
    """For several trees, `root_of` gives each its own part."""
    most = game.num_actions
    return Root(
        considered=considered,
        sharpness=float(sharpness),
        noise=float(noise),
        halving=Halving.array(trees),
        order=np.zeros(trees * most, np.int64),
        draws=np.zeros(trees * most),
        totals=np.zeros((trees * most, MAX_SEATS)),
        scores=np.zeros(most),
        policy=np.zeros(most),
    )


@kernel
def root_of(roots: Root, index: int) -> Root:
    first = index * len(roots.scores)
    return Root(
        roots.considered,
        roots.sharpness,
        roots.noise,
        roots.halving[index:],
        roots.order[first:],
        roots.draws[first:],
        roots.totals[first:],
        roots.scores,
        roots.policy,
    )


@kernel
def children_of_root(tree: Tree) -> slice:
    root = tree.nodes[tree.progress[0].root]
    return slice(root.first_child, root.first_child + root.children)


@kernel
def q_value(child: Node) -> float:
    return child.average if child.winners == UNPROVEN else proven_share(child.winners, child.seat)


@kernel
def bring_forward(order: Array, scores: Array, count: int, best: int) -> None:
    """Sort the first `count` of `order` by score, as far as the `best` highest."""
    for front in range(best):
        leader = order[front]
        highest = scores[leader]
        for place in range(front + 1, count):  # without a branch, which would often mispredict
            other = order[unsigned(place)]
            score = scores[unsigned(other)]
            order[unsigned(place)] = select(score > highest, leader, other)
            leader, highest = select(score > highest, other, leader), max(highest, score)
        order[front] = leader


@kernel
def clear_totals(root: Root, count: int) -> None:
    for child in range(count):
        for seat in range(MAX_SEATS):
            root.totals[child, seat] = 0


@kernel
def add_to_totals(rules: BaseRules, root: Root, tree: Tree) -> None:
    """Count the simulation that has just ended."""
    child = tree.path[0] - tree.nodes[tree.progress[0].root].first_child
    for seat in range(rules.players):
        root.totals[child, seat] += tree.shares[seat]


@kernel
def mean_share(root: Root, children: Array, child: int, seat: int) -> float:
    """What the seat can expect after this action, which has been visited."""
    if children[child].winners == UNPROVEN:
        return float(root.totals[child, seat] / children[child].visits)
    return proven_share(children[child].winners, seat)


@kernel
def begin_halving(root: Root, tree: Tree, sims: int) -> None:
    """Sample actions without replacement, by the Gumbel-top-k trick."""
    children, halving = tree.nodes[children_of_root(tree)], root.halving[0]
    for child in range(len(children)):
        noise = root.noise * -math.log(-math.log(random_fraction(tree.progress[0].rng)))
        root.order[child], root.draws[child] = child, math.log(children[child].prior) + noise
    halving.running = min(len(children), root.considered, sims)
    halving.phases, halving.sims = max(1, bit_length(halving.running - 1)), sims
    _begin_phase(halving)
    bring_forward(root.order, root.draws, len(children), halving.running)


@kernel
def _begin_phase(halving: Halving) -> None:
    halving.each = max(1, halving.sims // (max(halving.phases, 1) * halving.running))
    halving.place = halving.visits = 0


@kernel
def _rank_running(root: Root, children: Array, best: int) -> None:
    for child in root.order[: root.halving[0].running]:
        root.scores[child] = root.draws[child] + root.sharpness * q_value(children[child])
    bring_forward(root.order, root.scores, root.halving[0].running, best)


@kernel
def next_child(root: Root, children: Array) -> int:
    """The child that the next simulation goes through, or NO_CHILD once one is left."""
    halving = root.halving[0]
    if halving.visits == halving.each:
        halving.place, halving.visits = halving.place + 1, 0
    if halving.phases and halving.place == halving.running:
        _rank_running(root, children, (halving.running + 1) // 2)
        halving.sims -= halving.running * halving.each
        halving.running, halving.phases = (halving.running + 1) // 2, halving.phases - 1
        _begin_phase(halving)
    if not halving.phases:
        return NO_CHILD
    halving.visits += 1
    return int(root.order[halving.place])


@kernel
def best_child(root: Root, children: Array) -> int:
    """The best of those that are still in the running."""
    _rank_running(root, children, 1)
    return int(root.order[0])


@kernel
def improve_policy(search: PuctSearch, root: Root, children: Array) -> None:
    """Shift each logit by its action's value. An untried action is taken to be an ordinary one."""
    tree, tried, value = search.tree, 0.0, 0.0
    for place in range(len(children)):
        if children[place].visits:
            tried += children[place].prior
            value += children[place].prior * q_value(children[place])
    slot = tree.nodes[tree.progress[0].root].slot
    parent_value = search.cache.shares[slot, tree.seen[0].player]
    sims = tree.progress[0].simulations
    mixed_value, total = (parent_value + sims * value / tried) / (1 + sims), 0.0
    for place in range(len(children)):
        child = children[place]
        value = q_value(child) if child.visits else mixed_value
        root.policy[place] = child.prior * math.exp(root.sharpness * (value - 0.5))
        total += root.policy[place]
    for place in range(len(children)):
        root.policy[place] /= total
