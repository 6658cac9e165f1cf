"""`BatchSearch`: tree search in many positions at once, with Cornered's network or a user's.

Cornered's network searches one position after another. A user's has a tree for each position, with
one leaf in each call. A thread's trees share one array of nodes and one cache, so memory grows only
with what they use.
"""

import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cornered.agents.net import callback
from cornered.agents.net.agent import Net
from cornered.agents.net.callback import (
    Arguments,
    Evaluate,
    Outputs,
    ask,
    find_evaluate,
    new_arguments,
    show_row,
    take_answers,
)
from cornered.agents.net.search import search_fields
from cornered.agents.network.model import new_eval_cache
from cornered.agents.network.module import ModuleEvaluator
from cornered.agents.network.predictor import Predictor
from cornered.agents.search import gumbel
from cornered.agents.search.budget import run_in_slices
from cornered.agents.search.gumbel import new_root
from cornered.agents.search.simulation import open_root, run_simulations, start_counting
from cornered.agents.search.tree import (
    MAX_PATH,
    MOST_NODES,
    UNPROVEN,
    Progress,
    Search,
    add_root,
    children_of,
    new_search,
    root_of,
)
from cornered.agents.search.treesearch import best_action, node_type, sample_action
from cornered.engine.envs import GameVectorEnv
from cornered.engine.game import Game
from cornered.engine.inputs import Features, checked_inputs
from cornered.engine.internal import new_states, states_in, states_to_act
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import assign, prefetch
from cornered.engine.jit.record import Array
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import hide, legal_actions
from cornered.engine.kernels.seats import return_of, seat_after
from cornered.engine.registry import load_game
from cornered.engine.util.checks import MAX_THREADS, check_choice, check_float, check_int
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import PathLike
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.threads import split_rows
from cornered.engine.view import View


class Trees(Struct):
    """The search works on one tree at a time, and these keep the others."""

    search: Search
    progress: Array
    seen: Array


class Positions(NamedTuple):
    states: Array
    seeds: Array
    must_hide: bool


class Results(NamedTuple):
    """The arrays of `SearchResults`, which a kernel cannot take as a dataclass."""

    actions: Array
    policy: Array
    values: Array
    visits: Array


@kernel
def _begin_tree(search: Search, positions: Positions, index: int, number: int) -> None:
    if number == 0:
        search.usage.nodes, search.usage.slots = 0, 1
    assign(search.seen, positions.states[index])
    if positions.must_hide:
        hide(search.rules, search.seen, search.seen.player)
    search.progress.number, search.rng.counter = number, positions.seeds[index]
    add_root(search)
    start_counting(search)
    open_root(root_of(search), search)


@entry
def search_positions(
    search: Search, positions: Positions, results: Results, index: int, is_begun: bool, amount: int
) -> tuple[int, bool]:
    """Go on from a position, for so many simulations. Returns where it has stopped."""
    while amount > 0 and index < len(positions.states):
        if not is_begun:
            _begin_tree(search, positions, index, 0)
        left = search.limit - search.progress.simulations
        is_begun = not run_simulations(search, min(amount, left)) and amount < left
        amount -= left
        if not is_begun:
            _write_result(search, index, results)
            index += 1
    return index, is_begun


@kernel
def _enter_tree(trees: Trees, index: int) -> None:
    assign(trees.search.progress, trees.progress[index])
    assign(trees.search.seen, trees.seen[index])


@entry
def begin_trees(trees: Trees, positions: Positions, arguments: Arguments) -> None:
    search = trees.search
    for index in range(len(positions.states)):
        _begin_tree(search, positions, index, index)
        show_row(search, index, arguments)
        assign(trees.progress[index], search.progress)
        assign(trees.seen[index], search.seen)


@kernel
def _has_room(search: Search) -> bool:
    """For one more simulation. With chance, each node on its path may move all its children."""
    most = min(MAX_PATH, search.limit + 1) * search.rules.num_actions * search.rules.players
    return bool(search.usage.nodes + most <= len(search.nodes))


@kernel
def _advance_tree(search: Search, outputs: Outputs) -> bool:
    """Finish the leaf that waits, and search until another does. False if the nodes run out."""
    if not _has_room(search):
        return False
    take_answers(search, outputs)
    while not search.progress.waiting and search.progress.simulations < search.limit:
        if not _has_room(search):
            return False
        if run_simulations(search, 1):
            break
    return True


