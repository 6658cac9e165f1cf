"""The start and the end of a tree search, and the choice of the action to play."""

import math

from cornered.agents.search.budget import MOST_WORK
from cornered.agents.search.mcts_solver import proven_share
from cornered.agents.search.reuse import keep_tree, note_choice
from cornered.agents.search.searcher import must_search
from cornered.agents.search.simulation import follow_game, open_root, start_counting
from cornered.agents.search.tree import UNPROVEN, Search, add_root, children_of, root_of
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import clear, words
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import random_fraction
from cornered.engine.kernels.seeds import NONE, derive_word
from cornered.engine.players.compiled import UNDECIDED, ActionHistory, AgentState, begin, finish


@begin.register(Search)
def begin_search(search: Search, agent: AgentState, history: ActionHistory) -> int:
    seed, count = agent.rng.counter, search.choice.count
    if search.seen.turn < search.random_turns and not search.choice.is_analysis:
        return int(search.legal[derive_word(seed, NONE, count, NONE) % unsigned(count)])
    # Before an analysis, `Net` has already read the whole history.
    is_new = agent.turns == 0 and not search.choice.is_analysis
    follow_game(search.belief, agent.number, is_new, search.seen, history)
    if not must_search(search, agent, history):
        return int(search.legal[0])
    if not keep_tree(search.reuse, search, agent, history):
        search.usage.nodes = 0
        add_root(search)
    search.rng.counter = derive_word(seed, NONE, agent.searches, search.stream)
    start_counting(search)
    if search.choice.is_analysis:
        search.wins.fill(0.0)
    open_root(root_of(search), search)
    return UNDECIDED


@finish.register(Search)
def finish_search(search: Search) -> int:
    """The threads finish in order, and the last one's action is that of them all."""
    best = best_action(search)
    action = sample_action(search, best) if search.sample else best
    note_choice(search.reuse, action)
    return action


@routine
def best_action(search: Search) -> int:
    """Add the tree to `stats`, and score each action: proven wins first, proven losses last, and
    then by visits."""
    legal = search.legal[: search.choice.count]
    for action in legal[: len(legal) * (search.thread == 0)]:
        clear(words(search.stats[unsigned(action)]))
    for node in search.nodes[children_of(root_of(search))]:
        stats = search.stats[unsigned(node.action)]
        stats.visits += node.visits
        stats.wins += node.visits * node.average
        stats.prior_value = node.prior_value
        if node.winners != UNPROVEN:
            stats.winners, stats.proven_share = node.winners, proven_share(node.winners, node.seat)
    best, highest, best_proven, is_solved = legal[0], -math.inf, 0.0, True
    for action in legal:
        is_solved &= search.stats[unsigned(action)].winners != UNPROVEN
        best_proven = max(best_proven, search.stats[unsigned(action)].proven_share)
    for action in legal:
        stats, tier = search.stats[unsigned(action)], 1
        if stats.winners != UNPROVEN:
            is_best = stats.proven_share == 1 or (is_solved and stats.proven_share == best_proven)
            tier = 2 if is_best else 1 if stats.proven_share > 0 else 0
        share = stats.wins / stats.visits if stats.visits else stats.prior_value
        is_won = stats.proven_share == 1  # then the quickest proof is likely the quickest win
        stats.score = tier * 1e12 + (-stats.visits if is_won else stats.visits) + share / 2
        if stats.score > highest:
            best, highest = action, stats.score
    return int(best)


@kernel
def sample_action(search: Search, best: int) -> int:
    """Draw in proportion to visits ** (1 / sample), by the Gumbel-max trick.

    A proof still decides: it plays a proven win, and avoids a proven loss.
    """
    leader = search.stats[best]
    if leader.winners != UNPROVEN and leader.proven_share in (0, 1):
        return best
    chosen, highest = best, -math.inf
    for action in search.legal[: search.choice.count]:
        stats = search.stats[unsigned(action)]
        weight = stats.visits if leader.visits else stats.prior_value  # or with no search
        if weight > 0 and (stats.winners == UNPROVEN or stats.proven_share > 0):
            gumbel = -math.log(-math.log(random_fraction(search.rng)))
            if math.log(weight) + search.sample * gumbel > highest:
                chosen, highest = action, math.log(weight) + search.sample * gumbel
    return chosen


@entry
def trace_line(nodes: Array, root: int, action: int, line: Array) -> int:
    """Write the action, then the best reply again and again; return the line's length."""
    line[0] = action
    node = nodes[root]
    for length in range(len(line)):
        best, highest = -1, 0
        for index in range(node.first_child, node.first_child + node.children):
            child = nodes[index]
            is_win = child.winners == 1 << child.seat
            score = child.visits + is_win * MOST_WORK if length else child.action == action
            if score > highest:
                best, highest = index, score
        if best < 0:
            return max(length, 1)
        node = nodes[best]
        line[length] = node.action
    return len(line)
