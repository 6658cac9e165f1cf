"""The Python side that tree searches share: running simulations, and reading the tree."""

import math
from typing import NamedTuple

import numpy as np

from cornered.agents.search.analysis import Analysis, Candidate
from cornered.agents.search.budget import MOST_WORK, checked_bytes, checked_count
from cornered.agents.search.mcts_solver import proven_share
from cornered.agents.search.searcher import Searcher
from cornered.agents.search.tree import UNPROVEN, Node, Tree, clear, clear_tree
from cornered.engine.game import Game
from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.memory import assign
from cornered.engine.jit.record import Array, Float64, Int8, Int64, Record, UInt64
from cornered.engine.jit.rng import Rng, random_fraction, rng_cell
from cornered.engine.players.compiled import AgentView
from cornered.engine.util.checks import real

DEFAULT_SIMS = 1000
_LONGEST_LINE = 24
_SCRATCH_BYTES = 1 << 14


class RootStats(Record):
    """What the trees, one a thread, say of one action at the root."""

    visits: Int64
    wins: Float64
    guess: Float64
    winners: Int8
    proven_share: Float64


@entry
def begin_search(tree: Tree, view: Array, rng: Array, keep_tree: bool) -> None:
    assign(tree.seen[0], view[0])
    progress = tree.progress[0]
    assign(progress.rng, rng[0])
    progress.simulations = progress.deepest = 0
    progress.is_proven = False
    if not keep_tree:
        clear_tree(tree)


@entry
def add_root_stats(tree: Tree, root_stats: Array) -> None:
    root = tree.nodes[tree.progress[0].root]
    for index in range(root.first_child, root.first_child + root.children):
        node = tree.nodes[index]
        stats = root_stats[node.action]
        stats.visits += node.visits
        stats.wins += node.visits * node.average
        stats.guess = node.guess
        if node.winners != UNPROVEN:
            stats.winners, stats.proven_share = node.winners, proven_share(node.winners, node.seat)


@entry
def rank_actions(root_stats: Array, actions: Array, scores: Array) -> int:
    """Score each action: proven wins first, proven losses last, and then by visits.

    Returns the best.
    """
    best, best_proven = 0, 0.0
    is_solved = True
    for action in actions:
        is_solved &= root_stats[action].winners != UNPROVEN
        best_proven = max(best_proven, root_stats[action].proven_share)
    for place, action in enumerate(actions):
        stats = root_stats[action]
        tier = 1
        if stats.winners != UNPROVEN:
            is_best = stats.proven_share == 1 or (is_solved and stats.proven_share == best_proven)
            tier = 2 if is_best else 1 if stats.proven_share > 0 else 0
        share = stats.wins / stats.visits if stats.visits else stats.guess
        is_won = stats.proven_share == 1  # then the quickest proof is likely the quickest win
        scores[place] = tier * 1e12 + (-stats.visits if is_won else stats.visits) + share / 2
        if scores[place] > scores[best]:
            best = place
    chosen: int = actions[best]
    return chosen


@entry
def sample_action(tree: Tree, root_stats: Array, actions: Array, best: int, sample: float) -> int:
    """Draw in proportion to visits ** (1 / sample), by the Gumbel-max trick.

    A proof still decides: it plays a proven win, and avoids a proven loss.
    """
    if root_stats[best].winners != UNPROVEN and root_stats[best].proven_share in (0, 1):
        return best
    chosen, highest = best, -math.inf
    for action in actions:
        stats = root_stats[action]
        weight = stats.visits if root_stats[best].visits else stats.guess  # or with no search
        if weight > 0 and (stats.winners == UNPROVEN or stats.proven_share > 0):
            gumbel = -math.log(-math.log(random_fraction(tree.progress[0].rng)))
            if math.log(weight) + sample * gumbel > highest:
                chosen, highest = action, math.log(weight) + sample * gumbel
    return chosen


@entry
def trace_line(tree: Tree, action: int, line: Array) -> int:
    """Write the action, then the best reply again and again; return the line's length."""
    line[0] = action
    node = tree.nodes[tree.progress[0].root]
    for length in range(len(line)):
        best, highest = -1, 0
        for index in range(node.first_child, node.first_child + node.children):
            child = tree.nodes[index]
            is_win = child.winners == 1 << child.seat
            score = child.visits + is_win * MOST_WORK if length else child.action == action
            if score > highest:
                best, highest = index, score
        if best < 0:
            return max(length, 1)
        node = tree.nodes[best]
        line[length] = node.action
    return len(line)