@kernel
def _fetch_ahead(trees: Trees, index: int, outputs: Outputs) -> None:
    """The network has pushed the trees out of the CPU's cache. Each part leads to the next."""
    nodes, network, roots = trees.search.nodes, trees.search.network, trees.search.root
    last = len(trees.progress) - 1

    ahead = min(index + 3, last)
    prefetch(network.leaves, ahead)
    prefetch(network.legal[ahead], 0)
    prefetch(nodes, ahead)
    prefetch(roots.halving, ahead)
    prefetch(roots.order[ahead], 0)

    ahead = min(index + 2, last)
    leaf, first = network.leaves[ahead], nodes[ahead].first_child
    for place in range(0, leaf.count, 2):
        prefetch(outputs.logits[ahead], network.legal[ahead, place])
    prefetch(roots.totals[ahead, leaf.places[0]], 0)
    prefetch(nodes, first + leaf.places[0])

    ahead = min(index + 1, last)
    child = nodes[nodes[ahead].first_child + network.leaves[ahead].places[0]]
    for place in range(child.children):  # the next simulation often goes the same way
        prefetch(nodes, child.first_child + place)


@routine
def _advance_all(trees: Trees, first: int, outputs: Outputs, arguments: Arguments) -> int:
    for index in range(max(first, 0), len(trees.progress)):
        _fetch_ahead(trees, index, outputs)
        _enter_tree(trees, index)
        has_room = _advance_tree(trees.search, outputs)
        assign(trees.progress[index], trees.search.progress)
        if not has_room:
            return index
        show_row(trees.search, index, arguments)
    return len(trees.progress)


@entry
def advance_trees(trees: Trees, first: int, outputs: Outputs, arguments: Arguments) -> int:
    """Returns the tree at which to go on once there are more nodes, or else how many there are."""
    return _advance_all(trees, first, outputs, arguments)  # which counts no references


@kernel
def _choose_by_visits(search: Search) -> tuple[int, int]:
    """The action to play, and the best child. In the policy too, a proof outweighs visits."""
    children, policy = search.nodes[children_of(root_of(search))], search.root.policy
    search.choice.count = legal_actions(search.rules, search.seen, search.legal)
    action, best = best_action(search), 0
    while children[best].action != action:
        best += 1
    total = 0.0
    for place in range(len(children)):
        child = children[place]
        if search.progress.is_proven:
            policy[place] = child.winners == children[best].winners
        else:
            is_lost = child.winners != UNPROVEN and gumbel.q_value(child) == 0
            policy[place] = 0 if is_lost else max(child.visits, place == best)
        total += policy[place]
    for place in range(len(children)):
        policy[place] /= total
    return sample_action(search, action) if search.sample else action, best


@routine
def _write_result(search: Search, index: int, results: Results) -> None:
    rules, children = search.rules, search.nodes[children_of(root_of(search))]
    if search.root.considered:
        best = gumbel.best_child(search)
        results.actions[index] = children[best].action
        gumbel.improve_policy(search)
    else:
        results.actions[index], best = _choose_by_visits(search)
    for place in range(len(children)):
        results.policy[index, children[place].action] = search.root.policy[place]
        results.visits[index, children[place].action] = children[place].visits
    for places in range(rules.players):
        seat = seat_after(rules, search.seen.player, places)
        share = search.cache.shares[root_of(search).slot, seat]
        if children[best].visits:  # it has none if all that were tried have lost
            share = gumbel.mean_share(search, best, seat)
        results.values[index, places] = return_of(rules, share)


@entry
def write_results(trees: Trees, results: Results) -> None:
    for index in range(len(trees.progress)):
        _enter_tree(trees, index)
        _write_result(trees.search, index, results)


MOST_POSITIONS = 2**16
MOST_SIMULATIONS = 2**22  # in all the trees of one run

_FIRST_NODES_A_TREE = 256
_NODES_A_SIMULATION = 64
_FIRST_SLICE = 1024

Rows = TypeVar("Rows", Arguments, Outputs, Positions, Results)


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchResults:
    """What `BatchSearch.run` found. Each array has a row for each position."""

    actions: Array  # (n,) the actions to play
    policy: Array  # (n, num_actions) the improved policy
    values: Array  # (n, players) the expected returns after the best action, the mover's first
    visits: Array  # (n, num_actions) the simulations that began with each action


