"""The agent `uct`: UCT (Kocsis and Szepesvári, 2006), with one random playout a simulation.

It selects the child with the highest UCB1 bound (Auer et al., 2002), which is
`average + c * sqrt(ln(availability) / visits)`. It is a frozen baseline that published results can
cite, so its choices never change.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from cornered.agents.search.budget import bytes_a_thread, run_in_slices
from cornered.agents.search.searcher import SearcherState, must_search, restart_searcher
from cornered.agents.search.tree import MAX_PATH, Node, Tree, back_up, find_available, new_tree
from cornered.agents.search.treesearch import (
    SearchWorkspace,
    TreeSearcher,
    begin_compiled_search,
    begin_search,
    best_of,
    new_search_workspace,
)
from cornered.engine.game import Game
from cornered.engine.internal import rules_array, state_array
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.memory import assign, local_array, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import random_below, rng_cell
from cornered.engine.kernels.interface import MAX_ACTIONS, apply, resample
from cornered.engine.kernels.play import draw_all, playout
from cornered.engine.kernels.seats import BaseRules, BaseState, is_over, share_of
from cornered.engine.kernels.seeds import NONE, derive_word
from cornered.engine.players.compiled import ActionHistory, AgentState, AgentView, choose, restart
from cornered.engine.util.checks import real
from cornered.engine.view import View

_ROUNDING = 1e-9


@kernel
def bound_if_above(highest: float, child: Node, log_availability: float, c: float) -> float:
    """The child's upper confidence bound, or -1 if it is plainly below the highest so far."""
    gap = highest - child.average - _ROUNDING
    if gap * abs(gap) * child.visits > c * c * log_availability:  # which needs no division or root
        return -1.0
    return child.average + c * math.sqrt(log_availability / child.visits)


@kernel
def select(tree: Tree, count: int, c: float) -> int:
    """An untried child at random, or else the one with the highest upper confidence bound."""
    untried, found = local_array(MAX_ACTIONS, np.uint32), 0
    for place in range(count):
        index = unsigned(tree.available[place])
        tree.nodes[index].availability += 1
        untried[unsigned(found)] = index
        found += tree.nodes[index].visits == 0
    if found:
        return int(untried[random_below(tree.progress[0].rng, found)])
    best, highest, availability, log_availability = 0, -1.0, 1, 0.0
    for place in range(count):
        child = tree.nodes[unsigned(tree.available[place])]
        if child.availability != availability:  # siblings mostly share it, and a logarithm is slow
            availability, log_availability = child.availability, math.log(child.availability)
        bound = bound_if_above(highest, child, log_availability, c)
        if bound > highest:
            best, highest = tree.available[place], bound
    return best


@kernel
def select_among_all(tree: Tree, parent: Node, c: float) -> int:
    """The same choice without chance, where the first child can count the chances of all."""
    first, end = int(parent.first_child), parent.first_child + parent.children
    untried = parent.children - tree.nodes[first].availability
    tree.nodes[first].availability += 1
    if untried > 0:
        index, skips = first - 1, random_below(tree.progress[0].rng, untried)
        while skips >= 0:
            index += 1
            skips -= tree.nodes[unsigned(index)].visits == 0
        return index
    best, highest, log_availability = first, -1.0, math.log(tree.nodes[first].availability)
    for index in range(first, end):
        bound = bound_if_above(highest, tree.nodes[unsigned(index)], log_availability, c)
        if bound > highest:
            best, highest = index, bound
    return best


@kernel
def descend(rules: BaseRules, state: BaseState, tree: Tree, c: float) -> int:
    """Play down the tree as far as one new node, and return the length of the path."""
    node = tree.nodes[0]
    length, is_fixed = 0, not rules.has_chance
    while not is_over(state) and length < MAX_PATH:
        is_listed = node.children > 0 and is_fixed
        count = node.children if is_listed else find_available(rules, state, tree, node)
        if count == 0:
            break
        tree.path[length] = select_among_all(tree, node, c) if is_fixed else select(tree, count, c)
        node = tree.nodes[tree.path[length]]
        length += 1
        apply(rules, state, node.action)
        draw_all(rules, state, tree.progress[0].rng)
        if node.visits == 0:
            break
    return length


@entry
def simulate(rules: Array, tree: Tree, c: float, simulations: int) -> bool:
    grow(rules[0], tree, c, simulations)  # a kernel counts no references
    return False


@kernel
def grow(rules: BaseRules, tree: Tree, c: float, simulations: int) -> None:
    progress = tree.progress[0]
    state = local_copy(tree.seen[0])
    for _ in range(simulations):
        assign(state, tree.seen[0])
        if rules.has_secrets:
            resample(rules, state, progress.rng)
        length = descend(rules, state, tree, c)
        progress.deepest = max(progress.deepest, state.turn - tree.seen[0].turn)
        playout(rules, state, progress.rng)
        for seat in range(rules.players):
            tree.shares[seat] = share_of(state, seat)
        back_up(tree, length)


class UctState(SearcherState):
    pass


restart.register(UctState)(restart_searcher)


@choose.register(UctState, inline=False)
def choose_by_uct(
    agent: UctState,
    workspace: tuple[SearchWorkspace, float],
    view: AgentView,
    count: int,
    history: ActionHistory,
) -> int:
    if not must_search(agent, view, count, history):
        return int(view.legal[0])
    work, c = workspace
    begin_compiled_search(work, view, derive_word(agent.seed, NONE, agent.searches, NONE), False)
    simulate(view.rules, work.tree, c, work.sims)
    return best_of(work, view.legal[:count])


class Uct(TreeSearcher):
    def __init__(
        self,
        *,
        sims: int | None = None,
        ms: float | None = None,
        c: float = 0.7,
        mb: float = 256,
        sample: float = 0,
    ) -> None:
        super().__init__(sims, ms, mb, sample)
        self._c = real("c", c, 0, 100)

    def _load(self, game: Game) -> list[Tree]:
        tree = new_tree(game, self._nodes_in(self._bytes))
        self._compile_shared(tree)
        self._touch(tree.nodes)
        simulate.bind(rules_array(game), tree, self._c, 0)
        return [tree]

    def _compiled(
        self, game: Game, copies: int, threads: int
    ) -> tuple[type[AgentState], Any] | None:
        if self._clock is not None:
            return None
        nodes = self._nodes_in(bytes_a_thread(self._bytes, threads))
        work = new_search_workspace(game, new_tree(game, nodes), self._sims, self._sample)
        return UctState, (work, self._c)

    def _search(self, view: View, deadline: float | None, in_full: bool) -> int:
        (tree,) = self._memory
        begin_search(tree, state_array(view), rng_cell(self._seed, self._searches), False)
        fixed = rules_array(view.game), tree, self._c
        sims = self._work_limit(self._sims, deadline)
        run_in_slices(partial(simulate.bind(*fixed, 0), *fixed), sims, deadline)
        return self._choose(view.game, view.legal_actions())