class SearchWorkspace(NamedTuple):
    """A tree, and what else a search needs inside compiled code."""

    tree: Tree
    rng: Array
    root_stats: Array
    scores: Array
    sims: int
    sample: float


def new_search_workspace(game: Game, tree: Tree, sims: int, sample: float) -> SearchWorkspace:
    root_stats, scores = RootStats.array(game.num_actions), np.zeros(game.num_actions)
    return SearchWorkspace(tree, Rng.array(1), root_stats, scores, sims, sample)


@kernel
def begin_compiled_search(
    work: SearchWorkspace, view: AgentView, seed: UInt64, keep_tree: bool
) -> None:
    work.rng[0].counter = seed
    begin_search(work.tree, view.seen, work.rng, keep_tree)


@kernel
def best_of(work: SearchWorkspace, legal: Array) -> int:
    for action in legal:
        clear(work.root_stats[action])
    add_root_stats(work.tree, work.root_stats)
    best = int(rank_actions(work.root_stats, legal, work.scores))
    if work.sample:
        return sample_action(work.tree, work.root_stats, legal, best, work.sample)
    return best


class TreeSearcher(Searcher):
    """Its memory is a list of trees, one for each thread."""

    _memory: list[Tree]
    _sample = 0.0

    def __init__(self, sims: int | None, ms: float | None, mb: float, sample: float) -> None:
        super().__init__(ms, has_budget=sims is not None or ms is not None)
        self._sample = real("sample", sample, 0, 100)
        self._sims = checked_count("sims", sims) or (DEFAULT_SIMS if ms is None else MOST_WORK)
        self._bytes = checked_bytes(mb)

    def _nodes_in(self, size: int) -> int:
        return (size - _SCRATCH_BYTES) // Node.dtype.itemsize

    def _compile_shared(self, tree: Tree) -> None:
        root_stats = RootStats.array(1)
        begin_search.bind(tree, tree.seen, rng_cell(0), False)
        add_root_stats.bind(tree, root_stats)
        rank_actions.bind(root_stats, np.zeros(1, np.int64), np.zeros(1))
        if self._sample:
            sample_action.bind(tree, root_stats, np.zeros(1, np.int64), 0, self._sample)

    def _touch(self, *memories: Array) -> None:
        if self._clock is not None:
            for memory in memories:
                self._clock.touch(memory)

    def _choose(self, game: Game, legal: list[int]) -> int:
        self._players = game.num_players
        self._root_stats = RootStats.array(game.num_actions)
        for tree in self._memory:
            add_root_stats(tree, self._root_stats)
        self._legal, self._scores = np.array(legal, np.int64), np.empty(len(legal))
        best = rank_actions(self._root_stats, self._legal, self._scores)
        if self._sample:
            return sample_action(self._memory[0], self._root_stats, self._legal, best, self._sample)
        return best

    def _report(self, seconds: float) -> Analysis:
        progress = [tree.progress[0] for tree in self._memory]
        order = np.argsort(-self._scores, kind="stable")
        return Analysis(
            candidates=tuple(self._candidate(int(action)) for action in self._legal[order]),
            depth=max(int(each.deepest) for each in progress),
            nodes=sum(int(each.simulations) for each in progress),
            seconds=seconds,
        )

    def _candidate(self, action: int) -> Candidate:
        stats = self._root_stats[action]
        is_proven, visits = bool(stats["winners"] != UNPROVEN), int(stats["visits"])
        value = None
        if is_proven or visits:
            share = stats["proven_share"] if is_proven else stats["wins"] / visits
            value = float(self._players * share - 1) / (self._players - 1)
        steps = np.empty(_LONGEST_LINE, np.int64)
        lines = (steps[: trace_line(tree, action, steps)].tolist() for tree in self._memory)
        line = max(lines, key=len)
        return Candidate(
            action=action, value=value, visits=visits, line=tuple(line), proven=is_proven
        )
