"""The agent behind `uct`, `mcts`, `net` and users' own tree searches."""

import functools
import inspect
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import numpy as np

from cornered.agents.search import simulation, tree
from cornered.agents.search.budget import (
    MOST_WORK,
    bytes_a_thread,
    checked_bytes,
    checked_count,
    run_in_slices,
)
from cornered.agents.search.mcts_solver import proven_share
from cornered.agents.search.reuse import NEVER, keep_tree, new_reuse, note_choice
from cornered.agents.search.searcher import Analysis, Candidate, Searcher, must_search
from cornered.agents.search.simulation import follow_game, open_root, start_counting
from cornered.agents.search.tree import UNPROVEN, Search, add_root, children_of, new_search, root_of
from cornered.engine.game import Game
from cornered.engine.internal import state_array
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import Kernel, entry, kernel, routine
from cornered.engine.jit.fingerprint import is_ours
from cornered.engine.jit.memory import clear, words
from cornered.engine.jit.record import Array, copy_of
from cornered.engine.jit.rng import random_fraction
from cornered.engine.kernels.seeds import NONE, derive_word
from cornered.engine.players.agent import can_take
from cornered.engine.players.compiled import (
    FINISH,
    UNDECIDED,
    ActionHistory,
    AgentState,
    begin,
    finish,
)
from cornered.engine.util.checks import MAX_THREADS, check_float, check_int
from cornered.engine.util.errors import CorneredError, join, unknown
from cornered.engine.util.threads import result_of
from cornered.engine.view import View

DEFAULT_SIMS = 1000
_LONGEST_LINE = 24
_SCRATCH_BYTES = 1 << 14
_ARGUMENTS = {
    "determinize": "root, search, state",
    "select": "node, search, state, count",
    "evaluate": "leaf, search, state",
    "back_up": "node, parent, search",
    "_expand": "node, search, state",
    "_is_leaf": "node",
    "_open_root": "root, search",
}


