"""`BatchSearch`: tree search in many positions at once, with a user's network."""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from cornered.agents.net.external import batch_kernels
from cornered.agents.net.external.batch_kernels import Results, Trees
from cornered.agents.net.external.evaluator import (
    Evaluate,
    Inputs,
    Outputs,
    ask,
    find_evaluate,
    new_inputs,
)
from cornered.agents.net.external.leaves import ExternalNode, new_external_search, new_leaves
from cornered.agents.search.gumbel import new_root
from cornered.agents.search.searcher import choices_in
from cornered.agents.search.tree import SearchProgress
from cornered.agents.search.treesearch import new_search_workspace
from cornered.engine.envs import GameVectorEnv
from cornered.engine.game import Game
from cornered.engine.internal import new_states, rules_array, state_array, states_in
from cornered.engine.jit.record import Array
from cornered.engine.registry import load_game
from cornered.engine.util.checks import MAX_THREADS, choice, real, whole
from cornered.engine.util.errors import CorneredError, shown
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.textfiles import PathLike
from cornered.engine.util.threads import split_rows
from cornered.engine.view import View

MOST_POSITIONS = 2**16
MOST_SIMULATIONS = 2**22  # in all the trees of one run

_MOST_NODES = 2**31 - 1  # a node's index has 32 bits
_FIRST_NODES_A_TREE = 256
_DIRICHLET_TOTAL = 10  # alpha is this over the number of legal actions, as in AlphaZero

Rows = TypeVar("Rows", Inputs, Outputs, Results)


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchResults:
    """What `BatchSearch.run` found. Each array has a row for each position."""

    actions: Array  # (n,) the actions to play
    policy: Array  # (n, num_actions) the improved policy
    values: Array  # (n, players) the expected returns after the best action, the mover's first
    visits: Array  # (n, num_actions) the simulations that began with each action


class BatchSearch:
    """Gumbel or PUCT search in many positions at once, guided by your network.

    Args:
        game: A game, or its spec.
        evaluate: Gives `(logits, values)` for `(observations, masks)`. It is called once a step,
            with a row for each position.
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
        evaluate: Evaluate | str,
        *,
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
        self._evaluate = find_evaluate(evaluate)
        self._sims = whole("sims", sims, 1, MOST_SIMULATIONS)
        self._is_gumbel = choice("algorithm", algorithm, ("gumbel", "puct")) == "gumbel"
        self._threads = whole("threads", threads, 1, MAX_THREADS)
        noise = float(self._is_gumbel) if noise is None else noise
        self._noise = real("noise", noise, 0, 100 if self._is_gumbel else 1)
        self._sample, self._c = real("sample", sample, 0, 100), real("c", c, 0, 100)
        self._considered = whole("considered", considered, 1, 1024)
        self._sharpness = real("sharpness", sharpness, 0, 1000)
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
        states, is_live, must_hide = self._positions(views)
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
                with ThreadPoolExecutor(self._threads, "cornered-search") as pool:
                    self._search(states, must_hide, results, pool.map if self._threads > 1 else map)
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
                f"not {shown(views)}"
            )
        for place, view in enumerate(views):
            try:
                choices_in(view)
            except CorneredError as error:
                raise CorneredError(f"view {place}: {error}") from None
            self._check_game(f"view {place}", view.game)
        joined = bytearray().join(state_array(view).tobytes() for view in views)
        states = np.frombuffer(joined, new_states(self.game, 0).dtype)
        return states, np.ones(len(views), np.bool_), False

    def _check_game(self, what: str, game: Game) -> None:
        if game is not self.game and game != self.game:
            raise CorneredError(f"{what} is of {game.spec}, but the search is for {self.game.spec}")

    def _search(
        self, states: Array, must_hide: bool, results: Results, spread: Callable[..., Any]
    ) -> None:
        game, rules, size = self.game, rules_array(self.game), len(states)
        parts = split_rows(size, self._threads)
        if parts != list(self._parts):
            self._parts = {part: self._new_trees(len(part)) for part in parts}
        seeds = self._rng.integers(2**64, size=size, dtype=np.uint64)
        inputs = new_inputs(game, size)
        for part, trees in self._parts.items():
            rows = slice(part.start, part.stop)
            batch_kernels.begin_trees(
                rules, trees, states[rows], must_hide, seeds[rows], _rows(inputs, part)
            )
        # Read before the call, in which the network may change its masks.
        is_legal = inputs.masks != 0 if self._noise and not self._is_gumbel else None
        outputs = ask(self._evaluate, game, inputs)
        if is_legal is not None:
            outputs = outputs._replace(logits=self._with_dirichlet(outputs.logits, is_legal))
        while True:
            inputs = new_inputs(game, size)
            calls = parts, itertools.repeat(outputs), itertools.repeat(inputs)
            if not any(list(spread(self._advance, *calls))):
                break
            outputs = ask(self._evaluate, game, inputs)
        for part, trees in self._parts.items():
            batch_kernels.write_results(rules, trees, _rows(results, part))

    def _new_trees(self, size: int) -> Trees:
        game, slots = self.game, 1 + size * (1 + self._sims)
        search = new_external_search(game, self._c, size * _FIRST_NODES_A_TREE, slots)
        return Trees(
            search=search,
            common=new_search_workspace(game, search.tree, self._sims, self._sample),
            progress=SearchProgress.array(size),
            seen=new_states(game, size),
            leaves=new_leaves(game, size),
            roots=new_root(game, self._considered, self._sharpness, self._noise, size),
            is_gumbel=self._is_gumbel,
        )

    def _advance(self, part: range, outputs: Outputs, inputs: Inputs) -> bool:
        """One step of one thread's trees. Says whether any leaf waits."""
        rules, trees, done = rules_array(self.game), self._parts[part], 0
        rows = _rows(outputs, part), _rows(inputs, part)
        while (done := batch_kernels.advance_trees(rules, trees, done, *rows)) < len(part):
            trees = self._parts[part] = _with_more_nodes(trees)
        return bool(trees.leaves.records["is_waiting"].any())

    def _with_dirichlet(self, logits: Array, is_legal: Array) -> Array:
        from scipy.special import softmax

        lowest = np.finfo(np.float32).min
        priors = softmax(np.where(is_legal, np.maximum(logits, lowest, dtype=float), -np.inf), 1)
        draws = self._rng.gamma(is_legal * _DIRICHLET_TOTAL / is_legal.sum(1, keepdims=True))
        mixed = (1 - self._noise) * priors + self._noise * draws / draws.sum(1, keepdims=True)
        return np.array(np.log(np.maximum(mixed, np.finfo(float).tiny)), np.float32)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parts": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())


def _rows(arrays: Rows, part: range) -> Rows:
    return type(arrays)(*(array[part.start : part.stop] for array in arrays))


def _with_more_nodes(trees: Trees) -> Trees:
    old = trees.search.tree.nodes
    if len(old) == _MOST_NODES:
        raise CorneredError("the trees are too large: search fewer positions at once")
    nodes = ExternalNode.array(min(2 * len(old), _MOST_NODES))
    used = int(trees.search.tree.progress[0].used)
    nodes[:used].view(np.uint8)[:] = old[:used].view(np.uint8)  # NumPy copies records slowly
    tree = trees.search.tree._replace(nodes=nodes)
    return trees._replace(
        search=trees.search._replace(tree=tree), common=trees.common._replace(tree=tree)
    )
