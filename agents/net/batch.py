"""`BatchSearch`: tree search in many positions at once, with Cornered's network or a user's."""

import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from cornered.agents.net import batch_kernels, callback
from cornered.agents.net.agent import Net
from cornered.agents.net.batch_kernels import Positions, Results, Trees
from cornered.agents.net.callback import (
    Arguments,
    Evaluate,
    Outputs,
    ask,
    find_evaluate,
    new_arguments,
)
from cornered.agents.net.search import search_fields
from cornered.agents.network.model import new_eval_cache
from cornered.agents.network.module import ModuleEvaluator
from cornered.agents.network.predictor import Predictor
from cornered.agents.search.budget import run_in_slices
from cornered.agents.search.gumbel import new_root
from cornered.agents.search.tree import MOST_NODES, Progress, Search, new_search
from cornered.agents.search.treesearch import node_type
from cornered.engine.envs import GameVectorEnv
from cornered.engine.game import Game
from cornered.engine.inputs import Features, checked_inputs
from cornered.engine.internal import new_states, states_in, states_to_act
from cornered.engine.jit.record import Array
from cornered.engine.registry import load_game
from cornered.engine.util.checks import MAX_THREADS, check_float, check_int, choice
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.textfiles import PathLike
from cornered.engine.util.threads import split_rows
from cornered.engine.view import View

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
        self._is_gumbel = choice("algorithm", algorithm, ("gumbel", "puct")) == "gumbel"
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
        call, reached = batch_kernels.search_positions.bind(*arguments, 0, False, 0), (0, False)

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
            batch_kernels.begin_trees(trees, _rows(positions, part), _rows(arguments, part))
        while is_waiting:
            outputs, arguments = (
                ask(self._evaluate, game, arguments),
                new_arguments(game, size, self._inputs),
            )
            calls = list(self._parts), itertools.repeat(outputs), itertools.repeat(arguments)
            is_waiting = any(list(spread(self._advance, *calls)))
        for part, trees in self._parts.items():
            batch_kernels.write_results(trees, _rows(results, part))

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
        while (done := batch_kernels.advance_trees(trees, done, *rows)) < len(part):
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