class TreeSearcher(Searcher):
    """Monte Carlo tree search. A subclass may replace `Node` and any of the four kernels.

    docs/guides/own-search.md describes them.
    """

    Node: ClassVar[type[tree.Node]] = tree.Node
    determinize: ClassVar[Any] = simulation.determinize_uniformly
    select: ClassVar[Any]
    evaluate: ClassVar[Any]
    back_up: ClassVar[Any] = simulation.back_up_average
    _expand: ClassVar[Any] = simulation.expand
    _is_leaf: ClassVar[Any] = simulation.is_leaf
    _open_root: ClassVar[Any] = simulation.open_root

    _work: Search  # of the first thread
    _searches: list[Search]  # one for each thread
    _reuse = NEVER

    def __init__(
        self, sims: int | None, ms: float | None, mb: float, sample: float, threads: int
    ) -> None:
        super().__init__(ms, has_budget=sims is not None or ms is not None)
        self._sample = check_float("sample", sample, 0, 100)
        self._most_work = checked_count("sims", sims) or (DEFAULT_SIMS if ms is None else MOST_WORK)
        self._bytes = checked_bytes(mb)
        self._threads = check_int("threads", threads, 1, MAX_THREADS)
        if self._bytes < self._threads * 2**20:
            raise CorneredError(f"{threads} threads need mb={threads} or more")
        self._needs_python |= self._threads > 1

    def settings(self, game: Game) -> dict[str, Any]:
        """Numbers and arrays for a subclass's kernels, which find them in `search.settings`."""
        return {}

    def _fields(self, game: Game, size: int) -> dict[str, Any]:
        """The arguments of `new_search`, for so many bytes."""
        return {"nodes": (size - _SCRATCH_BYTES) // self.Node.dtype.itemsize, "settings": {}}

    def _workspace(self, game: Game, copies: int = 1, threads: int = 1) -> Search:
        node = node_type(type(self))
        fields: dict[str, Any] = {"limit": self._most_work, "sample": self._sample}
        fields |= self._fields(game, bytes_a_thread(self._bytes, threads * self._threads))
        fields["settings"] |= self._own_settings(game, fields["settings"])
        reuse, nodes = new_reuse(game, self._reuse, node, fields.pop("nodes"), copies)
        return new_search(game, node, nodes, reuse=reuse, **fields)

    def _own_settings(self, game: Game, taken: dict[str, Any]) -> dict[str, Any]:
        name, is_method = (
            type(self).__name__,
            callable(self.settings) and can_take(self.settings, 1),
        )
        if not isinstance(own := is_method and self.settings(game), dict):
            raise CorneredError(f"{name}.settings must be a method of (game) that returns a dict")
        if clashes := own.keys() & taken.keys():
            raise CorneredError(
                f"{name}.settings cannot have {join(clashes)}: the search uses that name"
            )
        return own

    def _load(self, game: Game) -> None:
        self._searches = []
        super()._load(game)
        self._searches = [self._work] + [
            self._workspace(game)._replace(thread=thread, stream=thread, stats=self._work.stats)
            for thread in range(1, self._threads)
        ]
        if self._clock is not None:
            for search in self._searches:
                spare = getattr(search.reuse, "spare", search.nodes[:0])
                for memory in search.nodes, spare, *search.cache._asdict().values():
                    self._clock.touch(memory.reshape(-1))

    def _eagerness(self, view: View) -> float:
        return 1 if self._reuse == NEVER else 3  # the later actions inherit this one's tree

    def _begin(self, view: View, steps: int) -> int:
        if self._threads == 1:
            return super()._begin(view, steps)
        before = [copy_of(self._state) for _ in range(1, self._threads)]
        action = super()._begin(view, steps)
        for search, state in zip(self._searches[1:], before, strict=True):
            self._think(search, state, state_array(view), self._history, steps, 0)
        return action

    def _search(self, view: View, deadline: float | None) -> int:
        """Root parallelization (Chaslot et al., 2008): a tree for each thread stays repeatable."""
        sims, threads = self._work_limit(deadline), self._threads
        if threads == 1:
            self._grow(self._work, view, sims, deadline, None)
            return self._step(self._work, view, FINISH)
        stop = threading.Event()
        with ThreadPoolExecutor(threads) as pool:
            try:
                futures = [
                    pool.submit(
                        self._grow, each, view, (sims + threads - 1 - n) // threads, deadline, stop
                    )
                    for n, each in enumerate(self._searches)
                ]
                for future in futures:
                    result_of(future)
            finally:
                stop.set()
        return [self._step(search, view, FINISH) for search in self._searches][-1]

    def _run(self, work: Search, view: View, amount: int) -> bool:
        is_searched = super()._run(work, view, amount)
        if is_searched or self._plan is None:
            return is_searched
        root = work.nodes[work.progress["root"]]  # type: ignore[index]
        first = int(root["first_child"])
        return self._plan.is_spent(work.nodes["visits"][first : first + root["children"]].tolist())

    def _grow(
        self,
        search: Search,
        view: View,
        sims: int,
        deadline: float | None,
        stop: threading.Event | None,
    ) -> None:
        if sims:
            run_in_slices(
                lambda amount: self._run(search, view, amount) or bool(stop and stop.is_set()),
                sims,
                deadline,
            )

    def _report(self, seconds: float) -> Analysis:
        work, progress = self._work, [search.progress for search in self._searches]
        legal = work.legal[: work.choice.count]
        ranked = legal[np.argsort(-work.stats["score"][legal], kind="stable")]
        return Analysis(
            candidates=tuple(self._candidates(ranked)),
            depth=max(int(each.deepest) for each in progress),
            nodes=sum(int(each.simulations) for each in progress),
            seconds=seconds,
            returns=self._returns_after(ranked[0]) if work.choice.is_analysis else None,
        )

    def _returns_after(self, action: int) -> tuple[float, ...] | None:
        assert self._game is not None
        players, winners = self._game.num_players, self._work.stats[action]["winners"]
        wins = sum(search.wins[action, :players] for search in self._searches)
        if winners != UNPROVEN:
            wins = winners >> np.arange(players) & 1
        total = np.sum(wins)
        return tuple(self._return_of(float(each)) for each in wins / total) if total else None

    def _candidates(self, actions: Any) -> list[Candidate]:
        steps, candidates = np.empty(_LONGEST_LINE, np.int64), []
        trees = [(search.nodes, int(search.progress.root)) for search in self._searches]
        trace = trace_line.bind(*trees[0], 0, steps)
        stats = self._work.stats[actions]
        columns = (
            stats[name].tolist()
            for name in ("visits", "wins", "winners", "proven_share", "prior_value")
        )
        for action, visits, wins, winners, proven, prior_value in zip(
            actions.tolist(), *columns, strict=True
        ):
            share = proven if winners != UNPROVEN else wins / visits if visits else None
            lines = (steps[: trace(*each, action, steps)].tolist() for each in trees)
            candidate = Candidate(
                action=action,
                value=None if share is None else self._return_of(share),
                visits=visits,
                line=tuple(max(lines, key=len)) if visits else (action,),
                proven=winners != UNPROVEN,
                probability=prior_value if self._work.slots else None,
            )
            candidates.append(candidate)
        return candidates

    def _return_of(self, share: float) -> float:
        assert self._game is not None
        return (self._game.num_players * share - 1) / (self._game.num_players - 1)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_searches": []}


@functools.cache
def node_type(searcher: type[TreeSearcher]) -> type[tree.Node]:
    """A class of node for this search alone, for which its kernels are registered."""
    ours: Any = next(filter(is_ours, searcher.__mro__))
    _check_members(searcher, ours)
    is_changed = any(getattr(searcher, e) is not getattr(ours, e) for e in ("Node", *_ARGUMENTS))
    if not is_changed and searcher is not ours:
        return node_type(ours)
    node = type(f"{searcher.__name__}Node", (searcher.Node,), {"__module__": searcher.__module__})
    for member in _ARGUMENTS:
        version, general = getattr(searcher, member), getattr(simulation, member.lstrip("_"))
        if version is not general:
            general.register(node)(version)
    return node


def _check_members(searcher: type[TreeSearcher], ours: type[TreeSearcher]) -> None:
    name, node = searcher.__name__, searcher.Node
    if not (isinstance(node, type) and issubclass(node, ours.Node)):
        raise CorneredError(f"{name}.Node must be a subclass of {ours.__name__}.Node")
    for own in (each for each in node.__mro__ if each not in ours.Node.__mro__):
        if clashes := inspect.get_annotations(own).keys() & set(ours.Node.dtype.names or ()):
            raise CorneredError(f"{name}.Node cannot add {join(clashes)}: a node has that field")
    for member, value in inspect.getmembers_static(searcher):
        if isinstance(value, Kernel) and member not in _ARGUMENTS:
            raise CorneredError(unknown(f"kernel of {name}", member, [*_ARGUMENTS][:4]))
    for member, arguments in _ARGUMENTS.items():
        version = getattr(searcher, member)
        if not (callable(version) and can_take(version, arguments.count(",") + 1)):
            raise CorneredError(f"{name}.{member} must be a kernel of ({arguments}), with no self")


# The kernels that start and end a search, and that choose the action to play.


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