class BatchSearch:
    """Gumbel or PUCT search in many positions at once, guided by a network.

    Args:
        game: A game, or its spec.
        evaluate: A network from `load_network`, or a function that gives `(logits, values)` for
            `(observations, masks)`. That is called once a step, with a row for each position.
        inputs: With `features`, the function gets those in place of observations.
        sims: The largest number of simulations in each position.
        algorithm: `gumbel` or `puct`.
        seed: Fixes the results of all runs, in their order.
        threads: For the trees. They do not change the results.
        noise: With `gumbel`, the scale of the Gumbel noise, by default 1. With `puct`, the weight
            of Dirichlet noise in the root's priors, by default 0.
        sample: With `puct`, draws the action by `visits ** (1 / sample)`. With 0 it is the best.
        c: The exploration constant of PUCT, which `gumbel` uses below the root.
        considered: With `gumbel`, the number of actions that are sampled at the root.
        sharpness: With `gumbel`, how much a logit rises between a loss and a win.
    """

    def __init__(
        self,
        game: str | PathLike | Game,
        evaluate: Predictor | Evaluate | str,
        *,
        inputs: str = "observation",
        sims: int = 32,
        algorithm: str = "gumbel",
        seed: int | None = None,
        threads: int = 1,
        noise: float | None = None,
        sample: float = 0,
        c: float = 0.7,
        considered: int = 16,
        sharpness: float = 50,
    ) -> None:
        self.game = load_game(game)
        self._inputs = checked_inputs(inputs)
        self._evaluate: Any = evaluate
        if not isinstance(evaluate, Predictor):
            self._evaluate = find_evaluate(evaluate)
        elif isinstance(self._inputs, Features):
            raise CorneredError("inputs is for a function of your own, not for Cornered's network")
        else:
            self._check_game("the network", evaluate.game)
        self._sims = check_int("sims", sims, 1, MOST_SIMULATIONS)
        self._is_gumbel = check_choice("algorithm", algorithm, ("gumbel", "puct")) == "gumbel"
        self._threads = check_int("threads", threads, 1, MAX_THREADS)
        noise = float(self._is_gumbel) if noise is None else noise
        self._noise = check_float("noise", noise, 0, 100 if self._is_gumbel else 1)
        self._sample, self._c = check_float("sample", sample, 0, 100), check_float("c", c, 0, 100)
        self._considered = check_int("considered", considered, 1, 1024)
        self._sharpness = check_float("sharpness", sharpness, 0, 1000)
        if self._is_gumbel and self._sample:
            raise CorneredError("sample is for algorithm='puct'; gumbel samples by its noise")
        self._parts: dict[range, Trees] = {}  # kept for the next run of the same size
        self._lock = threading.Lock()
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        """Take a new seed."""
        self._rng = np.random.default_rng(derive_seed(seed, "batch search"))

    def run(self, views: Sequence[View] | Any) -> SearchResults:
        """Search the views of seats that are to act, or the games of a vector environment.

        An environment whose episode is over gets zeros, which its next `step` ignores.
        """
        return self.run_states(*self._positions(views))

    def run_states(self, states: Array, is_live: Array, must_hide: bool) -> SearchResults:
        """For Cornered's own use: it trusts these records."""
        size, game = len(states), self.game
        if size > MOST_POSITIONS or size * self._sims > MOST_SIMULATIONS:
            raise CorneredError(
                f"one run takes at most {MOST_POSITIONS:,} positions and {MOST_SIMULATIONS:,} "
                f"simulations in all, not {size:,} positions with {self._sims:,} each"
            )
        results = Results(
            actions=np.zeros(size, np.int64),
            policy=np.zeros((size, game.num_actions), np.float32),
            values=np.zeros((size, game.num_players), np.float32),
            visits=np.zeros((size, game.num_actions), np.int32),
        )
        if is_live.any():
            if not is_live.all():  # a copy of a live game keeps the network's shape the same
                states = states[np.where(is_live, np.arange(size), is_live.argmax())]
            if not self._lock.acquire(blocking=False):
                raise CorneredError("this BatchSearch is running already; make another one")
            try:
                seeds = self._rng.integers(2**64, size=size, dtype=np.uint64)
                self._search(Positions(states, seeds, must_hide), results)
            finally:
                self._lock.release()
            for array in results:
                array[~is_live] = 0
        return SearchResults(**results._asdict())

    def _positions(self, views: Any) -> tuple[Array, Array, bool]:
        """The states, which of them have a seat to act, and whether they show all the hands."""
        if isinstance(envs := getattr(views, "unwrapped", None), GameVectorEnv):
            self._check_game("the environment", envs.game)
            return *states_in(envs), True
        if not isinstance(views, Sequence):
            raise CorneredError(
                "run needs a list of views, or Cornered's own vector environment, "
                f"not {short_repr(views)}"
            )
        return states_to_act(self.game, views), np.ones(len(views), np.bool_), False

    def _check_game(self, what: str, game: Game) -> None:
        if game is not self.game and game != self.game:
            raise CorneredError(f"{what} is of {game.spec}, but the search is for {self.game.spec}")

    def _search(self, positions: Positions, results: Results) -> None:
        parts = split_rows(len(positions.states), self._threads)
        if parts != list(self._parts):
            self._parts = {part: self._new_trees(len(part)) for part in parts}
        stop = threading.Event()
        with ThreadPoolExecutor(self._threads, "cornered-search") as pool:
            spread: Any = pool.map if self._threads > 1 else map
            try:
                if isinstance(self._evaluate, Predictor):
                    search = functools.partial(self._search_compiled, positions, results, stop)
                    list(spread(search, parts))
                else:
                    self._search_by_calls(positions, results, spread)
            finally:
                stop.set()

    def _search_compiled(
        self, positions: Positions, results: Results, stop: threading.Event, part: range
    ) -> None:
        arguments = self._parts[part].search, _rows(positions, part), _rows(results, part)
        call, reached = search_positions.bind(*arguments, 0, False, 0), (0, False)

        def work(amount: int) -> bool:
            nonlocal reached
            reached = call(*arguments, *reached, amount)
            return reached[0] == len(part) or stop.is_set()

        run_in_slices(work, None, None, _FIRST_SLICE)

    def _search_by_calls(
        self, positions: Positions, results: Results, spread: Callable[..., Any]
    ) -> None:
        game, size = self.game, len(positions.states)
        arguments, is_waiting = new_arguments(game, size, self._inputs), True
        for part, trees in self._parts.items():
            begin_trees(trees, _rows(positions, part), _rows(arguments, part))
        while is_waiting:
            outputs, arguments = (
                ask(self._evaluate, game, arguments),
                new_arguments(game, size, self._inputs),
            )
            calls = list(self._parts), itertools.repeat(outputs), itertools.repeat(arguments)
            is_waiting = any(list(spread(self._advance, *calls)))
        for part, trees in self._parts.items():
            write_results(trees, _rows(results, part))

    def _new_trees(self, size: int) -> Trees:
        game, sims = self.game, self._sims
        network: Any = self._evaluate
        cache: Any = functools.partial(callback.new_logit_cache, game)
        if isinstance(network, Predictor):  # which has one tree, with room for any search
            network = network.network.copy()
            cache = functools.partial(new_eval_cache, network)
            size, nodes = 1, _NODES_A_SIMULATION * sims + game.num_actions**2
        else:
            is_module = isinstance(network, ModuleEvaluator)
            network = callback.new_callback(game, size, self._inputs, is_module)
            nodes = size * _FIRST_NODES_A_TREE
        root = new_root(
            game, self._considered * self._is_gumbel, self._sharpness, self._noise, sims, size
        )
        fields = search_fields(network, cache, 1 + size * (1 + sims), sims, c=self._c)
        search = new_search(
            game, node_type(Net), nodes, limit=sims, sample=self._sample, root=root, **fields
        )
        return Trees(search, Progress.array(size), new_states(game, size))

    def _advance(self, part: range, outputs: Outputs, arguments: Arguments) -> bool:
        """One step of one thread's trees. Says whether any leaf waits."""
        trees, done, rows = self._parts[part], 0, (_rows(outputs, part), _rows(arguments, part))
        while (done := advance_trees(trees, done, *rows)) < len(part):
            trees = self._parts[part] = trees._replace(search=_with_more_nodes(trees.search))
        return bool(trees.progress["waiting"].any())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parts": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())


def _rows(fields: Rows, part: range) -> Rows:
    members: Any = fields
    return type(fields)(*(e[part.start : part.stop] if np.ndim(e) else e for e in members))


def _with_more_nodes(search: Search) -> Search:
    old, used = search.nodes, int(search.usage.nodes)
    if len(old) == MOST_NODES:
        raise CorneredError("the trees are too large: search fewer positions at once")
    nodes = np.zeros(min(2 * len(old), MOST_NODES), old.dtype)
    nodes[:used].view(np.uint8)[:] = old[:used].view(np.uint8)  # NumPy copies records slowly
    return search._replace(nodes=nodes)
