"""The root of a search whose result is a target for training.

With Gumbel AlphaZero (Danihelka et al., 2022), sequential halving picks among actions that are
sampled without replacement, and the improved policy is softmax(logit + sharpness × value). It works
with fewer simulations than there are actions. With no actions to consider, the root is AlphaZero's:
PUCT, with Dirichlet noise in the priors.
"""

import math

import numpy as np

from cornered.agents.search.mcts_solver import proven_share
from cornered.agents.search.simulation import (
    ANY_CHILD,
    NO_CHILD,
    NOT_YET,
    next_child,
    note_simulation,
    prepare_root,
)
from cornered.agents.search.tree import UNPROVEN, Node, Search, children_of, root_of
from cornered.engine.game import Game
from cornered.engine.jit.bits import bit_length, select, unsigned
from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.record import Array, Int64, Record
from cornered.engine.jit.rng import Rng, random_fraction
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.seats import MAX_SEATS

_DIRICHLET_TOTAL = 10  # alpha is this over the number of legal actions, as in AlphaZero


class Halving(Record):
    running: Int64  # children that are still in the running
    phases: Int64  # that are left, this one included
    sims: Int64  # for those phases
    each: Int64  # simulations for each child in this phase
    place: Int64  # in `order`, of the child whose turn it is
    visits: Int64  # that each child has had in this phase


class Root(Struct):
    considered: int
    sharpness: float
    noise: float  # the scale of the Gumbel noise, or the weight of the Dirichlet noise
    most_each: int  # simulations for each legal action
    # A row for each tree, and in it a place for each child of the root.
    halving: Array
    order: Array  # the children, with those that are still in the running first
    draws: Array  # its logit plus Gumbel noise
    totals: Array  # each seat's share, summed over its simulations
    # For the tree at hand.
    scores: Array
    policy: Array  # the improved one


def new_root(
    game: Game, considered: int, sharpness: float, noise: float, most_each: int, trees: int = 1
) -> Root:
    most = game.num_actions
    return Root(
        considered=considered,
        sharpness=float(sharpness),
        noise=float(noise),
        most_each=most_each,
        halving=Halving.array(trees),
        order=np.zeros((trees, most), np.int64),
        draws=np.zeros((trees, most)),
        totals=np.zeros((trees, most, MAX_SEATS)),
        scores=np.zeros(most),
        policy=np.zeros(most),
    )


@kernel
def q_value(child: Node) -> float:
    return child.average if child.winners == UNPROVEN else proven_share(child.winners, child.seat)


@routine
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


@prepare_root.register(Root, inline=False)
def _add_noise(root: Root, search: Search) -> None:
    """Gumbel samples actions without replacement, by the Gumbel-top-k trick."""
    tree, children = search.progress.number, search.nodes[children_of(root_of(search))]
    halving, order, draws = root.halving[tree], root.order[tree], root.draws[tree]
    for child in range(len(children)):
        for seat in range(MAX_SEATS):
            root.totals[tree, child, seat] = 0
    if not root.considered:
        if root.noise:
            _add_dirichlet_noise(root, search.rng, children)
        return
    for child in range(len(children)):
        noise = root.noise * -math.log(-math.log(random_fraction(search.rng)))
        order[child], draws[child] = child, math.log(children[child].prior) + noise
    halving.sims = min(search.limit, root.most_each * len(children))
    halving.running = min(len(children), root.considered, halving.sims)
    halving.phases = max(1, bit_length(halving.running - 1))
    _begin_phase(halving)
    bring_forward(order, draws, len(children), halving.running)


@kernel
def _add_dirichlet_noise(root: Root, rng: Rng, children: Array) -> None:
    total = 1e-300
    for place in range(len(children)):
        root.scores[place] = _random_gamma(rng, _DIRICHLET_TOTAL / len(children))
        total += root.scores[place]
    for place in range(len(children)):
        child = children[place]
        child.prior_value += root.noise * (root.scores[place] / total - child.prior_value)
        child.prior = max(child.prior_value, 1e-26)


@kernel
def _random_gamma(rng: Rng, shape: float) -> float:
    """By Marsaglia and Tsang's method (2000), for the shape plus 1, and then scaled back."""
    d = shape + 2 / 3
    while True:
        radius = math.sqrt(-2 * math.log(random_fraction(rng)))
        normal = radius * math.cos(2 * math.pi * random_fraction(rng))
        v = (1 + normal / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(random_fraction(rng)) < normal**2 / 2 + d * (1 - v + math.log(v)):
            return float(d * v * random_fraction(rng) ** (1 / shape))


@note_simulation.register(Root)
def _add_to_totals(root: Root, search: Search) -> None:
    totals = root.totals[search.progress.number, search.path[0] - root_of(search).first_child]
    for seat in range(search.rules.players):
        totals[seat] += search.shares[seat]


@kernel
def mean_share(search: Search, child: int, seat: int) -> float:
    """What the seat can expect after the action at this place, which has been visited."""
    node = search.nodes[children_of(root_of(search))][child]
    if node.winners == UNPROVEN:
        return float(search.root.totals[search.progress.number, child, seat] / node.visits)
    return proven_share(node.winners, seat)


@kernel
def _begin_phase(halving: Halving) -> None:
    halving.each = max(1, halving.sims // (max(halving.phases, 1) * halving.running))
    halving.place = halving.visits = 0


@routine
def _rank_running(root: Root, search: Search, best: int) -> None:
    tree, children = search.progress.number, search.nodes[children_of(root_of(search))]
    running = root.halving[tree].running
    for child in root.order[tree, :running]:
        root.scores[child] = root.draws[tree, child] + root.sharpness * q_value(children[child])
    bring_forward(root.order[tree], root.scores, running, best)


@next_child.register(Root)
def _next_by_halving(root: Root, search: Search) -> int:
    if not root.considered:
        return NO_CHILD if search.progress.is_proven else ANY_CHILD
    halving = root.halving[search.progress.number]
    if halving.place == halving.running:
        # One pass meets each child once, so its leaves can wait together. The next needs them.
        if search.progress.waiting:
            return NOT_YET
        halving.place, halving.visits = 0, halving.visits + 1
    if halving.phases and halving.visits == halving.each:
        _rank_running(root, search, (halving.running + 1) // 2)
        halving.sims -= halving.running * halving.each
        halving.running, halving.phases = (halving.running + 1) // 2, halving.phases - 1
        _begin_phase(halving)
    if not halving.phases:
        return NO_CHILD
    halving.place += 1
    return int(root.order[search.progress.number, halving.place - 1])


@kernel
def best_child(search: Search) -> int:
    """The place of the best of those that are still in the running."""
    _rank_running(search.root, search, 1)
    return int(search.root.order[search.progress.number, 0])


@kernel
def improve_policy(search: Search) -> None:
    """Shift each logit by its action's value. An untried action is taken to be an ordinary one."""
    root, children, tried, value = search.root, search.nodes[children_of(root_of(search))], 0.0, 0.0
    for place in range(len(children)):
        if children[place].visits:
            tried += children[place].prior
            value += children[place].prior * q_value(children[place])
    parent_value = search.cache.shares[root_of(search).slot, search.seen.player]
    sims = search.progress.simulations
    mixed_value, total = (parent_value + sims * value / tried) / (1 + sims), 0.0
    for place in range(len(children)):
        child = children[place]
        value = q_value(child) if child.visits else mixed_value
        root.policy[place] = child.prior * math.exp(root.sharpness * (value - 0.5))
        total += root.policy[place]
    for place in range(len(children)):
        root.policy[place] /= total
